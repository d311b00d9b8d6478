use std::path::PathBuf;

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{} was written by a newer covey (format {found}; this one reads up to {known})", path.display())]
    TooNew { path: PathBuf, found: usize, known: usize },
    #[error("cannot open the store {}: {why}", path.display())]
    Open { path: PathBuf, why: String },
    #[error("there is no job {0}")]
    NoSuchJob(covey_pipelines::ids::JobId),
    #[error("the store failed: {0}")]
    Sql(#[from] rusqlite::Error),
}
