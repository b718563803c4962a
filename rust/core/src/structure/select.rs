//! Selectors: an exact id, a glob, `tag:NAME` or `folder:PATH`, with a trailing `+` for dependents.

use crate::findings::{Code, Problem, Suggester, closest, quote, quote_all};
use crate::language::paths;
use crate::language::schema::Field;
use crate::source::Place;
use crate::structure::nodes::{NodeId, Nodes, normalize};

/// The nodes that a command works on.
#[derive(Clone, Debug)]
pub struct Selection {
    /// What was asked for, sorted.
    pub targets: Vec<NodeId>,
    /// The targets and all that they need.
    pub is_selected: Vec<bool>,
}

/// What one selector stands for.
#[derive(Clone, Debug)]
pub struct Matches {
    /// Sorted, and never empty.
    pub nodes: Vec<NodeId>,
    /// The node that the selector names by its exact id.
    pub named: Option<NodeId>,
}

pub fn matching(nodes: &Nodes, selector: &str) -> Result<Matches, Box<Problem>> {
    if let Some(node) = nodes.find(selector) {
        return Ok(Matches { nodes: vec![node], named: Some(node) });
    }
    if let Some(base) = selector.strip_suffix('+') {
        // `g+++` is `g++` with its dependents; more than one `+` adds nothing.
        let base = if nodes.find(base).is_some() { base } else { base.trim_end_matches('+') };
        let base = matching(nodes, base)?;
        return Ok(Matches { nodes: marked(&nodes.dependents().reachable(base.nodes)), ..base });
    }
    let tags = |node| nodes.definition(node).texts(Field::Tags);
    let found: Vec<NodeId> = match selector.strip_prefix("tag:") {
        Some(tag) => nodes.having(Field::Tags).filter(|&node| tags(node).any(|known| known == tag)).collect(),
        None => match selector.strip_prefix("folder:").map(|folder| by_folder(nodes, folder)) {
            Some(found) if !found.is_empty() => found,
            _ => by_glob(nodes, &normalize(selector)),
        },
    };
    if !found.is_empty() {
        return Ok(Matches { nodes: found, named: None });
    }
    let close = match selector.strip_prefix("tag:") {
        Some(tag) => {
            closest(tag, nodes.having(Field::Tags).flat_map(tags).collect::<Vec<_>>().iter().map(AsRef::as_ref))
                .map(|tag| format!("tag:{tag}"))
        }
        None if !by_folder(nodes, selector).is_empty() => Some(format!("folder:{selector}")),
        None if selector.starts_with("folder:") => {
            closest(&selector["folder:".len()..], nodes.folders.iter().map(|(_, folder)| folder.as_str()))
                .map(|folder| format!("folder:{folder}"))
        }
        None => Suggester::new(&nodes.ids).closest(selector).map(String::from),
    };
    let help = close
        .map_or("`edgewise list` shows the ids and tags".into(), |close| format!("did you mean {}?", quote(&close)));
    Err(Box::new(Problem::new(Code::InvalidSelector, format!("{} matches no node", quote(selector))).help(help)))
}

/// The nodes whose folder is, or lies in, one that the pattern matches. That is a member's own, or else `cwd`.
fn by_folder(nodes: &Nodes, pattern: &str) -> Vec<NodeId> {
    let pattern = normalize(pattern);
    let pattern = paths::clean(&pattern).unwrap_or(pattern.trim_end_matches('/').into());
    let is_match = |folder: &str| {
        let folder = normalize(folder);
        let mut around = [&*folder].into_iter().chain(paths::ancestors(&folder));
        around.any(|path| path == pattern || !path.is_empty() && paths::matches_glob(&pattern, path.as_bytes()))
    };
    if !nodes.folders.is_empty() {
        return nodes.folders.iter().filter(|(_, folder)| is_match(folder)).map(|(node, _)| *node).collect();
    }
    let cwd = |node| nodes.definition(node).text(Field::Cwd).unwrap_or_default();
    nodes.all().filter(|&node| paths::clean(&cwd(node)).is_some_and(|folder| is_match(&folder))).collect()
}

/// The nodes whose id, or whose bare name as a package, a glob matches. `*` crosses `/` and `:`, since an id is not a path.
fn by_glob(nodes: &Nodes, pattern: &str) -> Vec<NodeId> {
    let flat = |text: &str| text.replace('/', "\0");
    let search = |glob: String| -> Vec<NodeId> {
        let is_match = |name: &str| paths::matches_glob(&glob, flat(name).as_bytes());
        let candidates = nodes.ids.starting_with(paths::literal_start(pattern));
        let mut found: Vec<NodeId> = candidates.filter(|&node| is_match(nodes.ids.get(node))).collect();
        found.extend(nodes.bare_names.iter().filter(|(_, name)| is_match(name)).map(|(node, _)| *node));
        found.sort();
        found.dedup();
        found
    };
    // The brackets of a matrix copy come first, so that `test[*]` finds them; then character classes,
    // but a mistyped `test[os=bsd]` is no class, and must not find `tests`.
    let found = search(paths::with_literal_brackets(&flat(pattern)));
    if found.is_empty() && pattern.contains('[') && !pattern.contains('=') { search(flat(pattern)) } else { found }
}

