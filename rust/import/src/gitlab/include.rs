//! Merges a pipeline's file with the local files that it includes.

use edgewise_core::findings::{Code, Problem, quote};
use edgewise_core::imported::Outline;
use edgewise_core::source::{Place, yaml};
use edgewise_core::table::Map;
use edgewise_core::{limits, paths};

use super::inputs::Inputs;
use super::item::{Content, Entry, Item, overlay};
use crate::files::{expect_mapping, is_outside, shifted};
use crate::{File, Root, Step, folders};

/// GitLab's own default is 150.
const MOST_INCLUDES: usize = 2000;

pub(super) struct Merged {
    pub top: Item,
    /// Every include was read, so that what is not here does not exist.
    pub is_complete: bool,
    /// The files whose `stages` may be the ones that count, in the order of merging. Null stands for none.
    pub stage_holders: Vec<Item>,
}

struct Includer<'a> {
    root: &'a Root,
    outline: &'a mut Outline,
    /// The top-level entries of every file, in the order in which they override each other.
    entries: Vec<Entry>,
    /// The names of the files that are being read, outermost first.
    open: Vec<String>,
    /// By name, where each file's places start.
    bases: Map<String, Place>,
    count: usize,
    stage_holders: Vec<Item>,
    /// How many of the includes that are being read have `rules`.
    conditions: usize,
    is_complete: bool,
}

pub(super) fn merge(file: &File, root: &Root, outline: &mut Outline) -> Step<Merged> {
    let mut includer = Includer {
        root,
        outline,
        entries: Vec::new(),
        open: Vec::new(),
        bases: [(file.name.clone(), 0)].into_iter().collect(),
        count: 0,
        stage_holders: vec![Item::NULL],
        conditions: 0,
        is_complete: true,
    };
    includer.add(file, 0, &Item::NULL)?;
    let entries = overlay(includer.entries.into_iter(), [].into_iter(), Item::merged);
    Ok(Merged {
        top: Item { place: 0, content: Content::Map(entries) },
        is_complete: includer.is_complete,
        stage_holders: includer.stage_holders,
    })
}

/// Where the pipeline starts, after a first document that holds `spec`.
fn header_end(text: &str) -> Option<usize> {
    let mut offset = 0;
    let mut is_header = false;
    for line in text.split_inclusive(['\n', '\r']) {
        match line.trim_end() {
            marker if marker.starts_with("---") && is_header => return Some(offset),
            blank if is_header || blank.is_empty() || blank.trim_start().starts_with('#') || blank == "---" => {}
            first if first.starts_with("spec:") => is_header = true,
            _ => return None,
        }
        offset += line.len();
    }
    None
}

fn document(text: &str, base: Place, inputs: &Inputs) -> Step<Item> {
    let tree = yaml::parse_with_repeated_merges(text).map_err(|problem| shifted(*problem, base))?;
    expect_mapping(tree.root()).map_err(|problem| shifted(*problem, base))?;
    Ok(Item::new(tree.root(), base, inputs))
}

