use std::collections::HashMap;

use edgewise_core::NodeId;
use edgewise_core::scheduler::{Action, Event, EventKind, Keep, Misuse, Options, Outcome, State};
use edgewise_core::units::{self, Time};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyDict, PyString};

use crate::nodes::checked;
use crate::plan::Plan;
use crate::release::{guarded, interruptible};

pyo3::import_exception!(edgewise.errors, SchedulerError);

/// Times go in as whole microseconds, and come out as seconds.
///
/// Threads share one. Making a tuple can start the garbage collector and so switch threads, which is
/// why the methods that return tuples end their borrow first.
#[pyclass(module = "edgewise._kernel")]
pub struct Scheduler {
    pub inner: edgewise_core::Scheduler,
}

impl From<edgewise_core::Scheduler> for Scheduler {
    fn from(inner: edgewise_core::Scheduler) -> Self {
        Self { inner }
    }
}

/// `text` is a failure's reason, or a branch's choice.
pub fn outcome(state: &str, text: Option<String>) -> PyResult<Outcome> {
    Ok(match state {
        "succeeded" => Outcome::Succeeded(text),
        "cached" => Outcome::Cached(text),
        "failed" => Outcome::Failed(text.unwrap_or_else(|| "no reason was given".into())),
        "skipped" => Outcome::Skipped,
        "cancelled" => Outcome::Cancelled,
        _ => {
            return Err(SchedulerError::new_err(format!(
                "an attempt ends as succeeded, cached, failed, skipped or cancelled, not as {state:?}"
            )));
        }
    })
}

pub fn kept<T>(report: impl FnOnce() -> Result<T, Misuse>) -> PyResult<T> {
    guarded(report)?.map_err(|misuse| SchedulerError::new_err(misuse.0))
}

