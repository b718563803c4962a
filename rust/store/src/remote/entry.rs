//! A result as a remote lists it: its receipt, and where its blobs are.

use std::sync::Arc;

use edgewise_core::hash::{Digest, hash};

use crate::codec::{Reader, put, put_number};
use crate::key::{self, Topic};
use crate::receipt::Receipt;

/// The listings of many nodes take about this many bytes at most.
const LARGEST_LISTING: usize = 4 << 20;
/// They hold only a stub for a larger entry.
const LARGEST_LISTED: usize = 32 << 10;

/// A pack, or a blob that travels in pieces.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stored {
    pub digest: Digest,
    pub size: u64,
}

/// Where some of a result's blobs are.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Places {
    pub packs: Vec<Stored>,
    pub large_blobs: Vec<Stored>,
}

/// A result's blobs are fetched in two steps, since a lookup needs only the first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Section {
    /// Its lists of inputs and reads, its value and its log.
    Details,
    Files,
}

impl Section {
    pub fn blobs(self, receipt: &Receipt) -> Vec<Digest> {
        let files = receipt.files().filter(|file| file.has_content());
        match self {
            Self::Details => Receipt { has_copies: false, ..receipt.clone() }.blobs().collect(),
            Self::Files => files.map(|file| file.digest).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Entry {
    pub id: String,
    pub key: Digest,
    /// A digest of the platform in its key. Each platform has a latest result of its own.
    pub platform: Digest,
    /// Names the listing of the run that uploaded it.
    pub run: Digest,
    /// It is empty in a stub, which only says under which key to look.
    pub receipt: Vec<u8>,
    pub details: Places,
    pub files: Places,
}

pub fn platform_of(description: &[u8]) -> Digest {
    let mut platform = Vec::new();
    for part in key::parts(description).filter(|part| part.topic == Topic::Platform) {
        part.write(&mut platform);
    }
    hash(&platform)
}

fn write_list(list: &[Stored], out: &mut Vec<u8>) {
    put_number(list.len() as u64, out);
    for item in list {
        out.extend(item.digest);
        put_number(item.size, out);
    }
}

fn read_list(reader: &mut Reader) -> Option<Vec<Stored>> {
    (0..reader.number()?).map(|_| Some(Stored { digest: reader.array()?, size: reader.number()? })).collect()
}

impl Entry {
    pub fn places(&self, section: Section) -> &Places {
        match section {
            Section::Details => &self.details,
            Section::Files => &self.files,
        }
    }

    pub fn is_stub(&self) -> bool {
        self.receipt.is_empty()
    }

    /// The bytes of its packs and large blobs.
    pub fn size(&self) -> u64 {
        let all = [&self.details, &self.files].into_iter().flat_map(|it| it.packs.iter().chain(&it.large_blobs));
        all.fold(0, |sum, item| sum.saturating_add(item.size))
    }

    /// Nothing for a stub, or for a receipt that no sound writer would have listed so.
    pub fn read_receipt(&self) -> Option<Receipt<'_>> {
        let receipt = Receipt::read(&self.receipt)?;
        let is_shareable = receipt.has_copies && !receipt.is_from_kept_files && !receipt.is_format_1;
        (is_shareable && receipt.id == self.id && receipt.key() == Some(self.key)).then_some(receipt)
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        put(self.id.as_bytes(), out);
        out.extend([self.key, self.platform, self.run].as_flattened());
        put(&self.receipt, out);
        for places in [&self.details, &self.files] {
            write_list(&places.packs, out);
            write_list(&places.large_blobs, out);
        }
    }

    fn read(reader: &mut Reader) -> Option<Self> {
        Some(Self {
            id: reader.text()?.into(),
            key: reader.array()?,
            platform: reader.array()?,
            run: reader.array()?,
            receipt: reader.bytes()?.into(),
            details: Places { packs: read_list(reader)?, large_blobs: read_list(reader)? },
            files: Places { packs: read_list(reader)?, large_blobs: read_list(reader)? },
        })
    }

    fn stub(&self) -> Self {
        Self { id: self.id.clone(), key: self.key, platform: self.platform, run: self.run, ..Self::default() }
    }
}

pub fn read_listing(bytes: &[u8]) -> Vec<Arc<Entry>> {
    let mut reader = Reader(bytes);
    std::iter::from_fn(|| Entry::read(&mut reader).map(Arc::new)).collect()
}

/// The listing of many nodes. Its first half may hold whole entries, and what does not fit at all is left out.
pub fn write_listing(entries: &[Arc<Entry>]) -> Vec<u8> {
    let mut listing = Vec::new();
    for entry in entries {
        let start = listing.len();
        if start > LARGEST_LISTING {
            break;
        }
        entry.write(&mut listing);
        if listing.len() - start > LARGEST_LISTED || start > LARGEST_LISTING / 2 {
            listing.truncate(start);
            entry.stub().write(&mut listing);
        }
    }
    listing
}
