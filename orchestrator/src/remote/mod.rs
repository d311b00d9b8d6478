//! A covey server, as its client uses it. A request that is safe to repeat is, until the server answers.

mod relay;
mod rounds;
mod upload;

use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::{Duration, Instant};

use covey_pipelines::units::Span;
use covey_process::files;
use covey_remote::{Address, Body, Connection, Request};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

pub(crate) use self::relay::Relay;
pub use self::relay::Relayed;
pub use self::upload::Accepted;
use crate::envelope::Refusal;
pub use crate::http::Question;
use crate::service::Service;
use crate::service::paging::{Page, Pagination};
use crate::service::pipeline::Variables;
use crate::{Error, ErrorKind, HeldSignals, Notify, Result, StopSignal};

pub(crate) const TOKEN: &str = "COVEY_TOKEN";
/// A server that has never answered is more likely absent than restarting.
/// Far more than all the public authorities' certificates.
const LARGEST_BUNDLE: u64 = 16 << 20;
const PATIENCE_AT_FIRST: Duration = Duration::from_secs(3);
const LARGEST_PAGE: u32 = 500;
const LARGEST_REFUSAL: u64 = 1 << 20;

/// The `[client]` section.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ClientSettings {
    ca_cert: Option<PathBuf>,
    insecure: bool,
    patience: Span,
}

impl Default for ClientSettings {
    fn default() -> Self {
        Self { ca_cert: None, insecure: false, patience: Span::seconds(300) }
    }
}

#[derive(Clone)]
pub struct Remote {
    /// The caller, on this machine.
    service: Service,
    connection: Connection,
    site: String,
    patience: Duration,
    has_answered: Arc<AtomicBool>,
    signals: Arc<OnceLock<HeldSignals>>,
    notify: Notify,
}

#[derive(Deserialize)]
struct Reply<T> {
    data: T,
    pagination: Option<Pagination>,
}

impl Remote {
    /// Sends nothing yet.
    pub fn new(service: &Service, url: &str, notify: Notify) -> Result<Self> {
        let misset = |message: String, hint: &str| Error::new(ErrorKind::Config, message).hint(hint);
        let address: Address = url.parse().map_err(|why| Error::bad_input("--server is not a URL", why))?;
        if address.has_extras() {
            return Err(Error::bad_input(
                "--server cannot hold a login or a query",
                format!("put the token in {TOKEN}"),
            ));
        }
        let ((settings, env), site) = (service.client_settings()?, address.site());
        if !address.is_encrypted() && !address.is_loopback() && !settings.insecure {
            let hint = "use https://, or if the network protects it, set client.insecure (COVEY_CLIENT_INSECURE=true)";
            return Err(misset(format!("the token would go to {site} unencrypted"), hint));
        }
        let token = env.text(TOKEN).map(str::trim).filter(|token| token.bytes().all(|it| it.is_ascii_graphic()));
        let token = token.ok_or_else(|| {
            misset(format!("{TOKEN} holds no token"), "`covey token create NAME` on the server makes one")
        })?;
        let authority = settings.ca_cert.filter(|_| address.is_encrypted()).map(|path| {
            files::read_at_most(&service.home().join(&path), LARGEST_BUNDLE)
                .map_err(|error| misset(format!("cannot read {}: {error}", path.display()), "correct client.ca_cert"))
        });
        let connection = Connection::new(&address, token, authority.transpose()?.as_deref(), env).map_err(|why| {
            misset(format!("cannot make a client for {site}: {why}"), "check client.ca_cert and the proxy")
        })?;
        let (has_answered, signals) = Default::default();
        Ok(Self {
            service: service.clone(),
            connection,
            site,
            patience: settings.patience.0,
            has_answered,
            signals,
            notify,
        })
    }

