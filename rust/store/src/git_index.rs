//! Reads git's index, of version 2, 3 or 4. See gitformat-index(5).
//!
//! Starting git to ask it would take longer than a whole run with nothing to do.

/// An entry starts with its times, inode, mode, owner and size.
const STAT_LENGTH: usize = 40;
const HAS_MORE_FLAGS: u8 = 0x40;
/// The flags give a path's length up to this.
const LONG_PATH: usize = 0xfff;

pub struct Entry<'a> {
    pub path: &'a [u8],
    pub mode: &'a [u8],
    /// The digest of its content, and its flags.
    pub object: &'a [u8],
}

/// Takes a number of bytes to drop from the last path, by which version 4 shortens each entry.
fn take_dropped(rest: &[u8], at: &mut usize) -> Option<usize> {
    let mut dropped: usize = 0;
    loop {
        let byte = *rest.get(*at)?;
        *at += 1;
        dropped += usize::from(byte & 0x7f);
        if byte < 0x80 {
            return Some(dropped);
        }
        dropped = dropped.checked_add(1)?.checked_mul(0x80)?;
    }
}

/// Visits the entries as far as they are sound. If all are, returns the extensions that follow them.
pub fn read(index: &[u8], digest_length: usize, mut visit: impl FnMut(Entry)) -> Option<&[u8]> {
    let (version, rest) = index.strip_prefix(b"DIRC")?.split_first_chunk()?;
    let (count, mut rest) = rest.split_first_chunk()?;
    let is_compressed = u32::from_be_bytes(*version) == 4;
    let mut path = Vec::new();
    for _ in 0..u32::from_be_bytes(*count) {
        let flags: &[u8; 2] = rest.get(STAT_LENGTH + digest_length..)?.first_chunk()?;
        let object_end = STAT_LENGTH + digest_length + if flags[0] & HAS_MORE_FLAGS == 0 { 2 } else { 4 };
        let mut at = object_end;
        let dropped = if is_compressed { take_dropped(rest, &mut at)? } else { path.len() };
        let end = at + memchr::memchr(0, rest.get(at..)?)?;
        path.truncate(path.len().checked_sub(dropped)?);
        path.extend_from_slice(&rest[at..end]);
        if path.len().min(LONG_PATH) != usize::from(u16::from_be_bytes(*flags)) & LONG_PATH {
            return None;
        }
        visit(Entry { path: &path, mode: &rest[24..28], object: &rest[STAT_LENGTH..object_end] });
        rest = rest.get(if is_compressed { end + 1 } else { (end + 1).next_multiple_of(8) }..)?;
    }
    Some(rest)
}
