//! Compares the reader with clang on seeded, generated programs.
//!
//! `GPU_GRAPH_TEST_LONG=1` runs 25 times as many.

mod accesses;
mod clang;
mod expansions;
mod grammar;
mod layouts;

use std::ops::Range;
use std::path::Path;

use gpu_graph_core::opencl_c::{self, Location, Program, Request, Source};

fn seeds(count: u64) -> Range<u64> {
    0..count * if std::env::var_os("GPU_GRAPH_TEST_LONG").is_some() { 25 } else { 1 }
}

fn read(source: &str) -> Program {
    let start = Location { file: "test.cl".into(), line: 1 };
    let (source_text, root) = (Source::Inline(source, &start), Path::new("."));
    opencl_c::read(&Request { source: source_text, root, options: "", constants: &[] })
        .unwrap_or_else(|error| panic!("{error}\nin:\n{source}"))
}
