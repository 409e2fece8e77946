//! Whatever the driver does: an error that names the stage, no panic, no hang, no leaked or
//! twice-released handle, and a next run that is right.

mod building;
#[allow(dead_code, reason = "only the driver reads some of it")]
#[path = "../../src/controls.rs"]
mod controls;
mod devices;
mod failing_calls;
mod full_device;
mod graphs;
mod huge_launches;
mod interop;
mod large_slices;
mod late_failures;
mod loader;
mod no_argument_info;
mod submission;
mod support;
mod tuning;
mod views;
