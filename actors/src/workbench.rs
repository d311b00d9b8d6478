//! A leased sandbox with a keeper: where a step resets files and runs commands, each at most once.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use covey_git::sandbox::{Local, Sandbox};
use covey_pipelines::ids::{CommitId, StepId};
use covey_pipelines::job::command::shown;
use covey_pipelines::pipeline::plan::Artifact;
use covey_pipelines::step::{Ended, Exit};
use covey_pipelines::swarm::plan::SwarmPlan;
use covey_pipelines::swarm::tasks::Ran;
use covey_process::confine::{Access, Confinement};
use covey_process::keeper::{Keeper, Launch, Record};
use covey_process::{Environment, files, log};

use crate::artifacts;
use crate::assignment::{Assignment, Load, StepError, SwarmContext, blocking};
use crate::child_env::{self, Origin, Places};
use crate::executor::revealed;
use crate::faults::{self, transition};
use crate::home::{Home, Stage};
use crate::sandbox::{Holder, Lease, Pool, PoolKind, SandboxMessage, Slot};
use crate::secrets::SecretFiles;

/// How much of a failed command's output goes into the ledger.
const OUTPUT_KEPT: u64 = 2000;

pub(crate) struct Workbench<'a> {
    job: &'a Assignment,
    /// The actor at work, for fault injection.
    actor: &'static str,
    slot: Slot,
    pub sandbox: Sandbox,
    pub env: Environment,
    pub keeper: Keeper,
    confinement: Option<Confinement>,
    /// The secrets in the carried files.
    masked: Vec<String>,
}

impl Assignment {
    pub(crate) fn pool(&self, kind: PoolKind) -> Pool {
        Pool { project: self.facilities.home.project(&self.swarm.project.location.project()), kind }
    }

    pub(crate) fn holder(&self, step: StepId) -> Holder {
        Holder { run: self.swarm.id.clone(), step, seat: 0 }
    }
}

/// The user's repository: its git directory, the work tree that the run came from, and the main one. A work tree
/// that holds their home is left out, since agents must be able to write there.
pub fn guarded_folders(plan: &SwarmPlan, env: &Environment) -> Vec<PathBuf> {
    let home = env.get("HOME").and_then(|home| Path::new(home).canonicalize().ok());
    let main = plan.repository.parent().filter(|_| plan.repository.ends_with(".git"));
    let trees = [plan.checkout.as_path()].into_iter().chain(main);
    let trees = trees.filter(|tree| home.as_ref().is_none_or(|home| !home.starts_with(tree)));
    trees.chain([plan.repository.as_path()]).map(Path::to_owned).collect()
}

pub(crate) fn keep_outputs(home: &Home, sandbox: &Sandbox, swarm: &SwarmContext) -> std::io::Result<Vec<Artifact>> {
    let found = files::if_present(artifacts::matching(home, sandbox.tree(), &swarm.plan.keep))?.unwrap_or_default();
    let own = found.iter().filter(|path| !sandbox.is_lent(path) && path.to_str().is_some());
    own.map(|path| artifacts::store(home, sandbox.tree(), path)).collect()
}

impl<'a> Workbench<'a> {
    pub async fn lease(
        job: &'a Assignment,
        actor: &'static str,
        kind: PoolKind,
        after: Option<StepId>,
    ) -> Result<Self, StepError> {
        Self::lease_seat(job, actor, kind, after, 0).await
    }

    pub async fn lease_seat(
        job: &'a Assignment,
        actor: &'static str,
        kind: PoolKind,
        after: Option<StepId>,
        seat: usize,
    ) -> Result<Self, StepError> {
        transition(actor);
        let request = |reply| SandboxMessage::Lease {
            pool: job.pool(kind),
            holder: Holder { seat, ..job.holder(job.step) },
            after: after.map(|step| job.holder(step)),
            reply,
        };
        let Lease { slot, lock } = job.facilities.sandboxes.ask(request).await?;
        if lock.try_lock().is_err() {
            let lock = lock.clone();
            blocking(move || lock.lock()).await?;
        }
        let plan = &job.swarm.plan;
        let local = Local {
            cache: plan.cache.clone(),
            carried: plan.carried.clone(),
            carry: plan.carry.clone(),
            links: plan.shared.iter().flat_map(|shared| shared.links.clone()).collect(),
            outputs: plan.keep.clone(),
        };
        let mut sandbox = Sandbox::new(job.swarm.project.clone(), slot.path(), Arc::new(local), lock);
        sandbox.just_captured = after.is_some() && slot.last_holder() == after.map(|step| job.holder(step));
        sandbox.copies_from = job.pool(kind).sources();
        let keeper = job.facilities.keepers.lease();
        Ok(Self {
            job,
            actor,
            slot,
            sandbox,
            env: Environment::default(),
            keeper,
            confinement: None,
            masked: Vec::new(),
        })
    }

