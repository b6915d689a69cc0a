//! Moving local files into object storage, a few at a time, while the run goes on.

use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, ErrorKind};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use futures_util::{StreamExt, TryStreamExt, stream};
use object_store::multipart::{MultipartStore, PartId};
use object_store::path::Path;
use object_store::{MultipartId, ObjectStoreExt, PutPayload};
use tokio::sync::{Semaphore, SemaphorePermit};

use super::S3Path;
use super::client::Client;
use crate::download::Background;
use crate::error::{AtPath, Error, Result};
use crate::storage::fs::read_new_at;
use crate::sync::lock;

const PART: u64 = 8 << 20;
/// S3's limit for one object.
const MOST_PARTS: u64 = 10_000;
/// The parts that are in memory at once, over all files.
const PARTS_AT_ONCE: usize = 4;
/// Finished files that may wait on disk before the run waits for them.
const FILES_AT_ONCE: usize = 4;
const POLL: Duration = Duration::from_millis(50);

/// What the uploads of one run share.
struct Throttle {
    parts: Semaphore,
    stopped: AtomicBool,
}

pub(super) struct Uploads {
    throttle: Arc<Throttle>,
    /// The uploads and their URLs, the oldest first.
    running: Mutex<VecDeque<(String, Background<()>)>>,
}

impl Uploads {
    pub fn new() -> Self {
        let throttle = Throttle { parts: Semaphore::new(PARTS_AT_ONCE), stopped: AtomicBool::new(false) };
        Self { throttle: Arc::new(throttle), running: Mutex::default() }
    }

    /// Uploads the file and then removes it. A failure is reported by a later call.
    pub fn start(&self, local: PathBuf, target: S3Path, cancel: &AtomicBool) -> Result<()> {
        let mut running = lock(&self.running);
        wait_until_at_most(&mut running, FILES_AT_ONCE - 1, cancel)?;
        let (file, url) = (Arc::new(File::open(&local).at(&local)?), target.url());
        let (size, client) = (file.metadata().at(&local)?.len(), Client::of(&target.bucket).at(&url)?);
        let upload =
            Upload { client, throttle: self.throttle.clone(), file, size, path: target.writable().at(&url)? };
        let work = async move { upload.run().await.and_then(|()| fs::remove_file(local)) };
        running.push_back((url, Background::spawn(work)));
        Ok(())
    }

    pub fn finish(&self, cancel: &AtomicBool) -> Result<()> {
        wait_until_at_most(&mut lock(&self.running), 0, cancel)
    }

    /// Starts no further part, and returns once nothing more can arrive.
    pub fn stop(&self) {
        self.throttle.stopped.store(true, Ordering::Relaxed);
        lock(&self.running).drain(..).for_each(|(_, upload)| drop(upload.wait()));
    }
}

impl S3Path {
    /// Moves these files of the local folder `root` into this one, and waits for them.
    pub(crate) fn upload(&self, root: &std::path::Path, names: &[String], cancel: &AtomicBool) -> Result<()> {
        let uploads = Uploads::new();
        let started =
            names.iter().try_for_each(|name| uploads.start(root.join(name), self.join(name), cancel));
        started.and_then(|()| uploads.finish(cancel)).inspect_err(|_| uploads.stop())
    }
}

fn wait_until_at_most(
    running: &mut VecDeque<(String, Background<()>)>,
    most: usize,
    cancel: &AtomicBool,
) -> Result<()> {
    while let Some((url, oldest)) = running.front() {
        if cancel.load(Ordering::Relaxed) {
            return Err(Error::Interrupted);
        }
        let must_wait = running.len() > most;
        match oldest.poll(if must_wait { POLL } else { Duration::ZERO }).map(|result| result.at(url)) {
            Some(result) => {
                running.pop_front();
                result?;
            }
            None if must_wait => {}
            None => break,
        }
    }
    Ok(())
}

struct Upload {
    client: Arc<Client>,
    throttle: Arc<Throttle>,
    file: Arc<File>,
    size: u64,
    path: Path,
}

impl Upload {
    async fn run(&self) -> io::Result<()> {
        let path = &self.path;
        if self.size <= PART {
            let (bytes, _permit) = &self.load(0, self.size).await?;
            return self
                .client
                .retry(|store| async move { store.put(path, bytes.clone()).await })
                .await
                .map(drop);
        }
        let id = &self.client.retry(|store| async move { store.create_multipart(path).await }).await?;
        let sent = self.send_parts(id).await;
        if sent.is_err() {
            let _ = self.client.retry(|store| async move { store.abort_multipart(path, id).await }).await;
        }
        sent
    }

    async fn send_parts(&self, id: &MultipartId) -> io::Result<()> {
        let (path, length) = (&self.path, PART.max(self.size.div_ceil(MOST_PARTS)));
        let parts = stream::iter(0..self.size.div_ceil(length)).map(|part| self.send_part(id, part, length));
        let parts: &Vec<PartId> = &parts.buffered(PARTS_AT_ONCE).try_collect().await?;
        let complete =
            self.client.retry(|store| async move { store.complete_multipart(path, id, parts.clone()).await });
        match complete.await {
            // An attempt whose answer was lost may have completed it.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let found = self.client.retry(|store| async move { store.head(path).await }).await;
                if found.is_ok_and(|found| found.size == self.size) { Ok(()) } else { Err(error) }
            }
            done => done.map(drop),
        }
    }

    async fn send_part(&self, id: &MultipartId, part: u64, length: u64) -> io::Result<PartId> {
        let (path, start) = (&self.path, part * length);
        let (bytes, _permit) = &self.load(start, length.min(self.size - start)).await?;
        self.client
            .retry(|store| async move { store.put_part(path, id, part as usize, bytes.clone()).await })
            .await
    }

    async fn load(&self, start: u64, length: u64) -> io::Result<(PutPayload, SemaphorePermit<'_>)> {
        let permit = self.throttle.parts.acquire().await.map_err(io::Error::other)?;
        if self.throttle.stopped.load(Ordering::Relaxed) {
            return Err(ErrorKind::Interrupted.into());
        }
        let file = self.file.clone();
        let read = tokio::task::spawn_blocking(move || read_new_at(&file, length as usize, start));
        Ok((read.await??.into(), permit))
    }
}
