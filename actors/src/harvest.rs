//! Collects what one attempt of a pipeline's step has left.

use std::io::{self, Read};
use std::sync::Arc;

use covey_pipelines::job::command::conceal;
use covey_pipelines::pipeline::outputs;
use covey_pipelines::pipeline::plan::Produce;
use covey_process::files::{self, AtPath, if_present};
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

    pub fn read_outputs(&self) -> Produce {
        let (path, mut bytes) = (self.files.output(), Vec::new());
        let limit = outputs::LARGEST_FILE as u64 + 1;
        let read = path.is_file().then(|| std::fs::File::open(&path)?.take(limit).read_to_end(&mut bytes)).transpose();
        match read
            .map_err(|error| format!("$COVEY_OUTPUT cannot be read: {error}"))
            .and_then(|_| outputs::parse(&bytes))
        {
            Ok(mut outputs) => {
                let in_files = if outputs.is_empty() { Vec::new() } else { self.secret_files.labelled() };
                let in_variables = sightings::added_to(&self.env, &path).secret_texts(&self.secrets);
                for (name, value) in in_variables.into_iter().chain(in_files) {
                    outputs.values_mut().for_each(|output| _ = conceal(output, &name, &value));
                }
                Produce { outputs, ..Produce::default() }
            }
            Err(why) => Produce { failure: Some(why), ..Produce::default() },
        }
    }
}