    pub fn scratch(&self) -> PathBuf {
        self.slot.scratch()
    }

    fn marker(&self, name: &str) -> PathBuf {
        self.slot.scratch().join(name).with_added_extension("done")
    }

    pub fn has_done(&self, name: &str) -> bool {
        self.marker(name).exists()
    }

    /// Does `work` unless an earlier life of this step did: a command may be running on its result.
    pub async fn once(
        &self,
        name: &str,
        load: Load,
        work: impl FnOnce(&Sandbox, &SwarmContext) -> Result<(), StepError> + Send + 'static,
    ) -> Result<(), StepError> {
        if self.has_done(name) {
            return Ok(());
        }
        let (sandbox, marker, cancel) = (self.sandbox.clone(), self.marker(name), self.job.cancel.clone());
        let done = self.job.blocking(load, move |swarm| {
            if cancel.is_cancelled() {
                return Err(StepError::Withdrawn);
            }
            work(&sandbox, swarm)?;
            Ok(files::write(&marker, "")?)
        });
        done.await?;
        transition(self.actor);
        Ok(())
    }

    pub async fn reset(&mut self, commit: &CommitId) -> Result<(), StepError> {
        let [home, tmp] = self.slot.private_folders();
        let (commit, folders) = (commit.clone(), [home.clone(), tmp.clone()]);
        self.once("reset", Load::Heavy, move |sandbox, _| {
            // A power cut since the lease may have taken them.
            folders.iter().try_for_each(|folder| files::create_dir(folder))?;
            Ok(sandbox.reset(&commit)?)
        })
        .await?;
        let places = Places { sandbox: self.slot.path(), tree: self.sandbox.tree(), home: &home, tmp: &tmp };
        let SwarmContext { id, env, plan, .. } = &*self.job.swarm;
        self.env = child_env::for_sandbox(
            &Origin { env, checkout: &plan.checkout, python_paths: &plan.python_paths },
            &places,
        );
        child_env::add_swarm(&mut self.env, id);
        self.masked = self.job.blocking(Load::Light, |swarm| Ok(SecretFiles::of_a_swarm(swarm).texts())).await?;
        self.confinement = plan.is_confined.then(|| self.confine()).transpose()?;
        Ok(())
    }

    fn confine(&self) -> Result<Confinement, StepError> {
        let (SwarmContext { plan, env, .. }, mut confinement) = (&*self.job.swarm, Confinement::default());
        let shared = plan.shared.iter().map(|shared| shared.folder.clone());
        for folder in guarded_folders(plan, env).into_iter().chain(shared).chain(self.sandbox.object_folders()?) {
            confinement.set(&folder, Access::Read);
        }
        // `pip install -e .` would point it at one sandbox, for the user and for every other sandbox.
        if let Some(active) = env.get("VIRTUAL_ENV").map(Path::new).filter(|it| it.join("pyvenv.cfg").is_file()) {
            confinement.set(active, Access::Read);
        }
        // A home that holds the project or the user's own home is not covey's alone.
        let (home, users) = (&self.job.facilities.home, env.get("HOME").map(Path::new));
        let checkout = Some(plan.checkout.as_path()).filter(|it| !home.folders().iter().any(|own| it.starts_with(own)));
        let is_shared = users.into_iter().chain(checkout).any(|it| it.starts_with(home.root()));
        let hidden = if is_shared { home.folders().to_vec() } else { vec![home.root().to_owned()] };
        hidden.iter().for_each(|folder| confinement.set(folder, Access::Hidden));
        confinement.set(self.slot.path(), Access::Write);
        Ok(confinement)
    }

