//! The `gpu_graph!` macro. Use it through the `gpu-graph` crate, which also documents it.
//!
//! Tokens are parsed into `syntax`, checked into a `model`, and expanded. Only the first two steps
//! report errors.

#![forbid(unsafe_code)]

mod captures;
mod check;
mod derive;
mod expand;
mod manual;
mod model;
mod nest;
mod parse;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

use proc_macro2::TokenStream;
use syn::Error;

use model::Model;
use syntax::Graph;

#[allow(missing_docs, reason = "the re-export in gpu-graph has them")]
#[proc_macro]
pub fn gpu_graph(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    compile(input.into()).into()
}

#[allow(missing_docs, reason = "the re-export in gpu-graph has them")]
#[proc_macro_derive(Buffers)]
pub fn derive_buffers(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    derive::buffers(input.into()).unwrap_or_else(Error::into_compile_error).into()
}

/// The `manual` module of `gpu-graph`. It is not API.
#[doc(hidden)]
#[proc_macro]
pub fn manual(_: proc_macro::TokenStream) -> proc_macro::TokenStream {
    manual::module().into()
}

fn compile(input: TokenStream) -> TokenStream {
    let (graphs, error) = parse::graphs(input);
    let (graphs, errors): (Vec<_>, Vec<_>) = graphs.into_iter().unzip();
    let mut output = TokenStream::new();
    for (graph, errors) in graphs.iter().zip(errors) {
        let (code, errors) = if graph.types.is_empty() {
            plain(graph, &graphs, errors)
        } else {
            generic(graph, &graphs)
        };
        output.extend(code);
        output.extend(errors.into_iter().map(Error::into_compile_error));
    }
    output.extend(error.map(Error::into_compile_error));
    output
}

fn plain(graph: &Graph, siblings: &[Graph], errors: Vec<Error>) -> (TokenStream, Vec<Error>) {
    let (model, errors) = checked(graph, siblings, errors);
    (expand::plain(graph, model.as_ref()), errors)
}

/// Each choice of types is parsed and checked as a graph of its own.
fn generic(graph: &Graph, siblings: &[Graph]) -> (TokenStream, Vec<Error>) {
    let parsed = check::refuse_shadowed_types(graph).and_then(|()| parse::instances(graph));
    let (instances, errors): (Vec<_>, Vec<_>) = match parsed {
        Ok(parsed) => parsed.into_iter().unzip(),
        Err(error) => return (TokenStream::new(), vec![error]),
    };
    let (models, errors): (Vec<_>, Vec<_>) = instances
        .iter()
        .zip(errors)
        .map(|(instance, errors)| checked(instance, siblings, errors))
        .unzip();
    (expand::generic(graph, &instances, &models), check::merge_errors(&instances, errors))
}

fn checked<'a>(
    graph: &'a Graph,
    siblings: &[Graph],
    parse_errors: Vec<Error>,
) -> (Option<Model<'a>>, Vec<Error>) {
    // A statement that could not be read would make others look wrong.
    if !parse_errors.is_empty() {
        return (None, parse_errors);
    }
    check::check(graph, siblings)
        .map_or_else(|errors| (None, errors), |model| (Some(model), Vec::new()))
}
