//! What the device keeps of a text from one token to the next.

use anyhow::{Result, ensure};
use gpu_graph::{Buffer, Buffers, Context};
use indicatif::HumanBytes;

use crate::config::Config;

#[derive(Buffers)]
pub struct Cache {
    /// How many positions it has room for.
    pub capacity: usize,
    pub layers: Vec<Past>,
    /// A row for each position, with a cosine and a sine for each pair of a head's elements.
    pub turns: Buffer<[f32; 2]>,
    /// How likely each token is to come next.
    pub logits: Buffer<f32>,
}

/// One layer's keys and values, with a row for each position.
#[derive(Buffers)]
pub struct Past {
    pub keys: Buffer<f32>,
    pub values: Buffer<f32>,
}

impl Cache {
    pub fn new(ctx: &Context, config: &Config, capacity: usize) -> Result<Self> {
        let shape = config.shape();
        let len = capacity.saturating_mul(shape.kv_heads * shape.head_size);
        let bytes = len.saturating_mul(shape.layers * 2 * size_of::<f32>()) as u64;
        ensure!(
            bytes <= ctx.info().total_memory,
            "the keys and values of {capacity} tokens take {}, and the device has {}",
            HumanBytes(bytes),
            HumanBytes(ctx.info().total_memory),
        );
        let past = |_| Ok(Past { keys: ctx.zeros(len)?, values: ctx.zeros(len)? });
        Ok(Self {
            capacity,
            layers: (0..shape.layers).map(past).collect::<Result<_>>()?,
            turns: ctx.upload(&config.turns(capacity))?,
            logits: ctx.zeros(shape.vocabulary)?,
        })
    }
}
