//! The library as its users meet it, on the device that `Context::open` finds. With no device,
//! every test fails.

mod arguments;
mod asynchronous;
mod bounded_memory;
mod capture;
mod constants;
mod contexts;
mod control;
mod events;
mod failure;
mod fusion;
mod host_finds;
mod host_stages;
mod images;
mod language;
mod load;
mod logging;
mod long_loops;
mod memory;
mod one_rule;
mod ordering;
mod pictures;
mod profiles;
mod programs;
mod queued_scratch;
mod reader;
mod rust_code;
mod slices;
mod streams;
mod support;
mod tuning;
mod unwritten;
