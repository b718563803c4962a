//! Which member has which task, and by which entry of `tasks`.

use super::{Dialect, ROOT, Script, Workspace};
use crate::findings::{Code, Problem, Severity, Suggester, quote};
use crate::imported::{Details, Imported};
use crate::plumbing::limits;
use crate::plumbing::table::{Map, Set};
use crate::source::{Kind, Value};
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::select;

/// One task of one member, whether or not the member has it.
pub(super) type Slot = u32;

/// An entry of `tasks`.
#[derive(Clone, Copy)]
pub(super) struct Entry<'t> {
    pub key: Value<'t>,
    pub body: Value<'t>,
}

#[derive(Clone, Default)]
pub(super) struct Cell<'t> {
    /// The entry that applies, even if the member lacks the task.
    pub entry: Option<Entry<'t>>,
    /// The entry's `members` takes the member in, though that may lack the script.
    pub is_chosen: bool,
    pub is_present: bool,
    pub script: Option<Script>,
}

pub(super) struct Table<'t, 'w> {
    pub workspace: &'w Workspace<'w>,
    pub members: &'w Nodes,
    imported: &'w Imported,
    pub names: Vec<&'t str>,
    numbers: Map<&'t str, u32>,
    /// By slot.
    pub cells: Vec<Cell<'t>>,
    pub entries: Vec<Entry<'t>>,
    /// The ids under `nodes`.
    pub node_ids: Set<&'t str>,
}

/// The member, if it is given, and the task.
pub(super) fn split(name: &str) -> (Option<&str>, &str) {
    name.split_once('#').map_or((None, name), |(member, task)| (Some(member), task))
}

