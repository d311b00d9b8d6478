//! covey's object store for one project: trees, commits and refs, at a cost that follows the change.

mod commits;
mod patch;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use bstr::{BString, ByteSlice};
use covey_pipelines::ids::CommitId;
use git2::{ErrorCode, ObjectFormat, Oid, Repository, RepositoryInitOptions};

pub(crate) use self::commits::Unsaved;
use crate::command::as_path;
use crate::{Project, Result, gitdir};

pub(crate) const TREE: u32 = 0o040_000;
pub(crate) const GITLINK: u32 = 0o160_000;
/// Only libgit2 reads it: git warns that its one key is deprecated.
const SYNC_CONFIG: &str = "config.libgit2";
/// Above that of the backends on disk, so that it gets every write.
const MEMORY_FIRST: i32 = 1000;

/// What a tree holds under a name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Item {
    pub mode: u32,
    pub id: Oid,
}

#[derive(Debug)]
pub(crate) struct Change {
    pub path: BString,
    pub old: Option<Item>,
    pub new: Option<Item>,
}

/// New contents by path, where `None` deletes.
pub(crate) type Edits = BTreeMap<BString, Option<Item>>;

pub(crate) struct Store<'a> {
    project: &'a Project,
    /// Sees the user's objects too. Those that it writes stay in memory until a commit that holds them is saved.
    repo: Repository,
}

impl<'a> Store<'a> {
    pub fn folder(project: &Path, format: ObjectFormat) -> PathBuf {
        project.join(format!("{}.git", format.str()))
    }

    /// Returns the store in a project's folder, which it creates on first use.
    pub fn create(project: &Path, format: ObjectFormat) -> Result<PathBuf> {
        let path = Self::folder(project, format);
        gitdir::create_once(&path, |draft| Self::init(draft, format)).map(|()| path)
    }

    fn init(path: &Path, format: ObjectFormat) -> Result<()> {
        let mut options = RepositoryInitOptions::new();
        options.bare(true).external_template(false).initial_head("main")?.object_format(format);
        Repository::init_opts(path, &options)?;
        std::fs::write(path.join(SYNC_CONFIG), "[core]\n\tfsyncObjectFiles = true\n")?;
        for file in ["HEAD", "config", SYNC_CONFIG] {
            std::fs::File::open(path.join(file))?.sync_all()?;
        }
        Ok(())
    }

    pub fn open(project: &'a Project, path: &Path) -> Result<Self> {
        let repo = open_durable(path)?;
        // Added here and not in `info/alternates`, so that `save` can see the store without it.
        repo.odb()?.add_disk_alternate(&project.location.repository.join("objects").to_string_lossy())?;
        repo.odb()?.add_new_mempack_backend(MEMORY_FIRST)?;
        Ok(Self { project, repo })
    }

    pub fn oid(&self, hex: &str) -> Result<Oid> {
        Ok(Oid::from_str_ext(hex, self.project.format)?)
    }

    pub fn has(&self, id: Oid) -> Result<bool> {
        Ok(self.repo.odb()?.exists(id))
    }

    pub fn tree_of(&self, commit: &CommitId) -> Result<Oid> {
        Ok(self.repo.find_commit(self.oid(commit.as_str())?)?.tree_id())
    }

    pub fn parent_of(&self, commit: &CommitId) -> Result<Option<CommitId>> {
        let parent = self.repo.find_commit(self.oid(commit.as_str())?)?.parent_ids().next();
        Ok(parent.map(|parent| CommitId::new(parent.to_string())))
    }

    pub fn message_of(&self, commit: &CommitId) -> Result<String> {
        Ok(self.repo.find_commit(self.oid(commit.as_str())?)?.message_raw_bytes().to_str_lossy().into_owned())
    }

    pub fn find(&self, tree: Oid, path: &[u8]) -> Result<Option<Item>> {
        match self.repo.find_tree(tree)?.get_path(as_path(path)) {
            Err(error) if error.code() == ErrorCode::NotFound => Ok(None),
            entry => Ok(Some(item(&entry?))),
        }
    }

    pub fn write(&self, kind: git2::ObjectType, contents: &[u8]) -> Result<Oid> {
        Ok(self.repo.odb()?.write(kind, contents)?)
    }

    pub fn size_of(&self, id: Oid) -> Result<usize> {
        Ok(self.repo.odb()?.read_header(id)?.0)
    }

