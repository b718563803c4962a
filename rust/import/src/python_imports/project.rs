//! What a folder's settings say: whether it is a project, where its imports start, and what its tests are called.

use edgewise_core::source::{Format, Value};

use super::ini;
use crate::files::{at, items, one_or_many, text};
use crate::{Root, folders};

/// The keys of pyproject.toml that name a folder in which imports start.
const SOURCE_KEYS: [&[&str]; 8] = [
    &["tool", "setuptools", "package-dir", ""],
    &["tool", "setuptools", "packages", "find", "where"],
    &["tool", "maturin", "python-source"],
    &["tool", "uv", "build-backend", "module-root"],
    &["tool", "pdm", "build", "package-dir"],
    &["tool", "hatch", "build", "targets", "wheel", "sources"],
    &["tool", "pytest", "ini_options", "pythonpath"],
    &["tool", "pytest", "pythonpath"],
];
/// The files of INI settings, each with pytest's section there.
const PYTEST_SECTIONS: [(&str, &str); 3] =
    [("pytest.ini", "pytest"), ("tox.ini", "pytest"), ("setup.cfg", "tool:pytest")];

#[derive(Default)]
pub(super) struct Settings {
    pub is_project: bool,
    /// From the settings' own folder.
    pub source_folders: Vec<String>,
    /// pytest's `python_files`.
    pub test_patterns: Vec<String>,
}

/// A file that can't be parsed says nothing. The tools that own it will report that.
pub(super) fn read(root: &Root, folder: &str) -> Settings {
    let load = |name| root.load(&folders::child(folder, name));
    let mut settings = Settings::default();
    if let Some(file) = load("pyproject.toml")
        && let Ok(tree) = file.parse(Format::Toml)
    {
        settings.add_pyproject(tree.root());
    }
    settings.is_project |= load("setup.py").is_some_and(|file| file.text.contains("setup("));
    for (name, pytest) in PYTEST_SECTIONS {
        for section in load(name).and_then(|file| ini::parse(&file.text, 0).ok()).unwrap_or_default() {
            let values = |key| section.get(key).into_iter().flat_map(|entry| &entry.values);
            let words = |key| values(key).flat_map(|value| value.text.split_whitespace()).map(String::from);
            if section.name.text == pytest {
                settings.source_folders.extend(words("pythonpath"));
                settings.test_patterns.extend(words("python_files"));
            } else if section.name.text == "options.packages.find" {
                settings.source_folders.extend(words("where"));
            }
        }
    }
    settings
}

impl Settings {
    fn add_pyproject(&mut self, top: Value) {
        let texts = |keys: &[&str]| {
            let values = at(top, keys).into_iter().flat_map(one_or_many).filter(|value| value.is_scalar());
            values.flat_map(|value| value.text().split_whitespace()).map(String::from).collect::<Vec<_>>()
        };
        let poetry = at(top, &["tool", "poetry"]);
        self.is_project = poetry.or(top.get("project")).or(top.get("build-system")).is_some();
        self.source_folders.extend(SOURCE_KEYS.into_iter().flat_map(texts));
        let poetry_packages = poetry.into_iter().flat_map(|poetry| items(poetry, "packages"));
        self.source_folders.extend(poetry_packages.filter_map(|package| text(package, "from")).map(String::from));
        let hatch_packages = texts(&["tool", "hatch", "build", "targets", "wheel", "packages"]);
        self.source_folders.extend(hatch_packages.iter().map(|package| format!("{package}/..")));
        self.test_patterns.extend(texts(&["tool", "pytest", "ini_options", "python_files"]));
        self.test_patterns.extend(texts(&["tool", "pytest", "python_files"]));
    }
}
