//! The executor actor: runs one attempt of a job or of a pipeline's step, or sees to the end one that
//! another worker started.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use covey_pipelines::job::command::{JobCommand, plain_words, reveal};
use covey_pipelines::step::{Ended, Exit, Outcome};
use covey_pipelines::units::Span;
use covey_process::keeper::{Launch, Record, Standing};
use covey_process::{Environment, files};
use ractor::{Actor, ActorProcessingErr, ActorRef, RpcReplyPort};
use tokio_util::sync::CancellationToken;

use crate::assignment::{Facilities, StepError, blocking};
use crate::faults::transition;
use crate::harvest::Harvest;

const ACTOR: &str = "executor";
/// These tell a nested covey which job and which step it runs in, and of which home.
pub const JOB_ID: &str = "COVEY_JOB_ID";
pub const SEAT: &str = "COVEY_SEAT";
pub const SEAT_HOME: &str = "COVEY_SEAT_HOME";

pub struct Executor;

pub enum ExecutorMessage {
    Run(Arc<Execution>, RpcReplyPort<Outcome>),
    /// For a claim of a worker that died. It starts nothing.
    Attend(Orphan, RpcReplyPort<Outcome>),
}

pub struct Execution {
    pub command: JobCommand,
    pub cwd: PathBuf,
    /// The submitter's, or why the command cannot be run.
    pub env: Result<Arc<Environment>, String>,
    /// On top of `env`. Like the command, they name secrets in place of their values.
    pub variables: BTreeMap<String, String>,
    pub secrets: Vec<String>,
    /// A file to write, which the command then reads as its stdin.
    pub input: Option<(PathBuf, Vec<u8>)>,
    pub log: PathBuf,
    pub log_cap: u64,
    pub timeout: Option<Span>,
    pub record: Record,
    /// Where a restart of the machine cannot be told, the record must reach the disk first.
    pub sync_start: bool,
    pub harvest: Option<Harvest>,
}

#[derive(Clone)]
pub struct Orphan {
    pub record: Record,
    /// Whether the machine has restarted since the claim, so that the record may have lost writes.
    pub rebooted: bool,
    pub harvest: Option<Harvest>,
}

fn outcome_of(ended: Ended, harvest: Option<&Harvest>) -> std::io::Result<Outcome> {
    let produce = harvest.map(Harvest::gather).transpose()?.flatten();
    Ok(produce.map_or(Outcome::Exited(ended), |produce| Outcome::Produced(ended, Box::new(produce))))
}

impl Orphan {
    /// Its outcome, unless it is still running. From here on it cannot be started. Blocks briefly.
    pub fn settle(&self) -> std::io::Result<Option<Outcome>> {
        Ok(match self.record.fence()? {
            Standing::Running => None,
            Standing::Ended(ended) => Some(outcome_of(ended, self.harvest.as_ref())?),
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
            ExecutorMessage::Run(execution, reply) => {
                (facilities.room.carry_out(cancel, || run(&execution, facilities, cancel)).await, reply)
            }
            ExecutorMessage::Attend(orphan, reply) => {
                (facilities.room.carry_out(cancel, || attend(orphan.clone(), cancel)).await, reply)
            }
        };
        let _ = reply.send(outcome);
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

async fn run(execution: &Execution, facilities: &Facilities, cancel: &CancellationToken) -> Result<Outcome, StepError> {
    if cancel.is_cancelled() {
        let orphan = Orphan { record: execution.record.clone(), rebooted: false, harvest: execution.harvest.clone() };
        return attend(orphan, cancel).await;
    }
    let inherited = execution.env.as_ref().map_err(|why| StepError::Other(why.clone()))?;
    let mut env = Environment::clone(inherited);
    let secret_files = execution.harvest.as_ref().map(|harvest| harvest.secret_files.clone()).unwrap_or_default();
    for (name, value) in &execution.variables {
        env.set(name, secret_files.reveal(value, inherited).map_err(StepError::Other)?);
    }
    let command = command_line(&execution.command, &execution.cwd, &env)?;
    env.set("PWD", &execution.cwd);
    env.set("COVEY_HOME", facilities.home.root());
    env.set(SEAT_HOME, facilities.home.root());
    if let Some((path, contents)) = &execution.input {
        files::write_whole(path, contents)?;
    }
    let log = (execution.log.clone(), execution.log_cap);
    let launch = Launch {
        masked: if secret_files.is_empty() { Vec::new() } else { blocking(move || secret_files.texts()).await },
        secrets: execution.secrets.clone(),
        report: execution.harvest.as_ref().map(|harvest| harvest.files.output()),
        stdin: execution.input.as_ref().map(|(path, _)| path.clone()),
        timeout: execution.timeout.map(|timeout| timeout.0),
        sync_start: execution.sync_start,
        ..Launch::new(execution.record.clone(), command, &execution.cwd, env, log)
    };
    let ended = crate::faults::launch(ACTOR, facilities.keepers.lease().run(&launch, cancel)).await?;
    match execution.harvest.clone().filter(Harvest::has_anything) {
        None => Ok(Outcome::Exited(ended)),
        Some(harvest) => Ok(blocking(move || outcome_of(ended, Some(&harvest))).await?),
    }
}

pub fn revealed(text: &str, env: &Environment) -> String {
    reveal(text, |name| env.text(name).unwrap_or_default().to_owned())
}

/// The program and its arguments. A line that a shell would only split runs without one.
pub fn command_line(command: &JobCommand, cwd: &Path, env: &Environment) -> std::io::Result<(OsString, Vec<OsString>)> {
    let find = |program: &str| env.which(program, cwd).map(OsString::from);
    let all = |words: &[String]| words.iter().map(|word| revealed(word, env).into()).collect();
    Ok(match command {
        JobCommand::Builtin(kind) => (covey_process::own_executable()?.into(), vec![kind.as_str().into()]),
        JobCommand::Covey(words) => (covey_process::own_executable()?.into(), all(words)),
        JobCommand::Argv(words) => {
            let program = revealed(&words[0], env);
            (find(&program).unwrap_or(program.into()), all(&words[1..]))
        }
        JobCommand::Shell(line) => {
            let line = revealed(line, env);
            let direct = plain_words(&line)
                .and_then(|words| Some((find(words[0])?, words[1..].iter().map(Into::into).collect())));
            direct.unwrap_or_else(|| ("/bin/sh".into(), vec!["-c".into(), line.into()]))
        }
    })
}
