//! Lets kernels that are only declared be read like those that are defined.

use super::lexer::{Lexer, Token};

/// Puts `{ }` in place of the `;` of each kernel's prototype. The last one may lack its `;`.
pub(super) fn with_empty_bodies<'a>(tokens: &[Token<'a>], lexer: &mut Lexer<'a>) -> Vec<Token<'a>> {
    let mut defined = Vec::new();
    for statement in tokens.split_inclusive(|token| matches!(token.text, ";" | "}")) {
        let declaration = match statement {
            [declaration @ .., last] if last.text == ";" => declaration,
            unfinished => unfinished,
        };
        let is_kernel = |token: &Token| token.text.trim_start_matches('_') == "kernel";
        let declares_kernel =
            declaration.iter().any(is_kernel) && declaration.iter().all(|token| token.text != "{");
        match declaration.last() {
            Some(&last) if declares_kernel && last.text == ")" => {
                defined.extend(declaration);
                defined.extend(["{", "}"].map(|brace| lexer.token(brace, last)));
            }
            _ => defined.extend(statement),
        }
    }
    defined
}
