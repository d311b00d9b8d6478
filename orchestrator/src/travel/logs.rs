//! Logs to the store, in pieces as they grow and by their hash once they have ended, and from it for other machines.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

use covey_actors::home::Home;
use covey_pipelines::ids::{MachineId, RunId};
use covey_process::Hashing;
use covey_process::files::if_present;
use covey_process::log::Log;
use covey_queue::{CHUNK, EndedLog, LogKey, Writer};

use super::Courier;
use super::parcels::add_content;
use crate::Result;

const LARGEST_PIECE: usize = 256 * 1024;
const PIECES_AT_ONCE: u32 = 32;

/// The part of a log that a reader needs. What comes before it may be left out.
#[derive(Clone, Copy, Debug)]
pub enum Stretch {
    From(u64),
    /// From this many bytes before an offset, or before the end if that comes first.
    Before {
        offset: u64,
        bytes: u64,
    },
    LastLines(u64),
}

/// A log that a step on this machine may write.
pub(crate) struct Outgoing {
    path: PathBuf,
    /// The file that was sent from, and how far. While it is held open, no new log can be mistaken for it.
    sent: Option<(File, u64)>,
}

/// What a log has that the store has not.
struct News {
    file: File,
    log: Log,
    from: u64,
}

/// A log that will not grow.
struct Whole {
    /// All that the cap has left of it.
    content: File,
    ended: EndedLog,
    end: u64,
}

/// The same on every machine.
fn name_of<'a>(home: &Home, run: &RunId, path: &'a Path) -> &'a str {
    let name = path.strip_prefix(home.run(run).root()).ok().map(Path::as_os_str).or(path.file_name());
    name.and_then(|name| name.to_str()).expect("covey names its logs")
}

impl Outgoing {
    pub fn new(path: PathBuf) -> Self {
        Self { path, sent: None }
    }

    pub fn exists(&self) -> bool {
        self.path.exists()
    }

    fn news(&self) -> io::Result<Option<News>> {
        let Some(file) = if_present(File::open(&self.path))? else { return Ok(None) };
        let log = Log::open(&self.path)?;
        let from = match &self.sent {
            Some((earlier, end)) if earlier.metadata()?.ino() == file.metadata()?.ino() => *end,
            _ => 0,
        };
        Ok((from < log.end()).then_some(News { file, log, from }))
    }

    /// All of it, in a transaction of the caller's.
    pub fn send_in(self, store: &Writer, home: &Home, run: &RunId, tries: u32) -> Result<()> {
        let key = LogKey { run, name: name_of(home, run, &self.path), tries };
        Whole::of(&self.path)?.map_or(Ok(()), |whole| whole.add(store, key, &home.machine()))
    }
}

impl Whole {
    /// `None` for a log that is empty.
    fn of(path: &Path) -> io::Result<Option<Self>> {
        let log = Log::open(path)?;
        if log.end() == 0 {
            return Ok(None);
        }
        let mut content = tempfile::tempfile_in(path.parent().unwrap_or(path))?;
        let mut copy = Hashing::new(&mut content);
        for piece in log.pieces(0, LARGEST_PIECE) {
            copy.write_all(&piece?.1)?;
        }
        let blob = copy.id();
        let (end, cut_start) = (log.end(), log.cut().map_or(0, |cut| cut.start));
        let cut = cut_start..cut_start + end - content.stream_position()?;
        Ok(Some(Self { content, ended: EndedLog { blob, cut }, end }))
    }

    fn add(&self, store: &Writer, key: LogKey, machine: &MachineId) -> Result<()> {
        if store.end_log(key, machine, &self.ended, self.end)? {
            return Ok(());
        }
        (&self.content).rewind()?;
        add_content(store, &self.ended.blob, self.content.metadata()?.len(), &self.content)
    }
}

impl News {
    fn add(&self, store: &Writer, key: LogKey, machine: &MachineId) -> Result<()> {
        // What an earlier worker sent, or a commit that seemed to fail.
        store.remove_log_pieces(key, self.from..u64::MAX)?;
        self.log.cut().map(|cut| store.remove_log_pieces(key, cut)).transpose()?;
        for piece in self.log.pieces(self.from, LARGEST_PIECE) {
            let (start, bytes) = piece?;
            store.add_log_piece(key, machine, start, &bytes)?;
        }
        Ok(())
    }
}

