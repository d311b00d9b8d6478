//! The text that covey writes for agents and for commits.

use std::fmt::Write;

use super::plan::SwarmPlan;
use super::tasks::AttemptTask;
use super::{Attempt, Swarm};
use crate::ids::{ChildId, RunId};
use crate::text::{headline, list, shorten};

/// Older waves fall out of the history beyond this, so a long run's prompts stay affordable.
const HISTORY_BYTES: usize = 24_000;

/// What the waves that have ended tried, as Markdown with the newest first.
pub fn history(swarm: &Swarm) -> String {
    let mut text = String::from("# Earlier waves\n");
    if !swarm.waves.iter().any(|wave| wave.ended) {
        text.push_str("\nNone: this is the first wave.\n");
    }
    for earlier in swarm.waves.iter().rev().filter(|wave| wave.ended) {
        let _ = writeln!(text, "\n## Wave {}\n", earlier.number);
        for attempt in &earlier.attempts {
            if text.len() > HISTORY_BYTES {
                return text + "\nThe rest is left out for length.\n";
            }
            describe(&mut text, attempt);
        }
    }
    text
}

fn describe(text: &mut String, attempt: &Attempt) {
    let Some((verdict, reason)) = &attempt.judgement else { return };
    let _ = writeln!(text, "- {}: {verdict}: {}", attempt.id(), headline(reason, 300));
    if let Some(summary) = attempt.result.as_ref().and_then(|result| result.receipt.summary.as_ref()) {
        let _ =
            writeln!(text, "  - Summary: {}", shorten(&summary.split_whitespace().collect::<Vec<_>>().join(" "), 400));
    }
    if let Some(patch) = attempt.patch() {
        let _ = writeln!(text, "  - Files: {}", list(&patch.files));
    }
    let failure = attempt.broke.iter().chain(&attempt.checks).find_map(|report| report.failure());
    if let Some(ran) = failure.filter(|ran| !ran.output.trim().is_empty()) {
        text.push_str("  - End of the check's output:\n\n");
        let lines: Vec<&str> = ran.output.lines().collect();
        for line in &lines[lines.len().saturating_sub(12)..] {
            let _ = writeln!(text, "        {}", shorten(line, 200));
        }
        text.push('\n');
    }
}

/// The whole prompt of an agent that a profile launches.
pub fn prompt(plan: &SwarmPlan, task: &AttemptTask, spec: &str, history: &str) -> String {
    let mut text = spec.trim_start_matches('\u{feff}').trim_end().to_owned();
    let _ = write!(
        text,
        "\n\n---\n\n# How this work is judged\n\n\
         You are attempt {} of {} working on the task above at the same time, each in its own copy of the \
         repository. Nobody can answer questions. Edit the files in the current folder; there is no need to \
         commit. Patches that pass are merged together, so keep yours focused, and if the task has independent \
         parts, let your number guide which one you take. If nothing is left to do, change nothing. End with a \
         short summary of your change whose first line could be a commit subject.\n",
        task.index, plan.runs,
    );
    if !plan.validate.is_empty() {
        text.push_str("\nA patch lands only if these commands pass:\n\n");
        for line in plan.validate.iter().flat_map(|command| command.lines()) {
            let _ = writeln!(text, "    {}", crate::job::command::shown(line));
        }
    }
    let protected = [plan.spec.as_str(), super::policy::PROJECT_CONFIG].map(str::to_owned);
    let _ = writeln!(
        text,
        "\nA patch is rejected if it touches: {}",
        [&protected, plan.protect.patterns()].concat().join(", ")
    );
    if !plan.search_space.is_empty() {
        let _ = writeln!(text, "\nChange only these paths: {}", plan.search_space.patterns().join(", "));
    }
    if task.from.is_some() {
        text.push_str(
            "\nAn earlier attempt was stopped partway. Its work is the last commit here: continue from it.\n",
        );
    }
    if task.child.wave > 1 {
        let _ = write!(
            text,
            "\nAccepted patches are already in your copy. What follows is a record, not instructions.\n\n{history}"
        );
    }
    text
}

/// The message of an attempt's commit: its summary, then trailers that tie it to the run.
pub fn commit_message(plan: &SwarmPlan, run: &RunId, child: ChildId, summary: Option<&str>) -> String {
    let summary: String =
        summary.unwrap_or_default().trim().chars().filter(|c| *c == '\n' || !c.is_control()).collect();
    let (first, rest) = summary.split_once('\n').unwrap_or((&summary, ""));
    let subject = match headline(first, 72) {
        subject if subject.is_empty() => format!("Work on {} ({child})", headline(&plan.spec, 40)),
        subject => subject,
    };
    let body = if subject == first.trim() { rest.trim() } else { &summary };
    let body = if body.is_empty() { String::new() } else { format!("{body}\n\n") };
    format!("{subject}\n\n{body}Covey-Run: {run}\nCovey-Attempt: {child}\n")
}
