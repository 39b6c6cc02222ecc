//! Cosine similarity, and the choice of diverse results.

use super::index::Candidate;

/// From -1 to 1; 0 if either vector has no direction.
pub(super) fn cosine(left: &[f32], right: &[f32]) -> f64 {
    let (mut dot, mut left_square, mut right_square) = (0.0, 0.0, 0.0);
    for (&left, &right) in left.iter().zip(right) {
        let (left, right) = (f64::from(left), f64::from(right));
        dot += left * right;
        left_square += left * left;
        right_square += right * right;
    }
    let lengths = (left_square * right_square).sqrt();
    if lengths > 0.0 {
        (dot / lengths).clamp(-1.0, 1.0)
    } else {
        0.0
    }
}

/// Maximal marginal relevance: from `candidates`, best first, takes `k` times the one with the
/// most `lambda * score - (1 - lambda) * likeness to the most alike of those taken`.
pub(super) fn diverse(candidates: Vec<Candidate>, k: usize, lambda: f64) -> Vec<Candidate> {
    let mut rest: Vec<_> = candidates
        .into_iter()
        .map(|candidate| (candidate, -1.0))
        .collect();
    let mut taken = Vec::new();
    while taken.len() < k {
        let worth = |at: usize| lambda * rest[at].0.found.score - (1.0 - lambda) * rest[at].1;
        // Reversed, since `max_by` gives the last of equals.
        let Some(best) = (0..rest.len())
            .rev()
            .max_by(|&a, &b| worth(a).total_cmp(&worth(b)))
        else {
            break;
        };
        let (next, _) = rest.remove(best);
        for (other, likeness) in &mut rest {
            *likeness = cosine(&other.vector, &next.vector).max(*likeness);
        }
        taken.push(next);
    }
    taken
}
