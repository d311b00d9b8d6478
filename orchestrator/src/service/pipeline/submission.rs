//! A pipeline as a client sends it to a server: its files as text, and every revision as the commit that it names in
//! the client's clone. The server compiles the files itself, so it stores no graph that it has not checked.

use std::collections::BTreeMap;
use std::path::{Component, Path, PathBuf};

use covey_git::Project;
use covey_git::exchange::ObjectId;
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::pipeline::graph::RevisionField;
use covey_pipelines::pipeline::plan::Snapshot;
use covey_pipelines::text::{headline, list};
use covey_spec::Source;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{PipelineFile, SubmitOptions};
use crate::service::Service;
use crate::service::hosting::Detached;
use crate::service::received::{Repository, Submodules};
use crate::service::webhooks::WebhookArg;
use crate::{Error, Notify, Result};

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Submission {
    /// The pipeline's path, which is a key of `files`.
    file: String,
    /// The text of each file, by its path.
    files: BTreeMap<String, String>,
    /// For each file, the path that each of its `pipeline` steps means.
    #[serde(default)]
    includes: BTreeMap<String, BTreeMap<String, String>>,
    #[serde(default)]
    params: BTreeMap<String, String>,
    /// The steps' variables, beside the server's `PATH` and `HOME`.
    #[serde(default)]
    env: BTreeMap<String, String>,
    /// If a run of this repository has this key, the answer is that run.
    pub key: Option<String>,
    webhook: Option<String>,
    /// Signs the call. No step gets it.
    webhook_secret: Option<String>,
    /// Where in the repository it runs.
    #[serde(default)]
    folder: String,
    /// What it runs on, which must have been uploaded.
    #[schemars(with = "String")]
    commit: ObjectId,
    /// Where `commit` holds uncommitted changes, the commit that they are to.
    #[schemars(with = "Option<String>")]
    origin: Option<ObjectId>,
    /// Whether those changes are more than untracked files.
    #[serde(default)]
    has_edits: bool,
    /// By the names of the steps.
    #[serde(default)]
    revisions: BTreeMap<String, Revisions>,
    /// The commits of each submodule that steps are to have, by its path from the root. They must have been uploaded.
    #[serde(default)]
    #[schemars(with = "BTreeMap<String, Vec<String>>")]
    pub submodules: Submodules,
}

/// The commits that take the place of a step's `commit`, `baseline`, `candidate` and `base`.
#[derive(Clone, Default, Serialize, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[schemars(inline)]
struct Revisions {
    #[schemars(with = "Option<String>")]
    commit: Option<ObjectId>,
    #[schemars(with = "Option<String>")]
    baseline: Option<ObjectId>,
    #[schemars(with = "Option<String>")]
    candidate: Option<ObjectId>,
    #[schemars(with = "Option<String>")]
    base: Option<ObjectId>,
}

impl Revisions {
    fn of(&mut self, field: RevisionField) -> &mut Option<ObjectId> {
        match field {
            RevisionField::Commit => &mut self.commit,
            RevisionField::Baseline => &mut self.baseline,
            RevisionField::Candidate => &mut self.candidate,
            RevisionField::Base => &mut self.base,
        }
    }

    fn all(&self) -> Vec<(RevisionField, ObjectId)> {
        RevisionField::ALL.iter().filter_map(|field| Some((*field, self.clone().of(*field).take()?))).collect()
    }
}

impl Submission {
    /// Those of the project itself that must be uploaded, with `commit` first.
    pub(crate) fn commits(&self) -> Vec<ObjectId> {
        let named = self.revisions.values().flat_map(Revisions::all).map(|(_, commit)| commit);
        let mut others = std::collections::BTreeSet::from_iter(named.chain(self.origin.clone()));
        others.remove(&self.commit);
        [self.commit.clone()].into_iter().chain(others).collect()
    }
}

