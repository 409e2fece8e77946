//! What the tables say about a kernel's body, so that the runtime can fuse it.

use gpu_graph_core::fusion::{self, Body, Formal};
use proc_macro2::TokenStream;
use quote::quote;

pub fn body(body: &Result<Body, &str>) -> TokenStream {
    match body {
        Err(obstacle) => quote!(::core::result::Result::Err(#obstacle)),
        Ok(Body { text, formals, has_loops, asks_place }) => {
            let formals = formals.iter().map(formal);
            quote!(::core::result::Result::Ok(&__g::fusion::StaticBody { text: #text, formals: &[#(#formals),*], has_loops: #has_loops, asks_place: #asks_place }))
        }
    }
}

fn formal(Formal { before, name, after, role }: &Formal) -> TokenStream {
    let role = match role {
        fusion::Role::OwnNumber(element) => quote!(OwnNumber(#element)),
        fusion::Role::Own(element) => quote!(Own(#element)),
        fusion::Role::Global => quote!(Global),
        fusion::Role::Other(size) => quote!(Other(#size)),
    };
    quote!(__g::fusion::Formal { before: #before, name: #name, after: #after, role: __g::fusion::Role::#role })
}
