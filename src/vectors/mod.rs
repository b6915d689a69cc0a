//! Pretrained vectors: finding a file, streaming its rows and lining them up with a vocabulary.

mod aliases;
mod container;
mod embeddings;
#[cfg(any(test, feature = "fuzzing"))]
pub(crate) mod fuzz;
mod loaded;
mod lookup;
mod number;
mod parse;
mod table;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::ops::ControlFlow;
use std::path::Path;

pub(crate) use embeddings::{Coverage, EmbeddingRows, NPY_HEADER_BYTES};
pub use loaded::{VectorOptions, Vectors};

use crate::download::cache::{Environment, environment};
use crate::error::{Error, Result};
use crate::progress::Monitor;
use crate::recipe::VectorsSpec;
use aliases::Alias;
use container::Container;
use lookup::Lookup;
use parse::VectorLine;
use table::WordSet;

/// A vector file on disk whose first row has been read.
pub(crate) struct VectorFile {
    spec: VectorsSpec,
    container: Container,
    dimensions: usize,
    lookup: Lookup,
}

impl VectorFile {
    /// Finds the file that `spec` names. An alias is downloaded on first use.
    pub fn locate(spec: &VectorsSpec, monitor: &Monitor) -> Result<Self> {
        Self::locate_from(Path::new(""), spec, monitor)
    }

    /// The same, with a relative path that starts from `folder`.
    pub fn locate_from(folder: &Path, spec: &VectorsSpec, monitor: &Monitor) -> Result<Self> {
        Self::locate_with(folder, spec, &environment, monitor)
    }

    fn locate_with(folder: &Path, spec: &VectorsSpec, env: Environment, monitor: &Monitor) -> Result<Self> {
        crate::storage::require_local(&spec.source, "--vectors")?;
        if spec.limit == Some(0) {
            return Err(Error::usage("--max-vectors must be at least 1; leave it out to read them all"));
        }
        if let Some(container) = Container::find(folder, &spec.source, monitor)? {
            return Self::open(spec, container, monitor);
        }
        let alias = Alias::named(&spec.source).ok_or_else(|| aliases::unknown(&spec.source))?;
        let open = |path: &Path| {
            Self::open(spec, Container::at(&spec.source, path, alias.member.as_deref(), monitor)?, monitor)
        };
        let path = alias.fetch(env, monitor, |path| open(path).map(drop))?;
        let mut file = open(&path)?;
        file.lookup.char_ngrams |= alias.char_ngrams;
        Ok(file)
    }

    fn open(spec: &VectorsSpec, container: Container, monitor: &Monitor) -> Result<Self> {
        let mut first = None;
        container.read(&Monitor { progress: &|_, _, _| {}, ..*monitor }, |input| {
            parse::scan(input, &spec.source, |row| {
                row.read_into(&mut vec![0.0; row.dimensions])?;
                first = Some((row.dimensions, lookup::is_char_ngram(row.token)));
                Ok(ControlFlow::Break(()))
            })
        })?;
        let (dimensions, char_ngrams) =
            first.ok_or_else(|| Error::input(&spec.source, None, "the file holds no vectors"))?;
        Ok(Self { spec: spec.clone(), container, dimensions, lookup: Lookup::new(spec, char_ngrams) })
    }

    /// Reads the tokens alone.
    pub fn words(&self, monitor: &Monitor) -> Result<KnownWords> {
        let mut words = WordSet::default();
        self.each_row(monitor, |row| {
            words.insert(row.token);
            Ok(())
        })?;
        Ok(KnownWords { words, lookup: self.lookup })
    }

    /// Whether any of these words has a vector. It reads only as far as the first that has.
    pub fn has_any(&self, words: &HashSet<String>, monitor: &Monitor) -> Result<bool> {
        let (mut wanted, mut found) = (WordSet::default(), false);
        words.iter().for_each(|word| self.lookup.want(word, &mut wanted));
        self.container.read(monitor, |input| {
            parse::scan(input, &self.spec.source, |row| {
                found = wanted.find(row.token).is_some();
                Ok(if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })
        })?;
        Ok(found)
    }

    /// Visits the rows up to the limit, and returns warnings about the file.
    fn each_row(
        &self,
        monitor: &Monitor,
        mut visit: impl FnMut(&VectorLine) -> Result<()>,
    ) -> Result<Vec<String>> {
        let mut left = self.spec.limit.unwrap_or(u64::MAX);
        self.container.read(monitor, |input| {
            parse::scan(input, &self.spec.source, |row| {
                if row.dimensions != self.dimensions {
                    return Err(Error::input(&self.spec.source, None, "the file changed during the run"));
                }
                visit(row)?;
                left -= 1;
                Ok(if left == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
            })
        })
    }
}

/// The tokens of a vector file, without their values.
pub(crate) struct KnownWords {
    words: WordSet,
    lookup: Lookup,
}

impl KnownWords {
    /// Whether `token` gets a vector from the file: as written, in lower case, or from its n-grams.
    pub fn knows(&self, token: &str) -> bool {
        self.lookup.knows(token, |key| self.words.find(key).is_some())
    }
}