impl Courier {
    /// A log with nothing new costs the store nothing.
    pub fn send_log(&self, run: &RunId, tries: u32, log: &mut Outgoing) -> Result<()> {
        if let Some(news) = log.news()? {
            let key = LogKey { run, name: name_of(&self.home, run, &log.path), tries };
            self.write(&self.for_logs, |store| news.add(store, key, &self.machine))?;
            log.sent = Some((news.file, news.log.end()));
        }
        Ok(())
    }

    /// For a log that has ended. Its pieces go.
    pub fn end_log(&self, run: &RunId, tries: u32, log: Outgoing) -> Result<()> {
        let key = LogKey { run, name: name_of(&self.home, run, &log.path), tries };
        let send = |whole: Whole| self.write(&self.for_logs, |store| whole.add(store, key, &self.machine));
        Whole::of(&log.path)?.map_or(Ok(()), send)
    }

    /// Puts into `log` what one that has ended holds from an offset on. All of it is checked.
    fn read_ended(&self, EndedLog { blob, cut }: &EndedLog, from: u64, end: u64, log: &mut Log) -> Result<()> {
        let content = match end - (cut.end - cut.start) > CHUNK as u64 {
            // A view that shows its last lines asks for it again and again.
            true => File::open(self.receive_blob(blob)?)?,
            false => {
                let mut copy = tempfile::tempfile()?;
                self.copy(blob, &mut copy).map(|()| copy)?
            }
        };
        for (stretch, dropped) in [(cut.end..end, cut.end - cut.start), (0..cut.start, 0)] {
            let (first, mut upto) = (stretch.start.max(from), stretch.end);
            while upto > first {
                let start = upto.saturating_sub(LARGEST_PIECE as u64).max(first);
                let mut bytes = vec![0; (upto - start) as usize];
                content.read_exact_at(&mut bytes, start - dropped)?;
                log.prepend(start, &bytes)?;
                upto = start;
            }
        }
        Ok(())
    }

    /// The log that would be at `path` if its step had run here.
    pub fn open_log(&self, run: &RunId, path: &Path, wanted: Stretch) -> Result<Log> {
        let name = name_of(&self.home, run, path);
        let copy = self.read(&self.for_logs, |store| store.log_copy(run, name))?;
        let Some(copy) = copy.filter(|copy| copy.machine != self.machine || !path.exists()) else {
            return Ok(Log::open(path)?);
        };
        let (from, mut lines_left) = match wanted {
            Stretch::From(offset) => (offset, u64::MAX),
            Stretch::Before { offset, bytes } => (offset.min(copy.end).saturating_sub(bytes), u64::MAX),
            // The newline that ends the last line starts none.
            Stretch::LastLines(lines) => (0, lines.saturating_add(1)),
        };
        let (key, mut log, mut upto) = (LogKey { run, name, tries: copy.tries }, Log::default(), copy.end);
        log.prepend(upto, b"")?;
        if let Some(ended) = copy.ended.as_ref().filter(|_| from < copy.end) {
            return self.read_ended(ended, from, copy.end, &mut log).map(|()| log);
        }
        while upto > from && lines_left > 0 {
            let pieces = self.read(&self.for_logs, |store| store.log_pieces(key, from..upto, PIECES_AT_ONCE))?;
            if pieces.is_empty()
                && self.read(&self.for_logs, |store| store.log_copy(run, name))?.as_ref() != Some(&copy)
            {
                // It has ended meanwhile.
                return self.open_log(run, path, wanted);
            }
            upto = pieces.last().map_or(from, |(start, _)| *start);
            for (start, bytes) in pieces {
                lines_left = lines_left.saturating_sub(bytes.iter().filter(|byte| **byte == b'\n').count() as u64);
                log.prepend(start, &bytes)?;
            }
        }
        Ok(log)
    }
}
