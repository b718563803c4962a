//! What every stage uses: containers, threads, hashing, number formats and limits.

pub mod hash;
pub mod jcs;
pub mod limits;
pub mod pages;
pub mod parallel;
pub(crate) mod scan;
pub mod table;
pub mod units;
pub mod variables;