/// One value, or each item of a list.
pub(super) fn one_or_many(value: Value<'_>) -> impl Iterator<Item = Value<'_>> + Clone {
    value.items().chain((!matches!(value.kind(), Kind::List | Kind::Null)).then_some(value))
}

fn invalid(value: Value, message: impl Into<String>, help: impl Into<String>) -> Problem {
    Problem::new(Code::InvalidValue, message).at(value.place()).help(help)
}

impl<'t, 'w> Table<'t, 'w> {
    pub fn read(
        document: Value<'t>,
        workspace: &'w Workspace<'w>,
        problems: &mut Vec<Problem>,
    ) -> Result<Self, Box<Problem>> {
        let mut table = Self {
            workspace,
            members: &workspace.members.nodes,
            imported: workspace.members.imported.as_deref().expect("members are an imported graph"),
            names: Vec::new(),
            numbers: Map::default(),
            cells: Vec::new(),
            entries: Vec::new(),
            node_ids: document.get("nodes").into_iter().flat_map(Value::entries).map(|(id, _)| id.text()).collect(),
        };
        document.report_repeated_keys(problems);
        let Some(tasks) = document.get("tasks") else { return Ok(table) };
        if !matches!(tasks.kind(), Kind::Map | Kind::Null) {
            let message = format!("`tasks` takes a mapping of names to tasks, not {}", tasks.describe());
            return Err(Box::new(invalid(tasks, message, "write it as `tasks: {build: {script: build}}`")));
        }
        tasks.report_repeated_keys(problems);
        for (key, body) in tasks.entries() {
            match check(key, body) {
                Some(problem) => problems.push(problem),
                None => table.entries.push(Entry { key, body }),
            }
            body.report_repeated_keys(problems);
            let (_, name) = split(key.text());
            table.numbers.entry(name).or_insert_with(|| {
                table.names.push(name);
                table.names.len() as u32 - 1
            });
        }
        let slots = table.names.len() as u64 * table.members.len() as u64;
        if slots > limits::NODES {
            let message = format!("the tasks and members make more than {} nodes", limits::NODES);
            return Err(Box::new(Problem::new(Code::LimitExceeded, message).at(tasks.place()).help("use fewer tasks")));
        }
        table.cells.resize(slots as usize, Cell::default());
        // An entry for one member comes last, and so replaces the task for all.
        let (own, shared): (Vec<Entry>, _) = table.entries.iter().partition(|entry| entry.key.text().contains('#'));
        for entry in shared.into_iter().chain(own) {
            table.apply(entry, problems);
        }
        Ok(table)
    }

    fn apply(&mut self, entry: Entry<'t>, problems: &mut Vec<Problem>) {
        let (member, name) = split(entry.key.text());
        let task = self.numbers[name];
        let members: Vec<NodeId> = match member {
            Some(member) => self.member_named(member, entry.key, problems).into_iter().collect(),
            None => self.members.all().filter(|&member| self.members.id(member) != ROOT).collect(),
        };
        let chosen = entry.body.get("members").map(|selectors| self.chosen(selectors, problems));
        let script_name = entry.body.get("script");
        let mut is_used = false;
        for &member in &members {
            let script = script_name.and_then(|name| self.workspace.manifests.script(member, name.text()));
            let is_chosen =
                self.details(member).folder.is_some() && chosen.as_ref().is_none_or(|chosen| chosen.contains(&member));
            let is_present = is_chosen && script.is_some() == script_name.is_some();
            is_used |= script.is_some();
            let slot = self.slot(member, task);
            self.cells[slot as usize] = Cell { entry: Some(entry), is_chosen, is_present, script };
        }
        if let Some(name) = script_name.filter(|_| !is_used && !members.is_empty())
            && self.workspace.dialect == Dialect::Own
            && entry.body.get("alongside").is_none()
        {
            let owner = member.map_or("no member has a".into(), |member| format!("{} has no", quote(member)));
            let message = format!("{owner} script {}, so this task makes no node", quote(name.text()));
            let problem = invalid(name, message, "name an entry of `scripts` in package.json, or use `run`");
            problems.push(Problem { severity: Severity::Warning, ..problem });
        }
    }

    fn member_named(&self, name: &str, key: Value, problems: &mut Vec<Problem>) -> Option<NodeId> {
        let found = self.members.find(name);
        if found.is_none() {
            let help = match Suggester::new(&self.members.ids).closest(name) {
                Some(close) => format!("did you mean {}?", quote(close)),
                None => "write a package's name before the `#`, or `//` for the root".into(),
            };
            let problem = Problem::new(Code::UnknownNode, format!("the workspace has no member {}", quote(name)));
            let severity = if self.workspace.dialect == Dialect::Own { Severity::Error } else { Severity::Warning };
            problems.push(Problem { severity, ..problem.at(key.place()).help(help) });
        }
        found
    }

    /// The members that the selectors match, less those that one with a leading `!` matches.
    fn chosen(&self, selectors: Value, problems: &mut Vec<Problem>) -> Set<NodeId> {
        let mut chosen = Set::default();
        let mut written = one_or_many(selectors).peekable();
        if written.peek().is_some() && written.all(|selector| selector.text().starts_with('!')) {
            chosen.extend(self.members.all());
        }
        let mut left_out = Set::default();
        for selector in one_or_many(selectors) {
            let excluded = selector.text().strip_prefix('!');
            match select::members_matching(self.members, excluded.unwrap_or(selector.text())) {
                Ok(members) if excluded.is_some() => left_out.extend(members),
                Ok(members) => chosen.extend(members),
                Err(problem) => problems.push(problem.at(selector.place())),
            }
        }
        chosen.retain(|member| !left_out.contains(member));
        chosen
    }

    pub fn task(&self, name: &str) -> Option<u32> {
        self.numbers.get(name).copied()
    }

    pub fn slot(&self, member: NodeId, task: u32) -> Slot {
        task * self.members.len() as u32 + member
    }

    pub fn member(&self, slot: Slot) -> NodeId {
        slot % self.members.len() as u32
    }

    pub fn task_of(&self, slot: Slot) -> u32 {
        slot / self.members.len() as u32
    }

    pub fn name(&self, slot: Slot) -> &'t str {
        self.names[self.task_of(slot) as usize]
    }

    pub fn id(&self, slot: Slot) -> String {
        let member = self.members.id(self.member(slot));
        if self.workspace.dialect == Dialect::Each { member.into() } else { [member, "#", self.name(slot)].concat() }
    }

    pub fn details(&self, member: NodeId) -> &'w Details {
        self.imported.details(member)
    }

    pub fn folder(&self, member: NodeId) -> &'w str {
        self.details(member).folder.as_deref().unwrap_or_default()
    }

    /// The slots that become nodes.
    pub fn present(&self) -> impl Iterator<Item = Slot> {
        (0..).zip(&self.cells).filter(|(_, cell)| cell.is_present).map(|(slot, _)| slot)
    }
}

/// What keeps an entry from being a task. The resolver checks the keys that nodes have too.
fn check(key: Value, body: Value) -> Option<Problem> {
    let (_, name) = split(key.text());
    if name.is_empty() || name.starts_with('^') {
        let message = format!("{} can't be the name of a task", quote(key.text()));
        return Some(invalid(key, message, "write `TASK` or `MEMBER#TASK`"));
    }
    if !matches!(body.kind(), Kind::Map | Kind::Null) {
        let message = format!("a task takes a mapping of keys, not {}", body.describe());
        return Some(invalid(body, message, "write it as `{script: NAME}` or `{run: COMMAND}`"));
    }
    if let Some((key, _)) = body.entries().find(|(key, _)| matches!(key.text(), "use" | "member" | "lockfile")) {
        let message = format!("{} means nothing in a task", quote(key.text()));
        let help = if key.is("member") { "did you mean `members`?" } else { "give it on a node under `nodes`" };
        return Some(Problem::new(Code::UnknownField, message).at(key.place()).help(help));
    }
    let script = body.get("script")?;
    if body.get("run").or(body.get("call")).is_some() {
        return Some(invalid(script, "a task has one of `script`, `run` and `call`", "make it two tasks"));
    }
    script.text().is_empty().then(|| {
        let message = format!("`script` takes the name of a script, not {}", script.describe());
        invalid(script, message, "write it as `script: build`")
    })
}
