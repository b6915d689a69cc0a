//! Bytes that can be read at any offset, from any thread.

use std::fs::File;
use std::io::{self, ErrorKind, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::Arc;

use super::fs::read_exact_at;

pub(crate) trait Ranges: Send + Sync {
    fn size(&self) -> io::Result<u64>;

    /// Fills the whole buffer, or fails.
    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()>;

    /// Whether these are the bytes of a whole file on this machine.
    fn is_local_file(&self) -> bool {
        false
    }
}

impl Ranges for File {
    fn size(&self) -> io::Result<u64> {
        Ok(self.metadata()?.len())
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        read_exact_at(self, buffer, offset)
    }

    fn is_local_file(&self) -> bool {
        true
    }
}

/// A part of a larger file, as a file of its own.
#[derive(Clone)]
pub(crate) struct Window {
    whole: Arc<dyn Ranges>,
    start: u64,
    size: u64,
    /// Where `Read` goes on, from the start of the window.
    position: u64,
}

impl Window {
    pub fn new(whole: Arc<dyn Ranges>, part: Range<u64>) -> Self {
        Self { whole, start: part.start, size: part.end.saturating_sub(part.start), position: 0 }
    }
}

impl Ranges for Window {
    fn size(&self) -> io::Result<u64> {
        Ok(self.size)
    }

    fn read_at(&self, offset: u64, buffer: &mut [u8]) -> io::Result<()> {
        if offset.saturating_add(buffer.len() as u64) > self.size {
            return Err(ErrorKind::UnexpectedEof.into());
        }
        self.whole.read_at(self.start + offset, buffer)
    }
}

impl Read for Window {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.size.saturating_sub(self.position).min(buffer.len() as u64) as usize;
        if count > 0 {
            self.read_at(self.position, &mut buffer[..count])?;
        }
        self.position += count as u64;
        Ok(count)
    }
}

impl Seek for Window {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        let position = match to {
            SeekFrom::Start(offset) => Some(offset),
            SeekFrom::Current(step) => self.position.checked_add_signed(step),
            SeekFrom::End(step) => self.size.checked_add_signed(step),
        };
        self.position = position.ok_or(ErrorKind::InvalidInput)?;
        Ok(self.position)
    }
}
