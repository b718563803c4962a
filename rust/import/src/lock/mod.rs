//! Lockfiles: as graphs of their own, and as the cause of a change in a workspace.

pub(crate) mod cargo;
mod changes;
mod format;
pub(crate) mod js;
mod links;
mod slices;
pub(crate) mod uv;
mod yarn1;

use edgewise_core::data::Data;
use edgewise_core::findings::{Code, Problem, Severity};
use edgewise_core::hash::{self, Digest};
use edgewise_core::imported::{Family, Kinds, Outline};
use edgewise_core::source::{Format, Kind, Place, Value};
use edgewise_core::table::Map;
use edgewise_core::{Draft, NodeId};

pub use changes::changed_entries;
pub(crate) use links::links;
pub(crate) use slices::slices;

use crate::files::invalid;
use crate::names::{self, Unknowns};
use crate::{File, Step, workspace};

#[derive(Default)]
pub(crate) struct Package<'t> {
    pub name: String,
    pub version: String,
    pub source: String,
    /// It is in the repository, even if the lockfile does not say where.
    pub is_local: bool,
    pub folder: Option<String>,
    pub place: Place,
    pub needs: Vec<(u32, Kinds, Place)>,
    /// The parts of the file that describe it.
    pub entries: Vec<Value<'t>>,
}

/// What a lockfile of any format says.
#[derive(Default)]
pub(crate) struct Locked<'t> {
    pub packages: Vec<Package<'t>>,
    /// The top-level values that are about no single package.
    pub settings: Vec<Value<'t>>,
    pub unknown: Unknowns,
    pub problems: Vec<Problem>,
}

pub(crate) fn read(file: &File, parse: fn(Value) -> Step<Locked>, outline: &mut Outline) -> Step {
    parse(file.parse(Format::Toml)?.root())?.outline(outline);
    Ok(())
}

impl Locked<'_> {
    /// `name` where that is enough, else `name@version`, else that with the source.
    pub fn ids(&self) -> Vec<String> {
        names::distinct(self.packages.len(), 2, |node, length| {
            let Package { name, version, source, .. } = &self.packages[node];
            let versioned = || if version.is_empty() { name.clone() } else { format!("{name}@{version}") };
            match length {
                0 => name.clone(),
                _ if length == 1 || source.is_empty() => versioned(),
                _ => format!("{} ({source})", versioned()),
            }
        })
    }

    /// For each package, the members of a workspace that it stands for.
    fn members(&self, workspace: &Draft) -> Vec<Vec<NodeId>> {
        let mut by_folder: Map<&str, Vec<NodeId>> = Map::default();
        for (node, folder) in workspace.imported.iter().flat_map(|imported| imported.members()) {
            by_folder.entry(folder).or_default().push(node);
        }
        let members = |package: &Package| match package.folder.as_deref() {
            Some(folder) => by_folder.get(folder).cloned().unwrap_or_default(),
            None if package.is_local => Vec::from_iter(workspace.nodes.find(&package.name)),
            None => Vec::new(),
        };
        self.packages.iter().map(members).collect()
    }

    fn outline(mut self, outline: &mut Outline) {
        (outline.origin.family, outline.origin.tolerated, outline.are_packages) = (Family::Lockfile, Kinds::ALL, true);
        outline.origin.looked_for.push("a package dependency".into());
        outline.problems.append(&mut self.problems);
        let ids = self.ids();
        let count = self.packages.len();
        for (package, id) in self.packages.into_iter().zip(ids) {
            let node = outline.node(&id, package.place);
            package.needs.iter().for_each(|&(dependency, kinds, place)| outline.edge(dependency, node, kinds, place));
            // Of the lockfiles that are graphs, only uv's has folders.
            if package.folder.as_deref() == Some("") {
                outline.origin.root_sources.extend(workspace::uv::usual_sources(&package.name));
            }
            let details = outline.details(node);
            details.name = Some(package.name);
            details.version = Some(package.version).filter(|version| !version.is_empty());
            details.folder = package.folder;
            details.tags.extend(package.is_local.then(|| "local".into()));
        }
        let help = "the lockfile is damaged, as a merge can leave it: have its tool write it again";
        self.unknown.report(outline, count, "one package of this lockfile", help, Severity::Error);
    }
}

/// Each `[[package]]` of a TOML lockfile, with its name.
fn toml_packages<'t>(top: Value<'t>, locked: &mut Locked<'t>) -> Step<Vec<(Value<'t>, Value<'t>)>> {
    const HELP: &str = "check that this is the lockfile, or have its tool write it again";
    let packages = top.get("package");
    if packages.map_or(top.get("version").is_none(), |packages| packages.kind() != Kind::List) {
        return Err(invalid("the file has no `[[package]]`", top.place(), HELP));
    }
    locked.settings = settings(top, &["package"]);
    let mut named = Vec::new();
    for entry in packages.into_iter().flat_map(Value::items) {
        entry.report_repeated_keys(&mut locked.problems);
        match entry.get("name") {
            Some(name) => named.push((entry, name)),
            None => locked
                .problems
                .push(Problem::new(Code::InvalidValue, "this package has no `name`").at(entry.place()).help(HELP)),
        }
    }
    Ok(named)
}

fn settings<'t>(top: Value<'t>, others: &[&str]) -> Vec<Value<'t>> {
    top.entries().filter(|(key, _)| !others.contains(&key.text())).flat_map(|(key, value)| [key, value]).collect()
}

/// The same for two lists of values that differ only in layout and in the order of keys.
fn digest(values: &[Value]) -> Digest {
    hash::hash(Data::List(values.iter().copied().map(Data::literal).collect()).to_json().as_bytes())
}
