//! Questions about a graph as a whole. All of them work on drafts, which may be cyclic.

pub mod chains;
pub mod cut;
pub mod diff;
pub mod export;
pub mod redundant;
pub mod rules;
