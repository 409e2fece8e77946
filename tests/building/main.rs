//! How a graph's programs are built: for which types, with which constants, and from which text.

mod generics;
#[allow(dead_code, reason = "these tests need only some of it")]
#[path = "../device/support.rs"]
mod support;
