use std::collections::HashMap;
use std::sync::Arc;

use edgewise_core::plan::Request;
use edgewise_core::schema::Field;
use edgewise_core::simulate::{self, Scenario};
use edgewise_core::units::{self, Time};
use edgewise_core::{NodeId, hash};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;
use pyo3::types::PyList;

use crate::finding::{self, Finding, InvalidPlan};
use crate::graph::Graph;
use crate::nodes::{checked, id_list};
use crate::release::{guarded, interruptible};
use crate::scheduler::{Scheduler, outcome};
use crate::settings::Profile;

#[pyclass(frozen, module = "edgewise._kernel")]
pub struct Plan(pub Arc<edgewise_core::Plan>);

impl Plan {
    fn work<T: Send + 'static>(&self, py: Python, work: fn(&edgewise_core::Plan) -> T) -> PyResult<T> {
        let plan = self.0.clone();
        interruptible(py, plan.nodes().len(), move || work(&plan))
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(
        py: Python,
        graph: &Graph,
        profile: &Profile,
        select: Option<Vec<String>>,
        exclude: Vec<String>,
        arguments: Vec<String>,
        timings: Vec<(NodeId, Time)>,
    ) -> PyResult<Self> {
        let graph = graph.0.clone();
        let profile = profile.0.clone();
        let cpus = profile.workers.unwrap_or_else(crate::cpu_count);
        let make = if select.is_some() { edgewise_core::Plan::new } else { edgewise_core::Plan::of_nothing };
        let request = Request { select: select.unwrap_or_default(), exclude, arguments, timings, cpus };
        let plan = interruptible(py, graph.nodes().len(), move || make(&graph, profile, &request))?;
        plan.map(|plan| Self(Arc::new(plan))).map_err(|findings| InvalidPlan::new_err((finding::wrap(findings),)))
    }

    /// The same plan without these edges, each a dependency and its dependent, and the graph that it is of.
    fn without_edges(&self, py: Python, edges: Vec<(NodeId, NodeId)>) -> PyResult<(Self, Graph)> {
        let plan = self.0.clone();
        edges.iter().try_for_each(|edge| checked(plan.nodes(), edge.1).map(drop))?;
        let edges: Vec<_> = edges.into_iter().filter_map(|(from, to)| plan.nodes().edge(from, to)).collect();
        let plan = interruptible(py, plan.nodes().len(), move || plan.without_edges(&edges))?;
        let graph = Graph(plan.graph.clone());
        Ok((Self(Arc::new(plan)), graph))
    }

    /// The same nodes under another profile, with some other durations, and with other retries.
    #[pyo3(signature = (profile, timings, attempts, delay))]
    fn revised(
        &self,
        py: Python,
        profile: &Profile,
        timings: Vec<(NodeId, Time)>,
        attempts: Option<u32>,
        delay: Option<Time>,
    ) -> PyResult<Self> {
        let plan = self.0.clone();
        let profile = profile.0.clone();
        timings.iter().try_for_each(|timing| checked(plan.nodes(), timing.0).map(drop))?;
        let cpus = profile.workers.unwrap_or_else(crate::cpu_count);
        let plan = interruptible(py, plan.nodes().len(), move || plan.under(profile, cpus, &timings))?;
        let plan = plan.map_err(|findings| InvalidPlan::new_err((finding::wrap(findings),)))?;
        Ok(Self(Arc::new(plan.retrying(attempts, delay))))
    }

    /// The goals of each of at most `count` shards.
    fn split(&self, py: Python, count: usize) -> PyResult<Vec<Vec<NodeId>>> {
        let plan = self.0.clone();
        interruptible(py, plan.nodes().len(), move || plan.split(count))
    }

    /// The part that holds these selected nodes, and all that they need.
    fn part(&self, py: Python, goals: Vec<NodeId>) -> PyResult<Self> {
        if !goals.iter().all(|&goal| self.is_selected(goal)) {
            return Err(PyValueError::new_err("a goal is not in the plan"));
        }
        let plan = self.0.clone();
        interruptible(py, plan.nodes().len(), move || Self(Arc::new(plan.part(&goals))))
    }

    /// The critical path, and its seconds.
    fn critical_chain(&self, py: Python) -> PyResult<(Vec<NodeId>, f64)> {
        self.work(py, |plan| {
            let chain = plan.critical_path();
            let length = units::seconds(plan.length_of(&chain));
            (chain, length)
        })
    }

    #[getter]
    fn is_what_if(&self) -> bool {
        self.0.is_what_if
    }

    fn __len__(&self) -> usize {
        self.0.ranking.len()
    }

    #[getter]
    fn workers(&self) -> u32 {
        self.0.workers
    }

    /// What the funded nodes' first attempts cost.
    #[getter]
    fn reserved(&self) -> f64 {
        units::quantity(self.0.reserved)
    }

    #[getter]
    fn has_estimates(&self) -> bool {
        self.0.has_estimates()
    }

