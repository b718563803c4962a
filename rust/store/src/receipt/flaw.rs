//! Why an attempt's result can't stand in for another attempt.

use std::borrow::Cow;
use std::fmt;

/// The numbers are stored.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum FlawKind {
    Uncached,
    Unfinished,
    Failed,
    Cancelled,
    ParentWithoutKey,
    InputChanged,
    SpecialFile,
    Secret,
    OpaqueValue,
    ComputedImport,
    ForeignImport,
    NoInputs,
    StoreError,
    NotObserved,
    Backdated,
    NotStaged,
    Unkeyed,
}

/// In the order of the kinds: each one's name, and the words before and after its subject.
const WORDING: [(FlawKind, &str, &str, &str); 17] = {
    use FlawKind::*;
    const NOT_STORED: &str = "was not stored, since ";
    const IMPORTED: &str = "was not stored, since it imported ";
    [
        (Uncached, "uncached", "was not cached", ""),
        (Unfinished, "unfinished", "did not finish", ""),
        (Failed, "failed", "failed", ""),
        (Cancelled, "cancelled", "was cancelled", ""),
        (ParentWithoutKey, "parent_without_key", "had no key, since ", " had none"),
        (InputChanged, "input_changed", NOT_STORED, " while it ran"),
        (SpecialFile, "special_file", NOT_STORED, " is a special file"),
        (Secret, "secret", NOT_STORED, " holds a secret"),
        (OpaqueValue, "opaque_value", "was not stored, since its value can't be pickled", ""),
        (ComputedImport, "computed_import", IMPORTED, " by a computed name or path; add that to its `inputs`"),
        (
            ForeignImport,
            "foreign_import",
            IMPORTED,
            " by a computed name or path; install that, or move it into the root",
        ),
        (NoInputs, "no_inputs", "was not stored, since its `inputs` match no file", ""),
        (StoreError, "store_error", "could not be stored: ", ""),
        (NotObserved, "not_observed", "was not stored, since it has `inputs: auto` and ", ""),
        (
            Backdated,
            "backdated",
            NOT_STORED,
            " changed and has an older date, which a tool with a cache of its own may have missed; `touch` it",
        ),
        (
            NotStaged,
            "not_staged",
            NOT_STORED,
            " was not on its worker as it is in the root; add that to its `inputs` or `ignores`",
        ),
        (Unkeyed, "unkeyed", NOT_STORED, ""),
    ]
};

impl FlawKind {
    pub fn numbered(number: u8) -> Option<Self> {
        WORDING.get(usize::from(number)).map(|row| row.0)
    }

    pub fn named(name: &str) -> Option<Self> {
        WORDING.iter().find(|row| row.1 == name).map(|row| row.0)
    }

    pub fn name(self) -> &'static str {
        WORDING[self as usize].1
    }

    pub fn about(self, subject: String) -> Flaw<'static> {
        Flaw { kind: self, subject: subject.into() }
    }
}

/// When it is displayed, it completes "its last attempt ...".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flaw<'a> {
    pub kind: FlawKind,
    /// The file, node or error concerned, for people to read.
    pub subject: Cow<'a, str>,
}

impl<'a> Flaw<'a> {
    /// Format 1 stored the sentence itself.
    pub(super) fn from_sentence(sentence: &'a str) -> Self {
        for (kind, _, before, after) in WORDING {
            if let Some(subject) = sentence.strip_prefix(before).and_then(|rest| rest.strip_suffix(after)) {
                return Self { kind, subject: subject.into() };
            }
        }
        Self { kind: FlawKind::StoreError, subject: sentence.into() }
    }
}

impl From<FlawKind> for Flaw<'_> {
    fn from(kind: FlawKind) -> Self {
        Self { kind, subject: "".into() }
    }
}

impl fmt::Display for Flaw<'_> {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (_, _, before, after) = WORDING[self.kind as usize];
        write!(out, "{before}{}{after}", self.subject)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_comes_back_from_its_number_name_and_sentence() {
        for (kind, ..) in WORDING {
            assert_eq!(FlawKind::numbered(kind as u8), Some(kind));
            assert_eq!(FlawKind::named(kind.name()), Some(kind));
            let flaw = kind.about("`a`".into());
            assert_eq!(Flaw::from_sentence(&flaw.to_string()), flaw);
        }
    }
}
