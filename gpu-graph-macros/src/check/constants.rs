//! What is known about a graph's constants at compile time.

use gpu_graph_core::opencl_c::Constant;
use syn::{Expr, ExprLit, Lit};

use crate::syntax::{Const, Graph};
use crate::tokens::{as_name, bare, name_of, primitive};

pub fn for_reader(graph: &Graph) -> Vec<Constant> {
    let each = graph.constants().map(|constant| Constant {
        name: name_of(&constant.name),
        value: spelling(graph, constant),
        is_integer: primitive(&constant.ty).is_some_and(|name| name.starts_with(['i', 'u'])),
    });
    let types = graph.chosen_types().map(|(name, ty)| Constant {
        name: name_of(name),
        value: Some(ty.number.to_string()),
        is_integer: false,
    });
    each.chain(types).collect()
}

/// It must be the runtime's `Constant::spell` to the letter, since `#if` and `##` see the suffix.
/// That depends on the type, so a constant whose type is an alias is unknown.
fn spelling(graph: &Graph, constant: &Const) -> Option<String> {
    let value = known_integer(graph, constant.value.as_ref()?)?;
    let suffix = match primitive(&constant.ty)?.as_str() {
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
    let value_of = |expr: &&Expr| {
        graph.constants().find(|constant| Some(&constant.name) == as_name(expr))?.value.as_ref()
    };
    // A longer chain has a cycle.
    let chain = std::iter::successors(Some(expr), value_of).take(graph.constants().count() + 1);
    match bare(chain.last()?) {
        Expr::Lit(ExprLit { lit, .. }) => Some(lit),
        _ => None,
    }
}
