//! The parts of gpu-graph that need no driver.
//!
//! Data flows one way: [`opencl_c`] says what each kernel reads and writes, [`dag`] turns those
//! accesses into edges by the rule in [`hazards`], and [`plan`] lays the edges out on lanes.
//! [`fusion`] finds the steps of a plan that can run as one kernel, and [`wrapping`] writes
//! kernels that call the user's.
//!
//! This crate is an implementation detail with no stable API. Depend on `gpu-graph`.

#![forbid(unsafe_code)]

pub mod dag;
pub mod fusion;
pub mod hazards;
pub mod opencl_c;
pub mod plan;
pub mod wrapping;
