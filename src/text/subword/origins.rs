//! Normalizes text while remembering where each byte of the result came from.
//!
//! The text itself always comes from the tokenizer's own normalizers. Only the origins are worked out here,
//! by accounting for each step's output from its input.

use std::ops::Range;

use tokenizers::pipeline::{Normalizer, PipelineNormalizer};

/// The most characters that are tried as the joint source of one rewrite.
const MAX_REWRITE: usize = 32;

pub(super) struct Traced {
    pub text: String,
    /// For each byte of `text`, the whole characters of the source that gave it.
    origins: Vec<Range<usize>>,
}

impl Traced {
    /// Runs `steps` on `text`, which starts at byte `offset` of the source.
    pub fn normalize(steps: &[PipelineNormalizer], text: &str, offset: usize) -> tokenizers::Result<Self> {
        let mut origins = Vec::with_capacity(text.len());
        for (at, character) in text.char_indices() {
            let size = character.len_utf8();
            origins.resize(at + size, offset + at..offset + at + size);
        }
        let mut traced = Self { text: text.to_owned(), origins };
        for step in steps {
            let output = step.normalize(&traced.text, offset)?.into_owned();
            if output == traced.text {
                continue;
            }
            let origins = match step {
                PipelineNormalizer::Metaspace(spaces) => {
                    traced.after_spacing(&output, spaces.drop_whitespace())
                }
                PipelineNormalizer::Prepend(_) => traced.after_prepending(&output),
                PipelineNormalizer::Strip(_) => traced.after_stripping(&output),
                _ => traced.after_rewriting(&output, step)?,
            };
            if origins.len() != output.len() {
                return Err(
                    "its normalizer rewrites the text in a way that cannot be traced to offsets".into()
                );
            }
            traced = Self { text: output, origins };
        }
        Ok(traced)
    }

    /// The part of the source that gave these bytes.
    pub fn origin(&self, bytes: Range<usize>) -> Range<usize> {
        match self.origins.get(bytes.clone()) {
            Some([first, .., last]) => first.start..last.end,
            Some([only]) => only.clone(),
            _ => {
                let before = self.origins[..bytes.start.min(self.origins.len())].last();
                let at = before.map(|origin| origin.end).or(self.origins.first().map(|origin| origin.start));
                at.unwrap_or_default()..at.unwrap_or_default()
            }
        }
    }

    /// A mark replaces a space, or is put before a word and then belongs to its first character.
    fn after_spacing(&self, output: &str, drops_whitespace: bool) -> Vec<Range<usize>> {
        let kept = |&(_, character): &(usize, char)| !(drops_whitespace && character.is_whitespace());
        let mut input = self.text.char_indices().filter(kept).peekable();
        let mut origins = Vec::with_capacity(output.len());
        for written in output.chars() {
            let Some(&(at, read)) = input.peek() else { break };
            origins.resize(origins.len() + written.len_utf8(), self.origins[at].clone());
            if read == written || read == ' ' {
                input.next();
            }
        }
        origins
    }

    fn after_prepending(&self, output: &str) -> Vec<Range<usize>> {
        let added = output.len().saturating_sub(self.text.len());
        self.origins.iter().take(1).cycle().take(added).chain(&self.origins).cloned().collect()
    }

    fn after_stripping(&self, output: &str) -> Vec<Range<usize>> {
        self.text.find(output).map_or_else(Vec::new, |at| self.origins[at..at + output.len()].to_vec())
    }

    /// Takes the shortest run of characters that, normalized alone, gives what comes next in the output.
    /// A character that starts no such run was deleted.
    fn after_rewriting(
        &self,
        output: &str,
        step: &PipelineNormalizer,
    ) -> tokenizers::Result<Vec<Range<usize>>> {
        let mut origins = Vec::with_capacity(output.len());
        let mut start = 0;
        while let Some(first) = self.text[start..].chars().next() {
            let mut next = start + first.len_utf8();
            for (at, last) in self.text[start..].char_indices().take(MAX_REWRITE) {
                let end = start + at + last.len_utf8();
                let image = step.normalize(&self.text[start..end], 1)?;
                if output[origins.len()..].starts_with(&*image) {
                    origins.resize(origins.len() + image.len(), self.origin(start..end));
                    next = end;
                    break;
                }
            }
            start = next;
        }
        Ok(origins)
    }
}
