//! Makes a new repository, for the demo.

use std::path::Path;

use covey_process::Environment;
use covey_process::files::AtPath;

use crate::Result;
use crate::command::Git;

/// Writes `files` into the empty `folder` as its first commit, whatever the user's hooks and signing rules.
pub fn create_repository(folder: &Path, files: &[(&str, &str)], env: &Environment) -> Result<()> {
    let mut git = Git::find(env)?;
    git.env.set("GIT_CONFIG_GLOBAL", "/dev/null");
    git.env.set("GIT_CONFIG_NOSYSTEM", "1");
    for (name, contents) in files {
        let path = folder.join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| std::fs::write(&path, contents))
            .at(&path)?;
    }
    git.call(folder, "init --quiet --initial-branch=main").run()?;
    git.call(folder, "config core.autocrlf false").run()?;
    git.call(folder, "add --all --force").run()?;
    git.call(folder, "-c user.name=covey -c user.email=covey@localhost commit --quiet -m Start").run().map(drop)
}
