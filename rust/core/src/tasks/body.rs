//! The keys of the node that one task makes in one member.

use super::needs::Needs;
use super::table::{Entry, Slot, Table, one_or_many};
use super::{Command, Dialect, Script};
use crate::language::paths::{self, AUTO};
use crate::language::template::escape;
use crate::plumbing::table::Rows;
use crate::source::{Kind, Place, Value, Writer};
use crate::structure::condensed::Nearest;
use crate::structure::members::MemberFolders;
use crate::structure::nodes::NodeId;

pub(super) struct Bodies<'b> {
    table: &'b Table<'b, 'b>,
    defaults: Option<Value<'b>>,
    folders: MemberFolders,
    /// By folder: those that the members there use directly.
    direct: Rows,
    /// Looks through the folders that have no node, since no `member` key says what those use.
    nearest: Nearest,
}

/// A path from the root, for one that starts at a member's folder, or with `//` at the root.
fn from_root(folder: &str, written: &str) -> String {
    let path = written.strip_prefix('!').unwrap_or(written);
    let mark = &written[..written.len() - path.len()];
    match path.strip_prefix("//") {
        Some("") => [mark, "."].concat(),
        Some(path) => [mark, path].concat(),
        // The resolver refuses these as they are.
        None if path.is_empty() || path.starts_with(['/', '~']) => written.into(),
        None if folder.is_empty() => written.into(),
        None => [mark, &escape(folder), "/", path].concat(),
    }
}

impl<'b> Bodies<'b> {
    pub fn new(table: &'b Table<'b, 'b>, defaults: Option<Value<'b>>) -> Self {
        let mut folders = MemberFolders::default();
        let members = || table.members.all().filter(|&member| table.details(member).folder.is_some());
        let mut pairs = Vec::new();
        for member in members() {
            let details = table.details(member);
            let own = folders.add(table.folder(member).into());
            let needed = table.members.needs.row(member).iter().flat_map(|&other| &table.details(other).folder);
            let others = details.may_need.iter().map(|(folder, _)| folder).chain(&details.also_reads);
            pairs.extend(needed.chain(others).map(|folder| (own, folders.add(folder.clone()))));
        }
        // A folder inside another is no part of that one's files, and may still be read from there.
        for (inner, path) in (0..).zip(&folders.paths).filter(|(_, path)| !path.is_empty()) {
            let above = path.rsplit_once('/').map_or("", |(above, _)| above);
            pairs.extend(folders.around(above).map(|outer| (outer, inner)));
        }
        let count = folders.paths.len();
        let mut has_node = vec![false; count];
        for slot in table.present() {
            let folder = folders.find(table.folder(table.member(slot)).as_bytes());
            has_node[folder.expect("it was added") as usize] = true;
        }
        let passed_on = Rows::grouped(count, pairs.iter().copied().filter(|pair| !has_node[pair.0 as usize]));
        let nearest = Nearest::new(&passed_on, vec![true; count]);
        Self { table, defaults, folders, direct: Rows::grouped(count, pairs.into_iter()), nearest }
    }

    /// Writes the node's id and its keys.
    pub fn write(&mut self, slot: Slot, needs: &mut Needs, out: &mut Writer) {
        let table = self.table;
        let cell = &table.cells[slot as usize];
        let Entry { key, body } = cell.entry.expect("a task that is present has an entry");
        let place = key.place();
        let member = table.member(slot);
        let folder = table.folder(member);
        let pattern_start = paths::escape(folder);
        let task = Task { table, member, body, place, defaults: self.defaults, script: cell.script.as_ref() };
        out.key(&table.id(slot), place).map(place, |out| {
            for (key, value) in body.entries() {
                match key.text() {
                    "script" | "members" | "alongside" | "cwd" | "env" | "inputs" | "ignores" | "reads_env" => {}
                    "needs" => needs.write(value, Some(member), out.key("needs", key.place())),
                    "outputs" | "reports" => out.key(key.text(), key.place()).list(value.place(), |out| {
                        one_or_many(value).for_each(|path| write_path(&pattern_start, path, out));
                    }),
                    _ => out.copy_entry((key, value)),
                }
            }
            match body.get("cwd") {
                Some(cwd) => write_path(folder, cwd, out.key("cwd", place)),
                None => out.key("cwd", place).text(&escape(if folder.is_empty() { "." } else { folder }), place),
            }
            self.write_member(&task, out);
            if task.script.is_some() || body.get("run").or(body.get("call")).is_some() {
                task.write_command(out);
            }
            if table.workspace.dialect == Dialect::Each {
                out.key("tags", place).texts(table.details(member).tags.iter().map(|tag| escape(tag)), place);
            }
        });
    }

