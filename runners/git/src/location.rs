//! Finds the repository around a folder. That starts no process, since every reading command needs it.

use std::io;
use std::path::{Path, PathBuf};

use bstr::ByteSlice;
use covey_pipelines::ids::{CommitId, ProjectId};
use covey_process::Environment;
use covey_process::files::{self, AtPath};

use crate::Result;
use crate::command::{Git, as_path};
use crate::exchange::place_of;

const STAND_IN: &str = "covey-stand-in-";
const OWN_ID: &str = "covey-project-";
/// In the git directory of a server's repository: an empty work tree for each set of submodules that runs came with.
const VIEWS: &str = "covey-views";

/// Both paths are canonical.
#[derive(Clone, Debug)]
pub struct Location {
    /// The root of a work tree.
    pub checkout: PathBuf,
    /// The git directory that all the repository's work trees share.
    pub repository: PathBuf,
}

impl Location {
    pub fn discover(folder: &Path) -> Option<Self> {
        folder.canonicalize().ok()?.ancestors().find_map(Self::at)
    }

    /// The work tree whose root is exactly `checkout`.
    pub fn at(checkout: &Path) -> Option<Self> {
        let pointer = |file: &Path, prefix: &str| {
            let text = std::fs::read(file).ok()?;
            Some(
                file.parent()?
                    .join(as_path(text.strip_prefix(prefix.as_bytes())?.trim_end_with(|c| "\r\n".contains(c)))),
            )
        };
        let dot_git = checkout.join(".git");
        let git_dir = pointer(&dot_git, "gitdir: ").unwrap_or(dot_git);
        git_dir.join("HEAD").symlink_metadata().ok()?;
        let repository = pointer(&git_dir.join("commondir"), "").unwrap_or(git_dir).canonicalize().ok()?;
        Some(Self { checkout: checkout.to_owned(), repository })
    }

    /// The project that a folder is in. One that is in no repository is a project of its own.
    pub fn project_around(folder: &Path) -> ProjectId {
        Self::discover(folder).unwrap_or_else(|| Self::without_repository(folder.into())).project()
    }

    /// With the repository that `git init` would make there, so that doing so leaves it the same project.
    pub fn without_repository(folder: PathBuf) -> Self {
        Self { repository: folder.join(".git"), checkout: folder }
    }

    /// A repository in `folder` that takes the place of a clone on another machine, and is the same project.
    pub fn stand_in(folder: &Path, project: &ProjectId) -> Self {
        Self { checkout: folder.join("checkout"), repository: folder.join(format!("{STAND_IN}{project}")) }
    }

    pub fn is_a_stand_in(&self) -> bool {
        self.stands_in_for().is_some()
    }

    fn stands_in_for(&self) -> Option<&str> {
        self.repository.file_name()?.to_str()?.strip_prefix(STAND_IN)
    }

    /// Another work tree of this repository, with submodules of its own.
    pub(crate) fn view(&self, name: &str) -> Self {
        Self { checkout: self.repository.join(VIEWS).join(name), repository: self.repository.clone() }
    }

    fn name_as_a_view(&self) -> Option<&Path> {
        self.checkout.strip_prefix(self.repository.join(VIEWS)).ok()
    }

    /// Whether the next run of the same project may have its work tree in another place.
    pub fn is_transient(&self) -> bool {
        self.is_a_stand_in() || self.name_as_a_view().is_some()
    }

    /// A repository with an empty work tree holds its submodules' objects itself. This file says that it has those of
    /// one, by its path in the outermost project, and lists its tags.
    pub(crate) fn submodule_record(&self, path: &str) -> PathBuf {
        let records = self.repository.join("covey-submodules").join(self.name_as_a_view().unwrap_or(Path::new("")));
        records.join(short_hash(path.as_bytes()))
    }

    /// A folder with a file named after each.
    fn commits_brought(&self, submodule: &str) -> PathBuf {
        self.submodule_record(submodule).with_added_extension("commits")
    }

    /// Has sandboxes fill the submodule at `path` with these commits too. Its first tags stay.
    pub(crate) fn record_submodule(&self, path: &str, commits: &[CommitId], tags: &str) -> io::Result<()> {
        let folder = self.commits_brought(path);
        files::create_dir(&folder)?;
        let notes = commits.iter().map(|commit| (folder.join(commit.as_str()), ""));
        let notes = notes.chain([(self.submodule_record(path), tags)]);
        notes.filter(|(file, _)| !file.exists()).try_for_each(|(file, text)| files::write_durably(&file, text))
    }

    /// The objects of a recorded submodule lie among those that other clones sent, which a run must not see.
    pub(crate) fn hides(&self, submodule: &Path, commit: &CommitId) -> bool {
        let folder = self.commits_brought(&submodule.to_string_lossy());
        folder.exists() && !folder.join(commit.as_str()).exists()
    }

    pub fn project(&self) -> ProjectId {
        let own = || std::fs::read_link(self.own_id()).map_or_else(|_| self.hash(), |id| id.display().to_string());
        ProjectId::new(self.stands_in_for().map_or_else(own, str::to_owned))
    }

    fn hash(&self) -> String {
        short_hash(self.repository.as_os_str().as_encoded_bytes())
    }

    /// A link, so that it is made whole or not at all. Its name makes it void in a copy of the repository.
    fn own_id(&self) -> PathBuf {
        self.repository.join(format!("{OWN_ID}{}", self.hash()))
    }

    /// The links that `set_apart` has made, at this path or before a move.
    pub fn own_ids(&self) -> io::Result<Vec<PathBuf>> {
        let mut links = files::children(&self.repository)?;
        links.retain(|path| path.is_symlink() && files::name(path).starts_with(OWN_ID));
        Ok(links)
    }

    /// Gives it another id than its path's, which every clone at that path with this mark would get.
    pub fn set_apart(&self, mark: &str) -> io::Result<()> {
        let (id, link) = (short_hash(format!("{} {mark}", self.hash()).as_bytes()), self.own_id());
        match std::os::unix::fs::symlink(id, &link) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(()),
            made => made.at(&link).and_then(|()| files::sync_folders(&self.repository, &self.repository)),
        }
    }

    /// Its origin and its first commit, as far as it has them. Repositories that share neither are different ones.
    pub fn marks(&self, env: &Environment) -> Result<Vec<String>> {
        let git = Git::find(env)?;
        let ask = |line| {
            let answer = git.call(&self.repository, line).env("GIT_DIR", &self.repository).answer()?;
            Result::<_>::Ok(answer.stdout.lines().next().map(|line| line.to_str_lossy().into_owned()))
        };
        let origin = ask("config remote.origin.url")?.map(|url| short_hash(place_of(&url).as_bytes()));
        let root = ask("rev-list --max-parents=0 --first-parent --ignore-missing HEAD --")?;
        Ok(origin.into_iter().chain(root).collect())
    }
}

pub(crate) fn short_hash(bytes: &[u8]) -> String {
    <sha2::Sha256 as sha2::Digest>::digest(bytes)[..6].iter().map(|byte| format!("{byte:02x}")).collect()
}
