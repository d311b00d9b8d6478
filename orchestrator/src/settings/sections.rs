//! The small sections of the settings.

use std::num::NonZeroU32;

use covey_pipelines::ids::Name;
use covey_pipelines::text::one_or_many;
use covey_pipelines::units::{Size, Span};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::cores;

const SMALLEST_LOG: Size = Size(1000);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Checks {
    #[serde(serialize_with = "or_the_cores")]
    pub slots: Option<NonZeroU32>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Logs {
    #[serde(serialize_with = "with_its_unit", deserialize_with = "log_size")]
    pub max_size: Size,
}

impl Default for Logs {
    fn default() -> Self {
        Self { max_size: Size(64_000_000) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Pool {
    pub max_idle: usize,
    pub idle_age: Span,
}

impl Default for Pool {
    fn default() -> Self {
        Self { max_idle: 16, idle_age: Span::days(7) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Gc {
    pub keep_runs: Span,
    pub keep_jobs: Span,
    pub interval: Span,
}

impl Default for Gc {
    fn default() -> Self {
        Self { keep_runs: Span::days(90), keep_jobs: Span::days(30), interval: Span::days(1) }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Daemon {
    pub autostart: bool,
    pub idle_timeout: Span,
    #[serde(serialize_with = "or_the_cores")]
    pub slots: Option<NonZeroU32>,
    #[serde(deserialize_with = "one_or_many")]
    pub labels: Vec<Name>,
}

impl Default for Daemon {
    fn default() -> Self {
        Self { autostart: true, idle_timeout: Span::seconds(300), slots: None, labels: Vec::new() }
    }
}

/// Not in `Default`, which every command calls: counting the cores reads several files.
fn or_the_cores<S: Serializer>(slots: &Option<NonZeroU32>, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.serialize_u32(slots.map_or_else(cores, NonZeroU32::get))
}

fn with_its_unit<S: Serializer>(size: &Size, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(size)
}

fn log_size<'de, D: Deserializer<'de>>(given: D) -> Result<Size, D::Error> {
    let size = Some(Size::deserialize(given)?).filter(|size| *size >= SMALLEST_LOG);
    size.ok_or_else(|| serde::de::Error::custom("that is too small; give 1KB or more, with its unit, as in 64MB"))
}
