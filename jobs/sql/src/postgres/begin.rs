//! Beginning a transaction, with the lock that its kind of access takes.

use super::format::VERSION;
use super::routine::Question;
use super::{Client, lanes};
use crate::{Access, Result};

/// The first half of each advisory lock's key: "cove".
pub(crate) const LOCK_SPACE: i32 = 0x636f_7665;
/// A reader holds up nobody, so it may take its time.
const BEGIN_TO_READ: &str =
    "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL idle_in_transaction_session_timeout = 0";

impl Client {
    pub fn begin(&self, access: Access) -> Result<()> {
        self.take_an_idle_link();
        if self.reads_older && self.connected(|| self.has_been_migrated())? {
            // Its empty tables would hide the real ones.
            self.link.take();
        }
        self.is_alongside.set(false);
        let usual = match access {
            Access::Alongside(opening) => self.routine.borrow_mut().begin(opening),
            _ => Vec::new(),
        };
        let (version, answers) = self.connected(|| {
            let exists = self.link.borrow().as_ref().is_some_and(|link| link.version > 0);
            let lock = self.lock_for(access);
            if access == Access::Read || !exists {
                let version = if exists { VERSION } else { "" };
                let begin = if access == Access::Read { BEGIN_TO_READ } else { "BEGIN" };
                return Ok((self.number(&format!("{begin}; {}; {version}", lock.unwrap_or_default()))?, Vec::new()));
            }
            // The lane comes first, so that no writer waits behind one who waits for that.
            let lane = matches!(access, Access::Alongside(_)).then(lanes::take_one).into_iter().flatten();
            // Prepared, since parsing them would be a tenth of a job's time from its submission to its start.
            let opening =
                ["BEGIN".into()].into_iter().chain(lane).chain(lock).chain([VERSION.into()]).map(Question::plain);
            let mut answers = self.answers(&opening.chain(usual.iter().cloned()).collect::<Vec<_>>())?;
            let to_the_usual = answers.split_off(answers.len() - usual.len());
            Ok((answers.pop().and_then(|rows| Some(rows.first()?.get::<_, i32>(0) as usize)), to_the_usual))
        })?;
        self.routine.borrow_mut().learn(usual, answers);
        self.is_alongside.set(matches!(access, Access::Alongside(_)));
        // Another machine may have been updated, and have migrated the store.
        version.map_or(Ok(()), |found| self.admit(found).map(drop))
    }

    fn lock_for(&self, access: Access) -> Option<String> {
        let key = format!("{LOCK_SPACE}, hashtext('{}')", self.schema.name);
        match access {
            Access::Read | Access::Aside => None,
            Access::Alone => Some(format!("SELECT pg_advisory_xact_lock({key})")),
            Access::Alongside(_) => Some(format!("SELECT pg_advisory_xact_lock_shared({key})")),
        }
    }
}
