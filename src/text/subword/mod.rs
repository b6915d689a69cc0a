//! Subword tokenizers from a `tokenizer.json`.
//!
//! The `tokenizers` crate defines the ids. The fast path gives the same ids for the usual shapes of file, and for
//! those the crate's own tokenizer, which is slow to load, is built only if offsets or an odd text need it.

mod coverage;
mod fast;
mod fetch;
mod file;
mod model_files;
mod reference;
mod respelling;
mod special;
mod spelled_spans;
mod template;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex, OnceLock};

use tokenizers::PostProcessorWrapper;

use crate::batch::Ragged;
use crate::error::{Error, Result};
use crate::sync::lock;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) use fast::fuzz;
use fast::{CACHE_BYTES, FastTokenizer, ThreadState};
pub(crate) use fetch::fetch_tokenizer;
pub(crate) use model_files::TokenizerFiles;
use reference::Reference;
pub(crate) use respelling::Respellings;
use special::{ModelSettings, SpecialTokenCounter};
use spelled_spans::{adds_only_spaces, spelled_spans};
pub(crate) use template::{Template, cut_pair};

/// Tables are indexed by id, so a stray huge one must not be believed.
const MAX_ID: u32 = 1 << 24;

/// What the crate's tokenizer holds for each token, at worst: Unigram's trie has a hash table at every node.
const REFERENCE_BYTES_PER_TOKEN: usize = 1500;

/// Roughly how many bytes a tokenizer holds at most, apart from the text at hand and its ids.
#[derive(Clone, Copy, Debug)]
pub(crate) struct SubwordMemory {
    pub shared: usize,
    /// For each encoder in use.
    pub per_thread: usize,
}

/// What becomes of text that spells a special token.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SpecialTokens {
    /// It becomes that token.
    Matched,
    /// It is plain text, as with `split_special_tokens` in transformers.
    Split,
}

/// A subword tokenizer. It starts no threads, and any number may share it.
pub(crate) struct Subwords {
    name: String,
    files: Arc<TokenizerFiles>,
    fast: Option<FastTokenizer>,
    /// For each kind of [`SpecialTokens`], the crate's tokenizer, or why it refuses the file.
    references: [OnceLock<Result<Reference, String>>; 2],
    settings: ModelSettings,
    post_processor: Option<PostProcessorWrapper>,
    special_tokens: SpecialTokenCounter,
    special_token_texts: Vec<String>,
    /// Whether tokens that spell a text are sure to lie where they spell it.
    has_plain_offsets: bool,
    /// The text of each id, once it is asked for.
    token_bytes: OnceLock<Ragged<u8>>,
    size: usize,
    pad_id: Option<i32>,
    /// Those of finished encoders, whose caches the next ones take over.
    spare_states: Mutex<Vec<ThreadState>>,
}

impl Subwords {
    /// Reads a `tokenizer.json`. Its padding, truncation and dropout are not applied.
    pub fn new(files: Arc<TokenizerFiles>, name: &str) -> Result<Self> {
        let settings = ModelSettings::read(&files, name)?;
        let json = files.json().map_err(|cause| unusable(name, cause))?;
        let (stages, model) = file::parse(json).map_err(|cause| unusable(name, cause))?;
        let special = stages.added_tokens.iter().filter(|token| token.special);
        let mut subwords = Self {
            name: name.to_owned(),
            files,
            fast: model.and_then(|model| FastTokenizer::new(&stages, model)),
            references: Default::default(),
            settings,
            has_plain_offsets: stages.normalizer.as_ref().is_none_or(adds_only_spaces),
            post_processor: stages.post_processor,
            special_tokens: SpecialTokenCounter::new(&stages.added_tokens)
                .map_err(|cause| unusable(name, cause))?,
            special_token_texts: special.map(|token| token.content.clone()).collect(),
            token_bytes: OnceLock::new(),
            size: 0,
            pad_id: None,
            spare_states: Mutex::default(),
        };
        let greatest_id = match &subwords.fast {
            Some(fast) => fast.greatest_id(),
            None => subwords.reference()?.greatest_id(),
        };
        let greatest_id = greatest_id.filter(|&id| id < MAX_ID);
        let greatest_id = greatest_id.ok_or_else(|| unusable(name, format!("it needs 1 to {MAX_ID} ids")))?;
        subwords.size = greatest_id as usize + 1;
        let pad_id =
            subwords.settings.pad_id(stages.padding.as_ref(), |token| subwords.id(token).map(|id| id as u32));
        subwords.pad_id = pad_id.filter(|&id| id <= greatest_id).map(|id| id as i32);
        Ok(subwords)
    }

    fn reference(&self) -> Result<&Reference> {
        self.reference_for(SpecialTokens::Matched)
    }

    fn reference_for(&self, special: SpecialTokens) -> Result<&Reference> {
        let load = || Reference::from_json(self.files.json()?, special).map_err(|cause| cause.to_string());
        self.references[special as usize]
            .get_or_init(load)
            .as_ref()
            .map_err(|cause| unusable(&self.name, cause))
    }

    /// The token that ends a text, if the model's files name one.
    pub fn eos_token(&self) -> Option<String> {
        self.token(self.settings.eos_id(|token| self.id(token))?)
    }

    /// The special tokens that a chat template can name, such as `bos_token`.
    pub fn named_tokens(&self) -> BTreeMap<String, String> {
        self.settings.named_tokens(|id| self.token(id))
    }

    /// The model's chat template of this name: `default`, or another such as `tool_use`.
    pub fn chat_template(&self, name: &str) -> Result<Option<String>> {
        self.files.chat_template(name, &self.name)
    }

