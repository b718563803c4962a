//! The members of one or more workspaces, as one graph.

use std::sync::Arc;

use edgewise_core::findings::{self, Code, Problem, quote};
use edgewise_core::hash::{self, Digest};
use edgewise_core::imported::{Details, Family, Imported, Kinds, Outline};
use edgewise_core::source::Value;
use edgewise_core::table::Map;
use edgewise_core::tasks::{Manifests, ROOT, Script, Slice};
use edgewise_core::{Draft, NodeId, parallel, paths};

use super::scripts::Runner;
use crate::files::{invalid, is_outside, one_or_many};
use crate::workspace::js::Package;
use crate::{Importer, Root, Step, discover, folders, hidden, lock, names, workspace};

/// What package managers keep of a lockfile among the installed packages.
const INSTALLED_LOCKFILES: [&str; 5] = [
    "node_modules/.modules.yaml",
    "node_modules/.package-lock.json",
    "node_modules/.pnpm-workspace-state*.json",
    "node_modules/.pnpm/lock.yaml",
    "node_modules/.yarn-state.yml",
];

pub(super) struct Members {
    pub draft: Arc<Draft>,
    /// By node.
    members: Vec<Member>,
}

#[derive(Default)]
struct Member {
    name: String,
    details: Details,
    needs: Vec<(String, Kinds)>,
    slices: Vec<Digest>,
    slice: Slice,
    package: Option<(Package, Arc<Runner>)>,
}

/// One workspace, as its importer reads it.
struct Source {
    importer: Importer,
    /// From the graph's root.
    folder: String,
    manifest: String,
}

fn tag(importer: Importer) -> Option<&'static str> {
    match importer {
        Importer::Js => Some("js"),
        Importer::UvWorkspace => Some("uv"),
        Importer::CargoWorkspace => Some("cargo"),
        Importer::GoWorkspace => Some("go"),
        _ => None,
    }
}

fn sources_in(root: &Root, folder: &str) -> Vec<Source> {
    let found = discover(&root.path(folder), true).into_iter();
    let name = |path: &std::path::Path| path.file_name().unwrap_or_default().to_string_lossy().into();
    found.map(|found| Source { importer: found.importer, folder: folder.into(), manifest: name(&found.path) }).collect()
}

fn sources_named(written: Value, root: &Root) -> Step<Vec<Source>> {
    const HELP: &str = "write `workspace: .`, or list manifests such as `[pnpm-workspace.yaml, python/pyproject.toml]`";
    let refuse = |message: String| invalid(message, written.place(), HELP);
    if written.text().is_empty() {
        return Err(refuse(format!("`workspace` takes a folder or manifests, not {}", written.describe())));
    }
    let shown = quote(written.text());
    let Some(path) = paths::clean(written.text()) else {
        let problem = Problem::new(Code::PathOutsideRoot, format!("{shown} leaves the graph's folder"));
        return Err(Box::new(problem.at(written.place()).help("move the graph file up, to the workspace or above it")));
    };
    if root.path(&path).is_dir() {
        let found = sources_in(root, &path);
        return if found.is_empty() { Err(refuse(format!("no workspace starts in {shown}"))) } else { Ok(found) };
    }
    if !root.path(&path).is_file() {
        return Err(refuse(format!("there is no {shown}")));
    }
    let importer = Importer::by_path(path.as_ref().as_ref()).filter(|&importer| tag(importer).is_some());
    let importer = importer.ok_or_else(|| refuse(format!("{shown} is not the manifest of a workspace")))?;
    let (folder, manifest) = path.rsplit_once('/').unwrap_or(("", &path));
    Ok(vec![Source { importer, folder: folder.into(), manifest: manifest.into() }])
}

impl Members {
    /// From the value of `workspace`.
    pub fn named_by(written: Value, root: &Root) -> Step<Members> {
        let mut sources = Vec::new();
        for item in one_or_many(written) {
            sources.extend(sources_named(item, root)?);
        }
        if sources.is_empty() {
            return Err(invalid("`workspace` names nothing", written.place(), "write `workspace: .`"));
        }
        Ok(Self::read(sources, root))
    }

