//! Naming content by its SHA-256 as it passes.

use std::io::{self, Read, Write};

use covey_pipelines::ids::BlobId;
use sha2::{Digest, Sha256};

/// A reader or a writer that hashes all that goes through it.
pub struct Hashing<T>(T, Sha256);

impl<T> Hashing<T> {
    pub fn new(stream: T) -> Self {
        Self(stream, Sha256::new())
    }

    pub fn id(self) -> BlobId {
        BlobId::new(hex::encode(self.1.finalize()))
    }
}

impl<T: Read> Read for Hashing<T> {
    fn read(&mut self, bytes: &mut [u8]) -> io::Result<usize> {
        self.0.read(bytes).inspect(|read| self.1.update(&bytes[..*read]))
    }
}

impl<T: Write> Write for Hashing<T> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).inspect(|written| self.1.update(&bytes[..*written]))
    }

    fn flush(&mut self) -> io::Result<()> {
        self.0.flush()
    }
}