/// The state, cause, root cause's id, attempts, worker, start and end.
type Row = (&'static str, Option<String>, Option<String>, u32, Option<u32>, Option<f64>, Option<f64>);
/// The kind, node, attempt and worker.
pub type ActionRow<'py> = (&'py Bound<'py, PyString>, NodeId, u32, u32);
/// The time, node, kind, attempt, worker and cause.
type EventRow = (f64, NodeId, &'static str, u32, Option<u32>, Option<String>);

/// The first use of each name lets other threads run, so the scheduler must not be borrowed.
pub fn action_row(py: Python<'_>, action: Action) -> ActionRow<'_> {
    match action {
        Action::Start { node, attempt, worker } => (intern!(py, "start"), node, attempt, worker),
        Action::Cancel(node) => (intern!(py, "cancel"), node, 0, 0),
        Action::Teardown(node) => (intern!(py, "teardown"), node, 0, 0),
        Action::Lookup(node) => (intern!(py, "lookup"), node, 0, 0),
    }
}

impl Scheduler {
    fn node(&self, node: NodeId) -> PyResult<NodeId> {
        checked(self.inner.plan().nodes(), node)
    }

    fn row(&self, node: NodeId) -> Option<Row> {
        let account = self.inner.account(node)?;
        let root = (!account.state.is_success()).then(|| self.inner.plan().nodes().id(account.root).into());
        let (worker, start, end) = match account.ran {
            Some((worker, start, end)) => (Some(worker), Some(units::seconds(start)), Some(units::seconds(end))),
            None => (None, None, None),
        };
        Some((account.state.name(), self.inner.explain(node), root, account.attempts, worker, start, end))
    }
}

#[pymethods]
impl Scheduler {
    /// `keep` is `nothing`, `targets` or `all`. `standing` has the nodes whose earlier results stand, with their choices.
    #[new]
    #[pyo3(signature = (plan, *, fail_fast=false, deadline=None, pass_barriers=false, lookups=false, keep="nothing", standing=None))]
    #[expect(clippy::too_many_arguments, reason = "they are the fields of the options")]
    fn new(
        py: Python,
        plan: &Plan,
        fail_fast: bool,
        deadline: Option<Time>,
        pass_barriers: bool,
        lookups: bool,
        keep: &str,
        standing: Option<HashMap<NodeId, Option<String>>>,
    ) -> PyResult<Self> {
        let plan = plan.0.clone();
        let keep = match keep {
            "nothing" => Keep::Nothing,
            "targets" => Keep::Targets,
            "all" => Keep::All,
            _ => return Err(SchedulerError::new_err(format!("{keep:?} is nothing to keep"))),
        };
        let options = Options { fail_fast, deadline, pass_barriers, lookups, keep };
        let standing = standing.into_iter().flatten().collect();
        interruptible(py, plan.nodes().len(), move || {
            edgewise_core::Scheduler::resuming(plan, options, standing).into()
        })
    }

    /// Each action as `start`, `cancel`, `teardown` or `lookup`, its node, and for a start the attempt and worker.
    fn poll<'py>(this: &Bound<'py, Self>, now: Time) -> PyResult<Vec<ActionRow<'py>>> {
        let mut actions = Vec::new();
        let mut own = this.try_borrow_mut()?;
        kept(|| own.inner.poll(now, &mut actions))?;
        drop(own);
        Ok(actions.into_iter().map(|action| action_row(this.py(), action)).collect())
    }

    #[pyo3(signature = (node, state, text, now))]
    fn finish(&mut self, node: NodeId, state: &str, text: Option<String>, now: Time) -> PyResult<()> {
        let node = self.node(node)?;
        let outcome = outcome(state, text)?;
        kept(|| self.inner.finish(node, outcome, now))
    }

    fn ready(&mut self, node: NodeId, now: Time) -> PyResult<()> {
        let node = self.node(node)?;
        kept(|| self.inner.ready(node, now))
    }

    fn is_up(&self, node: NodeId) -> PyResult<bool> {
        Ok(self.inner.is_up(self.node(node)?))
    }

    fn attempts(&self, node: NodeId) -> PyResult<u32> {
        Ok(self.inner.attempts(self.node(node)?))
    }

    fn choice(&self, node: NodeId) -> PyResult<Option<&str>> {
        Ok(self.inner.choice(self.node(node)?))
    }

    fn dismiss(&mut self, nodes: Vec<NodeId>) {
        self.inner.dismiss(nodes);
    }

    fn outdate(&mut self, nodes: Vec<NodeId>) {
        self.inner.outdate(nodes);
    }

    fn skip_teardowns(&mut self) {
        self.inner.skip_teardowns();
    }

    fn limit_workers(&mut self, limit: u32) {
        self.inner.limit_workers(limit);
    }

    fn wanted_workers(&mut self) -> u32 {
        self.inner.wanted_workers()
    }

    #[getter]
    fn is_idle(&self) -> bool {
        self.inner.is_idle()
    }

    fn miss(&mut self, node: NodeId, now: Time) -> PyResult<()> {
        let node = self.node(node)?;
        kept(|| self.inner.miss(node, now))
    }

    fn awaits_lookup(&self, node: NodeId) -> PyResult<bool> {
        Ok(self.inner.awaits_lookup(self.node(node)?))
    }

    fn abandon(&mut self, node: NodeId, now: Time) -> PyResult<()> {
        let node = self.node(node)?;
        kept(|| self.inner.abandon(node, now))
    }

    fn release(&mut self, node: NodeId) -> PyResult<()> {
        let node = self.node(node)?;
        kept(|| self.inner.release(node))
    }

    fn interrupt(&mut self) {
        self.inner.interrupt();
    }

    fn next_wake(&mut self) -> Option<Time> {
        self.inner.next_wake()
    }

    #[getter]
    fn is_done(&self) -> bool {
        self.inner.is_done()
    }

    #[getter]
    fn verdict(&self) -> &'static str {
        self.inner.verdict().name()
    }

    #[getter]
    fn makespan(&self) -> f64 {
        units::seconds(self.inner.makespan())
    }

    #[getter]
    fn spent(&self) -> f64 {
        units::quantity(self.inner.spent())
    }

    /// How many nodes have ended in each state that some node has.
    fn counts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let counts = PyDict::new(py);
        for state in State::ALL.into_iter().filter(|&state| self.inner.count(state) > 0) {
            counts.set_item(state.name(), self.inner.count(state))?;
        }
        Ok(counts)
    }

    /// Nothing until the node has ended.
    fn state(&self, node: NodeId) -> PyResult<Option<&'static str>> {
        Ok(self.inner.account(self.node(node)?).map(|account| account.state.name()))
    }

    /// Nothing until the node has ended.
    fn account(this: &Bound<Self>, node: NodeId) -> PyResult<Option<Row>> {
        let own = this.try_borrow()?;
        Ok(own.row(own.node(node)?))
    }

    /// The nodes that have ended in this state, in the order in which they did.
    fn ended_as(&self, state: &str) -> Vec<NodeId> {
        let is_wanted = |event: &&Event| matches!(event.kind, EventKind::Ended(ended) if ended.name() == state);
        // A node that has succeeded may fail afterwards.
        let is_still_so =
            |&node: &NodeId| self.inner.account(node).is_some_and(|account| account.state.name() == state);
        self.inner.events().iter().filter(is_wanted).map(|event| event.node).filter(is_still_so).collect()
    }

    /// The `nodes` of a result's JSON.
    fn accounts<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyDict>> {
        let all = PyDict::new(py);
        let plan = self.inner.plan();
        for &node in &plan.ranking {
            let Some((state, cause, root, attempts, worker, start, end)) = self.row(node) else { continue };
            let one = PyDict::new(py);
            one.set_item(intern!(py, "state"), PyString::intern(py, state))?;
            one.set_item(intern!(py, "cause"), cause)?;
            one.set_item(intern!(py, "root"), root)?;
            one.set_item(intern!(py, "attempts"), attempts)?;
            one.set_item(intern!(py, "worker"), worker)?;
            one.set_item(intern!(py, "start"), start)?;
            one.set_item(intern!(py, "end"), end)?;
            all.set_item(plan.nodes().id(node), one)?;
        }
        Ok(all)
    }

    #[getter]
    fn event_count(&self) -> usize {
        self.inner.events().len()
    }

    /// The events from the one of this number on, as a line of a record.
    fn event_line(&self, first: usize) -> (Vec<u8>, usize) {
        (edgewise_store::events::line(&self.inner, first), self.inner.events().len())
    }

    /// The events from the one of this number on, up to `stop`.
    #[pyo3(signature = (first, stop=None, with_hits=true))]
    fn events(this: &Bound<Self>, first: usize, stop: Option<usize>, with_hits: bool) -> PyResult<Vec<EventRow>> {
        let own = this.try_borrow()?;
        let row = |event: &Event| {
            let cause = own.inner.explain_event(event);
            (units::seconds(event.time), event.node, event.kind.name(), event.attempt, event.worker, cause)
        };
        let events = own.inner.events().get(first..stop.unwrap_or(own.inner.events().len())).unwrap_or_default();
        Ok(events.iter().filter(|event| with_hits || event.kind != EventKind::Ended(State::Cached)).map(row).collect())
    }
}
