//! Schedules. The daemon fires them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use covey_pipelines::ids::{JobId, Name};
use covey_pipelines::job::schedule::Schedule;
use covey_pipelines::units::Timestamp;
use covey_process::Environment;
use covey_queue::Reader;
use covey_transcripts::PLACE_VARIABLES;
use serde::{Deserialize, Serialize};

use super::Service;
use super::job::{JobOptions, Planner, variable, with_secrets};
use super::paging::{Page, PageOptions};
use super::pipeline::PipelineFile;
use crate::cron::Calendar;
use crate::settings::layers::key_of_variable;
use crate::{Error, Result};

#[derive(Clone, Debug, clap::Args)]
pub struct ScheduleOptions {
    /// What to call it
    pub name: Name,
    /// Minute, hour, day, month and weekday, or @hourly, @daily and so on. A sixth field in front is seconds
    #[arg(long, value_name = "EXPR")]
    pub cron: String,
    /// A time zone such as Europe/Berlin [default: this machine's]
    #[arg(long, value_name = "ZONE")]
    pub tz: Option<String>,
    /// Fire even while its last job has not ended
    #[arg(long)]
    pub overlap: bool,
    /// Submit this pipeline from this folder, in place of a command
    #[arg(long, value_name = "FILE", group = "work")]
    pub pipeline: Option<PathBuf>,
    /// A value for one of the pipeline's params. Repeatable
    #[arg(long, value_name = "NAME=VALUE", value_parser = variable, requires = "pipeline")]
    pub param: Vec<(String, String)>,
    #[command(flatten, next_help_heading = "The job")]
    pub job: JobOptions,
}

#[derive(Serialize, Deserialize, schemars::JsonSchema)]
pub struct ScheduleReport {
    pub name: Name,
    pub cron: String,
    pub tz: Option<String>,
    pub paused: bool,
    pub overlap: bool,
    /// In its own zone.
    pub next: Option<String>,
    pub last_job: Option<JobId>,
    pub command: String,
    pub queue: Name,
    /// Why it is not going to fire, if it should and will not.
    pub waiting_on: Option<String>,
}

fn calendar(schedule: &Schedule) -> Result<Calendar> {
    Calendar::new(&schedule.cron, schedule.zone.as_deref())
}

fn find(store: &Reader, name: &Name) -> Result<Schedule> {
    let missing =
        || Error::not_found(format!("there is no schedule `{name}`"), "`covey schedule list` shows the schedules");
    store.schedule(name)?.ok_or_else(missing)
}

/// A job that is added shows this at once, but a schedule's would only at night.
fn require_program(program: &str, folder: &Path, env: &Environment) -> Result<()> {
    let hint = "correct its path or make it executable; for one that is yet to be made, or a whole line, use --shell";
    let missing = || Error::bad_input(format!("there is no executable program `{program}`"), hint);
    env.which(program, folder).map(drop).ok_or_else(missing)
}

impl Service {
    pub fn add_schedule(&self, options: &ScheduleOptions) -> Result<ScheduleReport> {
        let (name, job, settings) = (&options.name, &options.job, self.settings()?);
        let given = [
            ("needs", !job.needs.is_empty()),
            ("at", job.at.is_some()),
            ("in", job.delay.is_some()),
            ("key", job.key.is_some()),
        ];
        if let Some((flag, _)) = given.iter().find(|(_, is_given)| *is_given) {
            return Err(Error::bad_input(
                format!("--{flag} is for a job that runs once"),
                "leave it out of a schedule",
            ));
        }
        let calendar = Calendar::new(&options.cron, options.tz.as_deref())?;
        let never = || Error::bad_input(format!("`{}` never fires", options.cron), "check its day and month");
        let next_at = calendar.next(crate::now()).ok_or_else(never)?;
        let covey = options
            .pipeline
            .as_ref()
            .map(|file| self.submission(file, &options.param, job.cwd.as_deref()))
            .transpose()?;
        let own = self.housekeeping_variables().filter(|_| job.kind.is_some());
        let env = own.map(|(name, value)| (name, Some(value))).chain(job.env.clone()).collect();
        let (mut plan, own_secrets) =
            Planner::new(&self.env, &self.cwd, &self.home, &settings).plan(JobOptions { covey, env, ..job.clone() })?;
        plan.schedule = Some(name.clone());
        // It lives for good, so it keeps no more than it was told to.
        let is_kept = |name: &str| {
            ["PATH", "HOME", covey_process::UMASK].contains(&name) || plan.secrets.iter().any(|secret| secret == name)
        };
        let env: Environment = self.env.only(is_kept);
        // On a shared store it may be only on the workers' machines.
        if let Some(program) = job.command.first().filter(|_| !settings.storage.is_shared()) {
            require_program(program, Path::new(&plan.cwd), &with_secrets(env.clone(), &plan.env))?;
        }

        let mut desk = self.desk()?;
        let schedule = desk.announce(|store| {
            if store.schedule(name)?.is_some() {
                return Err(Error::bad_input(
                    format!("the schedule `{name}` exists"),
                    format!("remove it first: `covey schedule remove {name}`"),
                ));
            }
            let schedule = Schedule {
                name: name.clone(),
                cron: options.cron.clone(),
                zone: calendar.zone_name().map(str::to_owned),
                overlap: options.overlap,
                paused: false,
                next_at: Some(next_at),
                last_job: None,
                env: store.save_environment(&with_secrets(env, &own_secrets), &plan.secrets)?,
                plan: Arc::new(plan),
            };
            Ok(store.put_schedule(&schedule).map(|()| schedule)?)
        })?;
        self.see_to_the_daemon(&mut desk, &settings)?;
        desk.read(|store| self.schedule_report(store, schedule))
    }

