//! `covey job`.

use std::io::{self, Write};
use std::path::Path;
use std::time::{Duration, Instant};

use covey_orchestrator::Result;
use covey_orchestrator::service::Service;
use covey_orchestrator::service::feed::JobLog;
use covey_orchestrator::service::job::{Ids, JobOptions, JobWaiter, Submitted};
use covey_orchestrator::service::logs::LogFollower;
use covey_orchestrator::service::selection::{JobLogArgs, job_id};
use covey_pipelines::ids::JobId;
use covey_pipelines::job::report::JobReport;
use covey_pipelines::step::StepState;
use covey_pipelines::text::count;
use serde::Serialize;

use super::logs::Printer;
use crate::args::TailArgs;
use crate::args::job::JobCommand;
use crate::commands::Source;
use crate::output::{self, Exit, Output};
use crate::view;
use crate::view::safe::safe;

/// How long `job wait` is silent about a job that does not start.
const PATIENCE: Duration = Duration::from_secs(1);

fn say_why_it_waits(id: JobId, reason: &str) {
    output::progress(&format!("Job {id} has not started: {}", safe(reason)));
}

/// Says once why a job that is waited for does not start. `reason` is asked only then.
struct Explainer(Option<Instant>);

impl Explainer {
    fn new(is_wanted: bool) -> Self {
        Self(is_wanted.then(Instant::now))
    }

    fn look(&mut self, id: JobId, state: StepState, reason: impl FnOnce() -> Result<Option<String>>) -> Result<()> {
        if self.0.take_if(|since| state == StepState::Queued && since.elapsed() > PATIENCE).is_some() {
            reason()?.inspect(|reason| say_why_it_waits(id, reason));
        }
        Ok(())
    }
}

fn ids(texts: &[String]) -> Result<Vec<JobId>> {
    texts.iter().map(|text| job_id(text)).collect()
}

fn changed(output: &Output, verb: &str, ids: Vec<JobId>) -> Result<Exit> {
    let text = match ids.len() {
        0 => format!("{verb} nothing: no job was in a state for that.\n"),
        jobs => format!("{verb} {}.\n", count(jobs, "job")),
    };
    output.result(Exit::DONE, &Ids { ids }, || text)
}

pub fn run(command: JobCommand, source: &Source, output: &Output) -> Result<Exit> {
    match (command, source) {
        (JobCommand::List(options), _) => output.page(&source.page(|service| service.jobs(&options))?, view::job::list),
        (JobCommand::Show(job), _) => {
            let job = source.data(|service| service.job(job.get()?))?;
            output.result(Exit::DONE, &job, || view::job::details(&job))
        }
        (JobCommand::Logs { which, tail }, Source::Here(service)) => logs(service, output, &which, &tail),
        (JobCommand::Logs { .. }, Source::Server(asked)) => asked.logs::<JobLog>(Printer::bare()),
        (JobCommand::Wait { ids: jobs }, _) => {
            let (exit, jobs) = match source {
                Source::Here(service) => wait(service, output, &ids(&jobs)?, None)?,
                Source::Server(asked) => await_each(output, asked.jobs_to_await(ids(&jobs)?)?, |id| {
                    let mut explainer = Explainer::new(!output.json);
                    asked.until_ended(id, |job| explainer.look(id, job.state, || Ok(job.waiting_on)))
                })?,
            };
            output.result(exit, &jobs.reports, || jobs.summary())
        }
        (JobCommand::Cancel { ids: jobs }, Source::Here(service)) => {
            changed(output, "Cancelled", service.cancel_jobs(&ids(&jobs)?)?)
        }
        (JobCommand::Cancel { ids: jobs }, Source::Server(asked)) => {
            changed(output, "Cancelled", asked.cancel_jobs(ids(&jobs)?)?)
        }
        (JobCommand::Add { batch, wait, options }, _) => add(source.here()?, output, batch.as_deref(), wait, &options),
        (JobCommand::Retry { ids: jobs, .. }, _) => changed(output, "Queued", source.here()?.retry_jobs(&ids(&jobs)?)?),
    }
}

