//! What the scheduler needs to know of each node. Nodes that agree share one [`Policy`].

use crate::findings::{Code, Problem, closest, quote};
use crate::language::definition::Definition;
use crate::language::edge::Trigger;
use crate::language::schema::{Field, Fields};
use crate::plumbing::table::{Map, Set};
use crate::plumbing::units::{self, Amount, ONE, Time};
use crate::settings::Profile;
use crate::source;
use crate::structure::nodes::{NodeId, Nodes};

const FIELDS: Fields = Fields::of(&[
    Field::Cost,
    Field::Effect,
    Field::Interactive,
    Field::Locks,
    Field::Resources,
    Field::Retry,
    Field::Service,
    Field::Teardown,
    Field::Timeout,
    Field::Trigger,
]);

/// A position in [`Policies::capacities`].
pub type PoolId = u32;

#[derive(Clone, Debug)]
pub struct Policy {
    /// What an attempt takes from each pool. A lock is a pool of one.
    pub demands: Vec<(PoolId, Amount)>,
    pub cost: Amount,
    pub attempts: u32,
    pub delay: Time,
    pub backoff: f64,
    pub timeout: Option<Time>,
    pub trigger: Trigger,
    pub is_effect: bool,
    pub is_service: bool,
    pub has_teardown: bool,
}

impl Policy {
    /// It outlasts its attempt, and so do its resources and locks.
    #[inline]
    pub fn is_long_lived(&self) -> bool {
        self.is_service || self.has_teardown
    }

    /// The wait after the attempt of this number, counted from one, has failed.
    pub fn delay_after(&self, attempt: u32) -> Time {
        (self.delay as f64 * self.backoff.powf(f64::from(attempt - 1))).round() as Time
    }
}

#[derive(Clone, Debug)]
pub struct Policies {
    /// The first is that of a node with none of the keys.
    pub distinct: Vec<Policy>,
    /// Each node's position in `distinct`. Empty if all have the first.
    pub numbers: Vec<u32>,
    /// The profile's pools in its order, then the terminal, then the locks.
    pub capacities: Vec<Amount>,
    /// For each of the profile's pools, whether any node of the graph asks for it.
    is_used: Vec<bool>,
    /// The resources that have no pool.
    unlimited: Set<String>,
    locks: Map<String, PoolId>,
}

impl Policies {
    pub(super) fn new(nodes: &Nodes, profile: &Profile) -> Self {
        let mut policies = Self {
            distinct: Vec::new(),
            numbers: Vec::new(),
            capacities: profile.pools.iter().map(|pool| pool.1).chain([ONE]).collect(),
            is_used: vec![false; profile.pools.len()],
            unlimited: Set::default(),
            locks: Map::default(),
        };
        policies.add(Definition(&[]), profile);
        if !nodes.fields.meets(FIELDS) {
            return policies;
        }
        let mut known = Map::from_iter([(Vec::new(), 0)]);
        let mut key = Vec::new();
        let number = |node| {
            key.clear();
            for (field, json) in nodes.definition(node).fields().filter(|field| FIELDS.has(field.0)) {
                // JSON never holds this byte, so keys can't run into each other.
                key.extend([0xff, field as u8]);
                key.extend_from_slice(json);
            }
            known.get(&key).copied().unwrap_or_else(|| {
                let number = policies.add(nodes.definition(node), profile);
                known.insert(key.clone(), number);
                number
            })
        };
        policies.numbers = nodes.all().map(number).collect();
        policies
    }

    #[inline]
    pub fn number(&self, node: NodeId) -> u32 {
        self.numbers.get(node as usize).copied().unwrap_or(0)
    }

    #[inline]
    pub fn of(&self, node: NodeId) -> &Policy {
        &self.distinct[self.number(node) as usize]
    }

    fn add(&mut self, definition: Definition, profile: &Profile) -> u32 {
        let mut demands = Vec::new();
        for (name, amount) in definition.tree(Field::Resources).iter().flat_map(|tree| tree.root().entries()) {
            match profile.pools.binary_search_by(|pool| pool.0.as_str().cmp(name.text())) {
                Ok(pool) => {
                    self.is_used[pool] = true;
                    demands.push((pool as PoolId, units::amount(amount.number())));
                }
                Err(_) => drop(self.unlimited.insert(name.text().into())),
            }
        }
        demands.extend(definition.has(Field::Interactive).then_some((profile.pools.len() as PoolId, ONE)));
        for lock in definition.texts(Field::Locks) {
            let pool = self.locks.entry(lock.into_owned()).or_insert_with(|| {
                self.capacities.push(ONE);
                self.capacities.len() as PoolId - 1
            });
            demands.push((*pool, ONE));
        }
        let retry = definition.tree(Field::Retry);
        let retry = |key| retry.as_ref()?.root().get(key).map(source::Value::number);
        self.distinct.push(Policy {
            demands,
            cost: definition.number(Field::Cost).map_or(0, units::amount),
            attempts: retry("attempts").map_or(1, |attempts| attempts as u32),
            delay: retry("delay").map_or(0, units::time),
            backoff: retry("backoff").unwrap_or(1.0),
            timeout: definition.number(Field::Timeout).map(units::time),
            trigger: definition.trigger(),
            is_effect: definition.has(Field::Effect),
            is_service: definition.has(Field::Service),
            has_teardown: definition.has(Field::Teardown),
        });
        self.distinct.len() as u32 - 1
    }

    /// The profile's pools that decide anything.
    pub(super) fn used_pools<'p>(&self, profile: &'p Profile) -> impl Iterator<Item = &'p (String, Amount)> {
        profile.pools.iter().zip(&self.is_used).filter(|(_, is_used)| **is_used).map(|(pool, _)| pool)
    }

    /// One problem for each pool that nothing uses, or that is too small for some of `wanted`.
    pub(super) fn check(&self, nodes: &Nodes, profile: &Profile, wanted: impl Iterator<Item = NodeId>) -> Vec<Problem> {
        let mut too_large = vec![Vec::new(); profile.pools.len()];
        for node in wanted.take(if self.numbers.is_empty() || profile.pools.is_empty() { 0 } else { usize::MAX }) {
            for &(pool, amount) in &self.of(node).demands {
                if amount > self.capacities[pool as usize] {
                    too_large[pool as usize].push((node, amount));
                }
            }
        }
        let mut unlimited: Vec<&str> = self.unlimited.iter().map(String::as_str).collect();
        unlimited.sort_unstable();
        let text = |amount| units::quantity_text(units::quantity(amount));
        let host = quote(&profile.name);
        let report = |pool: usize| {
            let (name, capacity) = &profile.pools[pool];
            let demands = &too_large[pool];
            if !self.is_used[pool] {
                let help = closest(name, unlimited.iter().copied())
                    .map_or("remove it, or give nodes `resources`".into(), |close| {
                        format!("did you mean {}?", quote(close))
                    });
                let message = format!("no node uses the pool {} of the profile {host}", quote(name));
                return Some(Problem::new(Code::UnusedPool, message).help(help));
            }
            let &(node, amount) = demands.iter().rev().max_by_key(|demand| demand.1)?;
            let message = format!(
                "{} needs {} of {}, and the profile {host} has only {}",
                quote(nodes.id(node)),
                text(amount),
                quote(name),
                text(*capacity)
            );
            let help = format!("raise the pool to {}, or leave the node out with `--exclude`", text(amount));
            Some(
                Problem::new(Code::PoolTooSmall, message)
                    .about(demands.iter().map(|demand| nodes.id(demand.0)))
                    .help(help),
            )
        };
        (0..profile.pools.len()).filter_map(report).collect()
    }
}
