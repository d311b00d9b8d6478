//! Finds the patch that breaks a stack.

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Finding {
    /// The whole stack passes.
    Sound,
    /// Check the stack up to and including this layer.
    Probe(usize),
    /// This layer fails, and the stack under it passes or is empty.
    Culprit(usize),
}

/// `passes[i]` is what is known of the stack up to and including layer `i`.
pub(super) fn examine(passes: &[Option<bool>]) -> Finding {
    let first_unproven = passes.iter().rposition(|known| *known == Some(true)).map_or(0, |good| good + 1);
    if first_unproven == passes.len() {
        return Finding::Sound;
    }
    // The whole stack comes first: usually it passes, and one check settles the wave.
    if passes[passes.len() - 1].is_none() {
        return Finding::Probe(passes.len() - 1);
    }
    match passes[first_unproven..].iter().take_while(|known| known.is_none()).count() {
        0 => Finding::Culprit(first_unproven),
        unknown => Finding::Probe(first_unproven + unknown / 2),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn finds_any_culprit_in_logarithmic_checks() {
        for size in 1..70_usize {
            for culprit in 0..=size {
                let mut passes = vec![None; size];
                let mut checks = 0;
                let found = loop {
                    match examine(&passes) {
                        Finding::Probe(layer) => passes[layer] = Some(layer < culprit),
                        other => break other,
                    }
                    checks += 1;
                };
                assert_eq!(found, if culprit == size { Finding::Sound } else { Finding::Culprit(culprit) });
                assert!(checks <= 1 + size.next_power_of_two().ilog2(), "{checks} checks for {size} layers");
            }
        }
    }
}
