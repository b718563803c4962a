//! What a run would find now. It takes the same lookups through the same scheduler, and writes nothing.

use edgewise_core::findings::quote;
use edgewise_core::scheduler::{Action, Event, EventKind, Misuse, Options, Outcome, State};
use edgewise_core::schema::Field;
use edgewise_core::{NodeId, Scheduler};

use super::lookup::Verdict;
use super::shared::Parked;
use super::{NodeResult, Run, has_key};
use crate::key::changes::{Change, Reason};
use crate::key::{Scan, Topic};
use crate::remote::Fetch;
use crate::spread::spread;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expected {
    Cached,
    /// That depends on the result of a parent which has to run first.
    Maybe,
    #[default]
    Run,
    /// A branch that is cached has chosen otherwise, or it is a service that nothing has to use.
    Skipped,
}

impl Expected {
    pub fn name(self) -> &'static str {
        ["cached", "maybe", "run", "skipped"][self as usize]
    }
}

/// Both by node.
pub struct Forecast {
    pub expected: Vec<Expected>,
    pub changes: Vec<Vec<Change>>,
}

impl Forecast {
    fn set(&mut self, node: NodeId, expected: Expected, changes: Vec<Change>) {
        self.expected[node as usize] = expected;
        self.changes[node as usize] = changes;
    }
}

impl Run {
    /// For a run without an id.
    pub fn forecast(&self) -> Result<Forecast, Misuse> {
        let nodes = self.nodes();
        let mut forecast =
            Forecast { expected: vec![Expected::Run; nodes.len()], changes: vec![Vec::new(); nodes.len()] };
        let options = Options { pass_barriers: true, lookups: true, ..Options::default() };
        let mut scheduler = Scheduler::new(self.plan.clone(), options);
        let scan = self.scan();
        let mut actions = Vec::new();
        let mut seen = 0;
        let mut parked = Parked::new();
        loop {
            scheduler.poll(0, &mut actions)?;
            for event in &scheduler.events()[seen..] {
                self.foresee(&scan, event, &mut forecast);
            }
            seen = scheduler.events().len();
            if actions.is_empty() && parked.is_empty() {
                return Ok(forecast);
            }
            let mut lookups = Vec::new();
            if actions.is_empty() {
                self.unpark(&mut parked, &mut lookups, || self.hash_ahead(&scan));
            }
            for action in actions.drain(..) {
                match action {
                    Action::Lookup(node) => lookups.push(node),
                    Action::Start { node, .. } if nodes.definition(node).has(Field::Service) => {
                        scheduler.ready(node, 0)?
                    }
                    Action::Start { node, .. } => {
                        let choice = nodes.definition(node).text(Field::Choices).map(String::from);
                        scheduler.finish(node, Outcome::Succeeded(choice), 0)?;
                    }
                    Action::Cancel(node) | Action::Teardown(node) => {
                        scheduler.finish(node, Outcome::Succeeded(None), 0)?
                    }
                }
            }
            let answers = spread(&lookups, 32, |&node| self.expect(&scan, node));
            for (node, answer) in lookups.into_iter().zip(answers) {
                let (expected, changes) = match answer {
                    Fetch::Done(answer) => answer,
                    Fetch::Pending(tickets) => {
                        parked.push((node, tickets));
                        continue;
                    }
                };
                forecast.set(node, expected, changes);
                match expected {
                    Expected::Cached => scheduler.finish(node, Outcome::Cached(self.choice(node)), 0)?,
                    _ => scheduler.miss(node, 0)?,
                }
            }
        }
    }

    fn expect(&self, scan: &Scan, node: NodeId) -> Fetch<(Expected, Vec<Change>)> {
        let budget = self.budget(node);
        Fetch::Done(match budget.check().and_then(|()| self.look_up(scan, node, &budget)) {
            Ok(Verdict::Later(tickets)) => return Fetch::Pending(tickets),
            Ok(Verdict::Hit) => (Expected::Cached, Vec::new()),
            Ok(Verdict::Miss(changes)) => (Expected::Run, changes),
            Ok(Verdict::Undecided(changes)) => (Expected::Maybe, changes),
            Err(error) => (Expected::Run, vec![Reason::Error.because(self.notebook.masked(&error.to_string()))]),
        })
    }

    fn foresee(&self, scan: &Scan, event: &Event, forecast: &mut Forecast) {
        let node = event.node;
        let definition = self.nodes().definition(node);
        let EventKind::Ended(state) = event.kind else { return self.settle_events(&[*event]) };
        let is_pending = |&parent: &NodeId| self.progress(parent).result == NodeResult::Pending;
        if state == State::Skipped
            && let Some(parent) = self.nodes().correctness_parents(node).find(is_pending)
        {
            let id = self.nodes().id(parent);
            let text = format!("it needs {}, whose result decides whether it is skipped", quote(id));
            forecast.set(node, Expected::Maybe, vec![Change::of(Topic::Parent, id.as_bytes(), text)]);
            self.progress(node).result = NodeResult::Pending;
            return;
        }
        if state == State::Skipped {
            forecast.expected[node as usize] = Expected::Skipped;
        }
        self.settle_events(&[*event]);
        if state == State::Succeeded && !definition.is_barrier() && !definition.has(Field::Service) {
            let result = self.foreseen_result(node);
            self.progress(node).result = result;
            if has_key(definition)
                && !definition.is_cached()
                && let Ok(key) = self.describe(scan, node, &self.budget(node))
            {
                forecast.changes[node as usize] = self.changes_since_last(node, &key);
            }
        }
    }

    /// An installer that gave no value last time is expected to give none again.
    fn foreseen_result(&self, node: NodeId) -> NodeResult {
        let definition = self.nodes().definition(node);
        let last = self.last_receipt(node);
        let may_yield = definition.has(Field::Outputs)
            || definition.has(Field::Choices)
            || last.is_none_or(|last| !last.is_empty() || !last.reads.is_empty());
        if !may_yield && has_key(definition) && self.is_upstream[node as usize] {
            self.key_as_result(node)
        } else {
            NodeResult::Pending
        }
    }
}
