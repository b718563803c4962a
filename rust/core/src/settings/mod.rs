//! `edgewise.config.toml`: what belongs to hosts and to the repository, and not to the graph.

mod affected;
mod cache;
mod levels;
mod profile;
mod rules;

use std::sync::Arc;

pub use affected::AffectedSettings;
pub use cache::{CacheSettings, remote_problem};
pub use levels::{Level, Levels};
pub use profile::{Backend, Gates, Isolation, Profile};
pub use rules::{Demand, Rule};

use crate::findings::{self, Code, Finding, Problem, did_you_mean, quote};
use crate::language::schema::{Key, Shape, key};
use crate::resolve::reader::Reader;
use crate::resolve::scope::Scope;
use crate::source::{self, Format, Place, Sources, Value};

const KEYS: [Key; 12] = [
    key("affected", Shape::Any, "Which changed files count for `affected`."),
    key("profiles", Shape::Any, "One row for each kind of host, by name."),
    key("forbid", Shape::Any, "Edges, or chains of them, that may not exist."),
    key("layers", Shape::Any, "Groups of nodes that may need only the groups below them."),
    key("acyclic", Shape::Any, "Nodes among which there may be no cycle."),
    key("intents", Shape::Any, "Why the edges of an imported graph exist."),
    key("levels", Shape::Any, "For a finding code: `error`, `warning` or `off`."),
    cache::FOLDER,
    cache::SIZE,
    cache::REMOTE,
    cache::REMOTE_WRITE,
    cache::TOOLCHAIN,
];

/// The keys of each table of the settings, by its header. The top level has none.
pub const TABLES: [(&str, &[Key]); 7] = [
    ("", &KEYS),
    ("[profiles.NAME]", &profile::KEYS),
    ("[affected]", &affected::KEYS),
    ("[[forbid]]", &rules::FORBID),
    ("[[layers]]", &rules::LAYERS),
    ("[[acyclic]]", &rules::ACYCLIC),
    ("[[intents]]", &rules::INTENTS),
];

#[derive(Clone, Debug, Default)]
pub struct Settings {
    /// In file order.
    pub profiles: Vec<Profile>,
    /// Where each profile's name stands in `sources`.
    pub profile_places: Vec<Place>,
    pub affected: AffectedSettings,
    pub rules: Vec<Rule>,
    pub levels: Levels,
    /// For every profile that does not say otherwise.
    pub cache: CacheSettings,
    pub sources: Sources,
}

impl Settings {
    pub fn read(name: &str, bytes: Vec<u8>) -> Result<Settings, Vec<Finding>> {
        let (text, damage) = source::decode(bytes);
        let text = Arc::new(text);
        let mut settings = Settings::default();
        settings.sources.add(name, text.clone());
        let mut problems = Vec::new();
        match damage.map_or_else(|| Format::Toml.parse(&text), |problem| Err(vec![problem])) {
            Ok(tree) => settings.fill(&mut Reader::new(&mut problems, &Scope::default()), tree.root()),
            Err(found) => problems = found,
        }
        if problems.is_empty() { Ok(settings) } else { Err(findings::settle(problems, &settings.sources)) }
    }

    fn fill<'t>(&mut self, reader: &mut Reader<'_, 't>, root: Value<'t>) {
        let [affected, profiles, forbid, layers, acyclic, intents, levels, cache @ ..] =
            reader.keys(root, &KEYS, "the settings", "[profiles.NAME]").unwrap_or_default();
        self.affected = AffectedSettings::read(reader, affected);
        self.rules = rules::read(reader, [forbid, layers, acyclic, intents]);
        self.levels = Levels::read(reader, levels);
        self.cache = CacheSettings::read(reader, cache);
        let rows = profiles.and_then(|profiles| reader.mapping(profiles, "profiles", "[profiles.NAME]"));
        (self.profiles, self.profile_places) = rows
            .into_iter()
            .flatten()
            .map(|(name, row)| (Profile::read(reader, name.text(), row), name.place()))
            .unzip();
    }

    /// The row of that name. With no name, the row `default` if there is one, else the defaults.
    pub fn profile(&self, name: Option<&str>) -> Result<Profile, Box<Problem>> {
        match (self.profiles.iter().find(|profile| profile.name == name.unwrap_or(Profile::DEFAULT)), name) {
            (Some(profile), _) => Ok(Profile { cache: profile.cache.clone().or(&self.cache), ..profile.clone() }),
            (None, None | Some(Profile::DEFAULT)) => Ok(Profile { cache: self.cache.clone(), ..Profile::default() }),
            (None, Some(name)) => {
                let help = if self.profiles.is_empty() {
                    format!("add {} to edgewise.config.toml, beside the graph", quote(&format!("[profiles.{name}]")))
                } else {
                    did_you_mean(name, self.profiles.iter().map(|profile| profile.name.as_str()))
                };
                Err(Box::new(
                    Problem::new(Code::InvalidProfile, format!("there is no profile {}", quote(name))).help(help),
                ))
            }
        }
    }
}
