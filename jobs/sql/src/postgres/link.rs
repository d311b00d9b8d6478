//! One connection, driven by whichever thread is waiting on it.

use std::collections::HashMap;
use std::fs::File;
use std::io::Read;
use std::pin::pin;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use futures_util::future::{Either, select, try_join, try_join_all};
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::{self, PemObject};
use tokio::runtime::{Builder, Handle};
use tokio_postgres::config::SslMode;
use tokio_postgres::error::SqlState;
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::types::ToSql;
use tokio_postgres::{Client, Connection, Socket, Statement};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::calls::Shape;
use super::{describe, is_a_denial};
use crate::{Error, Result, Server};

const CONNECTING_TAKES_AT_MOST: Duration = Duration::from_secs(10);
const MOST_CERTIFICATE_BYTES: u64 = 16 << 20;

pub(super) type Driver = Connection<Socket, <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream>;

/// Watches the sockets and the timers. With a runtime of its own, a caller could not be inside another.
pub(super) static REACTOR: LazyLock<Handle> = LazyLock::new(|| {
    let runtime = Builder::new_current_thread().enable_all().build().expect("a runtime needs only descriptors");
    let handle = runtime.handle().clone();
    std::thread::spawn(move || runtime.block_on(std::future::pending::<()>()));
    handle
});

pub(super) struct Link {
    pub client: Client,
    pub driver: Driver,
    pub prepared: HashMap<(Shape, String), Statement>,
    /// Statements that go out with the next one whose answer is waited for.
    pub unsent: Vec<Call>,
    /// The format that the store was last seen to have.
    pub version: usize,
}

pub(super) type Call = (Statement, Vec<Box<dyn ToSql + Send + Sync>>);

impl Link {
    /// Sends what is unsent and then `request`, all in one round trip.
    pub fn ask<T>(
        &mut self,
        request: impl AsyncFnOnce(&Client) -> Result<T, tokio_postgres::Error>,
    ) -> Result<T, Option<tokio_postgres::Error>> {
        let Self { client, driver, unsent, .. } = self;
        let client = &*client;
        // Each is sent when it is first polled, and they are polled in order.
        let earlier =
            unsent.drain(..).map(|(statement, params)| async move { client.execute_raw(&statement, params).await });
        match block_on(select(pin!(try_join(try_join_all(earlier), request(client))), driver)) {
            Either::Left((replies, _)) => replies.map(|(_, reply)| reply).map_err(Some),
            // Without an error, the server has closed the connection.
            Either::Right((closed, _)) => Err(closed.err()),
        }
    }
}

pub(super) fn block_on<T>(future: impl Future<Output = T>) -> T {
    let _context = REACTOR.enter();
    // A task's budget would wait for that task to yield, which it cannot while it is blocked here.
    futures_executor::block_on(tokio::task::coop::unconstrained(future))
}

pub(super) async fn connect(server: &Server) -> Result<(Client, Driver)> {
    let silent = |_| Error::Unreachable { place: server.to_string(), why: "it does not answer".into() };
    let connecting = tokio::time::timeout(CONNECTING_TAKES_AT_MOST, server.config.connect(tls(server)?));
    connecting.await.map_err(silent)?.map_err(|error| {
        let (place, why) = (server.to_string(), describe(&error));
        match error.code() {
            Some(&SqlState::INVALID_PASSWORD) => Error::Password { place, why },
            // The driver gives this one no code.
            None if why.ends_with("password missing") => {
                Error::Password { place, why: "it asks for a password".into() }
            }
            Some(&SqlState::UNDEFINED_DATABASE) => Error::NoDatabase { place, why },
            _ if is_a_denial(&error) => Error::Denied { place, why },
            _ => Error::Unreachable { place, why },
        }
    })
}

/// The server's certificate and name are always checked.
fn tls(server: &Server) -> Result<MakeRustlsConnect> {
    let refuse = |why: String| Error::Open { place: server.to_string(), why };
    let certificates = match &server.roots {
        _ if server.config.get_ssl_mode() == SslMode::Disable => Vec::new(),
        Some(path) => File::open(path)
            .map_err(pem::Error::Io)
            .and_then(|file| CertificateDer::pem_reader_iter(file.take(MOST_CERTIFICATE_BYTES)).collect())
            .map_err(|why| refuse(format!("sslrootcert {}: {why}", path.display())))?,
        None => rustls_native_certs::load_native_certs().certs,
    };
    let mut roots = rustls::RootCertStore::empty();
    roots.add_parsable_certificates(certificates);
    let config = rustls::ClientConfig::builder_with_provider(Arc::new(rustls::crypto::aws_lc_rs::default_provider()))
        .with_safe_default_protocol_versions()
        .map_err(|why| refuse(why.to_string()))?;
    Ok(MakeRustlsConnect::new(config.with_root_certificates(roots).with_no_client_auth()))
}
