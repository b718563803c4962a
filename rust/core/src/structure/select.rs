//! Selectors: an exact id, a task, a glob, `tag:NAME`, `folder:PATH` or `package:NAME`. A final `+` adds dependents.
//!
//! `in:MEMBERS` adds nothing to a selection. It narrows the others to those members or folders.

use crate::findings::{Code, Problem, Suggester, closest, quote, quote_all};
use crate::language::paths;
use crate::language::schema::Field;
use crate::plumbing::table::Set;
use crate::source::Place;
use crate::structure::members::Companions;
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
    /// Sorted. Only a task that other nodes stand in for matches none.
    pub nodes: Vec<NodeId>,
    /// The nodes that the selector names by their exact id or their task.
    pub named: Vec<NodeId>,
}

const NARROWING: &str = "in:";

/// The nodes that go with the task that a selector names, by member.
fn companions<'n>(nodes: &'n Nodes, selector: &'n str) -> impl Iterator<Item = &'n Companions> {
    nodes.workspace.iter().flat_map(move |workspace| {
        let (member, task) = selector.split_once('#').map_or((None, selector), |(member, task)| (Some(member), task));
        let is_named = move |known: &&Companions| {
            known.task == task && member.is_none_or(|member| member == workspace.members.id(known.member))
        };
        workspace.companions.iter().filter(is_named)
    })
}

fn by_task(nodes: &Nodes, task: &str) -> Vec<NodeId> {
    if !nodes.any_has(Field::Member) {
        return Vec::new();
    }
    let end = format!("#{}", normalize(task));
    nodes.all().filter(|&node| nodes.ids.get(node).ends_with(&end)).collect()
}

/// As [`matching`], where a bare path is a folder too.
pub(crate) fn members_matching(members: &Nodes, selector: &str) -> Result<Vec<NodeId>, Box<Problem>> {
    let found = matching(members, selector)
        .or_else(|problem| matching(members, &format!("folder:{selector}")).or(Err(problem)));
    found.map(|found| found.nodes).map_err(|mut problem| {
        problem.message = format!("{} matches no member or folder", quote(selector));
        if !problem.help.starts_with("did you mean") {
            problem.help = "give a package's name, a glob of names, or a folder".into();
        }
        problem
    })
}

/// What the `in:` selectors leave.
struct Narrowing {
    /// By node.
    is_inside: Vec<bool>,
    members: Set<NodeId>,
}

impl Narrowing {
    fn new(nodes: &Nodes, selectors: &[&str]) -> Result<Self, Box<Problem>> {
        let mut is_inside = vec![false; nodes.len()];
        let mut members = Set::default();
        for &selector in selectors {
            let Some(workspace) = &nodes.workspace else {
                let of_member = by_glob(nodes, &format!("{}#*", normalize(selector)));
                let found = if of_member.is_empty() { members_matching(nodes, selector)? } else { of_member };
                found.into_iter().for_each(|node| is_inside[node as usize] = true);
                continue;
            };
            // Ordinary nodes are in a folder by their `cwd`.
            let mut in_folder = by_folder(nodes, selector.trim_start_matches("folder:"));
            in_folder.retain(|&node| !nodes.definition(node).has(Field::Member));
            match members_matching(&workspace.members, selector) {
                Ok(found) => members.extend(found),
                Err(problem) if in_folder.is_empty() => return Err(problem),
                Err(_) => {}
            }
            in_folder.into_iter().for_each(|node| is_inside[node as usize] = true);
        }
        if let Some(workspace) = &nodes.workspace {
            for node in nodes.all() {
                let id = nodes.ids.get(node);
                let member = workspace.members.find(id.split_once('#').map_or(id, |(member, _)| member));
                is_inside[node as usize] |= member.is_some_and(|member| members.contains(&member));
            }
        }
        Ok(Self { is_inside, members })
    }

    fn apply(&self, matches: &mut Matches) {
        matches.nodes.retain(|&node| self.is_inside[node as usize]);
        matches.named.retain(|&node| self.is_inside[node as usize]);
    }
}

