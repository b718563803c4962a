//! What a repository demands of its graphs: `[[forbid]]`, `[[layers]]`, `[[acyclic]]` and `[[intents]]`.

use std::num::NonZeroUsize;

use crate::findings::{Code, Problem, did_you_mean, quote};
use crate::imported::{Kinds, OUTSIDE};
use crate::language::data::Data;
use crate::language::edge::Intent;
use crate::language::paths;
use crate::language::schema::{Key, Shape, key};
use crate::resolve::reader::Reader;
use crate::source::{Kind, Place, Value};

const NAME: Key = key("name", Shape::Text, "What findings and the baseline call the rule.");
const WHY: Key = key("why", Shape::Text, "The reason, for people.");
const GRAPH: Key = key("graph", Shape::Paths, "The files of the graphs that it is for. By default, all.");
const DEV: Key = key("dev", Shape::Flag, "Whether dev dependencies count. By default they do.");
const TYPING: Key = key("typing", Shape::Flag, "Whether imports for type checkers count. By default they do.");
const LAZY: Key = key("lazy", Shape::Flag, "Whether imports inside functions count. By default they do.");
const NODES: Key = key("nodes", Shape::Texts, "Selectors for the dependents.");
const NEEDS: Key = key("needs", Shape::Texts, "Selectors for their dependencies.");

pub(super) const FORBID: [Key; 9] = [
    NAME,
    WHY,
    GRAPH,
    DEV,
    TYPING,
    LAZY,
    NODES,
    NEEDS,
    key("transitive", Shape::Flag, "Chains through other nodes count too."),
];
pub(super) const LAYERS: [Key; 7] = [
    NAME,
    WHY,
    GRAPH,
    DEV,
    TYPING,
    LAZY,
    key("order", Shape::Any, "Each layer's selectors, from the highest to the lowest."),
];
pub(super) const ACYCLIC: [Key; 7] = [
    NAME,
    WHY,
    GRAPH,
    TYPING,
    LAZY,
    key("nodes", Shape::Texts, "Selectors for the nodes."),
    key("fold", Shape::Any, "The depth of the packages or folders that an import graph is folded to first."),
];
pub(super) const INTENTS: [Key; 5] = [WHY, GRAPH, NODES, NEEDS, key("intent", Shape::Intent, "Why these edges exist.")];

/// Texts, each with where it stands.
type Placed = Vec<(String, Place)>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Demand {
    /// The first group may not need the second.
    Forbid { is_transitive: bool },
    /// No group may need an earlier one.
    Layers,
    /// The one group holds no cycle.
    Acyclic { depth: Option<NonZeroUsize> },
    /// Where the first group needs the second, this is why.
    Intent(Intent),
}

#[derive(Clone, Debug)]
pub struct Rule {
    pub demand: Demand,
    /// As given, or else made from the selectors.
    pub name: String,
    pub why: Option<String>,
    /// Paths or globs. With none, it is for every graph.
    pub graphs: Placed,
    pub counts_dev: bool,
    /// The kinds of import that don't count.
    pub left_out: Kinds,
    /// Lists of selectors, none of them empty.
    pub groups: Vec<Placed>,
    pub place: Place,
}

impl Rule {
    /// Whether one of its selectors starts like this.
    pub fn has_selector(&self, start: &str) -> bool {
        self.groups.iter().flatten().any(|(selector, _)| selector.trim_start_matches('!').starts_with(start))
    }

    pub fn names_outside(&self) -> bool {
        self.has_selector(OUTSIDE)
    }

    /// Whether it is for the graph at this path from the folder of the settings.
    pub fn covers(&self, graph: &str) -> bool {
        let matches = |pattern: &str| pattern == graph || paths::matches_glob(pattern, graph.as_bytes());
        self.graphs.is_empty() || self.graphs.iter().any(|pattern| matches(&pattern.0))
    }
}

