//! Pools of sandboxes on disk, shared by every covey process of a home.
//!
//! A sandbox is taken while a `holder` link in it names a step. That outlives a crash, so an agent's
//! files stay untouched until they are captured. A lock guards taking it and working in it.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use covey_pipelines::ids::{RunId, StepId};
use covey_pipelines::word_enum;
use covey_process::files::{self, AtPath, if_present};
use covey_process::keeper::Record;
use covey_process::layout;

word_enum! {
    pub enum PoolKind {
        Agents = "agent",
        /// No agent ever enters one of these.
        Checkers = "checker",
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct Holder {
    pub run: RunId,
    pub step: StepId,
    /// Tells apart the sandboxes of a step that holds several.
    pub seat: usize,
}

#[derive(Clone, Debug)]
pub struct Pool {
    /// The project's folder in covey's home.
    pub project: PathBuf,
    pub kind: PoolKind,
}

#[derive(Clone, Copy)]
pub struct PoolLimits {
    pub max_idle: usize,
    pub idle_age: Duration,
}

/// A sandbox's folder.
#[derive(Clone, Debug)]
pub struct Slot(PathBuf);

pub struct Lease {
    pub slot: Slot,
    /// Not yet locked if the lease is from an earlier life of the step, whose git may still be at work.
    pub lock: Arc<File>,
}

impl Pool {
    pub fn slots(&self) -> io::Result<Vec<Slot>> {
        Ok(files::children(&self.project.join(self.kind.as_str()))?.into_iter().map(Slot).collect())
    }

    /// The folders of the pools whose sandboxes a new one may be copied from. No checker comes from an agent's.
    pub(crate) fn sources(&self) -> Vec<PathBuf> {
        let mut folders = Vec::from([PoolKind::Checkers, self.kind].map(|kind| self.project.join(kind.as_str())));
        folders.dedup();
        folders
    }

    /// Whether a keeper is running a command for `run` in any sandbox of a project.
    pub fn is_any_busy(project: PathBuf, run: &RunId) -> io::Result<bool> {
        let mut slots = Vec::new();
        for kind in PoolKind::ALL {
            slots.extend(Pool { project: project.clone(), kind: *kind }.slots()?);
        }
        Ok(slots.iter().any(|slot| slot.holder().is_some_and(|it| it.run == *run) && slot.is_busy()))
    }

    pub fn held_by(&self, holder: &Holder) -> io::Result<Option<Slot>> {
        Ok(self.slots()?.into_iter().find(|slot| slot.holder().as_ref() == Some(holder)))
    }

    pub(super) fn lease(&self, holder: &Holder, after: Option<&Holder>) -> io::Result<Lease> {
        let mut idle = Vec::new();
        for slot in self.slots()? {
            match slot.holder() {
                Some(found) if found == *holder => return Ok(Lease { lock: Arc::new(slot.open_lock()?), slot }),
                Some(_) => {}
                None => idle.push(slot),
            }
        }
        let lease = self.take(idle, after)?;
        let link = lease.slot.0.join("holder");
        std::os::unix::fs::symlink(format!("{}:{}:{}", holder.run, holder.step, holder.seat), &link)
            .at(&link)
            .map(|()| lease)
    }

    /// A sandbox that is held by its lock alone, so is idle again once the process is gone.
    pub(crate) fn borrow(&self) -> io::Result<Lease> {
        self.take(self.slots()?.into_iter().filter(|slot| slot.holder().is_none()).collect(), None)
    }

    fn take(&self, mut idle: Vec<Slot>, after: Option<&Holder>) -> io::Result<Lease> {
        // The most recently used is the nearest to the commit, and lets the others age out.
        idle.sort_by_cached_key(|slot| (after.is_some() && slot.last_holder().as_ref() == after, slot.idle_since()));
        loop {
            let slot = idle.pop().map_or_else(|| self.create(), Ok)?;
            if let Some(lock) = slot.lock_if_idle()? {
                layout::restore(&slot.scratch(), 0o700, &Slot::PRIVATE_FOLDERS, &[])?;
                return Ok(Lease { slot, lock: Arc::new(lock) });
            }
        }
    }

    /// Names are random, so that none is ever reused while another process still remembers it.
    fn create(&self) -> io::Result<Slot> {
        let slot = Slot(self.project.join(self.kind.as_str()).join(format!("{:06x}", fastrand::u32(..1 << 24))));
        files::create_dir(&slot.0).map(|()| slot)
    }

    /// The idle sandboxes that are over the limits.
    pub fn surplus(&self, limits: PoolLimits) -> io::Result<Vec<Slot>> {
        let mut idle: Vec<Slot> = self.slots()?.into_iter().filter(|slot| slot.holder().is_none()).collect();
        idle.sort_by_cached_key(|slot| std::cmp::Reverse(slot.idle_since()));
        let is_fresh = |slot: &Slot| !slot.idle_since().elapsed().is_ok_and(|age| age >= limits.idle_age);
        let kept = idle.iter().take(limits.max_idle).take_while(|slot| is_fresh(slot)).count();
        Ok(idle.split_off(kept))
    }
}

impl Slot {
    const PRIVATE_FOLDERS: [&str; 2] = ["home", "tmp"];

    pub fn path(&self) -> &Path {
        &self.0
    }

    /// Emptied for each new holder: its temporary files, and the records of how far it has come.
    pub(crate) fn scratch(&self) -> PathBuf {
        self.0.join("step")
    }

    /// The holder's own home and temporary folder.
    pub(crate) fn private_folders(&self) -> [PathBuf; 2] {
        Self::PRIVATE_FOLDERS.map(|name| self.scratch().join(name))
    }

    pub fn holder(&self) -> Option<Holder> {
        self.link("holder")
    }

    pub fn last_holder(&self) -> Option<Holder> {
        self.link("last")
    }

    /// Whether a keeper is running `setup` or a check here.
    fn is_busy(&self) -> bool {
        let records = files::children(&self.scratch()).unwrap_or_default();
        let mut records = records.iter().filter(|path| path.extension().is_some_and(|kind| kind == "record"));
        records.any(|record| Record::once(record.clone()).is_running())
    }

    fn link(&self, name: &str) -> Option<Holder> {
        let target = self.0.join(name).read_link().ok()?;
        let mut parts = target.to_str()?.split(':');
        let (run, step) = (RunId::new(parts.next()?), StepId(parts.next()?.parse().ok()?));
        Some(Holder { run, step, seat: parts.next().unwrap_or("0").parse().ok()? })
    }

    fn idle_since(&self) -> SystemTime {
        self.0.metadata().and_then(|folder| folder.modified()).unwrap_or(SystemTime::UNIX_EPOCH)
    }

    fn open_lock(&self) -> io::Result<File> {
        files::open(&self.0.join("lock"))
    }

    fn lock_if_idle(&self) -> io::Result<Option<File>> {
        let lock = if_present(self.open_lock())?;
        Ok(lock.filter(|lock| lock.try_lock().is_ok() && self.holder().is_none() && self.0.exists()))
    }

    /// Returns it to its pool.
    pub fn release(&self) -> io::Result<()> {
        if_present(std::fs::rename(self.0.join("holder"), self.0.join("last"))).map(drop).at(&self.0)
    }

    /// Deletes it unless it has just been taken, and says whether it did.
    pub fn remove_if_idle(&self) -> io::Result<bool> {
        let Some(_lock) = self.lock_if_idle()? else { return Ok(false) };
        // Out of the pool in one move. If deleting is cut short, `gc` finds the rest.
        let project = self.0.ancestors().nth(2).expect("a slot is in a pool of a project");
        let trash = project.join(format!("trash-{:016x}", fastrand::u64(..)));
        std::fs::rename(&self.0, &trash).at(&self.0)?;
        files::remove(&trash).map(|()| true)
    }
}
