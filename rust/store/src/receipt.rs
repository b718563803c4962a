//! What one attempt was given and what it left.

use edgewise_core::hash::Digest;
use edgewise_core::units::Time;

use crate::codec::{Reader, put, put_number};
use crate::system::Kind;

/// An output or a report. A link's content is its target, and a folder has none.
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

    /// Whether the store keeps something for it.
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
    !path.iter().any(is_odd) && !path.split(|&byte| byte == b'/').any(|part| matches!(part, b"" | b"." | b".."))
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Receipt<'a> {
    pub id: &'a str,
    /// The parts of the key.
    pub description: &'a [u8],
    /// What enters the keys of its children. Without it, they always run.
    pub share: Option<Digest>,
    /// Why it can't stand in for another attempt. It completes "its last attempt ...".
    pub flaw: &'a str,
    /// The store has a copy of each file.
    pub has_copies: bool,
    pub outputs: Files<'a>,
    pub reports: Files<'a>,
    /// The node's `reports`, which are no part of the key.
    pub declared_reports: &'a str,
    pub value: Option<Digest>,
    pub log: Option<Digest>,
    /// As JSON, the parameters whose values show in the node's definition.
    pub params: &'a str,
    pub run: &'a str,
    pub duration: Time,
}

impl<'a> Receipt<'a> {
    pub fn to_bytes(self) -> Vec<u8> {
        fn optional(digest: &Option<Digest>) -> &[u8] {
            digest.as_ref().map_or(&[], |digest| digest)
        }
        let texts = [
            self.id.as_bytes(),
            self.description,
            optional(&self.share),
            self.flaw.as_bytes(),
            self.outputs.0,
            self.reports.0,
            self.declared_reports.as_bytes(),
            optional(&self.value),
            optional(&self.log),
            self.params.as_bytes(),
            self.run.as_bytes(),
        ];
        let mut out = Vec::with_capacity(texts.iter().map(|text| text.len() + 4).sum());
        texts.into_iter().for_each(|text| put(text, &mut out));
        put_number(self.duration, &mut out);
        out.push(self.has_copies.into());
        out
    }

    #[inline]
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        Some(Self {
            id: reader.text()?,
            description: reader.bytes()?,
            share: reader.optional_digest()?,
            flaw: reader.text()?,
            outputs: Files(reader.bytes()?),
            reports: Files(reader.bytes()?),
            declared_reports: reader.text()?,
            value: reader.optional_digest()?,
            log: reader.optional_digest()?,
            params: reader.text()?,
            run: reader.text()?,
            duration: reader.number()?,
            has_copies: reader.byte()? == 1,
        })
    }

    pub fn files(&self) -> impl Iterator<Item = File<'a>> + use<'a> {
        self.outputs.chain(self.reports)
    }

    /// The digests that it expects in the store.
    pub fn blobs(&self) -> impl Iterator<Item = Digest> + use<'a> {
        let has_copies = self.has_copies;
        let files = self.files().filter(move |file| has_copies && file.has_content());
        files.map(|file| file.digest).chain(self.value).chain(self.log)
    }

    /// With neither outputs nor a value, all that it did lies where Edgewise can't see it.
    pub fn is_empty(&self) -> bool {
        self.outputs.0.is_empty() && self.value.is_none()
    }
}
