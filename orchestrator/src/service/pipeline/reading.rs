//! Reads a pipeline's files.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use covey_actors::secrets::SecretFiles;
use covey_pipelines::job::command::conceal;
use covey_pipelines::pipeline::graph::Graph;
use covey_pipelines::text::count;
use covey_process::secrets::is_secret;
use covey_process::{Environment, files};
use covey_spec::{LARGEST_FILE, Mistake, Source};

use crate::service::Service;
use crate::service::job::variable;
use crate::{Error, Result};

#[derive(Clone, Debug, clap::Args)]
pub struct PipelineFile {
    /// The pipeline, in YAML
    pub file: PathBuf,
    /// A value for one of its params. Repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable)]
    pub param: Vec<(String, String)>,
}

type Load<'a> = &'a mut dyn FnMut(&str, &str) -> Result<Source, String>;
type Compiler = fn(Source, &BTreeMap<String, String>, Load) -> Result<Graph, Vec<Mistake>>;

impl Service {
    /// A required param that is not given is no mistake here.
    pub fn check_pipeline(&self, file: &PipelineFile) -> Result<Graph> {
        self.read_with(covey_spec::check, file)
    }

    pub(in crate::service) fn compile(&self, file: &PipelineFile) -> Result<Graph> {
        self.read_with(covey_spec::compile, file)
    }

    pub(super) fn root_source(&self, file: &PipelineFile) -> Result<Source> {
        let unreadable = |why| {
            Error::bad_input(format!("cannot read {}: {why}", file.file.display()), "give the path of a pipeline file")
        };
        self.source(&file.file).map_err(unreadable)
    }

    fn read_with(&self, compiler: Compiler, file: &PipelineFile) -> Result<Graph> {
        let root = self.root_source(file)?;
        let mut load = |including: &str, relative: &str| self.source(&Path::new(including).with_file_name(relative));
        compiler(root, &file.param.iter().cloned().collect(), &mut load)
            .map_err(|mistakes| self.refuse_mistakes(&mistakes))
    }

    pub(in crate::service) fn refuse_mistakes(&self, mistakes: &[Mistake]) -> Error {
        let mut message = mistakes.iter().map(ToString::to_string).collect::<Vec<_>>().join("\n\n");
        covey_process::secrets::Masker::new(&self.env, &[]).mask_text(&mut message);
        Error::bad_input(message, format!("correct {}; nothing was run", count(mistakes.len(), "mistake")))
    }

    /// One file has one name however it was reached, and that is short if it is below the caller's folder.
    pub(in crate::service) fn source(&self, path: &Path) -> Result<Source, String> {
        let path = self.cwd.join(path).canonicalize().map_err(|error| error.to_string())?;
        let text = files::read_text(&path, LARGEST_FILE).map_err(|error| error.to_string())?;
        Ok(Source { path: path.strip_prefix(&self.cwd).unwrap_or(&path).display().to_string(), text })
    }
}

/// Takes each secret's value out of the params, and returns the names of those that were in one. A param
/// that is itself named like a secret, or holds a value of a secret file in `folder`, becomes a variable of `env`.
pub(super) fn conceal_secrets(
    graph: &mut Graph,
    file: &PipelineFile,
    folder: &Path,
    env: &mut Environment,
) -> Vec<String> {
    let in_files = if file.param.is_empty() { Vec::new() } else { SecretFiles::of(folder, &[]).texts() };
    for (name, value) in &file.param {
        let (is_named, exported) = (is_secret(name.as_bytes(), value.as_bytes()), env.secret_texts(&graph.secrets));
        let is_exported = |text: &String| exported.iter().any(|(_, known)| known == text);
        let is_in_a_file = in_files.iter().any(|text| value.contains(text) && !is_exported(text));
        if (is_named || is_in_a_file) && !is_exported(value) {
            let variable = format!("COVEY_PARAM_{}", name.to_uppercase().replace('-', "_"));
            env.set(&variable, value);
            graph.secrets.extend((!is_named).then_some(variable));
        }
    }
    let mut secrets = env.secret_texts(&graph.secrets);
    secrets.retain(|(_, secret)| file.param.iter().any(|(_, value)| value.contains(secret)));
    if !secrets.is_empty() {
        graph.for_each_text(&mut |text| secrets.iter().for_each(|(name, value)| _ = conceal(text, name, value)));
    }
    secrets.into_iter().map(|(name, _)| name).collect()
}
