//! The walk through a graph: its parameters, its statements and its results.

use std::collections::HashSet;

use proc_macro2::Delimiter;
use syn::{Expr, Ident};

use super::Checker;
use super::scope::{Named, Scope};
use crate::model::{self, Instruction, Item, Meaning, Passed, Role};
use crate::syntax::{Argument, Array, Branch, Content, Passing, Rust, Stage, Statement, Work};
use crate::tokens::{
    as_borrowed_name, identity, is_capitalised, mentions, name_of, names_before, text_of,
};

impl<'a> Checker<'a> {
    /// Collects what the walk needs to know ahead: labels, and the names that Rust code uses.
    pub(super) fn survey(&mut self) {
        let graph = self.graph;
        let results = graph.results.iter().filter_map(|result| match &result.content {
            Content::Array(array) => Some(array),
            Content::Value(_) => None,
        });
        let arrays = graph.parameters.iter().filter_map(|p| p.passing.array()).chain(results);
        arrays.for_each(|array| self.mention(&array.sizes));
        let mut unvisited: Vec<_> = graph.body.iter().collect();
        while let Some(statement) = unvisited.pop() {
            match statement {
                Statement::Kernels(_) | Statement::Const(_) => {}
                Statement::Require(condition) => self.mentioned.extend(mentions(condition)),
                Statement::Scratch(_, array) => self.mention(&array.sizes),
                Statement::Rust(rust) => self.mentioned.extend(mentions(&rust.tokens)),
                Statement::Stage(stage) => self.survey_stage(stage),
                Statement::Control(branches) => {
                    self.mentioned
                        .extend(branches.iter().flat_map(|branch| mentions(&branch.heading)));
                    unvisited.extend(branches.iter().flat_map(|branch| &branch.body));
                }
            }
        }
    }

    fn survey_stage(&mut self, stage: &'a Stage) {
        self.labels.survey(stage);
        let parts: Vec<_> = match &stage.work {
            Work::Kernel(launch) => {
                let arguments = launch.arguments.iter().map(|argument| match argument {
                    Argument::Local { count: expr, .. } | Argument::Other(expr) => expr,
                });
                return self.mention(launch.global.iter().chain(&launch.local).chain(arguments));
            }
            Work::Subgraph { arguments, .. } => return self.mention(arguments),
            Work::Swap(..) => return,
            Work::Fill(part, value) => {
                self.mention([value]);
                vec![part]
            }
            Work::Copy(from, to) => vec![from, to],
            Work::Host { parts, code, .. } | Work::Raw { parts, code, .. } => {
                let is_part =
                    |name: &String| parts.iter().any(|part| name_of(&part.buffer) == *name);
                self.mentioned.extend(mentions(code).filter(|name| !is_part(name)));
                parts.iter().collect()
            }
        };
        self.mention(parts.iter().flat_map(|part| part.start.iter().chain(&part.end)));
    }