    /// Of the workspaces in the root, or with `only_js`, of its JavaScript one.
    pub fn in_root(root: &Root, only_js: bool) -> Members {
        let mut sources = sources_in(root, "");
        sources.retain(|source| !only_js || source.importer == Importer::Js);
        Self::read(sources, root)
    }

    fn read(mut sources: Vec<Source>, root: &Root) -> Members {
        // A folder that two workspaces share is one member, with the name that the first gives it.
        sources.sort_by_key(|source| (source.importer != Importer::Js, std::cmp::Reverse(source.importer)));
        let mut seen = edgewise_core::table::Set::default();
        sources.retain(|source| seen.insert((source.importer, source.folder.clone())));
        let mut all = Gathered::default();
        all.root.name = ROOT.into();
        all.root.details.folder = Some(String::new());
        for source in &sources {
            let own_root = Root::new(root.path(&source.folder));
            let file = own_root
                .load(&source.manifest)
                .unwrap_or_else(|| crate::File::decode(source.manifest.clone(), Vec::new()));
            let mut packages = Vec::new();
            let draft = match source.importer {
                Importer::Js => crate::import_with(source.importer, &own_root, &file, |outline| {
                    workspace::js::read(&file, &own_root, outline).map(|found| packages = found)
                }),
                importer => crate::import(importer, &own_root.path(&source.manifest), &file),
            };
            if !draft.is_parsed {
                return Members { draft: Arc::new(draft), members: Vec::new() };
            }
            all.add(source, &draft, packages, root, &own_root);
        }
        if all.root.package.is_none() {
            all.root.package = Package::in_folder(root, "").map(|package| (package, Arc::new(Runner::new(root, ""))));
        }
        if sources.is_empty() {
            all.add_lone_package(root);
        }
        all.finish()
    }

    pub fn package(&self, member: NodeId) -> Option<&Package> {
        self.members[member as usize].package.as_ref().map(|(package, _)| package)
    }

    pub fn folder(&self, member: NodeId) -> &str {
        self.members[member as usize].details.folder.as_deref().unwrap_or_default()
    }

    /// The members but the one for the root.
    pub fn ordinary(&self) -> impl Iterator<Item = NodeId> + Clone {
        self.draft.nodes.all().filter(|&member| self.draft.nodes.id(member) != ROOT)
    }
}

impl Manifests for Members {
    fn script(&self, member: NodeId, name: &str) -> Option<Script> {
        let (package, runner) = self.members[member as usize].package.as_ref()?;
        runner.script(package, self.folder(member), name)
    }

    fn slice(&self, member: NodeId) -> Option<&Slice> {
        Some(&self.members[member as usize].slice)
    }
}

/// The members so far. All their paths start at the graph's root.
#[derive(Default)]
struct Gathered {
    members: Vec<Member>,
    by_folder: Map<String, usize>,
    root: Member,
    outline: Outline,
    findings: Vec<findings::Finding>,
}

