//! Go workspaces: `go.work`, and a `go.mod` in each module's folder.

mod syntax;

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::source::Place;
use edgewise_core::table::{Map, Set};
use edgewise_core::{parallel, paths};

use super::{Member, note_files, outsiders, read_members, start, unnamed};
use crate::files::{invalid, shifted};
use crate::{File, Root, Step, folders};
use syntax::Directive;

pub(super) const WORK: &str = "go.work";
pub(super) const MANIFEST: &str = "go.mod";
/// The directives that say nothing of which module needs which.
const IRRELEVANT: [&str; 7] = ["go", "toolchain", "godebug", "exclude", "retract", "tool", "ignore"];

/// What a `go.mod` or a `go.work` says.
#[derive(Default)]
struct Manifest {
    module: Option<(String, Place)>,
    uses: Vec<(String, Place)>,
    requirements: Vec<Requirement>,
    replacements: Vec<Replacement>,
    problems: Vec<Problem>,
}

struct Requirement {
    module: String,
    place: Place,
}

struct Replacement {
    module: String,
    /// Nothing if another fetched module takes its place.
    path: Option<String>,
    /// It replaces every version.
    is_total: bool,
    place: Place,
}

fn manifest(file: &File) -> Step<Manifest> {
    let mut manifest = Manifest::default();
    for Directive { verb, words, place } in syntax::directives(file.sound()?)? {
        match (verb, &words[..]) {
            ("module", &[module]) => manifest.module = Some((module.into(), place)),
            ("use", &[path]) => manifest.uses.push((path.into(), place)),
            ("require", &[module, _]) => manifest.requirements.push(Requirement { module: module.into(), place }),
            ("replace", &[module, "=>", path] | &[module, _, "=>", path]) => {
                let path = Some(path.replace('\\', "/"));
                let is_total = words[1] == "=>";
                manifest.replacements.push(Replacement { module: module.into(), path, is_total, place });
            }
            ("replace", &[module, "=>", _, _] | &[module, _, "=>", _, _]) => {
                let is_total = words[1] == "=>";
                manifest.replacements.push(Replacement { module: module.into(), path: None, is_total, place });
            }
            ("module" | "use" | "require" | "replace", _) => {
                let message = format!("this {} has the wrong number of words", quote(verb));
                return Err(Box::new(Problem::new(Code::Syntax, message).at(place).help("`go mod edit` writes it")));
            }
            _ if IRRELEVANT.contains(&verb) => {}
            _ => {
                let message = format!("the directive {} is not known, and was not read", quote(verb));
                let help = "`affected` still follows the module's imports";
                manifest.problems.push(Problem::new(Code::UnresolvedImport, message).at(place).help(help));
            }
        }
    }
    Ok(manifest)
}

fn open(root: &Root, folder: &str) -> Option<(File, Step<Manifest>)> {
    let file = root.load(&folders::child(folder, MANIFEST))?;
    let manifest = manifest(&file);
    Some((file, manifest))
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let mut work = manifest(file)?;
    if let Some((_, place)) = work.module {
        return Err(invalid("this is one module, and no workspace", place, "name the `go.work` that uses it"));
    }
    // Go forbids cycles between packages, and allows them between modules.
    start(outline, Kinds::REQUIRED.and(Kinds::OPTIONAL));
    note_files(outline, &[WORK, "go.work.sum", "vendor"], &[]);
    outline.problems.append(&mut work.problems);
    let members = members(&work, root, outline);

    let by_folder: Map<&str, u32> = members.iter().map(|member| member.folder.as_str()).zip(0..).collect();
    let named = members.iter().zip(0..).filter_map(|(member, node)| Some((&*member.manifest.module.as_ref()?.0, node)));
    let by_module: Map<&str, u32> = named.collect();
    let replaced = replaced(&work, &members, root);
    let folders_of = |module: &str| match by_module.get(module) {
        Some(&member) => vec![members[member as usize].folder.clone()],
        None => replaced.get(module).cloned().unwrap_or_default(),
    };
    for (node, Member { folder, base, manifest, .. }) in (0..).zip(&members) {
        for Requirement { module, place } in &manifest.requirements {
            for folder in folders_of(module) {
                match by_folder.get(&*folder) {
                    Some(&other) if other == node => {}
                    Some(&other) => outline.edge(other, node, Kinds::REQUIRED, base.saturating_add(*place)),
                    None => outline.details(node).also_reads.push(folder),
                }
            }
        }
        for Replacement { module, path, place, .. } in &manifest.replacements {
            let other = path.as_ref().and_then(|path| by_folder.get(&*root.join(folder, path)));
            let is_required = || manifest.requirements.iter().any(|required| required.module == *module);
            if let Some(&other) = other.filter(|&&other| other != node && !is_required()) {
                outline.edge(other, node, Kinds::OPTIONAL, base.saturating_add(*place));
            }
        }
        // The workspace has one version of each fetched module: the highest that any member asks for.
        outline.origin.shared_files.push(paths::escape(&folders::child(folder, MANIFEST)));
    }
    outsiders::follow(&members, outline, |folder| {
        let Some((_, Ok(manifest))) = open(root, folder) else { return Vec::new() };
        manifest.requirements.iter().flat_map(|required| folders_of(&required.module)).collect()
    });
    Ok(())
}

