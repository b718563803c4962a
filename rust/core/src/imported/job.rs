//! What an importer can't be sure of in a CI job.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::findings::quote;

/// A part of a job that was not understood, so that anything may cross the job's edges.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Gap {
    /// A key or an input that the importer does not know.
    Key(String),
    /// A step of no known kind, by its first key.
    Step(String),
    /// A `uses` of no known form.
    Uses(String),
    /// A script that does not parse as shell, by its first line.
    Script(String),
    /// An action whose steps could not be read.
    Action(String),
    /// A called workflow that is remote or missing.
    Workflow(String),
    /// A GitLab `trigger`.
    Pipeline,
    /// A template, a reference or an input that no file which was read defines.
    Undefined(String),
    /// A job that it needs, in a graph that was cut down.
    LeftOut(String),
}

impl Gap {
    /// Whether a whole workflow or pipeline is out of sight.
    pub fn is_unread(&self) -> bool {
        matches!(self, Self::Workflow(_) | Self::Pipeline)
    }
}

impl fmt::Display for Gap {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Key(key) => write!(out, "the unknown key {}", quote(key)),
            Self::Step(key) => write!(out, "the unknown kind of step {}", quote(key)),
            Self::Uses(uses) => write!(out, "the unknown form of `uses` {}", quote(uses)),
            Self::Script(line) => write!(out, "a script that could not be read as shell, starting {}", quote(line)),
            Self::Action(uses) => write!(out, "the action {}, whose steps were not read", quote(uses)),
            Self::Workflow(uses) => write!(out, "the workflow {}, which was not read", quote(uses)),
            Self::Pipeline => write!(out, "a triggered pipeline, which was not read"),
            Self::Undefined(name) => write!(out, "a use of {}, whose definition was not read", quote(name)),
            Self::LeftOut(id) => write!(out, "its need of {}, which was left out", quote(id)),
        }
    }
}

/// Words that suggest what a job is for, where its scripts don't show it. A hint only ever keeps an edge.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Hints {
    /// A name, an action or a command such as `deploy-docs`: the job may change something outside the pipeline.
    pub acts: Option<String>,
    /// A name such as `warm-cache`: later jobs may count on what it did.
    pub prepares: Option<String>,
}
