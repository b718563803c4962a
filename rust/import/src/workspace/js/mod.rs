//! The workspaces of npm, pnpm, Yarn and Bun.

mod extglob;
mod links;
mod members;
mod package;
mod resolver;
mod settings;

use edgewise_core::findings::{Code, Problem, Severity, quote, quote_all};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::source::{Format, Kind, Place, Value};

use super::{ManifestFile, Member, note_files, outsiders, start, unnamed};
use crate::files::{entries, items, text};
use crate::names::{self, Unknowns};
use crate::{File, Root, Step, folders};
pub(crate) use links::Links;
use resolver::{Doubt, Resolver, Target};
use settings::Settings;

pub(crate) use package::Package;
pub(crate) use settings::{Manager, Tooling};

pub(super) const MANIFEST: ManifestFile = ManifestFile::new("package.json", Format::Json);
pub(super) const JSON5: ManifestFile = ManifestFile::new("package.json5", Format::Json).with_comments();
pub(super) const YAML: ManifestFile = ManifestFile::new("package.yaml", Format::Yaml);
pub(super) const PNPM: &str = "pnpm-workspace.yaml";
pub(super) const NPMRC: &str = ".npmrc";
pub(super) const YARNRC: &str = ".yarnrc.yml";
pub(super) const BUNFIG: &str = "bunfig.toml";
pub(crate) const LOCKFILES: [&str; 6] =
    ["pnpm-lock.yaml", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "bun.lock", "bun.lockb"];
pub(crate) const GROUPS: [(&str, Kinds); 4] = [
    ("dependencies", Kinds::REQUIRED),
    ("optionalDependencies", Kinds::OPTIONAL),
    ("peerDependencies", Kinds::PEER),
    ("devDependencies", Kinds::DEV),
];

#[derive(Default)]
struct Manifest {
    name: Option<(String, Place)>,
    version: Option<String>,
    dependencies: Vec<Dependency>,
    /// Its own patterns of members.
    workspaces: Vec<String>,
    package: Package,
}

struct Dependency {
    name: String,
    specifier: String,
    kinds: Kinds,
    place: Place,
}

fn manifest(top: Value) -> Manifest {
    let group = |(key, kinds)| {
        entries(top, key).map(move |(name, specifier)| Dependency {
            name: name.text().into(),
            specifier: specifier.text().trim().into(),
            kinds,
            place: name.place(),
        })
    };
    Manifest {
        package: Package::read(top),
        name: top
            .get("name")
            .filter(|name| name.kind() == Kind::Text && !name.is(""))
            .map(|name| (name.text().into(), name.place())),
        version: text(top, "version").map(String::from),
        dependencies: GROUPS.into_iter().flat_map(group).collect(),
        workspaces: (top.get("workspaces").into_iter())
            .flat_map(|listed| listed.items().chain(items(listed, "packages")))
            .map(|pattern| pattern.text().into())
            .collect(),
    }
}

pub(super) fn unread_json5() -> Box<Problem> {
    let message = "this manifest is read only if it is JSON, so the member's name and dependencies are missing";
    Box::new(Problem::new(Code::UnresolvedImport, message).at(0).help("write it as package.json or package.yaml"))
}

pub(crate) fn note_shared_files(outline: &mut Outline) {
    let manifests = [MANIFEST.name, JSON5.name, YAML.name, PNPM];
    let settings = [".pnpmfile.cjs", ".pnpmfile.mjs", NPMRC, ".yarnrc", YARNRC, BUNFIG, "turbo.json", "nx.json"];
    note_files(outline, &[&manifests[..], &settings].concat(), &LOCKFILES);
}

/// Returns what each member's manifest says of its scripts.
pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step<Vec<Package>> {
    let settings = Settings::read(file, root, outline)?;
    start(outline, Kinds::DEV.and(Kinds::PEER));
    note_shared_files(outline);
    let members = members::find(root, &settings, outline);
    add_nodes(&members, outline);
    let resolver = Resolver::new(root, &settings, &members);
    let mut unknown = Unknowns::default();
    for (node, member) in (0..).zip(&members) {
        for dependency in &member.manifest.dependencies {
            let place = member.base.saturating_add(dependency.place);
            for target in resolver.targets(&member.folder, dependency) {
                match target {
                    Target::Missing(name) => unknown.add(&name, node, place),
                    target => link(node, dependency, place, target, &resolver, outline)?,
                }
            }
        }
    }
    outline.origin.root_needs = root_needs(&resolver, &members);
    outsiders::follow(&members, outline, |folder| resolver.passed_on(folder));
    // A member that could not be read may be the one that is missed.
    if !members.iter().any(|member| member.is_broken) {
        let help = "add its folder to the workspace's patterns, or ask for a version from the registry";
        unknown.report(outline, members.len(), "a member of the workspace", help, Severity::Error);
    }
    let with_folder = |member: Member<Manifest>| member.manifest.package.at(member.folder);
    Ok(members.into_iter().map(with_folder).collect())
}

