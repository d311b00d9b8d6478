//! Makes a branch of each chosen patch, alone on one of the user's commits and checked there.

use covey_git::Project;
use covey_pipelines::ids::{ChildId, CommitId, RunId};
use covey_pipelines::run::Input;
use covey_pipelines::swarm::backlog::TaskId;
use covey_pipelines::swarm::errand::Request;
use covey_pipelines::swarm::tasks::{Entrant, LandTask};
use covey_pipelines::swarm::{Attempt, SwarmRun, Verdict, policy};
use covey_pipelines::text::list;
use serde::Serialize;

use super::{Sequel, attempt_of, planning};
use crate::service::{Pace, Service};
use crate::{Error, ErrorKind, Notify, Result, StopSignal};

#[derive(Clone, Debug, clap::Args)]
pub struct ExportOptions {
    /// An attempt to export, whether or not it landed. Repeatable [default: every accepted attempt]
    #[arg(long, value_name = "ID")]
    pub child_id: Vec<ChildId>,
    /// A task whose landed attempt to export. Repeatable
    #[arg(long, value_name = "ID")]
    pub task: Vec<String>,
    /// The commit to put each patch on [default: the one that the run started from, without your uncommitted changes]
    #[arg(long, value_name = "REV")]
    pub onto: Option<String>,
}

#[derive(Serialize)]
pub struct ExportReport {
    pub id: RunId,
    pub onto: CommitId,
    pub branches: Vec<String>,
    pub refused: Vec<Refusal>,
    /// The remote to push them to, if the repository has one.
    pub remote: Option<String>,
    #[serde(skip)]
    pub signal: Option<StopSignal>,
}

#[derive(Serialize)]
pub struct Refusal {
    /// The attempt, or the task.
    pub id: String,
    pub reason: String,
}

/// What was chosen, by the name of its branch, and its commit or why it has none.
type Export = (String, Result<Entrant, String>);

impl Service {
    pub fn export(&self, run: Option<&str>, options: &ExportOptions, notify: Notify) -> Result<ExportReport> {
        let run = self.askable(run)?;
        let chosen = choose(&run, options)?;
        let patches = chosen.iter().filter_map(|(_, attempt)| Some(&attempt.as_ref().ok()?.patch()?.commit));
        let project = self.project_with(&run, patches)?;
        self.require_own_repository(&run, &project, "an export")?;
        let onto = options
            .onto
            .as_ref()
            .map_or(Ok(run.work.plan.origin.clone()), |onto| planning::resolve(&project, "onto", onto))?;
        let mut exports: Vec<Export> = Vec::new();
        for (name, attempt) in chosen {
            if exports.iter().all(|(other, _)| *other != name) {
                exports.push((
                    name,
                    attempt.map_or_else(|why| Ok(Err(why)), |it| stand_alone(&run, &project, it, &onto))?,
                ));
            }
        }
        let patches: Vec<Entrant> = exports.iter().filter_map(|(_, it)| it.clone().ok()).collect();
        patches.iter().try_for_each(|patch| self.keep_for_a_step(&run, &project, "export", &patch.commit))?;
        let (run, signal) = self.recheck(run, patches, notify)?;

        let (branches, refused, remote) = (Vec::new(), Vec::new(), project.push_remote());
        let mut report = ExportReport { id: run.id.clone(), onto: onto.clone(), branches, refused, remote, signal };
        for (id, export) in exports {
            let slug = id.replace(|c: char| !c.is_alphanumeric() && c != '_', "-");
            let branch = format!("{}-{slug}", run.id.branch());
            let made = export.and_then(|Entrant { child, commit }| match run.work.errands.exported.get(&commit) {
                Some(None) => make_branch(&project, &branch, &onto, commit).map_err(|error| error.message),
                Some(Some(failure)) => {
                    Err(format!("alone on {}, {failure}{}", onto.short(), what_it_may_lack(&run, child)))
                }
                None => Err("its check was stopped".into()),
            });
            match made {
                Ok(()) => report.branches.push(branch),
                Err(reason) => report.refused.push(Refusal { id, reason }),
            }
        }
        Ok(report)
    }

    /// Has the run itself check them, so that they get its sandboxes, locks and confinement.
    fn recheck(&self, run: SwarmRun, patches: Vec<Entrant>, notify: Notify) -> Result<(SwarmRun, Option<StopSignal>)> {
        if patches.is_empty() {
            return Ok((run, None));
        }
        let sequel = Sequel { run, settings: self.settings()?, first: Input::Ask(Request::Export(patches.clone())) };
        if !sequel.is_attended() {
            return self.go_on(sequel, notify)?.drive();
        }
        let (mut watch, mut pace) = (self.following(self.go_on_detached(sequel)?.run)?, Pace::default());
        while watch.is_live()
            && !patches.iter().all(|patch| watch.run().work.errands.exported.contains_key(&patch.commit))
        {
            pace.pause();
            watch.refresh()?;
        }
        Ok((watch.run().clone(), None))
    }
}