/// Reads the modules that `go.work` uses, and adds a node for each.
fn members(work: &Manifest, root: &Root, outline: &mut Outline) -> Vec<Member<Manifest>> {
    let used: Vec<String> = work.uses.iter().map(|(path, _)| root.join("", &path.replace('\\', "/"))).collect();
    let mut seen = Set::default();
    let distinct: Vec<String> = used.iter().filter(|folder| seen.insert(*folder)).cloned().collect();
    let mut members = read_members(&distinct, |folder| open(root, folder), outline);
    let present: Set<&str> = members.iter().map(|member| member.folder.as_str()).collect();
    for ((path, place), folder) in work.uses.iter().zip(&used) {
        if !present.contains(folder.as_str()) {
            let help = "correct the path, or check out the submodule that holds it";
            let message = format!("the module {} has no go.mod", quote(path));
            outline.problems.push(Problem::new(Code::UnknownNode, message).at(*place).help(help));
        }
    }
    if present.contains("") {
        let own = folders::list(root, "").files.into_iter().filter(|name| name.ends_with(".go"));
        outline.origin.root_sources.extend(own.chain(["go.sum", "cmd", "internal", "pkg"].map(String::from)));
    }
    for Member { folder, base, manifest, is_broken } in &mut members {
        let (id, place) = manifest.module.as_ref().map_or((unnamed(folder), 0), |(module, place)| (module, *place));
        let node = outline.node(id, base.saturating_add(place));
        outline.details(node).folder = Some(folder.clone());
        if manifest.module.is_none() && !*is_broken {
            manifest.problems.push(*invalid("this file has no `module` line", 0, "add one, with the module's path"));
        }
        outline.problems.extend(manifest.problems.drain(..).map(|problem| shifted(problem, *base)));
    }
    members
}

/// The folders that stand in for each module. One member's `replace` holds for all, unless `go.work` has its own.
fn replaced<'m>(work: &'m Manifest, members: &'m [Member<Manifest>], root: &Root) -> Map<&'m str, Vec<String>> {
    let mut replaced: Map<&str, Vec<String>> = Map::default();
    for Member { folder, manifest, .. } in members {
        for Replacement { module, path, .. } in &manifest.replacements {
            replaced.entry(module).or_default().extend(path.as_ref().map(|path| root.join(folder, path)));
        }
    }
    for total in work.replacements.iter().filter(|replacement| replacement.is_total) {
        replaced.remove(&*total.module);
    }
    for Replacement { module, path, .. } in &work.replacements {
        replaced.entry(module).or_default().extend(path.as_ref().map(|path| root.join("", path)));
    }
    for folders in replaced.values_mut() {
        folders.sort_unstable();
        folders.dedup();
    }
    replaced
}

/// The other modules that the sources in a module's folder import. In a workspace that needs no `require`.
pub(crate) fn imported_modules(root: &Root, module_folder: &str, modules: &Map<&str, u32>) -> Vec<(u32, Kinds)> {
    let mut sources = Vec::new();
    let mut pending = vec![module_folder.to_owned()];
    while let Some(folder) = pending.pop() {
        let listing = folders::list(root, &folder);
        if folder != module_folder && listing.files.iter().any(|name| name == MANIFEST) {
            continue;
        }
        let is_searched = |name: &&String| !name.starts_with(['.', '_']) && !["testdata", "vendor"].contains(&&***name);
        pending.extend(listing.folders.iter().filter(is_searched).map(|name| folders::child(&folder, name)));
        let names = listing.files.iter().filter(|name| name.ends_with(".go"));
        sources.extend(names.map(|name| folders::child(&folder, name)));
    }
    let imported_by = |source: &String| {
        let Some(file) = root.load(source) else { return Vec::new() };
        let kinds = if source.ends_with("_test.go") { Kinds::DEV } else { Kinds::REQUIRED };
        let module_of = |package: &str| {
            let mut around = [package].into_iter().chain(paths::ancestors(package));
            around.find_map(|path| Some((*modules.get(path)?, kinds)))
        };
        syntax::imports(&file.text).into_iter().filter_map(module_of).collect()
    };
    let parts = parallel::split(sources.len(), folders::GRAIN);
    parallel::map(parts, |range| sources[range].iter().flat_map(imported_by).collect::<Vec<_>>()).concat()
}
