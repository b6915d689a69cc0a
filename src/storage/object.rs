//! Reading one version of an object. Every read is a bounded range, so a dropped connection costs one range.

use std::collections::VecDeque;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::{Arc, Mutex};

use bytes::{Buf, Bytes};
use object_store::{GetOptions, ObjectStore, ObjectStoreExt};

use super::Key;
use super::client::Client;
use super::failure::failure;
use super::runtime::Pending;
use crate::sync::lock;

/// A stream starts with one small request, since many are opened only for a look at their head.
const FIRST_CHUNK: u64 = 256 << 10;
const CHUNK: u64 = 4 << 20;
const CHUNKS_AHEAD: usize = 6;
const BLOCK: u64 = 1 << 20;
const BLOCKS_KEPT: usize = 32;

/// An object as it was when it was opened. It holds no connection, so it stays usable after a fork.
#[derive(Clone)]
pub(crate) struct Object {
    key: Key,
    size: u64,
    version: Option<String>,
}

impl Object {
    pub fn open(key: &Key) -> io::Result<Self> {
        if key.name().is_empty() {
            return Err(failure(ErrorKind::NotFound, "this is a bucket, not an object"));
        }
        let path = key.path.clone();
        let head = Client::of(&key.bucket)?.start(move |store| {
            let path = path.clone();
            async move { store.head(&path).await }
        });
        head.wait().map(|head| Self { key: key.clone(), size: head.size, version: head.e_tag })
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// Its entity tag.
    pub fn version(&self) -> Option<&str> {
        self.version.as_deref()
    }

    /// The range lies within the object.
    pub fn read(&self, range: Range<u64>) -> io::Result<Bytes> {
        if range.is_empty() { Ok(Bytes::new()) } else { self.request(range)?.wait() }
    }

    /// Its bytes, fetched ahead over several connections.
    pub fn stream(self) -> impl Read + Send {
        Stream { object: self, next: 0, rounds: 0, ahead: VecDeque::new(), ready: Bytes::new() }
    }

    fn request(&self, range: Range<u64>) -> io::Result<Pending<Bytes>> {
        let (client, object) = (Client::of(&self.key.bucket)?, self.clone());
        let length = range.end - range.start;
        let options =
            GetOptions { range: Some(range.into()), if_match: self.version.clone(), ..Default::default() };
        Ok(Pending::spawn(&client.runtime.clone(), async move {
            let (path, options) = (&object.key.path, &options);
            let fetch = client.retry(|store| async move {
                let answer = store.get_opts(path, options.clone()).await?;
                Ok((answer.meta.clone(), answer.bytes().await?))
            });
            let (found, bytes) = fetch.await?;
            // Not every server honours If-Match.
            if found.e_tag != object.version || found.size != object.size || bytes.len() as u64 != length {
                return Err(failure(ErrorKind::Other, "the object changed while it was being read"));
            }
            Ok(bytes)
        }))
    }
}

struct Stream {
    object: Object,
    /// The first byte that has not been asked for.
    next: u64,
    rounds: usize,
    ahead: VecDeque<(u64, Pending<Bytes>)>,
    ready: Bytes,
}

impl Stream {
    fn refill(&mut self) -> io::Result<()> {
        let chunk = CHUNK.min(FIRST_CHUNK << self.rounds);
        self.rounds = CHUNKS_AHEAD.min(self.rounds + 1);
        while self.ahead.len() < self.rounds && self.next < self.object.size {
            let end = self.object.size.min(self.next + chunk);
            self.ahead.push_back((self.next, self.object.request(self.next..end)?));
            self.next = end;
        }
        let Some((start, pending)) = self.ahead.pop_front() else { return Ok(()) };
        // A read after a failure must not skip the chunk that failed.
        self.ready = pending.wait().inspect_err(|_| (self.next, self.ahead) = (start, VecDeque::new()))?;
        Ok(())
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.ready.is_empty() {
            self.refill()?;
        }
        let count = buffer.len().min(self.ready.len());
        self.ready.copy_to_slice(&mut buffer[..count]);
        Ok(count)
    }
}

enum Block {
    Absent,
    Coming(Pending<Bytes>),
    Here(Bytes),
}

/// Serves many small reads at any offset, as Parquet's page headers are, from a few requests.
pub(crate) struct BlockCache {
    object: Object,
    /// By number, the most recently used last.
    blocks: Mutex<VecDeque<(u64, Arc<Mutex<Block>>)>>,
}

impl BlockCache {
    pub fn new(object: Object) -> Self {
        Self { object, blocks: Mutex::default() }
    }

    pub fn size(&self) -> u64 {
        self.object.size
    }

    pub fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.object.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let number = offset / BLOCK;
            let block = self.start(number)?;
            for next in (number + 1..self.object.size.div_ceil(BLOCK)).take(2) {
                self.start(next)?;
            }
            let bytes = self.finish(number, &mut lock(&block))?.slice((offset % BLOCK) as usize..);
            let (filled, rest) = buffer.split_at_mut(bytes.len().min(buffer.len()));
            filled.copy_from_slice(&bytes[..filled.len()]);
            (offset, buffer) = (offset + filled.len() as u64, rest);
        }
        Ok(())
    }

    fn request(&self, number: u64) -> io::Result<Pending<Bytes>> {
        self.object.request(number * BLOCK..self.object.size.min((number + 1) * BLOCK))
    }

    fn start(&self, number: u64) -> io::Result<Arc<Mutex<Block>>> {
        let mut blocks = lock(&self.blocks);
        let block = match blocks.iter().position(|(kept, _)| *kept == number).and_then(|at| blocks.remove(at))
        {
            Some((_, block)) => block,
            None => Arc::new(Mutex::new(Block::Coming(self.request(number)?))),
        };
        if blocks.len() == BLOCKS_KEPT {
            blocks.pop_front();
        }
        blocks.push_back((number, block.clone()));
        Ok(block)
    }

    fn finish(&self, number: u64, block: &mut Block) -> io::Result<Bytes> {
        let bytes = match std::mem::replace(block, Block::Absent) {
            Block::Absent => self.request(number)?.wait()?,
            Block::Coming(pending) => pending.wait()?,
            Block::Here(bytes) => bytes,
        };
        *block = Block::Here(bytes.clone());
        Ok(bytes)
    }
}
