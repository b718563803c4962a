//! What one attempt was given and what it left.

mod files;
mod flaw;

use edgewise_core::hash::Digest;
use edgewise_core::units::Time;

pub use self::files::{File, Files, is_safe};
pub use self::flaw::{Flaw, FlawKind};
use crate::codec::{Reader, put, put_number};
use crate::key::{self, lists};
use crate::reads::Coverage;

/// A receipt of format 1 starts with the length of its node's id, which is never 0.
const MARKER: [u8; 2] = [0, 2];

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Receipt<'a> {
    /// It can be shown and replayed, but never reused, since its key covered less.
    pub is_format_1: bool,
    pub id: &'a str,
    /// The parts of the key.
    pub description: &'a [u8],
    /// Further parts: what the attempt used beyond its key.
    pub reads: &'a [u8],
    /// Reads that no lookup compares.
    pub evidence: &'a [u8],
    /// What [`crate::reads::Finding::all_in`] reads.
    pub findings: &'a [u8],
    pub coverage: Coverage,
    /// When the attempt began, in nanoseconds since 1970.
    pub began: i64,
    /// The digest that enters the keys of its children. Without it, they always run.
    pub result: Option<Digest>,
    pub flaw: Option<Flaw<'a>>,
    pub outputs: Files<'a>,
    pub reports: Files<'a>,
    /// The node's `reports`, which are no part of the key.
    pub declared_reports: &'a str,
    pub value: Option<Digest>,
    pub log: Option<Digest>,
    /// The digest of the root's path, if the outputs or the value hold that path, or the attempt began from kept files.
    pub bound_root: Option<Digest>,
    /// As JSON, the parameters whose values show in the node's definition.
    pub params: &'a str,
    pub run: &'a str,
    pub duration: Time,
    /// The store has a copy of each file.
    pub has_copies: bool,
    /// The attempt ran with `CI` set.
    pub is_from_ci: bool,
    /// The attempt began with files that `keep` had left in place.
    pub is_from_kept_files: bool,
}

fn optional(digest: &Option<Digest>) -> &[u8] {
    digest.as_ref().map_or(&[], |digest| digest)
}

impl<'a> Receipt<'a> {
    pub fn to_bytes(&self) -> Vec<u8> {
        let flaw = self.flaw.as_ref().map_or(Vec::new(), |flaw| [&[flaw.kind as u8], flaw.subject.as_bytes()].concat());
        let texts = [
            self.id.as_bytes(),
            self.description,
            optional(&self.result),
            &flaw,
            self.outputs.0,
            self.reports.0,
            self.declared_reports.as_bytes(),
            optional(&self.value),
            optional(&self.log),
            self.params.as_bytes(),
            self.run.as_bytes(),
        ];
        let flags = [self.has_copies, self.is_from_ci, self.is_from_kept_files];
        let mut out = Vec::with_capacity(self.description.len() + self.reads.len() + self.outputs.0.len() + 256);
        out.extend(MARKER);
        for text in texts {
            put(text, &mut out);
        }
        put_number(self.duration, &mut out);
        out.push((0..).zip(flags).map(|(bit, is_set)| u8::from(is_set) << bit).sum());
        put(self.reads, &mut out);
        put(optional(&self.bound_root), &mut out);
        put(self.evidence, &mut out);
        put(self.findings, &mut out);
        out.push(self.coverage as u8);
        out.extend(self.began.to_le_bytes());
        out
    }

