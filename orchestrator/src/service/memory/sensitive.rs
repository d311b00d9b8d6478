//! The patterns that are redacted. They hold for every project.

use covey_actors::home::Home;
use covey_conversation::redact::{Redactor, built_in_rules};
use covey_memory::{Memory, Reader};
use covey_pipelines::word_enum;
use covey_process::files;
use serde::Serialize;

use super::{MemorySettings, Progress};
use crate::service::Service;
use crate::service::paging::{Page, PageOptions};
use crate::settings::Storage;
use crate::{Error, ErrorKind, Result};

word_enum! {
    pub enum RuleSource {
        Added = "added",
        Config = "config",
        BuiltIn = "built_in",
    }
}

#[derive(Serialize)]
pub struct Rule {
    pub source: RuleSource,
    pub name: Option<&'static str>,
    pub pattern: String,
}

#[derive(Serialize)]
pub struct Tested {
    pub redacted: String,
    /// The names or patterns of the rules that matched.
    pub matches: Vec<String>,
}

#[derive(Serialize)]
pub struct Purged {
    pub messages_changed: usize,
    pub summaries_changed: usize,
    pub entries_changed: usize,
    pub dry_run: bool,
}

impl MemorySettings {
    pub(super) fn redactor(&self, store: &Reader) -> Result<Redactor> {
        self.redactor_with(&store.patterns()?)
    }

    /// For a caller that has no other use for the memory store.
    pub(crate) fn redactor_in(&self, home: &Home, storage: &Storage) -> Result<Redactor> {
        match storage.is_shared() || home.memory().exists() {
            true => Memory::open_read_only(&home.memory_on(storage.server()))?.read(|store| self.redactor(store)),
            false => self.redactor_with(&[]),
        }
    }

    fn redactor_with(&self, added: &[String]) -> Result<Redactor> {
        Redactor::new(self.sensitive.iter().chain(added))
            .map_err(|error| Error::new(ErrorKind::Config, error).hint("correct memory.sensitive in config.toml"))
    }
}

impl Service {
    pub fn sensitive_rules(&self, page: &PageOptions) -> Result<Page<Rule>> {
        let own = |source, patterns: Vec<String>| {
            patterns.into_iter().map(move |pattern| Rule { source, name: None, pattern })
        };
        let built_in = built_in_rules().iter().map(|&(name, pattern)| Rule {
            source: RuleSource::BuiltIn,
            name: Some(name),
            pattern: pattern.into(),
        });
        let added = own(RuleSource::Added, self.look(|store| Ok(store.patterns()?))?);
        page.slice(
            "sensitive",
            added.chain(own(RuleSource::Config, self.settings()?.memory.sensitive)).chain(built_in).collect(),
        )
    }

    /// Says whether it is new.
    pub fn add_sensitive(&self, pattern: &String, on_progress: &dyn Fn(Progress)) -> Result<bool> {
        let hint =
            r"write a regular expression such as 'ACME-[0-9]{8}', with `\` before any of .+*?()[]{}|^$\ meant as text";
        Redactor::new([pattern]).map_err(|error| Error::bad_input(error, hint))?;
        Ok(self.memory(on_progress)?.write(|store| store.add_pattern(pattern))?)
    }

    pub fn remove_sensitive(&self, pattern: &String, on_progress: &dyn Fn(Progress)) -> Result<()> {
        if !self.look(|store| Ok(store.patterns()?.contains(pattern)))? {
            let hint = "`covey memory sensitive list` shows them; only those marked `added` can be removed";
            return Err(Error::not_found(format!("the pattern `{pattern}` was never added"), hint));
        }
        Ok(self.memory(on_progress)?.write(|store| store.remove_pattern(pattern))?)
    }

    pub fn test_sensitive(&self, mut text: String) -> Result<Tested> {
        let redactor = self.look(|store| self.settings()?.memory.redactor(store))?;
        let mut matches: Vec<String> = redactor.find(&text).into_iter().map(|(rule, _)| rule.into()).collect();
        matches.dedup();
        redactor.redact(&mut text);
        Ok(Tested { redacted: text, matches })
    }

    pub fn purge_sensitive(&self, dry_run: bool, on_progress: &dyn Fn(Progress)) -> Result<Purged> {
        let settings = self.settings()?.memory;
        let changed = if dry_run || self.memory_place()?.is_vacant()? {
            self.look(|store| Ok(store.exposed(&settings.redactor(store)?)?))?
        } else {
            let mut memory = self.memory(on_progress)?;
            let redactor = memory.read(|store| settings.redactor(store))?;
            // A copy from before an update would still hold them.
            for kept in files::children(&self.home.kept_builds())? {
                files::remove(&kept.join(self.home.memory().file_name().unwrap_or_default()))?;
            }
            memory.purge(&redactor, || on_progress(Progress::Waiting))?
        };
        Ok(Purged {
            messages_changed: changed.messages.len(),
            summaries_changed: changed.summaries.len(),
            entries_changed: changed.entries.len(),
            dry_run,
        })
    }
}
