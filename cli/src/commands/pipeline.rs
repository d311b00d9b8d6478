//! `covey pipeline`.

use std::sync::Arc;
use std::sync::mpsc::channel;

use covey_orchestrator::service::Pace;
use covey_orchestrator::service::Service;
use covey_orchestrator::service::hosting::{Detached, Hosted};
use covey_orchestrator::service::pipeline::{Performed, PipelineFile, PipelineWatch};
use covey_orchestrator::{HeldSignals, Result, StopSignal};
use covey_pipelines::ids::RunId;
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::pipeline::graph::Action;
use covey_pipelines::pipeline::report::PipelineReport;
use covey_pipelines::run::RunState;
use covey_pipelines::text::count;
use serde::Serialize;

use super::reports::Reports;
use crate::args::pipeline::{GraphFormat, HostArgs, PipelineCommand, WaitArgs};
use crate::output::{self, Exit, Output};
use crate::view;
use crate::view::ci::CiSystem;
use crate::view::groups::Groups;
use crate::view::live::REFRESH;
use crate::view::safe::safe;

pub fn run(command: PipelineCommand, service: &Service, output: &Output) -> Result<Exit> {
    let notify = || Arc::new(output::warn);
    match command {
        PipelineCommand::Run { file, host: args } => {
            host(service, output, &args, |slots| service.run_pipeline(&file, slots, notify()))
        }
        PipelineCommand::Resume { run, env, host: args } => {
            let service = &service.with_variables(&env)?;
            host(service, output, &args, |slots| service.resume_pipeline(run.get(), slots, notify()))
        }
        PipelineCommand::Submit { file, wait: WaitArgs { wait, reports, artifacts }, options } => {
            let reports = Reports::prepare(&reports)?;
            let signals = wait.then(HeldSignals::hold).transpose()?;
            let (Detached { run, waiting_on, note }, was_there) = service.submit_pipeline(&file, &options)?;
            note.iter().filter(|_| !output.json).for_each(|note| output::warn(note));
            tell_of_submitted(output, &run.id, was_there, waiting_on);
            if let Some(signals) = signals {
                let id = Some(run.id.as_str());
                let mut watch = service.follow(id)?;
                service.lend_to(&run.id)?;
                await_submitted(output, &mut watch, 0, |state| match signals.caught() {
                    Some(signal) => service.cancel_pipeline(id, Some(signal), notify()).map(drop),
                    None if state == RunState::Interrupted => service.see_to_submitted_runs(),
                    None => Ok(()),
                })?;
                let kept =
                    artifacts.filter(|_| signals.caught().is_none()).map(|folder| watch.write_artifacts(&folder));
                let exit = conclude(output, &watch, &reports, signals.caught())?;
                return kept.transpose().map(|_| exit);
            }
            let report = if was_there {
                let mut watch = service.following(run)?;
                watch.refresh()?;
                watch.report()
            } else {
                PipelineReport::of(&run)
            };
            output.result(Exit::DONE, &report, || view::pipeline::submitted(&report))
        }
        PipelineCommand::Check(file) => check(service, output, &file),
        PipelineCommand::Graph { file, format } => {
            #[derive(Serialize)]
            struct Drawing {
                text: String,
            }
            let draw = match format {
                GraphFormat::Text => covey_spec::graph_text,
                GraphFormat::Mermaid => covey_spec::graph_mermaid,
            };
            let drawing = Drawing { text: draw(&service.check_pipeline(&file)?) };
            output.result(Exit::DONE, &drawing, || drawing.text.lines().map(|line| safe(line) + "\n").collect())
        }
        PipelineCommand::Schema => {
            let schema = covey_spec::schema();
            output.result(Exit::DONE, &schema, || format!("{schema:#}\n"))
        }
        PipelineCommand::List { all, list } => output.page(&service.pipelines(all, &list)?, view::pipeline::list),
        PipelineCommand::Status { run, watch: follows, reports } => {
            let (reports, again) = (Reports::prepare(&reports)?, |run: &str| service.follow(Some(run)));
            status(output, service.follow(run.get())?, follows.then_some(again), &reports)
        }
        PipelineCommand::Logs { step, tail } => super::logs::pipeline(service, output, &step, &tail),
        PipelineCommand::Artifacts { step, output: folder, page } => {
            let mut watch = service.follow::<Pipeline>(step.run.get())?;
            watch.refresh()?;
            output.page(&watch.artifacts(step.step.as_deref(), folder.as_deref(), &page)?, view::pipeline::artifacts)
        }
        PipelineCommand::Cancel(run) => {
            let report = service.cancel_pipeline(run.get(), None, notify())?;
            output.result(Exit::DONE, &report, || view::pipeline::report(&report, false))
        }
        PipelineCommand::Perform => perform(service, output),
    }
}

