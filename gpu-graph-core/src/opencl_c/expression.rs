//! Integer constant expressions, for `#if`, array lengths and attributes.

use std::ops::Range;

use super::brackets::Tokens;
use super::lexer::{Token, TokenKind, spell};
use super::limits::NESTING;

/// How many bits the arithmetic has. In an `#if`, OpenCL compilers differ in that.
#[derive(Clone, Copy)]
pub(super) enum Width {
    Long,
    LongLong,
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Integer {
    pub bits: i128,
    unsigned: bool,
}

impl Integer {
    pub fn signed(bits: impl Into<i128>) -> Self {
        Self { bits: bits.into(), unsigned: false }
    }

    fn wrapped(bits: i128, unsigned: bool, width: Width) -> Self {
        let bits = match width {
            Width::Long if unsigned => (bits as u64).into(),
            Width::Long => (bits as i64).into(),
            Width::LongLong => bits,
        };
        Self { bits, unsigned }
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

pub(super) fn value(
    tokens: &[Token],
    width: Width,
    environment: &mut dyn Environment,
) -> Evaluated {
    let mut evaluator = Evaluator { tokens, width, at: 0, depth: 0, live: true, environment };
    let value = evaluator.conditional()?;
    match tokens.get(evaluator.at) {
        None => Ok(value),
        Some(extra) => Err(Fault::Malformed(format!("unexpected `{}`", extra.text))),
    }
}

/// The value of a constant expression made of literals.
pub(super) fn constant(tokens: &Tokens, range: Range<usize>) -> Option<usize> {
    struct NoNames;
    impl Environment for NoNames {
        fn value(&mut self, _: &Token) -> Option<Integer> {
            None
        }
        fn is_defined(&mut self, _: &Token) -> Option<bool> {
            None
        }
        fn assume(&mut self, _: String) -> Option<bool> {
            None
        }
    }
    value(tokens.all.get(range)?, Width::Long, &mut NoNames).ok()??.bits.try_into().ok()
}

struct Evaluator<'e, 'a> {
    tokens: &'e [Token<'a>],
    width: Width,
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
        // The arm that is not taken has a say in the type.
        let unsigned = [then, otherwise].into_iter().flatten().any(|arm| arm.unsigned);
        let chosen = condition.and_then(|condition| if condition { then } else { otherwise });
        Ok(chosen.map(|arm| Integer::wrapped(arm.bits, unsigned, self.width)))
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
                    (Some(a), Some(b)) if self.live => Some(apply(operator, a, b, self.width)?),
                    // Only its type matters.
                    (Some(a), Some(b)) => {
                        apply(operator, a, Integer { bits: 1, ..b }, self.width).ok()
                    }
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
                    "-" => value
                        .map(|v| Integer::wrapped(v.bits.wrapping_neg(), v.unsigned, self.width)),
                    "~" => value.map(|v| Integer::wrapped(!v.bits, v.unsigned, self.width)),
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
                let defined =
                    if self.live { self.environment.is_defined(name) } else { Some(false) };
                Ok(defined.map(Integer::signed))
            }
            // `__has_builtin(x)`, `sizeof(x)` and their like.
            (TokenKind::Identifier, _) if self.peek() == "(" => {
                self.skip_arguments().map(|()| None)
            }
            (TokenKind::Identifier, _) => Ok(self.environment.value(&token)),
            (TokenKind::Number, text) => literal(text, self.width).map(Some),
            (TokenKind::Quoted, text) => match *text.as_bytes() {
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

fn apply(operator: &str, left: Integer, right: Integer, width: Width) -> Result<Integer, Fault> {
    let shift = matches!(operator, "<<" | ">>");
    let unsigned = left.unsigned || (right.unsigned && !shift);
    let [a, b] = [left, right].map(|operand| Integer::wrapped(operand.bits, unsigned, width).bits);
    let order = if unsigned { (a as u128).cmp(&(b as u128)) } else { a.cmp(&b) };
    let bits = match operator {
        "==" => return Ok(Integer::signed(order.is_eq())),
        "!=" => return Ok(Integer::signed(order.is_ne())),
        "<" => return Ok(Integer::signed(order.is_lt())),
        ">" => return Ok(Integer::signed(order.is_gt())),
        "<=" => return Ok(Integer::signed(order.is_le())),
        ">=" => return Ok(Integer::signed(order.is_ge())),
        "/" | "%" if b == 0 => return Err(Fault::Malformed("division by zero".into())),
        "/" if unsigned => (a as u128 / b as u128) as i128,
        "%" if unsigned => (a as u128 % b as u128) as i128,
        "/" => a.wrapping_div(b),
        "%" => a.wrapping_rem(b),
        "*" => a.wrapping_mul(b),
        "+" => a.wrapping_add(b),
        "-" => a.wrapping_sub(b),
        "<<" => a << b.clamp(0, 127),
        ">>" if unsigned => (a as u128 >> b.clamp(0, 127)) as i128,
        ">>" => a >> b.clamp(0, 127),
        "&" => a & b,
        "^" => a ^ b,
        _ => a | b,
    };
    Ok(Integer::wrapped(bits, unsigned, width))
}

fn literal(text: &str, width: Width) -> Result<Integer, Fault> {
    let lower = text.to_ascii_lowercase();
    let digits = lower.trim_end_matches(['u', 'l']);
    let parsed = match digits.split_at_checked(2) {
        Some(("0x", hex)) => u64::from_str_radix(hex, 16),
        Some(("0b", binary)) => u64::from_str_radix(binary, 2),
        _ if digits.starts_with('0') => u64::from_str_radix(digits, 8),
        _ => digits.parse(),
    };
    let bits = parsed.map_err(|_| Fault::Malformed(format!("`{text}` is not an integer")))?;
    let is_too_large = Integer::wrapped(bits.into(), false, width).bits < 0;
    Ok(Integer { bits: bits.into(), unsigned: is_too_large || lower.contains('u') })
}
