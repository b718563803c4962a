//! `inputs` and `outputs` against each other and against the edges, from declarations alone.

use std::hash::BuildHasher;

use super::Subject;
use super::outputs::{OutputId, Outputs};
use crate::findings::{Code, Problem, quote};
use crate::language::paths::{self, Inputs, Pattern};
use crate::language::schema::Field;
use crate::plumbing::parallel::{self, NODE_GRAIN};
use crate::plumbing::table::{Map, Set};
use crate::source::Place;
use crate::structure::nodes::NodeId;
use crate::structure::{order, reach};

/// An input that reaches more outputs than this is checked as a whole, not pair by pair.
const FEW: usize = 16;

pub(super) fn check(subject: &Subject, file_name: Option<&str>) -> Vec<Problem> {
    let nodes = subject.nodes;
    let has_reports = nodes.any_has(Field::Reports);
    if !nodes.any_has(Field::Outputs) && !has_reports {
        return Vec::new();
    }
    let of = |fields| Contracts { subject, outputs: Outputs::new(nodes, fields) };
    // A report has one owner, as an output has. But it is no result, so reading it needs no edge.
    let written = of(if has_reports { &[Field::Outputs, Field::Reports] } else { &[Field::Outputs] });
    let mut problems = parallel::map(parallel::split(written.outputs.owners.len(), NODE_GRAIN), |range| {
        range.filter_map(|output| written.conflict(output as OutputId, file_name)).collect::<Vec<_>>()
    })
    .concat();
    if nodes.any_has(Field::Inputs) {
        if has_reports { of(&[Field::Outputs]) } else { written }.check_inputs(&mut problems);
    }
    problems
}

struct Contracts<'a> {
    subject: &'a Subject<'a>,
    outputs: Outputs,
}

/// What the inputs of some nodes reach.
#[derive(Default)]
struct Reads<'n> {
    few: Vec<(NodeId, OutputId)>,
    /// The readers of each input that reaches many outputs, by the input and its exclusions.
    many: Map<Vec<Pattern<'n>>, Vec<NodeId>>,
    problems: Vec<Problem>,
}

impl<'a> Contracts<'a> {
    fn place(&self, output: OutputId) -> Place {
        let owner = self.outputs.owners[output as usize];
        let path = self.outputs.paths.get(output);
        let written = |field| {
            let mut texts = self.subject.nodes.definition(owner).texts(field);
            Some((field, texts.find(|text| paths::clean(text).unwrap_or_default() == path)?))
        };
        let (field, text) =
            written(Field::Outputs).or_else(|| written(Field::Reports)).unwrap_or((Field::Outputs, "".into()));
        self.subject.locate.place(owner, field, &text)
    }

    fn output_problem(&self, output: OutputId, message: String, help: &str) -> Problem {
        let owner = self.outputs.owners[output as usize];
        let locate = self.subject.locate;
        let problem = Problem::new(Code::OutputConflict, message).at(self.place(output));
        locate.with_uses(owner, problem.about([self.subject.nodes.id(owner)]).help(help))
    }

    fn conflict(&self, output: OutputId, file_name: Option<&str>) -> Option<Problem> {
        let outputs = &self.outputs;
        let nodes = self.subject.nodes;
        let path = outputs.paths.get(output);
        let owner = outputs.owners[output as usize];
        let pattern = Pattern::from_clean(path);
        let covered = if matches!(path, "" | "*" | "**" | "**/*") {
            Some("the whole root")
        } else if file_name.is_some_and(|name| pattern.owns(name.as_bytes())) {
            Some("the graph file")
        } else if pattern.owns(b"edgewise.config.toml") {
            Some("the settings file")
        } else if [".git", ".edgewise"].iter().any(|folder| paths::is_within(path, folder)) {
            Some("the state of git or of Edgewise")
        } else {
            None
        };
        if let Some(covered) = covered {
            let message = format!(
                "the output {} of {} covers {covered}",
                quote(if path.is_empty() { "." } else { path }),
                quote(nodes.id(owner))
            );
            return Some(self.output_problem(
                output,
                message,
                "a node owns its outputs, and starts without them: name just the files that it makes",
            ));
        }
        let same = output.checked_sub(1).filter(|&before| outputs.paths.get(before) == path);
        let folder =
            if pattern.is_glob { paths::literal_prefix(path) } else { paths::ancestors(path).next().unwrap_or("") };
        let globs = outputs.matching(path).filter(|&other| other < output || outputs.paths.get(other) != path);
        let other = same
            .into_iter()
            .chain(outputs.around(folder))
            .chain(globs)
            .filter(|&other| outputs.owners[other as usize] != owner && !outputs.paths.get(other).is_empty())
            .find(|&other| !self.is_left_out(path, outputs.owners[other as usize]))?;
        let other_path = outputs.paths.get(other);
        let other_owner = outputs.owners[other as usize];
        let name = quote(nodes.id(owner));
        let other_name = quote(nodes.id(other_owner));
        let message = if other_path == path {
            format!("{other_name} and {name} both write {}", quote(path))
        } else {
            format!("{name} writes {}, which is part of {} that {other_name} writes", quote(path), quote(other_path))
        };
        if self.place(output) == self.place(other) {
            let help = "put a matrix value or a parameter into the path, so that each node has its own";
            return Some(self.output_problem(output, message, help).about([nodes.id(other_owner)]));
        }
        let problem = self.output_problem(output, message, "give each node a path of its own");
        Some(problem.see(self.place(other), "the other output").about([nodes.id(other_owner)]))
    }

