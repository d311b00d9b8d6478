//! What each CI system reads in a log.

use std::env;
use std::path::PathBuf;

use console::style;
use covey_pipelines::gate::report::{GateReport, GateVerdict};

use super::safe::safe;

#[derive(Clone, Copy, PartialEq)]
pub enum CiSystem {
    Plain,
    GitHub,
    GitLab,
}

/// The lines around one step's log.
pub struct Fence {
    pub opening: String,
    pub closing: String,
}

fn github_text(text: &str) -> String {
    safe(text).replace('%', "%25")
}

impl CiSystem {
    pub fn here() -> Self {
        let is_true = |name| env::var_os(name).is_some_and(|value| value == "true");
        // Inside a step, the output is that step's log, which the outer run shows.
        match () {
            () if env::var_os("COVEY_STEP_NAME").is_some() => CiSystem::Plain,
            () if is_true("GITHUB_ACTIONS") => CiSystem::GitHub,
            () if is_true("GITLAB_CI") => CiSystem::GitLab,
            () => CiSystem::Plain,
        }
    }

    pub fn summary_file(self) -> Option<PathBuf> {
        env::var_os("GITHUB_STEP_SUMMARY")
            .filter(|path| self == CiSystem::GitHub && !path.is_empty())
            .map(PathBuf::from)
    }

    pub fn fence(self, name: &str) -> Fence {
        // A log cannot end its own fence, since it cannot guess this.
        let token = format!("{:032x}", fastrand::u128(..));
        let now = covey_orchestrator::now().since(std::time::UNIX_EPOCH.into()).as_secs();
        let (opening, closing) = match self {
            CiSystem::Plain => {
                (format!("{}\n", style(format!("==> {} <==", safe(name))).for_stderr().bold()), String::new())
            }
            CiSystem::GitHub => (
                format!("::group::{}\n::stop-commands::{token}\n", github_text(name)),
                format!("::{token}::\n::endgroup::\n"),
            ),
            CiSystem::GitLab => (
                format!("\x1b[0Ksection_start:{now}:{token}\r\x1b[0K{}\n", safe(name)),
                format!("\x1b[0Ksection_end:{now}:{token}\r\x1b[0K\n"),
            ),
        };
        Fence { opening, closing }
    }

    pub fn annotation(self, is_error: bool, title: &str, message: &str) -> Option<String> {
        (self == CiSystem::GitHub).then(|| {
            let title = github_text(title).replace(':', "%3A").replace(',', "%2C");
            format!("::{} title={title}::{}", if is_error { "error" } else { "warning" }, github_text(message))
        })
    }

    pub fn gate_annotation(self, title: &str, report: &GateReport, is_allowed: bool) -> Option<String> {
        let findings = (report.verdict != GateVerdict::Pass).then(|| super::gate::findings(report).join(" "))?;
        self.annotation(!is_allowed, title, &findings)
    }
}