fn choose<'a>(run: &'a SwarmRun, options: &ExportOptions) -> Result<Vec<(String, Result<&'a Attempt, String>)>> {
    let (swarm, mut chosen) = (&run.work, Vec::new());
    for child in &options.child_id {
        chosen.push((child.to_string(), Ok(attempt_of(run, *child)?)));
    }
    for name in &options.task {
        let is_named = |task: &&covey_pipelines::swarm::backlog::TaskPlan| {
            task.name.eq_ignore_ascii_case(name) || std::path::Path::new(&task.file).ends_with(name)
        };
        let unknown = || {
            Error::not_found(
                format!("run {} has no task `{name}`", run.id),
                format!("`covey swarm status {}` shows its tasks", run.id),
            )
        };
        let (id, task) =
            (0..).map(TaskId).zip(&swarm.plan.tasks).find(|(_, task)| is_named(task)).ok_or_else(unknown)?;
        let landed = swarm.landed_for(id).and_then(|child| swarm.attempt(child));
        chosen.push((
            task.name.clone(),
            landed.ok_or("nothing has landed for it; --child-id takes one of its attempts".into()),
        ));
    }
    if options.child_id.is_empty() && options.task.is_empty() {
        let accepted = swarm
            .attempts()
            .filter(|attempt| attempt.verdict() == Some(Verdict::Accepted) && swarm.head != swarm.plan.base);
        let name = |attempt: &Attempt| {
            attempt.task.task.map_or(attempt.id().to_string(), |task| swarm.plan.task(task).name.clone())
        };
        chosen.extend(accepted.map(|attempt| (name(attempt), Ok(attempt))));
    }
    match chosen.is_empty() {
        true => Err(Error::new(ErrorKind::Failed, format!("run {} landed nothing", run.id))
            .hint("--child-id exports an attempt that did not land")),
        false => Ok(chosen),
    }
}

fn stand_alone(
    run: &SwarmRun,
    project: &Project,
    attempt: &Attempt,
    onto: &CommitId,
) -> Result<Result<Entrant, String>> {
    let Some(patch) = attempt.patch().filter(|_| !attempt.id().is_judge()) else {
        return Ok(Err("it has no patch".into()));
    };
    if let Some(why) = policy::trespass(&run.work.plan, attempt.task.task, patch) {
        return Ok(Err(format!("it {why}")));
    }
    let moved = project.transplant(&attempt.task.base, &patch.commit, onto)?;
    Ok(match moved.commit {
        _ if !moved.conflicts.is_empty() => Err(format!(
            "it conflicts with {} in {}{}",
            onto.short(),
            list(&moved.conflicts),
            what_it_may_lack(run, attempt.id())
        )),
        None => Err(format!("{} has this change already", onto.short())),
        Some(commit) => Ok(Entrant { child: attempt.id(), commit }),
    })
}

/// What was under a patch when it was written, and is not under it now.
fn what_it_may_lack(run: &SwarmRun, child: ChildId) -> String {
    let (plan, Some(attempt)) = (&run.work.plan, run.work.attempt(child)) else { return String::new() };
    let needs: Vec<&str> = attempt
        .task
        .task
        .iter()
        .flat_map(|task| &plan.task(*task).needs)
        .map(|need| plan.task(*need).name.as_str())
        .collect();
    match () {
        _ if !needs.is_empty() => format!("; it needs {}, so export it --onto a branch that has that", list(&needs)),
        _ if attempt.task.base != plan.base => "; it was written on top of earlier patches of the run".into(),
        _ if plan.base != plan.origin => "; it was written on top of your uncommitted changes".into(),
        _ => String::new(),
    }
}

/// A branch that is there already stays as it is, since the user may have built on it.
fn make_branch(project: &Project, branch: &str, onto: &CommitId, commit: CommitId) -> Result<()> {
    match project.resolve(&format!("refs/heads/{branch}"))? {
        None => Ok(project.land(branch.to_owned(), onto, &LandTask { from: None, to: commit })?),
        Some(there) if project.are_twins(&there, &commit)? => Ok(()),
        Some(_) => Err(Error::new(
            ErrorKind::Failed,
            format!("the branch {branch} exists and differs; rename or delete it first"),
        )),
    }
}
