//! Checks what is lent to other code: to a host stage, a raw stage or a subgraph.

use proc_macro2::Span;
use syn::spanned::Spanned;
use syn::{Block, Ident};

use super::built_in::check_parts;
use super::context::{Checked, Context};
use super::parts;
use super::survey::Survey;
use crate::captures::Captures;
use crate::model::{Code, Meaning, Passed, Use, Work};
use crate::syntax::{Part, Raw, Whole};
use crate::tokens::{as_name, name_of, text_of};

pub fn stage<'a>(
    cx: &mut Context<'a>,
    parts: &'a [Part],
    block: &'a Block,
    raw: Option<&'a Raw>,
    reads_back: bool,
) -> Checked<'a> {
    let found = check_parts(cx, &parts.iter().collect::<Vec<_>>())?;
    let (mut uses, mut names) = (Vec::new(), Vec::new());
    for (part, &(buffer, bounds)) in parts.iter().zip(&found) {
        let (place, writes) = (&part.base, part.borrow == Some(true));
        let problem = match part.name().map(name_of) {
            None => Some(
                "the code would have no name for this; use a stage in each branch of an `if`"
                    .into(),
            ),
            Some(name) if names.contains(&name) => {
                Some(format!("`{name}` is named twice, and the code can only see one of them"))
            }
            Some(name) => {
                names.push(name);
                (raw.is_some() && bounds != [None; 2])
                    .then(|| "a raw stage takes whole buffers".into())
            }
        };
        problem.into_iter().for_each(|problem: String| cx.diagnostics.error(place, problem));
        match writes {
            true => cx.note_write(buffer, place, "it is borrowed as `&mut`", ""),
            false => cx.note_read(buffer, place),
        }
        uses.push(Use { buffer, writes });
    }
    let captures = captures(cx, block, &names);
    let lent = parts.iter().zip(&found).map(|(part, &(buffer, _))| (part, buffer));
    let code = Code { block, parts: lent.collect(), captures, raw, reads_back };
    let code = cx.script.add_expression(quote::quote!({ .. }), Meaning::Code(code));
    let work = match raw {
        Some(raw) => Work::Raw { is_cuda: raw.is_cuda, buffers: parts.len(), code },
        None => Work::Host(found.iter().map(|&(_, bounds)| bounds).collect(), code),
    };
    // Passes of a loop run the code in order, even if they share no buffer.
    if cx.script.is_in_loop() {
        uses.push(Use::write(cx.buffers.add_token()));
    }
    Some((uses, work))
}

/// The values that a stage's code gets clones of, each with a place where it uses them.
fn captures<'a>(cx: &mut Context<'a>, block: &'a Block, lent: &[String]) -> Vec<(&'a Ident, Span)> {
    let Captures { mut used, mut changed, bare_return, .. } = Captures::of(block);
    used.retain(|name, _| !lent.contains(name));
    changed.retain(|name| !lent.contains(&name_of(name)));
    for name in used.values().flatten().filter(|name| cx.scopes.names_a_group(name)) {
        cx.diagnostics.error(
            name,
            format!(
                "a stage's code cannot see the whole of `{name}`\n\
             help: lend it a member, as in `host(&{name}[0])`, or take a value out with `let` first"
            ),
        );
    }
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
    arguments: &'a [Part],
    survey: &Survey,
) -> (Vec<Passed<'a>>, Vec<Use>) {
    let mut uses: Vec<Use> = Vec::new();
    let passed = arguments.iter().map(|part| {
        let (place, name) = (&part.base, text_of(&part.base));
        let is_unknown = matches!(&part.whole, Whole::Name(it) if cx.scopes.lookup(it).is_none())
            && !part.has_range();
        let is_group = matches!(&part.whole, Whole::Name(it) if cx.scopes.names_a_group(it));
        // Such a variable may be a reference already, or just a number. rustc will know which.
        let is_bare =
            as_name(&part.written).is_some_and(|it| cx.scopes.reach(it).is_some()) && !is_group;
        let is_lent = (parts::is_named_buffer(cx, part) && !part.is_plain_choice())
            || is_bare
            || is_group
            || (part.borrow.is_some() && (is_unknown || parts::may_be_buffer(cx, part)));
        let Some(buffer) = is_lent.then(|| parts::lend(cx, part)).flatten() else {
            let Some(buffer) = parts::lend_renamed(cx, &part.written, survey) else {
                return Passed::Value(&part.written);
            };
            uses.push(Use::read(buffer));
            return Passed::Renamed(buffer, &part.written);
        };
        let writes = part.borrow == Some(true);
        match part.borrow {
            None if is_bare => {
                uses.push(Use::read(buffer));
                return Passed::Bare(buffer, place);
            }
            None => {
                let message =
                    format!("a subgraph borrows its buffers: write `&{name}` or `&mut {name}`");
                cx.diagnostics.error(place, message);
                cx.diagnostics.assume_writes();
            }
            Some(false) => cx.note_read(buffer, place),
            Some(true) => cx.note_write(buffer, place, "it is passed as `&mut`", ""),
        }
        if uses.iter().any(|other| other.buffer == buffer && (other.writes || writes)) {
            cx.diagnostics.error(place, format!("`{name}` is passed twice, and once as `&mut`"));
        }
        uses.push(Use { buffer, writes });
        Passed::Buffer { buffer, writes, span: place.span() }
    });
    (passed.collect(), uses)
}
