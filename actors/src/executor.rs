//! The executor actor: runs one attempt of a job, or sees to the end one that another worker started.

use std::ffi::OsString;
use std::path::Path;
use std::sync::Arc;

use covey_pipelines::ids::JobId;
use covey_pipelines::job::command::{JobCommand, plain_words, reveal};
use covey_pipelines::job::plan::JobPlan;
use covey_pipelines::step::{Ended, Exit, Outcome};
use covey_process::Environment;
use covey_process::keeper::{Launch, Record, Standing};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio_util::sync::CancellationToken;

use crate::assignment::{Facilities, StepError, blocking};
use crate::faults::transition;

const ACTOR: &str = "executor";
/// Tells a nested covey which job it is in, and with `JOB_HOME` whose job that is.
pub const JOB_ID: &str = "COVEY_JOB_ID";
pub const JOB_HOME: &str = "COVEY_JOB_HOME";

pub struct Executor;

pub enum ExecutorMessage {
    Run(Arc<JobLaunch>, RpcReplyPort<Outcome>),
    /// For a claim of a worker that died. It starts nothing.
    Attend(Orphan, RpcReplyPort<Outcome>),
}

pub struct JobLaunch {
    pub id: JobId,
    pub attempt: u32,
    pub plan: Arc<JobPlan>,
    /// The submitter's, or why it could not be read.
    pub env: Result<Arc<Environment>, String>,
    pub record: Record,
    pub log_cap: u64,
    /// Where a restart of the machine cannot be told, the record must reach the disk first.
    pub sync_start: bool,
}

#[derive(Clone)]
pub struct Orphan {
    pub record: Record,
    /// Whether the machine has restarted since the claim, so that the record may have lost writes.
    pub rebooted: bool,
}

impl Orphan {
    /// Its outcome, unless it is still running. From here on it cannot be started. Blocks briefly.
    pub fn settle(&self) -> std::io::Result<Option<Outcome>> {
        Ok(match self.record.fence()? {
            Standing::Running => None,
            Standing::Ended(ended) => Some(Outcome::Exited(ended)),
            Standing::NeverStarted if self.rebooted => {
                Some(Outcome::Exited(Ended { exit: Exit::Interrupted, started_at: None, ended_at: None }))
            }
            Standing::NeverStarted => Some(Outcome::Withdrawn),
        })
    }
}

impl Actor for Executor {
    type Msg = ExecutorMessage;
    type State = (Arc<Facilities>, CancellationToken);
    type Arguments = Self::State;

    async fn pre_start(&self, _: ActorRef<Self::Msg>, state: Self::State) -> Result<Self::State, ActorProcessingErr> {
        Ok(state)
    }

    async fn handle(
        &self,
        _: ActorRef<Self::Msg>,
        message: Self::Msg,
        state: &mut Self::State,
    ) -> Result<(), ActorProcessingErr> {
        let (facilities, cancel) = &*state;
        transition(ACTOR);
        let (outcome, reply) = match message {
            ExecutorMessage::Run(job, reply) if cancel.is_cancelled() => {
                (attend(Orphan { record: job.record.clone(), rebooted: false }, cancel).await, reply)
            }
            ExecutorMessage::Run(job, reply) => (run(&job, facilities, cancel).await, reply),
            ExecutorMessage::Attend(orphan, reply) => (attend(orphan, cancel).await, reply),
        };
        let _ = reply.send(outcome.unwrap_or_else(Outcome::from));
        Ok(())
    }
}

async fn attend(orphan: Orphan, cancel: &CancellationToken) -> Result<Outcome, StepError> {
    loop {
        let again = orphan.clone();
        if let Some(outcome) = blocking(move || again.settle()).await? {
            return Ok(outcome);
        }
        orphan.record.adopt(cancel).await?;
    }
}

async fn run(job: &JobLaunch, facilities: &Facilities, cancel: &CancellationToken) -> Result<Outcome, StepError> {
    let (plan, home) = (&job.plan, &facilities.home);
    let mut env = Environment::clone(job.env.as_ref().map_err(|why| StepError::Other(why.clone()))?);
    plan.env.iter().for_each(|(name, value)| env.set(name, value));
    let (program, args) = command_line(plan, &env)?;
    env.set("PWD", &plan.cwd);
    env.set("COVEY_HOME", home.root());
    env.set(JOB_HOME, home.root());
    env.set(JOB_ID, job.id.to_string());
    env.set("COVEY_JOB_ATTEMPT", job.attempt.to_string());
    let launch = Launch {
        record: job.record.clone(),
        program,
        args,
        cwd: plan.cwd.clone().into(),
        env,
        secrets: plan.secrets.clone(),
        stdin: None,
        log: home.job_log(job.id, job.attempt),
        stderr_log: None,
        log_cap: job.log_cap,
        timeout: plan.timeout.map(|timeout| timeout.0),
        ports: false,
        sync_start: job.sync_start,
    };
    Ok(Outcome::Exited(crate::faults::launch(ACTOR, facilities.keepers.lease().run(&launch, cancel)).await?))
}

fn command_line(plan: &JobPlan, env: &Environment) -> Result<(OsString, Vec<OsString>), StepError> {
    let revealed = |text: &String| reveal(text, |name| env.text(name).unwrap_or_default().to_owned());
    let find = |program: &str| env.which(program, Path::new(&plan.cwd)).map(OsString::from);
    Ok(match &plan.command {
        JobCommand::Builtin(kind) => (covey_process::own_executable()?.into(), vec![kind.as_str().into()]),
        JobCommand::Argv(words) => {
            let program = revealed(&words[0]);
            (find(&program).unwrap_or(program.into()), words[1..].iter().map(|word| revealed(word).into()).collect())
        }
        JobCommand::Shell(line) => {
            let line = revealed(line);
            let direct = plain_words(&line)
                .and_then(|words| Some((find(words[0])?, words[1..].iter().map(Into::into).collect())));
            direct.unwrap_or_else(|| ("/bin/sh".into(), vec!["-c".into(), line.into()]))
        }
    })
}
