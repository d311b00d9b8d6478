//! Carries out a step that is more than a script, in a process of its own under a keeper.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;

use covey_actors::artifacts;
use covey_actors::harvest::Harvest;
use covey_actors::room::Room;
use covey_actors::secrets::SecretFiles;
use covey_actors::visit::Visit;
use covey_git::{Location, Project};
use covey_pipelines::gate::GatePlan;
use covey_pipelines::gate::report::GateReport;
use covey_pipelines::ids::CommitId;
use covey_pipelines::job::command::concealed_names;
use covey_pipelines::job::scripts::files_run;
use covey_pipelines::pipeline::graph::{Action, BENCH_OUTPUTS, SWARM_OUTPUTS};
use covey_pipelines::pipeline::plan::{Order, Produce, Snapshot};
use covey_pipelines::run::RunState;
use covey_pipelines::swarm::SwarmRun;
use covey_pipelines::swarm::report::SwarmReport;
use covey_process::{Environment, files, inline};

use crate::service::Service;
use crate::settings::SwarmOptions;
use crate::{Error, ErrorKind, Notify, Result};

/// What there is to tell in the step's log, and how to exit.
pub enum Performed {
    Script { exit_code: i32 },
    Reused,
    Gate { report: GateReport, passed: bool },
    Swarm(Box<SwarmReport>),
}

struct Performance {
    /// The caller, in the pipeline's folder.
    service: Service,
    room: Room,
    order: Order,
    harvest: Harvest,
    notify: Notify,
}

impl Service {
    pub fn perform(&self, order: impl Read, notify: Notify) -> Result<Performed> {
        let not_for_users =
            |error| Error::bad_input(format!("this is no order for a step: {error}"), "use `covey pipeline run`");
        let order: Order = serde_json::from_reader(io::BufReader::new(order)).map_err(not_for_users)?;
        let files = self.home.run(&order.run).step(order.node, order.attempt);
        let env = Arc::new(self.env.only(|name| !order.declared.iter().any(|declared| declared == name)));
        let secret_files = SecretFiles::of_a_pipeline(&order.folder, order.snapshot.as_ref());
        let (secrets, declared) = (order.secrets.clone(), order.declared.clone());
        let harvest =
            Harvest { files, env, secrets, secret_files, declared, compared: Arc::new(order.compared.clone()) };
        let room = Room::new(&self.home, notify.clone());
        let step = Performance { service: self.at(&order.folder), room, order, harvest, notify };
        let performed = match &step.order.action {
            Action::Run(script) => step.script(script),
            Action::Bench { plan, .. } => step.gate(plan),
            Action::Swarm(options) => step.swarm(options),
            Action::Enter | Action::Leave { .. } => Err(Error::new(ErrorKind::Bug, "this step runs nothing")),
        };
        let (performed, produce) = match performed {
            Ok((performed, produce)) => (Ok(performed), produce),
            Err(error) => {
                let mut failure = covey_pipelines::text::headline(&error.message, 300);
                let masker = covey_process::secrets::Masker::new(&self.env, &step.order.secrets);
                masker.and(step.harvest.secret_files.texts()).mask_text(&mut failure);
                (Err(error), Produce { failure: Some(failure), ..Produce::default() })
            }
        };
        step.room.patiently(|| step.harvest.keep(produce.clone()))?;
        performed
    }
}

impl Performance {
    /// What the step works on, unless that is the pipeline's folder itself.
    fn snapshot(&self, project: &Project) -> Result<Option<Snapshot>> {
        let Some(revision) = &self.order.commit else { return Ok(self.order.snapshot.clone()) };
        let unknown = || {
            Error::bad_input(
                format!("its `commit` `{revision}` names no commit"),
                "give a branch, a tag or a commit id",
            )
        };
        let commit: CommitId = project.resolve(revision)?.ok_or_else(unknown)?;
        let carried = self.order.snapshot.as_ref().map(|snapshot| snapshot.carried.clone()).unwrap_or_default();
        Ok(Some(Snapshot { origin: commit.clone(), commit, has_edits: false, carried }))
    }

