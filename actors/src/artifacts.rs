//! Files by the hash of their content: the artifacts of steps, and the inputs that decide their reuse.

use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use covey_pipelines::pipeline::plan::{Artifact, FileKind};
use covey_pipelines::swarm::globs::Globs;
use covey_process::Hashing;
use covey_process::files::{self, AtPath};
use sha2::{Digest, Sha256};

use crate::home::Home;

pub fn sha256(bytes: &[u8]) -> String {
    format!("{:x}", Sha256::digest(bytes))
}

/// The files under `folder` that match, relative to it and sorted. Git's files and covey's never do.
pub fn matching(home: &Home, folder: &Path, globs: &Globs) -> io::Result<Vec<PathBuf>> {
    let (mut found, mut unvisited) = (Vec::new(), vec![PathBuf::new()]);
    while let Some(within) = unvisited.pop().filter(|_| !globs.is_empty()) {
        for entry in fs::read_dir(folder.join(&within)).at(&folder.join(&within))? {
            let (entry, kind) = entry.and_then(|entry| entry.file_type().map(|kind| (entry, kind)))?;
            let path = within.join(entry.file_name());
            if kind.is_dir() {
                let is_searched =
                    entry.file_name() != ".git" && entry.path() != home.root() && globs.may_match_within(&path);
                unvisited.extend(is_searched.then_some(path));
            } else if (kind.is_file() || kind.is_symlink()) && globs.matches(&path, false) {
                found.push(path);
            }
        }
    }
    found.sort();
    Ok(found)
}

/// Hashes a file as it is copied to `copy`, so that the two cannot differ. A link's content is its target.
pub fn describe(root: &Path, path: &Path, copy: &mut dyn Write) -> io::Result<Artifact> {
    let (file, mut copy) = (root.join(path), Hashing::new(copy));
    let found = file.symlink_metadata().at(&file)?;
    let (kind, size) = match found.is_symlink() {
        true => (FileKind::Link, io::copy(&mut file.read_link()?.as_os_str().as_bytes(), &mut copy)),
        false if found.permissions().mode() & 0o100 == 0 => {
            (FileKind::File, io::copy(&mut File::open(&file).at(&file)?, &mut copy))
        }
        false => (FileKind::Executable, io::copy(&mut File::open(&file).at(&file)?, &mut copy)),
    };
    let path = path.to_str().ok_or_else(|| io::Error::other("its name is not UTF-8")).at(&file)?.to_owned();
    Ok(Artifact { path, size: size.at(&file)?, sha256: copy.id().to_string(), kind })
}

pub fn store(home: &Home, root: &Path, path: &Path) -> io::Result<Artifact> {
    files::create_dir(&home.artifacts())?;
    let mut draft = tempfile::NamedTempFile::new_in(home.artifacts()).at(&home.artifacts())?;
    let artifact = describe(root, path, &mut draft)?;
    if !refresh(home, &artifact) {
        draft.as_file().sync_all()?;
        draft.persist(home.artifacts().join(&artifact.sha256)).at(&home.artifacts())?;
    }
    Ok(artifact)
}

/// Keeps content that came from another machine, and says whether it was the artifact's.
pub fn adopt(home: &Home, artifact: &Artifact, content: &mut dyn io::Read) -> io::Result<bool> {
    files::create_dir(&home.artifacts())?;
    let mut draft = tempfile::NamedTempFile::new_in(home.artifacts()).at(&home.artifacts())?;
    let mut content = Hashing::new(content);
    io::copy(&mut content, &mut draft)?;
    let is_right = content.id().as_str() == artifact.sha256;
    is_right.then(|| draft.persist(home.artifacts().join(&artifact.sha256)).at(&home.artifacts())).transpose()?;
    Ok(is_right)
}

pub fn open(home: &Home, artifact: &Artifact) -> io::Result<File> {
    let kept = home.artifacts().join(&artifact.sha256);
    File::open(&kept).at(&kept)
}

/// Says whether its content is still kept, and if so starts its retention anew.
pub fn refresh(home: &Home, artifact: &Artifact) -> bool {
    let file = File::open(home.artifacts().join(&artifact.sha256));
    file.and_then(|file| file.set_modified(std::time::SystemTime::now())).is_ok()
}

/// Writes it under `root`. A file that already has its content is left alone, and so keeps its time.
pub fn restore(home: &Home, root: &Path, artifact: &Artifact) -> io::Result<()> {
    let (path, kept) = (Path::new(&artifact.path), home.artifacts().join(&artifact.sha256));
    if describe(root, path, &mut io::sink()).is_ok_and(|there| there == *artifact) {
        return Ok(());
    }
    let target = root.join(path);
    fs::create_dir_all(target.parent().unwrap_or(root)).at(&target)?;
    files::if_present(fs::remove_file(&target)).at(&target)?;
    if artifact.kind == FileKind::Link {
        return std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(&fs::read(&kept).at(&kept)?), &target)
            .at(&target);
    }
    let mode = if artifact.kind == FileKind::Executable { 0o777 } else { 0o666 };
    let mut options = fs::OpenOptions::new();
    let mut file = std::os::unix::fs::OpenOptionsExt::mode(options.write(true).create_new(true), mode)
        .open(&target)
        .at(&target)?;
    io::copy(&mut File::open(&kept).at(&kept)?, &mut file).map(drop).at(&target)
}

/// The owners of the first two artifacts that have one path and different contents, and the later artifact.
pub fn clash<'a, T: Copy>(artifacts: impl Iterator<Item = (T, &'a Artifact)>) -> Option<(T, T, &'a Artifact)> {
    let mut seen = std::collections::HashMap::new();
    artifacts.into_iter().find_map(|(owner, artifact)| {
        let (earlier, hash) = seen.insert(&artifact.path, (owner, &artifact.sha256))?;
        (*hash != artifact.sha256).then_some((earlier, owner, artifact))
    })
}