/// What each selector stands for, once those that start with `in:` have narrowed it. Without others, they narrow `all`.
///
/// With `has_companions`, the nodes that go with a task come too.
fn narrowed(
    nodes: &Nodes,
    selectors: &[String],
    all: impl FnOnce() -> Vec<NodeId>,
    has_companions: bool,
) -> Result<Vec<Matches>, Vec<Problem>> {
    let is_narrowing = |selector: &&String| selector.starts_with(NARROWING) && nodes.find(selector).is_none();
    let (within, selectors): (Vec<&String>, Vec<&String>) = selectors.iter().partition(is_narrowing);
    let within: Vec<&str> = within.iter().map(|selector| &selector[NARROWING.len()..]).collect();
    let mut wanted = Vec::new();
    let mut problems = Vec::new();
    for selector in &selectors {
        match matching(nodes, selector) {
            Ok(matches) => wanted.push(matches),
            Err(problem) => problems.push(*problem),
        }
    }
    if !problems.is_empty() {
        return Err(problems);
    }
    if selectors.is_empty() {
        wanted.push(Matches { nodes: all(), named: Vec::new() });
    }
    let narrowing = (!within.is_empty()).then(|| Narrowing::new(nodes, &within));
    let narrowing = narrowing.transpose().map_err(|problem| vec![*problem])?;
    if let Some(narrowing) = &narrowing {
        wanted.iter_mut().for_each(|matches| narrowing.apply(matches));
    }
    for found in selectors.iter().filter(|_| has_companions).flat_map(|selector| companions(nodes, selector)) {
        if narrowing.as_ref().is_none_or(|narrowing| narrowing.members.contains(&found.member)) {
            wanted.push(Matches { nodes: found.nodes.clone(), named: found.nodes.clone() });
        }
    }
    if narrowing.is_some() && wanted.iter().all(|matches| matches.nodes.is_empty()) {
        let what = if selectors.is_empty() { "nothing to run".into() } else { format!("no {}", quote_all(selectors)) };
        let problem = Problem::new(Code::InvalidSelector, format!("there is {what} in {}", quote_all(within)));
        return Err(vec![problem.help("`edgewise list` shows the nodes; `--in '*'` takes every member")]);
    }
    Ok(wanted)
}

/// The sorted nodes that the selectors match, or all nodes. What they need is not brought in.
pub fn listing(nodes: &Nodes, selectors: &[String]) -> Result<Vec<NodeId>, Vec<Problem>> {
    Ok(union(&narrowed(nodes, selectors, || nodes.all().collect(), false)?))
}

fn union(wanted: &[Matches]) -> Vec<NodeId> {
    let mut found: Vec<NodeId> = wanted.iter().flat_map(|matches| matches.nodes.iter().copied()).collect();
    found.sort_unstable();
    found.dedup();
    found
}

pub fn matching(nodes: &Nodes, selector: &str) -> Result<Matches, Box<Problem>> {
    if let Some(node) = nodes.find(selector) {
        return Ok(Matches { nodes: vec![node], named: vec![node] });
    }
    let of_task = by_task(nodes, selector);
    if !of_task.is_empty() || companions(nodes, selector).next().is_some() {
        return Ok(Matches { nodes: of_task.clone(), named: of_task });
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
        None => {
            let found = match selector.split_once(':') {
                Some(("folder", folder)) => by_folder(nodes, folder),
                Some(("package", package)) => by_package(nodes, &normalize(package)),
                _ => Vec::new(),
            };
            if found.is_empty() { by_glob(nodes, &normalize(selector)) } else { found }
        }
    };
    if !found.is_empty() {
        return Ok(Matches { nodes: found, named: Vec::new() });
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
        None if selector.starts_with("package:") => Suggester::new(&nodes.ids)
            .closest(&selector["package:".len()..])
            .map(|package| format!("package:{package}")),
        None => {
            let tasks = nodes.having(Field::Member).filter_map(|node| Some(nodes.ids.get(node).split_once('#')?.1));
            let tasks: Set<&str> = tasks.collect();
            let mut tasks = Vec::from_iter(tasks);
            tasks.sort_unstable();
            match closest(selector, tasks) {
                Some(task) => Some(task.into()),
                None => Suggester::new(&nodes.ids).closest(selector).map(String::from),
            }
        }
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
        let matches = nodes.folders.iter().filter(|(_, folder)| is_match(folder));
        let mut found: Vec<NodeId> = matches.map(|(node, _)| *node).collect();
        // A module has a path for each of its files.
        found.dedup();
        return found;
    }
    let cwd = |node| nodes.definition(node).text(Field::Cwd).unwrap_or_default();
    nodes.all().filter(|&node| paths::clean(&cwd(node)).is_some_and(|folder| is_match(&folder))).collect()
}

