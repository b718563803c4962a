//! turbo.json, read as a graph file with `tasks`.

mod config;
mod keys;
mod overlaps;

use std::path::Path;

use edgewise_core::findings::{self, Code, Problem, Severity, quote};
use edgewise_core::resolve::Options;
use edgewise_core::source::{Place, Sources, Tree, Writer};
use edgewise_core::table::{Map, Set};
use edgewise_core::tasks::{Dialect, ROOT};
use edgewise_core::{Draft, NodeId, parallel};

use self::config::{Config, Item, Task};
use self::keys::Keys;
use super::members::Members;
use crate::files::invalid;
use crate::{File, Root, Step, files, folders};

pub(crate) const FILES: [&str; 2] = ["turbo.json", "turbo.jsonc"];
/// A chain of `extends` that is longer than this goes round in a circle.
const LONGEST_CHAIN: usize = 32;

pub(crate) fn is_named(path: &Path) -> bool {
    FILES.iter().any(|name| path.ends_with(name))
}

pub(crate) fn read(path: &Path, file: &File, options: &Options) -> Draft {
    let root = Root::new(files::parent(path));
    let members = Members::in_root(&root, true);
    if !members.draft.is_parsed {
        return Draft::clone(&members.draft);
    }
    let options = Options { file_name: path.file_name().map(|name| name.to_string_lossy().into()), ..options.clone() };
    translate(file, &root, &members, Dialect::Turbo, &options).1
}

/// The graph file that turbo.json stands for, if it can be read, and its draft.
///
/// In [`Dialect::Own`], it is one that a user can keep.
pub(super) fn translate(
    file: &File,
    root: &Root,
    members: &Members,
    dialect: Dialect,
    options: &Options,
) -> (Option<Tree<'static>>, Draft) {
    let mut disowned = Set::default();
    loop {
        let mut sources = Sources::default();
        let mut problems = Vec::new();
        let tree = match document(file, root, members, dialect, &disowned, &mut sources, &mut problems) {
            Ok(tree) => tree,
            Err(problem) => return (None, Draft::unread(vec![*problem], sources)),
        };
        let mut draft = members.expand(tree.root(), dialect, sources, options);
        if overlaps::add_losers(&draft, members, &mut disowned) {
            continue;
        }
        // Turborepo runs such a graph, and a task that races another is simply not stored.
        for finding in draft.findings.iter_mut().filter(|finding| finding.code == Code::MissingEdge) {
            finding.severity = Severity::Warning;
        }
        let own = findings::settle(problems, &draft.sources);
        let tree = (!findings::has_errors(&own)).then_some(tree);
        draft.findings.extend(own);
        findings::sort(&mut draft.findings);
        return (tree, draft);
    }
}

fn document(
    file: &File,
    root: &Root,
    members: &Members,
    dialect: Dialect,
    disowned: &Set<String>,
    sources: &mut Sources,
    problems: &mut Vec<Problem>,
) -> Step<Tree<'static>> {
    let config = Config::read(file, sources, problems)?;
    if let Some(first) = config.extends.first().filter(|_| members.ordinary().nth(1).is_none()) {
        let message = "this turbo.json is a package's, and extends another";
        return Err(invalid(message, first.place, "name the turbo.json at the top of the workspace"));
    }
    let inner: Vec<NodeId> = members.ordinary().filter(|&member| !members.folder(member).is_empty()).collect();
    let load = |&member: &NodeId| {
        let file = FILES.iter().find_map(|name| root.load(&folders::child(members.folder(member), name)))?;
        Some((member, file))
    };
    let parts = parallel::map(parallel::split(inner.len(), folders::GRAIN), |range| {
        inner[range].iter().filter_map(load).collect::<Vec<_>>()
    });
    let mut own = Map::default();
    for (member, file) in parts.into_iter().flatten() {
        own.insert(member, Config::read(&file, sources, problems)?);
    }
    let turbo = Turbo { members, root: &config, own, dialect, disowned };
    turbo.write(problems)
}

struct Turbo<'a> {
    members: &'a Members,
    root: &'a Config,
    /// The packages' own files.
    own: Map<NodeId, Config>,
    dialect: Dialect,
    /// The ids of the tasks whose outputs another package's task owns.
    disowned: &'a Set<String>,
}

/// One member's task.
struct Resolved<'a> {
    name: &'a str,
    place: Place,
    /// Nothing if the member has opted out.
    keys: Option<Keys>,
    /// The text of its script.
    script: Option<&'a str>,
}

fn warning(message: String, place: Place, help: &str) -> Problem {
    Problem::new(Code::UnresolvedImport, message).at(place).help(help)
}

