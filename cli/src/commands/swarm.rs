//! `covey swarm` and `covey demo`.

use std::sync::mpsc::channel;

use covey_orchestrator::demo::Demo;
use covey_orchestrator::service::Service;
use covey_orchestrator::service::hosting::{Detached, Hosted};
use covey_orchestrator::service::selection::StopArgs;
use covey_orchestrator::service::swarm::{Finished, Sequel, Stopped, Watch};
use covey_orchestrator::service::webhooks::WebhookArg;
use covey_orchestrator::{Environment, Error, Result};
use covey_pipelines::run::RunState;
use covey_pipelines::swarm::report::SwarmReport;
use covey_pipelines::swarm::{Swarm, SwarmRun, Verdict};
use covey_pipelines::text::{count, list};

use crate::args::swarm::{AttemptArgs, SwarmCommand};
use crate::output::{self, Exit, Output};
use crate::view;
use crate::view::live::Live;
use crate::view::safe::safe;

pub fn run(command: SwarmCommand, service: &Service, output: &Output) -> Result<Exit> {
    let live = || Live::new(output.json);
    match command {
        SwarmCommand::Start { options, detach: true, webhook, env } => {
            detached(output, service.with_variables(&env)?.start_detached(&options, &webhook)?)
        }
        SwarmCommand::Start { webhook: WebhookArg { webhook: Some(_) }, .. } => {
            Err(Error::bad_input("--webhook is for a run that is left to the workers", "add --detach"))
        }
        SwarmCommand::Start { options, env, .. } => {
            let service = &service.with_variables(&env)?;
            host(service, output, |live| service.start(&options, live.notify()))
        }
        SwarmCommand::Resume { run, detach, limits, env } => {
            let service = &service.with_variables(&env)?;
            go_on(service, output, service.resumption(run.get(), &limits)?, detach)
        }
        SwarmCommand::Retry { run, options, env, detach } => {
            let service = &service.with_variables(&env)?;
            go_on(service, output, service.retry_of(run.get(), &options)?, detach)
        }
        SwarmCommand::Export { run, options, env } => {
            let report = service.with_variables(&env)?.export(run.get(), &options, live().notify())?;
            let exit = report.signal.map_or(Exit::of(report.refused.is_empty()), Exit::from);
            output.result(exit, &report, || view::swarm::exported(&report))
        }
        SwarmCommand::Artifacts { attempt, output: folder, page } => {
            let mut watch: Watch = service.follow(attempt.run.get())?;
            watch.refresh()?;
            output.page(&watch.artifacts(attempt.child_id, folder.as_deref(), &page)?, view::swarm::artifacts)
        }
        SwarmCommand::List { all, list } => output.page(&service.swarms(all, &list)?, view::swarm::list),
        SwarmCommand::Status { run, watch: follow } => status(output, service.follow(run.get())?, follow),
        SwarmCommand::Logs { which, tail } => super::logs::swarm(service, output, &which, &tail),
        SwarmCommand::Diff(attempt) => diff(service, output, &attempt),
        SwarmCommand::Apply(attempt) => apply(service, output, &attempt),
        SwarmCommand::Stop(StopArgs { run, cleanup }) => {
            stopped(output, &service.stop(run.get(), cleanup, None, live().notify())?, cleanup)
        }
    }
}

pub fn status(output: &Output, mut watch: Watch, follow: bool) -> Result<Exit> {
    if follow {
        let (_open, never_closed) = channel();
        Live::new(output.json).follow(&mut watch, 0, &never_closed)?;
    }
    watch.refresh()?;
    let report = watch.report();
    output.result(Exit::DONE, &report, || {
        let progress = if watch.is_live() || watch.has_agents_at_work() { watch.progress() } else { Vec::new() };
        view::swarm::report(&report, |attempt| {
            progress.iter().find(|it| it.id == attempt.id).map(|it| (it.phase.as_str(), it.activity.clone()))
        })
    })
}

pub fn stopped(output: &Output, stopped: &Stopped, cleanup: bool) -> Result<Exit> {
    output.result(Exit::DONE, stopped, || {
        let over = if stopped.was_over { "The run had already ended.\n" } else { "" };
        let removed =
            if cleanup { format!("Removed {}.\n", count(stopped.sandboxes_removed, "sandbox")) } else { String::new() };
        format!("{over}{removed}{}", view::swarm::report(&stopped.report, |_| None))
    })
}

