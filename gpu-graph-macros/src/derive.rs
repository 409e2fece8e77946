//! `#[derive(Buffers)]`: the mirror of a struct, which has its fields under the same names.

use proc_macro2::{Span, TokenStream};
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DeriveInput, Error, Fields, Ident, Result, parse_quote};

use crate::nest::Nest;
use crate::tokens::{mentions, name_of};

pub fn buffers(input: TokenStream) -> Result<TokenStream> {
    let DeriveInput { vis, ident: name, mut generics, data, .. } = syn::parse2(input)?;
    let Data::Struct(syn::DataStruct { fields, .. }) = data else {
        let message = "only a struct can derive `Buffers`; give it an `Option` for each variant";
        return Err(Error::new(name.span(), message));
    };
    if let Some(lifetime) = generics.lifetimes().next() {
        let message = "a struct that derives `Buffers` owns what it holds, and has no lifetime";
        return Err(Error::new_spanned(lifetime, message));
    }
    let nests: Vec<_> = fields.iter().map(|field| Nest::of(&field.ty)).collect();
    let parameters: Vec<_> = generics.type_params().map(|it| it.ident.clone()).collect();
    let mut bounds: Vec<_> = parameters.iter().map(|it| parse_quote!(#it: 'static)).collect();
    let mut checks = Vec::new();
    // A bound that need not hold keeps a wrong field to one error, which is that of its check.
    for leaf in nests.iter().map(Nest::leaf) {
        let names = |name: &Ident| mentions(leaf).any(|word| word == name_of(name));
        bounds.extend((!names(&name)).then(|| parse_quote!(for<'__any> #leaf: __g::Field)));
        let is_generic = generics.const_params().map(|it| &it.ident).chain(&parameters).any(names);
        checks.extend(
            (!is_generic).then(|| quote_spanned!(leaf.span()=> __g::expect_field::<#leaf>();)),
        );
    }
    generics.make_where_clause().predicates.extend::<Vec<syn::WherePredicate>>(bounds);
    let (own, arguments, bounds) = generics.split_for_impl();
    let declared = fields.iter().zip(&nests).map(|(field, nest)| {
        let (vis, name, ty) = (&field.vis, field.ident.iter(), nest.mirror_type());
        quote!(#vis #(#name:)* #ty)
    });
    let declared = match fields {
        Fields::Unnamed(_) => quote!((#(#declared),*) #bounds;),
        _ => quote!(#bounds { #(#declared),* }),
    };
    let locals @ [claims, it] = &["claims", "it"].map(|name| Ident::new(name, Span::mixed_site()));
    let made = fields.members().zip(&nests).map(|(member, nest)| {
        let text = match &member {
            syn::Member::Named(name) => name_of(name),
            number => format!("{name}.{}", number.to_token_stream()),
        };
        let leaf = quote_spanned!(nest.leaf().span()=> __g::Field::mirror(#it, #text, #claims));
        let mirror = nest.mirror(locals, &leaf);
        quote!(#member: { let #it = &self.#member; #mirror? })
    });
    let mut lent = generics.clone();
    lent.params.insert(0, parse_quote!('__a));
    let lent = lent.split_for_impl().0;
    // Errors about a field call the struct by this name.
    let mirror = quote::format_ident!("{name}InGraph");
    Ok(quote! {
        #[allow(dead_code, missing_docs, missing_debug_implementations, private_bounds, private_interfaces, unnameable_types)]
        #[allow(clippy::init_numbered_fields, clippy::type_complexity)]
        const _: () = {
            use ::gpu_graph::__private as __g;

            #(#checks)*

            #vis struct #mirror #generics #declared

            #[automatically_derived]
            impl #own __g::Field for #name #arguments #bounds {
                type Mirror = #mirror #arguments;

                #[allow(unused_variables)]
                fn mirror(&self, _: &'static str, #claims: &mut __g::Claims<'_>) -> ::gpu_graph::Result<Self::Mirror> {
                    ::core::result::Result::Ok(#mirror { #(#made),* })
                }
            }

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #own __g::Group for #name #arguments #bounds {}

            #[automatically_derived]
            #[diagnostic::do_not_recommend]
            impl #lent __g::Lend<'__a> for #mirror #arguments #bounds {
                type Reads = __g::Borrowed<'__a, Self>;
                type Writes = __g::BorrowedMut<'__a, Self>;

                fn reads(&'__a self) -> Self::Reads {
                    __g::Borrowed(self)
                }

                fn writes(&'__a self) -> ::core::result::Result<Self::Writes, __g::Fault> {
                    ::core::result::Result::Ok(__g::BorrowedMut(self))
                }
            }
        };
    })
}
