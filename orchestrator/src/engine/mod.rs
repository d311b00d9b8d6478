//! The engine: one process's supervision tree, and the host that keeps it standing.
//!
//! ```text
//! host ── supervisor ─┬─ coordinator   outcomes in, events and claims out, one transaction a turn
//!                     ├─ worker        starts claimed steps as slots come free
//!                     ├─ sandbox       leases from the pools
//!                     ├─ updater       in a daemon that is to update itself
//!                     └─ runner, validator, merger, executor     one for each step in flight
//! ```

mod coordinator;
mod job_duty;
mod owned;
mod pipeline_duty;
mod placement;
mod restarts;
mod roster;
mod scheduler;
mod signals;
mod slots;
mod supervisor;
mod swarm_duty;
mod tenure;
mod trip;
mod turn;
mod worker;

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use covey_actors::address::Address;
use covey_actors::assignment::Facilities;
use covey_actors::faults::transition;
use covey_actors::home::Home;
use covey_actors::room::Room;
use covey_pipelines::ids::{MachineId, Name, RunId, WorkerId};
use covey_process::beacon::{Beacon, Listener};
use covey_process::keeper::Keepers;
use covey_process::{Environment, detach, files};
use covey_queue::{WorkerKind, WorkerProfile};
use ractor::Actor;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::sync::mpsc;

use self::coordinator::CoordinatorMessage;
pub(crate) use self::job_duty::{orphan, settle_orphan};
pub(crate) use self::owned::{Context, Hosting, losses};
pub(crate) use self::placement::Terms;
pub(crate) use self::restarts::Restarts;
use self::roster::Roster;
pub(crate) use self::signals::StopSignals;
use self::supervisor::{Supervisor, SupervisorMessage};
pub(crate) use self::swarm_duty::swarm_context;
use self::tenure::Tenure;
use self::worker::WorkerMessage;
use crate::desk::{Desk, Transaction};
use crate::settings::{Settings, Storage, cores};
use crate::travel::{Courier, Errand};
use crate::{Error, ErrorKind, Result, StopSignal};

/// Takes warnings for the user while the engine runs.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

/// What a process is there for.
pub(crate) struct Duty {
    pub kind: WorkerKind,
    pub slots: u32,
    /// Empty means all.
    pub queues: Vec<Name>,
    pub labels: Vec<Name>,
    pub lifetime: Lifetime,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Lifetime {
    /// Until the swarm or pipeline that it was given has ended.
    OfItsRun,
    /// Until nothing in its queues is running, due or waiting for a retry.
    UntilIdle,
    /// Until it has had nothing to do, now or later, for this long.
    OnDemand(Duration),
    UntilTold,
}

#[derive(Clone, Copy, PartialEq)]
enum Mode {
    Working,
    /// It starts nothing new, and exits when its steps have ended.
    Draining,
    Cancelling(StopSignal),
    /// It exits now, and its steps go on under their keepers.
    Leaving,
}

/// What outlives every restart of an actor.
struct Shared {
    worker: WorkerId,
    profile: WorkerProfile,
    machine: MachineId,
    tenure: Option<Tenure>,
    courier: Option<Arc<Courier>>,
    duty: Duty,
    home: Home,
    settings: Settings,
    /// This process's own: for the housekeeping that it queues, and on a shared store for its steps.
    env: Environment,
    desk: Mutex<Desk>,
    disk: Handle,
    mode: Mutex<Mode>,
    /// For the swarms and pipelines that this process owns.
    contexts: Mutex<HashMap<RunId, Context>>,
    boot: Option<String>,
    last_serial: AtomicU64,
    jobs_ended: AtomicU64,
    notify: Notify,
}

/// One life of the tree. If the supervisor itself fails, the host builds another.
struct Tree {
    shared: Arc<Shared>,
    facilities: Arc<Facilities>,
    supervisor: Address<SupervisorMessage>,
    coordinator: Address<CoordinatorMessage>,
    worker: Address<WorkerMessage>,
    roster: Mutex<Roster>,
    /// Tells the host that the work is done, or cannot go on.
    finished: mpsc::UnboundedSender<Result<()>>,
}

/// A panic while a lock was held is the supervisor's to handle, and must not spread to other actors.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
}

