//! The engine: one process's supervision tree, and the host that keeps it standing.
//!
//! ```text
//! host ── supervisor ─┬─ coordinator   outcomes in, events and claims out, one transaction a turn
//!                     ├─ worker        starts and cancels the steps that are claimed
//!                     ├─ sandbox       leases from the pools
//!                     └─ runner, validator, merger     one for each step in flight
//! ```

mod coordinator;
mod restarts;
mod supervisor;
mod turn;
mod worker;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard};

use covey_actors::address::Address;
use covey_actors::assignment::{Facilities, SwarmContext};
use covey_actors::home::Home;
use covey_pipelines::ids::{RunId, WorkerId};
use covey_pipelines::run::{Input, Run};
use covey_process::beacon::{Beacon, Listener};
use covey_process::files;
use covey_process::keeper::Keepers;
use covey_queue::{Store, Writer};
use ractor::Actor;
use tokio::runtime::{Builder, Handle, Runtime};
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::mpsc;

use self::coordinator::CoordinatorMessage;
use self::restarts::Restarts;
use self::supervisor::{Supervisor, SupervisorMessage};
use self::worker::{Roster, WorkerMessage};
use crate::settings::{Settings, cores};
use crate::{Error, ErrorKind, Result};

/// Takes warnings for the user while the engine runs.
pub type Notify = Arc<dyn Fn(&str) + Send + Sync>;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StopSignal {
    Interrupt,
    Terminate,
}

/// What outlives every restart of an actor.
struct Shared {
    worker: WorkerId,
    home: Home,
    store: Mutex<Store>,
    disk: Handle,
    check_slots: u32,
    /// The swarms that this process owns.
    swarms: Mutex<HashMap<RunId, Arc<SwarmContext>>>,
    notify: Notify,
}

/// One life of the tree. If the supervisor itself fails, the host builds another.
struct Tree {
    shared: Arc<Shared>,
    facilities: Arc<Facilities>,
    supervisor: Address<SupervisorMessage>,
    coordinator: Address<CoordinatorMessage>,
    worker: Address<WorkerMessage>,
    roster: Roster,
    /// Tells the host that the work is done, or cannot go on.
    finished: mpsc::UnboundedSender<Result<()>>,
}

/// A panic while a lock was held is the supervisor's to handle, and must not spread to other actors.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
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
    interrupt: Signal,
    terminate: Signal,
}

impl Host {
    /// From here on, SIGINT and SIGTERM wait for [`Host::drive`].
    pub fn open(home: &Home, settings: &Settings, notify: Notify) -> Result<Self> {
        home.create()?;
        let store = Mutex::new(Store::open(&home.store())?);
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let disk_runtime = Builder::new_current_thread().max_blocking_threads(cores().max(2) as usize).build()?;
        let disk = disk_runtime.handle().clone();
        let worker = WorkerId::new(format!("{:012x}", fastrand::u64(..1 << 48)));
        let alarms = runtime.block_on(async {
            std::io::Result::Ok(Alarms {
                bell: Beacon::create(&home.beacon(&worker))?.listen()?,
                interrupt: signal(SignalKind::interrupt())?,
                terminate: signal(SignalKind::terminate())?,
            })
        })?;
        let (home, check_slots) = (home.clone(), settings.check_slots());
        let shared = Arc::new(Shared { worker, home, store, disk, check_slots, swarms: Mutex::default(), notify });
        Ok(Self { shared, alarms, runtimes: vec![runtime, disk_runtime] })
    }

    /// Makes a swarm this process's. `claim` does so in the store, and returns the run as it then is.
    pub fn take(
        &self,
        context: SwarmContext,
        first: Input,
        claim: impl FnOnce(&Writer, &WorkerId) -> Result<Run>,
    ) -> Result<Run> {
        let worker = &self.shared.worker;
        covey_actors::faults::transition("host");
        let run = lock(&self.shared.store).write(|store| {
            let mut run = claim(store, worker)?;
            store.register_worker(worker)?;
            store.advance(&mut run, crate::now(), worker, [first])?;
            Result::<_>::Ok(run)
        })?;
        covey_actors::faults::transition("host");
        lock(&self.shared.swarms).insert(context.id.clone(), Arc::new(context));
        Ok(run)
    }

    /// Runs the swarms that were taken until all have ended. Returns the signal that stopped them, if one did.
    pub fn drive(&mut self) -> Result<Option<StopSignal>> {
        let (shared, alarms) = (&self.shared, &mut self.alarms);
        self.runtimes[0].block_on(async {
            let (mut restarts, mut stopped_by) = (Restarts::default(), None);
            loop {
                if let Some(result) = run_tree(shared, alarms, &mut stopped_by).await {
                    return result.map(|()| stopped_by);
                }
                let backoff = restarts.after_failure().ok_or_else(|| gave_up("supervisor", "it keeps failing"))?;
                (shared.notify)("the supervisor failed; restarting it");
                tokio::time::sleep(backoff).await;
            }
        })
    }

    pub fn load(&self, id: &RunId) -> Result<Option<Run>> {
        Ok(lock(&self.shared.store).read(|store| store.load(id))?)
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
async fn run_tree(
    shared: &Arc<Shared>,
    alarms: &mut Alarms,
    stopped_by: &mut Option<StopSignal>,
) -> Option<Result<()>> {
    let (finished, mut finishing) = mpsc::unbounded_channel();
    let facilities = Facilities {
        home: shared.home.clone(),
        keepers: Keepers::new(&shared.home.beacons()),
        sandboxes: Address::default(),
        disk: shared.disk.clone(),
    };
    let tree = Arc::new(Tree {
        shared: shared.clone(),
        facilities: Arc::new(facilities),
        supervisor: Address::default(),
        coordinator: Address::default(),
        worker: Address::default(),
        roster: Roster::default(),
        finished,
    });
    let (_, mut supervisor) = Actor::spawn(None, Supervisor, tree.clone()).await.ok()?;
    let mut stop_sent = false;
    loop {
        tokio::select! {
            result = finishing.recv() => return result,
            _ = &mut supervisor => return None,
            _ = alarms.bell.rung() => tree.coordinator.tell(CoordinatorMessage::Wake),
            _ = alarms.interrupt.recv() => *stopped_by = stopped_by.or(Some(StopSignal::Interrupt)),
            _ = alarms.terminate.recv() => *stopped_by = stopped_by.or(Some(StopSignal::Terminate)),
            () = stop_all(&tree, *stopped_by), if stopped_by.is_some() && !stop_sent => stop_sent = true,
        }
    }
}

async fn stop_all(tree: &Tree, signal: Option<StopSignal>) {
    let reason = if signal == Some(StopSignal::Interrupt) { "stopped by SIGINT" } else { "stopped by SIGTERM" };
    let runs: Vec<RunId> = lock(&tree.shared.swarms).keys().cloned().collect();
    for run in runs {
        coordinator::feed(tree, &run, Input::Stop { reason: reason.into() }).await;
    }
}

fn gave_up(actor: &str, why: &str) -> Error {
    let hint = "this is a bug in covey; no work is lost, and `covey swarm resume` tries again";
    Error::new(ErrorKind::Bug, format!("gave up on the {actor}: {why}")).hint(hint)
}
