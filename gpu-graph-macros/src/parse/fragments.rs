//! Keeps the grouping of `macro_rules!` fragments.
//!
//! A fragment such as `$e` arrives in invisible brackets, which rustc ignores in the output of a
//! procedural macro: `$e * 2` would become `3 + 1 * 2`. So they are made real wherever a neighbour
//! could tear the fragment apart. Elsewhere they stay, since a fragment may as well be a type, a
//! statement or the argument of `stringify!`.

use proc_macro2::{Delimiter, Group, Span, TokenStream, TokenTree};
use syn::{Expr, Type};

use crate::tokens::bare_type;

pub fn keep_grouping(tokens: TokenStream) -> TokenStream {
    regroup(tokens.clone()).unwrap_or(tokens)
}

/// `None` if nothing changes, because a group that is rebuilt loses the spans of its brackets.
fn regroup(tokens: TokenStream) -> Option<TokenStream> {
    let (mut tokens, mut has_changed) = (Vec::from_iter(tokens), false);
    for at in 0..tokens.len() {
        let TokenTree::Group(group) = &tokens[at] else { continue };
        let place = Place { before: &tokens[..at], after: &tokens[at + 1..] };
        if place.follows("#") || place.follows("#!") {
            continue;
        }
        let regrouped = regroup(group.stream());
        let is_rebuilt = regrouped.is_some();
        let inside = regrouped.unwrap_or_else(|| group.stream());
        let is_fragment = group.delimiter() == Delimiter::None;
        let (delimiter, span) = match is_fragment.then(|| place.brackets_for(&inside)).flatten() {
            // As generated code, they are not linted as needless.
            Some(brackets) => (brackets, Span::call_site().located_at(group.span())),
            None if is_rebuilt => (group.delimiter(), group.span()),
            None => continue,
        };
        let mut group = Group::new(delimiter, inside);
        group.set_span(span);
        (tokens[at], has_changed) = (group.into(), true);
    }
    has_changed.then(|| tokens.into_iter().collect())
}

/// The tokens on either side of a fragment.
struct Place<'a> {
    before: &'a [TokenTree],
    after: &'a [TokenTree],
}

impl Place<'_> {
    fn brackets_for(&self, fragment: &TokenStream) -> Option<Delimiter> {
        let Ok(mut expr) = syn::parse2::<Expr>(fragment.clone()) else {
            let is_torn = is_sum_of_traits(fragment) && !self.follows("<") && !self.follows("for");
            return is_torn.then_some(Delimiter::Parenthesis);
        };
        while let Expr::Group(inner) = expr {
            expr = *inner.expr;
        }
        let is_torn = match expr {
            Expr::Binary(_) | Expr::Cast(_) if self.is_generic_argument() => {
                return Some(Delimiter::Brace);
            }
            Expr::Assign(_)
            | Expr::Binary(_)
            | Expr::Break(_)
            | Expr::Cast(_)
            | Expr::Closure(_)
            | Expr::Range(_)
            | Expr::Return(_) => self.follows_operator() || self.precedes_operator(),
            // At the start of a statement, these would end it.
            Expr::Const(_) | Expr::If(_) | Expr::Loop(_) | Expr::Match(_) | Expr::Unsafe(_) => {
                self.precedes_operator()
            }
            Expr::Block(_) => self.before.is_empty() && self.precedes_operator(),
            Expr::RawAddr(_) | Expr::Reference(_) | Expr::Unary(_) => self.precedes_suffix(),
            // A lone `-1` is read as one literal.
            Expr::Lit(_) => fragment.to_string().starts_with('-') && self.precedes_suffix(),
            // A call of it would be a method's.
            Expr::Field(_) => self.precedes_group(Delimiter::Parenthesis),
            _ => false,
        };
        // In the heading of an `if` or a loop, a struct's braces would start the body.
        let ends_heading = has_bare_struct(&expr) && !self.after.is_empty();
        (is_torn || ends_heading).then_some(Delimiter::Parenthesis)
    }

    fn follows(&self, text: &str) -> bool {
        match self.before.last() {
            Some(TokenTree::Ident(word)) => word == text,
            _ => starts_with(self.before.iter().rev(), text.chars().rev()),
        }
    }

    fn precedes(&self, text: &str) -> bool {
        match self.after.first() {
            Some(TokenTree::Ident(word)) => word == text,
            _ => starts_with(self.after.iter(), text.chars()),
        }
    }

    fn precedes_group(&self, delimiter: Delimiter) -> bool {
        matches!(self.after.first(), Some(TokenTree::Group(next)) if next.delimiter() == delimiter)
    }

    fn follows_operator(&self) -> bool {
        (self.before.last().is_some_and(is_operator) && !self.follows("=>")) || self.follows("mut")
    }

    fn precedes_operator(&self) -> bool {
        let is_infix = self.after.first().is_some_and(is_operator) && !self.precedes("=>");
        is_infix || self.precedes("as") || self.precedes_suffix()
    }

    /// Only these bind more tightly than a prefix such as `-`.
    fn precedes_suffix(&self) -> bool {
        (self.precedes(".") && !self.precedes(".."))
            || self.precedes("?")
            || self.precedes_group(Delimiter::Parenthesis)
            || self.precedes_group(Delimiter::Bracket)
    }

    fn is_generic_argument(&self) -> bool {
        let is_angle = |token: &TokenTree| matches!(symbol(token), Some('<' | '>'));
        let opening = self.before.iter().rposition(is_angle).map(|angle| &self.before[..=angle]);
        let is_in_turbofish =
            opening.is_some_and(|before| Place { before, ..*self }.follows("::<"));
        is_in_turbofish || (self.follows("<") && self.precedes(">"))
    }
}

fn symbol(token: &TokenTree) -> Option<char> {
    if let TokenTree::Punct(punct) = token { Some(punct.as_char()) } else { None }
}

fn starts_with<'a>(
    mut tokens: impl Iterator<Item = &'a TokenTree>,
    mut symbols: impl Iterator<Item = char>,
) -> bool {
    symbols.all(|wanted| tokens.next().and_then(symbol) == Some(wanted))
}

fn is_operator(token: &TokenTree) -> bool {
    symbol(token).is_some_and(|symbol| !",;:#'".contains(symbol))
}

/// Such as `dyn Fn() + Send`, which `&` would split.
fn is_sum_of_traits(fragment: &TokenStream) -> bool {
    let is_sum = |ty| matches!(bare_type(&ty), Type::TraitObject(sum) if sum.bounds.len() > 1);
    syn::parse2(fragment.clone()).is_ok_and(is_sum)
}

fn has_bare_struct(expr: &Expr) -> bool {
    match expr {
        Expr::Struct(_) => true,
        Expr::Binary(binary) => has_bare_struct(&binary.left) || has_bare_struct(&binary.right),
        Expr::Cast(cast) => has_bare_struct(&cast.expr),
        Expr::Field(field) => has_bare_struct(&field.base),
        Expr::Group(group) => has_bare_struct(&group.expr),
        Expr::Index(indexed) => has_bare_struct(&indexed.expr),
        Expr::MethodCall(call) => has_bare_struct(&call.receiver),
        Expr::Reference(borrow) => has_bare_struct(&borrow.expr),
        Expr::Unary(unary) => has_bare_struct(&unary.expr),
        _ => false,
    }
}
