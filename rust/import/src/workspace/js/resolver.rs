//! Where a dependency's specifier leads, under each package manager.

use std::sync::OnceLock;

use edgewise_core::imported::Kinds;
use edgewise_core::table::Map;
use nodejs_semver::{Range, Version};

use super::settings::{Linking, Manager, Settings};
use super::{Dependency, Manifest, manifest, name_from_folder};
use crate::Root;
use crate::lock::js::{Installed, pnpm_installed};
use crate::workspace::{Member, open};

/// The protocols that never lead to a member. Those that start with `git+` don't either.
const REMOTE: [&str; 11] =
    ["http", "https", "git", "ssh", "github", "gitlab", "bitbucket", "gist", "jsr", "runtime", "tool"];

pub(super) enum Target {
    Member(u32),
    /// Several members have the name and fit equally well.
    Ambiguous(Vec<u32>),
    /// It may be one of these members, or a fetched package.
    Perhaps(Vec<u32>, Doubt),
    /// These members would be linked if their versions fitted.
    OtherVersion(Vec<u32>),
    /// A folder that is no member. It is empty for the root's own package.
    Folder(String),
    /// `workspace:` asks for a member that is not there.
    Missing(String),
    Elsewhere,
}

#[derive(Clone, Copy)]
pub(super) enum Doubt {
    /// Only an installation can tell, and nothing is amiss.
    Expected,
    Protocol,
    Catalog,
    Setting(&'static str),
}

pub(super) struct Resolver<'m> {
    pub settings: &'m Settings,
    root: &'m Root,
    members: &'m [Member<Manifest>],
    by_name: Map<&'m str, Vec<u32>>,
    by_folder: Map<&'m str, u32>,
    versions: Vec<Option<Version>>,
    /// Read on first use, since a lockfile is large and most workspaces need none of it.
    installed: OnceLock<Installed>,
}

impl<'m> Resolver<'m> {
    pub fn new(root: &'m Root, settings: &'m Settings, members: &'m [Member<Manifest>]) -> Self {
        let mut by_name: Map<&str, Vec<u32>> = Map::default();
        for (number, Member { folder, manifest, .. }) in (0..).zip(members) {
            match &manifest.name {
                Some((name, _)) => by_name.entry(name).or_default().push(number),
                None if settings.manager == Manager::Unknown => {
                    by_name.entry(name_from_folder(folder)).or_default().push(number)
                }
                None => {}
            }
        }
        let by_folder = members.iter().map(|member| member.folder.as_str()).zip(0..).collect();
        let version = |member: &Member<Manifest>| Version::parse(member.manifest.version.as_ref()?).ok();
        let versions = members.iter().map(version).collect();
        Resolver { settings, root, members, by_name, by_folder, versions, installed: OnceLock::new() }
    }

    pub fn folder(&self, member: u32) -> &str {
        &self.members[member as usize].folder
    }

    /// Where a dependency of the package in `from` leads as it is written, then where each override of it does.
    pub fn targets(&self, from: &str, dependency: &Dependency) -> impl Iterator<Item = Target> {
        let Dependency { name, specifier, .. } = dependency;
        let written = match self.resolve(from, name, specifier) {
            Target::Member(member) if self.is_locked_as_fetched(from, dependency) => Target::OtherVersion(vec![member]),
            doubtful @ Target::Perhaps(_, Doubt::Expected) => self.locked_link(from, dependency).unwrap_or(doubtful),
            target => target,
        };
        // Bun leaves an alias as it is.
        let is_exempt = self.settings.manager == Manager::Bun && specifier.starts_with("npm:");
        let overrides = self.settings.overrides.get(name).filter(|_| !is_exempt).into_iter().flatten();
        let overridden = overrides.map(|rule| match self.resolve("", name, &rule.specifier) {
            Target::Member(member) if rule.is_selective => Target::Perhaps(vec![member], Doubt::Expected),
            Target::Ambiguous(members) if rule.is_selective => Target::Perhaps(members, Doubt::Expected),
            Target::Missing(_) => Target::Elsewhere,
            target => target,
        });
        [written].into_iter().chain(overridden)
    }

    fn is_locked_as_fetched(&self, from: &str, dependency: &Dependency) -> bool {
        let is_fetched = |version: &str| !version.contains("link:") && !version.contains("file:");
        self.settings.is_linking_in_doubt && self.locked(from, dependency).is_some_and(is_fetched)
    }

