//! Which node used the files of which other.

use std::collections::BTreeMap;

use edgewise_core::NodeId;
use edgewise_core::audit::{Conduct, Handover, Observations, Usage};
use edgewise_core::table::Map;

use super::{Latest, Observed, text};
use crate::key::Scan;
use crate::reads::Access;

const MOST_FILES: usize = 12;

fn paths_with(observed: &Observed, access: Access) -> Vec<String> {
    observed.reads().filter(|read| read.access == access).map(|read| text(read.path)).collect()
}

impl Latest<'_> {
    pub fn observations(&self) -> Observations {
        let scan = Scan::new(&self.host);
        let all: Vec<Observed> = self.all_observed().collect();
        let mut writers: Map<&[u8], Vec<NodeId>> = Map::default();
        for observed in &all {
            for read in observed.reads().filter(|read| read.access == Access::Left) {
                writers.entry(read.path).or_default().push(observed.node);
            }
        }
        let mut observations = Observations::default();
        for observed in &all {
            let node = observed.node;
            let inspector = self.inspector(&scan, node);
            // By maker.
            let mut used: BTreeMap<NodeId, Vec<(Usage, &[u8])>> = BTreeMap::new();
            for read in observed.reads().filter(|read| read.access != Access::Notes) {
                let usage = match read.access {
                    Access::Opened | Access::Executed => Usage::Opened,
                    Access::Absent => Usage::Absent,
                    _ => Usage::Examined,
                };
                let others = writers.get(read.path).into_iter().flatten().copied();
                for maker in inspector.producers().of(read.path).into_iter().chain(others) {
                    if maker != node {
                        used.entry(maker).or_default().push((usage, read.path));
                    }
                }
            }
            for (from, mut files) in used {
                files.sort_unstable();
                files.dedup();
                // Nothing is wrong with a look for an absent file of a node that it does not wait for.
                if files[0].0 == Usage::Opened && !inspector.has_ancestor(from) {
                    files.retain(|file| file.0 != Usage::Absent);
                }
                observations.handovers.push(Handover {
                    from,
                    to: node,
                    files: files.iter().take(MOST_FILES).map(|file| (file.0, text(file.1))).collect(),
                    count: files.len(),
                });
            }
            if self.is_complete(observed, &inspector) {
                let conduct = Conduct {
                    uses_network: observed.summary.uses_network,
                    writes_elsewhere: observed.summary.writes_elsewhere,
                    listed: paths_with(observed, Access::Listed),
                    left: paths_with(observed, Access::Left),
                };
                observations.complete.insert(node, conduct);
            }
        }
        observations
    }
}
