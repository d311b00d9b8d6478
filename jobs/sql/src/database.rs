//! Opening a store, and its transactions.

use crate::{Address, Error, Result, Statements, postgres, sqlite};

/// What a store consists of in each database. A list of migrations is only ever added to.
pub struct Schema {
    /// Of its schema in PostgreSQL, and of the channel that its news is announced on.
    pub name: &'static str,
    pub sqlite: &'static [&'static str],
    /// Run on each connection that writes to SQLite, before a new file gets its first page.
    pub pragmas: &'static str,
    pub postgres: &'static [&'static str],
    /// Run on each connection to PostgreSQL.
    pub settings: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Access {
    /// One consistent view, which holds up nobody.
    Read,
    /// As the only writer.
    Alone,
    /// Beside others who write so, but beside none who writes alone. On SQLite it is `Alone`.
    Alongside(Opening),
    /// Beside everyone, for rows that no other writer reasons about. On SQLite it is `Alone`.
    Aside,
}

/// What a worker's turn does first, which tells when its usual questions are worth asking.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Opening {
    Reads,
    Writes,
}

pub struct Database(pub(crate) Backend);

pub(crate) enum Backend {
    Sqlite(rusqlite::Connection),
    Postgres(Box<postgres::Client>),
}

impl Database {
    /// For writing: creates or migrates the store. A file's folder must exist.
    pub fn open(address: &Address, schema: &'static Schema) -> Result<Self> {
        Ok(Self(match address {
            Address::File(path) => Backend::Sqlite(sqlite::open(path, schema)?),
            Address::Server(server) => Backend::Postgres(postgres::Client::new(server, schema).migrated()?.into()),
        }))
    }

    /// Creates and changes nothing. A store that does not exist reads as empty.
    pub fn open_read_only(address: &Address, schema: &'static Schema) -> Result<Self> {
        let found = match address {
            Address::File(path) => sqlite::open_read_only(path, schema)?.map(Backend::Sqlite),
            Address::Server(server) => {
                postgres::Client::new(server, schema).if_it_exists()?.map(|client| Backend::Postgres(client.into()))
            }
        };
        Ok(Self(found.map_or_else(|| sqlite::empty(schema).map(Backend::Sqlite), Ok)?))
    }

    /// Leaves its connection to other threads until its next transaction.
    pub fn rest(&mut self) {
        if let Backend::Postgres(client) = &mut self.0 {
            client.rest();
        }
    }

    /// Whether other machines use it too.
    pub fn is_shared(&self) -> bool {
        matches!(self.0, Backend::Postgres(_))
    }

    /// When this returns `Ok`, all that `act` did is on disk. When `act` fails, none of it is.
    pub fn transact<T, E: From<Error>>(
        &mut self,
        access: Access,
        act: impl FnOnce(Statements) -> Result<T, E>,
    ) -> Result<T, E> {
        self.enclose(access, "COMMIT", act)
    }

    /// Gives what `act` would, and leaves the store as it was.
    pub fn rehearse<T, E: From<Error>>(&mut self, act: impl FnOnce(Statements) -> Result<T, E>) -> Result<T, E> {
        self.enclose(Access::Alone, "ROLLBACK", act)
    }

    /// For the statements that no transaction may hold, such as `VACUUM`.
    pub fn outside_transactions(&mut self) -> Statements<'_> {
        Statements(&self.0)
    }

    fn enclose<T, E: From<Error>>(
        &mut self,
        access: Access,
        end: &str,
        act: impl FnOnce(Statements) -> Result<T, E>,
    ) -> Result<T, E> {
        let mut undo = Undo(Some(Statements(&self.0)));
        match &self.0 {
            Backend::Sqlite(_) if access == Access::Read => Statements(&self.0).script("BEGIN")?,
            // A deferred transaction that comes to write can fail at once, whatever the timeout.
            Backend::Sqlite(_) => Statements(&self.0).script("BEGIN IMMEDIATE")?,
            Backend::Postgres(client) => client.begin(access)?,
        }
        let value = act(Statements(&self.0))?;
        Statements(&self.0).script(end)?;
        undo.0 = None;
        Ok(value)
    }
}

/// Rolls back after an error or a panic.
struct Undo<'a>(Option<Statements<'a>>);

impl Drop for Undo<'_> {
    fn drop(&mut self) {
        let Some(statements) = self.0 else { return };
        if let Backend::Postgres(client) = statements.0 {
            client.forget_unsent();
        }
        let _ = statements.script("ROLLBACK");
    }
}