pub fn demo(service: &Service, output: &Output) -> Result<Exit> {
    let demo = Demo::create(service.home(), &std::env::temp_dir(), &Environment::of_this_process())?;
    let project = safe(&demo.project.display().to_string());
    if !output.json {
        output::progress(&format!(
            "A real swarm on a small project whose check fails. Its agents are scripted: they call no model.\nThe project: {project}\n"
        ));
    }
    let exit = host(&demo.service, output, |live| demo.start(live.notify()))?;
    if !output.json {
        output::progress(&format!("\nTo try these, first `cd {project}`."));
    }
    Ok(exit)
}

fn go_on(service: &Service, output: &Output, sequel: Sequel, detach: bool) -> Result<Exit> {
    match detach || sequel.is_attended() {
        true => detached(output, service.go_on_detached(sequel)?),
        false => host(service, output, |live| service.go_on(sequel, live.notify())),
    }
}

fn detached(output: &Output, Detached { run, waiting_on, .. }: Detached<Swarm>) -> Result<Exit> {
    left_to_the_workers(output, &run, waiting_on)
}

pub fn left_to_the_workers(output: &Output, run: &SwarmRun, waiting_on: Option<String>) -> Result<Exit> {
    tell_of_start(output, run, &waiting_on);
    let mut report = SwarmReport::of(run);
    report.summary.notes.extend(waiting_on);
    output.result(Exit::DONE, &report, || view::swarm::detached(&report))
}

pub fn tell_of_start(output: &Output, run: &SwarmRun, waiting_on: &Option<String>) {
    if !output.json {
        output::progress(&view::swarm::banner(run));
        waiting_on.iter().for_each(|reason| output::warn(reason));
    }
}

/// Drives a swarm in this process, with its progress on stderr, and prints its report.
pub fn host(service: &Service, output: &Output, take: impl FnOnce(&Live) -> Result<Hosted<Swarm>>) -> Result<Exit> {
    let live = Live::new(output.json);
    let hosted = take(&live)?;
    let (id, is_live) = (hosted.run.id.clone(), !output.json && hosted.run.state.is_open());
    let shown = hosted.earlier_events;
    // A retry is judged by its own wave, whatever landed before.
    let retry = hosted.run.work.open_waves().find(|wave| wave.is_retry()).map(|wave| wave.number as usize);
    let Finished { report, league, signal } = std::thread::scope(|scope| {
        let (_hosting, closed) = channel();
        if is_live {
            output::progress(&view::swarm::banner(&hosted.run));
            // The run matters more than the view of it, so a view that fails only goes dark.
            scope.spawn(move || live.follow(&mut service.follow(Some(id.as_str()))?, shown, &closed));
        }
        service.finish(hosted)
    })?;
    if is_live {
        output::progress("");
    }
    let has_landed =
        |wave: usize| report.waves[wave - 1].attempts.iter().any(|it| it.verdict == Some(Verdict::Accepted));
    let exit =
        signal.map_or(Exit::of(retry.map_or(report.summary.state == RunState::Succeeded, has_landed)), Exit::from);
    match league {
        Some(league) => output.result(exit, &league, || view::league::report(&league)),
        None => output.result(exit, &report, || view::swarm::report(&report, |_| None)),
    }
}

pub fn tell_of_no_patch(is_an_attempt: bool) {
    output::progress(if is_an_attempt {
        "It changed no file."
    } else {
        "Nothing landed. --child-id shows an attempt's patch."
    });
}

fn diff(service: &Service, output: &Output, attempt: &AttemptArgs) -> Result<Exit> {
    let diff = service.diff(attempt.run.get(), attempt.child_id)?;
    if output.json {
        return output.result(Exit::DONE, &diff.patch()?, String::new);
    }
    if diff.is_empty() {
        tell_of_no_patch(attempt.child_id.is_some());
    }
    let mut stdout = output::passthrough();
    diff.write_to(&mut stdout)?;
    stdout.flush()?;
    Ok(Exit::DONE)
}

fn apply(service: &Service, output: &Output, attempt: &AttemptArgs) -> Result<Exit> {
    let report = service.apply(attempt.run.get(), attempt.child_id)?;
    report.warning.iter().filter(|_| !output.json).for_each(|warning| output::warn(warning));
    output.result(Exit::of(report.conflicts.is_empty()), &report, || match (&report.conflicts[..], &report.files[..]) {
        ([], []) => "Your files already have this work.\n".into(),
        ([], files) => format!("Changed {}: {}\nNothing is staged or committed.\n", count(files.len(), "file"), safe(&list(files))),
        (conflicts, _) => format!(
            "No file was changed: the work conflicts with your {}.\nMove your version aside, or commit it and run `git merge {}`.\n",
            safe(&list(conflicts)),
            report.id.branch(),
        ),
    })
}
