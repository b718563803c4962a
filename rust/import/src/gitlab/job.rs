//! What one job leaves and takes, when it runs, and what it is allowed to do.

use std::sync::Arc;

use edgewise_core::edge::Trigger;
use edgewise_core::imported::{Crossing, Details};
use edgewise_core::source::Place;

use super::KEYWORDS;
use super::extends::Resolver;
use super::item::Item;
use crate::shell;
use crate::transfers::{Handed, Key};

pub(super) struct Job {
    pub body: Item,
    /// The position of its stage, if that is known.
    pub stage: Option<usize>,
    /// Where its stage is given, or else its name.
    pub stage_place: Place,
    pub artifacts: Vec<Handed>,
    /// Each key of a cache with its text.
    saves: Vec<(Key, Arc<str>)>,
    pub restores: Vec<Key>,
    pub rules: Vec<Item>,
    pub is_on_failure: bool,
    /// Later stages wait until someone starts it.
    pub is_blocking: bool,
    pub details: Details,
}

impl Job {
    /// `top` is the whole pipeline, which has the defaults.
    pub fn read(resolver: &Resolver, top: &Item, name: &str, body: Item, place: Place) -> Job {
        let defaults = resolver.get(top, "default").unwrap_or(Item::NULL);
        let holder = |key| {
            // A few defaults may also stand at the top, where any other key is a job.
            let shared =
                [&defaults].into_iter().chain(KEYWORDS.contains(&key).then_some(top)).filter(|_| inherits(&body, key));
            [&body].into_iter().chain(shared).find(|holder| holder.get(key).is_some())
        };
        let inherited = |key| resolver.get(holder(key)?, key);
        let script = |key| {
            let lines = holder(key).and_then(|holder| resolver.list(holder, key)).unwrap_or_default();
            Vec::from_iter(lines.iter().map(Item::text)).join("\n")
        };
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
        let has = |key| body.get(key).is_some();
        let artifacts = inherited("artifacts").map(|artifacts| sent(resolver, &artifacts)).unwrap_or_default();
        let details = Details {
            tags: vec![stage.into()],
            trigger: if may_be("always") || may_be("on_failure") { Trigger::AllDone } else { Trigger::AllSuccess },
            is_conditional: ["rules", "only", "except"].into_iter().any(has)
                || ["manual", "on_failure", "never"].into_iter().any(may_be),
            is_manual: may_be("manual"),
            may_fail,
            has_matrix: has("parallel"),
            has_environment: has("environment"),
            has_write_permissions: has("release") || body.get("pages").map_or(name == "pages", |it| !it.says(false)),
            has_secrets: has("secrets") || has("identity") || inherited("id_tokens").is_some(),
            publishes: ["before_script", "script", "after_script"]
                .into_iter()
                .any(|key| shell::publishes(&script(key))),
            only_collects: has("script") && artifacts.is_empty() && shell::is_idle(&script("script")),
            is_opaque: has("trigger"),
            is_unread: has("trigger"),
            ..Details::default()
        };
        let (mut saves, mut restores) = (Vec::new(), Vec::new());
        for cache in holder("cache").and_then(|holder| resolver.list(holder, "cache")).unwrap_or_default() {
            let (written, policy) = (cache_key(resolver, &cache), resolver.get(&cache, "policy").unwrap_or(Item::NULL));
            let key = |text: &str| as_key(text, name, stage);
            if policy.text() != "push" && !cache.entries().is_empty() {
                let fallbacks = resolver.list(&cache, "fallback_keys").unwrap_or_default();
                restores.extend(fallbacks.iter().map(Item::text).chain([written.as_str()]).map(key));
            }
            if policy.text() != "pull" && !cache.entries().is_empty() {
                saves.push((key(&written), written.into()));
            }
        }
        let (is_on_failure, is_blocking) =
            (may_be("on_failure"), is_when(&body, "manual") && !may_fail || rules.iter().any(blocks));
        Job { body, stage: None, stage_place, artifacts, saves, restores, rules, is_on_failure, is_blocking, details }
    }

    pub fn caches_from<'a>(&'a self, sender: &'a Job) -> impl Iterator<Item = Handed> + 'a {
        let restored = sender.saves.iter().filter(|(key, _)| self.restores.iter().any(|own| own.may_equal(key)));
        restored.map(|(_, written)| (Crossing::Cache, written.clone()))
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

fn sent(resolver: &Resolver, artifacts: &Item) -> Vec<Handed> {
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
    let (mut key, mut parts) = (Key::default(), text.split('$'));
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
