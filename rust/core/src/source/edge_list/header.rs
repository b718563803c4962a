//! Decides whether the first row of an edge list is a header, and refuses to guess where that is in doubt.
//!
//! A wrong guess drops an edge or turns every edge round. So known titles count only if no node has their names, and
//! any other first row is an edge only if nothing suggests titles.

use super::cells::{self, Cell, SAMPLE};
use super::{Columns, titles};
use crate::findings::{Code, Problem, quote};
use crate::plumbing::table::Set;
use crate::source::Place;

/// A header may stand below this many rows of two cells, such as a report's title and date.
const MOST_ROWS_ABOVE: usize = 3;

type Row<'s> = [Cell<'s>; 2];

/// The first rows of a list.
struct Sample<'s> {
    text: &'s str,
    separator: u8,
    first: Row<'s>,
    /// Without repeats of the first, which files that were joined have.
    others: Vec<Row<'s>>,
}

/// What the columns hold. `stated` is the user's word on it.
pub fn columns(text: &str, separator: u8, stated: Option<Columns>) -> Result<Columns, Box<Problem>> {
    let Some(sample) = Sample::of(text, separator) else { return Ok(stated.unwrap_or_default()) };
    if stated.is_none_or(|stated| stated.has_header) {
        sample.refuse_late_header()?;
    }
    if let Some(stated) = stated {
        return Ok(stated);
    }
    let [first, second] = &sample.first;
    match titles::recognize(&first.0, &second.0) {
        Some(titles) if sample.confirms(titles) => {
            Ok(Columns { has_header: true, is_dependent_first: titles.is_dependent_first })
        }
        None if !sample.suggests_titles() => sample.refuse_reversing_comment().map(|()| Columns::default()),
        _ => Err(sample.doubt()),
    }
}

pub fn is_same_row(one: &[Cell], other: &[Cell]) -> bool {
    one.len() == other.len() && one.iter().zip(other).all(|(one, other)| one.0 == other.0)
}

impl<'s> Sample<'s> {
    fn of(text: &'s str, separator: u8) -> Option<Self> {
        let mut rows = cells::lines(text).filter_map(|(line, place)| row(line, place, separator)).take(SAMPLE);
        let first = rows.next()?;
        let others = rows.filter(|row| !is_same_row(row, &first)).collect();
        Some(Self { text, separator, first, others })
    }

    fn other_names(&self) -> impl Iterator<Item = &str> {
        self.others.iter().flatten().map(|cell| &*cell.0)
    }

    /// Whether any row of the whole list but `own`, and its repeats, has the name in this column of `own`.
    fn is_node(&self, own: &Row, column: usize) -> bool {
        let name = &*own[column].0;
        let bytes = self.text.as_bytes();
        let is_in_word = |at: usize| bytes.get(at).is_some_and(u8::is_ascii_alphanumeric);
        let mut searched = 0;
        for at in memchr::memmem::find_iter(bytes, name) {
            if at < searched || is_in_word(at.wrapping_sub(1)) || is_in_word(at + name.len()) {
                continue;
            }
            let start = memchr::memrchr2(b'\n', b'\r', &bytes[..at]).map_or(0, |end| end + 1);
            searched = memchr::memchr2(b'\n', b'\r', &bytes[at..]).map_or(bytes.len(), |length| at + length);
            let found = cells::lines(&self.text[start..searched]).find_map(|(line, _)| row(line, 0, self.separator));
            if found.is_some_and(|found| !is_same_row(&found, own) && found.iter().any(|cell| cell.0 == name)) {
                return true;
            }
        }
        false
    }

    fn confirms(&self, titles: titles::Titles) -> bool {
        // Lists with spaces come from pipes, and seldom have a header.
        if titles.is_weak && (self.others.is_empty() || !cells::is_mark(self.separator)) {
            return false;
        }
        let is_sure = |column: usize| titles::is_sure(&self.first[column].0) && !self.is_node(&self.first, column);
        is_sure(0) || is_sure(1) || !self.is_node(&self.first, 0) && !self.is_node(&self.first, 1)
    }

    /// Whether a first row that is no known pair of titles could still be a header.
    fn suggests_titles(&self) -> bool {
        let [first, second] = &self.first;
        // A lone node is no header, and nor is a single line from a pipe.
        if first.0 == second.0 || self.others.is_empty() && !cells::is_mark(self.separator) {
            return false;
        }
        let is_node = |column| self.is_node(&self.first, column);
        if (0..2).any(|column| titles::reverses(column, &self.first[column].0) && !is_node(column)) {
            return true;
        }
        (self.has_title_word() || self.is_spelled_unlike_others() || self.stands_apart()) && !is_node(0) && !is_node(1)
    }

