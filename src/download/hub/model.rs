//! The files of a model, all from one commit and each downloaded once.
//!
//! A model's folder in the cache has a folder for each commit, and a file `REVISION.commit` for each branch or
//! tag that has been used. Where the commit is not known, the files are in a folder named after the revision.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use serde::de::{DeserializeOwned, IgnoredAny};

use super::{COMMIT_HEADER, HubSettings, encode_segment, is_commit, is_plain_name};
use crate::download::cache::{Download, Environment, cache_folder, environment};
use crate::download::request::{Request, header};
use crate::error::{AtPath, Error, Result};
use crate::progress::Monitor;
use crate::storage::fs as disk;

/// The file that every model must have. The answer for it tells the commit.
const TOKENIZER: &str = "tokenizer.json";
const ADVICE: &str = "check the name, run `hf auth login` or set HF_TOKEN for a gated or private model, or \
                      give --tokenizer a tokenizer.json";

/// Parses a model's JSON file. Python writes `Infinity` and `NaN` in some, which are read as a huge number.
pub(crate) fn parse_python_json<T: DeserializeOwned>(bytes: &[u8]) -> serde_json::Result<T> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    serde_json::from_slice(bytes).or_else(|error| {
        let finite = String::from_utf8_lossy(bytes).replace("Infinity", "1e99").replace("NaN", "1e99");
        serde_json::from_str(&finite).map_err(|_| error)
    })
}

/// A model on the Hub, pinned to one commit.
pub(crate) struct HubModel {
    settings: HubSettings,
    /// `OWNER/MODEL`.
    id: String,
    /// A commit, unless the Hub is a mirror that names none.
    revision: String,
    /// The model's folder in our cache.
    cache: PathBuf,
}

impl HubModel {
    /// Pins `MODEL[@REVISION]`, as it follows `hf:`. A revision keeps the commit that it had when first used.
    pub fn open(name: &str, monitor: &Monitor) -> Result<Self> {
        Self::open_with(name, &environment, monitor)
    }

    pub(super) fn open_with(name: &str, env: Environment, monitor: &Monitor) -> Result<Self> {
        let (id, revision) = name.split_once('@').unwrap_or((name, "main"));
        let revision = revision.replace("%2F", "/");
        if id.split('/').count() > 2 || !is_plain_name(id) || !is_plain_name(&revision) {
            return Err(Error::usage(format!(
                "--tokenizer hf:{name} is not a model name; write hf:OWNER/MODEL or hf:OWNER/MODEL@REVISION"
            )));
        }
        let cache = cache_folder(env)?.join("tokenizers").join(id.replace('/', "--"));
        let mut model = Self { settings: HubSettings::read(env), id: id.to_owned(), revision, cache };
        model.pin(monitor)?;
        if model.settings.is_offline && model.cached(TOKENIZER).is_none() {
            let message = format!("{TOKENIZER} is not cached, and HF_HUB_OFFLINE is set");
            return Err(Error::input(&format!("hf:{name}"), None, message));
        }
        Ok(model)
    }

    /// The commit that every file comes from. None for a mirror, or an old cache, that does not name it.
    pub fn commit(&self) -> Option<&str> {
        Some(self.revision.as_str()).filter(|revision| is_commit(revision))
    }

    /// The bytes of a file, such as `tokenizer_config.json`. None if the Hub answers 404 for it or, offline,
    /// if no cache has it. Any other failure is an error.
    pub fn fetch(&self, file: &str, monitor: &Monitor) -> Result<Option<Vec<u8>>> {
        let path = if self.settings.is_offline { self.cached(file) } else { self.download(file, monitor)? };
        path.map(|path| fs::read(&path).at(&path)).transpose()
    }

    /// Replaces the revision by its commit.
    fn pin(&mut self, monitor: &Monitor) -> Result<()> {
        let note = self.snapshot().with_added_extension("commit");
        let read = |path: &Path| {
            Some(fs::read_to_string(path).ok()?.trim().to_owned()).filter(|it| is_plain_name(it))
        };
        if is_commit(&self.revision) {
            return Ok(());
        }
        if let Some(commit) = read(&note) {
            self.revision = commit;
        } else if self.settings.is_offline {
            let shared = self.shared_cache().filter(|_| self.cached(TOKENIZER).is_none());
            if let Some(commit) = shared.and_then(|folder| read(&folder.join("refs").join(&self.revision))) {
                self.revision = commit;
            }
        } else if let Some(commit) = self.ask_for_commit(monitor)? {
            fs::create_dir_all(&self.cache).at(&self.cache)?;
            disk::replace(&note, commit.as_bytes(), &self.cache)?;
            self.revision = commit;
        }
        Ok(())
    }

    /// None if the network is down and the revision's own folder can serve.
    fn ask_for_commit(&mut self, monitor: &Monitor) -> Result<Option<String>> {
        let url = self.settings.file_url(&self.id, &self.revision, TOKENIZER);
        let failed = |error| Download { url: &url, token: None, advice: ADVICE }.failure(error);
        let request = Request::new(&url, self.settings.token.as_deref()).map_err(failed)?;
        let commit = match request.head().wait_or_cancel(monitor)? {
            Ok(headers) => header(&headers, COMMIT_HEADER).filter(|it| is_commit(it)).map(str::to_owned),
            // A mirror that serves plain files may lack HEAD.
            Err(error) if error.kind() == ErrorKind::Unsupported => None,
            Err(error)
                if error.kind() == ErrorKind::HostUnreachable
                    && self.snapshot().join(TOKENIZER).is_file() =>
            {
                self.settings.is_offline = true;
                return Ok(None);
            }
            Err(error) => return Err(failed(error)),
        };
        Ok(Some(commit.unwrap_or_else(|| self.revision.clone())))
    }

    fn download(&self, file: &str, monitor: &Monitor) -> Result<Option<PathBuf>> {
        let path = self.snapshot().join(file);
        let absent = path.with_added_extension("absent");
        if absent.exists() {
            return Ok(None);
        }
        let url = self.settings.file_url(&self.id, &self.revision, file);
        let download = Download { url: &url, token: self.settings.token.as_deref(), advice: ADVICE };
        let accept = |path: &Path| match parse_python_json::<IgnoredAny>(&fs::read(path).at(path)?) {
            Err(error) if file.ends_with(".json") => {
                Err(Error::input(&url, None, format!("the server's answer is not JSON: {error}")))
            }
            _ => Ok(()),
        };
        if download.save_once(&path, monitor, accept)? {
            return Ok(Some(path));
        }
        if file == TOKENIZER {
            return Err(download.absent());
        }
        fs::write(&absent, "").at(&absent).map(|()| None)
    }

    /// The file in our cache, or else in that of Hugging Face's libraries.
    fn cached(&self, file: &str) -> Option<PathBuf> {
        let shared = self.shared_cache().map(|folder| folder.join("snapshots").join(&self.revision));
        [self.snapshot()]
            .into_iter()
            .chain(shared)
            .map(|folder| folder.join(file))
            .find(|path| path.is_file())
    }

    fn snapshot(&self) -> PathBuf {
        self.cache.join(encode_segment(&self.revision))
    }

    fn shared_cache(&self) -> Option<PathBuf> {
        Some(self.settings.shared_cache.as_ref()?.join(format!("models--{}", self.id.replace('/', "--"))))
    }
}
