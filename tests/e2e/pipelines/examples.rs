//! The pipelines of the manual, and covey's own.

use std::fs;
use std::path::{Path, PathBuf};

use super::support::PipelineEnv;
use crate::support::files_under;

fn source(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..").join(path)
}

#[test]
fn every_example_succeeds() {
    let examples = files_under(&source("docs/examples"));
    assert!(!examples.is_empty());
    for example in examples {
        let env = PipelineEnv::with_files(&[("ci.yaml", &fs::read_to_string(example).unwrap())]);
        env.sh("git commit -q --allow-empty -m second");

        env.run("").pipeline_succeeds();
    }
}

#[test]
fn coveys_own_pipeline_has_no_mistake() {
    PipelineEnv::new().covey("pipeline check").arg(source(".ci/pipeline.yaml")).exits(0);
}
