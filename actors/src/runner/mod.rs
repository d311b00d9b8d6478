//! The runner actor: takes one attempt from an idle sandbox to a captured commit.

mod collect;

use std::path::PathBuf;
use std::sync::Arc;

use covey_agents::{Profile, ReceiptFormat};
use covey_git::sandbox::Sandbox;
use covey_pipelines::step::{Ended, Exit};
use covey_pipelines::swarm::plan::Runner as RunnerSpec;
use covey_pipelines::swarm::prompt;
use covey_pipelines::swarm::tasks::{AttemptResult, AttemptTask, Role};
use covey_process::confine::Access;
use covey_process::files::{self, AtPath};
use covey_process::keeper::Launch;

use crate::assignment::{Assignment, Load, StepError, SwarmContext};
use crate::child_env;
use crate::faults::transition;
use crate::home::{AttemptFiles, Stage};
use crate::sandbox::PoolKind;
use crate::workbench::Workbench;

pub(crate) const ACTOR: &str = "runner";
/// Once the sandbox is marked so, it may hold paid work and is not let go uncaptured.
const READY: &str = "ready";

#[derive(Clone)]
struct Attempt {
    task: AttemptTask,
    history: Arc<str>,
    files: AttemptFiles,
}

pub(crate) async fn attempt(job: &Assignment, task: AttemptTask) -> Result<AttemptResult, StepError> {
    Attempt { files: job.swarm.files.attempt(&task), task, history: job.briefing.history.clone() }.carry_out(job).await
}

impl Attempt {
    async fn carry_out(&self, job: &Assignment) -> Result<AttemptResult, StepError> {
        if let Some(captured) = files::if_present(std::fs::read(&self.files.captured))? {
            job.pool(PoolKind::Agents).held_by(&job.holder(job.step))?.map(|slot| slot.release()).transpose()?;
            return Ok(serde_json::from_slice(&captured).at(&self.files.captured)?);
        }
        let mut bench = Workbench::lease(job, ACTOR, PoolKind::Agents, None).await?;
        let result = self.work(job, &mut bench).await;
        if result.is_ok() || !bench.has_done(READY) {
            bench.release()?;
        }
        result
    }

    async fn work(&self, job: &Assignment, bench: &mut Workbench<'_>) -> Result<AttemptResult, StepError> {
        let start = self.task.from.as_ref().unwrap_or(&self.task.base);
        let ended = match self.files.record.adopt(&job.cancel).await? {
            Some(ended) if bench.has_done(READY) => ended,
            Some(ended) => {
                return Ok(AttemptResult::mishap(
                    ended.exit,
                    "its sandbox was deleted before it could be captured".into(),
                ));
            }
            None if self.task.role == Role::ByHand => {
                bench.reset(start).await?;
                Ended { exit: Exit::SUCCESS, started_at: None, ended_at: None }
            }
            None => {
                bench.reset(start).await?;
                if let Some(setup) = &job.swarm.plan.setup {
                    let ran = bench.set_up(Stage::Setup, setup, start).await?;
                    if !ran.passed() {
                        let result = AttemptResult::mishap(ran.exit, format!("before the agent started, {ran}"));
                        return Ok(AttemptResult { had_no_agent: true, ..result });
                    }
                }
                let attempt = self.clone();
                let load = if job.swarm.plan.setup.is_some() { Load::Heavy } else { Load::Light };
                bench.once(READY, load, move |sandbox, swarm| attempt.make_ready(sandbox, swarm)).await?;
                let launch = self.launch(job, bench)?;
                bench.run(&launch).await?
            }
        };
        let (attempt, home, sandbox) = (self.clone(), job.facilities.home.clone(), bench.sandbox.clone());
        let result = job.blocking(Load::Heavy, move |swarm| attempt.collect(&home, swarm, &sandbox, ended)).await?;
        let attempt = self.clone();
        let result = job.blocking(Load::Light, move |swarm| attempt.secure(swarm, result)).await?;
        transition(ACTOR);
        Ok(result)
    }

