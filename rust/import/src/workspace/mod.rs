//! Workspaces: a root manifest, and one manifest in each member's folder.

pub(crate) mod cargo;
pub(crate) mod go;
pub(crate) mod js;
mod outsiders;
pub(crate) mod uv;

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Family, Kinds, Outline};
use edgewise_core::parallel;
use edgewise_core::source::{Format, Kind, Place, Value};

use crate::files::{invalid, shifted, shown};
use crate::{File, Root, Step, discover, folders};

/// The names of the files that a workspace is read from.
pub const MANIFESTS: [&str; 20] = [
    cargo::MANIFEST.name,
    cargo::CONFIGS[0],
    cargo::CONFIGS[1],
    uv::MANIFEST.name,
    uv::LOCKFILE,
    go::WORK,
    go::MANIFEST,
    js::MANIFEST.name,
    js::JSON5.name,
    js::YAML.name,
    js::PNPM,
    js::NPMRC,
    js::YARNRC,
    js::BUNFIG,
    // They tell which package manager is in use.
    js::LOCKFILES[0],
    js::LOCKFILES[1],
    js::LOCKFILES[2],
    js::LOCKFILES[3],
    js::LOCKFILES[4],
    js::LOCKFILES[5],
];

/// The name and syntax of a member's manifest.
#[derive(Clone, Copy)]
struct ManifestFile {
    name: &'static str,
    format: Format,
    /// It is JSON that may have comments and trailing commas.
    has_comments: bool,
}

impl ManifestFile {
    const fn new(name: &'static str, format: Format) -> Self {
        ManifestFile { name, format, has_comments: false }
    }

    const fn with_comments(self) -> Self {
        ManifestFile { has_comments: true, ..self }
    }
}

/// What was taken from one member's manifest. Its places count from `base`.
struct Member<M> {
    folder: String,
    base: Place,
    manifest: M,
    /// The manifest could not be read, a finding says so, and `manifest` is empty.
    is_broken: bool,
}

/// The first of the manifests that a folder has, and what is taken from it.
fn open<M>(root: &Root, folder: &str, names: &[ManifestFile], take: impl Fn(Value) -> M) -> Option<(File, Step<M>)> {
    let (file, kind) = names.iter().find_map(|kind| Some((root.load(&folders::child(folder, kind.name))?, kind)))?;
    let parse = |file: &File| file.parse(kind.format).map(|tree| take(tree.root()));
    let manifest = match parse(&file) {
        Err(_) if kind.has_comments => parse(&file.without_comments()),
        parsed => parsed,
    };
    Some((file, manifest.map_err(|problem| if kind.name == js::JSON5.name { js::unread_json5() } else { problem })))
}

/// Reads the manifest in each folder that has one.
fn load<M: Default + Send>(
    root: &Root,
    folders: &[String],
    names: &[ManifestFile],
    take: impl Fn(Value) -> M + Sync,
    outline: &mut Outline,
) -> Vec<Member<M>> {
    read_members(folders, |folder| open(root, folder, names, &take), outline)
}

/// Opens the folders on several threads, and adds their files and faults to the outline.
fn read_members<M: Default + Send>(
    folders: &[String],
    open: impl Fn(&str) -> Option<(File, Step<M>)> + Sync,
    outline: &mut Outline,
) -> Vec<Member<M>> {
    let read = |folder: &String| {
        let (file, manifest) = open(folder)?;
        Some((folder.clone(), file, manifest))
    };
    let parts = parallel::map(parallel::split(folders.len(), folders::GRAIN), |range| {
        folders[range].iter().filter_map(read).collect::<Vec<_>>()
    });
    let add = |(folder, file, manifest): (String, File, Step<M>)| {
        let base = file.add_to(outline);
        let is_broken = manifest.is_err();
        let manifest = manifest.map_err(|problem| outline.problems.push(shifted(*problem, base))).unwrap_or_default();
        Member { folder, base, manifest, is_broken }
    };
    parts.into_iter().flatten().map(add).collect()
}

fn start(outline: &mut Outline, tolerated: Kinds) {
    outline.origin.family = Family::Workspace;
    outline.origin.tolerated = tolerated;
    outline.are_packages = true;
    outline.origin.looked_for.push("a package dependency".into());
}

fn note_files(outline: &mut Outline, shared: &[&str], lockfiles: &[&str]) {
    outline.origin.shared_files.extend(shared.iter().map(|&path| path.into()));
    outline.origin.lockfiles.extend(lockfiles.iter().map(|&path| path.into()));
}

/// The texts of a key that must hold a list of paths or globs.
fn patterns<'t>(table: Value<'t>, key: &str) -> Step<Vec<Value<'t>>> {
    let Some(list) = table.get(key).filter(|list| list.kind() != Kind::Null) else { return Ok(Vec::new()) };
    let wrong = if list.kind() == Kind::List {
        list.items().find(|item| !item.is_scalar() || item.tag().is_some())
    } else {
        Some(list)
    };
    match wrong {
        Some(wrong) => Err(invalid(
            format!("{} takes a list of paths and globs", quote(key)),
            wrong.place(),
            "write a list of quoted texts, such as [\"packages/*\"]",
        )),
        None => Ok(list.items().collect()),
    }
}

/// The refusal of a manifest that has no members, which names the one that has, if there is any.
fn not_a_root(root: &Root, importer: crate::Importer, missing: &str) -> Box<Problem> {
    let around = root.around().flat_map(|folder| discover(&folder, true)).find(|found| found.importer == importer);
    let help = match around {
        Some(found) => format!("its workspace starts at {}: name that file", quote(&shown(&found.path))),
        None => "name the manifest at the top of a workspace; for a single package, name its lockfile".into(),
    };
    Box::new(
        Problem::new(Code::InvalidValue, format!("this is not the root of a workspace: it has no {missing}"))
            .at(0)
            .help(help),
    )
}

/// The id of a member that has no name.
fn unnamed(folder: &str) -> &str {
    if folder.is_empty() { "." } else { folder }
}
