//! The traits that bound a generic graph's types, and the way from its methods to an instance's.

use gpu_graph_core::opencl_c::{Number, Scalar};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::Ident;

use super::{api, local, names};
use crate::syntax::{Graph, TypeParameter};
use crate::tokens::{name_of, rust_name};

pub fn bounds(graph: &Graph) -> TokenStream {
    graph.types.iter().map(|parameter| bound(graph, parameter)).collect()
}

fn bound(graph: &Graph, parameter: &TypeParameter) -> TokenStream {
    let (conditions, visibility) = (names::conditions(graph), &graph.visibility);
    let (bound, seal) = (names::bound(graph, parameter), seal(graph, parameter));
    let numbers: Vec<_> = parameter.types.iter().map(|ty| ty.number).collect();
    let listed: Vec<_> = numbers.iter().map(|&it| format!("`{}`", rust_name(it))).collect();
    let (listed, owner, name) = (listed.join(", "), name_of(&graph.name), name_of(&parameter.name));
    let doc = format!("The types that `{name}` of [`{owner}`] may be: {listed}. It is sealed.");
    let message = format!("the `{name}` of `{owner}` cannot be `{{Self}}`");
    let note = format!("the graph lists {listed}; use one of those, or add `{{Self}}` to the list");
    let supertraits = supertraits(&numbers);
    let implementations = parameter.types.iter().enumerate().map(|(place, ty)| {
        let path = &ty.path;
        quote! {
            impl #seal::Sealed for #path {
                const PLACE: usize = #place;
            }
            #[diagnostic::do_not_recommend]
            impl #bound for #path {}
        }
    });
    quote! {
        #conditions
        #[allow(non_snake_case, unreachable_pub)]
        mod #seal {
            pub trait Sealed {
                /// In the graph's list.
                const PLACE: usize;
            }
        }

        #conditions
        #[doc = #doc]
        #[allow(dead_code)]
        #[diagnostic::on_unimplemented(message = #message, label = "not in the list", note = #note)]
        #visibility trait #bound: #seal::Sealed #(+ #supertraits)* {}

        #conditions
        const _: () = { #(#implementations)* };
    }
}

/// The private module that keeps others from implementing a parameter's trait.
fn seal(graph: &Graph, parameter: &TypeParameter) -> Ident {
    format_ident!("__{}", names::bound(graph, parameter))
}

/// What generic code can do with each of these types.
fn supertraits(numbers: &[Number]) -> Vec<TokenStream> {
    let mut traits = vec![quote! {
        ::gpu_graph::__private::Pod + ::core::marker::Send + ::core::marker::Sync
            + ::core::marker::Unpin + ::core::default::Default + ::core::cmp::PartialEq
            + ::core::fmt::Debug
    }];
    let mut add_if_all = |has: fn(Scalar) -> bool, more| {
        traits.extend(numbers.iter().all(|it| it.lanes == 1 && has(it.scalar)).then_some(more));
    };
    let operators = ["Add", "Sub", "Mul", "Div", "Rem"].map(|name| {
        let (plain, assigning) = (format_ident!("{name}"), format_ident!("{name}Assign"));
        quote!(::core::ops::#plain<Output = Self> + ::core::ops::#assigning)
    });
    add_if_all(
        |_| true,
        quote! {
            #(#operators +)* ::core::iter::Sum + ::core::iter::Product + ::core::cmp::PartialOrd
                + ::core::fmt::Display + ::core::str::FromStr
        },
    );
    add_if_all(|it| !it.is_unsigned(), quote!(::core::ops::Neg<Output = Self>));
    add_if_all(|it| !it.is_float(), quote!(::core::cmp::Ord + ::core::hash::Hash));
    add_if_all(|it| it != Scalar::Char, quote!(::core::convert::From<u8>));
    add_if_all(|it| it.is_float() && it != Scalar::Half, quote!(::core::convert::From<f32>));
    add_if_all(|it| it.is_float() || it.size() < 8, quote!(::core::convert::Into<f64>));
    traits
}

/// The hidden methods of a generic graph. Each picks that of an instance, by a constant.
pub fn dispatch(graph: &Graph, instances: &[Graph]) -> TokenStream {
    let (any, generics) = (quote!(__Profiling), names::generics(graph));
    let [builder, is_awaited, method] = ["builder", "is_awaited", "method"].map(local);
    let places = graph.types.iter().map(|parameter| {
        let (name, seal) = (&parameter.name, seal(graph, parameter));
        quote!(<#name as #seal::Sealed>::PLACE)
    });
    let places = quote!((#(#places,)*));
    let pick = |of: &dyn Fn(&Graph) -> TokenStream| {
        let arms = instances.iter().map(|instance| {
            let (chosen, value) = (instance.types.iter().filter_map(|it| it.chosen), of(instance));
            quote!((#(#chosen,)*) => #value,)
        });
        quote!(match #places { #(#arms)* _ => ::core::unreachable!() })
    };
    // The types of a method's parameters are only the same once the instance is known.
    let pick_method = |name: &str, profiling, ty: &dyn Fn(&Graph) -> TokenStream| {
        let picked = pick(&|instance| {
            let (owner, name) = (names::graph(instance, profiling), format_ident!("{name}"));
            let ty = ty(instance);
            quote!(__g::same::<#ty, _>(#owner::#name))
        });
        let ty = ty(graph);
        quote!(let #method: #ty = #picked;)
    };
    let definition = pick(&|instance| {
        let owner = names::graph(instance, None);
        quote!(#owner::__definition())
    });
    let build = pick_method("__build", None, &|graph| {
        let types = graph.constants().filter(|it| it.value.is_none()).map(|it| &it.ty);
        quote!(fn(&mut __g::Builder<'_>, #(#types),*) -> ::gpu_graph::Result<__g::Part>)
    });
    let start = pick_method("__start", Some(&any), &|graph| {
        let (this, output) = (names::graph(graph, Some(&any)), names::output(graph, &any));
        let parameters = api::parameters(graph);
        quote!(fn(&#this, bool, #parameters) -> ::gpu_graph::Result<::gpu_graph::Run<#output>>)
    });
    let (this, output) = (names::graph(graph, Some(&any)), names::output(graph, &any));
    let open = graph.constants().filter(|constant| constant.value.is_none());
    let (constants, types): (Vec<_>, Vec<_>) = open.map(|it| (&it.name, &it.ty)).unzip();
    let (parameters, arguments) =
        (api::parameters(graph), graph.parameters.iter().map(|parameter| &parameter.name));
    quote! {
        impl<#generics #any: ::gpu_graph::Profiling> #this {
            fn __any_definition() -> &'static __g::Definition {
                #definition
            }

            fn __any_build(#builder: &mut __g::Builder<'_>, #(#constants: #types),*) -> ::gpu_graph::Result<__g::Part> {
                #build
                #method(#builder, #(#constants),*)
            }

            fn __any_start(&self, #is_awaited: bool, #parameters) -> ::gpu_graph::Result<::gpu_graph::Run<#output>> {
                #start
                #method(self, #is_awaited, #(#arguments),*)
            }
        }
    }
}
