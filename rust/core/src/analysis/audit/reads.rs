//! Who reads whose files and values.

use crate::checks::outputs::Outputs;
use crate::imported::Crossing;
use crate::language::paths::{self, Input, Inputs, Pattern};
use crate::language::schema::Field;
use crate::language::shell;
use crate::language::template::{self, Piece};
use crate::plumbing::table::{Map, Set};
use crate::source::Value;
use crate::structure::nodes::{NodeId, Nodes};

/// One input pattern, one output that commands name, or one node's value. Every reader needs every writer but itself.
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

/// `observed` has the reads that attempts were seen to make.
pub(crate) fn all(nodes: &Nodes, mut observed: Vec<Read>) -> Vec<Read> {
    let outputs = Outputs::new(nodes, &[Field::Outputs]);
    let mut reads = files(nodes, &outputs);
    reads.append(&mut named(nodes, &outputs, &observed));
    reads.retain(|read| !read.writers.is_empty());
    reads.append(&mut values(nodes));
    reads.append(&mut observed);
    reads
}

fn files(nodes: &Nodes, outputs: &Outputs) -> Vec<Read> {
    let mut reads = Vec::new();
    let mut known = Map::default();
    for reader in nodes.having(Field::Inputs).filter(|_| !outputs.owners.is_empty()) {
        for input in Inputs::new(nodes.definition(reader)).iter() {
            let patterns: Vec<Pattern> = input.patterns().cloned().collect();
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

/// The outputs that commands start, hand to an interpreter or name, unless an attempt was seen to read from that node.
fn named(nodes: &Nodes, outputs: &Outputs, observed: &[Read]) -> Vec<Read> {
    let mut seen = Set::default();
    for read in observed {
        for (writer, _) in &read.writers {
            seen.extend(read.readers.iter().map(|&reader| (*writer, reader)));
        }
    }
    let mut reads = Vec::new();
    let mut known = Map::default();
    let has_needs = |node: &NodeId| !nodes.needs.span(*node).is_empty();
    for reader in nodes.having(Field::Run).filter(|_| !outputs.owners.is_empty()).filter(has_needs) {
        let uses = shell::uses(nodes.definition(reader), shell::Host::default());
        let programs = uses.programs.iter().filter_map(|program| program.path.as_ref());
        let paths = programs.chain(&uses.scripts).chain(&uses.files);
        for output in paths.flat_map(|path| outputs.around(path).chain(outputs.matching(path))) {
            let writer = outputs.owners[output as usize];
            if writer == reader || seen.contains(&(writer, reader)) {
                continue;
            }
            let number = *known.entry(output).or_insert_with(|| {
                let writers = vec![(writer, outputs.paths.get(output).to_owned())];
                reads.push(Read { kind: Crossing::Output.name(), writers, readers: Vec::new() });
                reads.len() - 1
            });
            reads[number].add_reader(reader);
        }
    }
    reads
}

fn values(nodes: &Nodes) -> Vec<Read> {
    let mut reads = Vec::new();
    let mut known = Map::default();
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
        if let Piece::Reference(reference) = piece {
            reference.subject.ids().iter().for_each(|id| visit(id));
        }
    }
    value.items().chain(value.entries().map(|entry| entry.1)).for_each(|inner| each_referenced(inner, visit));
}

/// An output that one of the reader's globs could take in, though only the disk can tell.
pub(crate) fn possible(nodes: &Nodes, writer: NodeId, reader: NodeId) -> Option<String> {
    let inputs = Inputs::new(nodes.definition(reader));
    paths::patterns(nodes.definition(writer), Field::Outputs).filter(|output| !output.excludes).find_map(|output| {
        let input = inputs.iter().find(|&input| may_read(input, &output))?;
        Some(format!("{}, which {} may match", output.text, input.pattern.text))
    })
}

fn may_read(input: Input, output: &Pattern) -> bool {
    // A name with an extension is taken for a file, and any other may be a folder.
    let is_file = |pattern: &Pattern| paths::bytes::name(pattern.bytes()).iter().skip(1).any(|&byte| byte == b'.');
    let ends = [input.pattern, output].map(|pattern| paths::literal_end(&pattern.text));
    let ends_differ = !ends[0].ends_with(ends[1]) && !ends[1].ends_with(ends[0]);
    if is_file(output) && !output.is_glob && input.pattern.is_glob {
        return input.takes(output.bytes());
    }
    if is_file(output) && is_file(input.pattern) && input.pattern.is_glob && ends_differ {
        return false;
    }
    input.pattern.may_overlap(output) && !input.exclusions().any(|exclusion| exclusion.reaches(&output.text))
}
