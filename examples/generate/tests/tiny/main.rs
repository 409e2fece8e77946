//! Tiny random models, against plain Rust. No test needs the network.

mod command;
mod hub;
mod logits;
mod random;
mod reference;
mod refusals;
mod text;

use std::process::{Command, Output};

use generate::Source;
use random::Model;
use safetensors::Dtype;
use serde_json::{Value, json};
use tempfile::TempDir;

/// A model with these changes to its configuration. Its tokens are ASCII.
fn tiny(dtype: Dtype, changes: Value) -> Model {
    let mut config = json!({
        "model_type": "llama",
        "num_hidden_layers": 3,
        "hidden_size": 48,
        "num_attention_heads": 6,
        "num_key_value_heads": 2,
        "head_dim": 8,
        "intermediate_size": 88,
        "vocab_size": 125,
        "max_position_embeddings": 40,
        "rms_norm_eps": 1e-3,
        "rope_theta": 500.0,
        "tie_word_embeddings": false,
    });
    change(&mut config, changes);
    Model::new(config, dtype)
}

fn change(config: &mut Value, changes: Value) {
    let Value::Object(changes) = changes else { panic!("{changes} is no object") };
    config.as_object_mut().unwrap().extend(changes);
}

fn source(folder: &TempDir) -> Source {
    Source::open(folder.path().to_str().unwrap()).unwrap()
}

fn generate(model: impl AsRef<std::path::Path>, arguments: &[&str]) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_generate"));
    command.arg("--model").arg(model.as_ref()).args(arguments);
    command
}

/// Standard output and standard error.
#[track_caller]
fn succeed(command: &mut Command) -> [String; 2] {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let [out, err] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert!(status.success(), "{err}");
    [out, err]
}

#[track_caller]
fn assert_refused(command: &mut Command, expected: &str) {
    let Output { status, stdout, stderr } = command.output().unwrap();
    let message = String::from_utf8(stderr).unwrap();
    assert!(message.starts_with("error: ") && message.contains(expected), "{message}");
    assert_eq!(
        (status.code(), message.lines().count(), stdout.len()),
        (Some(1), 1, 0),
        "{message}"
    );
}
