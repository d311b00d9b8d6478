//! Opening, migrating and transactions.

use std::fs::OpenOptions;
use std::ops::Deref;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use covey_pipelines::units::Timestamp;
use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags, Params, Row, TransactionBehavior};
use rusqlite_migration::{M, Migrations};

use crate::{Error, Result};

const MIGRATIONS: &[M] = &[M::up(include_str!("../migrations/1-queue.sql"))];
/// With the pauses in `wait_for_the_lock`, about a minute.
const LOCK_TRIES: i32 = 30_000;

pub struct Store(Connection);

/// A consistent view of the store.
pub struct Reader<'a>(&'a Connection);

/// A transaction that holds the store's write lock.
pub struct Writer<'a>(Reader<'a>);

/// A stretch of a list: by time, and by the position where the last page ended.
#[derive(Clone, Copy, Debug)]
pub struct Window {
    pub limit: u32,
    pub past: Option<i64>,
    /// Inclusive.
    pub after: Option<Timestamp>,
    /// Exclusive.
    pub before: Option<Timestamp>,
}

impl Window {
    pub fn first(limit: u32) -> Self {
        Self { limit, past: None, after: None, before: None }
    }

    pub(crate) fn times(&self) -> (i64, i64) {
        (self.after.map_or(i64::MIN, |time| time.0), self.before.map_or(i64::MAX, |time| time.0))
    }
}

impl Store {
    /// Opens the store for writing, creating or migrating it. Its folder must exist.
    pub fn open(path: &Path) -> Result<Self> {
        let open = || -> Result<Result<Self>, Box<dyn std::error::Error>> {
            let private = |path: &Path| OpenOptions::new().append(true).create(true).mode(0o600).open(path);
            // Neither the switch to WAL nor a migration is safe beside another.
            let lock = private(&path.with_added_extension("lock"))?;
            lock.lock()?;
            // SQLite gives its other files the mode of this one. Opening it when it exists would drop
            // the locks of this process's other connections.
            if !path.exists() {
                private(path)?;
            }
            let mut connection = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
            let found = version(&connection)?;
            if found > MIGRATIONS.len() {
                return Ok(Err(too_new(path, found)));
            }
            connection
                .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY;")?;
            if found < MIGRATIONS.len() {
                Migrations::from_slice(MIGRATIONS).to_latest(&mut connection).map_err(|error| match error {
                    rusqlite_migration::Error::RusqliteError { err, .. } => err.to_string(),
                    other => other.to_string(),
                })?;
            }
            Ok(Ok(Self(connection)))
        };
        open().map_err(|why| cannot_open(path, why))?
    }

    /// Opens the store without creating or changing it. One that does not exist reads as empty.
    pub fn open_read_only(path: &Path) -> Result<Self> {
        if path.try_exists().map_err(|why| cannot_open(path, why))? {
            let connection = connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY).map_err(|why| cannot_open(path, why))?;
            match version(&connection).map_err(|why| cannot_open(path, why))? {
                0 => {}
                found if found > MIGRATIONS.len() => return Err(too_new(path, found)),
                _ => return Ok(Self(connection)),
            }
        }
        let mut empty = Connection::open_in_memory()?;
        Migrations::from_slice(MIGRATIONS).to_latest(&mut empty).map_err(|why| cannot_open(path, why))?;
        Ok(Self(empty))
    }

    pub fn read<T, E: From<Error>>(&mut self, look: impl FnOnce(&Reader) -> Result<T, E>) -> Result<T, E> {
        let transaction = self.0.transaction().map_err(Error::Sql)?;
        look(&Reader(&transaction))
    }

    /// When this returns `Ok`, all that `change` did is on disk. Otherwise none of it is.
    pub fn write<T, E: From<Error>>(&mut self, change: impl FnOnce(&Writer) -> Result<T, E>) -> Result<T, E> {
        let transaction = self.0.transaction_with_behavior(TransactionBehavior::Immediate).map_err(Error::Sql)?;
        let value = change(&Writer(Reader(&transaction)))?;
        transaction.commit().map_err(Error::Sql)?;
        Ok(value)
    }
}

fn connect(path: &Path, mode: OpenFlags) -> rusqlite::Result<Connection> {
    let mut connection = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
    connection.busy_handler(Some(wait_for_the_lock))?;
    connection.set_prepared_statement_cache_capacity(128);
    // Otherwise a statement that could use a partial index is planned again for each value bound to it.
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
    Ok(connection)
}

/// SQLite's own pauses grow to 100 ms, which a busy worker's commits would always fill.
fn wait_for_the_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(100 * (tries as u64 + 1).min(20)));
    tries < LOCK_TRIES
}

fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.query_one("PRAGMA user_version", [], |row| row.get::<_, u32>(0)).map(|version| version as usize)
}

fn too_new(path: &Path, found: usize) -> Error {
    Error::TooNew { path: path.to_owned(), found, known: MIGRATIONS.len() }
}

fn cannot_open(path: &Path, why: impl ToString) -> Error {
    Error::Open { path: path.to_owned(), why: why.to_string() }
}

impl Reader<'_> {
    /// Stops reading after `limit` rows. A bound `LIMIT` would have SQLite plan the query anew each time.
    pub(crate) fn first<T>(
        &self,
        limit: u32,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        Ok(self.0.prepare_cached(sql)?.query_map(params, read)?.take(limit as usize).collect::<Result<_, _>>()?)
    }

    pub(crate) fn all<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.first(u32::MAX, sql, params, read)
    }

    pub(crate) fn one<T>(
        &self,
        sql: &str,
        params: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.first(1, sql, params, read)?.pop())
    }
}

impl Writer<'_> {
    /// Returns how many rows changed.
    pub(crate) fn run(&self, sql: &str, params: impl Params) -> Result<usize> {
        Ok(self.0.0.prepare_cached(sql)?.execute(params)?)
    }

    /// Returns the new row's number.
    pub(crate) fn insert(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.0.0.prepare_cached(sql)?.insert(params)?)
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Reader<'a> {
        &self.0
    }
}
