//! A swarm in words.

use std::collections::HashMap;

use super::{Explained, Explanation, Line, line};
use crate::event::{Entry, Event};
use crate::ids::ChildId;
use crate::step::{Outcome, Task};
use crate::swarm::plan::Recalled;
use crate::swarm::report::AttemptReport;
use crate::swarm::standings::RunnerReport;
use crate::swarm::tasks::{CheckTask, Role, Subject};
use crate::swarm::{Attempt, Swarm, SwarmRun, Verdict};
use crate::text::{count, headline, last_line, list};
use crate::units::Usd;

/// The events in which an attempt's agent ended, and those in which its patch was checked or measured.
#[derive(Default)]
struct Evidence {
    agent: Vec<u32>,
    tests: Vec<u32>,
}

impl Explained for Swarm {
    fn use_of(&self, task: &Task) -> String {
        match task {
            Task::Attempt(task) if task.child.is_judge() => "judging",
            Task::Attempt(_) => "agents",
            Task::Check(CheckTask { subject: Subject::Base, .. }) => "checking the base",
            Task::Check(CheckTask { subject: Subject::Stack { .. }, .. }) => "checking stacks",
            Task::Check(_) => "checking patches",
            Task::Measure(_) => "measuring",
            Task::Inspect => "looking at the checkout",
            _ => "merging and landing",
        }
        .into()
    }

    fn explain(run: &SwarmRun, ledger: &[Entry], account: &mut Explanation) {
        let (swarm, mut evidence) = (&run.work, HashMap::<ChildId, Evidence>::new());
        let mut last_of_the_stack = None;
        for entry in ledger {
            let task = entry.event.step().and_then(|step| run.step(step)).map(|step| &step.task);
            account.happened.extend(happening(swarm, &entry.event, task).map(|text| line(text, [entry.seq])));
            match (&entry.event, task) {
                (Event::StepEnded { .. } | Event::StepRequeued { outcome: Outcome::Attempted(_), .. }, Some(task)) => {
                    let mut tested = |child| evidence.entry(child).or_default().tests.push(entry.seq);
                    match task {
                        Task::Check(CheckTask { subject: Subject::Attempt(child), .. }) => tested(*child),
                        Task::Measure(task) => task.entrants.iter().for_each(|entrant| tested(entrant.child)),
                        Task::Stack(_) | Task::Check(CheckTask { subject: Subject::Stack { .. }, .. }) => {
                            last_of_the_stack = Some(entry.seq)
                        }
                        Task::Attempt(task) => evidence.entry(task.child).or_default().agent.push(entry.seq),
                        _ => {}
                    }
                }
                (Event::Judged { child, verdict, .. }, _) => {
                    let (Some(attempt), own) = (swarm.attempt(*child), evidence.entry(*child).or_default()) else {
                        continue;
                    };
                    let was_stacked = attempt.broke.is_some()
                        || matches!(verdict, Verdict::Accepted | Verdict::Conflict | Verdict::Duplicate);
                    own.tests.extend(last_of_the_stack.filter(|_| was_stacked));
                    own.tests.sort_unstable();
                    account.verdicts.extend(verdict_of(swarm, attempt, own, entry.seq));
                }
                _ => {}
            }
        }
        for (task, Recalled { id, text }) in &swarm.plan.recalled {
            let task = task.map_or(String::new(), |task| format!(" for the task {}", swarm.plan.task(task).name));
            account.happened.push(line(
                format!("agents{task} were given the note {id} from memory: {text}"),
                ledger.first().map(|it| it.seq),
            ));
        }
        count_money(swarm, &evidence, ledger, account);
        if let Some(first) = ledger.first().filter(|_| {
            swarm.plan.checks(&[]).is_empty() && swarm.plan.tasks.is_empty() && swarm.head != swarm.plan.base
        }) {
            account.not_recorded.push(line("whether what landed works: the run had no check", [first.seq]));
        }
    }
}

fn happening(swarm: &Swarm, event: &Event, task: Option<&Task>) -> Option<String> {
    Some(match (event, task) {
        (Event::WaveStarted { task: Some(task), .. }, _) => {
            format!("{event}, for the task {}", swarm.plan.task(*task).name)
        }
        (Event::WaveStarted { .. } | Event::ClockSetBack { .. }, _) => event.to_string(),
        (Event::TaskGivenUp { task, reason }, _) => {
            format!("the task {} gave up: {reason}", swarm.plan.task(*task).name)
        }
        (Event::LimitReached { limit }, _) => format!("its {limit} limit left no room for another agent"),
        (Event::StepRequeued { outcome: Outcome::Attempted(result), not_before, .. }, Some(Task::Attempt(task))) => {
            let error = result.refusal()?;
            format!(
                "{} was turned away, to wait until {}: {}",
                task.child,
                error.retry_at.max(*not_before)?,
                headline(&error.message, 200)
            )
        }
        (Event::StepEnded { outcome, .. }, Some(task)) => match (task, outcome) {
            (Task::Check(task), Outcome::Checked(report)) if !matches!(task.subject, Subject::Attempt(_)) => {
                match report.failure() {
                    Some(ran) => format!("on {}, {ran}", task.subject),
                    None if report.checks.is_empty() => return None,
                    None => format!("{} passed {}", task.subject, count(report.checks.len(), "check")),
                }
            }
            (Task::Attempt(task), _) if task.child.is_judge() => {
                match swarm.waves[task.child.wave as usize - 1].judges_order() {
                    Some(order) => {
                        format!("the judge ranked {}", list(&order.iter().map(ToString::to_string).collect::<Vec<_>>()))
                    }
                    None => format!("{} gave no ranking", task.child),
                }
            }
            (Task::Measure(task), Outcome::Measured(it)) => {
                format!("it took {} to {task}", count(it.samples_taken, "sample"))
            }
            (Task::Land(task), Outcome::Landed) => format!("the branch moved to {}", task.to.short()),
            (_, Outcome::Inspected(paths)) if !paths.is_empty() => {
                format!("the checkout was found changed: {}", list(paths))
            }
            _ => return None,
        },
        _ => return None,
    })
}

