//! Scripted swarms, and a typed view of their reports.

use std::path::PathBuf;

use serde::Deserialize;

use super::{Cmd, TestEnv};

pub const FIRST: &str = "wave-01-run-01";
pub const SECOND: &str = "wave-01-run-02";

/// `set -e` turns a script's own assertions into a `failed` verdict.
const PRELUDE: &str = r#"set -e
echo "$COVEY_SWARM_CHILD_ID" >> "$SYNC/starts"
echo "$PWD" >> "$SYNC/sandboxes"
N=$COVEY_SWARM_INDEX WAVE=$COVEY_SWARM_WAVE
"#;

impl TestEnv {
    /// `swarm start --json` in which every attempt runs `script`, with `$N` and `$WAVE` set.
    pub fn swarm_of(&self, script: &str) -> Cmd {
        self.covey("swarm start --json").script(&format!("{PRELUDE}{script}"))
    }

    /// One attempt for each script.
    pub fn swarm(&self, scripts: &[&str]) -> Cmd {
        self.waves(&[scripts])
    }

    /// One list of scripts for each wave. An attempt with no script changes nothing.
    pub fn waves(&self, waves: &[&[&str]]) -> Cmd {
        let mut cases = String::new();
        for (wave, scripts) in (1..).zip(waves) {
            for (index, script) in (1..).zip(*scripts) {
                cases += &format!("{wave}.{index})\n{script}\n;;\n");
            }
        }
        self.swarm_of(&format!("case $WAVE.$N in\n{cases}esac")).words(&format!("--runs {}", waves[0].len()))
    }

    /// The id of every attempt that was started, sorted, repeats included.
    pub fn starts(&self) -> Vec<String> {
        let mut ids = self.recorded("starts");
        ids.sort();
        ids
    }

    /// Where each attempt ran, in order of starting.
    pub fn sandboxes(&self) -> Vec<PathBuf> {
        self.recorded("sandboxes").into_iter().map(PathBuf::from).collect()
    }

    #[track_caller]
    pub fn status(&self) -> Run {
        self.covey("swarm status").data()
    }

    #[track_caller]
    pub fn diff_of(&self, child: &str) -> String {
        self.covey("swarm diff --child-id").arg(child).exits(0).text()
    }

    #[track_caller]
    pub fn log_of(&self, child: &str) -> Vec<u8> {
        self.covey("swarm logs --child-id").arg(child).exits(0).stdout
    }

    /// The paths that the result branch changes.
    #[track_caller]
    pub fn landed(&self, run: &Run) -> Vec<String> {
        assert_eq!(self.rev(&run.branch), run.head, "the branch is not at the reported head");
        self.changed(&run.base, &run.head)
    }
}

impl Cmd {
    pub fn check(self, command: &str) -> Self {
        self.arg("--validate").arg(command)
    }

    pub fn setup(self, command: &str) -> Self {
        self.arg("--setup").arg(command)
    }

    #[track_caller]
    pub fn succeeds(self) -> Run {
        let run: Run = self.data();
        assert_eq!(run.state, "succeeded", "{run:#?}");
        run
    }

    #[track_caller]
    pub fn fails(self) -> Run {
        let run: Run = self.json().exits(1).data();
        assert_eq!(run.state, "failed", "{run:#?}");
        run
    }
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Run {
    pub id: String,
    pub state: String,
    pub stop_reason: Option<String>,
    pub base: String,
    pub head: String,
    pub branch: String,
    pub cost_usd: Option<f64>,
    pub notes: Vec<String>,
    pub waves: Vec<Wave>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Wave {
    pub number: u32,
    pub attempts: Vec<Attempt>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Attempt {
    pub id: String,
    pub verdict: Option<String>,
    pub reason: Option<String>,
    pub commit: Option<String>,
    pub files: Vec<String>,
    pub summary: Option<String>,
    pub tokens: Option<u64>,
    pub cost_usd: Option<f64>,
    pub exit_code: Option<i32>,
    pub checks: Vec<Check>,
    pub flags: Vec<String>,
    pub notes: Vec<String>,
    pub claims: Vec<String>,
}

#[derive(Debug, PartialEq, Deserialize)]
pub struct Check {
    pub command: String,
    pub passed: bool,
}

impl Run {
    pub fn attempts(&self) -> impl Iterator<Item = &Attempt> {
        self.waves.iter().flat_map(|wave| &wave.attempts)
    }

    /// An attempt of the first wave, counted from 1 as in its id.
    #[track_caller]
    pub fn attempt(&self, number: usize) -> &Attempt {
        &self.waves[0].attempts[number - 1]
    }

    /// Asserts every verdict, wave after wave. `undecided` stands for null.
    #[track_caller]
    pub fn assert_verdicts(&self, expected: &[&str]) {
        let verdicts: Vec<_> = self.attempts().map(Attempt::verdict).collect();
        assert_eq!(verdicts, expected, "{self:#?}");
    }
}

impl Attempt {
    pub fn verdict(&self) -> &str {
        self.verdict.as_deref().unwrap_or("undecided")
    }

    pub fn reason(&self) -> &str {
        self.reason.as_deref().unwrap_or_default()
    }
}