    /// Saves the files that `--keep` names.
    pub async fn keep_outputs(&self) -> Result<Vec<Artifact>, StepError> {
        let (home, sandbox) = (self.job.facilities.home.clone(), self.sandbox.clone());
        match self.job.swarm.plan.keep.is_empty() {
            true => Ok(Vec::new()),
            false => self.job.blocking(Load::Heavy, move |swarm| Ok(keep_outputs(&home, &sandbox, swarm)?)).await,
        }
    }

    /// A launch at the sandbox's root, for the caller to complete.
    pub fn launch(&self, record: &Record, log: &Path, program: impl Into<OsString>, args: Vec<OsString>) -> Launch {
        Launch {
            record: record.clone(),
            program: program.into(),
            args,
            cwd: self.sandbox.tree().into(),
            env: self.env.clone(),
            secrets: Vec::new(),
            masked: self.masked.clone(),
            report: None,
            stdin: None,
            log: log.to_owned(),
            stderr_log: None,
            weighs: false,
            log_cap: self.job.swarm.log_cap,
            timeout: Some(self.job.swarm.plan.validate_timeout.0),
            ports: true,
            sync_start: false,
            confinement: self.confinement.clone(),
        }
    }

    pub async fn run(&mut self, launch: &Launch) -> Result<Ended, StepError> {
        Ok(faults::launch(self.actor, self.keeper.run(launch, &self.job.cancel)).await?)
    }

    fn record(&self, stage: Stage) -> Record {
        Record::once(self.slot.scratch().join(format!("{stage}.record")))
    }

    /// Runs `setup` on a commit that it should pass on. A cache may be what fails it, such as a virtual environment
    /// whose interpreter has gone, so it then gets one more try without any.
    pub async fn set_up(&mut self, stage: Stage, setup: &str, commit: &CommitId) -> Result<Ran, StepError> {
        const AFRESH: &str = "reset-without-caches";
        if !self.has_done(AFRESH) {
            let ran = self.shell(stage, setup).await?;
            if ran.passed() || ran.exit == Exit::TimedOut || !self.sandbox.has_had_caches() {
                return Ok(ran);
            }
            let (commit, record) = (commit.clone(), self.record(stage));
            self.once(AFRESH, Load::Heavy, move |sandbox, _| {
                sandbox.reset_without_caches(&commit)?;
                // Last, so that after a crash the setup cannot start on half a tree.
                Ok(files::remove(&record.path)?)
            })
            .await?;
        }
        self.shell(stage, setup).await
    }

    /// Runs `setup` or a check to its end.
    pub async fn shell(&mut self, stage: Stage, command: &str) -> Result<Ran, StepError> {
        let record = self.record(stage);
        let log = self.job.swarm.files.log(self.job.step, stage);
        if !record.path.exists() && log.exists() {
            log::files_of(&log).iter().try_for_each(|file| files::remove(file))?;
        }
        // Of several lines, the shell would report only how the last one ended.
        let flags = if command.trim().contains('\n') { "-ec" } else { "-c" };
        let launch =
            self.launch(&record, &log, "/bin/sh", vec![flags.into(), revealed(command, &self.job.swarm.env).into()]);
        let mut ran = Ran { command: shown(command), exit: self.run(&launch).await?.exit, output: String::new() };
        match ran.exit {
            Exit::SUCCESS => {}
            Exit::Cancelled => return Err(StepError::Withdrawn),
            Exit::Interrupted => return Err(StepError::Other(ran.to_string())),
            _ if files::is_full(self.job.facilities.home.root()) => {
                return Err(StepError::Other(format!("{ran} on a full disk")));
            }
            _ => ran.output = log::tail(&log, OUTPUT_KEPT)?,
        }
        Ok(ran)
    }

    /// Releases it and removes it from its pool, caches and all.
    pub async fn discard(self) -> Result<(), StepError> {
        let (job, slot) = (self.job, self.slot.clone());
        self.release()?;
        job.blocking(Load::Heavy, move |_| Ok(slot.remove_if_idle().map(drop)?)).await
    }

    pub fn release(self) -> Result<(), StepError> {
        self.slot.release()?;
        transition(self.actor);
        Ok(())
    }
}
