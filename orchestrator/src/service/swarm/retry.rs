//! Sends one attempt's work through again: with a word to its agent, or as the user edited it.

use covey_pipelines::ids::ChildId;
use covey_pipelines::run::Input;
use covey_pipelines::swarm::errand::{Request, Retry};
use covey_pipelines::swarm::plan::Mode;
use covey_pipelines::swarm::tasks::Role;
use covey_pipelines::swarm::{SwarmRun, Verdict};
use covey_pipelines::text::list;
use covey_pipelines::units::Usd;
use covey_process::secrets::Masker;

use super::{Sequel, attempt_of, planning};
use crate::service::Service;
use crate::{Error, ErrorKind, Result};

/// A variable can hold no more.
const LONGEST_MESSAGE: usize = 100_000;

#[derive(Clone, Debug, clap::Args)]
pub struct RetryOptions {
    /// The attempt to continue from
    #[arg(long, value_name = "ID")]
    pub child_id: ChildId,
    /// What to tell its agent
    #[arg(long, short, value_name = "TEXT", allow_hyphen_values = true)]
    pub message: Option<String>,
    /// A commit of yours to take in place of its patch. Without --message, no agent runs
    #[arg(long, value_name = "REV")]
    pub from: Option<String>,
    /// A new cap on the whole run's cost, what it has spent included
    #[arg(long, value_name = "USD")]
    pub max_cost: Option<Usd>,
}

impl Service {
    pub fn retry_of(&self, run: Option<&str>, options: &RetryOptions) -> Result<Sequel> {
        let (run, settings, child) = (self.askable(run)?, self.settings()?, options.child_id);
        let is_by_hand = options.from.is_some() && options.message.is_none();
        refuse_pointless(&run, options, is_by_hand)?;
        if !is_by_hand {
            self.require_agents(&run, &settings, options.max_cost.is_some())?;
        }

        let (attempt, head) = (attempt_of(&run, child)?, &run.work.head);
        let project = self.project_with(&run, [head].into_iter().chain(attempt.patch().map(|patch| &patch.commit)))?;
        let work = match &options.from {
            Some(revision) => {
                self.require_own_repository(&run, &project, "--from")?;
                let edit = planning::resolve(&project, "from", revision)?;
                let unrelated = || {
                    Error::bad_input(
                        format!("--from `{revision}` shares no history with the run"),
                        "commit your edit in this project",
                    )
                };
                Some((project.common_ancestor(&edit, head)?.ok_or_else(unrelated)?, edit))
            }
            None if attempt.verdict() == Some(Verdict::Accepted) => None,
            None => attempt.patch().map(|patch| (attempt.task.base.clone(), patch.commit.clone())),
        };
        let moved = work.map(|(base, tip)| project.transplant(&base, &tip, head)).transpose()?;
        let (from, conflicts) = moved.map_or((None, Vec::new()), |moved| (moved.commit, moved.conflicts));
        if is_by_hand && !conflicts.is_empty() {
            let hint = format!("rebase your edit on {}, or add --message to have the agent resolve it", head.short());
            return Err(Error::new(
                ErrorKind::Failed,
                format!("your edit conflicts with the run's head in {}", list(&conflicts)),
            )
            .hint(hint));
        }
        if from.is_none() && options.from.is_some() {
            let hint =
                format!("`covey swarm apply {} --child-id {child}` gives you its patch to edit and commit", run.id);
            return Err(Error::bad_input("--from adds nothing to the run's head", hint));
        }
        from.iter().try_for_each(|from| self.keep_for_a_step(&run, &project, "retry", from))?;
        let mut message = options.message.clone();
        message.iter_mut().for_each(|message| Masker::new(&self.env, &[]).mask_text(message));
        let role = if is_by_hand { Role::ByHand } else { Role::Nudged { message, conflicts } };
        let retry = Retry { of: child, base: head.clone(), from, role, max_cost: options.max_cost };
        Ok(Sequel { run, settings, first: Input::Ask(Request::Retry(retry)) })
    }
}

fn refuse_pointless(run: &SwarmRun, options: &RetryOptions, is_by_hand: bool) -> Result<()> {
    let (swarm, child) = (&run.work, options.child_id);
    let attempt = attempt_of(run, child)?;
    let refuse = |message: String, hint: &str| Err(Error::bad_input(message, hint));
    if swarm.plan.reducer.mode() == Mode::Readonly || child.is_judge() {
        return refuse(format!("{child} gave an opinion, and only a patch can be retried"), "start a new run");
    }
    if swarm.plan.is_a_league() {
        return refuse(format!("run {} compares runners, and a retry would favour one", run.id), "run the suite again");
    }
    if attempt.judgement.is_none() {
        return refuse(format!("{child} has no verdict yet"), "wait for it, or resume the run");
    }
    if let Some(task) = attempt.task.task {
        let name = &swarm.plan.task(task).name;
        if let Some(landed) = swarm.landed_for(task) {
            return refuse(
                format!("the task {name} has landed as {landed}, and only one attempt may"),
                "write what is left as a new task",
            );
        }
        if swarm.open_waves().any(|wave| wave.task == Some(task)) {
            return refuse(format!("the task {name} still has a wave under way"), "wait for it, or resume the run");
        }
    }
    if options.message.as_ref().is_some_and(|message| message.trim().is_empty() || message.len() > LONGEST_MESSAGE) {
        return refuse(
            "--message is empty, or longer than the limit of 100,000 bytes".into(),
            "say briefly what to change",
        );
    }
    if attempt.verdict() == Some(Verdict::Accepted) && options.message.is_none() && !is_by_hand {
        return refuse(format!("{child} was accepted"), "say what more to do with --message");
    }
    let (charged, needed) = (swarm.budget.charged(), swarm.reservation().unwrap_or_default());
    match options.max_cost.or(swarm.budget.max_cost) {
        _ if is_by_hand && options.max_cost.is_some() => {
            refuse("--max-cost has no effect when no agent runs".into(), "leave it out")
        }
        Some(cap) if !is_by_hand && charged + needed > cap.0 + 1e-9 => refuse(
            format!("an agent must reserve {}, and {} of the cap of {cap} is spent", Usd(needed), Usd(charged)),
            &format!("raise the cap, with --max-cost {:.2} or more", ((charged + needed) * 100.0).ceil() / 100.0),
        ),
        _ => Ok(()),
    }
}
