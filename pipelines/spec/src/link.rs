//! Checks that every name in a file means something, and orders its steps.

use std::collections::HashSet;

use covey_pipelines::pipeline::graph::Action;
use covey_pipelines::step::StepState;

use crate::mistake::{Place, Report};
use crate::model::{Call, File, Outputs, Step, Written};
use crate::term::Term;
use crate::{order, script};

pub fn link(file: &mut File, report: &mut Report) {
    file.needs = file.steps.iter().map(|step| needs_of(file, step, report)).collect();
    file.order = order::sort(&file.needs);
    let ranks = order::ranks(&file.order, file.steps.len());
    let mut linker = Linker { file, report, distant: Vec::new() };
    order::cycles(&file.needs, &ranks).iter().for_each(|cycle| linker.cycle(cycle));
    file.env.iter().for_each(|variable| linker.expression(&variable.value, Site::Env));
    file.outputs.iter().for_each(|output| linker.expression(&output.value, Site::Outputs));
    for (position, step) in file.steps.iter().enumerate() {
        step.expressions().for_each(|written| linker.expression(written, Site::Step(position)));
        step.call.iter().for_each(|call| linker.call(call));
    }
    linker.distant_reads(&ranks);
}

fn names(file: &File) -> impl Iterator<Item = &str> {
    file.steps.iter().map(|step| &*step.name.text)
}

fn needs_of(file: &File, step: &Step, report: &mut Report) -> Vec<usize> {
    let mut needs = Vec::with_capacity(step.needs.len());
    for need in &step.needs {
        match file.index.get(&need.text) {
            Some(&position) => needs.push(position),
            None => {
                let message = format!("step `{}` needs unknown step `{}`", step.name.text, need.text);
                report.unknown(need.place, message, &need.text, names(file).filter(|name| **name != *step.name.text));
            }
        }
    }
    needs.sort_unstable();
    needs.dedup();
    needs
}

/// Where an expression stands, which decides what it may read.
#[derive(Clone, Copy)]
enum Site {
    Env,
    Outputs,
    Step(usize),
}

/// A step reads one that is not among its own `needs`.
struct Read {
    reader: usize,
    target: usize,
    place: Place,
}

struct Linker<'a, 'b> {
    file: &'a File,
    report: &'a mut Report<'b>,
    distant: Vec<Read>,
}

impl Linker<'_, '_> {
    fn cycle(&mut self, cycle: &[usize]) {
        let name = |position: usize| &*self.file.steps[position].name.text;
        let mut path: Vec<&str> = cycle.iter().chain(&cycle[..1]).map(|&step| name(step)).collect();
        let first = &self.file.steps[cycle[0]];
        let place = first.needs.iter().find(|need| *need.text == *path[1]).map_or(first.name.place, |need| need.place);
        if path.len() > 16 {
            path.splice(12..path.len() - 2, ["…"]);
        }
        let message = format!("steps need each other in a cycle: {}", path.join(" -> "));
        self.report.hinted(place, message, "remove one of these needs");
    }

    fn call(&mut self, call: &Call) {
        let Some(other) = &call.file else { return };
        let path = &other.origin.path;
        for name in call.params.iter().map(|it| &it.name).filter(|name| !other.params.contains_key(&name.text)) {
            let message = format!("unknown param `{}` of {path}", name.text);
            self.report.unknown(name.place, message, &name.text, other.params.keys());
        }
        let given: HashSet<_> = call.params.iter().map(|it| &it.name.text).collect();
        for (name, _) in other.params.iter().filter(|(name, param)| param.default.is_none() && !given.contains(name)) {
            let hint = format!("add `params: {{{name}: VALUE}}` to this step");
            self.report.hinted(call.path.place, format!("param `{name}` of {path} is required"), hint);
        }
    }

