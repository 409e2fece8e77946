//! Checks the statements that give scratch its sizes: a `let`, a list, and `resize`.

use syn::Ident;

use super::built_in::check_result_type;
use super::constants::known_integer;
use super::context::Context;
use super::scopes::Named;
use super::survey::Survey;
use crate::model::{Instruction, Item, Role, Use};
use crate::syntax::{Array, Content, List, Rust};
use crate::tokens::{as_borrowed_name, name_of};

pub fn declare<'a>(cx: &mut Context<'a>, name: &'a Ident, array: &'a Array, survey: &Survey) {
    let text = name_of(name);
    let result = cx.buffers.find(|it| matches!(it.role, Role::Result(_)) && it.name == text);
    let buffer = match result.filter(|_| cx.script.depth() == 0) {
        None => {
            let scratch = cx.add_buffer(name, array, Role::Scratch);
            let is_empty =
                matches!(&array.sizes[..], [len] if known_integer(cx.graph, len) == Some(0));
            if is_empty && !survey.may_be_resized(name) {
                cx.buffers.set_always_empty(scratch);
            }
            scratch
        }
        Some(result) if cx.buffers.is_declared(result) => {
            return cx.diagnostics.error(name, format!("the result `{name}` is declared already"));
        }
        Some(result) => {
            check_result_type(cx, result, name, array);
            result
        }
    };
    cx.declare(buffer, &array.sizes);
    cx.name_buffer(name, buffer, survey);
}

/// Its entries come to life between two segments.
pub fn list<'a>(cx: &mut Context<'a>, list: &'a List) {
    cx.script.end_segment();
    let buffer = cx.add_buffer(&list.name, &list.entry, Role::Group(None));
    cx.scopes.open();
    cx.scopes.define_from([&list.binds], &list.heading);
    let sizes = cx.sizes(&list.entry.sizes);
    cx.scopes.close();
    cx.script.add_evaluating(|expressions| Item::List { list, buffer, sizes, expressions });
    cx.buffers.declare(buffer, cx.script.segment());
    cx.scopes.define_group(&list.name, buffer, true);
}

/// Says whether the statement is one. It is a call of the user's own function unless it names a buffer.
pub fn resize<'a>(cx: &mut Context<'a>, rust: &'a Rust, survey: &Survey) -> bool {
    let Some((target, sizes)) = rust.as_resize() else { return false };
    let named =
        as_borrowed_name(target).and_then(|(name, _)| Some((name, cx.scopes.lookup(name)?)));
    let Some((name, Named::Buffer(buffer))) = named else {
        let is_member = cx.scopes.names_a_group(target);
        if is_member {
            let message = "`resize` takes scratch by its own name, and not a list or a member";
            cx.diagnostics.error(target, message);
        }
        return is_member;
    };
    let (about, results) = (cx.buffers.get(buffer), &cx.graph.results);
    let wanted = about.array.and_then(|array| array.image).map_or(&["n"][..], |kind| kind.sizes());
    let has_fixed_size = |place: usize| {
        let result = &results[place - cx.graph.parameters.len()].content;
        matches!(result, Content::Array(array) if !array.sizes.is_empty())
    };
    let problem = match about.role {
        Role::Parameter(_) => format!(
            "`{name}` is a parameter, which keeps its size\nhelp: resize scratch, and return that as a result"
        ),
        Role::Result(place) if has_fixed_size(place) => format!(
            "the heading gives the result `{name}` its size\nhelp: leave that out there, and declare it with `let`"
        ),
        _ if sizes.len() != wanted.len() => {
            format!("expected `resize({name}, {})`", wanted.join(", "))
        }
        _ => {
            // The stages so far must be in the batch before the old buffer's life ends.
            cx.script.end_segment();
            let sizes = cx.sizes(sizes);
            cx.script.add_instruction(Instruction::Declare(buffer, sizes));
            cx.buffers.pin(buffer);
            cx.extend_lives(&[Use::write(buffer)]);
            if survey.is_mentioned(name) {
                cx.script.add_item(Item::Resized(name, buffer));
            }
            return true;
        }
    };
    cx.diagnostics.error(name, problem);
    true
}
