//! The logs of a run's agents, setups and checks.

use std::collections::HashMap;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;

use covey_actors::home::Stage;
use covey_agents::ReceiptFormat;
use covey_pipelines::ids::{ChildId, StepId};
use covey_pipelines::step::Task;
use covey_pipelines::swarm::Attempt;
use covey_pipelines::swarm::tasks::Subject;
use covey_pipelines::text::headline;
use covey_process::log::Log;

use super::{Watch, attempt_of};
use crate::Result;

/// Longer lines of an agent's JSON are passed on as they are.
const LONGEST_NARRATED: u64 = 4 << 20;

pub struct LogSource {
    pub child: Option<ChildId>,
    /// Such as `agent` or `check 1: make test`.
    pub name: String,
    pub is_agent: bool,
    pub(super) path: PathBuf,
    pub(super) format: ReceiptFormat,
}

impl Watch {
    /// One attempt's logs, or all of the run's. Some may be empty.
    pub fn logs(&self, child: Option<ChildId>) -> Result<Vec<LogSource>> {
        if let Some(child) = child {
            return Ok(self.attempt_logs(attempt_of(self.run(), child)?));
        }
        let of_step = |(id, step): (StepId, &covey_pipelines::run::Step)| match &step.task {
            Task::Attempt(task) => self.run().swarm.attempt(task.child).map(|attempt| self.attempt_logs(attempt)),
            Task::Check(task) if !matches!(task.subject, Subject::Attempt(_)) => {
                Some(self.check_logs(id, None, &format!("{} at {}, ", task.subject, task.commit.short())))
            }
            _ => None,
        };
        Ok(self.run().steps().filter_map(of_step).flatten().collect())
    }

    pub(super) fn attempt_logs(&self, attempt: &Attempt) -> Vec<LogSource> {
        let (files, child) = (self.service.home.run(&self.run().id), Some(attempt.id()));
        let (own, plain) = (files.attempt(attempt.id()), ReceiptFormat::None);
        let source =
            |name: &str, path, format| LogSource { child, name: name.into(), is_agent: name == "agent", path, format };
        let mut sources = vec![
            source("agent", own.log, self.format_of(attempt)),
            source("agent's stderr", own.stderr_log, plain),
            source("setup for the agent", files.log(attempt.step, Stage::Setup), plain),
        ];
        sources.extend(attempt.check_step.into_iter().flat_map(|step| self.check_logs(step, child, "")));
        sources
    }

    fn check_logs(&self, step: StepId, child: Option<ChildId>, prefix: &str) -> Vec<LogSource> {
        let (plan, files) = (&self.run().swarm.plan, self.service.home.run(&self.run().id));
        let stages =
            plan.setup.iter().map(|setup| (Stage::Setup, setup)).chain((1..).map(Stage::Check).zip(&plan.validate));
        let source = |(stage, command): (Stage, &String)| LogSource {
            child,
            name: format!("{prefix}{stage}: {}", headline(command, 60)),
            is_agent: false,
            path: files.log(step, stage),
            format: ReceiptFormat::None,
        };
        stages.map(source).collect()
    }
}

/// Remembers how much of each log has been read.
pub struct LogFollower {
    last_lines: Option<u64>,
    raw: bool,
    offsets: HashMap<PathBuf, u64>,
    is_first_round: bool,
}

/// Output that has not been shown yet.
pub struct Unread {
    bytes: Box<dyn Read + Send>,
    format: ReceiptFormat,
}

impl LogFollower {
    /// Unless `raw`, an agent's JSON is told as text.
    pub fn new(last_lines: Option<u64>, raw: bool) -> Self {
        Self { last_lines, raw, offsets: HashMap::new(), is_first_round: true }
    }

    /// `last_lines` is about what was there at the start. From here on, all that comes is shown.
    pub fn end_round(&mut self) {
        self.is_first_round = false;
    }

    /// What is new in a log. While it `may_grow`, half a line of JSON waits for its other half.
    pub fn unread(&mut self, source: &LogSource, may_grow: bool) -> Result<Option<Unread>> {
        let log = Log::open(&source.path)?;
        let format = if self.raw { ReceiptFormat::None } else { source.format };
        let from = match (self.offsets.get(&source.path), self.last_lines.filter(|_| self.is_first_round)) {
            (Some(offset), _) => *offset,
            (None, Some(lines)) => log.start_of_last(lines)?,
            (None, None) => 0,
        };
        let holds_back = may_grow && format != ReceiptFormat::None && !log.ends_a_line()?;
        let end = if holds_back { from } else { log.end() };
        self.offsets.insert(source.path.clone(), end);
        Ok(if from < end { Some(Unread { bytes: log.read_from(from)?, format }) } else { None })
    }
}

impl Unread {
    /// Streams, so memory does not depend on the log's size.
    pub fn write_to(mut self, out: &mut dyn Write) -> io::Result<()> {
        if self.format == ReceiptFormat::None {
            return io::copy(&mut self.bytes, out).map(drop);
        }
        let (mut reader, mut line) = (BufReader::new(self.bytes), Vec::new());
        while reader.by_ref().take(LONGEST_NARRATED).read_until(b'\n', &mut line)? > 0 {
            if let Some(told) = self.format.narrate(String::from_utf8_lossy(&line).trim_end()) {
                writeln!(out, "{told}")?;
            }
            line.clear();
        }
        Ok(())
    }
}
