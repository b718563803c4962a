//! One turbo.json, as it is written.

use edgewise_core::findings::{Code, Problem, closest, quote};
use edgewise_core::source::{Format, Kind, Place, Sources, Value};

use crate::files::{invalid, shifted};
use crate::{File, Step};

pub(super) const DEFAULT: &str = "$TURBO_DEFAULT$";
const EXTENDS: &str = "$TURBO_EXTENDS$";

/// They concern Turborepo's own screen, cache or other commands, and change nothing about the tasks.
#[rustfmt::skip]
const OWN_AFFAIRS: [&str; 19] = [
    "$schema", "agentGuidance", "boundaries", "cacheDir", "cacheMaxAge", "cacheMaxSize", "daemon",
    "dangerouslyDisablePackageManagerCheck", "noUpdateNotifier", "tags", "ui",
    // Future flags
    "affectedUsingTaskInputs", "errorsOnlyShowHash", "filterUsingTasks", "githubActionsRemoteBaseRefFallback",
    "globalConfiguration", "hashFilePermissions", "pruneIncludesGlobalFiles", "watchUsingTaskInputs",
];
const TASK_KEYS: [&str; 9] =
    ["cache", "dependsOn", "description", "env", "inputs", "interactive", "outputs", "passThroughEnv", "persistent"];

/// A text, which is equal to another wherever the two stand.
#[derive(Clone, Debug)]
pub(super) struct Item {
    pub text: String,
    pub place: Place,
}

impl PartialEq for Item {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

/// A task's keys. One that is not given is `None`, and is inherited.
#[derive(Clone, Debug, Default)]
pub(super) struct Task {
    pub place: Place,
    pub depends_on: Option<Vec<Item>>,
    pub env: Option<Vec<Item>>,
    pub inputs: Option<Vec<Item>>,
    pub outputs: Option<Vec<Item>>,
    pub pass_through_env: Option<Vec<Item>>,
    pub tags: Option<Vec<Item>>,
    pub with: Option<Vec<Item>>,
    pub cache: Option<bool>,
    pub persistent: Option<bool>,
    pub interactive: Option<bool>,
    pub description: Option<String>,
    /// It has `extends: false`.
    pub is_fresh: bool,
    /// It has no other key than that.
    pub is_removed: bool,
}

impl Task {
    /// The task once a package's own keys are laid over it.
    pub fn extended_by(self, own: &Task) -> Task {
        let list = |inherited: Option<Vec<Item>>, own: &Option<Vec<Item>>| {
            let Some(own) = own else { return inherited };
            let kept = inherited.filter(|_| own.iter().any(|item| item.text == EXTENDS));
            Some(kept.into_iter().flatten().chain(own.iter().filter(|item| item.text != EXTENDS).cloned()).collect())
        };
        Task {
            place: own.place,
            depends_on: list(self.depends_on, &own.depends_on),
            env: list(self.env, &own.env),
            inputs: list(self.inputs, &own.inputs),
            outputs: list(self.outputs, &own.outputs),
            pass_through_env: list(self.pass_through_env, &own.pass_through_env),
            tags: list(self.tags, &own.tags),
            with: list(self.with, &own.with),
            cache: own.cache.or(self.cache),
            persistent: own.persistent.or(self.persistent),
            interactive: own.interactive.or(self.interactive),
            description: own.description.clone().or(self.description),
            ..Task::default()
        }
    }
}

#[derive(Debug, Default)]
pub(super) struct Config {
    pub extends: Vec<Item>,
    pub tasks: Vec<(String, Task)>,
    pub global_inputs: Vec<Item>,
    pub global_env: Vec<Item>,
    pub global_pass_through_env: Vec<Item>,
    /// Tasks get all of the host's variables.
    pub is_loose: bool,
}

impl Config {
    /// Adds the file to the sources.
    pub fn read(file: &File, sources: &mut Sources, problems: &mut Vec<Problem>) -> Step<Config> {
        let base = sources.add(&file.name, file.text.clone());
        let plain = file.without_comments();
        let tree = plain.parse(Format::Json).map_err(|problem| shifted(*problem, base))?;
        let mut reader = Reader { base, problems: Vec::new(), config: Config::default() };
        reader.top(tree.root(), false);
        problems.extend(reader.problems.into_iter().map(|problem| shifted(problem, base)));
        Ok(reader.config)
    }

