//! What `new` tells the runtime about how to build a graph's programs.

use proc_macro2::TokenStream;
use quote::quote;
use syn::{Expr, ExprLet};

use super::tables;
use crate::model::{Guard, Model};
use crate::syntax::{Const, Graph};
use crate::tokens::name_of;

/// An expression for the scope of the graph's constants.
pub fn settings(graph: &Graph, model: &Model) -> TokenStream {
    let constants = graph.constants().filter(|constant| !constant.is_text()).map(spelled);
    let types = graph.chosen_types().map(|(name, ty)| {
        let (name, number) = (name_of(name), tables::number(ty.number));
        quote!((#name, #number))
    });
    let late = graph.programs().enumerate().filter(|(_, kernels)| kernels.is_late());
    let texts = late.map(|(program, kernels)| {
        let [source, options] =
            [kernels.late_source(), kernels.late_options.as_ref()].map(tables::option);
        quote!(__g::LateText { program: #program, source: #source, options: #options })
    });
    let guards = model.guards.iter().map(|(block, Guard { needs, unless })| {
        let (needs, unless) = (all_hold(needs), unless.iter().map(|tests| all_hold(tests)));
        quote!((#block, #needs #(&& !(#unless))*))
    });
    quote! {
        __g::Settings {
            constants: &[#(#constants),*],
            types: &[#(#types),*],
            texts: &[#(#texts),*],
            guards: &[#(#guards),*],
        }
    }
}

/// Only a type that is written as an `Option` may be one, since the reader must know of that.
fn spelled(constant @ Const { name, ty, .. }: &Const) -> TokenStream {
    let text = name_of(name);
    match constant.optional_type() {
        Some(ty) => {
            quote!((#text, ::core::option::Option::map(#name, <#ty as __g::Constant>::spell)))
        }
        None => quote!((#text, __g::Some(<#ty as __g::Constant>::spell(#name)))),
    }
}

/// Each test sees what the `let`s before it bind.
fn all_hold(tests: &[&Expr]) -> TokenStream {
    tests.iter().rfold(quote!(true), |rest, test| match test {
        Expr::Let(ExprLet { pat, expr, .. }) => quote!(::core::matches!(#expr, #pat if #rest)),
        test => quote!(((#test) && #rest)),
    })
}
