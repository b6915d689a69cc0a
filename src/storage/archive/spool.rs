//! A temporary file without a name, which holds what can be read only from start to end.
//!
//! A tar archive lists its members in any order, and a job reads them in sorted order, on many threads and
//! perhaps twice. So a compressed one is unpacked here, once.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, Weak};

use crate::download::PerProcess;
use crate::storage::Ranges;
use crate::storage::fs::{read_exact_at, write_all_at};
use crate::sync::lock;

/// Content is stored in frames of this size, each of which can be read by itself.
const FRAME_BYTES: usize = if cfg!(test) { 1 << 10 } else { 256 << 10 };
/// Once the spool is this large, frames are compressed, so that a small archive cannot fill the disk.
const PLAIN_BYTES: u64 = if cfg!(test) { 4 << 10 } else { 256 << 20 };
const ZSTD_LEVEL: i32 = 1;

pub(super) struct Spool {
    file: File,
    size: AtomicU64,
}

/// Appends to the process's spool, which exists as long as anything in it is in use.
pub(super) struct UnpackedWriter {
    spool: Arc<Spool>,
    compressor: zstd::bulk::Compressor<'static>,
    frame: Vec<u8>,
}

impl UnpackedWriter {
    pub fn new() -> io::Result<Self> {
        static CURRENT: PerProcess<Mutex<Weak<Spool>>> = PerProcess::new();
        let mut current = lock(CURRENT.get());
        let spool = match current.upgrade() {
            Some(spool) => spool,
            None => Arc::new(Spool { file: tempfile::tempfile().map_err(no_room)?, size: AtomicU64::new(0) }),
        };
        *current = Arc::downgrade(&spool);
        Ok(Self { spool, compressor: zstd::bulk::Compressor::new(ZSTD_LEVEL)?, frame: Vec::new() })
    }

    /// Stores all that is left of `content`.
    pub fn store(&mut self, mut content: impl Read) -> io::Result<Arc<Spooled>> {
        let (mut frames, mut size) = (Vec::with_capacity(1), 0);
        loop {
            self.frame.clear();
            if content.by_ref().take(FRAME_BYTES as u64).read_to_end(&mut self.frame)? == 0 {
                return Ok(Arc::new(Spooled { spool: self.spool.clone(), frames, size }));
            }
            let is_large = self.spool.size.load(Ordering::Relaxed) > PLAIN_BYTES;
            let compressed = is_large.then(|| self.compressor.compress(&self.frame)).transpose()?;
            let stored = compressed.as_ref().filter(|it| it.len() < self.frame.len()).unwrap_or(&self.frame);
            let start = self.spool.size.fetch_add(stored.len() as u64, Ordering::Relaxed);
            write_all_at(&self.spool.file, stored, start).map_err(no_room)?;
            frames.push(start..start + stored.len() as u64);
            size += self.frame.len() as u64;
        }
    }
}

fn no_room(error: io::Error) -> io::Error {
    let message =
        format!("it cannot be unpacked to a temporary file ({error}); set TMPDIR to a folder with room");
    io::Error::new(ErrorKind::StorageFull, message)
}

/// One file in the spool.
pub(super) struct Spooled {
    spool: Arc<Spool>,
    /// Where each frame lies. One that is shorter than its content is compressed.
    frames: Vec<Range<u64>>,
    pub size: u64,
}

impl Spooled {
    pub fn reader(self: &Arc<Self>) -> Arc<dyn Ranges> {
        Arc::new(UnpackedReader { content: self.clone(), last_frame: Mutex::default() })
    }
}

struct UnpackedReader {
    content: Arc<Spooled>,
    /// The number and the content of the compressed frame that was read last.
    last_frame: Mutex<Option<(usize, Vec<u8>)>>,
}

impl UnpackedReader {
    fn read_in_frame(&self, number: usize, skip: usize, buffer: &mut [u8]) -> io::Result<()> {
        let Spooled { spool, frames, size } = &*self.content;
        let length = (FRAME_BYTES as u64).min(size - (number * FRAME_BYTES) as u64);
        let Range { start, end } = frames[number];
        if end - start == length {
            return read_exact_at(&spool.file, buffer, start + skip as u64);
        }
        let mut last = lock(&self.last_frame);
        let frame = match last.take().filter(|(kept, _)| *kept == number) {
            Some((_, frame)) => frame,
            None => {
                let mut compressed = vec![0; (end - start) as usize];
                read_exact_at(&spool.file, &mut compressed, start)?;
                zstd::bulk::decompress(&compressed, length as usize)?
            }
        };
        buffer.copy_from_slice(frame.get(skip..skip + buffer.len()).ok_or(ErrorKind::UnexpectedEof)?);
        *last = Some((number, frame));
        Ok(())
    }
}

impl Ranges for UnpackedReader {
    fn size(&self) -> io::Result<u64> {
        Ok(self.content.size)
    }

    fn read_at(&self, mut offset: u64, mut buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.content.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        while !buffer.is_empty() {
            let (number, skip) = (offset / FRAME_BYTES as u64, (offset % FRAME_BYTES as u64) as usize);
            let (part, rest) = buffer.split_at_mut(buffer.len().min(FRAME_BYTES - skip));
            self.read_in_frame(number as usize, skip, part)?;
            (offset, buffer) = (offset + part.len() as u64, rest);
        }
        Ok(())
    }
}
