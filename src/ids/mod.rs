//! From tokens to numbers: vocabularies and hashing.

mod census;
mod composite;
mod counts;
mod entries;
mod grams;
mod hashed_row;
mod hashing;
mod numberer;
mod pages;
mod parts;
mod prune;
mod pruned;
mod ranking;
mod renumbering;
mod shortlist;
mod spelled_counts;
mod usage;
mod view;
mod vocabulary;
mod word_ids;
mod words;

pub(crate) use census::Census;
pub(crate) use composite::{Composite, CompositeRecord, STANZA_SPECIALS, TagSyntax};
pub(crate) use entries::{Entries, RESERVED, reserved_key};
pub(crate) use hashed_row::{HashedRow, HashedToken};
pub(crate) use hashing::{HashRange, Murmur};
pub(crate) use parts::Parts;
pub(crate) use prune::{Pruner, too_large};
pub(crate) use renumbering::Renumbering;
pub(crate) use usage::Usage;
pub(crate) use view::View;
pub(crate) use vocabulary::{Admit, IdMap, Restorer, UNKNOWN, Vocabulary};
pub(crate) use words::Words;
