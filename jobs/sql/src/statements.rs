//! Running statements in a transaction.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::ops::ControlFlow;

use rusqlite::types::{ToSqlOutput, Value};

use crate::database::Backend;
use crate::postgres::Given;
use crate::postgres::wire::Fetched;
use crate::{Params, Result, Row, Sql};

/// In rows. Each fetch of a stream is larger than the last, up to about `FETCH_BYTES`.
const FIRST_FETCH: usize = 64;
const LARGEST_FETCH: usize = 2048;
const FETCH_BYTES: usize = 4 << 20;

#[derive(Clone, Copy)]
pub struct Statements<'a>(pub(crate) &'a Backend);

fn owned(params: &impl Params) -> Result<Vec<Value>> {
    let own = |output: ToSqlOutput| match output {
        ToSqlOutput::Borrowed(value) => Ok(Value::try_from(value).map_err(crate::Error::value)?),
        ToSqlOutput::Owned(value) => Ok(value),
        _ => unreachable!("covey binds only plain values"),
    };
    params.with(|values| values.iter().map(|value| own(value.to_sql()?)).collect())
}

impl Statements<'_> {
    /// Whether other machines use the store too.
    pub fn is_shared(&self) -> bool {
        matches!(self.0, Backend::Postgres(_))
    }

    /// Statements with no parameters, as they are.
    pub fn script(&self, sql: &str) -> Result<()> {
        match self.0 {
            Backend::Sqlite(connection) => Ok(connection.execute_batch(sql)?),
            Backend::Postgres(client) => client.script(sql),
        }
    }

    /// Shows `visit` the first `limit` rows, until it has had enough. PostgreSQL sends all of those at once.
    /// The statement has no `LIMIT`: a bound one would have SQLite plan it anew each time.
    pub fn each<'s>(
        &self,
        limit: u32,
        sql: impl Into<Sql<'s>>,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        match self.0 {
            Backend::Sqlite(connection) => {
                let mut statement = connection.prepare_cached(sql.into().sqlite())?;
                let mut rows = params.with(|values| statement.query(values))?;
                for _ in 0..limit {
                    let Some(row) = rows.next()? else { break };
                    if visit(&Row::Sqlite(row))?.is_break() {
                        break;
                    }
                }
            }
            Backend::Postgres(client) => {
                for row in client.rows(sql.into().postgres(), owned(&params)?, limit)? {
                    if visit(&Row::Postgres(&Fetched::new(row)))?.is_break() {
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Like `each`, for more rows than memory holds, or than `visit` may want. It needs a transaction.
    pub fn stream(
        &self,
        sql: &str,
        params: impl Params,
        mut visit: impl FnMut(&Row) -> Result<ControlFlow<()>>,
    ) -> Result<()> {
        let Backend::Postgres(client) = self.0 else { return self.each(u32::MAX, sql, params, visit) };
        let cursor = format!("rows_{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(sql));
        self.run(&format!("DECLARE {cursor} NO SCROLL CURSOR FOR {sql}"), params)?;
        let mut wanted = FIRST_FETCH;
        'rows: loop {
            let rows = client.query_once(&format!("FETCH {wanted} FROM {cursor}"))?;
            let (count, bytes) = (rows.len(), rows.iter().map(|row| row.raw_size_bytes()).sum::<usize>());
            for row in rows {
                if visit(&Row::Postgres(&Fetched::new(row)))?.is_break() {
                    break 'rows;
                }
            }
            if count < wanted {
                break;
            }
            wanted = (count * FETCH_BYTES / bytes.max(1)).clamp(1, (count * 4).min(LARGEST_FETCH));
        }
        self.script(&format!("CLOSE {cursor}"))
    }

    pub fn first<'s, T>(
        &self,
        limit: u32,
        sql: impl Into<Sql<'s>>,
        params: impl Params,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let mut found = Vec::new();
        self.each(limit, sql, params, |row| {
            found.push(read(row)?);
            Ok(ControlFlow::Continue(()))
        })?;
        Ok(found)
    }

    pub fn all<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        self.first(u32::MAX, sql, params, read)
    }

    pub fn one<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        params: impl Params,
        read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Option<T>> {
        Ok(self.first(1, sql, params, read)?.pop())
    }

    /// All that a query finds for each row of parameters.
    pub fn all_for<'s, T>(
        &self,
        sql: impl Into<Sql<'s>>,
        given: impl IntoIterator<Item: Params>,
        mut read: impl FnMut(&Row) -> Result<T>,
    ) -> Result<Vec<T>> {
        let (sql, mut found) = (sql.into(), Vec::new());
        match self.0 {
            Backend::Sqlite(_) => {
                for params in given {
                    found.extend(self.all(sql, params, &mut read)?);
                }
            }
            Backend::Postgres(client) => {
                for row in client.query(sql.postgres(), many(given)?)?.0 {
                    found.push(read(&Row::Postgres(&Fetched::new(row)))?);
                }
            }
        }
        Ok(found)
    }

    /// Returns how many rows changed.
    pub fn run<'s>(&self, sql: impl Into<Sql<'s>>, params: impl Params) -> Result<usize> {
        self.run_for(sql, [params])
    }

    /// Runs it for each row of parameters. No two of them may change the same row.
    pub fn run_for<'s>(&self, sql: impl Into<Sql<'s>>, given: impl IntoIterator<Item: Params>) -> Result<usize> {
        match self.0 {
            Backend::Sqlite(connection) => {
                let mut statement = connection.prepare_cached(sql.into().sqlite())?;
                given.into_iter().map(|params| Ok(params.with(|values| statement.execute(values))?)).sum()
            }
            Backend::Postgres(client) => Ok(client.query(sql.into().postgres(), many(given)?)?.1),
        }
    }

    /// The same, with no round trip of its own. If it fails, the next statement or the commit may be what says so.
    pub fn send<'s>(&self, sql: impl Into<Sql<'s>>, given: impl IntoIterator<Item: Params>) -> Result<()> {
        match self.0 {
            Backend::Sqlite(_) => self.run_for(sql, given).map(drop),
            Backend::Postgres(client) => client.send(sql.into().postgres(), many(given)?),
        }
    }

    /// Returns the new rows' numbers, for which the statement ends in `/*+ RETURNING number */`.
    /// A row that a conflict keeps out has none.
    pub fn insert<'s>(&self, sql: impl Into<Sql<'s>>, given: impl IntoIterator<Item: Params>) -> Result<Vec<i64>> {
        let Backend::Sqlite(connection) = self.0 else { return self.all_for(sql, given, |row| row.get(0)) };
        let (mut statement, mut numbers) = (connection.prepare_cached(sql.into().sqlite())?, Vec::new());
        for params in given {
            if params.with(|values| statement.execute(values))? > 0 {
                numbers.push(connection.last_insert_rowid());
            }
        }
        Ok(numbers)
    }

    /// Begins to clear a table's dead rows away, if the database keeps any. Nothing waits for it.
    pub fn start_vacuum(&self, table: &'static str) {
        if let Backend::Postgres(client) = self.0 {
            client.start_vacuum(table);
        }
    }

    /// Has every [`Subscription`](crate::Subscription) hear of it, if and when the transaction commits.
    pub fn announce(&self) -> Result<()> {
        match self.0 {
            Backend::Sqlite(_) => Ok(()),
            Backend::Postgres(client) => client.announce(),
        }
    }
}

fn many(given: impl IntoIterator<Item: Params>) -> Result<Given> {
    let mut rows = given.into_iter().map(|params| owned(&params)).collect::<Result<Vec<_>>>()?;
    Ok(if rows.len() == 1 { Given::One(rows.remove(0), u32::MAX) } else { Given::Many(rows) })
}
