//! GitHub Actions workflows. A job is a node; matrices and reusable workflows are not expanded.

mod condition;
mod evidence;
mod expression;
mod job;
mod lints;
mod local;
mod steps;

use edgewise_core::findings::Severity;
use edgewise_core::imported::{Family, Kinds, Outline};
use edgewise_core::source::{Format, Kind};
use edgewise_core::table::{Map, Rows};

use self::job::Job;
use self::local::LocalFiles;
use crate::files::{invalid, one_or_many};
use crate::names::Unknowns;
use crate::{File, Root, Step};

struct Workflow<'t> {
    text: &'t str,
    jobs: Vec<Job<'t>>,
    /// By id in lower case, as GitHub compares them.
    numbers: Map<String, u32>,
    needs: Rows,
}

impl Workflow<'_> {
    fn find(&self, id: &str) -> Option<u32> {
        self.numbers.get(&id.to_lowercase()).copied()
    }
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    let tree = file.parse(Format::Yaml)?;
    let top = tree.root();
    outline.origin.family = Family::Pipeline;
    outline.origin.looked_for.extend(evidence::LOOKED_FOR.map(String::from));
    // A workflow is often switched off by turning all of it into comments.
    if top.kind() == Kind::Null {
        return Ok(());
    }
    let jobs = top.get("jobs").filter(|jobs| jobs.kind() == Kind::Map);
    let jobs = jobs.ok_or_else(|| {
        invalid("the workflow has no mapping of `jobs`", top.place(), "check the indentation of `jobs:`")
    })?;
    top.report_repeated_keys(&mut outline.problems);
    jobs.report_repeated_keys(&mut outline.problems);
    let mut workflow = Workflow { text: &file.text, jobs: Vec::new(), numbers: Map::default(), needs: Rows::default() };
    let mut exact: Map<&str, u32> = Map::default();
    let mut local = LocalFiles::new(root);
    for (key, body) in jobs.entries() {
        if exact.contains_key(key.text()) {
            continue;
        }
        let node = outline.node(key.text(), key.place());
        exact.insert(key.text(), node);
        workflow.numbers.entry(key.text().to_lowercase()).or_insert(node);
        body.report_repeated_keys(&mut outline.problems);
        if body.kind() != Kind::Map {
            let message = format!("a job is a mapping, not {}", body.describe());
            outline
                .problems
                .push(invalid(message, key.place(), "check the indentation of the lines below it").about([key.text()]));
        }
        workflow.jobs.push(Job::read(key, body, top, &mut local));
    }
    let mut unknown = Unknowns::default();
    for node in 0..workflow.jobs.len() as u32 {
        let mut needs = Vec::new();
        for name in workflow.jobs[node as usize].body.get("needs").into_iter().flat_map(one_or_many) {
            match exact.get(name.text()).copied().or_else(|| workflow.find(name.text())) {
                _ if !name.is_scalar() => {
                    let message = format!("`needs` takes job ids, not {}", name.describe());
                    outline.problems.push(*invalid(message, name.place(), "write `needs: [build, lint]`"));
                }
                Some(dependency) => {
                    outline.edge(dependency, node, Kinds::REQUIRED, name.place());
                    needs.push(dependency);
                }
                None => unknown.add(name.text(), node, name.place()),
            }
        }
        needs.sort_unstable();
        needs.dedup();
        workflow.needs.items.extend(&needs);
        workflow.needs.end_row();
        workflow.jobs[node as usize].needs = needs;
    }
    let uploads: Vec<_> = workflow.jobs.iter().flat_map(|job| job.conduct.stores.uploads()).cloned().collect();
    for job in &mut workflow.jobs {
        job.conduct.stores.find_unexplained(&uploads);
    }
    evidence::gather(&workflow, outline);
    // A misspelled need would be found again as a job that is read or collected but not needed.
    if unknown.is_empty() {
        lints::check(&workflow, outline);
    }
    unknown.report(
        outline,
        exact.len(),
        "a job of this workflow",
        "add the job, or remove it from `needs`",
        Severity::Error,
    );
    for (node, job) in (0..).zip(workflow.jobs) {
        *outline.details(node) = job.conduct.details;
    }
    Ok(())
}
