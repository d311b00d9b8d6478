//! Numbers in free text.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex_automata::meta::Regex;

static NUMBER: LazyLock<Regex> = LazyLock::new(|| {
    // A last group that is too long is matched whole, to be told from thousands below.
    let digits = r"(?:[0-9]{1,3}(?:,[0-9]{3})+[0-9]*|[0-9]+)";
    let pattern = format!(r"(?:{digits}(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?|(?i-u:\b(?:nan|inf|infinity)\b)");
    Regex::new(&pattern).expect("the pattern is valid")
});

/// Colours and cursor movements, titles and links, and changes of character set.
static ESCAPE: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"\x1b(?:\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(?:\x07|\x1b\\)|[ -/]*[0-~])").expect("the pattern is valid")
});

pub fn without_escapes(text: &str) -> Cow<'_, str> {
    let text = text.trim_start_matches('\u{feff}');
    if !text.contains('\x1b') {
        return Cow::Borrowed(text);
    }
    Cow::Owned(ESCAPE.split(text).map(|span| &text[span.range()]).collect())
}

/// NaN and infinity count, so that an earlier number cannot stand in for a result that went wrong.
pub fn last_number(text: &str) -> Option<f64> {
    text.lines().rev().find_map(|line| {
        let found = NUMBER.find_iter(line).last()?;
        let mut digits = &line[found.range()];
        // "1,2345" is a list.
        if let Some((_, last)) =
            digits.rsplit_once(',').filter(|(_, last)| last.bytes().take_while(u8::is_ascii_digit).count() > 3)
        {
            digits = last;
        }
        let before = &line[..found.end() - digits.len()];
        // The dots of "done...42" are no decimal point.
        if before.ends_with(|c: char| c == '.' || c.is_alphabetic()) {
            digits = digits.trim_start_matches('.');
        }
        // Nor is the hyphen of "run-3" or "10-20" a sign.
        let negative = before.strip_suffix(['-', '−']).is_some_and(|rest| !rest.ends_with(char::is_alphanumeric));
        number(digits).map(|value| if negative { -value } else { value })
    })
}

/// The first group of the last match, or the whole match.
pub fn last_match(text: &str, pattern: &Regex) -> Option<Result<f64, String>> {
    let captures = pattern.captures_iter(text).filter(|captures| captures.get_match().is_some_and(|m| !m.is_empty()));
    let captures = captures.last()?;
    let span = (1..captures.group_len()).chain([0]).find_map(|group| captures.get_group(group))?;
    let found = &text[span.range()];
    Some(last_number(found).ok_or_else(|| quoted(found)))
}

/// All of `text` as a number, with or without commas between its thousands.
pub fn number(text: &str) -> Option<f64> {
    let text = text.trim();
    let unsigned = text.trim_start_matches(['-', '+']);
    let is_grouped = || NUMBER.find(unsigned).is_some_and(|found| found.len() == unsigned.len());
    text.parse().ok().or_else(|| text.replace(',', "").parse().ok().filter(|_| is_grouped()))
}

/// Short enough for a message.
pub fn quoted(text: &str) -> String {
    let start: String = text.chars().take(80).collect();
    format!("`{start}{}`", if start.len() < text.len() { "…" } else { "" })
}
