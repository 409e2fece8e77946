//! A Llama model on gpu-graph. Start with `graph.rs`, which is the model, and `llama.cl`, its kernels.
//!
//! A [`Source`] has a model's files. From those come its [`Config`], a [`Decoder`] that chooses one
//! token after another, and the [`Tokenizer`] that turns text into tokens and back.

mod cache;
mod checkpoint;
mod config;
mod decoder;
mod graph;
mod hub;
mod precision;
mod rope;
mod source;
mod text;
mod weights;

pub use config::{Config, Shape};
pub use decoder::{Decoder, Groups};
pub use precision::Format;
pub use source::Source;
pub use text::{TextStream, Tokenizer};
pub use weights::{Layer, Weights};
