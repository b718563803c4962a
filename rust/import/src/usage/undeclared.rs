//! `undeclared-dependency`: a member imports another that its manifest does not name.

use std::path::Path;

use edgewise_core::findings::{self, Code, Problem, Severity, quote};
use edgewise_core::imported::{Kinds, Language};
use edgewise_core::source::Sources;
use edgewise_core::table::Set;
use edgewise_core::{Draft, NodeId};

use super::{Members, Role, Use, Way, by_pair, with_members};
use crate::files::shown;
use crate::folders::around;

/// The further imports that a finding shows.
const SHOWN: usize = 3;

/// The draft, with a finding for each pair of members that lacks a declaration. Nothing if there is none.
pub fn with_undeclared_dependencies(draft: &Draft, root: &Path) -> Option<Draft> {
    // A manifest that was not read, or an edge that was left out, may be the declaration.
    let is_broken = |finding: &findings::Finding| finding.severity == Severity::Error && finding.code != Code::Cycle;
    if draft.findings.iter().any(is_broken) || draft.imported.as_ref()?.origin.left_out != Kinds::NONE {
        return None;
    }
    let mut found = with_members(draft, root, |members| Some(find(members)))?;
    if found.is_empty() {
        return None;
    }
    let mut checked = draft.clone();
    checked.findings.append(&mut found);
    findings::sort(&mut checked.findings);
    Some(checked)
}

fn find(members: &Members) -> Vec<findings::Finding> {
    let nodes = &members.draft.nodes;
    // What a JavaScript workspace's root declares is installed above every member.
    let for_all: Set<&str> = members.imported.origin.root_needs.iter().map(String::as_str).collect();
    let is_undeclared = |user, needed| {
        let folder = members.folder(needed);
        let may_need = &members.imported.details(user).may_need;
        nodes.edge(needed, user).is_none() && !for_all.contains(folder) && !may_need.iter().any(|own| own.0 == folder)
    };
    let mut uses = members.uses(&is_undeclared);
    uses.retain(|found| found.role != Role::Data && found.way != Way::SharedName);
    let mut sources = Sources::default();
    let mut problems = Vec::new();
    for same in by_pair(&uses) {
        // In one environment, a test may well import what its member's dependencies bring along.
        let is_harmless = members.language == Language::Python && same.iter().all(|found| found.role != Role::Shipped);
        if !(is_harmless && is_reached(members, same[0].user, same[0].needed)) {
            problems.push(problem(members, same, &mut sources));
        }
    }
    findings::settle(problems, &sources)
}

fn is_reached(members: &Members, user: NodeId, needed: NodeId) -> bool {
    members.draft.nodes.needs.reachable([user])[needed as usize]
}

/// Whether the import fails where only what the member declares is installed.
fn breaks_users(members: &Members, found: &Use) -> bool {
    // Node also looks in the `node_modules` of each member around the file.
    let mut outer = around(members.folder(found.user)).filter_map(|folder| members.at(folder));
    let is_installed = members.language == Language::JavaScript
        && outer.any(|member| members.draft.nodes.edge(found.needed, member).is_some());
    found.way == Way::Name && found.kind == Kinds::REQUIRED && found.role == Role::Shipped && !is_installed
}

/// `same` are all the imports from one member into another.
fn problem(members: &Members, same: &[Use], sources: &mut Sources) -> Problem {
    let mut ordered: Vec<&Use> = same.iter().collect();
    ordered.sort_by_key(|found| (!breaks_users(members, found), found.role));
    let first = ordered[0];
    let mut place = |found: &Use| {
        sources.add(&shown(&members.root.path(&found.path)), found.excerpt.clone()) + found.position.offset
    };
    let user = members.draft.nodes.id(first.user);
    let needed = members.draft.nodes.id(first.needed);
    let how = if first.way == Way::Path { " by a path" } else { "" };
    let count = if same.len() > 1 { format!(" in {} places", same.len()) } else { String::new() };
    let message = format!("{} imports {}{how}{count}, and does not declare it", quote(user), quote(needed));
    let mut problem = Problem::new(Code::UndeclaredDependency, message).at(place(first)).about([needed, user]);
    for other in ordered.iter().skip(1).take(SHOWN) {
        problem = problem.see(place(other), "also here");
    }
    if !breaks_users(members, first) {
        problem.severity = Severity::Warning;
    }
    problem.help(help(members, first))
}

fn help(members: &Members, found: &Use) -> String {
    let (manifest, group) = match (members.language, found.role == Role::Shipped) {
        (Language::JavaScript, true) => ("package.json", "dependencies"),
        (Language::JavaScript, false) => ("package.json", "devDependencies"),
        (Language::Python, true) => ("pyproject.toml", "project.dependencies"),
        (Language::Python, false) => ("pyproject.toml", "dependency-groups"),
    };
    let manifest = shown(&members.root.path(members.folder(found.user)).join(manifest));
    let fix = format!("add it to `{group}` in {}", quote(&manifest));
    if is_reached(members, found.needed, found.user) {
        format!("move what both need to a third member; to {fix} would make a cycle")
    } else {
        format!("{fix}, so that installs, the order and `affected` count it")
    }
}
