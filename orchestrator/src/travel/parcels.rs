//! Files to and from the store, by the hash of their content.

use std::fs::File;
use std::io::{self, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};

use covey_actors::artifacts;
use covey_pipelines::ids::{BlobId, RunId};
use covey_pipelines::pipeline::plan::Artifact;
use covey_pipelines::units::Timestamp;
use covey_process::Hashing;
use covey_process::files::{self, AtPath};
use covey_queue::{CHUNK, Parcel, Writer};
use serde::Serialize;
use serde::de::DeserializeOwned;
use tempfile::NamedTempFile;

use super::Courier;
use crate::{Error, ErrorKind, Result};

pub(super) fn blob_of(file: &NamedTempFile) -> io::Result<BlobId> {
    Ok(BlobId::new(artifacts::describe(Path::new(""), file.path(), &mut io::sink())?.sha256))
}

/// For a blob that goes by its hash alone.
pub(super) fn plain(blob: BlobId) -> Parcel {
    Parcel { name: blob.to_string(), blob, follows: None }
}

/// In a transaction of the caller's. The file is read only if the store lacks its content.
pub(super) fn send_in(store: &Writer, run: &RunId, parcel: &Parcel, path: &Path) -> Result<()> {
    if store.add_parcel(run, parcel, crate::now())? { Ok(()) } else { add_blob(store, &parcel.blob, path) }
}

fn add_blob(store: &Writer, id: &BlobId, path: &Path) -> Result<()> {
    let file = File::open(path).at(path)?;
    add_content(store, id, file.metadata()?.len(), file)
}

/// Content that turns out to have another hash fails the transaction, or it would take the place of the right one.
pub(super) fn add_content(store: &Writer, id: &BlobId, size: u64, content: impl Read) -> Result<()> {
    let (mut chunk, mut content) = (Vec::new(), Hashing::new(content));
    store.add_blob(id, size)?;
    for ordinal in 0.. {
        chunk.clear();
        if content.by_ref().take(CHUNK as u64).read_to_end(&mut chunk)? == 0 {
            break;
        }
        store.add_blob_chunk(id, ordinal, &chunk)?;
    }
    match content.id() == *id {
        true => Ok(()),
        false => Err(Error::new(ErrorKind::Failed, format!("this machine's copy of {id} is damaged"))
            .hint("if it is a file in Git LFS, `git lfs fsck` finds it")),
    }
}

impl Courier {
    /// In the home, since a pack can be larger than a temporary folder.
    pub(super) fn draft(&self) -> io::Result<NamedTempFile> {
        let folder = self.home.artifacts();
        files::create_dir(&folder).and_then(|()| NamedTempFile::new_in(&folder).at(&folder))
    }

    /// All or none. A file is read only if the store lacks its content.
    pub(super) fn send(&self, run: &RunId, mut parcels: Vec<(Parcel, &Path)>) -> Result<()> {
        // In one order everywhere, so that no two senders wait for each other.
        parcels.sort_by(|one, other| one.0.blob.cmp(&other.0.blob));
        self.write(&self.for_parcels, |store| {
            parcels.iter().try_for_each(|(parcel, path)| send_in(store, run, parcel, path))
        })
    }

    /// Keeps blobs for one more run. Says whether they were all still there.
    pub(super) fn hold(&self, run: &RunId, mut blobs: Vec<&BlobId>) -> Result<bool> {
        blobs.sort();
        let hold = |store: &Writer, blob: &BlobId| {
            store.add_parcel(run, &plain(blob.clone()), crate::now())?.then_some(()).ok_or_else(|| missing(blob))
        };
        match self.write(&self.for_parcels, |store| blobs.iter().try_for_each(|blob| hold(store, blob))) {
            Err(error) if error.kind == ErrorKind::NotFound => Ok(false),
            held => held.map(|()| true),
        }
    }