    fn write_member(&mut self, task: &Task, out: &mut Writer) {
        let place = task.place;
        let folder = self.table.folder(task.member);
        let own = self.folders.find(folder.as_bytes()).expect("it was added");
        let mut uses = Vec::new();
        for &used in self.direct.row(own) {
            uses.extend(self.nearest.from(used).iter().filter(|&&used| used != own));
        }
        let uses = uses.into_iter().map(|used: u32| self.folders.paths[used as usize].as_str());
        out.key("member", place).map(place, |out| {
            out.key("folder", place).text(&escape(folder), place);
            out.key("uses", place).texts(uses.map(|used| escape(if used.is_empty() { "." } else { used })), place);
            out.key("files", place).flag(task.has_member_files(), place);
        });
    }
}

fn write_path(folder: &str, path: Value, out: &mut Writer) {
    if path.is_scalar() && path.kind() != Kind::Null {
        out.text(&from_root(folder, path.text()), path.place());
    } else {
        out.copy(path);
    }
}

/// One task in one member.
struct Task<'a> {
    table: &'a Table<'a, 'a>,
    member: NodeId,
    body: Value<'a>,
    place: Place,
    defaults: Option<Value<'a>>,
    script: Option<&'a Script>,
}

impl<'a> Task<'a> {
    /// Whether its `inputs` only add to the member's files, or leave some out.
    fn has_member_files(&self) -> bool {
        let mut inputs = self.body.get("inputs").into_iter().flat_map(one_or_many).map(Value::text);
        let is_inside = |path: &str| !path.starts_with(['!', '/']) && !path.starts_with("../");
        inputs.clone().any(|path| path == AUTO) || !inputs.any(is_inside)
    }

    /// Writes a list that the task gives, or else `defaults`, after some `more` items.
    fn write_list(&self, key: &str, more: &[&str], are_paths: bool, out: &mut Writer) {
        let own = self.body.get(key);
        let given = own.or_else(|| self.defaults?.get(key));
        if given.is_none() && more.is_empty() {
            return;
        }
        let folder = paths::escape(self.table.folder(self.member));
        out.key(key, self.place).list(given.map_or(self.place, Value::place), |out| {
            more.iter().for_each(|item| out.text(&escape(item), self.place));
            for item in given.into_iter().flat_map(one_or_many) {
                let is_path = are_paths && own.is_some() && !item.is(AUTO);
                if is_path { write_path(&folder, item, out) } else { out.copy(item) }
            }
        });
    }

    /// Writes what a node that does work has: its command, its variables, and what its result depends on.
    fn write_command(&self, out: &mut Writer) {
        let place = self.body.get("script").map_or(self.place, Value::place);
        match self.script.map(|script| &script.command) {
            Some(Command::Shell(text)) => out.key("run", place).text(&escape(text), place),
            Some(Command::Arguments(words)) => {
                out.key("run", place).texts(words.iter().map(|word| escape(word)), place)
            }
            None => {}
        }
        self.write_env(out);
        self.write_list("reads_env", self.script.map_or(&[], |script| &script.reads_env), false, out);

        let details = self.table.details(self.member);
        let mut inputs = vec![AUTO];
        inputs.extend(details.stray_sources.iter().map(String::as_str).filter(|path| paths::clean(path).is_some()));
        // The manifest says how the script is run, and its package is built.
        let manifest = paths::escape(&from_root(self.table.folder(self.member), "package.json"));
        if self.script.is_some() && !self.has_member_files() {
            inputs.push(&manifest);
        }
        // As for any node, `cache: false` with `inputs` says that those decide what it does.
        let is_off = self.body.get("cache").is_some_and(|cache| cache.kind() == Kind::Bool && !cache.is_true());
        if !is_off || self.body.get("inputs").is_some() {
            self.write_list("inputs", &inputs, true, out);
        }

        let slice = self.table.workspace.manifests.slice(self.member);
        let covered: Vec<&str> = slice.iter().flat_map(|slice| &slice.files).map(String::as_str).collect();
        self.write_list("ignores", &covered, true, out);
        if let Some(slice) = slice.filter(|slice| !slice.digest.is_empty()) {
            out.key("lockfile", self.place).text(&slice.digest, self.place);
        }
    }

    fn write_env(&self, out: &mut Writer) {
        let own = self.body.get("env");
        let out = out.key("env", self.place);
        if let Some(wrong) = own.filter(|own| !matches!(own.kind(), Kind::Map | Kind::Null)) {
            return out.copy(wrong);
        }
        let name = escape(self.table.members.id(self.member));
        let of_script = self.script.iter().flat_map(|script| &script.env).map(|(name, value)| (&**name, &**value));
        out.map(own.map_or(self.place, Value::place), |out| {
            for (name, value) in [("EDGEWISE_MEMBER", &*name)].into_iter().chain(of_script) {
                if own.is_none_or(|own| own.get(name).is_none()) {
                    out.key(name, self.place).text(value, self.place);
                }
            }
            own.into_iter().flat_map(Value::entries).for_each(|entry| out.copy_entry(entry));
        });
    }
}
