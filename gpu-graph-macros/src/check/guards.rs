//! Finds the branches that the constants alone can rule out.
//!
//! `new` evaluates a copy of each such test. So a test must give the same there as in every launch,
//! have no effect, and be unable to panic, since a launch might never have reached it.

use std::collections::HashSet;

use syn::{BinOp, Expr, ExprLit, Ident, Item, Lit, Pat, Path, Stmt, UnOp};

use super::constants::needed_by;
use crate::model::Guard;
use crate::syntax::{Branch, Graph, List, Rust, Stage, Statement, Work};
use crate::tokens::{as_literal, bare, bindings, is_capitalised, mentions, name_of};

const HARMLESS_METHODS: [&str; 7] =
    ["is_some", "is_none", "unwrap_or", "is_power_of_two", "is_multiple_of", "min", "max"];

pub struct Guards<'a> {
    graph: &'a Graph,
    /// The names that may mean something else in the body than in `new`.
    local: HashSet<String>,
    /// Whether the body has a `use` or another item, which may hide any name from outside.
    has_items: bool,
}

impl<'a> Guards<'a> {
    pub fn new(graph: &'a Graph) -> Self {
        let parameters = graph.parameters.iter().map(|parameter| &parameter.name);
        let results = graph.results.iter().map(|result| &result.name);
        let local = parameters.chain(results).map(name_of).collect();
        let mut guards = Self { graph, local, has_items: false };
        guards.note_names(&graph.body);
        guards
    }

    fn note_names(&mut self, statements: &[Statement]) {
        for statement in statements {
            match statement {
                Statement::Scratch(name, ..) | Statement::List(List { name, .. }) => {
                    self.local.insert(name_of(name));
                }
                Statement::Rust(rust) => self.note_rust(rust),
                Statement::Stage(Stage {
                    work: Work::Host { target: Some(target), .. }, ..
                }) => {
                    self.note_bindings(&target.binds);
                }
                Statement::Control(branches) => branches.iter().for_each(|branch| {
                    self.note_bindings(&branch.binds);
                    self.note_names(&branch.body);
                }),
                _ => {}
            }
        }
    }

    fn note_rust(&mut self, rust: &Rust) {
        self.note_bindings(&rust.binds);
        match syn::parse2(rust.tokens.clone()) {
            Ok(Stmt::Item(item)) => {
                self.has_items = true;
                if matches!(item, Item::Static(_) | Item::Use(_)) {
                    self.local.extend(mentions(item));
                }
            }
            // It may declare what it is passed. One that names a constant is far likelier to use it.
            Ok(Stmt::Macro(call)) => {
                let is_other = |name: &String| needed_by(self.graph, [name.clone()]).is_empty();
                self.local.extend(mentions(call.mac.tokens).filter(is_other));
            }
            _ => {}
        }
    }

    /// Any name in a pattern may be a new variable, even a capital one. So may that of a constant of
    /// `new`, which is a variable itself, but not that of any other constant.
    fn note_bindings<'p>(&mut self, patterns: impl IntoIterator<Item = &'p Pat>) {
        let may_be_bound = |name: &String| {
            let constants = needed_by(self.graph, [name.clone()]);
            name != "None"
                && (constants.is_empty() || constants.iter().any(|it| it.value.is_none()))
        };
        self.local.extend(patterns.into_iter().flat_map(mentions).filter(may_be_bound));
    }

    /// For each branch of an `if` or arm of a `match`, what must hold for it to run.
    pub fn of(&self, branches: &'a [Branch]) -> Vec<Guard<'a>> {
        let mut unless = Vec::new();
        let each = branches.iter().map(|branch| {
            let needs = self.constant_tests(branch.tests.iter().flatten());
            let guard = Guard { needs: needs.clone(), unless: unless.clone() };
            let is_whole = branch.tests.as_ref().is_some_and(|all| all.len() == needs.len());
            unless.extend(is_whole.then_some(needs));
            guard
        });
        each.collect()
    }

    /// Those of a condition's tests that `new` can evaluate.
    fn constant_tests(&self, tests: impl Iterator<Item = &'a Expr>) -> Vec<&'a Expr> {
        let mut bound = Vec::new();
        let constant = tests.filter(|test| {
            let Expr::Let(test) = bare(test) else { return self.is_constant(test, &bound) };
            let names: Vec<_> = bindings(&test.pat).into_iter().map(|(name, _)| name).collect();
            let is_constant = !self.has_items && self.is_constant(&test.expr, &bound);
            bound.retain(|name| !names.contains(name));
            bound.extend(names.into_iter().filter(|_| is_constant));
            is_constant
        });
        constant.collect()
    }

    /// `bound` has the variables that earlier tests have taken out of constants.
    fn is_constant(&self, expr: &Expr, bound: &[&Ident]) -> bool {
        let is_constant = |expr: &Expr| self.is_constant(expr, bound);
        match bare(expr) {
            other if as_literal(other).is_some() => true,
            Expr::Path(name) => self.is_constant_name(&name.path, bound),
            Expr::Cast(cast) => is_constant(&cast.expr),
            Expr::Tuple(tuple) => tuple.elems.iter().all(is_constant),
            Expr::Unary(unary) => matches!(unary.op, UnOp::Not(_)) && is_constant(&unary.expr),
            Expr::Binary(binary) => {
                cannot_panic(binary.op, &binary.right)
                    && is_constant(&binary.left)
                    && is_constant(&binary.right)
            }
            Expr::MethodCall(call) => {
                HARMLESS_METHODS.iter().any(|name| call.method == name)
                    && is_constant(&call.receiver)
                    && call.args.iter().all(is_constant)
            }
            Expr::Call(call) => {
                let Expr::Path(callee) = bare(&call.func) else { return false };
                let last = callee.path.segments.last();
                last.is_some_and(|last| last.ident == "Some" || last.ident == "size_of")
                    && !self.has_items
                    && call.args.iter().all(is_constant)
            }
            Expr::Macro(call) => call.mac.path.is_ident("cfg"),
            _ => false,
        }
    }

    /// A constant of the graph, or one from outside it.
    fn is_constant_name(&self, path: &Path, bound: &[&Ident]) -> bool {
        match path.get_ident() {
            Some(name) if bound.contains(&name) => true,
            Some(name) if self.local.contains(&name_of(name)) => false,
            Some(name) if self.graph.constants().any(|constant| constant.name == *name) => true,
            Some(name) => !self.has_items && is_capitalised(name),
            None => !self.has_items,
        }
    }
}

/// With a literal on its right, a shift that overflows is a compile error.
fn cannot_panic(operator: BinOp, right: &Expr) -> bool {
    use BinOp::{And, BitAnd, BitOr, BitXor, Div, Eq, Ge, Gt, Le, Lt, Ne, Or, Rem, Shl, Shr};
    match operator {
        Eq(_) | Ne(_) | Lt(_) | Le(_) | Gt(_) | Ge(_) => true,
        And(_) | Or(_) | BitAnd(_) | BitOr(_) | BitXor(_) => true,
        Div(_) | Rem(_) | Shl(_) | Shr(_) => {
            matches!(bare(right), Expr::Lit(ExprLit { lit: Lit::Int(number), .. }) if number.base10_digits() != "0")
        }
        _ => false,
    }
}
