//! Integer constant expressions, for `#if`, array lengths and attributes.

use super::lexer::{Kind, Token, spell};
use super::limits::NESTING;

#[derive(Clone, Copy, Debug)]
pub(super) struct Integer {
    pub bits: i64,
    unsigned: bool,
}

impl Integer {
    pub fn signed(bits: impl Into<i64>) -> Self {
        Self { bits: bits.into(), unsigned: false }
    }
}

/// Gives names their meaning. `None` is a value that only the device knows.
pub(super) trait Environment {
    fn value(&mut self, name: &Token) -> Option<Integer>;
    fn is_defined(&mut self, name: &Token) -> Option<bool>;
    /// Settles a condition whose value is unknown.
    fn assume(&mut self, condition: String) -> Option<bool>;
}

#[derive(Debug)]
pub(super) enum Fault {
    Malformed(String),
    TooDeep,
}

type Evaluated = Result<Option<Integer>, Fault>;

pub(super) fn value(tokens: &[Token], environment: &mut dyn Environment) -> Evaluated {
    let mut evaluator = Evaluator { tokens, at: 0, depth: 0, live: true, environment };
    let value = evaluator.conditional()?;
    match tokens.get(evaluator.at) {
        None => Ok(value),
        Some(extra) => Err(Fault::Malformed(format!("unexpected `{}`", extra.text))),
    }
}

struct Evaluator<'e, 'a> {
    tokens: &'e [Token<'a>],
    at: usize,
    depth: usize,
    /// False in an operand that `&&`, `||` or `?` skips, where nothing is assumed or divided.
    live: bool,
    environment: &'e mut dyn Environment,
}

