//! What a command starts, and which files its words name, as far as its text shows.
//!
//! [`parse`] gives the simple commands of a script. [`uses`] follows a node's `run` through them.
//! Cache keys, `affected` and the CI importers all work from these two.
//!
//! The parser is written here because it must be quick for a short command, must never fail on a deep
//! or broken one, and need only find commands, not their syntax tree.

mod arguments;
mod launchers;
mod parser;
mod state;
mod uses;
mod word;

pub use arguments::with_arguments;
pub use parser::{Command, Direction, Redirection, Script, parse};
pub use state::Host;
pub use uses::{Program, Uses, starts, uses};
pub use word::Word;
