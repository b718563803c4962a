//! Numbers the nodes by id, and deals with ids that are given twice or not at all.

use super::expand::{Expansion, NONE, Site};
use super::needs;
use super::reader::Reader;
use super::scope::Scope;
use crate::findings::{Code, Problem, Suggester, closest, quote};
use crate::plumbing::pages;
use crate::plumbing::table::{Index, Map, Set, sorted_positions};
use crate::source::{Kind, Place, Tree};
use crate::structure::nodes::{NodeId, Nodes, normalize};

/// Declares each name that some node needs and none bears.
pub(crate) fn add_implicit<'t>(expansion: &mut Expansion<'t>, tree: &'t Tree<'t>, top: &Scope<'t>, are_lists: bool) {
    let index = Index::new(&expansion.ids);
    let mut wanted = Vec::new();
    let mut found = Vec::new();
    let mut unheard = Vec::new();
    let mut missing = Vec::new();
    let mut seen = Set::default();
    for sites in expansion.sites.chunks(64) {
        for site in sites.iter().filter(|site| site.body != NONE) {
            let body = tree.value(site.body);
            let copy = expansion.matrices.get(site.matrix as usize).map(|matrix| (matrix, site.copy));
            let mut reader = Reader { copy, ..Reader::new(&mut unheard, expansion.scope(site.scope, top)) };
            let is_id = |name: &str| are_lists || index.find(&expansion.ids, name).is_some();
            if let Some(value) = if are_lists { Some(body) } else { body.get("needs") } {
                needs::read(&mut reader, value, &is_id, &mut wanted);
            }
        }
        index.find_all(&expansion.ids, &wanted, &mut found);
        for (need, _) in wanted.drain(..).zip(&found).filter(|(_, found)| **found == Index::ABSENT) {
            let normal = normalize(&need.name);
            if !seen.contains(&*normal) && index.find(&expansion.ids, &normal).is_none() {
                seen.insert(normal.into_owned());
                missing.push(need);
            }
        }
    }
    for need in missing {
        expansion.push(&need.name, Site::at(need.place, NONE, NONE));
    }
}

/// Sorts the ids. Returns the nodes, still empty, and each one's position among the sites.
pub(crate) fn number(expansion: &mut Expansion, is_file: bool) -> (Nodes, Vec<u32>) {
    let mut positions = sorted_positions(&expansion.ids);
    let mut ids = expansion.ids.gather(&positions);
    if (1..ids.len() as u32).any(|at| ids.bytes(at) == ids.bytes(at - 1)) {
        positions = drop_duplicates(expansion, positions, is_file);
        ids = expansion.ids.gather(&positions);
    }
    let spelled = (0..).zip(&positions).take(if expansion.spellings.is_empty() { 0 } else { usize::MAX });
    let spellings = spelled.filter_map(|(node, &site)| Some((node, spelling(expansion, site)?.to_owned()))).collect();
    expansion.ids = Default::default();
    (Nodes::named(ids, spellings), positions)
}

fn spelling<'e>(expansion: &'e Expansion, site: u32) -> Option<&'e str> {
    expansion
        .spellings
        .binary_search_by_key(&site, |spelling| spelling.0)
        .ok()
        .map(|at| expansion.spellings[at].1.as_str())
}

fn drop_duplicates(expansion: &mut Expansion, mut positions: Vec<u32>, is_file: bool) -> Vec<u32> {
    let mut kept = Vec::new();
    let mut problems = Vec::new();
    let mut spare = Vec::new();
    let mut repeated = Set::default();
    for same in positions.chunk_by_mut(|&a, &b| expansion.ids.bytes(a) == expansion.ids.bytes(b)) {
        same.sort_by_key(|&site| expansion.sites[site as usize].place);
        kept.push(same[0]);
        // The copies and members of a repeated id, which sort after it, are that id's finding.
        if same.len() == 1 || lies_in(expansion.ids.get(same[0]), &repeated) {
            continue;
        }
        if same.iter().all(|&site| expansion.sites[site as usize].barrier != NONE) {
            repeated.insert(expansion.ids.get(same[0]).to_owned());
        }
        let written = |site| spelling(expansion, site).unwrap_or(expansion.ids.get(site));
        let is_literal = |site: Site| site.scope == NONE && site.matrix == NONE;
        for &again in &same[1..] {
            let id = written(again);
            let first = expansion.sites[same[0] as usize];
            let second = expansion.sites[again as usize];
            let duplicate = |help| {
                Problem::new(Code::DuplicateId, format!("two nodes have the id {}", quote(id)))
                    .at(second.place)
                    .see(first.place, "the other one")
                    .help(help)
            };
            let problem = if id != written(same[0]) {
                duplicate("the two differ only in Unicode composition: rename one")
            } else if is_file && is_literal(first) && is_literal(second) {
                Problem::duplicate_key(id, second.place, first.place)
            } else {
                duplicate("rename one of them")
            };
            problems.push(problem.about([id]));
            spare.push((id.to_owned(), second));
        }
    }
    expansion.problems.append(&mut problems);
    expansion.spare.append(&mut spare);
    kept
}

