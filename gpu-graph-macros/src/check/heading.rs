//! A graph's parameters and results, which come before and after its statements.

use std::collections::HashSet;

use syn::Ident;

use super::context::Context;
use super::labels::Labels;
use super::scopes::Named;
use super::survey::Survey;
use crate::model::{Meaning, Role, Use, Work};
use crate::syntax::{Content, Passing};
use crate::tokens::{identity, last_segment, name_of};

/// Defines the names that the heading and the constants give, and adds the uploads and events.
pub fn open<'a>(cx: &mut Context<'a>, labels: &mut Labels<'a>, survey: &Survey) {
    let graph = cx.graph;
    refuse_duplicates(cx);
    graph.constants().for_each(|it| cx.scopes.define(&it.name, Named::Constant(&it.ty)));
    let mut declared = Vec::new();
    for (place, parameter) in graph.parameters.iter().enumerate() {
        let name = &parameter.name;
        let named = match (&parameter.passing, parameter.passing.array()) {
            (&(Passing::Group { is_mut, .. } | Passing::Optional { is_mut, .. }), _) => {
                let group = cx.buffers.add_lifeless(name_of(name), Role::Group(Some(place)));
                cx.scopes.define_group(name, group, is_mut);
                continue;
            }
            (_, Some(array)) => {
                let buffer = cx.add_buffer(name, array, Role::Parameter(place));
                declared.push((name, buffer, array, &parameter.passing));
                Named::Buffer(buffer)
            }
            (Passing::Value { ty, .. }, _) => Named::Value(name, Some(ty)),
            _ => Named::Event,
        };
        cx.scopes.define(name, named);
    }
    for (name, buffer, array, passing) in declared {
        cx.declare(buffer, &array.sizes);
        // The parameter has its length already, but not an image's other sizes.
        if array.image.is_some() {
            cx.name_buffer(name, buffer, survey);
        }
        if !matches!(passing, Passing::Resident { .. }) {
            let label = format!("upload {}", name_of(name));
            cx.add_stage(label, vec![Use::write(buffer)], Work::Upload);
        }
    }
    let events = graph.parameters.iter().filter(|it| matches!(it.passing, Passing::Event(_)));
    for name in events.map(|event| &event.name) {
        let event = cx.script.add_expression(name, Meaning::Event(name));
        labels.add_event(name, cx.add_stage(name_of(name), Vec::new(), Work::Gate(event)));
    }
    for (place, result) in (graph.parameters.len()..).zip(&graph.results) {
        let Some(array) = result.content.array() else { continue };
        let buffer = cx.add_buffer(&result.name, array, Role::Result(place));
        if !array.sizes.is_empty() {
            cx.declare(buffer, &array.sizes);
            cx.name_buffer(&result.name, buffer, survey);
        }
    }
}

/// Checks that the body has given every result, and adds the downloads.
pub fn close(cx: &mut Context) {
    for (place, result) in (cx.graph.parameters.len()..).zip(&cx.graph.results) {
        let (name, is_value) = (&result.name, cx.scopes.is_value(&result.name));
        let message = match cx.buffers.find(|buffer| buffer.role == Role::Result(place)) {
            Some(buffer) if is_value && !cx.buffers.is_written(buffer) => {
                cx.diagnostics.assume_writes();
                format!(
                    "the result `{name}` is a buffer, but the body makes it a value\n\
                     help: for a Rust array, put its type in parentheses"
                )
            }
            Some(_) if matches!(result.content, Content::Resident(..)) => continue,
            Some(buffer) if cx.buffers.is_declared(buffer) => {
                let label = format!("download {}", name_of(name));
                cx.add_stage(label, vec![Use::read(buffer)], Work::Download);
                continue;
            }
            Some(_) => format!(
                "the result `{name}` has no size\n\
                 help: give it one here, or in a top-level `let {name}: [T; n];`"
            ),
            None if is_value => continue,
            None if matches!(&result.content, Content::Value(ty) if last_segment(ty).is_some_and(|(kind, _)| kind == "Buffer")) =>
            {
                format!("the result `{name}` needs a top-level `let {name}: [T; n];`")
            }
            None => format!("the result `{name}` needs a top-level `let {name} = ..;`"),
        };
        cx.diagnostics.error(name, message);
    }
}

fn refuse_duplicates(cx: &mut Context) {
    let graph = cx.graph;
    let is_value = |name: &Ident| {
        graph
            .parameters
            .iter()
            .any(|p| p.name == *name && matches!(p.passing, Passing::Value { .. }))
    };
    let mut seen = HashSet::new();
    let own = graph.constants().map(|c| &c.name).chain(graph.parameters.iter().map(|p| &p.name));
    let twice: Vec<&Ident> = own.filter(|&name| !seen.insert(identity(name))).collect();
    // A value parameter may be returned.
    let mut returned = HashSet::new();
    let results = graph.results.iter().filter(|result| {
        let may_repeat = matches!(result.content, Content::Value(_)) && is_value(&result.name);
        !returned.insert(&result.name) || (seen.contains(&identity(&result.name)) && !may_repeat)
    });
    for name in twice.into_iter().chain(results.map(|result| &result.name)) {
        cx.diagnostics.error(name, format!("`{name}` is declared twice"));
        cx.diagnostics.assume_writes();
    }
}
