//! A named pipe that a process holds open for as long as it lives.
//!
//! It is that process's proof of life, its doorbell and its death notice at once: the kernel refuses
//! a writer when no reader is left. No pid is stored, so none can be mistaken for another's.

use std::fs::{File, OpenOptions};
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use nix::libc::O_NONBLOCK;
use nix::sys::stat::Mode;
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;

use crate::files::AtPath;

pub struct Beacon(File);

impl Beacon {
    pub fn create(path: &Path) -> io::Result<Self> {
        nix::unistd::mkfifo(path, Mode::S_IRUSR | Mode::S_IWUSR).at(path)?;
        Self::open(path)
    }

    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        // Also a writer, so that the pipe never reads as closed between two callers.
        OpenOptions::new().read(true).write(true).custom_flags(O_NONBLOCK).open(path).map(Self).at(path)
    }

    /// Takes all that was sent since the last call, without waiting.
    pub(crate) fn drain(&self) -> Vec<u8> {
        let mut messages = Vec::new();
        // It ends with `WouldBlock`, and keeps what it read until then.
        let _ = (&self.0).read_to_end(&mut messages);
        messages
    }

    pub fn listen(self) -> io::Result<Listener> {
        pipe::Receiver::from_file(self.0).map(Listener)
    }
}

impl AsFd for Beacon {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

pub struct Listener(pipe::Receiver);

impl Listener {
    /// Waits for the bell. Rings that came close together count as one.
    pub async fn rung(&mut self) -> io::Result<()> {
        self.0.read(&mut [0; 4096]).await.map(drop)
    }
}

fn connect(path: &Path) -> io::Result<Option<File>> {
    match OpenOptions::new().write(true).custom_flags(O_NONBLOCK).open(path) {
        Err(error) if error.raw_os_error() == Some(nix::libc::ENXIO) => Ok(None),
        other => crate::files::if_present(other),
    }
}

/// If that cannot be told, as when descriptors run out, the holder counts as alive.
pub fn is_alive(path: &Path) -> bool {
    !matches!(connect(path), Ok(None))
}

/// Sends one line, if anyone is there. A full pipe drops it: its holder has plenty to wake it.
pub fn ring(path: &Path, message: &[u8]) {
    if let Ok(Some(mut pipe)) = connect(path) {
        let _ = pipe.write(&[message, b"\n"].concat());
    }
}

/// Returns once the holder is gone.
pub async fn closed(path: &Path) -> io::Result<()> {
    let Some(pipe) = connect(path)? else { return Ok(()) };
    crate::platform::readers_gone(pipe, path).await
}
