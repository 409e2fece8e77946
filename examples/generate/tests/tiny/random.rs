//! A model of random weights, and its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::Path;

use half::{bf16, f16};
use safetensors::Dtype;
use safetensors::tensor::TensorView;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

pub struct Model {
    pub config: Value,
    /// Each has a shape, and values that `dtype` holds exactly.
    pub tensors: BTreeMap<String, (Vec<usize>, Vec<f32>)>,
    pub dtype: Dtype,
    pub shards: usize,
}

impl Model {
    pub fn new(config: Value, dtype: Dtype) -> Self {
        let mut model = Self { config, tensors: BTreeMap::new(), dtype, shards: 1 };
        let [hidden, mlp, vocabulary] =
            ["hidden_size", "intermediate_size", "vocab_size"].map(|name| model.size(name));
        let [q, kv] = ["num_attention_heads", "num_key_value_heads"]
            .map(|heads| model.size(heads) * model.size("head_dim"));
        model.add("model.embed_tokens.weight", &[vocabulary, hidden]);
        model.add("model.norm.weight", &[hidden]);
        if model.config["tie_word_embeddings"] != true {
            model.add("lm_head.weight", &[vocabulary, hidden]);
        }
        for layer in 0..model.size("num_hidden_layers") {
            let mut add = |part, shape: &[usize]| {
                model.add(&format!("model.layers.{layer}.{part}.weight"), shape);
            };
            add("input_layernorm", &[hidden]);
            add("self_attn.q_proj", &[q, hidden]);
            add("self_attn.k_proj", &[kv, hidden]);
            add("self_attn.v_proj", &[kv, hidden]);
            add("self_attn.o_proj", &[hidden, q]);
            add("post_attention_layernorm", &[hidden]);
            add("mlp.gate_proj", &[mlp, hidden]);
            add("mlp.up_proj", &[mlp, hidden]);
            add("mlp.down_proj", &[hidden, mlp]);
        }
        model
    }

    pub fn size(&self, name: &str) -> usize {
        self.config[name].as_u64().unwrap() as usize
    }

    /// Gains are about 1, and a matrix about keeps the length of a vector.
    pub fn add(&mut self, name: &str, shape: &[usize]) {
        let mut random = fastrand::Rng::with_seed(self.tensors.len() as u64);
        let (middle, spread) = match shape {
            [_, columns] => (0.0, (12.0 / *columns as f32).sqrt()),
            _ => (1.0, 0.5),
        };
        let values = (0..shape.iter().product::<usize>()).map(|_| {
            let value = middle + spread * (random.f32() - 0.5);
            match self.dtype {
                Dtype::BF16 => bf16::from_f32(value).into(),
                Dtype::F16 => f16::from_f32(value).into(),
                _ => value,
            }
        });
        let values = values.collect();
        self.tensors.insert(name.into(), (shape.to_vec(), values));
    }

    pub fn save(&self) -> TempDir {
        let folder = TempDir::new().unwrap();
        let write =
            |name, json: Value| fs::write(folder.path().join(name), json.to_string()).unwrap();
        write("config.json", self.config.clone());
        write("tokenizer.json", tokenizer());
        let names: Vec<_> = self.tensors.keys().collect();
        if self.shards == 1 {
            self.save_tensors(&names, &folder.path().join("model.safetensors"));
            return folder;
        }
        let mut index = Map::new();
        for (number, names) in names.chunks(names.len().div_ceil(self.shards)).enumerate() {
            let file = format!("shard-{number}.safetensors");
            self.save_tensors(names, &folder.path().join(&file));
            index.extend(names.iter().map(|&name| (name.clone(), json!(file))));
        }
        write("model.safetensors.index.json", json!({ "metadata": {}, "weight_map": index }));
        folder
    }

    fn save_tensors(&self, names: &[&String], path: &Path) {
        let encode = |name: &&String| -> Vec<u8> {
            let values = self.tensors[*name].1.iter().copied();
            match self.dtype {
                Dtype::BF16 => values.flat_map(|it| bf16::from_f32(it).to_le_bytes()).collect(),
                Dtype::F16 => values.flat_map(|it| f16::from_f32(it).to_le_bytes()).collect(),
                _ => values.flat_map(f32::to_le_bytes).collect(),
            }
        };
        let data: Vec<_> = names.iter().map(encode).collect();
        let views = names.iter().zip(&data).map(|(&name, bytes)| {
            (name, TensorView::new(self.dtype, self.tensors[name].0.clone(), bytes).unwrap())
        });
        safetensors::serialize_to_file(views, None, path).unwrap();
    }
}

/// Each byte is the token of that number. It asks for a truncation, which would spoil a prompt.
fn tokenizer() -> Value {
    let bytes: Map<_, _> = (0..256).map(|byte| (format!("<0x{byte:02X}>"), json!(byte))).collect();
    json!({
        "version": "1.0",
        "truncation": { "max_length": 2, "strategy": "LongestFirst", "stride": 0 },
        "model": { "type": "BPE", "vocab": bytes, "merges": [], "byte_fallback": true },
        "decoder": { "type": "ByteFallback" },
    })
}
