//! Runs in a store that machines share: sending them off, and finding their work from any machine.

use std::collections::BTreeSet;
use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use covey_git::travel::Contents;
use covey_git::{Location, Project};
use covey_pipelines::ids::{CommitId, RunId};
use covey_pipelines::pipeline::graph::{Action, RevisionField};
use covey_pipelines::pipeline::plan::{Artifact, PipelinePlan, Snapshot};
use covey_pipelines::run::{Kind, Run};
use covey_pipelines::source::Source;
use covey_pipelines::swarm::plan::{Runner, SwarmPlan};
use covey_pipelines::swarm::policy::PROJECT_CONFIG;
use covey_pipelines::text::list;
use covey_process::files::{self, AtPath};

use super::Service;
use super::pipeline::revisions::step_with_an_open_revision;
use super::swarm::lending::{carry_program, program_file, shared_files};
use crate::travel::{Cargo, Courier, Errand, Site, left_as_pointers, shared_copies};
use crate::{Error, Result, history_ref};

/// Why a run is not sent off.
pub(super) enum Stay {
    /// It could give another result elsewhere, or would take a secret along.
    Tied(String),
    Failed(Error),
}

impl<E: Into<Error>> From<E> for Stay {
    fn from(error: E) -> Self {
        Self::Failed(error.into())
    }
}

/// What the submitter should be told, whether or not the run was sent.
fn notes_of(sending: Result<Vec<String>, Stay>) -> Result<Vec<String>> {
    match sending {
        Ok(notes) => Ok(notes),
        Err(Stay::Tied(why)) => Ok(vec![format!("its steps run only on this machine, because {why}")]),
        Err(Stay::Failed(error)) => Err(error),
    }
}

fn contents_of(project: &Project, commits: &[CommitId]) -> Result<Contents, Stay> {
    let contents = project.contents(commits)?;
    match contents.filters.first() {
        Some(name) => Err(Stay::Tied(format!("the project's files pass through the git filter `{name}`"))),
        None => Ok(contents),
    }
}

fn left_behind(files: &[String]) -> Option<String> {
    (!files.is_empty()).then(|| format!("these untracked files stay here, and no sandbox has them: {}", list(files)))
}

impl Service {
    /// `None` unless the store is shared.
    pub(super) fn courier(&self, errand: Errand) -> Result<Option<Arc<Courier>>> {
        Ok(Courier::new(&self.home, self.storage()?, errand))
    }

    /// One for all that this caller looks at. Whoever needs it has already opened the store.
    pub(super) fn courier_for_reading(&self) -> Option<&Arc<Courier>> {
        self.courier.get_or_init(|| self.courier(Errand::Reading).ok().flatten()).as_ref()
    }

    /// For a run that stays on this machine. `location` is where it is to have refs.
    pub(super) fn source_here(&self, run: &RunId, location: Option<&Location>) -> Result<Option<Source>> {
        let Some(courier) = self.courier(Errand::Writing)? else { return Ok(None) };
        courier.note_whereabouts(run, location)?;
        Ok(Some(Source { machine: courier.machine().clone(), shipment: None }))
    }

    /// Sends a swarm's project to the store, if that is shared and nothing ties the swarm to this machine.
    pub(super) fn ship_swarm(
        &self,
        project: &Project,
        run: &RunId,
        plan: &mut SwarmPlan,
        specs: Vec<PathBuf>,
    ) -> Result<()> {
        let Some(courier) = self.courier(Errand::Writing)? else { return Ok(()) };
        let notes = notes_of(self.send_swarm(&courier, project, run, plan, specs))?;
        plan.notes.extend(notes);
        Ok(())
    }

    fn send_swarm(
        &self,
        courier: &Courier,
        project: &Project,
        run: &RunId,
        plan: &mut SwarmPlan,
        mut specs: Vec<PathBuf>,
    ) -> Result<Vec<String>, Stay> {
        let (commits, shared) = ([plan.base.clone()], shared_files(&plan.shared, &plan.checkout)?);
        if let Runner::Command { argv } = &plan.runners[0] {
            program_file(&argv[0], project, &plan.base, &plan.carry)?;
        }
        let contents = contents_of(project, &commits)?;

        // The others were carried for looking like secrets. With them on one machine only, verdicts would differ.
        let left: Vec<String> = plan.carried.extract_if(.., |path| !plan.carry.matches(&*path, false)).collect();
        carry_program(plan, project);
        // For the same reason, steps on this machine too see a copy of what is shared.
        for name in &shared {
            let copy = shared_copies(&self.home.run(run)).join(name);
            files::create_dir(copy.parent().expect("in the run's folder"))?;
            std::fs::copy(plan.checkout.join(name), &copy).and_then(|_| File::open(&copy)?.sync_all()).at(&copy)?;
            specs.push(copy);
        }
        let (origin, folder, carried) = (&plan.origin, &plan.checkout, &plan.carried);
        let cargo = Cargo { origin, commits: &commits, contents, folder, all_refs: false, specs, carried };
        let (source, pointers) = courier.ship(project, run, cargo)?;
        plan.source = Some(source);
        let copied = (!shared.is_empty()).then(|| "every machine gets a copy of what --share holds now".to_owned());
        let left = Vec::from_iter(left.into_iter().filter(|path| !plan.carried.contains(path)));
        Ok([left_behind(&left), left_as_pointers(&pointers), copied].into_iter().flatten().collect())
    }

