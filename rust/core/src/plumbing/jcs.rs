//! The pieces of RFC 8785 JSON: strings, numbers and the order of keys.

use std::cmp::Ordering;

use crate::plumbing::scan::any_byte;

/// Where canonical bytes go. Counting them first lets a caller allocate exactly once.
pub trait Sink {
    fn put(&mut self, bytes: &[u8]);
}

impl Sink for Vec<u8> {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.extend_from_slice(bytes);
    }
}

/// Counts the bytes.
impl Sink for usize {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        *self += bytes.len();
    }
}

/// Fills the slice from its start, and leaves the part that is still empty.
impl Sink for &mut [u8] {
    #[inline]
    fn put(&mut self, bytes: &[u8]) {
        self.split_off_mut(..bytes.len()).expect("the bytes were counted").copy_from_slice(bytes);
    }
}

#[inline]
fn needs_escape(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\')
}

/// Whether the text is its own JSON, given quotes.
#[inline]
pub fn is_plain(text: &str) -> bool {
    !any_byte(text, needs_escape)
}

#[inline]
pub fn string(text: &str, out: &mut impl Sink) {
    out.put(b"\"");
    if is_plain(text) {
        out.put(text.as_bytes())
    } else {
        escape(text, out)
    }
    out.put(b"\"");
}

fn escape(text: &str, out: &mut impl Sink) {
    for piece in text.as_bytes().split_inclusive(|&byte| needs_escape(byte)) {
        match piece.split_last() {
            Some((&last, plain)) if needs_escape(last) => {
                out.put(plain);
                match b"\"\\\x08\x0c\n\r\t".iter().position(|&short| short == last) {
                    Some(at) => out.put(&[b'\\', b"\"\\bfnrt"[at]]),
                    None => out.put(format!("\\u{last:04x}").as_bytes()),
                }
            }
            _ => out.put(piece),
        }
    }
}

/// A finite number, as ECMAScript prints it.
pub fn number(value: f64, out: &mut impl Sink) {
    let mut whole = value as u64;
    if whole as f64 != value || whole >= 1 << 53 {
        return out.put(ryu_js::Buffer::new().format(value).as_bytes());
    }
    // Most numbers are whole, and their digits need no search.
    let mut digits = [0; 16];
    let length = whole.checked_ilog10().unwrap_or(0) as usize + 1;
    for digit in digits[..length].iter_mut().rev() {
        (*digit, whole) = (b'0' + (whole % 10) as u8, whole / 10);
    }
    out.put(&digits[..length]);
}

pub fn number_text(value: f64) -> String {
    ryu_js::Buffer::new().format(value).to_owned()
}

/// The shortest text that reads back as this float, and not as an integer: `1.0`, `-0.0`, `0.5`, `1e+21`.
pub fn float_text(value: f64) -> String {
    let sign = if value == 0.0 && value.is_sign_negative() { "-" } else { "" };
    let text = number_text(value);
    let is_integer = text.bytes().all(|byte| byte.is_ascii_digit() || byte == b'-');
    [sign, &text, if is_integer { ".0" } else { "" }].concat()
}

/// Keys sort by UTF-16 unit, which differs from code point order past U+FFFF.
pub fn compare_keys(a: &str, b: &str) -> Ordering {
    a.encode_utf16().cmp(b.encode_utf16())
}

/// Writes `items` between the two `brackets`, with commas.
#[inline]
pub fn sequence<T, S: Sink>(
    brackets: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    out: &mut S,
    mut write: impl FnMut(T, &mut S),
) {
    out.put(&brackets[..1]);
    for (step, item) in items.into_iter().enumerate() {
        if step > 0 {
            out.put(b",");
        }
        write(item, out);
    }
    out.put(&brackets[1..]);
}
