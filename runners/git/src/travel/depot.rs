//! A project's object store as the place where packs arrive, and repositories that stand in for a clone.

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};

use covey_pipelines::ids::CommitId;
use covey_process::Environment;
use covey_process::files::{self, AtPath};
use git2::ObjectFormat;

use super::{LFS_SETTINGS, Outline};
use crate::command::{Call, Git};
use crate::gitdir::{self, Config};
use crate::store::Store;
use crate::{Location, Project, Result};

pub struct Depot {
    git: Git,
    store: PathBuf,
    format: ObjectFormat,
}

impl Project {
    pub fn depot(&self) -> Result<Depot> {
        Depot::at(&self.dir, self.format, self.git.clone())
    }
}

impl Depot {
    /// `project` is the project's folder in covey's home.
    pub fn open(project: &Path, outline: &Outline, env: &Environment) -> Result<Self> {
        let format = if outline.is_sha256 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 };
        Self::at(project, format, Git::find(env)?)
    }

    fn at(project: &Path, format: ObjectFormat, git: Git) -> Result<Self> {
        Ok(Self { store: Store::create(project, format)?, git, format })
    }

    /// It does not see the user's objects, so leaves out none that only their repository has.
    fn call(&self, line: &str) -> Call {
        let line = format!("-c core.fsync=objects -c core.fsyncMethod=batch {line}");
        self.git.call(&self.store, &line).env("GIT_DIR", &self.store)
    }

    fn receipt(&self, pack: &str) -> PathBuf {
        self.store.join("received").join(pack)
    }

    pub fn has_history(&self, name: &str) -> bool {
        self.receipt(name).exists()
    }

    /// The packs before it must be here.
    pub fn add_history(&self, name: &str, pack: File) -> Result<()> {
        self.call("index-pack --stdin --fix-thin").stdin(pack).run()?;
        files::create_dir(&self.store.join("received"))?;
        Ok(files::write(&self.receipt(name), "")?)
    }

    /// As loose objects, which go when no run keeps them.
    pub fn add_commits(&self, pack: File) -> Result<()> {
        self.call("unpack-objects -q").stdin(pack).run().map(drop)
    }

    /// Each run brings a pack, and git slows down with their number.
    pub fn merge_packs(&self) -> Result<()> {
        match self.store.join("received").exists() {
            true => self.call("repack -d -q -n --geometric=2 --no-write-bitmap-index").run().map(drop),
            false => Ok(()),
        }
    }

    /// Makes `location`, from [`Location::stand_in`], a repository with these objects and an empty work tree.
    /// `furnish` adds to the work tree before anyone can see it.
    pub fn stand_in<E: From<crate::Error>>(
        &self,
        location: &Location,
        outline: &Outline,
        furnish: impl FnOnce(&Path) -> Result<(), E>,
    ) -> Result<(), E> {
        let folder = location.checkout.parent().expect("inside covey's home");
        gitdir::create_once(folder, |draft| {
            let [checkout, repository] =
                [&location.checkout, &location.repository].map(|it| draft.join(it.file_name().unwrap_or_default()));
            self.write_repository(&checkout, &repository, outline)?;
            furnish(&checkout)
        })
    }

    /// Has a stand-in fill the submodule at `path`, whose packs must be here.
    pub fn add_submodule(&self, location: &Location, path: &str, outline: &Outline) -> Result<()> {
        if !location.submodule_record(path).exists() {
            append(&location.repository.join("shallow"), &outline.shallow)?;
        }
        let refs = |kind| outline.refs.split_inclusive('\n').filter(move |line| line.contains(kind));
        let named = refs(" refs/named/").filter_map(|line| line.split(' ').next()).map(CommitId::new);
        let commits = Vec::from_iter(named.chain([outline.head.clone()]));
        Ok(location.record_submodule(path, &commits, &String::from_iter(refs(" refs/tags/")))?)
    }

    fn write_repository(&self, checkout: &Path, repository: &Path, outline: &Outline) -> Result<()> {
        let mut config = Config::default();
        config.declare_format(self.format);
        config.set("user.name", &outline.identity.0);
        config.set("user.email", &outline.identity.1);
        // Whatever this machine's own settings say. To git, an empty command is no filter, and an empty flag is false.
        for (key, value) in LFS_SETTINGS {
            config.set(key, if outline.has_lfs || !key.starts_with("filter.") { value } else { "" });
        }
        for folder in [checkout, &repository.join("refs"), &repository.join("info")] {
            files::create_dir(folder)?;
        }
        std::os::unix::fs::symlink(self.store.join("objects"), repository.join("objects")).at(repository)?;
        let name = repository.file_name().unwrap_or_default().to_string_lossy();
        files::write_durably(&checkout.join(".git"), format!("gitdir: ../{name}\n"))?;
        let head = format!("{}\n", outline.head);
        for (file, contents) in [
            ("HEAD", head.as_bytes()),
            ("config", &config.0),
            ("packed-refs", outline.refs.as_bytes()),
            ("shallow", outline.shallow.as_bytes()),
            ("info/exclude", outline.exclude.as_bytes()),
            ("info/attributes", outline.attributes.as_bytes()),
        ] {
            (!contents.is_empty()).then(|| files::write_durably(&repository.join(file), contents)).transpose()?;
        }
        // Pruning walks the history of every run in the store, so must know where each is cut off, or lacks trees.
        let ends = outline.whole.iter().fold(outline.shallow.clone(), |all, commit| all + &format!("{commit}\n"));
        append(&self.store.join("shallow"), &ends)
    }
}

/// No lines make no file.
fn append(path: &Path, lines: &str) -> Result<()> {
    if !lines.is_empty() {
        let file = fs::OpenOptions::new().append(true).create(true).open(path);
        file.and_then(|mut file| file.write_all(lines.as_bytes())).at(path)?;
    }
    Ok(())
}
