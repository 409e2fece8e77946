//! What is known about a graph's constants at compile time.

use std::collections::HashSet;

use gpu_graph_core::opencl_c::Constant;
use syn::{Expr, ExprLit, Lit, Type};

use crate::syntax::{Const, Graph};
use crate::tokens::{as_name, bare, mentions, name_of, primitive};

/// The macros that the graph gives its programs.
#[derive(Default)]
pub struct Macros {
    pub all: Vec<Constant>,
    /// Those that `new` may leave undefined.
    pub optional: Vec<String>,
}

impl Macros {
    /// With the values that the macro can see.
    pub fn known(graph: &Graph) -> Self {
        Self::with(graph, |constant| constant.value.as_ref())
    }

    /// As if these constants were parameters of `new`.
    pub fn forgetting(graph: &Graph, forgotten: &[&Const]) -> Self {
        let is_kept = |constant: &Const| forgotten.iter().all(|it| it.name != constant.name);
        Self::with(graph, |constant| constant.value.as_ref().filter(|_| is_kept(constant)))
    }

    fn with(graph: &Graph, value_of: impl Fn(&Const) -> Option<&Expr>) -> Self {
        let mut macros = Self::default();
        for constant in graph.constants().filter(|constant| !constant.is_text()) {
            let (name, mut value) = (name_of(&constant.name), value_of(constant));
            if constant.optional_type().is_some() {
                match value.and_then(|value| known_option(graph, value)) {
                    Some(None) => continue,
                    Some(inner) => value = inner,
                    None => {
                        macros.optional.push(name.clone());
                        value = None;
                    }
                }
            }
            let ty = constant.optional_type().unwrap_or(&constant.ty);
            let is_integer = primitive(ty).is_some_and(|name| name.starts_with(['i', 'u']));
            let value = value.and_then(|value| spelling(graph, ty, value));
            macros.all.push(Constant { name, value, is_integer });
        }
        macros.all.extend(graph.chosen_types().map(|(name, ty)| Constant {
            name: name_of(name),
            value: Some(ty.number.to_string()),
            is_integer: false,
        }));
        macros
    }
}

/// It must be the runtime's `Constant::spell` to the letter, since `#if` and `##` see the suffix.
/// That depends on the type, so a constant whose type is an alias is unknown.
fn spelling(graph: &Graph, ty: &Type, value: &Expr) -> Option<String> {
    let value = known_integer(graph, value)?;
    let suffix = match primitive(ty)?.as_str() {
        "u64" => "UL",
        "i64" => "L",
        "u32" if value > i32::MAX.into() => "U",
        _ => "",
    };
    Some(format!("{value}{suffix}"))
}

pub fn known_integer(graph: &Graph, expr: &Expr) -> Option<i64> {
    match known_literal(graph, expr)? {
        Lit::Int(literal) if !literal.suffix().starts_with('f') => literal.base10_parse().ok(),
        _ => None,
    }
}

/// The literal that an expression is, or that it names through the graph's constants.
pub fn known_literal<'a>(graph: &'a Graph, expr: &'a Expr) -> Option<&'a Lit> {
    match resolve(graph, expr) {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        _ => None,
    }
}

/// The same for `None` and `Some(..)`.
fn known_option<'a>(graph: &'a Graph, expr: &'a Expr) -> Option<Option<&'a Expr>> {
    match resolve(graph, expr) {
        Expr::Call(call) if as_name(&call.func)? == "Some" => call.args.first().map(Some),
        other => (as_name(other)? == "None").then_some(None),
    }
}

fn resolve<'a>(graph: &'a Graph, expr: &'a Expr) -> &'a Expr {
    let value_of = |expr: &&Expr| {
        graph.constants().find(|constant| Some(&constant.name) == as_name(expr))?.value.as_ref()
    };
    // A longer chain has a cycle.
    let chain = std::iter::successors(Some(expr), value_of).take(graph.constants().count() + 1);
    bare(chain.last().unwrap_or(expr))
}

/// The constants among these names, and all those that their values are made of.
pub fn needed_by(graph: &Graph, names: impl IntoIterator<Item = String>) -> Vec<&Const> {
    let (mut wanted, mut needed): (HashSet<_>, _) = (names.into_iter().collect(), Vec::new());
    let mut others: Vec<_> = graph.constants().collect();
    while let Some(next) = others.iter().position(|it| wanted.contains(&name_of(&it.name))) {
        wanted.extend(mentions(&others[next].value));
        needed.push(others.remove(next));
    }
    needed
}
