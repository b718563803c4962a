//! `import` and `from` statements.

use std::ops::Range;

use unicode_normalization::UnicodeNormalization;

use crate::{Cause, Fault, Import, Kind, Scanner, Step};

impl Scanner<'_> {
    /// Reads an import if one starts at the cursor.
    #[inline]
    pub(crate) fn statement_start(&mut self) -> Step {
        self.cursor.skip_space();
        match self.cursor.rest() {
            [b'i', b'm', ..] | [b'f', b'r', ..] | [b'l', b'a', b'z', ..] => self.import_statement()?,
            [b'p', b'y', ..] => self.pytest_plugins(),
            _ => {}
        }
        Ok(())
    }

    fn import_statement(&mut self) -> Step {
        let offset = self.cursor.at;
        let kind = if self.cursor.take_keyword("lazy") { self.kind.max(Kind::Lazy) } else { self.kind };
        let import = Import { kind, ..self.import_at(offset) };
        let outcome = if self.cursor.take_keyword("import") {
            self.modules(import)
        } else if self.cursor.take_keyword("from") {
            self.names_from_module(import)
        } else {
            return Ok(());
        };
        self.cursor.skip_space();
        let is_ended = matches!(self.cursor.peek(), None | Some(b'\n' | b';' | b'#'));
        outcome.filter(|()| is_ended).ok_or(Fault { cause: Cause::BrokenImport, offset })
    }

    /// An import that names nothing yet.
    pub(crate) fn import_at(&self, offset: usize) -> Import {
        Import {
            offset: offset as u32,
            kind: self.kind,
            is_dynamic: false,
            level: 0,
            is_from_own_name: false,
            module: 0..0,
            names: 0..0,
        }
    }

    /// `a.b as c, d`
    fn modules(&mut self, import: Import) -> Option<()> {
        loop {
            let module = self.dotted_name()?;
            self.skip_alias()?;
            self.found.imports.push(Import { module, ..import.clone() });
            if !self.cursor.take(b',') {
                return Some(());
            }
        }
    }

    /// `..a.b import (c as d, e)`
    fn names_from_module(&mut self, mut import: Import) -> Option<()> {
        while self.cursor.take(b'.') {
            import.level += 1;
        }
        if import.level == 0 || !self.cursor.take_keyword("import") {
            import.module = self.dotted_name()?;
            self.cursor.take_keyword("import").then_some(())?;
        }
        if !self.cursor.take(b'*') {
            import.names = self.names()?;
        }
        self.found.imports.push(import);
        Some(())
    }

    fn names(&mut self) -> Option<Range<u32>> {
        let start = self.words_end();
        let has_brackets = self.cursor.take(b'(');
        self.cursor.is_in_brackets = has_brackets;
        loop {
            self.keep_word()?;
            self.found.words.push(' ');
            self.skip_alias()?;
            let has_comma = self.cursor.take(b',');
            let is_last = if has_brackets { self.cursor.take(b')') } else { !has_comma };
            if is_last {
                self.cursor.is_in_brackets = false;
                return Some(start..self.words_end());
            }
            has_comma.then_some(())?;
        }
    }

    fn dotted_name(&mut self) -> Option<Range<u32>> {
        let start = self.words_end();
        self.keep_word()?;
        while self.cursor.take(b'.') {
            self.found.words.push('.');
            self.keep_word()?;
        }
        Some(start..self.words_end())
    }

    fn skip_alias(&mut self) -> Option<()> {
        if self.cursor.take_keyword("as") {
            self.cursor.word()?;
        }
        Some(())
    }

    /// Python compares names in NFKC.
    fn keep_word(&mut self) -> Option<()> {
        let word = self.cursor.word()?;
        if word.is_ascii() {
            self.found.words.push_str(word);
        } else {
            self.found.words.extend(word.nfkc());
        }
        Some(())
    }

    pub(crate) fn words_end(&self) -> u32 {
        self.found.words.len() as u32
    }
}
