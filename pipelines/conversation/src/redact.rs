//! Removes secrets from text, before it is stored.

use std::ops::Range;
use std::sync::{LazyLock, OnceLock};

use regex::{Captures, Regex, RegexSet};

use crate::secret_shapes::{SHAPES, looks_random};

pub const MARK: &str = "[REDACTED]";

/// Most text holds no secret, and one pass of this says so.
static ANY_SHAPE: LazyLock<RegexSet> =
    LazyLock::new(|| RegexSet::new(SHAPES.iter().map(|(_, shape)| shape)).expect("the tests compile every shape"));
static EACH_SHAPE: [OnceLock<Regex>; SHAPES.len()] = [const { OnceLock::new() }; SHAPES.len()];

fn secret_among(groups: &Captures) -> Option<Range<usize>> {
    match groups.name("random") {
        Some(value) => looks_random(value.as_str()).then(|| value.range()),
        None => groups.iter().skip(1).flatten().next().map(|secret| secret.range()),
    }
}

/// Compiles the built-in rules in the background, for a caller who will need them and has other work first.
pub fn get_ready() {
    if LazyLock::get(&ANY_SHAPE).is_none() {
        // Without a thread, they are compiled when they are needed.
        let _ = std::thread::Builder::new().spawn(|| _ = LazyLock::force(&ANY_SHAPE));
    }
}

/// The built-in rules, as names and patterns.
pub fn built_in_rules() -> &'static [(&'static str, &'static str)] {
    SHAPES
}

#[derive(Debug, thiserror::Error)]
#[error("the pattern `{pattern}` {why}")]
pub struct BadPattern {
    pattern: String,
    why: String,
}

impl BadPattern {
    pub(crate) fn invalid(pattern: &str, error: &regex::Error) -> Self {
        let text = error.to_string();
        let cause = text.lines().last().unwrap_or_default().trim_start_matches("error: ");
        Self { pattern: pattern.into(), why: format!("is not a regular expression: {cause}") }
    }
}

/// The built-in rules, and the user's own.
#[derive(Default)]
pub struct Redactor {
    own: Vec<Regex>,
}

