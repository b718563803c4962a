//! Two names on each line, read into the mapping form.

mod cells;
mod header;
mod titles;

use std::borrow::Cow;

use self::cells::Cell;
use super::{Builder, Kind, Place, Tree, normalize};
use crate::findings::{Code, Problem, quote};
use crate::plumbing::table::{Map, Rows, Set};

/// What people put between several names in one cell.
const LIST_MARKS: [char; 3] = [',', ';', '|'];

/// By default there is no header, and the dependency comes first, as for `tsort`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Columns {
    pub has_header: bool,
    pub is_dependent_first: bool,
}

impl Columns {
    pub(super) fn named(name: &str) -> Option<Self> {
        let order = name.strip_suffix("-header");
        let is_dependent_first = match order.unwrap_or(name) {
            "dependency-first" => false,
            "dependent-first" => true,
            _ => return None,
        };
        Some(Self { has_header: order.is_some(), is_dependent_first })
    }
}

/// The edges that were read so far.
#[derive(Default)]
struct Edges<'s> {
    dependents: Vec<Cell<'s>>,
    /// Each dependent's position.
    numbers: Map<Cow<'s, str>, u32>,
    /// A dependent's position, and what it needs.
    needs: Vec<(u32, Cell<'s>)>,
    /// The positions of those that have a line of their own.
    lone: Set<u32>,
}

/// Nodes that only others need have no entry: read the result with implicit nodes.
pub fn parse(text: &str, stated: Option<Columns>) -> Result<Tree<'_>, Vec<Problem>> {
    let separator = cells::separator(text);
    let columns = header::columns(text, separator, stated).map_err(|problem| vec![*problem])?;
    let mut problems = Vec::new();
    let mut edges = Edges::default();
    // The titles, and the column of the first.
    let mut header: Option<(Vec<Cell>, usize)> = None;
    let mut cells = Vec::new();
    for (line, place) in cells::lines(text) {
        let column = cells::split(line, place, separator, &mut cells);
        // Files that were joined repeat their header.
        let is_repeat = header.as_ref().is_some_and(|(titles, _)| header::is_same_row(titles, &cells));
        if cells.is_empty() || cells.len() != 2 && line.starts_with('#') || is_repeat {
            continue;
        }
        // An empty second cell is no edge. An empty first one below an edge may be merged with the cell above it.
        let is_lone = |&(_, first): &(_, usize)| {
            column == first && cells::is_mark(separator) && line.contains(separator as char)
                || column == first + 1 && edges.needs.is_empty()
        };
        match &mut cells[..] {
            [_, _] if columns.has_header && header.is_none() => header = Some((cells.clone(), column)),
            [_, _] if line.starts_with('#') => {
                let help = "start a comment with `# `, or put a name that starts with `#` in double quotes";
                let message = "this line could be a comment or an edge";
                problems.push(Problem::new(Code::Syntax, message).at(place).help(help));
            }
            [first, second] if columns.is_dependent_first => edges.add(std::mem::take(second), first),
            [first, second] => edges.add(std::mem::take(first), second),
            [only] if header.as_ref().is_some_and(is_lone) => edges.add(only.clone(), only),
            [only] if header.as_ref().is_some_and(|&(_, first)| column == first + 1) => {
                let message = "the first cell is empty, which could mean no name, or the name above it";
                let help = format!("fill it in; to declare {} as a lone node, write its name twice", quote(&only.0));
                problems.push(Problem::new(Code::Syntax, message).at(place).help(help));
            }
            _ => problems.push(not_an_edge(&cells, place, edges.dependents.is_empty())),
        }
    }
    let is_in_cell = |mark: char| mark != separator as char && text.contains(mark);
    if columns.is_dependent_first || text.contains('"') || LIST_MARKS.into_iter().any(is_in_cell) {
        problems.extend(edges.lists_in_cells(columns));
    }
    if problems.is_empty() { edges.to_tree(text).map_err(|problem| vec![*problem]) } else { Err(problems) }
}

impl<'s> Edges<'s> {
    #[inline]
    fn add(&mut self, dependency: Cell<'s>, dependent: &Cell<'s>) {
        let number = match self.needs.last() {
            Some(&(last, _)) if self.dependents[last as usize].0 == dependent.0 => last,
            _ => *self.numbers.entry(normal(&dependent.0)).or_insert_with(|| {
                self.dependents.push(dependent.clone());
                self.dependents.len() as u32 - 1
            }),
        };
        if normalize(&dependency.0) == normalize(&dependent.0) {
            self.lone.insert(number);
        } else {
            self.needs.push((number, dependency));
        }
    }

    /// A problem for each cell that seems to list several nodes. Read as one name, it would lose their edges.
    fn lists_in_cells(&self, columns: Columns) -> Vec<Problem> {
        // With the dependent first, each node usually has a row, and the second column lists what it needs.
        let is_table = columns.is_dependent_first;
        let has_marks = |name: &str| name.contains(LIST_MARKS) && !name.contains(['(', ')', '[', ']', '<', '>']);
        let is_undeclared = |name: &str| !self.numbers.contains_key(&*normalize(name));
        let dependencies = || self.needs.iter().map(|need| &need.1);
        let mut suspects: Vec<&Cell> = dependencies()
            .filter(|(name, _)| (has_marks(name) || is_table && name.contains(' ')) && is_undeclared(name))
            .collect();
        let dependents =
            (0..).zip(&self.dependents).filter(|(number, cell)| has_marks(&cell.0) && !self.lone.contains(number));
        suspects.extend(dependents.map(|(_, cell)| cell));
        if suspects.is_empty() {
            return Vec::new();
        }
        let needed: Set<&str> = dependencies().map(|cell| &*cell.0).collect();
        let is_node = |name: &str| needed.contains(name) || !is_undeclared(name);
        let is_list = |name: &str| {
            if !has_marks(name) {
                return name.split_whitespace().all(is_node);
            }
            if is_undeclared(name) {
                return is_table || name.split(LIST_MARKS).map(str::trim).any(is_node);
            }
            !needed.contains(name) && name.split(LIST_MARKS).map(str::trim).any(is_node)
        };
        let report = |(name, place): &Cell| {
            let help = "give each edge a line of its own; if this is one name, add a line that has it in both columns";
            Problem::new(Code::Syntax, format!("{} could be one name, or several", quote(name))).at(*place).help(help)
        };
        suspects.into_iter().filter(|cell| is_list(&cell.0)).map(report).collect()
    }

    fn to_tree(&self, text: &'s str) -> Result<Tree<'s>, Box<Problem>> {
        let rows = Rows::grouped(self.dependents.len(), self.needs.iter().zip(0..).map(|(need, at)| (need.0, at)));
        let mut tree = Builder::new(text);
        let root = tree.open(Kind::Map, 0);
        for (number, (name, place)) in (0..).zip(&self.dependents) {
            tree.scalar(Kind::Text, name, *place);
            let list = tree.open(Kind::List, *place);
            for &need in rows.row(number) {
                let (name, place) = &self.needs[need as usize].1;
                tree.scalar(Kind::Text, name, *place);
            }
            tree.close(list, rows.row(number).len());
        }
        tree.close(root, self.dependents.len());
        tree.finish()
    }
}

/// A line declares nothing, so two spellings of one id are one node.
fn normal<'s>(name: &Cow<'s, str>) -> Cow<'s, str> {
    match name {
        Cow::Borrowed(name) => normalize(name),
        Cow::Owned(name) => normalize(name).into_owned().into(),
    }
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
