//! What the files at a JavaScript workspace's root say, and which package manager reads them.

use edgewise_core::imported::Outline;
use edgewise_core::source::{Format, Kind, Place, Tree, Value};
use edgewise_core::table::Map;

use super::{BUNFIG, JSON5, MANIFEST, Manifest, NPMRC, PNPM, YAML, YARNRC, manifest};
use crate::files::{at, entries, shifted, text};
use crate::workspace::{ManifestFile, not_a_root, open, patterns};
use crate::{File, Importer, Root, Step};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Manager {
    Npm,
    Pnpm,
    Yarn1,
    /// Yarn 2 and later.
    Yarn,
    Bun,
    /// Nothing tells. What any of npm, Yarn and Bun would link is linked.
    #[default]
    Unknown,
}

/// Whether a plain range takes a member whose version fits.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Linking {
    #[default]
    Yes,
    No,
    /// This setting has a value that can't be judged, such as a variable.
    Unknown(&'static str),
}

pub(super) struct Override {
    pub specifier: String,
    /// It holds only under some parent, or for some versions.
    pub is_selective: bool,
}

#[derive(Default)]
pub(super) struct Settings {
    pub manager: Manager,
    pub patterns: Vec<String>,
    /// The root's own package.
    pub own: Manifest,
    pub linking: Linking,
    /// pnpm's version is unknown, so only its lockfile can tell whether the setting counted.
    pub is_linking_in_doubt: bool,
    /// By the name of the package that they replace.
    pub overrides: Map<String, Vec<Override>>,
    /// Specifiers, by catalog and package.
    pub catalogs: Map<String, Map<String, String>>,
}

impl Settings {
    pub fn read(main: &File, root: &Root, outline: &mut Outline) -> Step<Settings> {
        let starts_at_pnpm = Format::of(&main.name, &main.text) == Format::Yaml;
        let other = root.load(if starts_at_pnpm { MANIFEST.name } else { PNPM });
        let other = other.as_ref().map(|file| (file, file.add_to(outline)));
        let (pnpm, package) = if starts_at_pnpm { (Some((main, 0)), other) } else { (other, Some((main, 0))) };

        let mut settings = Settings::default();
        let mut declared = None;
        let mut pin = None;
        if let Some((file, base)) = package {
            let plain = file.without_comments();
            let tree = parse(&plain, Format::Json, base)?;
            let top = tree.root();
            pin = pinned(top);
            settings.manager = manager(pin.as_ref(), root);
            if settings.manager != Manager::Bun && plain.text != file.text {
                parse(file, Format::Json, base)?;
            }
            declared = match top.get("workspaces") {
                Some(table) if table.kind() == Kind::Map => Some(texts(table, "packages", base)?),
                Some(_) => Some(texts(top, "workspaces", base)?),
                None => None,
            };
            settings.take_package(top);
        }
        if let Some((file, base)) = pnpm {
            let tree = parse(file, Format::Yaml, base)?;
            let top = tree.root();
            settings.note_catalogs(top);
            settings.note_overrides(at(top, &["overrides", "rules"]).or(top.get("overrides")), false);
            if top.get("packages").is_some() {
                declared = Some(texts(top, "packages", base)?);
                settings.manager = Manager::Pnpm;
                let major = pin.filter(|pin| pin.name == "pnpm").and_then(|pin| pin.major);
                settings.take_pnpm_linking(top, major, root);
            }
        }
        match settings.manager {
            Manager::Pnpm if package.is_none() => {
                let own = open(root, "", settings.manifests(), manifest).and_then(|(_, own)| own.ok());
                settings.own = own.unwrap_or_default();
            }
            Manager::Yarn => settings.take_file(root, YARNRC, Format::Yaml, &["enableTransparentWorkspaces"]),
            Manager::Bun => settings.take_file(root, BUNFIG, Format::Toml, &["install", "linkWorkspacePackages"]),
            _ => {}
        }
        let missing = if starts_at_pnpm { "`packages`" } else { "`workspaces`" };
        settings.patterns = declared.ok_or_else(|| not_a_root(root, Importer::Js, missing))?;
        Ok(settings)
    }

