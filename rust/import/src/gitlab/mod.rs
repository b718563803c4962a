//! GitLab CI. A job with `needs` waits for just those; any other waits for every earlier stage.

mod extends;
mod include;
mod item;
mod job;
mod stages;

use edgewise_core::findings::{Code, Problem, Severity, did_you_mean, quote};
use edgewise_core::imported::{Crossing, Family, Kinds, Outline};
use edgewise_core::table::{Map, Rows};

use self::extends::Resolver;
use self::item::Item;
use self::job::Job;
use self::stages::Stages;
use crate::files::invalid;
use crate::names::Unknowns;
use crate::transfers::{Handed, mark_ways};
use crate::{File, Root, Step};

const KEYWORDS: [&str; 12] = [
    "default",
    "include",
    "stages",
    "variables",
    "workflow",
    "spec",
    "image",
    "services",
    "cache",
    "before_script",
    "after_script",
    "types",
];
const LOOKED_FOR: [&str; 5] = [
    "artifacts, which a job downloads unless `dependencies` or `needs:artifacts` says otherwise",
    "variables in a dotenv report, which travel with the artifacts",
    "a cache that one job pushes and the other may pull",
    "a result that is tested by `when: on_failure`",
    "a manual job that the other waits for",
];

struct Pipeline<'m> {
    resolver: Resolver<'m>,
    stages: Stages,
    jobs: Vec<Job>,
    numbers: Map<&'m str, u32>,
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    outline.origin.family = Family::Pipeline;
    outline.origin.looked_for.extend(LOOKED_FOR.map(String::from));
    let merged = include::merge(file, root, outline)?;
    let resolver = Resolver::new(&merged);
    let stages = Stages::new(&merged, &resolver);
    let mut pipeline = Pipeline { resolver, stages, jobs: Vec::new(), numbers: Map::default() };
    let (resolver, stages) = (&pipeline.resolver, &pipeline.stages);

    for entry in
        merged.top.entries().iter().filter(|entry| !entry.key.starts_with('.') && !KEYWORDS.contains(&&*entry.key))
    {
        let Some(body) = resolver.extended(&entry.key, 0).filter(Item::is_map) else {
            let message = format!("{} is neither a keyword nor a job, which is a mapping", quote(&entry.key));
            outline.problems.push(*invalid(
                message,
                entry.place,
                "check the indentation, or start its name with `.` to hide it",
            ));
            continue;
        };
        let node = outline.node(&entry.key, entry.place);
        pipeline.numbers.insert(&entry.key, node);
        let mut job = Job::read(resolver, &merged.top, &entry.key, body, entry.place);
        let name = &job.details.tags[0];
        job.stage = stages.position(name);
        if job.stage.is_none() && merged.is_complete {
            let message = format!("the stage {} of {} is not in `stages`", quote(name), quote(&entry.key));
            let help = did_you_mean(name, stages.names.iter().map(String::as_str));
            outline.problems.push(invalid(message, job.stage_place, &help).about([&*entry.key]));
        }
        *outline.details(node) = job.details.clone();
        report_needs_in_rules(resolver, &job, &entry.key, outline);
        pipeline.jobs.push(job);
    }

    let unknown = pipeline.connect(outline)?;
    let (help, severity) = match merged.is_complete {
        true => ("add the job, or write `optional: true`", Severity::Error),
        false => ("it may be in an include that was not read", Severity::Warning),
    };
    unknown.report(outline, pipeline.jobs.len(), "a job of this pipeline", help, severity);
    outline.problems.append(pipeline.resolver.problems.get_mut());
    Ok(())
}

/// A rule's `needs` replace the job's own when it matches, which only a real pipeline decides.
fn report_needs_in_rules(resolver: &Resolver, job: &Job, name: &str, outline: &mut Outline) {
    if let Some(needs) = job.rules.iter().find_map(|rule| resolver.get(rule, "needs")) {
        let message = format!("a rule gives {} other `needs`, which are not in the graph", quote(name));
        let help = "rules are not evaluated: the graph shows what the job waits for when no such rule matches";
        outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(needs.place).about([name]).help(help));
    }
}

fn approval() -> Handed {
    (Crossing::Approval, "when: manual".into())
}

