//! Markdown reports.

use covey_pipelines::gate::report::GateReport;
use covey_pipelines::pipeline::report::PipelineReport;

use super::pipeline::{notable, remarks, tally, time};
use super::safe::safe;

fn text(text: &str) -> String {
    let escaped = |c: char| "\\`*_[]<>|&~$#!@:".contains(c).then_some('\\').into_iter().chain([c]);
    safe(text).chars().flat_map(escaped).collect()
}

fn table<const N: usize>(headings: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let line = |cells: [String; N]| format!("| {} |\n", cells.join(" | "));
    let rows: String = rows.map(|row| line(row.map(|cell| text(&cell)))).collect();
    let headings = headings.map(|heading| heading[..1].to_owned() + &heading[1..].to_lowercase());
    if rows.is_empty() { rows } else { format!("{}{}|\n{rows}\n", line(headings), "|---".repeat(N)) }
}

pub fn pipeline(report: &PipelineReport) -> String {
    let rows = notable(report).map(|step| [step.name.clone(), step.state.to_string(), time(step), remarks(step)]);
    let gates = report.steps.iter().filter_map(|step| Some(gate(&step.name, step.gate.as_ref()?)));
    let (run, name) = (&report.summary.run, text(&report.summary.name));
    let steps = table(["STEP", "STATE", "TIME", "NOTE"], rows);
    format!("## {name}: {}\n\nRun `{}`: {}.\n\n{steps}{}", run.state, run.id, tally(report), gates.collect::<String>())
}

pub fn gate(name: &str, report: &GateReport) -> String {
    let metrics = table(super::gate::HEADINGS, report.metrics.iter().map(super::gate::row));
    let findings: String =
        super::gate::findings(report).iter().map(|finding| format!("**{}**\n\n", text(finding.trim()))).collect();
    let (candidate, baseline) = (report.candidate.short(), report.baseline.short());
    format!("### {}: {}\n\n`{candidate}` against `{baseline}`.\n\n{metrics}{findings}", text(name), report.verdict)
}