impl Includer<'_> {
    fn add(&mut self, file: &File, base: Place, given: &Item) -> Step {
        let text = file.sound().map_err(|problem| shifted(*problem, base))?;
        let start = header_end(text).unwrap_or(0);
        let header = document(&text[..start], base, &Inputs::default())?;
        let inputs = self.inputs(header.get("spec").unwrap_or(&Item::NULL), given)?;
        let top = document(&text[start..], base.saturating_add(start as Place), &inputs)?;
        self.open.push(file.name.clone());
        for include in top.get("include").map_or(&[][..], Item::one_or_many) {
            let is_conditional = usize::from(include.get("rules").is_some());
            self.conditions += is_conditional;
            self.follow(include)?;
            self.conditions -= is_conditional;
        }
        self.open.pop();
        if top.get("stages").is_some() {
            if self.conditions == 0 {
                self.stage_holders.clear();
            }
            self.stage_holders.push(top.clone());
        }
        self.entries.extend_from_slice(top.entries());
        Ok(())
    }

    /// The values of the inputs that a `spec` declares, itself or in the files of its own `include`.
    fn inputs(&mut self, spec: &Item, given: &Item) -> Step<Inputs> {
        let declared_in = |holder: &Item| holder.get("inputs").map_or(&[][..], Item::entries).to_vec();
        let mut declared = declared_in(spec);
        for include in spec.get("include").map_or(&[][..], Item::one_or_many) {
            for (file, base) in self.load(include)? {
                let text = file.sound().map_err(|problem| shifted(*problem, base))?;
                declared.extend(declared_in(&document(text, base, &Inputs::default())?));
            }
        }
        let (inputs, unknown) = Inputs::new(&declared, given);
        for input in unknown {
            self.is_complete = false;
            let message = format!("the input {} has no value, so what it decides is not known", quote(&input.key));
            let help = "give it a `default`, or check a pipeline that includes this file with a value";
            self.outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(input.place).help(help));
        }
        Ok(inputs)
    }

    /// GitLab merges a file anew each time that it is included, so the last time counts.
    fn follow(&mut self, include: &Item) -> Step {
        let given = include.get("inputs").unwrap_or(&Item::NULL);
        for (file, base) in self.load(include)? {
            // With other inputs, a file that includes itself makes other jobs.
            if !self.open.contains(&file.name) || !given.is_null() {
                self.add(&file, base, given)?;
            }
        }
        Ok(())
    }

    /// The local files that an include names, each with where its places start.
    fn load(&mut self, include: &Item) -> Step<Vec<(File, Place)>> {
        let local = include.get("local").unwrap_or(include);
        let path = self.root.join("", local.text().trim_start_matches('/'));
        if local.text().is_empty() || local.text().contains("://") || path.contains('$') || is_outside(&path) {
            let remote =
                ["project", "component", "template", "remote"].iter().find_map(|key| include.get(key)).unwrap_or(local);
            let why = if remote.text().contains('$') { "depends on a variable" } else { "is not in this repository" };
            self.miss(format!("the include {} {why}, so it was not read", quote(remote.text())), remote.place);
            return Ok(Vec::new());
        }
        let mut files = Vec::new();
        for path in if path.contains('*') { self.matching(&path) } else { vec![path] } {
            let Some(file) = self.root.load(&path) else {
                self.miss(format!("the include {} does not exist", quote(&path)), local.place);
                continue;
            };
            self.count += 1;
            if self.count > MOST_INCLUDES || self.open.len() > limits::NESTING {
                let message = format!(
                    "more than {MOST_INCLUDES} files are included, or more than {} inside each other",
                    limits::NESTING
                );
                let problem = Problem::new(Code::LimitExceeded, message).at(local.place);
                return Err(Box::new(problem.help("check for a file that includes itself")));
            }
            let base = *self.bases.entry(file.name.clone()).or_insert_with(|| file.add_to(self.outline));
            files.push((file, base));
        }
        Ok(files)
    }

    fn miss(&mut self, message: String, place: Place) {
        self.is_complete = false;
        let help = "its jobs are missing from the graph; to check them too, save the pipeline editor's full configuration to a file";
        self.outline.problems.push(Problem::new(Code::UnresolvedImport, message).at(place).help(help));
    }

    /// To GitLab, `**` is any text, slashes included: `a/**/*.yml` leaves out `a/b.yml`, and `a/**.yml` does not.
    fn matching(&self, pattern: &str) -> Vec<String> {
        let glob = pattern.replace("**/", "*/**/").replace("**.", "**/*.");
        let (folders, _) = glob.rsplit_once('/').unwrap_or_default();
        let folders = if glob.ends_with("**") { &glob } else { folders };
        let mut found = Vec::new();
        for folder in folders::matching(self.root, folders, |name| name == ".git") {
            found.extend(folders::list(self.root, &folder).files.iter().map(|name| folders::child(&folder, name)));
        }
        found.retain(|path| {
            paths::matches_glob(&glob, path.as_bytes()) && (path.ends_with(".yml") || path.ends_with(".yaml"))
        });
        found.sort_unstable();
        found
    }
}
