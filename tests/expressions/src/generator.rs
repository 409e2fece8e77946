//! Random expressions that plain Rust compiles, and that neither overflow nor shift bits out.
//!
//! The values that are computed here only serve to discard the others. rustc gives the right ones.

use std::fmt;

use fastrand::Rng;

#[derive(Clone, Copy, PartialEq)]
pub struct Type {
    name: &'static str,
    bits: u32,
    pub is_signed: bool,
}

impl Type {
    pub const ALL: [Self; 10] = [
        Self::new("u8", 8),
        Self::new("u16", 16),
        Self::U32,
        Self::new("u64", 64),
        Self::new("usize", usize::BITS),
        Self::new("i8", 8),
        Self::new("i16", 16),
        Self::new("i32", 32),
        Self::new("i64", 64),
        Self::new("isize", isize::BITS),
    ];
    const U32: Self = Self::new("u32", 32);

    const fn new(name: &'static str, bits: u32) -> Self {
        Self { name, bits, is_signed: name.as_bytes()[0] == b'i' }
    }

    fn max(self) -> i128 {
        (1 << (self.bits - u32::from(self.is_signed))) - 1
    }

    fn min(self) -> i128 {
        if self.is_signed { !self.max() } else { 0 }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name)
    }
}

/// An expression, after the `let`s of its untyped variables.
pub struct Case {
    pub lets: String,
    pub text: String,
}

#[derive(Clone)]
struct Expression {
    lets: String,
    text: String,
    value: i128,
}

impl Expression {
    fn new(text: impl ToString, value: i128) -> Self {
        Self { lets: String::new(), text: text.to_string(), value }
    }
}

/// Whether an expression has its type from an operand, or leaves it to inference.
#[derive(Clone, Copy, PartialEq)]
enum Typing {
    Typed,
    Untyped,
}

pub struct Generator {
    random: Rng,
    ty: Type,
    parameters: Vec<(Type, Expression)>,
    variables: usize,
}

impl Generator {
    pub fn new(ty: Type, seed: u64) -> Self {
        let mut this =
            Self { random: Rng::with_seed(seed), ty, parameters: Vec::new(), variables: 0 };
        let other = Type::ALL[this.random.usize(..Type::ALL.len())];
        let count = Expression::new("k", this.random.u32(ty.bits / 2..ty.bits).into());
        for (name, ty) in [("a", ty), ("b", ty), ("c", ty), ("other", other)] {
            let value = this.value(ty);
            this.parameters.push((ty, Expression::new(name, value)));
        }
        this.parameters.push((Type::U32, count));
        this
    }

    pub fn parameters(&self) -> String {
        self.parameters.iter().map(|(ty, name)| format!("{}: {ty},", name.text)).collect()
    }

    pub fn arguments(&self) -> String {
        self.parameters.iter().map(|(_, parameter)| format!("{},", parameter.value)).collect()
    }

    pub fn case(&mut self) -> Case {
        let depth = self.random.u32(1..=3);
        let Expression { lets, text, .. } = self.expression(self.ty, Typing::Typed, depth);
        Case { lets, text }
    }

    /// Small values and those at the ends of the range are the likeliest.
    fn value(&mut self, ty: Type) -> i128 {
        match self.random.u8(..6) {
            0 => ty.max() - self.random.i128(0..3),
            1 => ty.min() + self.random.i128(0..3),
            2 | 3 => self.random.i128(0..9),
            _ => self.random.i128(ty.min()..=ty.max()) >> self.random.u32(..ty.bits),
        }
    }

    fn expression(&mut self, ty: Type, typing: Typing, depth: u32) -> Expression {
        let fits = |expression: &Expression| (ty.min()..=ty.max()).contains(&expression.value);
        let attempt = || match (depth, self.random.u8(..16), typing) {
            (0, ..) => Some(self.leaf(ty, typing)),
            (_, 0..7, _) => self.binary(ty, typing, depth - 1),
            (_, 7..10, _) => self.shift(ty, typing, depth - 1),
            (_, 10, _) | (_, 11..14, Typing::Untyped) => self.unary(ty, typing, depth - 1),
            (_, _, Typing::Untyped) => Some(self.indirect(ty, depth)),
            (_, 11..15, Typing::Typed) => self.method(ty, depth - 1),
            (_, _, Typing::Typed) => Some(self.cast(ty, depth - 1)),
        };
        std::iter::repeat_with(attempt).flatten().find(fits).expect("the attempts never end")
    }

