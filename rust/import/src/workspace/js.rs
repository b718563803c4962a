//! The workspaces of npm, pnpm and Yarn.

use edgewise_core::findings::{Code, Problem, Severity, quote, quote_all};
use edgewise_core::imported::{Kinds, Outline};
use edgewise_core::paths;
use edgewise_core::source::{Format, Kind, Place, Value};
use edgewise_core::table::{Map, Set};
use nodejs_semver::{Range, Version};

use super::{Member, load, note_files, open, outsiders, patterns, start, unnamed};
use crate::files::{at, entries, items, shifted, text};
use crate::names::{self, Unknowns};
use crate::{File, Importer, Root, Step, folders};

pub(super) const MANIFEST: (&str, Format) = ("package.json", Format::Json);
pub(super) const JSON5: (&str, Format) = ("package.json5", Format::Json);
pub(super) const YAML: (&str, Format) = ("package.yaml", Format::Yaml);
pub(super) const PNPM: &str = "pnpm-workspace.yaml";
pub(super) const NPMRC: &str = ".npmrc";
pub(super) const YARNRC: &str = ".yarnrc.yml";
const GROUPS: [(&str, Kinds); 4] = [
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
    let message = "this manifest is read only if it is plain JSON, so the member's name and dependencies are missing";
    Box::new(Problem::new(Code::UnresolvedImport, message).at(0).help("write it as package.json or package.yaml"))
}

/// A specifier that is a path with no protocol before it.
fn is_bare_path(specifier: &str) -> bool {
    specifier.starts_with(['.', '/'])
}

pub(crate) fn note_shared_files(outline: &mut Outline) {
    note_files(
        outline,
        &[MANIFEST.0, JSON5.0, YAML.0, PNPM, ".pnpmfile.cjs", NPMRC, ".yarnrc", YARNRC, "turbo.json", "nx.json"],
        &["pnpm-lock.yaml", "package-lock.json", "npm-shrinkwrap.json", "yarn.lock", "bun.lock", "bun.lockb"],
    );
}

/// What the files at the root say.
#[derive(Default)]
struct Settings {
    patterns: Vec<String>,
    root_name: Option<String>,
    /// A plain range takes a member whose version fits. pnpm does so only if it is told to.
    links_ranges: bool,
    is_pnpm: bool,
    /// From Yarn 2 on, a member may have members of its own.
    is_nested: bool,
    /// The packages that an override puts a local one in place of, each with that one's specifier.
    overrides: Map<String, String>,
}

impl Settings {
    /// In order of preference.
    fn manifests(&self) -> &'static [(&'static str, Format)] {
        if self.is_pnpm { &[MANIFEST, JSON5, YAML] } else { &[MANIFEST] }
    }

    /// A key may name a parent and a version too, as `app>core@1` and `**/@scope/core` do.
    fn note_overrides(&mut self, table: Option<Value>) {
        for (key, value) in table.into_iter().flat_map(Value::entries) {
            let is_local = matches!(value.text().split_once(':'), Some(("workspace" | "file" | "link" | "portal", _)));
            if !is_local && !is_bare_path(value.text()) {
                continue;
            }
            let is_name = |part: &&str| part.starts_with(|first: char| first == '@' || first.is_alphabetic());
            let mut steps = key.text().rsplit('>').find(is_name).unwrap_or(key.text()).rsplit('/');
            let name = steps.next().and_then(|last| last.split('@').next()).unwrap_or_default();
            let scope = steps.next().filter(|scope| scope.starts_with('@'));
            self.overrides.insert(scope.map_or(name.into(), |scope| format!("{scope}/{name}")), value.text().into());
        }
    }
}

