//! The BLAKE3 checksum of a stream, hashed by whichever threads are free.
//!
//! BLAKE3 is a binary tree, so aligned pieces of the stream can be hashed in any order and merged later.

use std::collections::VecDeque;
use std::io::{self, Read, Write};
use std::sync::{Arc, LazyLock};

use blake3::Hasher;
use blake3::hazmat::{ChainingValue, HasherExt, Mode, merge_subtrees_non_root, merge_subtrees_root};
use bytes::Bytes;

/// A power of two, as a subtree's size must be.
const PIECE_BYTES: usize = 64 << 10;
/// The most pieces that wait. Past this, the thread that adds bytes merges the oldest, and hashes it if none has.
const MOST_WAITING: usize = 64;

/// The hash of one piece. The first thread to ask for it does the hashing, and frees the bytes.
type Subtree = Arc<LazyLock<ChainingValue, Box<dyn FnOnce() -> ChainingValue + Send>>>;

/// Hashing that any thread may do. Dropping it only leaves the work to the owner of the checksum.
#[derive(Default)]
pub(crate) struct PendingHashes(Vec<Subtree>);

impl PendingHashes {
    pub fn hash(self) {
        for piece in &self.0 {
            LazyLock::force(piece);
        }
    }
}

#[derive(Default)]
pub(crate) struct Checksum {
    /// The size of a head that is given last, or 0.
    head_bytes: usize,
    /// The first piece, then the right-hand children along the tree's left edge, which double in size. They
    /// are merged last, so that a late head can take its place before them.
    left_edge: Vec<ChainingValue>,
    /// The roots of the whole subtrees over the rest of the first `merged` pieces, largest first.
    subtrees: Vec<ChainingValue>,
    merged: u64,
    waiting: VecDeque<Subtree>,
    /// How many of the last waiting pieces `pending_hashes` has not yet handed out.
    unclaimed: usize,
    /// The last bytes. They become a piece only when more follow, since the root of the tree is hashed differently.
    tail: Vec<u8>,
    /// Stands in for an empty `tail`, if the last bytes were shared and are a whole piece.
    shared_tail: Bytes,
}

fn subtree(offset: u64, bytes: &[u8]) -> ChainingValue {
    Hasher::new().set_input_offset(offset).update(bytes).finalize_non_root()
}

fn parent(left: ChainingValue, right: ChainingValue) -> ChainingValue {
    merge_subtrees_non_root(&left, &right, Mode::Hash)
}

impl Checksum {
    /// For a stream whose first bytes are known last. Their number is a power of two of at least 64 KiB.
    pub fn after_head(head_bytes: usize) -> Self {
        Self { head_bytes, merged: (head_bytes / PIECE_BYTES) as u64, ..Self::default() }
    }

    /// The number of bytes so far, with those of the head.
    pub fn count(&self) -> u64 {
        self.tail_offset() + (self.tail.len() + self.shared_tail.len()) as u64
    }

    fn tail_offset(&self) -> u64 {
        (self.merged + self.waiting.len() as u64) * PIECE_BYTES as u64
    }

    pub fn update(&mut self, mut bytes: &[u8]) {
        while !bytes.is_empty() {
            self.queue_whole_tail();
            let (inside, rest) = bytes.split_at(bytes.len().min(PIECE_BYTES - self.tail.len()));
            self.tail.extend_from_slice(inside);
            bytes = rest;
        }
    }

    /// As `update`, but it copies only what lies outside whole pieces.
    pub fn update_shared(&mut self, mut bytes: Bytes) {
        let lacking = (PIECE_BYTES - self.tail.len()) % PIECE_BYTES;
        self.update(&bytes.split_to(lacking.min(bytes.len())));
        while bytes.len() >= PIECE_BYTES {
            self.queue_whole_tail();
            self.shared_tail = bytes.split_to(PIECE_BYTES);
        }
        self.update(&bytes);
    }

