//! `covey pipeline --server`.

use covey_orchestrator::Result;
use covey_orchestrator::remote::{Accepted, Relayed};
use covey_orchestrator::service::feed::StepLog;
use covey_orchestrator::service::pipeline::{PipelineFile, PipelineWatch, SubmitOptions};
use covey_pipelines::ids::RunId;
use covey_pipelines::run::RunHead;
use covey_pipelines::units::Size;

use super::{ATTENDED, Asked};
use crate::args::pipeline::{HostArgs, PipelineCommand, ReportArgs, WaitArgs};
use crate::commands::logs::Printer;
use crate::commands::pipeline as local;
use crate::commands::reports::Reports;
use crate::output::{self, Exit};
use crate::view;

pub fn run(command: PipelineCommand, asked: &Asked) -> Result<Exit> {
    match command {
        PipelineCommand::Submit { file, options, wait } => submit(asked, &file, &options, &wait),
        PipelineCommand::List { .. } => asked.page(view::pipeline::list),
        PipelineCommand::Status { run, watch: follows, reports } => {
            let (logs, reports) = (reports.junit.is_some(), Reports::prepare(&reports)?);
            let watch = asked.remote.follow(run.get(), Relayed { logs, ..Relayed::default() })?;
            let again =
                |run: &str| asked.remote.follow(Some(run), Relayed { logs: true, follows, ..Relayed::default() });
            local::status(asked.output, watch, follows.then_some(again), &reports)
        }
        PipelineCommand::Logs { .. } => asked.logs::<Vec<StepLog>>(Printer::new(false)),
        PipelineCommand::Artifacts { step, output: folder, page } => {
            let (watch, step) = (current(asked, step.run.get())?, step.step.as_deref());
            folder.is_some().then(|| asked.remote.fetch_artifacts(&watch, step)).transpose()?;
            asked.output.page(&watch.artifacts(step, folder.as_deref(), &page)?, view::pipeline::artifacts)
        }
        PipelineCommand::Cancel(_) => {
            let head: RunHead = asked.remote.data(asked.question())?;
            let report = current(asked, Some(head.id.as_str()))?.report();
            asked.output.result(Exit::DONE, &report, || view::pipeline::report(&report, false))
        }
        PipelineCommand::Resume { run, env, host: HostArgs { slots: None, reports: args } } => {
            let (reports, before) = (Reports::prepare(&args)?, current(asked, run.get())?);
            let head: RunHead = asked.resume(&before.run().id, &env)?;
            let watch = attend(asked, &head.id, before.run().last_seq(), &args)?;
            local::conclude(asked.output, &watch, &reports, asked.remote.signal())
        }
        _ => Err(asked.refusal()),
    }
}

/// Follows a run to its end, and prints what comes after the event `shown`.
fn attend(asked: &Asked, id: &RunId, shown: u32, reports: &ReportArgs) -> Result<PipelineWatch> {
    let logs = !asked.output.json || reports.junit.is_some();
    let mut watch = asked.remote.follow(Some(id.as_str()), Relayed { logs, ..ATTENDED })?;
    // A run whose worker is gone is for the server's side to take up again.
    local::await_submitted(asked.output, &mut watch, shown, |_| Ok(()))?;
    Ok(watch)
}

fn current(asked: &Asked, run: Option<&str>) -> Result<PipelineWatch> {
    let mut watch = asked.remote.follow(run, Relayed::default())?;
    watch.refresh()?;
    Ok(watch)
}

fn submit(asked: &Asked, file: &PipelineFile, options: &SubmitOptions, args: &WaitArgs) -> Result<Exit> {
    let (Asked { remote, output, .. }, reports) = (asked, Reports::prepare(&args.reports)?);
    let Accepted { id, existed, waiting_on, uploaded } = remote.submit(file, options, args.wait)?;
    if !output.json && uploaded > 0 {
        output::progress(&format!("Uploaded {}.", Size(uploaded)));
    }
    local::tell_of_submitted(output, &id, existed, waiting_on);
    if !args.wait {
        let report = current(asked, Some(id.as_str()))?.report();
        return output.result(Exit::DONE, &report, || view::pipeline::submitted(&report));
    }
    let watch = attend(asked, &id, 0, &args.reports)?;
    let kept = args.artifacts.as_deref().filter(|_| remote.signal().is_none()).map(|folder| {
        remote.fetch_artifacts(&watch, None)?;
        watch.write_artifacts(folder)
    });
    let exit = local::conclude(output, &watch, &reports, remote.signal())?;
    kept.transpose().map(|_| exit)
}
