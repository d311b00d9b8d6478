//! The importer. It owns the memory store's one writer, and is fed by its readers.
//!
//! A source's checkpoint commits with the records before it, so it can be killed at any line and run again.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use covey_conversation::redact::Redactor;
use covey_conversation::{ConversationId, Key, Passage};
use covey_memory::{Intake, Memory, Placement, Reader, Result};
use covey_process::{beacon, files};
use covey_transcripts::{Batch, Failure, Source};
use serde::Serialize;

use super::readers::{self, Report, Task};
use super::{projects, settle};
use crate::faults;
use crate::home::Home;

const ACTOR: &str = "importer";
const NICENESS: i32 = 10;
/// Text in one transaction: what a kill can cost, and how long its sync can keep the disk from the queue's.
const TRANSACTION_BYTES: usize = 8 << 20;

#[derive(Default, Serialize, schemars::JsonSchema)]
pub struct Imported {
    /// Those that got new messages.
    pub conversations: usize,
    pub messages_added: u64,
    pub skipped_lines: u64,
    /// The files that those lines are in.
    pub damaged: Vec<String>,
    pub failed: Vec<Failure>,
    pub files_found: usize,
    /// Those that had changed.
    pub files_read: usize,
    pub dry_run: bool,
}

pub enum Progress {
    /// Another process is writing to the store.
    Waiting,
    /// In bytes, of the sources that changed.
    Reading { done: u64, total: u64 },
    /// In summaries.
    Summarising { done: u64, total: u64 },
    /// A signal has come, and the summaries in flight are being waited for.
    Draining,
}

pub struct Importer<'a> {
    home: &'a Home,
    on_progress: &'a dyn Fn(Progress),
    /// Told of each folder before its project is looked up.
    on_folder: &'a dyn Fn(&Path),
    placements: HashMap<Option<String>, Placement>,
    grown: HashSet<ConversationId>,
    /// In a dry run, the messages that would have been stored.
    rehearsed: HashSet<Key>,
    /// The size of the sources that are done, and of all.
    done: u64,
    total: u64,
    imported: Imported,
}

/// If a worker is alive, gives way for good, so that jobs start as if this process were not there. A lower priority is
/// not enough: a job's processes start later when no core is idle, whatever runs on them.
pub fn give_way_to_workers(home: &Home) {
    if files::children(&home.beacons()).unwrap_or_default().iter().any(|path| beacon::is_alive(path)) {
        // Failing at these costs only some latency.
        let _ = (rustix::process::nice(NICENESS), covey_process::leave_a_core_free());
    }
}

/// The sources that are not as they were when last read.
pub fn changed(store: &Reader, sources: Vec<Source>) -> Result<Vec<Source>> {
    let are_current = store.are_current(sources.iter().map(|source| (source.path.as_path(), source.stamp.as_str())))?;
    Ok(sources
        .into_iter()
        .zip(are_current)
        .filter_map(|(source, is_current)| (!is_current).then_some(source))
        .collect())
}

impl<'a> Importer<'a> {
    /// Adds its counts to `imported`, which says whether this is a dry run.
    pub fn new(
        home: &'a Home,
        imported: Imported,
        on_progress: &'a dyn Fn(Progress),
        on_folder: &'a dyn Fn(&Path),
    ) -> Self {
        let (placements, grown, rehearsed) = Default::default();
        Self { home, on_progress, on_folder, placements, grown, rehearsed, done: 0, total: 0, imported }
    }

    pub fn run(mut self, memory: &mut Memory, mut sources: Vec<Source>, redactor: &Redactor) -> Result<Imported> {
        sources.sort_by(|one, other| (one.born, &one.path).cmp(&(other.born, &other.path)));
        let tasks: Vec<Task> = memory.read(|store| {
            let task = |source: Source| Ok(Task { checkpoint: store.checkpoint(&source.path)?, source });
            changed(store, sources)?.into_iter().map(task).collect::<Result<_>>()
        })?;
        (self.imported.files_read, self.total) = (tasks.len(), tasks.iter().map(|task| task.source.size).sum());

        std::thread::scope(|scope| {
            let mut reports = readers::start(scope, &tasks, redactor).peekable();
            if self.imported.dry_run {
                return memory
                    .read(|store| reports.try_for_each(|(source, report)| self.rehearse(store, source, report)));
            }
            while reports.peek().is_some() {
                memory.write(|store| {
                    store.take_in(|intake| {
                        let mut weight = 0;
                        while let Some((source, report)) =
                            (weight < TRANSACTION_BYTES).then(|| reports.next()).flatten()
                        {
                            let Some((batch, terms)) = self.receive(source, report) else { continue };
                            self.keep(intake, source, &batch, terms)?;
                            weight += batch.weight();
                            let stamp = batch.is_last.then_some(source.stamp.as_str());
                            store.save_checkpoint(&source.path, stamp, &batch.checkpoint)?;
                            faults::transition(ACTOR);
                        }
                        Ok(())
                    })
                })?;
                faults::transition(ACTOR);
            }
            memory.write(settle::settle)
        })?;
        Ok(Imported { conversations: self.grown.len(), ..self.imported })
    }

    fn receive(&mut self, source: &Source, report: Report) -> Option<(Batch, Vec<Vec<String>>)> {
        let (position, read) = match report {
            Report::Read(batch, terms) => {
                self.imported.skipped_lines += batch.skipped_lines;
                let path = (batch.skipped_lines > 0).then(|| source.path.display().to_string());
                self.imported.damaged.extend(path);
                self.imported.damaged.dedup();
                (Some(batch.position).filter(|_| !batch.is_last), Some((batch, terms)))
            }
            Report::Failed(error) => {
                self.imported.failed.push(Failure::new(&source.path, error));
                (None, None)
            }
        };
        self.done += if position.is_none() { source.size } else { 0 };
        (self.on_progress)(Progress::Reading { done: self.done + position.unwrap_or(0), total: self.total });
        read
    }

    fn keep(&mut self, intake: &mut Intake, source: &Source, batch: &Batch, terms: Vec<Vec<String>>) -> Result<()> {
        for (passage, terms) in batch.passages.iter().zip(terms) {
            let folder = &passage.origin.cwd;
            if self.is_a_summarisers(passage) {
                continue;
            }
            let place =
                || projects::place(self.home, folder.as_deref().map(Path::new).inspect(|it| (self.on_folder)(it)));
            let placement = self.placements.entry(folder.clone()).or_insert_with(place);
            let added = intake.add((source.host, &source.path), placement, passage, terms)?;
            self.count(source, passage, added);
        }
        Ok(())
    }

    /// Its text is other conversations', so importing it would compact them again and again.
    fn is_a_summarisers(&self, passage: &Passage) -> bool {
        passage.origin.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(self.home.summarising()))
    }

    fn rehearse(&mut self, store: &Reader, source: &Source, report: Report) -> Result<()> {
        for passage in self.receive(source, report).iter().flat_map(|(batch, _)| &batch.passages) {
            if self.is_a_summarisers(passage) {
                continue;
            }
            let mut added = 0;
            for (key, _) in &passage.messages {
                added += u64::from(store.holder_of(*key)?.is_none() && self.rehearsed.insert(*key));
            }
            self.count(source, passage, added);
        }
        Ok(())
    }

    fn count(&mut self, source: &Source, passage: &Passage, added: u64) {
        self.imported.messages_added += added;
        self.grown.extend((added > 0).then(|| ConversationId::of(source.host, &passage.origin.session)));
    }
}
