//! A store in PostgreSQL, and keeping a connection to it.

mod begin;
mod calls;
mod format;
mod lanes;
mod link;
pub(crate) mod listen;
mod routine;
pub(crate) mod wire;

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::sync::Mutex;

use tokio_postgres::error::SqlState;

pub(crate) use self::begin::LOCK_SPACE;
pub(crate) use self::calls::Given;
use self::link::{Link, block_on, connect};
use self::routine::Routine;
use crate::{Error, Result, Schema, Server};

const MOST_IDLE: usize = 8;
/// Whatever the server's defaults, a commit is synced, a writer waits its turn and then sees what those before it
/// left, and a client that has vanished lets go of its locks.
const SESSION: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed'; SET statement_timeout = 0; SET lock_timeout = 0;
    SET jit = off; SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 2; SET tcp_keepalives_count = 5;";

/// Connections that this process has finished with. Making one costs as much as a hundred statements.
static IDLE: Mutex<Vec<(Server, &'static str, Link)>> = Mutex::new(Vec::new());

pub(crate) struct Client {
    server: Server,
    schema: &'static Schema,
    /// `None` from when it breaks until the next transaction begins.
    link: RefCell<Option<Link>>,
    routine: RefCell<Routine>,
    /// Whether the open transaction is one that `routine` follows.
    is_alongside: Cell<bool>,
    /// Whether it reads a store of an older format. Its link then has empty tables for those that the store lacks.
    reads_older: bool,
}

pub(crate) fn describe(error: &tokio_postgres::Error) -> String {
    match (error.as_db_error(), std::error::Error::source(error)) {
        (Some(refusal), _) => refusal.message().to_owned(),
        (None, Some(cause)) => format!("{error}: {cause}"),
        (None, None) => error.to_string(),
    }
}

impl Client {
    pub fn new(server: &Server, schema: &'static Schema) -> Self {
        let (link, routine, is_alongside, reads_older) = Default::default();
        let client = Self { server: server.clone(), schema, link, routine, is_alongside, reads_older };
        client.take_an_idle_link();
        client
    }

    fn take_an_idle_link(&self) {
        if self.link.borrow().is_none() && !self.reads_older {
            let mut idle = IDLE.lock().expect("nothing panics while it is held");
            let found = idle.iter().rposition(|(to, name, _)| *to == self.server && *name == self.schema.name);
            self.link.replace(found.map(|index| idle.remove(index).2));
        }
    }

    pub fn rest(&mut self) {
        let mut idle = IDLE.lock().expect("nothing panics while it is held");
        if let Some(link) = self.link.take().filter(|_| idle.len() < MOST_IDLE && !self.reads_older) {
            idle.push((self.server.clone(), self.schema.name, link));
        }
    }

    /// Does what may be done twice, on a new connection if the last one has broken in the meantime.
    fn connected<T>(&self, act: impl Fn() -> Result<T>) -> Result<T> {
        match act() {
            Err(Error::Unreachable { .. }) => {}
            other => return other,
        }
        let (client, driver) = block_on(connect(&self.server))?;
        self.link.replace(Some(Link { client, driver, prepared: HashMap::new(), unsent: Vec::new(), version: 0 }));
        let (Schema { name, settings, .. }, patience) = (self.schema, self.server.patience.as_millis());
        let settings = format!(
            "SET search_path = {name}; SET idle_in_transaction_session_timeout = {patience}; {SESSION} {settings}"
        );
        self.script(&settings).and_then(|()| self.meet_the_format()).inspect_err(|_| drop(self.link.take()))?;
        act()
    }

    /// On a connection of its own. If that fails, autovacuum still comes.
    pub fn start_vacuum(&self, table: &'static str) {
        let (server, schema) = (self.server.clone(), self.schema);
        std::thread::spawn(move || {
            let client = Self::new(&server, schema);
            client.connected(|| client.script(&format!("VACUUM (INDEX_CLEANUP ON, SKIP_LOCKED) {table}")))
        });
    }

    pub fn place(&self) -> String {
        self.server.to_string()
    }

    fn with_link<T>(&self, act: impl FnOnce(&mut Link) -> Result<T, Option<tokio_postgres::Error>>) -> Result<T> {
        let mut link = self.link.borrow_mut();
        link.as_mut().map_or(Err(None), act).map_err(|error| {
            let place = self.server.to_string();
            let why = error.as_ref().map_or("the connection has closed".into(), describe);
            if error.as_ref().is_some_and(is_a_denial) {
                return Error::Denied { place, why };
            }
            if error.as_ref().is_some_and(is_the_statements_fault) {
                return Error::Refused { place, why };
            }
            *link = None;
            Error::Unreachable { place, why }
        })
    }
}

/// Of the login, or of a privilege.
fn is_a_denial(error: &tokio_postgres::Error) -> bool {
    error.code().is_some_and(|state| state.code().starts_with("28") || *state == SqlState::INSUFFICIENT_PRIVILEGE)
}

fn is_the_statements_fault(error: &tokio_postgres::Error) -> bool {
    match error.code() {
        // By class: the connection, a transaction that is idle or on a standby, a deadlock, the server's
        // resources, and a shutdown.
        Some(state) => !["08", "25", "40", "53", "57"].iter().any(|class| state.code().starts_with(class)),
        None => !error.is_closed() && !std::error::Error::source(error).is_some_and(|it| it.is::<std::io::Error>()),
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        self.rest();
    }
}
