//! Sizes and BLAKE3 checksums of files, taken as they are written or afterwards.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use blake3::Hasher;
use blake3::hazmat::{ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root};

use crate::error::{AtPath, Result};
use crate::storage::Location;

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

static ZEROS: [u8; 1 << 16] = [0; 1 << 16];

fn zeros(count: u64) -> impl Iterator<Item = &'static [u8]> {
    (0..count).step_by(ZEROS.len()).map(move |done| &ZEROS[..(count - done).min(ZEROS.len() as u64) as usize])
}

/// A file that is hashed as it is written, though its head is written last.
///
/// BLAKE3 is a binary tree. With a head of H bytes, a power of two, the ranges H..2H, 2H..4H and so on are
/// the right-hand children along its left edge, so each can be hashed before the head is known.
pub(super) struct HashedFile {
    file: BufWriter<File>,
    path: PathBuf,
    head_size: u64,
    position: u64,
    subtrees: Vec<ChainingValue>,
    open_subtree: Hasher,
    open_subtree_end: u64,
}

impl HashedFile {
    /// `head_size` is a power of two of at least 1 KiB.
    pub fn create(path: &Path, head_size: u64) -> Result<Self> {
        let mut file = File::create(path).at(path)?;
        file.seek(SeekFrom::Start(head_size)).at(path)?;
        let mut open_subtree = Hasher::new();
        open_subtree.set_input_offset(head_size);
        Ok(Self {
            file: BufWriter::new(file),
            path: path.to_owned(),
            head_size,
            position: head_size,
            subtrees: Vec::new(),
            open_subtree,
            open_subtree_end: 2 * head_size,
        })
    }

    pub fn write(&mut self, bytes: &[u8]) -> Result<()> {
        self.hash(bytes);
        self.file.write_all(bytes).at(&self.path)
    }

    /// Leaves a hole, which reads as zeros once something is written after it.
    pub fn skip_to(&mut self, position: u64) -> Result<()> {
        zeros(position - self.position).for_each(|zeros| self.hash(zeros));
        self.file.seek(SeekFrom::Start(position)).map(drop).at(&self.path)
    }

    fn hash(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            if self.position == self.open_subtree_end {
                self.subtrees.push(self.open_subtree.finalize_non_root());
                self.open_subtree = Hasher::new();
                self.open_subtree.set_input_offset(self.position);
                self.open_subtree_end *= 2;
            }
            let room = (self.open_subtree_end - self.position).min(bytes.len() as u64);
            let (inside, rest) = bytes.split_at(room as usize);
            self.open_subtree.update(inside);
            self.position += room;
            bytes = rest;
        }
    }

    /// Writes the head, which fits the size given to `create`, and syncs the file.
    pub fn finish(mut self, head: &[u8]) -> Result<FileDigest> {
        self.write_head_and_sync(head).at(&self.path)?;
        let (bytes, hash) = if self.position == self.head_size {
            (head.len() as u64, blake3::hash(head))
        } else {
            let mut first = Hasher::new();
            first.update(head);
            for zeros in zeros(self.head_size - head.len() as u64) {
                first.update(zeros);
            }
            let merge = |left, right| merge_subtrees_non_root(&left, right, Mode::Hash);
            let left = self.subtrees.iter().fold(first.finalize_non_root(), merge);
            (self.position, merge_subtrees_root(&left, &self.open_subtree.finalize_non_root(), Mode::Hash))
        };
        Ok(FileDigest { bytes, checksum: hash.to_hex().to_string() })
    }

    fn write_head_and_sync(&mut self, head: &[u8]) -> io::Result<()> {
        self.file.rewind()?;
        self.file.write_all(head)?;
        self.file.flush()?;
        self.file.get_ref().sync_all()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_late_head_gives_the_checksum_of_the_whole_file() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("file");
        for body in [0, 1, 1023, 1024, 1025, 3072, 3073, 7168, 200_000] {
            let mut file = HashedFile::create(&path, 1024).unwrap();
            file.write(&vec![7; body / 3]).unwrap();
            file.skip_to(1024 + (body - body.div_ceil(3)) as u64).unwrap();
            file.write(&vec![9; body.div_ceil(3)]).unwrap();
            assert_eq!(file.finish(b"head").unwrap(), digest(&path).unwrap(), "body of {body}");
        }
    }
}
