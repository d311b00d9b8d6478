//! The demo: a small broken project, and a real swarm on it whose agents follow a script.

use std::path::{Path, PathBuf};

use covey_process::Environment;

use crate::service::Service;
use crate::service::hosting::Hosted;
use crate::settings::{Settings, SwarmOptions};
use crate::{Notify, Result};
use covey_pipelines::swarm::Swarm;

const FILES: &[(&str, &str)] = &[
    ("program.md", include_str!("project/program.md")),
    ("shop.sh", include_str!("project/shop.sh")),
    ("check.sh", include_str!("project/check.sh")),
    ("tests/total.sh", include_str!("project/tests/total.sh")),
    ("scripted-agent.sh", include_str!("project/scripted-agent.sh")),
];

pub struct Demo {
    pub project: PathBuf,
    /// Sees covey from within the project.
    pub service: Service,
}

impl Demo {
    /// Makes the project in a new folder under `tmp`, where it stays for the user to look at.
    pub fn create(home: &Path, tmp: &Path, env: &Environment) -> Result<Self> {
        let project = tempfile::Builder::new().prefix("covey-demo-").tempdir_in(tmp)?.keep();
        covey_git::user::create_repository(&project, FILES, env)?;
        Ok(Self { service: Service::new(home, project.clone(), env.clone()), project })
    }

    pub fn start(&self, notify: Notify) -> Result<Hosted<Swarm>> {
        let flags = SwarmOptions {
            continuous: true,
            validate: Some(vec!["sh check.sh".into()]),
            command: Some(vec!["sh".into(), "scripted-agent.sh".into()]),
            ..SwarmOptions::default()
        };
        // The user's own settings would change the story.
        let mut settings = Settings::default();
        settings.swarm = flags.clone();
        self.service.start_with(&flags, &settings, notify)
    }
}
