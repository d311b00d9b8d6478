//! The user's git configuration, as git resolves it in their checkout.

use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use covey_process::Environment;

use crate::command::{as_path, fields};

pub(crate) struct Settings {
    /// In git's order, so the last value of a key wins.
    entries: Vec<(String, BString)>,
    /// Every file that contributed, conditional includes too: their conditions would not hold in a sandbox.
    pub files: Vec<PathBuf>,
}

impl Settings {
    pub const COMMAND: &str = "config --list -z --show-origin";

    pub fn parse(listing: &[u8], cwd: &Path) -> Self {
        let (mut entries, mut files) = (Vec::new(), Vec::new());
        let mut listing = fields(listing);
        while let (Some(origin), Some(entry)) = (listing.next(), listing.next()) {
            let (key, value) = entry.split_once_str("\n").unwrap_or((entry, b"true"));
            entries.push((key.to_str_lossy().into_owned(), value.into()));
            let file = origin.strip_prefix(b"file:").map(|file| cwd.join(as_path(file)));
            files.extend(file.filter(|file| !files.contains(file)));
        }
        Self { entries, files }
    }

    pub fn get(&self, key: &str) -> Option<&BString> {
        self.entries.iter().rfind(|(name, _)| name == key).map(|(_, value)| value)
    }

    /// A setting that is a path, with `~/` expanded.
    pub fn path(&self, key: &str, env: &Environment) -> Option<PathBuf> {
        let path = as_path(self.get(key)?);
        Some(match (path.strip_prefix("~"), env.get("HOME")) {
            (Ok(rest), Some(home)) => Path::new(home).join(rest),
            _ => path.to_owned(),
        })
    }

    /// The remotes that have `key`, with its value.
    pub fn remotes<'a>(&'a self, key: &'a str) -> impl Iterator<Item = (&'a str, &'a BString)> {
        self.entries.iter().filter_map(move |(name, value)| {
            Some((name.strip_prefix("remote.")?.strip_suffix(key)?.strip_suffix('.')?, value))
        })
    }

    /// The settings that decide which bytes a checkout writes.
    pub fn conversions(&self) -> Vec<u8> {
        let converts = |name: &str| {
            name.starts_with("filter.") || ["core.autocrlf", "core.eol", "core.attributesfile"].contains(&name)
        };
        let entries = self.entries.iter().filter(|(name, _)| converts(name));
        bstr::join("\n", entries.flat_map(|(name, value)| [name.as_bytes(), value]))
    }

    /// The remote from which a partial clone gets what it lacks.
    pub fn promisor(&self) -> Option<String> {
        let marked = self.remotes("promisor").find(|(_, value)| *value != "false").map(|(name, _)| name.to_owned());
        marked.or_else(|| self.get("extensions.partialclone").map(ToString::to_string))
    }

    /// How many packs git lets pile up. `None` if the user has turned its housekeeping off.
    pub fn most_packs(&self) -> Option<usize> {
        let is_off = |key| self.get(key).is_some_and(|value| git2::Config::parse_bool(value.to_vec()) == Ok(false));
        let own = self.get("gc.autopacklimit").and_then(|value| git2::Config::parse_i64(value.to_vec()).ok());
        let most = usize::try_from(own.unwrap_or(50)).ok().filter(|most| *most > 0);
        most.filter(|_| !is_off("gc.auto") && !is_off("maintenance.auto"))
    }

    /// Where Git LFS keeps its files, from the repository.
    pub fn lfs_storage(&self) -> &Path {
        self.get("lfs.storage").map_or(Path::new("lfs"), |path| as_path(path))
    }

    pub fn has_filter(&self, name: &str) -> bool {
        let is_set = |key: &&str| self.get(&format!("filter.{name}.{key}")).is_some_and(|line| !line.is_empty());
        ["process", "smudge", "clean"].iter().any(is_set)
    }

    /// Whether there is a filter but Git LFS. What such a one writes may depend on where it writes.
    pub fn has_own_filters(&self) -> bool {
        self.entries.iter().any(|(name, _)| name.starts_with("filter.") && !name.starts_with("filter.lfs."))
    }

    /// The name and address for covey's commits: the user's, if they have set them.
    pub fn identity(&self, env: &Environment) -> (String, String) {
        let pick = |variable, key, fallback: &str| {
            let value = env.text(variable).map(str::to_owned).or_else(|| Some(self.get(key)?.to_string()));
            let value = value.map(|value| value.replace(['<', '>', '\n'], ""));
            value.filter(|value| value.contains(char::is_alphanumeric)).unwrap_or_else(|| fallback.to_owned())
        };
        (pick("GIT_AUTHOR_NAME", "user.name", "covey"), pick("GIT_AUTHOR_EMAIL", "user.email", "covey@localhost"))
    }
}
