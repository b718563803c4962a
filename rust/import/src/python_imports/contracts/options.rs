//! The values in one section of import-linter's settings.

use edgewise_core::findings::{did_you_mean, quote};
use edgewise_core::imported::contract::Written;

use crate::Step;
use crate::files::invalid;
use crate::python_imports::ini::Section;

pub(super) struct Options<'s> {
    section: &'s Section,
    /// The keys that were asked for.
    pub known: Vec<&'static str>,
}

impl<'s> Options<'s> {
    pub fn new(section: &'s Section) -> Self {
        Self { section, known: Vec::new() }
    }

    pub fn list(&mut self, key: &'static str) -> Vec<Written> {
        self.known.push(key);
        self.section.get(key).map(|entry| entry.values.clone()).unwrap_or_default()
    }

    /// The list may be empty.
    pub fn required(&mut self, key: &'static str) -> Step<Vec<Written>> {
        if self.section.get(key).is_none() {
            return Err(self.lacking(key));
        }
        Ok(self.list(key))
    }

    pub fn lacking(&self, key: &str) -> Box<edgewise_core::findings::Problem> {
        invalid(format!("this section has no {}", quote(key)), self.section.name.place, "import-linter needs it too")
    }

    pub fn one(&mut self, key: &'static str) -> Step<Option<Written>> {
        match self.list(key).as_slice() {
            [_, second, ..] => Err(invalid(format!("{} takes one value", quote(key)), second.place, "keep one")),
            values => Ok(values.first().cloned()),
        }
    }

    /// The position of the value among the choices.
    pub fn choice(&mut self, key: &'static str, choices: &[&str]) -> Step<Option<usize>> {
        let Some(value) = self.one(key)? else { return Ok(None) };
        let position = choices.iter().position(|choice| choice.eq_ignore_ascii_case(&value.text));
        let message = format!("{} can't be {}", quote(key), quote(&value.text));
        let refusal = || invalid(message, value.place, &did_you_mean(&value.text, choices.iter().copied()));
        position.map(Some).ok_or_else(refusal)
    }

    pub fn flag(&mut self, key: &'static str, default: bool) -> Step<bool> {
        Ok(self.choice(key, &["false", "true"])?.map_or(default, |position| position == 1))
    }

    pub fn modules(&mut self, key: &'static str) -> Step<Vec<Written>> {
        self.required(key)?;
        self.optional_modules(key)
    }

    pub fn optional_modules(&mut self, key: &'static str) -> Step<Vec<Written>> {
        let names = self.list(key);
        names.iter().try_for_each(|name| check_wildcards(&name.text, name))?;
        Ok(names)
    }
}

pub(super) fn check_wildcards(pattern: &str, written: &Written) -> Step {
    if pattern.split('.').all(|part| matches!(part, "*" | "**") || !part.contains('*')) {
        return Ok(());
    }
    let message = format!("in {}, a wildcard stands for a part of a name", quote(pattern));
    Err(invalid(message, written.place, "write `*` for one whole name, or `**` for one or more"))
}
