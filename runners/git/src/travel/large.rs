//! Files in Git LFS. A commit holds a pointer with the file's SHA-256, and the repository keeps the file by that.

use std::fs::{self, Permissions};
use std::io::{self, Read};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bstr::{BString, ByteSlice};
use covey_pipelines::ids::{BlobId, CommitId};
use covey_process::Hashing;
use covey_process::files::{self, AtPath, if_present};

use crate::command::as_path;
use crate::store::{Item, Store};
use crate::transfer::WorkTree;
use crate::{Project, Result};

pub(crate) const FILTER: &str = "lfs";
/// What `git lfs install` sets, and the place that a repository's files have by default.
pub(crate) const SETTINGS: [(&str, &str); 5] = [
    ("filter.lfs.clean", "git-lfs clean -- %f"),
    ("filter.lfs.smudge", "git-lfs smudge -- %f"),
    ("filter.lfs.process", "git-lfs filter-process"),
    ("filter.lfs.required", "true"),
    ("lfs.storage", "lfs"),
];
const LONGEST_POINTER: usize = 1023;

#[derive(Clone)]
pub struct LargeFile {
    pub id: BlobId,
    /// Where its content is, if its clone has it.
    pub file: PathBuf,
    pub(super) submodule: Option<Arc<Project>>,
    pub(super) commit: CommitId,
    pub(super) path: BString,
    pub(super) item: Item,
}

impl LargeFile {
    /// From the root of the outermost project.
    pub fn name(&self) -> String {
        let within = self.submodule.as_ref().map_or(Path::new(""), |project| &project.within);
        within.join(as_path(&self.path)).display().to_string()
    }
}

/// The file that an item points at, if it is a pointer.
pub(super) fn pointed_at(store: &Store, item: Item) -> Result<Option<BlobId>> {
    if store.size_of(item.id)? > LONGEST_POINTER {
        return Ok(None);
    }
    let blob = store.blob(item.id)?;
    let mut lines = blob.content().lines().map(<[u8]>::trim_ascii);
    let has_a_version = lines.next().is_some_and(|line| line.starts_with(b"version "));
    let id = lines.find_map(|line| line.strip_prefix(b"oid sha256:"));
    let id = id.filter(|id| has_a_version && id.len() == 64 && id.iter().all(u8::is_ascii_hexdigit));
    Ok(id.map(|id| BlobId::new(id.to_str_lossy())))
}

/// A repository's `lfs` folder.
pub struct LargeFiles(pub(crate) PathBuf);

impl LargeFiles {
    pub(super) fn path(&self, id: &BlobId) -> PathBuf {
        let id = id.as_str();
        self.0.join("objects").join(&id[..2]).join(&id[2..4]).join(id)
    }

    pub fn has(&self, id: &BlobId) -> bool {
        self.path(id).is_file()
    }

    pub(crate) fn is_empty(&self) -> bool {
        fs::read_dir(self.0.join("objects")).map_or(true, |mut entries| entries.next().is_none())
    }

    fn make_way(&self, id: &BlobId) -> io::Result<PathBuf> {
        let path = self.path(id);
        fs::create_dir_all(path.parent().expect("in a folder")).at(&path).map(|()| path)
    }

    /// Keeps the content only if it has this hash, and says whether it does.
    pub fn add(&self, id: &BlobId, content: &mut dyn Read) -> Result<bool> {
        let (drafts, mut content) = (self.0.join("tmp"), Hashing::new(content));
        fs::create_dir_all(&drafts).at(&drafts)?;
        let mut draft = tempfile::Builder::new().permissions(Permissions::from_mode(0o666)).tempfile_in(&drafts)?;
        io::copy(&mut content, &mut draft)?;
        if content.id() != *id {
            return Ok(false);
        }
        let path = self.make_way(id)?;
        draft.as_file().sync_all()?;
        draft.persist(&path).at(&path)?;
        Ok(files::sync_folders(path.parent().expect("in a folder"), &self.0).map(|()| true)?)
    }

    /// For content that is known to be whole, on the same file system.
    pub fn link(&self, id: &BlobId, content: &Path) -> Result<()> {
        Ok(fs::hard_link(content, self.make_way(id)?).at(content)?)
    }
}

impl Project {
    pub fn large(&self) -> LargeFiles {
        LargeFiles(self.location.repository.join(self.settings.lfs_storage()))
    }

    /// Has Git LFS download those that their clones lack, as it would for a sandbox. Returns one for each content that
    /// is here now, and the names of the others, which a sandbox has as pointers.
    pub fn obtain(&self, wanted: Vec<LargeFile>) -> Result<(Vec<LargeFile>, Vec<String>)> {
        let lacking: Vec<&LargeFile> = wanted.iter().filter(|it| !it.file.is_file()).collect();
        let clone_of = |it: &LargeFile| it.submodule.as_ref().map(Arc::as_ptr);
        for files in lacking.chunk_by(|one, next| one.commit == next.commit && clone_of(one) == clone_of(next)) {
            files[0].submodule.as_deref().unwrap_or(self).download(files)?;
        }
        let (mut here, absent): (Vec<_>, Vec<_>) = wanted.into_iter().partition(|it| it.file.is_file());
        here.sort_by(|one, other| one.id.cmp(&other.id));
        here.dedup_by(|one, other| one.id == other.id);
        let absent = absent.iter().filter(|it| here.binary_search_by(|other| other.id.cmp(&it.id)).is_err());
        let names = absent.map(LargeFile::name).collect();
        Ok((here, names))
    }

    /// By checking them out as the user's repository, so that every setting of the user's applies. They are of one commit.
    fn download(&self, wanted: &[&LargeFile]) -> Result<()> {
        if self.settings.remotes("url").next().is_none() {
            return Ok(());
        }
        let (store, tree) = (self.store()?, tempfile::tempdir_in(&self.dir).at(&self.dir)?);
        files::write(&tree.path().join(".gitattributes"), "* filter=lfs\n")?;
        if_present(fs::copy(self.location.checkout.join(".lfsconfig"), tree.path().join(".lfsconfig")))?;
        let work_tree = WorkTree { project: self, store: &store, root: tree.path(), lock: None };
        let index = work_tree.index(wanted.iter().map(|it| (it.path.as_bytes(), it.item)))?;
        let line = "-c lfs.skipDownloadErrors=true -c core.fsmonitor=false checkout-index --all";
        let call = self.tool(&store, tree.path(), line)?.env("GIT_DIR", &self.location.repository);
        call.env("GIT_INDEX_FILE", &index).run().map(drop)
    }
}
