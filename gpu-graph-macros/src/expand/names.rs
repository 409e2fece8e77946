//! How generated code spells a graph's types, be it plain, generic, or an instance of a generic one.

use proc_macro2::TokenStream;
use quote::{ToTokens, format_ident, quote};
use syn::Ident;

use crate::syntax::{Graph, TypeParameter};
use crate::tokens::{name_of, rust_name};

/// The graph's type, as a path that an expression may use too.
pub fn graph(graph: &Graph, profiling: Option<&TokenStream>) -> TokenStream {
    with_arguments(&graph.name, graph, profiling)
}

pub fn output(graph: &Graph, profiling: &TokenStream) -> TokenStream {
    with_arguments(&output_name(graph), graph, Some(profiling))
}

pub fn output_name(graph: &Graph) -> Ident {
    format_ident!("{}Output", graph.name)
}

fn with_arguments(name: &Ident, graph: &Graph, profiling: Option<&TokenStream>) -> TokenStream {
    let types = graph.types.iter().map(|parameter| match parameter.chosen {
        Some(place) => parameter.types[place].path.to_token_stream(),
        None => parameter.name.to_token_stream(),
    });
    let arguments: Vec<_> = types.chain(profiling.cloned()).collect();
    if arguments.is_empty() { quote!(#name) } else { quote!(#name::<#(#arguments),*>) }
}

/// The name in errors and profiles, as in `Scan<f32>`.
pub fn title(graph: &Graph) -> String {
    let name = name_of(&graph.name);
    let types: Vec<_> = graph.chosen_types().map(|(_, ty)| rust_name(ty.number)).collect();
    if types.is_empty() { name } else { format!("{name}<{}>", types.join(", ")) }
}

/// The trait of the types that a parameter may be: `ScanReal`.
pub fn bound(graph: &Graph, parameter: &TypeParameter) -> Ident {
    format_ident!("{}{}", graph.name, parameter.word())
}

/// The type parameters with their bounds, each before a comma.
pub fn generics(graph: &Graph) -> TokenStream {
    let each = graph.types.iter().map(|parameter| {
        let (name, bound) = (&parameter.name, bound(graph, parameter));
        quote!(#name: #bound,)
    });
    each.collect()
}

/// The field of the output that uses the type parameters, since its results may not.
pub fn marker(graph: &Graph) -> Option<Ident> {
    (!graph.types.is_empty()).then(|| format_ident!("__types"))
}

/// A hidden method that the public ones call. A generic graph's calls that of an instance.
pub fn working(graph: &Graph, method: &str) -> Ident {
    if graph.types.is_empty() {
        format_ident!("__{method}")
    } else {
        format_ident!("__any_{method}")
    }
}

/// Type parameters are macros of the kernels, and so have names such as `REAL_TYPE`.
pub fn allow_capitals(graph: &Graph) -> Option<TokenStream> {
    let allow = quote!(#[allow(non_camel_case_types, clippy::upper_case_acronyms)]);
    (!graph.types.is_empty()).then_some(allow)
}

/// The graph's `cfg` attributes, which each of its items needs.
pub fn conditions(graph: &Graph) -> TokenStream {
    let conditions = graph.attributes.iter().filter(|attribute| attribute.path().is_ident("cfg"));
    quote!(#(#conditions)*)
}
