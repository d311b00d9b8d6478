//! A file's top level.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use super::{Field, Reader};
use crate::keys;
use crate::limits::NODES;
use crate::mistake::{Mistakes, Origin, Place};
use crate::model::{File, Param, Step};
use crate::yaml::{self, Value};

const EXAMPLE: &str = "write `steps: {build: {run: make}}`";

pub fn read_file(origin: &Rc<Origin>, mistakes: &mut Mistakes) -> Option<File> {
    let mut reader = Reader { report: mistakes.about(origin), globs: HashMap::new() };
    let root = yaml::parse(&mut reader.report)?;
    let Value::Map(entries) = &root.value else {
        reader.report.hinted(root.place, "a pipeline must be a map with `steps`", EXAMPLE);
        return None;
    };
    let entries = entries.iter().filter(|entry| !entry.key.starts_with("x-") && !entry.key.starts_with('.'));
    let fields = reader.known(entries, keys::FILE);
    let stem = || Path::new(&origin.path).file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let name = fields.get("name").and_then(|field| reader.text(field)).unwrap_or_else(stem);
    let secrets = reader.words(fields.get("secrets"));
    secrets.iter().for_each(|secret| reader.check_variable(&secret.text, secret.place));
    let steps = reader.steps(fields.get("steps"), root.place)?;
    Some(File {
        origin: origin.clone(),
        name,
        params: reader.params(fields.get("params")),
        env: reader.assignments(fields.get("env"), Reader::check_variable),
        secrets,
        outputs: reader.assignments(fields.get("outputs"), Reader::check_name),
        index: steps.iter().enumerate().map(|(position, step)| (step.name.text.clone(), position)).collect(),
        steps,
        levels: 1,
        needs: Vec::new(),
        order: Vec::new(),
    })
}

impl Reader<'_> {
    fn params(&mut self, field: Option<Field>) -> BTreeMap<Rc<str>, Param> {
        let entries = field.and_then(|field| self.entries(field)).unwrap_or_default();
        let params = entries.iter().map(|entry| {
            self.check_name(&entry.key, entry.place);
            let default = (!entry.value.is_null()).then(|| self.scalar(Field::of(entry)));
            let default = default.map(|word| word.map_or_else(Rc::default, |word| word.text));
            (entry.key.clone(), Param { place: entry.place, default })
        });
        params.collect()
    }

    fn steps(&mut self, field: Option<Field>, root: Place) -> Option<Vec<Step>> {
        let place = field.map_or(root, |field| field.node.place);
        let Some(entries) = field.map_or(Some(&[][..]), |field| self.entries(field)) else { return Some(Vec::new()) };
        if entries.is_empty() {
            self.report.hinted(place, "the pipeline has no steps", EXAMPLE);
        }
        if let Some(entry) = entries.get(NODES) {
            self.report.add(entry.place, format!("the pipeline goes past the limit of {NODES} steps"));
            return None;
        }
        Some(entries.iter().map(|entry| self.step(entry)).collect())
    }
}
