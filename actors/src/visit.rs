//! A checker's sandbox for as long as this process lives: for work that no other process would pick up.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use covey_git::Project;
use covey_git::sandbox::{Local, Sandbox};
use covey_pipelines::ids::CommitId;
use covey_process::Environment;

use crate::child_env::{self, Origin, Places};
use crate::home::Home;
use crate::sandbox::{Pool, PoolKind};

pub struct Visit {
    /// Where the caller's folder is in the sandbox.
    pub folder: PathBuf,
    /// Emptied for each visit.
    pub scratch: PathBuf,
    pub env: Environment,
    /// Holds the sandbox. A child that has it as its stdin holds it too, and reads end of file.
    pub lock: Arc<File>,
}

impl Visit {
    /// `folder` is in the project's checkout. `carried` are untracked files to copy in, sorted.
    pub fn start(
        home: &Home,
        project: &Arc<Project>,
        commit: &CommitId,
        carried: Vec<String>,
        folder: &Path,
        env: &Environment,
    ) -> covey_git::Result<Self> {
        let checkout = &project.location.checkout;
        let pool = Pool { project: home.project(&project.location.project()), kind: PoolKind::Checkers };
        let lease = pool.borrow()?;
        let (dir, scratch) = (lease.slot.path(), lease.slot.scratch());
        let mut sandbox =
            Sandbox::new(project.clone(), dir, Arc::new(Local { carried, ..Local::default() }), lease.lock.clone());
        sandbox.copies_from = pool.sources();
        sandbox.reset(commit)?;
        let [own_home, tmp] = lease.slot.private_folders();
        let python_paths = Vec::from_iter(covey_process::python::editable_folders(checkout, env));
        let places = Places { sandbox: dir, tree: sandbox.tree(), home: &own_home, tmp: &tmp };
        let mut env = child_env::for_sandbox(&Origin { env, checkout, python_paths: &python_paths }, &places);
        let folder: PathBuf =
            sandbox.tree().iter().chain(folder.strip_prefix(checkout).unwrap_or(Path::new(""))).collect();
        // The caller's folder may hold nothing that is tracked.
        std::fs::create_dir_all(&folder)?;
        env.set("PWD", &folder);
        Ok(Self { folder, scratch, env, lock: lease.lock })
    }
}
