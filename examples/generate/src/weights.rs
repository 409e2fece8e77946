//! A model's weights on the device.

use anyhow::Result;
use gpu_graph::{Buffer, Buffers, Context};
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};

use crate::checkpoint::{Checkpoint, Files};
use crate::config::{Config, Shape};
use crate::precision::Format;
use crate::source::Source;

const EMBEDDING: &str = "model.embed_tokens.weight";
const UNEMBEDDING: &str = "lm_head.weight";

/// A matrix lies row after row, in 16 bits. The gains are too few to matter, and have 32.
#[derive(Buffers)]
pub struct Weights {
    pub shape: Shape,
    pub format: Format,
    /// Whether the files have bits for which the format has no room.
    pub is_rounded: bool,
    pub embedding: Buffer<u16>,
    pub layers: Vec<Layer>,
    pub final_gain: Buffer<f32>,
    /// Missing where the embedding serves in both directions.
    pub unembedding: Option<Buffer<u16>>,
}

/// Matrices with the same input are stacked, so that one launch multiplies by all of them.
#[derive(Buffers)]
pub struct Layer {
    pub attention_gain: Buffer<f32>,
    pub qkv: Buffer<u16>,
    pub output: Buffer<u16>,
    pub mlp_gain: Buffer<f32>,
    pub gate_up: Buffer<u16>,
    pub down: Buffer<u16>,
}

impl Weights {
    /// Fails unless the files have exactly the tensors that the configuration describes.
    pub(crate) fn load(ctx: &Context, source: &Source, config: &Config) -> Result<Self> {
        let files = Files::open(source)?;
        let checkpoint = files.parse()?;
        let (format, is_rounded) = Format::choose(&checkpoint.matrices());
        let mut loader = Loader { ctx, checkpoint, format };

        let shape = config.shape();
        let style = ProgressStyle::with_template("loading [{wide_bar}] layer {pos} of {len}")?;
        let bar = ProgressBar::new(shape.layers as u64).with_finish(ProgressFinish::AndClear);
        let numbers = (0..shape.layers).progress_with(bar.with_style(style));
        let layers = numbers.map(|number| loader.layer(number, shape)).collect::<Result<_>>()?;

        // Of two tied matrices, a file may have either, or both.
        let is_single = config.is_tied()
            && !(loader.checkpoint.has(EMBEDDING) && loader.checkpoint.has(UNEMBEDDING));
        let first =
            if is_single && loader.checkpoint.has(UNEMBEDDING) { UNEMBEDDING } else { EMBEDDING };
        let mut table = |name: &str| loader.stack(&[(name.into(), shape.vocabulary)], shape.hidden);
        let embedding = table(first)?;
        let unembedding = (!is_single).then(|| table(UNEMBEDDING)).transpose()?;
        let final_gain = loader.gain("model.norm.weight", shape.hidden)?;
        loader.checkpoint.expect_no_more()?;
        Ok(Self { shape, format, is_rounded, embedding, layers, final_gain, unembedding })
    }
}

struct Loader<'a> {
    ctx: &'a Context,
    checkpoint: Checkpoint<'a>,
    format: Format,
}

impl Loader<'_> {
    fn layer(&mut self, number: usize, shape: Shape) -> Result<Layer> {
        let Shape { hidden, heads, kv_heads, head_size, mlp, .. } = shape;
        let (q, kv) = (heads * head_size, kv_heads * head_size);
        let name = |part: &str| format!("model.layers.{number}.{part}.weight");
        let attention = |part: &str, rows| (name(&format!("self_attn.{part}_proj")), rows);
        let perceptron = |part: &str, rows| (name(&format!("mlp.{part}_proj")), rows);
        Ok(Layer {
            attention_gain: self.gain(&name("input_layernorm"), hidden)?,
            qkv: self
                .stack(&[attention("q", q), attention("k", kv), attention("v", kv)], hidden)?,
            output: self.stack(&[attention("o", hidden)], q)?,
            mlp_gain: self.gain(&name("post_attention_layernorm"), hidden)?,
            gate_up: self.stack(&[perceptron("gate", mlp), perceptron("up", mlp)], hidden)?,
            down: self.stack(&[perceptron("down", hidden)], mlp)?,
        })
    }

    fn gain(&mut self, name: &str, len: usize) -> Result<Buffer<f32>> {
        let tensor = self.checkpoint.take(name, &[len])?;
        Ok(self.ctx.upload(&tensor.to_f32())?)
    }

    /// Puts matrices, each with a name and a number of rows, one below the other.
    fn stack(&mut self, parts: &[(String, usize)], columns: usize) -> Result<Buffer<u16>> {
        let mut bits = Vec::new();
        for (name, rows) in parts {
            bits.append(&mut self.format.encode(self.checkpoint.take(name, &[*rows, columns])?));
        }
        Ok(self.ctx.upload(&bits)?)
    }
}
