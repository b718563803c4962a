//! Whether a job's `if` lets it run after a failure.

use edgewise_core::edge::Trigger;

use super::expression::accesses;

/// `condition` is in lower case and has no blanks. Where it is not sure to stop the job, the job counts as running.
pub(super) fn trigger<'t>(condition: &str, mut needs: impl Iterator<Item = &'t str>) -> Trigger {
    let is_status = |name: &str| ["always", "cancelled", "failure", "success"].contains(&name);
    // Without one of these functions, GitHub adds `success()`.
    if !accesses(condition).iter().any(|access| is_status(access.written)) {
        return Trigger::AllSuccess;
    }
    let demands = demands(condition);
    let has = |demand: &str| demands.contains(&demand);
    if has("success()") || needs.all(|id| has(&format!("needs.{}.result=='success'", id.to_ascii_lowercase()))) {
        Trigger::AllSuccess
    } else if has("!failure()") || has("!contains(needs.*.result,'failure')") {
        Trigger::NoneFailed
    } else {
        Trigger::AllDone
    }
}

/// The terms that `&&` joins outside any brackets, all of which must hold. None if an `||` offers another way.
fn demands(condition: &str) -> Vec<&str> {
    let (mut terms, mut start, mut depth, mut is_quoted) = (Vec::new(), 0, 0, false);
    for (at, character) in condition.char_indices() {
        match character {
            '\'' => is_quoted = !is_quoted,
            _ if is_quoted => {}
            '(' => depth += 1,
            ')' => depth -= 1,
            '|' if depth == 0 => return Vec::new(),
            '&' if depth == 0 => terms.push(&condition[std::mem::replace(&mut start, at + 1)..at]),
            _ => {}
        }
    }
    terms.push(&condition[start..]);
    terms
}
