//! Skips what can't start an import: expressions, comments and strings. Nearly all the time is spent here.

use crate::{Cause, Fault, Scanner, Step};

/// Python's own limit on nested f-strings is lower.
const MOST_NESTING: usize = 400;

/// What ended a stretch of code. A statement may start after each.
pub enum End {
    Line,
    Colon,
    Semicolon,
}

const fn byte_set(members: &[u8]) -> [bool; 256] {
    let mut set = [false; 256];
    let mut at = 0;
    while at < members.len() {
        set[members[at] as usize] = true;
        at += 1;
    }
    set
}

static OUTSIDE_BRACKETS: [bool; 256] = byte_set(b"()[]{}\"'#\\\n:;");
static INSIDE_BRACKETS: [bool; 256] = byte_set(b"()[]{}\"'#");
static IN_FORMATTED_TEXT: [bool; 256] = byte_set(b"{}\"'\\\n");

/// A string that is being skipped.
#[derive(Clone, Copy)]
struct Opening {
    offset: usize,
    quote: u8,
    is_triple: bool,
    /// How many f-strings and replacement fields lie around it.
    nesting: usize,
}

impl Opening {
    fn unclosed(self) -> Fault {
        Fault { cause: Cause::OpenString, offset: self.offset }
    }
}

impl Scanner<'_> {
    /// Goes past the next byte that is in the set, and returns it.
    #[inline(always)]
    fn next_of(&mut self, set: &[bool; 256]) -> Option<u8> {
        let rest = self.cursor.rest();
        let found = rest.iter().position(|&byte| set[byte as usize]);
        self.cursor.at += found.map_or(rest.len(), |at| at + 1);
        found.map(|at| rest[at])
    }

    #[inline]
    pub(crate) fn skip_statement(&mut self) -> Step<End> {
        loop {
            match self.next_of(&OUTSIDE_BRACKETS) {
                None | Some(b'\n') => return Ok(End::Line),
                Some(b':') => return Ok(End::Colon),
                Some(b';') => return Ok(End::Semicolon),
                Some(b')' | b']' | b'}') => {
                    return Err(Fault { cause: Cause::StrayBracket, offset: self.cursor.at - 1 });
                }
                Some(other) => self.skip_construct(other, 0)?,
            }
        }
    }

    /// Skips what the byte before the cursor opens.
    #[inline(always)]
    fn skip_construct(&mut self, opener: u8, nesting: usize) -> Step {
        match opener {
            b'(' | b'[' | b'{' => self.skip_brackets(opener, nesting)?,
            b'"' | b'\'' => self.skip_string(opener, nesting)?,
            b'#' => self.cursor.skip_comment(),
            b'\\' if self.cursor.peek() == Some(b'\n') => self.cursor.at += 1,
            _ => {}
        }
        Ok(())
    }

    fn skip_brackets(&mut self, opener: u8, nesting: usize) -> Step {
        let offset = self.cursor.at - 1;
        let mut depth = 0usize;
        let mut byte = opener;
        loop {
            match byte {
                b'(' => {
                    self.after_bracket();
                    depth += 1;
                }
                b'[' | b'{' => depth += 1,
                b')' | b']' | b'}' if depth == 1 => return Ok(()),
                b')' | b']' | b'}' => depth -= 1,
                b'#' => self.cursor.skip_comment(),
                quote => self.skip_string(quote, nesting)?,
            }
            byte = self.next_of(&INSIDE_BRACKETS).ok_or(Fault { cause: Cause::OpenBracket, offset })?;
        }
    }

    fn skip_string(&mut self, quote: u8, nesting: usize) -> Step {
        let offset = self.cursor.at - 1;
        let is_triple = self.cursor.rest().starts_with(&[quote, quote]);
        self.cursor.at += if is_triple { 2 } else { 0 };
        let opening = Opening { offset, quote, is_triple, nesting };
        if is_formatted(self.cursor.word_before(offset)) {
            return self.skip_formatted_text(opening, false);
        }
        let line_end = if is_triple { quote } else { b'\n' };
        loop {
            let rest = self.cursor.rest();
            let found = memchr::memchr3(quote, b'\\', line_end, rest).ok_or(opening.unclosed())?;
            self.cursor.at += found + 1;
            match rest[found] {
                // Even in a raw string, a quote after a backslash does not close it.
                b'\\' => self.cursor.at += 1,
                b'\n' => return Err(opening.unclosed()),
                _ if self.take_rest_of_quotes(opening) => return Ok(()),
                _ => {}
            }
        }
    }

    /// After one of the string's quotes: whether the string ends here.
    fn take_rest_of_quotes(&mut self, opening: Opening) -> bool {
        let is_triple_end = opening.is_triple && self.cursor.rest().starts_with(&[opening.quote, opening.quote]);
        self.cursor.at += if is_triple_end { 2 } else { 0 };
        is_triple_end || !opening.is_triple
    }

    /// Skips an f-string or a t-string to its end, or one of its format specifications to the end of that field.
    fn skip_formatted_text(&mut self, opening: Opening, is_specification: bool) -> Step {
        loop {
            match self.next_of(&IN_FORMATTED_TEXT).ok_or(opening.unclosed())? {
                b'\\' if matches!(self.cursor.peek(), Some(b'{' | b'}')) => {}
                b'\\' => self.cursor.at += 1,
                b'{' if !is_specification && self.cursor.peek() == Some(b'{') => self.cursor.at += 1,
                // The name in `\N{EN DASH}` is skipped as a field too.
                b'{' => self.skip_field(Opening { nesting: opening.nesting + 1, ..opening })?,
                b'}' if is_specification => return Ok(()),
                b'\n' if !opening.is_triple && !is_specification => return Err(opening.unclosed()),
                quote if quote == opening.quote && self.take_rest_of_quotes(opening) => {
                    return if is_specification { Err(opening.unclosed()) } else { Ok(()) };
                }
                _ => {}
            }
        }
    }

    /// Skips a replacement field. It is code, and may hold any string, with any quotes.
    fn skip_field(&mut self, opening: Opening) -> Step {
        if opening.nesting > MOST_NESTING {
            return Err(Fault { cause: Cause::TooDeep, offset: opening.offset });
        }
        loop {
            match self.next_of(&OUTSIDE_BRACKETS).ok_or(opening.unclosed())? {
                b'}' => return Ok(()),
                b':' => return self.skip_formatted_text(opening, true),
                other => self.skip_construct(other, opening.nesting)?,
            }
        }
    }
}

/// Whether the word before a quote makes the string an f-string or a t-string.
#[inline]
fn is_formatted(prefix: &[u8]) -> bool {
    match *prefix {
        [letter] | [b'r' | b'R', letter] | [letter, b'r' | b'R'] => matches!(letter, b'f' | b'F' | b't' | b'T'),
        _ => false,
    }
}
