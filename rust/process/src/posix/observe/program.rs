//! Finds the interpreter that the kernel loads for a program, which no call of the command names.

use std::fs::File;
use std::io;
use std::mem::offset_of;
use std::os::unix::fs::FileExt;
use std::path::Path;

use libc::{Elf64_Ehdr, Elf64_Phdr};

/// The kernel reads this much of a `#!` line.
const HEAD: usize = 256;
/// The start of a 64-bit little-endian ELF file.
const ELF: &[u8] = b"\x7fELF\x02\x01";

pub enum Interpreter {
    /// It may have an interpreter itself.
    Script(Vec<u8>),
    Elf(Vec<u8>),
}

pub fn interpreter(program: &Path) -> io::Result<Option<Interpreter>> {
    let file = File::open(program)?;
    let head = read(&file, 0, HEAD)?;
    if let Some(line) = head.strip_prefix(b"#!") {
        let line = line.split(|byte| b"\n\0".contains(byte)).next().unwrap_or_default();
        let first_word = line.split(|byte| b" \t".contains(byte)).find(|word| !word.is_empty());
        return Ok(first_word.map(|word| Interpreter::Script(word.to_vec())));
    }
    if !head.starts_with(ELF) || head.len() < size_of::<Elf64_Ehdr>() {
        return Ok(None);
    }
    let start = u64::from_le_bytes(field(&head, offset_of!(Elf64_Ehdr, e_phoff)));
    let count = u16::from_le_bytes(field(&head, offset_of!(Elf64_Ehdr, e_phnum)));
    let segments = read(&file, start, usize::from(count) * size_of::<Elf64_Phdr>())?;
    for segment in segments.chunks_exact(size_of::<Elf64_Phdr>()) {
        if u32::from_le_bytes(field(segment, offset_of!(Elf64_Phdr, p_type))) == libc::PT_INTERP {
            let start = u64::from_le_bytes(field(segment, offset_of!(Elf64_Phdr, p_offset)));
            let size = u64::from_le_bytes(field(segment, offset_of!(Elf64_Phdr, p_filesz)));
            let mut path = read(&file, start, size.min(libc::PATH_MAX as u64) as usize)?;
            path.truncate(memchr::memchr(0, &path).unwrap_or(0));
            return Ok(Some(Interpreter::Elf(path)));
        }
    }
    Ok(None)
}

fn read(file: &File, start: u64, most: usize) -> io::Result<Vec<u8>> {
    let mut bytes = vec![0; most];
    let count = file.read_at(&mut bytes, start)?;
    bytes.truncate(count);
    Ok(bytes)
}

fn field<const SIZE: usize>(record: &[u8], offset: usize) -> [u8; SIZE] {
    std::array::from_fn(|index| record[offset + index])
}
