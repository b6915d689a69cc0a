//! From a token to its vector: the lower-case back-up, character n-grams and stand-ins.

use super::table::{VectorTable, WordSet};
use crate::recipe::{Missing, VectorsSpec};

#[derive(Clone, Copy)]
pub(super) struct Lookup {
    /// The file's tokens are character n-grams, and a word's vector is their mean.
    pub char_ngrams: bool,
    lowercase_backup: bool,
    missing: Missing,
    seed: u64,
}

impl Lookup {
    pub fn new(spec: &VectorsSpec, char_ngrams: bool) -> Self {
        Self { char_ngrams, lowercase_backup: spec.lowercase_backup, missing: spec.missing, seed: spec.seed }
    }

    /// Adds every key of the file that `token`'s vector could depend on.
    pub fn want(&self, token: &str, wanted: &mut WordSet) {
        wanted.insert(token);
        self.each_key(token, |_| true, |key| _ = wanted.insert(key));
        if self.lowercase_backup {
            self.each_key(token, |_| false, |key| _ = wanted.insert(key));
        }
    }

    pub fn knows(&self, token: &str, has: impl Fn(&str) -> bool) -> bool {
        let mut known = false;
        self.each_key(token, &has, |key| known = known || has(key));
        known
    }

    /// Writes `token`'s vector and returns true, or writes its stand-in and returns false.
    pub fn fill(&self, token: &str, table: &VectorTable, vector: &mut [f32]) -> bool {
        let mut found = 0_u32;
        let add = |key: &str| {
            let Some(values) = table.get(key) else { return };
            if found == 0 {
                vector.copy_from_slice(values);
            } else {
                vector.iter_mut().zip(values).for_each(|(sum, value)| *sum += value);
            }
            found += 1;
        };
        self.each_key(token, |key| table.get(key).is_some(), add);
        match found {
            0 => self.stand_in(token.as_bytes(), vector),
            1 => {}
            _ => vector.iter_mut().for_each(|sum| *sum /= found as f32),
        }
        found > 0
    }

    /// Writes the vector of something that has none. It depends on `name`, never on an id's position.
    pub fn stand_in(&self, name: &[u8], vector: &mut [f32]) {
        if self.missing == Missing::Zeros {
            return vector.fill(0.0);
        }
        let mut random = blake3::Hasher::new().update(&self.seed.to_le_bytes()).update(name).finalize_xof();
        let mut block = [0; 1024];
        for values in vector.chunks_mut(block.len() / 4) {
            random.fill(&mut block[..4 * values.len()]);
            for (value, bytes) in values.iter_mut().zip(block.as_chunks().0) {
                *value = (u32::from_le_bytes(*bytes) >> 8) as f32 / (1 << 25) as f32 - 0.25;
            }
        }
    }

    /// Visits the keys whose vectors are averaged for `token`, given which keys the file `has`.
    fn each_key(&self, token: &str, has: impl Fn(&str) -> bool, mut visit: impl FnMut(&str)) {
        let lowered = (self.lowercase_backup && !has(token)).then(|| token.to_lowercase());
        let token = lowered.as_deref().unwrap_or(token);
        if !self.char_ngrams {
            visit(token);
        } else if token != "<unk>" {
            each_char_ngram(token, visit);
        }
    }
}

/// Whether a file's token has the form of CharNGram's, such as `3gram-the`.
pub(super) fn is_char_ngram(token: &str) -> bool {
    token.strip_prefix(['1', '2', '3', '4']).is_some_and(|rest| rest.starts_with("gram-"))
}

fn each_char_ngram(token: &str, mut visit: impl FnMut(&str)) {
    const BEGIN: &str = "#BEGIN#";
    let framed = format!("{BEGIN}{token}#END#");
    // Each mark counts as one character.
    let mut edges = vec![0];
    edges.extend(token.char_indices().map(|(at, _)| BEGIN.len() + at));
    edges.extend([BEGIN.len() + token.len(), framed.len()]);
    let mut key = String::new();
    for (order, label) in [(2, "2gram-"), (3, "3gram-"), (4, "4gram-")] {
        for gram in edges.windows(order + 1) {
            key.clear();
            key.extend([label, &framed[gram[0]..gram[order]]]);
            visit(&key);
        }
    }
}
