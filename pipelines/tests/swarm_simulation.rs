//! Drives swarms through random schedules, with stops, faults and late or repeated outcomes.
//!
//! A commit's name lists the patches in it, so that the checks can be decided from the name alone.

use std::collections::HashSet;
use std::sync::Arc;

use covey_pipelines::event::{Entry, Event};
use covey_pipelines::ids::{CommitId, RunId, StepId, TreeId};
use covey_pipelines::run::{Input, RunState};
use covey_pipelines::step::{Exit, Outcome, StepState, Task};
use covey_pipelines::swarm::plan::{Reducer, Runner, SwarmPlan};
use covey_pipelines::swarm::tasks::*;
use covey_pipelines::swarm::{SwarmRun, Verdict};
use covey_pipelines::units::{Span, Timestamp};
use fastrand::Rng;

fn plan(rng: &mut Rng) -> SwarmPlan {
    SwarmPlan {
        checkout: "/project".into(),
        repository: "/project/.git".into(),
        origin: CommitId::new("base"),
        base: CommitId::new("base"),
        spec: "program.md".into(),
        runs: rng.u32(1..9),
        parallel: 8,
        max_waves: rng.u32(1..5),
        patience: rng.u32(1..3),
        preflight: rng.bool(),
        runners: vec![Runner::Command { argv: vec!["agent".into()] }],
        validate: vec!["check".into()],
        setup: None,
        secrets: Vec::new(),
        carried: Vec::new(),
        carry: Default::default(),
        python_paths: Vec::new(),
        cache: None,
        protect: Default::default(),
        search_space: Default::default(),
        timeout: Span::seconds(1),
        validate_timeout: Span::seconds(1),
        reducer: if rng.u8(..4) == 0 { Reducer::Best } else { Reducer::Merge },
        notes: Vec::new(),
    }
}

/// A patch marked `!` fails alone, and `<` and `>` fail together.
fn passes(commit: &CommitId) -> bool {
    let has = |mark| commit.as_str().contains(mark);
    !(has('!') || has('<') && has('>'))
}

fn outcome(task: &Task, stopping: bool, rng: &mut Rng) -> Outcome {
    let named = |name: String| (CommitId::new(&name), TreeId::new(name));
    match task {
        _ if rng.u8(..20) == 0 => Outcome::Fault("a fault".into()),
        Task::Attempt(task) => {
            let (commit, tree) =
                named(format!("{} {}{}", task.base, task.child, ["!", "<", ">", "=", ".", "."][rng.usize(..6)]));
            let patch = Patch {
                commit,
                tree,
                files: vec!["a".into()],
                lines_added: rng.u64(..9),
                lines_removed: 0,
                tests_lost: vec![],
            };
            let exit = if stopping && rng.bool() { Exit::Cancelled } else { Exit::Code((rng.u8(..8) == 0).into()) };
            Outcome::Attempted(Box::new(AttemptResult {
                patch: (rng.u8(..8) > 0).then_some(patch),
                ..AttemptResult::empty(exit)
            }))
        }
        _ if stopping && rng.bool() => Outcome::Withdrawn,
        Task::Check(task) => {
            let ran = Ran {
                command: "check".into(),
                exit: Exit::Code((!passes(&task.commit)).into()),
                output: String::new(),
            };
            Outcome::Checked(CheckReport { setup: None, checks: vec![ran] })
        }
        Task::Stack(task) => {
            // Two patches of a wave that are marked `=` conflict.
            let mut added = String::new();
            let mut merge = |pick: &Pick| {
                let patch = &pick.commit.as_str()[task.base.as_str().len()..];
                if patch.contains('=') && added.contains('=') {
                    return MergeResult::Conflict { files: vec!["a".into()] };
                }
                added += patch;
                let (commit, tree) = named(format!("{}{added}", task.base));
                MergeResult::Merged { commit, tree }
            };
            Outcome::Stacked(task.picks.iter().map(|pick| Merge { child: pick.child, result: merge(pick) }).collect())
        }
        Task::Land(_) => Outcome::Landed,
        Task::Job | Task::Node(_) => unreachable!("a swarm queues only its own tasks"),
    }
}

fn simulate(seed: u64) -> (SwarmRun, Vec<Entry>) {
    let mut rng = Rng::with_seed(seed);
    let mut run = SwarmRun::new(RunId::new("run"), Timestamp(0), Arc::new(plan(&mut rng)));
    let (mut ledger, mut delivered): (Vec<Entry>, Vec<Input>) = (Vec::new(), Vec::new());
    for now in 0..10_000 {
        if !run.has_work_left() {
            return (run, ledger);
        }
        let open: Vec<StepId> = run.steps().filter(|(_, step)| step.state.is_open()).map(|(id, _)| id).collect();
        let input = match rng.u8(..40) {
            _ if run.state != RunState::Running => Input::Start,
            0 => Input::Stop { reason: "asked".into() },
            // As after a crash.
            1 => Input::Start,
            2..5 if !delivered.is_empty() => {
                let repeated = delivered[rng.usize(..delivered.len())].clone();
                assert_eq!(run.advance(Timestamp(now), repeated), [], "seed {seed}");
                continue;
            }
            _ => {
                let id = open[rng.usize(..open.len())];
                let step = run.step(id).unwrap();
                if step.state == StepState::Queued {
                    Input::Claimed { step: id }
                } else {
                    let outcome = outcome(&step.task, run.stopping.is_some(), &mut rng);
                    delivered.push(Input::Ended { step: id, tries: step.tries, outcome });
                    delivered[delivered.len() - 1].clone()
                }
            }
        };
        ledger.extend(run.advance(Timestamp(now), input));
    }
    panic!("seed {seed} never ends");
}

#[test]
fn only_checked_stacks_land_and_every_attempt_gets_one_verdict() {
    let mut verdicts = HashSet::new();
    for seed in 0..1500 {
        let (run, ledger) = simulate(seed);
        let mut replayed = SwarmRun::new(run.id.clone(), run.created_at, run.work.plan.clone());
        let (mut checked, mut judged) = (HashSet::new(), HashSet::new());
        for entry in &ledger {
            let stored = serde_json::from_str(&serde_json::to_string(&entry.event).unwrap()).unwrap();
            replayed.apply(&Entry { event: stored, ..entry.clone() });
            match &entry.event {
                Event::StepEnded { step, outcome: Outcome::Checked(report) } if report.failure().is_none() => {
                    if let Task::Check(CheckTask { commit, subject: Subject::Stack { .. } }) =
                        &run.step(*step).unwrap().task
                    {
                        checked.insert(commit.clone());
                    }
                }
                Event::StepQueued { task: Task::Land(land), .. } => assert!(checked.contains(&land.to), "seed {seed}"),
                Event::Judged { child, verdict, .. } => {
                    assert!(judged.insert(*child), "seed {seed}: {child} is judged twice");
                    let has_landed = replayed.work.head.as_str().contains(&child.to_string());
                    assert_eq!(has_landed, *verdict == Verdict::Accepted, "seed {seed}: {child}");
                    verdicts.insert(*verdict);
                }
                _ => {}
            }
        }
        assert_eq!(replayed, run, "seed {seed}");
        assert_eq!(judged.len(), run.work.attempts().count(), "seed {seed}");
        assert_eq!(run.state == RunState::Succeeded, run.work.head != run.work.plan.base, "seed {seed}");
    }
    assert_eq!(verdicts.len(), 8, "the schedules reach only {verdicts:?}");
}
