//! A swarm's banner, report and list.

use std::time::Duration;

use console::style;
use covey_pipelines::run::RunState;
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::Verdict;
use covey_pipelines::swarm::report::{AttemptReport, SwarmReport, SwarmSummary};
use covey_pipelines::text::{count, headline};

use super::safe::safe;
use super::table::{Cell, next_steps, table};
use super::{UNKNOWN, ago, duration, money, tone};

pub fn banner(run: &SwarmRun) -> String {
    let plan = &run.work.plan;
    let runners: Vec<String> = plan.runners.iter().map(ToString::to_string).collect();
    let waves = if plan.is_continuous() {
        format!("up to {}", count(plan.max_waves as usize, "wave"))
    } else {
        "1 wave".into()
    };
    let mut lines = vec![
        ("spec", plan.spec.clone()),
        ("agent", runners.join(", ")),
        ("waves", format!("{waves} of {}, from {}", count(plan.runs as usize, "attempt"), plan.base.short())),
    ];
    lines.extend(plan.setup.iter().map(|setup| ("setup", headline(setup, 100))));
    lines.extend(plan.validate.iter().map(|check| ("check", headline(check, 100))));
    lines.extend(plan.notes.iter().map(|note| ("note", note.clone())));
    let lines =
        lines.iter().map(|(label, value)| format!("\n  {:5}  {}", style(label).for_stderr().dim(), safe(value)));
    format!("Swarm {}{}", style(&run.id).for_stderr().bold(), lines.collect::<String>())
}

/// `phase` says what an attempt without a verdict is doing.
pub fn report(report: &SwarmReport, phase: impl Fn(&AttemptReport) -> Option<(&'static str, String)>) -> String {
    let run = &report.summary;
    let attempts = || report.waves.iter().flat_map(|wave| &wave.attempts);
    let rows = attempts().map(|attempt| {
        let decided = attempt.verdict.map(|verdict| (verdict.as_str(), attempt.reason.clone().unwrap_or_default()));
        let (word, mut reason) = decided.or_else(|| phase(attempt)).unwrap_or(("undecided", String::new()));
        if let Some(summary) = attempt.summary.as_ref().filter(|_| attempt.verdict == Some(Verdict::Accepted)) {
            reason = format!("{reason}: {}", headline(summary, 100));
        }
        let lines = attempt.lines_added.zip(attempt.lines_removed);
        [
            attempt.id.into(),
            Cell::toned(word),
            lines.map_or(String::new(), |(added, removed)| format!("+{added} -{removed}")).into(),
            attempt.duration_ms.map_or(UNKNOWN.into(), |millis| duration(Duration::from_millis(millis))).into(),
            money(attempt.cost_usd).into(),
            reason.into(),
        ]
    });
    let mut text = table(["ATTEMPT", "VERDICT", "LINES", "TIME", "COST", "REASON"], rows);

    let mut remarks: Vec<String> =
        run.notes.iter().map(|note| format!("{} {}", style("note:").dim(), safe(note))).collect();
    for attempt in attempts() {
        let mut remark = |label: console::StyledObject<&str>, items: &[String]| {
            remarks.extend(items.iter().map(|item| format!("{label} {}: {}", attempt.id, safe(&headline(item, 300)))));
        };
        remark(style("flag:").yellow(), &attempt.flags);
        remark(style("note:").dim(), &attempt.notes);
        remark(style("claim:").dim(), &attempt.claims);
    }
    if !remarks.is_empty() {
        text += &format!("\n{}\n", remarks.join("\n"));
    }

    let reason = run.stop_reason.as_ref().map_or(String::new(), |reason| format!(": {}", safe(reason)));
    text += &format!("\nSwarm {} {}{reason}\n", style(&run.id).bold(), tone(run.state.as_str()).apply_to(run.state));
    text += &format!("{} of {} accepted", run.accepted_count, count(run.attempt_count, "attempt"));
    if run.head != run.base {
        text += &format!(", on the branch {}", style(&run.branch).bold());
    }
    text += &format!(". Cost: {}.\n", cost(run));
    text.trim_start().to_owned() + &next_steps(&suggestions(report))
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
    steps
}

pub fn list(runs: &[SwarmSummary]) -> String {
    if runs.is_empty() {
        return "No swarms. Start one with `covey swarm start`, or try `covey demo`.\n".into();
    }
    let rows = runs.iter().map(|run| {
        [
            (&run.id).into(),
            Cell::toned(run.state.as_str()),
            ago(run.created_at).into(),
            run.wave_count.into(),
            format!("{}/{}", run.accepted_count, run.attempt_count).into(),
            (money(run.cost_usd) + if run.cost_usd.is_some() && run.attempts_without_cost > 0 { "+" } else { "" })
                .into(),
            (&run.spec).into(),
        ]
    });
    table(["RUN", "STATE", "STARTED", "WAVES", "ACCEPTED", "COST", "SPEC"], rows)
}
