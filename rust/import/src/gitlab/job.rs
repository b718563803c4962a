//! What one job leaves and takes, when it runs, and what it is allowed to do.

use edgewise_core::edge::Trigger;
use edgewise_core::imported::{Crossing, Details, Gap};
use edgewise_core::source::Place;

use super::KEYWORDS;
use super::extends::Resolver;
use super::include::Merged;
use super::item::Item;
use crate::conduct::Conduct;
use crate::stores::{ImageUse, Key};
use crate::transfers::Transfer;

/// `run` is left out, since the functions that it calls are not read.
const JOB_KEYS: [&str; 38] = [
    "after_script",
    "allow_failure",
    "artifacts",
    "before_script",
    "cache",
    "coverage",
    "dast_configuration",
    "dependencies",
    "environment",
    "except",
    "extends",
    "hooks",
    "id_tokens",
    "identity",
    "image",
    "inherit",
    "inputs",
    "interruptible",
    "manual_confirmation",
    "needs",
    "only",
    "pages",
    "parallel",
    "publish",
    "release",
    "resource_group",
    "retry",
    "rules",
    "script",
    "secrets",
    "services",
    "stage",
    "start_in",
    "tags",
    "timeout",
    "trigger",
    "variables",
    "when",
];
/// The keys inside those that decide what crosses an edge.
const INNER_KEYS: [(&str, &[&str]); 4] = [
    (
        "artifacts",
        &["access", "exclude", "expire_in", "expose_as", "name", "paths", "public", "reports", "untracked", "when"],
    ),
    ("cache", &["fallback_keys", "key", "paths", "policy", "unprotect", "untracked", "when"]),
    ("needs", &["artifacts", "job", "optional", "parallel", "pipeline", "project", "ref"]),
    ("rules", &["allow_failure", "changes", "exists", "if", "interruptible", "needs", "start_in", "variables", "when"]),
];

pub(super) struct Job {
    pub body: Item,
    /// The position of its stage, if that is known.
    pub stage: Option<usize>,
    /// Where its stage is given, or else its name.
    pub stage_place: Place,
    pub artifacts: Vec<Transfer>,
    pub rules: Vec<Item>,
    pub is_on_failure: bool,
    /// Later stages wait until someone starts it.
    pub is_blocking: bool,
    pub conduct: Conduct,
}

/// Looks up a job's keys in its body, and then among the pipeline's defaults.
struct Keys<'a, 'm> {
    resolver: &'a Resolver<'m>,
    body: &'a Item,
    defaults: Item,
    top: &'a Item,
}

impl Keys<'_, '_> {
    fn holder(&self, key: &str) -> &Item {
        if self.body.get(key).is_some() || !inherits(self.body, key) {
            self.body
        } else if self.defaults.get(key).is_none() && KEYWORDS.contains(&key) {
            // A few defaults may also stand at the top, where any other key is a job.
            self.top
        } else {
            &self.defaults
        }
    }

    fn get(&self, key: &str) -> Option<Item> {
        self.resolver.get(self.holder(key), key)
    }

    fn list(&self, key: &str) -> Vec<Item> {
        self.resolver.list(self.holder(key), key).unwrap_or_default()
    }

    fn script(&self, key: &str) -> String {
        self.list(key).iter().map(Item::text).collect::<Vec<_>>().join("\n")
    }
}

impl Job {
    pub fn read(resolver: &Resolver, merged: &Merged, name: &str, body: Item, place: Place) -> Job {
        let defaults = resolver.get(&merged.top, "default").unwrap_or(Item::NULL);
        let keys = Keys { resolver, body: &body, defaults, top: &merged.top };
        let written = resolver.get(&body, "stage");
        let (stage, stage_place) = written.as_ref().map_or(("test", place), |stage| (stage.text(), stage.place));
        let rules = resolver.list(&body, "rules").unwrap_or_default();
        let is_when = |holder: &Item, when| resolver.get(holder, "when").is_some_and(|found| found.text() == when);
        let may_be = |when| is_when(&body, when) || rules.iter().any(|rule| is_when(rule, when));
        let allows_failure = |holder: &Item| resolver.get(holder, "allow_failure").map(|flag| flag.says(true));
        // A manual job may fail unless it says otherwise, but not one that a rule makes manual.
        let may_fail = allows_failure(&body).unwrap_or(is_when(&body, "manual"));
        let blocks = |rule: &Item| {
            (is_when(rule, "manual") || rule.get("when").is_none() && is_when(&body, "manual"))
                && !allows_failure(rule).or(allows_failure(&body)).unwrap_or(rule.get("when").is_none())
        };
        let is_blocking = is_when(&body, "manual") && !may_fail || rules.iter().any(blocks);
        let is_on_failure = may_be("on_failure");
        let has = |key| body.get(key).is_some();
        let artifacts = keys.get("artifacts").map(|artifacts| sent(resolver, &artifacts)).unwrap_or_default();
        let details = Details {
            tags: vec![stage.into()],
            trigger: if may_be("always") || is_on_failure { Trigger::AllDone } else { Trigger::AllSuccess },
            is_conditional: ["rules", "only", "except"].into_iter().any(has)
                || ["manual", "on_failure", "never"].into_iter().any(may_be),
            is_manual: may_be("manual"),
            may_fail,
            has_matrix: has("parallel"),
            has_environment: has("environment"),
            has_write_permissions: has("release") || body.get("pages").map_or(name == "pages", |it| !it.says(false)),
            has_secrets: has("secrets") || has("identity") || keys.get("id_tokens").is_some(),
            ..Details::default()
        };
        let mut conduct = Conduct { details, ..Conduct::default() };
        conduct.note_name(name);
        conduct.note_name(stage);
        conduct.note_script(&keys.script("before_script"));
        let is_idle = conduct.note_script(&keys.script("script"));
        conduct.note_script(&keys.script("after_script"));
        conduct.details.only_collects = has("script") && artifacts.is_empty() && is_idle;
        for image in keys.get("image").into_iter().chain(keys.list("services")) {
            conduct.stores.use_image(ImageUse::of(image.get("name").unwrap_or(&image).text()));
        }
        note_caches(&keys, |text| as_key(text, name, stage), &mut conduct);
        note_gaps(&keys, name, merged.is_complete, &mut conduct);
        Job { body, stage: None, stage_place, artifacts, rules, is_on_failure, is_blocking, conduct }
    }