pub(crate) fn new_worker_id(home: &Home, storage: &Storage) -> WorkerId {
    let machine = if storage.is_shared() { format!("{}.", home.machine()) } else { String::new() };
    WorkerId::new(format!("{machine}{:012x}", fastrand::u64(..1 << 48)))
}

pub(crate) fn build_id() -> Result<String> {
    Ok(detach::build_id(env!("CARGO_PKG_VERSION"))?)
}

/// This process as a worker. Others see it as alive from `open` until it is dropped.
pub(crate) struct Host {
    shared: Arc<Shared>,
    alarms: Alarms,
    /// The actors' runtime, then the one that lends its threads to work on sandboxes.
    runtimes: Vec<Runtime>,
}

struct Alarms {
    bell: Listener,
    signals: StopSignals,
    first_signal: Option<StopSignal>,
}

impl Host {
    /// From here on, SIGINT and SIGTERM wait for [`Host::drive`].
    pub fn open(home: &Home, env: &Environment, settings: &Settings, duty: Duty, notify: Notify) -> Result<Self> {
        let desk = Mutex::new(Desk::open(home, &settings.storage)?);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let disk = Builder::new_current_thread().max_blocking_threads(cores().max(2) as usize).build()?;
        let worker = new_worker_id(home, &settings.storage);
        let alarms = runtime.block_on(async {
            std::io::Result::Ok(Alarms {
                bell: Beacon::create(&home.beacon(&worker))?.listen()?,
                signals: StopSignals::listen()?,
                first_signal: None,
            })
        })?;
        let (Duty { kind, slots, queues, labels, lifetime }, machine) = (&duty, home.machine());
        let own_label = settings.storage.is_shared().then(|| Name::of_machine(&machine));
        let profile = WorkerProfile {
            kind: *kind,
            pid: std::process::id(),
            slots: *slots,
            queues: queues.clone(),
            labels: labels.iter().cloned().chain(own_label).collect(),
            build: build_id()?,
            on_demand: matches!(lifetime, Lifetime::OnDemand(_)),
            started_at: crate::now(),
        };
        let shared = Shared {
            tenure: Tenure::begin(home, settings, &worker),
            courier: Courier::new(home, &settings.storage, Errand::Working),
            machine,
            profile,
            worker,
            duty,
            home: home.clone(),
            settings: settings.clone(),
            env: env.clone(),
            desk,
            disk: disk.handle().clone(),
            mode: Mutex::new(Mode::Working),
            contexts: Mutex::default(),
            boot: covey_process::boot_id(),
            last_serial: AtomicU64::new(0),
            jobs_ended: AtomicU64::new(0),
            notify,
        };
        Ok(Self { shared: Arc::new(shared), alarms, runtimes: vec![runtime, disk] })
    }

    pub fn id(&self) -> &WorkerId {
        &self.shared.worker
    }

    pub fn jobs_ended(&self) -> u64 {
        self.shared.jobs_ended.load(Ordering::Relaxed)
    }

    /// Joins the home's workers, in one transaction with `first`.
    pub fn enrol<T>(&self, first: impl FnOnce(&Transaction) -> Result<T>) -> Result<T> {
        transition("host");
        let enrolled = lock(&self.shared.desk).announce(|store| {
            let value = first(store)?;
            store.register_worker(&self.shared.worker, &self.shared.profile)?;
            self.shared.tenure.iter().try_for_each(|tenure| tenure.renew(store).map(drop))?;
            Ok(value)
        });
        transition("host");
        enrolled
    }

    /// Gives it what it needs to run a swarm or pipeline that the store says is its own.
    pub fn equip(&self, run: &RunId, context: Context) {
        lock(&self.shared.contexts).insert(run.clone(), context);
    }

