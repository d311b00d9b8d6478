//! Reads and checks a file, and once each the files that its `pipeline` steps name.

use std::collections::HashMap;
use std::rc::Rc;

use crate::limits::{FILE_LEVELS, LARGEST_FILE, MIB};
use crate::link::link;
use crate::mistake::{Mistakes, Origin, Place};
use crate::model::{File, Word};
use crate::read::read_file;
use crate::{Load, Source};

pub struct Library<'a, 'b> {
    load: &'a mut Load<'b>,
    mistakes: &'a mut Mistakes,
    /// By path. `None` is a file whose mistakes left nothing to check.
    files: HashMap<String, Option<Rc<File>>>,
    /// The paths of the files that are being read, outermost first.
    open: Vec<String>,
}

impl<'a, 'b> Library<'a, 'b> {
    pub fn new(load: &'a mut Load<'b>, mistakes: &'a mut Mistakes) -> Self {
        Self { load, mistakes, files: HashMap::new(), open: Vec::new() }
    }

    pub fn open(&mut self, source: Source) -> Option<Rc<File>> {
        let path = source.path.clone();
        self.open.push(path.clone());
        let file = self.read(source).map(Rc::new);
        self.open.pop();
        self.files.insert(path, file.clone());
        file
    }

    fn read(&mut self, source: Source) -> Option<File> {
        if source.text.len() as u64 > LARGEST_FILE {
            let message = format!("the file is larger than the limit of {} MiB", LARGEST_FILE / MIB as u64);
            let origin = Origin::new(Source { text: String::new(), ..source });
            self.mistakes.about(&origin).hinted(Place::NOWHERE, message, "split it with `pipeline` steps");
            return None;
        }
        let origin = Rc::new(Origin::new(source));
        let mut file = read_file(&origin, self.mistakes)?;
        let mut called = HashMap::new();
        for call in file.steps.iter_mut().filter_map(|step| step.call.as_mut()) {
            match called.entry(call.path.text.clone()).or_insert_with(|| self.follow(&origin, &call.path)) {
                Ok(other) => call.file = other.clone(),
                Err(message) => self.mistakes.about(&origin).add(call.path.place, message),
            }
            file.levels = file.levels.max(call.file.as_ref().map_or(0, |other| other.levels) + 1);
        }
        link(&mut file, &mut self.mistakes.about(&origin));
        Some(file)
    }

    fn follow(&mut self, from: &Origin, path: &Word) -> Result<Option<Rc<File>>, String> {
        let source =
            (self.load)(&from.path, &path.text).map_err(|why| format!("cannot read `{}`: {why}", path.text))?;
        if let Some(first) = self.open.iter().position(|open| *open == source.path) {
            let cycle = self.open[first..].join(" -> ");
            return Err(format!("files run each other in a cycle: {cycle} -> {}", source.path));
        }
        let known = self.files.get(&source.path).cloned();
        if self.open.len() + known.iter().flatten().next().map_or(1, |file| file.levels) > FILE_LEVELS {
            return Err(format!("`pipeline` steps go past the limit of {FILE_LEVELS} levels of files"));
        }
        Ok(known.unwrap_or_else(|| self.open(source)))
    }
}
