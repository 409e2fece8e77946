//! What `new` tells the runtime about how to build a graph's programs.

use proc_macro2::TokenStream;
use quote::quote;

use super::tables;
use crate::syntax::{Const, Graph};
use crate::tokens::name_of;

/// An expression for the scope of the graph's constants.
pub fn settings(graph: &Graph) -> TokenStream {
    let constants = graph.constants().map(|Const { name, ty, .. }| {
        let text = name_of(name);
        quote!((#text, <#ty as __g::Constant>::spell(#name)))
    });
    let types = graph.chosen_types().map(|(name, ty)| {
        let (name, number) = (name_of(name), tables::number(ty.number));
        quote!((#name, #number))
    });
    quote!(__g::Settings { constants: &[#(#constants),*], types: &[#(#types),*] })
}
