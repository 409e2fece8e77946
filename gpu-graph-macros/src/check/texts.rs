//! Checks how a graph uses its text constants, which are source and options.

use proc_macro2::TokenStream;
use syn::{Expr, ExprLit, Ident, Lit};

use super::constants::needed_by;
use super::diagnostics::Diagnostics;
use super::survey::Survey;
use crate::syntax::{Graph, Stage, StageKind};
use crate::tokens::{as_name, bare, name_of, text_of};

pub fn check(graph: &Graph, survey: &Survey, diagnostics: &mut Diagnostics) {
    let used = graph.programs().flat_map(|it| it.late_source().into_iter().chain(&it.late_options));
    for name in used {
        let message = match graph.constants().find(|constant| constant.name == *name) {
            Some(constant) if constant.is_text() => continue,
            Some(constant) => {
                format!("`{name}` must be text: declare it `&str`, not `{}`", text_of(&constant.ty))
            }
            None => format!(
                "`{name}` is no constant of this graph\n\
                 help: `const {name}: &str;` makes it a parameter of `new`"
            ),
        };
        diagnostics.error(name, message);
    }
    for name in graph.constants().filter(|it| it.is_text()).map(|constant| &constant.name) {
        let is_late = needed_by(graph, [name_of(name)]).iter().any(|it| it.value.is_none());
        if is_late && survey.is_mentioned(name) {
            let message = format!(
                "only `new` has the text `{name}`, so the statements cannot use it\n\
                 help: make another constant of it, as in `const LENGTH: usize = {name}.len();`"
            );
            diagnostics.error(name, message);
        }
    }
}

/// rustc would refuse it too, but with the name of a hidden function.
pub fn check_subgraph(graph: &Graph, stage: &Stage, diagnostics: &mut Diagnostics) {
    let StageKind::Subgraph { unsafety: None, path, constants, .. } = &stage.work else { return };
    let names_text = |name: &Ident| graph.constants().any(|it| it.name == *name && it.is_text());
    let is_text = |tokens: &&TokenStream| {
        syn::parse2((*tokens).clone()).is_ok_and(|expr| {
            matches!(bare(&expr), Expr::Lit(ExprLit { lit: Lit::Str(_), .. }))
                || as_name(&expr).is_some_and(names_text)
        })
    };
    if let (Some(text), Some(last)) = (constants.iter().find(is_text), path.segments.last()) {
        let message = format!(
            "this text is code for `{0}`, so the call is your promise that it stays in bounds\n\
             help: write `unsafe {0}::<..>(..)`",
            last.ident
        );
        diagnostics.error(text, message);
    }
}