    /// In order of preference.
    pub fn manifests(&self) -> &'static [ManifestFile] {
        match self.manager {
            Manager::Pnpm => &[MANIFEST, JSON5, YAML],
            Manager::Bun => const { &[MANIFEST.with_comments()] },
            _ => &[MANIFEST],
        }
    }

    fn take_package(&mut self, top: Value) {
        self.own = manifest(top);
        for path in [&["overrides"][..], &["resolutions"], &["pnpm", "overrides"]] {
            self.note_overrides(at(top, path), false);
        }
        self.note_catalogs(top);
        if let Some(workspaces) = top.get("workspaces") {
            self.note_catalogs(workspaces);
        }
    }

    /// Reads the settings file of Yarn or Bun, in which `switch` turns the linking of ranges off.
    fn take_file(&mut self, root: &Root, name: &'static str, format: Format, switch: &[&'static str]) {
        let Some(file) = root.load(name) else { return };
        let setting = switch[switch.len() - 1];
        let Ok(tree) = file.parse(format) else {
            self.linking = Linking::Unknown(setting);
            return;
        };
        self.note_catalogs(tree.root());
        if let Some(value) = at(tree.root(), switch) {
            self.linking = linking(setting, value.text());
        }
    }

    /// Up to version 8, pnpm links ranges by default. From version 11 on, it ignores the setting in `.npmrc`.
    fn take_pnpm_linking(&mut self, top: Value, major: Option<u32>, root: &Root) {
        if let Some(value) = text(top, "linkWorkspacePackages") {
            self.linking = linking("linkWorkspacePackages", value);
            return;
        }
        let is_old = major.map_or_else(|| has_old_pnpm_lockfile(root), |major| major <= 8);
        let in_npmrc = npmrc_linking(root).filter(|_| major.is_none_or(|major| major <= 10));
        self.linking = in_npmrc.unwrap_or(if is_old { Linking::Yes } else { Linking::No });
        self.is_linking_in_doubt = self.linking == Linking::Yes && major.is_none() && !is_old;
    }

    fn note_catalogs(&mut self, table: Value) {
        let grouped = at(table, &["catalog", "entries"]).filter(|entries| entries.kind() == Kind::Map);
        let default = grouped.or(table.get("catalog")).map(|catalog| ("default", catalog));
        let named = entries(table, "catalogs").map(|(name, catalog)| (name.text(), catalog));
        for (name, catalog) in default.into_iter().chain(named) {
            let specifiers = catalog.entries().map(|(package, wanted)| (package.text().into(), wanted.text().into()));
            self.catalogs.entry(name.into()).or_default().extend(specifiers);
        }
    }

    /// npm and Bun nest a table under the name of a parent, in which `.` is that parent itself.
    fn note_overrides(&mut self, table: Option<Value>, is_nested: bool) {
        for (key, value) in table.into_iter().flat_map(Value::entries) {
            self.note_overrides(Some(value), true);
            let Some(written) = Some(value).filter(|value| value.is_scalar()).or(value.get(".")) else { continue };
            let referenced = written
                .text()
                .strip_prefix('$')
                .and_then(|name| self.own.dependencies.iter().find(|dependency| dependency.name == name));
            let specifier = referenced.map_or(written.text(), |dependency| &dependency.specifier).into();
            let name = overridden(key.text());
            let is_selective = is_nested || key.text().trim_start_matches("**/") != name;
            self.overrides.entry(name).or_default().push(Override { specifier, is_selective });
        }
    }
}

fn parse(file: &File, format: Format, base: Place) -> Step<Tree<'_>> {
    file.parse(format).map_err(|problem| Box::new(shifted(*problem, base)))
}

fn texts(table: Value, key: &str, base: Place) -> Step<Vec<String>> {
    let listed = patterns(table, key).map_err(|problem| shifted(*problem, base))?;
    Ok(listed.iter().map(|pattern| pattern.text().into()).collect())
}

/// The package in an override's key, which may name a parent and a version too: `app>core@1`, `**/@scope/core`.
fn overridden(key: &str) -> String {
    let is_name = |part: &&str| part.starts_with(|first: char| first == '@' || first.is_alphabetic());
    let mut steps = key.rsplit('>').find(is_name).unwrap_or(key).rsplit('/');
    let name = steps.next().and_then(|last| last.split('@').next()).unwrap_or_default();
    match steps.next().filter(|scope| scope.starts_with('@')) {
        Some(scope) => format!("{scope}/{name}"),
        None => name.into(),
    }
}

