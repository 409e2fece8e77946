//! Compiles and runs the Rust code in the README and the manual.

#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("adopting.md")]
mod adopting {}

#[doc = include_str!("async.md")]
mod asynchronous {}

#[doc = include_str!("buffers.md")]
mod buffers {}

#[doc = include_str!("cuda.md")]
mod cuda {}

#[doc = include_str!("generics.md")]
mod generics {}

#[doc = include_str!("lists-and-structs.md")]
mod lists_and_structs {}

#[doc = include_str!("profiling.md")]
mod profiling {}

#[doc = include_str!("run-time-source.md")]
mod run_time_source {}

#[doc = include_str!("tuning.md")]
mod tuning {}

#[doc = include_str!("tutorial.md")]
mod tutorial {}

#[doc = include_str!("views.md")]
mod views {}
