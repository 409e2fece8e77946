//! Has rustc check what depends on the meaning of a type's name.
//!
//! Each check is a trait of its own, because only a trait can carry a message of ours, with the
//! kernel's signature in it.

use gpu_graph_core::opencl_c::Data;
use proc_macro2::{Span, TokenStream};
use quote::{format_ident, quote, quote_spanned};
use syn::Ident;

use super::{element, pointing_at, tables};
use crate::model::{Expectation, ExpectationId, Model, Takes, TypeCheck};
use crate::syntax::{Graph, Statement};

pub fn checks(graph: &Graph, model: &Model) -> TokenStream {
    let expectations = model.expectations.iter_enumerated().map(|(id, it)| expectation(id, it));
    let types = model.type_checks.iter().map(type_check);
    // With the author's own token, so that `forbid(unsafe_code)` sees the promise.
    let promises = graph.body.iter().filter_map(|statement| match statement {
        Statement::Kernels(kernels) => Some(quote_spanned!(kernels.unsafety.span=> unsafe {})),
        _ => None,
    });
    quote! {
        #(#expectations)*
        #(#types)*
        #(#[allow(unused_unsafe)] const _: () = #promises;)*
    }
}

pub fn trait_name(expectation: ExpectationId, span: Span) -> Ident {
    format_ident!("__Argument{}", usize::from(expectation), span = span)
}

/// Braces would start a placeholder.
fn escape(text: &str) -> String {
    text.replace('{', "{{").replace('}', "}}")
}

fn rust_type(name: &str) -> TokenStream {
    let name = format_ident!("{name}");
    if name == "f16" || name.to_string().starts_with(char::is_uppercase) {
        quote!(::gpu_graph::types::#name)
    } else {
        quote!(::core::primitive::#name)
    }
}

fn expectation(
    id: ExpectationId,
    Expectation { takes, message, signature }: &Expectation,
) -> TokenStream {
    let name = trait_name(id, Span::call_site());
    let result = quote!(::core::result::Result<__g::Value, __g::Fault>);
    let implement = |generics: TokenStream, ty: TokenStream, value: TokenStream| {
        quote! {
            #[diagnostic::do_not_recommend]
            impl<#generics> #name for #ty {
                fn value(self) -> #result { #value }
            }
        }
    };
    let data = quote!(::core::result::Result::Ok(__g::Value::data(self)));
    let (label, implementations) = match takes {
        Takes::Elements(data) => return elements(&name, *data, message, signature),
        Takes::Integer => (
            "expected an integer".into(),
            implement(quote!(T: __g::Integer), quote!(T), quote!(__g::Value::integer(self))),
        ),
        Takes::Type(ty, array) => {
            let sampler = quote!(::core::result::Result::Ok(__g::Value::Sampler(self)));
            let own = implement(
                quote!(),
                rust_type(ty),
                if ty == "Sampler" { sampler } else { data.clone() },
            );
            let array = array.as_ref().map(|(scalar, lanes)| {
                let (scalar, lanes) = (rust_type(scalar), usize::from(*lanes));
                implement(quote!(), quote!([#scalar; #lanes]), data)
            });
            (format!("expected `{ty}`"), quote!(#own #array))
        }
        Takes::Bytes(size) => {
            let too_much =
                format!("{message}, of {size} bytes on the device, but the size of this value is ");
            let value = quote!(const { __g::assert_size(::core::mem::size_of::<T>(), #size, #too_much) }; #data);
            (
                format!("expected a `Pod` struct of {size} bytes"),
                implement(quote!(T: __g::Pod), quote!(T), value),
            )
        }
    };
    let (message, note) =
        (format!("{}, but this is `{{Self}}`", escape(message)), escape(signature));
    quote! {
        #[diagnostic::on_unimplemented(message = #message, label = #label, note = #note)]
        trait #name {
            fn value(self) -> #result;
        }
        #implementations
    }
}

/// A trait of the scalar that a member's elements are made of. Each pass checks how they are grouped.
fn elements(name: &Ident, data: Data, message: &str, signature: &str) -> TokenStream {
    let size = data.size().unwrap_or_default();
    let too_much = format!("{message}, but the size of these elements is ");
    let same_size =
        quote!(const { __g::assert_size(::core::mem::size_of::<E>(), #size, #too_much) });
    let implementations = match data {
        Data::Number(number) => {
            let scalar = rust_type(number.scalar.rust_name());
            quote! {
                #[diagnostic::do_not_recommend]
                impl #name for #scalar {
                    fn check<E>(self, _: __g::Holds<E>) {}
                }
                #[diagnostic::do_not_recommend]
                impl #name for __g::Record {}
            }
        }
        _ => quote!(impl<T> #name for T {}),
    };
    let (message, note) =
        (format!("{}, but this holds `{{Self}}`", escape(message)), escape(signature));
    quote! {
        #[diagnostic::on_unimplemented(message = #message, label = "the types do not match", note = #note)]
        trait #name: ::core::marker::Sized {
            fn check<E>(self, _: __g::Holds<E>) { #same_size }
        }
        #implementations
    }
}

fn type_check(check: &TypeCheck) -> TokenStream {
    match check {
        TypeCheck::Same { first, second, span } => {
            quote_spanned!(pointing_at(*span)=> const _: () = <__g::Probe<#second> as __g::Same<#first, #second>>::CHECKED;)
        }
        TypeCheck::Fits { ty, data, message, signature, span } => {
            let (message, note) =
                (format!("{}, of {{SIZE}} bytes", escape(message)), escape(signature));
            let (element, data) = (element(ty), tables::data(*data));
            let (fits, size) =
                (quote!({ #element.fits(#data) }), quote!({ ::core::mem::size_of::<#ty>() }));
            let use_site =
                quote_spanned!(pointing_at(*span)=> <__g::Answer<#fits> as Fits<#size>>::CHECKED);
            quote! {
                const _: () = {
                    #[diagnostic::on_unimplemented(message = #message, label = "the types do not match", note = #note)]
                    trait Fits<const SIZE: usize> {
                        const CHECKED: () = ();
                    }
                    #[diagnostic::do_not_recommend]
                    impl<T: __g::Favourable, const SIZE: usize> Fits<SIZE> for T {}
                    #use_site
                };
            }
        }
    }
}
