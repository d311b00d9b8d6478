//! A sandbox: a work tree whose state covey knows without trusting anything inside it.
//!
//! A manifest outside the tree holds a stamp for every file that covey wrote. One pass of `lstat`
//! then finds all that a child changed, and git is asked only about those paths.

mod cache;
mod capture;
mod carried;
mod manifest;
mod reset;
mod secrets;
mod sibling;
mod survey;

use std::fs::File;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub(crate) use cache::{folder_marked_by, is_bytecode};
pub use capture::Captured;
use covey_pipelines::ids::CommitId;
use covey_pipelines::swarm::globs::Globs;
pub(crate) use manifest::Stamp;
pub use secrets::{Secret, Secrets};

use self::manifest::{Entry, Manifest};
use crate::command::as_path;
use crate::location::short_hash;
use crate::store::Store;
use crate::transfer::WorkTree;
use crate::{Project, Result};

/// The files of a sandbox that are never part of a patch.
#[derive(Clone, Default)]
pub struct Local {
    /// What a reset leaves in place. `None` means the usual build folders.
    pub cache: Option<Globs>,
    /// Files of the user's checkout that a reset copies in, sorted.
    pub carried: Vec<String>,
    pub carry: Globs,
    /// Links that a reset makes, to the folders that are shared.
    pub links: Vec<(String, PathBuf)>,
    /// Untracked files that are kept as artifacts.
    pub outputs: Globs,
}

#[derive(Clone)]
pub struct Sandbox {
    project: Arc<Project>,
    tree: PathBuf,
    /// The stem of covey's own files about the tree.
    state: PathBuf,
    local: Arc<Local>,
    lock: Arc<File>,
    /// Whether its last use was the attempt whose check this is.
    pub just_captured: bool,
    /// Folders of sandboxes whose files it may start with, the preferred one first.
    pub copies_from: Vec<PathBuf>,
}

impl Sandbox {
    /// The work tree within a sandbox's folder.
    pub const TREE: &str = "tree";

    /// `lock` is the held lock that makes `dir` the caller's.
    pub fn new(project: Arc<Project>, dir: &Path, local: Arc<Local>, lock: Arc<File>) -> Self {
        let (tree, state) = (dir.join(Self::TREE), dir.join("files"));
        Self { project, tree, state, local, lock, just_captured: false, copies_from: Vec::new() }
    }

    pub fn tree(&self) -> &Path {
        &self.tree
    }

    /// Whether a reset has ever left a cache in it, which some earlier agent may have damaged.
    pub fn has_had_caches(&self) -> bool {
        self.state_file("cached").exists()
    }

    /// The folders of covey's home in which its git finds objects, and that of each submodule.
    pub fn object_folders(&self) -> Result<Vec<PathBuf>> {
        let mut folders = vec![self.project.objects()];
        let manifest = self.tree.join(".gitmodules").exists().then(|| manifest::load(&self.state_file("manifest")));
        for (.., submodule) in self.submodules(&manifest.flatten().unwrap_or_default())? {
            folders.extend(submodule.object_folders()?);
        }
        Ok(folders)
    }

    /// Whether an untracked path is the user's, and was only lent to the sandbox.
    pub fn is_lent(&self, path: &Path) -> bool {
        self.is_put_in(path) || self.local.carry.matches(path, false)
    }

    /// Whether a reset copies or links it in.
    fn is_put_in(&self, path: &Path) -> bool {
        let bytes = path.as_os_str().as_encoded_bytes();
        self.local.carried.binary_search_by(|carried| carried.as_bytes().cmp(bytes)).is_ok()
            || self.local.links.iter().any(|(link, _)| path.starts_with(link))
    }

    /// The manifest, if its files were written as git would write them now.
    fn known_files(&self) -> Option<Manifest> {
        manifest::load(&self.state_file("manifest")).filter(|it: &Manifest| it.conversions == self.project.conversions)
    }

    fn note_caches(&self, found: bool) -> Result<()> {
        Ok(found.then(|| covey_process::files::open(&self.state_file("cached"))).transpose().map(drop)?)
    }

    fn state_file(&self, extension: &str) -> PathBuf {
        self.state.with_added_extension(extension)
    }

    fn work_tree<'a>(&'a self, store: &'a Store<'a>) -> WorkTree<'a> {
        WorkTree { project: &self.project, store, root: &self.tree, lock: Some(&self.lock) }
    }

    /// A submodule is a sandbox within this one, if the user's clone has its commit.
    fn submodule(&self, path: &[u8], entry: &Entry) -> Result<Option<Sandbox>> {
        let Some(project) = self.project.submodule(as_path(path))? else { return Ok(None) };
        if !project.can_fill(&CommitId::new(entry.item.id.to_string()))? {
            return Ok(None);
        }
        let local = Local { cache: self.local.cache.clone(), ..Local::default() };
        Ok(Some(Sandbox {
            project,
            tree: self.tree.join(as_path(path)),
            state: self.state_file(&short_hash(path)),
            local: Arc::new(local),
            lock: self.lock.clone(),
            just_captured: false,
            copies_from: Vec::new(),
        }))
    }

    /// The submodules that the last reset filled, by path.
    fn submodules<'a>(&self, manifest: &'a Manifest) -> Result<Vec<(&'a [u8], &'a Entry, Sandbox)>> {
        let mut found = Vec::new();
        for entry in manifest.entries.iter().filter(|entry| entry.is_filled_submodule()) {
            let path = manifest.path(entry);
            found.extend(self.submodule(path, entry)?.map(|sandbox| (path, entry, sandbox)));
        }
        Ok(found)
    }
}
