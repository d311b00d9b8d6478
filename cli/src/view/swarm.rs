//! A swarm's banner, report and list.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use console::style;
use covey_orchestrator::service::swarm::{AttemptArtifact, ExportReport};
use covey_pipelines::gate::metric::Direction;
use covey_pipelines::job::command::shown;
use covey_pipelines::run::RunState;
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::Verdict;
use covey_pipelines::swarm::backlog::TaskState;
use covey_pipelines::swarm::plan::Mode;
use covey_pipelines::swarm::report::{AttemptReport, SwarmReport, SwarmSummary};
use covey_pipelines::text::{count, headline};
use covey_pipelines::units::Size;

use super::safe::safe;
use super::table::{Cell, next_steps, table};
use super::{UNKNOWN, ago, duration, money, tone};

fn command(script: &str) -> String {
    headline(&shown(script.trim()).replace('\n', " ↵ "), 100)
}

pub fn banner(run: &SwarmRun) -> String {
    let plan = &run.work.plan;
    let runners: Vec<String> = plan.runners.iter().map(ToString::to_string).collect();
    let (budget, each) = (&run.work.budget, count(plan.runs as usize, "attempt"));
    let (label, waves) = match plan.max_waves {
        _ if !plan.tasks.is_empty() => (
            "tasks",
            format!("{} in waves of {each}, {} at once", plan.tasks.len(), count(plan.parallel as usize, "agent")),
        ),
        1 => ("waves", format!("1 wave of {each}")),
        most => ("waves", format!("up to {} of {each}", count(most as usize, "wave"))),
    };
    let mut lines = vec![
        ("spec", plan.spec.clone()),
        ("agent", runners.join(", ")),
        (label, format!("{waves}, from {}", plan.base.short())),
    ];
    lines.extend(plan.judge.iter().map(|judge| ("judge", judge.to_string())));
    if plan.reducer.mode() == Mode::Readonly {
        lines.push((
            "mode",
            plan.quorum
                .map_or("readonly, collecting findings".into(), |it| format!("readonly, a vote with a quorum of {it}")),
        ));
    }
    lines.extend(plan.setup.iter().map(|setup| ("setup", command(setup))));
    lines.extend(plan.validate.iter().map(|check| ("check", command(check))));
    lines.extend(plan.fitness.iter().map(|it| {
        (
            "score",
            format!(
                "{} {} by {}: {}",
                if it.direction == Direction::Min { "lower" } else { "raise" },
                it.metric,
                it.margin,
                command(&it.command)
            ),
        )
    }));
    let recalled = Some(plan.recalled.len()).filter(|notes| *notes > 0);
    lines.extend(
        recalled.map(|notes| ("given", format!("{} from memory, which `covey explain` shows", count(notes, "note")))),
    );
    lines.extend(plan.locks.iter().map(|lock| ("lock", lock.to_string())));
    lines.extend(plan.shared.iter().map(|shared| ("share", shared.folder.display().to_string())));
    lines.extend(budget.max_cost.map(|cap| ("cap", format!("{} of {cap} is left", money(budget.remaining())))));
    lines.extend(
        budget
            .deadline
            .map(|time| time.to_string())
            .or(plan.max_time.map(|time| format!("{time} after it starts")))
            .map(|it| ("until", it)),
    );
    lines.extend(plan.notes.iter().map(|note| ("note", note.clone())));
    let lines =
        lines.iter().map(|(label, value)| format!("\n  {:5}  {}", style(label).for_stderr().dim(), safe(value)));
    format!("Swarm {}{}", style(&run.id).for_stderr().bold(), lines.collect::<String>())
}

