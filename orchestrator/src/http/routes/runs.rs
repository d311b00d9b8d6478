//! Swarms and pipelines, and what all runs share.

use std::sync::Arc;

use clap::Args;
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::run::RunKind;
use covey_pipelines::swarm::Swarm;
use covey_pipelines::swarm::report::SwarmReport;
use covey_queue::Stored;

use super::jobs::Tail;
use super::within::{get, in_repository, post};
use crate::http::reply::{Download, Events};
use crate::http::route::{Input, Takes};
use crate::http::streams::{Wanted, events};
use crate::http::{Data, Route};
use crate::service::Service;
use crate::service::hosting::{Detached, Follower};
use crate::service::paging::{ListOptions, PageOptions};
use crate::service::pipeline::Variables;
use crate::service::selection::{AttemptArgs, Both, Lines, RunArg, RunsListed, StepArgs, StopArgs, SwarmLogArgs};
use crate::service::swarm::{Limits, RetryOptions};
use crate::service::webhooks::WebhookArg;
use crate::settings::SwarmOptions;
use crate::{Notify, Result, StopSignal};

#[derive(Args)]
struct Live {
    #[command(flatten)]
    run: RunArg,
    /// Only a run of this kind: swarm, pipeline or job
    #[arg(long)]
    kind: Option<RunKind>,
    /// Also send all of its logs
    #[arg(long)]
    logs: bool,
    /// First send its plan, in a form that may change between versions
    #[arg(long)]
    plan: bool,
    /// End after what there is now
    #[arg(long)]
    once: bool,
}

#[derive(Args)]
struct Cause {
    /// The signal that made the client ask, for the run's stop_reason: SIGINT, SIGTERM or SIGHUP
    #[arg(long)]
    signal: Option<StopSignal>,
}

#[derive(Args)]
struct Hashed {
    /// The artifact's hash
    sha256: String,
}

#[derive(Args)]
struct Comparisons {
    /// Only the comparisons with this name
    name: Option<String>,
}

/// Notices are progress for a terminal. The result says how it ended.
fn unheard() -> Notify {
    Arc::new(|_| ())
}

fn current<K: Stored>(service: &Service, run: &RunArg) -> Result<Follower<K>> {
    let mut watch = service.follow(run.get())?;
    watch.refresh()?;
    Ok(watch)
}

fn detached(Detached { run, waiting_on, .. }: Detached<Swarm>) -> Data<SwarmReport> {
    let mut report = SwarmReport::of(&run);
    report.summary.notes.extend(waiting_on);
    Data(report)
}

fn download(mut file: std::fs::File) -> Download {
    Download(Box::new(move |out| Ok(std::io::copy(&mut file, out).map(drop)?)))
}

fn live(service: &Service, Live { run, kind, logs, plan, once }: Live, input: &mut Input) -> Result<Events> {
    let (kind, id) = service.identify_as(kind, run.get())?;
    events(service.feed(kind, &id)?, Wanted { plan, entries: true, logs, follows: !once }, input)
}

pub fn routes() -> Vec<Route> {
    [any_kind(), swarms(), pipelines()].into_iter().flatten().collect()
}

fn any_kind() -> Vec<Route> {
    vec![
        Route::get("/runs", "runs list", "List the runs of all projects, newest first", |service, list| {
            service.runs(&list)
        }),
        get("/runs/{run}/events", "runs events", "Read a run's ledger", |service, it: Both<RunArg, ListOptions>| {
            service.events(it.a.get(), &it.b)
        }),
        in_repository(Takes::Query, "/runs/{run}/events/stream", "runs events stream", "Follow a run to its end", live),
        get("/runs/{run}/explain", "explain", "Tell what a run did, and why", |service, run: RunArg| {
            service.explain(run.get()).map(Data)
        }),
        get(
            "/bench/history",
            "bench history",
            "List the gates' comparisons",
            |service, it: Both<Comparisons, PageOptions>| service.history(it.a.name.as_deref(), None, &it.b),
        ),
    ]
}

