//! Wherever plain Rust compiles an expression, and neither overflows nor shifts bits out, a graph
//! gives Rust's value.

#![allow(unused, clippy::all, reason = "the expressions are random")]

expressions::comparisons!(1);
