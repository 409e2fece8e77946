//! The parts of a context, which its graphs, buffers and streams share.

mod stream_pool;

use std::sync::{Arc, Mutex};

use crate::compile::Compiler;
use crate::schedule::Engine;
use stream_pool::StreamPool;

#[derive(Debug)]
pub struct Runtime {
    pub engine: Arc<Engine>,
    pub compiler: Compiler,
    pub streams: Mutex<StreamPool>,
}
