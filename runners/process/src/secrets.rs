//! Masking the values of secret variables in output.

use std::ops::Range;

use bstr::ByteSlice;
pub use covey_pipelines::job::secrets::is_secret;
use covey_pipelines::job::secrets::{SHORTEST_SECRET, is_distinctive, keys_in, login_in, password_in};

use crate::Environment;
use crate::encodings::{encoded, forms};

const MASK: &[u8] = b"***";
/// Output that could be the start of a secret waits for the rest only from this length on. Below it,
/// every other line's last letter would be held back from a live log.
const SHORTEST_HELD: usize = 4;
/// Whatever a command prints, no more than this waits beyond the longest secret.
const MOST_HELD: usize = 1 << 16;

fn is_break(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

pub fn unbroken(text: &[u8]) -> Vec<u8> {
    text.iter().copied().filter(|byte| !is_break(byte)).collect()
}

/// A variable's value, and the secrets within it. Each comes after a label that starts with the variable's name.
fn parts(name: &str, value: &[u8]) -> Vec<(String, Vec<u8>)> {
    // An address is often printed with another scheme or path.
    let login = login_in(value).filter(|login| login.len() >= SHORTEST_SECRET);
    let password = password_in(value).filter(|password| is_distinctive(password));
    let mut parts = vec![(name.to_owned(), value.to_vec())];
    parts.extend(login.map(|login| (format!("{name} login"), login.to_vec())));
    parts.extend(password.map(|password| (format!("{name} password"), password)));
    let text = value.to_str_lossy();
    let keys = keys_in(name, &text).unwrap_or_default();
    parts.extend((1..).zip(&keys).map(|(nth, key)| (format!("{name} {nth}/{}", keys.len()), key.as_bytes().into())));
    parts
}

/// Each way in which a variable can stand in a text, after its label. The plainest come first.
pub fn spellings(name: &str, value: &str) -> Vec<(String, String)> {
    let mut spellings = Vec::new();
    for (label, part) in parts(name, value.as_bytes()) {
        let forms = encoded(&part).into_iter().map(|(form, text)| (format!("{label} {form}"), text));
        spellings
            .extend(String::from_utf8(part.clone()).ok().map(|text| (label.clone(), text)).into_iter().chain(forms));
    }
    spellings
}

/// The variable that a label of [`spellings`] is about.
pub fn variable_of(label: &str) -> &str {
    label.split_once(' ').map_or(label, |(name, _)| name)
}

/// Masks a stream, in which a secret may be [encoded](forms). Line breaks do not count, in the stream or in a
/// secret, nor do the borders of writes.
#[derive(Clone, Default)]
pub struct Masker {
    secrets: Vec<Vec<u8>>,
    /// The end of the stream so far, where it could be the start of a secret.
    recent: Vec<u8>,
    /// How much of `recent` has been passed on.
    passed: usize,
}

impl Masker {
    pub fn new(env: &Environment, declared: &[String]) -> Self {
        let mut masker = Self::default();
        for (name, value) in env.secrets(declared) {
            masker = masker.and(parts(&name.to_str_lossy(), value).into_iter().map(|(_, part)| part));
            // One line of a key is printed alone.
            let lines = value.lines().filter(|line| (SHORTEST_SECRET..value.len()).contains(&line.len()));
            masker.secrets.extend(lines.map(unbroken).filter(|line| !line.is_empty()));
        }
        masker
    }

    /// Masks these too, which are in no variable.
    pub fn and(mut self, texts: impl IntoIterator<Item = impl AsRef<[u8]>>) -> Self {
        let written = texts.into_iter().flat_map(|text| forms(text.as_ref()));
        self.secrets.extend(written.map(|form| unbroken(&form)).filter(|form| !form.is_empty()));
        self
    }

    pub fn mask_text(&self, text: &mut String) {
        if !self.secrets.is_empty() {
            let mut masker = self.clone();
            let masked = [masker.feed(text.as_bytes()).into_owned(), masker.finish()].concat();
            *text = String::from_utf8_lossy(&masked).into_owned();
        }
    }

    /// What may be written now.
    pub fn feed<'a>(&mut self, bytes: &'a [u8]) -> std::borrow::Cow<'a, [u8]> {
        if self.secrets.is_empty() {
            return bytes.into();
        }
        self.recent.extend_from_slice(bytes);
        let letters = unbroken(&self.recent);
        let begun = |secret: &Vec<u8>| {
            let end = &letters[letters.len().saturating_sub(secret.len() - 1)..];
            end.find_iter(&secret[..1]).find(|at| secret.starts_with(&end[*at..])).map(|at| end.len() - at)
        };
        let longest = self.secrets.iter().map(Vec::len).max().unwrap_or(0);
        let open = self.secrets.iter().filter_map(begun).max().unwrap_or(0);
        let mut from_the_end = self.recent.iter().enumerate().rev().filter(|(_, byte)| !is_break(byte));
        let keep_from =
            open.checked_sub(1).and_then(|nth| from_the_end.nth(nth)).map_or(self.recent.len(), |(at, _)| at);
        let keep_from = keep_from.max(self.recent.len().saturating_sub(MOST_HELD + 2 * longest));
        let output = self.pass_on(&letters, if open < SHORTEST_HELD { self.recent.len() } else { keep_from });
        self.recent.drain(..keep_from);
        self.passed -= keep_from;
        output.into()
    }

    /// What was held back, at the end of the stream.
    pub fn finish(&mut self) -> Vec<u8> {
        self.pass_on(&unbroken(&self.recent), self.recent.len())
    }

    /// Passes on `recent` up to `end`, or past it to the end of a secret that begins before it.
    fn pass_on(&mut self, letters: &[u8], end: usize) -> Vec<u8> {
        let mut output = Vec::new();
        for found in self.occurrences(letters) {
            if found.end > self.passed && found.start < end.max(self.passed) {
                output.extend(&self.recent[self.passed..found.start.max(self.passed)]);
                output.extend(MASK);
                self.passed = found.end;
            }
        }
        output.extend(&self.recent[self.passed..end.max(self.passed)]);
        self.passed = end.max(self.passed);
        output
    }

    /// Where secrets are in `recent`, by their starts and the longest first.
    fn occurrences(&self, letters: &[u8]) -> Vec<Range<usize>> {
        let mut found: Vec<Range<usize>> =
            self.secrets.iter().flat_map(|secret| letters.find_iter(secret).map(|at| at..at + secret.len())).collect();
        if !found.is_empty() {
            let places: Vec<usize> = (0..self.recent.len()).filter(|at| !is_break(&self.recent[*at])).collect();
            found.iter_mut().for_each(|range| *range = places[range.start]..places[range.end - 1] + 1);
            found.sort_by_key(|range| (range.start, std::cmp::Reverse(range.end)));
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn masker(variables: &[(&str, &str)]) -> Masker {
        Masker::new(&variables.iter().map(|(name, value)| (name.into(), value.into())).collect(), &["PIN".into()])
    }

    fn masked(mut text: String, variables: &[(&str, &str)]) -> String {
        masker(variables).mask_text(&mut text);
        text
    }

    #[test]
    fn only_secrets_are_masked() {
        let variables = [("api_key", "abcd1234"), ("A_TOKEN", "short"), ("NAME", "long enough"), ("PIN", "42")];
        assert_eq!(
            masked("abcd1234 short long enough 42 abcd12".into(), &variables),
            "*** short long enough *** abcd12"
        );
    }

    #[test]
    fn each_key_of_a_list_is_masked_alone() {
        let variables = [("API_KEYS", r#"["k1Aa9Zx81LmQ0","k2Bb7Yw62KnP1"]"#), ("SORT_KEYS", "created_at,user_name")];
        assert_eq!(masked("k2Bb7Yw62KnP1 by created_at".into(), &variables), "*** by created_at");
    }

    #[test]
    fn a_secret_of_several_lines_is_masked_whole_and_line_by_line() {
        let variables = [("KEY", "first line\nsecond line\n")];
        assert_eq!(masked("<first line\r\nsecond line> <second line>".into(), &variables), "<***> <***>");
    }

    #[test]
    fn no_split_into_writes_or_lines_shows_more_than_three_letters() {
        let (secret, mut rng) = ("s3cr3t-value-0123", fastrand::Rng::with_seed(5));
        for _ in 0..2000 {
            let mut broken = String::from("s");
            secret[1..]
                .chars()
                .for_each(|letter| broken.extend((rng.u8(..6) == 0).then_some('\n').into_iter().chain([letter])));
            let (mut masker, mut output) = (masker(&[("TOKEN", secret)]), Vec::new());
            for chunk in format!("s3cr. {broken}. s3cr3t").as_bytes().chunks(rng.usize(1..30)) {
                output.extend_from_slice(&masker.feed(chunk));
            }
            output.extend(masker.finish());
            let text = String::from_utf8(output).unwrap();
            let shown = text.strip_prefix("s3cr. ").and_then(|rest| rest.strip_suffix("***. s3cr3t")).expect(&text);
            assert!(secret[..3].starts_with(&shown.replace('\n', "")), "{text}");
        }
    }

    #[test]
    fn a_line_that_ends_like_the_start_of_a_secret_is_not_held_back() {
        assert_eq!(*masker(&[("TOKEN", "yellow-submarine")]).feed(b"ready\n"), *b"ready\n");
    }
}
