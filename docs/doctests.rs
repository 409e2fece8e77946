//! Compiles and runs the Rust code in the README and the manual.

#![cfg(doctest)]

#[doc = include_str!("../README.md")]
mod readme {}

#[doc = include_str!("adopting.md")]
mod adopting {}

#[doc = include_str!("arithmetic.md")]
mod arithmetic {}

#[doc = include_str!("async.md")]
mod asynchronous {}

#[doc = include_str!("buffers.md")]
mod buffers {}

#[doc = include_str!("capture.md")]
mod capture {}

#[doc = include_str!("constants.md")]
mod constants {}

#[doc = include_str!("control-flow.md")]
mod control_flow {}

#[doc = include_str!("cuda.md")]
mod cuda {}

#[doc = include_str!("direct-calls.md")]
mod direct_calls {}

#[doc = include_str!("events.md")]
mod events {}

#[doc = include_str!("failure.md")]
mod failure {}

#[doc = include_str!("fast.md")]
mod fast {}

#[doc = include_str!("fill-copy-swap.md")]
mod fill_copy_swap {}

#[doc = include_str!("fusion.md")]
mod fusion {}

#[doc = include_str!("generics.md")]
mod generics {}

#[doc = include_str!("host-stages.md")]
mod host_stages {}

#[doc = include_str!("images.md")]
mod images {}

#[doc = include_str!("kernel-calls.md")]
mod kernel_calls {}

#[doc = include_str!("language.md")]
mod language {}

#[doc = include_str!("lists-and-structs.md")]
mod lists_and_structs {}

#[doc = include_str!("opencl-c.md")]
mod opencl_c {}

#[doc = include_str!("order.md")]
mod order {}

#[doc = include_str!("parameters.md")]
mod parameters {}

#[doc = include_str!("profiling.md")]
mod profiling {}

#[doc = include_str!("programs.md")]
mod programs {}

#[doc = include_str!("raw-stages.md")]
mod raw_stages {}

#[doc = include_str!("run-time-source.md")]
mod run_time_source {}

#[doc = include_str!("safety.md")]
mod safety {}

#[doc = include_str!("scratch.md")]
mod scratch {}

#[doc = include_str!("streams.md")]
mod streams {}

#[doc = include_str!("subgraphs.md")]
mod subgraphs {}

#[doc = include_str!("tutorial.md")]
mod tutorial {}

#[doc = include_str!("views.md")]
mod views {}
