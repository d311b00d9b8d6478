//! A repository, with all that covey must know to work beside it.

use std::collections::HashMap;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use bstr::ByteSlice;
use covey_pipelines::ids::{CommitId, RunId};
use covey_process::Environment;
use git2::ObjectFormat;

use crate::command::{Call, Git, as_path, fields};
use crate::gitdir::{self, Config};
use crate::location::short_hash;
use crate::settings::Settings;
use crate::store::{GITLINK, Store, TREE};
use crate::{Error, Location, Result};

pub struct Project {
    pub location: Location,
    /// The folder of all projects in covey's home.
    projects: PathBuf,
    /// This project's folder there.
    pub(crate) dir: PathBuf,
    pub(crate) git: Git,
    pub(crate) format: ObjectFormat,
    pub(crate) settings: Settings,
    pub(crate) config: Config,
    pub(crate) identity: (String, String),
    /// The user's tags, as lines of `packed-refs`.
    pub(crate) tags: Vec<u8>,
    /// Changes whenever the same commit would be checked out as other bytes.
    pub(crate) conversions: String,
    /// Held while git fills a sandbox that others could copy. It says whether that one's files may not be on disk yet.
    pub(crate) first_checkout: Mutex<bool>,
    tools: PathBuf,
    /// For a submodule, its path in the outermost project.
    pub(crate) within: PathBuf,
    submodules: Mutex<HashMap<PathBuf, Arc<Project>>>,
}

impl Project {
    /// Reads the repository's settings, and writes nothing.
    pub fn open(location: Location, projects: &Path, env: &Environment) -> Result<Self> {
        let git = Git::find(env)?;
        if !location.repository.is_dir() {
            return Err(Error::RepositoryGone(location.repository));
        }
        // A linked work tree may be gone while its repository lives on.
        let cwd = if location.checkout.is_dir() { &location.checkout } else { &location.repository };
        let version = git.call(cwd, "version").spawn()?;
        let settings = git.call(cwd, Settings::COMMAND).spawn()?;
        let tags = git.call(cwd, "for-each-ref refs/tags").arg("--format=%(objectname) %(refname)").spawn()?;
        let (version, settings, tags) = (version.finish(), settings.finish(), tags.finish());
        require_version(&version?.to_str_lossy())?;
        let settings = Settings::parse(&settings?, cwd);

        let sha256 = settings.get("extensions.objectformat").is_some_and(|format| format == "sha256");
        let format = if sha256 { ObjectFormat::Sha256 } else { ObjectFormat::Sha1 };
        let config = Config::over(&settings, format, &location.repository);
        let attributes = std::fs::read(location.repository.join("info/attributes")).unwrap_or_default();
        let dir = projects.join(location.project().as_str());
        // A stand-in is one run's, and so is all that refers to it.
        let tools = if location.is_a_stand_in() { &location.repository } else { &dir };
        Ok(Self {
            projects: projects.to_owned(),
            tools: tools.join(format!("tools-{}.git", short_hash(&config.0))),
            conversions: short_hash(&[settings.conversions(), attributes].concat()),
            identity: settings.identity(env),
            tags: tags?,
            within: PathBuf::new(),
            submodules: Mutex::default(),
            first_checkout: Mutex::default(),
            location,
            dir,
            git,
            format,
            settings,
            config,
        })
    }

    fn store_dir(&self) -> PathBuf {
        Store::folder(&self.dir, self.format)
    }

    pub fn objects(&self) -> PathBuf {
        self.store_dir().join("objects")
    }