/// A test runner often ends on a stack frame or a timing, which say nothing.
fn complaint(output: &str) -> Option<&str> {
    let is_frame = |line: &str| line.trim_start().starts_with("at ");
    let is_telling = |line: &str| ["fail", "error"].iter().any(|word| line.to_lowercase().contains(word));
    output.lines().rfind(|line| is_telling(line) && !is_frame(line)).or_else(|| last_line(output))
}

fn verdict_of(swarm: &Swarm, attempt: &Attempt, evidence: &Evidence, judged: u32) -> Vec<Line> {
    let (report, id) = (AttemptReport::of(swarm, attempt), attempt.id());
    let Some((verdict, reason)) = &attempt.judgement else { return Vec::new() };
    let runner = (swarm.plan.runners.len() > 1 || attempt.task.role == Role::ByHand).then_some(report.runner);
    let whose: String =
        report.task.map(|task| format!(" for {task}")).into_iter().chain(runner.map(|it| format!(" ({it})"))).collect();
    let cited = evidence.agent.iter().chain(&evidence.tests).copied().chain([judged]);
    let mut lines = vec![line(format!("{id}{whose} {verdict}: {reason}"), cited)];
    let last_words = attempt.failed_check().and_then(|ran| complaint(&ran.output));
    lines.extend(
        last_words.map(|words| {
            line(format!("{id}: the check said: {}", headline(words, 200)), evidence.tests.last().copied())
        }),
    );
    for (what, remarks) in
        [("is flagged: it", &report.flags), ("claims, unchecked:", &report.claims), ("has a note:", &report.notes)]
    {
        lines.extend(
            remarks
                .iter()
                .map(|remark| line(format!("{id} {what} {}", headline(remark, 200)), evidence.agent.last().copied())),
        );
    }
    lines
}

fn count_money(swarm: &Swarm, evidence: &HashMap<ChildId, Evidence>, ledger: &[Entry], account: &mut Explanation) {
    let events = |attempts: &[&Attempt]| -> Vec<u32> {
        let mut events: Vec<u32> =
            attempts.iter().filter_map(|it| evidence.get(&it.id())).flat_map(|it| it.agent.clone()).collect();
        events.sort_unstable();
        events
    };
    let all = || swarm.waves.iter().flat_map(|wave| wave.agents()).filter(|it| it.task.role != Role::ByHand);
    let mut sum =
        |name: &str, is_counted: &dyn Fn(&Attempt) -> bool| {
            let attempts: Vec<_> = all().filter(|it| it.spend.known.is_some() && is_counted(it)).collect();
            let cost = RunnerReport::of(String::new(), &attempts).cost_usd;
            account.money.extend(cost.map(|cost| {
                line(format!("{} {name} ({})", Usd(cost), count(attempts.len(), "agent")), events(&attempts))
            }));
        };
    sum("in all", &|_| true);
    sum("of that estimated from tokens", &|it| it.result.as_ref().is_some_and(|result| result.cost_is_estimated));
    for verdict in Verdict::ALL {
        sum(&format!("on attempts that ended {verdict}"), &|it| it.verdict() == Some(*verdict));
    }
    sum("on judging", &|it| it.id().is_judge());
    for report in RunnerReport::all(swarm).iter().filter(|_| swarm.plan.runners.len() > 1) {
        sum(&format!("on {}", report.runner), &|it| {
            !it.id().is_judge() && swarm.plan.runner(&it.task).to_string() == report.runner
        });
    }
    let is_unknown = |it: &&Attempt| {
        it.spend.assumed > 0.0 || (it.spend.known.is_none() && it.result.as_ref().is_some_and(|it| !it.was_free()))
    };
    let unknown: Vec<_> = all().filter(is_unknown).collect();
    if !unknown.is_empty() {
        let ids: Vec<String> = unknown.iter().map(|it| it.id().to_string()).collect();
        account.not_recorded.push(line(format!("the cost of {}: none was reported", list(&ids)), events(&unknown)));
    }
    if let Some((cap, left)) = swarm.budget.max_cost.zip(swarm.budget.remaining()) {
        if swarm.budget.assumed > 0.0 {
            account.money.push(line(
                format!("{} of reservations is charged for agents that reported no cost", Usd(swarm.budget.assumed)),
                events(&unknown),
            ));
        }
        account
            .money
            .push(line(format!("{} of the cap of {cap} is left", Usd(left)), ledger.last().map(|last| last.seq)));
    }
}
