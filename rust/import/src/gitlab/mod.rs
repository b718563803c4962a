//! GitLab CI. A job with `needs` waits for just those; any other waits for every earlier stage.

mod extends;
mod include;
mod inputs;
mod item;
mod job;
mod stages;

use edgewise_core::findings::{Code, Problem, Severity, did_you_mean, quote};
use edgewise_core::imported::{Crossing, Family, Gap, Kinds, Outline};
use edgewise_core::source::Place;
use edgewise_core::table::{Map, Rows};

use self::extends::Resolver;
use self::item::{Content, Item};
use self::job::Job;
use self::stages::Stages;
use crate::files::invalid;
use crate::names::Unknowns;
use crate::transfers::{Transfer, mark_ways};
use crate::{File, Root, Step};

const KEYWORDS: [&str; 10] = [
    "default",
    "include",
    "stages",
    "variables",
    "workflow",
    "image",
    "services",
    "cache",
    "before_script",
    "after_script",
];
const LOOKED_FOR: [&str; 6] = [
    "artifacts, which a job downloads unless `dependencies` or `needs:artifacts` says otherwise",
    "variables in a dotenv report, which travel with the artifacts",
    "a cache that one job pushes and the other may pull",
    "a container image that is built and may be used",
    "a result that is tested by `when: on_failure`",
    "a manual job that the other waits for",
];

struct Pipeline<'m> {
    resolver: Resolver<'m>,
    stages: Stages,
    jobs: Vec<Job>,
    numbers: Map<&'m str, u32>,
}

/// One job that another waits for.
struct Link {
    from: u32,
    kinds: Kinds,
    place: Place,
    takes_artifacts: bool,
}

