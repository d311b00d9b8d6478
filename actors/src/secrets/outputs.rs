//! Takes secrets out of a step's outputs, and puts them back for later steps.
//!
//! A variable is stored by name, and filled in from the environment of the day. A step can rewrite a file, and one
//! name can have several values there, so a file's value is stored as a hash that no other value matches.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, Mutex, PoisonError};

use covey_pipelines::job::command::{conceal, concealed_names, reveal};
use covey_pipelines::pipeline::outputs::Outputs;
use covey_process::Environment;
use covey_process::encodings::forms;
use covey_process::secrets::{spellings, variable_of};

use super::SecretFiles;
use crate::artifacts::sha256;

/// Between the place of a file's value and its hash. No label of a variable has it.
const HASH: &str = " #";
const HASH_DIGITS: usize = 12;
const UNKNOWN_PLACE: &str = "from a file such as .env";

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

fn label_of(place: &str, text: &str) -> String {
    format!("{place}{HASH}{}", &sha256(format!("{place}{text}").as_bytes())[..HASH_DIGITS])
}

/// The variables without which `output` cannot be revealed.
pub fn variables_in(output: &str) -> impl Iterator<Item = &str> {
    concealed_names(output).filter(|label| !label.contains(HASH)).map(variable_of)
}

impl SecretFiles {
    /// Each form of each value, after its place.
    fn spellings(&self) -> Vec<(String, String)> {
        let mut spellings = Vec::new();
        for (file, values, _) in self.listed_again().contents() {
            for secret in values {
                let place = if secret.name.ends_with(file) {
                    format!("in {file}")
                } else {
                    format!("{} in {file}", secret.name)
                };
                let texts = forms(secret.text.as_bytes()).into_iter().filter_map(|form| String::from_utf8(form).ok());
                spellings.extend(texts.map(|text| (place.clone(), text)));
            }
        }
        spellings
    }

    /// `seen` is what the step's keeper found, which knew the variables and files as they were at the step's start.
    pub(crate) fn conceal(
        &self,
        outputs: &mut Outputs,
        variables: &[(String, String)],
        seen: Vec<(Option<String>, String)>,
    ) {
        let mut known = Vec::from_iter(variables.iter().flat_map(|(name, value)| spellings(name, value)));
        known.extend(seen.iter().filter_map(|(label, text)| Some((label.clone()?, text.clone()))));
        let unplaced = seen.into_iter().map(|(_, text)| text).chain(self.concealed.all());
        let of_files = self.spellings().into_iter().chain(unplaced.map(|text| (UNKNOWN_PLACE.into(), text)));
        known.extend(of_files.map(|(place, text)| (label_of(&place, &text), text)));
        // So that one secret inside another does not break it up.
        known.sort_by_key(|(_, text)| std::cmp::Reverse(text.len()));
        for (label, text) in known {
            let was_there = outputs.values_mut().fold(false, |found, output| conceal(output, &label, &text) | found);
            if was_there && label.contains(HASH) {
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
        let gone = |what: &str| {
            format!("it needs the secret {what} as an earlier step read it; put that value back, or start a new run")
        };
        if let Some((place, _)) = label.rsplit_once(HASH) {
            let mut texts = self.concealed.all().into_iter().chain(self.spellings().into_iter().map(|(_, text)| text));
            return texts.find(|text| label_of(place, text) == label).ok_or_else(|| gone(place));
        }
        let name = variable_of(label);
        let value = env.text(name).ok_or_else(|| format!("it needs the secret {name}, which is not set here"))?;
        spellings(name, value).into_iter().find(|(it, _)| it == label).map(|(_, text)| text).ok_or_else(|| gone(name))
    }
}
