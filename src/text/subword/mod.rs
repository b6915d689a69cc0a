//! Subword tokenizers from a `tokenizer.json`.

mod hub;
mod origins;
mod spans;
#[cfg(test)]
mod tests;
mod word_cache;

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::{Mutex, PoisonError};

use serde_json::Value;
use tokenizers::pipeline::{
    EncodeOptions, Override, PipelineModelScratch, PipelineToken, PipelineTokenizer, Template,
};

use crate::error::{Error, Result};
pub(crate) use hub::{fetch_model_length, fetch_tokenizer};
use word_cache::WordCache;

const PIECES_ONLY: EncodeOptions = EncodeOptions {
    add_special_tokens: false,
    encode_special_tokens: false,
    padding: Override::Off,
    truncation: Override::Off,
};

/// Tables are indexed by id, so a stray huge one must not be believed.
const MAX_ID: u64 = 1 << 24;

/// What models call their padding token; most files do not mark it.
const PAD_NAMES: [&str; 6] = ["[PAD]", "<pad>", "<PAD>", "<|pad|>", "<|padding|>", "[pad]"];

/// A subword tokenizer. It starts no threads, and any number may share it.
pub(crate) struct Subwords {
    name: String,
    tokenizer: PipelineTokenizer,
    size: usize,
    ids: OnceLock<HashMap<String, i32>>,
    pad_id: Option<i32>,
    /// What the model adds to a piece that continues a word, and to one that ends it.
    affixes: (String, String),
    /// `None` where a word's pieces may depend on its neighbours.
    word_caches: Option<Pool<WordCache>>,
    span_scratch: Pool<PipelineModelScratch>,
}

