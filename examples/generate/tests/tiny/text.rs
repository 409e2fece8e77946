//! Characters whose bytes come in several tokens.

use generate::Tokenizer;
use safetensors::Dtype;
use serde_json::json;

use crate::{source, tiny};

/// What each byte completes, and then what is left.
fn pieces(prompt: &str, bytes: &[u8]) -> Vec<String> {
    let tokenizer = Tokenizer::load(&source(&tiny(Dtype::BF16, json!({})).save())).unwrap();
    let mut stream = tokenizer.stream_after(&prompt.bytes().map(u32::from).collect::<Vec<_>>());
    let mut pieces: Vec<_> = bytes.iter().map(|&byte| stream.push(byte.into()).unwrap()).collect();
    pieces.push(stream.held_back().unwrap());
    pieces
}

#[test]
fn a_character_comes_with_its_last_byte() {
    assert_eq!(pieces("é", "a€🦀".as_bytes()), ["a", "", "", "€", "", "", "", "🦀", ""]);
}

#[test]
fn an_incomplete_character_is_marked_at_the_end() {
    assert_eq!(pieces("é", b"a\xe2"), ["a", "", "\u{fffd}"]);
}
