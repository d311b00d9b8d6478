//! Order, cycles and reach, with no recursion. `needs[step]` holds positions, ascending.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Each step after all that it needs, and otherwise by position. Those in or after a cycle are left out.
pub fn sort(needs: &[Vec<usize>]) -> Vec<usize> {
    if needs.iter().enumerate().all(|(step, needs)| needs.last().is_none_or(|&last| last < step)) {
        return (0..needs.len()).collect();
    }
    let mut followers = vec![Vec::new(); needs.len()];
    for (step, needs) in needs.iter().enumerate() {
        needs.iter().for_each(|&need| followers[need].push(step));
    }
    let mut waiting: Vec<usize> = needs.iter().map(Vec::len).collect();
    let mut ready: BinaryHeap<_> = (0..needs.len()).filter(|&step| waiting[step] == 0).map(Reverse).collect();
    let mut order = Vec::with_capacity(needs.len());
    while let Some(Reverse(step)) = ready.pop() {
        order.push(step);
        for &follower in &followers[step] {
            waiting[follower] -= 1;
            if waiting[follower] == 0 {
                ready.push(Reverse(follower));
            }
        }
    }
    order
}

/// Each step's place in `order`.
pub fn ranks(order: &[usize], steps: usize) -> Vec<Option<usize>> {
    let mut ranks = vec![None; steps];
    order.iter().enumerate().for_each(|(rank, &step)| ranks[step] = Some(rank));
    ranks
}

/// Cycles that share no step. In each, a step needs the next, and the last the first.
pub fn cycles(needs: &[Vec<usize>], ranks: &[Option<usize>]) -> Vec<Vec<usize>> {
    let mut visited = vec![false; needs.len()];
    let mut cycles = Vec::new();
    for start in (0..needs.len()).filter(|&step| ranks[step].is_none()) {
        // A step that could not be ordered always needs another such step.
        let (mut path, mut next) = (Vec::new(), Some(start));
        while let Some(step) = next.filter(|&step| !visited[step]) {
            visited[step] = true;
            path.push(step);
            next = needs[step].iter().copied().find(|&need| ranks[need].is_none());
        }
        cycles.extend(path.iter().position(|&step| Some(step) == next).map(|first| path.split_off(first)));
    }
    cycles
}

/// For each `(reader, target)`, as ranks, whether the reader needs the target through any path.
///
/// One sweep answers for 64 targets, where a search from each reader would be quadratic on a chain.
pub fn reach(needs: &[Vec<usize>], order: &[usize], ranks: &[Option<usize>], pairs: &[(usize, usize)]) -> Vec<bool> {
    let mut answers = vec![false; pairs.len()];
    let mut open: Vec<usize> = (0..pairs.len()).filter(|&pair| pairs[pair].1 < pairs[pair].0).collect();
    open.sort_unstable_by_key(|&pair| pairs[pair].1);
    let by_target: Vec<&[usize]> = open.chunk_by(|&a, &b| pairs[a].1 == pairs[b].1).collect();
    for batch in by_target.chunks(64) {
        let first = pairs[batch[0][0]].1;
        let last = batch.iter().copied().flatten().map(|&pair| pairs[pair].0).max().unwrap_or(first);
        let mut reached = vec![0u64; last - first + 1];
        for (bit, group) in batch.iter().enumerate() {
            reached[pairs[group[0]].1 - first] = 1 << bit;
        }
        for rank in first..=last {
            for need in needs[order[rank]].iter().filter_map(|&need| ranks[need]?.checked_sub(first)) {
                reached[rank - first] |= reached[need];
            }
        }
        for (bit, group) in batch.iter().enumerate() {
            group.iter().for_each(|&pair| answers[pair] = reached[pairs[pair].0 - first] >> bit & 1 == 1);
        }
    }
    answers
}
