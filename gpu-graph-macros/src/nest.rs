//! The `Vec`s, arrays and `Option`s around the buffers of a field or a parameter, and their mirror.
//!
//! These are taken off by their names. No trait could: a `Vec` of values is a value too.

use proc_macro2::TokenStream;
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Expr, Type};

use crate::tokens::{bare_type, last_segment, primitive, text_of};

pub enum Nest<'a> {
    List(Box<Self>),
    Array(Box<Self>, &'a Expr),
    Boxed(Box<Self>),
    Option(Box<Self>),
    Leaf(&'a Type),
}

impl<'a> Nest<'a> {
    /// Numbers stay in the types that they have, so that a `Vec<u32>` is still one.
    pub fn of(ty: &'a Type) -> Self {
        let nest = match (bare_type(ty), last_segment(ty)) {
            (Type::Slice(slice), _) => Self::List(Self::of(&slice.elem).into()),
            (Type::Array(array), _) => Self::Array(Self::of(&array.elem).into(), &array.len),
            (_, Some((name, Some(inner)))) => match &*name {
                "Vec" => Self::List(Self::of(inner).into()),
                "Option" => Self::Option(Self::of(inner).into()),
                "Box" if text_of(inner) != "str" => Self::Boxed(Self::of(inner).into()),
                _ => Self::Leaf(ty),
            },
            _ => Self::Leaf(ty),
        };
        if primitive(nest.leaf()).is_some() { Self::Leaf(ty) } else { nest }
    }

    pub fn leaf(&self) -> &'a Type {
        match self {
            Self::List(inner)
            | Self::Array(inner, _)
            | Self::Boxed(inner)
            | Self::Option(inner) => inner.leaf(),
            Self::Leaf(ty) => ty,
        }
    }

    /// What a parameter of this type refers to in a body. Any list of the same entries will do.
    pub fn borrowed_type(&self) -> TokenStream {
        let (Self::List(inner) | Self::Array(inner, _)) = self else { return self.mirror_type() };
        let inner = inner.mirror_type();
        quote!(::gpu_graph::__private::List<#inner>)
    }

    pub fn mirror_type(&self) -> TokenStream {
        match self {
            Self::Boxed(inner) => inner.mirror_type(),
            Self::Array(inner, len) => {
                let inner = inner.mirror_type();
                quote!([#inner; #len])
            }
            Self::List(_) => {
                let list = self.borrowed_type();
                quote!(::std::boxed::Box<#list>)
            }
            Self::Option(inner) => {
                let inner = inner.mirror_type();
                quote!(::core::option::Option<#inner>)
            }
            Self::Leaf(ty) => {
                quote_spanned!(ty.span()=> <#ty as ::gpu_graph::__private::Field>::Mirror)
            }
        }
    }

    /// A `Result` with the mirror of what the reference `it` points to, made through `claims`. `leaf`
    /// is that for a leaf.
    pub fn mirror(&self, [claims, it]: &[syn::Ident; 2], leaf: &TokenStream) -> TokenStream {
        let (method, inner) = match self {
            Self::List(inner) => (quote!(list), inner),
            Self::Array(inner, _) => (quote!(array), inner),
            Self::Boxed(inner) => (quote!(boxed), inner),
            Self::Option(inner) => (quote!(option), inner),
            Self::Leaf(_) => return leaf.clone(),
        };
        let inner = inner.mirror(&[claims.clone(), it.clone()], leaf);
        quote!(#claims.#method(#it, |#claims, #it| #inner))
    }
}
