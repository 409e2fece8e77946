//! The code that picks a buffer for a stage, and that lends one to a subgraph.

use proc_macro2::{Span, TokenStream};
use quote::{quote, quote_spanned};
use syn::spanned::Spanned;
use syn::visit::{self, Visit};
use syn::{Expr, Ident};

use super::arithmetic::Arithmetic;
use super::{content, local, pointing_at, type_checks};
use crate::model::{Demand, Model, Pick, Source};
use crate::tokens::{as_name, bare, identity, is_pure};

/// A `Picked`.
pub fn picked(pick: &Pick, arithmetic: &mut Arithmetic) -> TokenStream {
    picked_from(&pick.source, &pick.demands, false, arithmetic)
}

fn picked_from(
    source: &Source,
    demands: &[(Demand, Span)],
    is_cast: bool,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let mut inner = |source, is_cast| picked_from(source, demands, is_cast, arithmetic);
    match source {
        Source::Null => quote!(__g::Picked::NULL),
        Source::Named(buffer) => quote!(__g::Picked::named(#buffer)),
        Source::Some(source) => inner(source, is_cast),
        Source::Cast(source) => inner(source, true),
        Source::View { whole, start, end } => {
            view(&inner(whole, is_cast), *start, *end, arithmetic)
        }
        Source::Choice(condition, arms) => {
            let [a, b] = arms.each_ref().map(|arm| inner(arm, is_cast));
            choice(condition, &a, &b, arithmetic)
        }
        Source::Member { .. } => with_member(source, arithmetic, |member| {
            let checks = demands.iter().filter_map(|&(demand, span)| {
                let (span, mut member) = (pointing_at(span), member.clone());
                member.set_span(member.span().located_at(span));
                Some(match demand {
                    Demand::Buffer => quote_spanned!(span=> __g::expect_buffer(#member);),
                    Demand::Image => quote_spanned!(span=> __g::expect_image(#member);),
                    Demand::Element(_) if is_cast => return None,
                    Demand::Element(expectation) => {
                        let expectation = type_checks::trait_name(expectation, span);
                        quote_spanned!(span=> #expectation::check(__g::Holds::of(#member).lane(), __g::Holds::of(#member));)
                    }
                })
            });
            quote!(#(#checks)* __g::Picked::member(#member, __g::Holds::of(#member).scalar()))
        }),
    }
}

/// A `Holds` of a pick's element. It evaluates nothing.
pub fn holds(pick: &Pick, model: &Model, arithmetic: &mut Arithmetic) -> TokenStream {
    let holds = holds_in(&pick.source, model, arithmetic);
    quote!(if false { #holds } else { __g::Holds::ANY })
}

fn holds_in(source: &Source, model: &Model, arithmetic: &mut Arithmetic) -> TokenStream {
    match source {
        Source::Null => quote!(__g::Holds::ANY),
        Source::Named(buffer) => {
            let element = model.buffers[*buffer].array.map(|array| &array.element);
            quote!(__g::Holds::<#element>::ANY)
        }
        Source::Some(whole) | Source::Cast(whole) | Source::View { whole, .. } => {
            holds_in(whole, model, arithmetic)
        }
        Source::Choice(condition, arms) => {
            let [a, b] = arms.each_ref().map(|arm| holds_in(arm, model, arithmetic));
            choice(condition, &a, &b, arithmetic)
        }
        Source::Member { .. } => {
            with_member(source, arithmetic, |member| quote!(__g::Holds::of(#member)))
        }
    }
}

/// What a subgraph's `__call` takes.
pub fn lent(
    source: &Source,
    writes: bool,
    model: &Model,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let mut inner = |source| lent(source, writes, model, arithmetic);
    let (frame, method) = (local("frame"), if writes { quote!(writes) } else { quote!(reads) });
    match source {
        Source::Null => quote!(::core::option::Option::None),
        Source::Named(buffer) => {
            let content = model.buffers[*buffer].array.map(content);
            quote!(#frame.#method::<#content>(#buffer))
        }
        Source::Some(source) => {
            let source = inner(source);
            quote!(::core::option::Option::Some(#source))
        }
        Source::Cast(source) => {
            let source = inner(source);
            quote!((#source).cast()?)
        }
        Source::View { whole, start, end } => view(&inner(whole), *start, *end, arithmetic),
        Source::Choice(condition, arms) => {
            let [a, b] = arms.each_ref().map(inner);
            choice(condition, &a, &b, arithmetic)
        }
        Source::Member { path, .. } => {
            let (place, may_fail) = (checked(path, arithmetic), writes.then(|| quote!(?)));
            quote_spanned!(pointing_at(path.span())=> __g::Lend::#method(&#place)#may_fail)
        }
    }
}

fn view(
    whole: &TokenStream,
    start: Option<&Expr>,
    end: Option<&Expr>,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let start = start.map_or(quote!(0usize), |start| arithmetic.integer(start));
    let end = end.map(|end| arithmetic.integer(end));
    let end = end.map_or(quote!(__g::None::<usize>), |end| quote!(__g::Some(#end)));
    quote!((#whole).view(#start, #end)?)
}

fn choice(
    condition: &Expr,
    a: &TokenStream,
    b: &TokenStream,
    arithmetic: &mut Arithmetic,
) -> TokenStream {
    let has_pattern = !crate::tokens::patterns_of(condition).is_empty();
    let condition = if has_pattern { quote!(#condition) } else { arithmetic.condition(condition) };
    quote!(if #condition { #a } else { #b })
}

/// A block that ends with what `rest` makes of a variable with an `Option<&Member<_>>`.
fn with_member(
    source: &Source,
    arithmetic: &mut Arithmetic,
    rest: impl FnOnce(&Ident) -> TokenStream,
) -> TokenStream {
    let Source::Member { path, is_field, .. } = *source else { unreachable!("it is a member") };
    let (place, span, mut member) =
        (checked(path, arithmetic), pointing_at(path.span()), local("member"));
    member.set_span(member.span().located_at(span));
    let find = if is_field {
        quote_spanned!(span=> __g::own_member)
    } else {
        quote_spanned!(span=> __g::AsMember::as_member)
    };
    let rest = rest(&member);
    // The first `let` keeps a temporary alive.
    quote_spanned!(span=> { let #member = &#place; let #member = #find(#member); #rest })
}

/// The same place, with an error for an index that is out of bounds.
fn checked(path: &Expr, arithmetic: &mut Arithmetic) -> TokenStream {
    match bare(path) {
        Expr::Field(field) => {
            let (base, member) = (checked(&field.base, arithmetic), &field.member);
            quote!(#base.#member)
        }
        Expr::Index(entry) if !matches!(bare(&entry.index), Expr::Range(_)) => {
            let (list, index) =
                (checked(&entry.expr, arithmetic), arithmetic.integer(&entry.index));
            quote_spanned!(pointing_at(entry.span())=> (*__g::entry(&#list, #index)?))
        }
        name @ Expr::Path(_) => quote!(#name),
        other => quote_spanned!(pointing_at(other.span())=> (#other)),
    }
}

/// Statements that check the indices into lists that a size or a value is certain to evaluate.
pub fn index_checks(expr: &Expr, model: &Model, arithmetic: &mut Arithmetic) -> TokenStream {
    let mut finder = IndexFinder { model, found: Vec::new() };
    // Another part of it might change an index after its check.
    if is_pure(expr) {
        finder.visit_expr(expr);
    }
    let checks = finder.found.into_iter().map(|entry| {
        let (list, index) = (&entry.expr, arithmetic.any(&entry.index));
        quote!(__g::Indexed(&#list).check(#index)?;)
    });
    checks.collect()
}

struct IndexFinder<'m, 'e> {
    model: &'m Model<'m>,
    /// Each after those inside it.
    found: Vec<&'e syn::ExprIndex>,
}

impl<'e> Visit<'e> for IndexFinder<'_, 'e> {
    fn visit_expr_binary(&mut self, binary: &'e syn::ExprBinary) {
        self.visit_expr(&binary.left);
        if !matches!(binary.op, syn::BinOp::And(_) | syn::BinOp::Or(_)) {
            self.visit_expr(&binary.right);
        }
    }

    fn visit_expr_index(&mut self, entry: &'e syn::ExprIndex) {
        visit::visit_expr_index(self, entry);
        let mut root = bare(&entry.expr);
        while let Expr::Field(syn::ExprField { base, .. })
        | Expr::Index(syn::ExprIndex { expr: base, .. }) = root
        {
            root = bare(base);
        }
        let reaches =
            as_name(root).is_some_and(|name| self.model.group_names.contains(&identity(name)));
        self.found.extend(reaches.then_some(entry));
    }
}
