//! The tools for swarms, jobs and pipelines.

mod logs;
mod status;

use std::sync::Arc;

use clap::Args;
use covey_pipelines::ids::{ChildId, JobId, RunId};
use covey_pipelines::pipeline::report::PipelineSummary;
use covey_pipelines::run::RunKind;
use covey_pipelines::swarm::report::SwarmReport;
use serde::Serialize;

use super::reply::Reply;
use super::tool::Effect::{Reads, Runs, Stops};
use super::tool::Tool;
use crate::service::Service;
use crate::service::hosting::Detached;
use crate::service::pipeline::{PipelineFile, SubmitOptions};
use crate::service::selection::RunsListed;
use crate::{Notify, Result};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new(
            "swarm_start",
            Runs,
            "Start coding agents on a task in sandboxes, and land the patches that pass the checks on the branch \
             covey/<id>. Write the task to a file first. It spends money, so start one only when the user asks. \
             Returns at once: follow it with run_status.",
            |service, options, reply| {
                let Detached { run, waiting_on, note } = service.start_detached(&options, &Default::default())?;
                reply.json(&Started { summary: SwarmReport::of(&run).summary, waiting_on, note })
            },
        ),
        Tool::new(
            "job_add",
            Runs,
            "Run a command in the background, with the user's rights and beyond the end of this conversation. Give \
             `shell` or `command`. Returns the job's id at once: follow it with run_status and run_logs.",
            |service, options, reply| reply.json(&service.add_job(&options)?),
        ),
        Tool::new(
            "pipeline_submit",
            Runs,
            "Run a pipeline file in the background, on a snapshot of the working tree. Returns at once: follow it \
             with run_status and run_logs.",
            submit,
        ),
        Tool::new(
            "swarm_list",
            Reads,
            "List this project's swarms, newest first.",
            |service, it: RunsListed, reply| reply.page(service.swarms(it.all, &it.list)?),
        ),
        Tool::new("job_list", Reads, "List the jobs, newest first.", |service, options, reply| {
            reply.page(service.jobs(&options)?)
        }),
        Tool::new(
            "pipeline_list",
            Reads,
            "List this project's pipeline runs, newest first.",
            |service, it: RunsListed, reply| reply.page(service.pipelines(it.all, &it.list)?),
        ),
        Tool::new(
            "run_status",
            Reads,
            "Show a swarm's attempts and verdicts, a pipeline's steps, or a job's state. Can wait for the end.",
            status::status,
        ),
        Tool::new("run_logs", Reads, "Read the last lines that a swarm, a pipeline or a job printed.", logs::logs),
        Tool::new(
            "run_explain",
            Reads,
            "Tell what a swarm, a pipeline or a job did, why, and where its time and money went.",
            |service, which: Which, reply| reply.json(&service.explain(which.run.as_deref())?),
        ),
        Tool::new("swarm_diff", Reads, "Read what a swarm landed, or one attempt's work, as a patch.", diff),
        Tool::new(
            "run_stop",
            Stops,
            "End a swarm, a pipeline or a job, and return once it has ended. A swarm's work so far is kept.",
            stop,
        ),
    ]
}

#[derive(Serialize)]
struct Started<T> {
    #[serde(flatten)]
    summary: T,
    /// Why it is not going to start, if it is not.
    waiting_on: Option<String>,
    /// What keeps it on this machine, or did not go along to the others.
    #[serde(skip_serializing_if = "Option::is_none")]
    note: Option<String>,
}

#[derive(Args)]
struct Which {
    /// The id of a swarm, a pipeline or a job [default: this project's latest swarm or pipeline]
    run: Option<String>,
}

enum Found {
    Swarm(RunId),
    Pipeline(RunId),
    Job(JobId),
}

fn find(service: &Service, run: Option<&str>) -> Result<Found> {
    let (kind, id) = service.identify(run)?;
    Ok(match (id.job(), kind) {
        (Some(job), _) => Found::Job(job),
        (None, RunKind::Swarm) => Found::Swarm(id),
        (None, _) => Found::Pipeline(id),
    })
}

#[derive(Args)]
struct Submission {
    #[command(flatten)]
    file: PipelineFile,
    /// If a run has this key, answer with that run and submit nothing
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    key: Option<String>,
}

fn submit(service: &Service, Submission { file, key }: Submission, reply: &mut Reply) -> Result<()> {
    let (Detached { run, waiting_on, note }, _) =
        service.submit_pipeline(&file, &SubmitOptions { key, ..Default::default() })?;
    let mut watch = service.following(run)?;
    watch.refresh()?;
    reply.json(&Started::<PipelineSummary> { summary: watch.report().summary, waiting_on, note })
}

#[derive(Args)]
struct Patch {
    /// A swarm's id [default: this project's latest]
    run: Option<String>,
    /// Only this attempt, such as wave-01-run-02
    #[arg(long)]
    child_id: Option<ChildId>,
}

fn diff(service: &Service, Patch { run, child_id }: Patch, reply: &mut Reply) -> Result<()> {
    service.diff(run.as_deref(), child_id)?.write_to(reply)?;
    reply.or_say(if child_id.is_some() { "It changed no file." } else { "Nothing landed." })
}

#[derive(Args)]
struct Named {
    /// The id of a swarm, a pipeline or a job
    run: String,
}

fn stop(service: &Service, Named { run }: Named, reply: &mut Reply) -> Result<()> {
    // Notices are progress for a terminal. The result says how it ended.
    let unheard: Notify = Arc::new(|_| ());
    match find(service, Some(&run))? {
        Found::Swarm(id) => reply.json(&service.stop(Some(id.as_str()), false, None, unheard)?.report.summary),
        Found::Pipeline(id) => reply.json(&service.cancel_pipeline(Some(id.as_str()), None, unheard)?.summary),
        Found::Job(id) => {
            service.cancel_jobs(&[id])?;
            reply.json(&service.job(id)?)
        }
    }
}