/// The positions that are set.
pub fn marked(marks: &[bool]) -> Vec<NodeId> {
    (0..).zip(marks).filter(|(_, is_set)| **is_set).map(|(node, _)| node).collect()
}

/// Resolves selectors for a run. With none, `default` applies, else all that involves no effect.
pub fn select(nodes: &Nodes, selectors: &[String], exclude: &[String]) -> Result<Selection, Vec<Problem>> {
    let mut problems = Vec::new();
    let mut find_all = |selectors: &[String]| -> Vec<Matches> {
        selectors
            .iter()
            .filter_map(|selector| matching(nodes, selector).map_err(|problem| problems.push(*problem)).ok())
            .collect()
    };
    let wanted = find_all(selectors);
    let unwanted = find_all(exclude);
    if !problems.is_empty() {
        return Err(problems);
    }
    let mut targets = match nodes.default_selection() {
        _ if !selectors.is_empty() => without_stray_effects(nodes, &wanted).map_err(|problem| vec![*problem])?,
        Some(default) => default.to_vec(),
        None if nodes.any_has(Field::Effect) => {
            without_stray_effects(nodes, &[Matches { nodes: nodes.all().collect(), named: None }])
                .map_err(|problem| vec![*problem])?
        }
        None => nodes.all().collect(),
    };
    if !unwanted.is_empty() {
        let is_dropped = nodes.dependents().reachable(unwanted.into_iter().flat_map(|matches| matches.nodes));
        targets.retain(|&target| !is_dropped[target as usize]);
        if targets.is_empty() {
            let message = format!("excluding {} leaves nothing selected", quote_all(exclude));
            return Err(vec![Problem::new(Code::InvalidSelector, message).help(
                "an exclusion also drops everything downstream of it; to stop waiting for a gate, use `--gates`",
            )]);
        }
    }
    let is_selected = if targets.len() == nodes.len() {
        vec![true; nodes.len()]
    } else {
        nodes.needs.reachable(targets.iter().copied())
    };
    Ok(Selection { targets, is_selected })
}

/// The matched nodes, less those that are or need an effect which no selector names.
fn without_stray_effects(nodes: &Nodes, wanted: &[Matches]) -> Result<Vec<NodeId>, Box<Problem>> {
    let mut targets: Vec<NodeId> = wanted.iter().flat_map(|matches| matches.nodes.iter().copied()).collect();
    targets.sort_unstable();
    targets.dedup();
    if !nodes.any_has(Field::Effect) {
        return Ok(targets);
    }
    let mut is_named = vec![false; nodes.len()];
    let mut named: Vec<NodeId> = wanted.iter().filter_map(|matches| matches.named).collect();
    while let Some(node) = named.pop() {
        if !std::mem::replace(&mut is_named[node as usize], true) && nodes.definition(node).is_barrier() {
            // The copies of a matrix are one node as it was written. An instance's members are not.
            let is_part = |&part: &NodeId| {
                nodes.ids.get(part).strip_prefix(nodes.ids.get(node)).is_some_and(|rest| rest.starts_with('['))
            };
            named.extend(nodes.correctness_parents(node).filter(is_part));
        }
    }
    let stray: Vec<NodeId> = nodes.having(Field::Effect).filter(|&node| !is_named[node as usize]).collect();
    let is_involved = nodes.dependents().reachable(stray.iter().copied());
    let refused = wanted
        .iter()
        .filter_map(|matches| matches.named)
        .find(|&node| is_involved[node as usize])
        .or(targets.first().copied().filter(|_| targets.iter().all(|&node| is_involved[node as usize])));
    if let Some(node) = refused {
        let is_needed = nodes.needs.reachable([node]);
        let effects: Vec<&str> =
            stray.iter().filter(|&&effect| is_needed[effect as usize]).map(|&effect| nodes.id(effect)).collect();
        let message =
            format!("the selection involves the effect {}, which runs only when it is named", quote_all(&effects));
        return Err(Box::new(
            Problem::new(Code::InvalidSelector, message)
                .help(format!("to run it, select {} by its exact id", quote_all(&effects)))
                .about(effects),
        ));
    }
    targets.retain(|&node| !is_involved[node as usize]);
    Ok(targets)
}

/// The targets of a graph's own `default`.
pub(crate) fn default_targets(
    nodes: &Nodes,
    selectors: &[(String, Place)],
    problems: &mut Vec<Problem>,
) -> Vec<NodeId> {
    let wanted: Vec<Matches> = selectors
        .iter()
        .filter_map(|(selector, place)| {
            matching(nodes, selector).map_err(|problem| problems.push(problem.at(*place))).ok()
        })
        .collect();
    without_stray_effects(nodes, &wanted).unwrap_or_else(|problem| {
        let is_involved = nodes.dependents().reachable(problem.nodes.iter().filter_map(|effect| nodes.find(effect)));
        let is_cause =
            |selector: &&(String, Place)| nodes.find(&selector.0).is_some_and(|node| is_involved[node as usize]);
        problems.push(problem.at(selectors.iter().find(is_cause).unwrap_or(&selectors[0]).1));
        Vec::new()
    })
}
