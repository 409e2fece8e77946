//! What the tables say about a kernel, so that the runtime can wrap it.

use gpu_graph_core::wrapping::{Conduct, Outline, Role, Rounding, SplitParameter};
use proc_macro2::TokenStream;
use quote::quote;

use super::tables::variant;

pub fn outline(outline: &Result<Outline, &str>) -> TokenStream {
    let Outline { parameters, conduct, rounding } = match outline {
        Ok(outline) => outline,
        Err(obstacle) => return quote!(::core::result::Result::Err(#obstacle)),
    };
    let Conduct {
        sight,
        asks_size,
        asks_group_size,
        helpers_ask_place,
        helpers_ask_beyond_group,
        may_skip_a_barrier,
        synchronises,
        has_atomics,
        has_loops,
        private_bytes,
    } = conduct;
    let Rounding { is_relaxed, multiplies, contracts, approximates, folds, forwards } = rounding;
    let (parameters, sight) = (parameters.iter().map(parameter), variant(sight));
    quote! {
        ::core::result::Result::Ok({ static OUTLINE: __g::wrapping::Outline = __g::wrapping::Outline {
            parameters: ::std::borrow::Cow::Borrowed(&[#(#parameters),*]),
            conduct: __g::wrapping::Conduct {
                sight: __g::wrapping::Sight::#sight,
                asks_size: #asks_size,
                asks_group_size: #asks_group_size,
                helpers_ask_place: #helpers_ask_place,
                helpers_ask_beyond_group: #helpers_ask_beyond_group,
                may_skip_a_barrier: #may_skip_a_barrier,
                synchronises: #synchronises,
                has_atomics: #has_atomics,
                has_loops: #has_loops,
                private_bytes: #private_bytes,
            },
            rounding: __g::wrapping::Rounding { is_relaxed: #is_relaxed, multiplies: #multiplies, contracts: #contracts, approximates: #approximates, folds: #folds, forwards: #forwards },
        }; &OUTLINE })
    }
}

fn parameter(SplitParameter { before, after, role }: &SplitParameter) -> TokenStream {
    let role = match role {
        Role::Integer(scalar) => {
            let scalar = variant(scalar);
            quote!(Integer(__g::Scalar::#scalar))
        }
        other => quote::ToTokens::into_token_stream(variant(other)),
    };
    quote!(__g::wrapping::SplitParameter { before: ::std::borrow::Cow::Borrowed(#before), after: ::std::borrow::Cow::Borrowed(#after), role: __g::wrapping::Role::#role })
}
