//! Opening the store, and its transactions.

use std::ops::Deref;
use std::path::PathBuf;
use std::time::{Duration, Instant};

use covey_pipelines::ids::MachineId;
use covey_sql::{Access, Address, Database, FromSql, Params, Result, Schema, Sql, Statements};

use crate::Error;
use crate::turn::{Hold, Turn};

pub static SCHEMA: Schema = Schema {
    name: "covey_memory",
    sqlite: &[
        include_str!("../migrations/1-conversations.sql"),
        include_str!("../migrations/2-links-and-summarisers.sql"),
    ],
    // Larger pages and rarer checkpoints make an import faster.
    pragmas: "PRAGMA page_size = 16384; PRAGMA wal_autocheckpoint = 3000;
              PRAGMA cache_size = -32000; PRAGMA journal_size_limit = 67108864;",
    postgres: &[include_str!("../migrations/postgres/1-conversations.sql")],
    // A plan that was made for an empty table must not outlast an import.
    settings: "SET plan_cache_mode = force_custom_plan;",
};
/// How long an import may wait for its readers within a transaction.
const IDLE_AT_MOST: Duration = Duration::from_secs(120);

/// Where the store is, as one machine sees it.
#[derive(Clone)]
pub struct Place {
    pub address: Address,
    /// The file that this machine's writers lock in turn.
    pub turn: PathBuf,
    /// Only for a store that machines share.
    pub machine: Option<MachineId>,
}

pub struct Memory {
    pub(crate) database: Database,
    pub(crate) place: Place,
    turn: Option<Turn>,
    /// Whether the turn is taken for each change, and not held all along.
    lets_others_in: bool,
    /// Whether it holds any lock on the server.
    pub(crate) is_holding: bool,
}

/// A consistent view of the store.
pub struct Reader<'a> {
    pub(crate) sql: Statements<'a>,
    pub(crate) machine: Option<&'a MachineId>,
}

/// A transaction that may change it.
pub struct Writer<'a>(pub(crate) Reader<'a>);

impl Place {
    /// Whether there is no store yet.
    pub fn is_vacant(&self) -> Result<bool> {
        match &self.address {
            Address::File(path) => Ok(!path.exists()),
            server => Ok(!Database::open_read_only(server, &SCHEMA)?.is_shared()),
        }
    }
}

impl Memory {
    /// Creates or migrates the store, whose folder must exist. A machine has one writer at a time: if another has
    /// it open, or a purge is going on anywhere, this calls `on_wait` and waits.
    pub fn open(place: &Place, on_wait: impl Fn()) -> Result<Self> {
        let turn = Turn::open(&place.turn)?;
        if !turn.try_take() {
            on_wait();
            turn.take()?;
        }
        let mut memory = Self::open_in(place, Some(turn))?;
        memory.hold(Hold::Writing, on_wait)?;
        Ok(memory)
    }

    /// For a change that is one transaction, which gets in between those of an import.
    pub fn open_out_of_turn(place: &Place, on_wait: impl Fn()) -> Result<Self> {
        let mut memory = Self::open_in(place, None)?;
        memory.hold(Hold::Writing, on_wait)?;
        Ok(memory)
    }

    /// For a quick change that can be made again: `None` if another writer outlasts `patience`, and a power cut
    /// may undo it.
    pub fn open_in_passing(place: &Place, patience: Duration) -> Result<Option<Self>> {
        let (turn, start) = (Turn::open(&place.turn)?, Instant::now());
        while !turn.try_take() {
            if start.elapsed() > patience {
                return Ok(None);
            }
            std::thread::sleep(Duration::from_millis(2));
        }
        let mut memory = Self::open_in(place, Some(turn))?;
        memory.sync_less()?;
        Ok(memory.try_hold(Hold::Writing)?.then_some(memory))
    }

    fn open_in(place: &Place, turn: Option<Turn>) -> Result<Self> {
        let mut address = place.address.clone();
        if let Address::Server(server) = &mut address {
            server.patience = IDLE_AT_MOST;
        }
        Ok(Self::new(Database::open(&address, &SCHEMA)?, place, turn))
    }

