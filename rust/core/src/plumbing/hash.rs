//! BLAKE3, for one long input and for many short ones.

use blake3::hazmat::{self, ChainingValue, HasherExt, Mode};
use blake3::platform::Platform;
use blake3::{BLOCK_LEN, CHUNK_LEN, Hasher, IncrementCounter, OUT_LEN};

use crate::plumbing::parallel::{self, BYTE_GRAIN};

/// A BLAKE3 hash.
pub type Digest = [u8; OUT_LEN];

/// A digest in lower-case hexadecimal.
#[inline]
pub fn hex(digest: &Digest) -> [u8; 2 * OUT_LEN] {
    let digit = |nibble: u8| nibble + if nibble < 10 { b'0' } else { b'a' - 10 };
    let mut text = [0; 2 * OUT_LEN];
    for (pair, byte) in text.chunks_exact_mut(2).zip(digest) {
        pair.copy_from_slice(&[digit(byte >> 4), digit(byte & 15)]);
    }
    text
}

pub fn hex_text(digest: &Digest) -> String {
    blake3::Hash::from(*digest).to_hex().to_string()
}

pub fn from_hex(text: &str) -> Option<Digest> {
    blake3::Hash::from_hex(text).ok().map(Digest::from)
}

/// The plain BLAKE3 hash, with a long input's subtrees spread over threads.
pub fn hash(bytes: &[u8]) -> Digest {
    if parallel::threads_for(bytes.len(), 2 * BYTE_GRAIN) == 1 {
        return blake3::hash(bytes).into();
    }
    let ranges = parallel::split(bytes.len().div_ceil(BYTE_GRAIN), 2);
    let subtree = |number: usize| {
        let start = number * BYTE_GRAIN;
        Hasher::new()
            .set_input_offset(start as u64)
            .update(&bytes[start..bytes.len().min(start + BYTE_GRAIN)])
            .finalize_non_root()
    };
    let mut level: Vec<ChainingValue> = parallel::map(ranges, |range| range.map(subtree).collect::<Vec<_>>()).concat();
    while level.len() > 2 {
        level = level
            .chunks(2)
            .map(|pair| {
                pair.get(1).map_or(pair[0], |right| hazmat::merge_subtrees_non_root(&pair[0], right, Mode::Hash))
            })
            .collect();
    }
    hazmat::merge_subtrees_root(&level[0], &level[1], Mode::Hash).into()
}

/// Inputs that the widest vector unit hashes at once.
const LANES: usize = 16;
const BLOCKS: usize = CHUNK_LEN / BLOCK_LEN;

/// Hashes short inputs side by side, one in each vector lane. The results are plain BLAKE3.
///
/// Lanes must be of one length, in whole blocks, so each input is padded with zeros first.
pub struct PaddedBatch {
    platform: Platform,
    /// By number of blocks less one: the inputs end to end, and where each one's digest goes.
    queues: [(Vec<u8>, Vec<usize>); BLOCKS],
}

impl Default for PaddedBatch {
    fn default() -> Self {
        Self { platform: Platform::detect(), queues: Default::default() }
    }
}

impl PaddedBatch {
    /// Pads `input` and hashes it at once.
    pub fn hash_one(input: &mut Vec<u8>) -> Digest {
        input.resize(input.len().next_multiple_of(BLOCK_LEN), 0);
        blake3::hash(input).into()
    }

    /// Has the digest of a non-empty `input` put into `digests[slot]`, by [`PaddedBatch::flush`] at the latest.
    #[inline]
    pub fn add(&mut self, input: &mut Vec<u8>, slot: usize, digests: &mut [Digest]) {
        let blocks = input.len().div_ceil(BLOCK_LEN);
        let Some((inputs, slots)) = self.queues.get_mut(blocks - 1) else {
            digests[slot] = Self::hash_one(input);
            return;
        };
        inputs.extend_from_slice(input);
        slots.push(slot);
        inputs.resize(slots.len() * blocks * BLOCK_LEN, 0);
        if slots.len() == LANES {
            self.drain(blocks, digests);
        }
    }

    pub fn flush(&mut self, digests: &mut [Digest]) {
        (1..=BLOCKS).for_each(|blocks| self.drain(blocks, digests));
    }

    fn drain(&mut self, blocks: usize, digests: &mut [Digest]) {
        let (inputs, slots) = &mut self.queues[blocks - 1];
        if slots.is_empty() {
            return;
        }
        macro_rules! by_length {
            ($($blocks:literal)+) => { [$(hash_lanes::<{ $blocks * BLOCK_LEN }>),+] };
        }
        let mut lanes = [[0; OUT_LEN]; LANES];
        by_length!(1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16)[blocks - 1](
            &self.platform,
            inputs,
            lanes.as_flattened_mut(),
        );
        slots.drain(..).zip(lanes).for_each(|(slot, digest)| digests[slot] = digest);
        inputs.clear();
    }
}

/// `blake3::platform` carries no promise of stability; a test holds this to `blake3::hash`.
fn hash_lanes<const LENGTH: usize>(platform: &Platform, inputs: &[u8], out: &mut [u8]) {
    // The initial value and the flags of the BLAKE3 specification, for a message of one chunk.
    const IV: [u32; 8] =
        [0x6A09_E667, 0xBB67_AE85, 0x3C6E_F372, 0xA54F_F53A, 0x510E_527F, 0x9B05_688C, 0x1F83_D9AB, 0x5BE0_CD19];
    const CHUNK_START: u8 = 1;
    const CHUNK_END: u8 = 2;
    const ROOT: u8 = 8;
    let (inputs, _) = inputs.as_chunks::<LENGTH>();
    let lanes: [&[u8; LENGTH]; LANES] = std::array::from_fn(|lane| &inputs[lane.min(inputs.len() - 1)]);
    platform.hash_many(&lanes[..inputs.len()], &IV, 0, IncrementCounter::No, 0, CHUNK_START, CHUNK_END | ROOT, out);
}