    /// Whether a `!` among a node's outputs covers a path.
    fn is_left_out(&self, path: &str, node: NodeId) -> bool {
        let mut outputs = paths::patterns(self.subject.nodes.definition(node), Field::Outputs);
        outputs.any(|output| output.excludes && output.reaches(path))
    }

    fn check_inputs(&self, problems: &mut Vec<Problem>) {
        let nodes = self.subject.nodes;
        let mut all = Reads::default();
        for mut part in parallel::map(parallel::split(nodes.len(), NODE_GRAIN), |range| self.reads(range)) {
            all.few.append(&mut part.few);
            part.many
                .into_iter()
                .for_each(|(input, mut readers)| all.many.entry(input).or_default().append(&mut readers));
            problems.append(&mut part.problems);
        }
        all.few.retain(|read| self.subject.is_certain(read.0));
        all.many.values_mut().for_each(|readers| readers.retain(|&reader| self.subject.is_certain(reader)));
        let pairs: Vec<_> =
            all.few.iter().map(|&(reader, output)| (self.outputs.owners[output as usize], reader)).collect();
        let answers = reach::correctness_paths(nodes, self.subject.order, &pairs);
        let mut missing: Vec<(NodeId, OutputId)> =
            all.few.into_iter().zip(answers).filter(|(_, has_path)| !has_path).map(|(read, _)| read).collect();
        if !all.many.is_empty() {
            let positions = order::positions(self.subject.order, nodes.len());
            all.many
                .into_iter()
                .for_each(|(input, readers)| self.check_wide_input(&input, readers, &positions, &mut missing));
        }
        missing.sort_unstable_by_key(|&(reader, output)| (reader, self.outputs.owners[output as usize], output));
        missing.dedup_by_key(|(reader, output)| (*reader, self.outputs.owners[*output as usize]));
        problems.extend(missing.into_iter().map(|(reader, output)| self.missing_edge(reader, output)));
    }

