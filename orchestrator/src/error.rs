//! Errors as users get them: what went wrong, what to do next, and which kind of trouble it is.

use covey_pipelines::word_enum;
use covey_queue::StoreError;

pub type Result<T, E = Error> = std::result::Result<T, E>;

word_enum! {
    pub enum ErrorKind {
        Failed = "failed",
        BadInput = "bad_input",
        NotFound = "not_found",
        Config = "config",
        Unavailable = "unavailable",
        Bug = "bug",
        /// Whoever read our output has stopped, which is no failure.
        ClosedPipe = "closed_pipe",
    }
}

#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    pub hint: Option<String>,
    pub(crate) store: Option<StoreTrouble>,
}

/// The failures of the store that covey acts on, beyond reporting them.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum StoreTrouble {
    NotAlone,
    Unreachable,
    Denied,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string(), hint: None, store: None }
    }

    pub fn bad_input(message: impl ToString, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::BadInput, message).hint(hint)
    }

    pub fn not_found(message: impl ToString, hint: impl Into<String>) -> Self {
        Self::new(ErrorKind::NotFound, message).hint(hint)
    }

    pub fn hint(self, hint: impl Into<String>) -> Self {
        Self { hint: Some(hint.into()), ..self }
    }
}

pub(crate) const UPDATE_COVEY: &str = "update covey, or if that has been done, start this process again";
pub(crate) const CREATE_THE_DATABASE: &str =
    "correct its name in the URL, or on its server run `createdb --owner USER --encoding UTF8 DATABASE`";
const CHECK_HOME: &str = "check that covey's home is writable and its disk has room, or choose another with --home";

impl From<covey_queue::Error> for Error {
    fn from(error: covey_queue::Error) -> Self {
        match error {
            covey_queue::Error::NoSuchJob(_) => Self::not_found(error, "`covey job list` shows the jobs"),
            covey_queue::Error::NotAlone => {
                Self { store: Some(StoreTrouble::NotAlone), ..Self::new(ErrorKind::Bug, error) }
            }
            covey_queue::Error::Store(error) => error.into(),
        }
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let (store, hint) = match &error {
            StoreError::TooNew { .. } => (None, UPDATE_COVEY),
            StoreError::Unreachable { .. } => {
                (Some(StoreTrouble::Unreachable), "check that PostgreSQL is up, and that storage.url names it")
            }
            // It may be in the middle of being restored.
            StoreError::NoDatabase { .. } => (Some(StoreTrouble::Unreachable), CREATE_THE_DATABASE),
            StoreError::Password { .. } => (
                Some(StoreTrouble::Denied),
                "put the right user and password in its URL, as in postgres://USER:PASSWORD@HOST/DATABASE",
            ),
            StoreError::Denied { .. } => (
                Some(StoreTrouble::Denied),
                "check that the user in its URL exists, owns the database, and is let in by pg_hba.conf",
            ),
            StoreError::Occupied { .. } => {
                return Self::bad_input(error, "name a new database, or if this one was migrated to, set storage.url");
            }
            StoreError::Copy { .. } => (None, "nothing was copied, and the source is as it was"),
            StoreError::Refused { .. } => (None, "PostgreSQL's log says more"),
            StoreError::Open { place, .. } if place.contains("://") => {
                (None, "docs/deployment.md explains storage.url")
            }
            _ => (None, CHECK_HOME),
        };
        Self { store, ..Self::new(ErrorKind::Unavailable, error).hint(hint) }
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        match error.kind() {
            std::io::ErrorKind::BrokenPipe => Self::new(ErrorKind::ClosedPipe, error),
            _ => Self::new(ErrorKind::Unavailable, error).hint(CHECK_HOME),
        }
    }
}

impl From<covey_git::Error> for Error {
    fn from(error: covey_git::Error) -> Self {
        use covey_git::Error::*;
        match error {
            Io(error) => error.into(),
            NoGit | OldGit(_) => Self::bad_input(error, "install git 2.38 or later"),
            RepositoryGone(_) => Self::not_found(error, "move the repository back, or start a new run"),
            Command { .. } => Self::bad_input(error, "correct what git reports, and try again"),
            ReadOnly(_) => Self::new(ErrorKind::Failed, error).hint("make it writable, and apply again"),
            _ => Self::new(ErrorKind::Unavailable, error),
        }
    }
}

impl From<covey_install::Error> for Error {
    fn from(error: covey_install::Error) -> Self {
        use covey_install::Error::*;
        match error {
            Io(error) => error.into(),
            NoManager(_) => {
                Self::new(ErrorKind::Unavailable, error).hint("`covey daemon start` runs the daemon without one")
            }
            NoProgram(_) => Self::new(ErrorKind::Config, error).hint("install it, or update from a release manifest"),
            NoBranch(_) => Self::not_found(error, "correct update.branch"),
            NoBinary { .. } => Self::not_found(error, "set update.git instead, to build from source"),
            Download { .. } => Self::new(ErrorKind::Unavailable, error).hint("nothing was changed; try again"),
            Untrusted(_) => Self::new(ErrorKind::Failed, error)
                .hint("nothing was changed; check update.manifest and update.public_key with the publisher"),
            NotReplaceable { .. } => Self::new(ErrorKind::Failed, error)
                .hint("update it the way that it was installed, or move it to a folder of yours"),
            Unfit(_) => Self::bad_input(error, "rename or move it, and install again"),
            Command { .. } => Self::new(ErrorKind::Unavailable, error).hint("correct what it reports, and try again"),
        }
    }
}
