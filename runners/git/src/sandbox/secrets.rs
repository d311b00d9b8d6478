//! Finds the user's secrets in what an agent left.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read};

use bstr::{ByteSlice, Finder};
use covey_pipelines::ids::CommitId;
use covey_pipelines::swarm::tasks::Leak;
use covey_process::encodings::forms;
use covey_process::files::AtPath;
use covey_process::secrets::unbroken;

use super::Sandbox;
use crate::Result;
use crate::command::{Call, as_path};
use crate::store::{Change, GITLINK, Item, Store};
use crate::user::{is_a_template, is_named_like_a_secret};

/// How much of a file is searched at a time.
const PIECE: usize = 1 << 18;
/// Git streams a larger blob, which costs a process.
const LARGEST_LOADED: usize = 4 << 20;

pub struct Secret {
    /// What the user knows it by.
    pub name: String,
    /// One line.
    pub text: String,
}

#[derive(Default)]
pub struct Secrets {
    pub values: Vec<Secret>,
    /// The contents of whole files.
    pub files: Vec<Vec<u8>>,
}

struct Sought<'a> {
    secret: &'a Secret,
    forms: Vec<Finder<'static>>,
    is_committed: OnceCell<bool>,
}

pub(super) struct Search<'a> {
    sandbox: &'a Sandbox,
    store: &'a Store<'a>,
    base: &'a CommitId,
    files: &'a [Vec<u8>],
    values: Vec<Sought<'a>>,
}

impl<'a> Search<'a> {
    pub fn new(sandbox: &'a Sandbox, store: &'a Store<'a>, base: &'a CommitId, secrets: &'a Secrets) -> Self {
        let sought = |secret: &'a Secret| Sought {
            forms: forms(secret.text.as_bytes()).iter().map(|form| Finder::new(form).into_owned()).collect(),
            is_committed: OnceCell::new(),
            secret,
        };
        Self { sandbox, store, base, files: &secrets.files, values: secrets.values.iter().map(sought).collect() }
    }

    /// Whether a new file is a copy of a secret one, or is named like a secret and holds one.
    pub fn is_a_copy(&self, path: &[u8], item: Item) -> Result<bool> {
        let (name, file) = (path.to_str_lossy(), self.sandbox.tree.join(as_path(path)));
        if !self.files.is_empty() && !is_a_template(&name) {
            // From the disk, since git may have converted its line ends.
            let size = file.symlink_metadata().ok().filter(|found| found.is_file()).map(|found| found.len());
            let mut alike = self.files.iter().filter(|secret| Some(secret.len() as u64) == size);
            if alike.any(|secret| std::fs::read(&file).is_ok_and(|bytes| bytes == *secret)) {
                return Ok(true);
            }
        }
        Ok(is_named_like_a_secret(&name) && self.secret_in(path, None, item)?.is_some())
    }

    pub fn leaks(&self, changes: &[Change]) -> Result<Vec<Leak>> {
        let mut leaks = Vec::new();
        for Change { path, old, new } in changes {
            let found = new.map(|new| self.secret_in(path, *old, new)).transpose()?.flatten();
            leaks.extend(found.map(|secret| Leak { secret: secret.name.clone(), file: path.to_string() }));
        }
        Ok(leaks)
    }

    fn secret_in(&self, path: &[u8], old: Option<Item>, new: Item) -> Result<Option<&Secret>> {
        if self.values.is_empty() || new.mode == GITLINK {
            return Ok(None);
        }
        let mut found = match self.store.size_of(new.id)? > LARGEST_LOADED {
            true => self.in_output(self.git("cat-file blob")?.arg(new.id.to_string()))?,
            false => self.in_stream(self.store.blob(new.id)?.content())?,
        };
        if old.is_none() {
            found.extend(self.in_stream(path)?);
        }
        // After LFS or another filter, the blob is not what a checkout will hold.
        let file = self.sandbox.tree.join(as_path(path));
        if file.symlink_metadata().is_ok_and(|it| it.is_file()) {
            found.extend(File::open(&file).and_then(|content| self.in_stream(content)).at(&file)?);
        }
        // The search of the base does not see through filters or line breaks.
        if let Some(old) = old.filter(|old| !found.is_empty() && old.mode != GITLINK) {
            let checkout = self.git("cat-file --filters --path")?.arg(as_path(path)).arg(old.id.to_string());
            let before = self.in_output(checkout)?;
            found.retain(|place| !before.contains(place));
        }
        for sought in found.into_iter().map(|place| &self.values[place]) {
            if !self.is_committed(sought)? {
                return Ok(Some(sought.secret));
            }
        }
        Ok(None)
    }

    /// The places in `values` of those that it holds. Line breaks do not count, since encoders wrap their lines.
    fn in_stream(&self, mut content: impl Read) -> io::Result<Vec<usize>> {
        let longest = self.values.iter().flat_map(|it| &it.forms).map(|form| form.needle().len()).max().unwrap_or(0);
        let (mut is_found, mut piece, mut letters) = (vec![false; self.values.len()], Vec::new(), Vec::new());
        while content.by_ref().take(PIECE as u64).read_to_end(&mut piece)? > 0 {
            letters.extend(unbroken(&piece));
            for (sought, is_found) in self.values.iter().zip(&mut is_found) {
                *is_found = *is_found || sought.forms.iter().any(|form| form.find(&letters).is_some());
            }
            letters.drain(..letters.len().saturating_sub(longest));
            piece.clear();
        }
        Ok((0..is_found.len()).filter(|place| is_found[*place]).collect())
    }

    fn in_output(&self, call: Call) -> Result<Vec<usize>> {
        let mut git = call.spawn()?;
        let found = self.in_stream(git.child.stdout.take().expect("piped"));
        git.finish()?;
        Ok(found?)
    }

    fn git(&self, line: &str) -> Result<Call> {
        self.sandbox.project.tool(self.store, &self.sandbox.tree, line)
    }

    /// A value that the repository has already, such as a template's, is no secret.
    fn is_committed(&self, sought: &Sought) -> Result<bool> {
        if let Some(known) = sought.is_committed.get() {
            return Ok(*known);
        }
        let call = self.git(&format!("grep --no-recurse-submodules -l -F -f - {} --", self.base))?;
        let files = call.input(bstr::join("\n", sought.forms.iter().map(Finder::needle))).answer()?.stdout;
        Ok(*sought.is_committed.get_or_init(|| !files.is_empty()))
    }
}
