//! The secrets that a run's commands can read: its variables, and the project's files of secrets.

mod values;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use covey_git::sandbox::{Secret, Secrets};
use covey_git::user::is_named_like_a_secret;
use covey_process::files;

use crate::assignment::SwarmContext;

const LARGEST_READ: u64 = 1 << 20;

/// Files that are named like secrets, within one folder.
#[derive(Clone, Default)]
pub struct SecretFiles {
    folder: PathBuf,
    names: BTreeSet<String>,
    /// Those that sandboxes get. Only their copies are left out of patches, since the others may be tracked.
    carried: BTreeSet<String>,
}

impl SecretFiles {
    /// The carried ones, and those directly in it, which a command can read even if its sandbox lacks them.
    pub fn of(folder: &Path, carried: &[String]) -> Self {
        let at_the_top = files::children(folder).unwrap_or_default().into_iter().map(|path| files::name(&path));
        let carried = BTreeSet::from_iter(carried.iter().filter(|name| is_named_like_a_secret(name)).cloned());
        let names = at_the_top.filter(|name| is_named_like_a_secret(name)).chain(carried.clone()).collect();
        Self { folder: folder.into(), names, carried }
    }

    pub(crate) fn of_a_swarm(swarm: &SwarmContext) -> Self {
        Self::of(&swarm.project.location.checkout, &swarm.plan.carried)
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
                secrets.values.extend(values::in_file(name, &String::from_utf8_lossy(&bytes)));
                secrets.files.extend(self.carried.contains(name).then_some(bytes));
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
    swarm.env.secret_texts(&[]).iter().flat_map(|(name, value)| values::of_setting(name, value)).collect()
}