pub fn tell_of_submitted(output: &Output, run: &RunId, was_there: bool, waiting_on: Option<String>) {
    if was_there && !output.json {
        output::progress(&format!("Run {run} has this key, so nothing was submitted."));
    }
    waiting_on.iter().filter(|_| !output.json).for_each(|reason| output::warn(reason));
}

/// With `again`, which starts a watch from the run's first event, it first follows the run to its end.
pub fn status(
    output: &Output,
    mut watch: PipelineWatch,
    again: Option<impl FnOnce(&str) -> Result<PipelineWatch>>,
    reports: &Reports,
) -> Result<Exit> {
    watch.refresh()?;
    if let Some(again) = again.filter(|_| watch.is_live()) {
        let (_open, never_closed) = channel();
        let mut again = again(watch.run().id.as_str())?;
        Groups::new(watch.run().last_seq(), output.json).follow(&mut again, &never_closed)?;
        watch = again;
    }
    let report = watch.report();
    reports.write_pipeline(&watch, &report, None)?;
    output.result(Exit::DONE, &report, || view::pipeline::report(&report, true))
}

fn check(service: &Service, output: &Output, file: &PipelineFile) -> Result<Exit> {
    #[derive(Serialize)]
    struct Checked {
        name: String,
        steps: usize,
    }
    let graph = service.check_pipeline(file)?;
    let steps = graph.nodes.iter().filter(|node| node.action != Action::Enter).count();
    let checked = Checked { name: graph.name, steps };
    output.result(Exit::DONE, &checked, || {
        format!("{}: {}, and no mistakes.\n", safe(&checked.name), count(steps, "step"))
    })
}

/// Drives a run in this process, with its logs on stderr.
fn host(
    service: &Service,
    output: &Output,
    args: &HostArgs,
    take: impl FnOnce(Option<u32>) -> Result<Hosted<Pipeline>>,
) -> Result<Exit> {
    let reports = Reports::prepare(&args.reports)?;
    let hosted = take(args.slots.map(u32::from))?;
    let (id, shown) = (hosted.run.id.clone(), hosted.earlier_events);
    let (run, signal) = std::thread::scope(|scope| {
        let (_hosting, closed) = channel();
        if !output.json {
            output::progress(&view::pipeline::banner(&hosted.run));
            // The run matters more than the view of it, so a view that fails only goes dark.
            scope.spawn(move || Groups::new(shown, false).follow(&mut service.follow(Some(id.as_str()))?, &closed));
        }
        hosted.drive()
    })?;
    conclude(output, &service.following(run)?, &reports, signal)
}

/// Follows a submitted run to its end, through the death of its worker. `see_to_it` comes between the looks.
pub fn await_submitted(
    output: &Output,
    watch: &mut PipelineWatch,
    shown: u32,
    see_to_it: impl Fn(RunState) -> Result<()>,
) -> Result<()> {
    if !output.json {
        output::progress(&view::pipeline::banner(watch.run()));
    }
    let (mut groups, mut pace) = (Groups::new(shown, output.json), Pace::default());
    loop {
        groups.catch_up(watch)?;
        match watch.head().state {
            state @ RunState::Interrupted => see_to_it(state).map(|()| std::thread::sleep(REFRESH))?,
            state if state.is_open() => see_to_it(state).map(|()| pace.pause())?,
            _ => return Ok(()),
        }
    }
}

pub fn conclude(output: &Output, watch: &PipelineWatch, reports: &Reports, signal: Option<StopSignal>) -> Result<Exit> {
    let report = watch.report();
    let exit = signal.map_or(Exit::of(report.summary.run.state == RunState::Succeeded), Exit::from);
    let written = reports.write_pipeline(watch, &report, Some(CiSystem::here()));
    if !output.json {
        output::progress("");
    }
    let exit = output.result(exit, &report, || view::pipeline::report(&report, false))?;
    written.map(|()| exit)
}

/// What this prints is the step's log.
fn perform(service: &Service, output: &Output) -> Result<Exit> {
    let (exit, text) = match service.perform(std::io::stdin(), Arc::new(|line: &str| output::progress(&safe(line))))? {
        Performed::Script { exit_code } => (Exit::of_a_script(exit_code), String::new()),
        Performed::Reused => (Exit::DONE, String::new()),
        Performed::Gate { report, passed } => (Exit::of(passed), view::gate::report(&report)),
        Performed::Swarm(report) => {
            (Exit::of(report.summary.state == RunState::Succeeded), view::swarm::report(&report, |_| None))
        }
    };
    output.result(exit, &(), || text)
}