    /// Opens covey's object store, which it creates on first use. A handle is for one thread.
    pub(crate) fn store(&self) -> Result<Store<'_>> {
        Store::open(self, &Store::create(&self.dir, self.format)?)
    }

    /// Makes now what the first step would otherwise wait for. If that fails, the step will say why.
    pub fn get_ready(&self) {
        let _ = Store::create(&self.dir, self.format).and_then(|_| self.create_tools());
    }

    fn create_tools(&self) -> Result<()> {
        let mut config = self.config.clone();
        for (key, value) in [
            ("core.hooksPath", "/dev/null"),
            ("core.safecrlf", "false"),
            ("core.fsync", "objects"),
            ("core.fsyncMethod", "batch"),
            ("index.skipHash", "false"),
        ] {
            config.set(key, value);
        }
        gitdir::create_tools(&self.tools, &config, &self.location.repository)
    }

    /// A git call on `work_tree` that writes objects to covey's store. It never reads a `.git` there.
    pub(crate) fn tool(&self, _store: &Store, work_tree: &Path, line: &str) -> Result<Call> {
        self.create_tools()?;
        let alternates = gitdir::quoted(self.location.repository.join("objects").as_os_str().as_bytes());
        let call = self.git.call(work_tree, line).env("GIT_DIR", &self.tools).env("GIT_WORK_TREE", work_tree);
        Ok(call
            .env("GIT_OBJECT_DIRECTORY", self.objects())
            .env("GIT_ALTERNATE_OBJECT_DIRECTORIES", as_path(&alternates)))
    }

    /// The submodule at `path`, if the user's checkout has it, or it came along from there.
    pub(crate) fn submodule(&self, path: &Path) -> Result<Option<Arc<Project>>> {
        let mut known = self.submodules.lock().unwrap_or_else(|poisoned| poisoned.into_inner());
        if let Some(project) = known.get(path) {
            return Ok(Some(project.clone()));
        }
        let within = self.within.join(path);
        let open = |location| Project::open(location, &self.projects, &self.git.env);
        let record = self.location.submodule_record(&within.to_string_lossy());
        let project = match (Location::at(&self.location.checkout.join(path)), std::fs::read(record)) {
            (_, Ok(tags)) => Project { within, tags, ..open(self.location.clone())? },
            (Some(location), _) => Project { within, ..open(location)? },
            (None, _) => return Ok(None),
        };
        Ok(Some(known.entry(path.to_owned()).or_insert(Arc::new(project)).clone()))
    }

    /// Keeps a commit in covey's store for as long as its run is kept.
    pub fn keep(&self, run: &RunId, name: &str, commit: &CommitId) -> Result<()> {
        self.store()?.set_ref(&format!("refs/runs/{run}/{name}"), commit)
    }

    /// Lets go of a run's commits, in covey's store and in the user's repository. Its branch stays.
    pub fn forget(&self, run: &RunId) -> Result<()> {
        self.store()?.delete_refs(&format!("refs/runs/{run}/*"))?;
        self.unpin(run)
    }

    /// Deletes objects that no kept run needs. Recent ones stay, since a live run may be about to name them.
    pub fn prune(&self) -> Result<()> {
        let call = self.tool(&self.store()?, &self.dir, "prune --expire=1.day.ago")?;
        // Pruning rewrites `shallow`, so it runs in a git directory that has only a copy of the user's.
        if let Ok(shallow) = std::fs::read(self.location.repository.join("shallow"))
            && !self.location.is_a_stand_in()
        {
            covey_process::files::write_durably(&self.store_dir().join("shallow"), shallow)?;
        }
        call.env("GIT_DIR", self.store_dir()).run().map(drop)
    }

    /// Writes the patch between two commits, in a form that `git apply` takes.
    pub fn write_patch(&self, from: &CommitId, to: &CommitId, out: &mut dyn Write) -> Result<()> {
        let line = "-c core.quotePath=false diff-tree -p --binary -M --no-color --no-ext-diff";
        let mut git = self.tool(&self.store()?, &self.dir, line)?.arg(from.as_str()).arg(to.as_str()).spawn()?;
        let copied = io::copy(&mut git.child.stdout.take().expect("piped"), out);
        let finished = git.finish();
        copied?;
        finished.map(drop)
    }

    pub fn changed_files(&self, from: &CommitId, to: &CommitId) -> Result<Vec<String>> {
        let store = self.store()?;
        let changes = store.diff(Some(store.tree_of(from)?), store.tree_of(to)?)?;
        Ok(changes.iter().map(|change| change.path.to_string()).collect())
    }

    /// Whether a commit holds a file at `path`.
    pub fn has_file(&self, commit: &CommitId, path: &Path) -> Result<bool> {
        let store = self.store()?;
        Ok(store.find(store.tree_of(commit)?, path.as_os_str().as_bytes())?.is_some())
    }

    /// The names and contents of the files directly in a commit's folder, if it has that folder.
    pub fn read_folder(&self, commit: &CommitId, path: &Path) -> Result<Option<HashMap<String, Vec<u8>>>> {
        let store = self.store()?;
        let folder = store.find(store.tree_of(commit)?, path.as_os_str().as_bytes())?;
        let Some(folder) = folder.filter(|item| item.mode == TREE) else { return Ok(None) };
        let mut files = HashMap::new();
        for change in store.diff(None, folder.id)?.into_iter().filter(|change| !change.path.contains(&b'/')) {
            if let Some(item) = change.new.filter(|item| item.mode != GITLINK) {
                files.insert(change.path.to_string(), store.blob(item.id)?.content().to_vec());
            }
        }
        Ok(Some(files))
    }

    /// The commit that a revision names in the user's repository, if it names one.
    pub fn resolve(&self, revision: &str) -> Result<Option<CommitId>> {
        let call = self.git.call(&self.location.checkout, "rev-parse --verify --quiet --end-of-options");
        let output = call.arg(format!("{revision}^{{commit}}")).answer()?;
        let id = fields(output.stdout.trim_ascii()).next().filter(|id| id.iter().all(u8::is_ascii_hexdigit));
        Ok(id.map(|id| CommitId::new(id.to_string())))
    }
}

/// `merge-tree --write-tree` came with 2.38.
pub(crate) fn require_version(printed: &str) -> Result<()> {
    let numbers = printed.split(|c: char| !c.is_ascii_digit()).filter_map(|number| number.parse().ok());
    match numbers.take(2).collect::<Vec<u32>>() < vec![2, 38] {
        true => Err(Error::OldGit(printed.trim().to_owned())),
        false => Ok(()),
    }
}
