//! Cuts an edge list into lines, and lines into cells.

use std::borrow::Cow;

use crate::source::Place;

/// In order of preference. A space stands for any run of white space.
const SEPARATORS: [u8; 4] = *b"\t,; ";
/// Lines that decide the separator and the header.
pub const SAMPLE: usize = 200;
/// Files that were joined may each start with one.
const BYTE_ORDER_MARK: char = '\u{feff}';

pub type Cell<'s> = (Cow<'s, str>, Place);

/// The lines that may hold something: not comments, and not a spreadsheet's `sep=;`.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, Place)> {
    let mut start = 0;
    let ends = memchr::memchr2_iter(b'\n', b'\r', text.as_bytes()).chain([text.len()]);
    ends.filter_map(move |end| {
        let line = &text[start..end];
        let line = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(line);
        start = end + 1;
        let is_remark = line.trim_ascii_start().starts_with("# ") || line.len() == 5 && line.starts_with("sep=");
        (!line.is_empty() && !is_remark).then_some((line, (end - line.len()) as Place))
    })
}

pub fn is_mark(separator: u8) -> bool {
    separator != b' '
}

/// The separator that cuts the most lines in two. Spaces count only if no other cuts most lines.
pub fn separator(text: &str) -> u8 {
    let mut cells = Vec::new();
    let scores = SEPARATORS.map(|separator| {
        let mut rows = 0;
        let mut pairs = 0;
        let mut cut = 0;
        for (line, _) in lines(text).take(SAMPLE) {
            split(line, 0, separator, &mut cells);
            rows += usize::from(!cells.is_empty());
            pairs += usize::from(cells.len() == 2);
            // `lib,` was cut too. A tab beside a line may be only white space.
            let has_empty_cell = matches!(separator, b',' | b';') && line.contains(separator as char);
            cut += usize::from(cells.len() >= 2 || !cells.is_empty() && has_empty_cell);
        }
        // A mark on most lines is the separator, even of a table with a title or too many columns.
        (is_mark(separator) && 2 * cut > rows, pairs, cut)
    });
    let best = (0..SEPARATORS.len()).rev().max_by_key(|&at| scores[at]);
    SEPARATORS[best.unwrap_or(0)]
}

/// Replaces `cells` with the line's trimmed cells, less the empty ones at either end. Returns the column of the first.
pub fn split<'s>(line: &'s str, place: Place, separator: u8, cells: &mut Vec<Cell<'s>>) -> usize {
    cells.clear();
    let cell = |text: &'s str| {
        let text = text.trim();
        (Cow::Borrowed(text), place + (text.as_ptr() as usize - line.as_ptr() as usize) as Place)
    };
    if line.contains('"') {
        split_quoted(line, place, separator, cells);
    } else if separator == b' ' {
        cells.extend(line.split_whitespace().map(cell));
    } else {
        cells.extend(line.split(separator as char).map(cell));
    }
    while cells.last().is_some_and(|cell| cell.0.is_empty()) {
        cells.pop();
    }
    let leading = cells.iter().take_while(|cell| cell.0.is_empty()).count();
    cells.drain(..leading);
    leading
}

fn split_quoted(line: &str, place: Place, separator: u8, cells: &mut Vec<Cell>) {
    thread_local! {
        // Building a reader compiles its automaton, which costs far more than a line does.
        static READERS: [std::cell::RefCell<csv_core::Reader>; 4] =
            SEPARATORS.map(|separator| csv_core::ReaderBuilder::new().delimiter(separator).build().into());
    }
    READERS.with(|readers| {
        let mut reader = readers[SEPARATORS.iter().position(|&known| known == separator).unwrap_or(0)].borrow_mut();
        let mut field = vec![0; line.len()];
        let mut rest = line.trim_start_matches(' ');
        while !rest.is_empty() {
            reader.reset();
            let (_, read, written) = reader.read_field(rest.as_bytes(), &mut field);
            let text = String::from_utf8_lossy(&field[..written]).trim().to_owned();
            cells.push((text.into(), place + (line.len() - rest.len()) as Place));
            rest = rest.get(read.max(1)..).unwrap_or("").trim_start_matches(' ');
        }
    });
}