impl<'a> Turbo<'a> {
    fn id(&self, member: NodeId) -> &'a str {
        self.members.draft.nodes.id(member)
    }

    /// Each task's name once, in the order of the files.
    fn names(&self) -> Vec<&str> {
        let own = self.members.ordinary().filter_map(|member| self.own.get(&member));
        let written = [self.root].into_iter().chain(own).flat_map(|config| &config.tasks);
        let mut names: Vec<&str> =
            written.map(|(name, _)| name.split_once('#').map_or(&**name, |name| name.1)).collect();
        let mut seen = Set::default();
        names.retain(|name| seen.insert(*name));
        names
    }

    /// The packages' files that apply to a member, with its own last.
    fn chain<'c>(&'c self, member: NodeId, depth: usize, chain: &mut Vec<&'c Config>) -> Step {
        let Some(config) = self.own.get(&member) else { return Ok(()) };
        for extended in config.extends.iter().filter(|extended| extended.text != ROOT) {
            let refuse = |what: &str| {
                invalid(
                    format!("{} {what}", quote(&extended.text)),
                    extended.place,
                    "extend `//`, or a package that has a turbo.json",
                )
            };
            let other = self.members.draft.nodes.find(&extended.text).filter(|other| self.own.contains_key(other));
            let other = other.ok_or_else(|| refuse("is no package with a turbo.json"))?;
            if depth > LONGEST_CHAIN {
                return Err(refuse("extends itself, through other packages"));
            }
            if !chain.iter().any(|known| std::ptr::eq(*known, &self.own[&other])) {
                self.chain(other, depth + 1, chain)?;
            }
        }
        chain.push(config);
        Ok(())
    }

    /// Nothing if no file gives the member the task, and `Some(None)` if one takes it away.
    fn task(&self, member: NodeId, name: &str, chain: &[&Config]) -> Option<Option<Task>> {
        let id = self.id(member);
        let in_root = self.root.task(&format!("{id}#{name}")).or_else(|| self.root.task(name).filter(|_| id != ROOT));
        let mut found = in_root.map(|task| Some(Task::default().extended_by(task)));
        for own in chain.iter().filter_map(|config| config.task(name)) {
            let inherited = found.flatten().filter(|_| !own.is_fresh).unwrap_or_default();
            found = Some((!own.is_removed).then(|| inherited.extended_by(own)));
        }
        found
    }

    /// Turborepo refuses a task that needs an unknown one only when it is run, so that must not refuse the others.
    fn keys(&self, task: &Task, names: &[&str], problems: &mut Vec<Problem>) -> Keys {
        let mut keys = Keys::new(task, self.root);
        let mut is_known = |item: &Item| {
            let written = item.text.strip_prefix('^').unwrap_or(&item.text);
            let (member, name) = written.split_once('#').map_or((None, written), |(member, name)| (Some(member), name));
            let is_member = |member| written == item.text && self.members.draft.nodes.find(member).is_some();
            let is_known = names.contains(&name) && member.is_none_or(is_member);
            if !is_known {
                let message = format!("there is no task {}, so nothing waits for it", quote(&item.text));
                problems.push(warning(message, item.place, "define it under `tasks`, or remove it here"));
            }
            is_known
        };
        keys.needs.retain(&mut is_known);
        keys.with.retain(&mut is_known);
        keys
    }

    fn write(&self, problems: &mut Vec<Problem>) -> Step<Tree<'static>> {
        let names = self.names();
        let shared_task = |name| self.root.task(name).map(|task| Task::default().extended_by(task));
        let shared: Vec<Option<(Place, Keys)>> = (names.iter())
            .map(|name| shared_task(name).map(|task| (task.place, self.keys(&task, &names, problems))))
            .collect();
        for (name, task) in &self.root.tasks {
            if let Some((member, _)) = name.split_once('#')
                && self.members.draft.nodes.find(member).is_none()
            {
                let message = format!("the workspace has no package {}", quote(member));
                problems.push(warning(message, task.place, "write a package's name before the `#`"));
            }
        }
        let mut has_script: Set<&str> = Set::default();
        let mut exceptions = Vec::new();
        for member in self.members.draft.nodes.all() {
            let mut chain = Vec::new();
            self.chain(member, 0, &mut chain)?;
            let mut tasks = Vec::new();
            for &name in &names {
                let Some(task) = self.task(member, name, &chain) else { continue };
                let script = self.members.package(member).and_then(|package| package.script(name));
                has_script.extend(script.map(|_| name));
                let place = task.as_ref().map_or(0, |task| task.place);
                tasks.push(Resolved { name, place, keys: task.map(|task| self.keys(&task, &names, problems)), script });
            }
            overlaps::settle(&mut tasks, self.id(member), self.disowned, problems);
            for task in tasks {
                let usual = names.iter().position(|&name| name == task.name).and_then(|at| shared[at].as_ref());
                if self.id(member) == ROOT || task.keys.as_ref() != usual.map(|usual| &usual.1) {
                    exceptions.push((member, task));
                }
            }
        }

        let mut out = Writer::default();
        out.map(0, |out| {
            out.key("defaults", 0).map(0, |out| keys::write_defaults(self.root, out));
            out.key("tasks", 0).map(0, |out| {
                for (&name, shared) in names.iter().zip(&shared) {
                    if let Some((place, keys)) = shared {
                        self.write_task(name, name, Some(keys), has_script.contains(name), *place, out);
                    }
                }
                for (member, task) in &exceptions {
                    let key = format!("{}#{}", self.id(*member), task.name);
                    self.write_task(&key, task.name, task.keys.as_ref(), task.script.is_some(), task.place, out);
                }
            });
        });
        out.finish()
    }

    fn write_task(&self, key: &str, name: &str, keys: Option<&Keys>, has_script: bool, place: Place, out: &mut Writer) {
        out.key(key, place).map(place, |out| match keys {
            None => out.key("members", place).list(place, |_| {}),
            Some(keys) => {
                out.key("script", place).text(name, place);
                if has_script || self.dialect == Dialect::Turbo {
                    keys.write(self.root, place, out);
                } else {
                    // It makes no node. To select it is to select what it needs, as in Turborepo.
                    let with = [&keys.with[..], &keys.needs].concat();
                    Keys { with, ..keys.clone() }.write(self.root, place, out);
                }
            }
        });
    }
}