pub(crate) fn read(file: &File, root: &Root, outline: &mut Outline) -> Step {
    outline.origin.family = Family::Pipeline;
    outline.origin.looked_for.extend(LOOKED_FOR.map(String::from));
    let merged = include::merge(file, root, outline)?;
    let resolver = Resolver::new(&merged);
    let stages = Stages::new(&merged, &resolver);
    let mut pipeline = Pipeline { resolver, stages, jobs: Vec::new(), numbers: Map::default() };
    let resolver = &pipeline.resolver;
    let stages = &pipeline.stages;

    for entry in
        merged.top.entries().iter().filter(|entry| !entry.key.starts_with('.') && !KEYWORDS.contains(&&*entry.key))
    {
        resolver.undefined.take();
        // A job whose whole body is out of sight is still a job.
        let unseen = || Item { place: entry.place, content: Content::Map(Default::default()) };
        let body = resolver.job(&entry.key).unwrap_or_else(unseen);
        if !body.is_map() {
            let message = format!("{} is neither a keyword nor a job, which is a mapping", quote(&entry.key));
            outline.problems.push(*invalid(
                message,
                entry.place,
                "check the indentation, or start its name with `.` to hide it",
            ));
            continue;
        }
        let node = outline.node(&entry.key, entry.place);
        pipeline.numbers.insert(&entry.key, node);
        let mut job = Job::read(resolver, &merged, &entry.key, body, entry.place);
        let name = &job.conduct.details.tags[0];
        job.stage = stages.position(name);
        if job.stage.is_none() && merged.is_complete {
            let message = format!("the stage {} of {} is not in `stages`", quote(name), quote(&entry.key));
            let help = did_you_mean(name, stages.names.iter().map(String::as_str));
            outline.problems.push(invalid(message, job.stage_place, &help).about([&*entry.key]));
        }
        *outline.details(node) = job.conduct.details.clone();
        report_needs_in_rules(resolver, &job, &entry.key, outline);
        pipeline.jobs.push(job);
    }

    pipeline.move_guessed_stages();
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

fn approval() -> Transfer {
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

    fn job(&self, node: u32) -> &Job {
        &self.jobs[node as usize]
    }

    /// A template that was not read may give a job its stage, which is no earlier than that of a job that it needs.
    fn move_guessed_stages(&mut self) {
        for node in 0..self.jobs.len() {
            let job = &self.jobs[node];
            let has_unread_template = job.conduct.details.gaps.iter().any(|gap| matches!(gap, Gap::Undefined(_)));
            if !has_unread_template || job.body.get("stage").is_some() {
                continue;
            }
            let mut stage = job.stage;
            for need in self.resolver.list(&job.body, "needs").unwrap_or_default() {
                if let Some(other) = self.find(need.get("job").unwrap_or(&need).text()) {
                    stage = stage.max(self.job(other).stage);
                }
            }
            self.jobs[node].stage = stage;
        }
    }

    fn connect(&self, outline: &mut Outline) -> Step<Unknowns> {
        let mut by_stage: Vec<(usize, u32)> =
            (0..).zip(&self.jobs).filter_map(|(node, job)| Some((job.stage?, node))).collect();
        by_stage.sort_unstable();
        let earlier = |job: &Job| &by_stage[..by_stage.partition_point(|other| Some(other.0) < job.stage)];
        let implied = self.jobs.iter().filter(|job| job.body.get("needs").is_none()).map(|job| earlier(job).len());
        outline.make_room(implied.sum(), 0)?;
        let mut unknown = Unknowns::default();
        let mut waits = Rows::default();
        let mut all_sources = Vec::new();
        for (node, job) in (0..).zip(&self.jobs) {
            let sources = self.sources(node, &mut unknown);
            let links = match self.resolver.list(&job.body, "needs") {
                Some(needs) => self.needed(node, &needs, &mut unknown, outline),
                None => (earlier(job).iter())
                    .filter(|&&(stage, _)| self.stages.is_before(Some(stage), job.stage))
                    .map(|&(_, from)| Link { from, kinds: Kinds::STAGE, place: job.stage_place, takes_artifacts: true })
                    .collect(),
            };
            for link in &links {
                self.add_edge(node, link, sources.as_deref(), outline);
            }
            outline.details(node).only_collects &= !links.is_empty();
            let mut row: Vec<u32> = links.iter().map(|link| link.from).collect();
            row.sort_unstable();
            row.dedup();
            waits.items.extend(row);
            waits.end_row();
            all_sources.push(sources.unwrap_or_default());
        }
        self.mark_ways(&waits, &all_sources, outline);
        Ok(unknown)
    }

    /// The jobs in a job's `dependencies`, to which it limits its downloads.
    fn sources(&self, node: u32, unknown: &mut Unknowns) -> Option<Vec<u32>> {
        let mut sources = Vec::new();
        for name in self.resolver.list(&self.job(node).body, "dependencies")? {
            match self.find(name.text()) {
                Some(other) => sources.push(other),
                None => unknown.add(name.text(), node, name.place),
            }
        }
        Some(sources)
    }

    /// The entries of a job's `needs` that name a job of this pipeline.
    fn needed(&self, node: u32, needs: &[Item], unknown: &mut Unknowns, outline: &mut Outline) -> Vec<Link> {
        let mut links = Vec::new();
        for need in needs.iter().filter(|need| need.get("project").is_none() && need.get("pipeline").is_none()) {
            let name = self.resolver.get(need, "job").unwrap_or_else(|| need.clone());
            let says = |key, truth| self.resolver.get(need, key).is_some_and(|flag| flag.says(truth));
            let Some(from) = self.find(name.text()) else {
                if !says("optional", true) {
                    unknown.add(name.text(), node, name.place);
                }
                continue;
            };
            let takes_artifacts = !says("artifacts", false);
            links.push(Link { from, kinds: Kinds::REQUIRED, place: name.place, takes_artifacts });
            if self.stages.is_before(self.job(node).stage, self.job(from).stage) {
                let ids = [outline.id(node), outline.id(from)];
                let message = format!("{} needs {}, which is in a later stage", quote(ids[0]), quote(ids[1]));
                let problem = Problem::new(Code::InvalidValue, message).at(name.place).about(ids);
                let problem =
                    problem.help("GitLab refuses a pipeline that has both: move one of them to another stage");
                outline.problems.push(Problem { severity: Severity::Warning, ..problem });
            }
        }
        links
    }

    fn add_edge(&self, node: u32, link: &Link, sources: Option<&[u32]>, outline: &mut Outline) {
        let job = self.job(node);
        let sender = self.job(link.from);
        outline.edge(link.from, node, link.kinds, link.place);
        let mut note = |(kind, detail): Transfer| outline.evidence(link.from, node, kind, detail);
        if link.takes_artifacts && sources.is_none_or(|sources| sources.contains(&link.from)) {
            sender.artifacts.iter().cloned().for_each(&mut note);
        }
        job.taken_from(sender).for_each(&mut note);
        // A stage passes over a manual job that may fail, but `needs` waits for it.
        let is_held = if link.kinds == Kinds::STAGE { sender.is_blocking } else { sender.is_manual() };
        if is_held {
            note(approval());
        }
        if job.is_on_failure {
            note((Crossing::Result, "when: on_failure".into()));
        }
    }

    /// `sources` has each job's `dependencies`.
    fn mark_ways(&self, waits: &Rows, sources: &[Vec<u32>], outline: &mut Outline) {
        let mut holds_back: Vec<bool> = self.jobs.iter().map(|job| job.is_blocking).collect();
        // A job without `needs` has an edge from every job above it.
        let listing = || (0..self.jobs.len() as u32).filter(|&node| self.job(node).body.get("needs").is_some());
        for &other in listing().flat_map(|node| waits.row(node)) {
            holds_back[other as usize] |= self.job(other).is_manual();
        }
        let has_approvals = holds_back.contains(&true);
        let takes_any = |node: u32| self.job(node).conduct.stores.takes_any() || !sources[node as usize].is_empty();
        let readers = listing().filter(|&node| has_approvals || takes_any(node));
        let taken = |sender: u32, reader: u32| {
            let artifact = self.job(sender).artifacts.first().filter(|_| sources[reader as usize].contains(&sender));
            (artifact.cloned())
                .or_else(|| self.job(reader).taken_from(self.job(sender)).next())
                .or_else(|| holds_back[sender as usize].then(approval))
        };
        mark_ways(waits, readers, taken, outline);
    }
}