    fn expression(&mut self, written: &Written, site: Site) {
        let (file, place) = (self.file, written.place);
        written.term.walk(&mut |term| match term {
            Term::Param(name) if !file.params.contains_key(name.as_str()) => {
                self.report.unknown(place, format!("unknown param `{name}`"), name, file.params.keys());
            }
            Term::Matrix(key) => self.matrix_key(key, site, place),
            Term::State(step) => drop(self.read(step, site, place)),
            Term::Output { step, key } => {
                if let Some(target) = self.read(step, site, place) {
                    self.output(&file.steps[target], key, place);
                }
            }
            Term::Equal(left, right) => match (&**left, &**right) {
                (Term::State(_), Term::Text(word)) | (Term::Text(word), Term::State(_)) => self.state(word, place),
                _ => {}
            },
            _ => {}
        });
    }

    fn state(&mut self, word: &str, place: Place) {
        let states = || StepState::ALL.iter().map(|state| state.as_str());
        if !states().any(|state| state == word) {
            self.report.unknown(place, format!("no step is ever in the state `{word}`"), word, states());
        }
    }

    fn matrix_key(&mut self, key: &str, site: Site, place: Place) {
        let message = || format!("unknown matrix key `{key}`");
        let Site::Step(step) = site else {
            return self.report.hinted(place, message(), "only the step that has a matrix can read it");
        };
        let keys = || self.file.steps[step].matrix.iter().map(|axis| &*axis.key);
        if !keys().any(|known| known == key) {
            self.report.unknown(place, message(), key, keys());
        }
    }

    fn read(&mut self, name: &str, site: Site, place: Place) -> Option<usize> {
        let Some(&target) = self.file.index.get(name) else {
            self.report.unknown(place, format!("unknown step `{name}`"), name, names(self.file));
            return None;
        };
        if !self.file.steps[target].matrix.is_empty() {
            let message = format!("step `{name}` has a matrix, so it has no single state or outputs");
            self.report.hinted(
                place,
                message,
                "use success() or failure() for its state, and artifacts for its results",
            );
        }
        match site {
            Site::Env => {
                let hint = format!("move the variable to the `env` of a step that needs `{name}`");
                self.report.hinted(place, format!("the file's `env` cannot read step `{name}`"), hint);
            }
            Site::Step(reader) if self.file.needs[reader].binary_search(&target).is_err() => {
                self.distant.push(Read { reader, target, place });
            }
            _ => {}
        }
        Some(target)
    }

    fn output(&mut self, step: &Step, key: &str, place: Place) {
        let message = || format!("step `{}` has no output `{key}`", step.name.text);
        if let Some(other) = step.call.as_ref().and_then(|call| call.file.as_ref()) {
            let known = || other.outputs.iter().map(|output| &*output.name.text);
            if !known().any(|name| name == key) {
                self.report.unknown(place, message(), key, known());
            }
        }
        match (&step.outputs, &step.common.action) {
            (Outputs::Exactly(known), _) if !known.contains(key) => self.report.unknown(place, message(), key, known),
            (Outputs::Seen(known), Action::Run(script)) if !known.contains(key) && !script::mentions(script, key) => {
                let nearest = self.report.suggest(key, known).map(|hint| format!("{hint} ")).unwrap_or_default();
                let hint = format!("{nearest}(if a program writes it, declare it under that step's `outputs:`)");
                self.report.hinted(place, message(), hint);
            }
            _ => {}
        }
    }

    fn distant_reads(&mut self, ranks: &[Option<usize>]) {
        let file = self.file;
        // A step behind a cycle has no rank, and the cycle is already reported.
        let ranked = self.distant.iter().filter_map(|read| Some((read, (ranks[read.reader]?, ranks[read.target]?))));
        let (reads, pairs): (Vec<&Read>, Vec<_>) = ranked.unzip();
        let answers = order::reach(&file.needs, &file.order, ranks, &pairs);
        for (read, _) in reads.into_iter().zip(answers).filter(|(_, reached)| !reached) {
            let [reader, target] = [read.reader, read.target].map(|step| &file.steps[step].name.text);
            if reader == target {
                let hint = "a step can read only the steps that it needs";
                self.report.hinted(read.place, format!("step `{reader}` reads itself"), hint);
            } else {
                let message = format!("step `{reader}` reads step `{target}` but does not need it");
                self.report.hinted(read.place, message, format!("add `{target}` to its `needs`"));
            }
        }
    }
}
