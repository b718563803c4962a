//! A task of Turborepo's, in the keys of a graph file.

use edgewise_core::paths::{self, Pattern};
use edgewise_core::source::{Place, Writer};
use edgewise_core::template::escape;

use super::config::{Config, DEFAULT, Item, Task};

/// Turborepo hands these to every task and hashes none. They can change a result, so here they count.
const ALWAYS_READ: [&str; 3] = ["LANG", "NODE_OPTIONS", "TZ"];
/// Turborepo hands these to every task too, beside those that every cached node gets.
#[rustfmt::skip]
const ALWAYS_PASSED: [&str; 31] = [
    "SHELL", "TERM", "TERM_PROGRAM", "COLORTERM", "DISPLAY", "XAUTHORITY", "DBUS_SESSION_BUS_ADDRESS", "XDG_*",
    "LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_*", "LIBPATH", "NIX_*", "__NIXOS_*",
    "COREPACK_*", "NODE_USE_SYSTEM_CA", "NPM_CONFIG_STORE_DIR", "ELECTRON_RUN_AS_NODE", "PLAYWRIGHT_*",
    "DOCKER_*", "BUILDKIT_*", "COMPOSE_*", "VSCODE_*", "JB_*",
    "GITHUB_*", "RUNNER_*", "VERCEL", "VERCEL_*", "NEXT_*", "NOW_BUILDER", "USE_OUTPUT_FOR_EDGE_FUNCTIONS",
];

/// Where a task is, for one member or for all, after every `extends`.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Keys {
    pub needs: Vec<Item>,
    pub with: Vec<Item>,
    pub inputs: Vec<Item>,
    pub outputs: Vec<Item>,
    pub ignores: Vec<Item>,
    pub reads_env: Vec<Item>,
    pub pass_env: Vec<Item>,
    pub tags: Vec<Item>,
    pub description: Option<String>,
    pub is_cached: bool,
    pub is_service: bool,
    pub is_interactive: bool,
    pub keeps: bool,
}

fn changed(item: &Item, change: impl FnOnce(&str) -> String) -> Item {
    let text = item.text.strip_prefix('!').unwrap_or(&item.text);
    let mark = &item.text[..item.text.len() - text.len()];
    Item { text: [mark, &change(text)].concat(), place: item.place }
}

fn path(item: &Item) -> Item {
    changed(item, |text| match text.strip_prefix("$TURBO_ROOT$") {
        Some(rest) => format!("//{}", rest.trim_start_matches('/')),
        None if text == DEFAULT => "auto".into(),
        None if text == "auto" => "./auto".into(),
        None => text.into(),
    })
}

/// A member need not write each output, and a task may lack only an output that is a glob.
fn optional(item: Item) -> Item {
    if item.text.starts_with('!') || paths::is_glob(&item.text) || item.text.contains(',') {
        return item;
    }
    changed(&item, |text| {
        let text = text.trim_end_matches('/');
        let start = text.rfind('/').map_or(0, |slash| slash + 1);
        format!("{}{{{}}}", &text[..start], &text[start..])
    })
}

impl Keys {
    pub fn new(task: &Task, root: &Config) -> Self {
        let list = |items: &Option<Vec<Item>>| items.clone().unwrap_or_default();
        let mut inputs: Vec<Item> = task.inputs.iter().flatten().map(path).collect();
        // There an exclusion holds wherever it stands.
        inputs.sort_by_key(|input| input.text.starts_with('!'));
        let mut shared: Vec<Item> =
            root.global_inputs.iter().map(|item| changed(item, |text| format!("//{text}"))).collect();
        shared.sort_by_key(|input| input.text.starts_with('!'));
        inputs.append(&mut shared);
        let is_service = task.persistent == Some(true);
        let is_interactive = task.interactive == Some(true) && !is_service;
        // With `inputs`, a task that is not cached lets those that need it be.
        if inputs.is_empty() && task.cache == Some(false) && !is_service && !is_interactive {
            inputs.push(Item { text: "auto".into(), place: task.place });
        }
        let outputs = task.outputs.iter().flatten().filter(|_| !is_service);
        Self {
            needs: list(&task.depends_on),
            with: list(&task.with),
            inputs,
            outputs: outputs.map(path).map(optional).collect(),
            reads_env: list(&task.env),
            pass_env: list(&task.pass_through_env),
            tags: list(&task.tags),
            description: task.description.clone(),
            is_cached: task.cache != Some(false) && !is_service && !is_interactive,
            is_service,
            is_interactive,
            ..Self::default()
        }
    }

    /// An output of its own that one of the other's may share files with.
    pub fn shared_output(&self, other: &Keys) -> Option<usize> {
        let plain = |item: &Item| item.text.replace(['{', '}'], "");
        let is_left_out = |keys: &Keys, path: &str| {
            keys.outputs.iter().any(|item| item.text.starts_with('!') && Pattern::new(&*item.text).reaches(path))
        };
        let is_part = |inner: &Item, outer: &Item, of: &Keys| {
            let path = if inner.text.contains(',') { inner.text.clone() } else { plain(inner) };
            let path = path.trim_start_matches("./");
            inner.text == outer.text
                || Pattern::new(outer.text.trim_start_matches("//")).contains(path) && !is_left_out(of, path)
        };
        let written = |item: &&Item| !item.text.starts_with('!');
        self.outputs.iter().position(|own| {
            let mut others = other.outputs.iter().filter(written);
            written(&own) && others.any(|item| is_part(own, item, other) || is_part(item, own, self))
        })
    }

    pub fn write(&self, root: &Config, place: Place, out: &mut Writer) {
        write_list("needs", &self.needs, out);
        write_list("alongside", &self.with, out);
        write_list("inputs", &self.inputs, out);
        write_list("outputs", &self.outputs, out);
        write_list("ignores", &self.ignores, out);
        // A task's own list takes the place of that in `defaults`.
        let [reads_env, pass_env] = shared_variables(root);
        if !self.reads_env.is_empty() {
            write_list("reads_env", &[&self.reads_env[..], &reads_env].concat(), out);
        }
        if !self.pass_env.is_empty() {
            write_list("pass_env", &[&self.pass_env[..], &pass_env].concat(), out);
        }
        write_list("tags", &self.tags, out);
        if let Some(description) = &self.description {
            out.key("description", place).text(&escape(description), place);
        }
        for (key, is_set) in [("service", self.is_service), ("interactive", self.is_interactive), ("keep", self.keeps)]
        {
            if is_set {
                out.key(key, place).flag(true, place);
            }
        }
        if !self.is_service && !self.is_interactive {
            out.key("cache", place).flag(self.is_cached, place);
        }
    }
}

/// The `reads_env` and `pass_env` of every task.
fn shared_variables(root: &Config) -> [Vec<Item>; 2] {
    let with = |given: &[Item], names: &[&str]| {
        given.iter().cloned().chain(names.iter().map(|&name| Item { text: name.into(), place: 0 })).collect()
    };
    let passed = if root.is_loose { with(&[], &["*"]) } else { with(&root.global_pass_through_env, &ALWAYS_PASSED) };
    [with(&root.global_env, &ALWAYS_READ), passed]
}

pub(super) fn write_defaults(root: &Config, out: &mut Writer) {
    let [reads_env, pass_env] = shared_variables(root);
    write_list("reads_env", &reads_env, out);
    write_list("pass_env", &pass_env, out);
}

fn write_list(key: &str, items: &[Item], out: &mut Writer) {
    if let Some(first) = items.first() {
        out.key(key, first.place).list(first.place, |out| {
            items.iter().for_each(|item| out.text(&escape(&item.text), item.place));
        });
    }
}
