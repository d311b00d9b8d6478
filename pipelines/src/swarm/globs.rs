//! Path patterns in `.gitignore` syntax, which every git user already knows.

use std::path::Path;
use std::sync::OnceLock;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
#[error("`{pattern}` is not a valid path pattern: {why}")]
pub struct BadGlob {
    pattern: String,
    why: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    /// Compiled on first use: a pipeline may have thousands, and match with few.
    matcher: OnceLock<Gitignore>,
}

impl Globs {
    pub fn is_empty(&self) -> bool {
        self.patterns.is_empty()
    }

    pub fn patterns(&self) -> &[String] {
        &self.patterns
    }

    /// Whether a path relative to the project's root matches, itself or by a folder above it.
    pub fn matches(&self, path: impl AsRef<Path>, is_dir: bool) -> bool {
        let compile = || read(&self.patterns).ok().and_then(|builder| builder.build().ok()).expect("checked when made");
        !self.is_empty() && self.matcher.get_or_init(compile).matched_path_or_any_parents(path, is_dir).is_ignore()
    }

    /// False only if nothing in the folder can match, so that a search can pass it by.
    pub fn may_match_within(&self, folder: &Path) -> bool {
        self.patterns.iter().any(|pattern| {
            let is_anchored = pattern.trim_end_matches('/').contains('/');
            let parts = pattern.split('/').filter(|part| !["", "."].contains(part));
            let literal = parts.take_while(|part| !part.contains(['*', '?', '[', '{', '\\', '!']));
            !is_anchored || literal.zip(folder).all(|(part, name)| name == part.trim_end())
        })
    }
}

impl PartialEq for Globs {
    fn eq(&self, other: &Self) -> bool {
        self.patterns == other.patterns
    }
}

impl TryFrom<Vec<String>> for Globs {
    type Error = BadGlob;

    fn try_from(patterns: Vec<String>) -> Result<Self, BadGlob> {
        read(&patterns)?;
        Ok(Self { patterns, matcher: OnceLock::new() })
    }
}

fn read(patterns: &[String]) -> Result<GitignoreBuilder, BadGlob> {
    let bad = |pattern: &str, why: String| BadGlob { pattern: pattern.to_owned(), why };
    let mut builder = GitignoreBuilder::new(".");
    builder.allow_unclosed_class(false);
    for pattern in patterns {
        if pattern.trim().is_empty() || pattern.starts_with('#') || pattern.split('/').any(|part| part == "..") {
            return Err(bad(pattern, "it can match nothing inside the project".into()));
        }
        // Shell completion writes `./src`, which `.gitignore` would never match.
        let line = match pattern.as_str() {
            "." | "./" => "**",
            other if other.starts_with("./") => &other[1..],
            other => other,
        };
        builder.add_line(None, line).map_err(|error| match error {
            ignore::Error::Glob { err, .. } => bad(pattern, err),
            other => bad(pattern, other.to_string()),
        })?;
    }
    Ok(builder)
}

impl From<Globs> for Vec<String> {
    fn from(globs: Globs) -> Self {
        globs.patterns
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn patterns_match_as_in_gitignore() {
        for (pattern, path, expected) in [
            ("tests", "tests/a/b.rs", true),
            ("tests/", "crate/tests/b.rs", true),
            ("./src", "src/a.rs", true),
            ("./src", "lib/src/a.rs", false),
            ("src/*.rs", "src/a/b.rs", false),
            ("src/**", "src/a/b.rs", true),
            ("*.lock", "a/Cargo.lock", true),
            (".env", ".env", true),
            (".", "any/file", true),
        ] {
            let globs = Globs::try_from(vec![pattern.to_owned()]).unwrap();
            assert_eq!(globs.matches(path, false), expected, "{pattern} on {path}");
            assert!(!expected || Path::new(path).ancestors().skip(1).all(|folder| globs.may_match_within(folder)));
        }
    }

    #[test]
    fn patterns_that_cannot_work_are_refused() {
        for pattern in ["", "[a", "../x", "{a,b", "#x"] {
            assert!(Globs::try_from(vec![pattern.to_owned()]).is_err(), "{pattern}");
        }
    }
}
