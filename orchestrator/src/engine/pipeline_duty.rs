//! Turns a pipeline's claimed step into a command.
//!
//! A script that needs nothing else runs as it is. Any other step is an order to a covey of its own, so
//! every step is one process under a keeper, and outlives its worker like a job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use covey_actors::executor::{Execution, SEAT};
use covey_actors::harvest::Harvest;
use covey_actors::home::Home;
use covey_actors::secrets::SecretFiles;
use covey_pipelines::gate::TARGET_VARIABLES;
use covey_pipelines::ids::{Name, StepId};
use covey_pipelines::job::command::JobCommand;
use covey_pipelines::pipeline::graph::{Action, NodeId};
use covey_pipelines::pipeline::plan::Order;
use covey_pipelines::pipeline::{Pipeline, PipelineRun};
use covey_pipelines::run::Kind;
use covey_pipelines::step::{Ended, Exit, Outcome, StepState, Task};
use covey_process::Environment;
use covey_process::keeper::Record;
use covey_queue::{RunningStep, Seat};

use super::Shared;
use super::owned::{Context, Hosting};
use super::trip::{Goods, Trip};
use crate::Result;
use crate::settings::Settings;
use crate::travel::{Courier, Site};

pub(crate) struct PipelineContext {
    env: Arc<Environment>,
    secret_files: SecretFiles,
    compared: Arc<BTreeSet<String>>,
    log_cap: u64,
    site: Option<Arc<Site>>,
}

impl Hosting for Pipeline {
    fn context(
        _: &Home,
        run: &PipelineRun,
        env: Environment,
        settings: &Settings,
        site: Option<Site>,
    ) -> Result<Context> {
        let plan = &run.work.plan;
        let secret_files = SecretFiles::of_a_pipeline(&plan.folder, plan.snapshot.as_ref());
        let (env, log_cap, site) = (Arc::new(env), settings.log_cap(), site.map(Arc::new));
        let compared = Arc::new(plan.graph.compared());
        Ok(Context::Pipeline(Arc::new(PipelineContext { env, secret_files, compared, log_cap, site })))
    }

    fn requirements(&self) -> BTreeSet<&[Name]> {
        self.plan.graph.nodes.iter().map(|node| &node.requires[..]).collect()
    }

    fn carried(&self) -> Vec<String> {
        self.plan.secrets.iter().cloned().chain(TARGET_VARIABLES.map(str::to_owned)).collect()
    }

    fn has_work_for(run: &PipelineRun, labels: &[Name]) -> bool {
        run.steps().any(|(_, step)| match (&step.task, step.state) {
            (Task::Node(task), StepState::Queued) => task.requires.iter().all(|label| labels.contains(label)),
            (_, state) => state == StepState::Running,
        })
    }

    fn lost(_: &PipelineRun, _: &RunningStep) -> Outcome {
        Outcome::Exited(Ended { exit: Exit::Interrupted, started_at: None, ended_at: None })
    }
}

fn node_of(run: &PipelineRun, step: StepId) -> NodeId {
    match run.step(step).map(|step| &step.task) {
        Some(Task::Node(task)) => task.node,
        _ => unreachable!("a pipeline queues only its nodes"),
    }
}

/// For the attempt that is running.
pub(super) fn harvest(home: &Home, run: &PipelineRun, context: &PipelineContext, step: StepId) -> Harvest {
    let id = node_of(run, step);
    let (node, files) = (run.work.node(id), home.run(&run.id).step(id, run.work.state_of(id).attempts));
    // Only a step that waits for another can count on a file that the other makes.
    let secret_files =
        if node.needs.is_empty() { context.secret_files.clone() } else { context.secret_files.listed_again() };
    let (secrets, declared) = (run.work.plan.graph.secrets.clone(), node.env.keys().cloned().collect());
    Harvest { files, env: context.env.clone(), secrets, secret_files, declared, compared: context.compared.clone() }
}