    /// A bare name is a value or an argument, never a buffer's length.
    fn mention<'e>(&mut self, exprs: impl IntoIterator<Item = &'e Expr>) {
        let compound = exprs.into_iter().filter(|expr| as_borrowed_name(expr).is_none());
        self.mentioned.extend(compound.flat_map(mentions));
    }

    pub(super) fn prologue(&mut self) {
        let graph = self.graph;
        self.refuse_duplicates();
        graph
            .constants()
            .for_each(|constant| self.define(&constant.name, Named::Constant(&constant.ty)));
        let mut declared = Vec::new();
        for (place, parameter) in graph.parameters.iter().enumerate() {
            let name = &parameter.name;
            let named = match (&parameter.passing, parameter.passing.array()) {
                (_, Some(array)) => {
                    let buffer = self.add_buffer(name, array, Role::Parameter(place));
                    declared.push((name, buffer, array, &parameter.passing));
                    Named::Buffer(buffer)
                }
                (Passing::Value { ty, .. }, _) => Named::Value(name, Some(ty)),
                _ => Named::Event,
            };
            self.define(name, named);
        }
        for (name, buffer, array, passing) in declared {
            self.declare(buffer, &array.sizes);
            // The parameter has its length already, but not an image's other sizes.
            if array.dimensions > 1 {
                self.name_buffer(name, buffer);
            }
            if !matches!(passing, Passing::Resident { .. }) {
                self.node(
                    format!("upload {}", name_of(name)),
                    vec![(buffer, true)],
                    model::Work::Upload,
                );
            }
        }
        for parameter in graph.parameters.iter().filter(|p| matches!(p.passing, Passing::Event(_)))
        {
            let event = self.expression(&parameter.name, Meaning::Event(&parameter.name));
            let node = self.node(name_of(&parameter.name), Vec::new(), model::Work::Gate(event));
            self.add_label(&parameter.name, node);
        }
        for (place, result) in (graph.parameters.len()..).zip(&graph.results) {
            let Content::Array(array) = &result.content else { continue };
            let buffer = self.add_buffer(&result.name, array, Role::Result(place));
            if !array.sizes.is_empty() {
                self.declare(buffer, &array.sizes);
                self.name_buffer(&result.name, buffer);
            }
        }
    }

    fn refuse_duplicates(&mut self) {
        let graph = self.graph;
        let is_value = |name: &Ident| {
            graph
                .parameters
                .iter()
                .any(|p| p.name == *name && matches!(p.passing, Passing::Value { .. }))
        };
        let mut seen = HashSet::new();
        let own =
            graph.constants().map(|c| &c.name).chain(graph.parameters.iter().map(|p| &p.name));
        let twice: Vec<&Ident> = own.filter(|&name| !seen.insert(identity(name))).collect();
        // A value parameter may be returned.
        let mut returned = HashSet::new();
        let results = graph.results.iter().filter(|result| {
            let may_repeat = matches!(result.content, Content::Value(_)) && is_value(&result.name);
            !returned.insert(&result.name)
                || (seen.contains(&identity(&result.name)) && !may_repeat)
        });
        for name in twice.into_iter().chain(results.map(|result| &result.name)) {
            self.error(name, format!("`{name}` is declared twice"));
            self.has_unknown_writes = true;
        }
    }

    pub(super) fn epilogue(&mut self) {
        for (place, result) in (self.graph.parameters.len()..).zip(&self.graph.results) {
            let (name, text) = (&result.name, name_of(&result.name));
            let buffer =
                self.model.buffers.iter().position(|buffer| buffer.role == Role::Result(place));
            match buffer {
                Some(buffer) if !self.lives[buffer].is_written && matches!(self.lookup(name), Some(Named::Value(..))) => {
                    self.error(name, format!(
                        "the result `{name}` is a buffer, but the body makes it a value\nhelp: for a Rust array, put its type in parentheses"
                    ));
                    self.has_unknown_writes = true;
                }
                Some(buffer) if self.is_declared(buffer) => {
                    self.node(format!("download {text}"), vec![(buffer, false)], model::Work::Download);
                }
                Some(_) => self.error(name, format!(
                    "the result `{name}` has no size\nhelp: give it one here, or in a top-level `let {name}: [T; n];`"
                )),
                None if matches!(self.lookup(name), Some(Named::Value(..))) => {}
                None => self.error(name, format!("the result `{name}` needs a top-level `let {name} = ..;`")),
            }
        }
        self.end_segment();
        self.model.body = std::mem::take(&mut self.scope().items);
    }

    pub(super) fn statements(&mut self, statements: &'a [Statement]) {
        let is_nested = self.scopes.len() > 1;
        for statement in statements {
            match statement {
                Statement::Kernels(kernels) if is_nested => {
                    self.error(
                        kernels.unsafety,
                        "`unsafe kernels` belongs at the top level of the graph",
                    );
                }
                Statement::Const(constant) if is_nested => {
                    self.error(&constant.name, "a `const` belongs at the top level of the graph");
                }
                Statement::Kernels(_) | Statement::Const(_) => {}
                Statement::Require(condition) => {
                    let condition = self.expression(condition, Meaning::Condition(condition));
                    self.instruct(Instruction::Require(condition));
                }
                Statement::Scratch(name, array) => self.scratch(name, array),
                Statement::Stage(stage) => self.stage(stage),
                Statement::Rust(rust) => self.rust(rust),
                Statement::Control(branches) => self.control(branches),
            }
        }
    }

    fn scratch(&mut self, name: &'a Ident, array: &'a Array) {
        let is_result = |buffer: &model::Buffer| {
            matches!(buffer.role, Role::Result(_)) && buffer.name == name_of(name)
        };
        let result = self
            .model
            .buffers
            .iter()
            .take(self.graph.parameters.len() + self.graph.results.len())
            .position(is_result);
        let buffer = match result.filter(|_| self.scopes.len() == 1) {
            None => self.add_buffer(name, array, Role::Scratch),
            Some(result) if self.is_declared(result) => {
                return self.error(name, format!("the result `{name}` is declared already"));
            }
            Some(result) => {
                self.check_result_type(result, name, array);
                result
            }
        };
        self.declare(buffer, &array.sizes);
        self.name_buffer(name, buffer);
    }

    fn rust(&mut self, rust: &'a Rust) {
        self.refuse_stages_in(rust);
        if mentions(&rust.tokens).any(|word| word == "break" || word == "continue") {
            self.end_segment();
        }
        self.item(Item::Rust(&rust.tokens));
        rust.binds.iter().for_each(|pattern| self.define_values(pattern));
    }

    /// rustc would only say that it knows no such function.
    fn refuse_stages_in(&mut self, rust: &Rust) {
        let launches =
            names_before(rust.tokens.clone(), [Delimiter::Bracket, Delimiter::Parenthesis]);
        let nested =
            launches.iter().find(|name| self.is_kernel(name) && self.lookup(name).is_none());
        let nested = nested.map(|name| {
            (name, "a stage is a statement, and cannot be part of an expression".into())
        });
        let called = rust.call.as_ref().and_then(|(name, arguments)| {
            let buffers = arguments.iter().filter_map(as_borrowed_name).filter(|(name, _)| self.find_buffer(name).is_some());
            let is_borrowed = buffers.map(|(_, borrow)| borrow.is_some()).min();
            let problem = match (is_borrowed, rust.uses_value) {
                (Some(true), true) if is_capitalised(name) => {
                    format!("a subgraph's results are its last arguments, as in `{name}(.., &mut result);`")
                }
                (_, false) if self.is_kernel(name) => format!("a kernel needs its global size, as in `{name}[n](..)`"),
                (Some(false), false) => {
                    let help = super::suggest(&name_of(name), "built-in stages", ["copy", "fill", "host", "swap"]);
                    format!("there is no stage `{name}`{help}")
                }
                _ => return None,
            };
            Some((name, problem))
        });
        if let Some((name, problem)) = nested.or(called) {
            self.error(name, problem);
            self.has_unknown_writes = true;
        }
    }

    fn control(&mut self, branches: &'a [Branch]) {
        self.end_segment();
        for Branch { heading, binds, is_loop, body } in branches {
            let block = (!heading.is_empty()).then(|| {
                self.model.blocks.push(text_of(heading));
                self.model.blocks.len() - 1
            });
            self.scopes.push(Scope::inner(block, *is_loop));
            binds.iter().for_each(|pattern| self.define_values(pattern));
            self.statements(body);
            self.end_segment();
            let body = self.scopes.pop().map(|scope| scope.items).unwrap_or_default();
            self.item(Item::Block { heading, is_loop: *is_loop, body });
        }
        for (buffer, writes) in std::mem::take(&mut self.scope().used_inside) {
            self.touch(buffer, writes);
        }
    }

    fn stage(&mut self, stage: &'a Stage) {
        let label = self.label(stage);
        let target = match &stage.work {
            Work::Host { target, .. } => target.as_ref(),
            _ => None,
        };
        if target.is_some() {
            self.item(Item::Expect);
        }
        let checked = match &stage.work {
            Work::Kernel(launch) => self.launch(launch),
            Work::Fill(part, value) => self.fill(part, value),
            Work::Copy(from, to) => self.copy(from, to),
            Work::Swap(a, b) => self.swap(a, b),
            Work::Host { parts, code, .. } => self.code(parts, code, None, target.is_some()),
            Work::Raw { unsafety, queue, parts, code } => {
                self.code(parts, code, Some((*unsafety, queue)), false)
            }
            Work::Subgraph { .. } => return self.subgraph(stage, label),
        };
        // A stage with an error keeps its label, so that `after` still finds it.
        let (uses, work) = checked.unwrap_or((Vec::new(), model::Work::Fence));
        let node = self.node(label, uses, work);
        self.add_stage(stage, node, [node; 2]);
        if let Some(target) = target {
            self.end_segment();
            self.item(Item::ReadBack(node, &target.tokens));
            target.binds.iter().for_each(|pattern| self.define_values(pattern));
        }
    }

    /// The callee records its own stages, so `after` works on a node before them and one after.
    fn subgraph(&mut self, stage: &'a Stage, label: String) {
        let Work::Subgraph { unsafety, path, constants, arguments } = &stage.work else { return };
        let (passed, uses) = self.pass(arguments);
        let fence =
            (!stage.after.is_empty() || self.labels.is_awaited(&label)).then(|| self.add_token());
        let add_fence = |this: &mut Self| {
            fence.map(|token| this.node(label.clone(), vec![(token, true)], model::Work::Fence))
        };
        let entry = add_fence(self);
        self.end_segment();
        let arguments = passed.iter().map(|passed| match passed {
            Passed::Buffer { buffer, .. } => Some(*buffer),
            Passed::Value(_) => None,
        });
        let work = model::Work::Subgraph { path, constants, arguments: arguments.collect(), fence };
        let node = self.outline_node(label.clone(), uses.clone(), work);
        self.item(Item::Call { node, unsafety: *unsafety, arguments: passed, span: stage.span });
        uses.into_iter().for_each(|(buffer, writes)| self.touch(buffer, writes));
        let exit = add_fence(self);
        self.add_stage(stage, node, [entry, exit].map(|end| end.unwrap_or(node)));
    }
}
