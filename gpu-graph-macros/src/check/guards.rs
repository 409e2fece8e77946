//! Finds the branches that the constants alone can rule out.
//!
//! `new` evaluates a copy of each such test. So a test must give the same there as in every launch,
//! have no effect, and be unable to panic, since a launch might never have reached it.

use std::collections::HashSet;

use syn::{BinOp, Expr, ExprLit, Ident, Item, Lit, Pat, Path, Stmt, UnOp};

use super::constants::needed_by;
use crate::model::Guard;
use crate::syntax::{Branch, Graph, List, Rust, Stage, StageKind, Statement};
use crate::tokens::{as_literal, bare, bindings, is_capitalised, mentions, name_of, variables};

const HARMLESS_METHODS: [&str; 7] =
    ["is_some", "is_none", "unwrap_or", "is_power_of_two", "is_multiple_of", "min", "max"];

/// What a constant expression is made of.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Made {
    /// Of literals and the graph's constants, which are all numbers.
    Inside,
    /// Of other names too. One may be a `static`, whose methods can do anything.
    Outside,
}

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
                    work: StageKind::Host { target: Some(target), .. },
                    ..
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
            let Expr::Let(test) = bare(test) else { return self.constant(test, &bound).is_some() };
            let names: Vec<_> = bindings(&test.pat).into_iter().map(|(name, _)| name).collect();
            // Without a named value, its type might come from the branch, which `new` does not have.
            let has_type = variables(&test.expr).any(|name| name != "None" && name != "Some");
            let made = self.constant(&test.expr, &bound).filter(|_| has_type && !self.has_items);
            bound.retain(|(name, _)| !names.contains(name));
            bound.extend(names.into_iter().filter_map(|name| Some((name, made?))));
            made.is_some()
        });
        constant.collect()
    }

    /// Is `None` unless `new` can evaluate it. `bound` has the variables that earlier tests have
    /// taken out of constants.
    fn constant(&self, expr: &Expr, bound: &[(&Ident, Made)]) -> Option<Made> {
        let all = |parts: Vec<&Expr>| {
            let most = |most: Made, part| Some(most.max(self.constant(part, bound)?));
            parts.into_iter().try_fold(Made::Inside, most)
        };
        match bare(expr) {
            other if as_literal(other).is_some() => Some(Made::Inside),
            Expr::Path(name) => self.constant_name(&name.path, bound),
            Expr::Cast(cast)
                if !self.has_items && mentions(&cast.ty).all(|it| !self.local.contains(&it)) =>
            {
                self.constant(&cast.expr, bound)
            }
            Expr::Tuple(tuple) => all(tuple.elems.iter().collect()),
            Expr::Unary(unary) if matches!(unary.op, UnOp::Not(_)) => {
                self.constant(&unary.expr, bound)
            }
            Expr::Binary(binary) if cannot_panic(binary.op, &binary.right) => {
                all(vec![&binary.left, &binary.right])
            }
            Expr::MethodCall(call)
                if HARMLESS_METHODS.iter().any(|name| call.method == name)
                    && self.constant(&call.receiver, bound) == Some(Made::Inside) =>
            {
                all(call.args.iter().collect())
            }
            Expr::Call(call) if !self.has_items => {
                let Expr::Path(callee) = bare(&call.func) else { return None };
                let last = &callee.path.segments.last()?.ident;
                all(call.args.iter().collect()).filter(|_| last == "Some" || last == "size_of")
            }
            Expr::Macro(call) if call.mac.path.is_ident("cfg") => Some(Made::Inside),
            _ => None,
        }
    }

    fn constant_name(&self, path: &Path, bound: &[(&Ident, Made)]) -> Option<Made> {
        match path.get_ident() {
            Some(name) if let Some(&(_, made)) = bound.iter().find(|it| it.0 == name) => Some(made),
            Some(name) if self.local.contains(&name_of(name)) => None,
            Some(name) if self.graph.constants().any(|it| it.name == *name) => Some(Made::Inside),
            Some(name) if !is_capitalised(name) => None,
            _ => (!self.has_items).then_some(Made::Outside),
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
