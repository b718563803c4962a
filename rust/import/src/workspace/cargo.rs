//! Cargo workspaces. Version requirements are not checked: a dependency is local if its path says so.

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::paths;
use edgewise_core::source::{Format, Place, Value};
use edgewise_core::table::{Map, Set};

use super::{Member, load, note_files, open, outsiders, patterns, start, targets, unnamed};
use crate::files::{at, entries, invalid, is_outside, shifted, text};
use crate::{File, Importer, Root, Step, folders, lock};

pub(super) const MANIFEST: (&str, Format) = ("Cargo.toml", Format::Toml);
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

#[derive(Clone, PartialEq, Eq, Hash)]
enum Source {
    Path(String),
    /// `workspace = true`.
    Inherited,
    /// A package, from the registry or repository that `[patch]` knows by this name.
    Fetched {
        origin: String,
        package: String,
    },
}

fn source(key: &str, entry: Value) -> Source {
    if let Some(path) = text(entry, "path") {
        return Source::Path(path.into());
    }
    if entry.get("workspace").is_some_and(Value::is_true) {
        return Source::Inherited;
    }
    fetched(text(entry, "git").or(text(entry, "registry")).unwrap_or("crates-io"), key, entry)
}

fn fetched(origin: &str, key: &str, entry: Value) -> Source {
    let origin = origin.trim_end_matches('/').trim_end_matches(".git").into();
    Source::Fetched { origin, package: text(entry, "package").unwrap_or(key).into() }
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

/// What the root manifest says about dependencies.
struct Workspace<'r> {
    root: &'r Root,
    inherited: Map<&'r str, Source>,
    patches: Map<Source, &'r str>,
}

impl Workspace<'_> {
    /// The folder that a dependency lies in, and whether it is there only by a patch.
    fn folder(&self, from: &str, dependency: &Dependency) -> Option<(String, bool)> {
        let (from, source) = match &dependency.source {
            Source::Inherited => ("", self.inherited.get(dependency.key.as_str())?),
            source => (from, source),
        };
        match source {
            Source::Path(path) => Some((self.root.join(from, path), false)),
            source => Some((self.root.join("", self.patches.get(source)?), true)),
        }
    }
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let tree = file.parse(Format::Toml)?;
    let top = tree.root();
    let table =
        top.get("workspace").ok_or_else(|| super::not_a_root(root, Importer::CargoWorkspace, "`[workspace]`"))?;
    start(outline, Kinds::DEV);
    note_files(outline, &["Cargo.toml", ".cargo", "rust-toolchain", "rust-toolchain.toml"], &["Cargo.lock"]);
    outline.origin.root_sources.extend(targets::USUAL.map(String::from));
    let patches = entries(top, "patch").flat_map(|(origin, patches)| {
        patches
            .entries()
            .filter_map(move |(key, entry)| Some((fetched(origin.text(), key.text(), entry), text(entry, "path")?)))
    });
    let inherited = entries(table, "dependencies").map(|(key, entry)| (key.text(), source(key.text(), entry)));
    let workspace = Workspace { root, inherited: inherited.collect(), patches: patches.collect() };
    let (mut members, absent) = members(top, table, &workspace, outline)?;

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
        (details.folder, details.version) = (Some(folder.clone()), manifest.version.take().or_else(shared_version));
    }
    let numbers: Map<&str, u32> = members.iter().map(|member| member.folder.as_str()).zip(0..).collect();
    for (node, member) in (0..).zip(&members) {
        let files = member.manifest.targets.iter().map(|path| root.join(&member.folder, path));
        let strays = &mut outline.details(node).stray_sources;
        strays.extend(files.filter_map(|file| targets::stray(&file, &member.folder, &numbers)));
        strays.dedup();
        for dependency in &member.manifest.dependencies {
            let place = member.base.saturating_add(dependency.place);
            let (message, help) = match workspace.folder(&member.folder, dependency).map(|found| found.0) {
                Some(folder) if absent.contains(&folder) => (
                    format!("but {} has no Cargo.toml", quote(&folder)),
                    "correct the path, or check out the submodule that holds it",
                ),
                Some(folder) => {
                    match numbers.get(folder.as_str()) {
                        Some(&other) => outline.edge(other, node, dependency.kinds, place),
                        None => outline.details(node).also_reads.push(folder),
                    }
                    continue;
                }
                None if dependency.source == Source::Inherited
                    && !workspace.inherited.contains_key(&*dependency.key) =>
                {
                    ("which `[workspace.dependencies]` does not list".into(), "add it there, in the root's Cargo.toml")
                }
                None => continue,
            };
            let id = outline.id(node);
            let message = format!("{} needs {}, {message}", quote(id), quote(&dependency.key));
            outline.problems.push(Problem::new(Code::UnknownNode, message).at(place).about([id]).help(help));
        }
    }
    // A patch also applies inside fetched packages, so no manifest tells which members it reaches.
    let mut patched: Vec<String> = workspace.patches.values().map(|path| root.join("", path)).collect();
    patched.sort_unstable();
    let patched_members: Vec<u32> = patched.iter().filter_map(|folder| numbers.get(folder.as_str()).copied()).collect();
    outline.origin.shared_files.extend(patched.into_iter().filter(|folder| !numbers.contains_key(folder.as_str())));
    if !patched_members.is_empty() {
        follow_patches(&members, &patched_members, &workspace, outline);
    }
    outsiders::follow(&members, outline, |folder| passed_on(folder, &workspace).unwrap_or_default());
    Ok(())
}

