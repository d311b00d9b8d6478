//! Pipelines.

mod inspect;
mod perform;
mod reading;
pub(super) mod revisions;
mod submission;
mod submit;

use std::sync::Arc;

use covey_actors::secrets::variables_in;
use covey_git::Location;
use covey_pipelines::ids::RunId;
use covey_pipelines::pipeline::graph::Graph;
use covey_pipelines::pipeline::plan::PipelinePlan;
use covey_pipelines::pipeline::report::{PipelineReport, PipelineSummary};
use covey_pipelines::pipeline::{Pipeline, PipelineRun};
use covey_pipelines::run::{Input, RunKind};
use covey_process::files;
pub use inspect::{ArtifactRow, PipelineWatch};
pub use perform::Performed;
pub use reading::PipelineFile;
pub(crate) use submission::Submission;
pub use submit::{SubmitOptions, Variables};

use super::hosting::{Detached, Hosted, new_run_id};
use super::paging::{ListOptions, Page};
use super::{Service, shell_word};
use crate::desk::Transaction;
use crate::engine::Hosting;
use crate::settings::cores;
use crate::travel::Errand;
use crate::{Error, Notify, Result, StopSignal};

impl Service {
    fn plan_pipeline(&self, file: &PipelineFile) -> Result<(PipelinePlan, Service)> {
        self.plan_graph(self.compile(file)?, file)
    }

    /// The plan, and the caller with the secrets from its params among their variables.
    fn plan_graph(&self, mut graph: Graph, file: &PipelineFile) -> Result<(PipelinePlan, Service)> {
        let mut caller = self.clone();
        let folder =
            self.cwd.canonicalize().ok().filter(|folder| folder.to_str().and(self.home.root().to_str()).is_some());
        let folder = folder.ok_or_else(|| {
            Error::bad_input("the path of this folder or of covey's home is not UTF-8", "rename the folder")
        })?;
        let secrets = reading::conceal_secrets(&mut graph, file, &folder, &mut caller.env);
        let has_artifacts = graph.nodes.iter().any(|node| !node.artifacts.is_empty());
        Ok((
            PipelinePlan {
                file: file.file.display().to_string(),
                folder,
                snapshot: None,
                secrets,
                given: self.given.clone(),
                has_artifacts,
                graph,
                source: None,
            },
            caller,
        ))
    }

    fn insert_pipeline(
        &self,
        store: &Transaction,
        id: RunId,
        plan: PipelinePlan,
        key: Option<&str>,
    ) -> Result<PipelineRun> {
        let run = PipelineRun::new(id, crate::now(), Arc::new(plan));
        files::create_dir(self.home.run(&run.id).root())?;
        store.insert_run(&run, &run.work.plan, &Location::project_around(&self.cwd), key)?;
        Ok(run)
    }

    /// In the caller's folder, and in this process.
    pub fn run_pipeline(&self, file: &PipelineFile, slots: Option<u32>, notify: Notify) -> Result<Hosted<Pipeline>> {
        let (settings, (mut plan, caller), id) = (self.settings()?, self.plan_pipeline(file)?, new_run_id());
        self.tell_apart(&self.cwd, Errand::Writing)?;
        plan.source = self.source_here(&id, None)?;
        let hosted = self.host(&settings, slots.unwrap_or_else(cores), Input::Start, notify, |store| {
            self.insert_pipeline(store, id, plan, None)
        })?;
        let context = Pipeline::context(&self.home, &hosted.run, caller.env, &settings, None)?;
        Ok(hosted.equip(context))
    }

    /// For a caller that is going to wait for a submitted run: inside a step, it may use that step's slot.
    pub fn lend_to(&self, run: &RunId) -> Result<()> {
        let lend = |seat| self.desk()?.announce(|store| Ok(store.lend_to_run(Some(seat), run)?));
        self.enclosing_seat().map_or(Ok(()), lend)
    }

    /// A wait for a submitted run must not end or hang because the daemon has died.
    pub fn see_to_submitted_runs(&self) -> Result<()> {
        self.see_to_a_worker(&mut self.desk()?, &self.settings()?, &[None]).map(drop)
    }

    fn resumable_pipeline(&self, run: Option<&str>) -> Result<PipelineRun> {
        let run: PipelineRun = self.load(run)?;
        if run.has_work_left() {
            let folder = &run.work.plan.folder;
            if run.work.plan.source.is_none() && !folder.is_dir() {
                let (id, path) = (&run.id, shell_word(folder));
                let hint = format!("if it has moved, link its old path to it with `ln -s NEW_PATH {path}`");
                return Err(Error::not_found(format!("run {id} was started in {path}, which no longer exists"), hint));
            }
            let outputs = run.work.nodes.iter().flat_map(|node| node.produce.outputs.values());
            let in_outputs = outputs.flat_map(|value| variables_in(value)).map(str::to_owned);
            let secrets: Vec<_> = run.work.plan.secrets.iter().cloned().chain(in_outputs).collect();
            self.require_what_it_had(&run, &secrets, &run.work.plan.given)?;
        }
        Ok(run)
    }

    pub fn resume_pipeline(&self, run: Option<&str>, slots: Option<u32>, notify: Notify) -> Result<Hosted<Pipeline>> {
        self.take_over(&self.resumable_pipeline(run)?, slots.unwrap_or_else(cores), Input::Start, notify)
    }

    pub fn resume_pipeline_detached(&self, run: Option<&str>) -> Result<Detached<Pipeline>> {
        let id = self.resumable_pipeline(run)?.id;
        self.detach(&self.settings()?, |store| {
            let mut run = self.unattended(store, &id)?;
            store.advance(&mut run, crate::now(), [Input::Start])?;
            Ok(run)
        })
    }

    pub fn cancel_pipeline(
        &self,
        run: Option<&str>,
        signal: Option<StopSignal>,
        notify: Notify,
    ) -> Result<PipelineReport> {
        let reason = signal.map_or("cancelled by `covey pipeline cancel`".into(), StopSignal::as_a_reason);
        Ok(PipelineReport::of(&self.stop_run(self.load(run)?, &reason, notify)?))
    }

    /// This project's, newest first, or with `all` every project's.
    pub fn pipelines(&self, all: bool, options: &ListOptions) -> Result<Page<PipelineSummary>> {
        self.list(RunKind::Pipeline, all, options, |summary: &mut PipelineSummary| &mut summary.run)
    }
}