    /// The commands that get extra arguments, and those.
    #[getter]
    fn arguments(&self) -> Option<(Vec<NodeId>, Vec<String>)> {
        self.0.arguments.clone()
    }

    fn warnings(&self) -> Vec<Finding> {
        finding::wrap(self.0.warnings.iter().cloned())
    }

    fn fingerprint(&self, py: Python) -> PyResult<String> {
        self.work(py, |plan| hash::hex_text(&plan.fingerprint()))
    }

    /// The selected nodes, in priority order.
    fn ranking(&self) -> &[NodeId] {
        &self.0.ranking
    }

    /// The ids of [`Plan::ranking`].
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        id_list(py, self.0.nodes(), &self.0.ranking)
    }

    /// The ids of the selected barriers that stand for no work, and have no estimate or cost.
    fn barriers<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        let plan = &self.0;
        let is_free = |node| plan.estimate(node) == 0 && plan.policies.of(node).cost == 0;
        let is_barrier = |&node: &NodeId| is_free(node) && plan.nodes().is_hollow(node);
        let barriers: Vec<NodeId> = plan.ranking.iter().copied().filter(is_barrier).collect();
        id_list(py, plan.nodes(), &barriers)
    }

    /// The nodes that were asked for.
    fn targets(&self) -> &[NodeId] {
        &self.0.selection.targets
    }

    fn is_selected(&self, node: NodeId) -> bool {
        self.0.selection.is_selected.get(node as usize).is_some_and(|&is_selected| is_selected)
    }

    /// In seconds.
    fn estimate(&self, node: NodeId) -> f64 {
        units::seconds(self.0.estimate(node))
    }

    fn cost(&self, node: NodeId) -> f64 {
        units::quantity(self.0.policies.of(node).cost)
    }

    fn why_unfunded(&self, node: NodeId) -> Option<String> {
        self.0.why_unfunded(node)
    }

    /// The sum of the estimates along the critical path, if any node has one.
    fn critical_seconds(&self, py: Python) -> PyResult<Option<f64>> {
        self.work(py, |plan| {
            let length =
                || plan.critical_path().into_iter().map(|node| plan.estimate(node)).fold(0, u64::saturating_add);
            plan.has_estimates().then(length).map(units::seconds)
        })
    }

    fn critical_path<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyList>> {
        id_list(py, self.0.nodes(), &self.work(py, edgewise_core::Plan::critical_path)?)
    }

    /// `execute` is called with each node that reaches the end of an attempt. It returns nothing,
    /// or an outcome and its text as [`Scheduler::finish`] takes them.
    #[pyo3(signature = (fail_fast, deadline, failures, choices, durations, execute))]
    #[expect(clippy::too_many_arguments, reason = "they are the fields of a scenario")]
    fn simulate(
        &self,
        py: Python,
        fail_fast: bool,
        deadline: Option<Time>,
        failures: HashMap<NodeId, u32>,
        choices: HashMap<NodeId, String>,
        durations: HashMap<NodeId, Vec<Time>>,
        execute: Option<Bound<PyAny>>,
    ) -> PyResult<Scheduler> {
        let plan = self.0.clone();
        choices.keys().try_for_each(|&node| checked(plan.nodes(), node).map(drop))?;
        let mut scenario = Scenario {
            fail_fast,
            deadline,
            failures: failures.into_iter().collect(),
            choices: choices.into_iter().collect(),
            durations: durations.into_iter().collect(),
            ..Scenario::default()
        };
        let nodes = plan.nodes();
        if !plan.has_estimates()
            && scenario.durations.is_empty()
            && (nodes.any_has(Field::Run) || nodes.any_has(Field::Call))
        {
            // A report counts such a simulation in steps, and a barrier is not one.
            scenario.barriers = plan.ranking.iter().copied().filter(|&node| nodes.is_hollow(node)).collect();
        }
        let Some(execute) = execute else {
            return interruptible(py, plan.nodes().len(), move || {
                Scheduler::from(simulate::simulate(&plan, &scenario))
            });
        };
        if plan.is_what_if {
            let sources = |node| edgewise_store::run::referred(plan.nodes(), plan.nodes().definition(node));
            scenario.value_sources = plan.ranking.iter().map(|&node| (node, sources(node))).collect();
        }
        let call = |node, _: &_| {
            let reported: Option<(String, Option<String>)> = execute.call1((node,))?.extract()?;
            reported.map(|(state, text)| outcome(&state, text)).transpose()
        };
        guarded(|| simulate::simulate_with(&plan, &scenario, call))?.map(Scheduler::from)
    }

    /// A run in which the cache has these nodes, and all else succeeds.
    fn simulate_hits(&self, py: Python, hits: Vec<NodeId>) -> PyResult<Scheduler> {
        let plan = self.0.clone();
        let scenario = Scenario { hits: hits.into_iter().collect(), ..Scenario::default() };
        interruptible(py, plan.nodes().len(), move || Scheduler::from(simulate::simulate(&plan, &scenario)))
    }
}
