//! The secrets that a run's commands can read: its variables, and the project's files of secrets.

mod values;

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use covey_git::Location;
use covey_git::sandbox::{Secret, Secrets};
use covey_git::user::is_named_like_a_secret;
use covey_pipelines::job::command::{concealed_names, reveal};
use covey_pipelines::pipeline::plan::Snapshot;
use covey_process::{Environment, files};

use crate::assignment::SwarmContext;

const LARGEST_READ: u64 = 1 << 20;
/// In what a file's value is concealed as, and in no variable's name.
const WITHIN: &str = " in ";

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

    pub fn of_a_pipeline(folder: &Path, snapshot: Option<&Snapshot>) -> Self {
        let Some(snapshot) = snapshot else { return Self::of(folder, &[]) };
        Location::discover(folder).map_or_else(Self::default, |it| Self::of(&it.checkout, &snapshot.carried))
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.names.is_empty()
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

    /// Each value after a label by which it can be found again, the longest first.
    pub(crate) fn labelled(&self) -> Vec<(String, String)> {
        let mut labelled = Vec::new();
        for (file, values, _) in self.contents() {
            let mut namesakes = HashMap::<String, u32>::new();
            for Secret { name, text } in values {
                let number = namesakes.entry(name.clone()).and_modify(|count| *count += 1).or_insert(1);
                let number = if *number == 1 { String::new() } else { format!(" ({number})") };
                labelled.push((format!("{name}{number}{WITHIN}{file}"), text));
            }
        }
        labelled.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
        labelled
    }

    pub fn is_a_label(name: &str) -> bool {
        name.contains(WITHIN)
    }

    /// `text` with the values that were concealed in it, whether of `env` or of these files.
    pub fn reveal(&self, text: &str, env: &Environment) -> Result<String, String> {
        let in_files = if concealed_names(text).any(Self::is_a_label) { self.labelled() } else { Vec::new() };
        let in_a_file = |name: &str| Some(in_files.iter().find(|(label, _)| label == name)?.1.clone());
        let value_of = |name: &str| env.text(name).map(str::to_owned).or_else(|| in_a_file(name));
        match concealed_names(text).find(|name| value_of(name).is_none()) {
            Some(name) => Err(format!("it needs the secret {name}, which is not set here")),
            None => Ok(reveal(text, |name| value_of(name).unwrap_or_default())),
        }
    }

    /// What to mask in logs.
    pub fn texts(&self) -> Vec<String> {
        self.read().values.into_iter().map(|secret| secret.text).collect()
    }
}

pub(crate) fn exported(swarm: &SwarmContext) -> Vec<Secret> {
    swarm.env.secret_texts(&[]).iter().flat_map(|(name, value)| values::of_setting(name, value)).collect()
}
