//! A comparison, and the history of comparisons.

use console::{Term, style};
use covey_measure::history::{Series, plot};
use covey_pipelines::gate::metric::Direction;
use covey_pipelines::gate::report::{GateReport, GateVerdict, MetricReport};
use covey_pipelines::text::count;
use covey_pipelines::units::Size;

use super::safe::safe;
use super::table::{Cell, table};
use super::{UNKNOWN, tone};

pub const HEADINGS: [&str; 8] =
    ["METRIC", "VERDICT", "BASELINE", "CANDIDATE", "CHANGE", "INTERVAL", "ALLOWED", "PAIRS"];

fn change(ratio: Option<f64>) -> String {
    ratio.map_or(UNKNOWN.into(), |ratio| format!("{:+.1}%", (ratio - 1.0) * 100.0))
}

fn interval(low: Option<f64>, high: Option<f64>) -> String {
    if low.or(high).is_none() { UNKNOWN.into() } else { format!("{} to {}", change(low), change(high)) }
}

/// Four digits that matter.
fn number(value: f64) -> String {
    let decimals = if value.fract() == 0.0 { 0.0 } else { (3.0 - value.abs().log10().floor()).clamp(0.0, 12.0) };
    format!("{value:.*}", decimals as usize)
}

fn value(value: Option<f64>, unit: Option<&str>) -> String {
    match (value, unit) {
        (None, _) => UNKNOWN.into(),
        (Some(bytes), Some("B")) => Size(bytes as u64).to_string(),
        (Some(seconds), Some("s")) if seconds < 1e-6 => format!("{} ns", number(seconds * 1e9)),
        (Some(seconds), Some("s")) if seconds < 1e-3 => format!("{} µs", number(seconds * 1e6)),
        (Some(seconds), Some("s")) if seconds < 1.0 => format!("{} ms", number(seconds * 1e3)),
        (Some(value), Some(unit)) => format!("{} {unit}", number(value)),
        (Some(value), None) => number(value),
    }
}

/// The cells under `HEADINGS`.
pub fn row(metric: &MetricReport) -> [String; 8] {
    let unit = metric.unit.as_deref();
    [
        metric.name.clone(),
        metric.verdict.to_string(),
        value(metric.baseline, unit),
        value(metric.candidate, unit),
        change(metric.ratio),
        interval(metric.low, metric.high),
        format!("{}{}", if metric.direction == Direction::Min { '+' } else { '-' }, metric.threshold),
        metric.samples.to_string(),
    ]
}

/// A sentence for a metric that did not pass.
pub fn finding(metric: &MetricReport) -> Option<String> {
    let (name, pairs) = (&metric.name, count(metric.samples as usize, "pair"));
    Some(match metric.verdict {
        GateVerdict::Pass | GateVerdict::New => return None,
        GateVerdict::Failed => {
            format!("{name} failed: {}.", metric.reason.as_deref().unwrap_or("it could not be measured"))
        }
        GateVerdict::Regression => format!(
            "{name} is a regression: {} ({}), past the threshold of {}.",
            change(metric.ratio),
            interval(metric.low, metric.high),
            metric.threshold
        ),
        GateVerdict::Inconclusive => {
            let seen = match metric.detectable {
                Some(share) => format!("{pairs} could only show a worsening of {:.1}% or more", share * 100.0),
                None => format!("{pairs} cannot show a change"),
            };
            let needed = match metric.samples_needed {
                Some(needed) => format!("About {} would decide it", count(needed as usize, "pair")),
                None => "Allow more samples and time, or a wider threshold".into(),
            };
            format!("{name} is inconclusive: {seen}. {needed}.")
        }
    })
}

pub fn findings(report: &GateReport) -> Vec<String> {
    let by_metric: Vec<String> = report.metrics.iter().filter_map(finding).collect();
    if by_metric.is_empty() { report.reason.iter().cloned().collect() } else { by_metric }
}

/// What a command printed follows a bar, so that no CI system takes it for an order.
fn quoted(finding: &str) -> String {
    finding.lines().map(safe).collect::<Vec<_>>().join("\n  | ") + "\n"
}

pub fn report(report: &GateReport) -> String {
    let cells = |metric: &MetricReport| {
        let mut cells = row(metric).map(Cell::from);
        cells[1] = Cell::toned(metric.verdict.as_str());
        cells
    };
    let findings: String = findings(report).iter().map(|finding| quoted(finding)).collect();
    format!(
        "{}{findings}Verdict: {}, for {} against {}.\n",
        table(HEADINGS, report.metrics.iter().map(cells)),
        tone(report.verdict.as_str()).bold().apply_to(report.verdict),
        report.candidate.short(),
        report.baseline.short(),
    )
}

pub fn history(all: &[Series]) -> String {
    let width = Term::stdout().size_checked().map_or(80, |(_, width)| usize::from(width));
    let one = |series: &Series| {
        let mut text =
            format!("{}\n{}", style(safe(&format!("{}: {}", series.name, series.metric))).bold(), plot(series, width));
        let steps = series.points.iter().filter(|point| !point.branch).count();
        text += &format!(
            "Total {} ({}) over {}.\n",
            change(series.total),
            interval(series.low, series.high),
            count(steps, "comparison")
        );
        if series.gaps > 0 {
            text += &format!("It has {}, and what changed there is not in the total.\n", count(series.gaps, "gap"));
        }
        if series.drift {
            text +=
                &format!("{} the total is past the threshold of {}.\n", style("drift:").red().bold(), series.threshold);
        }
        text
    };
    if all.is_empty() {
        "No comparison of a commit is recorded here.\n".into()
    } else {
        all.iter().map(one).collect::<Vec<_>>().join("\n")
    }
}
