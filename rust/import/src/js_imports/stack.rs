//! The parser recurses as deeply as a file nests, so it runs on a stack that the file can't overflow.

use std::panic::resume_unwind;
use std::thread;

/// The most stack that one level of nesting takes, with a wide margin: after a bracket, and after any other token.
const BRACKET: usize = 8 << 10;
const TOKEN: usize = 2 << 10;
/// What a thread that reads files has. Only the pages that are used take memory.
const USUAL: usize = 128 << 20;
const LARGEST: usize = 4 << 30;
/// Brackets nested past this are refused. The parser tries some twice, so time and memory grow with the depth's square.
const DEEPEST: usize = 1000;

/// Why a text was not parsed.
pub(super) enum Refusal {
    TooDeep,
    TooLarge,
}

/// Nothing if the system has no such thread to give.
fn on_thread<R: Send>(size: usize, work: impl FnOnce() -> R + Send) -> Option<R> {
    thread::scope(|scope| {
        let thread = thread::Builder::new().stack_size(size).spawn_scoped(scope, work).ok()?;
        Some(thread.join().unwrap_or_else(|panic| resume_unwind(panic)))
    })
}

/// The number of bytes of stack that the calling thread is known to have.
pub(super) struct Room(usize);

/// Runs `work`, which parses many files, with room for all but the largest.
pub(super) fn with_room(mut work: impl FnMut(&Room) + Send) {
    if on_thread(USUAL, || work(&Room(USUAL))).is_none() {
        work(&Room(0));
    }
}

impl Room {
    /// Runs `parse` here, or on a thread of its own if `text` might need more stack.
    pub fn parse<R: Send>(&self, text: &str, parse: impl FnOnce() -> R + Send) -> Result<R, Refusal> {
        const BASE: usize = 1 << 20;
        let brackets =
            b"([{<".iter().map(|&bracket| memchr::memchr_iter(bracket, text.as_bytes()).count()).sum::<usize>();
        if brackets <= DEEPEST && BASE + brackets * BRACKET + text.len() * TOKEN <= self.0 {
            return Ok(parse());
        }
        match BASE + needed(text)? {
            size if size <= self.0 => Ok(parse()),
            size if size <= LARGEST => on_thread(size, parse).ok_or(Refusal::TooLarge),
            _ => Err(Refusal::TooLarge),
        }
    }
}

/// A bound that holds however the text is read: every level of nesting takes a token, and any token may open one.
fn needed(text: &str) -> Result<usize, Refusal> {
    let mut size = 0;
    let mut depth = 0_usize;
    // A `<` may be a comparison, which nothing closes, so these are counted apart and forgotten often.
    let mut angles = 0_usize;
    let mut is_in_word = false;
    for &byte in text.as_bytes() {
        let was_in_word = std::mem::replace(&mut is_in_word, byte.is_ascii_alphanumeric());
        size += match byte {
            b'(' | b'[' | b'{' | b'<' => BRACKET,
            // Letters outside ASCII make no keyword, so a word of them nests only after another token.
            b')' | b']' | b'}' | b';' | 0..=b' ' | 0x80.. => 0,
            _ if is_in_word && was_in_word => 0,
            _ => TOKEN,
        };
        match byte {
            b'(' | b'[' | b'{' => depth += 1,
            b')' | b']' | b'}' => depth = depth.saturating_sub(1),
            b'<' => angles += 1,
            b'>' => angles = angles.saturating_sub(1),
            b';' => angles = 0,
            _ => {}
        }
        if depth > DEEPEST || angles > DEEPEST {
            return Err(Refusal::TooDeep);
        }
    }
    Ok(size)
}
