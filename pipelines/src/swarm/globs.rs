//! Path patterns in `.gitignore` syntax, which every git user already knows.

use std::path::Path;

use ignore::gitignore::{Gitignore, GitignoreBuilder};
use serde::{Deserialize, Serialize};

#[derive(Debug, thiserror::Error)]
#[error("`{pattern}` is not a valid path pattern: {why}")]
pub struct BadGlob {
    pattern: String,
    why: String,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "Vec<String>", into = "Vec<String>")]
pub struct Globs {
    patterns: Vec<String>,
    matcher: Gitignore,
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
        self.matcher.matched_path_or_any_parents(path, is_dir).is_ignore()
    }
}

impl Default for Globs {
    fn default() -> Self {
        Self { patterns: Vec::new(), matcher: Gitignore::empty() }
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
        if patterns.is_empty() {
            return Ok(Self::default());
        }
        let bad = |pattern: &str, why: String| BadGlob { pattern: pattern.to_owned(), why };
        let mut builder = GitignoreBuilder::new(".");
        builder.allow_unclosed_class(false);
        for pattern in &patterns {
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
        let matcher = builder.build().map_err(|error| bad(&patterns.join(" "), error.to_string()))?;
        Ok(Self { patterns, matcher })
    }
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
        }
    }

    #[test]
    fn patterns_that_cannot_work_are_refused() {
        for pattern in ["", "[a", "../x", "{a,b", "#x"] {
            assert!(Globs::try_from(vec![pattern.to_owned()]).is_err(), "{pattern}");
        }
    }
}
