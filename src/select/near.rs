//! `--dedup near`: MinHash over runs of five words, with one key for each band of hashes.
//!
//! Two texts whose sets of runs have the Jaccard similarity s share a key with probability
//! 1 - (1 - s^rows)^bands.

use xxhash_rust::xxh3::{xxh3_64, xxh3_128_with_seed};

use super::Key;
use super::words::runs;
use crate::hot_loop::with_wide_vectors;

const SHINGLE_WORDS: usize = 5;
const HASHES: usize = 112;
/// How many hashes are computed side by side.
const LANES: usize = 16;

#[derive(Clone)]
pub(super) struct MinHash {
    /// The hashes in a band.
    rows: usize,
    /// Hash i of a shingle x is `x * factors[i] + offsets[i]`, which permutes the numbers of 32 bits.
    factors: [u32; HASHES],
    offsets: [u32; HASHES],
    shingles: Vec<u32>,
}

impl MinHash {
    /// Chooses the size of a band so that the probability rises most steeply near `threshold`.
    pub fn new(threshold: f64) -> Self {
        let miss = |rows: &usize| (((HASHES / rows) as f64).powf(-1.0 / *rows as f64) - threshold).abs();
        let random = |number: usize| xxh3_64(&(number as u64).to_le_bytes());
        Self {
            rows: (1..=HASHES / 2).min_by(|a, b| miss(a).total_cmp(&miss(b))).unwrap_or(1),
            factors: std::array::from_fn(|number| random(number) as u32 | 1),
            offsets: std::array::from_fn(|number| (random(number) >> 32) as u32),
            shingles: Vec::new(),
        }
    }

    /// `words` holds a hash of each word. A text that is too short for a shingle is compared whole.
    pub fn each_key(&mut self, words: &[u64], mut visit: impl FnMut(Key)) {
        if words.len() < SHINGLE_WORDS {
            if !words.is_empty() {
                visit(xxh3_128_with_seed(bytemuck::cast_slice(words), 0));
            }
            return;
        }
        self.shingles.clear();
        self.shingles.extend(runs(words, SHINGLE_WORDS).map(|run| (run >> 32) as u32));
        let signature = with_wide_vectors(
            #[inline(always)]
            || self.signature(),
        );
        for (number, band) in (1..).zip(signature.chunks_exact(self.rows)) {
            visit(xxh3_128_with_seed(bytemuck::cast_slice(band), number));
        }
    }

    /// The least value of each hash over the shingles.
    #[inline(always)]
    fn signature(&self) -> [u32; HASHES] {
        let mut signature = [0; HASHES];
        let hashes = self.factors.as_chunks::<LANES>().0.iter().zip(self.offsets.as_chunks::<LANES>().0);
        for (out, (factors, offsets)) in signature.as_chunks_mut::<LANES>().0.iter_mut().zip(hashes) {
            let mut least = [u32::MAX; LANES];
            for shingle in &self.shingles {
                for lane in 0..LANES {
                    least[lane] =
                        least[lane].min(shingle.wrapping_mul(factors[lane]).wrapping_add(offsets[lane]));
                }
            }
            *out = least;
        }
        signature
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::select::words::Words;

    /// The share of pairs that are caught, where each text has 20 shingles and `shared` are in both.
    fn caught(threshold: f64, shared: usize) -> f64 {
        const PAIRS: usize = 500;
        let (mut near, mut words) = (MinHash::new(threshold), Words::default());
        let mut keys = |pair: usize, side: &str| {
            let word =
                |at| format!("p{pair}w{at}{} ", if at < shared + SHINGLE_WORDS - 1 { "" } else { side });
            let (text, mut keys) = ((0..20 + SHINGLE_WORDS - 1).map(word).collect::<String>(), Vec::new());
            near.each_key(words.split_at_punctuation(&text), |key| keys.push(key));
            keys
        };
        let is_caught =
            |pair: &usize| keys(*pair, "a").into_iter().zip(keys(*pair, "b")).any(|(a, b)| a == b);
        (0..PAIRS).filter(is_caught).count() as f64 / PAIRS as f64
    }

    #[test]
    fn planted_pairs_are_caught_at_the_rate_of_the_formula() {
        for (threshold, bands, rows, shares) in
            [(0.72, 14, 8, &[10, 14, 16, 18, 20][..]), (0.54, 22, 5, &[12, 14])]
        {
            assert_eq!(MinHash::new(threshold).rows, rows);
            for shared in shares {
                let similarity = *shared as f64 / (40 - shared) as f64;
                let expected = 1.0 - (1.0 - similarity.powi(rows as i32)).powi(bands);
                let (found, deviation) =
                    (caught(threshold, *shared), (expected * (1.0 - expected) / 500.0).sqrt());
                assert!(
                    (found - expected).abs() <= 3.5 * deviation,
                    "{found} for {expected} at {similarity}"
                );
            }
        }
    }

    #[test]
    fn wide_vectors_give_the_plain_signature() {
        let mut near = MinHash::new(0.72);
        near.shingles = (0..99u32).map(|number| number.wrapping_mul(0x9e37_79b9)).collect();
        let hash = |at: usize, x: &u32| x.wrapping_mul(near.factors[at]).wrapping_add(near.offsets[at]);
        let plain: [u32; HASHES] =
            std::array::from_fn(|at| near.shingles.iter().map(|x| hash(at, x)).min().unwrap());
        // A closure that is not inlined would be compiled without AVX2.
        let wide = with_wide_vectors(
            #[inline(always)]
            || near.signature(),
        );
        assert_eq!((wide, near.signature()), (plain, plain));
    }
}
