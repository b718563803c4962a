//! Looks for a kind of byte in texts that are mostly short, where a call or a mispredicted loop costs more than the look.

/// Whether any byte is wanted. Blocks overlap, so that no tail is left for a loop of its own.
#[inline(always)]
pub fn any_byte(text: &str, is_wanted: impl Fn(u8) -> bool + Copy) -> bool {
    let bytes = text.as_bytes();
    // No early exit, so that this is a few vector instructions.
    let in_block = |block: &[u8]| block.iter().fold(false, |found, &byte| found | is_wanted(byte));
    match bytes.len() {
        0..8 => in_block(bytes),
        length @ 8..16 => in_block(&bytes[..8]) | in_block(&bytes[length - 8..][..8]),
        length @ 16..=48 => {
            in_block(&bytes[..16]) | in_block(&bytes[length / 2 - 8..][..16]) | in_block(&bytes[length - 16..][..16])
        }
        length => in_block(bytes.as_chunks::<32>().0.as_flattened()) | in_block(&bytes[length - 32..][..32]),
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_byte_is_found_at_every_place_of_every_length() {
        for length in 0..140 {
            assert!(!super::any_byte(&"a".repeat(length), |byte| byte == b'$'));
            for at in 0..length {
                let text = format!("{}${}", "a".repeat(at), "a".repeat(length - at - 1));
                assert!(super::any_byte(&text, |byte| byte == b'$'), "{at} of {length}");
            }
        }
    }
}
