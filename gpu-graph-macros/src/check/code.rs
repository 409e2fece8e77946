//! Checks what is lent to other code: to a host stage, a raw stage or a subgraph.

use proc_macro2::Span;
use syn::{Block, Expr, Ident, Token};

use super::built_in::check_part;
use super::context::{Checked, Context};
use crate::captures::Captures;
use crate::model::{Code, Meaning, Passed, Use, Work};
use crate::syntax::Part;
use crate::tokens::as_borrowed_name;

pub fn stage<'a>(
    cx: &mut Context<'a>,
    parts: &'a [Part],
    block: &'a Block,
    raw: Option<(Token![unsafe], &'a Ident)>,
    reads_back: bool,
) -> Checked<'a> {
    let found: Vec<_> = parts.iter().map(|part| check_part(cx, part)).collect();
    let found: Vec<_> = found.into_iter().collect::<Option<_>>()?;
    let mut uses = Vec::new();
    for (part, &(buffer, _, bounds)) in parts.iter().zip(&found) {
        let name = &part.buffer;
        if uses.iter().any(|other: &Use| other.buffer == buffer) {
            cx.diagnostics.error(
                name,
                format!("`{name}` is named twice, and the code can only see one of them"),
            );
        } else if raw.is_some() && bounds != [None; 2] {
            cx.diagnostics.error(name, "a raw stage takes whole buffers");
        }
        match part.is_mut {
            true => cx.note_write(buffer, name, "it is borrowed as `&mut`", ""),
            false => cx.note_read(buffer, name),
        }
        uses.push(Use { buffer, writes: part.is_mut });
    }
    let captures = captures(cx, block);
    let typed = parts.iter().zip(&found).map(|(part, (_, array, _))| (part, &array.element));
    let code = Code { block, parts: typed.collect(), captures, raw, reads_back };
    let code = cx.script.add_expression(quote::quote!({ .. }), Meaning::Code(code));
    let work = match raw {
        Some(_) => Work::Raw(parts.len(), code),
        None => Work::Host(found.iter().map(|&(.., bounds)| bounds).collect(), code),
    };
    // Passes of a loop run the code in order, even if they share no buffer.
    if cx.script.is_in_loop() {
        uses.push(Use::write(cx.buffers.add_token()));
    }
    Some((uses, work))
}

/// The values that a stage's code gets clones of, each with a place where it uses them.
fn captures<'a>(cx: &mut Context<'a>, block: &'a Block) -> Vec<(&'a Ident, Span)> {
    let Captures { used, changed, bare_return, .. } = Captures::of(block);
    if let Some(early) = bare_return {
        cx.diagnostics.error(early, "a stage's code returns a `Result`: write `return Ok(());`");
    }
    for name in changed {
        if cx.scopes.is_value(name) {
            cx.diagnostics.error(name, format!(
                    "a stage works on a clone of `{name}`, so this would be lost\nhelp: read a value back, as in `{name} = host(..) {{ .. }};`"
                ));
        }
    }
    let values = used.iter().flat_map(|(name, place)| {
        cx.scopes.values_named(name).map(|value| (value, place.unwrap_or(value).span()))
    });
    values.collect()
}

/// Returns the arguments of a subgraph's call, and its uses.
pub fn subgraph_arguments<'a>(
    cx: &mut Context<'a>,
    arguments: &'a [Expr],
) -> (Vec<Passed<'a>>, Vec<Use>) {
    let mut uses: Vec<Use> = Vec::new();
    let passed = arguments.iter().map(|expr| {
        let Some((name, borrow)) = as_borrowed_name(expr) else { return Passed::Value(expr) };
        let Some(buffer) = cx.scopes.buffer(name) else {
            if borrow.is_some() && cx.scopes.lookup(name).is_none() {
                cx.buffer(name);
            }
            return Passed::Value(expr);
        };
        let writes = borrow == Some(true);
        match borrow {
            None => {
                cx.diagnostics.error(
                    name,
                    format!("a subgraph borrows its buffers: write `&{name}` or `&mut {name}`"),
                );
                cx.diagnostics.assume_writes();
            }
            Some(false) => cx.note_read(buffer, name),
            Some(true) => cx.note_write(buffer, name, "it is passed as `&mut`", ""),
        }
        if uses.iter().any(|other| other.buffer == buffer && (other.writes || writes)) {
            cx.diagnostics.error(name, format!("`{name}` is passed twice, and once as `&mut`"));
        }
        uses.push(Use { buffer, writes });
        Passed::Buffer { buffer, writes, span: name.span() }
    });
    (passed.collect(), uses)
}
