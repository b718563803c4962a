//! A node's outputs or reports, as a receipt lists them.

use edgewise_core::hash::Digest;
use edgewise_core::paths::bytes::names;

use crate::codec::{Reader, put, put_number};
use crate::system::Kind;

/// A link's content is its target, and a folder has none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct File<'a> {
    pub path: &'a [u8],
    pub kind: Kind,
    pub mode: u16,
    pub size: u64,
    pub digest: Digest,
}

impl File<'_> {
    pub fn write(&self, out: &mut Vec<u8>) {
        put(self.path, out);
        out.push(self.kind as u8);
        put_number(self.mode.into(), out);
        put_number(self.size, out);
        out.extend(self.digest);
    }

    /// Whether the store keeps a blob for it.
    pub fn has_content(&self) -> bool {
        self.kind.is_file() || self.kind == Kind::Link
    }
}

/// A list of files, sorted by path.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Files<'a>(pub &'a [u8]);

impl<'a> Iterator for Files<'a> {
    type Item = File<'a>;

    #[inline]
    fn next(&mut self) -> Option<File<'a>> {
        let mut reader = Reader(self.0);
        let file = File {
            path: reader.bytes()?,
            kind: *Kind::ALL.get(usize::from(reader.byte()?))?,
            mode: reader.number()? as u16 & 0o777,
            size: reader.number()?,
            digest: reader.array()?,
        };
        self.0 = reader.0;
        Some(file)
    }
}

/// Whether a path that was read from a store or a bundle stays inside the folder that it is joined to.
pub fn is_safe(path: &[u8]) -> bool {
    let is_odd = |byte: &u8| *byte == 0 || cfg!(windows) && matches!(byte, b'\\' | b':');
    !path.iter().any(is_odd) && !names(path).any(|name| matches!(name, b"" | b"." | b".."))
}
