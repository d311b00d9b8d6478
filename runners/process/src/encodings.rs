//! The ways in which common tools write a value.

use std::collections::BTreeSet;

use base64::prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD, Engine};
use covey_pipelines::job::secrets::SHORTEST_SECRET;

/// Beside letters and digits, what each library leaves as it is in a URL.
const LEFT_IN_URLS: [&[u8]; 5] = [b"-._~", b"-._~/", b"-._~!*'()", b"-._*", b"-._"];
/// Beside what JSON demands, what each library escapes in it.
const ESCAPED_IN_JSON: [fn(char) -> bool; 4] =
    [|_| false, |it| !it.is_ascii(), |it| !it.is_ascii() || it == '/', |it| "<>&".contains(it)];

/// The value itself, and as base64, hex, in a URL and in JSON.
pub fn forms(value: &[u8]) -> BTreeSet<Vec<u8>> {
    encoded(value).into_iter().map(|(_, text)| text.into_bytes()).chain([value.to_vec()]).collect()
}

/// Each encoding of it, after a name that stored outputs refer to. Those of a short value would occur by chance.
pub(crate) fn encoded(value: &[u8]) -> Vec<(String, String)> {
    let mut forms = Vec::new();
    if value.len() >= SHORTEST_SECRET {
        forms.extend(in_base64(value));
        forms.extend([("hex".into(), hex::encode(value)), ("HEX".into(), hex::encode_upper(value))]);
        let in_urls = LEFT_IN_URLS.iter().flat_map(|left| in_urls(value, left));
        forms.extend(in_urls.enumerate().map(|(style, text)| (format!("url{style}"), text)));
        let in_json = ESCAPED_IN_JSON.map(|is_escaped| in_json(&String::from_utf8_lossy(value), is_escaped));
        forms.extend(in_json.into_iter().enumerate().map(|(style, text)| (format!("json{style}"), text)));
    }
    forms
}

/// For each place in a group of three bytes at which it can start, the letters that depend on nothing around it.
/// The name has the value's share of the letters at each end, so that it fits no value for which those would be wrong.
fn in_base64(value: &[u8]) -> impl Iterator<Item = (String, String)> {
    (0..3).flat_map(move |before| {
        let shifted = [&[0; 2][..before], value].concat();
        let (own, after) = ((before * 8).div_ceil(6)..shifted.len() * 8 / 6, shifted.len() % 3);
        [("base64", BASE64_STANDARD_NO_PAD), ("base64url", BASE64_URL_SAFE_NO_PAD)].map(|(name, engine)| {
            let text = engine.encode(&shifted);
            (format!("{name}:{}:{}{after}", &text[..own.start], &text[own.end..]), text[own.clone()].to_owned())
        })
    })
}

/// In either letter case, and with a space as `%20` and as `+`.
fn in_urls(value: &[u8], left: &[u8]) -> impl Iterator<Item = String> {
    let (mut upper, mut lower) = (String::new(), String::new());
    for byte in value {
        if byte.is_ascii_alphanumeric() || left.contains(byte) {
            [&mut upper, &mut lower].into_iter().for_each(|text| text.push(char::from(*byte)));
        } else {
            upper += &format!("%{byte:02X}");
            lower += &format!("%{byte:02x}");
        }
    }
    let with_plus = [upper.replace("%20", "+"), lower.replace("%20", "+")];
    [upper, lower].into_iter().chain(with_plus)
}

fn in_json(value: &str, is_escaped: fn(char) -> bool) -> String {
    let (quoted, mut text) = (serde_json::Value::from(value).to_string(), String::new());
    for letter in quoted[1..quoted.len() - 1].chars() {
        match (is_escaped(letter), letter) {
            (false, _) => text.push(letter),
            (true, '/') => text += "\\/",
            (true, _) => text.extend(letter.encode_utf16(&mut [0; 2]).iter().map(|unit| format!("\\u{unit:04x}"))),
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;

    #[test]
    fn a_value_is_known_as_common_libraries_write_it() {
        let forms = forms("a b/\"é&~>>?!".as_bytes());
        for written in [
            "a%20b%2F%22%C3%A9%26~%3E%3E%3F%21",
            "a%20b%2F%22%C3%A9%26~%3E%3E%3F!",
            "a%20b/%22%C3%A9%26~%3E%3E%3F%21",
            "a+b%2F%22%C3%A9%26%7E%3E%3E%3F%21",
            "a+b%2f%22%c3%a9%26~%3e%3e%3f%21",
            r#"a b/\"é&~>>?!"#,
            r#"a b/\"\u00e9&~>>?!"#,
            r#"a b\/\"\u00e9&~>>?!"#,
            r#"a b/\"é\u0026~\u003e\u003e?!"#,
            "6120622F22C3A9267E3E3E3F21",
            "YSBiLyLDqSZ-Pj4_IQ",
        ] {
            assert!(forms.iter().any(|form| written.as_bytes().contains_str(form)), "{written}");
        }
    }
}
