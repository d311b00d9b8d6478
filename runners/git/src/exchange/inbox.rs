//! The server's side: a repository with an empty work tree, in which every commit has all its files.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::PathBuf;
use std::time::SystemTime;

use bstr::ByteSlice;
use covey_process::{Environment, files};

use super::{ObjectId, ids_in, lines};
use crate::command::{Call, Git};
use crate::location::short_hash;
use crate::travel::{LFS_SETTINGS, LargeFiles};
use crate::{Location, Result, gitdir};

const LATEST: &str = "refs/covey/latest";
/// No commit of the project leads to those of its submodules, so each has a ref here.
const SUBMODULES: &str = "refs/submodules";
/// A pack that names an object which nobody has is refused. Blemishes that old tools left in real commits pass.
const STRICT: &str = "--strict=zeroPaddedFilemode=ignore,badFilemode=ignore,badTimezone=ignore,badDate=ignore,\
    zeroPaddedDate=ignore,badEmail=ignore,badName=ignore,missingEmail=ignore,missingNameBeforeEmail=ignore,\
    missingSpaceBeforeEmail=ignore,missingSpaceBeforeDate=ignore";

pub struct Inbox {
    git: Git,
    checkout: PathBuf,
}

impl Inbox {
    /// It is made by its first pack.
    pub fn at(checkout: PathBuf, env: &Environment) -> Result<Self> {
        Ok(Self { git: Git::find(env)?, checkout })
    }

    fn call(&self, line: &str) -> Call {
        self.git.call(&self.checkout, &format!("-c core.fsync=all {line}")).env("GIT_DIR", self.checkout.join(".git"))
    }

    pub fn missing(&self, ids: &[ObjectId]) -> Result<Vec<ObjectId>> {
        if self.checkout.exists() { super::missing(self.call("cat-file"), ids) } else { Ok(ids.to_vec()) }
    }

    pub fn exists(&self) -> bool {
        self.checkout.exists()
    }

    /// Held for each change. Its time is when the repository was last used.
    fn lock_file(&self) -> PathBuf {
        self.checkout.join(".git/covey.lock")
    }

    fn lock(&self) -> Result<File> {
        let lock = files::open(&self.lock_file())?;
        lock.lock()?;
        Ok(lock.set_modified(SystemTime::now()).map(|()| lock)?)
    }

    /// For a client that is told what is here, and will rely on it.
    pub fn note_use(&self) -> Result<()> {
        if self.exists() {
            files::open(&self.lock_file())?.set_modified(SystemTime::now())?;
        }
        Ok(())
    }

    /// When a client last sent it something, or asked what it has.
    pub fn last_used(&self) -> Result<SystemTime> {
        Ok(self.lock_file().metadata().or_else(|_| self.checkout.metadata())?.modified()?)
    }

    /// Only a swarm's result is a branch here.
    pub fn has_branches(&self) -> Result<bool> {
        Ok(!self.call("for-each-ref --count=1 refs/heads").run()?.is_empty())
    }

    fn large(&self) -> LargeFiles {
        LargeFiles(self.checkout.join(".git/lfs"))
    }

    pub fn lacks_large(&self, id: &ObjectId) -> bool {
        !self.large().has(&id.content())
    }

    /// Adds a file of Git LFS if it has this hash, and says whether it does.
    pub fn receive_large(&self, id: &ObjectId, content: &mut dyn Read) -> Result<bool> {
        let installed = self.checkout.join(".git/covey-lfs");
        if !installed.exists() {
            let _lock = self.lock()?;
            for (key, value) in LFS_SETTINGS {
                self.call("config").arg(key).arg(value).run()?;
            }
            files::write(&installed, "")?;
        }
        self.large().add(&id.content(), content)
    }