impl Subwords {
    /// Reads a `tokenizer.json`. Its padding, truncation and dropout are not applied.
    pub fn from_json(json: &[u8], name: &str) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::input(name, None, format!("not a usable tokenizer.json: {cause}"))
        };
        let mut file: Value = serde_json::from_slice(json).map_err(|error| unusable(&error))?;
        let word_caches = word_cache::treats_words_alone(&file).then(Pool::default);
        tokenizers::canonicalize_value(&mut file).map_err(|error| unusable(&error))?;
        if let Some(dropout) = file.pointer_mut("/model/dropout") {
            *dropout = Value::Null;
        }
        let last_id = last_id(&file).filter(|&id| id < MAX_ID);
        let last_id = last_id.ok_or_else(|| unusable(&format!("it needs 1 to {MAX_ID} ids")))?;
        let tokenizer = tokenizers::from_json(&file.to_string()).map_err(|error| unusable(&error))?;

        let added = tokenizer.get_added_vocabulary().get_vocab();
        let named_pad =
            tokenizer.get_token_for_role("pad_token").into_iter().chain(PAD_NAMES).find_map(|pad| {
                added.get(pad).copied().or_else(|| u32::try_from(file["model"]["vocab"][pad].as_u64()?).ok())
            });
        let pad_id = named_pad.or_else(|| stated_pad_id(&tokenizer));
        let affix = |key| file["model"][key].as_str().unwrap_or_default().to_owned();
        Ok(Self {
            ids: OnceLock::new(),
            name: name.to_owned(),
            size: added.values().fold(last_id as usize, |last, &id| last.max(id as usize)) + 1,
            pad_id: pad_id.map(|id| id as i32),
            affixes: (affix("continuing_subword_prefix"), affix("end_of_word_suffix")),
            word_caches,
            span_scratch: Pool::default(),
            tokenizer,
        })
    }

    /// The model's padding token. GPT-2 and its kin have none.
    pub fn pad_id(&self) -> Option<i32> {
        self.pad_id
    }

    /// One more than the greatest id.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The token as the file spells it, such as `##ing` or `Ġthe`.
    pub fn token(&self, id: i32) -> Option<String> {
        self.tokenizer.decode_tokens(&[u32::try_from(id).ok()?], false).pop()
    }

    /// The id of a token as the file spells it.
    pub fn id(&self, token: &str) -> Option<i32> {
        let all = || (0..self.size as i32).filter_map(|id| Some((self.token(id)?, id))).collect();
        self.ids.get_or_init(all).get(token).copied()
    }

    /// Appends the ids of `text`, without the tokens that the post-processor adds.
    pub fn pieces(&self, text: &str, out: &mut Vec<i32>) -> Result<()> {
        let Some(caches) = &self.word_caches else { return self.encode(text, out) };
        caches.lend(WordCache::default, |cache| cache.pieces(text, out, |word, out| self.encode(word, out)))
    }

    fn encode(&self, text: &str, out: &mut Vec<i32>) -> Result<()> {
        thread_local! {
            static TOKENS: RefCell<Vec<PipelineToken>> = const { RefCell::new(Vec::new()) };
        }
        TOKENS.with_borrow_mut(|tokens| {
            tokens.clear();
            self.tokenizer.encode_into(text, &PIECES_ONLY, tokens).map_err(|error| self.failure(error))?;
            out.extend(tokens.iter().map(|token| token.id() as i32));
            Ok(())
        })
    }

    /// How many ids `assemble` adds.
    pub fn specials(&self, pair: bool) -> usize {
        self.template(pair).n_special()
    }

    /// Appends a whole row: the pieces of one text or two, within the model's special tokens.
    pub fn assemble(
        &self,
        first: &[i32],
        second: Option<&[i32]>,
        ids: &mut Vec<i32>,
        type_ids: &mut Vec<i32>,
    ) {
        let template = self.template(second.is_some());
        let parts = [
            (&template.prefix, first, template.a_type_id),
            (&template.infix, second.unwrap_or_default(), template.b_type_id.unwrap_or_default()),
            (&template.suffix, &[][..], 0),
        ];
        for (specials, pieces, type_id) in parts {
            ids.extend(specials.iter().map(|(token, _)| token.id() as i32));
            type_ids.extend(specials.iter().map(|&(_, type_id)| i32::from(type_id)));
            ids.extend_from_slice(pieces);
            type_ids.resize(type_ids.len() + pieces.len(), i32::from(type_id));
        }
    }

    fn template(&self, pair: bool) -> &Template {
        let templates = self.tokenizer.get_post_processor();
        if pair { &templates.pair } else { &templates.single }
    }

    fn failure(&self, cause: tokenizers::Error) -> Error {
        Error::input(&self.name, None, format!("cannot tokenize a text: {cause}"))
    }
}

/// Working memory that threads borrow, so that there is no more of it than there are busy threads.
#[derive(Default)]
struct Pool<T>(Mutex<Vec<T>>);

impl<T> Pool<T> {
    fn lend<R>(&self, make: impl FnOnce() -> T, work: impl FnOnce(&mut T) -> R) -> R {
        let spares = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let spare = spares().pop();
        let mut item = spare.unwrap_or_else(make);
        let result = work(&mut item);
        spares().push(item);
        result
    }
}

/// The greatest id of the model's own vocabulary.
fn last_id(file: &Value) -> Option<u64> {
    match &file["model"]["vocab"] {
        Value::Object(ids) => ids.values().filter_map(Value::as_u64).max(),
        Value::Array(pieces) => (pieces.len() as u64).checked_sub(1),
        _ => None,
    }
}

/// The id in the file's padding settings, unless it is only their default of 0 for some other token.
fn stated_pad_id(tokenizer: &PipelineTokenizer) -> Option<u32> {
    let padding = tokenizer.get_padding()?;
    (tokenizer.decode_tokens(&[padding.pad_id], false).pop()? == padding.pad_token).then_some(padding.pad_id)
}

/// The lengths to keep of two texts that share `room`: the longer is cut first, and keeps the odd place.
pub(crate) fn cut_pair(first: usize, second: usize, room: usize) -> (usize, usize) {
    let shorter = first.min(second).min(room / 2);
    let longer = first.max(second).min(room - shorter);
    if first > second { (longer, shorter) } else { (shorter, longer) }
}
