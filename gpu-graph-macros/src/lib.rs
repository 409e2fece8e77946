//! The `gpu_graph!` macro. Use it through the `gpu-graph` crate, which also documents it.
//!
//! Tokens are parsed into `syntax`, checked into a `model`, and expanded. Only the first two steps
//! report errors.

#![forbid(unsafe_code)]

mod captures;
mod check;
mod expand;
mod model;
mod parse;
mod syntax;
#[cfg(test)]
mod tests;
mod tokens;

use proc_macro2::TokenStream;

#[allow(missing_docs, reason = "the re-export in gpu-graph has them")]
#[proc_macro]
pub fn gpu_graph(input: proc_macro::TokenStream) -> proc_macro::TokenStream {
    compile(input.into()).into()
}

fn compile(input: TokenStream) -> TokenStream {
    let (graphs, error) = parse::graphs(input);
    let mut output = TokenStream::new();
    for (graph, errors) in graphs {
        // A statement that could not be read would make others look wrong.
        let checked = if errors.is_empty() { check::check(&graph) } else { Err(errors) };
        output.extend(expand::expand(&graph, checked.as_ref().ok()));
        output.extend(checked.err().into_iter().flatten().map(syn::Error::into_compile_error));
    }
    output.extend(error.map(syn::Error::into_compile_error));
    output
}
