//! Finds the imports in Python source without parsing it.
//!
//! An import can only start a statement. So the scanner skips strings, comments and brackets to find where statements
//! start, and follows indentation to know which lie in a function or under `if TYPE_CHECKING`. It knows no other
//! grammar, and so reads any version of Python.
//!
//! ```
//! let found = edgewise_pyscan::scan("def main():\n    from app import db, web\n");
//! let import = &found.imports[0];
//! assert_eq!(found.module(import), "app");
//! assert_eq!(found.names(import).collect::<Vec<_>>(), ["db", "web"]);
//! assert_eq!(import.kind, edgewise_pyscan::Kind::Lazy);
//! ```

#![forbid(unsafe_code)]

mod blocks;
mod calls;
mod cursor;
mod decode;
mod skip;
mod statements;

use std::ops::Range;

pub use decode::decode;

/// When an import happens. Where two apply, the later one holds.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// When the module is loaded.
    #[default]
    Required,
    /// When a function is called, or a `lazy import` is first used.
    Lazy,
    /// Never: only a type checker follows it.
    Typing,
}

/// One module that a statement or a call imports. `import a, b` is two of these.
#[derive(Clone, Debug)]
pub struct Import {
    /// Where the statement or the call starts in the text.
    pub offset: u32,
    pub kind: Kind,
    /// The module is named by a string, as in `import_module("a")`.
    pub is_dynamic: bool,
    /// The number of leading dots.
    level: u32,
    /// The dots count from the module's own name and not from its package, as in `import_module(".a", __name__)`.
    is_from_own_name: bool,
    module: Range<u32>,
    names: Range<u32>,
}

impl Import {
    /// For a relative import, how many names to take off the end of the importing module's own.
    pub fn steps_up(&self, is_in_package_file: bool) -> Option<usize> {
        let steps = (self.level as usize).checked_sub(1)?;
        Some(steps + usize::from(!is_in_package_file && !self.is_from_own_name))
    }
}

/// Why the scan stopped early.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    TooLarge,
    UnknownEncoding,
    NotText,
    OpenString,
    OpenBracket,
    StrayBracket,
    TooDeep,
    BrokenImport,
}

impl Cause {
    pub fn describe(self) -> &'static str {
        match self {
            Self::TooLarge => "it is larger than 1 GiB",
            Self::UnknownEncoding => "it declares an encoding that is not known",
            Self::NotText => "it is not text in its encoding",
            Self::OpenString => "this string is never closed",
            Self::OpenBracket => "this bracket is never closed",
            Self::StrayBracket => "this bracket closes nothing",
            Self::TooDeep => "its f-strings nest too deeply",
            Self::BrokenImport => "this import is not valid Python",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fault {
    pub cause: Cause,
    pub offset: usize,
}

/// The most bytes that [`decode`] takes.
pub const MOST_BYTES: usize = 1 << 30;

/// The imports of one file.
#[derive(Clone, Debug, Default)]
pub struct Scan {
    /// In the order of the text. After a fault, those that came before it.
    pub imports: Vec<Import>,
    /// The packages below which a call imports by a computed name, as `a` in `import_module(f"a.{name}")`.
    pub computed_below: Vec<Import>,
    pub fault: Option<Fault>,
    /// Every module and name, end to end. Each name has a space after it.
    words: String,
}

impl Scan {
    /// The dotted name, without leading dots. It is empty in `from . import a`.
    pub fn module(&self, import: &Import) -> &str {
        &self.words[import.module.start as usize..import.module.end as usize]
    }

    /// What follows `import` in a `from` statement. A star is no name.
    pub fn names(&self, import: &Import) -> impl Iterator<Item = &str> {
        self.words[import.names.start as usize..import.names.end as usize].split_ascii_whitespace()
    }

    /// The module's whole name, for an import that stands in the module `importer`. Nothing if it climbs too high.
    pub fn absolute(&self, import: &Import, importer: &str, is_package: bool) -> Option<String> {
        match import.steps_up(is_package) {
            Some(steps) => below_ancestor(importer, steps, self.module(import)),
            None => Some(self.module(import).into()),
        }
    }
}

fn below_ancestor(start: &str, steps_up: usize, name: &str) -> Option<String> {
    let ancestor = (0..steps_up).try_fold(start, |name, _| Some(name.rsplit_once('.')?.0))?;
    Some(if name.is_empty() { ancestor.into() } else { format!("{ancestor}.{name}") })
}

/// Scans a text that [`decode`] gave.
pub fn scan(text: &str) -> Scan {
    let mut scanner = Scanner { cursor: cursor::Cursor::new(text), kind: Kind::Required, found: Scan::default() };
    scanner.found.fault = scanner.lines().err();
    scanner.found
}

struct Scanner<'t> {
    cursor: cursor::Cursor<'t>,
    /// That of an import at the cursor.
    kind: Kind,
    found: Scan,
}

type Step<T = ()> = Result<T, Fault>;
