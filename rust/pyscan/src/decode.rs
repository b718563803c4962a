//! Bytes become text, by the encoding that the file declares (PEP 263).

use std::borrow::Cow;

use encoding_rs::{Encoding, UTF_8, WINDOWS_1252};

use crate::{Cause, MOST_BYTES};

/// The file's text, in which every line ends with `\n` alone.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, Cause> {
    if bytes.len() > MOST_BYTES {
        return Err(Cause::TooLarge);
    }
    let bytes = bytes.strip_prefix(b"\xef\xbb\xbf").unwrap_or(bytes);
    let encoding = declared(bytes).map_or(Some(UTF_8), encoding_named).ok_or(Cause::UnknownEncoding)?;
    let text = encoding.decode_without_bom_handling_and_without_replacement(bytes).ok_or(Cause::NotText)?;
    if memchr::memchr2(b'\r', 0, text.as_bytes()).is_none() {
        Ok(text)
    } else if text.contains('\0') {
        Err(Cause::NotText)
    } else {
        Ok(text.replace("\r\n", "\n").replace('\r', "\n").into())
    }
}

/// The name after `coding:` or `coding=`, in a comment on one of the first two lines with no code before it.
fn declared(bytes: &[u8]) -> Option<&[u8]> {
    let lines = bytes.split(|&byte| byte == b'\n').take(2).map(<[u8]>::trim_ascii_start);
    let mut comments = lines.take_while(|line| line.first().is_none_or(|&byte| byte == b'#'));
    comments.find_map(|comment| {
        memchr::memmem::find_iter(comment, b"coding").find_map(|at| {
            let [b':' | b'=', rest @ ..] = &comment[at + "coding".len()..] else { return None };
            let is_end = |byte: &u8| !byte.is_ascii_alphanumeric() && !b"-_.".contains(byte);
            rest.trim_ascii_start().split(is_end).next().filter(|name| !name.is_empty())
        })
    })
}

fn encoding_named(name: &[u8]) -> Option<&'static Encoding> {
    let name = String::from_utf8_lossy(name).to_ascii_lowercase().replace('_', "-");
    let label = match name.as_str() {
        "cp932" | "shiftjis" | "shift-jis-2004" | "shift-jisx0213" => "shift_jis",
        "cp936" | "euc-cn" => "gbk",
        "cp949" | "euckr" => "euc-kr",
        "cp950" | "big5hkscs" => "big5",
        "eucjp" | "ujis" => "euc-jp",
        "iso2022-jp" => "iso-2022-jp",
        // Emacs adds the kind of line end, as in `utf-8-unix`.
        name if name.starts_with("utf-8-") => "utf-8",
        name => name,
    };
    // In Python's other code pages, all that the scanner looks for is ASCII, and no other character holds such a byte.
    let is_code_page = ["latin", "iso", "cp", "mac", "koi8"].iter().any(|start| label.starts_with(start));
    Encoding::for_label_no_replacement(label.as_bytes()).or(is_code_page.then_some(WINDOWS_1252))
}