/// Reads the lists under `forbid`, `layers`, `acyclic` and `intents`.
pub(super) fn read<'t>(reader: &mut Reader<'_, 't>, lists: [Option<Value<'t>>; 4]) -> Vec<Rule> {
    type ReadRow<'t> = fn(&mut Reader<'_, 't>, Value<'t>) -> Option<Rule>;
    let kinds: [(&str, ReadRow<'t>); 4] =
        [("forbid", forbid), ("layers", layers), ("acyclic", acyclic), ("intents", intents)];
    let mut rules: Vec<Rule> = Vec::new();
    for (list, (name, read_row)) in lists.into_iter().zip(kinds) {
        if let Some(item) = list.and_then(|list| list.items().find(|item| item.kind() != Kind::Map)) {
            let message = format!("`{name}` takes tables, not {}", item.describe());
            reader.refuse::<()>(item.place(), message, format!("start each rule with a line `[[{name}]]`"));
            continue;
        }
        // `[forbid]` for `[[forbid]]` can only mean one rule.
        let rows = list.into_iter().flat_map(|list| list.items().chain((list.kind() != Kind::List).then_some(list)));
        rules.extend(rows.filter_map(|row| read_row(reader, row)));
    }
    let mut names = crate::plumbing::table::Map::default();
    for rule in rules.iter().filter(|rule| !matches!(rule.demand, Demand::Intent(_))) {
        if let Some(first) = names.insert(&rule.name, rule.place) {
            reader.report(
                Problem::new(Code::InvalidValue, format!("two rules are called {}", quote(&rule.name)))
                    .at(rule.place)
                    .see(first, "the first")
                    .help("give each a `name` of its own: the baseline tells rules apart by it"),
            );
        }
    }
    rules
}

fn forbid<'t>(reader: &mut Reader<'_, 't>, row: Value<'t>) -> Option<Rule> {
    refuse_arrows(reader, row)?;
    let [name, why, graph, dev, typing, lazy, nodes, needs, transitive] =
        reader.keys(row, &FORBID, "a rule", "[[forbid]]")?;
    let is_transitive = transitive.and_then(|flag| reader.flag(flag, "transitive")).unwrap_or(false);
    let groups = ends(reader, row, nodes, needs);
    rule(reader, row, Demand::Forbid { is_transitive }, groups, [name, why, graph, dev, typing, lazy])
}

fn layers<'t>(reader: &mut Reader<'_, 't>, row: Value<'t>) -> Option<Rule> {
    const HELP: &str =
        "list them from the highest down: `order = [\"folder:apps\", \"folder:libs\"]`, under `[[layers]]`";
    let [name, why, graph, dev, typing, lazy, order] = reader.keys(row, &LAYERS, "layers", "[[layers]]")?;
    let groups = match order {
        None => reader.missing_key(row, "this rule", "order", HELP),
        Some(order) if order.items().count() < 2 => {
            reader.refuse(order.place(), "`order` takes two layers or more", HELP)
        }
        Some(order) => {
            order.items().map(|layer| texts(reader, layer, "order")).collect::<Vec<_>>().into_iter().collect()
        }
    };
    rule(reader, row, Demand::Layers, groups, [name, why, graph, dev, typing, lazy])
}

fn acyclic<'t>(reader: &mut Reader<'_, 't>, row: Value<'t>) -> Option<Rule> {
    let [name, why, graph, typing, lazy, nodes, fold] = reader.keys(row, &ACYCLIC, "a rule", "[[acyclic]]")?;
    let nodes = nodes.or_else(|| reader.missing_key(row, "this rule", "nodes", "`\"*\"` is every node"))?;
    let groups = texts(reader, nodes, "nodes").map(|group| vec![group]);
    let depth = fold.and_then(|fold| {
        let depth = (fold.kind() == Kind::Number).then(|| fold.text().parse().ok()).flatten();
        depth.or_else(|| reader.refuse(fold.place(), "`fold` takes a whole number", "write 1 or more"))
    });
    rule(reader, row, Demand::Acyclic { depth }, groups, [name, why, graph, None, typing, lazy])
}

fn intents<'t>(reader: &mut Reader<'_, 't>, row: Value<'t>) -> Option<Rule> {
    refuse_arrows(reader, row)?;
    let [why, graph, nodes, needs, intent] = reader.keys(row, &INTENTS, "a rule", "[[intents]]")?;
    let groups = ends(reader, row, nodes, needs);
    let value = intent.or_else(|| reader.missing_key(row, "this rule", "intent", "add `intent = \"cost_gate\"`"))?;
    let written = reader.text(value, "intent")?;
    let intent = Intent::named(&written).or_else(|| {
        let help = did_you_mean(&written, Intent::ALL.into_iter().map(Intent::name));
        reader.refuse(value.place(), format!("{} is not an intent", quote(&written)), help)
    })?;
    rule(reader, row, Demand::Intent(intent), groups, [None, why, graph, None, None, None])
}

