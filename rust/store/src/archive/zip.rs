//! Writes a ZIP file whose members are packed already, as PKWARE's APPNOTE.TXT describes it.
//!
//! Nothing in it depends on when, where or by whom it is written.

use std::io::{self, Read, Write};

const LOCAL_HEADER: u32 = 0x0403_4b50;
const CENTRAL_HEADER: u32 = 0x0201_4b50;
const END_64: u32 = 0x0606_4b50;
const END_64_LOCATOR: u32 = 0x0706_4b50;
const END: u32 = 0x0605_4b50;
/// The versions of the format that a reader needs, without and with numbers of 64 bits.
const VERSION: u16 = 20;
const VERSION_64: u16 = 45;
const MADE_ON_UNIX: u16 = 3 << 8;
/// 1 January 1980, the earliest there is.
const DATE: u16 = 1 << 5 | 1;
const MODE: u32 = 0o100_644;

#[derive(Clone, Copy)]
pub struct Packing {
    pub is_deflated: bool,
    pub crc: u32,
    pub size: u64,
    pub packed_size: u64,
}

pub struct Zip<W> {
    out: W,
    length: u64,
    count: u64,
    directory: Vec<u8>,
}

/// A number that does not fit stands in an extra field.
fn narrow(number: u64, is_wide: bool) -> [u8; 4] {
    if is_wide { u32::MAX } else { number as u32 }.to_le_bytes()
}

fn wide_field(numbers: &[u64]) -> Vec<u8> {
    let mut field = [1u16, 8 * numbers.len() as u16].map(u16::to_le_bytes).concat();
    field.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    field
}

/// The part that a member's two headers have in common.
fn describe(name: &str, packing: Packing, extra: &[u8], out: &mut Vec<u8>) {
    let is_wide = !extra.is_empty();
    let version = if is_wide { VERSION_64 } else { VERSION };
    let method = if packing.is_deflated { 8 } else { 0 };
    // The zeros are the flags and the time of day.
    out.extend([version, 0, method, 0, DATE].map(u16::to_le_bytes).as_flattened());
    out.extend(packing.crc.to_le_bytes());
    out.extend(narrow(packing.packed_size, is_wide));
    out.extend(narrow(packing.size, is_wide));
    out.extend([name.len() as u16, extra.len() as u16].map(u16::to_le_bytes).as_flattened());
}

impl<W: Write> Zip<W> {
    pub fn new(out: W) -> Self {
        Self { out, length: 0, count: 0, directory: Vec::new() }
    }

    pub fn add(&mut self, name: &str, packing: Packing, packed: &mut impl Read) -> io::Result<()> {
        let numbers = [packing.size, packing.packed_size, self.length];
        let is_wide = numbers.iter().any(|&number| number >= u32::MAX.into());
        let extra = |numbers: &[u64]| if is_wide { wide_field(numbers) } else { Vec::new() };

        let mut header = LOCAL_HEADER.to_le_bytes().to_vec();
        describe(name, packing, &extra(&numbers[..2]), &mut header);
        header.extend(name.as_bytes());
        header.extend(extra(&numbers[..2]));

        let row = &mut self.directory;
        row.extend(CENTRAL_HEADER.to_le_bytes());
        row.extend((MADE_ON_UNIX | VERSION_64).to_le_bytes());
        describe(name, packing, &extra(&numbers), row);
        // The comment's length, the disk and the internal attributes.
        row.extend([0; 6]);
        row.extend((MODE << 16).to_le_bytes());
        row.extend(narrow(self.length, is_wide));
        row.extend(name.as_bytes());
        row.extend(extra(&numbers));

        self.out.write_all(&header)?;
        self.length += header.len() as u64 + io::copy(packed, &mut self.out)?;
        self.count += 1;
        Ok(())
    }

    pub fn finish(mut self) -> io::Result<()> {
        let size = self.directory.len() as u64;
        let start = self.length;
        let is_wide = self.count >= u16::MAX.into() || start + size >= u32::MAX.into();
        let mut end = self.directory;
        if is_wide {
            const REST_OF_RECORD: u64 = 44;
            end.extend(END_64.to_le_bytes());
            end.extend(REST_OF_RECORD.to_le_bytes());
            end.extend([MADE_ON_UNIX | VERSION_64, VERSION_64].map(u16::to_le_bytes).as_flattened());
            // Each run of zeros from here on holds the numbers of disks.
            end.extend([0; 8]);
            end.extend([self.count, self.count, size, start].map(u64::to_le_bytes).as_flattened());
            end.extend(END_64_LOCATOR.to_le_bytes());
            end.extend([0; 4]);
            end.extend((start + size).to_le_bytes());
            end.extend(1u32.to_le_bytes());
        }
        let count = self.count.min(u16::MAX.into()) as u16;
        end.extend(END.to_le_bytes());
        end.extend([0; 4]);
        end.extend([count, count].map(u16::to_le_bytes).as_flattened());
        end.extend(narrow(size, is_wide));
        end.extend(narrow(start, is_wide));
        // There is no comment.
        end.extend([0; 2]);
        self.out.write_all(&end)?;
        self.out.flush()
    }
}