fn settings(main: &File, root: &Root, outline: &mut Outline) -> Step<Settings> {
    let is_pnpm = Format::of(&main.name, &main.text) == Format::Yaml;
    let other = root.load(if is_pnpm { MANIFEST.0 } else { PNPM });
    let other = other.as_ref().map(|file| (file, file.add_to(outline)));
    let (pnpm, package) = if is_pnpm { (Some((main, 0)), other) } else { (other, Some((main, 0))) };
    let texts = |table: Value, key, base| {
        let listed = patterns(table, key).map_err(|problem| Box::new(shifted(*problem, base)))?;
        Step::Ok(listed.iter().map(|pattern| pattern.text().to_owned()).collect())
    };
    let (mut settings, mut is_declared) = (Settings { links_ranges: true, ..Settings::default() }, false);
    if let Some((file, base)) = package {
        let tree = file.parse(Format::Json).map_err(|problem| shifted(*problem, base))?;
        settings.root_name = text(tree.root(), "name").map(String::from);
        for path in [&["overrides"][..], &["resolutions"], &["pnpm", "overrides"]] {
            settings.note_overrides(at(tree.root(), path));
        }
        let manager = text(tree.root(), "packageManager").unwrap_or_default();
        settings.is_nested =
            manager.starts_with("yarn@") && !manager.starts_with("yarn@1.") || root.load(YARNRC).is_some();
        if let Some(workspaces) = tree.root().get("workspaces") {
            is_declared = true;
            settings.patterns = match workspaces.kind() {
                Kind::Map => texts(workspaces, "packages", base)?,
                _ => texts(tree.root(), "workspaces", base)?,
            };
        }
    }
    if let Some((file, base)) = pnpm {
        let tree = file.parse(Format::Yaml).map_err(|problem| shifted(*problem, base))?;
        settings.note_overrides(tree.root().get("overrides"));
        if tree.root().get("packages").is_some() {
            (is_declared, settings.is_pnpm) = (true, true);
            (settings.patterns, settings.is_nested) = (texts(tree.root(), "packages", base)?, false);
            let linking = text(tree.root(), "linkWorkspacePackages").map(String::from).or_else(|| npmrc_linking(root));
            settings.links_ranges = matches!(linking.as_deref(), Some("true" | "deep"));
        }
    }
    if is_declared {
        Ok(settings)
    } else {
        Err(super::not_a_root(root, Importer::Js, if is_pnpm { "`packages`" } else { "`workspaces`" }))
    }
}

fn npmrc_linking(root: &Root) -> Option<String> {
    let file = root.load(NPMRC)?;
    let (_, value) = file
        .text
        .lines()
        .filter_map(|line| line.split_once('='))
        .rfind(|(key, _)| key.trim() == "link-workspace-packages")?;
    Some(value.split(['#', ';']).next()?.trim().trim_matches(['"', '\'']).into())
}

fn member_folders(root: &Root, patterns: &[String]) -> Vec<String> {
    let is_shunned = |name: &str| name.starts_with('.') || name == "node_modules" || name == "bower_components";
    let (excluding, including): (Vec<_>, Vec<_>) = patterns.iter().partition(|pattern| pattern.starts_with('!'));
    // Package managers match manifests, so `!**/test/**` leaves out `a/test` too.
    let excluded: Vec<String> = excluding.iter().map(|pattern| root.join(&pattern[1..], "package.json")).collect();
    let mut found: Vec<String> =
        including.iter().flat_map(|pattern| folders::matching(root, pattern, is_shunned)).collect();
    found.sort_unstable();
    found.dedup();
    found.retain(|folder| {
        let manifest = folders::child(folder, "package.json");
        !folder.is_empty()
            && !folder.split('/').any(|name| name == "node_modules")
            && !excluded.iter().any(|pattern| paths::matches_glob(pattern, manifest.as_bytes()))
    });
    found
}

fn members(root: &Root, settings: &Settings, outline: &mut Outline) -> Vec<Member<Manifest>> {
    for pattern in &settings.patterns {
        if ["!(", "@(", "+(", "?(", "*("].iter().any(|group| pattern.contains(group)) {
            let message = format!("the pattern {} is an extended glob, which is not read", quote(pattern));
            let help = "write `{a,b}` for a choice, and a pattern of its own with `!` for what to leave out";
            outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(0).help(help));
        }
    }
    let (mut members, mut seen) = (Vec::new(), Set::default());
    let mut level = member_folders(root, &settings.patterns);
    while !level.is_empty() {
        let found = load(root, &std::mem::take(&mut level), settings.manifests(), manifest, outline);
        if settings.is_nested {
            seen.extend(found.iter().map(|member| member.folder.clone()));
            for Member { folder, manifest, .. } in &found {
                let from_root = |pattern: &String| match pattern.strip_prefix('!') {
                    Some(excluded) => format!("!{folder}/{excluded}"),
                    None => format!("{folder}/{pattern}"),
                };
                let inner = member_folders(root, &manifest.workspaces.iter().map(from_root).collect::<Vec<_>>());
                level.extend(inner.into_iter().filter(|folder| seen.insert(folder.clone())));
            }
        }
        members.extend(found);
    }
    members
}

