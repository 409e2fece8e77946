//! Resolves names, checks every call against its kernel, and plans the stages.
//!
//! One `walk` through the text builds the [`Model`], and `plan` then orders it. An error is noted
//! and the walk goes on, with whatever it spoils assumed to be right, so that one mistake gives one
//! message.
//!
//! Each kind of state has one owner: `buffers`, `catalogue`, `diagnostics`, `expressions`, `labels`,
//! `picks`, `scopes`, `script` and `types`. The checks in `heading`, `scratch`, `parts`, `call`,
//! `values`, `built_in` and `code` keep none, and reach those through a `context`.

mod buffers;
mod built_in;
mod call;
mod catalogue;
mod code;
mod constants;
mod context;
mod diagnostics;
mod expressions;
mod guards;
mod heading;
mod instances;
mod labels;
mod leeway;
mod parts;
mod picks;
mod plan;
mod programs;
mod renamed;
mod scopes;
mod scratch;
mod script;
mod siblings;
mod slot;
mod survey;
mod switches;
mod texts;
mod trail;
mod types;
mod values;
mod walk;

use syn::Error;

use crate::model::Model;
use crate::syntax::Graph;
pub use instances::{merge_errors, refuse_shadowed_types};

/// `siblings` are all the graphs of its `gpu_graph!`.
pub fn check<'a>(graph: &'a Graph, siblings: &[Graph]) -> Result<Model<'a>, Vec<Error>> {
    let (mut model, waits, mut diagnostics) = walk::walk(graph);
    siblings::check_calls(&graph.body, siblings, &mut diagnostics);
    plan::plan(&mut model, &waits, &mut diagnostics);
    model.warnings = switches::warnings(graph, &model.programs);
    diagnostics.finish().map(|()| model)
}