    fn profile<'a>(&self, swarm: &'a SwarmContext) -> Option<&'a Profile> {
        match swarm.plan.runner(&self.task) {
            RunnerSpec::Profile { name, .. } => swarm.profiles.get(name),
            RunnerSpec::Command { .. } => None,
        }
    }

    fn make_ready(&self, sandbox: &Sandbox, swarm: &SwarmContext) -> Result<(), StepError> {
        if swarm.plan.setup.is_some() {
            sandbox.mark_baseline()?;
        }
        sandbox.mark_carried()?;
        files::create_dir(&self.files.root)?;
        let source = swarm.files.spec(self.task.task);
        let spec = [std::fs::read(&source).at(&source)?, prompt::postscript(&self.task.role).into()].concat();
        files::write(&self.files.spec, &spec)?;
        files::write(&self.files.history, &*self.history)?;
        if self.profile(swarm).is_some() {
            files::write(&self.files.prompt, self.prompt(swarm, &String::from_utf8_lossy(&spec))?)?;
        }
        Ok(())
    }

    fn prompt(&self, swarm: &SwarmContext, spec: &str) -> Result<String, StepError> {
        let Role::Judge { patches } = &self.task.role else {
            return Ok(prompt::prompt(&swarm.plan, &self.task, spec, &self.history));
        };
        let mut diffs = Vec::new();
        for patch in patches {
            let mut diff = Vec::new();
            swarm.project.write_patch(&self.task.base, &patch.commit, &mut diff)?;
            diffs.push(String::from_utf8_lossy(&diff).into_owned());
        }
        Ok(prompt::for_judge(spec, &diffs))
    }

    fn launch(&self, job: &Assignment, bench: &Workbench) -> Result<Launch, StepError> {
        let (swarm, files, tree) = (&*job.swarm, &self.files, bench.sandbox.tree());
        let mut launch = bench.launch(&files.record, &files.log, "", Vec::new());
        // The keeper enforces the deadline, so it holds while no coordinator lives.
        (launch.timeout, launch.sync_start) = (job.time_left().into_iter().chain([swarm.plan.timeout.0]).min(), true);
        launch.report = Some(files.metadata.clone());
        launch.confinement.iter_mut().for_each(|confinement| confinement.set(&files.root, Access::Write));
        child_env::add_attempt(&mut launch.env, &swarm.plan, &self.task, files, job.briefing.allowance_usd);
        // The sandbox's own copy of a tool comes first, and the user's serves if it has none.
        let locate = |program: &str| -> PathBuf {
            launch.env.which(program, tree).or_else(|| swarm.env.which(program, tree)).unwrap_or_else(|| program.into())
        };
        match swarm.plan.runner(&self.task) {
            RunnerSpec::Command { argv } => {
                (launch.program, launch.args) = (
                    locate(&argv[0]).into(),
                    argv[1..].iter().map(|word| crate::executor::revealed(word, &swarm.env).into()).collect(),
                );
            }
            RunnerSpec::Profile { name, model } => {
                let profile = self
                    .profile(swarm)
                    .ok_or_else(|| StepError::Other(format!("the runner `{name}` is no longer defined")))?;
                let invocation = profile.invocation(&covey_agents::Launch {
                    model: model.as_deref(),
                    prompt: &std::fs::read_to_string(&files.prompt).at(&files.prompt)?,
                    prompt_file: &files.prompt,
                    workspace: tree,
                    scratch: &files.root,
                    max_cost_usd: job.briefing.allowance_usd,
                    title: &format!("covey {} {}", swarm.id, self.task.child),
                });
                (launch.program, launch.args) = (locate(profile.program()).into(), invocation.args);
                invocation.env.into_iter().for_each(|(name, value)| launch.env.set(name, value));
                if let Some(input) = invocation.stdin {
                    // Replaced whole, since a keeper of an earlier life may just have opened it.
                    files::write_durably(&files.stdin, input)?;
                    launch.stdin = Some(files.stdin.clone());
                }
                launch.stderr_log = (profile.receipt != ReceiptFormat::None).then(|| files.stderr_log.clone());
            }
        }
        Ok(launch)
    }
}