    fn script(&self, script: &str) -> Result<(Performed, Produce)> {
        let (Self { service, order, .. }, home) = (self, &self.service.home);
        let mut visit = None;
        if order.snapshot.is_some() || order.commit.is_some() {
            let project = Arc::new(self.room.patiently(|| service.project_for_sandboxes())?);
            let Snapshot { commit, carried, .. } = self.snapshot(&project)?.expect("it has one or the other");
            visit = Some(self.room.patiently(|| {
                let visit = Visit::start(home, &project, &commit, carried.clone(), &order.folder, &service.env)?;
                order.given.iter().try_for_each(|artifact| artifacts::restore(home, &visit.folder, artifact))?;
                Result::<_>::Ok(visit)
            })?);
            if let Some((.., later)) = artifacts::clash(order.given.iter().map(|artifact| ((), artifact))) {
                (self.notify)(&format!(
                    "the steps before it made different files at {}, and it has the last one's",
                    later.path
                ));
            }
        }
        let root = visit.as_ref().map_or(&order.folder, |visit| &visit.folder);
        let folder: PathBuf = root.iter().chain(&order.cwd).collect();
        if !folder.is_dir() {
            return Err(Error::bad_input(
                format!("its `cwd` {} is not a folder", order.cwd.display()),
                "make it in an earlier step",
            ));
        }
        let memo = self.memo(script, &folder)?;
        let earlier = memo.as_ref().and_then(|memo| serde_json::from_slice::<Produce>(&std::fs::read(memo).ok()?).ok());
        if let Some(earlier) =
            earlier.filter(|it| it.artifacts.iter().all(|artifact| artifacts::refresh(home, artifact)))
        {
            earlier.artifacts.iter().try_for_each(|artifact| artifacts::restore(home, root, artifact))?;
            return Ok((Performed::Reused, Produce { reused: true, ..earlier }));
        }

        let stdin = visit.as_ref().map(|visit| visit.lock.try_clone()).transpose()?.map_or(Stdio::null(), Stdio::from);
        let exit_code = inline::run_script(script, &folder, &self.environment(visit.as_ref(), &folder), stdin)?;
        let mut produce = self.harvest.read_outputs();
        // Also after a failure, when a report of it is most wanted.
        for path in artifacts::matching(home, &folder, &order.artifacts)? {
            let path: PathBuf =
                order.cwd.join(path).components().filter(|part| *part != std::path::Component::CurDir).collect();
            produce.artifacts.push(self.room.patiently(|| artifacts::store(home, root, &path))?);
        }
        if exit_code == 0 && !order.artifacts.is_empty() && produce.artifacts.is_empty() {
            (self.notify)("its `artifacts` match no file");
        }
        // A secret is not kept, and a later run may have another value under its name.
        let is_whole = produce.outputs.values().all(|value| concealed_names(value).next().is_none());
        // An input that changed meanwhile may or may not have gone into the result.
        if let Some(memo) = memo.filter(|_| exit_code == 0 && produce.failure.is_none() && is_whole)
            && self.memo(script, &folder)?.as_ref() == Some(&memo)
        {
            let made = serde_json::to_vec(&produce).map_err(io::Error::from)?;
            self.room
                .patiently(|| files::create_dir(&home.reusable()).and_then(|()| files::write_durably(&memo, &made)))?;
        }
        Ok((Performed::Script { exit_code }, produce))
    }

    /// A sandbox changes where code is found, and not which covey or which outputs the step talks to.
    fn environment(&self, visit: Option<&Visit>, folder: &Path) -> Environment {
        let mut env = visit.map_or(&self.service.env, |visit| &visit.env).clone();
        for (name, value) in self
            .service
            .env
            .only(|name| name.starts_with("COVEY_") || self.order.declared.iter().any(|it| it == name))
            .iter()
        {
            env.set(name, value);
        }
        if self.service.env.get("COVEY_DAEMON_AUTOSTART").is_none() {
            env.remove("COVEY_DAEMON_AUTOSTART");
        }
        env.set("PWD", folder);
        env
    }