impl Evaluator<'_, '_> {
    fn peek(&self) -> &str {
        self.tokens.get(self.at).map_or("", |token| token.text)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.at += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result<(), Fault> {
        if self.eat(text) { Ok(()) } else { Err(Fault::Malformed(format!("expected `{text}`"))) }
    }

    /// The truth of the operand that starts at `start` and has just been read.
    fn truth(&mut self, value: Option<Integer>, start: usize) -> Option<bool> {
        match value {
            Some(known) => Some(known.bits != 0),
            None if self.live => self.environment.assume(spell(&self.tokens[start..self.at])),
            None => None,
        }
    }

    fn operand(&mut self, live: bool, parse: impl FnOnce(&mut Self) -> Evaluated) -> Evaluated {
        if self.depth == NESTING {
            return Err(Fault::TooDeep);
        }
        let outer = (self.depth, self.live);
        (self.depth, self.live) = (self.depth + 1, self.live && live);
        let value = parse(self);
        (self.depth, self.live) = outer;
        value
    }

    fn conditional(&mut self) -> Evaluated {
        let start = self.at;
        let condition = self.binary(0)?;
        if self.peek() != "?" {
            return Ok(condition);
        }
        let condition = self.truth(condition, start);
        self.at += 1;
        let then = self.operand(condition != Some(false), Self::conditional)?;
        self.expect(":")?;
        let otherwise = self.operand(condition != Some(true), Self::conditional)?;
        Ok(condition.and_then(|condition| if condition { then } else { otherwise }))
    }

    fn binary(&mut self, above: u8) -> Evaluated {
        let start = self.at;
        let mut left = self.unary()?;
        while let Some(level) = precedence(self.peek()).filter(|&level| level > above) {
            let operator = self.tokens[self.at].text;
            left = if matches!(operator, "&&" | "||") {
                let (first, decisive) = (self.truth(left, start), Some(operator == "||"));
                self.at += 1;
                let second = self.operand(first != decisive, |this| {
                    let start = this.at;
                    let value = this.binary(level)?;
                    Ok(this.truth(value, start).map(Integer::signed))
                })?;
                if first == decisive { first.map(Integer::signed) } else { first.and(second) }
            } else {
                self.at += 1;
                match (left, self.binary(level)?) {
                    (Some(a), Some(b)) if self.live => Some(apply(operator, a, b)?),
                    _ => None,
                }
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Evaluated {
        let ended = || Fault::Malformed("expected a value".into());
        let token = *self.tokens.get(self.at).ok_or_else(ended)?;
        self.at += 1;
        let start = self.at;
        match (token.kind, token.text) {
            (_, "(") => {
                let value = self.operand(true, Self::conditional)?;
                self.expect(")").map(|()| value)
            }
            (_, sign @ ("+" | "-" | "~" | "!")) => {
                let value = self.operand(true, Self::unary)?;
                Ok(match sign {
                    "!" => self.truth(value, start).map(|truth| Integer::signed(!truth)),
                    "-" => value.map(|v| Integer { bits: v.bits.wrapping_neg(), ..v }),
                    "~" => value.map(|v| Integer { bits: !v.bits, ..v }),
                    _ => value,
                })
            }
            (_, "defined") => {
                let bracketed = self.eat("(");
                let name = self.tokens.get(self.at).filter(|name| name.is_identifier());
                let name = name.ok_or_else(|| Fault::Malformed("`defined` needs a name".into()))?;
                self.at += 1;
                if bracketed {
                    self.expect(")")?;
                }
                let defined = if self.live { self.environment.is_defined(name) } else { None };
                Ok(defined.map(Integer::signed))
            }
            // `__has_builtin(x)`, `sizeof(x)` and their like.
            (Kind::Identifier, _) if self.peek() == "(" => self.skip_arguments().map(|()| None),
            (Kind::Identifier, _) => Ok(self.environment.value(&token)),
            (Kind::Number, text) => literal(text).map(Some),
            (Kind::Quoted, text) => match *text.as_bytes() {
                [b'\'', byte, b'\''] => Ok(Some(Integer::signed(byte))),
                _ => Ok(None),
            },
            (_, other) => Err(Fault::Malformed(format!("unexpected `{other}`"))),
        }
    }

    fn skip_arguments(&mut self) -> Result<(), Fault> {
        let mut open = 0;
        while let Some(token) = self.tokens.get(self.at) {
            self.at += 1;
            open += i32::from(token.text == "(") - i32::from(token.text == ")");
            if open == 0 {
                return Ok(());
            }
        }
        self.expect(")")
    }
}

pub(super) fn precedence(operator: &str) -> Option<u8> {
    Some(match operator {
        "||" => 1,
        "&&" => 2,
        "|" => 3,
        "^" => 4,
        "&" => 5,
        "==" | "!=" => 6,
        "<" | ">" | "<=" | ">=" => 7,
        "<<" | ">>" => 8,
        "+" | "-" => 9,
        "*" | "/" | "%" => 10,
        _ => return None,
    })
}

fn apply(operator: &str, left: Integer, right: Integer) -> Result<Integer, Fault> {
    let shift = matches!(operator, "<<" | ">>");
    let unsigned = left.unsigned || (right.unsigned && !shift);
    let widen = |bits: i64| if unsigned { i128::from(bits as u64) } else { i128::from(bits) };
    let (a, b) = (widen(left.bits), widen(right.bits));
    let exact = match operator {
        "==" => return Ok(Integer::signed(a == b)),
        "!=" => return Ok(Integer::signed(a != b)),
        "<" => return Ok(Integer::signed(a < b)),
        ">" => return Ok(Integer::signed(a > b)),
        "<=" => return Ok(Integer::signed(a <= b)),
        ">=" => return Ok(Integer::signed(a >= b)),
        "/" | "%" if b == 0 => return Err(Fault::Malformed("division by zero".into())),
        "/" => a / b,
        "%" => a % b,
        "*" => a.wrapping_mul(b),
        "+" => a + b,
        "-" => a - b,
        "<<" => a << b.clamp(0, 64),
        ">>" => a >> b.clamp(0, 64),
        "&" => a & b,
        "^" => a ^ b,
        _ => a | b,
    };
    Ok(Integer { bits: exact as i64, unsigned })
}

fn literal(text: &str) -> Result<Integer, Fault> {
    let lower = text.to_ascii_lowercase();
    let digits = lower.trim_end_matches(['u', 'l']);
    let parsed = match digits.split_at_checked(2) {
        Some(("0x", hex)) => u64::from_str_radix(hex, 16),
        Some(("0b", binary)) => u64::from_str_radix(binary, 2),
        _ if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    let bits = parsed.map_err(|_| Fault::Malformed(format!("`{text}` is not an integer")))? as i64;
    Ok(Integer { bits, unsigned: bits < 0 || lower.contains('u') })
}
