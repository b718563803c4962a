//! Questions about a graph as a whole. Most of them work on drafts, which may be cyclic.

pub mod affected;
pub mod audit;
pub mod chains;
pub mod cut;
pub mod diff;
pub mod export;
pub mod migrate;
pub mod mismatch;
pub mod redundant;
pub mod rules;
