//! The violations that are accepted for now: one edge a line, sorted, so that branches merge.
//!
//! A line is the graph's path, what the edge is charged with, the dependent and the dependency, with
//! tabs between them. No id holds a tab. A warning that is about no edge has its node and its names there.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use super::{Link, Revision, Subject, warnings};
use crate::findings::{self, Code, Finding, Problem, quote};
use crate::settings::{Level, Levels};
use crate::source::{self, Place, Sources};
use crate::structure::nodes::Nodes;

const TITLE: &str = "# edgewise baseline, version ";
const VERSION: &str = "1";
const LEGEND: &str = "# graph, accepted violation, node, what it needs (with tabs between them)";
const WARNING: &str = "warning: ";
const NO_LINE: u32 = u32::MAX;

#[derive(Clone, Copy)]
pub enum Charge<'a> {
    Code(Code),
    Rule(&'a str),
    Contract(&'a str),
    /// Apart from `Code`, so that an accepted warning excuses no error.
    Warning(Code),
}

impl Charge<'_> {
    fn code(self) -> Code {
        match self {
            Self::Code(code) | Self::Warning(code) => code,
            Self::Rule(_) | Self::Contract(_) => Code::ForbiddenEdge,
        }
    }

    /// How its lines for one graph start.
    fn prefix(self, graph: &str) -> String {
        match self {
            Self::Code(code) => format!("{graph}\t{}\t", code.name()),
            Self::Rule(name) => format!("{graph}\trule: {name}\t"),
            Self::Contract(name) => format!("{graph}\tcontract: {name}\t"),
            Self::Warning(code) => format!("{graph}\t{WARNING}{}\t", code.name()),
        }
    }
}

#[derive(Debug, Default)]
pub struct Baseline {
    text: Arc<String>,
    sources: Sources,
    /// Sorted by their text, and distinct.
    lines: Vec<Range<Place>>,
}

impl Baseline {
    pub fn read(name: &str, bytes: Vec<u8>) -> Result<Baseline, Vec<Finding>> {
        let (text, damage) = source::decode(bytes);
        let mut baseline = Baseline { text: Arc::new(text), ..Baseline::default() };
        baseline.sources.add(name, baseline.text.clone());
        match damage.map_or_else(|| lines(&baseline.text), |problem| Err(Box::new(problem))) {
            Ok(lines) => Ok(Baseline { lines, ..baseline }),
            Err(problem) => Err(findings::settle(vec![*problem], &baseline.sources)),
        }
    }

    fn line(&self, number: usize) -> &str {
        slice(&self.text, &self.lines[number])
    }

    /// The graph, the charge, the dependent and the dependency.
    fn columns(&self, number: usize) -> [&str; 4] {
        let mut columns = self.line(number).split('\t');
        std::array::from_fn(|_| columns.next().unwrap_or_default())
    }

    fn starting_with(&self, prefix: &str) -> Range<usize> {
        let first = self.lines.partition_point(|line| slice(&self.text, line) < prefix);
        first..first + self.lines[first..].partition_point(|line| slice(&self.text, line).starts_with(prefix))
    }
}

fn slice<'t>(text: &'t str, line: &Range<Place>) -> &'t str {
    &text[line.start as usize..line.end as usize]
}

fn lines(text: &str) -> Result<Vec<Range<Place>>, Box<Problem>> {
    let mut lines = Vec::new();
    for line in text.split(['\n', '\r']).map(|line| line.trim_end_matches('\t')).filter(|line| !line.trim().is_empty())
    {
        let start = (line.as_ptr().addr() - text.as_ptr().addr()) as Place;
        let refuse =
            |message: &str, help: &str| Err(Box::new(Problem::new(Code::Syntax, message).at(start).help(help)));
        if line.bytes().filter(|&byte| byte == b'\t').count() == 3 {
            lines.push(start..start + line.len() as Place);
        } else if line.strip_prefix(TITLE).is_some_and(|version| version.trim() != VERSION) {
            return refuse("this release reads version 1 of the baseline", "upgrade Edgewise");
        } else if line.starts_with("<<<<<<<") {
            return refuse(
                "the baseline holds a merge conflict",
                "keep the lines of both sides, then run `edgewise baseline --prune`",
            );
        } else if !line.starts_with('#') {
            return refuse(
                "a line of a baseline has four columns, with tabs between them",
                "restore the tabs, or delete the file and run `edgewise baseline`",
            );
        }
    }
    // A merge that kept both sides may have left lines out of order, or twice.
    lines.sort_by_key(|line| slice(text, line));
    lines.dedup_by_key(|line| slice(text, line));
    Ok(lines)
}

/// Which lines of a baseline were needed, and which it lacks.
pub struct Ledger<'a> {
    baseline: &'a Baseline,
    levels: &'a Levels,
    is_used: Vec<bool>,
    /// The lines that it lacks, each ended. Nothing if new violations are not accepted.
    additions: Option<String>,
}

/// The part of a ledger for one charge against one graph.
pub struct Excuses<'l> {
    nodes: &'l Nodes,
    prefix: String,
    /// Each edge's line. Empty if none has one.
    by_edge: Vec<u32>,
    is_used: &'l mut [bool],
    additions: Option<&'l mut String>,
}

impl Excuses<'_> {
    pub fn are_none(&self) -> bool {
        self.by_edge.is_empty() && self.additions.is_none()
    }

    /// Whether the violation is accepted.
    pub fn cover(&mut self, link: Link) -> bool {
        let edge = || self.nodes.edge(link.dependency, link.dependent);
        let line = (!self.by_edge.is_empty()).then(edge).flatten().map_or(NO_LINE, |edge| self.by_edge[edge]);
        if line != NO_LINE {
            self.is_used[line as usize] = true;
        } else if let Some(additions) = &mut self.additions {
            let dependent = self.nodes.ids.get(link.dependent);
            let dependency = self.nodes.ids.get(link.dependency);
            additions.extend([&self.prefix, dependent, "\t", dependency, "\n"]);
        }
        line != NO_LINE || self.additions.is_some()
    }
}

