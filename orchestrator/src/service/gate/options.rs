//! The flags of a comparison, and their way to a plan.

use covey_pipelines::gate::metric::{Direction, Metric, MetricRule, Percent};
use covey_pipelines::gate::{DEFAULT_MAX_SAMPLES, DEFAULT_MAX_TIME, DEFAULT_TIMEOUT, GatePlan, SAMPLE_LIMITS};
use covey_pipelines::job::command::JobCommand;
use covey_pipelines::units::Span;

use crate::{Error, Result};

#[derive(Clone, Debug, clap::Args)]
pub struct CompareOptions {
    /// The commit to compare with. `auto` is where the candidate left its target branch, or else its parent
    #[arg(long, value_name = "REV", default_value = "auto")]
    pub baseline: String,
    /// The commit to judge [default: your working tree]
    #[arg(long, value_name = "REV")]
    pub candidate: Option<String>,
    /// A shell command that builds each side, before anything is measured
    #[arg(long, value_name = "CMD")]
    pub build: Option<String>,
    /// time, cpu, memory, stdout, json:KEY.PATH, regex:PATTERN, or the report of hyperfine, criterion,
    /// google-benchmark, pytest-benchmark or go, with :FILE unless it is on stdout. Repeatable [default: time]
    #[arg(long)]
    pub metric: Vec<Metric>,
    /// Which way is better: once for all metrics, or once for each [default: min]
    #[arg(long, value_name = "min|max")]
    pub direction: Vec<Direction>,
    /// How much worse is a regression: once for all metrics, or once for each [default: 5%]
    #[arg(long, value_name = "PERCENT")]
    pub threshold: Vec<Percent>,
    /// The most pairs of samples
    #[arg(long, value_name = "N", default_value_t = DEFAULT_MAX_SAMPLES)]
    pub max_samples: u32,
    /// Take no new pair after this long
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_MAX_TIME)]
    pub max_time: Span,
    /// Fail if one build or one sample takes longer
    #[arg(long, value_name = "DURATION", default_value_t = DEFAULT_TIMEOUT)]
    pub timeout: Span,
    /// Exit 1 if it is inconclusive
    #[arg(long)]
    pub strict: bool,
    /// Its series in the history
    #[arg(long, default_value = "default")]
    pub name: String,
    /// Also keep the history in this git ref, such as refs/covey/history
    #[arg(long, value_name = "REF")]
    pub history_ref: Option<String>,
    /// The benchmark, with no shell
    #[arg(last = true, required = true)]
    pub command: Vec<String>,
}

impl CompareOptions {
    pub fn plan(self) -> Result<GatePlan> {
        let sources = if self.metric.is_empty() { vec![Metric::Time] } else { self.metric };
        for (flag, given) in [("direction", self.direction.len()), ("threshold", self.threshold.len())] {
            if given > 1 && given != sources.len() {
                let message = format!(
                    "--{flag} is given {given} times, for {}",
                    covey_pipelines::text::count(sources.len(), "metric")
                );
                return Err(Error::bad_input(message, "give it once for all metrics, or once for each"));
            }
        }
        if !SAMPLE_LIMITS.contains(&self.max_samples) {
            let hint = format!("give a number from {} to {}", SAMPLE_LIMITS.start(), SAMPLE_LIMITS.end());
            return Err(Error::bad_input(format!("--max-samples cannot be {}", self.max_samples), hint));
        }
        let rule = |(position, source): (usize, Metric)| MetricRule {
            source,
            direction: self.direction.get(position).or(self.direction.first()).copied(),
            threshold: self
                .threshold
                .get(position)
                .or(self.threshold.first())
                .copied()
                .unwrap_or(Percent::DEFAULT_THRESHOLD),
        };
        Ok(GatePlan {
            metrics: sources.into_iter().enumerate().map(rule).collect(),
            name: self.name,
            baseline: Some(self.baseline),
            candidate: self.candidate,
            build: self.build,
            command: JobCommand::Argv(self.command),
            max_samples: self.max_samples,
            max_time: self.max_time,
            timeout: self.timeout,
            strict: self.strict,
            history_ref: self.history_ref,
        })
    }
}
