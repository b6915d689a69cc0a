//! A fast path in front of the `tokenizers` crate, for the shapes of tokenizer that it is tested to equal.
//!
//! It may decline at two points, both by `None`: a file, when it is built, and a text, when it is encoded. The
//! crate then does the work, or gives the error.

mod added;
mod cache;
mod chars;
mod charsmap;
mod chunks;
mod delimited;
mod encode;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod model;
mod normalize;
mod pre_tokenize;
mod spelling;
mod split;
#[cfg(test)]
mod tests;
mod unicode_rule;
mod words;

use foldhash::HashMap;
use tokenizers::AddedToken;

use super::SpecialTokens;
use super::file::Stages;
use crate::batch::Ragged;
use added::{AddedTokens, Part};
use chunks::{Cuts, MARK};
use encode::FastEncoder;
use model::Model;
pub(super) use model::ModelFile;
use normalize::Normalizer;
use pre_tokenize::{PreTokenizer, PrefixSpace};
use spelling::Spelling;
use split::Splitter;

/// The bound of a thread's cache: half for its slots, and half for what does not fit them.
pub(super) const CACHE_BYTES: usize = 16 << 20;
const CACHE_LINES: usize = CACHE_BYTES / 2 / 64;

pub(super) struct FastTokenizer {
    raw_tokens: AddedTokens,
    normalizer: Normalizer,
    normalized_tokens: AddedTokens,
    prefix_space: Option<PrefixSpace>,
    cuts: Cuts,
    splitters: Vec<Splitter>,
    spelling: Spelling,
    model: Model,
    added_ids: HashMap<String, u32>,
    added_texts: HashMap<u32, String>,
}

/// What one thread needs in order to encode. Its cache is worth keeping from text to text.
pub(super) struct ThreadState {
    normalized: [String; 2],
    encoder: FastEncoder,
}

impl Default for ThreadState {
    fn default() -> Self {
        Self { normalized: Default::default(), encoder: FastEncoder::new(CACHE_LINES) }
    }
}

impl FastTokenizer {
    pub fn new(stages: &Stages, model: ModelFile) -> Option<Self> {
        let mut normalizer = Normalizer::new(stages.normalizer.as_ref())?;
        let PreTokenizer { prefix_space, splitters, mut spelling, cuts } =
            PreTokenizer::new(stages.pre_tokenizer.as_ref(), &normalizer)?;
        let model = Model::new(model)?;
        let added = number_added_tokens(&stages.added_tokens, &model);
        let added_ids: HashMap<_, _> = added.iter().map(|(id, token)| (token.content.clone(), *id)).collect();
        let added_texts: HashMap<_, _> =
            added.iter().map(|(id, token)| (*id, token.content.clone())).collect();
        if added_ids.len() < added.len() || added_texts.len() < added.len() {
            return None;
        }
        let (mut normalized, raw): (Vec<_>, Vec<_>) =
            added.into_iter().partition(|(_, token)| token.normalized);
        for (_, token) in &mut normalized {
            token.content = normalizer.apply(&token.content, &mut Default::default())?.to_owned();
        }
        // If only the model sees the marks, they need be written only in chunks that are not cached.
        let goes_to_model = normalized.is_empty() && splitters.is_empty() && spelling == Spelling::Plain;
        if goes_to_model && normalizer.drop_marking_of_spaces() {
            spelling = Spelling::Metaspace { mark: MARK, prepends: false, splits: false };
        }
        let cuts = cuts.or_else(|| splitters.is_empty().then(|| cuts_of_unsplit_text(spelling, &model))?);
        Some(Self {
            raw_tokens: AddedTokens::new(raw)?,
            normalizer,
            normalized_tokens: AddedTokens::new(normalized)?,
            prefix_space,
            cuts: cuts.unwrap_or(Cuts::Nowhere),
            splitters,
            spelling,
            model,
            added_ids,
            added_texts,
        })
    }

    pub fn heap_bytes(&self) -> usize {
        self.model.heap_bytes()
    }

    pub fn greatest_id(&self) -> Option<u32> {
        self.added_texts.keys().copied().chain(self.model.vocabulary.greatest_id()).max()
    }

    pub fn token(&self, id: u32) -> Option<&str> {
        self.added_texts.get(&id).map(String::as_str).or_else(|| self.model.vocabulary.token(id))
    }

    pub fn id(&self, token: &str) -> Option<u32> {
        self.added_ids.get(token).copied().or_else(|| self.model.vocabulary.id(token))
    }

    /// The text that each of the first `count` ids stands for.
    pub fn token_bytes(&self, count: usize) -> Ragged<u8> {
        let mut table = Ragged::default();
        for id in 0..count as u32 {
            match self.added_texts.get(&id) {
                Some(text) => table.values.extend_from_slice(text.as_bytes()),
                None => {
                    self.spelling.undo(self.model.vocabulary.token(id).unwrap_or_default(), &mut table.values)
                }
            }
            table.end_row();
        }
        table
    }

    /// Appends the ids of `text`. If it declines the text, it may have appended some of them.
    pub fn pieces(
        &self,
        text: &str,
        special: SpecialTokens,
        workspace: &mut ThreadState,
        out: &mut Vec<i32>,
    ) -> Option<()> {
        self.raw_tokens.split(text, special, |part| match part {
            Part::Token(id) => {
                out.push(id as i32);
                Some(())
            }
            Part::Text(range) => {
                self.encode_between_tokens(&text[range.clone()], range.start == 0, special, workspace, out)
            }
        })
    }

    fn encode_between_tokens(
        &self,
        text: &str,
        is_first: bool,
        special: SpecialTokens,
        workspace: &mut ThreadState,
        out: &mut Vec<i32>,
    ) -> Option<()> {
        let text = self.normalizer.apply(text, &mut workspace.normalized)?;
        self.normalized_tokens.split(text, special, |part| match part {
            Part::Token(id) => {
                out.push(id as i32);
                Some(())
            }
            Part::Text(range) => {
                let (is_first, text) = (is_first && range.start == 0, &text[range]);
                let needs_space = self.prefix_space.is_some_and(|prefix| {
                    (is_first || prefix.after_tokens) && !text.starts_with([' ', prefix.unless])
                });
                workspace.encoder.encode(self, if needs_space { " " } else { "" }, text, out)
            }
        })
    }
}

/// As in the crate, the ids in the file count for nothing: a token has the model's id, or else the next free one.
fn number_added_tokens(tokens: &[AddedToken], model: &Model) -> Vec<(u32, AddedToken)> {
    let mut free_ids = model.vocabulary.len() as u32..;
    let id = |token: &AddedToken| {
        Some((model.vocabulary.id(&token.content).or_else(|| free_ids.next())?, token.clone()))
    };
    tokens.iter().filter_map(id).collect()
}

/// Llama 2 and its kin run BPE on a whole text. It can be cut before a `MARK` that no merge joins to its left.
fn cuts_of_unsplit_text(spelling: Spelling, model: &Model) -> Option<Cuts> {
    let spaces = match spelling {
        Spelling::Plain => false,
        Spelling::Metaspace { mark: MARK, .. } => true,
        _ => return None,
    };
    let mut joined = model.bytes_joined_to(MARK)?;
    // A space is still to become a mark, which may well be joined to another.
    joined[usize::from(b' ')] |= spaces;
    Some(Cuts::BeforeMarks { spaces, joined: Box::new(joined) })
}