/// Tools disagree on which way `from` and `to` point, and a rule read backwards guards nothing.
fn refuse_arrows(reader: &mut Reader, row: Value) -> Option<()> {
    let Some((key, _)) = row.entries().find(|(key, _)| key.is("from") || key.is("to")) else { return Some(()) };
    reader.report(
        Problem::new(Code::UnknownField, format!("unknown key {} in a rule", quote(key.text())))
            .at(key.place())
            .help("write `nodes` for the dependents, and `needs` for their dependencies"),
    );
    None
}

fn ends<'t>(
    reader: &mut Reader<'_, 't>,
    row: Value<'t>,
    nodes: Option<Value<'t>>,
    needs: Option<Value<'t>>,
) -> Option<Vec<Placed>> {
    let ends = [(nodes, "nodes"), (needs, "needs")].map(|(value, name)| {
        let help = "`nodes` selects the dependents, and `needs` their dependencies; `\"*\"` is every node";
        let value = value.or_else(|| reader.missing_key(row, "this rule", name, help))?;
        texts(reader, value, name)
    });
    ends.into_iter().collect()
}

/// One text or a list of them, with no control character, and not empty.
fn texts<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>, name: &str) -> Option<Placed> {
    if value.kind() == Kind::List && value.count() == 0 {
        return reader.refuse(value.place(), format!("{} holds an empty list", quote(name)), "list a selector");
    }
    let items = value.items().chain((value.kind() != Kind::List).then_some(value));
    let texts: Vec<_> = items.map(|item| Some((line(reader, item, name)?, item.place()))).collect();
    texts.into_iter().collect()
}

fn line<'t>(reader: &mut Reader<'_, 't>, value: Value<'t>, name: &str) -> Option<String> {
    let text = reader.text_of(Data::literal(value), value.place(), name)?;
    if text.is_empty() || text.contains(char::is_control) {
        let message = format!("{} can't be {}", quote(name), quote(&text));
        return reader.refuse(value.place(), message, "write one line of text");
    }
    Some(text.into())
}

fn rule<'t>(
    reader: &mut Reader<'_, 't>,
    row: Value<'t>,
    demand: Demand,
    groups: Option<Vec<Placed>>,
    [name, why, graph, dev, typing, lazy]: [Option<Value<'t>>; 6],
) -> Option<Rule> {
    let name = name.and_then(|name| line(reader, name, "name"));
    let why = why.and_then(|why| reader.text_of(Data::literal(why), why.place(), "why"));
    let mut graphs = graph.and_then(|graph| texts(reader, graph, "graph")).unwrap_or_default();
    graphs.iter_mut().for_each(|(path, _)| *path = paths::clean(path).map_or(path.clone(), String::from));
    let counts_dev = dev.and_then(|dev| reader.flag(dev, "dev")).unwrap_or(true);
    let mut left_out = Kinds::NONE;
    for (flag, key, kind) in [(typing, "typing", Kinds::TYPING), (lazy, "lazy", Kinds::LAZY)] {
        if flag.and_then(|flag| reader.flag(flag, key)) == Some(false) {
            left_out = left_out.and(kind);
        }
    }
    let groups = groups?;
    let name = name.unwrap_or_else(|| {
        let list = |group: &Placed| group.iter().map(|selector| &*selector.0).collect::<Vec<_>>().join(", ");
        let joined = |word| groups.iter().map(list).collect::<Vec<_>>().join(word);
        match demand {
            Demand::Forbid { is_transitive: false } => joined(" may not need "),
            Demand::Forbid { is_transitive: true } => joined(" may not reach "),
            Demand::Layers => joined(" > "),
            Demand::Acyclic { .. } => format!("no cycle in {}", joined("")),
            Demand::Intent(_) => joined(" needs "),
        }
    });
    let why = why.map(|why| why.split_whitespace().collect::<Vec<_>>().join(" "));
    Some(Rule { demand, name, why, graphs, counts_dev, left_out, groups, place: row.place() })
}
