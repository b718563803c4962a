//! Turborepo's task graph, as `turbo run --dry=json` prints it.

use std::collections::BTreeSet;

use edgewise_core::findings::Severity;
use edgewise_core::imported::{Crossing, Kinds, Outline};
use edgewise_core::paths;
use edgewise_core::source::{Format, Kind, Value};
use edgewise_core::table::Map;

use crate::files::{at, entries, invalid, items, text};
use crate::names::Unknowns;
use crate::{File, Importer, Root, Step, workspace};

const HELP: &str = "write the file with `turbo run TASK --dry=json`";

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let tree = file.parse(Format::Json)?;
    let tasks = tree.root().get("tasks").filter(|tasks| tasks.kind() == Kind::List);
    let tasks = tasks.ok_or_else(|| invalid("the file has no list of `tasks`", tree.root().place(), HELP))?;
    outline.origin.looked_for.push("a task of another package, whose outputs this one may read".into());
    workspace::js::note_shared_files(outline);
    let global = tree.root().get("globalCacheInputs").into_iter().flat_map(|global| entries(global, "files"));
    outline.origin.shared_files.extend(global.map(|(path, _)| path.text().into()));
    let mut numbers = Map::default();
    for task in tasks.items() {
        let id = task.get("taskId").or_else(|| task.get("task"));
        let id = id.ok_or_else(|| invalid("this task has no `taskId`", task.place(), HELP))?;
        let node = outline.node(id.text(), id.place());
        numbers.insert(id.text(), (node, text(task, "package")));
        let details = outline.details(node);
        details.folder = folder(task);
        if let Some(folder) = &details.folder {
            let outside = entries(task, "inputs").map(|(path, _)| path.text()).filter(|path| path.starts_with("../"));
            let cleaned = |path: &str| paths::clean(&format!("{folder}/{path}")).map(String::from);
            details.also_reads.extend(outside.filter_map(cleaned));
            // A task of the root takes in the files of every package.
            details.also_reads.extend(folder.is_empty().then(String::new));
        }
        details.tags.extend(text(task, "task").map(String::from));
    }
    if at(tree.root(), &["globalCacheInputs", "hashOfInternalDependencies"]).is_some_and(|hash| !hash.is("")) {
        // The dump does not say which packages are in that hash. If the manifests don't either, any may be.
        let packages = || tasks.items().filter_map(folder).filter(|folder| !folder.is_empty()).collect();
        let folders = root_dependencies(root).unwrap_or_else(packages);
        outline.origin.shared_files.extend(folders.iter().map(|folder| paths::escape(folder)));
    }
    let mut unknown = Unknowns::default();
    for (dependent, task) in (0..).zip(tasks.items()) {
        for name in items(task, "dependencies") {
            let Some(&(dependency, package)) = numbers.get(name.text()) else {
                unknown.add(name.text(), dependent, name.place());
                continue;
            };
            outline.edge(dependency, dependent, Kinds::REQUIRED, name.place());
            if let Some(package) = package.filter(|&package| Some(package) != text(task, "package")) {
                outline.evidence(dependency, dependent, Crossing::Package, format!("a task of {package}"));
            }
        }
    }
    unknown.report(outline, tasks.count(), "a task of this run", HELP, Severity::Warning);
    Ok(())
}

fn folder(task: Value) -> Option<String> {
    paths::clean(&text(task, "directory").unwrap_or("").replace('\\', "/")).map(String::from)
}

/// The folders of the local packages that the root package depends on, directly or not, if the workspace tells.
fn root_dependencies(root: &Root) -> Option<Vec<String>> {
    let manifest = root.load("package.json")?;
    let workspace = crate::import(Importer::Js, &root.path("package.json"), &manifest);
    let imported = workspace.imported.as_deref()?;
    let by_folder: Map<&str, _> = imported.members().map(|(node, folder)| (folder, node)).collect();
    let mut left: Vec<&str> = imported.origin.root_needs.iter().map(String::as_str).collect();
    let mut found = BTreeSet::new();
    while let Some(folder) = left.pop() {
        if found.insert(folder)
            && let Some(&member) = by_folder.get(folder)
        {
            let details = imported.details(member);
            let needs = workspace.nodes.needs.row(member).iter();
            left.extend(needs.filter_map(|&needed| imported.details(needed).folder.as_deref()));
            left.extend(details.may_need.iter().map(|(folder, _)| folder.as_str()));
            left.extend(details.also_reads.iter().map(String::as_str));
        }
    }
    (!found.is_empty()).then(|| found.into_iter().map(String::from).collect())
}
