//! What keeps a small file from costing much time or memory.

pub const MIB: usize = 1 << 20;

/// In bytes.
pub const LARGEST_FILE: u64 = 8 * MIB as u64;
pub const NESTING: usize = 64;
pub const ALIAS_NODES: usize = 1_000_000;
pub const ALIAS_BYTES: usize = 64 * MIB;
pub const MATRIX: usize = 1000;
pub const NODES: usize = 100_000;
pub const EDGES: usize = 1_000_000;
pub const GRAPH_BYTES: usize = 256 * MIB;
pub const FILE_LEVELS: usize = 8;
pub const EXPRESSION_DEPTH: usize = 32;
/// Linux refuses an argument or a variable of this length.
pub const VALUE_BYTES: usize = 128 * 1024;
pub const RETRIES: u32 = 1000;
pub const MISTAKES: usize = 1000;
/// Each compares a word with every name, so many in a large file would be slow.
pub const SUGGESTIONS: usize = 100;