impl Pipeline<'_> {
    /// The copies of a `parallel` job are called `name 1/3` or `name: [value]`.
    fn find(&self, name: &str) -> Option<u32> {
        let copied = || {
            let numbered = name.rsplit_once(' ').filter(|(_, number)| number.contains('/'));
            let node = *self.numbers.get(name.rsplit_once(": [").or(numbered)?.0)?;
            self.jobs[node as usize].body.get("parallel").map(|_| node)
        };
        self.numbers.get(name).copied().or_else(copied)
    }

    fn connect(&self, outline: &mut Outline) -> Step<Unknowns> {
        let mut by_stage: Vec<(usize, u32)> =
            (0..).zip(&self.jobs).filter_map(|(node, job)| Some((job.stage?, node))).collect();
        by_stage.sort_unstable();
        let earlier = |job: &Job| &by_stage[..by_stage.partition_point(|other| Some(other.0) < job.stage)];
        let implied = self.jobs.iter().filter(|job| job.body.get("needs").is_none()).map(|job| earlier(job).len());
        outline.make_room(implied.sum(), 0)?;
        let (mut unknown, mut waits, mut listed_sources) = (Unknowns::default(), Rows::default(), Vec::new());
        for (node, job) in (0..).zip(&self.jobs) {
            let mut sources: Option<Vec<u32>> = None;
            for name in self
                .resolver
                .list(&job.body, "dependencies")
                .inspect(|_| sources = Some(Vec::new()))
                .unwrap_or_default()
            {
                match self.find(name.text()) {
                    Some(other) => sources.get_or_insert_default().push(other),
                    None => unknown.add(name.text(), node, name.place),
                }
            }
            let mut row = Vec::new();
            let mut link = |outline: &mut Outline, other: u32, kinds, place, takes_artifacts: bool| {
                outline.edge(other, node, kinds, place);
                row.push(other);
                let sender = &self.jobs[other as usize];
                let downloads = takes_artifacts && sources.as_ref().is_none_or(|sources| sources.contains(&other));
                // A stage passes over a manual job that may fail, but `needs` waits for it.
                let is_held = if kinds == Kinds::STAGE { sender.is_blocking } else { sender.details.is_manual };
                (sender.artifacts.iter().filter(|_| downloads).cloned())
                    .chain(job.caches_from(sender))
                    .chain(is_held.then(approval))
                    .chain(job.is_on_failure.then(|| (Crossing::Result, "when: on_failure".into())))
                    .for_each(|(kind, detail)| outline.evidence(other, node, kind, detail));
            };
            let needs = self.resolver.list(&job.body, "needs");
            for &(stage, other) in needs.as_ref().map_or_else(|| earlier(job), |_| &[]) {
                if self.stages.is_before(Some(stage), job.stage) {
                    link(outline, other, Kinds::STAGE, job.stage_place, true);
                }
            }
            for need in
                needs.iter().flatten().filter(|need| need.get("project").is_none() && need.get("pipeline").is_none())
            {
                let name = self.resolver.get(need, "job").unwrap_or_else(|| need.clone());
                let says = |key, truth| need.get(key).is_some_and(|flag| flag.says(truth));
                let Some(other) = self.find(name.text()) else {
                    if !says("optional", true) {
                        unknown.add(name.text(), node, name.place);
                    }
                    continue;
                };
                link(outline, other, Kinds::REQUIRED, name.place, !says("artifacts", false));
                if self.stages.is_before(job.stage, self.jobs[other as usize].stage) {
                    let ids = [outline.id(node), outline.id(other)];
                    let message = format!("{} needs {}, which is in a later stage", quote(ids[0]), quote(ids[1]));
                    let problem = Problem::new(Code::InvalidValue, message).at(name.place).about(ids);
                    let problem =
                        problem.help("GitLab refuses a pipeline that has both: move one of them to another stage");
                    outline.problems.push(Problem { severity: Severity::Warning, ..problem });
                }
            }
            outline.details(node).only_collects &= !row.is_empty();
            row.sort_unstable();
            row.dedup();
            waits.items.extend(row);
            waits.end_row();
            listed_sources.push(sources.unwrap_or_default());
        }
        self.mark_ways(&waits, &listed_sources, outline);
        Ok(unknown)
    }

    /// `sources` has each job's `dependencies`.
    fn mark_ways(&self, waits: &Rows, sources: &[Vec<u32>], outline: &mut Outline) {
        let job = |node: u32| &self.jobs[node as usize];
        let mut holds_back: Vec<bool> = self.jobs.iter().map(|job| job.is_blocking).collect();
        // A job without `needs` has an edge from every job above it.
        let listing = || (0..self.jobs.len() as u32).filter(|&node| job(node).body.get("needs").is_some());
        for &other in listing().flat_map(|node| waits.row(node)) {
            holds_back[other as usize] |= job(other).details.is_manual;
        }
        let has_approvals = holds_back.contains(&true);
        let readers = listing()
            .filter(|&node| has_approvals || !job(node).restores.is_empty() || !sources[node as usize].is_empty());
        let taken = |sender: u32, reader: u32| {
            let artifact = job(sender).artifacts.first().filter(|_| sources[reader as usize].contains(&sender));
            (artifact.cloned())
                .or_else(|| job(reader).caches_from(job(sender)).next())
                .or_else(|| holds_back[sender as usize].then(approval))
        };
        mark_ways(waits, readers, taken, outline);
    }
}
