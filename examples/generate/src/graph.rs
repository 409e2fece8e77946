//! One token through all layers.

use gpu_graph::gpu_graph;

use crate::cache::Cache;
use crate::config::Shape;
use crate::weights::Weights;

gpu_graph! {
    /// Reads the token at a position of the text, and chooses the next.
    pub graph Step(model: &Weights, cache: &mut Cache, token: u32, position: usize) -> (next: [u32; 1]) {
        // SAFETY: `Decoder` makes the weights and the cache for one shape, which `Config` has checked.
        unsafe kernels "src/llama.cl";
        const BF16: bool;
        const GROUP: usize;
        const TEAM: usize;
        require token < model.shape.vocabulary && position < cache.capacity;

        let Shape { hidden, heads, kv_heads, head_size, mlp, vocabulary, epsilon, .. } = model.shape;
        let (q, kv, pairs, seen) = (heads * head_size, kv_heads * head_size, head_size / 2, position + 1);
        let teams = |count: usize| (count * TEAM).next_multiple_of(GROUP);
        let x: [f32; hidden];
        let normed: [f32; hidden];
        let change: [f32; hidden];
        let qkv: [f32; q + 2 * kv];
        let scores: [f32; heads * seen];
        let blended: [f32; q];
        let gate_up: [f32; 2 * mlp];
        let active: [f32; mlp];

        embed[hidden](model.embedding[token * hidden..], x);
        for (layer, past) in model.layers.iter().zip(&mut cache.layers) {
            normalise[GROUP](x, layer.attention_gain, hidden, epsilon, normed, local[f32; GROUP]);
            project[teams(q + 2 * kv)](layer.qkv, q + 2 * kv, hidden, normed, qkv, local[f32; GROUP]);
            rotate_pairs[pairs, heads + kv_heads](qkv, cache.turns[position * pairs..]);
            remember[kv](qkv[q..], past.keys[position * kv..], past.values[position * kv..]);
            score[teams(seen), heads](qkv, past.keys, seen, head_size, kv, scores, local[f32; GROUP]);
            softmax[GROUP, heads](scores, seen, local[f32; GROUP]);
            blend[teams(head_size), heads](scores, past.values, seen, head_size, kv, blended, local[f32; GROUP]);
            project[teams(hidden)](layer.output, hidden, q, blended, change, local[f32; GROUP]);
            add[hidden](change, x);

            normalise[GROUP](x, layer.mlp_gain, hidden, epsilon, normed, local[f32; GROUP]);
            project[teams(2 * mlp)](layer.gate_up, 2 * mlp, hidden, normed, gate_up, local[f32; GROUP]);
            activate[mlp](gate_up[..mlp], gate_up[mlp..], active);
            project[teams(hidden)](layer.down, hidden, mlp, active, change, local[f32; GROUP]);
            add[hidden](change, x);
        }
        let unembedding = model.unembedding.as_ref().unwrap_or(&model.embedding);
        normalise[GROUP](x, model.final_gain, hidden, epsilon, normed, local[f32; GROUP]);
        project[teams(vocabulary)](unembedding, vocabulary, hidden, normed, cache.logits, local[f32; GROUP]);
        choose[GROUP](cache.logits, vocabulary, next, local[f32; GROUP]);
    }
}
