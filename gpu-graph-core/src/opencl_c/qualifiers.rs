//! Qualifiers and attributes, and what they do to a type.

use super::brackets::Tokens;
use super::expression::constant;
use super::types::{Space, Type};

enum Qualifier {
    Const,
    Space(Space),
    Writable,
    Attribute,
    Irrelevant,
}

pub(super) fn is_qualifier(word: &str) -> bool {
    qualifier(word).is_some()
}

fn qualifier(word: &str) -> Option<Qualifier> {
    Some(match word.strip_prefix("__").unwrap_or(word) {
        "const" | "const__" => Qualifier::Const,
        "global" => Qualifier::Space(Space::Global),
        "constant" => Qualifier::Space(Space::Constant),
        "local" => Qualifier::Space(Space::Local),
        "write_only" | "read_write" => Qualifier::Writable,
        "attribute__" | "attribute" if word.starts_with("__") => Qualifier::Attribute,
        "private" | "generic" | "read_only" | "volatile" | "volatile__" | "restrict"
        | "restrict__" | "static" | "extern" | "inline" | "inline__" | "register" => {
            Qualifier::Irrelevant
        }
        _ => return None,
    })
}

/// Applies the qualifier at `at` and returns the position after it.
pub(super) fn qualify(tokens: &Tokens, at: usize, ty: &mut Type) -> usize {
    match qualifier(tokens.text(at)) {
        Some(Qualifier::Const) => ty.is_const = true,
        Some(Qualifier::Space(space)) => ty.space = Some(space),
        Some(Qualifier::Writable) => ty.writable = true,
        Some(Qualifier::Attribute) => return attributes_at(tokens, at, ty),
        Some(Qualifier::Irrelevant) | None => {}
    }
    at + 1
}

/// Applies any attributes at `at` and returns the position after them.
pub(super) fn attributes_at(tokens: &Tokens, mut at: usize, ty: &mut Type) -> usize {
    while matches!(qualifier(tokens.text(at)), Some(Qualifier::Attribute)) {
        for attribute in tokens.split(tokens.inside(at + 2).unwrap_or_default(), ",") {
            let argument = || constant(tokens, tokens.inside(attribute.start + 1)?);
            match tokens.text(attribute.start).trim_matches('_') {
                "packed" => ty.alignment.packed = true,
                "aligned" => match argument() {
                    Some(bytes) => ty.alignment.at_least = bytes.max(ty.alignment.at_least),
                    None => ty.alignment.unknown = true,
                },
                "ext_vector_type" | "vector_size" | "mode" => ty.alignment.unknown = true,
                _ => {}
            }
        }
        at = tokens.skip(at + 1);
    }
    at
}
