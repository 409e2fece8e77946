//! Questions about the user's tokens.

use gpu_graph_core::opencl_c::{Number, Scalar};
use proc_macro2::{Delimiter, TokenStream, TokenTree};
use quote::ToTokens;
use syn::ext::IdentExt;
use syn::{BinOp, Expr, GenericArgument, Ident, Lit, Pat, Path, PathArguments, Type, UnOp};

/// Without the `r#` of a raw identifier.
pub fn name_of(ident: &Ident) -> String {
    ident.unraw().to_string()
}

/// As types and constants are.
pub fn is_capitalised(name: &Ident) -> bool {
    name_of(name).starts_with(char::is_uppercase)
}

pub fn text_of(tokens: impl ToTokens) -> String {
    let text = tokens.to_token_stream().to_string();
    let words = text.split_whitespace().fold(String::new(), |text, word| {
        let is_joined = text.is_empty() || (word.starts_with('[') && ends_with_operand(&text));
        text + if is_joined { "" } else { " " } + word
    });
    words.replace(" .. ", "..").replace(" ..= ", "..=")
}

fn ends_with_operand(text: &str) -> bool {
    let last = text.rsplit(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    let is_in_string = text.matches('"').count() % 2 == 1;
    !is_in_string && (text.ends_with([')', ']']) || syn::parse_str::<Ident>(last).is_ok())
}

/// Looks through parentheses, and through the invisible ones of `macro_rules!`.
pub fn bare(mut expr: &Expr) -> &Expr {
    loop {
        match expr {
            Expr::Group(group) => expr = &group.expr,
            Expr::Paren(paren) => expr = &paren.expr,
            _ => return expr,
        }
    }
}

pub fn bare_type(mut ty: &Type) -> &Type {
    while let Type::Group(group) = ty {
        ty = &group.elem;
    }
    ty
}

pub fn as_name(expr: &Expr) -> Option<&Ident> {
    match bare(expr) {
        Expr::Path(path) if path.qself.is_none() => path.path.get_ident(),
        _ => None,
    }
}

/// `x`, `&x` or `&mut x`, as the name and whether a borrow is mutable.
pub fn as_borrowed_name(expr: &Expr) -> Option<(&Ident, Option<bool>)> {
    match bare(expr) {
        Expr::Reference(borrow) => {
            Some((as_name(&borrow.expr)?, Some(borrow.mutability.is_some())))
        }
        other => Some((as_name(other)?, None)),
    }
}

/// A literal, perhaps negated.
pub fn as_literal(expr: &Expr) -> Option<&Lit> {
    match bare(expr) {
        Expr::Lit(literal) => Some(&literal.lit),
        Expr::Unary(unary) if matches!(unary.op, UnOp::Neg(_)) => as_literal(&unary.expr),
        _ => None,
    }
}

/// Such as `+=`.
pub fn assigns(operator: BinOp) -> bool {
    let text = operator.to_token_stream().to_string();
    text.ends_with('=') && !matches!(&*text, "==" | "!=" | "<=" | ">=")
}

/// Whether evaluating it once is as good as evaluating it twice.
pub fn is_pure(expr: &Expr) -> bool {
    const METHODS: [&str; 13] = [
        "len",
        "is_empty",
        "is_some",
        "is_none",
        "width",
        "height",
        "depth",
        "min",
        "max",
        "pow",
        "div_ceil",
        "next_multiple_of",
        "next_power_of_two",
    ];
    match bare(expr) {
        Expr::Lit(_) | Expr::Path(_) => true,
        // An assignment is no number, so it cannot be part of one.
        Expr::Binary(binary) => is_pure(&binary.left) && is_pure(&binary.right),
        Expr::Cast(cast) => is_pure(&cast.expr),
        Expr::Field(field) => is_pure(&field.base),
        Expr::Index(entry) => is_pure(&entry.expr) && is_pure(&entry.index),
        Expr::Unary(unary) => is_pure(&unary.expr),
        Expr::MethodCall(call) => {
            METHODS.iter().any(|name| call.method == name)
                && is_pure(&call.receiver)
                && call.args.iter().all(is_pure)
        }
        _ => false,
    }
}

/// The name of a primitive type.
pub fn primitive(ty: &Type) -> Option<String> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let name = path.path.get_ident()?.to_string();
    (is_integer(&name) || matches!(name.as_str(), "f32" | "f64" | "bool")).then_some(name)
}

/// A path's last name, with its first type argument.
pub fn last_segment(ty: &Type) -> Option<(String, Option<&Type>)> {
    let Type::Path(path) = bare_type(ty) else { return None };
    let last = path.path.segments.last()?;
    let argument = match &last.arguments {
        PathArguments::AngleBracketed(arguments) => match arguments.args.first() {
            Some(GenericArgument::Type(element)) => Some(element),
            _ => None,
        },
        _ => None,
    };
    Some((last.ident.to_string(), argument))
}

pub fn is_integer(name: &str) -> bool {
    matches!(name.strip_prefix(['u', 'i']), Some("8" | "16" | "32" | "64" | "128" | "size"))
}

pub fn scalar_of(ty: &Type) -> Option<Scalar> {
    let name = primitive(ty)?;
    Scalar::all().find(|scalar| scalar.rust_name() == name)
}