/// `phase` says what an attempt without a verdict is doing.
pub fn report<'a>(report: &SwarmReport, phase: impl Fn(&AttemptReport) -> Option<(&'a str, String)>) -> String {
    let run = &report.summary;
    let places: HashMap<&str, usize> = report.tasks.iter().map(|task| task.id.as_str()).zip(0..).collect();
    let mut waves: Vec<_> = report.waves.iter().collect();
    waves.sort_by_key(|wave| wave.task.as_deref().map(|task| places[task]));
    let attempts = || waves.iter().flat_map(|wave| &wave.attempts);
    let mut last_task = None;
    let rows = attempts().map(|attempt| {
        let task = attempt.task.as_ref().filter(|task| last_task.replace(*task) != Some(*task));
        let decided = attempt.verdict.map(|verdict| (verdict.as_str(), attempt.reason.clone().unwrap_or_default()));
        let (word, mut reason) = decided.or_else(|| phase(attempt)).unwrap_or(("undecided", String::new()));
        if let Some(summary) = attempt.summary.as_ref().filter(|_| attempt.verdict == Some(Verdict::Accepted)) {
            reason = format!("{reason}: {}", headline(summary, 100));
        }
        let lines = attempt.lines_added.zip(attempt.lines_removed);
        [
            task.cloned().unwrap_or_default().into(),
            attempt.id.into(),
            if report.runners.len() > 1 { attempt.runner.as_str() } else { "" }.into(),
            Cell::toned(word),
            lines.map_or(String::new(), |(added, removed)| format!("+{added} -{removed}")).into(),
            attempt.duration_ms.map_or(UNKNOWN.into(), |millis| duration(Duration::from_millis(millis))).into(),
            money(attempt.cost_usd).into(),
            reason.into(),
        ]
    });
    let mut text = table(["TASK", "ATTEMPT", "RUNNER", "VERDICT", "LINES", "TIME", "COST", "REASON"], rows);
    text += &super::standings::sections(report);

    let mut remarks: Vec<String> =
        run.notes.iter().map(|note| format!("{} {}", style("note:").dim(), safe(note))).collect();
    remarks.extend(remarks_on(attempts().chain(report.waves.iter().filter_map(|wave| wave.judge.as_ref()))));
    if !remarks.is_empty() {
        text += &format!("\n{}\n", remarks.join("\n"));
    }

    let reason = run.stop_reason.as_ref().map_or(String::new(), |reason| format!(": {}", safe(reason)));
    text += &format!("\nSwarm {} {}{reason}\n", style(&run.id).bold(), tone(run.state.as_str()).apply_to(run.state));
    text += &format!("{} of {} accepted", run.accepted_count, count(run.attempt_count, "attempt"));
    if run.head != run.base {
        text += &format!(", on the branch {}", style(&run.branch).bold());
    }
    text += &format!(". Cost: {}.", cost(run));
    if let Some(cap) = run.max_cost_usd {
        text += &format!(" {} of the cap of {} is left.", money(run.remaining_usd), money(Some(cap)));
    }
    text.push('\n');
    text.trim_start().to_owned() + &next_steps(&suggestions(report))
}

/// Each once, with the attempts that it is true of.
fn remarks_on<'a>(attempts: impl Iterator<Item = &'a AttemptReport>) -> Vec<String> {
    let mut remarks = BTreeMap::<(&str, &String), Vec<String>>::new();
    for attempt in attempts {
        for (label, items) in [("flag:", &attempt.flags), ("note:", &attempt.notes), ("claim:", &attempt.claims)] {
            items.iter().for_each(|item| remarks.entry((label, item)).or_default().push(attempt.id.to_string()));
        }
    }
    let line = |((label, item), ids): ((&str, &String), Vec<String>)| {
        let label = if label == "flag:" { style(label).yellow() } else { style(label).dim() };
        format!("{label} {}: {}", covey_pipelines::text::list(&ids), safe(&headline(item, 300)))
    };
    remarks.into_iter().map(line).collect()
}

pub fn detached(report: &SwarmReport) -> String {
    let run = &report.summary;
    let state = if run.state.is_open() { "is left to run in the background" } else { "has already ended" };
    format!("Swarm {} {state}.\n{}", style(&run.id).bold(), next_steps(&suggestions(report)))
}

fn cost(run: &SwarmSummary) -> String {
    match (run.cost_usd, run.attempts_without_cost) {
        (None, _) => "unknown".into(),
        (known, 0) => money(known),
        (known, missing) => format!("{}, and {} of unknown cost", money(known), count(missing, "attempt")),
    }
}

