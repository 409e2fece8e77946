//! Bounds that keep a broken source from hanging or overflowing the compiler.

/// Includes inside includes. Clang, which most drivers build on, stops at the same depth.
pub const INCLUDE_DEPTH: usize = 200;

/// Files entered while reading one configuration.
pub const INCLUSIONS: usize = 20_000;

/// Bytes of headers that one configuration may read again, after the first time.
pub const REPEATED_TEXT: usize = 8 << 20;

/// Brackets inside brackets, and macro calls inside macro arguments. Clang stops at 256 brackets.
pub const NESTING: usize = 256;

/// Tokens that macros may produce in one configuration, beyond [`EXPANSION_PER_TOKEN`].
pub const EXPANSION: usize = 1_000_000;

/// Tokens that macros may produce for each token of source, so that the bound grows with the file.
pub const EXPANSION_PER_TOKEN: usize = 20;

/// Times that the analysis may look at a token, beyond [`LOOKS_PER_TOKEN`].
pub const LOOKS: usize = 4_000_000;

/// Times that the analysis may look at each token.
pub const LOOKS_PER_TOKEN: usize = 100;

/// Device configurations read for one program. With more, only `const` pointers count as read.
pub const CONFIGURATIONS: usize = 256;

/// Tokens after which no further configuration is started, with the same consequence.
pub const TOKENS_IN_ALL_CONFIGURATIONS: usize = 2_000_000;

/// The same for all work, whether or not it leaves a token behind. A step is a token that the
/// preprocessor reads or makes, or [`LOOKS_PER_STEP`] looks of the analysis.
pub const STEPS_IN_ALL_CONFIGURATIONS: usize = 8_000_000;

/// Looks that take about as long as one step of the preprocessor.
pub const LOOKS_PER_STEP: usize = 16;
