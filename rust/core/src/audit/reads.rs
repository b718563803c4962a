//! Who reads whose files and values, from declarations alone.

use std::borrow::Cow;

use crate::checks::outputs::Outputs;
use crate::imported::Crossing;
use crate::nodes::{NodeId, Nodes};
use crate::paths;
use crate::schema::Field;
use crate::source::Value;
use crate::table::Map;
use crate::template::{self, Piece, Subject};

/// One input pattern or one node's value. Every reader needs every writer but itself.
pub(crate) struct Read {
    /// [`VALUE`], or the name of [`Crossing::Output`].
    pub kind: &'static str,
    /// Sorted and distinct, each with what it provides.
    pub writers: Vec<(NodeId, String)>,
    /// Sorted and distinct.
    pub readers: Vec<NodeId>,
}

pub(crate) const VALUE: &str = "value";

impl Read {
    pub fn provided_by(&self, node: NodeId) -> Option<&str> {
        Some(&self.writers[self.writers.binary_search_by_key(&node, |writer| writer.0).ok()?].1)
    }

    fn add_reader(&mut self, node: NodeId) {
        if self.readers.last() != Some(&node) {
            self.readers.push(node);
        }
    }
}

pub(crate) fn all(nodes: &Nodes) -> Vec<Read> {
    let mut reads = files(nodes);
    reads.retain(|read| !read.writers.is_empty());
    reads.append(&mut values(nodes));
    reads
}

/// A node's clean input patterns, and those that it excludes.
fn inputs(nodes: &Nodes, node: NodeId) -> (Vec<Cow<'static, str>>, Vec<Cow<'static, str>>) {
    let (mut inputs, mut exclusions) = (Vec::new(), Vec::new());
    for pattern in nodes.definition(node).texts(Field::Inputs) {
        let (list, pattern) =
            pattern.strip_prefix('!').map_or((&mut inputs, &*pattern), |rest| (&mut exclusions, rest));
        list.push(paths::clean(pattern).unwrap_or_default().into_owned().into());
    }
    (inputs, exclusions)
}

fn files(nodes: &Nodes) -> Vec<Read> {
    let outputs = Outputs::new(nodes, &[Field::Outputs]);
    let (mut reads, mut known) = (Vec::new(), Map::default());
    for reader in nodes.having(Field::Inputs).filter(|_| !outputs.owners.is_empty()) {
        let (inputs, exclusions) = inputs(nodes, reader);
        for input in inputs {
            let patterns: Vec<_> = [input].into_iter().chain(exclusions.iter().cloned()).collect();
            let number = *known.entry(patterns).or_insert_with_key(|patterns| {
                let writer = |output| (outputs.owners[output as usize], outputs.paths.get(output).to_owned());
                let mut writers: Vec<_> = outputs.read_by(patterns).into_iter().map(writer).collect();
                writers.sort_by_key(|writer| writer.0);
                writers.dedup_by_key(|writer| writer.0);
                reads.push(Read { kind: Crossing::Output.name(), writers, readers: Vec::new() });
                reads.len() - 1
            });
            reads[number].add_reader(reader);
        }
    }
    reads
}

fn values(nodes: &Nodes) -> Vec<Read> {
    let (mut reads, mut known) = (Vec::new(), Map::default());
    for reader in nodes.all() {
        let definition = nodes.definition(reader);
        for (field, json) in definition.fields() {
            let may_refer = field != Field::Meta && str::from_utf8(json).is_ok_and(template::is_template);
            let Some(tree) = may_refer.then(|| definition.tree(field)).flatten() else { continue };
            each_referenced(tree.root(), &mut |id| {
                let Some(writer) = nodes.find(id) else { return };
                let number = *known.entry(writer).or_insert_with(|| {
                    let writers = vec![(writer, format!("nodes.{id}.value"))];
                    reads.push(Read { kind: VALUE, writers, readers: Vec::new() });
                    reads.len() - 1
                });
                reads[number].add_reader(reader);
            });
        }
    }
    reads
}

/// The depth of values is limited when they are parsed.
fn each_referenced(value: Value, visit: &mut impl FnMut(&str)) {
    for piece in template::pieces(value.text()).flatten() {
        if let Piece::Reference(reference) = piece
            && let Subject::Node(id) = reference.subject
        {
            visit(&id);
        }
    }
    value.items().chain(value.entries().map(|entry| entry.1)).for_each(|inner| each_referenced(inner, visit));
}

/// An output that one of the reader's globs could take in, though only the disk can tell.
pub(crate) fn possible(nodes: &Nodes, writer: NodeId, reader: NodeId) -> Option<String> {
    let (inputs, exclusions) = inputs(nodes, reader);
    nodes.definition(writer).texts(Field::Outputs).find_map(|output| {
        let output = paths::clean(&output)?;
        let input = inputs.iter().find(|input| may_overlap(input, &output))?;
        let is_excluded = exclusions
            .iter()
            .any(|exclusion| paths::matches(exclusion.strip_suffix("/**").unwrap_or(exclusion), &output));
        (!is_excluded).then(|| format!("{output}, which {input} may match"))
    })
}

fn may_overlap(input: &str, output: &str) -> bool {
    let ends_agree = |first: &str, second: &str| {
        let (first, second) = (paths::literal_end(first), paths::literal_end(second));
        first.ends_with(second) || second.ends_with(first)
    };
    // A name with an extension is taken for a file, and any other may be a folder.
    let name = output.rsplit('/').next().unwrap_or(output);
    let is_file = name.rfind('.').is_some_and(|dot| dot > 0);
    if is_file && paths::is_glob(input) && !ends_agree(input, output) {
        return false;
    }
    for (wanted, made) in input.split('/').zip(output.split('/')) {
        let agree = match (paths::is_glob(wanted), paths::is_glob(made)) {
            _ if [wanted, made].iter().any(|part| part.contains("**") || part.contains('{')) => return true,
            (false, false) => wanted == made,
            (true, false) => paths::matches_glob(wanted, made.as_bytes()),
            (false, true) => paths::matches_glob(made, wanted.as_bytes()),
            (true, true) => {
                let (first, second) = (paths::literal_start(wanted), paths::literal_start(made));
                first.starts_with(second) || second.starts_with(first)
            }
        };
        if !agree {
            return false;
        }
    }
    true
}
