//! What is under `bench`.

use covey_pipelines::gate::metric::{Metric, MetricRule, Percent};
use covey_pipelines::gate::{DEFAULT_MAX_SAMPLES, DEFAULT_MAX_TIME, DEFAULT_TIMEOUT, GatePlan, SAMPLE_LIMITS};
use covey_pipelines::job::command::JobCommand;

use super::{Field, Fields, Reader};
use crate::keys;
use crate::model::Written;
use crate::yaml::Value;

impl Reader<'_> {
    /// The plan and its baseline. An empty name stands for the node's.
    pub(super) fn bench(&mut self, field: Field) -> Option<(GatePlan, Option<Written>)> {
        let fields = self.fields(field, keys::BENCH)?;
        if fields.get("run").is_none() {
            self.report.hinted(field.node.place, "`bench` has no `run`", "add `run:` with the command to measure");
        }
        let (least, most) = SAMPLE_LIMITS.into_inner();
        let max_samples = fields.get("max_samples").and_then(|field| self.number(field, least, most));
        let plan = GatePlan {
            name: fields.get("name").and_then(|field| self.text(field)).unwrap_or_default(),
            baseline: None,
            candidate: None,
            build: fields.get("build").and_then(|field| self.text(field)),
            command: JobCommand::Shell(fields.get("run").and_then(|field| self.text(field)).unwrap_or_default()),
            metrics: self.metrics(&fields),
            max_samples: max_samples.unwrap_or(DEFAULT_MAX_SAMPLES),
            max_time: fields.get("max_time").and_then(|field| self.parsed(field)).unwrap_or(DEFAULT_MAX_TIME),
            timeout: fields.get("timeout").and_then(|field| self.parsed(field)).unwrap_or(DEFAULT_TIMEOUT),
            strict: fields.get("strict").and_then(|field| self.flag(field)).unwrap_or_default(),
            history_ref: fields.get("history_ref").and_then(|field| self.text(field)),
        };
        Some((plan, fields.get("baseline").and_then(|field| self.template(field))))
    }

    /// `metric`, then each of `metrics`.
    fn metrics(&mut self, fields: &Fields) -> Vec<MetricRule> {
        let usual = MetricRule { source: Metric::Time, direction: None, threshold: Percent::DEFAULT_THRESHOLD };
        let first = self.rule(fields, &usual);
        let listed = fields.get("metrics").into_iter().flat_map(Field::items);
        let mut rules: Vec<_> = listed.filter_map(|item| self.listed_rule(item, &first)).collect();
        if rules.is_empty() || fields.get("metric").is_some() {
            rules.insert(0, first);
        }
        rules
    }

    fn listed_rule(&mut self, item: Field, defaults: &MetricRule) -> Option<MetricRule> {
        let Value::Map(entries) = &item.node.value else {
            return Some(MetricRule { source: self.parsed(item)?, ..*defaults });
        };
        let fields = self.known(&entries[..], keys::METRIC);
        if fields.get("metric").is_none() {
            self.report.hinted(item.node.place, "this entry names no metric", "add one, such as `metric: time`");
        }
        Some(self.rule(&fields, defaults))
    }

    fn rule(&mut self, fields: &Fields, defaults: &MetricRule) -> MetricRule {
        MetricRule {
            source: fields.get("metric").and_then(|field| self.parsed(field)).unwrap_or(Metric::Time),
            direction: fields.get("direction").and_then(|field| self.parsed(field)).or(defaults.direction),
            threshold: fields.get("threshold").and_then(|field| self.parsed(field)).unwrap_or(defaults.threshold),
        }
    }
}
