//! Questions about a graph as a whole. All of them work on drafts, which may be cyclic.

pub mod redundant;
