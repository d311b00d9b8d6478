pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A `place` is a path, or a URL without its password.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{place} was written by a newer covey (format {found}; this one reads up to {known})")]
    TooNew { place: String, found: usize, known: usize },
    #[error("cannot open the store {place}: {why}")]
    Open { place: String, why: String },
    /// The same call may work later. A commit that fails so may still have taken effect.
    #[error("cannot reach the store {place}: {why}")]
    Unreachable { place: String, why: String },
    #[error("the store {place} denies access: {why}")]
    Denied { place: String, why: String },
    /// It is wrong, or was not given.
    #[error("the store {place} denies access: {why}")]
    Password { place: String, why: String },
    #[error("cannot open the store {place}: {why}")]
    NoDatabase { place: String, why: String },
    #[error("the store failed: {0}")]
    Sql(#[from] rusqlite::Error),
    #[error("the store {place} failed: {why}")]
    Refused { place: String, why: String },
    #[error("{place} is not empty: {table} has rows")]
    Occupied { place: String, table: String },
    #[error("cannot copy {table}: {why}")]
    Copy { table: String, why: String },
    #[error("the store holds a value that covey cannot read: {0}")]
    Value(String),
}

impl Error {
    pub fn value(why: impl ToString) -> Self {
        Self::Value(why.to_string())
    }
}
