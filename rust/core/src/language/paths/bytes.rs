//! Clean paths as a disk has them, which need not be text. The root is empty.

/// The folders around a path, outermost first, without the root.
pub fn ancestors(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    memchr::memchr_iter(b'/', path).map(|end| &path[..end])
}

/// Whether `path` is `folder` or lies inside it.
pub fn is_within(path: &[u8], folder: &[u8]) -> bool {
    folder.is_empty() || path.strip_prefix(folder).is_some_and(|rest| matches!(rest, [] | [b'/', ..]))
}

/// The last name of a path.
pub fn name(path: &[u8]) -> &[u8] {
    names(path).next_back().unwrap_or(path)
}

/// Each name on a path, outermost first.
pub fn names(path: &[u8]) -> impl DoubleEndedIterator<Item = &[u8]> {
    path.split(|&byte| byte == b'/')
}
