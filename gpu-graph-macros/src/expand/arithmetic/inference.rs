//! Writes the code that gives untyped operands their types. The runtime's `Inference` tells how.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote};
use syn::Ident;

use super::Position;
use super::untyped::Untyped;
use crate::expand::local;

/// What type an untyped operand needs, where `i32` would change its value.
#[derive(Clone, Copy, PartialEq)]
pub enum Need {
    /// The very type of the other operands.
    Same,
    /// Any that is large enough. A signed one keeps `x + offset` working if `offset` is negative.
    Room,
}

impl Need {
    pub fn of(untyped: Untyped, position: Position) -> Option<Self> {
        let shows_width =
            untyped.shows_width || (untyped.is_complemented && position == Position::Plain);
        if shows_width && !untyped.is_negated {
            Some(Self::Same)
        } else {
            (untyped.may_grow && !untyped.is_converted).then_some(Self::Room)
        }
    }
}

/// The witnesses of operands that plain Rust would give one type.
#[derive(Default)]
pub struct Peers {
    pub typed: Vec<TokenStream>,
    pub untyped: Vec<(TokenStream, Option<Need>)>,
    /// For the literals under a `!`.
    pub literals: Option<Ident>,
}

/// All inferences of one body.
#[derive(Default)]
pub struct Inferences {
    /// Each variable with its value.
    witnesses: Vec<(Ident, TokenStream)>,
    /// These come first, since a variable only gets one type.
    same: TokenStream,
    room: TokenStream,
}

impl Inferences {
    pub fn operand_witness(&mut self) -> Ident {
        self.declare(quote!(__g::Witness::NEW))
    }

    pub fn literal_witness(&mut self) -> Ident {
        self.declare(any_integer())
    }

    fn declare(&mut self, value: TokenStream) -> Ident {
        let name = local(&format!("type{}", self.witnesses.len()));
        self.witnesses.push((name.clone(), value));
        name
    }

    pub fn add(&mut self, Peers { typed, untyped, literals }: Peers) {
        // One that looks untyped may have got a type elsewhere.
        let all = untyped.iter().map(|(witness, _)| witness);
        let models: Vec<_> = if typed.is_empty() { all.collect() } else { typed.iter().collect() };
        for (operand, need) in &untyped {
            let with_models = || models.iter().copied().chain([operand]);
            match need {
                Some(Need::Room) if !typed.is_empty() => {
                    // An `i32` is right as it is, and only a `u128` has values beyond an `i128`.
                    for ty in ["i32", "u128"].map(witness_of) {
                        self.room.extend(unify(any_integer(), with_models().chain([&ty])));
                    }
                    self.room.extend(unify(any_integer(), [operand, &witness_of("i128")]));
                }
                Some(_) => self.same.extend(unify(any_integer(), with_models())),
                None => {}
            }
        }
        self.same.extend(literals.map(|literals| unify(literals, models)));
    }

    pub fn surround(self, body: TokenStream) -> TokenStream {
        let Self { witnesses, same, room } = self;
        let (names, values): (Vec<_>, Vec<_>) = witnesses.into_iter().unzip();
        quote!(#(let #names = #values;)* #body #same #room)
    }
}

pub fn witness_of(primitive: &str) -> TokenStream {
    let primitive = quote::format_ident!("{primitive}");
    quote!(__g::Witness::<::core::primitive::#primitive>::NEW)
}

fn any_integer() -> TokenStream {
    quote!(__g::Witness::like(0))
}

fn unify<'a>(
    common: impl ToTokens,
    operands: impl IntoIterator<Item = &'a TokenStream>,
) -> TokenStream {
    let list = operands.into_iter().fold(quote!(()), |rest, operand| quote!((#operand, #rest)));
    quote!(__g::Inference(#common, #list).unify();)
}
