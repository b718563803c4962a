//! Input past one of these limits is refused with `limit-exceeded`.

/// Bytes in a graph file, and in the definitions that it expands to. Offsets are 32 bits wide.
pub const BYTES: usize = u32::MAX as usize - 1;
/// Bytes in one text, and items in one list or mapping.
pub const LENGTH: usize = (1 << 27) - 1;
/// Lists and mappings inside each other.
pub const NESTING: usize = 128;
/// Nodes, once subgraphs and matrices are expanded.
pub const NODES: u64 = 20_000_000;
/// Edges, once subgraphs and matrices are expanded.
pub const EDGES: u64 = 250_000_000;
/// Subgraphs inside each other.
pub const SUBGRAPH_DEPTH: usize = 64;
/// Bytes in a text, or items in a list, that references have built.
pub const SUBSTITUTED: usize = 1 << 20;
/// YAML aliases may add this many values, or [`ALIAS_FACTOR`] times the file's own if that is more.
pub const ALIAS_VALUES: u64 = 1_000_000;
/// See [`ALIAS_VALUES`].
pub const ALIAS_FACTOR: u64 = 50;
/// The largest number that every JSON reader keeps exactly.
pub const NUMBER: f64 = 9_007_199_254_740_991.0;