impl Redactor {
    pub fn new<'a>(patterns: impl IntoIterator<Item = &'a String>) -> Result<Self, BadPattern> {
        let compile = |pattern: &String| match Regex::new(pattern) {
            Ok(regex) if regex.is_match("") => {
                Err(BadPattern { pattern: pattern.clone(), why: "matches empty text".into() })
            }
            compiled => compiled.map_err(|error| BadPattern::invalid(pattern, &error)),
        };
        Ok(Self { own: patterns.into_iter().map(compile).collect::<Result<_, _>>()? })
    }

    /// Each secret's place, with the name or pattern of its rule. They may overlap.
    pub fn find<'a>(&'a self, text: &str) -> Vec<(&'a str, Range<usize>)> {
        let mut found = Vec::new();
        if ANY_SHAPE.is_match(text) {
            for index in ANY_SHAPE.matches(text) {
                let (name, pattern) = SHAPES[index];
                let shape = EACH_SHAPE[index].get_or_init(|| Regex::new(pattern).expect("it compiled in the set"));
                if shape.captures_len() == 1 {
                    found.extend(shape.find_iter(text).map(|secret| (name, secret.range())));
                } else {
                    found.extend(shape.captures_iter(text).filter_map(|groups| Some((name, secret_among(&groups)?))));
                }
            }
        }
        found.extend(self.find_own(text));
        found
    }

    fn find_own<'a>(&'a self, text: &str) -> Vec<(&'a str, Range<usize>)> {
        let places = self.own.iter().flat_map(|own| own.find_iter(text).map(|it| (own.as_str(), it.range())));
        places.filter(|(_, place)| !place.is_empty()).collect()
    }

    /// Says whether the text changed.
    pub fn redact(&self, text: &mut String) -> bool {
        Self::remove(self.find(text), text)
    }

    /// For text that was redacted when it was stored: only the user's patterns can have changed since.
    pub fn redact_again(&self, text: &mut String) -> bool {
        Self::remove(self.find_own(text), text)
    }

    fn remove(found: Vec<(&str, Range<usize>)>, text: &mut String) -> bool {
        let mut places: Vec<Range<usize>> = found.into_iter().map(|(_, place)| place).collect();
        if places.is_empty() {
            return false;
        }
        // A match within an earlier mark merges with it, so that a second purge does not nest them.
        places.extend(text.match_indices(MARK).map(|(start, _)| start..start + MARK.len()));
        places.sort_by_key(|place| place.start);
        let (mut clean, mut done) = (String::with_capacity(text.len()), 0);
        for place in places {
            if place.start >= done {
                clean += &text[done..place.start];
                clean += MARK;
            }
            done = done.max(place.end);
        }
        clean += &text[done..];
        std::mem::replace(text, clean) != *text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn redacted(text: &str, patterns: &[&str]) -> String {
        let (patterns, mut text) = (patterns.iter().map(|it| it.to_string()).collect::<Vec<_>>(), text.to_owned());
        Redactor::new(&patterns).unwrap().redact(&mut text);
        text
    }

    #[test]
    fn a_key_is_removed_whole_wherever_it_stands() {
        let mut rng = fastrand::Rng::with_seed(1);
        let keys = [("sk-ant-api03-", 95), ("sk-proj-", 74), ("ghp_", 36), ("AIza", 35), ("xoxb-", 30), ("npm_", 36)];
        for _ in 0..200 {
            let (prefix, length) = keys[rng.usize(..keys.len())];
            let key: String = prefix.chars().chain((0..length).map(|_| rng.alphanumeric())).collect();
            let [before, after] = [(); 2].map(|()| *rng.choice(&["", " ", "\"", "\\n", "é", "=", "\n", "中"]).unwrap());
            assert_eq!(redacted(&format!("{before}{key}{after}"), &[]), format!("{before}{MARK}{after}"));
        }
    }

    #[test]
    fn what_surrounds_a_secret_stays() {
        let begin = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");
        for (text, expected) in [
            ("postgres://app:hun@ter2@db/x", "postgres://app:[REDACTED]@db/x"),
            ("DB_PASSWORD=correcthorse make", "DB_PASSWORD=[REDACTED] make"),
            (r#"{"api_key": "0123456789abcdef"}"#, r#"{"api_key": "[REDACTED]"}"#),
            ("Authorization: Bearer abcdefghij0123456789abc", "Authorization: Bearer [REDACTED]"),
            (&format!("a {begin}\nMII\n-----END RSA PRIVATE KEY----- b"), "a [REDACTED] b"),
            (&format!("{begin}\nMIIEowIBAAKCAQEA1234\nMIIEowIBAAKCAQEA1234\n(cut)"), "[REDACTED]\n(cut)"),
        ] {
            assert_eq!(redacted(text, &[]), expected);
        }
    }

    /// As it is, and as a tool call holds it.
    fn plain_and_escaped(text: &str) -> [String; 2] {
        let escaped = text.replace('\\', r"\\").replace('"', r#"\""#).replace('\r', r"\r").replace('\n', r"\n");
        [text.into(), format!(r#"{{"command":"cd app\n{escaped}\nls"}}"#)]
    }

    fn check_removed(secret: &str, places: &[&str]) {
        for place in places.iter().flat_map(|place| plain_and_escaped(place)) {
            let clean = place.replace('§', MARK);
            assert_eq!(redacted(&place.replace('§', secret), &[]), clean);
            assert_eq!(redacted(&clean, &[]), clean);
        }
    }

    #[test]
    fn any_value_is_removed_where_only_a_secret_stands() {
        let places = [
            "mysql -u root -p§",
            "/usr/bin/mysqldump -uroot -p'§' db",
            "mariadb -e \"select 1;\" \\\n  -p\"§\" db",
            "sshpass -p § ssh -p 2222 h",
            "docker login -u a -p §",
            "podman login --password § quay.io",
            "mongosh -u a -p §",
            "redis-cli -h cache -a § ping",
            "const apiKey: string = \"§\"",
            "const API_KEY: &'static str = \"§\";",
            "API_TOKEN: str = \"§\"",
            "password: str | None = '§'",
            "os.environ[\"API_TOKEN\"] = \"§\"",
            "password := \"§\"",
            "'password' => '§'",
            "define('DB_PASSWORD', '§')",
            "ENCRYPTION_KEY=§",
            "ENV API_TOKEN §",
            "npm config set _authToken §",
            "postgres://me:§@db/app",
            "<password>§</password>",
            "CREATE USER b WITH PASSWORD '§'",
            "create user b identified by '§';",
            "machine h login bob password §",
            "machine h\r\n  login bob\r\n  password §\r\n",
            "Cookie: session=§",
            "Set-Cookie: id=§; Path=/",
            "- name: DB_PASSWORD\n  value: §",
            "- name: DB_PASSWORD\r\n  value: \"§\"",
            "{\"name\": \"DB_PASSWORD\", \"value\": \"§\"}",
        ];
        for secret in ["k9Xq2vT7mR4pW8zL3nB6", "correcthorsebattery", "k9Xq2vT7mR4pW8zL3nB6/x"] {
            check_removed(secret, &places);
        }
        check_removed("correct horse", &["DB_PASSWORD=\"§\"", "mysql -p'§'", "sshpass -p \"§\" ssh h"]);
        check_removed("dark; session=k9Xq2vT7mR4pW8zL3nB6", &["curl -H 'Cookie: theme=§' h"]);
        check_removed(&"k9Xq/vT7mR".repeat(4), &["aws configure set aws_secret_access_key §"]);
    }

    #[test]
    fn only_a_random_value_is_removed_where_words_stand_too() {
        let places = [
            "STRIPE_KEY=§",
            "export OPENAI_KEY=\"§\"",
            "APP_KEY: §",
            "ENV STRIPE_KEY §",
            "os.environ['GITHUB_TOKEN'] = '§'",
            "let token = \"§\";",
            "define('AUTH_KEY', '§');",
            "tool --password § run",
            "{\"auth\": \"§\"}",
            "- name: STRIPE_KEY\n  value: §",
        ];
        let hex = "9f86d081884c7d659a2feaa0c55ad015";
        for secret in ["k9Xq2vT7mR4pW8zL3nB6", "k9Xq2vT7mR4pW8zL3nB6==", "base64:/9Xq2vT7+R4pW8zL3nB6=", hex] {
            check_removed(secret, &places);
        }
        for word in ["created_at_desc_v2", "userProfileCache", "HTTPPasswordMgr", "uploads/2024/report.pdf"] {
            places.iter().for_each(|place| check_kept(&place.replace('§', word)));
        }
    }

    fn check_kept(text: &str) {
        for text in plain_and_escaped(text) {
            assert_eq!(redacted(&text, &[]), text);
        }
    }

    #[test]
    fn ordinary_code_and_prose_are_left_alone() {
        for text in [
            "let token = next_token();",
            "TOKEN=$GITHUB_TOKEN",
            "task-runner-of-x",
            "mkdir -p dir",
            "ssh -p 22",
            "docker run -p 80:80",
            "docker run --name mysql -p3306:3306 mysql",
            "docker login --password-stdin && mkdir -p build",
            "docker login\nmkdir -p build",
            "mysql -u root -p database",
            "mysql -p\"$DB_PASSWORD\" -P3306",
            "find /var/lib/mysql -print",
            "sshpass -e ssh -p 2222 h",
            "redis-cli ping; ls -a build",
            "PRIMARY_KEY = \"id\"",
            "SORT_KEY=name",
            "password: str",
            "password: str = field(default=None)",
            "if password == \"something\":",
            "Field::Password => \"password_field\",",
            "[\"password\", \"username\"]",
            "ENV API_TOKEN $API_TOKEN",
            "http://localhost:8080/a@b",
            "http://localhost:3000/users/@me",
            "http://localhost:${PORT}/users/a@b",
            "<password>${env.PASSWORD}</password>",
            "- name: DB_PASSWORD\n  valueFrom:\n    secretKeyRef:",
            "Cookie: theme=dark",
            "The --password option asks for the login and password again.",
        ] {
            check_kept(text);
        }
    }

    #[test]
    fn overlapping_and_repeated_redaction_leaves_one_mark() {
        assert_eq!(redacted("x abcdef y", &["abcd", "cdef"]), "x [REDACTED] y");
        assert_eq!(redacted("x [REDACTED] ABCD", &["[A-Z]{4}"]), "x [REDACTED] [REDACTED]");
    }
}
