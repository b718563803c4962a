//! A shell's folder and variables, and what words and paths become under them.

use std::borrow::Cow;

use super::word::{Word, assignment};
use crate::language::paths;
use crate::language::template::{self, Piece, Subject};

/// Stands for text that only running can tell. No real word can hold it.
pub(super) const UNKNOWN: &str = "\0";
/// A longer value is taken as unknown, since `a=$a$a` doubles it each time.
const LONGEST_VALUE: usize = 1 << 14;
/// How many folders around a path, wrappers and nested shells are followed.
pub(super) const DEPTH: usize = 16;

/// What the caller knows of the machine.
#[derive(Clone, Copy)]
pub struct Host<'h> {
    /// The root's absolute path.
    pub root: &'h str,
    /// The value of a variable that the node gets from the host. `~` asks for `HOME`.
    pub variable: &'h dyn Fn(&str) -> Option<String>,
}

impl Default for Host<'_> {
    /// For a caller that only wants the paths inside the root.
    fn default() -> Self {
        Self { root: "/<root>", variable: &|_| None }
    }
}

/// A word once it is expanded.
pub(super) struct Argument<'w> {
    pub text: Cow<'w, str>,
    pub is_glob: bool,
}

impl AsRef<str> for Argument<'_> {
    fn as_ref(&self) -> &str {
        &self.text
    }
}

impl<'w> Argument<'w> {
    pub fn new(text: impl Into<Cow<'w, str>>) -> Self {
        Self { text: text.into(), is_glob: false }
    }
}

/// Where the shell is. Each is a path as [`super::Uses`] has them, or [`UNKNOWN`].
#[derive(Clone, Default)]
pub(super) struct Place {
    pub folder: String,
    /// Where `cd -` leads.
    previous: String,
    /// Where `popd` leads, last first.
    pub pushed: Vec<String>,
}

pub(super) struct State<'h> {
    pub host: Host<'h>,
    pub place: Place,
    /// The last entry for a name counts, so a scope ends by cutting the list short.
    pub variables: Vec<(String, String)>,
}

pub(super) fn is_known(text: &str) -> bool {
    !text.contains('\0')
}