    /// A word that other names have too, as `task` in `task-1`, is only how the nodes are named.
    fn has_title_word(&self) -> bool {
        let counts =
            |word: &String| titles::is_direction(word) || cells::is_mark(self.separator) && titles::is_noun(word);
        let mut found = self.first.iter().flat_map(|cell| titles::words(&cell.0)).filter(counts);
        found.any(|word| !self.other_names().any(|name| titles::words(name).contains(&word)))
    }

    /// Both cells have capitals or digits and no other name has, or the other way round.
    fn is_spelled_unlike_others(&self) -> bool {
        let differs_in = |is_special: fn(char) -> bool| {
            let [first, second] = self.first.each_ref().map(|cell| cell.0.contains(is_special));
            first == second && self.other_names().all(|name| name.contains(is_special) != first)
        };
        !self.others.is_empty() && (differs_in(char::is_uppercase) || differs_in(char::is_numeric))
    }

    /// Plain words at the top of a table whose other rows hang together, as titles in any language would be.
    fn stands_apart(&self) -> bool {
        let is_in_title = |character: char| !character.is_numeric() && !"/.@".contains(character);
        let are_words = self.first.iter().all(|cell| cell.0.chars().count() > 1 && cell.0.chars().all(is_in_title));
        let mut seen = Set::default();
        cells::is_mark(self.separator) && are_words && self.other_names().any(|name| !seen.insert(name))
    }

    fn doubt(&self) -> Box<Problem> {
        let [first, second] = &self.first;
        let message = format!("{} and {} could be column titles, or the first edge", quote(&first.0), quote(&second.0));
        let help = "say which with `--from` (in Python, `format=`): `dependency-first-header` or \
            `dependent-first-header` for titles, `dependency-first` or `dependent-first` for an edge";
        Box::new(Problem::new(Code::Syntax, message).at(first.1).help(help))
    }

    fn refuse_late_header(&self) -> Result<(), Box<Problem>> {
        let is_header = |row: &&Row| {
            titles::recognize(&row[0].0, &row[1].0).is_some_and(|titles| !titles.is_weak)
                && !self.is_node(row, 0)
                && !self.is_node(row, 1)
        };
        let Some(late) = self.others.iter().take(MOST_ROWS_ABOVE).find(is_header) else { return Ok(()) };
        let help = "remove the lines above it, or start them with `# `; if every line is an edge, pass \
            `--from dependency-first` (in Python, `format=`)";
        let message = "this line looks like column titles, but is not the first";
        Err(Box::new(Problem::new(Code::Syntax, message).at(late[0].1).help(help)))
    }

    /// Titles in the comment just above the first edge may say that the dependent comes first.
    fn refuse_reversing_comment(&self) -> Result<(), Box<Problem>> {
        let above = &self.text[..self.first[0].1 as usize];
        let mut comments = above.rsplit(['\n', '\r']).filter_map(|line| line.trim_start().strip_prefix("# "));
        let Some(comment) = comments.next() else { return Ok(()) };
        let place = (comment.as_ptr().addr() - self.text.as_ptr().addr()) as Place;
        let Some([first, second]) = row(comment, place, self.separator) else { return Ok(()) };
        // With spaces, any two words are a row, such as `build dependencies`.
        let is_table = cells::is_mark(self.separator);
        let has_word = |column, cell: &Cell| titles::words(&cell.0).iter().any(|word| titles::reverses(column, word));
        let reverses = match titles::recognize(&first.0, &second.0) {
            Some(titles) => titles.is_dependent_first && (is_table || !titles.is_weak),
            None => is_table && (has_word(0, &first) || has_word(1, &second)),
        };
        if !reverses {
            return Ok(());
        }
        let message = "this comment suggests that each line has the dependent first, and then its dependency";
        let help =
            "say which comes first with `--from` (in Python, `format=`): `dependent-first` or `dependency-first`";
        Err(Box::new(Problem::new(Code::Syntax, message).at(place).help(help)))
    }
}

/// Nothing unless the line has two cells.
fn row(line: &str, place: Place, separator: u8) -> Option<Row<'_>> {
    let mut found = Vec::new();
    cells::split(line, place, separator, &mut found);
    found.try_into().ok()
}