    /// Creates and changes nothing. A store that does not exist reads as empty.
    pub fn open_read_only(place: &Place) -> Result<Self> {
        let mut database = Database::open_read_only(&place.address, &SCHEMA)?;
        if !database.is_shared() {
            // A reader meets most pages once, and memory that is used again costs no page faults.
            database.outside_transactions().script("PRAGMA cache_size = 32")?;
        }
        Ok(Self::new(database, place, None))
    }

    fn new(database: Database, place: &Place, turn: Option<Turn>) -> Self {
        Self { database, place: place.clone(), turn, lets_others_in: false, is_holding: false }
    }

    /// Lets other writers in between this one's changes. Unless they are `precious`, a power cut may undo them.
    pub fn shared(mut self, precious: bool) -> Result<Self> {
        if !precious {
            self.sync_less()?;
        }
        self.lets_others_in = true;
        self.let_go()?;
        self.turn.iter().try_for_each(Turn::give_up)?;
        Ok(self)
    }

    fn sync_less(&mut self) -> Result<()> {
        match self.place.address {
            Address::File(_) => self.database.outside_transactions().script("PRAGMA synchronous = NORMAL"),
            Address::Server(_) => Ok(()),
        }
    }

    pub fn read<T, E: From<Error>>(&mut self, look: impl FnOnce(&Reader) -> Result<T, E>) -> Result<T, E> {
        let machine = self.place.machine.as_ref();
        self.database.transact(Access::Read, |sql| look(&Reader { sql, machine }))
    }

    /// All that `change` did is on disk when this returns `Ok`, and otherwise none of it.
    pub fn write<T, E: From<Error>>(&mut self, change: impl FnOnce(&Writer) -> Result<T, E>) -> Result<T, E> {
        let (turn, machine) = (self.turn.as_ref().filter(|_| self.lets_others_in), self.place.machine.as_ref());
        turn.map(Turn::take).transpose()?;
        let _alone = self.place.wait_in_line()?;
        let changed = self.database.transact(Access::Alone, |sql| change(&Writer(Reader { sql, machine })));
        turn.map(Turn::give_up).transpose()?;
        changed
    }

    /// Gives what `change` would, and leaves the store as it was.
    pub fn rehearse<T, E: From<Error>>(&mut self, change: impl FnOnce(&Writer) -> Result<T, E>) -> Result<T, E> {
        let machine = self.place.machine.as_ref();
        self.database.rehearse(|sql| change(&Writer(Reader { sql, machine })))
    }
}

impl Reader<'_> {
    pub(crate) fn collect<'s, T, C: FromIterator<T>>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: impl Params,
        read: impl FnMut(&covey_sql::Row) -> Result<T>,
    ) -> Result<C> {
        Ok(self.sql.all(sql, params, read)?.into_iter().collect())
    }

    /// The first column of the first row.
    pub(crate) fn value<T: FromSql>(&self, sql: &str, params: impl Params) -> Result<Option<T>> {
        self.sql.one(sql, params, |row| row.get(0))
    }
}

impl Writer<'_> {
    /// Says whether any row changed.
    pub(crate) fn change(&self, sql: &str, params: impl Params) -> Result<bool> {
        Ok(self.sql.run(sql, params)? > 0)
    }

    /// The number of the row that a plain insert adds.
    pub(crate) fn add(&self, sql: &str, params: impl Params) -> Result<i64> {
        Ok(self.sql.insert(sql, [params])?.pop().expect("an insert with no conflict adds a row or fails"))
    }
}

impl<'a> Deref for Writer<'a> {
    type Target = Reader<'a>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

/// A column's text, without a copy.
pub(crate) fn text<'a>(row: &covey_sql::Row<'a>, column: usize) -> Result<&'a str> {
    let covey_sql::ValueRef::Text(bytes) = row.get_ref(column)? else { return Err(Error::value("it is not text")) };
    std::str::from_utf8(bytes).map_err(Error::value)
}

/// A window's times, as the bounds of `at >= ? AND at < ?`.
pub(crate) fn bounds(window: &crate::Window) -> (i64, i64) {
    (window.after.map_or(i64::MIN, |after| after.0), window.before.map_or(i64::MAX, |before| before.0))
}
