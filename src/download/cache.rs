//! Downloads into the user's cache. A file there is whole, or it is not there.

use std::fs::{self, File, OpenOptions};
use std::io::{self, ErrorKind, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use super::transfer::{FileVersion, Transfer};
use super::{Request, Service};
use crate::error::{AtPath, Error, Result};
use crate::progress::Monitor;
use crate::storage::fs::{self as disk, Lock};

/// Looks up an environment variable. Tests pass their own.
pub(crate) type Environment<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The process's environment, where an empty value counts as unset.
pub(crate) fn environment(name: &str) -> Option<String> {
    std::env::var(name).ok().filter(|value| !value.is_empty())
}

/// The folder in which all of the user's programs keep their caches.
pub(super) fn user_caches(env: Environment) -> Option<PathBuf> {
    env("XDG_CACHE_HOME").map(PathBuf::from).or_else(|| Some(std::env::home_dir()?.join(".cache")))
}

/// The folder that holds our downloads.
pub(crate) fn cache_folder(env: Environment) -> Result<PathBuf> {
    env("SHARDWRIGHT_CACHE")
        .map(PathBuf::from)
        .or_else(|| Some(user_caches(env)?.join("shardwright")))
        .ok_or_else(|| Error::usage("there is no home folder to keep downloads in; set SHARDWRIGHT_CACHE"))
}

/// One file to fetch.
pub(crate) struct Download<'a> {
    pub url: &'a str,
    pub token: Option<&'a str>,
    /// What the user can do if the download fails.
    pub advice: &'a str,
}

impl Download<'_> {
    /// Fetches the file unless `path` exists, and returns false if the server answers 404.
    ///
    /// The file gets its name only once it is whole and `accept` has passed it, so that an error page served
    /// as a success is not kept. What a failed or killed run fetched is kept for the next.
    pub fn save_once(
        &self,
        path: &Path,
        monitor: &Monitor,
        accept: impl Fn(&Path) -> Result<()>,
    ) -> Result<bool> {
        if path.is_file() {
            return Ok(true);
        }
        if let Some(folder) = path.parent() {
            fs::create_dir_all(folder).at(folder)?;
        }
        let _lock = wait_for_lock(&path.with_added_extension("lock"), monitor)?;
        if path.is_file() {
            return Ok(true);
        }
        let partial = PartialFile::of(path);
        let mut fetched = self.transfer(&partial, monitor)?;
        if fetched.as_ref().is_err_and(|error| error.kind() == ErrorKind::InvalidData) {
            partial.discard();
            fetched = self.transfer(&partial, monitor)?;
        }
        let saved = match fetched {
            Ok(()) => accept(&partial.bytes).and_then(|()| disk::rename(&partial.bytes, path)).map(|()| true),
            Err(error) if error.kind() == ErrorKind::NotFound => Ok(false),
            Err(error) => return Err(self.failure(error)),
        };
        // A run that is cancelled in `accept` has found nothing wrong with the file.
        if !matches!(saved, Err(Error::Interrupted)) {
            partial.discard();
        }
        saved
    }

    /// The error for a file that the server must have, and has not.
    pub fn absent(&self) -> Error {
        self.failure(Service::Web.error(ErrorKind::NotFound, "the server answered 404"))
    }

    /// The error for a download that failed for this reason.
    pub(super) fn failure(&self, cause: impl std::fmt::Display) -> Error {
        Error::input(self.url, None, format!("{cause}; {}", self.advice))
    }

    /// Completes the partial file. The inner error is the network's, and the outer one is any other.
    fn transfer(&self, partial: &PartialFile, monitor: &Monitor) -> Result<io::Result<()>> {
        let request = Request::new(self.url, self.token).map_err(|error| self.failure(error))?;
        let (mut file, mut done, version) = partial.open().at(&partial.bytes)?;
        let task = format!("downloading {}", self.url.rsplit('/').next().unwrap_or_default());
        let mut next = Transfer::new(request, done..u64::MAX, version).fetch_chunk();
        loop {
            let (transfer, chunk) = match next.wait_or_cancel(monitor)? {
                Ok((_, chunk)) if chunk.is_empty() => {
                    return disk::sync_file(&file).at(&partial.bytes).map(Ok);
                }
                Ok(fetched) => fetched,
                Err(error) => return Ok(Err(error)),
            };
            if done == 0 {
                let note = serde_json::to_vec(&transfer.version).unwrap_or_default();
                fs::write(&partial.version, note).at(&partial.version)?;
            }
            done += chunk.len() as u64;
            (monitor.progress)(&task, done, transfer.version.as_ref().and_then(|version| version.size));
            next = transfer.fetch_chunk();
            file.write_all(&chunk).at(&partial.bytes)?;
        }
    }
}

/// The start of a file, and a note of the version that it belongs to.
struct PartialFile {
    bytes: PathBuf,
    version: PathBuf,
}

impl PartialFile {
    fn of(path: &Path) -> Self {
        Self { bytes: path.with_added_extension("part"), version: path.with_added_extension("part-version") }
    }

