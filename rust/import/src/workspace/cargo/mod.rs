//! Cargo workspaces. A dependency is local if it has a path, or if a patch whose version fits stands in for it.

mod sources;
mod targets;

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::paths;
use edgewise_core::source::{Format, Place, Value};
use edgewise_core::table::{Map, Set};

use super::{ManifestFile, Member, load, note_files, outsiders, patterns, start, unnamed};
use crate::files::{at, entries, invalid, is_outside, shifted, text};
use crate::{File, Importer, Root, Step, folders};
use sources::{Source, Sources, source};

pub(super) const MANIFEST: ManifestFile = ManifestFile::new("Cargo.toml", Format::Toml);
/// In a `.cargo` folder. Cargo reads the first that is there.
pub(super) const CONFIGS: [&str; 2] = ["config", "config.toml"];
const TABLES: [(&str, Kinds); 5] = [
    ("dependencies", Kinds::REQUIRED),
    ("build-dependencies", Kinds::BUILD),
    ("build_dependencies", Kinds::BUILD),
    ("dev-dependencies", Kinds::DEV),
    ("dev_dependencies", Kinds::DEV),
];

#[derive(Default)]
struct Manifest {
    name: Option<(String, Place)>,
    version: Option<String>,
    dependencies: Vec<Dependency>,
    targets: Vec<String>,
    problems: Vec<Problem>,
}

struct Dependency {
    key: String,
    source: Source,
    kinds: Kinds,
    place: Place,
}

fn manifest(top: Value) -> Manifest {
    let package = top.get("package").or(top.get("project"));
    let mut manifest = Manifest {
        name: package
            .and_then(|package| package.get("name"))
            .filter(|name| !name.is(""))
            .map(|name| (name.text().into(), name.place())),
        version: package.and_then(|package| text(package, "version")).map(String::from),
        targets: targets::named(top),
        ..Manifest::default()
    };
    for scope in [top].into_iter().chain(entries(top, "target").map(|(_, scope)| scope)) {
        scope.report_repeated_keys(&mut manifest.problems);
        for (table, kinds) in TABLES.iter().filter_map(|&(name, kinds)| Some((scope.get(name)?, kinds))) {
            table.report_repeated_keys(&mut manifest.problems);
            manifest.dependencies.extend(table.entries().map(|(key, entry)| Dependency {
                key: key.text().into(),
                source: source(key.text(), entry),
                kinds: if entry.get("optional").is_some_and(Value::is_true) { Kinds::OPTIONAL } else { kinds },
                place: key.place(),
            }));
        }
    }
    manifest
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let tree = file.parse(Format::Toml)?;
    let top = tree.root();
    let table =
        top.get("workspace").ok_or_else(|| super::not_a_root(root, Importer::CargoWorkspace, "`[workspace]`"))?;
    start(outline, Kinds::DEV);
    note_files(outline, &["Cargo.toml", ".cargo", "rust-toolchain", "rust-toolchain.toml"], &["Cargo.lock"]);
    outline.origin.root_sources.extend(targets::USUAL.map(String::from));
    let mut sources = Sources::new(root, top, outline);
    let (mut members, absent) = members(top, table, &sources, outline)?;

    for Member { folder, base, manifest, is_broken } in &mut members {
        let (name, place) = manifest.name.as_ref().map_or((unnamed(folder), 0), |(name, place)| (name, *place));
        let node = outline.node(name, base.saturating_add(place));
        if manifest.name.is_none() && !*is_broken {
            manifest.problems.push(*invalid(
                "this member has no `package.name`",
                0,
                "name it, or list its folder under `exclude`",
            ));
        }
        outline.problems.extend(manifest.problems.drain(..).map(|problem| shifted(problem, *base)));
        let shared_version = || at(table, &["package", "version"]).map(|version| version.text().into());
        let details = outline.details(node);
        details.folder = Some(folder.clone());
        details.version = manifest.version.take().or_else(shared_version);
    }
    let numbers: Map<&str, u32> = members.iter().map(|member| member.folder.as_str()).zip(0..).collect();
    for (node, member) in (0..).zip(&members) {
        let files = member.manifest.targets.iter().map(|path| root.join(&member.folder, path));
        let strays = &mut outline.details(node).stray_sources;
        strays.extend(files.filter_map(|file| targets::stray(&file, &member.folder, &numbers)));
        strays.dedup();
        for dependency in &member.manifest.dependencies {
            let place = member.base.saturating_add(dependency.place);
            let (message, help) = match sources.of("", &member.folder, dependency) {
                Some((from, Source::Path(path))) => {
                    let folder = root.join(from, path);
                    if !absent.contains(&folder) {
                        link(node, folder, dependency.kinds, place, &numbers, outline);
                        continue;
                    }
                    let help = "correct the path, or check out the submodule that holds it";
                    (format!("but {} has no Cargo.toml", quote(&folder)), help)
                }
                Some((_, Source::Fetched(wanted))) => {
                    for patch in sources.patches_for(wanted) {
                        if patch.fits(wanted) {
                            link(node, patch.folder.clone(), dependency.kinds, place, &numbers, outline);
                        } else {
                            let manifest = folders::child(&patch.folder, MANIFEST.name);
                            outline.details(node).near_misses.push((manifest, dependency.kinds));
                        }
                    }
                    continue;
                }
                _ => {
                    ("which `[workspace.dependencies]` does not list".into(), "add it there, in the root's Cargo.toml")
                }
            };
            let id = outline.id(node);
            let message = format!("{} needs {}, {message}", quote(id), quote(&dependency.key));
            outline.problems.push(Problem::new(Code::UnknownNode, message).at(place).about([id]).help(help));
        }
    }
    // A patch also applies inside fetched packages. The lockfile tells who reaches a member that way.
    let patched = sources.patched_folders().filter(|folder| !numbers.contains_key(folder));
    outline.origin.shared_files.extend(patched.map(String::from));
    outline.origin.shared_files.sort_unstable();
    outsiders::follow(&members, outline, |folder| sources.passed_on(folder));
    Ok(())
}

