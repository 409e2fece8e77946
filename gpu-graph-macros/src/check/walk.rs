//! The walk through a graph's statements.

use proc_macro2::Delimiter;
use syn::Ident;

use super::catalogue::Catalogue;
use super::context::Context;
use super::diagnostics::{Diagnostics, suggest};
use super::guards::Guards;
use super::labels::{Labelled, Labels, Wait};
use super::scopes::Reach;
use super::survey::Survey;
use super::{built_in, call, code, heading, scratch, texts};
use crate::model::{self, BlockId, Guard, Instruction, Item, Meaning, Model, Passed, Use};
use crate::syntax::{Branch, Graph, Rust, Stage, StageKind, Statement};
use crate::tokens::{as_borrowed_name, is_capitalised, mentions, name_of, names_before};

struct Walk<'a> {
    cx: Context<'a>,
    catalogue: Catalogue<'a>,
    guards: Guards<'a>,
    guarded: Vec<(BlockId, Guard<'a>)>,
    labels: Labels<'a>,
    survey: Survey,
    /// Of what the `match` tests whose arms come next.
    subject: Option<Reach>,
}

/// The model has no plans yet.
pub fn walk(graph: &Graph) -> (Model<'_>, Vec<Wait<'_>>, Diagnostics) {
    let mut cx = Context::new(graph);
    let catalogue = Catalogue::read(graph, &mut cx.diagnostics);
    let (guards, survey) = (Guards::new(graph), Survey::of(graph));
    texts::check(graph, &survey, &mut cx.diagnostics);
    let mut walk = Walk {
        cx,
        catalogue,
        guards,
        guarded: Vec::new(),
        labels: Labels::default(),
        survey,
        subject: None,
    };
    heading::open(&mut walk.cx, &mut walk.labels, &walk.survey);
    walk.statements(&graph.body);
    heading::close(&mut walk.cx);

    let Context { mut scopes, picks, buffers, script, types, mut diagnostics, .. } = walk.cx;
    if diagnostics.knows_all_writes() {
        buffers.report_unwritten(&mut diagnostics);
    }
    let mut model = script.finish();
    model.buffers = buffers.finish(&mut model.segments);
    (model.picks, model.group_names) = (picks.finish(), std::mem::take(&mut scopes.reaching));
    (model.programs, model.kernels) = walk.catalogue.finish();
    model.guards = walk.guarded;
    (model.expectations, model.type_checks) = types.finish();
    (model, walk.labels.resolve(&scopes, &mut diagnostics), diagnostics)
}

impl<'a> Walk<'a> {
    fn statements(&mut self, statements: &'a [Statement]) {
        let is_nested = self.cx.script.depth() > 0;
        for statement in statements {
            let Context { script, diagnostics, .. } = &mut self.cx;
            match statement {
                Statement::Kernels(kernels) if is_nested => {
                    let message = "`unsafe kernels` belongs at the top level of the graph";
                    diagnostics.error(kernels.unsafety, message);
                }
                Statement::Const(constant) if is_nested => {
                    let message = "a `const` belongs at the top level of the graph";
                    diagnostics.error(&constant.name, message);
                }
                Statement::Kernels(_) | Statement::Const(_) => {}
                Statement::Require(condition) => {
                    let condition = script.add_expression(condition, Meaning::Condition(condition));
                    script.add_instruction(Instruction::Require(condition));
                }
                Statement::Scratch(name, array) => {
                    scratch::declare(&mut self.cx, name, array, &self.survey)
                }
                Statement::List(list) => scratch::list(&mut self.cx, list),
                Statement::Stage(stage) if let Some(rust) = self.catalogue.as_rust(stage) => {
                    self.rust(rust);
                }
                Statement::Stage(stage) => self.stage(stage),
                Statement::Rust(rust) => self.rust(rust),
                Statement::Control(branches) => self.control(branches),
            }
        }
    }

    fn rust(&mut self, rust: &'a Rust) {
        if scratch::resize(&mut self.cx, rust, &self.survey) {
            return;
        }
        // rustc would only say that it knows no such function.
        if let Some((name, problem)) = self.nested_stage(rust).or_else(|| self.miscalled(rust)) {
            self.cx.diagnostics.error(name, problem);
            self.cx.diagnostics.assume_writes();
        }
        if mentions(&rust.tokens).any(|word| word == "break" || word == "continue") {
            self.cx.script.end_segment();
        }
        self.cx.script.add_item(Item::Rust(self.cx.scopes.sharing(&rust.tokens)));
        self.cx.scopes.define_from(&rust.binds, &rust.tokens);
    }

    fn nested_stage(&self, rust: &Rust) -> Option<(Ident, String)> {
        let brackets = [Delimiter::Bracket, Delimiter::Parenthesis];
        let mut launches = names_before(rust.tokens.clone(), brackets).into_iter();
        let name =
            launches.find(|it| self.catalogue.has(it) && self.cx.scopes.lookup(it).is_none())?;
        Some((name, "a stage is a statement, and cannot be part of an expression".into()))
    }

