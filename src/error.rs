//! The one error type of the library.

use std::io;
use std::path::{Path, PathBuf};

/// A result whose error is Shardwright's.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a job failed. Its text is the message the command prints.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// The flags or the recipe are wrong, whatever the data holds.
    #[error("{0}")]
    Usage(String),

    /// An input is broken, ambiguous or past a limit.
    #[error("{path}{}: {message}", line.map(|line| format!(", line {line}")).unwrap_or_default())]
    #[non_exhaustive]
    Input {
        /// The input, as it was given.
        path: String,
        /// The line, counted from 1, where the trouble starts.
        line: Option<u64>,
        /// The cause, and the flag that resolves it if there is one.
        message: String,
    },

    /// The data as a whole cannot be compiled as asked, as when too many rows are rejected.
    #[error("{0}")]
    Data(String),

    /// A dataset is damaged, or cannot be written where it was asked for.
    #[error("{}: {message}", path.display())]
    #[non_exhaustive]
    Dataset {
        /// The folder or file at fault.
        path: PathBuf,
        /// What is wrong with it.
        message: String,
    },

    /// The operating system refused a read or a write.
    #[error("{}: {error}", path.display())]
    #[non_exhaustive]
    Io {
        /// The file or folder.
        path: PathBuf,
        /// The system's error.
        error: io::Error,
    },

    /// The caller cancelled the job.
    #[error("interrupted; nothing was published")]
    Interrupted,

    /// A bug in Shardwright.
    #[error("internal error: {0}")]
    Internal(String),
}

impl Error {
    pub(crate) fn usage(message: impl Into<String>) -> Self {
        Self::Usage(message.into())
    }

    pub(crate) fn input(path: &str, line: Option<u64>, message: impl Into<String>) -> Self {
        Self::Input { path: path.to_owned(), line, message: message.into() }
    }

    pub(crate) fn dataset(path: impl Into<PathBuf>, message: impl ToString) -> Self {
        Self::Dataset { path: path.into(), message: message.to_string() }
    }
}

/// Names the file in an I/O error.
pub(crate) trait AtPath<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T>;
}

impl<T> AtPath<T> for io::Result<T> {
    fn at(self, path: impl AsRef<Path>) -> Result<T> {
        self.map_err(|error| Error::Io { path: path.as_ref().to_owned(), error })
    }
}