    pub fn data<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        Ok(self.reply(&self.request(question, None)?)?.data)
    }

    pub fn page<T: DeserializeOwned>(&self, question: Question) -> Result<Page<T>> {
        let Reply { data: rows, pagination } = self.reply(&self.request(question, None)?)?;
        Ok(Page { rows, pagination: pagination.ok_or_else(|| self.garbled("it is no page"))? })
    }

    /// Hands `take` the rows of every page.
    pub fn each<T: DeserializeOwned>(&self, question: Question, mut take: impl FnMut(T) -> Result<()>) -> Result<()> {
        let mut question = question.instead("limit", [LARGEST_PAGE]);
        loop {
            let Page { rows, pagination } = self.page(question.clone())?;
            rows.into_iter().try_for_each(&mut take)?;
            let Some(cursor) = pagination.next_cursor else { return Ok(()) };
            question = question.instead("cursor", [cursor]);
        }
    }

    /// For a request that would do its work again if it were repeated.
    pub fn once<T: DeserializeOwned>(&self, question: Question) -> Result<T> {
        let reply = self.try_reply(&self.request(question, None)?).map_err(|error| match error.kind {
            ErrorKind::Unavailable => error.hint("it may have been done; see the run's status before you try again"),
            _ => error,
        });
        Ok(reply?.data)
    }

    /// Each as `NAME=VALUE`, with the value that it has here.
    pub fn assignments(&self, variables: &Variables) -> Result<Vec<String>> {
        Ok(self.service.values_of(variables)?.iter().map(|(name, value)| format!("{name}={value}")).collect())
    }

    /// The whole body, in a file that has no name.
    pub fn download(&self, question: Question) -> Result<std::fs::File> {
        let request = self.request(question, None)?;
        self.patiently(|| {
            let mut file = tempfile::tempfile()?;
            self.copy(&mut self.send(&request)?, &mut file)?;
            io::Seek::rewind(&mut file)?;
            Ok(file)
        })
    }

    /// The signal that has come since they were held.
    pub fn signal(&self) -> Option<StopSignal> {
        self.signals.get()?.caught()
    }

    /// From here on the first signal is only noted, and a second ends the process.
    fn hold_signals(&self) -> Result<()> {
        if self.signals.get().is_none() {
            let _ = self.signals.set(HeldSignals::hold()?);
        }
        Ok(())
    }

    fn request(&self, question: Question, body: Option<Body>) -> Result<Request> {
        let repository = question.needs_a_repository().then(|| self.service.shared_name()).transpose()?.flatten();
        question.with_all("repository", repository).request(body)
    }

    fn reply<T: DeserializeOwned>(&self, request: &Request) -> Result<Reply<T>> {
        self.patiently(|| self.try_reply(request))
    }

    fn try_reply<T: DeserializeOwned>(&self, request: &Request) -> Result<Reply<T>> {
        let mut bytes = Vec::new();
        self.copy(&mut self.send(request)?, &mut bytes)?;
        serde_json::from_slice(&bytes).map_err(|error| self.garbled(error))
    }

    fn copy(&self, body: &mut dyn Read, out: &mut dyn Write) -> Result<()> {
        io::copy(body, out).map(drop).map_err(|error| self.unreachable(error))
    }

    /// One try. Returns the body of a success.
    fn send(&self, request: &Request) -> Result<Box<dyn Read + Send>> {
        let answer = self.connection.send(request).map_err(|error| match error {
            covey_remote::Error::Unreachable(why) => self.unreachable(why),
            covey_remote::Error::Untrusted(why) => {
                Error::new(ErrorKind::Config, format!("cannot trust {}: {why}", self.site))
                    .hint("use a name that its certificate has, and give what signed that in client.ca_cert (COVEY_CLIENT_CA_CERT)")
            }
            covey_remote::Error::Unusable(why) => {
                Error::bad_input(format!("cannot make the request: {why}"), "shorten it")
            }
        })?;
        if answer.status == 200 {
            self.has_answered.store(true, Ordering::Relaxed);
            return Ok(answer.body);
        }
        Err(match serde_json::from_reader::<_, Refusal>(io::BufReader::new(answer.body.take(LARGEST_REFUSAL))) {
            Ok(refusal) => refusal.into(),
            // What a proxy says while the server is away.
            Err(_) if matches!(answer.status, 408 | 429 | 500..) => {
                self.unreachable(format!("status {}", answer.status))
            }
            Err(_) => self.garbled(format!("status {}", answer.status)),
        })
    }

    fn unreachable(&self, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Unavailable, format!("cannot reach {}: {why}", self.site))
            .hint("check the address and its http or https, and that `covey daemon run --listen` is running there")
    }

    fn garbled(&self, why: impl std::fmt::Display) -> Error {
        Error::new(ErrorKind::Config, format!("cannot read the answer of {}: {why}", self.site))
            .hint("check that it is a covey server, and of the same version as this covey")
    }

    fn patiently<T>(&self, mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
        let (mut since, mut pause) = (None, Duration::from_millis(50));
        loop {
            let error = match attempt() {
                Err(error) if error.kind == ErrorKind::Unavailable => error,
                done => return done,
            };
            let has_answered = self.has_answered.load(Ordering::Relaxed);
            let patience = if has_answered { self.patience } else { self.patience.min(PATIENCE_AT_FIRST) };
            if since.is_none() && has_answered {
                (self.notify)(&format!("{error}; trying again for {}", Span(patience)));
            }
            if since.get_or_insert_with(Instant::now).elapsed() >= patience {
                return Err(error);
            }
            // Not all of a restarted server's clients come back at the same moment.
            std::thread::sleep(pause.mul_f64(0.5 + fastrand::f64() / 2.0));
            pause = (2 * pause).min(Duration::from_secs(2));
        }
    }
}
