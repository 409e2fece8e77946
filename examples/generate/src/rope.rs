//! Rotary embedding: how fast each pair of a head's elements turns with the position.

use std::f32::consts::TAU;

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;

/// `rope_parameters` of config.json, or the older `rope_scaling`.
#[derive(Default, Deserialize)]
pub struct Rope {
    rope_type: Option<String>,
    /// The older name of `rope_type`. A file may have both.
    r#type: Option<String>,
    pub rope_theta: Option<f32>,
    pub partial_rotary_factor: Option<f32>,
    factor: Option<f32>,
    low_freq_factor: Option<f32>,
    high_freq_factor: Option<f32>,
    original_max_position_embeddings: Option<f32>,
}

impl Rope {
    /// In radians for each position.
    pub fn frequencies(&self, head_size: usize) -> Result<Vec<f32>> {
        ensure!(
            self.partial_rotary_factor.is_none_or(|share| share == 1.0),
            "a `partial_rotary_factor` is not supported"
        );
        let theta = positive(self.rope_theta.or(Some(10_000.0)), "rope_theta")?;
        let plain = (0..head_size / 2).map(|i| 1.0 / theta.powf((2 * i) as f32 / head_size as f32));
        Ok(match self.rope_type.as_deref().or(self.r#type.as_deref()).unwrap_or("default") {
            // Dynamic scaling only begins beyond the context.
            "default" | "dynamic" => plain.collect(),
            "linear" => {
                let factor = positive(self.factor, "factor")?;
                plain.map(|frequency| frequency / factor).collect()
            }
            "llama3" => plain.map(self.slow_long_waves()?).collect(),
            other => bail!("rope scaling of the type `{other}` is not supported"),
        })
    }

    /// Llama 3 slows the pairs that turn only a few times in its first context, and blends those between.
    fn slow_long_waves(&self) -> Result<impl Fn(f32) -> f32> {
        let factor = positive(self.factor, "factor")?;
        let few = positive(self.low_freq_factor, "low_freq_factor")?;
        let many = positive(self.high_freq_factor, "high_freq_factor")?;
        let context =
            positive(self.original_max_position_embeddings, "original_max_position_embeddings")?;
        ensure!(few <= many, "`low_freq_factor` is above `high_freq_factor`");
        Ok(move |frequency: f32| {
            let kept = ((context * frequency / TAU - few) / (many - few)).clamp(0.0, 1.0);
            kept * frequency + (1.0 - kept) * frequency / factor
        })
    }
}

fn positive(value: Option<f32>, name: &str) -> Result<f32> {
    let value = value.filter(|&value| value > 0.0 && value.is_finite());
    value.with_context(|| format!("the rotary embedding needs a positive `{name}`"))
}
