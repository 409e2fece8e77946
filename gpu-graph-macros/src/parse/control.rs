//! Loops, branches and blocks, whose bodies may hold stages.

use proc_macro2::{TokenStream, TokenTree};
use quote::{ToTokens, quote};
use syn::parse::discouraged::Speculative;
use syn::parse::{ParseStream, Parser};
use syn::{Attribute, BinOp, Error, Expr, Label, Lifetime, Pat, Result, Token, braced, token};

use super::statement::{block, rust};
use crate::syntax::{Branch, Statement};
use crate::tokens::{bare, patterns_of};

pub fn starts(input: ParseStream) -> bool {
    let starts_loop =
        input.peek(Token![for]) || input.peek(Token![while]) || input.peek(Token![loop]);
    let starts_choice = input.peek(Token![if]) || input.peek(Token![match]);
    starts_loop || starts_choice || input.peek(Lifetime) || input.peek(token::Brace)
}

pub fn control(input: ParseStream, errors: &mut Vec<Error>) -> Result<Statement> {
    if !input.peek(Token![match]) {
        return branches(input, errors).map(Statement::Control);
    }
    let (attempt, mut own_errors) = (input.fork(), Vec::new());
    let parsed = arms(&attempt, &mut own_errors).map(Statement::Control);
    // Without stages it is any other Rust statement, and does not cut the plan in two.
    let plain = input.fork();
    if !parsed.as_ref().is_ok_and(needs_the_graph)
        && let Ok(rust) = rust(&plain)
    {
        input.advance_to(&plain);
        return Ok(Statement::Rust(rust));
    }
    errors.append(&mut own_errors);
    input.advance_to(&attempt);
    parsed
}

fn needs_the_graph(statement: &Statement) -> bool {
    match statement {
        Statement::Rust(_) | Statement::Const(_) => false,
        Statement::Control(branches) => {
            branches.iter().flat_map(|branch| &branch.body).any(needs_the_graph)
        }
        _ => true,
    }
}

fn branches(input: ParseStream, errors: &mut Vec<Error>) -> Result<Vec<Branch>> {
    let mut heading = input.parse::<Option<Label>>()?.to_token_stream();
    let mut branches = Vec::new();
    loop {
        let (is_if, mut binds) = (input.peek(Token![if]), Vec::new());
        let is_loop = !is_if && !input.peek(token::Brace);
        // An `else` has no test of its own.
        let mut tests = (!branches.is_empty()).then(Vec::new);
        if let Some(keyword) = input.parse::<Option<Token![for]>>()? {
            let pattern = Pat::parse_multi_with_leading_vert(input)?;
            let (within, items): (Token![in], _) = (input.parse()?, subject(input)?);
            heading.extend(quote!(#keyword #pattern #within #items));
            binds.push(pattern);
        } else if is_if || input.peek(Token![while]) {
            let (keyword, condition): (TokenTree, _) = (input.parse()?, subject(input)?);
            heading.extend(quote!(#keyword #condition));
            binds.extend(patterns_of(&condition).into_iter().cloned());
            tests = is_if.then(|| tests_of(&condition));
        } else if is_loop {
            input.parse::<Token![loop]>()?.to_tokens(&mut heading);
        }
        let inside;
        braced!(inside in input);
        branches.push(Branch { heading, binds, tests, is_loop, body: block(&inside, errors) });
        heading = TokenStream::new();
        if !(is_if && input.peek(Token![else])) {
            return Ok(branches);
        }
        input.parse::<Token![else]>()?.to_tokens(&mut heading);
        if !(input.peek(Token![if]) || input.peek(token::Brace)) {
            return Err(input.error("expected `if` or a block"));
        }
    }
}

/// A `match` is a block that holds nothing but one block for each arm.
fn arms(input: ParseStream, errors: &mut Vec<Error>) -> Result<Vec<Branch>> {
    let (keyword, value): (Token![match], _) = (input.parse()?, subject(input)?);
    let (inside, mut arms);
    braced!(inside in input);
    arms = Vec::new();
    while !inside.is_empty() {
        let attributes = inside.call(Attribute::parse_outer)?;
        let pattern = Pat::parse_multi_with_leading_vert(&inside)?;
        let mut tests = vec![syn::parse2(quote!(let #pattern = (#value)))?];
        let (mut heading, mut binds) = (quote!(#(#attributes)* #pattern), vec![pattern]);
        if let Some(keyword) = inside.parse::<Option<Token![if]>>()? {
            let guard: Expr = inside.parse()?;
            heading.extend(quote!(#keyword #guard));
            binds.extend(patterns_of(&guard).into_iter().cloned());
            tests.extend(tests_of(&guard));
        }
        inside.parse::<Token![=>]>()?.to_tokens(&mut heading);
        // `cfg` may take the arm away.
        let tests = attributes.is_empty().then_some(tests);
        arms.push(Branch { heading, binds, tests, is_loop: false, body: arm(&inside, errors)? });
        inside.parse::<Option<Token![,]>>()?;
    }
    let (heading, body) = (quote!(#keyword #value), vec![Statement::Control(arms)]);
    Ok(vec![Branch { heading, binds: Vec::new(), tests: None, is_loop: false, body }])
}

fn arm(input: ParseStream, errors: &mut Vec<Error>) -> Result<Vec<Statement>> {
    if starts(input) {
        return Ok(vec![control(input, errors)?]);
    }
    if input.peek(Token![unsafe]) && input.peek2(token::Brace) {
        return Ok(vec![Statement::Rust(rust(input)?)]);
    }
    // The expression that it starts with may have commas of its own.
    let (ahead, mut tokens) = (input.fork(), TokenStream::new());
    let end = if ahead.parse::<Expr>().is_ok() { ahead.cursor() } else { input.cursor() };
    while input.cursor() < end || !(input.is_empty() || input.peek(Token![,])) {
        tokens.extend([input.parse::<TokenTree>()?]);
    }
    if tokens.to_string() == "()" {
        return Ok(Vec::new());
    }
    (|input: ParseStream| Ok(block(input, errors))).parse2(tokens)
}

/// What a heading tests or goes through.
fn subject(input: ParseStream) -> Result<Expr> {
    let expr = Expr::parse_without_eager_brace(input)?;
    super::stage::refuse_read_back_in(quote!(#expr {})).map(|()| expr)
}

/// What stands between a condition's `&&`s.
fn tests_of(condition: &Expr) -> Vec<Expr> {
    match bare(condition) {
        Expr::Binary(both) if matches!(both.op, BinOp::And(_)) => {
            [tests_of(&both.left), tests_of(&both.right)].concat()
        }
        test => vec![test.clone()],
    }
}