    fn leaf(&mut self, ty: Type, typing: Typing) -> Expression {
        let value = self.value(ty);
        let parameters: Vec<_> = self.parameters.iter().filter(|(own, _)| *own == ty).collect();
        match (typing, self.random.choice(parameters)) {
            (Typing::Untyped, _) if !ty.is_signed && self.random.bool() => {
                Expression::new(format!("(!{value})"), ty.max() - value)
            }
            (Typing::Untyped, _) => Expression::new(format!("({value})"), value),
            (_, Some((_, parameter))) if self.random.u8(..6) > 0 => parameter.clone(),
            _ => Expression::new(format!("({value}{ty})"), value),
        }
    }

    fn binary(&mut self, ty: Type, typing: Typing, depth: u32) -> Option<Expression> {
        let other = if self.random.u8(..4) == 0 { typing } else { Typing::Untyped };
        let mut sides = [typing, other].map(|typing| self.expression(ty, typing, depth));
        self.random.shuffle(&mut sides);
        let [a, b] = sides;
        let operator = self.random.choice(["+", "-", "*", "/", "%", "&", "&", "|", "^"])?;
        let value = match operator {
            "+" => a.value + b.value,
            "-" => a.value - b.value,
            "*" => a.value.checked_mul(b.value)?,
            "/" | "%" if (a.value, b.value) == (ty.min(), -1) => return None,
            "/" => a.value.checked_div(b.value)?,
            "%" => a.value.checked_rem(b.value)?,
            "&" => a.value & b.value,
            "|" => a.value | b.value,
            _ => a.value ^ b.value,
        };
        let text = format!("({} {operator} {})", a.text, b.text);
        Some(Expression { lets: a.lets + &b.lets, text, value })
    }

    fn shift(&mut self, ty: Type, typing: Typing, depth: u32) -> Option<Expression> {
        let (a, literal) = (self.expression(ty, typing, depth), self.random.u32(..ty.bits));
        let k = self.parameters.last()?.1.clone();
        let count = self.random.choice([k, Expression::new(literal, literal.into())])?;
        let factor = (count.value < ty.bits.into()).then(|| 1 << count.value)?;
        let (operator, value) = match self.random.bool() {
            true => ("<<", a.value.checked_mul(factor)?),
            false => (">>", a.value >> count.value),
        };
        Some(Expression { text: format!("({} {operator} {})", a.text, count.text), value, ..a })
    }

    fn unary(&mut self, ty: Type, typing: Typing, depth: u32) -> Option<Expression> {
        let a = self.expression(ty, typing, depth);
        let (operator, value) = match ty.is_signed {
            true => self.random.choice([("-", -a.value), ("!", !a.value)])?,
            false => ("!", ty.max() - a.value),
        };
        Some(Expression { text: format!("({operator}{})", a.text), value, ..a })
    }

    /// An untyped value that reaches the arithmetic by way of ordinary Rust.
    fn indirect(&mut self, ty: Type, depth: u32) -> Expression {
        let Expression { mut lets, text, value } = self.expression(ty, Typing::Untyped, depth);
        let text = match self.random.u8(..4) {
            0 => format!("(if k > 0 {{ {text} }} else {{ 0 }})"),
            1 => format!("[0, {text}][1]"),
            _ => {
                self.variables += 1;
                lets += &format!("let v{} = {text};", self.variables);
                format!("v{}", self.variables)
            }
        };
        Expression { lets, text, value }
    }

    fn method(&mut self, ty: Type, depth: u32) -> Option<Expression> {
        let [a, b] = [Typing::Typed, Typing::Untyped].map(|it| self.expression(ty, it, depth));
        let [x, y] = [a.value, b.value].map(i128::unsigned_abs);
        let (method, argument, value) = match self.random.u8(..if ty.is_signed { 3 } else { 6 }) {
            0 => ("min", b.clone(), a.value.min(b.value)),
            1 => ("max", b.clone(), a.value.max(b.value)),
            2 => {
                let exponent = self.random.u32(..4);
                ("pow", Expression::new(exponent, 0), a.value.checked_pow(exponent)?)
            }
            3 => ("next_power_of_two", Expression::new("", 0), x.next_power_of_two() as i128),
            4 => ("next_multiple_of", b, x.checked_next_multiple_of(y)? as i128),
            _ => ("div_ceil", b, (y > 0).then(|| x.div_ceil(y))? as i128),
        };
        let text = format!("{}.{method}({})", a.text, argument.text);
        Some(Expression { lets: a.lets + &argument.lets, text, value })
    }

    fn cast(&mut self, ty: Type, depth: u32) -> Expression {
        let from = self.parameters[3].0;
        let a = self.expression(from, Typing::Typed, depth);
        Expression { text: format!("({} as {ty})", a.text), ..a }
    }
}
