//! Every logit at every position, for each kind of model.

use generate::{Config, Decoder, Format, Groups};
use gpu_graph::Context;
use safetensors::Dtype;
use serde_json::json;

use crate::random::Model;
use crate::reference::{Reference, likeliest};
use crate::{source, tiny};

const TEXT: &[u8] = b"Each token sees those before it.";

fn load(model: &Model, groups: Option<Groups>) -> Decoder {
    let (folder, ctx) = (model.save(), Context::open().unwrap());
    let (source, groups) = (source(&folder), groups.unwrap_or(Groups::suiting(ctx.info())));
    Decoder::load(&ctx, &source, &Config::load(&source).unwrap(), TEXT.len(), groups).unwrap()
}

#[track_caller]
fn assert_agrees(decoder: &mut Decoder, model: &Model, tolerance: f64) {
    let mut reference = Reference::new(model);
    for (position, &token) in TEXT.iter().enumerate() {
        let next = decoder.read(token.into()).unwrap();
        let logits: Vec<f64> = decoder.logits().unwrap().into_iter().map(f64::from).collect();
        let expected = reference.read(token);
        assert_eq!((logits.len(), next), (expected.len(), likeliest(&logits).into()));
        for (got, want) in logits.iter().zip(expected) {
            assert!((got - want).abs() < tolerance, "{got} is not {want}, at position {position}");
        }
    }
}

#[track_caller]
fn assert_exact(model: &Model, format: Format) {
    let mut decoder = load(model, None);
    assert_eq!((decoder.weights().format, decoder.weights().is_rounded), (format, false));
    assert_agrees(&mut decoder, model, 1e-4);
}

#[test]
fn tied_embeddings() {
    let model = tiny(Dtype::BF16, json!({ "tie_word_embeddings": true }));
    assert_exact(&model, Format::Bf16);

    let mut renamed = tiny(Dtype::BF16, json!({ "tie_word_embeddings": true }));
    let embedding = renamed.tensors.remove("model.embed_tokens.weight").unwrap();
    renamed.tensors.insert("lm_head.weight".into(), embedding);
    assert_agrees(&mut load(&renamed, None), &model, 1e-4);
}

#[test]
fn half_precision_in_shards() {
    assert_exact(&Model { shards: 3, ..tiny(Dtype::F16, json!({})) }, Format::F16);
}

#[test]
fn single_precision_loses_no_more_than_it_must() {
    for (origin, format) in [(Dtype::BF16, Format::Bf16), (Dtype::F16, Format::F16)] {
        assert_exact(&Model { dtype: Dtype::F32, ..tiny(origin, json!({})) }, format);
    }
    let mut model = tiny(Dtype::F32, json!({}));
    let mut decoder = load(&model, None);
    assert_eq!((decoder.weights().format, decoder.weights().is_rounded), (Format::F16, true));
    assert_agrees(&mut decoder, &model, 1e-2);

    model.tensors.get_mut("model.embed_tokens.weight").unwrap().1[0] = 1e5;
    assert_eq!(load(&model, None).weights().format, Format::Bf16);
}

#[test]
fn rope_scaling() {
    let linear = json!({ "rope_scaling": { "type": "linear", "factor": 4 } });
    // Of the four pairs, one keeps its speed, one is blended, and two are slowed.
    let llama3 = json!({ "rope_parameters": {
        "rope_type": "llama3", "rope_theta": 100, "factor": 8,
        "low_freq_factor": 1, "high_freq_factor": 4, "original_max_position_embeddings": 32,
    } });
    for changes in [linear, llama3] {
        assert_exact(&tiny(Dtype::BF16, changes), Format::Bf16);
    }
}

#[test]
fn sizes_that_may_be_left_out() {
    let model = tiny(Dtype::BF16, json!({ "num_key_value_heads": 6, "rope_theta": 10_000 }));
    let mut brief = tiny(Dtype::BF16, model.config.clone());
    for name in ["head_dim", "num_key_value_heads", "rope_theta", "tie_word_embeddings"] {
        brief.config.as_object_mut().unwrap().remove(name);
    }
    assert_agrees(&mut load(&brief, None), &model, 1e-4);
}

/// As on a GPU, with sizes that leave teams spare and rows that allow no wide loads.
#[test]
fn teams_share_their_sums() {
    let awkward = json!({ "hidden_size": 37, "head_dim": 6, "num_hidden_layers": 2 });
    let mut model = tiny(Dtype::BF16, awkward);
    // Equal rows tie for the largest logit.
    let rows = &mut model.tensors.get_mut("lm_head.weight").unwrap().1;
    rows.copy_within(..62 * 37, 63 * 37);
    assert_agrees(&mut load(&model, Some(Groups { size: 16, team: 4 })), &model, 1e-4);
}

#[test]
fn another_text_starts_afresh_and_none_leaves_its_room() {
    let model = tiny(Dtype::BF16, json!({}));
    let mut decoder = load(&model, None);
    assert!(decoder.read(125).unwrap_err().to_string().contains("vocabulary"));
    (0..TEXT.len()).for_each(|_| _ = decoder.read(1).unwrap());
    assert!(decoder.read(1).unwrap_err().to_string().contains("capacity"));
    decoder.restart();
    assert_agrees(&mut decoder, &model, 1e-4);
}
