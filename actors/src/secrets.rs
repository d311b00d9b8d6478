//! The secrets that a run's commands can read: its variables, and the files that it carries.

use std::path::{Path, PathBuf};

use covey_conversation::redact::Redactor;
use covey_git::sandbox::{Secret, Secrets};
use covey_git::user::is_named_like_a_secret;
use covey_pipelines::job::secrets::{SHORTEST_SECRET, is_clearly_secret, login_in};
use covey_process::files;

use crate::assignment::SwarmContext;

const LARGEST_READ: u64 = 1 << 20;
/// A shorter value that has only letters is taken for a word, such as `postgres` or `development`.
const SHORTEST_OF_LETTERS: usize = 12;
/// The last line of a key can be short enough to occur by chance.
const SHORTEST_LINE: usize = 32;

/// Files that are named like secrets, within one folder.
#[derive(Clone, Default)]
pub struct SecretFiles {
    folder: PathBuf,
    names: Vec<String>,
}

impl SecretFiles {
    pub fn among(folder: &Path, names: &[String]) -> Self {
        Self { folder: folder.into(), names: names.iter().filter(|it| is_named_like_a_secret(it)).cloned().collect() }
    }

    pub fn directly_in(folder: &Path) -> Self {
        let children = files::children(folder).unwrap_or_default();
        Self::among(folder, &Vec::from_iter(children.iter().map(|path| files::name(path))))
    }

    pub(crate) fn carried_by(swarm: &SwarmContext) -> Self {
        Self::among(&swarm.project.location.checkout, &swarm.plan.carried)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    /// One that cannot be read cannot be carried or printed either.
    pub(crate) fn read(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for name in &self.names {
            let path = self.folder.join(name);
            let is_small = path.metadata().is_ok_and(|it| it.is_file() && (1..=LARGEST_READ).contains(&it.len()));
            if let Some(bytes) = is_small.then(|| std::fs::read(&path).ok()).flatten() {
                secrets.values.extend(in_file(name, &String::from_utf8_lossy(&bytes)));
                secrets.files.push(bytes);
            }
        }
        secrets
    }

    /// What to mask in logs.
    pub fn texts(&self) -> Vec<String> {
        self.read().values.into_iter().map(|secret| secret.text).collect()
    }
}

pub(crate) fn exported(swarm: &SwarmContext) -> Vec<Secret> {
    let variables = swarm.env.secret_texts(&[]);
    let secret = variables.iter().filter(|(name, value)| is_private(name, value));
    secret.flat_map(|(name, value)| telltales(name, value)).collect()
}

fn in_file(file: &str, text: &str) -> Vec<Secret> {
    let settings = text.lines().filter_map(setting).filter(|(name, value)| is_private(name, value));
    let mut found: Vec<Secret> = settings.flat_map(|(name, value)| telltales(name, value)).collect();
    for (_, place) in Redactor::default().find(text) {
        let mut more = telltales(&format!("a secret in {file}"), &text[place]);
        more.retain(|new| found.iter().all(|known| known.text != new.text));
        found.extend(more);
    }
    found
}

/// The name and value of a line of shell, INI, TOML, YAML or JSON.
fn setting(line: &str) -> Option<(&str, &str)> {
    let (name, value) = line.split_once('=').filter(|(name, _)| !name.contains(": ")).or(line.split_once(':'))?;
    let name = name.trim_end_matches([' ', '\t', '"', '\'']).rsplit([' ', '\t', '"', '\'', ':', '\u{feff}']).next()?;
    let value = value.trim();
    match value.chars().next()? {
        quote @ ('"' | '\'') => Some((name, value[1..].split(quote).next()?)),
        _ => Some((name, value.split(" #").next()?.trim_end())),
    }
}

/// Refusing a patch takes more certainty than masking a log does: `TOKEN_URL` and `PUBLIC_KEY` belong in code.
fn is_private(name: &str, value: &str) -> bool {
    const OPEN_ENDS: [&str; 8] = ["_URL", "_URI", "_ENDPOINT", "_PREFIX", "_HEADER", "_TYPE", "_TTL", "_EXPIRY"];
    let upper = name.to_uppercase();
    let is_open = upper.contains("PUBLI") || OPEN_ENDS.iter().any(|end| upper.ends_with(end));
    is_clearly_secret(if is_open { "" } else { name }, value)
}

/// The parts of a value that cannot have come from anywhere else.
fn telltales(name: &str, value: &str) -> Vec<Secret> {
    let login = login_in(value.as_bytes()).and_then(|login| str::from_utf8(login).ok());
    let value = login.and_then(|login| login.split_once(':')).map_or(value, |(_, password)| password);
    let mut parts: Vec<&str> = value.lines().flat_map(|line| line.split("\\n")).map(str::trim).collect();
    parts.retain(|line| !line.is_empty() && !line.starts_with("-----"));
    if parts.len() > 1 {
        parts.retain(|line| line.len() >= SHORTEST_LINE);
        // Keys of one kind can share their first line.
        parts.drain(..usize::from(parts.len() > 1));
    }
    let is_a_word = |text: &str| text.len() < SHORTEST_OF_LETTERS && text.bytes().all(|it| it.is_ascii_alphabetic());
    let is_a_reference = |text: &str| ["${", "$(", "<", "./", "~/"].iter().any(|start| text.starts_with(start));
    parts.retain(|text| text.len() >= SHORTEST_SECRET && !is_a_word(text) && !is_a_reference(text));
    parts.into_iter().map(|text| Secret { name: name.into(), text: text.into() }).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_gives_its_secrets_and_no_common_value() {
        let [first, second] = ["A", "B"].map(|letter| letter.repeat(64));
        let key = format!("-----BEGIN {0}-----\n{first}\n{second}\nCC==\n-----END {0}-----\n", "PRIVATE KEY");
        for (text, expected) in [
            ("\u{feff}export MAIL_KEY='two words 1' # old\r\n", &["two words 1"][..]),
            ("SECRET_KEY_BASE = abc123def456 # note", &["abc123def456"]),
            ("  \"signing_key\": \"abc123def4==\",", &["abc123def4=="]),
            ("//registry.example.com/:_authToken=abc123def456", &["abc123def456"]),
            ("DATABASE_URL=postgres://app:s3cret-pass@db/app", &["s3cret-pass"]),
            (&key, &[&second]),
            ("DATABASE_URL=postgres://postgres:postgres@localhost/app\nDB_PASSWORD=postgres\nUSE_KEY=true", &[]),
            ("HOST=db.example.com\nTOKEN_URL=https://example.com/t\nKEY_FILE=/etc/a.key\nA_KEY=${B_KEY}", &[]),
        ] {
            let found: Vec<String> = in_file(".env", text).into_iter().map(|secret| secret.text).collect();
            assert_eq!(found, expected, "{text}");
        }
    }
}
