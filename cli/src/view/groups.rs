//! A pipeline as it happens. One step's log streams, and the others wait their turn, so none are mixed.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::io::{self, BufWriter, Write};
use std::sync::mpsc::{Receiver, RecvTimeoutError};

use covey_orchestrator::Result;
use covey_orchestrator::service::logs::LogFollower;
use covey_orchestrator::service::pipeline::PipelineWatch;
use covey_pipelines::event::{Entry, Event};
use covey_pipelines::ids::StepId;
use covey_pipelines::pipeline::graph::{Action, NodeId};
use covey_pipelines::pipeline::report::StepReport;
use covey_pipelines::step::{Outcome, Task};

use super::ci::CiSystem;
use super::live::REFRESH;
use super::safe::Escaping;

pub struct Groups {
    /// Events up to this one are not told again.
    shown: u32,
    is_quiet: bool,
    system: CiSystem,
    logs: LogFollower,
    nodes: HashMap<StepId, NodeId>,
    /// How many attempts of a node had ended by `shown`.
    earlier_attempts: HashMap<NodeId, usize>,
    running: BTreeSet<NodeId>,
    ended: VecDeque<NodeId>,
    open: Option<Group>,
}

struct Group {
    node: NodeId,
    closing: String,
    ends_a_line: bool,
}

/// Keeps the text of a group, and whether it ends in the middle of a line.
struct Body<'a, W>(&'a mut W, &'a mut bool);

impl<W: Write> Write for Body<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        *self.1 = bytes.last().map_or(*self.1, |last| *last == b'\n');
        self.0.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}

impl Groups {
    pub fn new(shown: u32, is_quiet: bool) -> Self {
        Self {
            shown,
            is_quiet,
            system: CiSystem::here(),
            logs: LogFollower::new(None, true),
            nodes: HashMap::new(),
            earlier_attempts: HashMap::new(),
            running: BTreeSet::new(),
            ended: VecDeque::new(),
            open: None,
        }
    }

    /// Shows the run until it is over, or `hosting` closes.
    pub fn follow(mut self, watch: &mut PipelineWatch, hosting: &Receiver<()>) -> Result<()> {
        let mut is_last_round = false;
        loop {
            self.catch_up(watch)?;
            if is_last_round || !watch.is_live() {
                let _ = self.close(&mut io::stderr());
                return Ok(());
            }
            is_last_round = hosting.recv_timeout(REFRESH) == Err(RecvTimeoutError::Disconnected);
        }
    }

    pub fn catch_up(&mut self, watch: &mut PipelineWatch) -> Result<()> {
        let news = watch.refresh()?;
        if !self.is_quiet {
            news.iter().for_each(|entry| self.note(entry));
            // With nobody to read the logs, the wait for the run still goes on.
            self.is_quiet = self.show(watch, &mut BufWriter::with_capacity(1 << 16, io::stderr())).is_err();
        }
        Ok(())
    }

    fn note(&mut self, Entry { seq, event, .. }: &Entry) {
        let node = match event {
            Event::StepQueued { step, task: Task::Node(task) } => {
                self.nodes.insert(*step, task.node);
                None
            }
            Event::Settled { node, .. } => Some(*node),
            _ => event.step().and_then(|step| self.nodes.get(&step).copied()),
        };
        let (Some(node), is_news) = (node, *seq > self.shown) else { return };
        if matches!(event, Event::StepStarted { .. }) {
            self.running.insert(node);
            return;
        }
        let was_running = self.running.remove(&node);
        match event {
            Event::StepRequeued { outcome: Outcome::Withdrawn, .. } => {}
            _ if !is_news => *self.earlier_attempts.entry(node).or_default() += usize::from(was_running),
            Event::StepRequeued { .. } => {}
            _ => self.ended.push_back(node),
        }
    }

    fn show(&mut self, watch: &PipelineWatch, out: &mut impl Write) -> Result<()> {
        if let Some(node) = self.open.as_ref().map(|group| group.node) {
            self.copy(watch, node, out)?;
            match self.ended.iter().position(|ended| *ended == node) {
                Some(position) => self.ended.make_contiguous()[..=position].rotate_right(1),
                None => return Ok(out.flush()?),
            }
        }
        while let Some(node) = self.ended.pop_front() {
            self.copy(watch, node, out)?;
            self.close(out)?;
            if watch.run().work.node(node).action != Action::Enter {
                self.tell(&StepReport::of(watch.run(), node), out)?;
            }
        }
        for node in self.running.clone() {
            if self.open.is_none() {
                self.copy(watch, node, out)?;
            }
        }
        Ok(out.flush()?)
    }

    /// A group opens with a step's first output.
    fn copy(&mut self, watch: &PipelineWatch, node: NodeId, out: &mut impl Write) -> Result<()> {
        for source in watch.logs(node).skip(self.earlier_attempts.get(&node).copied().unwrap_or(0)) {
            let Some(unread) = self.logs.unread(&source, false)? else { continue };
            let group = match &mut self.open {
                Some(group) => group,
                none => {
                    let fence = self.system.fence(&source.name);
                    out.write_all(fence.opening.as_bytes())?;
                    none.insert(Group { node, closing: fence.closing, ends_a_line: true })
                }
            };
            unread.write_to(&mut Escaping::new(Body(out, &mut group.ends_a_line)))?;
        }
        Ok(())
    }

    fn close(&mut self, out: &mut impl Write) -> io::Result<()> {
        let Some(group) = self.open.take() else { return Ok(()) };
        write!(out, "{}{}", if group.ends_a_line { "" } else { "\n" }, group.closing)
    }

    fn tell(&self, step: &StepReport, out: &mut impl Write) -> io::Result<()> {
        writeln!(out, "{}", super::pipeline::step_line(step))?;
        let is_allowed = !step.state.is_failure() || step.allow_failure;
        let annotation = match (&step.gate, &step.reason) {
            (Some(gate), _) => self.system.gate_annotation(&step.name, gate, is_allowed),
            (None, Some(reason)) if step.state.is_failure() => self.system.annotation(!is_allowed, &step.name, reason),
            _ => None,
        };
        annotation.map_or(Ok(()), |annotation| writeln!(out, "{annotation}"))
    }
}