    /// An empty work tree whose sandboxes get these submodules and no others. Their commits must be here.
    pub fn checkout_with(&self, submodules: &BTreeMap<String, Vec<ObjectId>>) -> Result<PathBuf> {
        let listed = |(path, ids): (&String, &Vec<_>)| [path.as_bytes(), b"\0", &lines(ids, "", ""), b"\0"].concat();
        let name = short_hash(&bstr::concat(submodules.iter().map(listed)));
        let view = Location::without_repository(self.checkout.clone()).view(&name);
        gitdir::create_once(&view.checkout, |draft| {
            let (_lock, ids) = (self.lock()?, BTreeSet::from_iter(submodules.values().flatten()));
            let updates: String = ids.iter().map(|id| format!("update {SUBMODULES}/{id} {id}\n")).collect();
            self.call("update-ref --stdin").input(updates.into()).run()?;
            for (path, ids) in submodules {
                view.record_submodule(path, &Vec::from_iter(ids.iter().map(ObjectId::commit)), "")?;
            }
            Result::<_>::Ok(files::write_durably(&draft.join(".git"), "gitdir: ../..\n")?)
        })?;
        Ok(view.checkout)
    }

    /// The project's commit that came last.
    pub fn latest(&self) -> Result<Option<ObjectId>> {
        let found = self.checkout.exists().then(|| self.call("rev-parse --verify --quiet").arg(LATEST).answer());
        Ok(found.transpose()?.and_then(|output| ids_in(output.stdout.lines()).pop()))
    }

    /// Packs the commits and their trees, without a file.
    pub fn write_outline(&self, commits: &[ObjectId], out: &mut dyn Write) -> Result<()> {
        let listing = self.call("rev-list --objects --no-walk --filter=blob:none --stdin");
        let objects = listing.input(lines(commits, "", "")).run()?;
        let mut git = self.call("pack-objects --stdout --quiet --delta-base-offset").input(objects).spawn()?;
        git.send_input()?;
        let copied = io::copy(&mut git.child.stdout.take().expect("piped"), out);
        let finished = git.finish();
        copied?;
        finished.map(drop)
    }

    /// Adds all of a pack or none. It holds `tip`, and `cut` are its commits whose parents do not come along.
    pub fn receive(&self, pack: File, tip: &ObjectId, cut: &[ObjectId], is_submodule: bool) -> Result<()> {
        let format = if tip.0.len() == 64 { "--object-format=sha256" } else { "--object-format=sha1" };
        gitdir::create_once(&self.checkout, |draft| {
            self.git.call(draft, "-c core.fsync=all init --quiet --template=").arg(format).run().map(drop)
        })?;
        // Also held for `gc`, which drops from `shallow` the commits that have not arrived.
        let _lock = self.lock()?;
        let path = self.checkout.join(".git/shallow");
        let before = files::if_present(std::fs::read(&path))?;
        let new = self.missing(cut)?.into_iter().filter(|commit| commit.0.len() == tip.0.len());
        let added = lines(&Vec::from_iter(new), "", "");
        if !added.is_empty() {
            files::write_durably(&path, [before.as_deref().unwrap_or_default(), &added].concat())?;
        }
        if let Err(error) = self.call("index-pack --stdin --fix-thin").arg(STRICT).stdin(pack).run() {
            before.map_or_else(|| files::remove(&path), |before| files::write_durably(&path, before))?;
            // Git leaves its copy of a pack that it has refused.
            let packs = files::children(&self.checkout.join(".git/objects/pack"))?;
            let is_draft =
                |path: &&PathBuf| path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"tmp_"));
            packs.iter().filter(is_draft).try_for_each(|path| files::remove(path))?;
            return Err(error);
        }
        let name = if is_submodule { format!("{SUBMODULES}/{tip}") } else { LATEST.to_owned() };
        self.call("update-ref").arg(name).arg(format!("{tip}^{{commit}}")).run()?;
        // The pack is in, whether or not it can be merged with the others now.
        let _ = self.call("-c gc.autoDetach=false -c gc.writeCommitGraph=false gc --auto --quiet").run();
        Ok(())
    }
}
