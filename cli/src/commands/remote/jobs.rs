//! Several jobs or queues, for routes that each take one.

use covey_orchestrator::Result;
use covey_orchestrator::remote::Question;
use covey_orchestrator::service::Pace;
use covey_orchestrator::service::job::Ids;
use covey_orchestrator::service::queues::QueueReport;
use covey_pipelines::ids::{JobId, Name};
use covey_pipelines::job::report::JobReport;
use covey_pipelines::step::StepState;
use serde::de::DeserializeOwned;

use super::Asked;

impl Asked<'_> {
    fn job(&self, id: JobId) -> Result<JobReport> {
        self.remote.data(Question::new("job show").with("id", id))
    }

    /// As here, one that does not exist is told before anything is done for the others.
    fn require_jobs(&self, ids: &[JobId]) -> Result<()> {
        ids.iter().try_for_each(|id| self.job(*id).map(drop))
    }

    fn every<R: DeserializeOwned, T>(&self, question: Question, pick: impl Fn(R) -> T) -> Result<Vec<T>> {
        let mut picked = Vec::new();
        self.remote.each(question, |row| {
            picked.push(pick(row));
            Ok(())
        })?;
        Ok(picked)
    }

    pub fn cancel_jobs(&self, mut jobs: Vec<JobId>) -> Result<Vec<JobId>> {
        jobs.sort();
        jobs.dedup();
        self.require_jobs(&jobs)?;
        let mut ids = Vec::new();
        // Dependents first, or they would be skipped before their turn came.
        for id in jobs.iter().rev() {
            ids.extend(self.remote.data::<Ids>(Question::new("job cancel").with("id", id))?.ids);
        }
        ids.reverse();
        Ok(ids)
    }

    /// `ids`, or with none every job that is open now.
    pub fn jobs_to_await(&self, ids: Vec<JobId>) -> Result<Vec<JobId>> {
        covey_orchestrator::exit_on_signals()?;
        if !ids.is_empty() {
            return self.require_jobs(&ids).map(|()| ids);
        }
        let open = Question::new("job list").with_all("state", [StepState::Queued, StepState::Running]);
        Ok(self.every(open, |job: JobReport| job.id.job())?.into_iter().flatten().rev().collect())
    }

    pub fn until_ended(&self, id: JobId, mut meanwhile: impl FnMut(JobReport) -> Result<()>) -> Result<JobReport> {
        let mut pace = Pace::default();
        loop {
            match self.job(id)? {
                job if job.state.is_open() => meanwhile(job).map(|()| pace.pause())?,
                job => return Ok(job),
            }
        }
    }

    /// `queue pause` or `queue resume`, whichever was typed. With no `name`, of every queue.
    pub fn set_paused(&self, name: Option<Name>) -> Result<Vec<QueueReport>> {
        let all = || self.every(Question::new("queue list"), |it: QueueReport| it.queue.name);
        let mut changed = Vec::new();
        for name in name.map_or_else(all, |name| Ok(vec![name]))? {
            changed.extend(self.remote.data::<Vec<QueueReport>>(self.question().instead("queue", [name]))?);
        }
        Ok(changed)
    }
}