/// Whether `id` is one of `ids`, or a member or a copy of one.
pub(crate) fn lies_in(id: &str, ids: &Set<String>) -> bool {
    !ids.is_empty() && (ids.contains(id) || id.match_indices(['/', '[']).any(|(end, _)| ids.contains(&id[..end])))
}

/// A name in `needs` that no node bears.
pub(crate) struct Unknown {
    pub name: String,
    pub place: Place,
    pub dependent: String,
    pub scope: u32,
}

/// Gives one problem for each name, however many nodes need it.
pub(crate) fn report_unknown(
    mut unknown: Vec<Unknown>,
    nodes: &Nodes,
    expansion: &Expansion,
    top: &Scope,
) -> Vec<Problem> {
    unknown.retain(|unknown| !lies_in(&unknown.name, &expansion.broken));
    unknown.sort_by_key(|unknown| unknown.place);
    let mut suggester = Suggester::new(&nodes.ids);
    let mut problems = Vec::<Problem>::new();
    let mut numbers = Map::<&str, usize>::default();
    for Unknown { name, place, dependent, scope } in &unknown {
        let number = *numbers.entry(name).or_insert(problems.len());
        if let Some(problem) = problems.get_mut(number) {
            problem.nodes.push(dependent.clone());
            if problem.related.len() < 3
                && problem.place != Some(*place)
                && problem.related.iter().all(|related| related.0 != *place)
            {
                problem.related.push((*place, "also needed here".into()));
            }
            continue;
        }
        let scope = expansion.scope(*scope, top);
        let mut members: Vec<&str> =
            scope.members.iter().flat_map(|members| members.iter().map(String::as_str)).take(1000).collect();
        members.sort_unstable();
        let help = match closest(name, members).or_else(|| suggester.closest(name)).filter(|&close| close != dependent)
        {
            Some(close) => format!("did you mean {}?", quote(close)),
            None if name.split([',', ' ']).all(|part| part.is_empty() || nodes.find(part).is_some()) => {
                "write several ids as a list: `[first, second]`".into()
            }
            None => "declare a node with this id, or remove the edge".into(),
        };
        let problem =
            Problem::new(Code::UnknownNode, format!("{} needs {}, which is not a node", quote(dependent), quote(name)));
        problems.push(scope.with_uses(problem.at(*place).about([dependent.as_str()]).help(help)));
    }
    problems
}

/// Each site's node, or `NONE` for a duplicate.
pub(crate) fn invert(positions: &[u32], sites: usize) -> Vec<NodeId> {
    let mut nodes = pages::filled(NONE, sites);
    (0..).zip(positions).for_each(|(node, &site)| nodes[site as usize] = node);
    nodes
}

/// Whether a document maps ids straight to what they need, rather than holding `nodes`.
pub(crate) fn is_mapping(tree: &Tree) -> bool {
    let root = tree.root();
    let is_edge = |value: crate::source::Value| value.kind() != Kind::Map || value.get("node").is_some();
    match root.get("nodes") {
        Some(nodes) if nodes.kind() != Kind::List || !nodes.items().all(is_edge) => nodes.kind() == Kind::Text,
        // `nodes: []` alone means an empty graph far more often than a node of that name.
        Some(_) => {
            root.entries().any(|(key, _)| !key.is("nodes") && !key.is("version"))
                && root.entries().all(|(_, value)| is_edge(value))
        }
        None => {
            root.kind() == Kind::Map
                && root.get("version").is_none_or(|version| version.kind() != Kind::Number)
                && root.entries().all(|(_, value)| is_edge(value))
        }
    }
}