impl<'a> Ledger<'a> {
    pub fn new(baseline: &'a Baseline, levels: &'a Levels, accepts_new: bool) -> Self {
        Self { baseline, levels, is_used: vec![false; baseline.lines.len()], additions: accepts_new.then(String::new) }
    }

    pub fn excuses<'l>(&'l mut self, subject: Subject<'l>, charge: Charge) -> Excuses<'l> {
        let nodes = &*subject.draft.nodes;
        let prefix = charge.prefix(subject.name);
        let lines = self.baseline.starting_with(&prefix);
        let mut by_edge = vec![NO_LINE; if lines.is_empty() { 0 } else { nodes.needs.items.len() }];
        let mut ids = Vec::new();
        let mut found = Vec::new();
        for first in lines.clone().step_by(1024) {
            let batch = first..lines.end.min(first + 1024);
            ids.clear();
            ids.extend(batch.clone().flat_map(|line| self.baseline.line(line)[prefix.len()..].split('\t')));
            nodes.index.find_all(&nodes.ids, &ids, &mut found);
            // An editor may have changed an id's composition, or left spaces after it.
            let node = |at: usize| {
                Some(found[at]).filter(|&node| (node as usize) < nodes.len()).or_else(|| nodes.find(ids[at].trim_end()))
            };
            for (at, line) in batch.enumerate() {
                if let Some(edge) = node(2 * at + 1).zip(node(2 * at)).and_then(|(from, to)| nodes.edge(from, to)) {
                    by_edge[edge] = line as u32;
                }
            }
        }
        let is_reported = self.is_reported(subject, charge);
        let additions = self.additions.as_mut().filter(|_| is_reported);
        Excuses { nodes, prefix, by_edge, is_used: &mut self.is_used, additions }
    }

    /// Whether a violation that is no edge is accepted.
    pub fn cover(&mut self, subject: Subject, charge: Charge, node: &str, names: &str) -> bool {
        let wanted = format!("{}{node}\t{names}", charge.prefix(subject.name));
        let mut candidates = self.baseline.starting_with(&wanted);
        if let Some(line) = candidates.find(|&line| self.baseline.line(line).trim_end() == wanted) {
            self.is_used[line] = true;
            return true;
        }
        let is_reported = self.is_reported(subject, charge);
        let Some(additions) = self.additions.as_mut().filter(|_| is_reported) else { return false };
        additions.extend([&wanted, "\n"]);
        true
    }

    /// What is turned off needs no new lines.
    fn is_reported(&self, subject: Subject, charge: Charge) -> bool {
        self.levels.of(charge.code()) != Some(Level::Off) || warnings::stays_error(subject, charge.code())
    }

    pub fn accepted(&self) -> usize {
        self.is_used.iter().filter(|&&is_used| is_used).count()
    }

    /// The lines that nothing needed, of the graphs for which `can_judge` holds.
    fn stale(&self, can_judge: impl Fn(&str) -> bool) -> Vec<usize> {
        let mut verdicts = BTreeMap::new();
        let is_stale = |&line: &usize| {
            let graph = self.baseline.columns(line)[0];
            *verdicts.entry(graph).or_insert_with(|| can_judge(graph))
        };
        (0..self.is_used.len()).filter(|&line| !self.is_used[line]).filter(is_stale).collect()
    }

    /// One finding for each graph and charge, since mending one cycle frees many edges.
    pub fn stale_findings(&self, can_judge: impl Fn(&str) -> bool) -> Vec<Finding> {
        let baseline = self.baseline;
        let report = |lines: &[usize]| {
            let [_, charge, dependent, dependency] = baseline.columns(lines[0]);
            let is_edge =
                dependency != "-" && charge.strip_prefix(WARNING).is_none_or(|code| code == Code::Cycle.name());
            let first = if is_edge {
                format!("the edge by which {} needed {}", quote(dependent), quote(dependency))
            } else {
                "this line".into()
            };
            let message = match lines.len() - 1 {
                0 => format!("{first} no longer counts under {}", quote(charge)),
                more => format!("{first}, and {more} more, no longer count under {}", quote(charge)),
            };
            Problem::new(Code::StaleBaseline, message)
                .at(baseline.lines[lines[0]].start)
                .about([dependency, dependent].into_iter().filter(|_| is_edge))
                .help("run `edgewise baseline --prune`, so that what was fixed can't come back")
        };
        let stale = self.stale(can_judge);
        let groups = stale.chunk_by(|&one, &other| baseline.columns(one)[..2] == baseline.columns(other)[..2]);
        findings::settle(groups.map(report).collect(), &baseline.sources)
    }

    pub fn revise(self, can_judge: impl Fn(&str) -> bool) -> Revision {
        let stale = self.stale(can_judge);
        let kept = (0..self.is_used.len()).filter(|line| stale.binary_search(line).is_err());
        let mut lines: Vec<&str> = kept.map(|line| self.baseline.line(line)).collect();
        let kept = lines.len();
        lines.extend(self.additions.iter().flat_map(|additions| additions.lines()));
        lines.sort();
        lines.dedup();
        let mut text = format!("{TITLE}{VERSION}\n{LEGEND}\n");
        text.extend(lines.iter().flat_map(|&line| [line, "\n"]));
        Revision { text, kept, added: lines.len() - kept, removed: stale.len() }
    }
}