/// Notes which members reach a patched one through fetched crates. Only the lockfile knows.
fn follow_patches(members: &[Member<Manifest>], patched: &[u32], workspace: &Workspace, outline: &mut Outline) {
    let file = workspace.root.load("Cargo.lock");
    let tree = file.as_ref().and_then(|file| file.parse(Format::Toml).ok());
    let Some(locked) = tree.as_ref().and_then(|tree| lock::cargo::parse(tree.root()).ok()) else { return };
    for &target in patched {
        let users = locked.indirect_users(outline.id(target));
        for node in (0..members.len() as u32).filter(|&node| node != target) {
            if users.contains(outline.id(node)) {
                outline.details(node).may_need.push((members[target as usize].folder.clone(), Kinds::REQUIRED));
            }
        }
    }
}

/// The folders of the local packages that the crate in a folder passes on to its users.
fn passed_on(folder: &str, workspace: &Workspace) -> Option<Vec<String>> {
    let manifest = open(workspace.root, folder, &[MANIFEST], manifest)?.1.ok()?;
    let needed = manifest.dependencies.iter().filter(|dependency| dependency.kinds != Kinds::DEV);
    Some(needed.filter_map(|dependency| Some(workspace.folder(folder, dependency)?.0)).collect())
}

/// The members, and the folders that some member depends on but that hold no manifest.
fn members(
    top: Value,
    table: Value,
    workspace: &Workspace,
    outline: &mut Outline,
) -> Step<(Vec<Member<Manifest>>, Set<String>)> {
    let root = workspace.root;
    let listed = patterns(table, "members")?;
    let folders_of = |patterns: &[Value]| patterns.iter().map(|path| root.join("", path.text())).collect::<Vec<_>>();
    let (named, excluded) = (folders_of(&listed), folders_of(&patterns(table, "exclude")?));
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

    let (mut absent, mut followed) = (Set::default(), 0);
    while followed < members.len() {
        let local = members[followed..].iter().flat_map(|member| {
            member.manifest.dependencies.iter().filter_map(|dependency| workspace.folder(&member.folder, dependency))
        });
        let inside = local.filter(|(folder, is_patch)| !is_patch && !is_outside(folder)).map(|found| found.0);
        let more: Vec<String> = inside.filter(&mut is_new).collect();
        followed = members.len();
        members.extend(load(root, &more, &[MANIFEST], manifest, outline));
        absent.extend(more);
        members[followed..].iter().for_each(|member| _ = absent.remove(&member.folder));
    }
    Ok((members, absent))
}
