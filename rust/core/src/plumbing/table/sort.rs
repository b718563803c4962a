use super::Texts;
use crate::plumbing::parallel::{self, NODE_GRAIN};

/// Bytes of a text that one round compares.
const WINDOW: usize = 11;

/// The positions of `texts` in code point order. Equal texts keep their order.
pub fn sorted_positions(texts: &Texts) -> Vec<u32> {
    let count = texts.len();
    let threads = parallel::threads_for(count, NODE_GRAIN);
    // Splitters from a sample give each thread a stretch of the result.
    let samples = if threads == 1 { 0 } else { threads * 256 };
    let mut sample: Vec<&[u8]> = (0..samples).map(|step| texts.bytes((step * count / samples) as u32)).collect();
    sample.sort_unstable();
    let splitter = |part: usize| (part > 0 && part < threads).then(|| sample[part * 256]);
    parallel::map(0..threads, |part| {
        let low = splitter(part);
        let high = splitter(part + 1);
        let is_mine = |text: &[u8]| low.is_none_or(|low| text >= low) && high.is_none_or(|high| text < high);
        let mut keys: Vec<u128> =
            (0..count as u32).filter(|&at| is_mine(texts.bytes(at))).map(|at| key(texts, at, 0)).collect();
        refine(texts, &mut keys);
        keys.iter().map(|&key| key as u32).collect::<Vec<_>>()
    })
    .concat()
}

/// Packs a window of the text, how much of the window it fills, and its position.
#[inline]
fn key(texts: &Texts, at: u32, depth: usize) -> u128 {
    let rest = &texts.bytes(at)[depth..];
    let window = rest.first_chunk::<16>().copied().unwrap_or_else(|| {
        let mut padded = [0; 16];
        padded[..rest.len()].copy_from_slice(rest);
        padded
    });
    (u128::from_be_bytes(window) & (!0 << 40)) | (rest.len().min(WINDOW + 1) as u128) << 32 | u128::from(at)
}

/// Sorts integers rather than texts: ids share long prefixes, and lie far apart in memory.
fn refine(texts: &Texts, keys: &mut [u128]) {
    let mut pending = vec![(0..keys.len(), 0)];
    while let Some((range, depth)) = pending.pop() {
        let mut start = range.start;
        let group = &mut keys[range];
        if depth > 0 {
            for step in 0..group.len() {
                if let Some(&far) = group.get(step + 24) {
                    texts.prefetch_bounds(far as u32);
                    texts.prefetch_text(group[step + 12] as u32);
                }
                group[step] = key(texts, group[step] as u32, depth);
            }
        }
        // Keys arrive in position order, which a stable sort keeps; few distinct windows sort fast.
        group.sort_by_key(|key| key >> 32);
        for ties in group.chunk_by(|a, b| a >> 32 == b >> 32) {
            if ties.len() > 1 && (ties[0] >> 32) as u8 as usize > WINDOW {
                pending.push((start..start + ties.len(), depth + WINDOW));
            }
            start += ties.len();
        }
    }
}