    /// The file for what the step makes of exactly these inputs. `None` if it is not to be reused.
    fn memo(&self, script: &str, folder: &Path) -> Result<Option<PathBuf>> {
        let (order, home) = (&self.order, &self.service.home);
        let mut inputs = artifacts::matching(home, folder, &order.inputs)?;
        if inputs.is_empty() {
            if !order.inputs.is_empty() {
                (self.notify)("its `inputs` match no file, so it is never reused");
            }
            return Ok(None);
        }
        // A script that the command runs is a part of the command, unless the step makes it.
        let scripts = files_run(script)
            .map(PathBuf::from)
            .filter(|path| path.is_relative() && is_text(&folder.join(path)) && !order.artifacts.matches(path, false));
        inputs.extend(scripts);
        inputs.sort();
        inputs.dedup();
        let inputs = inputs
            .iter()
            .map(|path| artifacts::describe(folder, path, &mut io::sink()))
            .collect::<io::Result<Vec<_>>>()?;
        let variables: Vec<_> = order.declared.iter().map(|name| (name, self.service.env.text(name))).collect();
        let transient = Location::discover(&order.folder).filter(Location::is_transient);
        let within = transient.and_then(|it| order.folder.strip_prefix(it.checkout).ok()).unwrap_or(&order.folder);
        let place = (Location::project_around(&order.folder), within, &order.cwd);
        let all = serde_json::to_vec(&(place, script, variables, inputs, &order.artifacts, &order.given))
            .map_err(io::Error::from)?;
        Ok(Some(home.reusable().join(artifacts::sha256(&all))))
    }

    fn gate(&self, plan: &GatePlan) -> Result<(Performed, Produce)> {
        let project = self.service.project_for_sandboxes()?;
        let snapshot = self.snapshot(&project)?;
        let compared = self.service.compare_in(project, plan, snapshot, self.notify.clone())?;
        let report = compared.map_err(|_| Error::new(ErrorKind::Failed, "it was stopped"))?;
        let passed = report.passes(plan.strict);
        let outputs = BENCH_OUTPUTS.map(str::to_owned).into_iter().zip([report.verdict.to_string()]).collect();
        let failure = (!passed)
            .then(|| report.reason.clone().unwrap_or_else(|| format!("the gate's verdict is {}", report.verdict)));
        Ok((
            Performed::Gate { report: report.clone(), passed },
            Produce { outputs, gate: Some(report), failure, ..Produce::default() },
        ))
    }

    fn swarm(&self, options: &SwarmOptions) -> Result<(Performed, Produce)> {
        let (service, notify) = (&self.service, self.notify.clone());
        let link = service.home.run(&self.order.run).swarm_of(self.order.node);
        let earlier = std::fs::read_to_string(&link).ok().and_then(|id| service.load::<_>(Some(&id)).ok());
        // Work that was paid for is not done again.
        let hosted = match earlier.filter(|run: &SwarmRun| run.has_work_left() || run.state == RunState::Succeeded) {
            Some(run) => service.go_on(service.resumption(Some(run.id.as_str()), &Default::default())?, notify)?,
            None => {
                let commit = self.snapshot(&service.project_for_sandboxes()?)?.map(|snapshot| snapshot.commit);
                let base = options.base.clone().or(commit.as_ref().map(CommitId::to_string));
                service.start(&SwarmOptions { base, spec_commit: commit, ..options.clone() }, notify)?
            }
        };
        files::write_durably(&link, hosted.run.id.as_str())?;
        let report = service.finish(hosted)?.report;
        let swarm = &report.summary;
        let values =
            [swarm.id.to_string(), swarm.head.to_string(), swarm.branch.clone(), swarm.accepted_count.to_string()];
        let failure = swarm
            .stop_reason
            .as_ref()
            .filter(|_| swarm.state != RunState::Succeeded)
            .map(|why| format!("swarm {}: {why}", swarm.id));
        let produce = Produce {
            outputs: SWARM_OUTPUTS.map(str::to_owned).into_iter().zip(values).collect(),
            failure,
            ..Produce::default()
        };
        Ok((Performed::Swarm(Box::new(report)), produce))
    }
}

fn is_text(path: &Path) -> bool {
    let mut start = Vec::new();
    path.is_file()
        && std::fs::File::open(path).and_then(|file| file.take(1024).read_to_end(&mut start)).is_ok()
        && !start.contains(&0)
}
