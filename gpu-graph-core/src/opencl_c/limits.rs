//! Bounds that keep a broken source from hanging or overflowing the compiler.

/// Includes inside includes. Clang, which most drivers build on, stops at the same depth.
pub const INCLUDE_DEPTH: usize = 200;

/// Files entered while reading one configuration.
pub const INCLUSIONS: usize = 20_000;

/// Brackets inside brackets, and macro calls inside macro arguments. Clang stops at 256 brackets.
pub const NESTING: usize = 256;

/// Tokens that macros may produce in one configuration, beyond [`EXPANSION_PER_TOKEN`].
pub const EXPANSION: usize = 1_000_000;

/// Tokens that macros may produce for each token of source, so that the bound grows with the file.
pub const EXPANSION_PER_TOKEN: usize = 20;

/// Device configurations read for one program. With more, only `const` pointers count as read.
pub const CONFIGURATIONS: usize = 256;

/// Tokens after which no further configuration is started, with the same consequence.
pub const TOKENS_IN_ALL_CONFIGURATIONS: usize = 2_000_000;
