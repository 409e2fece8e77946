//! What a model's config.json says, checked.

use anyhow::{Context, Result, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use crate::rope::Rope;
use crate::source::{CONFIG, Source, read_json};

/// No size may be larger, so that a kernel's `int` and `float` can both count to it.
const LARGEST: usize = 1 << 24;

/// The numbers that the graph needs.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub layers: usize,
    /// The elements that pass from layer to layer.
    pub hidden: usize,
    /// The heads that have queries, and the fewer that have keys and values.
    pub heads: usize,
    pub kv_heads: usize,
    pub head_size: usize,
    /// The elements inside a layer's perceptron.
    pub mlp: usize,
    pub vocabulary: usize,
    /// Keeps a normalisation from dividing by zero.
    pub epsilon: f32,
}

/// A Llama model that this program can run.
pub struct Config {
    shape: Shape,
    is_tied: bool,
    frequencies: Vec<f32>,
    /// The most tokens that a text can have.
    pub context: usize,
    /// The token that stands for an empty prompt.
    pub begin: Option<u32>,
    /// The tokens that end a text.
    pub ends: Vec<u32>,
}

/// The file's own names. What is missing has the value that `transformers` gives it.
#[derive(Deserialize)]
struct File {
    num_hidden_layers: usize,
    hidden_size: usize,
    num_attention_heads: usize,
    num_key_value_heads: Option<usize>,
    head_dim: Option<usize>,
    intermediate_size: usize,
    vocab_size: usize,
    max_position_embeddings: Option<usize>,
    rms_norm_eps: Option<f32>,
    tie_word_embeddings: Option<bool>,
    hidden_act: Option<String>,
    attention_bias: Option<bool>,
    mlp_bias: Option<bool>,
    quantization_config: Option<Value>,
    rope_theta: Option<f32>,
    partial_rotary_factor: Option<f32>,
    rope_scaling: Option<Rope>,
    rope_parameters: Option<Rope>,
    #[serde(flatten)]
    special: Special,
}

/// generation_config.json has these too, and its word counts first.
#[derive(Default, Deserialize)]
struct Special {
    bos_token_id: Option<u32>,
    eos_token_id: Option<Ends>,
}

#[derive(Deserialize)]
#[serde(untagged, expecting = "`eos_token_id` is neither a token nor a list of tokens")]
enum Ends {
    One(u32),
    Several(Vec<u32>),
}

impl Config {
    /// Fails for any model that would run wrongly.
    pub fn load(source: &Source) -> Result<Self> {
        let path = source.file(CONFIG)?;
        // Another architecture has other fields, so this comes before any of them is missed.
        match read_json::<Value>(&path)?["model_type"].as_str() {
            Some("llama") => {}
            Some(other) => {
                bail!("{source} has the architecture `{other}`; only `llama` is supported")
            }
            None => bail!("{} names no `model_type`; only `llama` is supported", path.display()),
        }
        let file = read_json(&path)?;
        let special = source.find("generation_config.json")?.map(|path| read_json(&path));
        Self::new(file, special.transpose()?.unwrap_or_default())
            .with_context(|| format!("cannot run {source}"))
    }

    fn new(file: File, special: Special) -> Result<Self> {
        let shape = file.shape()?;
        let activation = file.hidden_act.as_deref().unwrap_or("silu");
        ensure!(
            matches!(activation, "silu" | "swish"),
            "`{activation}` is not supported, only `silu`"
        );
        ensure!(file.attention_bias != Some(true), "`attention_bias` is not supported");
        ensure!(file.mlp_bias != Some(true), "`mlp_bias` is not supported");
        ensure!(file.quantization_config.is_none(), "quantised weights are not supported");

        let mut rope = file.rope_scaling.or(file.rope_parameters).unwrap_or_default();
        rope.rope_theta = rope.rope_theta.or(file.rope_theta);
        rope.partial_rotary_factor = rope.partial_rotary_factor.or(file.partial_rotary_factor);
        Ok(Self {
            shape,
            is_tied: file.tie_word_embeddings.unwrap_or(false),
            frequencies: rope.frequencies(shape.head_size)?,
            context: file.max_position_embeddings.unwrap_or(2048).min(LARGEST),
            begin: special.bos_token_id.or(file.special.bos_token_id),
            ends: match special.eos_token_id.or(file.special.eos_token_id) {
                Some(Ends::One(token)) => vec![token],
                Some(Ends::Several(tokens)) => tokens,
                None => Vec::new(),
            },
        })
    }

    /// The model's sizes.
    pub fn shape(&self) -> Shape {
        self.shape
    }

    /// Whether the embedding also turns the last layer's output into logits.
    pub fn is_tied(&self) -> bool {
        self.is_tied
    }

    /// For each position, the cosine and the sine by which each pair of a head's elements turns.
    pub fn turns(&self, positions: usize) -> Vec<[f32; 2]> {
        let angles = |position| self.frequencies.iter().map(move |it| position as f32 * it);
        (0..positions).flat_map(angles).map(|angle| [angle.cos(), angle.sin()]).collect()
    }
}

impl File {
    fn shape(&self) -> Result<Shape> {
        let size = |name: &str, value: usize| {
            ensure!((1..=LARGEST).contains(&value), "{name} is {value}, and not 1 to {LARGEST}");
            Ok(value)
        };
        let hidden = size("`hidden_size`", self.hidden_size)?;
        let heads = size("`num_attention_heads`", self.num_attention_heads)?;
        let kv_heads = size("`num_key_value_heads`", self.num_key_value_heads.unwrap_or(heads))?;
        let head_size = size("`head_dim`", self.head_dim.unwrap_or(hidden / heads))?;
        let epsilon = self.rms_norm_eps.unwrap_or(1e-6);
        size("the size of all heads together", heads * head_size)?;
        ensure!(heads.is_multiple_of(kv_heads), "{heads} heads cannot share {kv_heads} key heads");
        ensure!(head_size.is_multiple_of(2), "a head of {head_size} does not divide into pairs");
        ensure!(epsilon >= 0.0 && epsilon.is_finite(), "`rms_norm_eps` is {epsilon}");
        Ok(Shape {
            layers: size("`num_hidden_layers`", self.num_hidden_layers)?,
            hidden,
            heads,
            kv_heads,
            head_size,
            mlp: size("`intermediate_size`", self.intermediate_size)?,
            vocabulary: size("`vocab_size`", self.vocab_size)?,
            epsilon,
        })
    }
}