pub(super) fn trip(
    home: &Home,
    courier: &Arc<Courier>,
    run: &PipelineRun,
    context: &PipelineContext,
    step: StepId,
) -> Arc<Trip> {
    let id = node_of(run, step);
    let can_name_branches = !run.work.node(id).revisions().is_empty();
    let goods = context.site.clone().map(|site| Goods {
        site,
        commits: run.work.plan.snapshot.iter().map(|snapshot| snapshot.commit.clone()).collect(),
        artifacts: run.work.artifacts_before(id),
        branches: if can_name_branches { run.work.branches(&run.id) } else { Vec::new() },
        landing: None,
        agent_record: None,
        node: Some((run.work.plan.clone(), id)),
    });
    Trip::new(courier, vec![harvest(home, run, context, step).files.log()], Vec::new(), goods)
}

pub(super) fn execution(
    shared: &Shared,
    run: &PipelineRun,
    context: &PipelineContext,
    step: StepId,
    seat: Seat,
    record: Record,
) -> Execution {
    let (id, plan, harvest) = (node_of(run, step), &run.work.plan, harvest(&shared.home, run, context, step));
    let (node, view) = (run.work.node(id), run.work.view(id));
    let mut variables: BTreeMap<_, _> =
        node.env.iter().map(|(name, value)| (name.clone(), value.evaluate(&view))).collect();
    variables.extend([
        ("COVEY_PIPELINE_RUN_ID".into(), run.id.to_string()),
        ("COVEY_STEP_NAME".into(), node.name.clone()),
        ("COVEY_OUTPUT".into(), harvest.files.output().display().to_string()),
        (SEAT.into(), seat.0.to_string()),
    ]);
    let cwd = node.cwd.as_ref().map(|cwd| cwd.evaluate(&view)).unwrap_or_default();
    let is_within =
        |cwd: &str| Path::new(cwd).components().all(|it| matches!(it, Component::Normal(_) | Component::CurDir));
    let (cwd, env) = match context.secret_files.reveal(&cwd, &context.env) {
        Ok(cwd) if is_within(&cwd) => (PathBuf::from(cwd), Ok(context.env.clone())),
        Ok(_) => (PathBuf::new(), Err("its `cwd` leaves the pipeline's folder".into())),
        Err(why) => (PathBuf::new(), Err(why)),
    };
    let folder = context.site.as_ref().map_or_else(|| plan.folder.clone(), |site| site.folder());
    // A folder that is missing is for `perform` to report.
    let has_folder = node.cwd.is_none() || folder.join(&cwd).is_dir();
    let is_plain = has_folder
        && plan.snapshot.is_none()
        && node.commit.is_none()
        && node.inputs.is_empty()
        && node.artifacts.is_empty();
    let (command, cwd, input) = match &node.action {
        Action::Run(script) if is_plain => (JobCommand::script(script), folder.iter().chain(&cwd).collect(), None),
        action => {
            let mut action = action.clone();
            if let Action::Bench { plan, baseline } = &mut action {
                plan.baseline = baseline.take().map(|baseline| baseline.evaluate(&view));
                // The comparison is delivered to the submitter's ref, wherever it was made.
                plan.history_ref.take_if(|_| context.site.is_some());
            }
            let order = Order {
                run: run.id.clone(),
                node: id,
                attempt: run.work.state_of(id).attempts,
                action,
                folder: folder.clone(),
                cwd,
                snapshot: plan.snapshot.clone(),
                commit: node.commit.as_ref().map(|commit| commit.evaluate(&view)),
                declared: harvest.declared.clone(),
                secrets: plan.graph.secrets.clone(),
                compared: BTreeSet::clone(&context.compared),
                inputs: node.inputs.clone(),
                artifacts: node.artifacts.clone(),
                given: run.work.artifacts_before(id),
            };
            let input = (harvest.files.order(), serde_json::to_vec(&order).expect("its paths are UTF-8"));
            (JobCommand::Covey(vec!["pipeline".into(), "perform".into()]), folder, Some(input))
        }
    };
    Execution {
        command,
        cwd,
        env,
        variables,
        secrets: plan.graph.secrets.clone(),
        input,
        log: harvest.files.log(),
        log_cap: context.log_cap,
        timeout: node.timeout,
        record,
        sync_start: shared.boot.is_none(),
        harvest: Some(harvest),
    }
}