impl State<'_> {
    /// A template's text, with the root filled in.
    pub fn filled<'t>(&self, text: &'t str) -> Cow<'t, str> {
        if !template::is_template(text) {
            return text.into();
        }
        let fill = |piece| match piece {
            Ok(Piece::Literal(text)) => text,
            Ok(Piece::Reference(reference)) if reference.subject == Subject::Root => self.host.root.into(),
            _ => UNKNOWN.into(),
        };
        template::pieces(text).map(fill).collect::<String>().into()
    }

    pub fn save(&self) -> (Place, usize) {
        (self.place.clone(), self.variables.len())
    }

    pub fn restore(&mut self, (place, variables): (Place, usize)) {
        self.place = place;
        self.variables.truncate(variables);
    }

    pub fn own_variable(&self, name: &str) -> Option<&str> {
        self.variables.iter().rev().find(|variable| variable.0 == name).map(|variable| &*variable.1)
    }

    fn variable(&self, name: &str) -> Option<Cow<'_, str>> {
        match name {
            "" => Some(UNKNOWN.into()),
            "PWD" => Some(self.absolute(&self.place.folder).into()),
            _ => self.own_variable(name).map(Cow::from).or_else(|| (self.host.variable)(name).map(Cow::from)),
        }
    }

    pub fn assign(&mut self, word: &str) {
        let Some((name, value)) = assignment(word) else { return };
        let variable = match name.strip_suffix('+') {
            Some(name) => (name.into(), self.variable(name).unwrap_or_default().into_owned() + value),
            None => (name.into(), value.into()),
        };
        self.variables.push(variable);
    }

    /// The word as one text, as in an assignment.
    pub fn value_of<'w>(&self, word: &'w Word) -> Cow<'w, str> {
        let mut words = Vec::new();
        self.expand(word, false, &mut words);
        words.pop().map(|word| word.text).unwrap_or_default()
    }

    /// Adds the words that one word becomes.
    pub fn expand<'w>(&self, word: &'w Word, splits: bool, out: &mut Vec<Argument<'w>>) {
        let mut add = |text: Cow<'w, str>| out.push(Argument { text, is_glob: word.is_glob });
        if word.expansions.is_empty() {
            return add(Cow::Borrowed(&word.text));
        }
        let mut text = String::new();
        let mut done = 0;
        for expansion in &word.expansions {
            text.push_str(&word.text[done..expansion.span.start]);
            done = expansion.span.end;
            let value = match (self.variable(expansion.variable), &expansion.default) {
                (Some(value), None) => value,
                (Some(value), Some(_)) if !value.is_empty() => value,
                (_, Some(default)) => self.value_of(default),
                (None, None) => UNKNOWN.into(),
            };
            let value = if text.len() + value.len() > LONGEST_VALUE { UNKNOWN } else { &value };
            for (at, field) in value.split(|next| splits && !expansion.is_quoted && " \t\n".contains(next)).enumerate()
            {
                if at > 0 && !text.is_empty() {
                    add(std::mem::take(&mut text).into());
                }
                text.push_str(field);
            }
        }
        text.push_str(&word.text[done..]);
        if !text.is_empty() {
            add(text.into());
        }
    }

    pub fn change_folder(&mut self, to: &str) {
        let folder = if to == "-" { self.place.previous.clone() } else { self.resolve(to).unwrap_or(UNKNOWN.into()) };
        self.place.previous = std::mem::replace(&mut self.place.folder, folder);
    }

    fn absolute(&self, path: &str) -> String {
        match path {
            "" => self.host.root.into(),
            _ if path.starts_with('/') => path.into(),
            _ => format!("{}/{path}", self.host.root),
        }
    }

    /// Where a word leads from the current folder, as [`super::Uses`] has paths.
    pub fn resolve(&self, word: &str) -> Option<String> {
        let folder = if word.starts_with('/') { "/" } else { &self.place.folder };
        if !is_known(word) || !is_known(folder) || folder.len() + word.len() > LONGEST_VALUE {
            return None;
        }
        if let ("", Some(Cow::Borrowed(clean))) = (folder, paths::clean(word)) {
            return Some(clean.into());
        }
        let start = self.absolute(folder);
        let mut path = String::with_capacity(start.len() + word.len() + 1);
        for name in start.split('/').chain(word.split('/')) {
            match name {
                "" | "." => {}
                ".." => path.truncate(path.rfind('/').unwrap_or(0)),
                _ => path.extend(["/", name]),
            }
        }
        let root = self.host.root.trim_end_matches('/');
        if paths::is_within(&path, root) {
            path.drain(..path.len().min(root.len() + 1));
        } else if path.is_empty() {
            path.push('/');
        }
        Some(path)
    }

    pub fn resolve_inside(&self, word: &str) -> Option<String> {
        self.resolve(word).filter(|path| !path.is_empty() && !path.starts_with('/'))
    }

    /// The `PATH` that the node or its script has set, less the folders that are unknown.
    pub fn search(&self) -> Option<String> {
        let folders: Vec<&str> = self.own_variable("PATH")?.split(':').filter(|folder| is_known(folder)).collect();
        Some(folders.join(":"))
    }

    /// Puts the folder of this name before `PATH`, for the current folder and each one up to the root.
    pub fn search_first(&mut self, name: &str) {
        let here = &*self.place.folder;
        let around =
            [here].into_iter().chain(paths::ancestors(here).take(DEPTH)).chain((!here.is_empty()).then_some(""));
        let mut search: String = around.map(|folder| format!("{}/{name}:", self.absolute(folder))).collect();
        search.push_str(&self.variable("PATH").unwrap_or(UNKNOWN.into()));
        self.variables.push(("PATH".into(), search));
    }

    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        self.variables.push((name.into(), value.into()));
    }
}
