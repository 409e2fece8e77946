//! What the program writes, and when it stops.

use std::{fs, io};

use safetensors::Dtype;
use serde_json::json;

use crate::reference::Reference;
use crate::{generate, succeed, tiny};

#[test]
fn it_continues_a_prompt() {
    let model = tiny(Dtype::BF16, json!({}));
    let [out, err] = succeed(&mut generate(model.save().path(), &["--tokens", "20", "Once upon"]));
    assert_eq!(out, Reference::new(&model).continuation("Once upon", 20) + "\n");
    assert!(err.starts_with("20 tokens, ") && err.contains("tokens per second"), "{err}");

    let [out, err] = succeed(&mut generate(model.save().path(), &["--tokens", "0", "Once"]));
    assert_eq!(out, "Once\n");
    assert!(err.starts_with("0 tokens, 0.0 "), "{err}");
}

#[test]
fn it_stops_at_the_end_of_the_context() {
    let model = tiny(Dtype::BF16, json!({}));
    let arguments = ["--tokens", &usize::MAX.to_string(), "Once"];
    let [out, err] = succeed(&mut generate(model.save().path(), &arguments));
    assert_eq!(out, Reference::new(&model).continuation("Once", 36) + "\n");
    assert!(err.contains("has filled the model's context of 40 tokens"), "{err}");
}

#[test]
fn it_stops_at_any_token_that_ends_a_text() {
    let mut model = tiny(Dtype::BF16, json!({}));
    let text = Reference::new(&model).continuation("Once", 20);
    let until = |end: u8| format!("Once{}\n", text[4..].split(char::from(end)).next().unwrap());
    let early = text.as_bytes()[5];
    let late = text.bytes().skip(4).max_by_key(|&end| until(end).len()).unwrap();
    assert!(until(early).len() < until(late).len(), "{text:?}");

    model.config["eos_token_id"] = json!(early);
    let folder = model.save();
    assert_eq!(succeed(&mut generate(&folder, &["Once"]))[0], until(early));

    let several = json!({ "eos_token_id": [127, late] }).to_string();
    fs::write(folder.path().join("generation_config.json"), several).unwrap();
    assert_eq!(succeed(&mut generate(&folder, &["Once"]))[0], until(late));
}

#[test]
fn an_empty_prompt_begins_a_text() {
    let model = tiny(Dtype::BF16, json!({ "bos_token_id": b'^' }));
    let [out, _] = succeed(&mut generate(model.save().path(), &["--tokens", "9", ""]));
    assert_eq!(out, Reference::new(&model).continuation("^", 9)[1..].to_owned() + "\n");
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let (folder, (_, closed)) = (tiny(Dtype::BF16, json!({})).save(), io::pipe().unwrap());
    assert_eq!(succeed(generate(&folder, &["Once"]).stdout(closed)), ["", ""]);
}

#[test]
fn a_closed_standard_error_changes_neither_the_text_nor_the_status() {
    let (model, closed) = (tiny(Dtype::F32, json!({})).save(), || io::pipe().unwrap().1);
    let [text, _] = succeed(&mut generate(&model, &["Once"]));
    assert_eq!(succeed(generate(&model, &["Once"]).stderr(closed()))[0], text);

    let refused = generate(&model, &[&"long".repeat(20)]).stderr(closed()).status().unwrap();
    assert_eq!(refused.code(), Some(1));
}