impl Gathered {
    fn add(&mut self, source: &Source, draft: &Draft, packages: Vec<Package>, root: &Root, own_root: &Root) {
        let own = draft.imported.as_deref().expect("an importer made it");
        // Go reaches a workspace's other modules whether or not go.mod names them.
        let is_go = source.importer == Importer::GoWorkspace;
        let linked = is_go.then(|| hidden::with_hidden_links(draft, &own_root.path(""))).flatten();
        let imported: &Imported = linked.as_ref().unwrap_or(own);
        let origin = &imported.origin;
        let from_root =
            |path: &str| if source.folder.is_empty() { path.into() } else { root.join(&source.folder, path) };
        self.findings.extend(draft.findings.iter().filter(|found| found.code != Code::Cycle).cloned());
        self.outline.origin.tolerated = self.outline.origin.tolerated.and(origin.tolerated);
        self.outline.origin.lockfiles.extend(origin.lockfiles.iter().map(|name| from_root(name)));

        let slices = parallel::map(&origin.lockfiles, |name| Some((name, lock::slices(draft, own_root, name)?)));
        let slices: Vec<_> = slices.into_iter().flatten().collect();
        let mut covered: Vec<String> = slices.iter().map(|(name, _)| paths::escape(&from_root(name))).collect();
        let is_js = source.importer == Importer::Js;
        if is_js && !covered.is_empty() {
            covered.extend(INSTALLED_LOCKFILES.map(|path| folders::child(&paths::escape(&source.folder), path)));
        }
        let runner = is_js.then(|| Arc::new(Runner::new(own_root, &source.folder)));
        let mut packages: Map<String, Package> =
            packages.into_iter().map(|found| (found.folder.clone(), found)).collect();
        let root_needs = || origin.root_needs.iter().map(|folder| (from_root(folder), Kinds::DEV));

        self.root.slices.extend(slices.iter().map(|(_, slices)| slices[draft.nodes.len()]));
        if source.folder.is_empty() && is_js {
            self.root.needs.extend(root_needs());
        }
        for (node, own_folder) in imported.members() {
            let folder = from_root(own_folder);
            // A node's paths must lie in the root, so such a member is only a folder that others use.
            if is_outside(&folder) {
                continue;
            }
            let number = *self.by_folder.entry(folder.clone()).or_insert_with(|| {
                self.members.push(Member { name: draft.nodes.id(node).into(), ..Member::default() });
                self.members.len() - 1
            });
            let member = &mut self.members[number];
            let given = imported.details(node);
            let details = &mut member.details;
            details.folder = Some(folder);
            details.name = details.name.take().or(given.name.clone());
            details.tags.extend(tag(source.importer).map(String::from));
            details.also_reads.extend(given.also_reads.iter().map(|path| from_root(path)));
            details.stray_sources.extend(given.stray_sources.iter().map(|path| from_root(path)));
            details.may_need.extend(given.may_need.iter().map(|(path, kinds)| (from_root(path), *kinds)));
            details.may_need.extend(root_needs());
            for edge in draft.nodes.needs.span(node) {
                let needed = imported.details(draft.nodes.needs.items[edge]).folder.as_deref();
                member.needs.extend(needed.map(|folder| (from_root(folder), imported.kinds[edge])));
            }
            member.slices.extend(slices.iter().map(|(_, slices)| slices[node as usize]));
            member.slice.files.extend(covered.iter().cloned());
            if let Some(found) = packages.remove(own_folder).zip(runner.clone()) {
                member.package = Some(found);
            }
        }
    }

    /// Turborepo also runs the scripts of a package that has no workspace.
    fn add_lone_package(&mut self, root: &Root) {
        let Some((package, runner)) = self.root.package.take() else { return };
        let name = package.name.clone().unwrap_or(".".into());
        let details = Details { folder: Some(String::new()), ..Details::default() };
        let lockfiles = workspace::js::LOCKFILES.iter().filter_map(|name| std::fs::read(root.path(name)).ok());
        let slices = lockfiles.map(|bytes| hash::hash(&bytes)).collect();
        self.members.push(Member { name, details, slices, package: Some((package, runner)), ..Member::default() });
    }

    fn finish(mut self) -> Members {
        self.members.push(self.root);
        let mut outline = self.outline;
        outline.origin.family = Family::Workspace;
        outline.are_packages = true;
        let ids = names::distinct(self.members.len(), 1, |member, length| {
            let Member { name, details, .. } = &self.members[member];
            // A `#` would end the member's name in its tasks' ids.
            let name = name.replace('#', "%23");
            if length == 0 { name } else { format!("{name} ({})", details.folder.as_deref().unwrap_or_default()) }
        });
        for (member, id) in self.members.iter_mut().zip(&ids) {
            let node = outline.node(id, 0);
            for (folder, kinds) in std::mem::take(&mut member.needs) {
                match self.by_folder.get(&folder) {
                    Some(&needed) if needed as u32 != node => outline.edge(needed as u32, node, kinds, 0),
                    Some(_) => {}
                    None => member.details.also_reads.push(folder),
                }
            }
            *outline.details(node) = member.details.clone();
            member.name = outline.id(node).into();
            if !member.slices.is_empty() {
                member.slice.digest = hash::hex_text(&hash::hash(member.slices.as_flattened()));
            }
        }
        let mut draft = outline.finish();
        draft.findings.retain(|found| found.code == Code::Cycle);
        draft.findings.append(&mut self.findings);
        self.members.sort_by_cached_key(|member| draft.nodes.find(&member.name));
        Members { draft: Arc::new(draft), members: self.members }
    }
}
