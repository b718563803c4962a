//! Nx's project graph, as `nx graph --file` writes it.

use edgewise_core::findings::Severity;
use edgewise_core::imported::{Crossing, Kinds, Outline};
use edgewise_core::paths;
use edgewise_core::source::{Format, Kind};
use edgewise_core::table::Map;

use crate::files::{entries, invalid, items, text};
use crate::names::Unknowns;
use crate::{File, Step, workspace};

pub(crate) fn read(file: &File, outline: &mut Outline) -> Step {
    let tree = file.parse(Format::Json)?;
    let graph = tree.root().get("graph").unwrap_or(tree.root());
    let projects = graph.get("nodes").filter(|nodes| nodes.kind() == Kind::Map);
    let projects = projects.ok_or_else(|| {
        invalid("the file has no `graph.nodes`", graph.place(), "write it with `nx graph --file=graph.json`")
    })?;
    outline.origin.looked_for.push("an import of the other project, static or dynamic".into());
    workspace::js::note_shared_files(outline);
    let mut numbers = Map::default();
    for (name, project) in projects.entries() {
        let node = outline.node(name.text(), name.place());
        numbers.insert(name.text(), node);
        if let Some(data) = project.get("data") {
            let details = outline.details(node);
            details.folder = text(data, "root").and_then(paths::clean).map(String::from);
            details.tags = items(data, "tags").map(|tag| tag.text().into()).collect();
        }
    }
    let mut unknown = Unknowns::default();
    for (source, dependencies) in entries(graph, "dependencies") {
        // The other sources are packages from a registry.
        let Some(&dependent) = numbers.get(source.text()) else { continue };
        for (entry, target) in dependencies.items().filter_map(|entry| Some((entry, entry.get("target")?))) {
            match numbers.get(target.text()) {
                Some(&dependency) => {
                    outline.edge(dependency, dependent, Kinds::REQUIRED, target.place());
                    if let Some(how @ ("static" | "dynamic")) = text(entry, "type") {
                        outline.evidence(dependency, dependent, Crossing::Package, format!("{how} import"));
                    }
                }
                // Plugins mark outside packages as `npm:` does.
                None if target.text().contains(':') => {}
                None => unknown.add(target.text(), dependent, target.place()),
            }
        }
    }
    unknown.report(
        outline,
        projects.count(),
        "a project of this file",
        "write the whole graph, without `--focus`",
        Severity::Warning,
    );
    Ok(())
}
