use std::collections::HashMap;

use edgewise_core::NodeId;
use edgewise_core::audit::{self, Options, Proof};
use edgewise_core::migrate::{self, Change};
use edgewise_core::plan::Request;
use edgewise_core::units::{self, Time};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict};

use crate::draft::Draft;
use crate::finding::{self, InvalidGraph, InvalidPlan};
use crate::graph::Graph;
use crate::latest::{self, StateFolders};
use crate::nodes::checked;
use crate::release::{interruptible, released};
use crate::settings::Profile;

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Audit(audit::Audit);

#[pymethods]
impl Audit {
    /// A proof is `unused`, `used` or `untested`, with a detail.
    #[new]
    #[pyo3(signature = (graph, draft, profile, select, exclude, timings, failure_rates, proofs, limit, state))]
    #[expect(clippy::too_many_arguments, reason = "they are the fields of the options")]
    fn new(
        py: Python,
        graph: &Graph,
        draft: Option<&Draft>,
        profile: &Profile,
        select: Vec<String>,
        exclude: Vec<String>,
        timings: Vec<(NodeId, Time)>,
        failure_rates: HashMap<NodeId, f64>,
        proofs: HashMap<(NodeId, NodeId), (String, String)>,
        limit: Option<usize>,
        state: Option<StateFolders>,
    ) -> PyResult<Self> {
        let graph = graph.0.clone();
        let draft = draft.map(|draft| draft.0.clone());
        let profile = profile.0.clone();
        timings.iter().try_for_each(|timing| checked(graph.nodes(), timing.0).map(drop))?;
        let proof = |(verdict, detail): (String, String)| match verdict.as_str() {
            "unused" => Proof::Unused,
            "used" => Proof::Used(detail),
            _ => Proof::Untested(detail),
        };
        let mut options = Options {
            request: Request { select, exclude, timings, cpus: crate::cpu_count(), ..Request::default() },
            failure_rates: failure_rates.into_iter().collect(),
            proofs: proofs.into_iter().map(|(edge, given)| (edge, proof(given))).collect(),
            limit,
            observations: audit::Observations::default(),
        };
        // Each edge may take a simulation of every node.
        let size = graph.nodes().len().saturating_mul(graph.nodes().needs.items.len() + 1);
        let audit = interruptible(py, size, move || {
            if let Some(latest) = latest::open(state, graph.nodes()) {
                options.observations = latest.observations();
            }
            audit::Audit::new(&graph, draft.as_deref(), profile, options)
        })?;
        audit.map(Self).map_err(|findings| InvalidPlan::new_err((finding::wrap(findings),)))
    }

    fn __len__(&self) -> usize {
        self.0.edges.len()
    }

    /// JSON of the first `count` edges, or of the first of those without evidence.
    fn edges<'py>(&self, py: Python<'py>, count: usize, only_bare: bool) -> PyResult<Bound<'py, PyBytes>> {
        let edges = self.0.edges.iter().filter(|edge| !only_bare || edge.evidence.is_empty());
        Ok(PyBytes::new(py, &released(py, || self.0.edges_json(&edges.take(count).collect::<Vec<_>>()))?))
    }

    fn groups<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &released(py, || self.0.groups_json())?))
    }

    fn summary<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        Ok(PyBytes::new(py, &released(py, || self.0.summary_json())?))
    }
}

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Migration(migrate::Migration);

#[pymethods]
impl Migration {
    #[new]
    fn new(py: Python, draft: &Draft, profile: &Profile, timings: Vec<(NodeId, Time)>) -> PyResult<Self> {
        let draft = draft.0.clone();
        let profile = profile.0.clone();
        timings.iter().try_for_each(|timing| checked(&draft.nodes, timing.0).map(drop))?;
        let request = Request { timings, cpus: crate::cpu_count(), ..Request::default() };
        let migration =
            interruptible(py, draft.nodes.len(), move || migrate::Migration::new(&draft, profile, request))?;
        migration.map(Self).map_err(|findings| InvalidGraph::new_err((finding::wrap(findings),)))
    }

    #[getter]
    fn graph(&self) -> Graph {
        Graph(self.0.graph.clone())
    }

    #[getter]
    fn profile(&self) -> Profile {
        Profile(self.0.profile.clone())
    }

    #[getter]
    fn workers(&self) -> u32 {
        self.0.workers
    }

    #[getter]
    fn counts_steps(&self) -> bool {
        self.0.counts_steps
    }

    #[getter]
    fn is_no_more_loaded(&self) -> bool {
        self.0.is_no_more_loaded()
    }

    /// On the rationed host and on a large one, before and after.
    fn lengths(&self) -> [[f64; 2]; 2] {
        [self.0.rationed, self.0.large].map(|pair| pair.map(units::seconds))
    }

    /// For each pool and then for all together, before and after.
    fn peaks(&self) -> Vec<[u32; 2]> {
        self.0.peaks.clone()
    }

    /// Each name, capacity and members.
    fn pools(&self) -> Vec<(&str, u32, Vec<&str>)> {
        let ids = |pool: &migrate::Pool| pool.members.iter().map(|member| self.0.graph.nodes().id(member.0)).collect();
        self.0.pools.iter().map(|pool| (&*pool.name, pool.capacity, ids(pool))).collect()
    }

    fn changes<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyDict>>> {
        let id = |node: &NodeId| self.0.graph.nodes().id(*node);
        let describe = |(change, line): &(Change, Option<edgewise_core::source::Line>)| {
            let dict = PyDict::new(py);
            let (action, node) = match change {
                Change::Remove { from, to } => {
                    dict.set_item("dependency", id(from))?;
                    ("remove_edge", to)
                }
                Change::Keep { edge, replaces, evidence } => {
                    dict.set_item("dependency", id(&edge.from))?;
                    dict.set_item("intent", edge.terms.intent.name())?;
                    dict.set_item("when", edge.terms.conditions().flat_map(|when| &when.0).collect::<Vec<_>>())?;
                    dict.set_item("precondition", edge.terms.required.is_some())?;
                    dict.set_item("through", edge.through.as_ref().map(id))?;
                    dict.set_item(
                        "evidence",
                        evidence.iter().map(|found| (found.kind, &found.detail)).collect::<Vec<_>>(),
                    )?;
                    (if *replaces { "change_intent" } else { "add_edge" }, &edge.to)
                }
                Change::Demand { node, pool, amount } => {
                    dict.set_item("pool", &self.0.pools[*pool].name)?;
                    dict.set_item("amount", amount)?;
                    ("add_resource", node)
                }
            };
            dict.set_item("action", action)?;
            dict.set_item("node", id(node))?;
            dict.set_item("file", line.as_ref().map(|line| &*line.0))?;
            dict.set_item("line", line.as_ref().map(|line| line.1))?;
            Ok(dict)
        };
        self.0.changes.iter().map(describe).collect()
    }
}