    pub fn is_manual(&self) -> bool {
        self.conduct.details.is_manual
    }

    /// The caches and images that it may take from a job above it.
    pub fn taken_from<'a>(&'a self, sender: &'a Job) -> impl Iterator<Item = Transfer> + 'a {
        self.conduct.stores.taken_from(&sender.conduct.stores)
    }
}

fn note_caches(keys: &Keys, as_key: impl Fn(&str) -> Key, conduct: &mut Conduct) {
    for cache in keys.list("cache").iter().filter(|cache| !cache.entries().is_empty()) {
        let written = cache_key(keys.resolver, cache);
        let policy = keys.resolver.get(cache, "policy").unwrap_or(Item::NULL);
        if policy.text() != "push" {
            conduct.stores.restore(as_key(&written));
            for fallback in keys.resolver.list(cache, "fallback_keys").unwrap_or_default() {
                conduct.stores.restore(as_key(fallback.text()));
            }
        }
        if policy.text() != "pull" {
            conduct.stores.save(as_key(&written), &written);
        }
    }
}

fn note_gaps(keys: &Keys, name: &str, is_complete: bool, conduct: &mut Conduct) {
    let has = |key| keys.body.get(key).is_some();
    if has("trigger") {
        conduct.note_gap(Gap::Pipeline);
    }
    conduct.note_keys(keys.body.keys().chain(keys.defaults.keys()), &JOB_KEYS);
    for (key, known) in INNER_KEYS {
        keys.list(key).iter().for_each(|item| conduct.note_keys(item.keys(), known));
    }
    if let Some(undefined) = keys.resolver.undefined.take() {
        conduct.note_gap(Gap::Undefined(undefined));
    } else if !is_complete && !["script", "trigger", "run"].into_iter().any(has) {
        // It only changes a job of an include that was not read.
        conduct.note_gap(Gap::Undefined(name.into()));
    }
    if !is_complete && let Some(text) = keys.body.unfilled() {
        conduct.note_gap(Gap::Undefined(text.into()));
    }
}

fn inherits(body: &Item, key: &str) -> bool {
    let allowed = body.get("inherit").and_then(|inherit| inherit.get("default"));
    body.get("trigger").is_none()
        && allowed
            .is_none_or(|allowed| allowed.says(true) || allowed.one_or_many().iter().any(|name| name.text() == key))
}

fn names(resolver: &Resolver, item: &Item, key: &str) -> Option<String> {
    let listed = resolver.list(item, key).filter(|listed| !listed.is_empty())?;
    Some(listed.iter().map(Item::text).collect::<Vec<_>>().join(", "))
}

fn sent(resolver: &Resolver, artifacts: &Item) -> Vec<Transfer> {
    let untracked = artifacts.get("untracked").filter(|flag| flag.says(true)).map(|_| "untracked files".into());
    let dotenv = resolver.get(artifacts, "reports").and_then(|reports| names(resolver, &reports, "dotenv"));
    let all = [(Crossing::Artifact, names(resolver, artifacts, "paths").or(untracked)), (Crossing::Dotenv, dotenv)];
    all.into_iter().filter_map(|(kind, names)| Some((kind, names?.into()))).collect()
}

/// The names of a key's files stand for their hash.
fn cache_key(resolver: &Resolver, cache: &Item) -> String {
    match resolver.get(cache, "key") {
        Some(key) if key.is_map() => {
            let parts = ["prefix", "files", "files_commits"].into_iter().filter_map(|part| names(resolver, &key, part));
            Vec::from_iter(parts).join("-")
        }
        key => key.map_or("default".into(), |key| key.text().into()),
    }
}

fn as_key(text: &str, job: &str, stage: &str) -> Key {
    let mut key = Key::default();
    let mut parts = text.split('$');
    key.push_text(parts.next().unwrap_or_default());
    for part in parts {
        let end = part.find(|next: char| !next.is_ascii_alphanumeric() && next != '_').unwrap_or(part.len());
        let braced = part.strip_prefix('{').and_then(|inside| inside.split_once('}'));
        let (variable, after) = braced.unwrap_or(part.split_at(end));
        // These are written alike in two jobs, and still differ.
        match variable {
            "CI_JOB_NAME" | "CI_JOB_NAME_SLUG" => key.push_text(job),
            "CI_JOB_STAGE" => key.push_text(stage),
            _ => key.push_unknown(variable),
        }
        key.push_text(after);
    }
    key
}
