//! uv workspaces, read from each member's pyproject.toml.

mod sources;

use edgewise_core::findings::{Code, Problem, Severity, quote};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::paths;
use edgewise_core::source::{Format, Kind, Place, Value};
use edgewise_core::table::Map;
use glob::Pattern;

use super::{ManifestFile, Member, load, note_files, outsiders, patterns, start, unnamed};
use crate::files::{at, entries, items, one_or_many, text};
use crate::names::Unknowns;
use crate::{File, Importer, Root, Step, folders, lock};
use sources::{Locator, Source, source, sources_of};

pub(super) const MANIFEST: ManifestFile = ManifestFile::new("pyproject.toml", Format::Toml);
pub(super) const LOCKFILE: &str = "uv.lock";

#[derive(Default)]
struct Manifest {
    name: Option<(String, Place)>,
    version: Option<String>,
    /// Each by its normal name.
    requirements: Vec<(String, Kinds, Place)>,
    sources: Map<String, Vec<Source>>,
    /// Where it says that a build backend computes its dependencies.
    dynamic: Option<Place>,
    is_unmanaged: bool,
}

/// `[tool.uv.workspace]`.
pub(crate) fn table(top: Value<'_>) -> Option<Value<'_>> {
    at(top, &["tool", "uv", "workspace"])
}

/// The name that a requirement starts with, in the form in which names are compared.
fn normal(requirement: &str) -> String {
    let name =
        requirement.trim_start().split(|next: char| !next.is_ascii_alphanumeric() && !"-_.".contains(next)).next();
    let words = name.unwrap_or_default().split(['-', '_', '.']).filter(|word| !word.is_empty());
    words.collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

/// Where a project of this name usually keeps its code and its tests.
pub(crate) fn usual_sources(name: &str) -> [String; 4] {
    let module = normal(name).replace('-', "_");
    ["src".into(), "tests".into(), format!("{module}.py"), module]
}

/// The folders that the workspace in `home` names, less its own.
fn member_folders(root: &Root, home: &str, table: Value) -> Step<Vec<String>> {
    let from_root = |pattern: &Value| root.join(&paths::escape(home), pattern.text());
    // In `exclude`, a star also matches slashes.
    let excluded = patterns(table, "exclude")?;
    let excluded =
        excluded.iter().filter_map(|pattern| Pattern::new(&root.join(&Pattern::escape(home), pattern.text())).ok());
    let excluded: Vec<Pattern> = excluded.collect();
    let mut found = Vec::new();
    for pattern in patterns(table, "members")? {
        found.extend(folders::matching(root, &from_root(&pattern), |name| name == ".git"));
    }
    found.sort_unstable();
    found.dedup();
    found.retain(|folder| folder != home && !excluded.iter().any(|pattern| pattern.matches(folder)));
    Ok(found)
}

/// The folders of the members, if the root is a workspace's.
pub(crate) fn members(root: &Root) -> Vec<String> {
    let listed = |top: Value| member_folders(root, "", table(top)?).ok();
    let mut folders = super::open(root, "", &[MANIFEST], listed).and_then(|(_, found)| found.ok()?).unwrap_or_default();
    folders.retain(|folder| root.path(folder).join(MANIFEST.name).is_file());
    folders
}

fn manifest(top: Value) -> Manifest {
    let mut manifest = Manifest::default();
    let mut require = |list: Option<Value>, kinds| {
        let texts = list.into_iter().flat_map(Value::items).filter(|item| item.kind() == Kind::Text);
        manifest.requirements.extend(texts.map(|item| (normal(item.text()), kinds, item.place())));
    };
    require(at(top, &["project", "dependencies"]), Kinds::REQUIRED);
    require(at(top, &["build-system", "requires"]), Kinds::BUILD);
    require(at(top, &["tool", "uv", "dev-dependencies"]), Kinds::DEV);
    entries(top, "dependency-groups").for_each(|(_, group)| require(Some(group), Kinds::DEV));
    if let Some(project) = top.get("project") {
        entries(project, "optional-dependencies").for_each(|(_, extra)| require(Some(extra), Kinds::OPTIONAL));
        manifest.name = project.get("name").filter(|name| !name.is("")).map(|name| (name.text().into(), name.place()));
        manifest.version = text(project, "version").map(String::from);
        manifest.dynamic = items(project, "dynamic").find(|key| key.text().ends_with("dependencies")).map(Value::place);
    }
    if let Some(uv) = at(top, &["tool", "uv"]) {
        manifest.sources = entries(uv, "sources")
            .map(|(name, all)| (normal(name.text()), one_or_many(all).map(source).collect()))
            .collect();
        manifest.is_unmanaged = uv.get("managed").is_some_and(|flag| !flag.is_true());
    }
    manifest
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let tree = file.parse(Format::Toml)?;
    let table =
        table(tree.root()).ok_or_else(|| super::not_a_root(root, Importer::UvWorkspace, "`[tool.uv.workspace]`"))?;
    start(outline, Kinds::DEV.and(Kinds::OPTIONAL));
    note_files(outline, &["pyproject.toml", "uv.toml", ".python-version"], &["uv.lock"]);
    let mut members = load(root, &member_folders(root, "", table)?, &[MANIFEST], manifest, outline);
    members.retain(|member| !member.manifest.is_unmanaged);
    let own = manifest(tree.root());
    if let Some((name, _)) = &own.name {
        outline.origin.root_sources.extend(usual_sources(name));
        members.push(Member { folder: String::new(), base: 0, manifest: manifest(tree.root()), is_broken: false });
    }

    let mut by_name = Map::default();
    let mut by_folder = Map::default();
    for Member { folder, base, manifest, is_broken } in &members {
        let (name, place) = manifest.name.as_ref().map_or((unnamed(folder), 0), |(name, place)| (name, *place));
        let node = outline.node(name, base.saturating_add(place));
        if manifest.name.is_none() && !is_broken {
            let problem =
                Problem::new(Code::UnresolvedImport, "this member has no `project.name`, so nothing can need it");
            outline.problems.push(problem.at(*base).about([name]).help("name it, or list its folder under `exclude`"));
        }
        let details = outline.details(node);
        details.folder = Some(folder.clone());
        details.version = manifest.version.clone();
        by_name.extend(manifest.name.as_ref().map(|(name, _)| (normal(name), node)));
        by_folder.insert(folder.as_str(), node);
    }
    let mut unknown = Unknowns::default();
    let named_folders = by_name.iter().map(|(name, &node)| (name.clone(), members[node as usize].folder.clone()));
    let mut locator = Locator::new(root, named_folders.collect());
    for (node, Member { folder, base, manifest, .. }) in (0..).zip(&members) {
        for (name, kinds, place) in &manifest.requirements {
            let place = base.saturating_add(*place);
            let named = by_name.get(name).copied();
            // An extra that gathers others names its own package.
            if named == Some(node) {
                continue;
            }
            let Some((from, sources)) = sources_of(name, (folder, manifest), ("", &own)) else {
                // A build requirement with no source comes from the index.
                named
                    .filter(|_| *kinds != Kinds::BUILD)
                    .into_iter()
                    .for_each(|other| outline.edge(other, node, *kinds, place));
                continue;
            };
            for source in sources {
                match (source, named) {
                    (Source::Workspace, Some(other)) => outline.edge(other, node, *kinds, place),
                    (Source::Workspace, None) => unknown.add(name, node, place),
                    _ => {
                        let Some(target) = locator.folder(from, name, source) else { continue };
                        match by_folder.get(&*target) {
                            Some(&other) => outline.edge(other, node, *kinds, place),
                            None => outline.details(node).also_reads.push(target),
                        }
                    }
                }
            }
        }
    }
    if !members.iter().any(|member| member.is_broken) {
        let help = "add its folder to `members`, or remove `workspace = true` from its source";
        unknown.report(outline, members.len(), "a member of the workspace", help, Severity::Error);
    }
    add_dynamic(&members, &by_folder, root, outline);
    outsiders::follow(&members, outline, |folder| locator.passed_on(folder));
    Ok(())
}

/// Only a build backend knows dynamic dependencies, but the lockfile holds what it last said.
fn add_dynamic(members: &[Member<Manifest>], by_folder: &Map<&str, u32>, root: &Root, outline: &mut Outline) {
    let file = members.iter().any(|member| member.manifest.dynamic.is_some()).then(|| root.load(LOCKFILE)).flatten();
    let base = file.as_ref().map_or(0, |file| file.add_to(outline));
    let tree = file.as_ref().and_then(|file| file.parse(Format::Toml).ok());
    let packages = tree.as_ref().and_then(|tree| lock::uv::parse(tree.root()).ok()).unwrap_or_default().packages;
    let node_of = |package: &lock::Package| by_folder.get(package.folder.as_deref()?).copied();
    let locked: Map<u32, &lock::Package> =
        packages.iter().filter_map(|package| Some((node_of(package)?, package))).collect();
    for (node, member) in (0..).zip(members) {
        let Some(place) = member.manifest.dynamic else { continue };
        let Some(package) = locked.get(&node) else {
            let message =
                format!("the dependencies of {} are dynamic, and no lockfile lists them", quote(outline.id(node)));
            let problem = Problem::new(Code::UnresolvedImport, message).at(member.base.saturating_add(place));
            outline.problems.push(problem.about([outline.id(node)]).help("run `uv lock`"));
            continue;
        };
        for &(dependency, kinds, place) in &package.needs {
            let needed = &packages[dependency as usize];
            match node_of(needed) {
                Some(other) if other != node => outline.edge(other, node, kinds, base.saturating_add(place)),
                Some(_) => {}
                None => outline.details(node).also_reads.extend(needed.folder.clone()),
            }
        }
    }
}
