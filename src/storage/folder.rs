//! A folder that several machines read and write, on a file system or in object storage.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Concurrency, Location, Object, S3Path, Stream, Window, fs as disk, if_found};
use crate::error::{AtPath, Result};

/// The version of each file, by its path within a folder. A file gets another version when it is written to.
pub(crate) type Versions = BTreeMap<String, String>;

#[derive(Clone)]
pub(crate) enum Folder {
    Local(PathBuf),
    Remote(S3Path),
}

impl Folder {
    pub fn at(path: &Path) -> Result<Self> {
        Ok(match Location::of(path)? {
            Location::Local(path) => Self::Local(path),
            Location::Remote(prefix) => Self::Remote(prefix),
        })
    }

    pub fn inner(&self, name: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(name)),
            Self::Remote(prefix) => Self::Remote(prefix.join(name)),
        }
    }

    /// The path or URL of one of its files.
    pub fn path(&self, name: &str) -> PathBuf {
        match self {
            Self::Local(path) => path.join(name),
            Self::Remote(prefix) => prefix.join(name).url().into(),
        }
    }

    pub fn concurrency(&self) -> Concurrency {
        match self {
            Self::Local(_) => Concurrency::FILE_SYSTEM,
            Self::Remote(_) => Concurrency::object_storage(),
        }
    }

    /// None only if there is no such file. Any other failure is an error.
    pub fn read(&self, name: &str) -> Result<Option<Vec<u8>>> {
        let content = match self {
            Self::Local(path) => fs::read(path.join(name)),
            Self::Remote(prefix) => prefix.join(name).get().map(Vec::from),
        };
        if_found(content).at(self.path(name))
    }

    pub fn open(&self, name: &str) -> Result<OpenedFile> {
        match self {
            Self::Local(path) => File::open(path.join(name)).and_then(|file| {
                Ok(OpenedFile::Local { size: file.metadata()?.len(), file: Arc::new(file) })
            }),
            Self::Remote(prefix) => Object::open(&prefix.join(name)).map(OpenedFile::Remote),
        }
        .at(self.path(name))
    }

    /// Gives a file a second name on this machine, or else copies it there.
    pub fn link_or_copy(&self, name: &str, to: &Path) -> Result<()> {
        if matches!(self, Self::Local(path) if fs::hard_link(path.join(name), to).is_ok()) {
            return Ok(());
        }
        let (from, mut copy) = (self.open(name)?, File::create(to).at(to)?);
        io::copy(&mut from.stream(0..from.size()), &mut copy).map(drop).at(self.path(name))
    }

    /// Writes a file so that readers see all of it or none. On a file system, a kill may leave a draft in the
    /// inner folder `drafts`.
    pub fn write(&self, name: &str, content: &[u8], drafts: &str) -> Result<()> {
        match self {
            Self::Local(folder) => {
                let (path, drafts) = (folder.join(name), folder.join(drafts));
                for needed in [path.parent().unwrap_or(folder), &drafts] {
                    fs::create_dir_all(needed).at(needed)?;
                }
                disk::replace(&path, content, &drafts)
            }
            Self::Remote(prefix) => prefix.join(name).put(content.to_vec().into()).at(self.path(name)),
        }
    }

    /// Makes an empty file, and the folder too if need be. A kill leaves nothing else behind.
    pub fn mark(&self, name: &str) -> Result<()> {
        match self {
            Self::Local(path) => fs::create_dir_all(path).and_then(|()| fs::write(path.join(name), "")),
            Self::Remote(prefix) => prefix.join(name).put(Default::default()),
        }
        .at(self.path(name))
    }

    /// None if there is no such file.
    pub fn version(&self, name: &str) -> Result<Option<String>> {
        let version = match self {
            Self::Local(path) => fs::metadata(path.join(name))
                .map(|found| format!("{} {}", found.len(), disk::time_of_writing(&found))),
            Self::Remote(prefix) => {
                Object::open(&prefix.join(name)).map(|found| object_version(found.size(), found.version()))
            }
        };
        if_found(version).at(self.path(name))
    }

    pub fn is_empty(&self) -> Result<bool> {
        match self {
            Self::Local(path) => match fs::read_dir(path) {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(true),
                entries => entries.map(|mut entries| entries.next().is_none()).at(path),
            },
            Self::Remote(prefix) => prefix.first_files(1).map(|files| files.is_empty()).at(prefix.url()),
        }
    }

    /// Removes a file or an inner folder, if it is there.
    pub fn remove(&self, name: &str) -> Result<()> {
        match self {
            Self::Local(path) => disk::remove(&path.join(name)),
            Self::Remote(prefix) => {
                self.inner(name).retain(|_| false)?;
                prefix.delete(&[name.to_owned()]).at(self.path(name))
            }
        }
    }

    /// Removes the files and inner folders whose names `is_kept` refuses.
    pub fn retain(&self, is_kept: impl Fn(&str) -> bool) -> Result<()> {
        match self {
            Self::Local(path) if !disk::exists(path)? => Ok(()),
            Self::Local(path) => {
                let stale =
                    disk::names(path)?.into_iter().filter(|name| !name.to_str().is_some_and(&is_kept));
                stale.map(|name| path.join(name)).try_for_each(|path| disk::remove(&path))
            }
            Self::Remote(prefix) => {
                let names = prefix.files().at(prefix.url())?.into_iter().map(|(name, _)| name);
                let stale = names.filter(|name| !is_kept(name.split('/').next().unwrap_or(name)));
                prefix.delete(&stale.collect::<Vec<_>>()).at(prefix.url())
            }
        }
    }
}

pub(super) fn object_version(size: u64, entity_tag: Option<&str>) -> String {
    format!("{size} {}", entity_tag.unwrap_or_default().trim_matches('"'))
}

/// A file of a [`Folder`], as it was when it was opened.
pub(crate) enum OpenedFile {
    Local { file: Arc<File>, size: u64 },
    Remote(Object),
}

impl OpenedFile {
    pub fn size(&self) -> u64 {
        match self {
            Self::Local { size, .. } => *size,
            Self::Remote(object) => object.size(),
        }
    }

    /// `range` must lie within the file.
    pub fn stream(&self, range: Range<u64>) -> Stream<'static> {
        match self {
            Self::Local { file, .. } => Box::new(Window::new(file.clone(), range)),
            Self::Remote(object) => Box::new(object.clone().stream_range(range)),
        }
    }
}
