//! Checks, fingerprints, plans and schedules dependency graphs in which every edge says why it exists.
//!
//! ```text
//! bytes -> Draft -> Graph -> Plan -> Scheduler -> actions
//! ```
//!
//! | step | call | gives |
//! | --- | --- | --- |
//! | read | [`Draft::read`] | nodes, which may form cycles, and [`findings`] |
//! | validate | [`Draft::validate`] | a frozen [`Graph`], with its order, canonical form and fingerprints |
//! | plan | [`Plan::new`] | what a [`settings::Profile`] runs and pays for, in priority order |
//! | schedule | [`Scheduler::poll`], [`Scheduler::finish`] | what to start and cancel, at the times that you supply |
//! | simulate | [`simulate::simulate`] | the same scheduler, driven to its end on a virtual clock |
//!
//! A node is a [`NodeId`], which [`Nodes`] turns into its id and back. Times are whole microseconds
//! ([`units`]). Large graphs use as many threads as [`parallel::set_threads`] allows.
//! `examples/pipeline.rs` goes from the first step to the scheduler.
//!
//! The crate is pure: it touches no file, clock, environment or process. Nothing in it recurses on
//! the depth of a graph, and no result depends on the number of threads or on hash order.
//!
//! ```
//! use edgewise_core::{Draft, resolve::Options};
//!
//! let text = "nodes: {test: {needs: build}, build: {run: make}}";
//! let draft = Draft::read("edgewise.yaml", text.into(), None, &Options::default());
//! let graph = draft.validate().expect("no findings");
//! let order: Vec<&str> = graph.order().iter().map(|&node| graph.nodes().id(node)).collect();
//! assert_eq!(order, ["build", "test"]);
//! ```

pub mod affected;
pub mod analysis;
pub mod audit;
pub mod canonical;
pub mod checks;
pub mod cycles;
pub mod data;
pub mod definition;
pub mod draft;
pub mod edge;
pub mod findings;
pub mod fingerprint;
pub mod graph;
pub mod hash;
pub mod imported;
pub mod jcs;
pub mod limits;
pub mod migrate;
pub mod nodes;
pub mod order;
pub mod parallel;
pub mod paths;
pub mod plan;
pub mod reach;
pub mod resolve;
mod scan;
pub mod scheduler;
pub mod schema;
pub mod select;
pub mod settings;
pub mod shell;
pub mod simulate;
pub mod sorter;
pub mod source;
pub mod table;
pub mod template;
pub mod units;
pub mod variables;

pub use draft::Draft;
pub use graph::Graph;
pub use nodes::{NodeId, Nodes};
pub use plan::Plan;
pub use scheduler::Scheduler;
