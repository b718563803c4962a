//! `dependency dependent` on each line, read into the mapping form.

use std::borrow::Cow;

use super::{Builder, Kind, Place, Tree, normalize, titles};
use crate::findings::{Code, Problem, quote};
use crate::table::{Map, Rows};

/// In order of preference. A space stands for any run of white space.
const SEPARATORS: [u8; 4] = *b"\t,; ";
/// Lines that decide the separator.
const SAMPLE: usize = 200;

type Cell<'s> = (Cow<'s, str>, Place);

/// Nodes that only others need have no entry: read the result with implicit nodes.
pub fn parse(text: &str) -> Result<Tree<'_>, Vec<Problem>> {
    let separator = separator(text);
    let mut problems = Vec::new();
    let mut numbers: Map<Cow<str>, u32> = Map::default();
    let mut dependents: Vec<Cell> = Vec::new();
    let mut edges: Vec<(u32, Cell)> = Vec::new();
    let (mut cells, mut is_swapped, mut heading) = (Vec::new(), false, None);
    for (line, place) in lines(text) {
        split(line, place, separator, &mut cells);
        // Files that were joined repeat their header.
        if cells.is_empty() || cells.len() != 2 && line.starts_with('#') || heading == Some(line) {
            continue;
        }
        let [first, second] = &mut cells[..] else {
            problems.push(not_an_edge(&cells, place, dependents.is_empty()));
            continue;
        };
        if dependents.is_empty()
            && heading.is_none()
            && let Some(swapped) = titles::is_dependent_first(&first.0, &second.0)
        {
            (is_swapped, heading) = (swapped, Some(line));
            continue;
        }
        if line.starts_with('#') {
            let help = "start a comment with `# `, or put a name that starts with `#` in double quotes";
            problems.push(Problem::new(Code::Syntax, "this line could be a comment or an edge").at(place).help(help));
            continue;
        }
        let (dependency, dependent) = if is_swapped { (second, first) } else { (first, second) };
        let number = match edges.last() {
            Some(&(last, _)) if dependents[last as usize].0 == dependent.0 => last,
            _ => *numbers.entry(normal(&dependent.0)).or_insert_with(|| {
                dependents.push(dependent.clone());
                dependents.len() as u32 - 1
            }),
        };
        if normalize(&dependency.0) != normalize(&dependent.0) {
            edges.push((number, std::mem::take(dependency)));
        }
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    let rows = Rows::grouped(dependents.len(), edges.iter().zip(0..).map(|(edge, at)| (edge.0, at)));
    let mut tree = Builder::new(text);
    let root = tree.open(Kind::Map, 0);
    for (number, (name, place)) in (0..).zip(&dependents) {
        tree.scalar(Kind::Text, name, *place);
        let list = tree.open(Kind::List, *place);
        for &edge in rows.row(number) {
            let (name, place) = &edges[edge as usize].1;
            tree.scalar(Kind::Text, name, *place);
        }
        tree.close(list, rows.row(number).len());
    }
    tree.close(root, dependents.len());
    tree.finish().map_err(|problem| vec![*problem])
}

/// A line declares nothing, so two spellings of one id are one node.
fn normal<'s>(name: &Cow<'s, str>) -> Cow<'s, str> {
    match name {
        Cow::Borrowed(name) => normalize(name),
        Cow::Owned(name) => normalize(name).into_owned().into(),
    }
}

/// The lines that may hold something: not comments, and not a spreadsheet's `sep=;`.
pub fn lines(text: &str) -> impl Iterator<Item = (&str, Place)> {
    let mut start = 0;
    memchr::memchr2_iter(b'\n', b'\r', text.as_bytes())
        .chain([text.len()])
        .map(move |end| {
            let start = std::mem::replace(&mut start, end + 1);
            (&text[start..end], start as Place)
        })
        .filter(|&(line, place)| {
            !(line.is_empty()
                || line.trim_ascii_start().starts_with("# ")
                || place == 0 && line.len() == 5 && line.starts_with("sep="))
        })
}

/// The separator that cuts the most lines in two. Spaces count only if no other cuts most lines.
pub fn separator(text: &str) -> u8 {
    let mut cells = Vec::new();
    let scores = SEPARATORS.map(|separator| {
        let (mut pairs, mut cut, mut rows) = (0, 0, 0);
        for (line, _) in lines(text).take(SAMPLE) {
            split(line, 0, separator, &mut cells);
            rows += usize::from(!cells.is_empty());
            pairs += usize::from(cells.len() == 2);
            cut += usize::from(cells.len() >= 2);
        }
        // A mark on most lines is the separator, even of a table with a title or too many columns.
        (separator != b' ' && 2 * cut > rows, pairs, cut)
    });
    let best = (0..SEPARATORS.len()).rev().max_by_key(|&at| scores[at]);
    SEPARATORS[best.unwrap_or(0)]
}

/// Replaces `cells` with the line's trimmed cells, less the empty ones at either end.
pub fn split<'s>(line: &'s str, place: Place, separator: u8, cells: &mut Vec<Cell<'s>>) {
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

fn not_an_edge(cells: &[Cell], place: Place, is_first: bool) -> Problem {
    let (found, help) = match cells {
        [only] => ("one".into(), format!("to declare {} as a lone node, write its name twice", quote(&only.0))),
        _ => (
            cells.len().to_string(),
            "keep two columns, and put double quotes around a name that holds the separator".into(),
        ),
    };
    let help =
        if is_first { format!("if this line is a title, remove it or start it with `# `; {help}") } else { help };
    Problem::new(Code::Syntax, format!("expected two names, the dependency and its dependent, but found {found}"))
        .at(place)
        .help(help)
}
