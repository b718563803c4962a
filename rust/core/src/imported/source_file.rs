//! A source file with its imports, in any language.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::Kinds;

/// A position in the list of files that an import graph is made from.
pub type FileNumber = u32;

/// What an import leads to.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Target {
    File(FileNumber),
    /// A package that is none of the files, by its top-level name: `requests`, or `@scope/name`.
    Outside(Arc<str>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Import {
    pub target: Target,
    /// [`Kinds::REQUIRED`], [`Kinds::TYPING`] or [`Kinds::LAZY`].
    pub kind: Kinds,
    /// It is a call such as Python's `import_module`, which import-linter's contracts don't count.
    pub is_dynamic: bool,
    pub position: Position,
}

/// Where an import stands in its file. [`Excerpt::keep`] gives it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Position {
    /// From 1.
    pub line: u32,
    /// In the file's excerpt.
    pub offset: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct SourceFile {
    /// Its node's id. Files with one id, such as a module and its stub, are one node.
    pub id: String,
    /// A module's dotted name, if its id is its path because the name is not its alone.
    pub shared_name: Option<String>,
    /// From the root, with `/`.
    pub path: String,
    /// What [`Excerpt::finish`] gave.
    pub excerpt: Arc<String>,
    pub imports: Vec<Import>,
    /// The files that run with it though it does not import them, such as the package above. Only `affected` counts them.
    pub also_needs: Vec<FileNumber>,
    /// Where its imports looked for a file and found none, one a line, so that a deleted file's importers are known.
    /// Each is a path with no extension, from the root or from a folder that imports start in: `app/models`.
    pub sought: String,
    /// Why not all of its imports are known. Such a file counts as importing anything.
    pub fault: Option<Fault>,
    /// One of its imports leads nowhere that is known, so it too counts as importing anything.
    pub has_unknown_import: bool,
}

impl SourceFile {
    /// The name by which it is imported.
    pub fn name(&self) -> &str {
        self.shared_name.as_deref().unwrap_or(&self.id)
    }

    /// The line at a position, without its indentation.
    pub fn line_at(&self, position: Position) -> &str {
        let (before, after) = self.excerpt.split_at_checked(position.offset as usize).unwrap_or_default();
        let start = before.rfind('\n').map_or(0, |end| end + 1);
        self.excerpt[start..before.len() + after.find('\n').unwrap_or(after.len())].trim()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Fault {
    /// Ends the sentence "the imports of FILE can't be read: ".
    pub reason: String,
    pub position: Position,
}

/// Copies the lines of a file that findings may show, and leaves the others empty.
///
/// A repository's imports are a tenth of its text, so the rest is not held.
pub struct Excerpt<'t> {
    text: &'t [u8],
    kept: String,
    /// Where the line that was kept last starts and ends in `text`, and where it starts in `kept`.
    start: usize,
    end: usize,
    kept_start: usize,
    line: u32,
}

impl<'t> Excerpt<'t> {
    /// `text` is UTF-8, as far as the kept lines go.
    pub fn new(text: &'t [u8]) -> Self {
        Self { text, kept: String::new(), start: 0, end: 0, kept_start: 0, line: 1 }
    }

    /// Keeps the line that holds a byte. Offsets must be given in rising order.
    pub fn keep(&mut self, offset: usize) -> Position {
        if offset >= self.end {
            let skipped = &self.text[self.end..offset];
            let lone_returns = memchr::memchr_iter(b'\r', skipped).filter(|&at| skipped.get(at + 1) != Some(&b'\n'));
            let breaks = memchr::memchr_iter(b'\n', skipped).count() + lone_returns.count();
            self.line += breaks as u32;
            self.kept.extend(std::iter::repeat_n('\n', breaks));
            self.kept_start = self.kept.len();
            self.start = self.end + memchr::memrchr2(b'\n', b'\r', skipped).map_or(0, |at| at + 1);
            self.end = memchr::memchr2(b'\n', b'\r', &self.text[offset..]).map_or(self.text.len(), |at| offset + at);
            self.kept.push_str(&String::from_utf8_lossy(&self.text[self.start..self.end]));
        }
        Position { line: self.line, offset: (self.kept_start + offset.saturating_sub(self.start)) as u32 }
    }

    pub fn finish(self) -> Arc<String> {
        // Shrinking it in place would leave a small hole beside each file's excerpt.
        Arc::new(self.kept.as_str().into())
    }
}