    /// Without these, covey's own work would miss transcripts, redact less or remove more than it does by hand.
    fn housekeeping_variables(&self) -> impl Iterator<Item = (String, String)> {
        let is_needed = |name: &str| {
            PLACE_VARIABLES.contains(&name)
                || key_of_variable(name).is_some_and(|[section, _]| ["memory", "gc", "pool"].contains(&&*section))
        };
        let texts = self.env.iter().filter_map(|(name, value)| name.to_str().zip(value.to_str()));
        texts.filter(move |(name, _)| is_needed(name)).map(|(name, value)| (name.into(), value.into()))
    }

    /// The arguments that submit a pipeline. Its mistakes are found now, and not at night.
    fn submission(&self, file: &Path, params: &[(String, String)], cwd: Option<&str>) -> Result<Vec<String>> {
        let there = Service { cwd: self.cwd.join(cwd.unwrap_or(".")), ..self.clone() };
        there.location().and_then(|_| there.compile(&PipelineFile { file: file.into(), param: params.to_vec() }))?;
        let params = params.iter().map(|(name, value)| format!("--param={name}={value}"));
        Ok(["pipeline", "submit", "--wait"]
            .map(str::to_owned)
            .into_iter()
            .chain(params)
            .chain(["--".into(), file.display().to_string()])
            .collect())
    }

    /// By name.
    pub fn schedules(&self, options: &PageOptions) -> Result<Page<ScheduleReport>> {
        let all = |store: &Reader| {
            store.schedules()?.into_iter().map(|it| self.schedule_report(store, it)).collect::<Result<_>>()
        };
        options.slice("schedules", self.reader()?.read(all)?)
    }

    /// The next times strictly after `from`, whether or not it is paused.
    pub fn next_times(&self, name: &Name, from: Option<Timestamp>, count: u32) -> Result<Vec<String>> {
        let calendar = calendar(&self.reader()?.read(|store| find(store, name))?)?;
        let times = std::iter::successors(calendar.next(from.unwrap_or_else(crate::now)), |time| calendar.next(*time));
        Ok(times.take(count as usize).map(|time| calendar.spell(time)).collect())
    }

    /// Times that pass during a pause are not caught up.
    pub fn set_schedule_paused(&self, name: &Name, paused: bool) -> Result<ScheduleReport> {
        self.reader()?.read(|store| find(store, name))?;
        let (settings, mut desk) = (self.settings()?, self.desk()?);
        let schedule = desk.announce(|store| {
            let mut schedule = find(store, name)?;
            if std::mem::replace(&mut schedule.paused, paused) != paused {
                schedule.next_at = if paused { None } else { calendar(&schedule)?.next(crate::now()) };
            }
            Ok(store.put_schedule(&schedule).map(|()| schedule)?)
        })?;
        if !paused {
            self.see_to_the_daemon(&mut desk, &settings)?;
        }
        desk.read(|store| self.schedule_report(store, schedule))
    }

    /// Its jobs are left as they are.
    pub fn remove_schedule(&self, name: &Name) -> Result<ScheduleReport> {
        let report = self
            .reader()?
            .read(|store| self.schedule_report(store, Schedule { next_at: None, ..find(store, name)? }))?;
        self.desk()?.announce(|store| Ok(store.remove_schedule(name)?))?;
        Ok(report)
    }

    fn schedule_report(&self, store: &Reader, schedule: Schedule) -> Result<ScheduleReport> {
        let is_stranded = schedule.next_at.is_some() && self.live_daemon(store)?.is_none();
        Ok(ScheduleReport {
            next: schedule.next_at.map(|time| calendar(&schedule).map_or(time.to_string(), |it| it.spell(time))),
            command: schedule.plan.command.to_string(),
            queue: schedule.plan.queue.clone(),
            name: schedule.name,
            cron: schedule.cron,
            tz: schedule.zone,
            paused: schedule.paused,
            overlap: schedule.overlap,
            last_job: schedule.last_job,
            waiting_on: is_stranded
                .then(|| "the daemon is not running, and only it fires schedules (`covey daemon start`)".into()),
        })
    }
}
