//! One host's row: when nodes run, and which are paid for.

use super::cache::{self, CacheSettings};
use crate::findings::{Code, Problem, quote};
use crate::language::schema::{Key, Shape, key};
use crate::plumbing::units::{self, Amount, Time};
use crate::resolve::fields::check_variable;
use crate::resolve::reader::Reader;
use crate::resolve::scope::Scope;
use crate::source::{Kind, Value};

const GATES: [&str; 3] = ["honor", "race", "relax"];
const ISOLATIONS: [&str; 2] = ["thread", "process"];
const BACKENDS: [&str; 2] = ["local", "dask"];

pub(super) const KEYS: [Key; 15] = [
    key("workers", Shape::Count, "How many attempts run at once (default: the CPUs)."),
    key("budget", Shape::Cost, "What a run may spend (default: no limit)."),
    key("gates", Shape::Word(&GATES), "How cost gates are applied (default: `honor`)."),
    key("pools", Shape::Quantities, "How much of each resource the host has."),
    key("isolation", Shape::Word(&ISOLATIONS), "Where Python functions run (default: `thread`)."),
    key("pass_env", Shape::Variables, "Host variables that every node is handed."),
    key("grace", Shape::Duration, "How long a stopped command may take to exit before it is killed (default: `2s`)."),
    key("observe", Shape::Flag, "With `false`, no attempt is observed."),
    key("backend", Shape::Word(&BACKENDS), "Where attempts run (default: `local`)."),
    key("address", Shape::Text, "The address of the Dask scheduler."),
    cache::FOLDER,
    cache::SIZE,
    cache::REMOTE,
    cache::REMOTE_WRITE,
    cache::TOOLCHAIN,
];

/// How cost gates are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Gates {
    /// A node waits for its gates.
    #[default]
    Honor,
    /// It starts without them, but its result counts only once they have passed.
    Race,
    /// It ignores them.
    Relax,
}

impl Gates {
    pub fn name(self) -> &'static str {
        GATES[self as usize]
    }

    pub fn named(name: &str) -> Option<Self> {
        [Self::Honor, Self::Race, Self::Relax].into_iter().find(|gates| gates.name() == name)
    }
}

/// Where Python functions run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Isolation {
    #[default]
    Thread,
    Process,
}

impl Isolation {
    pub fn name(self) -> &'static str {
        ISOLATIONS[self as usize]
    }
}

/// Where attempts run.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    #[default]
    Local,
    /// On the cluster whose scheduler has this address.
    Dask(String),
}

impl Backend {
    pub fn name(&self) -> &'static str {
        BACKENDS[usize::from(self.address().is_some())]
    }

    pub fn address(&self) -> Option<&str> {
        match self {
            Self::Local => None,
            Self::Dask(address) => Some(address),
        }
    }

    fn read<'t>(reader: &mut Reader<'_, 't>, backend: Option<Value<'t>>, address: Option<Value<'t>>) -> Option<Self> {
        const ADDRESS: &str = "give its scheduler's, as in `address = \"tcp://127.0.0.1:8786\"`";
        let name = backend.map_or(Some("local"), |backend| reader.word(backend, "backend", &BACKENDS))?;
        match (backend.filter(|_| name == "dask"), address) {
            (None, None) => Some(Self::Local),
            (None, Some(address)) => {
                reader.refuse(address.place(), "`address` is for a cluster", "add `backend = \"dask\"`, or remove it")
            }
            (Some(backend), None) => reader.refuse(backend.place(), "a Dask cluster needs an `address`", ADDRESS),
            (Some(_), Some(address)) => match reader.text(address, "address")?.trim() {
                "" => reader.refuse(address.place(), "the cluster's `address` is empty", ADDRESS),
                text => Some(Self::Dask(text.into())),
            },
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Profile {
    pub name: String,
    /// Nothing stands for the host's CPUs.
    pub workers: Option<u32>,
    /// Nothing stands for no limit.
    pub budget: Option<Amount>,
    pub gates: Gates,
    /// Capacities, sorted by name.
    pub pools: Vec<(String, Amount)>,
    pub isolation: Isolation,
    pub pass_env: Vec<String>,
    pub grace: Time,
    pub observes: bool,
    pub backend: Backend,
    pub cache: CacheSettings,
}

impl Default for Profile {
    fn default() -> Self {
        Self {
            name: Self::DEFAULT.into(),
            workers: None,
            budget: None,
            gates: Gates::default(),
            pools: Vec::new(),
            isolation: Isolation::default(),
            pass_env: Vec::new(),
            grace: units::time(2.0),
            observes: true,
            backend: Backend::Local,
            cache: CacheSettings::default(),
        }
    }
}

impl Profile {
    /// The row that applies when none is chosen.
    pub const DEFAULT: &str = "default";

    /// Reads a row that stands in no settings file.
    pub fn from_value(name: &str, row: Value) -> Result<Profile, Vec<Problem>> {
        let mut problems = Vec::new();
        let profile = Self::read(&mut Reader::new(&mut problems, &Scope::default()), name, row);
        problems.iter_mut().for_each(|problem| problem.code = Code::InvalidProfile);
        if problems.is_empty() { Ok(profile) } else { Err(problems) }
    }

    pub(super) fn read<'t>(reader: &mut Reader<'_, 't>, name: &str, row: Value<'t>) -> Profile {
        let keys = reader.keys(row, &KEYS, "a profile", "[profiles.NAME]").unwrap_or_default();
        let [workers, budget, gates, pools, isolation, pass_env, grace, observe, backend, address, cache @ ..] =
            keys.map(|value| value.filter(|value| value.kind() != Kind::Null));
        let pools = pools.and_then(|pools| reader.quantities(pools, "pools")).unwrap_or_default();
        let mut pools: Vec<_> = pools.into_iter().map(|(key, size)| (key.text().into(), units::amount(size))).collect();
        pools.sort();
        let is_unlimited = |budget: &Value| budget.kind() == Kind::Number && budget.number() == f64::INFINITY;
        let budget = budget.filter(|budget| !is_unlimited(budget));
        let pass_env = pass_env.map(|names| reader.texts(names, "pass_env", check_variable));
        Profile {
            name: name.into(),
            workers: workers.and_then(|workers| reader.count(workers, "workers")),
            budget: budget.and_then(|budget| reader.at_least(budget, "budget", 0)).map(units::amount),
            gates: gates.and_then(|gates| Gates::named(reader.word(gates, "gates", &GATES)?)).unwrap_or_default(),
            pools,
            isolation: match isolation.and_then(|isolation| reader.word(isolation, "isolation", &ISOLATIONS)) {
                Some("process") => Isolation::Process,
                _ => Isolation::Thread,
            },
            pass_env: pass_env.into_iter().flatten().map(String::from).collect(),
            grace: grace.and_then(|grace| reader.duration(grace, "grace")).map_or(Self::default().grace, units::time),
            observes: observe.and_then(|observe| reader.flag(observe, "observe")).unwrap_or(true),
            backend: Backend::read(reader, backend, address).unwrap_or_default(),
            cache: CacheSettings::read(reader, cache),
        }
    }

    /// Why no plan can be made under this profile, whatever the graph.
    pub fn contradiction(&self) -> Option<Problem> {
        (self.gates != Gates::Honor && self.budget.is_some()).then(|| {
            let name = quote(&self.name);
            let gates = self.gates.name();
            Problem::new(
                Code::InvalidProfile,
                format!(
                    "the profile {name} has a budget, and `gates = \"{gates}\"` would spend it before the gates pass"
                ),
            )
            .help("use `gates = \"honor\"`, or remove the budget (`--budget inf`)")
        })
    }
}
