//! Opening and migrating a file.

use std::fs::File;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::time::Duration;

use rusqlite::config::DbConfig;
use rusqlite::{Connection, OpenFlags};

use crate::older::as_temporary;
use crate::{Error, Result, Schema};

/// With the pauses in `wait_for_the_lock`, about a minute.
const LOCK_TRIES: i32 = 30_000;

pub(crate) fn open(path: &Path, schema: &Schema) -> Result<Connection> {
    let private = |path: &Path| File::options().append(true).create(true).mode(0o600).open(path);
    // Neither the switch to WAL nor a migration is safe beside another.
    let lock = private(&path.with_added_extension("lock")).map_err(cannot_open(path))?;
    lock.lock().map_err(cannot_open(path))?;
    // SQLite gives its other files the mode of this one. Opening it when it exists would drop
    // the locks of this process's other connections.
    if !path.exists() {
        private(path).map_err(cannot_open(path))?;
    }
    let (mut connection, version) = connect(path, OpenFlags::SQLITE_OPEN_READ_WRITE, schema)?;
    connection.execute_batch(schema.pragmas).map_err(cannot_open(path))?;
    // On macOS a plain sync does not reach the disk.
    let durable = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA fullfsync = ON;";
    connection.execute_batch(durable).map_err(cannot_open(path))?;
    migrate(&mut connection, version, schema).map_err(cannot_open(path))?;
    Ok(connection)
}

/// `None` if there is no store yet. One of an older format is read beside empty tables if it only
/// lacks some, and otherwise through a migrated copy.
pub(crate) fn open_read_only(path: &Path, schema: &Schema) -> Result<Option<Connection>> {
    if !path.try_exists().map_err(cannot_open(path))? {
        return Ok(None);
    }
    match connect(path, OpenFlags::SQLITE_OPEN_READ_ONLY, schema)? {
        (_, 0) => Ok(None),
        (connection, version) if version == schema.sqlite.len() => Ok(Some(connection)),
        (older, version) => match as_temporary(&schema.sqlite[version..]) {
            Some(tables) => {
                older.execute_batch(&format!("PRAGMA temp_store = MEMORY; {tables}")).map_err(cannot_open(path))?;
                Ok(Some(older))
            }
            None => migrated_copy(&older, schema).map(Some).map_err(cannot_open(path)),
        },
    }
}

pub(crate) fn empty(schema: &Schema) -> Result<Connection> {
    let mut empty = Connection::open_in_memory()?;
    migrate(&mut empty, 0, schema)?;
    Ok(empty)
}

fn migrated_copy(older: &Connection, schema: &Schema) -> rusqlite::Result<Connection> {
    // With no name it is a temporary file, which stays in memory while it is small.
    let mut copy = Connection::open("")?;
    rusqlite::backup::Backup::new(older, &mut copy)?.run_to_completion(i32::MAX, Duration::from_millis(1), None)?;
    let from = version(&copy)?;
    migrate(&mut copy, from, schema)?;
    Ok(copy)
}

/// Also gives the store's version, unless it is too new.
fn connect(path: &Path, mode: OpenFlags, schema: &Schema) -> Result<(Connection, usize)> {
    let open = || {
        let mut connection = Connection::open_with_flags(path, mode | OpenFlags::SQLITE_OPEN_NO_MUTEX)?;
        connection.busy_handler(Some(wait_for_the_lock))?;
        connection.set_prepared_statement_cache_capacity(128);
        // Otherwise a statement that could use a partial index is planned again for each value bound to it.
        connection.set_db_config(DbConfig::SQLITE_DBCONFIG_ENABLE_QPSG, true)?;
        version(&connection).map(|version| (connection, version))
    };
    let known = schema.sqlite.len();
    match open().map_err(cannot_open(path))? {
        (_, found) if found > known => Err(Error::TooNew { place: path.display().to_string(), found, known }),
        opened => Ok(opened),
    }
}

/// SQLite's own pauses grow to 100 ms, which a busy worker's commits would always fill.
fn wait_for_the_lock(tries: i32) -> bool {
    std::thread::sleep(Duration::from_micros(100 * (tries as u64 + 1).min(20)));
    tries < LOCK_TRIES
}

pub(crate) fn version(connection: &Connection) -> rusqlite::Result<usize> {
    connection.query_one("PRAGMA user_version", [], |row| row.get::<_, u32>(0)).map(|version| version as usize)
}

fn migrate(connection: &mut Connection, from: usize, schema: &Schema) -> rusqlite::Result<()> {
    if from == schema.sqlite.len() {
        return Ok(());
    }
    let all = connection.transaction_with_behavior(rusqlite::TransactionBehavior::Immediate)?;
    schema.sqlite[from..].iter().try_for_each(|sql| all.execute_batch(sql))?;
    all.pragma_update(None, "user_version", schema.sqlite.len() as u32)?;
    all.commit()
}

pub(crate) fn cannot_open<E: ToString>(path: &Path) -> impl Fn(E) -> Error {
    move |why| Error::Open { place: path.display().to_string(), why: why.to_string() }
}
