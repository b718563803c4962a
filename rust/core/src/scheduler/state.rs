//! The words in which the scheduler is told things, and answers.

use std::fmt;

use crate::plumbing::units::Time;
use crate::structure::nodes::NodeId;

/// How a node ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Succeeded,
    Cached,
    Failed,
    Blocked,
    Skipped,
    Unfunded,
    Cancelled,
}

impl State {
    pub const ALL: [State; 7] =
        [Self::Succeeded, Self::Cached, Self::Failed, Self::Blocked, Self::Skipped, Self::Unfunded, Self::Cancelled];

    pub fn name(self) -> &'static str {
        ["succeeded", "cached", "failed", "blocked", "skipped", "unfunded", "cancelled"][self as usize]
    }

    #[inline]
    pub fn is_success(self) -> bool {
        matches!(self, Self::Succeeded | Self::Cached)
    }

    /// Whether it counts as a failure to a trigger or a gate.
    #[inline]
    pub fn is_failure(self) -> bool {
        !self.is_success() && self != Self::Skipped
    }
}

/// The nearest reason for a state.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cause {
    /// It succeeded.
    None,
    /// Its last attempt ended so.
    Attempt,
    /// Its last attempt failed, and the budget had no room for another.
    RetryUnfunded,
    /// The state of this correctness parent.
    Parent(NodeId),
    /// This branch made another choice.
    Branch(NodeId),
    /// This gate did not pass.
    Gate(NodeId),
    /// It is an effect, and this gate upstream of it did not pass.
    UpstreamGate(NodeId),
    /// This service, which it needs, went down.
    ServiceDied(NodeId),
    /// This service holds resources or locks that it needs, and can't be stopped before it.
    Starved(NodeId),
    /// It is a service that nothing had to use.
    Unneeded,
    /// It had succeeded, and then went down or could not be torn down.
    Afterwards,
    /// A change made its result useless.
    Outdated,
    Budget,
    /// This node failed.
    FailFast(NodeId),
    Deadline,
    Interrupt,
}

impl Cause {
    /// The node whose own state explains this one.
    pub fn node(self) -> Option<NodeId> {
        match self {
            Self::Parent(node) | Self::Gate(node) | Self::UpstreamGate(node) | Self::FailFast(node) => Some(node),
            Self::ServiceDied(node) => Some(node),
            _ => None,
        }
    }
}

/// What a driver reports of an attempt or a lookup. The text beside a success is the node's value,
/// which only a branch has to give.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    Succeeded(Option<String>),
    /// A stored result stood in. It costs nothing.
    Cached(Option<String>),
    /// With the reason, which completes "it failed: ...".
    Failed(String),
    /// The driver chose not to run it.
    Skipped,
    /// It stopped early. Unless the scheduler asked for that, the node is cancelled.
    Cancelled,
}

/// What a driver has to do.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Begin an attempt, and report its end.
    Start { node: NodeId, attempt: u32, worker: u32 },
    /// Stop the node's attempt, service or teardown, and report its end.
    Cancel(NodeId),
    /// Begin the node's teardown, and report its end. It takes no worker.
    Teardown(NodeId),
    /// See whether a stored result can stand in, and report a hit or a miss.
    Lookup(NodeId),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum EventKind {
    /// A service may start, once a node that uses it has to run.
    Standby,
    Started,
    /// The attempt was told to stop.
    Stopping,
    /// The attempt failed, and another will follow.
    Retrying,
    /// The attempt is over, and its result waits for a gate that it raced.
    Held,
    /// A service ends here once it is ready. A second event follows if a node that has succeeded fails afterwards.
    Ended(State),
    /// The process of a service that was ready is gone.
    Stopped,
    TeardownStarted,
    TeardownEnded,
}

impl EventKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Standby => "standby",
            Self::Started => "started",
            Self::Stopping => "stopping",
            Self::Retrying => "retrying",
            Self::Held => "held",
            Self::Ended(state) => state.name(),
            Self::Stopped => "stopped",
            Self::TeardownStarted => "teardown",
            Self::TeardownEnded => "torn_down",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Event {
    pub time: Time,
    pub node: NodeId,
    pub kind: EventKind,
    /// Counted from one; zero before the first.
    pub attempt: u32,
    /// The worker that the event takes, concerns or frees.
    pub worker: Option<u32>,
}

/// How a whole run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Verdict {
    Succeeded,
    /// Nothing failed, but something was not paid for.
    Unfunded,
    /// Nothing failed, but something was cancelled.
    Cancelled,
    Failed,
    Interrupted,
}

impl Verdict {
    pub fn name(self) -> &'static str {
        ["succeeded", "unfunded", "cancelled", "failed", "interrupted"][self as usize]
    }
}

/// A report that the scheduler refuses. It changes nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Misuse(pub String);

impl fmt::Display for Misuse {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.0)
    }
}

impl std::error::Error for Misuse {}
