//! Pools that ration a host as its load edges did.

use crate::analysis::audit::roles::Roles;
use crate::language::schema::Field;
use crate::plumbing::table::{Map, Rows, Set};
use crate::scheduler::{EventKind, Scheduler};
use crate::settings::Profile;
use crate::source::Place;
use crate::structure::nodes::{NodeId, Nodes};

#[derive(Clone, Debug)]
pub struct Pool {
    pub name: String,
    /// The most members that ran at once with the load edges.
    pub capacity: u32,
    /// Sorted, each with what it takes.
    pub members: Vec<(NodeId, u32)>,
}

/// The sets of nodes that load edges join.
pub(super) fn crowds(rivals: &Rows, roles: &Roles) -> Vec<Vec<NodeId>> {
    let behind = rivals.reversed();
    let mut seen = vec![false; rivals.len()];
    let mut crowds = Vec::new();
    for first in (0..rivals.len() as NodeId).filter(|&node| !rivals.row(node).is_empty()) {
        let mut crowd = Vec::new();
        let mut stack = vec![first];
        while let Some(node) = stack.pop() {
            if !std::mem::replace(&mut seen[node as usize], true) {
                crowd.extend((!roles.of(node).is_hollow).then_some(node));
                stack.extend(rivals.row(node).iter().chain(behind.row(node)));
            }
        }
        crowd.sort_unstable();
        crowds.extend((crowd.len() > 1).then_some(crowd));
    }
    crowds
}

/// For each member of each crowd, the most members that ran at once while it did.
pub(super) fn company(run: &Scheduler, crowds: &[Vec<NodeId>]) -> Vec<Vec<u32>> {
    let seats: Map<NodeId, (usize, usize)> = (crowds.iter().enumerate())
        .flat_map(|(crowd, members)| members.iter().enumerate().map(move |(at, &node)| (node, (crowd, at))))
        .collect();
    let mut company: Vec<Vec<u32>> = crowds.iter().map(|members| vec![0; members.len()]).collect();
    // For each crowd: how many run, and the counts that no later one has matched, each with its event.
    let mut tallies: Vec<(u32, Vec<(usize, u32)>)> = vec![(0, Vec::new()); crowds.len()];
    let mut starts = Map::default();
    for (number, event) in run.events().iter().enumerate().filter(|entry| entry.1.worker.is_some()) {
        let Some(&(crowd, at)) = seats.get(&event.node) else { continue };
        let (running, peaks) = &mut tallies[crowd];
        match event.kind {
            EventKind::Started => {
                *running += 1;
                peaks.truncate(peaks.partition_point(|peak| peak.1 > *running));
                peaks.push((number, *running));
                starts.insert(event.node, number);
            }
            EventKind::Stopping => {}
            _ => {
                *running -= 1;
                let peak = peaks[peaks.partition_point(|peak| peak.0 < starts[&event.node])].1;
                company[crowd][at] = company[crowd][at].max(peak);
            }
        }
    }
    company
}

/// A member takes as much of its pool as it had of the host: one that ran alone takes it all.
/// `places` says which nodes are written once, as a matrix's copies are, and so must take the same.
pub(super) fn size(
    nodes: &Nodes,
    places: &[Place],
    profile: &Profile,
    crowds: &[Vec<NodeId>],
    company: &[Vec<u32>],
) -> Vec<Pool> {
    let mut taken: Set<String> = profile.pools.iter().map(|pool| pool.0.clone()).collect();
    for tree in nodes.having(Field::Resources).filter_map(|node| nodes.definition(node).tree(Field::Resources)) {
        taken.extend(tree.root().entries().map(|entry| entry.0.text().into()));
    }
    let names = (1..).map(|number| if number == 1 { "heavy".into() } else { format!("heavy-{number}") });
    let pool = |((members, company), name): ((&Vec<NodeId>, &Vec<u32>), String)| {
        let capacity = company.iter().copied().fold(1, u32::max);
        let mut most = Map::<Place, u32>::default();
        for (&node, &count) in members.iter().zip(company) {
            let most = most.entry(places[node as usize]).or_insert(1);
            *most = count.max(*most);
        }
        let members = members.iter().map(|&node| (node, capacity / most[&places[node as usize]])).collect();
        Pool { name, capacity, members }
    };
    crowds.iter().zip(company).zip(names.filter(|name| !taken.contains(name))).map(pool).collect()
}