enum Target {
    Member(u32),
    /// Several members have the name and fit equally well.
    Ambiguous(Vec<u32>),
    /// A folder that is no member.
    Folder(String),
    /// `workspace:` asks for a member that is not there.
    Missing(String),
    Elsewhere,
}

struct Resolver<'m> {
    root: &'m Root,
    settings: &'m Settings,
    members: &'m [Member<Manifest>],
    by_name: Map<&'m str, Vec<u32>>,
    by_folder: Map<&'m str, u32>,
    versions: Vec<Option<Version>>,
}

impl Resolver<'_> {
    fn at_path(&self, from: &str, path: &str) -> Target {
        let folder = self.root.join(from, path);
        self.by_folder.get(&*folder).map_or(Target::Folder(folder), |&member| Target::Member(member))
    }

    fn resolve(&self, from: &str, name: &str, specifier: &str) -> Target {
        match specifier.split_once(':') {
            Some(("file" | "link" | "portal", path)) => self.at_path(from, path),
            Some(("workspace", path)) if path.starts_with('.') => self.at_path(from, path),
            Some(("workspace", wanted)) => {
                let aliased = wanted.rsplit_once('@').filter(|(name, _)| !name.is_empty());
                let (name, range) = aliased.unwrap_or((name, wanted));
                // Yarn also takes a member's folder.
                if let Some(&member) = self.by_folder.get(wanted) {
                    return Target::Member(member);
                }
                match self.by_name.get(name) {
                    Some(named) => self.best(
                        &Some(self.fitting(named, range))
                            .filter(|fitting| !fitting.is_empty())
                            .unwrap_or(named.clone()),
                    ),
                    None if self.settings.root_name.as_deref() == Some(name) => Target::Elsewhere,
                    None => Target::Missing(name.into()),
                }
            }
            None if self.settings.links_ranges => {
                self.by_name.get(name).map_or(Target::Elsewhere, |named| self.best(&self.fitting(named, specifier)))
            }
            _ => Target::Elsewhere,
        }
    }

    /// What a dependency that gives no edge may turn out to be.
    fn stand_in(&self, from: &str, Dependency { name, specifier, .. }: &Dependency) -> Target {
        match self.settings.overrides.get(name) {
            Some(local) if is_bare_path(local) => self.at_path("", local),
            Some(local) => self.resolve("", name, local),
            None if is_bare_path(specifier) => self.at_path(from, specifier),
            None if specifier.starts_with("catalog:") => self.resolve("", name, "workspace:*"),
            None => Target::Elsewhere,
        }
    }

    /// The root is left out: it is no package of the workspace.
    fn folders(&self, target: Target) -> Vec<String> {
        let folder = |member: u32| self.members[member as usize].folder.clone();
        match target {
            Target::Member(member) => vec![folder(member)],
            Target::Ambiguous(members) => members.into_iter().map(folder).collect(),
            Target::Folder(folder) if !folder.is_empty() => vec![folder],
            _ => Vec::new(),
        }
    }

    /// The folders of the local packages that the one in a folder passes on to its users.
    fn passed_on(&self, folder: &str) -> Option<Vec<String>> {
        let manifest = open(self.root, folder, self.settings.manifests(), manifest)?.1.ok()?;
        let target = |dependency: &Dependency| match self.resolve(folder, &dependency.name, &dependency.specifier) {
            Target::Elsewhere => self.stand_in(folder, dependency),
            target => target,
        };
        let needed = manifest.dependencies.iter().filter(|dependency| dependency.kinds != Kinds::DEV);
        Some(needed.flat_map(|dependency| self.folders(target(dependency))).collect())
    }

    /// The manifests of the members that a range would link to, if their versions fitted it.
    fn near_misses(&self, Dependency { name, specifier, .. }: &Dependency) -> Vec<String> {
        let is_linked = |_: &_| self.settings.links_ranges && Range::parse(specifier).is_ok();
        let named = self.by_name.get(name.as_str()).filter(is_linked).into_iter().flatten();
        let manifests = named.flat_map(|&member| self.settings.manifests().iter().map(move |it| (member, it.0)));
        manifests.map(|(member, file)| folders::child(&self.members[member as usize].folder, file)).collect()
    }

    fn fitting(&self, named: &[u32], range: &str) -> Vec<u32> {
        if matches!(range, "*" | "") {
            return named.into();
        }
        let Ok(range) = Range::parse(range) else { return Vec::new() };
        let fits =
            |member: &u32| self.versions[*member as usize].as_ref().is_some_and(|version| range.satisfies(version));
        named.iter().copied().filter(fits).collect()
    }

    fn best(&self, fitting: &[u32]) -> Target {
        let version = |member: u32| self.versions[member as usize].as_ref();
        let highest = fitting.iter().map(|&member| version(member)).max();
        let best: Vec<u32> = fitting.iter().copied().filter(|&member| Some(version(member)) == highest).collect();
        match best[..] {
            [] => Target::Elsewhere,
            [member] => Target::Member(member),
            _ => Target::Ambiguous(best),
        }
    }
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let settings = settings(file, root, outline)?;
    start(outline, Kinds::DEV.and(Kinds::PEER));
    note_shared_files(outline);
    let members = members(root, &settings, outline);
    let ids = names::distinct(members.len(), 1, |member, length| match &members[member] {
        Member { manifest: Manifest { name: Some((name, _)), .. }, folder, .. } if length > 0 => {
            format!("{name} ({folder})")
        }
        Member { manifest: Manifest { name: Some((name, _)), .. }, .. } => name.clone(),
        Member { folder, .. } => unnamed(folder).into(),
    });
    let mut resolver = Resolver {
        root,
        settings: &settings,
        members: &members,
        by_name: Map::default(),
        by_folder: Map::default(),
        versions: Vec::new(),
    };
    for (Member { folder, base, manifest, .. }, id) in members.iter().zip(ids) {
        let node = outline.node(&id, base.saturating_add(manifest.name.as_ref().map_or(0, |name| name.1)));
        let details = outline.details(node);
        (details.folder, details.version) = (Some(folder.clone()), manifest.version.clone());
        if let Some((name, _)) = &manifest.name {
            details.name = Some(name.clone());
            resolver.by_name.entry(name).or_default().push(node);
        }
        resolver.by_folder.insert(folder, node);
        resolver.versions.push(manifest.version.as_ref().and_then(|version| Version::parse(version).ok()));
    }
    let mut unknown = Unknowns::default();
    for (node, member) in (0..).zip(&members) {
        for dependency in &member.manifest.dependencies {
            let place = member.base.saturating_add(dependency.place);
            match resolver.resolve(&member.folder, &dependency.name, &dependency.specifier) {
                Target::Member(other) => outline.edge(other, node, dependency.kinds, place),
                Target::Ambiguous(others) => {
                    outline.make_room(others.len(), place)?;
                    others.iter().for_each(|&other| outline.edge(other, node, dependency.kinds, place));
                    let names = quote_all(others.iter().map(|&other| outline.id(other)));
                    let message = format!("{} could be any of {names}, so each gets an edge", quote(&dependency.name));
                    let problem = Problem::new(Code::UnresolvedImport, message).at(place).about([outline.id(node)]);
                    outline.problems.push(problem.help("give each member a name of its own"));
                }
                outsider @ Target::Folder(_) => outline.details(node).also_reads.extend(resolver.folders(outsider)),
                Target::Missing(name) => unknown.add(&name, node, place),
                Target::Elsewhere => {
                    let (details, with_kinds) = (outline.details(node), |path| (path, dependency.kinds));
                    details.near_misses.extend(resolver.near_misses(dependency).into_iter().map(with_kinds));
                    match resolver.stand_in(&member.folder, dependency) {
                        outsider @ Target::Folder(_) => details.also_reads.extend(resolver.folders(outsider)),
                        other => details.may_need.extend(resolver.folders(other).into_iter().map(with_kinds)),
                    }
                }
            }
        }
    }
    if let Some((_, Ok(own))) = open(root, "", settings.manifests(), manifest) {
        for dependency in &own.dependencies {
            let target = match resolver.resolve("", &dependency.name, &dependency.specifier) {
                Target::Elsewhere => resolver.stand_in("", dependency),
                target => target,
            };
            outline.origin.root_needs.extend(resolver.folders(target));
        }
    }
    outsiders::follow(&members, outline, |folder| resolver.passed_on(folder).unwrap_or_default());
    // A member that could not be read may be the one that is missed.
    if !members.iter().any(|member| member.is_broken) {
        let help = "add its folder to the workspace's patterns, or ask for a version from the registry";
        unknown.report(outline, members.len(), "a member of the workspace", help, Severity::Error);
    }
    Ok(())
}
