//! Printing and following the logs of a swarm or a pipeline.

use std::io::{self, Write};

use covey_orchestrator::Result;
use covey_orchestrator::service::Service;
use covey_orchestrator::service::logs::{LogFollower, Unread};
use covey_pipelines::ids::ChildId;
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::swarm::Swarm;
use serde::Serialize;

use crate::args::TailArgs;
use crate::args::pipeline::StepArgs;
use crate::args::swarm::AttemptArgs;
use crate::output::{self, Exit, Output};
use crate::view::live::REFRESH;
use crate::view::safe::safe;

#[derive(Serialize)]
struct LogText {
    child_id: Option<ChildId>,
    name: String,
    text: String,
}

/// Several logs on stdout, with a heading wherever one gives way to another.
struct Printer {
    stdout: Box<dyn Write>,
    last_title: Option<String>,
}

impl Printer {
    fn new() -> Self {
        Self { stdout: output::passthrough(), last_title: None }
    }

    /// A log that is asked for by name comes bare if it is the first, so that it can be piped.
    fn print(&mut self, title: String, is_asked_for: bool, unread: Unread) -> io::Result<()> {
        match &self.last_title {
            None if is_asked_for => {}
            None => writeln!(self.stdout, "==> {title} <==")?,
            Some(last) if *last == title => {}
            Some(_) => writeln!(self.stdout, "\n==> {title} <==")?,
        }
        self.last_title = Some(title);
        unread.write_to(&mut self.stdout)
    }
}

pub fn swarm(service: &Service, output: &Output, attempt: &AttemptArgs, tail: &TailArgs, raw: bool) -> Result<Exit> {
    let (mut watch, child) = (service.follow::<Swarm>(attempt.run.get())?, attempt.child_id);
    let (mut follower, mut printer) = (LogFollower::new(tail.lines, raw), Printer::new());
    let mut texts = Vec::new();
    loop {
        watch.refresh()?;
        let is_decided =
            child.and_then(|child| watch.run().work.attempt(child)).is_some_and(|it| it.verdict().is_some());
        let goes_on = tail.follow && (watch.is_live() || watch.has_agents_at_work()) && !is_decided;
        for source in watch.logs(child)? {
            let Some(unread) = follower.unread(&source, goes_on)? else { continue };
            if output.json {
                texts.push(LogText { child_id: source.child, name: source.name, text: unread.into_text()? });
                continue;
            }
            let owner = source.child.filter(|_| child.is_none()).map_or(String::new(), |child| format!("{child} "));
            printer.print(format!("{owner}{}", safe(&source.name)), child.is_some() && source.is_agent, unread)?;
        }
        printer.stdout.flush()?;
        if !goes_on {
            return output.result(Exit::DONE, &texts, String::new);
        }
        follower.end_round();
        std::thread::sleep(REFRESH);
    }
}

pub fn pipeline(service: &Service, output: &Output, step: &StepArgs, tail: &TailArgs) -> Result<Exit> {
    #[derive(Serialize)]
    struct StepText {
        step: String,
        text: String,
    }
    let mut watch = service.follow::<Pipeline>(step.run.get())?;
    let nodes = watch.steps(step.step.as_deref())?;
    let (mut follower, mut printer) = (LogFollower::new(tail.lines, true), Printer::new());
    let mut texts = Vec::new();
    let is_bare = step.step.is_some() && nodes.len() == 1;
    loop {
        watch.refresh()?;
        let goes_on =
            tail.follow && watch.is_live() && nodes.iter().any(|node| watch.run().work.state_of(*node).state.is_open());
        for &node in &nodes {
            let Some(source) = watch.logs(node).next_back() else { continue };
            let unread = follower.unread(&source, goes_on)?;
            if output.json {
                let text = unread.map(Unread::into_text).transpose()?.unwrap_or_default();
                texts.push(StepText { step: source.name, text });
            } else if let Some(unread) = unread {
                printer.print(safe(&source.name), is_bare, unread)?;
            }
        }
        printer.stdout.flush()?;
        if !goes_on {
            return output.result(Exit::DONE, &texts, String::new);
        }
        follower.end_round();
        std::thread::sleep(REFRESH);
    }
}
