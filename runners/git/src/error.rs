use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("git is not installed, or is not on PATH")]
    NoGit,
    #[error("{0} is too old: covey needs git 2.38 or later")]
    OldGit(String),
    #[error("the repository {} no longer exists", .0.display())]
    RepositoryGone(PathBuf),
    #[error("git {subcommand} failed: {message}")]
    Command { subcommand: String, message: String },
    #[error(
        "the branch {branch} is checked out in {place}, so covey cannot advance it; switch to another branch there"
    )]
    BranchCheckedOut { branch: String, place: String },
    #[error("the branch {branch} is not where covey left it; rename or delete it")]
    BranchMoved { branch: String },
    #[error("cannot write the branch {branch}: {why}")]
    BranchUnwritable { branch: String, why: String },
    #[error("the folder {} is not writable, so no file was changed", .0.display())]
    ReadOnly(PathBuf),
    #[error("covey's record of the sandbox's files is damaged")]
    ManifestLost,
    #[error("covey's object store: {}", .0.message())]
    Store(#[from] git2::Error),
    #[error(transparent)]
    Io(#[from] std::io::Error),
}
