//! A model on a device, reading one text.

use anyhow::{Result, ensure};
use gpu_graph::{Context, DeviceInfo, DeviceKind};

use crate::cache::Cache;
use crate::config::Config;
use crate::graph::Step;
use crate::precision::Format;
use crate::source::Source;
use crate::weights::Weights;

/// How the kernels share out their sums.
#[derive(Clone, Copy, Debug)]
pub struct Groups {
    /// The work-items of a group: a power of two.
    pub size: usize,
    /// Those of them that share one dot product: a power of two as well.
    pub team: usize,
}

impl Groups {
    /// A GPU hides the wait for memory behind many work-items. A CPU is fastest in a plain loop.
    pub fn suiting(device: &DeviceInfo) -> Self {
        let most = if device.kind == DeviceKind::Cpu { 1 } else { 256 };
        let size = 1 << device.max_group_size.clamp(1, most).ilog2();
        Self { size, team: size.min(64) }
    }
}

/// Reads a text token by token, and says after each what it would write next.
pub struct Decoder {
    step: Step,
    weights: Weights,
    cache: Cache,
    position: usize,
}

impl Decoder {
    /// Loads a model, with room for a text of `capacity` tokens.
    pub fn load(
        ctx: &Context,
        source: &Source,
        config: &Config,
        capacity: usize,
        Groups { size, team }: Groups,
    ) -> Result<Self> {
        ensure!(
            size.is_power_of_two() && size.is_multiple_of(team),
            "a group of {size} is not a power of two that divides into teams of {team}"
        );
        let weights = Weights::load(ctx, source, config)?;
        let cache = Cache::new(ctx, config, capacity)?;
        let step = Step::new(ctx, weights.format == Format::Bf16, size, team)?;
        Ok(Self { step, weights, cache, position: 0 })
    }

    /// Adds a token to the text, and returns the one that is likeliest to follow.
    pub fn read(&mut self, token: u32) -> Result<u32> {
        let next = self.step.run(&self.weights, &mut self.cache, token, self.position)?.next[0];
        ensure!(
            (next as usize) < self.weights.shape.vocabulary,
            "the model's arithmetic overflows, so its weights may be damaged"
        );
        self.position += 1;
        Ok(next)
    }

    /// Begins another text.
    pub fn restart(&mut self) {
        self.position = 0;
    }

    /// The score of each token as the next.
    pub fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.cache.logits.to_vec()?)
    }

    /// The model as it lies on the device.
    pub fn weights(&self) -> &Weights {
        &self.weights
    }

    /// What the library has made of each stage.
    pub fn explain(&self) -> String {
        self.step.explain()
    }
}
