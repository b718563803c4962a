//! Each member's own slice of a lockfile: the entries that it depends on, directly or not.

use std::convert::Infallible;

use edgewise_core::Draft;
use edgewise_core::condensed::Condensed;
use edgewise_core::hash::{self, Digest};
use edgewise_core::table::Rows;

use super::format::Lockfile;
use super::{Locked, digest};
use crate::{File, Root};

/// A digest for each node of the workspace, and one more for its root. Nothing if there is no such lockfile.
///
/// Where the format can't tell, the whole file counts.
pub(crate) fn slices(workspace: &Draft, root: &Root, name: &str) -> Option<Vec<Digest>> {
    let bytes = std::fs::read(root.path(name)).ok()?;
    let whole = hash::hash(&bytes);
    let mut found = vec![None; workspace.nodes.len() + 1];
    if let Some(format) = Lockfile::named(name) {
        let file = File::decode(name.into(), bytes);
        let (preamble, rest) = format.split(&file);
        if let Some(tree) = format.parse(&rest)
            && let Some(locked) = format.read(&tree)
        {
            slice(&locked, format, preamble, workspace, &mut found);
        }
    }
    Some(found.into_iter().map(|slice| slice.unwrap_or(whole)).collect())
}

fn slice(locked: &Locked, format: Lockfile, preamble: &str, workspace: &Draft, found: &mut [Option<Digest>]) {
    let packages = &locked.packages;
    let members = locked.members(workspace);
    let mut edges = Rows::default();
    for package in packages {
        edges.items.extend(package.needs.iter().map(|need| need.0));
        edges.end_row();
    }
    let graph = Condensed::new(&edges);
    let mut sums = graph.no_sums();
    let mut reached = |package: u32| {
        let Ok(sum) = graph.sum(package, &mut sums, |group, beyond| {
            let own = group.iter().map(|&package| {
                let package = &packages[package as usize];
                let key = [&*package.name, &package.version, &package.source].join("\0");
                hash::hash(&[&digest(&package.entries)[..], key.as_bytes()].concat())
            });
            Ok::<_, Infallible>(unordered(own.chain(beyond.into_iter().copied()).collect()))
        });
        *sum
    };

    // What the root itself installs is there for all members. A uv root may also depend on the members themselves.
    let mut shared =
        vec![digest(&locked.settings), hash::hash(preamble.lines().collect::<Vec<_>>().join("\n").as_bytes())];
    for (number, root) in (0..).zip(packages).filter(|(_, package)| package.folder.as_deref() == Some("")) {
        if format == Lockfile::Uv {
            let fetched = root.needs.iter().filter(|need| members[need.0 as usize].is_empty());
            shared.extend(fetched.map(|need| reached(need.0)));
        } else {
            shared.push(reached(number));
        }
    }
    // So is what no package asks for, such as the tools of a uv workspace whose root is no package.
    let mut is_asked_for = vec![false; packages.len()];
    edges.items.iter().for_each(|&needed| is_asked_for[needed as usize] = true);
    for (number, package) in (0..).zip(packages) {
        if !is_asked_for[number as usize] && members[number as usize].is_empty() && package.folder.is_none() {
            shared.push(reached(number));
        }
    }
    let shared = unordered(shared);
    for (number, members) in (0..).zip(&members) {
        for &member in members {
            let known = found[member as usize].unwrap_or(shared);
            found[member as usize] = Some(unordered(vec![known, reached(number)]));
        }
    }
}

/// The same for any order, since an entry's place in the file moves when others come and go.
fn unordered(mut digests: Vec<Digest>) -> Digest {
    digests.sort_unstable();
    hash::hash(digests.as_flattened())
}
