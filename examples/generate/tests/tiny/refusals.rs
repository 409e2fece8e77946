//! Each failure is one line that names its cause.

use std::fs;
use std::process::Stdio;

use safetensors::Dtype;
use serde_json::json;

use crate::random::Model;
use crate::{assert_refused, change, generate, tiny};

fn model() -> Model {
    tiny(Dtype::BF16, json!({}))
}

#[track_caller]
fn assert_cannot_run(model: &Model, expected: &str) {
    assert_refused(&mut generate(model.save().path(), &["Once"]), expected);
}

#[test]
fn configurations_that_would_run_wrongly() {
    for (changes, expected) in [
        (json!({ "model_type": "gpt2", "hidden_size": null }), "the architecture `gpt2`"),
        (json!({ "model_type": null }), "names no `model_type`"),
        (json!({ "hidden_act": "gelu" }), "`gelu` is not supported"),
        (json!({ "attention_bias": true }), "`attention_bias` is not supported"),
        (json!({ "mlp_bias": true }), "`mlp_bias` is not supported"),
        (json!({ "quantization_config": { "bits": 4 } }), "quantised weights"),
        (json!({ "partial_rotary_factor": 0.5 }), "`partial_rotary_factor` is not supported"),
        (json!({ "rope_scaling": { "rope_type": "yarn" } }), "`yarn` is not supported"),
        (json!({ "rope_parameters": { "rope_type": "linear" } }), "needs a positive `factor`"),
        (json!({ "rope_theta": 0 }), "needs a positive `rope_theta`"),
        (json!({ "num_attention_heads": 0 }), "`num_attention_heads` is 0"),
        (json!({ "vocab_size": u64::MAX }), "`vocab_size` is 18446744073709551615"),
        (json!({ "num_key_value_heads": 4 }), "6 heads cannot share 4"),
        (json!({ "head_dim": 7 }), "does not divide into pairs"),
        (json!({ "rms_norm_eps": -1 }), "`rms_norm_eps` is -1"),
        (json!({ "eos_token_id": "</s>" }), "`eos_token_id` is neither"),
        (json!({ "num_hidden_layers": 4 }), "lack `model.layers.3.input_layernorm.weight`"),
        (json!({ "num_hidden_layers": 2 }), "have `model.layers.2.input_layernorm.weight`"),
        (json!({ "intermediate_size": 80 }), "is [88, 48], but config.json makes it [80, 48]"),
    ] {
        let mut model = model();
        change(&mut model.config, changes);
        assert_cannot_run(&model, expected);
    }
}

#[test]
fn missing_and_truncated_files() {
    for (shards, file) in [
        (1, "config.json"),
        (1, "tokenizer.json"),
        (1, "model.safetensors"),
        (2, "model.safetensors.index.json"),
        (2, "shard-1.safetensors"),
    ] {
        let folder = Model { shards, ..model() }.save();
        let path = folder.path().join(file);
        let bytes = fs::read(&path).unwrap();
        for len in [bytes.len() - 1, 20, 0] {
            fs::write(&path, &bytes[..len]).unwrap();
            assert_refused(&mut generate(&folder, &["Once"]), &format!("{file} is damaged"));
        }
        fs::remove_file(path).unwrap();
        assert_refused(&mut generate(&folder, &["Once"]), file);
    }
}

#[test]
fn a_clone_without_its_large_files() {
    let folder = model().save();
    let pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    fs::write(folder.path().join("model.safetensors"), pointer).unwrap();
    assert_refused(&mut generate(&folder, &["Once"]), "fetch them with `git lfs pull`");
}

#[cfg(unix)]
#[test]
fn an_optional_file_whose_link_leads_nowhere() {
    let folder = model().save();
    std::os::unix::fs::symlink("gone", folder.path().join("generation_config.json")).unwrap();
    assert_refused(&mut generate(&folder, &["Once"]), "generation_config.json: No such file");
}

