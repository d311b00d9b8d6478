//! Builds both sides, then samples them in pairs, in random order, until the answer is clear.

use std::sync::Arc;
use std::time::Instant;

use covey_actors::executor::command_line;
use covey_actors::sample::{self, LARGEST_OUTPUT, Reading};
use covey_actors::secrets::SecretFiles;
use covey_actors::visit::Visit;
use covey_git::Project;
use covey_measure::Comparison;
use covey_pipelines::gate::GatePlan;
use covey_pipelines::gate::metric::Metric;
use covey_pipelines::gate::report::{GateReport, GateVerdict};
use covey_pipelines::job::command::JobCommand;
use covey_pipelines::pipeline::plan::Snapshot;
use covey_pipelines::step::Exit;
use covey_process::files;
use covey_process::keeper::{Keepers, Launch, Record};
use tokio_util::sync::CancellationToken;

use super::quiet::Quiet;
use crate::engine::StopSignals;
use crate::service::Service;
use crate::{Error, ErrorKind, Notify, Result, StopSignal};

/// pytest-benchmark's holds every timing.
const LARGEST_REPORT: u64 = 256 << 20;

struct Bench<'a> {
    service: &'a Service,
    plan: &'a GatePlan,
    keepers: Keepers,
    /// The secrets in the carried files.
    masked: Vec<String>,
    cancel: CancellationToken,
    serial: u64,
}

struct Side {
    role: &'static str,
    visit: Visit,
}

/// Fills in the report's verdict and metrics, unless a signal stops it.
pub(super) fn measure(
    service: &Service,
    project: &Arc<Project>,
    plan: &GatePlan,
    candidate: &Snapshot,
    report: &mut GateReport,
    notify: &Notify,
) -> Result<Result<(), StopSignal>> {
    service.home.create()?;
    let folder = service.cwd.canonicalize()?;
    let side = |role, commit| {
        Visit::start(&service.home, project, commit, candidate.carried.clone(), &folder, &service.env)
            .map(|visit| Side { role, visit })
    };
    let sides = [side("baseline", &report.baseline)?, side("candidate", &candidate.commit)?];
    let cancel = CancellationToken::new();
    let keepers = Keepers::new(&service.home.beacons()).hiding(service.storage()?.secret());
    let masked = SecretFiles::of(&project.location.checkout, &candidate.carried).texts();
    let mut bench = Bench { service, plan, keepers, masked, cancel: cancel.clone(), serial: 0 };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(async {
        let mut signals = StopSignals::listen()?;
        let mut comparing = std::pin::pin!(bench.compare(&sides, notify));
        let stopped_by = tokio::select! {
            signal = signals.next() => signal,
            compared = &mut comparing => {
                match compared {
                    Ok(comparison) => conclude(report, &comparison),
                    Err(error) if error.kind == ErrorKind::Failed => report.reason = Some(error.message),
                    Err(error) => return Err(error),
                }
                return Ok(Ok(()));
            }
        };
        cancel.cancel();
        let _ = comparing.await;
        Ok(Err(stopped_by))
    })
}

fn conclude(report: &mut GateReport, comparison: &Comparison) {
    (report.verdict, report.metrics) = (comparison.verdict(), comparison.reports());
    let failed = report.metrics.iter().find(|metric| metric.verdict == GateVerdict::Failed);
    report.reason =
        failed.map(|metric| format!("{}: {}", metric.name, metric.reason.as_deref().unwrap_or("it failed")));
}

impl Bench<'_> {
    async fn compare(&mut self, sides: &[Side; 2], notify: &Notify) -> Result<Comparison> {
        for (side, build) in sides.iter().filter_map(|side| Some((side, self.plan.build.as_ref()?))) {
            notify(&format!("building the {}", side.role));
            self.run(side, &JobCommand::script(build), "build", None).await?;
        }
        let _quiet = Quiet::take(self.service, &self.cancel, notify).await?;
        notify("measuring");
        let (began, mut comparison) = (Instant::now(), Comparison::new(&self.plan.metrics, self.plan.max_samples));
        // It warms up caches of every kind, and is not counted.
        self.pair(sides).await?;
        loop {
            let [baseline, candidate] = self.pair(sides).await?;
            comparison.add_pair(&baseline.sample(), &candidate.sample());
            if comparison.is_settled() || began.elapsed() >= self.plan.max_time.0 {
                return Ok(comparison);
            }
        }
    }

    fn weighs(&self) -> bool {
        self.plan.metrics.iter().any(|rule| rule.source == Metric::Memory)
    }

    /// The two share a fresh seed, so that a lucky fixed one cannot pass for a gain.
    async fn pair(&mut self, sides: &[Side; 2]) -> Result<[Reading; 2]> {
        let (seed, first) = (fastrand::u32(..=i32::MAX as u32), usize::from(fastrand::bool()));
        let mut readings = [self.sample(&sides[first], seed).await?, self.sample(&sides[1 - first], seed).await?];
        readings.rotate_left(first);
        Ok(readings)
    }

    async fn sample(&mut self, side: &Side, seed: u32) -> Result<Reading> {
        let plan = self.plan;
        let reports = || {
            plan.metrics
                .iter()
                .filter_map(|rule| if let Metric::Report(_, file) = &rule.source { file.as_ref() } else { None })
        };
        // An old report must not stand in for one that was not written.
        reports()
            .try_for_each(|file| files::if_present(std::fs::remove_file(side.visit.folder.join(file))).map(drop))?;
        if self.weighs() {
            // A keeper knows only the peak of all that it has ever run.
            self.keepers = self.keepers.fresh();
        }
        let mut reading = self.run(side, &plan.command, "benchmark", Some(seed)).await?;
        for file in reports() {
            let unfit =
                |why| Error::new(ErrorKind::Failed, format!("the {}'s {file} cannot be read: {why}", side.role));
            let report = files::if_present(files::read_regular(&side.visit.folder.join(file), LARGEST_REPORT));
            if let Some(report) = report.map_err(unfit)? {
                reading.files.insert(file.clone(), String::from_utf8_lossy(&report).into_owned());
            }
        }
        Ok(reading)
    }

    /// A command that does not succeed is an error of the kind `Failed`.
    async fn run(&mut self, side: &Side, command: &JobCommand, what: &str, seed: Option<u32>) -> Result<Reading> {
        let Visit { folder, scratch, env, .. } = &side.visit;
        let (program, args) = command_line(command, folder, env)?;
        self.serial += 1;
        let launch = Launch {
            record: Record { path: scratch.join("sample.record"), serial: self.serial },
            program,
            args,
            cwd: folder.into(),
            env: env.clone(),
            secrets: Vec::new(),
            masked: self.masked.clone(),
            report: None,
            stdin: None,
            log: scratch.join("stdout"),
            stderr_log: Some(scratch.join("stderr")),
            weighs: self.weighs(),
            log_cap: LARGEST_OUTPUT,
            timeout: Some(self.plan.timeout.0),
            ports: true,
            sync_start: false,
            confinement: None,
        };
        let failed = |how: String| Error::new(ErrorKind::Failed, format!("the {}'s {what} {how}", side.role));
        match sample::take(&mut self.keepers.lease(), launch, seed, &self.cancel).await? {
            Ok(reading) if reading.usage.is_some() && !self.cancel.is_cancelled() => Ok(reading),
            Ok(_) => Err(failed(Exit::Cancelled.to_string())),
            Err(miss) => Err(failed(miss.to_string())),
        }
    }
}