    /// Likewise for a pipeline. Returns what its submitter should be told.
    pub(super) fn ship_pipeline(
        &self,
        project: &Project,
        run: &RunId,
        plan: &mut PipelinePlan,
        snapshot: &mut Snapshot,
    ) -> Result<Option<String>> {
        plan.source = self.source_here(run, Some(&project.location))?;
        let Some(courier) = self.courier(Errand::Writing)? else { return Ok(None) };
        let notes = notes_of(self.send_pipeline(&courier, project, run, plan, snapshot))?;
        Ok((!notes.is_empty()).then(|| notes.join("; ")))
    }

    fn send_pipeline(
        &self,
        courier: &Courier,
        project: &Project,
        run: &RunId,
        plan: &mut PipelinePlan,
        snapshot: &mut Snapshot,
    ) -> Result<Vec<String>, Stay> {
        let (mut commits, mut carried, mut baselines) = (vec![snapshot.commit.clone()], BTreeSet::new(), Vec::new());
        for (position, node) in plan.graph.nodes.iter().enumerate() {
            // A revision that names nothing is for its step to report.
            for (field, commit) in self.commits_named_by(node, project, snapshot) {
                let Ok(commit) = commit else { continue };
                baselines.extend((field == RevisionField::Baseline).then(|| (position, commit.to_string())));
                commits.extend((!commits.contains(&commit)).then_some(commit));
            }
            match &node.action {
                Action::Bench { plan, .. } => plan.history_ref.as_deref().map_or(Ok(()), history_ref::require)?,
                Action::Swarm(options) => {
                    carried.extend(self.files_lent_to(options, project, &snapshot.commit)?);
                    // A swarm reads the project's settings beside its sandboxes.
                    carried.extend(
                        project.location.checkout.join(PROJECT_CONFIG).is_file().then(|| PROJECT_CONFIG.into()),
                    );
                }
                _ => {}
            }
        }
        let contents = contents_of(project, &commits)?;
        if !project.is_self_contained(&contents) {
            // A server has no commits but those that were sent with all that they need.
            if let Some(node) = step_with_an_open_revision(&plan.graph).filter(|_| !self.is_in_a_received_repository())
            {
                let kinds = "submodules, files in LFS or files that a partial clone lacks";
                return Err(Stay::Tied(format!(
                    "an earlier step picks a commit for {}, which may need {kinds}",
                    node.name
                )));
            }
            // So that `auto` cannot come to mean a commit whose files stayed here.
            for (position, commit) in baselines {
                plan.graph.nodes[position].set_revision(RevisionField::Baseline, commit);
            }
        }
        let cargo = Cargo {
            origin: &snapshot.origin,
            commits: &commits,
            contents,
            folder: &plan.folder,
            all_refs: plan.graph.nodes.iter().any(|node| !node.revisions().is_empty()),
            specs: Vec::new(),
            carried: &Vec::from_iter(carried.iter().cloned()),
        };
        let (source, pointers) = courier.ship(project, run, cargo)?;
        plan.source = Some(source);
        let left = Vec::from_iter(snapshot.carried.drain(..).filter(|path| !carried.contains(path)));
        Ok([left_behind(&left), left_as_pointers(&pointers)].into_iter().flatten().collect())
    }

    /// `None` for a run that is on this machine and was not shipped. One that is tied to another is refused.
    pub(super) fn site_of<K: Kind>(&self, run: &Run<K>, errand: Errand) -> Result<Option<Site>> {
        let Some(source) = run.work.source() else { return Ok(None) };
        let Some(courier) = self.courier(errand)? else { return Ok(None) };
        if source.shipment.is_none() && source.machine != *courier.machine() {
            let message = format!("run {} has its files and commits only on the machine {}", run.id, source.machine);
            return Err(Error::bad_input(message, "run this command there; `covey machine list` shows the machines"));
        }
        Ok(courier.site(&run.id, Some(source), &self.env))
    }

    /// On the submitter's machine, brings a shipped run's result branches and comparisons into their repository.
    pub(super) fn deliver<K: Kind>(&self, run: &Run<K>) -> Result<()> {
        let site =
            run.work.source().and_then(|source| self.courier_for_reading()?.site(&run.id, Some(source), &self.env));
        let Some(site) = site.filter(Site::is_at_home) else { return Ok(()) };
        site.deliver_comparisons(run.work.comparisons()).and(site.deliver(&run.work.branches(&run.id)))
    }

    /// Sees that the home has its content, whichever machine made it.
    pub(super) fn receive_artifact(&self, artifact: &Artifact) -> Result<()> {
        self.courier_for_reading().map_or(Ok(()), |courier| courier.receive_artifact(artifact))
    }

    /// Writes it under `root`.
    pub(super) fn restore_artifact(&self, root: &Path, artifact: &Artifact) -> Result<()> {
        self.receive_artifact(artifact)?;
        Ok(covey_actors::artifacts::restore(&self.home, root, artifact)?)
    }
}
