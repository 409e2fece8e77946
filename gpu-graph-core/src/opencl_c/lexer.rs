//! Splits text into preprocessing tokens and logical lines.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use typed_arena::Arena;

use super::types::Packing;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Identifier,
    Number,
    /// A string or a character.
    Quoted,
    Punctuation,
}

/// How sure it is that the driver's preprocessor has the same token in this place.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Standing {
    AsWritten,
    /// A name that went through expansion as no macro of the program. The driver may replace it.
    LeftToDriver,
    /// Made from something that only the driver knows for certain, such as `__LINE__`.
    Guessed,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Token<'a> {
    pub text: &'a str,
    pub kind: TokenKind,
    /// For an identifier, a dense number that stands for its text.
    pub symbol: usize,
    pub file: usize,
    pub line: u32,
    pub space_before: bool,
    /// It was met inside the macro of its own name, and so never expands.
    pub frozen: bool,
    pub standing: Standing,
    /// For a name, what `#pragma pack` asks for where it stands.
    pub packing: Packing,
}

impl Token<'_> {
    pub fn is_identifier(&self) -> bool {
        matches!(self.kind, TokenKind::Identifier)
    }
}

/// The text of some tokens, spaced as they were written.
pub(super) fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.space_before && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(token.text);
    }
    text
}

/// A logical line: continuations and block comments do not end it.
#[derive(Clone, Debug)]
pub(super) struct Line {
    pub tokens: Range<usize>,
    /// The physical lines that it covers, counted from 0.
    pub rows: Range<usize>,
}

pub(super) struct Lexer<'a> {
    arena: &'a Arena<u8>,
    symbols: HashMap<&'a str, usize>,
    /// By symbol.
    names: Vec<&'a str>,
    /// Every name so far that has a digit in it.
    pub numbered_names: Vec<&'a str>,
}

impl<'a> Lexer<'a> {
    pub fn new(arena: &'a Arena<u8>) -> Self {
        Self { arena, symbols: HashMap::new(), names: Vec::new(), numbered_names: Vec::new() }
    }

    pub fn symbol(&mut self, name: &str) -> usize {
        if let Some(&symbol) = self.symbols.get(name) {
            return symbol;
        }
        let name = &*self.arena.alloc_str(name);
        self.symbols.insert(name, self.symbols.len());
        self.names.push(name);
        if name.bytes().any(|byte| byte.is_ascii_digit()) {
            self.numbered_names.push(name);
        }
        self.symbols.len() - 1
    }

    pub fn name(&self, symbol: usize) -> &'a str {
        self.names[symbol]
    }

    /// A token made by the preprocessor, which stands where `like` stood.
    pub fn token(&mut self, text: &str, like: Token<'a>) -> Token<'a> {
        let text = without_digraph(self.arena.alloc_str(text));
        let (kind, _) = scan(text.as_bytes());
        let symbol = if kind == TokenKind::Identifier { self.symbol(text) } else { 0 };
        Token { text, kind, symbol, frozen: false, standing: Standing::AsWritten, ..like }
    }

    /// The tokens and the lines that hold any, for text that ends with a newline.
    pub fn split(&mut self, text: &str, file: usize, first: u32) -> (Vec<Token<'a>>, Vec<Line>) {
        let (joined, row_ends) = join_continuations(&without_trigraphs(text));
        let text = &*self.arena.alloc_str(&joined);
        let bytes = text.as_bytes();
        let (mut tokens, mut lines) = (Vec::new(), Vec::new());
        let (mut at, mut row, mut space_before) = (0, 0, true);
        let (mut first_token, mut first_row) = (0, 0);
        while at < bytes.len() {
            while row < row_ends.len() && row_ends[row] <= at {
                row += 1;
            }
            let blank = match bytes[at..] {
                [b'\n', ..] => {
                    if first_token < tokens.len() {
                        let (tokens, rows) = (first_token..tokens.len(), first_row..row + 1);
                        lines.push(Line { tokens, rows });
                    }
                    (first_token, first_row) = (tokens.len(), row + 1);
                    1
                }
                [b' ' | b'\t' | 0x0b | 0x0c, ..] => 1,
                [b'/', b'/', ..] => text[at..].find('\n').unwrap_or(bytes.len() - at),
                [b'/', b'*', ..] => text[at + 2..].find("*/").map_or(bytes.len() - at, |n| n + 4),
                _ => 0,
            };
            if blank > 0 {
                (at, space_before) = (at + blank, true);
                continue;
            }
            let (kind, length) = scan(&bytes[at..]);
            let text = without_digraph(&text[at..at + length]);
            let symbol = if matches!(kind, TokenKind::Identifier) { self.symbol(text) } else { 0 };
            let line = first.saturating_add(row as u32);
            tokens.push(Token {
                text,
                kind,
                symbol,
                file,
                line,
                space_before,
                frozen: false,
                standing: Standing::AsWritten,
                packing: Packing::Natural,
            });
            (at, space_before) = (at + length, false);
        }
        (tokens, lines)
    }
}

