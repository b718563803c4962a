//! When two graphs, or two nodes, mean the same.

pub mod canonical;
pub mod fingerprint;