impl Service {
    /// Finds every mistake that the server would, before anything is sent.
    pub(crate) fn pack_pipeline(
        &self,
        file: &PipelineFile,
        options: &SubmitOptions,
        notify: &Notify,
    ) -> Result<(Submission, Project)> {
        let mut env = self.values_of(&options.env)?;
        let caller = self.given(&env)?;
        let (root, params) = (self.root_source(file)?, BTreeMap::from_iter(file.param.clone()));
        let (name, mut files) = (root.path.clone(), BTreeMap::from([(root.path.clone(), root.text.clone())]));
        let mut includes = BTreeMap::<_, BTreeMap<_, _>>::new();
        let mut load = |including: &str, relative: &str| {
            let source = self.source(&Path::new(including).with_file_name(relative))?;
            includes.entry(including.to_owned()).or_default().insert(relative.to_owned(), source.path.clone());
            files.insert(source.path.clone(), source.text.clone());
            Ok(source)
        };
        let graph = covey_spec::compile(root, &params, &mut load).map_err(|it| caller.refuse_mistakes(&it))?;
        // A secret in a param goes along in any case, and only under its name does the server know to hide it.
        let secrets = caller.env.secret_texts(&graph.secrets).into_iter();
        env.extend(secrets.filter(|(_, secret)| params.values().any(|value| value.contains(secret))));
        let webhook_secret = caller.webhook(&options.webhook)?.and_then(|webhook| webhook.secret);

        let project = self.open_project(self.location_for_sandboxes()?)?;
        let snapshot = self.snapshot(&project, &**notify)?;
        if !snapshot.carried.is_empty() {
            notify(&format!("the server does not get {}", list(&snapshot.carried)));
        }
        let mut revisions = BTreeMap::<_, Revisions>::new();
        for node in &graph.nodes {
            for (field, found) in self.commits_named_by(node, &project, &snapshot) {
                let found =
                    found.map_err(|error| Error { message: format!("step {}: {error}", node.name), ..error })?;
                *revisions.entry(node.name.clone()).or_default().of(field) = Some((&found).into());
            }
        }
        let folder = self.cwd.canonicalize()?;
        let folder = folder.strip_prefix(&project.location.checkout).unwrap_or(Path::new(""));
        let submission = Submission {
            file: name,
            files,
            includes,
            params,
            env,
            key: options.key.clone(),
            webhook: options.webhook.webhook.clone(),
            webhook_secret,
            folder: folder.to_string_lossy().into_owned(),
            commit: (&snapshot.commit).into(),
            origin: Some((&snapshot.origin).into()),
            has_edits: snapshot.has_edits,
            revisions,
            submodules: Submodules::new(),
        };
        Ok((submission, project))
    }

    /// With a key that a run of this repository has, that run and `true`.
    pub(crate) fn receive_pipeline(
        &self,
        repository: &Repository,
        submission: Submission,
    ) -> Result<(Detached<Pipeline>, bool)> {
        let source = |path: &String| {
            let text = submission.files.get(path).ok_or("it was not sent")?;
            match text.len() as u64 <= covey_spec::LARGEST_FILE {
                true => Ok(Source { path: path.clone(), text: text.clone() }),
                false => Err("it is larger than the limit of 8 MiB".to_owned()),
            }
        };
        let root = source(&submission.file).map_err(|why| {
            Error::bad_input(format!("cannot read {}: {why}", headline(&submission.file, 200)), "send it in `files`")
        })?;
        let mut load = |including: &str, relative: &str| {
            source(submission.includes.get(including).and_then(|it| it.get(relative)).ok_or("it was not sent")?)
        };
        let caller = self.given(&submission.env)?;
        let mut graph =
            covey_spec::compile(root, &submission.params, &mut load).map_err(|it| caller.refuse_mistakes(&it))?;
        for node in &mut graph.nodes {
            for (field, commit) in submission.revisions.get(&node.name).map(Revisions::all).unwrap_or_default() {
                node.set_revision(field, commit.to_string());
            }
        }
        let mut webhook = caller.webhook(&WebhookArg { webhook: submission.webhook.clone() })?;
        webhook.iter_mut().for_each(|webhook| webhook.secret = submission.webhook_secret.clone());

        let within = self.in_repository(repository);
        let lacking = |commit: &ObjectId| {
            Error::bad_input(format!("the server does not have the commit {commit}"), "upload it, and submit again")
        };
        if !within.cwd.exists() {
            return Err(lacking(&submission.commit));
        }
        let project = within.project_for_sandboxes()?;
        for commit in submission.commits().into_iter().chain(submission.submodules.values().flatten().cloned()) {
            project
                .resolve(&commit.to_string())?
                .filter(|found| *found == commit.commit())
                .ok_or_else(|| lacking(&commit))?;
        }
        let within = within.at(&self.inbox(repository)?.checkout_with(&submission.submodules)?);
        let origin = submission.origin.as_ref().unwrap_or(&submission.commit).commit();
        let snapshot = Snapshot {
            commit: submission.commit.commit(),
            origin,
            has_edits: submission.has_edits,
            carried: Vec::new(),
        };

        let folder = within.cwd.join(folder_within(&submission.folder)?);
        std::fs::create_dir_all(&folder)
            .map_err(|error| Error::bad_input(error, "give `folder` a folder of the commit"))?;
        let file = PipelineFile { file: submission.file.into(), param: Vec::from_iter(submission.params) };
        let (plan, caller) = caller.at(&folder).plan_graph(graph, &file)?;
        let key = submission.key.map(|key| format!("{repository}/{key}"));
        caller.submit_plan(plan, &within.open_project(within.location()?)?, snapshot, key.as_deref(), webhook)
    }
}

fn folder_within(folder: &str) -> Result<PathBuf> {
    let is_plain = |part: Component| matches!(part, Component::Normal(name) if !name.eq_ignore_ascii_case(".git"));
    match Path::new(folder).components().all(is_plain) {
        true => Ok(folder.into()),
        false => Err(Error::bad_input("`folder` is not within the repository", "give its path from the root")),
    }
}
