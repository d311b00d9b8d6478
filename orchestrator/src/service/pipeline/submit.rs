//! Leaving a pipeline to the workers.

use std::collections::BTreeMap;

use covey_git::Project;
use covey_pipelines::pipeline::Pipeline;
use covey_pipelines::pipeline::plan::{PipelinePlan, Snapshot};
use covey_pipelines::run::RunKind;

use super::PipelineFile;
use crate::service::Service;
use crate::service::hosting::{Detached, load, new_run_id};
use crate::service::job::{require_passable, variable_or_name, with_value};
use crate::service::webhooks::{Webhook, WebhookArg};
use crate::{Error, Result};

const LONGEST_KEY: usize = 1000;

#[derive(Clone, Debug, Default, clap::Args)]
pub struct SubmitOptions {
    /// If a run has this key, answer with that run and submit nothing
    #[arg(long, value_parser = clap::builder::NonEmptyStringValueParser::new())]
    pub key: Option<String>,
    #[command(flatten)]
    pub env: Variables,
    #[command(flatten)]
    pub webhook: WebhookArg,
}

#[derive(Clone, Debug, Default, clap::Args)]
pub struct Variables {
    /// Give the steps this variable, by default with its value here. No other reaches another machine. Repeatable
    #[arg(long, value_name = "NAME[=VALUE]", value_parser = variable_or_name)]
    pub env: Vec<(String, Option<String>)>,
}

impl Service {
    pub(crate) fn values_of(&self, variables: &Variables) -> Result<BTreeMap<String, String>> {
        variables.env.iter().map(|variable| with_value(variable.clone(), &self.env)).collect()
    }

    /// The same caller, with these variables too.
    pub(crate) fn given(&self, variables: &BTreeMap<String, String>) -> Result<Service> {
        // Settled first, since the variables are for the steps and choose no store.
        self.storage()?;
        let mut caller = self.clone();
        for (name, value) in variables {
            require_passable(name, value)?;
            caller.env.set(name, value);
            caller.given.push(name.clone());
        }
        Ok(caller)
    }

    /// On a snapshot of the working tree, and on workers. With a key that a run has, that run and `true`.
    pub fn submit_pipeline(&self, file: &PipelineFile, options: &SubmitOptions) -> Result<(Detached<Pipeline>, bool)> {
        let caller = self.given(&self.values_of(&options.env)?)?;
        let (webhook, (plan, caller)) = (caller.webhook(&options.webhook)?, caller.plan_pipeline(file)?);
        let project = self.project_for_sandboxes()?;
        let mut notes = Vec::new();
        let snapshot = self.snapshot(&project, |note| notes.push(note.to_owned()))?;
        let (submitted, was_there) = caller.submit_plan(plan, &project, snapshot, options.key.as_deref(), webhook)?;
        let note = notes.into_iter().chain(submitted.note).reduce(|all, note| format!("{all}; {note}"));
        Ok((Detached { note, ..submitted }, was_there))
    }

    pub(super) fn submit_plan(
        &self,
        mut plan: PipelinePlan,
        project: &Project,
        mut snapshot: Snapshot,
        key: Option<&str>,
        webhook: Option<Webhook>,
    ) -> Result<(Detached<Pipeline>, bool)> {
        if key.is_some_and(|key| key.len() > LONGEST_KEY || key.contains('\0')) {
            return Err(Error::bad_input("the key is too long, or holds a NUL", "give a few words, or their hash"));
        }
        let (settings, id, mut earlier) = (self.settings()?, new_run_id(), None);
        let note = self.ship_pipeline(project, &id, &mut plan, &mut snapshot)?;
        let submitted = self.detach(&settings, |store| {
            earlier = key.map(|key| store.run_with_key(RunKind::Pipeline, key)).transpose()?.flatten();
            if earlier.is_some() {
                return Err(Error::bad_input("its key is taken", ""));
            }
            project.pin(&id, &snapshot.origin, &snapshot.commit)?;
            plan.snapshot = Some(snapshot);
            let run = self.insert_pipeline(store, id, plan, key)?;
            self.call_at_its_end(store, &run.id, webhook)?;
            Ok(run)
        });
        let Some(row) = earlier else { return Ok((Detached { note, ..submitted? }, false)) };
        let waiting_on =
            if row.env.is_some() { self.see_to_a_worker(&mut self.desk()?, &settings, &[None])? } else { None };
        Ok((Detached { run: load(&mut self.reader()?, &row.head.id)?, waiting_on, note: None }, true))
    }
}
