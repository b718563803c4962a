//! Uses of a dependency that are no imports: its name, its folder or a command of its, in a script or a setting.

use edgewise_core::NodeId;
use edgewise_core::imported::Language;
use edgewise_core::source::{Format, Value};

use super::{Members, python};
use crate::files::{at, entries, text};
use crate::folders::{self, name_of};
use crate::workspace::js::GROUPS;

/// Larger files are data.
const LARGEST: u64 = 4 << 20;

/// The keys of manifests and tsconfig files that only declare, describe or locate a dependency.
const DECLARING: [&str; 20] = [
    "name",
    "description",
    "keywords",
    "repository",
    "homepage",
    "bugs",
    "urls",
    "authors",
    "classifiers",
    "peerDependenciesMeta",
    "dependenciesMeta",
    "overrides",
    "resolutions",
    "references",
    "paths",
    "optional-dependencies",
    "dev-dependencies",
    "dependency-groups",
    "sources",
    "workspace",
];

/// The words by which a member may be used.
#[derive(Default)]
pub(super) struct Names {
    words: Vec<String>,
    /// To install it is to use it.
    pub loads_itself: bool,
}

impl Names {
    pub fn of(members: &Members, member: NodeId, files: &[&str]) -> Names {
        let folder = members.folder(member);
        let mut names = Names::default();
        let name = members.imported.details(member).name.as_deref().unwrap_or(members.draft.nodes.id(member));
        names.words.push(name.into());
        if !folder.is_empty() {
            names.words.extend([folder.to_owned(), format!("../{}", name_of(folder))]);
        }
        let (manifest, format) = match members.language {
            Language::JavaScript => ("package.json", Format::Json),
            Language::Python => ("pyproject.toml", Format::Toml),
        };
        let file = members.root.load(&folders::child(folder, manifest));
        let tree = file.as_ref().and_then(|file| file.parse(format).ok());
        let top = tree.as_ref().map(|tree| tree.root());
        match members.language {
            Language::JavaScript => names.take_package(name, top),
            Language::Python => {
                names.words.extend(python::top_level_names(folder, files));
                names.take_project(name, top);
            }
        }
        names.words.retain(|word| !word.is_empty());
        names
    }

    fn take_package(&mut self, name: &str, manifest: Option<Value>) {
        self.loads_itself = name.starts_with("@types/");
        if let Some(top) = manifest {
            self.words.extend(entries(top, "bin").map(|(command, _)| command.text().into()));
            self.words.extend(text(top, "bin").map(|_| name_of(name).into()));
        }
        // Tools let a setting leave out `eslint-config`, `babel-plugin` and the like: `@acme/eslint-plugin-x` is `@acme/x`.
        let scope = folders::folder_of(name);
        let words: Vec<&str> = name_of(name).splitn(3, '-').collect();
        match words[..] {
            [_, "config" | "plugin" | "preset" | "environment", short] => self.words.push(folders::child(scope, short)),
            [_, "config" | "plugin" | "preset"] if !scope.is_empty() => {
                self.words.extend([format!("{scope}\""), format!("{scope}'"), format!("plugin:{scope}")]);
            }
            _ => {}
        }
    }

    fn take_project(&mut self, name: &str, manifest: Option<Value>) {
        self.loads_itself = name.ends_with("-stubs") || name.starts_with("types-");
        let Some(project) = manifest.and_then(|top| at(top, &["project"])) else { return };
        self.loads_itself |= entries(project, "entry-points").next().is_some();
        let commands = entries(project, "scripts").chain(entries(project, "gui-scripts"));
        self.words.extend(commands.map(|(command, _)| command.text().into()));
    }

    /// Each place at which one of the words stands whole.
    fn places<'t>(&'t self, text: &'t str) -> impl Iterator<Item = usize> {
        let is_in_word = |next: char| next.is_alphanumeric() || "-_@".contains(next);
        let is_whole = move |&(at, word): &(usize, &str)| {
            let goes_on = word.ends_with(is_in_word) && text[at + word.len()..].starts_with(is_in_word);
            !goes_on && !text[..at].ends_with(is_in_word)
        };
        self.words.iter().flat_map(move |word| text.match_indices(word.as_str()).filter(is_whole)).map(|found| found.0)
    }
}

/// For each member that is sought, the first `file:line` that names it.
pub(super) fn find(members: &Members, files: &[&str], mut sought: Vec<(NodeId, &Names)>) -> Vec<(NodeId, String)> {
    let mut found = Vec::new();
    for &path in files.iter().filter(|path| may_use(path)) {
        if sought.is_empty() {
            break;
        }
        let is_small = members.root.path(path).metadata().is_ok_and(|about| about.len() <= LARGEST);
        let Some(file) = is_small.then(|| members.root.load(path)).flatten() else { continue };
        if file.text.contains('\0') {
            continue;
        }
        let name = name_of(path);
        let is_json = name == "package.json" || name.starts_with("tsconfig") && name.ends_with(".json");
        let file = if is_json { file.without_comments() } else { file };
        let format = if is_json { Some(Format::Json) } else { (name == "pyproject.toml").then_some(Format::Toml) };
        let tree = format.and_then(|format| file.parse(format).ok());
        sought.retain(|&(member, names)| {
            let place = match &tree {
                Some(tree) => in_settings(tree.root(), names),
                None => names.places(&file.text).find(|&at| counts(&file.text, at, members.is_source(path))),
            };
            let line = place.map(|at| file.text[..at].matches('\n').count() + 1);
            found.extend(line.map(|line| (member, format!("{path}:{line}"))));
            line.is_none()
        });
    }
    found
}

/// Prose and lockfiles name packages without using them.
fn may_use(path: &str) -> bool {
    let endings = [".md", ".rst", ".lock", "-lock.json", "-lock.yaml", ".gitignore", "LICENSE", ".svg", ".png", ".map"];
    !endings.iter().any(|ending| path.ends_with(ending))
}

/// A comment uses nothing. In code, only a string can use what is not imported.
fn counts(text: &str, at: usize, is_code: bool) -> bool {
    const LOOKED_BACK: usize = 400;
    let before = &text.as_bytes()[at.saturating_sub(LOOKED_BACK)..at];
    let line = before.rsplit(|&byte| byte == b'\n').next().unwrap_or(before).trim_ascii_start();
    let is_comment = ["//", "/*", "* ", "# "].iter().any(|mark| line.starts_with(mark.as_bytes()));
    !is_comment && (!is_code || line.iter().any(|byte| b"\"'`".contains(byte)))
}

/// The place of the first key or value that names the member. The depth is bounded by that of a parsed tree.
fn in_settings(value: Value, names: &Names) -> Option<usize> {
    // With its closing quote, which a scope alone is known by.
    if value.is_scalar() && names.places(&format!("{}\"", value.text())).next().is_some() {
        return Some(value.place() as usize);
    }
    let declares = |key: Value| DECLARING.contains(&key.text()) || GROUPS.iter().any(|(group, _)| key.is(group));
    let entries = value.entries().filter(|&(key, _)| !declares(key)).flat_map(|(key, value)| [key, value]);
    value.items().chain(entries).find_map(|inner| in_settings(inner, names))
}
