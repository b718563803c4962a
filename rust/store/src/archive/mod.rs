//! Writes a bundle's members. Each is read once, checked against its digest and for secrets, and packed.

mod zip;

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, ErrorKind, Seek, Write};

use edgewise_core::hash::Digest;
use edgewise_process::Secrets;
use flate2::write::DeflateEncoder;
use flate2::{Compression, Crc, CrcReader};

use self::zip::{Packing, Zip};
use crate::spread::spread;
use crate::store::{Blobs, copy_checked, copy_hashed};
use crate::system::{self, Root};

/// Members of up to this size are packed in memory, a batch at a time and on all threads.
const LARGEST_SMALL: usize = 256 << 10;
const BATCH: usize = 512;
/// Setting the compressor up for a shorter one costs more than its two headers would save.
const SHORTEST_DEFLATED: usize = 256;
const LEVEL: Compression = Compression::new(3);

pub enum Source {
    Bytes(Vec<u8>),
    Stored,
    /// A path that is absolute, or starts at the root.
    File(Vec<u8>),
    Link(Vec<u8>),
}

pub struct Member {
    /// Without a name it is only checked.
    pub name: Option<String>,
    pub digest: Digest,
    pub source: Source,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Problem {
    Missing,
    Altered,
    HoldsSecret,
}

impl Problem {
    pub fn name(self) -> &'static str {
        ["missing", "altered", "secret"][self as usize]
    }

    fn of(error: &io::Error) -> Self {
        if system::is_absent(error) { Self::Missing } else { Self::Altered }
    }
}

enum Packed {
    Small(Packing, Vec<u8>),
    /// It has not been read yet.
    Large,
    Checked,
    Refused(Problem),
}

/// Fails with `FileTooLarge` when it is given more than a small member has.
#[derive(Default)]
struct SmallContent(Vec<u8>);

impl Write for SmallContent {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > LARGEST_SMALL {
            Err(ErrorKind::FileTooLarge.into())
        } else {
            self.0.write(bytes)
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn deflated(content: &[u8]) -> io::Result<Vec<u8>> {
    thread_local!(static ENCODER: RefCell<DeflateEncoder<Vec<u8>>> = DeflateEncoder::new(Vec::new(), Compression::fast()).into());
    ENCODER.with_borrow_mut(|encoder| {
        encoder.write_all(content)?;
        encoder.reset(Vec::new())
    })
}

pub struct Archiver<'a> {
    pub root: Root,
    pub blobs: &'a dyn Blobs,
    pub secrets: &'a Secrets,
}

impl Archiver<'_> {
    fn copy(&self, member: &Member, out: &mut dyn Write) -> io::Result<()> {
        match &member.source {
            Source::Bytes(bytes) => out.write_all(bytes),
            Source::Stored => self.blobs.copy(&member.digest, out),
            Source::Link(path) => copy_checked(&mut &self.root.link_target(path)?[..], &member.digest, out),
            Source::File(path) => {
                let mut file = system::read(&self.root, path)?;
                let stat = system::stat_of(&file)?;
                if !stat.kind.is_file() || copy_hashed(&mut file, stat.stamp.size + 1, out)? != member.digest {
                    return Err(ErrorKind::InvalidData.into());
                }
                Ok(())
            }
        }
    }

    fn pack_small(&self, member: &Member) -> io::Result<Packed> {
        let mut content = SmallContent::default();
        let copied =
            if member.name.is_some() { self.copy(member, &mut content) } else { self.copy(member, &mut io::sink()) };
        let content = content.0;
        match copied {
            Err(error) if error.kind() == ErrorKind::FileTooLarge => return Ok(Packed::Large),
            Err(error) => return Ok(Packed::Refused(Problem::of(&error))),
            Ok(()) if member.name.is_none() => return Ok(Packed::Checked),
            Ok(()) => {}
        }
        if !self.secrets.is_empty() && self.secrets.occur_in(&content[..])? {
            return Ok(Packed::Refused(Problem::HoldsSecret));
        }
        let mut crc = Crc::new();
        crc.update(&content);
        let size = content.len() as u64;
        let is_deflated = content.len() >= SHORTEST_DEFLATED;
        let packed = if is_deflated { deflated(&content)? } else { content };
        Ok(Packed::Small(Packing { is_deflated, crc: crc.sum(), size, packed_size: packed.len() as u64 }, packed))
    }

    /// It goes through temporary files, in constant memory.
    fn pack_large(&self, member: &Member) -> io::Result<Result<(Packing, File), Problem>> {
        let mut content = tempfile::tempfile()?;
        match self.copy(member, &mut content) {
            Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidData) => {
                return Ok(Err(Problem::of(&error)));
            }
            copied => copied?,
        }
        content.rewind()?;
        if !self.secrets.is_empty() && self.secrets.occur_in(&content)? {
            return Ok(Err(Problem::HoldsSecret));
        }
        content.rewind()?;
        let mut reader = CrcReader::new(content);
        let mut encoder = DeflateEncoder::new(tempfile::tempfile()?, LEVEL);
        let size = io::copy(&mut reader, &mut encoder)?;
        let mut packed = encoder.finish()?;
        let packing =
            Packing { is_deflated: true, crc: reader.crc().sum(), size, packed_size: packed.stream_position()? };
        packed.rewind()?;
        Ok(Ok((packing, packed)))
    }

    /// Returns the place of each member that has a problem. If there is any, what was written is no archive.
    pub fn write(&self, members: &[Member], out: impl Write) -> io::Result<Vec<(usize, Problem)>> {
        let mut zip = Zip::new(out);
        let mut problems = Vec::new();
        let packed = members.chunks(BATCH).flat_map(|batch| spread(batch, 16, |member| self.pack_small(member)));
        for (place, (member, packed)) in members.iter().zip(packed).enumerate() {
            let name = member.name.as_deref().unwrap_or_default();
            match packed? {
                Packed::Small(packing, bytes) => zip.add(name, packing, &mut &bytes[..])?,
                Packed::Large => match self.pack_large(member)? {
                    Ok((packing, mut file)) => zip.add(name, packing, &mut file)?,
                    Err(problem) => problems.push((place, problem)),
                },
                Packed::Checked => {}
                Packed::Refused(problem) => problems.push((place, problem)),
            }
        }
        if problems.is_empty() {
            zip.finish()?;
        }
        Ok(problems)
    }
}