fn swarms() -> Vec<Route> {
    vec![
        get("/swarms", "swarm list", "List swarms, newest first", |service, it: RunsListed| {
            service.swarms(it.all, &it.list)
        }),
        Route::post(
            "/swarms",
            "swarm start",
            "Start a swarm in the server's own folder",
            |service, it: Both<SwarmOptions, Both<WebhookArg, Variables>>| {
                service.with_variables(&it.b.b)?.start_detached(&it.a, &it.b.a).map(detached)
            },
        ),
        get("/swarms/{run}", "swarm status", "Show a swarm's attempts and verdicts", |service, run: RunArg| {
            Ok(Data(current::<Swarm>(service, &run)?.report()))
        }),
        get("/swarms/{run}/progress", "swarm progress", "Show what its attempts are doing", |service, run: RunArg| {
            Ok(Data(current::<Swarm>(service, &run)?.standing()))
        }),
        get("/swarms/{run}/logs", "swarm logs", "Read what it printed", |service, it: Both<SwarmLogArgs, Lines>| {
            service.swarm_logs(&it.a, it.b).map(Data)
        }),
        in_repository(
            Takes::Query,
            "/swarms/{run}/logs/stream",
            "swarm logs stream",
            "Stream what it prints",
            |service, it: Both<SwarmLogArgs, Tail>, input| {
                events(service.swarm_feed(&it.a, it.b.last)?, it.b.wanted(), input)
            },
        ),
        get(
            "/swarms/{run}/diff",
            "swarm diff",
            "Read what landed, or one attempt's work",
            |service, it: AttemptArgs| service.diff(it.run.get(), it.child_id)?.patch().map(Data),
        ),
        get("/swarms/{run}/patch", "swarm patch", "The same, byte for byte", |service, it: AttemptArgs| {
            let diff = service.diff(it.run.get(), it.child_id)?;
            Ok(Download(Box::new(move |out| diff.write_to(out))))
        }),
        get(
            "/swarms/{run}/artifacts",
            "swarm artifacts",
            "List what it kept",
            |service, it: Both<AttemptArgs, PageOptions>| {
                current::<Swarm>(service, &it.a.run)?.artifacts(it.a.child_id, None, &it.b)
            },
        ),
        get(
            "/swarms/{run}/artifacts/{sha256}",
            "swarm artifact",
            "Read an artifact",
            |service, it: Both<RunArg, Hashed>| {
                current::<Swarm>(service, &it.a)?.open_artifact(&it.b.sha256).map(download)
            },
        ),
        post(
            "/swarms/{run}/stop",
            "swarm stop",
            "Cancel its attempts and keep their work",
            |service, it: Both<StopArgs, Cause>| {
                service.stop(it.a.run.get(), it.a.cleanup, it.b.signal, unheard()).map(Data)
            },
        ),
        post(
            "/swarms/{run}/resume",
            "swarm resume",
            "Have the workers go on with it",
            |service, it: Both<RunArg, Both<Limits, Variables>>| {
                let service = service.with_variables(&it.b.b)?;
                service.go_on_detached(service.resumption(it.a.get(), &it.b.a)?).map(detached)
            },
        ),
        post(
            "/swarms/{run}/retry",
            "swarm retry",
            "Continue from an attempt",
            |service, it: Both<RunArg, Both<RetryOptions, Variables>>| {
                let service = service.with_variables(&it.b.b)?;
                service.go_on_detached(service.retry_of(it.a.get(), &it.b.a)?).map(detached)
            },
        ),
    ]
}

fn pipelines() -> Vec<Route> {
    vec![
        get("/pipelines", "pipeline list", "List pipeline runs, newest first", |service, it: RunsListed| {
            service.pipelines(it.all, &it.list)
        }),
        get("/pipelines/{run}", "pipeline status", "Show a run's steps", |service, run: RunArg| {
            Ok(Data(current::<Pipeline>(service, &run)?.report()))
        }),
        get(
            "/pipelines/{run}/logs",
            "pipeline logs",
            "Read what its steps printed",
            |service, it: Both<StepArgs, Lines>| service.pipeline_logs(&it.a, it.b).map(Data),
        ),
        in_repository(
            Takes::Query,
            "/pipelines/{run}/logs/stream",
            "pipeline logs stream",
            "Stream what its steps print",
            |service, it: Both<StepArgs, Tail>, input| {
                events(service.pipeline_feed(&it.a, it.b.last)?, it.b.wanted(), input)
            },
        ),
        get(
            "/pipelines/{run}/artifacts",
            "pipeline artifacts",
            "List a run's artifacts",
            |service, it: Both<StepArgs, PageOptions>| {
                current::<Pipeline>(service, &it.a.run)?.artifacts(it.a.step.as_deref(), None, &it.b)
            },
        ),
        get(
            "/pipelines/{run}/artifacts/{sha256}",
            "pipeline artifact",
            "Read an artifact",
            |service, it: Both<RunArg, Hashed>| {
                current::<Pipeline>(service, &it.a)?.open_artifact(&it.b.sha256).map(download)
            },
        ),
        post(
            "/pipelines/{run}/cancel",
            "pipeline cancel",
            "Stop a run, and wait until it has ended",
            |service, it: Both<RunArg, Cause>| service.cancel_pipeline(it.a.get(), it.b.signal, unheard()).map(Data),
        ),
        post(
            "/pipelines/{run}/resume",
            "pipeline resume",
            "Have the workers run what has not succeeded",
            |service, it: Both<RunArg, Variables>| {
                let resumed = service.with_variables(&it.b)?.resume_pipeline_detached(it.a.get())?;
                let mut watch = service.following(resumed.run)?;
                watch.refresh()?;
                Ok(Data(watch.report()))
            },
        ),
    ]
}
