//! What running a package's scripts takes from its manifest.

use edgewise_core::source::{Kind, Value};

use super::{GROUPS, JSON5, MANIFEST, YAML};
use crate::Root;
use crate::files::{at, entries, text};
use crate::workspace::open;

#[derive(Clone, Default)]
pub(crate) struct Package {
    /// From the workspace's root.
    pub folder: String,
    pub name: Option<String>,
    pub scripts: Vec<(String, String)>,
    /// What scripts get as `npm_package_*`, without that prefix.
    pub variables: Vec<(String, String)>,
    /// Its manifest tells the package manager how to run scripts.
    pub has_own_settings: bool,
    dependencies: Vec<String>,
}

impl Package {
    pub(super) fn read(top: Value) -> Self {
        let mut variables = Vec::new();
        for key in ["name", "version", "config", "engines"] {
            top.get(key).into_iter().for_each(|value| flatten(key.into(), value, &mut variables));
        }
        let scripts = entries(top, "scripts").filter(|(_, script)| script.kind() == Kind::Text && !script.is(""));
        let dependencies = GROUPS.into_iter().flat_map(|(key, _)| entries(top, key));
        Self {
            folder: String::new(),
            name: text(top, "name").map(String::from),
            scripts: scripts.map(|(name, script)| (name.text().into(), script.text().into())).collect(),
            variables,
            has_own_settings: pins_runtime(top),
            dependencies: dependencies.map(|(name, _)| name.text().into()).collect(),
        }
    }

    pub(super) fn at(self, folder: String) -> Self {
        Self { folder, ..self }
    }

    pub fn in_folder(root: &Root, folder: &str) -> Option<Self> {
        open(root, folder, &[MANIFEST.with_comments(), JSON5, YAML], Self::read)?.1.ok()
    }

    /// Of a key that is repeated, the last counts.
    pub fn script(&self, name: &str) -> Option<&str> {
        self.scripts.iter().rfind(|script| script.0 == name).map(|script| &*script.1)
    }

    pub fn depends_on(&self, name: &str) -> bool {
        self.dependencies.iter().any(|known| known == name)
    }
}

/// Whether a manifest has the manager fetch a Node.js of its own.
pub(super) fn pins_runtime(top: Value) -> bool {
    at(top, &["pnpm", "executionEnv"]).or(at(top, &["devEngines", "runtime"])).is_some()
}

fn flatten(name: String, value: Value, variables: &mut Vec<(String, String)>) {
    match value.kind() {
        Kind::Map => value.entries().for_each(|(key, item)| flatten(format!("{name}_{}", key.text()), item, variables)),
        Kind::List => (0..).zip(value.items()).for_each(|(at, item)| flatten(format!("{name}_{at}"), item, variables)),
        _ if name.contains(['=', '\0']) || variables.iter().any(|known| known.0 == name) => {}
        Kind::Null => variables.push((name, String::new())),
        Kind::Bool if !value.is_true() => variables.push((name, String::new())),
        _ => variables.push((name, value.text().into())),
    }
}