    /// A call of a function that seems to be meant as a stage.
    fn miscalled(&self, rust: &Rust) -> Option<(Ident, String)> {
        let (name, arguments) = rust.call.as_ref()?;
        let names = arguments.iter().filter_map(as_borrowed_name);
        let buffers = names.filter(|(name, _)| self.cx.scopes.buffer(name).is_some());
        let are_borrowed = buffers.map(|(_, borrow)| borrow.is_some()).min();
        let problem = match (are_borrowed, rust.uses_value) {
            (Some(true), true) if is_capitalised(name) => format!(
                "a subgraph's results are its last arguments, as in `{name}(.., &mut result);`"
            ),
            (_, false) if self.catalogue.has(name) => {
                format!("a kernel needs its global size, as in `{name}[n](..)`")
            }
            (Some(false), false) => {
                let stages = ["copy", "fill", "host", "resize", "swap"];
                let help = suggest(&name_of(name), "built-in stages", stages);
                format!("there is no stage `{name}`{help}")
            }
            _ => return None,
        };
        Some((name.clone(), problem))
    }

    fn control(&mut self, branches: &'a [Branch]) {
        let subject = self.subject.take();
        self.cx.script.end_segment();
        for (branch, guard) in branches.iter().zip(self.guards.of(branches)) {
            let Branch { heading, binds, is_loop, body, .. } = branch;
            self.cx.script.open_block(self.cx.scopes.sharing(heading), *is_loop);
            self.catalogue.enter_block(&guard);
            self.guarded.extend(self.cx.script.block().zip(guard.has_tests().then_some(guard)));
            self.cx.scopes.open();
            // The arms of a `match` are the blocks inside it.
            let reach = self.cx.scopes.reach(heading).max(subject);
            self.cx.scopes.define_values(binds, reach);
            self.subject =
                reach.filter(|_| mentions(heading).next().is_some_and(|word| word == "match"));
            self.statements(body);
            self.cx.scopes.close();
            self.catalogue.leave_block();
            self.cx.script.close_block();
        }
        self.cx.buffers.extend_lives_past_block(&mut self.cx.script);
    }

    fn stage(&mut self, stage: &'a Stage) {
        let (cx, label) = (&mut self.cx, self.labels.choose(stage, &self.survey));
        let target = match &stage.work {
            StageKind::Host { target, .. } => target.as_ref(),
            _ => None,
        };
        if target.is_some() {
            cx.script.add_item(Item::Expect);
        }
        let checked = match &stage.work {
            StageKind::Kernel(launch) => call::launch(cx, &mut self.catalogue, launch),
            StageKind::Fill(part, value) => built_in::fill(cx, part, value),
            StageKind::Copy(from, to) => built_in::copy(cx, from, to),
            StageKind::Swap(a, b) => built_in::swap(cx, a, b),
            StageKind::Host { parts, code, .. } => {
                code::stage(cx, parts, code, None, target.is_some())
            }
            StageKind::Raw { raw, parts, code } => code::stage(cx, parts, code, Some(raw), false),
            StageKind::Subgraph { .. } => return self.subgraph(stage, label),
        };
        // A stage with an error keeps its label, so that `after` still finds it.
        let (uses, work) = checked.unwrap_or((Vec::new(), model::Work::Fence));
        let node = cx.add_stage(label.clone(), uses, work);
        self.labels.add_stage(stage, label, node.into(), &mut cx.diagnostics);
        if let Some(target) = target {
            cx.script.end_segment();
            cx.script.add_item(Item::ReadBack(&target.tokens));
            cx.scopes.define_values(&target.binds, None);
        }
    }

    /// The callee records its own stages, so `after` works on a node before them and one after.
    fn subgraph(&mut self, stage: &'a Stage, label: String) {
        let StageKind::Subgraph { unsafety, path, constants, arguments } = &stage.work else {
            return;
        };
        let cx = &mut self.cx;
        texts::check_subgraph(cx.graph, stage, &mut cx.diagnostics);
        let (passed, uses) = code::subgraph_arguments(cx, arguments, &self.survey);
        let is_ordered = !stage.after.is_empty() || self.survey.is_awaited(&label);
        let fence = is_ordered.then(|| cx.buffers.add_token());
        let add_fence = |cx: &mut Context<'a>| {
            Some(cx.add_stage(label.clone(), vec![Use::write(fence?)], model::Work::Fence))
        };
        let entry = add_fence(cx);
        cx.script.end_segment();
        let arguments = passed.iter().map(|passed| match passed {
            Passed::Buffer { buffer, .. }
            | Passed::Bare(buffer, _)
            | Passed::Renamed(buffer, _) => Some(*buffer),
            Passed::Value(_) => None,
        });
        let work = model::Work::Subgraph { path, constants, arguments: arguments.collect(), fence };
        let node = cx.script.add_node(label.clone(), uses.clone(), work);
        let (unsafety, span) = (*unsafety, stage.span);
        cx.script.add_item(Item::Call { node, unsafety, arguments: passed, span });
        cx.extend_lives(&uses);
        let exit = add_fence(cx);
        let nodes = Labelled { node, entry: entry.unwrap_or(node), exit: exit.unwrap_or(node) };
        self.labels.add_stage(stage, label, nodes, &mut cx.diagnostics);
    }
}
