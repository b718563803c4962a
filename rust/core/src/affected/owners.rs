//! Which nodes a changed file belongs to.

use std::borrow::Cow;

use super::{FileId, Reason, Search};
use crate::definition::Definition;
use crate::imported::{Family, Imported};
use crate::nodes::NodeId;
use crate::paths;
use crate::schema::Field;
use crate::source::Kind;
use crate::table::Map;

/// The answer for a pattern that has more candidates than this is remembered: many nodes may share it.
const FEW: usize = 8;

/// A file belongs to the innermost member around it. Returns a file on which every node depends.
pub(super) fn imported(search: &mut Search, imported: &Imported, is_compared: &[bool]) -> Option<FileId> {
    let (mut owners, mut readers) = (Map::<&str, Vec<NodeId>>::default(), Map::<&str, Vec<NodeId>>::default());
    let mut strays = Vec::new();
    for (node, folder) in imported.members() {
        strays.extend(imported.details(node).stray_sources.iter().map(|pattern| (node, pattern)));
        owners.entry(folder).or_default().push(node);
        imported.details(node).also_reads.iter().for_each(|folder| readers.entry(folder).or_default().push(node));
    }
    let (files, mut shared) = (search.found.files.clone(), None);
    for (file, path) in (0..).zip(files.iter()).filter(|&(file, _)| !is_compared[file as usize]) {
        let around =
            || [path].into_iter().chain(paths::ancestors(path)).chain((!path.starts_with("../")).then_some(""));
        let (mut nodes, mut is_owned) = (Vec::new(), false);
        for (node, _) in strays.iter().filter(|(_, pattern)| paths::matches_glob(pattern, path.as_bytes())) {
            nodes.push(*node);
            is_owned = true;
        }
        for folder in around() {
            if let Some(more) = readers.get_mut(folder) {
                nodes.append(more);
                is_owned |= !folder.is_empty();
            }
        }
        if let Some(innermost) = around().find(|folder| owners.contains_key(folder)) {
            let is_own = !innermost.is_empty()
                || imported.origin.root_sources.iter().any(|source| paths::is_within(path, source));
            // A member at the root may read any file that is nobody's, but so may the others.
            if is_own || !is_owned || imported.origin.family == Family::Dump {
                // A folder's nodes are marked by its first file, so its list is emptied.
                nodes.extend(owners.get_mut(innermost).map(std::mem::take).unwrap_or_default());
            }
            is_owned |= is_own;
        }
        // In a ninja graph, a source file is a node.
        if let Some(node) =
            search.nodes.find(path).filter(|_| imported.origin.family == Family::Dump && owners.is_empty())
        {
            nodes.push(node);
            is_owned = true;
        }
        nodes.into_iter().for_each(|node| search.mark(node, Reason::File(file)));
        // Tools also look for their settings in the folders around the root.
        let around_root = path.trim_start_matches("../");
        let is_shared = |pattern: &String| paths::matches(pattern, path) || paths::matches(pattern, around_root);
        let is_lockfile = |pattern: &String| paths::matches(pattern, path);
        if imported.origin.shared_files.iter().any(is_shared) || imported.origin.lockfiles.iter().any(is_lockfile) {
            (shared, is_owned) = (shared.or(Some(file)), true);
        }
        search.is_owned[file as usize] |= is_owned;
    }
    shared
}

/// A file belongs to the nodes that declare it, or whose `cwd` holds it if they declare no inputs.
///
/// Returns the nodes that may read more than they declare, each with whether that is only Python modules.
pub(super) fn declared(search: &mut Search) -> Vec<(NodeId, bool)> {
    let nodes = search.nodes;
    let (mut guesses, mut known) = (Vec::new(), Map::default());
    let (mut patterns, mut exclusions) = (Vec::new(), Vec::new());
    for node in nodes.all() {
        let definition = nodes.definition(node);
        let folder = definition.text(Field::Cwd).unwrap_or_default();
        for pattern in definition.texts(Field::Inputs) {
            match pattern.strip_prefix('!') {
                Some(exclusion) => exclusions.push(clean(exclusion.to_owned().into())),
                None => patterns.push(clean(pattern)),
            }
        }
        let mut first = patterns.drain(..).filter_map(|pattern| claim(search, pattern, &exclusions, &mut known)).min();
        exclusions.clear();
        patterns.extend(definition.texts(Field::Outputs).map(clean));
        patterns.extend(program(definition, &folder).map(Cow::Owned));
        let is_undeclared = !definition.has(Field::Inputs);
        match clean(folder) {
            folder if is_undeclared && !folder.is_empty() => patterns.push(literal(&folder).into()),
            _ if is_undeclared && !definition.is_barrier() => guesses.push((node, false)),
            _ => {}
        }
        guesses.extend(definition.has(Field::Call).then_some((node, true)));
        first = patterns.drain(..).filter_map(|pattern| claim(search, pattern, &[], &mut known)).chain(first).min();
        definition.texts(Field::Reports).for_each(|report| _ = claim(search, clean(report), &[], &mut known));
        if let Some(file) = first {
            search.mark(node, Reason::File(file));
        }
    }
    guesses
}

type Known<'n> = Map<(Cow<'n, str>, Vec<Cow<'n, str>>), Option<FileId>>;

/// Marks the files that a pattern takes in as owned, and returns the first.
fn claim<'n>(
    search: &mut Search,
    pattern: Cow<'n, str>,
    exclusions: &[Cow<'n, str>],
    known: &mut Known<'n>,
) -> Option<FileId> {
    let Search { found, is_owned, .. } = search;
    let candidates = found.files.starting_with(paths::literal_start(&pattern));
    let mut sweep = |pattern: &str| {
        let is_taken = |&file: &FileId| {
            let path = found.files.get(file);
            !path.starts_with("../")
                && paths::matches(pattern, path)
                && !exclusions.iter().any(|exclusion| paths::matches(exclusion, path))
        };
        candidates.clone().filter(is_taken).inspect(|&file| is_owned[file as usize] = true).min()
    };
    if candidates.len() <= FEW {
        return sweep(&pattern);
    }
    *known.entry((pattern, exclusions.to_vec())).or_insert_with_key(|key| sweep(&key.0))
}

fn clean(pattern: Cow<'_, str>) -> Cow<'_, str> {
    match paths::clean(&pattern) {
        Some(Cow::Owned(cleaned)) => cleaned.into(),
        _ => pattern,
    }
}

/// A pattern for one path and all that is inside it, whatever characters it holds.
fn literal(path: &str) -> String {
    if !paths::is_glob(path) {
        return path.into();
    }
    paths::escape(path) + "{,/**}"
}

/// The script that a command starts, which its result depends on whether it is an input or not.
fn program(definition: Definition, folder: &str) -> Option<String> {
    // Most commands start a program from `PATH`, and their first word shows it with no parsing.
    definition.json(Field::Run)?.split([' ', ',']).next().filter(|word| word.contains('/'))?;
    let tree = definition.tree(Field::Run)?;
    let command = tree.root();
    let word = if command.kind() == Kind::List {
        command.items().next()?.text()
    } else {
        command.text().split_whitespace().next()?
    };
    let path = Some(word).filter(|word| !word.starts_with('/')).map(|word| format!("./{folder}/{word}"))?;
    paths::clean(&path).filter(|path| !path.is_empty()).map(|path| literal(&path))
}