    /// Opens it for appending. Returns how many bytes are kept, and their version if there are any.
    fn open(&self) -> io::Result<(File, u64, Option<FileVersion>)> {
        // Windows cannot shorten a file that is opened only for appending.
        let mut file = OpenOptions::new().create(true).write(true).truncate(false).open(&self.bytes)?;
        let note = fs::read(&self.version).ok().and_then(|note| serde_json::from_slice(&note).ok());
        let version = note.filter(|version: &FileVersion| version.tag.is_some());
        // One byte is always fetched again, since a server refuses a range that starts at the end.
        let kept = if version.is_some() { file.metadata()?.len().saturating_sub(1) } else { 0 };
        file.set_len(kept)?;
        file.seek(SeekFrom::Start(kept))?;
        Ok((file, kept, version.filter(|_| kept > 0)))
    }

    fn discard(&self) {
        let _ = (fs::remove_file(&self.version), fs::remove_file(&self.bytes));
    }
}

/// Lets one process download while others that want the same file wait.
fn wait_for_lock(path: &Path, monitor: &Monitor) -> Result<File> {
    let file = disk::open_lock_file(path).at(path)?;
    loop {
        monitor.check()?;
        match disk::try_lock(&file) {
            Lock::Taken | Lock::Unavailable(_) => return Ok(file),
            Lock::HeldByAnother => std::thread::sleep(Duration::from_millis(100)),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

    use super::*;
    use crate::download::test_server::{Reply, TestServer};

    fn save(server: &TestServer, path: &Path, monitor: &Monitor) -> Result<bool> {
        Download { url: &server.url, token: None, advice: "try again" }.save_once(path, monitor, |_| Ok(()))
    }

    fn content(seed: u8) -> Vec<u8> {
        (0..3_000_000_u32).map(|at| (at % 251) as u8 ^ seed).collect()
    }

    #[test]
    fn only_a_whole_file_is_kept() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        for broken in [
            "HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf",
            "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n4\r\nhalf\r\n",
            "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nhalf",
            "HTTP/1.1 206 Partial Content\r\nContent-Range: bytes 4-7/8\r\nContent-Length: 4\r\n\r\nhalf",
            "HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n",
            "HTTP/1.1 302 Found\r\nLocation: /\r\nConnection: close\r\nContent-Length: 0\r\n\r\n",
        ] {
            let server = TestServer::start(move |_| Reply::raw(broken));
            let message = save(&server, &path, &Monitor::unattended()).unwrap_err().to_string();
            assert!(message.contains("download failed") && message.ends_with("try again"), "{message}");
            assert!(!path.exists());
        }
        let chunked = "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n5\r\nwhole\r\n0\r\n\r\n";
        assert!(save(&TestServer::start(|_| Reply::raw(chunked)), &path, &Monitor::unattended()).unwrap());
        assert_eq!(fs::read(&path).unwrap(), b"whole");
    }

    #[test]
    fn a_cut_download_goes_on_with_or_without_ranges() {
        for has_ranges in [true, false] {
            let (folder, count, bytes) = (tempfile::tempdir().unwrap(), AtomicUsize::new(0), content(0));
            let server = TestServer::start(move |request| {
                let reply = if has_ranges { Reply::file(request, &bytes) } else { Reply::ok(&bytes) };
                match count.fetch_add(1, Ordering::Relaxed) {
                    0 | 3 => reply.cut_after(1000),
                    1 => Reply::status(429),
                    2 => Reply::status(503),
                    _ => reply,
                }
            });
            save(&server, &folder.path().join("file"), &Monitor::unattended()).unwrap();
            assert!(fs::read(folder.path().join("file")).unwrap() == content(0));
            let last = server.requests().pop().unwrap();
            let start = if has_ranges { 2000 } else { 1000 };
            assert_eq!(last.header("range"), Some(&*format!("bytes={start}-2999999")));
        }
    }

    #[test]
    fn the_next_run_resumes_unless_the_file_has_changed() {
        for seed in [0, 1] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("file");
            let cancel = AtomicBool::new(false);
            let progress = |_: &str, _, total| cancel.store(total == Some(3_000_000), Ordering::Relaxed);
            let server = TestServer::start(|request| Reply::file(request, &content(0)));
            let result = save(&server, &path, &Monitor { cancel: &cancel, progress: &progress });
            assert!(matches!(result, Err(Error::Interrupted)) && !path.exists());

            let server = TestServer::start(move |request| Reply::file(request, &content(seed)));
            save(&server, &path, &Monitor::unattended()).unwrap();
            assert!(fs::read(&path).unwrap() == content(seed));
            let ranged: Vec<_> = server.requests().iter().map(|it| it.header("range").is_some()).collect();
            assert_eq!(ranged, [true, false][..=usize::from(seed)]);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2, "the file and its lock");
        }
    }

    #[test]
    fn rivals_download_once() {
        let (server, folder) = (TestServer::start(|_| Reply::ok(b"once")), tempfile::tempdir().unwrap());
        let path = folder.path().join("file");
        std::thread::scope(|scope| {
            for _ in 0..3 {
                scope.spawn(|| save(&server, &path, &Monitor::unattended()).unwrap());
            }
        });
        assert_eq!(server.requests().len(), 1);
        assert_eq!(fs::read(&path).unwrap(), b"once");
    }
}
