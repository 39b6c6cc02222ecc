//! Ranks texts by the words of a search, with BM25.

use std::collections::HashMap;

use rust_stemmers::{Algorithm, Stemmer};
use toolwright_plan::names;

/// BM25's usual constants: how soon repeats of a word stop counting, and how much a long text is held against it.
const SATURATION: f64 = 1.2;
const LENGTH_WEIGHT: f64 = 0.75;
/// How many times a word of a name counts.
const NAME_WEIGHT: usize = 3;
/// How many words of a search count.
const SEARCH_WORDS: usize = 100;

#[derive(Default)]
pub(crate) struct WordIndex {
    lengths: Vec<f64>,
    /// For each stem, the entries that have it and how often.
    postings: HashMap<String, HashMap<usize, f64>>,
}

impl WordIndex {
    /// Adds an entry, whose index is the number of those before it.
    pub fn add<'a>(&mut self, name: &'a str, texts: impl IntoIterator<Item = &'a str>) {
        let index = self.lengths.len();
        let texts = [name; NAME_WEIGHT].into_iter().chain(texts);
        let words: Vec<_> = texts.flat_map(stems).collect();
        self.lengths.push(words.len() as f64);
        for word in words {
            let having = self.postings.entry(word).or_default();
            *having.entry(index).or_default() += 1.0;
        }
    }

    /// The indexes of the entries that have a word of `search`, the best first.
    pub fn rank(&self, search: &str) -> Vec<usize> {
        let count = self.lengths.len() as f64;
        let usual_length = self.lengths.iter().sum::<f64>() / count;
        let mut scores = vec![0.0; self.lengths.len()];
        for word in stems(search).iter().take(SEARCH_WORDS) {
            let Some(having) = self.postings.get(word) else {
                continue;
            };
            let holders = having.len() as f64;
            let rarity = (1.0 + (count - holders + 0.5) / (holders + 0.5)).ln();
            for (&index, times) in having {
                let length =
                    1.0 - LENGTH_WEIGHT + LENGTH_WEIGHT * self.lengths[index] / usual_length;
                scores[index] += rarity * times / (times + SATURATION * length);
            }
        }
        let mut found: Vec<_> = (0..scores.len()).filter(|at| scores[*at] > 0.0).collect();
        found.sort_by(|a, b| scores[*b].total_cmp(&scores[*a]));
        found
    }
}

/// The English stems of the words of `text`.
fn stems(text: &str) -> Vec<String> {
    let stemmer = Stemmer::create(Algorithm::English);
    let mut stems = Vec::new();
    for word in names::words(text) {
        // Chinese and Japanese have no spaces, so each character stands for a word.
        if word.chars().any(|c| c >= '\u{2e80}') {
            stems.extend(word.chars().map(String::from));
        } else {
            stems.push(stemmer.stem(&word.to_lowercase()).into_owned());
        }
    }
    stems
}