/// The package manager that the root manifest asks for.
struct Pin {
    name: String,
    version: String,
    major: Option<u32>,
}

fn pinned(top: Value) -> Option<Pin> {
    let engine = || {
        let engine = at(top, &["devEngines", "packageManager"])?;
        Some((text(engine, "name")?, text(engine, "version").unwrap_or_default()))
    };
    let (name, version) = text(top, "packageManager").and_then(|pin| pin.split_once('@')).or_else(engine)?;
    let major = version.trim_start_matches(['^', '~']).split('.').next().and_then(|major| major.parse().ok());
    Some(Pin { name: name.into(), version: version.into(), major })
}

/// The package manager that runs a workspace's scripts.
pub(crate) struct Tooling {
    pub manager: Manager,
    pub version: Option<String>,
    pub major: Option<u32>,
    pub pins_runtime: bool,
}

impl Tooling {
    pub fn of(root: &Root) -> Tooling {
        let read = |top: Value| (pinned(top), super::package::pins_runtime(top));
        let found = open(root, "", &[MANIFEST.with_comments(), YAML], read).and_then(|(_, found)| found.ok());
        let (pin, pins_runtime) = found.unwrap_or_default();
        let is_pnpm = match &pin {
            Some(pin) => pin.name == "pnpm",
            None => [PNPM, "pnpm-lock.yaml"].iter().any(|name| root.path(name).is_file()),
        };
        Tooling {
            manager: if is_pnpm { Manager::Pnpm } else { manager(pin.as_ref(), root) },
            // What follows a `+` is a checksum.
            version: pin.as_ref().and_then(|pin| pin.version.split('+').next()).map(String::from),
            major: pin.and_then(|pin| pin.major),
            pins_runtime,
        }
    }
}

/// pnpm is not among the answers: its own file tells.
fn manager(pin: Option<&Pin>, root: &Root) -> Manager {
    let has = |name: &str| root.path(name).is_file();
    let is_new_yarn = || has(YARNRC) || root.head("yarn.lock").contains("__metadata");
    match pin.map(|pin| (pin.name.as_str(), pin.major)) {
        Some(("npm", _)) => return Manager::Npm,
        Some(("bun", _)) => return Manager::Bun,
        Some(("yarn", Some(1))) if !has(YARNRC) => return Manager::Yarn1,
        Some(("yarn", Some(_))) => return Manager::Yarn,
        _ => {}
    }
    if is_new_yarn() {
        return Manager::Yarn;
    }
    let is_npm = has("package-lock.json") || has("npm-shrinkwrap.json");
    let is_bun = has("bun.lock") || has("bun.lockb");
    match (is_npm, has("yarn.lock"), is_bun) {
        (true, false, false) => Manager::Npm,
        (false, true, false) => Manager::Yarn1,
        // Bun can write a `yarn.lock` beside its own.
        (false, _, true) => Manager::Bun,
        (false, false, false) if has(BUNFIG) => Manager::Bun,
        _ => Manager::Unknown,
    }
}

fn linking(setting: &'static str, value: &str) -> Linking {
    match value {
        "true" | "deep" => Linking::Yes,
        "false" => Linking::No,
        _ => Linking::Unknown(setting),
    }
}

fn npmrc_linking(root: &Root) -> Option<Linking> {
    const SETTING: &str = "link-workspace-packages";
    let file = root.load(NPMRC)?;
    let mut assignments = file.text.lines().map(|line| line.split_once('=').unwrap_or((line, "true")));
    let (_, value) = assignments.rfind(|(key, _)| key.trim() == SETTING)?;
    Some(linking(SETTING, value.split(['#', ';']).next()?.trim().trim_matches(['"', '\''])))
}

/// pnpm 7 writes version 5, and pnpm 8 version 6.
fn has_old_pnpm_lockfile(root: &Root) -> bool {
    let head = root.head("pnpm-lock.yaml");
    let version = head.lines().find_map(|line| line.strip_prefix("lockfileVersion:")).unwrap_or_default();
    version.trim_start_matches([' ', '\'', '"']).starts_with(['5', '6'])
}