/// What the root depends on, and what those that are no members pass on to it.
fn root_needs(resolver: &Resolver, members: &[Member<Manifest>]) -> Vec<String> {
    let mut needs = resolver.local_needs("", resolver.settings.own.dependencies.iter());
    if !needs.is_empty() {
        let reached = outsiders::extend(&mut needs, &outsiders::folders(members), |folder| resolver.passed_on(folder));
        needs.extend(reached);
    }
    needs
}

fn add_nodes(members: &[Member<Manifest>], outline: &mut Outline) {
    let ids = names::distinct(members.len(), 1, |member, length| {
        let Member { manifest, folder, .. } = &members[member];
        match &manifest.name {
            Some((name, _)) if length > 0 => format!("{name} ({folder})"),
            Some((name, _)) => name.clone(),
            None => unnamed(folder).into(),
        }
    });
    for (Member { folder, base, manifest, .. }, id) in members.iter().zip(ids) {
        let node = outline.node(&id, base.saturating_add(manifest.name.as_ref().map_or(0, |name| name.1)));
        let details = outline.details(node);
        details.folder = Some(folder.clone());
        details.version = manifest.version.clone();
        details.name = manifest.name.as_ref().map(|(name, _)| name.clone());
    }
}

/// Records where one dependency of a member leads.
fn link(
    node: u32,
    dependency: &Dependency,
    place: Place,
    target: Target,
    resolver: &Resolver,
    outline: &mut Outline,
) -> Step {
    let Dependency { name, specifier, kinds, .. } = dependency;
    let warn = |outline: &mut Outline, message: String, help: &str| {
        let problem = Problem::new(Code::UnresolvedImport, message).at(place).about([outline.id(node)]);
        outline.problems.push(problem.help(help));
    };
    match target {
        Target::Member(other) => outline.edge(other, node, *kinds, place),
        Target::Ambiguous(others) => {
            outline.make_room(others.len(), place)?;
            others.iter().for_each(|&other| outline.edge(other, node, *kinds, place));
            let names = quote_all(others.iter().map(|&other| outline.id(other)));
            let message = format!("{} could be any of {names}, so each gets an edge", quote(name));
            warn(outline, message, "give each member a name of its own");
        }
        Target::Perhaps(others, doubt) => {
            let folders = others.iter().map(|&other| (resolver.folder(other).to_owned(), *kinds));
            outline.details(node).may_need.extend(folders);
            let why = match doubt {
                Doubt::Expected => return Ok(()),
                Doubt::Protocol => format!("the protocol of {} is not known", quote(specifier)),
                Doubt::Catalog => format!("{} has no entry for it", quote(specifier)),
                Doubt::Setting(setting) => format!("the value of {} is not known", quote(setting)),
            };
            let names = quote_all(others.iter().map(|&other| outline.id(other)));
            let message = format!("{} may be the member {names}: {why}", quote(name));
            warn(outline, message, "`affected` follows it, but it is no edge; write `workspace:*` to make it one");
        }
        Target::OtherVersion(others) => {
            for other in others {
                let manifest = |file: &ManifestFile| (folders::child(resolver.folder(other), file.name), *kinds);
                outline.details(node).near_misses.extend(resolver.settings.manifests().iter().map(manifest));
            }
        }
        Target::Folder(folder) => outline.details(node).also_reads.push(folder),
        Target::Missing(_) | Target::Elsewhere => {}
    }
    Ok(())
}

/// What npm calls a package that has no name: its folder, with the one above if that looks like a scope.
fn name_from_folder(folder: &str) -> &str {
    let mut parts = folder.rsplit('/');
    let name = parts.next().unwrap_or(folder);
    match parts.next() {
        Some(scope) if scope.starts_with('@') => &folder[folder.len() - name.len() - scope.len() - 1..],
        _ => name,
    }
}
