//! What a graph file can say: its keys, values, references, path patterns and shell commands.

pub mod data;
pub mod definition;
pub mod edge;
pub mod paths;
pub mod schema;
pub mod shell;
pub mod template;