    /// As JSON, under each of these names.
    pub(super) fn send_document(&self, run: &RunId, names: Vec<String>, document: &impl Serialize) -> Result<BlobId> {
        let mut draft = self.draft()?;
        draft.write_all(&serde_json::to_vec(document).map_err(io::Error::from)?)?;
        let blob = blob_of(&draft)?;
        let parcel = |name| (Parcel { name, blob: blob.clone(), follows: None }, draft.path());
        self.send(run, names.into_iter().map(parcel).collect())?;
        Ok(blob)
    }

    pub(super) fn document<T: DeserializeOwned>(&self, id: &BlobId) -> Result<T> {
        Ok(serde_json::from_reader(BufReader::new(self.fetch(id)?)).map_err(io::Error::from)?)
    }

    /// Unless it succeeds, what it has written must not be used.
    pub(super) fn copy(&self, id: &BlobId, out: &mut dyn Write) -> Result<()> {
        let size = self.read(&self.for_parcels, |store| store.blob_size(id))?.ok_or_else(|| missing(id))?;
        let mut out = Hashing::new(out);
        for ordinal in 0..size.div_ceil(CHUNK as u64) as u32 {
            let chunk = self.read(&self.for_parcels, |store| store.blob_chunk(id, ordinal))?;
            out.write_all(&chunk.ok_or_else(|| missing(id))?)?;
        }
        if out.id() != *id {
            let message = format!("the store's copy of {id} is damaged");
            return Err(Error::new(ErrorKind::Unavailable, message).hint("restore the database from a backup"));
        }
        Ok(())
    }

    /// A copy that is known to be whole, to be read from its start.
    pub(super) fn fetch(&self, id: &BlobId) -> Result<NamedTempFile> {
        let mut copy = self.draft()?;
        self.copy(id, &mut copy)?;
        copy.rewind()?;
        Ok(copy)
    }

    /// Sees that the home has it among its artifacts, which `gc` keeps for as long as they are used.
    pub(super) fn receive_blob(&self, id: &BlobId) -> Result<PathBuf> {
        let path = self.home.artifacts().join(id.as_str());
        if File::open(&path).and_then(|file| file.set_modified(std::time::SystemTime::now())).is_err() {
            let copy = self.fetch(id)?;
            copy.as_file().sync_all()?;
            copy.persist(&path).at(&path)?;
        }
        Ok(path)
    }

    /// For a run that has been deleted.
    pub fn release(&self, run: &RunId) -> Result<()> {
        self.write(&self.for_parcels, |store| Ok(store.remove_parcels(run)?))
    }

    /// Removes the blobs that no run needs, and returns their size. What was sent for a run that is not stored
    /// counts as needed unless it is from `before`.
    pub fn remove_unused(&self, before: Timestamp) -> Result<u64> {
        for run in self.read(&self.for_parcels, |store| store.senders_not_stored(before))? {
            self.release(&run)?;
        }
        self.write(&self.for_parcels, |store| Ok(store.remove_unheld_blobs()?))
    }

    pub fn send_artifacts(&self, run: &RunId, all: &[&Artifact]) -> Result<()> {
        if all.is_empty() {
            return Ok(());
        }
        let paths: Vec<_> = all.iter().map(|artifact| self.home.artifacts().join(&artifact.sha256)).collect();
        let parcels = all.iter().map(|artifact| plain(BlobId::new(&artifact.sha256)));
        self.send(run, parcels.zip(paths.iter().map(AsRef::as_ref)).collect())
    }

    /// Sees that the home has its content.
    pub fn receive_artifact(&self, artifact: &Artifact) -> Result<()> {
        self.receive_blob(&BlobId::new(&artifact.sha256)).map(drop).map_err(|error| match error.kind {
            ErrorKind::NotFound => Error::not_found(
                format!("the artifact {} is neither on this machine nor in the store", artifact.path),
                "a run that could use only one machine keeps its artifacts there",
            ),
            _ => error,
        })
    }
}

fn missing(id: &BlobId) -> Error {
    Error::not_found(format!("the store no longer holds {id}"), "its run may have been removed by `covey gc`")
}