    pub fn blob(&self, id: Oid) -> Result<git2::Blob<'_>> {
        Ok(self.repo.find_blob(id)?)
    }

    /// The files that differ, sorted by path. Equal subtrees are not opened.
    pub fn diff(&self, old: Option<Oid>, new: Oid) -> Result<Vec<Change>> {
        let mut changes = Vec::new();
        self.walk(old, Some(new), b"", &mut |path, old, new| {
            let [old, new] = [old, new].map(|item| item.filter(|item| item.mode != TREE));
            if old != new {
                changes.push(Change { path: path.into(), old, new });
            }
            Ok(())
        })?;
        changes.sort_unstable_by(|a, b| a.path.cmp(&b.path));
        Ok(changes)
    }

    /// Visits every name, of a file or a folder, whose item differs.
    fn walk(
        &self,
        old: Option<Oid>,
        new: Option<Oid>,
        prefix: &[u8],
        visit: &mut impl FnMut(&[u8], Option<Item>, Option<Item>) -> Result<()>,
    ) -> Result<()> {
        if old == new {
            return Ok(());
        }
        let mut names: BTreeMap<Vec<u8>, [Option<Item>; 2]> = BTreeMap::new();
        for (side, tree) in [old, new].into_iter().enumerate() {
            let Some(tree) = tree else { continue };
            for entry in &self.repo.find_tree(tree)? {
                names.entry(entry.name_bytes().to_vec()).or_default()[side] = Some(item(&entry));
            }
        }
        for (name, [old, new]) in names.into_iter().filter(|(_, [old, new])| old != new) {
            let path = [prefix, &name].concat();
            visit(&path, old, new)?;
            let [old, new] = [old, new].map(|item| item.filter(|item| item.mode == TREE).map(|item| item.id));
            self.walk(old, new, &[&path[..], b"/"].concat(), visit)?;
        }
        Ok(())
    }

    pub fn edit(&self, tree: Oid, edits: &Edits) -> Result<Oid> {
        if edits.is_empty() {
            return Ok(tree);
        }
        let edits = edits.iter().map(|(path, item)| (path.as_bytes(), *item)).collect();
        let edited = self.edit_folder(Some(tree), edits)?;
        Ok(edited.map_or_else(|| self.repo.treebuilder(None)?.write(), Ok)?)
    }

    /// `None` if nothing is left in the folder.
    fn edit_folder(&self, tree: Option<Oid>, edits: Vec<(&[u8], Option<Item>)>) -> Result<Option<Oid>> {
        let mut builder = self.repo.treebuilder(tree.map(|tree| self.repo.find_tree(tree)).transpose()?.as_ref())?;
        let (mut folders, mut files) = (BTreeMap::<&[u8], Vec<_>>::new(), Vec::new());
        for (path, new) in edits {
            match path.split_once_str("/") {
                Some((folder, rest)) => folders.entry(folder).or_default().push((rest, new)),
                None => files.push((path, new)),
            }
        }
        // A name can pass between a file and a folder, so each deletes only its own kind.
        for (name, edits) in folders {
            let old = builder.get(name)?.map(|entry| item(&entry)).filter(|item| item.mode == TREE);
            match self.edit_folder(old.map(|item| item.id), edits)? {
                Some(tree) => drop(builder.insert(name, tree, TREE as i32)?),
                None if old.is_some() => builder.remove(name)?,
                None => {}
            }
        }
        for (name, new) in files {
            let is_file = builder.get(name)?.is_some_and(|entry| item(&entry).mode != TREE);
            match new {
                Some(new) => drop(builder.insert(name, new.id, new.mode as i32)?),
                None if is_file => builder.remove(name)?,
                None => {}
            }
        }
        Ok(if builder.is_empty() { None } else { Some(builder.write()?) })
    }

    pub fn set_ref(&self, name: &str, commit: &CommitId) -> Result<()> {
        // Only one step writes each ref, so a lock here was left by a crash of that step.
        covey_process::files::remove(&self.repo.path().join(name).with_added_extension("lock"))?;
        self.repo.reference(name, self.oid(commit.as_str())?, true, "")?;
        Ok(())
    }

    pub fn has_ref(&self, name: &str) -> bool {
        self.repo.find_reference(name).is_ok()
    }

    pub fn has_no_refs(&self) -> Result<bool> {
        Ok(self.repo.references()?.next().is_none())
    }

    pub fn delete_refs(&self, pattern: &str) -> Result<()> {
        let found: Vec<_> = self.repo.references_glob(pattern)?.collect::<Result<_, _>>()?;
        Ok(found.into_iter().try_for_each(|mut reference| reference.delete())?)
    }
}

fn open_durable(path: &Path) -> Result<Repository> {
    let repo = Repository::open_bare(path)?;
    repo.config()?.add_file(&path.join(SYNC_CONFIG), git2::ConfigLevel::App, false)?;
    Ok(repo)
}

fn item(entry: &git2::TreeEntry) -> Item {
    Item { mode: entry.filemode() as u32, id: entry.id() }
}
