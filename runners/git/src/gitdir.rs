//! Git directories over covey's store: a private one in each sandbox, and one for covey's own calls.
//! They are written file by file, since `git init` would cost a process each.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;
use std::path::Path;

use bstr::{BString, ByteSlice, ByteVec};
use covey_pipelines::ids::CommitId;
use covey_process::files::{self, AtPath, if_present};
use covey_process::layout;
use git2::ObjectFormat;

use crate::settings::Settings;
use crate::{Error, Project, Result};

const BRANCH: &str = "refs/heads/covey-sandbox";
/// No transport has this name, so a push fails with a message that says why.
const NO_PUSH: &str = "covey-sandboxes-cannot-push://";

/// Facts about the file system of covey's home, which may not be that of the user's checkout.
pub(crate) const SANDBOX_SETTINGS: [&str; 2] = ["core.filemode=true", "core.symlinks=true"];

#[derive(Clone, Default)]
pub(crate) struct Config(pub BString);

impl Config {
    /// The user's configuration, then what must differ outside their checkout.
    pub fn over(settings: &Settings, format: ObjectFormat, repository: &Path) -> Self {
        let mut config = Self::default();
        for file in &settings.files {
            config.set("include.path", file.as_os_str().as_bytes());
        }
        config.declare_format(format);
        for key in [
            "core.bare",
            "core.fsmonitor",
            "core.ignoreStat",
            "core.sparseCheckout",
            "core.splitIndex",
            "core.untrackedCache",
            "index.sparse",
            "maintenance.auto",
        ] {
            config.set(key, "false");
        }
        config.set("gc.auto", "0");
        // Large files come from the user's clone, and new ones go there, so the result branch is whole.
        let lfs = settings.get("lfs.storage").map_or(Path::new("lfs"), |path| crate::command::as_path(path));
        config.set("lfs.storage", repository.join(lfs).as_os_str().as_bytes());
        config.set("lfs.skipDownloadErrors", "true");
        for (remote, _) in settings.remotes("url") {
            config.set(&format!("remote.{remote}.pushurl"), NO_PUSH);
        }
        // A push URL cannot be unset, only rewritten.
        for (_, url) in settings.remotes("pushurl") {
            config.set(&format!("url.{NO_PUSH}.insteadOf"), url);
        }
        config
    }

    pub fn declare_format(&mut self, format: ObjectFormat) {
        self.set("core.repositoryFormatVersion", if format == ObjectFormat::Sha1 { "0" } else { "1" });
        if format != ObjectFormat::Sha1 {
            self.set("extensions.objectFormat", format.str());
        }
    }

    pub fn set(&mut self, key: &str, value: impl AsRef<[u8]>) {
        let (section, name) = key.rsplit_once('.').expect("a key has a section");
        let header = match section.split_once('.') {
            Some((section, subsection)) => bstr::concat([section.as_bytes(), b" ", &quoted(subsection.as_bytes())]),
            None => section.into(),
        };
        self.0.push_str(bstr::concat([
            b"[",
            &*header,
            b"]\n\t",
            name.as_bytes(),
            b" = ",
            &quoted(value.as_ref()),
            b"\n",
        ]));
    }
}

/// As git reads quoted text, in configuration and in lists of object folders.
pub(crate) fn quoted(text: &[u8]) -> Vec<u8> {
    [b"\"", &*text.replace("\\", "\\\\").replace("\"", "\\\"").replace("\n", "\\n"), b"\""].concat()
}

/// Creates a folder in one move, so that processes racing to make it never see half of it.
pub(crate) fn create_once<E: From<Error>>(path: &Path, fill: impl FnOnce(&Path) -> Result<(), E>) -> Result<(), E> {
    if path.exists() {
        return Ok(());
    }
    let parent = path.parent().expect("inside covey's home");
    let draft = files::create_dir(parent).and_then(|()| tempfile::tempdir_in(parent).at(parent)).map_err(Error::Io)?;
    fill(draft.path())?;
    match fs::rename(draft.path(), path) {
        Err(_) if path.exists() => Ok(()),
        other => Ok(other.at(path).map_err(Error::Io)?),
    }
}

/// The git directory of covey's own calls. No child is told of it.
pub(crate) fn create_tools(path: &Path, config: &Config, repository: &Path) -> Result<()> {
    create_once(path, |draft| {
        files::create_dir(&draft.join("refs"))?;
        files::write_durably(&draft.join("HEAD"), format!("ref: {BRANCH}\n"))?;
        files::write_durably(&draft.join("config"), &config.0)?;
        for shared in ["info", "shallow"] {
            symlink(repository.join(shared), draft.join(shared)).at(draft)?;
        }
        Ok(())
    })
}

/// Leaves a sandbox's `.git` as new, but for an index: with no commit, stash, hook or setting of its last user.
pub(crate) fn renew_private(project: &Project, tree: &Path, head: &CommitId) -> Result<()> {
    let mut config = project.config.clone();
    for (key, value) in SANDBOX_SETTINGS.iter().filter_map(|setting| setting.split_once('=')) {
        config.set(key, value);
    }
    if project.settings.get("core.worktree").is_some() {
        config.set("core.worktree", tree.as_os_str().as_bytes());
    }
    // The user's repository may be read-only here. Git LFS finds their files through the alternates.
    config.set("lfs.storage", "lfs");
    // Its commits are thrown away, and nobody is there to unlock a key.
    config.set("commit.gpgSign", "false");
    config.set("tag.gpgSign", "false");
    config.set("user.name", &project.identity.0);
    config.set("user.email", &project.identity.1);
    let objects = [project.objects(), project.location.repository.join("objects")];
    let alternates = objects.map(|folder| [quoted(folder.as_os_str().as_bytes()), b"\n".into()].concat());
    let mut contents = vec![
        ("config", config.0.into()),
        ("HEAD", format!("ref: {BRANCH}\n").into()),
        // Tags come along because builds take their version from `git describe`.
        ("packed-refs", [format!("{head} {BRANCH}\n").as_bytes(), &project.tags].concat()),
        ("objects/info/alternates", alternates.concat()),
    ];
    for carried in ["info/exclude", "info/attributes", "shallow"] {
        contents.extend(if_present(fs::read(project.location.repository.join(carried)))?.map(|text| (carried, text)));
    }
    Ok(layout::restore(&tree.join(".git"), 0o777, &["objects", "objects/info", "refs", "info"], &contents)?)
}