    /// Works until its lifetime is over. Returns the signal that ended it, if one did.
    pub fn drive(&mut self) -> Result<Option<StopSignal>> {
        // A freed slot stands idle until this thread has run. A refusal costs only time.
        let _ = covey_process::wake_promptly();
        let (shared, alarms) = (&self.shared, &mut self.alarms);
        self.runtimes[0].block_on(async {
            let mut restarts = Restarts::default();
            loop {
                if let Some(result) = run_tree(shared, alarms).await {
                    result?;
                    shared.remove_records();
                    return Ok(alarms.first_signal);
                }
                let backoff = restarts.after_failure().ok_or_else(|| gave_up("supervisor", "it keeps failing"))?;
                (shared.notify)("the supervisor failed; restarting it");
                tokio::time::sleep(backoff).await;
            }
        })
    }

    pub fn read<T>(&self, look: impl FnOnce(&covey_queue::Reader) -> Result<T>) -> Result<T> {
        lock(&self.shared.desk).read(look)
    }
}

impl Drop for Host {
    fn drop(&mut self) {
        // Threads may still be waiting for keepers, whose steps go on without this process.
        self.runtimes.drain(..).for_each(Runtime::shutdown_background);
        let _ = files::remove(&self.shared.home.beacon(&self.shared.worker));
    }
}

/// `None` if the supervisor died.
async fn run_tree(shared: &Arc<Shared>, alarms: &mut Alarms) -> Option<Result<()>> {
    let (finished, mut finishing) = mpsc::unbounded_channel();
    let facilities = Facilities {
        home: shared.home.clone(),
        room: Room::new(&shared.home, shared.notify.clone()),
        keepers: Keepers::new(&shared.home.beacons())
            .hiding(shared.settings.storage.secret())
            .under(shared.tenure.as_ref().map(|it| it.lease.clone())),
        sandboxes: Address::default(),
        disk: shared.disk.clone(),
    };
    let tree = Arc::new(Tree {
        shared: shared.clone(),
        facilities: Arc::new(facilities),
        supervisor: Address::default(),
        coordinator: Address::default(),
        worker: Address::default(),
        roster: Mutex::default(),
        finished,
    });
    let (_, mut supervisor) = Actor::spawn(None, Supervisor, tree.clone()).await.ok()?;
    loop {
        let signal = tokio::select! {
            result = finishing.recv() => return result,
            _ = &mut supervisor => return None,
            _ = alarms.bell.rung() => None,
            signal = alarms.signals.next() => Some(signal),
        };
        if let Some(signal) = signal {
            shared.obey(*alarms.first_signal.get_or_insert(signal));
        }
        tree.coordinator.tell(CoordinatorMessage::Wake);
    }
}

impl Shared {
    /// Once every outcome is stored. A worker that leaves its steps running leaves its records to `gc`.
    fn remove_records(&self) {
        if self.duty.kind != WorkerKind::Swarm && *lock(&self.mode) != Mode::Leaving {
            let is_own = |path: &&std::path::PathBuf| {
                path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(self.worker.as_str()))
            };
            files::children(&self.home.records())
                .unwrap_or_default()
                .iter()
                .filter(is_own)
                .for_each(|path| _ = files::remove(path));
        }
    }

    fn obey(&self, signal: StopSignal) {
        let mut mode = lock(&self.mode);
        *mode = match (self.duty.kind, *mode) {
            (WorkerKind::Daemon, _) => Mode::Leaving,
            (WorkerKind::Worker, Mode::Working) => {
                (self.notify)("draining: the running jobs may finish, and a second signal cancels them");
                Mode::Draining
            }
            _ => Mode::Cancelling(signal),
        };
    }
}

fn gave_up(actor: &str, why: &str) -> Error {
    let hint = "this is a bug in covey; no work is lost, and resuming the swarm or starting a worker tries again";
    Error::new(ErrorKind::Bug, format!("gave up on the {actor}: {why}")).hint(hint)
}
