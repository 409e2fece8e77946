//! Works out which buffers an argument of a subgraph may be, where it has no `&`.
//!
//! A buffer's name is a value to Rust code, which may store it or choose among several. Which one
//! arrives only shows at run time, so the call is ordered with all that may. What is not found here
//! reaches the subgraph as a mere name, and that is a type error.

use syn::{Block, Expr, Ident, Stmt, UnOp};

use super::context::Context;
use super::scopes::Named;
use super::survey::Survey;
use crate::model::BufferId;
use crate::tokens::{as_name, bare};

/// They give what their receiver is, or holds.
const PASSING_METHODS: [&str; 5] = ["clone", "expect", "to_owned", "unwrap", "unwrap_or"];

/// In order. There are none if it is a plain value.
pub fn candidates(cx: &Context, argument: &Expr, survey: &Survey) -> Vec<BufferId> {
    let stored =
        || cx.scopes.buffers().filter(|&it| survey.may_be_stored(&cx.buffers.get(it).name));
    let mut among = Vec::new();
    for name in origins(cx, argument) {
        match cx.scopes.lookup(name) {
            Some(Named::Buffer(buffer)) => among.push(buffer),
            Some(Named::Value(..)) => among.extend(stored()),
            _ => {}
        }
    }
    among.sort_unstable();
    among.dedup();
    among
}

/// The names whose value, or a part of it, the expression may give.
fn origins<'e>(cx: &Context, expr: &'e Expr) -> Vec<&'e Ident> {
    let is_buffer = |it: &&Expr| as_name(it).is_some_and(|name| cx.scopes.buffer(name).is_some());
    let inner: Vec<&Expr> = match bare(expr) {
        Expr::Field(field) => vec![&field.base],
        Expr::Index(entry) => vec![&entry.expr],
        Expr::Unary(unary) if matches!(unary.op, UnOp::Deref(_)) => vec![&unary.expr],
        Expr::Array(array) => array.elems.iter().collect(),
        Expr::Tuple(tuple) => tuple.elems.iter().collect(),
        Expr::Block(block) => tail(&block.block).into_iter().collect(),
        Expr::If(choice) => {
            let otherwise = choice.else_branch.as_ref().map(|(_, otherwise)| &**otherwise);
            tail(&choice.then_branch).into_iter().chain(otherwise).collect()
        }
        Expr::Match(choice) => choice.arms.iter().map(|arm| &*arm.body).collect(),
        Expr::Call(call) => call.args.iter().filter(is_buffer).collect(),
        Expr::MethodCall(call) => {
            let passes_on = PASSING_METHODS.iter().any(|method| call.method == method);
            call.args.iter().filter(is_buffer).chain(passes_on.then_some(&*call.receiver)).collect()
        }
        other => return as_name(other).into_iter().collect(),
    };
    inner.into_iter().flat_map(|it| origins(cx, it)).collect()
}

fn tail(block: &Block) -> Option<&Expr> {
    if let Some(Stmt::Expr(last, None)) = block.stmts.last() { Some(last) } else { None }
}
