//! Finds which comparisons lead to the latest one, and which branch off.

use std::collections::{HashMap, HashSet};

use covey_pipelines::gate::report::{GateReport, MetricReport};
use covey_pipelines::ids::CommitId;

#[derive(Clone, Copy)]
pub struct Link<'a> {
    pub report: &'a GateReport,
    pub metric: &'a MetricReport,
}

impl<'a> Link<'a> {
    pub fn baseline(self) -> &'a CommitId {
        &self.report.baseline
    }

    pub fn candidate(self) -> &'a CommitId {
        &self.report.candidate
    }

    /// The ratio, if it can be chained. One from a single pair has no known error.
    pub fn ratio(self) -> Option<f64> {
        self.metric.ratio.filter(|&ratio| ratio > 0.0 && (self.metric.log_error.is_some() || self.metric.samples != 1))
    }
}

/// Takes and returns links from oldest to latest.
pub fn latest_of_each_pair(links: Vec<Link>) -> Vec<Link> {
    let mut seen = HashSet::new();
    let mut links: Vec<Link> = links.into_iter().rev().filter(|l| seen.insert((l.baseline(), l.candidate()))).collect();
    links.reverse();
    links
}

pub struct Place {
    pub link: usize,
    pub branch: bool,
    pub after_gap: bool,
}

pub struct Chain<'a> {
    links: &'a [Link<'a>],
    from: HashMap<&'a CommitId, Vec<usize>>,
    to: HashMap<&'a CommitId, Vec<usize>>,
    placed: Vec<bool>,
    /// The commits on the chain. Passing one twice would count a change twice.
    visited: HashSet<&'a CommitId>,
}

impl<'a> Chain<'a> {
    /// `links` are from oldest to latest.
    pub fn new(links: &'a [Link<'a>]) -> Self {
        let (mut from, mut to) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (index, link) in links.iter().enumerate() {
            from.entry(link.baseline()).or_default().push(index);
            to.entry(link.candidate()).or_default().push(index);
        }
        Self { links, from, to, placed: vec![false; links.len()], visited: HashSet::new() }
    }

    /// Every link once, each after the link that leads to its baseline.
    pub fn places(mut self) -> Vec<Place> {
        let mut stretches = Vec::new();
        let mut before = self.links.len();
        // Where the links run out, go on from the latest report before that stretch began.
        while let Some(end) = (0..before).rev().find(|&index| self.can_end_a_stretch(index)) {
            let stretch = self.walk_back(end);
            before = stretch.iter().copied().min().unwrap_or(end);
            stretches.push(self.with_branches(&stretch));
        }
        let mut places = Vec::new();
        for mut stretch in stretches.into_iter().rev() {
            if let Some(first) = stretch.iter_mut().find(|place| !place.branch) {
                first.after_gap = !places.is_empty();
            }
            places.append(&mut stretch);
        }
        let strays = (0..self.links.len()).filter(|&link| !self.placed[link]);
        places.extend(strays.map(|link| Place { link, branch: true, after_gap: false }));
        places
    }

    fn can_end_a_stretch(&self, index: usize) -> bool {
        self.can_join(index) && !self.visited.contains(self.links[index].candidate())
    }

    fn can_join(&self, index: usize) -> bool {
        let link = self.links[index];
        !self.placed[index] && link.baseline() != link.candidate() && !self.visited.contains(link.baseline())
    }

    /// The unbroken links that lead to `end`, from the first.
    fn walk_back(&mut self, end: usize) -> Vec<usize> {
        let mut stretch = Vec::new();
        let mut next = Some(end);
        while let Some(index) = next {
            let link = self.links[index];
            self.placed[index] = true;
            self.visited.extend([link.baseline(), link.candidate()]);
            stretch.push(index);
            next = self.to.get(link.baseline()).and_then(|links| links.iter().copied().rfind(|&i| self.can_join(i)));
        }
        stretch.reverse();
        stretch
    }

    fn with_branches(&mut self, stretch: &[usize]) -> Vec<Place> {
        let mut places = Vec::new();
        for &link in stretch {
            places.push(Place { link, branch: false, after_gap: false });
            let mut forks = vec![self.links[link].candidate(), self.links[link].baseline()];
            while let Some(commit) = forks.pop() {
                for link in self.from.remove(commit).unwrap_or_default() {
                    if !std::mem::replace(&mut self.placed[link], true) {
                        places.push(Place { link, branch: true, after_gap: false });
                        forks.extend(Some(self.links[link].candidate()).filter(|&tip| !self.visited.contains(tip)));
                    }
                }
            }
        }
        places
    }
}
