//! What a run would find now. It takes the same lookups through the same scheduler, and writes nothing.

use edgewise_core::scheduler::{Action, EventKind, Options, Outcome, State};
use edgewise_core::schema::Field;
use edgewise_core::{NodeId, Scheduler};

use super::lookup::Finding;
use super::{Session, Share, has_key};
use crate::changes::Change;
use crate::digests::Patience;
use crate::key::{Description, Overlay, Scan};
use crate::receipt::Receipt;
use crate::spread::spread;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Expected {
    Cached,
    /// That depends on the result of a parent which has to run first.
    Maybe,
    #[default]
    Run,
    /// A branch that is cached has chosen otherwise.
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

impl Session {
    /// For a session without a run.
    pub fn forecast(&self) -> Forecast {
        let nodes = self.nodes();
        let mut forecast =
            Forecast { expected: vec![Expected::Run; nodes.len()], changes: vec![Vec::new(); nodes.len()] };
        let mut scheduler =
            Scheduler::new(self.plan.clone(), Options { pass_barriers: true, lookups: true, ..Options::default() });
        let (mut scan, mut actions, mut seen) = (Scan::new(&self.host), Vec::new(), 0);
        scan.overlay = Some(Overlay::default());
        // Nothing here reports out of turn, so the scheduler refuses nothing.
        while scheduler.poll(0, &mut actions).is_ok() {
            for event in &scheduler.events()[seen..] {
                let (node, definition) = (event.node, nodes.definition(event.node));
                let is_open =
                    || nodes.correctness_parents(node).any(|parent| self.slot(parent).share == Share::Pending);
                match event.kind {
                    EventKind::Ended(State::Skipped) if is_open() => {
                        (forecast.expected[node as usize], self.slot(node).share) = (Expected::Maybe, Share::Pending);
                        forecast.changes[node as usize] = self.wait_for_branch(node);
                    }
                    EventKind::Ended(State::Succeeded) if !definition.is_barrier() => {
                        let share = self.foreseen_share(&scan, node);
                        self.slot(node).share = share;
                        let mut description = Description::default();
                        if has_key(definition)
                            && !definition.is_cached()
                            && self.describe(&scan, node, &Patience::endless(), &mut description).is_ok()
                        {
                            forecast.changes[node as usize] = self.changes_since_last(node, &description.bytes);
                        }
                    }
                    EventKind::Ended(state) => {
                        if state == State::Skipped {
                            forecast.expected[node as usize] = Expected::Skipped;
                        }
                        self.observe(&scan, &[*event]);
                    }
                    _ => {}
                }
            }
            seen = scheduler.events().len();
            if actions.is_empty() {
                break;
            }
            let mut lookups = Vec::new();
            for action in actions.drain(..) {
                match action {
                    Action::Lookup(node) => lookups.push(node),
                    Action::Start { node, .. } => {
                        let choice = nodes.definition(node).text(Field::Choices).map(String::from);
                        let _ = scheduler.finish(node, Outcome::Succeeded(choice), 0);
                    }
                    Action::Cancel(_) => {}
                }
            }
            let findings = spread(&lookups, 32, |&node| self.examine(&scan, node, &Patience::endless()));
            for (node, finding) in lookups.into_iter().zip(findings) {
                let (expected, changes) = match finding {
                    Ok(Finding::Hit) => (Expected::Cached, Vec::new()),
                    Ok(Finding::Miss(changes)) => (Expected::Run, changes),
                    Ok(Finding::Undecided(changes)) => (Expected::Maybe, changes),
                    Err(error) => (Expected::Run, vec![Change::other("error", error.to_string())]),
                };
                (forecast.expected[node as usize], forecast.changes[node as usize]) = (expected, changes);
                let _ = match expected {
                    Expected::Cached => scheduler.finish(node, Outcome::Cached(self.choice(node)), 0),
                    _ => scheduler.miss(node, 0),
                };
            }
        }
        forecast
    }

    fn wait_for_branch(&self, node: NodeId) -> Vec<Change> {
        let open = self.nodes().correctness_parents(node).filter(|&parent| self.slot(parent).share == Share::Pending);
        let change = |id: &str| {
            let text =
                format!("it needs {}, whose result decides whether it is skipped", edgewise_core::findings::quote(id));
            Change { kind: "parent", name: id.into(), text }
        };
        open.take(1).map(|parent| change(self.nodes().id(parent))).collect()
    }

    /// A node that gave no value last time is expected to give none again.
    fn foreseen_share(&self, scan: &Scan, node: NodeId) -> Share {
        let definition = self.nodes().definition(node);
        let last = self.ledger.entry(node).and_then(|entry| Receipt::read(entry.receipt));
        let may_yield = definition.has(Field::Outputs)
            || definition.has(Field::Choices)
            || last.is_none_or(|last| !last.is_empty());
        if !may_yield && has_key(definition) && self.is_upstream[node as usize] {
            self.share_by_key(scan, node)
        } else {
            Share::Pending
        }
    }
}