fn link(node: u32, folder: String, kinds: Kinds, place: Place, numbers: &Map<&str, u32>, outline: &mut Outline) {
    match numbers.get(folder.as_str()) {
        Some(&other) => outline.edge(other, node, kinds, place),
        None => outline.details(node).also_reads.push(folder),
    }
}

/// The members, and the folders that some member depends on but that hold no manifest.
fn members(
    top: Value,
    table: Value,
    sources: &Sources,
    outline: &mut Outline,
) -> Step<(Vec<Member<Manifest>>, Set<String>)> {
    let root = sources.root;
    let listed = patterns(table, "members")?;
    let folders_of = |patterns: &[Value]| patterns.iter().map(|path| root.join("", path.text())).collect::<Vec<_>>();
    let named = folders_of(&listed);
    let excluded = folders_of(&patterns(table, "exclude")?);
    // To Cargo, `exclude` holds no globs, and yields to a member that is listed by its own path.
    let lies_in = |folder: &str, around: &[String]| around.iter().any(|other| paths::is_within(folder, other));
    let mut seen: Set<String> = [String::new()].into_iter().collect();
    let mut is_new =
        |folder: &String| (!lies_in(folder, &excluded) || lies_in(folder, &named)) && seen.insert(folder.clone());

    let mut members = Vec::new();
    if top.get("package").is_some() {
        members.push(Member { folder: String::new(), base: 0, manifest: manifest(top), is_broken: false });
    }
    let matched = listed.iter().flat_map(|pattern| folders::matching(root, pattern.text(), |name| name == ".git"));
    members.extend(load(root, &matched.filter(&mut is_new).collect::<Vec<_>>(), &[MANIFEST], manifest, outline));
    let present: Set<&str> = members.iter().map(|member| member.folder.as_str()).collect();
    for (path, folder) in listed.iter().zip(&named) {
        if !paths::is_glob(folder) && !folder.is_empty() && !present.contains(folder.as_str()) {
            let message = format!("the member {} has no Cargo.toml", quote(path.text()));
            let help = "correct the path, or check out the submodule that holds it";
            outline.problems.push(Problem::new(Code::UnknownNode, message).at(path.place()).help(help));
        }
    }

    let mut absent = Set::default();
    let mut followed = 0;
    while followed < members.len() {
        let mut more = Vec::new();
        for Member { folder, manifest, .. } in &members[followed..] {
            for dependency in &manifest.dependencies {
                let Some((from, Source::Path(path))) = sources.of("", folder, dependency) else { continue };
                let needed = root.join(from, path);
                // Outside the root, a package is a member only if it names this workspace as its own.
                if is_new(&needed)
                    && (!is_outside(&needed) || sources.home(&needed).is_some_and(|home| home.is_empty()))
                {
                    more.push(needed);
                }
            }
        }
        followed = members.len();
        members.extend(load(root, &more, &[MANIFEST], manifest, outline));
        absent.extend(more);
        members[followed..].iter().for_each(|member| _ = absent.remove(&member.folder));
    }
    Ok((members, absent))
}
