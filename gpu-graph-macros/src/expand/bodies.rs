//! What the tables say about a kernel's body, so that the runtime can fuse it.

use gpu_graph_core::fusion::{
    AccessType, Atom, Body, Declaration, Footprint, Formal, GroupUse, Guard, List, MemoryAccess,
    ParameterUse, Query, Sum, Support, Term, Text, WorkItemFunction,
};
use gpu_graph_core::opencl_c::{Number, Scalar};
use proc_macro2::TokenStream;
use quote::{format_ident, quote};

pub fn body(body: &Result<Body, &str>) -> TokenStream {
    match body {
        Err(obstacle) => quote!(::core::result::Result::Err(#obstacle)),
        Ok(body) => {
            let body = body.constant();
            // The block keeps these names from the rest of the graph's code.
            quote!(::core::result::Result::Ok({
                #[allow(unused_imports)]
                use __g::{Number, Scalar, fusion::*};
                static BODY: Body = #body;
                &BODY
            }))
        }
    }
}

trait Constant {
    /// An expression with the same value.
    fn constant(&self) -> TokenStream;
}

macro_rules! literals {
    ($($name:ident)*) => {$(
        impl Constant for $name {
            fn constant(&self) -> TokenStream {
                quote!(#self)
            }
        }
    )*};
}

macro_rules! plain_enums {
    ($($name:ident)*) => {$(
        impl Constant for $name {
            fn constant(&self) -> TokenStream {
                let variant = format_ident!("{}", format!("{self:?}"));
                quote!($name::#variant)
            }
        }
    )*};
}

/// Each variant holds one value, but for those after the `;`.
macro_rules! enums {
    ($($name:ident { $($variant:ident)* ; $($bare:ident)* })*) => {$(
        impl Constant for $name {
            fn constant(&self) -> TokenStream {
                match self {
                    $(Self::$variant(value) => {
                        let value = value.constant();
                        quote!($name::$variant(#value))
                    })*
                    $(Self::$bare => quote!($name::$bare),)*
                }
            }
        }
    )*};
}

macro_rules! structs {
    ($($name:ident { $($field:tt)* })*) => {$(
        impl Constant for $name {
            fn constant(&self) -> TokenStream {
                let fields = [$({
                    let value = self.$field.constant();
                    quote!($field: #value)
                }),*];
                quote!($name { #(#fields),* })
            }
        }
    )*};
}

literals!(bool u8 i64 usize);
plain_enums!(GroupUse Scalar WorkItemFunction);
enums! {
    Atom { Query Argument Constant Counter; }
    AccessType { Number Named; }
    ParameterUse { Traced Integer Other; Global }
}
structs! {
    MemoryAccess { offset unit bytes guards short_factors }
    Body { text formals locals queries asks_elsewhere group_use has_loops names_floats support }
    Declaration { before name after }
    Footprint { element accesses fits_register can_seal rereads }
    Formal { declaration role }
    Guard { lesser greater or_equal ends_loop }
    Number { scalar lanes }
    Query { 0 1 }
    Sum { 0 }
    Support { text names }
    Term { 0 1 }
}

impl Constant for Text {
    fn constant(&self) -> TokenStream {
        quote!(Text::Borrowed(#self))
    }
}

impl<T: Constant + Clone> Constant for List<T> {
    fn constant(&self) -> TokenStream {
        let items = self.iter().map(T::constant);
        quote!(List::Borrowed(&[#(#items),*]))
    }
}

impl<T: Constant> Constant for Option<T> {
    fn constant(&self) -> TokenStream {
        self.as_ref().map(T::constant).map_or(quote!(__g::None), |value| quote!(__g::Some(#value)))
    }
}
