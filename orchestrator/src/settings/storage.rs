//! Which store a home uses.

use std::path::PathBuf;

use covey_actors::artifacts::sha256;
use covey_actors::home::Home;
use covey_pipelines::ids::JobId;
use covey_pipelines::units::Span;
use covey_process::{Environment, files};
use covey_queue::{Address, Server};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};

use super::layers::Layers;
use crate::Result;

const SHORTEST_LEASE: Span = Span::seconds(2);

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Storage {
    #[serde(deserialize_with = "valid_url")]
    url: Option<String>,
    #[serde(deserialize_with = "long_enough")]
    pub lease: Span,
}

impl Default for Storage {
    fn default() -> Self {
        Self { url: None, lease: Span::seconds(60) }
    }
}

impl Storage {
    /// Looking at a run must work while other settings are broken, but never on another store than was meant.
    pub fn of(home: &Home, env: &Environment) -> Result<Self> {
        Layers::read(home, None, env).and_then(|layers| Ok(layers.settings()?.storage)).or_else(|error| {
            let Ok(config) = files::if_present(files::read_regular(&home.config(), files::SMALL)) else {
                return Err(error);
            };
            // With the NULs of UTF-16 left out.
            let config = String::from_utf8_lossy(&config.unwrap_or_default()).to_lowercase().replace('\0', "");
            let may_name_one = config.contains("postgres") || env.get("COVEY_STORAGE_URL").is_some();
            if may_name_one { Err(error) } else { Ok(Self::default()) }
        })
    }

    /// Whether it is a PostgreSQL database, which other machines may use too.
    pub fn is_shared(&self) -> bool {
        self.url.is_some()
    }

    /// The URL, if it holds a password.
    pub fn secret(&self) -> Option<&str> {
        self.url.as_deref().map(str::trim).filter(|_| self.server().is_some_and(|server| server.has_a_password()))
    }

    pub fn server(&self) -> Option<Server> {
        let mut server: Server = self.url.as_ref()?.parse().expect("it was checked when it was read");
        // A writer that is cut off holds up the others, who must still have time to renew their leases.
        server.patience = self.lease.0 / 2;
        Some(server)
    }

    /// Tells the files that a home has for this shared store from those that it has for any other.
    pub fn tag(&self) -> Option<String> {
        Some(sha256(self.server()?.to_string().as_bytes())[..12].to_owned())
    }

    pub fn job_log(&self, home: &Home, job: JobId, attempt: u32) -> PathBuf {
        home.job_log(self.tag().as_deref(), job, attempt)
    }

    pub fn address(&self, home: &Home) -> Address {
        self.server().map_or_else(|| Address::File(home.store()), Address::Server)
    }
}

fn valid_url<'de, D: Deserializer<'de>>(given: D) -> Result<Option<String>, D::Error> {
    let url = String::deserialize(given)?;
    match url.parse::<Server>() {
        Ok(_) => Ok(Some(url)),
        Err(why) => Err(D::Error::custom(format!("storage.url cannot be used: {why}"))),
    }
}

fn long_enough<'de, D: Deserializer<'de>>(given: D) -> Result<Span, D::Error> {
    let lease = Some(Span::deserialize(given)?).filter(|lease| lease.0 >= SHORTEST_LEASE.0);
    lease.ok_or_else(|| D::Error::custom(format!("that is too short; give {SHORTEST_LEASE} or more")))
}
