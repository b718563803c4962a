//! What is left of a text without a terminal's escape codes, as ECMA-48 defines them.

use std::ops::RangeInclusive;

const ESCAPE: u8 = 0x1b;
const BELL: u8 = 0x07;
/// These two switch the character set. `tput sgr0` ends with one on some terminals.
const SHIFT_OUT: u8 = 0x0e;
const SHIFT_IN: u8 = 0x0f;
/// A code that has not ended after this many bytes counts as ended.
pub const LONGEST_CODE: usize = 4096;

/// The visible bytes of a text, and where each was in that text.
#[derive(Debug, Default)]
pub struct Visible {
    pub text: Vec<u8>,
    pieces: Vec<Piece>,
    /// Where the code starts that the original text ends in, or else that text's length.
    pub complete: usize,
}

/// The start of a stretch between two codes.
#[derive(Debug)]
struct Piece {
    visible: usize,
    original: usize,
}

impl Visible {
    /// Returns `None` if the text has no code.
    pub fn of(original: &[u8]) -> Option<Self> {
        next_code(original)?;
        let mut visible = Self { complete: original.len(), ..Self::default() };
        let mut position = 0;
        while let Some(distance) = next_code(&original[position..]) {
            let code = position + distance;
            visible.push(&original[position..code], position);
            let Some(length) = code_length(&original[code..]) else {
                visible.complete = code;
                return Some(visible);
            };
            position = code + length;
        }
        visible.push(&original[position..], position);
        Some(visible)
    }

    fn push(&mut self, bytes: &[u8], original: usize) {
        if !bytes.is_empty() {
            self.pieces.push(Piece { visible: self.text.len(), original });
            self.text.extend_from_slice(bytes);
        }
    }

    /// Where the visible byte at `index` is in the original text.
    pub fn original(&self, index: usize) -> usize {
        let piece = &self.pieces[self.pieces.partition_point(|piece| piece.visible <= index) - 1];
        piece.original + (index - piece.visible)
    }
}

fn next_code(text: &[u8]) -> Option<usize> {
    memchr::memchr3(ESCAPE, SHIFT_OUT, SHIFT_IN, text)
}

/// The length of the code that `text` starts with. Returns `None` if the code may go on after `text`.
fn code_length(text: &[u8]) -> Option<usize> {
    if text[0] != ESCAPE {
        return Some(1);
    }
    let text = &text[..text.len().min(LONGEST_CODE)];
    let length = match text.get(1)? {
        b'[' => sequence_end(text, 2, b' '..=b'?'),
        b']' | b'P' | b'X' | b'^' | b'_' => string_end(text),
        _ => sequence_end(text, 1, b' '..=b'/'),
    };
    length.or((text.len() == LONGEST_CODE).then_some(LONGEST_CODE))
}

/// A sequence, such as a colour, is any number of `inner` bytes and then one printable byte.
fn sequence_end(text: &[u8], start: usize, inner: RangeInclusive<u8>) -> Option<usize> {
    let last = start + text[start..].iter().position(|byte| !inner.contains(byte))?;
    Some(last + usize::from(text[last].is_ascii_graphic()))
}

/// A string, such as a link's address, ends with a bell, or before the next code or line.
fn string_end(text: &[u8]) -> Option<usize> {
    let last = 2 + memchr::memchr3(BELL, ESCAPE, b'\n', &text[2..])?;
    Some(last + usize::from(text[last] == BELL))
}
