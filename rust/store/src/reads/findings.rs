//! Where what an attempt was seen to do differs from what its node declares.

use crate::codec::{Reader, put, put_number};

/// A finding names no more paths than this.
const MOST_PATHS: usize = 12;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FindingCode {
    UndeclaredInput,
    UndeclaredOutput,
    HiddenEdge,
    /// An undeclared output that the attempt made from what was in the file before.
    EditedFile,
}

impl FindingCode {
    const ALL: [Self; 4] = [Self::UndeclaredInput, Self::UndeclaredOutput, Self::HiddenEdge, Self::EditedFile];

    pub fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|code| code.name() == name)
    }

    pub fn name(self) -> &'static str {
        ["undeclared-input", "undeclared-output", "hidden-edge", "edited-file"][self as usize]
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: FindingCode,
    /// For a hidden edge, the id of the node whose output was read.
    pub producer: String,
    /// How many paths it is about, and the first of them, sorted.
    pub count: u64,
    pub paths: Vec<Vec<u8>>,
}

impl Finding {
    /// Nothing if there are no paths.
    pub(super) fn of(code: FindingCode, producer: &str, mut paths: Vec<Vec<u8>>) -> Option<Self> {
        let count = paths.len() as u64;
        paths.sort_unstable();
        paths.truncate(MOST_PATHS);
        (count > 0).then(|| Self { code, producer: producer.into(), count, paths })
    }

    pub(super) fn write(&self, out: &mut Vec<u8>) {
        out.push(self.code as u8);
        put(self.producer.as_bytes(), out);
        put_number(self.count, out);
        put_number(self.paths.len() as u64, out);
        for path in &self.paths {
            put(path, out);
        }
    }

    /// The findings of a receipt.
    pub fn all_in(bytes: &[u8]) -> impl Iterator<Item = Self> {
        let mut reader = Reader(bytes);
        std::iter::from_fn(move || {
            Some(Self {
                code: *FindingCode::ALL.get(usize::from(reader.byte()?))?,
                producer: reader.text()?.into(),
                count: reader.number()?,
                paths: (0..reader.number()?).map(|_| reader.bytes().map(Vec::from)).collect::<Option<_>>()?,
            })
        })
    }
}