fn without_digraph(token: &str) -> &str {
    match token.as_bytes() {
        [b'<', b':'] => "[",
        [b':', b'>'] => "]",
        [b'<', b'%'] => "{",
        [b'%', b'>'] => "}",
        [b'%', b':'] => "#",
        [b'%', b':', b'%', b':'] => "##",
        _ => token,
    }
}

fn without_trigraphs(text: &str) -> Cow<'_, str> {
    if !text.contains("??") {
        return text.into();
    }
    let pairs = "=/'()!<>-".chars().zip(r"#\^[]|{}~".chars());
    let replace = |text: String, (last, meaning): (char, char)| {
        text.replace(&format!("??{last}"), &meaning.to_string())
    };
    pairs.fold(text.into(), replace).into()
}

/// Removes each backslash-newline, and says where each physical line ends in the result.
fn join_continuations(text: &str) -> (String, Vec<usize>) {
    let mut joined = String::with_capacity(text.len() + 1);
    let mut row_ends = Vec::new();
    for row in text.split_inclusive('\n') {
        // Drivers accept blanks between the backslash and the end of the line.
        joined.push_str(row.trim_ascii_end().strip_suffix('\\').unwrap_or(row));
        row_ends.push(joined.len());
    }
    joined.push('\n');
    (joined, row_ends)
}

/// The kind and length of the token that `bytes` starts with.
fn scan(bytes: &[u8]) -> (TokenKind, usize) {
    let in_name = |byte: u8| byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..);
    let mut end = 1;
    match *bytes {
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            while let [before, byte, ..] = bytes[end - 1..] {
                let exponent = matches!((before, byte), (b'e' | b'E' | b'p' | b'P', b'+' | b'-'));
                if !(in_name(byte) || byte == b'.' || exponent) {
                    break;
                }
                end += 1;
            }
            (TokenKind::Number, end)
        }
        [first, ..] if in_name(first) => {
            while end < bytes.len() && in_name(bytes[end]) {
                end += 1;
            }
            (TokenKind::Identifier, end)
        }
        [quote @ (b'"' | b'\''), ..] => {
            while end < bytes.len() && bytes[end] != b'\n' {
                if bytes[end] == quote {
                    return (TokenKind::Quoted, end + 1);
                }
                end += if bytes[end] == b'\\' { 2 } else { 1 };
            }
            // An apostrophe in skipped prose is no error.
            (TokenKind::Punctuation, 1)
        }
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => {
            (TokenKind::Punctuation, 3)
        }
        [b'%', b':', b'%', b':', ..] => (TokenKind::Punctuation, 4),
        [b'<' | b'%', b':', ..] | [b':' | b'%', b'>', ..] | [b'<', b'%', ..] => {
            (TokenKind::Punctuation, 2)
        }
        [b'-', b'>', ..]
        | [
            b'<' | b'>' | b'=' | b'!' | b'+' | b'-' | b'*' | b'/' | b'%' | b'&' | b'|' | b'^',
            b'=',
            ..,
        ] => (TokenKind::Punctuation, 2),
        [first @ (b'<' | b'>' | b'+' | b'-' | b'&' | b'|' | b'#'), second, ..]
            if first == second =>
        {
            (TokenKind::Punctuation, 2)
        }
        _ => (TokenKind::Punctuation, 1),
    }
}
