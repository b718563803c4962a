//! The entries of `subgraphs`, and the check that none uses itself.

use std::sync::Arc;

use super::params::{self, Declared};
use super::reader::Reader;
use crate::findings::{Code, Problem, did_you_mean, quote};
use crate::language::schema::SUBGRAPH;
use crate::plumbing::limits;
use crate::plumbing::table::{Map, Rows, Set};
use crate::source::{Kind, Value};
use crate::structure::nodes::normalize;
use crate::structure::{cycles, order};

pub(crate) struct Subgraph<'t> {
    pub name: Value<'t>,
    pub params: Declared<'t>,
    pub nodes: Vec<(Value<'t>, Value<'t>)>,
    pub members: Arc<Set<String>>,
    /// A `when` inside can skip some members while the instance as a whole succeeds.
    pub has_branch: bool,
    /// If not, a finding says why.
    pub can_expand: bool,
}

#[derive(Default)]
pub(crate) struct Subgraphs<'t> {
    pub all: Vec<Subgraph<'t>>,
    numbers: Map<&'t str, usize>,
}

impl<'t> Subgraphs<'t> {
    pub fn read(reader: &mut Reader<'_, 't>, value: Option<Value<'t>>) -> Self {
        let entries = value.and_then(|value| reader.mapping(value, "subgraphs", "{NAME: {nodes: {...}}}"));
        let all: Vec<_> =
            entries.into_iter().flatten().map(|(name, body)| Subgraph::read(reader, name, body)).collect();
        let numbers = all.iter().enumerate().map(|(number, subgraph)| (subgraph.name.text(), number)).collect();
        let mut subgraphs = Self { all, numbers };
        subgraphs.refuse_recursion(reader);
        subgraphs
    }

    /// The subgraph that `use` names, if it can be expanded. Names are never references.
    pub fn find(&self, reader: &mut Reader<'_, 't>, name: Value<'t>) -> Option<usize> {
        let number = self.numbers.get(name.text()).copied();
        if number.is_none() {
            let help = if self.all.is_empty() {
                "declare it under the top-level `subgraphs`".into()
            } else {
                did_you_mean(name.text(), self.all.iter().map(|known| known.name.text()))
            };
            reader.report(
                Problem::new(
                    Code::UnknownSubgraph,
                    format!("`use` takes the name of a subgraph, and there is none called {}", name.describe()),
                )
                .at(name.place())
                .help(help),
            );
        }
        number.filter(|&number| self.all[number].can_expand)
    }

    fn uses(&self, subgraph: usize) -> impl Iterator<Item = (u32, Value<'t>)> {
        self.all[subgraph]
            .nodes
            .iter()
            .filter_map(|(_, body)| body.get("use"))
            .filter_map(|name| Some((*self.numbers.get(name.text())? as u32, name)))
    }

    fn refuse_recursion(&mut self, reader: &mut Reader<'_, 't>) {
        let mut uses = Rows::default();
        for subgraph in 0..self.all.len() {
            uses.items.extend(self.uses(subgraph).map(|(used, _)| used));
            uses.end_row();
        }
        for component in cycles::components(&uses) {
            let cycle = cycles::shortest_cycle(&uses, &component);
            let name = |&number: &u32| self.all[number as usize].name;
            let chain: Vec<String> =
                cycle[1..].iter().chain(&cycle[..1]).take(8).map(|number| quote(name(number).text())).collect();
            let closing = self
                .uses(cycle[cycle.len() - 1] as usize)
                .find(|used| used.0 == cycle[0])
                .map_or(name(&cycle[0]), |used| used.1);
            let message =
                format!("the subgraph {} uses {}", quote(name(&cycle[0]).text()), chain.join(", which uses "));
            reader.report(
                Problem::new(Code::RecursiveSubgraph, message)
                    .at(closing.place())
                    .see(name(&cycle[0]).place(), "defined here")
                    .help("remove this `use`; to repeat a subgraph, give its instance a `matrix`"),
            );
            component.iter().for_each(|&number| self.all[number as usize].can_expand = false);
        }
        // What lies above a cycle has no order. It stops at the cycle, but may be too deep itself.
        let sorted = order::topological(&uses, &uses.reversed());
        let mut depths = vec![None; self.all.len()];
        for number in sorted {
            depths[number as usize] =
                Some(1 + uses.row(number).iter().filter_map(|&used| depths[used as usize]).max().unwrap_or(0));
        }
        for (subgraph, depth) in self.all.iter_mut().zip(depths) {
            subgraph.can_expand &= depth.is_some_and(|depth| depth <= limits::SUBGRAPH_DEPTH);
            if depth == Some(limits::SUBGRAPH_DEPTH + 1) {
                let message = format!("subgraphs are nested more than {} deep", limits::SUBGRAPH_DEPTH);
                reader.report(
                    Problem::new(Code::LimitExceeded, message).at(subgraph.name.place()).help("flatten some of them"),
                );
            }
        }
    }
}

impl<'t> Subgraph<'t> {
    fn read(reader: &mut Reader<'_, 't>, name: Value<'t>, body: Value<'t>) -> Self {
        let keys = reader.keys(body, &SUBGRAPH, "a subgraph", "{params: {...}, nodes: {...}}");
        keys.and_then(|[.., description]| reader.remark(description?, "description"));
        let nodes = keys.and_then(|[nodes, ..]| {
            nodes.or_else(|| reader.missing_key(body, "this subgraph", "nodes", "list its members under `nodes`"))
        });
        let entries = nodes.and_then(|nodes| reader.mapping(nodes, "nodes", "{ID: {run: COMMAND}}"));
        let can_expand = entries.is_some();
        let mut seen = Set::default();
        let nodes: Vec<_> = entries.into_iter().flatten().filter(|(key, _)| seen.insert(key.text())).collect();
        let has_when = |edge: Value| edge.kind() == Kind::Map && edge.get("when").is_some();
        Self {
            name,
            params: params::declare(reader, keys.and_then(|[_, params, _]| params)),
            members: Arc::new(nodes.iter().map(|(key, _)| normalize(key.text()).into_owned()).collect()),
            has_branch: nodes
                .iter()
                .filter_map(|(_, body)| body.get("needs"))
                .any(|needs| has_when(needs) || needs.items().any(has_when)),
            nodes,
            can_expand,
        }
    }
}
