//! YAML as a tree that knows its places. Scalars stay as typed, and an alias shares its anchor's nodes.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use granit_parser::{ErrorKind, Event, Marker, Parser, ScalarStyle, ScanError, Span, Tag};

use crate::limits::{ALIAS_BYTES, ALIAS_NODES, MIB, NESTING};
use crate::mistake::{Place, Report};

#[derive(Clone)]
pub struct Yaml {
    pub place: Place,
    pub value: Value,
}

#[derive(Clone)]
pub enum Value {
    Scalar { text: Rc<str>, plain: bool },
    List(Rc<[Yaml]>),
    Map(Rc<[Entry]>),
}

#[derive(Clone)]
pub struct Entry {
    pub key: Rc<str>,
    pub place: Place,
    pub value: Yaml,
}

impl Yaml {
    pub fn is_null(&self) -> bool {
        matches!(&self.value, Value::Scalar { text, plain: true } if matches!(&**text, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// About how much memory it takes once it is copied out.
    pub fn bytes(&self) -> usize {
        match &self.value {
            Value::Scalar { text, .. } => size_of::<String>() + text.len(),
            Value::List(items) => items.iter().map(Yaml::bytes).sum(),
            Value::Map(entries) => entries.iter().map(|entry| entry.key.len() + entry.value.bytes()).sum(),
        }
    }
}

/// A node's size with its aliases written out.
#[derive(Clone, Copy, Default)]
struct Weight {
    nodes: usize,
    bytes: usize,
    height: usize,
}

impl Weight {
    fn hold(&mut self, child: Weight) {
        self.nodes += child.nodes;
        self.bytes += child.bytes;
        self.height = self.height.max(child.height + 1);
    }
}

/// A list or a map whose end is still to come. A map's children are keys and values in turn.
struct Open {
    place: Place,
    anchor: usize,
    children: Vec<Yaml>,
    weight: Weight,
}

struct Builder<'a, 'b> {
    report: &'a mut Report<'b>,
    open: Vec<Open>,
    anchors: HashMap<usize, (Yaml, Weight)>,
    aliased: Weight,
    root: Option<Yaml>,
}

/// `None` if a mistake leaves nothing to check further.
pub fn parse(report: &mut Report) -> Option<Yaml> {
    let text = &report.origin.text;
    if let Some((before, _)) = text.split_once('\0') {
        let column = before.rsplit('\n').next().unwrap_or_default().chars().count() as u32 + 1;
        let place = Place { line: before.matches('\n').count() as u32 + 1, column };
        report.hinted(place, "the file holds a NUL character", "save it as UTF-8 text");
        return None;
    }
    let mut builder = Builder { report, open: vec![], anchors: HashMap::new(), aliased: Weight::default(), root: None };
    for event in Parser::new_from_str(text) {
        match event {
            Ok((Event::DocumentStart { .. }, span)) if builder.root.is_some() => {
                let hint = "keep one pipeline in each file, and join them with `pipeline` steps";
                builder.report.hinted(place_of(&span.start), "the file holds several YAML documents", hint);
                break;
            }
            Ok((event, span)) => builder.take(event, span)?,
            Err(error) => return builder.invalid(&error),
        }
    }
    let empty = || Yaml { place: Place::NOWHERE, value: Value::Map(Rc::new([])) };
    Some(builder.root.unwrap_or_else(empty))
}

fn place_of(marker: &Marker) -> Place {
    Place { line: marker.line() as u32, column: marker.col() as u32 + 1 }
}

impl Builder<'_, '_> {
    fn take(&mut self, event: Event, span: Span) -> Option<()> {
        let place = place_of(&span.start);
        self.refuse_tag(event.tag(), span.tag_start().map_or(place, |start| place_of(&start)));
        match event {
            Event::Scalar { value, style, anchor_id, .. } => {
                let plain = matches!(style, ScalarStyle::Plain { .. });
                // The parser spells a value that is left out as `~`, and places it at whatever follows.
                let absent = plain && value == "~" && span.slice(&self.report.origin.text) != Some("~");
                let key = self.open.last().and_then(|open| open.children.last()).filter(|_| absent);
                let place = key.map_or(place, |key| key.place);
                if value.contains('\0') {
                    self.report.hinted(place, "this value holds a NUL character", "no command can be given one");
                }
                let weight = Weight { nodes: 1, bytes: value.len(), height: 0 };
                let value = Value::Scalar { text: if absent { "" } else { &value }.into(), plain };
                self.put(Yaml { place, value }, weight, anchor_id);
            }
            Event::SequenceStart { anchor_id, .. } | Event::MappingStart { anchor_id, .. } => {
                if self.open.len() == NESTING {
                    return self.too_deep(place);
                }
                let weight = Weight { nodes: 1, bytes: 0, height: 1 };
                self.open.push(Open { place, anchor: anchor_id, children: Vec::new(), weight });
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Open { place, anchor, children, weight } = self.open.pop()?;
                let value = match event {
                    Event::SequenceEnd { .. } => Value::List(children.into()),
                    _ => Value::Map(self.entries(children).into()),
                };
                self.put(Yaml { place, value }, weight, anchor);
            }
            Event::Alias { anchor_id, .. } => self.alias(anchor_id, place)?,
            _ => {}
        }
        Some(())
    }

    fn refuse_tag(&mut self, tag: Option<&Tag>, place: Place) {
        if let Some(tag) = tag.filter(|tag| !tag.is_yaml_core_schema()) {
            let message = format!("YAML reads `{}` as a tag", tag.original());
            self.report.hinted(place, message, "put a value that starts with `!` in quotes");
        }
    }

    fn alias(&mut self, anchor: usize, place: Place) -> Option<()> {
        let Some((node, weight)) = self.anchors.get(&anchor).cloned() else {
            return self.stop(place, "this alias is inside its own anchor".into());
        };
        self.aliased.hold(weight);
        if self.aliased.nodes > ALIAS_NODES {
            return self.stop(place, format!("aliases expand past the limit of {ALIAS_NODES} YAML nodes"));
        }
        if self.aliased.bytes > ALIAS_BYTES {
            return self.stop(place, format!("aliases expand past the limit of {} MiB", ALIAS_BYTES / MIB));
        }
        if self.open.len() + weight.height > NESTING {
            return self.too_deep(place);
        }
        self.put(Yaml { place, ..node }, weight, 0);
        Some(())
    }

    fn put(&mut self, node: Yaml, weight: Weight, anchor: usize) {
        if anchor != 0 {
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        match self.open.last_mut() {
            Some(parent) => {
                parent.weight.hold(weight);
                parent.children.push(node);
            }
            None => self.root = Some(node),
        }
    }

    /// Without repeats, and with merged entries where their `<<` stood.
    fn entries(&mut self, children: Vec<Yaml>) -> Vec<Entry> {
        let mut entries = Vec::with_capacity(children.len() / 2);
        let mut seen: HashMap<Rc<str>, Place> = HashMap::with_capacity(children.len() / 2);
        let mut children = children.into_iter();
        while let (Some(Yaml { place, value: key }), Some(value)) = (children.next(), children.next()) {
            let Value::Scalar { text: key, .. } = key else {
                self.report.hinted(place, "a key must be text", "put a value that holds `{{` in quotes");
                continue;
            };
            let first = *seen.entry(key.clone()).or_insert(place);
            if first == place || &*key == "<<" {
                entries.push(Entry { key, place, value });
            } else {
                let message = format!("duplicate {} `{key}`", if self.is_in_steps() { "step" } else { "key" });
                self.report.hinted(place, message, format!("the first is on line {}", first.line));
            }
        }
        if seen.contains_key("<<") { self.merge(entries, seen.into_keys().collect()) } else { entries }
    }

    fn is_in_steps(&self) -> bool {
        let [root] = &self.open[..] else { return false };
        root.children.last().is_some_and(|key| matches!(&key.value, Value::Scalar { text, .. } if &**text == "steps"))
    }

    fn merge(&mut self, own: Vec<Entry>, mut taken: HashSet<Rc<str>>) -> Vec<Entry> {
        let mut entries = Vec::new();
        for entry in own {
            let sources = match &entry.value.value {
                _ if &*entry.key != "<<" => {
                    entries.push(entry);
                    continue;
                }
                Value::List(items) => items,
                _ => std::slice::from_ref(&entry.value),
            };
            for source in sources {
                match &source.value {
                    Value::Map(more) => entries.extend(more.iter().filter(|it| taken.insert(it.key.clone())).cloned()),
                    _ => self.report.hinted(source.place, "`<<` can merge only maps", "write `<<: *anchor`"),
                }
            }
        }
        entries
    }

    fn invalid<T>(&mut self, error: &ScanError) -> Option<T> {
        let place = place_of(error.marker());
        if matches!(error.kind(), ErrorKind::RecursionLimitExceeded) {
            return self.too_deep(place);
        }
        let previous =
            self.report.origin.line(Place { line: place.line.saturating_sub(1), ..place }).unwrap_or_default();
        let hint = match self.report.origin.line(place).unwrap_or_default() {
            line if line.starts_with('\t') => "indent with spaces, not tabs",
            line if [line, previous].iter().any(|line| line.contains('\u{a0}')) => {
                "replace the no-break space (U+00A0) with a plain one"
            }
            line if line.contains("${{") => "inside `{ }` or `[ ]`, put a value that holds `${{ }}` in quotes",
            _ => "check the indentation, and put values that hold `: ` or start with a symbol in quotes",
        };
        self.report.hinted(place, format!("not valid YAML: {}", error.info()), hint);
        None
    }

    fn too_deep<T>(&mut self, place: Place) -> Option<T> {
        self.stop(place, format!("nesting goes past the limit of {NESTING} levels"))
    }

    fn stop<T>(&mut self, place: Place, message: String) -> Option<T> {
        self.report.add(place, message);
        None
    }
}