fn suggestions(report: &SwarmReport) -> Vec<(String, &'static str)> {
    let (run, mut steps) = (&report.summary, Vec::new());
    let command = |verb: &str| format!("covey swarm {verb} {}", run.id);
    if run.state.is_open() {
        steps.push((command("status") + " --watch", "follow it"));
        steps.push((command("stop"), "stop it and keep its work"));
        return steps;
    }
    if run.resumable {
        steps.push((
            command("resume"),
            if run.state == RunState::Failed { "go on, once that is put right" } else { "go on with it" },
        ));
    }
    if run.head != run.base {
        steps.push((command("diff"), "read what landed"));
        steps.push((command("apply"), "bring it into your files"));
        steps.push((command("export"), "make a branch of each patch"));
        let mut attempts = report.waves.iter().flat_map(|wave| &wave.attempts);
        if let Some(attempt) = attempts.rfind(|it| it.verdict == Some(Verdict::FailedChecks)) {
            steps.push((format!("{} --child-id {}", command("logs"), attempt.id), "see what its checks printed"));
        }
    } else if report.answer.is_some() || !report.findings.is_empty() {
        steps.push((command("status") + " --json", "have it as JSON"));
    } else if let Some(attempt) = report
        .waves
        .last()
        .and_then(|wave| wave.attempts.iter().max_by_key(|it| (it.commit.is_some(), std::cmp::Reverse(it.id))))
    {
        steps.push((format!("{} --child-id {}", command("logs"), attempt.id), "see what an attempt printed"));
        steps.extend(
            attempt
                .commit
                .as_ref()
                .map(|_| (format!("{} --child-id {}", command("diff"), attempt.id), "read its patch")),
        );
    } else {
        steps.push((command("logs"), "see what was printed"));
    }
    let attempts = report.waves.iter().flat_map(|wave| &wave.attempts);
    let has_given_up =
        |name: &String| report.tasks.iter().any(|task| task.id == *name && task.state == TaskState::GaveUp);
    let is_near_miss = |it: &&AttemptReport| it.commit.is_some() && it.task.as_ref().is_some_and(has_given_up);
    if let Some(attempt) = attempts.rev().find(is_near_miss) {
        steps.push((format!("{} --child-id {} --message TEXT", command("retry"), attempt.id), "nudge a near miss"));
    }
    steps.push((format!("covey explain {}", run.id), "see why, and what it took"));
    steps
}

pub fn exported(report: &ExportReport) -> String {
    let made = report.branches.iter().map(|branch| format!("{} {}\n", style("exported:").green(), safe(branch)));
    let refused =
        report.refused.iter().map(|it| format!("{} {}: {}\n", style("refused:").red(), safe(&it.id), safe(&it.reason)));
    let text: String = made.chain(refused).collect();
    let remote = safe(report.remote.as_deref().unwrap_or("REMOTE"));
    let pushes: Vec<_> = report
        .branches
        .iter()
        .map(|branch| (format!("git push -u {remote} {branch}"), "then open a pull request"))
        .collect();
    if pushes.is_empty() { text } else { text + &next_steps(&pushes) }
}

pub fn artifacts(files: &[AttemptArtifact]) -> String {
    let rows = files.iter().map(|it| [it.attempt.into(), Size(it.file.size).into(), (&it.file.path).into()]);
    if files.is_empty() {
        "No artifacts. `--keep GLOB` saves an attempt's outputs.\n".into()
    } else {
        table(["ATTEMPT", "SIZE", "PATH"], rows)
    }
}

pub fn list(runs: &[SwarmSummary]) -> String {
    if runs.is_empty() {
        return "No swarms. Start one with `covey swarm start`, or try `covey demo`. `--all` lists every project's.\n"
            .into();
    }
    let rows = runs.iter().map(|run| {
        [
            (&run.id).into(),
            Cell::toned(run.state.as_str()),
            ago(run.created_at).into(),
            run.wave_count.into(),
            format!("{}/{}", run.accepted_count, run.attempt_count).into(),
            super::known_cost(run.cost_usd, run.attempts_without_cost).into(),
            (&run.spec).into(),
        ]
    });
    table(["RUN", "STATE", "STARTED", "WAVES", "ACCEPTED", "COST", "SPEC"], rows)
}