    /// Adds the rest of a stream, with no copy in between.
    pub fn read_from(&mut self, stream: &mut impl Read) -> io::Result<()> {
        loop {
            // A byte shows whether the tail is the last piece.
            let mut byte = Vec::new();
            if stream.take(1).read_to_end(&mut byte)? == 0 {
                return Ok(());
            }
            self.update(&byte);
            let room = PIECE_BYTES - self.tail.len();
            self.tail.reserve_exact(room);
            stream.take(room as u64).read_to_end(&mut self.tail)?;
        }
    }

    /// Call it only when more bytes follow.
    fn queue_whole_tail(&mut self) {
        if self.tail.len() == PIECE_BYTES {
            self.shared_tail = std::mem::replace(&mut self.tail, Vec::with_capacity(PIECE_BYTES)).into();
        }
        if !self.shared_tail.is_empty() {
            let tail = std::mem::take(&mut self.shared_tail);
            self.queue(tail);
        }
    }

    fn queue(&mut self, bytes: Bytes) {
        if self.waiting.len() == MOST_WAITING {
            self.merge_oldest();
        }
        let offset = self.tail_offset();
        self.waiting.push_back(Arc::new(LazyLock::new(Box::new(move || subtree(offset, &bytes)))));
        self.unclaimed = self.waiting.len().min(self.unclaimed + 1);
    }

    fn merge_oldest(&mut self) {
        let Some(piece) = self.waiting.pop_front() else { return };
        self.merged += 1;
        let first_joined = self.subtrees.len().saturating_sub(self.merged.trailing_zeros() as usize);
        let root = self.subtrees.drain(first_joined..).rfold(**piece, |right, left| parent(left, right));
        if self.merged.is_power_of_two() { &mut self.left_edge } else { &mut self.subtrees }.push(root);
    }

    /// The hashing that has come up since the last call.
    pub fn pending_hashes(&mut self) -> PendingHashes {
        let first = self.waiting.len() - std::mem::take(&mut self.unclaimed);
        PendingHashes(self.waiting.range(first..).cloned().collect())
    }

    /// The checksum, in hexadecimal.
    pub fn finish(self) -> String {
        self.finish_with_head(&[])
    }

    /// If any bytes follow `head`, zeros fill it up to the size given to [`Self::after_head`].
    pub fn finish_with_head(mut self, head: &[u8]) -> String {
        while !self.waiting.is_empty() {
            self.merge_oldest();
        }
        self.tail.extend_from_slice(&self.shared_tail);
        if self.tail.is_empty() {
            return blake3::hash(head).to_string();
        }
        if self.head_bytes > 0 {
            let mut filled = head.to_vec();
            filled.resize(self.head_bytes, 0);
            self.left_edge.insert(0, subtree(0, &filled));
        }
        let Some(left) = self.left_edge.iter().copied().reduce(parent) else {
            return blake3::hash(&self.tail).to_string();
        };
        let last = subtree(self.tail_offset(), &self.tail);
        let right = self.subtrees.iter().rfold(last, |right, left| parent(*left, right));
        merge_subtrees_root(&left, &right, Mode::Hash).to_string()
    }
}

impl Write for Checksum {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::testing::seeded(40))]

        #[test]
        fn it_is_blake3_whoever_does_the_hashing(
            writes in prop::collection::vec(
                (prop_oneof![0..3usize, 60..80usize], prop_oneof![Just(0), 0..PIECE_BYTES], 0..3u8, any::<bool>()),
                0..5,
            ),
        ) {
            let (mut checksum, mut plain) = (Checksum::default(), Hasher::new());
            std::thread::scope(|scope| {
                for (pieces, more, helper, is_shared) in writes {
                    let mut bytes = vec![0; pieces * PIECE_BYTES + more];
                    plain.finalize_xof().fill(&mut bytes);
                    plain.update(&bytes);
                    if is_shared { checksum.update_shared(bytes.into()) } else { checksum.update(&bytes) };
                    assert!(checksum.waiting.len() <= MOST_WAITING);
                    if helper > 0 {
                        let pending_hashes = checksum.pending_hashes();
                        scope.spawn(move || (helper == 1).then(|| pending_hashes.hash()));
                    }
                }
            });
            prop_assert_eq!(checksum.count(), plain.count());
            prop_assert_eq!(checksum.finish(), plain.finalize().to_string());
        }
    }
}
