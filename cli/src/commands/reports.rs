//! Writes the report files of a pipeline or a comparison.

use std::fs::{self, OpenOptions};
use std::io::Write;
use std::path::{Path, PathBuf};

use covey_orchestrator::service::pipeline::PipelineWatch;
use covey_orchestrator::{Error, Result};
use covey_pipelines::gate::report::GateReport;
use covey_pipelines::pipeline::report::PipelineReport;

use crate::args::pipeline::ReportArgs;
use crate::view::ci::CiSystem;
use crate::view::{junit, markdown};

pub struct Reports {
    junit: Option<PathBuf>,
    markdown: Option<PathBuf>,
}

fn write(path: &Path, appends: bool, text: &str) -> Result<()> {
    let written = fs::create_dir_all(path.parent().unwrap_or(path)).and_then(|()| {
        let mut file = OpenOptions::new().create(true).write(true).append(appends).truncate(!appends).open(path)?;
        file.write_all(text.as_bytes())
    });
    written.map_err(|error| {
        Error::bad_input(
            format!("cannot write {}: {error}", path.display()),
            "give the path of a file that you can write",
        )
    })
}

impl Reports {
    /// Finds a bad path before the work, and leaves no file that a snapshot would take for the user's.
    pub fn prepare(args: &ReportArgs) -> Result<Self> {
        for path in args.junit.iter().chain(&args.markdown) {
            let is_new = fs::symlink_metadata(path).is_err();
            write(path, true, "")?;
            if is_new {
                fs::remove_file(path)?;
            }
        }
        Ok(Self { junit: args.junit.clone(), markdown: args.markdown.clone() })
    }

    /// With a `system`, its own summary gets the Markdown too.
    pub fn write_pipeline(
        &self,
        watch: &PipelineWatch,
        report: &PipelineReport,
        system: Option<CiSystem>,
    ) -> Result<()> {
        self.write(|| junit::pipeline(report, |step| watch.log_end(step.node)), || markdown::pipeline(report), system)
    }

    pub fn write_gate(&self, report: &GateReport, strict: bool, system: CiSystem) -> Result<()> {
        self.write(|| junit::gate(report, strict), || markdown::gate(&report.name, report), Some(system))
    }

    fn write(&self, junit: impl Fn() -> String, markdown: impl Fn() -> String, system: Option<CiSystem>) -> Result<()> {
        self.junit.iter().try_for_each(|path| write(path, false, &junit()))?;
        self.markdown.iter().try_for_each(|path| write(path, false, &markdown()))?;
        system.and_then(CiSystem::summary_file).iter().try_for_each(|path| write(path, true, &markdown()))
    }
}