    fn locked_link(&self, from: &str, dependency: &Dependency) -> Option<Target> {
        let path = self.locked(from, dependency)?.strip_prefix("link:")?;
        Some(self.at_path(from, path))
    }

    /// What pnpm's lockfile has for a dependency, unless the specifier has changed since it was written.
    fn locked(&self, from: &str, Dependency { name, specifier, .. }: &Dependency) -> Option<&str> {
        if self.settings.manager != Manager::Pnpm {
            return None;
        }
        let read = || self.root.load("pnpm-lock.yaml").and_then(|file| pnpm_installed(&file)).unwrap_or_default();
        self.installed.get_or_init(read).get(&(from.into(), format!("{name}@{specifier}"))).map(String::as_str)
    }

    /// The folders of the local packages that some dependencies of the package in `from` may lead to.
    pub fn local_needs<'d>(&self, from: &str, dependencies: impl Iterator<Item = &'d Dependency>) -> Vec<String> {
        let mut folders = Vec::new();
        for target in dependencies.flat_map(|dependency| self.targets(from, dependency)) {
            match target {
                Target::Member(member) => folders.push(self.folder(member).into()),
                Target::Ambiguous(members) | Target::Perhaps(members, _) => {
                    folders.extend(members.into_iter().map(|member| self.folder(member).into()))
                }
                Target::Folder(folder) if folder != from => folders.push(folder),
                _ => {}
            }
        }
        folders
    }

    /// The folders of the local packages that the one in a folder passes on to its users.
    pub fn passed_on(&self, folder: &str) -> Vec<String> {
        let Some((_, Ok(manifest))) = open(self.root, folder, self.settings.manifests(), manifest) else {
            return Vec::new();
        };
        self.local_needs(folder, manifest.dependencies.iter().filter(|dependency| dependency.kinds != Kinds::DEV))
    }

    fn resolve(&self, from: &str, name: &str, specifier: &str) -> Target {
        let Some(catalog) = specifier.strip_prefix("catalog:") else { return self.by_protocol(from, name, specifier) };
        let catalog = self.settings.catalogs.get(if catalog.is_empty() { "default" } else { catalog });
        match catalog.and_then(|catalog| catalog.get(name)) {
            Some(specifier) => self.by_protocol("", name, specifier),
            None => self.perhaps(name, Doubt::Catalog),
        }
    }

    fn by_protocol(&self, from: &str, name: &str, specifier: &str) -> Target {
        if specifier.starts_with(['.', '/']) {
            return self.at_path(from, specifier);
        }
        let Some((protocol, rest)) = specifier.split_once(':') else { return self.by_range(name, specifier) };
        match protocol {
            // To Bun, `link:NAME` is a package that `bun link` registered.
            "link" if self.settings.manager == Manager::Bun && !rest.starts_with(['.', '/']) => {
                self.perhaps(rest, Doubt::Expected)
            }
            "file" | "link" | "portal" => self.at_path(from, rest),
            "workspace" => self.in_workspace(from, name, rest),
            "npm" => self.by_alias(name, rest),
            "patch" => {
                let patched = rest.split('#').next().unwrap_or(rest).replace("%3A", ":").replace("%40", "@");
                match split_alias(&patched) {
                    Some((name, specifier)) if !specifier.starts_with("patch:") => self.resolve(from, name, specifier),
                    _ => self.perhaps(name, Doubt::Expected),
                }
            }
            _ if REMOTE.contains(&protocol) || protocol.starts_with("git+") || protocol.contains(['@', '#']) => {
                Target::Elsewhere
            }
            _ => self.by_unknown_protocol(from, name, rest),
        }
    }

    /// Any member that the specifier mentions, by name or by path, may be meant.
    fn by_unknown_protocol(&self, from: &str, name: &str, rest: &str) -> Target {
        let mentioned = split_alias(rest).map_or(rest, |(name, _)| name);
        let mut members = [self.named(name), self.named(mentioned)].concat();
        members.extend(self.by_folder.get(&*self.root.join(from, rest)));
        members.sort_unstable();
        members.dedup();
        if members.is_empty() { Target::Elsewhere } else { Target::Perhaps(members, Doubt::Protocol) }
    }

    fn at_path(&self, from: &str, path: &str) -> Target {
        let folder = self.root.join(from, path);
        self.by_folder.get(&*folder).map_or(Target::Folder(folder), |&member| Target::Member(member))
    }

    fn in_workspace(&self, from: &str, name: &str, wanted: &str) -> Target {
        // Yarn and Bun also take a member's folder, from the root.
        if let Some(&member) = self.by_folder.get(wanted) {
            return Target::Member(member);
        }
        if wanted.starts_with('.') {
            let is_from_root = self.settings.manager == Manager::Yarn;
            return self.at_path(if is_from_root { "" } else { from }, wanted);
        }
        let (name, range) = split_alias(wanted).unwrap_or((name, wanted));
        match self.named(name) {
            [] if self.is_root(name) => Target::Folder(String::new()),
            [] => Target::Missing(name.into()),
            &[member] => Target::Member(member),
            named => {
                let fitting = self.fitting(named, range).filter(|fitting| !fitting.is_empty());
                self.best(fitting.as_deref().unwrap_or(named))
            }
        }
    }

    /// `npm:RANGE`, or `npm:PACKAGE@RANGE`.
    fn by_alias(&self, name: &str, wanted: &str) -> Target {
        let (package, range) = match split_alias(wanted) {
            Some(both) => both,
            None if Range::parse(wanted).is_ok() && !wanted.starts_with(char::is_alphabetic) => {
                return self.by_range(name, wanted);
            }
            None => (wanted, "latest"),
        };
        match self.settings.manager {
            Manager::Yarn1 => Target::Elsewhere,
            // npm looks only at the version of what is installed under the dependency's own name.
            Manager::Npm => self.by_range(name, range),
            _ => self.by_range(package, range),
        }
    }

    /// A range, a tag, or a repository's short name.
    fn by_range(&self, name: &str, range: &str) -> Target {
        let Settings { manager, linking, .. } = *self.settings;
        let named = self.named(name);
        if linking == Linking::No || range.contains('/') {
            return Target::Elsewhere;
        }
        if named.is_empty() {
            return if self.is_root(name) { Target::Folder(String::new()) } else { Target::Elsewhere };
        }
        match (self.fitting(named, range), linking) {
            // pnpm compares the member's version with the one that the registry has under the tag.
            (None, _) if manager == Manager::Pnpm => self.perhaps(name, Doubt::Expected),
            (None, _) => Target::Elsewhere,
            (Some(fitting), _) if fitting.is_empty() => Target::OtherVersion(named.into()),
            (Some(fitting), Linking::Unknown(setting)) => Target::Perhaps(fitting, Doubt::Setting(setting)),
            (Some(fitting), _) => self.best(&fitting),
        }
    }

    fn named(&self, name: &str) -> &[u32] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    fn is_root(&self, name: &str) -> bool {
        self.settings.own.name.as_ref().is_some_and(|(own, _)| own == name)
    }

    fn perhaps(&self, name: &str, doubt: Doubt) -> Target {
        match self.named(name) {
            [] => Target::Elsewhere,
            named => Target::Perhaps(named.into(), doubt),
        }
    }

    /// Nothing if the text is no range.
    fn fitting(&self, named: &[u32], range: &str) -> Option<Vec<u32>> {
        let range = match (range, self.settings.manager) {
            // To Bun, no range is the tag `latest`.
            ("", Manager::Bun) => return None,
            // Yarn takes no prerelease for `*`.
            ("*" | "", Manager::Yarn1 | Manager::Yarn) => Range::parse("*").ok()?,
            ("*" | "", _) => return Some(named.into()),
            _ => Range::parse(range).ok()?,
        };
        let fits = |member: &u32| self.version(*member).is_some_and(|version| range.satisfies(version));
        Some(named.iter().copied().filter(fits).collect())
    }

    fn version(&self, member: u32) -> Option<&Version> {
        self.versions[member as usize].as_ref()
    }

    fn best(&self, fitting: &[u32]) -> Target {
        let highest = fitting.iter().map(|&member| self.version(member)).max();
        let best: Vec<u32> = fitting.iter().copied().filter(|&member| Some(self.version(member)) == highest).collect();
        match best[..] {
            [member] => Target::Member(member),
            _ => Target::Ambiguous(best),
        }
    }
}

/// The two parts of `name@rest`, where the name may start with `@`.
fn split_alias(text: &str) -> Option<(&str, &str)> {
    let (at, _) = text.match_indices('@').find(|(at, _)| *at > 0)?;
    Some((&text[..at], &text[at + 1..]))
}
