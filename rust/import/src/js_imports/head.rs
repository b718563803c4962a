//! Most files have their imports at the top. What follows the last word that could be part of one needs no parser.

use std::sync::LazyLock;

use memchr::memmem::Finder;

use super::runners::{MOCKING, SETUP_KEYS};

/// Every reference that `scan` finds has one of these words, or one of a test runner's. `\u` may spell any of them.
const WORDS: [&str; 5] = ["import", "from", "require", "<reference", "\\u"];

/// The start of a text, up to the first unindented line after all that could refer to another file.
///
/// If this parses without an error, it ends between two statements, and so has all the references of the whole.
pub(super) fn head(text: &str) -> &str {
    static FINDERS: LazyLock<Vec<Finder>> =
        LazyLock::new(|| WORDS.iter().chain(&MOCKING).chain(&SETUP_KEYS).map(Finder::new).collect());
    let bytes = text.as_bytes();
    let mut end = 0;
    for finder in FINDERS.iter() {
        let start = end;
        for found in finder.find_iter(&bytes[start..]) {
            let after = start + found + finder.needle().len();
            if may_refer(finder.needle(), &bytes[after..]) {
                end = after;
            }
        }
    }
    if end == 0 {
        return "";
    }
    // A line that starts with a letter can't give a call its arguments.
    let mut line_starts = memchr::memchr_iter(b'\n', &bytes[end..]).map(|at| end + at + 1);
    let cut = line_starts.find(|&at| bytes.get(at).is_some_and(u8::is_ascii_alphabetic));
    &text[..cut.unwrap_or(text.len())]
}

/// Rules out the common uses of a word that refer to nothing, such as `required`, `Array.from(` and `spy.mock.calls`.
fn may_refer(word: &[u8], rest: &[u8]) -> bool {
    let next = rest.trim_ascii_start().first().copied().unwrap_or_default();
    match word {
        b"\\u" | b"<reference" => true,
        _ if rest.first().is_some_and(u8::is_ascii_alphanumeric) => false,
        b"from" => !next.is_ascii_alphanumeric() && next != b'(' && next != b':',
        b"mock" => next != b'.',
        _ => true,
    }
}
