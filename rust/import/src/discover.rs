//! Finds the graphs in a folder.

use std::path::{Path, PathBuf};

use edgewise_core::source::{Format, Value};

use crate::ignored::Ignored;
use crate::{File, Importer, Root, dot, folders, python_imports, workspace};

/// Folders whose manifests are not the repository's own.
const PASSED_OVER: [&str; 13] = [
    "node_modules",
    "target",
    "vendor",
    "third_party",
    "venv",
    "test",
    "tests",
    "testdata",
    "fixtures",
    "example",
    "examples",
    "template",
    "templates",
];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub importer: Importer,
    pub path: PathBuf,
}

/// The workspaces, lockfiles, pipelines and printed graphs of a folder, in a fixed order.
///
/// Workspaces, lockfiles and contracts are also looked for one folder down, and two if there is no workspace
/// at the top. With `only_workspaces`, nothing is looked for but the folder's own workspaces.
pub fn discover(folder: &Path, only_workspaces: bool) -> Vec<Found> {
    let root = Root::new(folder.into());
    let mut found = workspaces(&root, "");
    if !only_workspaces {
        add_others(&root, &mut found);
    }
    found.into_iter().map(|(importer, path)| Found { importer, path: root.path(&path) }).collect()
}

fn add_others(root: &Root, found: &mut Vec<(Importer, String)>) {
    let depth = if found.is_empty() { 2 } else { 1 };
    found.extend(lockfiles(root, "").chain(contracts(root, "")));
    let is_yaml = |name: &String| name.ends_with(".yml") || name.ends_with(".yaml");
    let workflows = folders::list(root, ".github/workflows").files.into_iter().filter(is_yaml);
    found.extend(workflows.map(|name| (Importer::Github, format!(".github/workflows/{name}"))));
    let top = folders::list(root, "");
    found.extend(top.files.into_iter().filter_map(|name| Some((loose(root, &name)?, name))));
    found.sort();

    let mut ignored = Ignored::default();
    let mut searched = |folder: &str, names: Vec<String>| -> Vec<String> {
        ignored.enter(root, folder);
        let own = names.iter().filter(|name| is_own(name)).map(|name| folders::child(folder, name));
        own.filter(|inner| !ignored.covers(inner)).collect()
    };
    let mut level = searched("", top.folders);
    for step in 1..=depth {
        for folder in std::mem::take(&mut level) {
            let inside = workspaces(root, &folder);
            if inside.is_empty() && step < depth {
                level.extend(searched(&folder, folders::list(root, &folder).folders));
            }
            found.extend(inside.into_iter().chain(lockfiles(root, &folder)).chain(contracts(root, &folder)));
        }
    }
}

pub(crate) fn is_own(name: &str) -> bool {
    !name.starts_with('.') && !PASSED_OVER.contains(&name) && !is_template(name)
}

/// Whether a name has a placeholder in it.
pub(crate) fn is_template(name: &str) -> bool {
    name.contains("{{") || name.contains("{%")
}

fn workspaces(root: &Root, folder: &str) -> Vec<(Importer, String)> {
    let find = |importer, name, word: &str, format, declares: fn(Value) -> bool| {
        let path = root.join(folder, name);
        let file = root.load(&path).filter(|file| file.text.contains(word))?;
        // A broken manifest at the top is found, so that its fault is reported. Further down it may be a template.
        let file = if format == Format::Json { file.without_comments() } else { file };
        file.parse(format).map_or(folder.is_empty(), |tree| declares(tree.root())).then_some((importer, path))
    };
    let cargo =
        find(Importer::CargoWorkspace, "Cargo.toml", "workspace", Format::Toml, |top| top.get("workspace").is_some());
    let uv = find(Importer::UvWorkspace, "pyproject.toml", "workspace", Format::Toml, |top| {
        workspace::uv::table(top).is_some()
    });
    let js = find(Importer::Js, "pnpm-workspace.yaml", "packages", Format::Yaml, |top| top.get("packages").is_some())
        .or_else(|| {
            find(Importer::Js, "package.json", "\"workspaces\"", Format::Json, |top| top.get("workspaces").is_some())
        });
    let go = Some(root.join(folder, "go.work")).filter(|path| root.path(path).is_file());
    [cargo, uv, js, go.map(|path| (Importer::GoWorkspace, path))].into_iter().flatten().collect()
}

fn lockfiles(root: &Root, folder: &str) -> impl Iterator<Item = (Importer, String)> {
    [(Importer::CargoLock, root.join(folder, "Cargo.lock")), (Importer::UvLock, root.join(folder, "uv.lock"))]
        .into_iter()
        .filter(|(_, path)| root.path(path).is_file())
}

/// A folder's Python imports are read unasked only if there are contracts to hold them to.
fn contracts(root: &Root, folder: &str) -> Option<(Importer, String)> {
    let importer = Importer::PythonImports;
    python_imports::contracts::find(root, folder).map(|_| (importer, folders::child(folder, importer.name())))
}

pub fn has_contracts(folder: &Path) -> bool {
    contracts(&Root::new(folder.into()), "").is_some()
}

/// What a file is for, if it holds a whole graph.
fn loose(root: &Root, name: &str) -> Option<Importer> {
    let holding = |words: &[&str]| root.load(name).filter(|file| words.iter().any(|word| file.text.contains(word)));
    let by_keys = |file: File, format| Importer::by_keys(&file.parse(format).ok()?);
    match name.rsplit_once('.')?.1 {
        // A graph file of our own may be large, and is read by the caller.
        _ if Path::new(name).file_stem().is_some_and(|stem| stem == "edgewise") => None,
        _ if name == ".gitlab-ci.yml" => Some(Importer::Gitlab),
        _ if ["package.json", "package-lock.json", "pnpm-lock.yaml"].contains(&name) => None,
        "dot" | "gv" => root.load(name).filter(|file| dot::is_digraph(&file.text)).map(|_| Importer::Dot),
        "json" => by_keys(holding(&["\"taskId\"", "\"target\""])?, Format::Json)
            .filter(|found| matches!(found, Importer::Nx | Importer::Turbo)),
        "yml" | "yaml" => by_keys(holding(&["runs-on:"])?, Format::Yaml).filter(|&found| found == Importer::Github),
        _ => None,
    }
}
