//! How a graph's programs are built: for which types, with which constants, and from which text.

mod generics;
mod guards;
mod late_options;
mod named;
mod optional;
mod particles;
mod run_time_source;
#[allow(dead_code, reason = "these tests need only some of it")]
#[path = "../device/support.rs"]
mod support;
