//! What the programs share.

use std::fmt::Debug;

use gpu_graph::{Buffer, Context, ErrorKind, Event, gpu_graph};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

gpu_graph! {
    pub graph Add(x: &mut Buffer<u32>, amount: u32) {
        unsafe kernels "tests/release-0.1/kernels/basic.cl";
        add[x.len()](x, amount);
    }

    pub graph Gated(x: &mut Buffer<u32>, value: u32, go: &Event) {
        stage held = fill(x, value) after go;
    }

    pub graph Chain(x: &[u32]) -> (y: [u32; x.len()]) {
        unsafe kernels "tests/release-0.1/kernels/basic.cl";
        let between: [u32; x.len()];
        stage double = times[x.len()](x, 2, between);
        stage triple = times[x.len()](between, 3, y);
    }
}

pub fn open() -> Context {
    Context::open().expect("the tests need an OpenCL device")
}

#[track_caller]
pub fn kind_of<T: Debug>(result: gpu_graph::Result<T>) -> ErrorKind {
    result.expect_err("this should fail").kind()
}