    /// The model's padding token. GPT-2 and its kin have none.
    pub fn pad_id(&self) -> Option<i32> {
        self.pad_id
    }

    /// The longest row that the model takes, if its files say.
    pub fn max_length(&self) -> Option<u32> {
        self.settings.max_length()
    }

    /// One more than the greatest id.
    pub fn size(&self) -> usize {
        self.size
    }

    /// `with_spans` says whether `piece_spans` will be called, which may load the crate's tokenizer.
    pub fn memory(&self, with_spans: bool) -> SubwordMemory {
        let files = self.files.tokenizer.len() + self.files.side_files.values().map(Vec::len).sum::<usize>();
        let loaded = self.references.iter().filter_map(OnceLock::get).count();
        let reference = loaded.max(with_spans.into()) * self.size * REFERENCE_BYTES_PER_TOKEN;
        let (tables, per_thread) = self.fast.as_ref().map_or((0, 0), |fast| (fast.heap_bytes(), CACHE_BYTES));
        SubwordMemory { shared: files + tables + reference, per_thread }
    }

    /// The token as the file spells it, such as `##ing` or `Ġthe`.
    pub fn token(&self, id: i32) -> Option<String> {
        let id = id.try_into().ok()?;
        match &self.fast {
            Some(fast) => fast.token(id).map(str::to_owned),
            None => self.reference().ok()?.token(id),
        }
    }

    /// The id of a token as the file spells it.
    pub fn id(&self, token: &str) -> Option<i32> {
        let id = match &self.fast {
            Some(fast) => fast.id(token),
            None => self.reference().ok()?.id(token),
        };
        id.map(|id| id as i32)
    }

    /// How often a text spells one of the model's special tokens, such as `</s>`.
    pub fn count_special_tokens(&self, text: &str) -> u64 {
        self.special_tokens.count(text)
    }

    /// The layout of a row of one text, or of a pair.
    pub fn template(&self, pair: bool) -> Result<Template> {
        Template::of(self.post_processor.as_ref(), pair)
            .map_err(|cause| unusable(&self.name, format!("its post_processor cannot be applied: {cause}")))
    }

    /// One thread's means of encoding.
    pub fn encoder(self: &Arc<Self>) -> SubwordEncoder {
        SubwordEncoder { subwords: self.clone(), state: None, ids: Vec::new(), spans: Vec::new() }
    }

    /// Appends the ids of `text`, each with its bytes there.
    ///
    /// A span holds whole characters, so the pieces of one character share it. It leaves out the spaces
    /// around a piece, unless the piece is nothing else.
    fn piece_spans(&self, text: &str, out: &mut Vec<(i32, Range<usize>)>) -> Result<()> {
        for (id, span) in self.reference()?.piece_spans(text).map_err(|cause| self.failure(cause))? {
            let end = text.ceil_char_boundary(span.end);
            let start = text.floor_char_boundary(span.start.min(end));
            let piece = &text[start..end];
            let trimmed = end - piece.trim_start().len()..start + piece.trim_end().len();
            out.push((id, if trimmed.is_empty() { start..end } else { trimmed }));
        }
        Ok(())
    }

    fn failure(&self, cause: tokenizers::Error) -> Error {
        Error::input(&self.name, None, format!("cannot tokenize a text: {cause}"))
    }
}

fn unusable(name: &str, cause: impl std::fmt::Display) -> Error {
    Error::input(name, None, format!("not a usable tokenizer.json: {cause}"))
}

/// Turns texts into ids on one thread.
pub(crate) struct SubwordEncoder {
    subwords: Arc<Subwords>,
    /// Taken at the first text, so that an idle thread has no cache.
    state: Option<ThreadState>,
    /// A buffer for `piece_spans`.
    ids: Vec<i32>,
    /// A buffer for `pieces_over`.
    spans: Vec<Range<usize>>,
}

impl SubwordEncoder {
    /// As [`Subwords::piece_spans`], which takes several times as long and is asked only if need be.
    pub fn piece_spans(&mut self, text: &str, out: &mut Vec<(i32, Range<usize>)>) -> Result<()> {
        let (subwords, first) = (&*self.subwords, out.len());
        if let Some(fast) = subwords.fast.as_ref().filter(|_| subwords.has_plain_offsets) {
            self.ids.clear();
            let encoded =
                fast.pieces(text, SpecialTokens::Matched, self.state.get_or_insert_default(), &mut self.ids);
            let pieces = self.ids.iter().map(|id| (*id, fast.token(*id as u32)));
            if encoded.and_then(|()| spelled_spans(text, pieces, out)).is_some() {
                return Ok(());
            }
            out.truncate(first);
        }
        subwords.piece_spans(text, out)
    }

    /// Appends the ids of `text`, without the tokens that the template adds.
    pub fn pieces(&mut self, text: &str, special: SpecialTokens, out: &mut Vec<i32>) -> Result<()> {
        let subwords = &*self.subwords;
        if let Some(fast) = &subwords.fast {
            let spare = || lock(&subwords.spare_states).pop().unwrap_or_default();
            let first = out.len();
            if fast.pieces(text, special, self.state.get_or_insert_with(spare), out).is_some() {
                return Ok(());
            }
            out.truncate(first);
        }
        subwords.reference_for(special)?.pieces(text, out).map_err(|cause| subwords.failure(cause))
    }
}

impl Drop for SubwordEncoder {
    fn drop(&mut self) {
        lock(&self.subwords.spare_states).extend(self.state.take());
    }
}
