//! Results to stdout, progress and refusals to stderr, and the one place that picks exit codes.

use std::io::{self, BufWriter, IsTerminal, Write};
use std::process::ExitCode;
use std::time::Instant;

use console::style;
use covey_orchestrator::envelope::{Envelope, Refusal};
use covey_orchestrator::service::paging::{Page, Pagination};
use covey_orchestrator::{Error, ErrorKind, Result, StopSignal};
use serde::Serialize;

use crate::view::safe::{Escaping, safe};

#[derive(Clone, Copy, PartialEq)]
pub struct Exit(u8);

impl Exit {
    pub const DONE: Exit = Exit(0);
    pub const FAILED: Exit = Exit(1);
    pub const BAD_INPUT: Exit = Exit(2);

    pub fn of_a_script(code: i32) -> Self {
        Exit(u8::try_from(code).unwrap_or(1))
    }

    pub fn of(succeeded: bool) -> Self {
        if succeeded { Exit::DONE } else { Exit::FAILED }
    }
}

impl From<ErrorKind> for Exit {
    fn from(kind: ErrorKind) -> Self {
        match kind {
            ErrorKind::ClosedPipe => Exit::DONE,
            ErrorKind::Failed => Exit::FAILED,
            ErrorKind::BadInput => Exit::BAD_INPUT,
            ErrorKind::NotFound => Exit(3),
            ErrorKind::Config => Exit(4),
            ErrorKind::Unavailable => Exit(5),
            ErrorKind::Bug => Exit(70),
        }
    }
}

impl From<StopSignal> for Exit {
    fn from(signal: StopSignal) -> Self {
        Exit::of_a_script(128 + signal.number())
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        exit.0.into()
    }
}

pub struct Output {
    pub json: bool,
    command: String,
    started: Instant,
}

/// One line on stderr, which may be closed.
pub fn progress(line: &str) {
    let _ = io::stderr().write_all(format!("{line}\n").as_bytes());
}

pub fn warn(message: &str) {
    progress(&format!("{} {}", style("warning:").for_stderr().yellow().bold(), safe(message)));
}

/// Stdout for other people's bytes: exact in a pipe, and without power over a terminal.
pub fn passthrough() -> Box<dyn Write> {
    let stdout = BufWriter::with_capacity(1 << 16, io::stdout().lock());
    if io::stdout().is_terminal() { Box::new(Escaping::new(stdout)) } else { Box::new(stdout) }
}

impl Output {
    pub fn new(json: bool, command: String) -> Self {
        Self { json, command, started: Instant::now() }
    }

    pub fn command(&self) -> &str {
        &self.command
    }

    /// Prints `data`, or for people `text`, and returns `exit`.
    pub fn result<T: Serialize>(&self, exit: Exit, data: &T, text: impl FnOnce() -> String) -> Result<Exit> {
        self.print(exit, data, None, text)
    }

    pub fn page<T: Serialize>(&self, page: &Page<T>, text: impl FnOnce(&[T]) -> String) -> Result<Exit> {
        let exit = self.print(Exit::DONE, &page.rows, Some(&page.pagination), || text(&page.rows))?;
        if let Some(cursor) = page.pagination.next_cursor.as_ref().filter(|_| !self.json) {
            progress(&format!("There is more: add --cursor {cursor}"));
        }
        Ok(exit)
    }

    fn print<T: Serialize>(
        &self,
        exit: Exit,
        data: &T,
        pagination: Option<&Pagination>,
        text: impl FnOnce() -> String,
    ) -> Result<Exit> {
        let printed = if self.json {
            let envelope = Envelope::new(exit == Exit::DONE, &self.command, data, pagination, self.started);
            serde_json::to_string(&envelope).map_err(|error| Error::new(ErrorKind::Bug, error))? + "\n"
        } else {
            text()
        };
        match io::stdout().write_all(printed.as_bytes()).and_then(|()| io::stdout().flush()) {
            // The work's own exit code stands, whether or not anyone read the result. After a hangup nobody can.
            Err(error) if error.kind() != io::ErrorKind::BrokenPipe && exit != StopSignal::Hangup.into() => {
                Err(Error::new(ErrorKind::Unavailable, format!("cannot print the result: {error}")))
            }
            _ => Ok(exit),
        }
    }

    pub fn refuse(&self, error: &Error) -> Exit {
        if error.kind == ErrorKind::ClosedPipe {
            return error.kind.into();
        }
        if self.json {
            progress(&serde_json::to_string(&Refusal::new(&self.command, error)).unwrap_or_default());
        } else {
            let message: Vec<String> = error.message.lines().map(safe).collect();
            progress(&format!("{} {}", style("error:").for_stderr().red().bold(), message.join("\n    ")));
            if let Some(hint) = &error.hint {
                progress(&format!("{} {}", style("hint:").for_stderr().cyan().bold(), safe(hint)));
            }
        }
        error.kind.into()
    }
}