    pub fn task(&self, name: &str) -> Option<&Task> {
        self.tasks.iter().rfind(|task| task.0 == name).map(|task| &task.1)
    }
}

struct Reader {
    base: Place,
    problems: Vec<Problem>,
    config: Config,
}

impl Reader {
    /// Under `global`, some keys have shorter names.
    fn top(&mut self, top: Value, is_global: bool) {
        for (key, value) in top.entries().filter(|(_, value)| value.kind() != Kind::Null) {
            match (key.text(), is_global) {
                ("extends", false) => self.config.extends = self.list(key, value),
                ("global", false) => self.top(value, true),
                // Turborepo 1 called it `pipeline`.
                ("tasks" | "pipeline", false) => self.tasks(key, value),
                ("globalDependencies", false) | ("inputs", true) => self.config.global_inputs = self.list(key, value),
                ("globalEnv", false) | ("env", true) => self.config.global_env = self.list(key, value),
                ("globalPassThroughEnv", false) | ("passThroughEnv", true) => {
                    self.config.global_pass_through_env = self.list(key, value);
                }
                ("envMode", _) => self.config.is_loose = value.is("loose"),
                ("futureFlags", false) => {
                    let set =
                        value.entries().filter(|(flag, value)| value.is_true() && !OWN_AFFAIRS.contains(&flag.text()));
                    set.for_each(|(flag, _)| self.not_followed(flag, "the tasks run as they do without it"));
                }
                ("concurrency", _) => self.not_followed(key, "set `workers` in a profile, or pass `--workers`"),
                ("remoteCache", _) => self.not_followed(key, "Edgewise has a cache of its own"),
                (name, _) if OWN_AFFAIRS.contains(&name) => {}
                _ => self.not_followed(key, "the tasks run as they do without it"),
            }
        }
    }

    fn not_followed(&mut self, key: Value, help: &str) {
        let message = format!("the key {} of turbo.json is not followed", quote(key.text()));
        self.problems.push(Problem::new(Code::UnresolvedImport, message).at(key.place()).help(help));
    }

    fn refuse(&mut self, key: Value, value: Value, expected: &str) {
        let message = format!("{} takes {expected}, not {}", quote(key.text()), value.describe());
        self.problems.push(*invalid(message, value.place(), "Turborepo's reference shows its form"));
    }

    fn item(&self, text: &str, value: Value) -> Item {
        Item { text: text.into(), place: value.place().saturating_add(self.base) }
    }

    fn list(&mut self, key: Value, value: Value) -> Vec<Item> {
        if value.kind() != Kind::List {
            self.refuse(key, value, "a list");
        }
        let mut items = Vec::new();
        for item in value.items() {
            match item.kind() {
                Kind::Text if !item.is("") => items.push(self.item(item.text(), item)),
                Kind::Map if key.is("inputs") => items.extend(self.deferred_inputs(item)),
                _ => self.refuse(key, item, "texts"),
            }
        }
        items
    }

    /// Every input here is hashed once the task's parents have ended, and their outputs count in any case.
    fn deferred_inputs(&mut self, input: Value) -> Vec<Item> {
        let mut items = Vec::new();
        for (key, value) in input.entries() {
            match key.text() {
                "globs" if !input.get("mode").is_some_and(|mode| mode.is("dependencyOutputs")) => {
                    items.extend(self.list(key, value));
                }
                "withDefaults" if value.is_true() => items.push(self.item(DEFAULT, value)),
                _ => {}
            }
        }
        items
    }

    fn flag(&mut self, key: Value, value: Value) -> Option<bool> {
        if value.kind() != Kind::Bool {
            self.refuse(key, value, "`true` or `false`");
        }
        Some(value.is_true())
    }

    fn tasks(&mut self, key: Value, tasks: Value) {
        if tasks.kind() != Kind::Map {
            self.refuse(key, tasks, "a mapping");
        }
        for (name, body) in tasks.entries() {
            if body.kind() != Kind::Map {
                self.refuse(name, body, "a mapping");
            }
            let task = self.task(name, body);
            self.config.tasks.push((name.text().into(), task));
        }
    }

    fn task(&mut self, name: Value, body: Value) -> Task {
        let mut task = Task { place: name.place().saturating_add(self.base), ..Task::default() };
        for (key, value) in body.entries().filter(|(_, value)| value.kind() != Kind::Null) {
            match key.text() {
                "dependsOn" => task.depends_on = Some(self.list(key, value)),
                "env" => task.env = Some(self.list(key, value)),
                "inputs" => task.inputs = Some(self.list(key, value)),
                "outputs" => task.outputs = Some(self.list(key, value)),
                "passThroughEnv" => task.pass_through_env = Some(self.list(key, value)),
                "tags" => task.tags = Some(self.list(key, value)),
                "with" => task.with = Some(self.list(key, value)),
                "cache" => task.cache = self.flag(key, value),
                "persistent" => task.persistent = self.flag(key, value),
                "interactive" => task.interactive = self.flag(key, value),
                "description" => task.description = Some(value.text().into()),
                "extends" => task.is_fresh = self.flag(key, value) == Some(false),
                // `--logs` says what is shown, and `--watch` restarts any service.
                "outputLogs" | "outputMode" | "interruptible" => {}
                other => {
                    let close = closest(other, TASK_KEYS).map(|close| format!("did you mean {}?", quote(close)));
                    self.not_followed(key, close.as_deref().unwrap_or("the task runs as it does without it"));
                }
            }
        }
        task.is_removed = task.is_fresh && body.count() == 1;
        task
    }
}
