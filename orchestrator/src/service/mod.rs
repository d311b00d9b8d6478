//! The service: everything that a user can ask of covey, for any interface to call.

pub mod gc;
pub mod job;
pub mod logs;
pub mod paging;
pub mod queues;
pub mod runs;
pub mod schedules;
pub mod swarm;
pub mod workers;

use std::path::{Path, PathBuf};
use std::time::Duration;

use covey_actors::home::Home;
use covey_pipelines::ids::WorkerId;
use covey_process::{Environment, beacon};
use covey_queue::Store;

use crate::Result;
use crate::desk::Desk;
use crate::settings::{Settings, SwarmOptions};

/// covey as seen by one caller: from their folder, with their environment.
#[derive(Clone)]
pub struct Service {
    home: Home,
    cwd: PathBuf,
    env: Environment,
}

impl Service {
    /// `home` may be relative to `cwd`, and need not exist.
    pub fn new(home: &Path, cwd: PathBuf, env: Environment) -> Self {
        Self { home: Home::new(cwd.join(home)), cwd, env }
    }

    pub fn home(&self) -> &Path {
        self.home.root()
    }

    /// The settings that do not depend on a project.
    fn settings(&self) -> Result<Settings> {
        Settings::load(&self.home, None, &self.env, &SwarmOptions::default())
    }

    fn reader(&self) -> Result<Store> {
        Ok(Store::open_read_only(&self.home.store())?)
    }

    fn desk(&self) -> Result<Desk> {
        Desk::open(&self.home)
    }

    fn is_alive(&self, worker: &WorkerId) -> bool {
        beacon::is_alive(&self.home.beacon(worker))
    }
}

/// The pauses of a caller that watches the store: short at first, since most waits are.
#[derive(Default)]
pub struct Pace {
    waited: Duration,
}

impl Pace {
    pub fn pause(&mut self) {
        let pause = (self.waited / 8).clamp(Duration::from_millis(1), Duration::from_millis(100));
        std::thread::sleep(pause);
        self.waited += pause;
    }
}
