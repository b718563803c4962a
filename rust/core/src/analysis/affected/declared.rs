//! Which nodes of a graph file a changed file belongs to.
//!
//! Whatever is in a node's cache key belongs to it, even if the settings ignore that file.

use super::search::Search;
use super::{Changes, FileId, Readers, Reason, commands, tasks};
use crate::language::definition::Definition;
use crate::language::paths::{self, Input, Inputs, Pattern};
use crate::language::schema::Field;
use crate::plumbing::table::Map;
use crate::structure::nodes::NodeId;

/// The answer for a pattern that has more candidates than this is remembered: many nodes may share it.
const FEW: usize = 8;

/// What a node may read, although it does not own it.
#[derive(Clone, Copy)]
pub(super) enum Guess {
    /// Even a file that no node owns.
    AnyChange,
    AnyFile,
    AnyModule,
    File(FileId),
}

#[derive(PartialEq, Eq, Hash)]
enum Claim {
    Keyed,
    UnlessIgnored,
}

/// The first file that was taken, by a pattern and then its exclusions.
type Known<'n> = Map<(Claim, Vec<Pattern<'n>>), Option<FileId>>;

pub fn called_module(definition: Definition) -> Option<String> {
    let call = definition.text(Field::Call).filter(|call| !call.contains('<'))?;
    call.split(':').next().map(String::from)
}

/// Marks each node that owns a changed file, and returns those that may read more than they own.
pub(super) fn claim(search: &mut Search, changes: &Changes) -> Vec<(NodeId, Guess)> {
    let nodes = search.nodes;
    let mut guesses = Vec::new();
    let mut known = Known::default();
    let mut by_module = Map::default();
    for (module, files) in &changes.imports {
        by_module.insert(module, files.iter().filter_map(|path| claim_file(search, path)).min());
    }
    let deleted_module = changes.deleted_modules.iter().find_map(|path| search.found.find(path));
    let mut commands = commands::named_files(nodes, &search.found, changes).into_iter().peekable();
    let members = tasks::Members::claim(search);
    for node in nodes.all() {
        let definition = nodes.definition(node);
        let mut first = None;
        let mut note = |file: Option<FileId>| first = first.into_iter().chain(file).min();
        let mut possible = None;

        let inputs = Inputs::new(definition);
        let is_untouched = inputs.is_auto() && changes.readers.untouched.contains(&node);
        if let Some((own, other)) = members.changed_files(node, &inputs, &search.found) {
            note(own);
            possible = other;
        }
        for input in inputs.iter() {
            note(claim_input(search, input, &mut known));
            possible = possible.or_else(|| changed_folder(search, |folder| input.may_take_inside(folder)));
        }
        for output in paths::patterns(definition, Field::Outputs).filter(|output| !output.excludes) {
            note(claim_unless_ignored(search, output, &mut known));
        }
        for report in paths::patterns(definition, Field::Reports) {
            claim_unless_ignored(search, report, &mut known);
        }
        if definition.has(Field::Call) {
            note(called_module(definition).and_then(|module| *by_module.get(&module)?));
            possible = possible.or(deleted_module);
            guesses.extend((!is_untouched).then_some((node, Guess::AnyModule)));
        }
        if let Some((_, named)) = commands.next_if(|(owner, _)| *owner == node) {
            let files = &search.found.files;
            let is_kept = |&file: &FileId| {
                !inputs.exclusions().iter().any(|exclusion| exclusion.matches(files.get(file).as_bytes()))
            };
            for file in named.files.into_iter().filter(is_kept).chain(named.started) {
                search.found.states[file as usize].is_owned = true;
                note(Some(file));
            }
            possible = possible.or(named.program).or_else(|| named.folders.into_iter().flatten().find(is_kept));
        }
        let is_task = definition.has(Field::Member);
        if inputs.is_auto() && !is_task && !is_untouched {
            guesses.push((node, Guess::AnyChange));
        }
        if !definition.has(Field::Inputs) && !is_task {
            let cwd = definition.text(Field::Cwd).unwrap_or_default();
            match paths::clean(&cwd).filter(|folder| !folder.is_empty()) {
                Some(folder) => note(claim_unless_ignored(search, literal(folder.into_owned()), &mut known)),
                None if definition.is_barrier() => {}
                None => guesses.push((node, Guess::AnyFile)),
            }
        }
        if let Some(file) = first {
            search.mark(node, Reason::File(file));
        }
        guesses.extend(possible.filter(|_| !is_untouched).map(|file| (node, Guess::File(file))));
    }
    guesses
}

