//! BERT's tokenizer: words and punctuation marks, each cut into the longest pieces that the vocabulary has.

use std::collections::HashMap;

use serde_json::Value;
use unicode_normalization::UnicodeNormalization;
use unicode_properties::{GeneralCategory, GeneralCategoryGroup, UnicodeGeneralCategory};

/// A longer word is unknown, as it was in training.
const LONGEST_WORD: usize = 100;

pub(super) struct WordPiece {
    ids: HashMap<String, u32>,
    lowercase: bool,
    strip_accents: bool,
    start: u32,
    end: u32,
    unknown: u32,
}

impl WordPiece {
    /// Takes vocab.txt, a piece a line, and tokenizer_config.json.
    pub(super) fn of_vocabulary(vocabulary: &str, config: &Value) -> Result<Self, &'static str> {
        let ids = vocabulary.lines().map(str::to_owned).zip(0..).collect();
        Self::new(ids, &config["do_lower_case"], &config["strip_accents"])
    }

    /// Takes tokenizer.json.
    pub(super) fn of_pipeline(pipeline: &Value) -> Result<Self, &'static str> {
        let (model, normalizer) = (&pipeline["model"], &pipeline["normalizer"]);
        if model["continuing_subword_prefix"] != "##" || normalizer["type"] != "BertNormalizer" {
            return Err("it is not BERT's WordPiece tokenizer");
        }
        let ids =
            serde::Deserialize::deserialize(&model["vocab"]).map_err(|_| "it has no vocabulary")?;
        Self::new(ids, &normalizer["lowercase"], &normalizer["strip_accents"])
    }

    fn new(
        ids: HashMap<String, u32>,
        lowercase: &Value,
        strip_accents: &Value,
    ) -> Result<Self, &'static str> {
        let lowercase = lowercase.as_bool().unwrap_or(true);
        let strip_accents = strip_accents.as_bool().unwrap_or(lowercase);
        let id = |marker| {
            ids.get(marker)
                .copied()
                .ok_or("it lacks [CLS], [SEP] or [UNK]")
        };
        let (start, end, unknown) = (id("[CLS]")?, id("[SEP]")?, id("[UNK]")?);
        Ok(Self {
            ids,
            lowercase,
            strip_accents,
            start,
            end,
            unknown,
        })
    }

    /// The ids of `text` between the two markers, at most `limit` in all.
    pub(super) fn encode(&self, text: &str, limit: usize) -> Vec<u32> {
        let mut ids = vec![self.start];
        for word in self.spaced(text).split_whitespace() {
            if ids.len() >= limit {
                break;
            }
            ids.extend(self.pieces(word).unwrap_or_else(|| vec![self.unknown]));
        }
        ids.truncate(limit.saturating_sub(1));
        ids.push(self.end);
        ids
    }

    /// `text` normalized, with spaces around each character that is a word of its own.
    fn spaced(&self, text: &str) -> String {
        let is_noise = |c: char| {
            use GeneralCategory::{Control, Format, PrivateUse};
            c == '\u{fffd}'
                || !"\t\n\r".contains(c)
                    && matches!(c.general_category(), Control | Format | PrivateUse)
        };
        let mut text: String = text.chars().filter(|c| !is_noise(*c)).collect();
        if self.strip_accents {
            text = text
                .nfd()
                .filter(|c| c.general_category() != GeneralCategory::NonspacingMark)
                .collect();
        }
        let mut spaced = String::with_capacity(text.len());
        for c in text.chars() {
            if c.is_ascii_punctuation()
                || c.general_category_group() == GeneralCategoryGroup::Punctuation
                || is_han(c)
            {
                spaced.extend([' ', c, ' ']);
            } else if self.lowercase {
                spaced.extend(c.to_lowercase());
            } else {
                spaced.push(c);
            }
        }
        spaced
    }

    fn pieces(&self, word: &str) -> Option<Vec<u32>> {
        if word.chars().count() > LONGEST_WORD {
            return None;
        }
        let (mut pieces, mut rest) = (Vec::new(), word);
        while !rest.is_empty() {
            let prefix = if pieces.is_empty() { "" } else { "##" };
            let mut ends = (1..=rest.len())
                .rev()
                .filter(|end| rest.is_char_boundary(*end));
            let (end, id) = ends.find_map(|end| {
                Some((end, *self.ids.get(&format!("{prefix}{}", &rest[..end]))?))
            })?;
            pieces.push(id);
            rest = &rest[end..];
        }
        Some(pieces)
    }
}

/// The blocks of CJK ideographs that BERT was trained to take one by one.
fn is_han(c: char) -> bool {
    matches!(
        u32::from(c),
        0x3400..=0x4DBF | 0x4E00..=0x9FFF | 0xF900..=0xFAFF | 0x20000..=0x2A6DF | 0x2A700..=0x2CEAF | 0x2F800..=0x2FA1F
    )
}
