//! Printing and following the logs of a swarm or a pipeline.

use covey_orchestrator::Result;
use covey_orchestrator::service::Service;
use covey_orchestrator::service::logs::LogFollower;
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

pub fn swarm(service: &Service, output: &Output, attempt: &AttemptArgs, tail: &TailArgs, raw: bool) -> Result<Exit> {
    let (mut watch, child) = (service.follow::<Swarm>(attempt.run.get())?, attempt.child_id);
    let (mut follower, mut stdout) = (LogFollower::new(tail.lines, raw), output::passthrough());
    let (mut texts, mut last_heading) = (Vec::new(), None);
    loop {
        watch.refresh()?;
        let is_decided =
            child.and_then(|child| watch.run().work.attempt(child)).is_some_and(|it| it.verdict().is_some());
        let goes_on = tail.follow && (watch.is_live() || watch.has_agents_at_work()) && !is_decided;
        for source in watch.logs(child)? {
            let Some(unread) = follower.unread(&source, goes_on)? else { continue };
            if output.json {
                let mut bytes = Vec::new();
                unread.write_to(&mut bytes)?;
                texts.push(LogText {
                    child_id: source.child,
                    name: source.name,
                    text: String::from_utf8_lossy(&bytes).into_owned(),
                });
                continue;
            }
            let owner = source.child.filter(|_| child.is_none()).map_or(String::new(), |child| format!("{child} "));
            let heading = format!("==> {owner}{} <==\n", safe(&source.name));
            // One attempt's own output comes bare, so that it can be piped.
            let is_bare = last_heading.is_none() && child.is_some() && source.is_agent;
            if !is_bare && last_heading.as_ref() != Some(&heading) {
                write!(stdout, "{}{heading}", if last_heading.is_some() { "\n" } else { "" })?;
            }
            last_heading = Some(heading);
            unread.write_to(&mut stdout)?;
        }
        stdout.flush()?;
        if !goes_on {
            drop(stdout);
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
    let (mut follower, mut stdout) = (LogFollower::new(tail.lines, true), output::passthrough());
    let (mut texts, mut last_node) = (Vec::new(), None);
    let is_bare = step.step.is_some() && nodes.len() == 1;
    loop {
        watch.refresh()?;
        let goes_on =
            tail.follow && watch.is_live() && nodes.iter().any(|node| watch.run().work.state_of(*node).state.is_open());
        for &node in &nodes {
            let Some(source) = watch.logs(node).next_back() else { continue };
            let unread = follower.unread(&source, goes_on)?;
            if output.json {
                let mut bytes = Vec::new();
                unread.map(|unread| unread.write_to(&mut bytes)).transpose()?;
                texts.push(StepText { step: source.name, text: String::from_utf8_lossy(&bytes).into_owned() });
            } else if let Some(unread) = unread {
                if !is_bare && last_node != Some(node) {
                    writeln!(stdout, "{}==> {} <==", if last_node.is_some() { "\n" } else { "" }, safe(&source.name))?;
                }
                last_node = Some(node);
                unread.write_to(&mut stdout)?;
            }
        }
        stdout.flush()?;
        if !goes_on {
            drop(stdout);
            return output.result(Exit::DONE, &texts, String::new);
        }
        follower.end_round();
        std::thread::sleep(REFRESH);
    }
}
