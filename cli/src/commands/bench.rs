//! `covey bench`.

use std::sync::Arc;

use covey_orchestrator::Result;
use covey_orchestrator::service::Service;

use super::reports::Reports;
use crate::args::pipeline::BenchCommand;
use crate::output::{self, Exit, Output};
use crate::view;
use crate::view::ci::CiSystem;
use crate::view::safe::safe;

pub fn run(command: BenchCommand, service: &Service, output: &Output) -> Result<Exit> {
    match command {
        BenchCommand::Compare { reports, options } => {
            let (plan, reports, is_quiet) = (options.plan()?, Reports::prepare(&reports)?, output.json);
            let tell = move |line: &str| {
                if !is_quiet {
                    output::progress(&safe(line));
                }
            };
            let report = match service.compare(&plan, Arc::new(tell))? {
                Ok(report) => report,
                Err(signal) => return Ok(signal.into()),
            };
            let (passed, system) = (report.passes(plan.strict), CiSystem::here());
            if let Some(annotation) = system.gate_annotation(&report.name, &report, passed).filter(|_| !is_quiet) {
                output::progress(&annotation);
            }
            let written = reports.write_gate(&report, plan.strict, system);
            let exit = output.result(Exit::of(passed), &report, || view::gate::report(&report))?;
            written.map(|()| exit)
        }
        BenchCommand::History { name, history_ref, page } => {
            output.page(&service.history(name.as_deref(), history_ref.as_deref(), &page)?, view::gate::history)
        }
    }
}
