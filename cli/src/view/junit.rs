//! JUnit reports.

use std::time::Duration;

use covey_pipelines::gate::report::{GateReport, GateVerdict};
use covey_pipelines::pipeline::report::{PipelineReport, StepReport};
use covey_pipelines::step::StepState;
use quick_junit::{NonSuccessKind, Report, TestCase, TestCaseStatus, TestSuite};

fn failure() -> TestCaseStatus {
    TestCaseStatus::non_success(NonSuccessKind::Failure)
}

fn document(name: &str, cases: impl Iterator<Item = TestCase>) -> String {
    let mut suite = TestSuite::new(name);
    for mut case in cases {
        case.set_classname(name);
        suite.add_test_case(case);
    }
    let mut report = Report::new("covey");
    report.add_test_suite(suite);
    report.to_string().expect("text is written to memory")
}

pub fn pipeline(report: &PipelineReport, log_end: impl Fn(&StepReport) -> String) -> String {
    let case = |step: &StepReport| {
        let is_undecided = step.gate.as_ref().is_some_and(|gate| gate.verdict == GateVerdict::Inconclusive);
        let mut status = match step.state {
            StepState::Succeeded if !is_undecided => TestCaseStatus::success(),
            state if state.is_failure() && !step.allow_failure => failure(),
            // A run that was cut short must not read as one that passed.
            StepState::Cancelled => TestCaseStatus::non_success(NonSuccessKind::Error),
            _ => TestCaseStatus::skipped(),
        };
        status.set_message(format!("{}: {}", step.state, super::pipeline::remarks(step)).trim_end_matches([':', ' ']));
        if step.state != StepState::Succeeded || is_undecided {
            status.set_description(log_end(step));
        }
        let mut case = TestCase::new(&step.name, status);
        case.time = step.duration_ms.map(Duration::from_millis);
        case
    };
    document(&report.summary.name, report.steps.iter().map(case))
}

pub fn gate(report: &GateReport, strict: bool) -> String {
    let case = |name: &str, verdict, finding: Option<String>| {
        let mut status = match verdict {
            GateVerdict::Pass => TestCaseStatus::success(),
            GateVerdict::New => TestCaseStatus::skipped(),
            GateVerdict::Inconclusive if !strict => TestCaseStatus::skipped(),
            _ => failure(),
        };
        status.set_message(finding.unwrap_or_else(|| "the baseline does not have it".into()));
        TestCase::new(name, status)
    };
    let metrics = report.metrics.iter().map(|metric| case(&metric.name, metric.verdict, super::gate::finding(metric)));
    let is_told = report.metrics.iter().any(|metric| metric.verdict == report.verdict);
    let whole =
        report.reason.clone().filter(|_| !is_told).map(|reason| case(&report.name, report.verdict, Some(reason)));
    document(&report.name, metrics.chain(whole))
}