/// Marks the nodes that were seen to use a changed file. Their results depend on it, whatever the settings ignore.
///
/// Returns the first file that would have had no owner otherwise.
pub(super) fn claim_observed(search: &mut Search, readers: &Readers) -> Option<FileId> {
    let found = &search.found;
    let is_unowned = |&file: &FileId| {
        let state = found.states[file as usize];
        !state.is_owned && !state.is_ignored && !state.is_implied
    };
    let first_undeclared = readers.owned.iter().filter_map(|path| found.find(path)).filter(is_unowned).min();
    for path in &readers.owned {
        claim_file(search, path);
    }
    for (node, path) in &readers.first_files {
        if let Some(file) = search.found.find(path) {
            search.mark(*node, Reason::File(file));
        }
    }
    search.hidden_readers.clone_from(&readers.by_hidden_producer);
    first_undeclared
}

/// Marks the nodes that may read a changed file. Here a file counts only if some node owns it, and it is not ignored.
pub(super) fn take_guesses(search: &mut Search, guesses: Vec<(NodeId, Guess)>) {
    let found = &search.found;
    let counts = |&file: &FileId| {
        let state = found.states[file as usize];
        state.is_owned && !state.is_ignored && !state.is_compared
    };
    let counted = || (0..found.states.len() as FileId).filter(counts);
    let any = counted().next();
    let is_heeded = |&file: &FileId| {
        let state = found.states[file as usize];
        !state.is_ignored && !state.is_compared
    };
    let any_change = any.or_else(|| found.counted().find(is_heeded));
    let module = counted().find(|&file| found.files.get(file).ends_with(".py"));
    for (node, guess) in guesses {
        let file = match guess {
            Guess::AnyChange => any_change,
            Guess::AnyFile => any,
            Guess::AnyModule => module,
            Guess::File(file) => Some(file),
        };
        if let Some(file) = file {
            search.mark(node, Reason::Possible(file));
        }
    }
}

/// A pattern for one path and all that is inside it, whatever characters it holds.
fn literal(path: String) -> Pattern<'static> {
    Pattern { text: path.into(), is_glob: false, excludes: false }
}

fn changed_folder(search: &Search, is_entered: impl Fn(&[u8]) -> bool) -> Option<FileId> {
    let found = &search.found;
    search.folders.iter().copied().find(|&file| found.is_inside(file) && is_entered(found.files.get(file).as_bytes()))
}

fn claim_file(search: &mut Search, path: &str) -> Option<FileId> {
    let file = search.found.find(path)?;
    search.found.states[file as usize].is_owned = true;
    Some(file)
}

fn claim_input<'n>(search: &mut Search, input: Input<'_, 'n>, known: &mut Known<'n>) -> Option<FileId> {
    let key = || (Claim::Keyed, [input.pattern].into_iter().chain(input.exclusions()).cloned().collect());
    claim_all(search, input.pattern, known, key, |path, _| input.takes(path))
}

fn claim_unless_ignored<'n>(search: &mut Search, pattern: Pattern<'n>, known: &mut Known<'n>) -> Option<FileId> {
    let key = || (Claim::UnlessIgnored, vec![pattern.clone()]);
    claim_all(search, &pattern, known, key, |path, is_ignored| !is_ignored && pattern.owns(path))
}

/// Marks the files that a pattern takes as owned, and returns the first.
///
/// `is_taken` gets a path, and whether the settings ignore it. `key` names that test among those that are known.
fn claim_all<'n>(
    search: &mut Search,
    pattern: &Pattern,
    known: &mut Known<'n>,
    key: impl FnOnce() -> (Claim, Vec<Pattern<'n>>),
    is_taken: impl Fn(&[u8], bool) -> bool,
) -> Option<FileId> {
    let found = &mut search.found;
    let candidates = found.files.starting_with(paths::literal_start(&pattern.text));
    let mut sweep = || {
        let mut first = None;
        for file in candidates.clone() {
            let is_ignored = found.states[file as usize].is_ignored;
            if found.is_inside(file) && is_taken(found.files.get(file).as_bytes(), is_ignored) {
                found.states[file as usize].is_owned = true;
                first = first.or(Some(file));
            }
        }
        first
    };
    if candidates.len() <= FEW { sweep() } else { *known.entry(key()).or_insert_with(sweep) }
}
