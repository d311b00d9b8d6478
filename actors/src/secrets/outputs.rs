//! Takes secrets out of a step's outputs, and puts them back for later steps.
//!
//! A variable is stored by name, and filled in from the environment of the day. A step can rewrite a file, and one
//! name can have several values there, so a file's value is stored as a hash that no other value matches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use covey_pipelines::job::command::{conceal, concealed_names, reveal};
use covey_process::Environment;
use covey_process::encodings::forms;
use covey_process::secrets::{spellings, variable_of};

use super::SecretFiles;
use crate::artifacts::sha256;

/// Starts the label of a file's value, and no label of a variable.
const HASH: char = '#';
const HASH_DIGITS: usize = 12;

/// The values of files that this process has taken out of outputs. The files may have changed since.
#[derive(Clone, Default)]
pub(super) struct Concealed(Arc<Mutex<BTreeSet<String>>>);

impl Concealed {
    pub fn all(&self) -> Vec<String> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect()
    }

    fn add(&self, text: String) {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).insert(text);
    }
}

fn label_of(text: &str) -> String {
    format!("{HASH}{}", &sha256(text.as_bytes())[..HASH_DIGITS])
}

/// The variables without which `output` cannot be revealed.
pub fn variables_in(output: &str) -> impl Iterator<Item = &str> {
    concealed_names(output).filter(|label| !label.starts_with(HASH)).map(variable_of)
}

impl SecretFiles {
    /// Each form of each value.
    fn spellings(&self) -> Vec<String> {
        let texts = self.listed_again().texts();
        texts.iter().flat_map(|text| forms(text.as_bytes())).filter_map(|form| String::from_utf8(form).ok()).collect()
    }

    /// `seen` is what the step's keeper found, which knew the variables and files as they were at the step's start.
    pub(crate) fn conceal(
        &self,
        mut outputs: Vec<&mut String>,
        variables: &[(String, String)],
        seen: Vec<(Option<String>, String)>,
    ) {
        let mut known = Vec::from_iter(variables.iter().flat_map(|(name, value)| spellings(name, value)));
        known.extend(seen.into_iter().map(|(label, text)| (label.unwrap_or_else(|| label_of(&text)), text)));
        known.extend(self.spellings().into_iter().map(|text| (label_of(&text), text)));
        // So that one secret inside another does not break it up.
        known.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
        for (label, text) in known {
            let was_there = outputs.iter_mut().fold(false, |found, output| conceal(output, &label, &text) | found);
            if was_there && label.starts_with(HASH) {
                self.concealed.add(text);
            }
        }
    }

    /// `text` with the values that were concealed in it, whether of `env` or of these files.
    pub fn reveal(&self, text: &str, env: &Environment) -> Result<String, String> {
        let labels = BTreeSet::from_iter(concealed_names(text));
        let values = labels.into_iter().map(|label| Ok((label, self.value_of(label, env)?)));
        let values = values.collect::<Result<BTreeMap<_, _>, String>>()?;
        Ok(reveal(text, |label| values[label].clone()))
    }

    fn value_of(&self, label: &str, env: &Environment) -> Result<String, String> {
        if label.starts_with(HASH) {
            return self.spellings().into_iter().find(|text| label_of(text) == label).ok_or_else(|| {
                "it needs a secret that an earlier step read from a file such as .env, and that is gone from it; \
                 put it back there or in .env.old, or start a new run"
                    .into()
            });
        }
        let name = variable_of(label);
        let value = env.text(name).ok_or_else(|| format!("it needs the secret {name}, which is not set here"))?;
        spellings(name, value).into_iter().find(|(it, _)| it == label).map(|(_, text)| text).ok_or_else(|| {
            format!("it needs the secret {name} as an earlier step read it; export that value, or start a new run")
        })
    }
}
