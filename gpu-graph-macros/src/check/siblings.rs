//! Checks the types that a call gives a graph of the same `gpu_graph!`.
//!
//! rustc checks those of any other, but with several errors about hidden methods.

use quote::ToTokens;
use syn::{Path, PathArguments};

use super::diagnostics::Diagnostics;
use crate::syntax::{Graph, Stage, StageKind, Statement};
use crate::tokens::{number_named, rust_name};

pub fn check_calls(statements: &[Statement], siblings: &[Graph], diagnostics: &mut Diagnostics) {
    for statement in statements {
        match statement {
            Statement::Stage(Stage { work: StageKind::Subgraph { path, .. }, span, .. }) => {
                problem(path, siblings).into_iter().for_each(|it| diagnostics.error_at(*span, it));
            }
            Statement::Control(branches) => {
                branches.iter().for_each(|branch| check_calls(&branch.body, siblings, diagnostics));
            }
            _ => {}
        }
    }
}

fn problem(path: &Path, siblings: &[Graph]) -> Option<String> {
    let called = path
        .segments
        .first()
        .filter(|_| path.segments.len() == 1 && path.leading_colon.is_none())?;
    let is_certain = |graph: &Graph| graph.attributes.iter().all(|it| !it.path().is_ident("cfg"));
    let Graph { name, types, .. } =
        siblings.iter().find(|graph| graph.name == called.ident && is_certain(graph))?;
    let given: Vec<_> = match &called.arguments {
        PathArguments::AngleBracketed(list) => list
            .args
            .iter()
            .filter_map(|ty| number_named(&syn::parse2(ty.to_token_stream()).ok()?))
            .collect(),
        _ => Vec::new(),
    };
    if types.is_empty() && !given.is_empty() {
        return Some(format!(
            "`{name}` is not generic; its brackets take only the constants of `new`"
        ));
    }
    if given.len() != types.len() {
        let example: Vec<_> = types.iter().map(|it| rust_name(it.types[0].number)).collect();
        return Some(format!(
            "`{name}` needs its types first, by their own names, as in `{name}::<{}>(..)`",
            example.join(", ")
        ));
    }
    types.iter().zip(given).find_map(|(parameter, given)| {
        let listed = parameter.types.iter().map(|ty| ty.number);
        let names: Vec<_> = listed.clone().map(rust_name).collect();
        listed.clone().all(|number| number != given).then(|| {
            format!(
                "the `{}` of `{name}` cannot be `{}`\nhelp: use one of `{}`, or add it to that list",
                parameter.name,
                rust_name(given),
                names.join("`, `")
            )
        })
    })
}
