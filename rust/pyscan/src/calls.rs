//! Modules that are named by a string: in `import_module("a")` and its like, and in `pytest_plugins`.

use crate::cursor::{Cursor, is_in_word};
use crate::{Import, Scanner, below_ancestor};

const FUNCTIONS: [&[u8]; 3] = [b"import_module", b"__import__", b"importorskip"];

impl Scanner<'_> {
    /// Notes an import if the bracket before the cursor opens a call that makes one. The cursor stays.
    #[inline]
    pub(crate) fn after_bracket(&mut self) {
        let bracket = self.cursor.at - 1;
        let before = &self.cursor.text.as_bytes()[..bracket];
        if matches!(before, [.., b'l', b'e'] | [.., b'_', b'_'] | [.., b'i', b'p']) {
            let function = self.cursor.word_before(bracket);
            if FUNCTIONS.contains(&function) {
                self.call(bracket - function.len());
            }
        }
    }

    #[cold]
    fn call(&mut self, offset: usize) -> Option<()> {
        let mut arguments = Cursor { is_in_brackets: true, ..self.cursor };
        skip_label(&mut arguments, "name");
        let whole_argument = arguments;
        let Some(written) = name_in_quotes(&mut arguments).filter(|_| is_argument_end(arguments)) else {
            return self.keep_computed(offset, whole_argument);
        };
        arguments.take(b',');
        let name = written.trim_start_matches('.');
        let mut import = Import { level: (written.len() - name.len()) as u32, ..self.import_at(offset) };
        if import.level > 0 {
            skip_label(&mut arguments, "package");
            let mut quoted = arguments;
            if let Some(package) = name_in_quotes(&mut quoted).filter(|_| is_argument_end(quoted)) {
                let whole = below_ancestor(package, import.level as usize - 1, name)?;
                return self.keep_dynamic(Import { level: 0, ..import }, &whole);
            }
            import.is_from_own_name = arguments.take_keyword("__name__");
            let is_own = import.is_from_own_name
                || arguments.take_keyword("__package__")
                || arguments.take_keyword("__spec__") && arguments.take(b'.') && arguments.take_keyword("parent");
            // From any other package, the name could lead anywhere.
            (is_own && is_argument_end(arguments)).then_some(())?;
        }
        self.keep_dynamic(import, name)
    }

    /// Notes the modules in `pytest_plugins = ["a", "b"]`, which pytest imports. The cursor stays.
    pub(crate) fn pytest_plugins(&mut self) {
        let mut list = self.cursor;
        if !list.take_keyword("pytest_plugins") {
            return;
        }
        let line = list.rest().iter().take_while(|byte| !matches!(byte, b'=' | b'\n' | b'#' | b';' | b'"' | b'\''));
        list.at += line.count();
        if !list.take(b'=') {
            return;
        }
        list.is_in_brackets = list.take(b'[') || list.take(b'(');
        while let Some(name) = name_in_quotes(&mut list) {
            self.keep_dynamic(self.import_at(list.at - name.len() - 2), name);
            if !list.take(b',') {
                break;
            }
        }
    }

    /// Notes the package that a computed name starts with. A relative one is taken to start at the module's own.
    fn keep_computed(&mut self, offset: usize, mut argument: Cursor) -> Option<()> {
        argument.take(b'f');
        let (written, _) = name_after_quote(&mut argument)?;
        let name = written.trim_start_matches('.');
        let level = (written.len() - name.len()) as u32;
        let package = name.rsplit_once('.').map(|(package, _)| package).or((level > 0).then_some(""))?;
        let start = self.words_end();
        self.found.words.push_str(package);
        let import = Import { is_dynamic: true, level, module: start..self.words_end(), ..self.import_at(offset) };
        self.found.computed_below.push(import);
        Some(())
    }

    fn keep_dynamic(&mut self, import: Import, name: &str) -> Option<()> {
        let is_package_itself = import.level > 0 && name.is_empty();
        (is_package_itself || name.split('.').all(|part| !part.is_empty())).then_some(())?;
        let start = self.words_end();
        self.found.words.push_str(name);
        self.found.imports.push(Import { is_dynamic: true, module: start..self.words_end(), ..import });
        Some(())
    }
}

fn is_argument_end(mut arguments: Cursor) -> bool {
    arguments.take(b',') || arguments.take(b')')
}

/// Takes `label=` before an argument.
fn skip_label(arguments: &mut Cursor, label: &str) {
    let mut ahead = *arguments;
    if ahead.take_keyword(label) && ahead.take(b'=') {
        *arguments = ahead;
    }
}

/// Takes a string that holds only what a dotted name may.
fn name_in_quotes<'t>(cursor: &mut Cursor<'t>) -> Option<&'t str> {
    let (name, is_whole) = name_after_quote(cursor)?;
    is_whole.then_some(name)
}

/// Takes as much of a string as a dotted name may hold, and says whether that is all of it.
fn name_after_quote<'t>(cursor: &mut Cursor<'t>) -> Option<(&'t str, bool)> {
    let quote = [b'"', b'\''].into_iter().find(|&quote| cursor.take(quote))?;
    let start = cursor.at;
    let end = start + cursor.rest().iter().take_while(|&&byte| is_in_word(byte) || byte == b'.').count();
    cursor.at = end + 1;
    Some((cursor.text.get(start..end)?, cursor.text.as_bytes().get(end) == Some(&quote)))
}
