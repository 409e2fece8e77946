//! The model in plain Rust and double precision. It shares no code with the crate.

use std::f64::consts::TAU;

use crate::random::Model;

type Vector = Vec<f64>;

pub struct Reference<'a> {
    model: &'a Model,
    /// The keys and values of each layer, position by position.
    past: Vec<Vec<(Vector, Vector)>>,
}

impl<'a> Reference<'a> {
    pub fn new(model: &'a Model) -> Self {
        Self { model, past: vec![Vec::new(); model.size("num_hidden_layers")] }
    }

    /// The logits after this token.
    pub fn read(&mut self, token: u8) -> Vector {
        let (hidden, position) = (self.model.size("hidden_size"), self.past[0].len());
        let mut x = self.tensor("model.embed_tokens")[token as usize * hidden..][..hidden].to_vec();
        for layer in 0..self.past.len() {
            let name = |part: &str| format!("model.layers.{layer}.{part}");
            let normed = self.normalise(&name("input_layernorm"), &x);
            let [q, k, v] = ["q", "k", "v"]
                .map(|it| self.times(&name(&format!("self_attn.{it}_proj")), &normed));
            let (q, k) = (self.rotate(&q, position), self.rotate(&k, position));
            self.past[layer].push((k, v));
            add(&mut x, &self.times(&name("self_attn.o_proj"), &self.attend(layer, &q)));

            let normed = self.normalise(&name("post_attention_layernorm"), &x);
            let [gate, up] =
                ["mlp.gate_proj", "mlp.up_proj"].map(|it| self.times(&name(it), &normed));
            let active = gate.iter().zip(up).map(|(gate, up)| gate / (1.0 + (-gate).exp()) * up);
            add(&mut x, &self.times(&name("mlp.down_proj"), &active.collect::<Vector>()));
        }
        let is_tied = self.model.config["tie_word_embeddings"] == true;
        let last = if is_tied { "model.embed_tokens" } else { "lm_head" };
        self.times(last, &self.normalise("model.norm", &x))
    }

    /// The prompt, and the likeliest `count` tokens after it, which must all be ASCII.
    pub fn continuation(mut self, prompt: &str, count: usize) -> String {
        let mut text = prompt.as_bytes().to_vec();
        for position in 0..prompt.len() + count - 1 {
            let next = likeliest(&self.read(text[position]));
            text.extend((position + 1 == text.len()).then_some(next));
        }
        String::from_utf8(text).unwrap()
    }

    fn tensor(&self, name: &str) -> Vector {
        self.model.tensors[&format!("{name}.weight")].1.iter().map(|&it| it.into()).collect()
    }

    fn times(&self, matrix: &str, x: &[f64]) -> Vector {
        self.tensor(matrix).chunks(x.len()).map(|row| dot(row, x)).collect()
    }

    fn normalise(&self, gain: &str, x: &[f64]) -> Vector {
        let epsilon = self.model.config["rms_norm_eps"].as_f64().unwrap();
        let length = (dot(x, x) / x.len() as f64 + epsilon).sqrt();
        x.iter().zip(self.tensor(gain)).map(|(x, gain)| gain * x / length).collect()
    }

    fn rotate(&self, heads: &[f64], position: usize) -> Vector {
        let pairs = self.model.size("head_dim") / 2;
        let element = |i: usize| {
            let (sine, cosine) = (position as f64 * self.frequency(i % pairs, pairs)).sin_cos();
            let is_first = (i / pairs).is_multiple_of(2);
            heads[i] * cosine + sine * if is_first { -heads[i + pairs] } else { heads[i - pairs] }
        };
        (0..heads.len()).map(element).collect()
    }

    fn frequency(&self, pair: usize, pairs: usize) -> f64 {
        let config = &self.model.config;
        let rope = config.get("rope_parameters").unwrap_or(&config["rope_scaling"]);
        let number = |name| rope[name].as_f64().or(config[name].as_f64()).unwrap();
        let plain = number("rope_theta").powf(-(pair as f64) / pairs as f64);
        if rope["type"] == "linear" {
            return plain / number("factor");
        } else if rope["rope_type"] != "llama3" {
            return plain;
        }
        let (low, high) = (number("low_freq_factor"), number("high_freq_factor"));
        let slowed = plain / number("factor");
        match number("original_max_position_embeddings") / (TAU / plain) {
            waves if waves < low => slowed,
            waves if waves > high => plain,
            waves => slowed + (plain - slowed) * (waves - low) / (high - low),
        }
    }

    fn attend(&self, layer: usize, queries: &[f64]) -> Vector {
        let (size, past) = (self.model.size("head_dim"), &self.past[layer]);
        let sharing =
            self.model.size("num_attention_heads") / self.model.size("num_key_value_heads");
        let mut blended = Vec::new();
        for (head, query) in queries.chunks(size).enumerate() {
            let start = head / sharing * size;
            let power = |key: &[f64]| (dot(query, &key[start..]) / (size as f64).sqrt()).exp();
            let powers: Vector = past.iter().map(|(key, _)| power(key)).collect();
            for i in start..start + size {
                let values: Vector = past.iter().map(|(_, value)| value[i]).collect();
                blended.push(dot(&powers, &values) / powers.iter().sum::<f64>());
            }
        }
        blended
    }
}

/// The first, if several are equal.
pub fn likeliest(logits: &[f64]) -> u8 {
    (0..logits.len()).min_by(|&a, &b| logits[b].total_cmp(&logits[a])).unwrap() as u8
}

fn dot(a: &[f64], b: &[f64]) -> f64 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn add(x: &mut [f64], change: &[f64]) {
    x.iter_mut().zip(change).for_each(|(x, change)| *x += change);
}
