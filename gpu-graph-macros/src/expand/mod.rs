//! Writes the Rust code of a graph. Nothing here can fail.

mod api;
mod arithmetic;
mod bodies;
mod body;
mod constants;
mod generics;
mod names;
mod outlines;
mod picks;
mod settings;
mod tables;
mod type_checks;

use proc_macro2::{Span, TokenStream};
use quote::quote;
use syn::{Ident, Type};

use crate::model::{Model, Warning};
use crate::syntax::{Array, Graph};

/// Without a model, the result is a stub with the same API, so that the graph's errors are the
/// only ones.
pub fn plain(graph: &Graph, model: Option<&Model>) -> TokenStream {
    let (types, methods) = (api::types(graph, model), api::methods(graph));
    let workings = workings(graph, model);
    let hidden = scope(graph, quote!(#workings #methods), model.is_none());
    quote!(#types #hidden)
}

/// The instances have the workings, and the generic graph only has methods that call theirs.
pub fn generic(graph: &Graph, instances: &[Graph], models: &[Option<Model>]) -> TokenStream {
    let types = api::types(graph, models.iter().flatten().next());
    let (bounds, methods) = (generics::bounds(graph), api::methods(graph));
    let (constants, dispatch) =
        (constants::untyped_items(graph), generics::dispatch(graph, instances));
    let front = scope(graph, quote!(#constants #methods #dispatch), false);
    let instances = instances.iter().zip(models).map(|(instance, model)| {
        scope(instance, workings(instance, model.as_ref()), model.is_none())
    });
    quote!(#types #bounds #front #(#instances)*)
}

fn workings(graph: &Graph, model: Option<&Model>) -> TokenStream {
    let (constants, hidden) = (constants::items(graph), body::hidden_methods(graph, model));
    let launcher = api::launcher(graph);
    let tables = model.map(|model| tables::definition(graph, model));
    let checks = model.map(|model| type_checks::checks(graph, model));
    let warnings = model.iter().flat_map(|model| &model.warnings).map(warning);
    quote!(#constants #tables #checks #(#warnings)* #launcher #hidden)
}

/// Keeps the names of some items from the user's code.
fn scope(graph: &Graph, items: TokenStream, is_stub: bool) -> TokenStream {
    let conditions = names::conditions(graph);
    let lints = ["allow", "warn", "deny"];
    let lints =
        graph.attributes.iter().filter(|a| lints.iter().any(|lint| a.path().is_ident(lint)));
    let allow_capitals = names::allow_capitals(graph);
    let allow_stub = is_stub.then(|| quote!(#[allow(unused)]));
    // What is needless for one type is needed for another.
    let allow_instance = graph.chosen_types().next().map(|_| {
        quote!(#[allow(
            trivial_numeric_casts,
            unused_comparisons,
            unused_qualifications,
            clippy::cast_lossless,
            clippy::excessive_precision,
            clippy::unnecessary_cast,
            clippy::useless_conversion,
        )])
    });
    quote! {
        #conditions
        #(#lints)*
        #allow_stub
        #allow_capitals
        #allow_instance
        #[allow(
            dead_code,
            non_snake_case,
            unreachable_code,
            clippy::diverging_sub_expression,
            clippy::items_after_statements,
            clippy::needless_question_mark,
            clippy::too_many_arguments,
            clippy::too_many_lines,
            clippy::type_complexity,
            clippy::undocumented_unsafe_blocks,
            clippy::used_underscore_binding,
        )]
        const _: () = {
            use ::gpu_graph::__private as __g;
            #[allow(unused_imports)]
            use __g::{Mixed as _, Narrow as _, MereValue as _, NoList as _, Optional as _, NoNumber as _, Opaque as _};

            #items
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
    let element = &array.element;
    match array.image.map(tables::variant) {
        None => quote!([#element]),
        Some(image) => quote!(::gpu_graph::#image<#element>),
    }
}

fn element(ty: &Type) -> TokenStream {
    quote!(__g::element::<#ty>(__g::Probe::<#ty>::SCALAR))
}
