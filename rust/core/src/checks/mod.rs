//! Checks that need the whole graph.

mod branches;
mod contracts;
pub(crate) mod outputs;
mod references;

pub(crate) use references::{Mention, Mentioned};

use crate::findings::{Code, Problem, quote};
use crate::language::schema::Field;
use crate::plumbing::parallel;
use crate::source::Place;
use crate::structure::nodes::{NodeId, Nodes};
use crate::structure::{cycles, select};

/// Where a node's keys were written.
pub(crate) trait Locate: Sync {
    /// The place of one item of a key, or of the nearest thing to it.
    fn place(&self, node: NodeId, field: Field, item: &str) -> Place;
    /// Adds the instances that a member of a subgraph belongs to.
    fn with_uses(&self, node: NodeId, problem: Problem) -> Problem;
    /// Whether the node only stands for an instance or a matrix.
    fn is_made_up(&self, node: NodeId) -> bool;
    /// Whether the id may belong to an instance or a matrix that could not be written out.
    fn is_broken(&self, id: &str) -> bool;
}

pub(crate) struct Subject<'a> {
    pub nodes: &'a Nodes,
    /// Short if there is a cycle.
    pub order: &'a [NodeId],
    pub edge_places: &'a [Place],
    pub locate: &'a dyn Locate,
    /// See [`doubtful`].
    pub doubtful: &'a [bool],
}

impl Subject<'_> {
    fn is_acyclic(&self) -> bool {
        self.order.len() == self.nodes.len()
    }

    /// Whether every path to the node is known.
    fn is_certain(&self, node: NodeId) -> bool {
        self.doubtful.get(node as usize) != Some(&true)
    }
}

/// Marks the nodes to which a path may be missing only because of a fault that is already
/// reported: those on or after a cycle, or a node that may have lost an edge. Empty if there are none.
pub(crate) fn doubtful(nodes: &Nodes, order: &[NodeId], problems: &[Problem]) -> Vec<bool> {
    if problems.is_empty() && order.len() == nodes.len() {
        return Vec::new();
    }
    let mut marks = vec![true; nodes.len()];
    order.iter().for_each(|&node| marks[node as usize] = false);
    let may_cost_edges = |problem: &&Problem| !matches!(problem.code, Code::ShellReference | Code::PathOutsideRoot);
    let faulty =
        problems.iter().filter(may_cost_edges).flat_map(|problem| &problem.nodes).filter_map(|id| nodes.find(id));
    nodes.dependents().reachable(faulty.chain(select::marked(&marks)))
}

pub(crate) fn all(subject: &Subject, mentions: &[Mention], file_name: Option<&str>) -> Vec<Problem> {
    let size = if subject.nodes.any_has(Field::Outputs) { subject.nodes.len() } else { 0 };
    let (contracts, others) = parallel::join(
        size,
        || contracts::check(subject, file_name),
        || [cycles(subject), references::check(subject, mentions), branches::check(subject)].concat(),
    );
    [contracts, others].concat()
}

fn cycles(subject: &Subject) -> Vec<Problem> {
    if subject.is_acyclic() {
        return Vec::new();
    }
    let nodes = subject.nodes;
    let report =
        |component: Vec<NodeId>| subject.locate.with_uses(component[0], cycle(nodes, subject.edge_places, &component));
    cycles::components(&nodes.needs).into_iter().map(report).collect()
}

/// The finding for one cyclic component.
pub fn cycle(nodes: &Nodes, edge_places: &[Place], component: &[NodeId]) -> Problem {
    const SHOWN: usize = 10;
    let cycle = cycles::shortest_cycle(nodes.dependents(), component);
    // The cycle runs from dependency to dependent, and people read it the other way.
    let needed = cycle.iter().rev().copied();
    let steps: Vec<(NodeId, NodeId)> =
        cycle[..1].iter().copied().chain(needed.clone()).zip(needed).take(SHOWN).collect();
    let names: Vec<String> = steps.iter().map(|step| quote(nodes.id(step.1))).collect();
    let first = quote(nodes.id(cycle[0]));
    let message = match cycle.len() {
        1 => format!("{first} needs itself"),
        2..=SHOWN => format!("{first} needs {}", names.join(", which needs ")),
        length => format!("{first} needs {}, and so on around a cycle of {length} nodes", names.join(", which needs ")),
    };
    let help = match component.len() {
        1 => "remove the edge".into(),
        size if size == cycle.len() => {
            "remove one of these edges, or move what the nodes share into a node of its own".into()
        }
        size => format!("remove one of these edges; {size} nodes are tangled here, and `edgewise cycles` lists them"),
    };
    let place = |&(dependent, dependency): &(NodeId, NodeId)| {
        nodes.edge(dependency, dependent).map_or(0, |edge| edge_places[edge])
    };
    let problem = Problem::new(Code::Cycle, message)
        .at(place(&steps[0]))
        .about(cycle.iter().map(|&node| nodes.id(node)))
        .help(help);
    steps[1..].iter().take(4).fold(problem, |problem, step| {
        problem.see(place(step), format!("{} needs {}", quote(nodes.id(step.0)), quote(nodes.id(step.1))))
    })
}
