//! Collects what one attempt of a pipeline's step has left.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::sync::Arc;

use covey_pipelines::job::secrets::SHORTEST_SECRET;
use covey_pipelines::pipeline::outputs;
use covey_pipelines::pipeline::plan::Produce;
use covey_process::files::{self, AtPath, if_present};
use covey_process::secrets::variable_of;
use covey_process::{Environment, sightings};

use crate::home::StepFiles;
use crate::secrets::SecretFiles;

#[derive(Clone)]
pub struct Harvest {
    pub files: StepFiles,
    /// The run's, whose secrets must not reach the store.
    pub env: Arc<Environment>,
    pub secrets: Vec<String>,
    pub secret_files: SecretFiles,
    /// The step's own variables are not there for later steps, so cannot stand in for a value.
    pub declared: Vec<String>,
    pub compared: Arc<BTreeSet<String>>,
}

impl Harvest {
    /// Most steps write nothing, and this is all that they cost.
    pub(crate) fn has_anything(&self) -> bool {
        self.files.output().exists() || self.files.produce().exists()
    }

    /// Safe to repeat. The step's own file goes, since it may hold secrets, but not before what it said is kept.
    pub(crate) fn gather(&self) -> io::Result<Option<Produce>> {
        let kept = self.files.produce();
        let produce = match if_present(std::fs::read(&kept)).at(&kept)? {
            Some(bytes) => serde_json::from_slice(&bytes).at(&kept)?,
            None if !self.files.output().exists() => return Ok(None),
            None => self.keep(self.read_outputs())?,
        };
        files::remove(&self.files.output()).map(|()| Some(produce))
    }

    pub fn keep(&self, produce: Produce) -> io::Result<Produce> {
        files::write_durably(&self.files.produce(), serde_json::to_vec(&produce)?).map(|()| produce)
    }

    /// Such an output is in the stored plan already, and would no longer be equal if it were concealed.
    fn is_compared_with(&self, output: &str) -> bool {
        // A short one would be part of a longer text by chance.
        self.compared.contains(output)
            || (output.len() >= SHORTEST_SECRET && self.compared.iter().any(|text| text.contains(output)))
    }

    pub fn read_outputs(&self) -> Produce {
        let (path, mut bytes) = (self.files.output(), Vec::new());
        let limit = outputs::LARGEST_FILE as u64 + 1;
        let read = path.is_file().then(|| std::fs::File::open(&path)?.take(limit).read_to_end(&mut bytes)).transpose();
        match read
            .map_err(|error| format!("$COVEY_OUTPUT cannot be read: {error}"))
            .and_then(|_| outputs::parse(&bytes))
        {
            Ok(mut outputs) => {
                let is_declared = |label: &str| self.declared.iter().any(|name| name == variable_of(label));
                let mut seen = sightings::seen_in(&path);
                seen.retain(|(label, _)| !label.as_deref().is_some_and(is_declared));
                let unknown = outputs.values_mut().filter(|output| !self.is_compared_with(output)).collect();
                self.secret_files.conceal(unknown, &self.env.secret_texts(&self.secrets), seen);
                Produce { outputs, ..Produce::default() }
            }
            Err(why) => Produce { failure: Some(why), ..Produce::default() },
        }
    }
}