#[test]
fn tokenizers_that_only_fail_in_use() {
    let marked = json!([{ "SpecialToken": { "id": "<s>", "type_id": 0 } }]);
    let lacks_its_mark = json!({
        "type": "TemplateProcessing", "single": marked, "pair": marked, "special_tokens": {},
    });
    let strips_too_much = json!({ "type": "Sequence", "decoders": [
        { "type": "ByteFallback" },
        { "type": "Strip", "content": "a", "start": 0, "stop": 2 },
    ]});
    let knowing = |vocab| json!({ "model": { "type": "BPE", "vocab": vocab, "merges": [] } });
    for (changes, expected) in [
        (knowing(json!({ "b": 1 })), "has no token for any part of the prompt"),
        (knowing(json!({ "a": 1 })), "which tokenizer.json lacks"),
        (json!({ "post_processor": lacks_its_mark }), "cannot tokenize the prompt: tokenizer.json"),
        (json!({ "decoder": strips_too_much }), "cannot decode the text: tokenizer.json"),
    ] {
        let folder = model().save();
        let path = folder.path().join("tokenizer.json");
        let mut tokenizer = serde_json::from_slice(&fs::read(&path).unwrap()).unwrap();
        change(&mut tokenizer, changes);
        fs::write(path, tokenizer.to_string()).unwrap();
        // The prompt is shown before anything is decoded.
        assert_refused(generate(&folder, &["a"]).stdout(Stdio::null()), expected);
    }
}

#[test]
fn names_of_no_folder() {
    let folder = model().save();
    assert_refused(&mut generate(folder.path().join("none"), &["Once"]), "there is no folder");
    assert_refused(&mut generate(folder.path().join("config.json"), &["Once"]), "is a file");
}

#[test]
fn a_shard_outside_the_folder() {
    let folder = Model { shards: 2, ..model() }.save();
    let index = json!({ "weight_map": { "lm_head.weight": "../shard" } }).to_string();
    fs::write(folder.path().join("model.safetensors.index.json"), index).unwrap();
    assert_refused(&mut generate(&folder, &["Once"]), "lists `../shard`");
}

#[test]
fn tensors_that_do_not_belong() {
    assert_cannot_run(&Model { dtype: Dtype::I32, ..model() }, "is I32; only BF16, F16 and F32");

    let mut model = model();
    model.add("model.layers.0.self_attn.q_proj.bias", &[48]);
    assert_cannot_run(&model, "have `model.layers.0.self_attn.q_proj.bias`");

    model.tensors.remove("lm_head.weight");
    assert_cannot_run(&model, "lack `lm_head.weight`");
}

#[test]
fn weights_that_are_no_numbers_or_overflow() {
    let mut model = model();
    let mut set = |value| {
        model.tensors.get_mut("model.layers.1.input_layernorm.weight").unwrap().1.fill(value);
        model.save()
    };
    assert_refused(&mut generate(set(f32::NAN).path(), &["Once"]), "has an infinity or a NaN");
    assert_refused(&mut generate(set(3e38).path(), &["Once"]), "arithmetic overflows");
}

#[test]
fn prompts_that_do_not_suit_the_model() {
    let folder = model().save();
    assert_refused(
        &mut generate(&folder, &[&"a".repeat(40)]),
        "has 40 tokens, which leaves no room",
    );
    assert_refused(&mut generate(&folder, &["~"]), "has token 126, but the model's vocabulary");
    assert_refused(&mut generate(&folder, &[""]), "the prompt is empty");
}

#[test]
fn a_text_whose_cache_is_beyond_any_device() {
    let changes = json!({ "max_position_embeddings": 1 << 24, "head_dim": 2048, "hidden_size": 2 });
    let folder = tiny(Dtype::BF16, changes).save();
    assert_refused(&mut generate(&folder, &["--tokens", "99999999", "Once"]), "take 1.50 TiB");
}
