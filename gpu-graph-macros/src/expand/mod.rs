//! Writes the Rust code of a graph. Nothing here can fail.

mod api;
mod arithmetic;
mod bodies;
mod body;
mod constants;
mod outlines;
mod tables;
mod type_checks;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Ident, Type};

use crate::model::{Model, Warning};
use crate::syntax::{Array, Graph};

/// Without a model, the result is a stub with the same API, so that the graph's errors are the
/// only ones.
pub fn expand(graph: &Graph, model: Option<&Model>) -> TokenStream {
    let (types, methods) = (api::types(graph, model), api::methods(graph));
    let (constants, hidden) = (constants::items(graph), body::hidden_methods(graph, model));
    let tables = model.map(|model| tables::definition(graph, model));
    let checks = model.map(|model| type_checks::checks(graph, model));
    let warnings = model.iter().flat_map(|model| &model.warnings).map(warning);
    let conditions: Vec<_> = graph.attributes.iter().filter(|a| a.path().is_ident("cfg")).collect();
    let lints = ["allow", "warn", "deny"];
    let lints =
        graph.attributes.iter().filter(|a| lints.iter().any(|lint| a.path().is_ident(lint)));
    let allow_stub = model.is_none().then(|| quote!(#[allow(unused)]));
    quote! {
        #types

        #(#conditions)*
        #(#lints)*
        #allow_stub
        #[allow(
            dead_code,
            non_snake_case,
            unreachable_code,
            clippy::diverging_sub_expression,
            clippy::items_after_statements,
            clippy::too_many_arguments,
            clippy::too_many_lines,
            clippy::type_complexity,
            clippy::undocumented_unsafe_blocks,
            clippy::used_underscore_binding,
        )]
        const _: () = {
            use ::gpu_graph::__private as __g;
            #[allow(unused_imports)]
            use __g::{Mixed as _, Narrow as _, Opaque as _};

            #constants
            #tables
            #checks
            #(#warnings)*
            #methods
            #hidden
        };
    }
}

/// On stable Rust, a macro can only warn by using something that is deprecated.
fn warning(Warning { message, span }: &Warning) -> TokenStream {
    let used = Ident::new("WARNING", *span);
    quote! {
        const _: () = {
            #[deprecated(note = #message)]
            const WARNING: () = ();
            #used
        };
    }
}

/// A variable that the user's code cannot see.
fn local(name: &str) -> Ident {
    Ident::new(&format!("__{name}"), Span::mixed_site())
}

/// For generated tokens that an error should point at, as if they were the user's.
fn pointing_at(span: Span) -> Span {
    Span::call_site().located_at(span)
}

/// What `Reads` and `Writes` are of.
fn content(array: &Array) -> TokenStream {
    let (element, dimensions) = (&array.element, array.dimensions);
    if dimensions == 1 {
        quote!([#element])
    } else {
        quote!(::gpu_graph::Image<#element, #dimensions>)
    }
}

fn element(ty: &Type) -> TokenStream {
    quote!(__g::element::<#ty>(__g::Probe::<#ty>::SCALAR))
}