fn add(service: &Service, output: &Output, batch: Option<&Path>, waits: bool, options: &JobOptions) -> Result<Exit> {
    let submitted = match batch {
        None => service.add_job(options)?,
        Some(path) if path == Path::new("-") => service.add_batch(options, io::stdin())?,
        Some(path) => service.add_batch_file(options, path)?,
    };
    if !output.json {
        if !submitted.existing.is_empty() {
            output::progress(&format!("The key found {} there already.", count(submitted.existing.len(), "job")));
        }
        if let Some(reason) = &submitted.waiting_on {
            say_why_it_waits(submitted.ids[0], reason);
        }
    }
    if !waits {
        return output.result(Exit::DONE, &submitted, || submitted.ids.iter().map(|id| format!("{id}\n")).collect());
    }

    #[derive(Serialize)]
    struct Awaited<'a> {
        #[serde(flatten)]
        submitted: &'a Submitted,
        jobs: &'a [JobReport],
    }
    let mut stdout = (!output.json).then(output::passthrough);
    let (exit, jobs) = wait(service, output, &submitted.ids, stdout.as_mut().map(|it| it as &mut dyn Write))?;
    drop(stdout);
    if !output.json && exit != Exit::DONE {
        output::progress(jobs.summary().trim_end());
    }
    output.result(exit, &Awaited { submitted: &submitted, jobs: &jobs.reports }, String::new)
}

struct Ended {
    /// All of them for JSON, and for people only those that did not succeed.
    reports: Vec<JobReport>,
    total: usize,
}

impl Ended {
    fn summary(&self) -> String {
        view::job::outcomes(&self.reports, self.total)
    }
}

/// With `log`, each job's output is written there in the order of the jobs.
fn wait(service: &Service, output: &Output, ids: &[JobId], mut log: Option<&mut dyn Write>) -> Result<(Exit, Ended)> {
    covey_orchestrator::exit_on_signals()?;
    let (mut waiter, ids) = service.wait_for(ids)?;
    await_each(output, ids, |id| {
        let mut follower = LogFollower::new(None, true);
        // `job add` has said so already.
        let mut explainer = Explainer::new(log.is_none() && !output.json);
        waiter.until_ended(id, |waiter, job| {
            explainer.look(id, job.state, || Ok(service.job(id)?.waiting_on))?;
            match log.as_mut().map(|log| copy_logs(waiter, &mut follower, id, 1..=job.attempts, log)) {
                // Nobody reads the log any more, and the exit code must still be the job's.
                Some(Err(error)) if error.kind == covey_orchestrator::ErrorKind::ClosedPipe => log = None,
                Some(copied) => copied?,
                None => {}
            }
            Ok(())
        })
    })
}

fn await_each(
    output: &Output,
    ids: Vec<JobId>,
    mut until_ended: impl FnMut(JobId) -> Result<JobReport>,
) -> Result<(Exit, Ended)> {
    let (mut ended, mut all_succeeded) = (Ended { reports: Vec::new(), total: ids.len() }, true);
    for id in ids {
        let job = until_ended(id)?;
        all_succeeded &= job.state == StepState::Succeeded;
        ended.reports.extend((output.json || job.state != StepState::Succeeded).then_some(job));
    }
    Ok((Exit::of(all_succeeded), ended))
}

fn copy_logs(
    waiter: &JobWaiter,
    follower: &mut LogFollower,
    id: JobId,
    attempts: std::ops::RangeInclusive<u32>,
    out: &mut dyn Write,
) -> Result<()> {
    for attempt in attempts {
        follower.unread(&waiter.log(id, attempt), false)?.map(|unread| unread.write_to(out)).transpose()?;
    }
    follower.end_round();
    Ok(out.flush()?)
}

fn logs(service: &Service, output: &Output, which: &JobLogArgs, tail: &TailArgs) -> Result<Exit> {
    if output.json {
        return output.result(Exit::DONE, &service.job_log(which, tail.last)?, String::new);
    }
    let (id, chosen) = (which.job.get()?, which.attempt);
    let (mut waiter, mut follower) = (service.job_reader()?, LogFollower::new(tail.last.lines, true));
    let (first, latest) = waiter.first_shown(id, chosen)?;
    let mut stdout = output::passthrough();
    if tail.follow && first >= latest {
        service.wait_for(&[id])?.0.until_ended(id, |waiter, job| {
            copy_logs(waiter, &mut follower, id, first..=chosen.unwrap_or(job.attempts), &mut stdout)
        })?;
    } else {
        copy_logs(&waiter, &mut follower, id, first..=first, &mut stdout)?;
    }
    Ok(Exit::DONE)
}