    fn reads(&self, range: std::ops::Range<usize>) -> Reads<'a> {
        let nodes = self.subject.nodes;
        let mut reads = Reads::default();
        let mut known: Map<Vec<Pattern>, Vec<OutputId>> = Map::default();
        let mut patterns = Vec::new();
        let mut seen = Set::default();
        for reader in range.start as NodeId..range.end as NodeId {
            for input in Inputs::new(nodes.definition(reader)).iter() {
                let is_glob = input.pattern.is_glob;
                patterns.clear();
                patterns.extend(input.patterns().cloned());
                if let Some(readers) = reads.many.get_mut(&patterns) {
                    readers.push(reader);
                    continue;
                }
                let reached = known.get(&patterns).cloned().unwrap_or_else(|| self.outputs.read_by(&patterns));
                if reached.len() > FEW {
                    reads.many.insert(patterns.clone(), vec![reader]);
                    continue;
                }
                for &output in &reached {
                    let path = self.outputs.paths.get(output);
                    if self.is_left_out(&input.pattern.text, self.outputs.owners[output as usize]) {
                        continue;
                    }
                    if self.outputs.owners[output as usize] != reader {
                        reads.few.push((reader, output));
                    } else if Pattern::from_clean(path).contains(&input.pattern.text) {
                        let message = format!(
                            "the output {} of {} covers its own input {}",
                            quote(path),
                            quote(nodes.id(reader)),
                            quote(&input.pattern.text)
                        );
                        reads.problems.push(self.output_problem(
                            output,
                            message,
                            "a node starts without its outputs, so write the result elsewhere; leave a file that it edits in place out of `outputs`",
                        ));
                    }
                }
                // Most globs are one node's own, and not worth a copy.
                if is_glob && !seen.insert(known.hasher().hash_one(&patterns)) && !known.contains_key(&patterns) {
                    known.insert(patterns.clone(), reached);
                }
            }
        }
        reads
    }

    /// Finds, for each reader of one input, the first of its many writers that the reader lacks.
    fn check_wide_input(
        &self,
        patterns: &[Pattern],
        mut readers: Vec<NodeId>,
        positions: &[u32],
        missing: &mut Vec<(NodeId, OutputId)>,
    ) {
        let nodes = self.subject.nodes;
        let reached = self.outputs.read_by(patterns);
        let owner = |output: OutputId| self.outputs.owners[output as usize];
        let writers: Set<NodeId> = reached.iter().map(|&output| owner(output)).collect();
        let earliest = writers.iter().map(|&writer| positions[writer as usize]).min().unwrap_or(0);
        let latest = reached.iter().copied().max_by_key(|&output| positions[owner(output) as usize]).unwrap_or(0);
        // Nodes that every writer leads to, and nodes already found to fall short of that.
        let mut covered = Set::default();
        let mut tried = Set::default();
        let upstream = |start: NodeId, covered: &Set<NodeId>| {
            let mut seen = Set::from_iter([start]);
            let mut stack = vec![start];
            let mut lacking = writers.len();
            while let Some(node) = stack.pop() {
                lacking -= usize::from(writers.contains(&node));
                if lacking == 0 || covered.contains(&node) {
                    return None;
                }
                stack.extend(
                    nodes
                        .correctness_parents(node)
                        .filter(|&parent| positions[parent as usize] >= earliest && seen.insert(parent)),
                );
            }
            reached.iter().copied().find(|&output| !seen.contains(&owner(output)))
        };
        readers.sort_unstable_by_key(|&reader| positions[reader as usize]);
        let mut failures = 0;
        for reader in readers {
            if positions[reader as usize] < positions[owner(latest) as usize] {
                missing.push((reader, latest));
                continue;
            }
            // Readers mostly share one node that gathers the writers. It is walked once.
            let gatherer = nodes
                .correctness_parents(reader)
                .filter(|&parent| positions[parent as usize] >= positions[owner(latest) as usize])
                .find(|&parent| {
                    covered.contains(&parent)
                        || tried.insert(parent) && tried.len() <= FEW && upstream(parent, &covered).is_none()
                });
            covered.extend(gatherer);
            // Each failure costs a whole walk. The first few show the cause, and refuse the graph.
            match if gatherer.is_some() || failures > FEW { None } else { upstream(reader, &covered) } {
                Some(output) => {
                    missing.push((reader, output));
                    failures += 1;
                }
                None => drop(covered.insert(reader)),
            }
        }
    }

    fn missing_edge(&self, reader: NodeId, output: OutputId) -> Problem {
        let nodes = self.subject.nodes;
        let locate = self.subject.locate;
        let writer = self.outputs.owners[output as usize];
        let path = self.outputs.paths.get(output);
        let is_inside = |input: &Pattern| Pattern::from_clean(path).contains(&input.text);
        let reaches = |input: Pattern| !input.excludes && (input.reaches(path) || is_inside(&input));
        let mut inputs = nodes.definition(reader).texts(Field::Inputs);
        let input = inputs.find(|input| reaches(Pattern::new(&**input))).unwrap_or_default();
        let reader_name = quote(nodes.id(reader));
        let writer_name = quote(nodes.id(writer));
        let help = match (nodes.edge(writer, reader), nodes.edge(reader, writer)) {
            (Some(_), _) => format!(
                "the edge from {writer_name} is a cost gate, which a profile may race or relax: make it a correctness edge"
            ),
            (_, Some(_)) => format!(
                "{writer_name} runs later; if {reader_name} does not read the path, add {} to its `inputs`",
                quote(&format!("!{path}"))
            ),
            _ if is_inside(&Pattern::new(&*input)) => {
                format!("add {writer_name} to the `needs` of {reader_name}")
            }
            _ => format!(
                "add {writer_name} to the `needs` of {reader_name}; if it does not read the path, add {} to its `inputs`",
                quote(&format!("!{path}"))
            ),
        };
        let problem = Problem::new(
            Code::MissingEdge,
            format!(
                "{reader_name} reads {}, which {writer_name} writes, but has no path of correctness edges to it",
                quote(path)
            ),
        );
        let problem = problem.at(locate.place(reader, Field::Inputs, &input)).see(self.place(output), "written here");
        locate.with_uses(reader, problem.about([nodes.id(reader), nodes.id(writer)]).help(help))
    }
}
