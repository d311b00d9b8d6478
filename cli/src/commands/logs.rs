//! Printing and following a swarm's logs.

use covey_orchestrator::Result;
use covey_orchestrator::service::Service;
use covey_orchestrator::service::logs::LogFollower;
use covey_pipelines::ids::ChildId;
use serde::Serialize;

use crate::args::TailArgs;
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
    let (mut watch, child) = (service.watch(attempt.run.get())?, attempt.child_id);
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