/// OpenCL's type for a path that ends with the name of a Rust number, `f16` or a vector.
pub fn number_named(path: &Path) -> Option<Number> {
    let name = path.segments.last().filter(|last| last.arguments.is_none())?.ident.to_string();
    let scalar = Scalar::all().find(|scalar| scalar.rust_name() == name);
    scalar
        .map(|scalar| Number { scalar, lanes: 1 })
        .or_else(|| Number::named(&name.to_lowercase()).filter(|&number| rust_name(number) == name))
}

/// As in `f32` and `Float4`.
pub fn rust_name(number: Number) -> String {
    let name = number.to_string();
    match number.lanes {
        1 => number.scalar.rust_name().into(),
        _ => name[..1].to_uppercase() + &name[1..],
    }
}

pub fn leaves(tokens: TokenStream) -> impl Iterator<Item = TokenTree> {
    let mut open = vec![tokens.into_iter()];
    std::iter::from_fn(move || {
        loop {
            match open.last_mut()?.next() {
                Some(TokenTree::Group(group)) => open.push(group.stream().into_iter()),
                Some(leaf) => return Some(leaf),
                None => _ = open.pop(),
            }
        }
    })
}

/// Every name that the tokens may use, those inside format strings too.
pub fn mentions(tokens: impl ToTokens) -> impl Iterator<Item = String> {
    leaves(tokens.to_token_stream()).flat_map(|leaf| match leaf {
        TokenTree::Ident(ident) => vec![name_of(&ident)],
        TokenTree::Literal(literal) if literal.to_string().contains('{') => literal
            .to_string()
            .split(|c: char| !c.is_alphanumeric() && c != '_')
            .map(Into::into)
            .collect(),
        _ => Vec::new(),
    })
}

/// The names among the tokens that are no field, method or later part of a path.
pub fn variables(tokens: impl ToTokens) -> impl Iterator<Item = Ident> {
    let mut before = [None; 2];
    leaves(tokens.to_token_stream()).filter_map(move |leaf| {
        let is_member = matches!(before, [Some(':'), Some(':')] | [None | Some('?'), Some('.')]);
        let punct = if let TokenTree::Punct(punct) = &leaf { Some(punct.as_char()) } else { None };
        before = [before[1], punct];
        if let (TokenTree::Ident(name), false) = (leaf, is_member) { Some(name) } else { None }
    })
}

/// The names, at any depth, that these two brackets follow. Methods, paths and functions that are
/// being defined do not count.
pub fn names_before(tokens: TokenStream, brackets: [Delimiter; 2]) -> Vec<Ident> {
    let (tokens, mut names): (Vec<_>, _) = (tokens.into_iter().collect(), Vec::new());
    for (at, token) in tokens.iter().enumerate() {
        match (token, &tokens[at + 1..]) {
            (TokenTree::Group(group), _) => names.extend(names_before(group.stream(), brackets)),
            (TokenTree::Ident(name), [TokenTree::Group(first), TokenTree::Group(second), ..])
                if [first.delimiter(), second.delimiter()] == brackets =>
            {
                let before = tokens[..at].last().map(ToString::to_string);
                names.extend(
                    (!matches!(before.as_deref(), Some("." | ":" | "fn"))).then(|| name.clone()),
                );
            }
            _ => {}
        }
    }
    names
}

/// Equal only for tokens that mean the same. Equal text is not enough, since `macro_rules!` can
/// give one name two meanings, and only a span's `Debug` form shows which it has.
pub fn identity(tokens: impl ToTokens) -> String {
    let contexts = leaves(tokens.to_token_stream()).filter_map(|leaf| match leaf {
        TokenTree::Ident(ident) => {
            format!("{:?}", ident.span()).split(' ').next().map(String::from)
        }
        _ => None,
    });
    contexts.fold(tokens.to_token_stream().to_string(), |identity, context| identity + &context)
}

/// Those of the `let`s in a condition.
pub fn patterns_of(condition: &Expr) -> Vec<&Pat> {
    match bare(condition) {
        Expr::Let(test) => vec![&test.pat],
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            [patterns_of(&both.left), patterns_of(&both.right)].concat()
        }
        _ => Vec::new(),
    }
}

/// The variables that a pattern binds, each with its type if the pattern gives one.
pub fn bindings(pattern: &Pat) -> Vec<(&Ident, Option<&Type>)> {
    fn all<'a>(patterns: impl IntoIterator<Item = &'a Pat>) -> Vec<(&'a Ident, Option<&'a Type>)> {
        patterns.into_iter().flat_map(bindings).collect()
    }
    match pattern {
        Pat::Ident(name) if is_capitalised(&name.ident) => Vec::new(),
        Pat::Ident(name) => {
            let inner = name.subpat.iter().flat_map(|(_, inner)| bindings(inner));
            inner.chain([(&name.ident, None)]).collect()
        }
        Pat::Type(typed) => match &*typed.pat {
            Pat::Ident(name) => vec![(&name.ident, Some(&*typed.ty))],
            other => bindings(other),
        },
        Pat::Guard(guarded) => bindings(&guarded.pat),
        Pat::Or(or) => all(or.cases.first()),
        Pat::Paren(paren) => bindings(&paren.pat),
        Pat::Reference(reference) => bindings(&reference.pat),
        Pat::Slice(slice) => all(&slice.elems),
        Pat::Struct(record) => all(record.fields.iter().map(|field| &*field.pat)),
        Pat::Tuple(tuple) => all(&tuple.elems),
        Pat::TupleStruct(tuple) => all(&tuple.elems),
        _ => Vec::new(),
    }
}
