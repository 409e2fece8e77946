//! Rewrites integer arithmetic so that it mixes types and never wraps.
//!
//! Each operand becomes a `Wide`, on which every operator returns a `Result`. Anything that is not
//! listed here, such as a call or an index, is one operand and stays ordinary Rust.
//!
//! Exact results are Rust's results as long as each operand has Rust's value. An operand such as
//! `!0` only has that if it also has Rust's type, which `inference` sees to.

mod inference;
mod untyped;

use proc_macro2::{Literal, TokenStream};
use quote::{ToTokens, quote};
use syn::{BinOp, Expr, ExprBinary, ExprLit, ExprMethodCall, Lit, UnOp};

use crate::syntax::Graph;
use crate::tokens::{bare, is_integer, primitive};
use inference::{Inferences, Need, Peers, witness_of};
use untyped::Variables;

/// Rewrites the expressions of one body.
pub struct Arithmetic {
    variables: Variables,
    inferences: Inferences,
}

/// What is known about the operands.
#[derive(Clone, Copy)]
enum Operands {
    Integers,
    Any,
}

#[derive(Clone, Copy, PartialEq)]
enum Position {
    Plain,
    /// The other side of an `&` decides the upper bits.
    Mask,
}

/// What stands at the top of an expression.
enum Term<'a> {
    Literal(Literal),
    Binary(&'a ExprBinary),
    Method(&'a ExprMethodCall),
    Negation(&'a Expr),
    /// Of nothing but untyped literals. Any other `!` is ordinary Rust.
    Complement(&'a Expr),
    Operand,
}

/// Rewrites the terms that plain Rust would give one type.
struct Group<'a> {
    arithmetic: &'a mut Arithmetic,
    operands: Operands,
    /// Missing if no value depends on that type.
    peers: Option<Peers>,
}

impl Arithmetic {
    pub fn new(graph: &Graph) -> Self {
        Self { variables: Variables::of(graph), inferences: Inferences::default() }
    }

    /// For an expression that must be an integer.
    pub fn integer(&mut self, expr: &Expr) -> TokenStream {
        self.whole(expr, Operands::Integers)
    }

    /// For one of any type.
    pub fn any(&mut self, expr: &Expr) -> TokenStream {
        self.whole(expr, Operands::Any)
    }

    pub fn condition(&mut self, expr: &Expr) -> TokenStream {
        use BinOp::{And, Eq, Ge, Gt, Le, Lt, Ne, Or};
        match bare(expr) {
            Expr::Binary(binary) => {
                let sides = [&*binary.left, &*binary.right];
                let [left, right] = match binary.op {
                    And(_) | Or(_) => {
                        sides.map(|side| self.condition(side)).map(|side| quote!((#side)))
                    }
                    Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_) => {
                        self.operands(sides, Operands::Any, None)
                    }
                    _ => return binary.to_token_stream(),
                };
                let operator = binary.op;
                quote!(#left #operator #right)
            }
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                let inner = self.condition(&unary.expr);
                quote!(!(#inner))
            }
            other => other.to_token_stream(),
        }
    }

    /// Adds what the rewritten expressions need, before and after the body that holds them.
    pub fn surround(self, body: TokenStream) -> TokenStream {
        self.inferences.surround(body)
    }

    fn whole(&mut self, expr: &Expr, operands: Operands) -> TokenStream {
        let mut group = Group::new(self, &[expr], operands);
        let rewritten = group.rewrite(expr, Position::Plain);
        group.finish();
        rewritten
    }

    /// For expressions of one type, which is `ty` if Rust prescribes one.
    fn operands<const N: usize>(
        &mut self,
        exprs: [&Expr; N],
        operands: Operands,
        ty: Option<&str>,
    ) -> [TokenStream; N] {
        let mut group = Group::new(self, &exprs, operands);
        group.peers.iter_mut().for_each(|peers| peers.typed.extend(ty.map(witness_of)));
        let rewritten = exprs.map(|expr| group.operand(expr, Position::Plain));
        group.finish();
        rewritten
    }

    /// The parts of a term that have its type.
    fn parts<'e>(&self, term: &Term<'e>, position: Position) -> Vec<(&'e Expr, Position)> {
        use Position::{Mask, Plain};
        let is_complemented =
            |side| self.variables.untyped(side).is_some_and(|untyped| untyped.is_complemented);
        match *term {
            Term::Binary(ExprBinary { left, op, right, .. }) => match (op, position) {
                (BinOp::Shl(_), _) => vec![(left, position)],
                (BinOp::Shr(_), _) => vec![(left, Plain)],
                (BinOp::BitAnd(_), Plain) if is_complemented(left) && !is_complemented(right) => {
                    vec![(left, Mask), (right, Plain)]
                }
                (BinOp::BitAnd(_), _) => vec![(left, position), (right, Mask)],
                (BinOp::BitOr(_) | BinOp::BitXor(_), _) => {
                    vec![(left, position), (right, position)]
                }
                _ => vec![(left, Plain), (right, Plain)],
            },
            Term::Method(call) => {
                let arguments = call.args.iter().filter(|_| call.method != "pow");
                [&*call.receiver].into_iter().chain(arguments).map(|part| (part, Plain)).collect()
            }
            Term::Negation(inner) => vec![(inner, Plain)],
            Term::Complement(inner) => vec![(inner, position)],
            Term::Literal(_) | Term::Operand => Vec::new(),
        }
    }

    fn depends_on_type(&self, expr: &Expr, position: Position) -> bool {
        match term(expr) {
            Term::Complement(_) => true,
            Term::Operand => {
                self.variables.untyped(expr).and_then(|it| Need::of(it, position)).is_some()
            }
            term => {
                let parts = self.parts(&term, position);
                parts.into_iter().any(|(part, position)| self.depends_on_type(part, position))
            }
        }
    }
}

impl<'a> Group<'a> {
    fn new(arithmetic: &'a mut Arithmetic, exprs: &[&Expr], operands: Operands) -> Self {
        let is_inferred =
            exprs.iter().any(|expr| arithmetic.depends_on_type(expr, Position::Plain));
        Self { arithmetic, operands, peers: is_inferred.then(Peers::default) }
    }

    fn finish(self) {
        self.peers.into_iter().for_each(|peers| self.arithmetic.inferences.add(peers));
    }

    /// Gives a `Wide`, or whatever else the expression is.
    fn operand(&mut self, expr: &Expr, position: Position) -> TokenStream {
        let inner = self.rewrite(expr, position);
        let witness = match term(expr) {
            Term::Literal(_) => return inner,
            Term::Operand => self.witness(expr, position),
            _ => None,
        };
        match (self.operands, witness) {
            (Operands::Integers, None) => quote!(__g::Integer::widen(#inner)?),
            (Operands::Integers, Some(ty)) => quote!(__g::Integer::widen(#ty.of_value(#inner))?),
            (Operands::Any, None) => quote!(__g::Lift::of(&(#inner)).lift()?),
            (Operands::Any, Some(ty)) => quote!(__g::Lift::of(#ty.of_place(&(#inner))).lift()?),
        }
    }

    fn witness(&mut self, operand: &Expr, position: Position) -> Option<TokenStream> {
        let peers = self.peers.as_mut()?;
        let witness = self.arithmetic.inferences.operand_witness().into_token_stream();
        match self.arithmetic.variables.untyped(operand) {
            Some(untyped) => peers.untyped.push((witness.clone(), Need::of(untyped, position))),
            None => peers.typed.push(witness.clone()),
        }
        Some(witness)
    }

    fn rewrite(&mut self, expr: &Expr, position: Position) -> TokenStream {
        let term = term(expr);
        let parts = self.arithmetic.parts(&term, position).into_iter();
        let mut parts: Vec<_> = parts.map(|(part, at)| self.operand(part, at)).collect();
        match term {
            Term::Literal(literal) => quote!(__g::Wide::unsigned(#literal)),
            Term::Binary(ExprBinary { op, right, .. }) => {
                if matches!(op, BinOp::Shl(_) | BinOp::Shr(_)) {
                    parts.extend(self.arithmetic.operands([right], self.operands, None));
                }
                let (left, right) = (&parts[0], &parts[1]);
                quote!(#left #op #right)
            }
            Term::Method(ExprMethodCall { method, args, .. }) => {
                if method == "pow" {
                    parts.extend(self.arithmetic.operands([&args[0]], self.operands, Some("u32")));
                }
                let (receiver, arguments) = (&parts[0], &parts[1..]);
                quote!(#receiver.#method(#(#arguments),*))
            }
            Term::Negation(_) => quote!(-#(#parts)*),
            Term::Complement(_) => {
                let literals = &mut self.peers.get_or_insert_default().literals;
                let ty =
                    literals.get_or_insert_with(|| self.arithmetic.inferences.literal_witness());
                match position {
                    Position::Plain => quote!(#ty.complement(#(#parts)*)),
                    Position::Mask => quote!(#ty.mask(#(#parts)*)),
                }
            }
            Term::Operand => {
                self.checked_cast(expr).unwrap_or_else(|| bare(expr).to_token_stream())
            }
        }
    }

    fn checked_cast(&mut self, expr: &Expr) -> Option<TokenStream> {
        let Expr::Cast(syn::ExprCast { expr, ty, .. }) = bare(expr) else { return None };
        let is_arithmetic = matches!(term(expr), Term::Binary(_) | Term::Method(_));
        (is_arithmetic && is_integer(&primitive(ty)?)).then(|| {
            let [inner] = self.arithmetic.operands([expr], Operands::Any, None);
            quote!((#inner.narrow::<#ty>()? as #ty))
        })
    }
}

fn term(expr: &Expr) -> Term<'_> {
    match bare(expr) {
        Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) if literal.suffix().is_empty() => {
            let value = literal.base10_parse().map(Literal::u128_unsuffixed);
            value.map_or(Term::Operand, Term::Literal)
        }
        Expr::Binary(binary) if is_arithmetic(binary.op) => Term::Binary(binary),
        Expr::MethodCall(call) => match (call.method.to_string().as_str(), call.args.len()) {
            ("next_multiple_of" | "div_ceil" | "pow" | "min" | "max", 1)
            | ("next_power_of_two", 0) => Term::Method(call),
            _ => Term::Operand,
        },
        Expr::Unary(unary) => match (unary.op, bare(&unary.expr)) {
            // `128i8` alone is out of range.
            (UnOp::Neg(_), Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }))
                if literal.suffix().starts_with('i') =>
            {
                Term::Operand
            }
            (UnOp::Neg(_), inner) => Term::Negation(inner),
            (UnOp::Not(_), inner) if has_only_literals(inner) => Term::Complement(inner),
            _ => Term::Operand,
        },
        _ => Term::Operand,
    }
}

fn is_arithmetic(operator: BinOp) -> bool {
    use BinOp::{Add, BitAnd, BitOr, BitXor, Div, Mul, Rem, Shl, Shr, Sub};
    matches!(operator, Add(_) | Sub(_) | Mul(_) | Div(_) | Rem(_) | Shl(_) | Shr(_))
        || matches!(operator, BitAnd(_) | BitOr(_) | BitXor(_))
}

/// The count of a shift does not matter, since it lends the result no type.
fn has_only_literals(expr: &Expr) -> bool {
    match bare(expr) {
        Expr::Lit(ExprLit { lit: Lit::Int(literal), .. }) => literal.suffix().is_empty(),
        Expr::Unary(unary) => !matches!(unary.op, UnOp::Deref(_)) && has_only_literals(&unary.expr),
        Expr::Binary(ExprBinary { left, op, right, .. }) if is_arithmetic(*op) => {
            let is_shift = matches!(op, BinOp::Shl(_) | BinOp::Shr(_));
            has_only_literals(left) && (is_shift || has_only_literals(right))
        }
        _ => false,
    }
}
