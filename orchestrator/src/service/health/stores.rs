//! Reading the queue's store and memory's, and saying why that failed.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use covey_process::files;
use covey_queue::{Address, Store};

use super::{Check, Part, Pending, Round, State};
use crate::error::{CREATE_THE_DATABASE, StoreTrouble, UPDATE_COVEY};
use crate::service::{Service, shell_word};
use crate::{Error, Result};

const NEEDS_SETTINGS: &str = "only the settings can tell where it is";

/// A read of one of the stores that is under way.
pub(super) struct Reading<T> {
    pending: Pending<(Check, Option<T>)>,
    /// Set once the settings are read, which can hang too.
    address: Arc<OnceLock<Address>>,
}

impl<T> Reading<T> {
    pub fn finish(self) -> (Check, Option<T>) {
        let part = self.pending.part;
        self.pending.finish("").unwrap_or_else(|check| match self.address.get() {
            None => (part.unverified(NEEDS_SETTINGS), None),
            Some(address) if check.state == State::Timeout => {
                let message = format!("{address} did not answer within two seconds");
                (part.finding(State::Timeout, message, diagnosis(address)), None)
            }
            Some(_) => (check, None),
        })
    }
}

impl Round<'_> {
    pub fn read_queue<T: Send + 'static>(&self, look: fn(&Service, &mut Store) -> Result<T>) -> Reading<T> {
        let address = |service: &Service| Ok(service.storage()?.address(&service.home));
        self.read(Part::Store, address, move |service| look(service, &mut service.reader()?))
    }

    pub fn read_memory<T: Send + 'static>(&self, look: fn(&covey_memory::Reader) -> Result<T>) -> Reading<T> {
        self.read(Part::Memory, |service| Ok(service.memory_place()?.address), move |service| service.look(look))
    }

    fn read<T: Send + 'static>(
        &self,
        part: Part,
        locate: fn(&Service) -> Result<Address>,
        read: impl FnOnce(&Service) -> Result<T> + Send + 'static,
    ) -> Reading<T> {
        let address = Arc::new(OnceLock::new());
        let found = address.clone();
        let pending = self.begin(part, move |service| {
            let Ok(address) = locate(service).map(|address| found.get_or_init(|| address)) else {
                return (service.barred(part, None).unwrap_or(part.unverified(NEEDS_SETTINGS)), None);
            };
            let (read, file) = (read(service), if let Address::File(file) = address { Some(file) } else { None });
            let check = service.barred(part, file).unwrap_or_else(|| match &read {
                Ok(_) if file.is_some_and(|file| !file.exists()) => part.healthy("empty so far"),
                Ok(_) => part.healthy(address),
                Err(error) => unreadable(part, address, error),
            });
            (check, read.ok())
        });
        Reading { pending, address }
    }
}

/// Shows whether a server takes connections, or who holds a file.
fn diagnosis(address: &Address) -> String {
    match address {
        Address::File(file) => format!("fuser -v {}", shell_word(file)),
        Address::Server(server) => format!("pg_isready -d {}", shell_word(server.to_string())),
    }
}

fn unreadable(part: Part, address: &Address, error: &Error) -> Check {
    // SQLite's words for it. For any other failure the store must stay where it is.
    let is_damaged = ["file is not a database", "disk image is malformed"].iter().any(|it| error.message.contains(it));
    match address {
        _ if error.hint.as_deref() == Some(UPDATE_COVEY) => part.finding(State::Unavailable, error, "covey update"),
        _ if error.hint.as_deref() == Some(CREATE_THE_DATABASE) => {
            part.finding(State::Unavailable, error, "createdb --owner USER --encoding UTF8 DATABASE")
        }
        Address::Server(_) if error.store == Some(StoreTrouble::Denied) => part.finding(
            State::PermissionDenied,
            error,
            "covey config set storage.url 'postgres://USER:PASSWORD@HOST/DATABASE'",
        ),
        Address::Server(_) => part.finding(State::Unavailable, error, diagnosis(address)),
        Address::File(file) if is_damaged => {
            let (file, aside) = (shell_word(file), shell_word(file.with_file_name("damaged")));
            let message = format!("{error}. With no backup to put in its place, set it aside and start empty");
            part.finding(State::Unavailable, message, format!("mkdir -p {aside} && mv {file}* {aside}"))
        }
        Address::File(file) => part.finding(State::Unavailable, error, format!("ls -la {}*", shell_word(file))),
    }
}

impl Service {
    /// Why the user could not write the home and this file in it, or make them.
    fn barred(&self, part: Part, file: Option<&PathBuf>) -> Option<Check> {
        let home = self.home.root();
        let nearest = home.ancestors().find(|folder| folder.exists())?;
        let elsewhere = "export COVEY_HOME=\"$HOME/.covey\"";
        if !nearest.is_dir() {
            return Some(part.finding(State::Unavailable, format!("{} is not a folder", nearest.display()), elsewhere));
        }
        let refusal =
            |path: &Path| files::if_present(files::require_access(path)).err().map(|why| (path.to_owned(), why));
        let (path, why) = [nearest].into_iter().chain(file.map(PathBuf::as_path)).find_map(refusal)?;
        let fix = match () {
            _ if nearest != home || why.kind() != io::ErrorKind::PermissionDenied => elsewhere.into(),
            _ if files::is_own(&path) => format!("chmod -R u+rwX {}", shell_word(home)),
            _ => format!("sudo chown -R \"$(id -un)\" {}", shell_word(home)),
        };
        Some(part.finding(State::PermissionDenied, why, fix))
    }
}
