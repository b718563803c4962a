//! A job's `if`: whether it lets the job run after a failure, and what else it asks for.

use edgewise_core::edge::Trigger;

use super::expression::accesses;

/// Terms that hold whenever all jobs above have succeeded.
const ALWAYS_MET: [&str; 9] = [
    "",
    "true",
    "always()",
    "success()",
    "!cancelled()",
    "!failure()",
    "success()||failure()",
    "failure()||success()",
    "!contains(needs.*.result,'failure')",
];

pub(super) struct Condition {
    /// On one line, and without `${{ }}`.
    pub written: String,
    /// In lower case, and without blanks.
    compact: String,
    /// What `&&` joins outside any brackets, all of which must hold.
    terms: Vec<String>,
}

impl Condition {
    pub fn new(text: &str) -> Condition {
        let bare = text.replace("${{", "").replace("}}", "");
        let written = bare.split_whitespace().collect::<Vec<_>>().join(" ");
        let compact = written.replace(' ', "").to_ascii_lowercase();
        let terms = terms(&compact).into_iter().map(String::from).collect();
        Condition { written, compact, terms }
    }

    /// Whether it has a call such as `failure()`, without a `!` before it.
    pub fn tests(&self, call: &str) -> bool {
        self.compact.match_indices(call).any(|(at, _)| !self.compact[..at].ends_with('!'))
    }

    pub fn is_never_met(&self) -> bool {
        self.compact == "false"
    }

    /// The terms that can skip the job in a run where nothing fails.
    fn restrictions(&self) -> impl Iterator<Item = &String> {
        self.terms.iter().filter(|term| !ALWAYS_MET.contains(&term.as_str()))
    }

    pub fn can_skip(&self) -> bool {
        self.restrictions().next().is_some()
    }

    /// Whether the other job can be skipped although this condition is met.
    pub fn lacks_part_of(&self, other: &Condition) -> bool {
        other.restrictions().any(|term| !self.terms.contains(term))
    }

    /// Without one of these functions, GitHub adds `success()`.
    fn has_status_function(&self) -> bool {
        let is_status = |name: &str| ["always", "cancelled", "failure", "success"].contains(&name);
        accesses(&self.compact).iter().any(|access| is_status(access.written))
    }

    /// `success()` and `failure()` look at all jobs above, whereas `needs` holds only the direct ones.
    pub fn heeds_ancestors(&self) -> bool {
        !self.has_status_function() || self.terms.iter().any(|term| term == "success()" || term == "!failure()")
    }

    /// Where it is not sure to stop the job, the job counts as running.
    pub fn trigger<'t>(&self, mut needs: impl Iterator<Item = &'t str>) -> Trigger {
        if !self.has_status_function() {
            return Trigger::AllSuccess;
        }
        let has = |wanted: &str| self.terms.iter().any(|term| term == wanted);
        if has("success()") || needs.all(|id| has(&format!("needs.{}.result=='success'", id.to_ascii_lowercase()))) {
            Trigger::AllSuccess
        } else if has("!failure()") || has("!contains(needs.*.result,'failure')") {
            Trigger::NoneFailed
        } else {
            Trigger::AllDone
        }
    }
}

/// An `||` outside brackets makes the whole condition one term.
fn terms(condition: &str) -> Vec<&str> {
    let mut terms = Vec::new();
    let mut start = 0;
    let mut depth = 0;
    let mut is_quoted = false;
    for (at, character) in condition.char_indices() {
        match character {
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth == 0 => return vec![condition],
            '&' if depth == 0 => {
                terms.push(&condition[start..at]);
                start = at + 1;
            }
            _ => {}
        }
    }
    terms.push(&condition[start..]);
    terms
}
