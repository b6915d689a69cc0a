//! Sizes and BLAKE3 checksums of files, taken as they are written or afterwards.

use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use blake3::Hasher;
use bytes::Bytes;

use crate::checksum::{Checksum, PendingHashes};
use crate::error::{AtPath, Result};
use crate::storage::Location;
use crate::storage::fs::WriteHandle;

/// What identifies the content of a file.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct FileDigest {
    pub bytes: u64,
    /// BLAKE3 of the whole file, in hexadecimal.
    pub checksum: String,
}

/// Reads a file through to measure it.
pub(crate) fn digest(path: &Path) -> Result<FileDigest> {
    let mut hasher = Hasher::new();
    hasher.update_reader(Location::of(path)?.stream()?).at(path)?;
    Ok(FileDigest { bytes: hasher.count(), checksum: hasher.finalize().to_hex().to_string() })
}

/// A file that is hashed as it is written.
pub(super) struct HashedFile {
    file: BufWriter<WriteHandle>,
    path: PathBuf,
    checksum: Checksum,
}

impl HashedFile {
    pub fn create(path: &Path) -> Result<Self> {
        let file = BufWriter::new(WriteHandle::create(path).at(path)?);
        Ok(Self { file, path: path.to_owned(), checksum: Checksum::default() })
    }

    /// Leaves room for a head that is written last. `head_bytes` is a power of two of at least 64 KiB.
    pub fn after_head(path: &Path, head_bytes: usize) -> Result<Self> {
        let mut created = Self { checksum: Checksum::after_head(head_bytes), ..Self::create(path)? };
        created.file.seek(SeekFrom::Start(head_bytes as u64)).at(path)?;
        Ok(created)
    }

    /// Where the next byte goes.
    pub fn position(&self) -> u64 {
        self.checksum.count()
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.checksum.update(bytes);
        self.file.write_all(bytes).at(&self.path)
    }

    /// As `write`, for bytes that the checksum may hold until they are hashed.
    pub fn write_shared(&mut self, bytes: Bytes) -> Result<()> {
        self.file.write_all(&bytes).at(&self.path)?;
        self.checksum.update_shared(bytes);
        Ok(())
    }

    /// Leaves a hole, which reads as zeros once something is written after it.
    pub fn skip_to(&mut self, position: u64) -> Result<()> {
        let mut zeros = io::repeat(0).take(position - self.position());
        self.checksum.read_from(&mut zeros).at(&self.path)?;
        self.file.seek(SeekFrom::Start(position)).map(drop).at(&self.path)
    }

    pub fn pending_hashes(&mut self) -> PendingHashes {
        self.checksum.pending_hashes()
    }

    /// Syncs the file.
    pub fn finish(self) -> Result<FileDigest> {
        self.finish_with_head(&[])
    }

    /// Writes the head, which fits the size given to `after_head`, and syncs the file.
    pub fn finish_with_head(mut self, head: &[u8]) -> Result<FileDigest> {
        let bytes = self.write_head_and_sync(head).at(&self.path)?;
        Ok(FileDigest { bytes, checksum: self.checksum.finish_with_head(head) })
    }

    fn write_head_and_sync(&mut self, head: &[u8]) -> io::Result<u64> {
        self.file.rewind()?;
        self.file.write_all(head)?;
        self.file.flush()?;
        self.file.get_ref().sync()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_head_gives_the_checksum_of_the_whole_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        let piece = 64 << 10;
        let near_pieces = [1, 2, 3, 4, 7, 12, 70].into_iter().flat_map(|it| it * piece - 1..=it * piece + 1);
        for body in [0, 1].into_iter().chain(near_pieces) {
            for head_bytes in [piece, 4 * piece] {
                let mut file = HashedFile::after_head(&path, head_bytes).unwrap();
                file.write(&vec![7; body / 3]).unwrap();
                file.pending_hashes().hash();
                file.skip_to((head_bytes + body - body.div_ceil(3)) as u64).unwrap();
                file.write(&vec![9; body.div_ceil(3)]).unwrap();
                assert_eq!(
                    file.finish_with_head(b"head").unwrap(),
                    digest(&path).unwrap(),
                    "{head_bytes} + {body}"
                );
            }
        }
    }
}
