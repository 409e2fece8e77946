//! Reads an expression as the buffer that it may stand for. Only the check knows whether it does.

use syn::{Block, Expr, ExprRange, RangeLimits, Stmt, Type, parse_quote};

use crate::syntax::{Part, Whole};
use crate::tokens::{as_name, bare, bare_type};

pub fn part(written: &Expr) -> Part {
    let (mut place, mut borrow, mut is_cast) = (bare(written), None, false);
    loop {
        place = bare(match place {
            Expr::Reference(borrowed) if borrow.is_none() => {
                borrow = Some(borrowed.mutability.is_some());
                &borrowed.expr
            }
            Expr::Cast(cast) if matches!(bare_type(&cast.ty), Type::Infer(_)) => {
                is_cast = true;
                &cast.expr
            }
            _ => break,
        });
    }
    let (base, [start, end]) = match place {
        Expr::Index(indexed) if let Expr::Range(range) = bare(&indexed.index) => {
            (bare(&indexed.expr), bounds(range))
        }
        _ => (place, [None, None]),
    };
    let whole = whole(base);
    let (written, base) = (written.clone(), base.clone());
    let inner = || whole.inner().iter();
    // `&mut` in one arm makes the whole a write, and `&` must be in all to make it a read.
    let buffers = || inner().filter(|part| !matches!(part.whole, Whole::Null));
    let inherited = buffers().map(|part| part.borrow).max().flatten();
    let inherited =
        inherited.filter(|&is_mut| is_mut || buffers().all(|part| part.borrow.is_some()));
    Part { written, base, borrow: borrow.or(inherited), is_cast, start, end, whole }
}

/// Its start, and the first that is past its end.
pub fn bounds(range: &ExprRange) -> [Option<Expr>; 2] {
    let end = range.end.as_deref().map(|end| match range.limits {
        RangeLimits::HalfOpen(_) => end.clone(),
        RangeLimits::Closed(_) => parse_quote!((#end) + 1),
    });
    [range.start.as_deref().cloned(), end]
}

fn whole(base: &Expr) -> Whole {
    match base {
        _ if let Some(name) = as_name(base) => {
            if name == "None" {
                Whole::Null
            } else {
                Whole::Name(name.clone())
            }
        }
        Expr::Call(call)
            if as_name(&call.func).is_some_and(|it| it == "Some") && call.args.len() == 1 =>
        {
            Whole::Some(part(&call.args[0]).into())
        }
        Expr::If(choice) => {
            let otherwise =
                choice.else_branch.as_ref().and_then(|(_, otherwise)| match &**otherwise {
                    Expr::Block(block) => only_expression(&block.block),
                    other => Some(other),
                });
            match only_expression(&choice.then_branch).zip(otherwise) {
                Some((a, b)) => Whole::Choice(Expr::clone(&choice.cond), [part(a), part(b)].into()),
                None => Whole::Other,
            }
        }
        _ => Whole::Other,
    }
}

fn only_expression(block: &Block) -> Option<&Expr> {
    if let [Stmt::Expr(only, None)] = &block.stmts[..] { Some(only) } else { None }
}
