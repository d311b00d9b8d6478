//! A run on a server, followed like one here: its ledger is replayed, and its logs and artifacts are put in a scratch
//! home. So every view of a run works on it unchanged.

use std::collections::HashSet;
use std::io;
use std::path::{Component, Path};
use std::sync::Arc;
use std::sync::mpsc::{Receiver, sync_channel};
use std::time::Duration;

use covey_actors::artifacts;
use covey_actors::home::Home;
use covey_pipelines::event::Entry;
use covey_pipelines::ids::ChildId;
use covey_pipelines::pipeline::plan::{Artifact, FileKind};
use covey_pipelines::run::{Run, RunKind, RunState};
use covey_process::{Environment, files};
use covey_queue::Stored;
use serde::de::IgnoredAny;
use tempfile::TempDir;

use super::rounds::{Round, Rounds};
use super::{Question, Remote};
use crate::service::Service;
use crate::service::feed::Standing;
use crate::service::hosting::Follower;
use crate::service::pipeline::PipelineWatch;
use crate::service::swarm::Watch;
use crate::{Error, ErrorKind, Result};

/// While a run waits for a worker to take it over.
const LOOK_AGAIN: Duration = Duration::from_millis(250);
const ROUNDS_AHEAD: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct Relayed {
    pub logs: bool,
    pub follows: bool,
    /// Whether a signal cancels the run, in place of ending the watch.
    pub is_cancelled_by_a_signal: bool,
}

pub(crate) struct Relay {
    remote: Remote,
    rounds: Receiver<Result<Round>>,
    pub standing: Standing,
    wanted: Relayed,
    is_cancelled: bool,
    scratch: TempDir,
}

impl Remote {
    /// Like `Service::follow`.
    pub fn follow<K: Stored>(&self, run: Option<&str>, wanted: Relayed) -> Result<Follower<K>> {
        let question = Question::new("runs events stream").with_all("run", run).with("kind", K::KIND);
        let question = question.with("plan", true).with("logs", wanted.logs).with("once", !wanted.follows);
        let mut rounds = Rounds::new(self, question)?;
        let mut first = rounds.next()?.ok_or_else(|| self.garbled("the stream is empty"))?;
        let plan = serde_json::from_str(&first.plan.take().unwrap_or_default()).map_err(|error| self.garbled(error))?;
        let standing = first.standing.clone();
        if !standing.head.id.as_str().bytes().all(|byte| byte.is_ascii_alphanumeric()) {
            return Err(self.garbled("the run's id is none"));
        }
        let run = Run::new(standing.head.id.clone(), standing.head.created_at, Arc::new(plan));

        let (sender, receiver) = sync_channel(ROUNDS_AHEAD);
        let mut state = standing.head.state;
        let _ = sender.send(Ok(first));
        std::thread::spawn(move || {
            while wanted.follows && (state.is_open() || state == RunState::Interrupted) {
                let Some(round) = rounds.next().transpose() else {
                    std::thread::sleep(LOOK_AGAIN);
                    continue;
                };
                state = round.as_ref().map_or(RunState::Failed, |round| round.standing.head.state);
                if sender.send(round).is_err() {
                    return;
                }
            }
        });
        // The scratch home must be removed again.
        self.hold_signals()?;
        let scratch = tempfile::Builder::new().prefix("covey-").tempdir()?;
        let service = Service::new(scratch.path(), self.service.cwd().to_owned(), Environment::default());
        let relay = Relay { remote: self.clone(), rounds: receiver, standing, wanted, is_cancelled: false, scratch };
        service.relaying(run, relay)
    }

    /// Brings the artifacts of a pipeline from `follow` here, so that it can write them out.
    pub fn fetch_artifacts(&self, watch: &PipelineWatch, step: Option<&str>) -> Result<()> {
        let made = watch.steps(step)?.into_iter().flat_map(|node| &watch.run().work.state_of(node).produce.artifacts);
        self.fetch(watch, made.collect())
    }

    /// The same for a swarm, or one of its attempts.
    pub fn fetch_kept(&self, watch: &Watch, child: Option<ChildId>) -> Result<()> {
        let mut attempts = watch.run().work.attempts().filter(|it| child.is_none_or(|child| child == it.id()));
        attempts.try_for_each(|attempt| self.fetch(watch, attempt.artifacts().iter().collect()))
    }

    /// `all` are going to share a folder.
    fn fetch<K: Stored>(&self, watch: &Follower<K>, all: Vec<&Artifact>) -> Result<()> {
        let (run, home) = (watch.run(), Home::new(watch.service.home().to_owned()));
        let links: HashSet<&Path> =
            all.iter().filter(|it| it.kind == FileKind::Link).map(|it| it.path.as_ref()).collect();
        for artifact in all {
            let path = Path::new(&artifact.path);
            if !path.components().all(|part| matches!(part, Component::Normal(_)))
                || path.ancestors().skip(1).any(|above| links.contains(above))
                || !artifact.sha256.bytes().all(|byte| byte.is_ascii_hexdigit())
            {
                let message = format!("the artifact {} would be written outside the folder", artifact.path);
                return Err(Error::bad_input(
                    message,
                    "write each step's artifacts to a folder of its own, with --step",
                ));
            }
            if self.signal().is_some() {
                return Err(Error::new(ErrorKind::Failed, "the download was stopped"));
            }
            if !artifacts::refresh(&home, artifact) {
                let question = Question::new(&format!("{} artifact", K::KIND)).with("run", &run.id);
                let question = question.with("sha256", &artifact.sha256);
                if !artifacts::adopt(&home, artifact, &mut self.download(question)?)? {
                    return Err(Error::new(ErrorKind::Failed, format!("{} arrived with another hash", artifact.path)));
                }
            }
        }
        Ok(())
    }
}

impl Relay {
    /// Applies what has come, and waits for nothing.
    pub fn catch_up<K: Stored>(&mut self, run: &mut Run<K>) -> Result<Vec<Entry>> {
        match self.remote.signal().filter(|_| !self.is_cancelled) {
            Some(signal) if self.wanted.is_cancelled_by_a_signal => {
                (self.remote.notify)(&format!("cancelling run {}; a second signal leaves at once", run.id));
                let command = if K::KIND == RunKind::Swarm { "swarm stop" } else { "pipeline cancel" };
                self.remote.data::<IgnoredAny>(Question::new(command).with("run", &run.id).with("signal", signal))?;
                self.is_cancelled = true;
            }
            Some(_) => return Err(Error::new(ErrorKind::ClosedPipe, "it was stopped")),
            None => {}
        }
        let (own, mut news) = (Home::new(self.scratch.path().to_owned()).run(&run.id), Vec::new());
        files::create_dir(own.root())?;
        for round in self.rounds.try_iter().take(ROUNDS_AHEAD) {
            let mut round = round?;
            round.each_piece(|label, bytes| {
                let Some((node, attempt)) = label.key.step() else { return Ok(()) };
                let mut log = std::fs::File::options().append(true).create(true).open(own.step(node, attempt).log())?;
                Ok(io::copy(bytes, &mut log).map(drop)?)
            })?;
            round.entries.iter().for_each(|entry| run.apply(entry));
            news.append(&mut round.entries);
            self.standing = round.standing;
        }
        Ok(news)
    }
}
