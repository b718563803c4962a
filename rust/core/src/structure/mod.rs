//! Nodes and edges, and what follows from them alone: order, cycles, reachability and selections.

pub mod condensed;
pub mod cycles;
pub mod members;
pub mod nodes;
pub mod order;
pub mod reach;
pub mod select;
pub mod sorter;