    #[inline]
    pub fn id_of(bytes: &'a [u8]) -> Option<&'a str> {
        Reader(bytes.strip_prefix(&MARKER).unwrap_or(bytes)).text()
    }

    #[inline]
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let is_format_1 = !bytes.starts_with(&MARKER);
        let mut reader = Reader(bytes.strip_prefix(&MARKER).unwrap_or(bytes));
        let mut receipt = Self {
            is_format_1,
            id: reader.text()?,
            description: reader.bytes()?,
            result: reader.optional_digest()?,
            flaw: match reader.bytes()? {
                [] => None,
                sentence if is_format_1 => Some(Flaw::from_sentence(str::from_utf8(sentence).ok()?)),
                [kind, subject @ ..] => {
                    Some(Flaw { kind: FlawKind::numbered(*kind)?, subject: str::from_utf8(subject).ok()?.into() })
                }
            },
            outputs: Files(reader.bytes()?),
            reports: Files(reader.bytes()?),
            declared_reports: reader.text()?,
            value: reader.optional_digest()?,
            log: reader.optional_digest()?,
            params: reader.text()?,
            run: reader.text()?,
            duration: reader.number()?,
            ..Self::default()
        };
        let flags = reader.byte()?;
        let flag = |bit: u8| flags >> bit & 1 == 1;
        receipt.has_copies = flag(0);
        receipt.is_from_ci = flag(1);
        receipt.is_from_kept_files = flag(2);
        if !is_format_1 {
            receipt.reads = reader.bytes()?;
            receipt.bound_root = reader.optional_digest()?;
            receipt.evidence = reader.bytes()?;
            receipt.findings = reader.bytes()?;
            receipt.coverage = *Coverage::ALL.get(usize::from(reader.byte()?))?;
            receipt.began = i64::from_le_bytes(reader.array()?);
        }
        Some(receipt)
    }

    /// Nothing if the node declared nothing that it reads.
    pub fn key(&self) -> Option<Digest> {
        match self.description {
            [] => None,
            description if self.is_format_1 => {
                Some(blake3::keyed_hash(b"edgewise cache key, format no. 1", description).into())
            }
            description => Some(key::key(description)),
        }
    }

    /// The parts for the files of a function's code. They end the evidence, after one of the topic `Module`.
    pub fn sources(&self) -> &'a [u8] {
        let mut reader = Reader(self.evidence);
        while key::Part::read(&mut reader).is_some_and(|part| part.topic != key::Topic::Module) {}
        reader.0
    }

    pub fn files(&self) -> impl Iterator<Item = File<'a>> + use<'a> {
        self.outputs.chain(self.reports)
    }

    /// The blobs that hold its long lists of inputs and reads.
    pub fn chunks(&self) -> impl Iterator<Item = Digest> + use<'a> {
        [self.description, self.reads, self.evidence].into_iter().flat_map(lists::chunk_digests)
    }

    /// The digests that it expects in the store.
    pub fn blobs(&self) -> impl Iterator<Item = Digest> + use<'a> {
        let has_copies = self.has_copies;
        let files = self.files().filter(move |file| has_copies && file.has_content());
        files.map(|file| file.digest).chain(self.value).chain(self.log).chain(self.chunks())
    }

    /// Whether it has neither outputs nor a value. Then all that the attempt did lies where Edgewise can't see it.
    pub fn is_empty(&self) -> bool {
        self.outputs.0.is_empty() && self.value.is_none()
    }

    /// Whether its files are the node's own. What lay in the outputs of an uncached node may be anyone's.
    pub fn owns_files(&self) -> bool {
        self.flaw.as_ref().is_none_or(|flaw| flaw.kind != FlawKind::Uncached)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_receipt_reads_back_and_a_cut_one_is_refused() {
        let receipt = Receipt {
            id: "build",
            reads: b"reads",
            result: Some([1; 32]),
            flaw: Some(FlawKind::Secret.about("`key`".into())),
            bound_root: Some([2; 32]),
            duration: 300,
            is_from_ci: true,
            ..Receipt::default()
        };
        let bytes = receipt.to_bytes();
        assert_eq!(Receipt::read(&bytes), Some(receipt));
        assert_eq!(Receipt::id_of(&bytes), Some("build"));
        assert!((0..bytes.len()).all(|length| Receipt::read(&bytes[..length]).is_none()));
    }
}