/// The modules whose dotted name the pattern matches, with all below them.
fn by_package(nodes: &Nodes, pattern: &str) -> Vec<NodeId> {
    let mut found = [by_glob(nodes, pattern), by_glob(nodes, &format!("{pattern}.*"))].concat();
    found.sort_unstable();
    found.dedup();
    found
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
    let default = || nodes.default_selection().map_or_else(|| nodes.all().collect(), <[_]>::to_vec);
    let wanted = narrowed(nodes, selectors, default, true);
    let unwanted = if exclude.is_empty() { Ok(Vec::new()) } else { listing(nodes, exclude) };
    let (mut wanted, unwanted) = match (wanted, unwanted) {
        (Ok(wanted), Ok(unwanted)) => (wanted, unwanted),
        (wanted, unwanted) => return Err(wanted.err().into_iter().chain(unwanted.err()).flatten().collect()),
    };
    let is_default = selectors.iter().all(|selector| selector.starts_with(NARROWING) && nodes.find(selector).is_none());
    let has_strays = nodes.any_has(Field::Effect) || nodes.any_has(Field::Service);
    // The effects and services that `default` names were let in when the graph was read.
    let mut targets = if is_default && (nodes.default_selection().is_some() || !has_strays) {
        wanted.swap_remove(0).nodes
    } else {
        without_stray_effects(nodes, &wanted).map_err(|problem| vec![*problem])?
    };
    if !unwanted.is_empty() {
        let is_dropped = nodes.dependents().reachable(unwanted);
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

/// By node, whether it is a service, or a barrier that gathers nothing but services.
pub fn services_and_groups(nodes: &Nodes) -> Vec<bool> {
    let mut is_found = vec![false; nodes.len()];
    let mut other_parents: Vec<usize> = nodes.all().map(|node| nodes.needs.row(node).len()).collect();
    let mut pending: Vec<NodeId> = nodes.having(Field::Service).collect();
    while let Some(node) = pending.pop() {
        is_found[node as usize] = true;
        for &child in nodes.dependents().row(node) {
            other_parents[child as usize] -= 1;
            if other_parents[child as usize] == 0 && nodes.only_gathers(child) {
                pending.push(child);
            }
        }
    }
    is_found
}

/// The matched nodes. A service that is a target runs until it is interrupted, so it becomes one only through a
/// selector that matches nothing but services.
fn without_stray_services(nodes: &Nodes, wanted: &[Matches]) -> Vec<NodeId> {
    if !nodes.any_has(Field::Service) {
        return wanted.iter().flat_map(|matches| matches.nodes.iter().copied()).collect();
    }
    let is_service = services_and_groups(nodes);
    let mut targets = Vec::new();
    for matches in wanted {
        let has_only_services = matches.nodes.iter().all(|&node| is_service[node as usize]);
        targets.extend(matches.nodes.iter().filter(|&&node| has_only_services || !is_service[node as usize]));
    }
    targets
}

/// The matched nodes, less stray services and those that are or need an effect which no selector names.
fn without_stray_effects(nodes: &Nodes, wanted: &[Matches]) -> Result<Vec<NodeId>, Box<Problem>> {
    let mut targets = without_stray_services(nodes, wanted);
    targets.sort_unstable();
    targets.dedup();
    if !nodes.any_has(Field::Effect) {
        return Ok(targets);
    }
    let mut is_named = vec![false; nodes.len()];
    let mut named: Vec<NodeId> = wanted.iter().flat_map(|matches| matches.named.iter().copied()).collect();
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
        .flat_map(|matches| matches.named.iter().copied())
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
