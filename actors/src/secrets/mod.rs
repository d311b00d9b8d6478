//! The secrets that a run's commands can read: its variables, and the project's files of secrets.

mod outputs;
mod values;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use covey_git::Location;
use covey_git::sandbox::{Secret, Secrets};
use covey_git::user::is_named_like_a_secret;
use covey_pipelines::pipeline::plan::Snapshot;
use covey_process::files;

use self::outputs::Concealed;
pub use self::outputs::variables_in;
use crate::assignment::SwarmContext;

const LARGEST_READ: u64 = 1 << 20;

/// Files that are named like secrets, within one folder.
#[derive(Clone, Default)]
pub struct SecretFiles {
    folder: PathBuf,
    names: BTreeSet<String>,
    /// Those that sandboxes get. Only their copies are left out of patches, since the others may be tracked.
    carried: BTreeSet<String>,
    concealed: Concealed,
}

impl SecretFiles {
    /// The carried ones, and those directly in it, which a command can read even if its sandbox lacks them.
    pub fn of(folder: &Path, carried: &[String]) -> Self {
        let at_the_top = files::children(folder).unwrap_or_default().into_iter().map(|path| files::name(&path));
        let carried = BTreeSet::from_iter(carried.iter().filter(|name| is_named_like_a_secret(name)).cloned());
        let names = at_the_top.filter(|name| is_named_like_a_secret(name)).chain(carried.clone()).collect();
        Self { folder: folder.into(), names, carried, concealed: Concealed::default() }
    }

    /// With any that a step has made since.
    pub fn listed_again(&self) -> Self {
        Self { concealed: self.concealed.clone(), ..Self::of(&self.folder, &Vec::from_iter(self.carried.clone())) }
    }

    pub(crate) fn of_a_swarm(swarm: &SwarmContext) -> Self {
        Self::of(&swarm.project.location.checkout, &swarm.plan.carried)
    }

    pub fn of_a_pipeline(folder: &Path, snapshot: Option<&Snapshot>) -> Self {
        let Some(snapshot) = snapshot else { return Self::of(folder, &[]) };
        Location::discover(folder).map_or_else(Self::default, |it| Self::of(&it.checkout, &snapshot.carried))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty() && self.concealed.all().is_empty()
    }

    /// Each with its values. One that cannot be read cannot be carried or printed either.
    fn contents(&self) -> impl Iterator<Item = (&String, Vec<Secret>, Vec<u8>)> {
        self.names.iter().filter_map(|name| {
            let path = self.folder.join(name);
            let is_small = path.metadata().is_ok_and(|it| it.is_file() && (1..=LARGEST_READ).contains(&it.len()));
            let bytes = is_small.then(|| std::fs::read(&path).ok())??;
            Some((name, values::in_file(name, &String::from_utf8_lossy(&bytes)), bytes))
        })
    }

    pub(crate) fn read(&self) -> Secrets {
        let mut secrets = Secrets::default();
        for (name, values, bytes) in self.contents() {
            secrets.values.extend(values);
            secrets.files.extend(self.carried.contains(name).then_some(bytes));
        }
        secrets
    }

    /// What to mask in logs.
    pub fn texts(&self) -> Vec<String> {
        self.read().values.into_iter().map(|secret| secret.text).chain(self.concealed.all()).collect()
    }
}

pub(crate) fn exported(swarm: &SwarmContext) -> Vec<Secret> {
    swarm.env.secret_texts(&[]).iter().flat_map(|(name, value)| values::of_setting(name, value)).collect()
}
