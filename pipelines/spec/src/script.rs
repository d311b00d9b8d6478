//! The outputs that a script can be seen to write. Any doubt means that nothing is known.

use std::collections::BTreeSet;
use std::rc::Rc;

fn is_key_part(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '-'
}

/// Its keys, if every mention of the variable is a plain `echo "k=v" >> "$COVEY_OUTPUT"`.
pub fn outputs(script: &str) -> Option<BTreeSet<Rc<str>>> {
    let (mentions, _) = script.rsplit_once("COVEY_OUTPUT")?;
    mentions.split("COVEY_OUTPUT").map(|before| echoed_key(before).map(Rc::from)).collect()
}

fn echoed_key(before: &str) -> Option<&str> {
    let line = before.rsplit('\n').next()?;
    let line = line.strip_suffix("${").or_else(|| line.strip_suffix('$'))?;
    let command = line.trim_end_matches('"').trim_end().strip_suffix(">>")?;
    let argument = command.rsplit_once("echo ")?.1.trim();
    let pair = match argument.chars().next()? {
        quote @ ('"' | '\'') => argument[1..].strip_suffix(quote).filter(|pair| !pair.contains([quote, '\\']))?,
        _ if argument.contains(|c| ";|&<>()`\\\"' ".contains(c)) => return None,
        _ => argument,
    };
    pair.split_once('=').map(|(key, _)| key).filter(|key| !key.is_empty() && key.chars().all(is_key_part))
}

/// Whether the key is in the script as a word of its own.
pub fn mentions(script: &str, key: &str) -> bool {
    script.split(|c| !is_key_part(c)).any(|word| word.trim_start_matches('-') == key)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_plain_writes_are_trusted() {
        for (script, expected) in [
            (r#"make && echo "version=1.4" >> "$COVEY_OUTPUT""#, Some("version")),
            ("echo a=1 >>$COVEY_OUTPUT; echo 'b=x y' >> \"${COVEY_OUTPUT}\"\nls", Some("a b")),
            (r#"echo "sha=$(git rev-parse HEAD)" >> "$COVEY_OUTPUT""#, Some("sha")),
            ("./build.sh", None),
            (r#"echo "$key=1" >> "$COVEY_OUTPUT""#, None),
            (r#"echo "a=1"; cat more >> "$COVEY_OUTPUT""#, None),
            (r#"echo "a=1\nb=2" >> "$COVEY_OUTPUT""#, None),
            (r#"echo a=1 >> "$COVEY_OUTPUT"; tool --to "$COVEY_OUTPUT""#, None),
        ] {
            let keys = outputs(script).map(|keys| Vec::from_iter(keys).join(" "));
            assert_eq!(keys.as_deref(), expected, "{script}");
        }
    }
}
