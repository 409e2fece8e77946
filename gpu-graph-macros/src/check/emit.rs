//! Adds to the model in the order of the text, opening and closing segments as needed.

use std::collections::HashMap;

use quote::ToTokens;
use syn::Expr;

use super::Checker;
use crate::model::{Expression, Instruction, Item, Meaning, Node, Segment, Work};
use crate::tokens::{identity, is_pure, text_of};

/// What is open at the end of the model.
#[derive(Default)]
pub struct Cursor {
    in_segment: bool,
    /// Where the instructions and expressions that no item runs yet start.
    instructions: usize,
    expressions: usize,
    /// No Rust statement comes between those expressions, so equal ones are evaluated once.
    known: HashMap<String, usize>,
}

impl<'a> Checker<'a> {
    /// The open segment, which it opens if there is none.
    pub(super) fn segment(&mut self) -> usize {
        if !std::mem::replace(&mut self.cursor.in_segment, true) {
            let (segment, next) = (self.model.segments.len(), self.model.instructions.len());
            let is_in_loop = self.scopes.iter().any(|scope| scope.is_loop);
            self.model.segments.push(Segment {
                instructions: next..next,
                is_in_loop,
                ..Segment::default()
            });
            self.scope().items.push(Item::Begin(segment));
        }
        self.model.segments.len() - 1
    }

    /// Adds an item after the instructions so far.
    pub(super) fn item(&mut self, item: Item<'a>) {
        let instructions = self.cursor.instructions..self.model.instructions.len();
        let expressions = self.cursor.expressions..self.model.expressions.len();
        (self.cursor.instructions, self.cursor.expressions) = (instructions.end, expressions.end);
        self.cursor.known.clear();
        if !instructions.is_empty() {
            self.scope().items.push(Item::Run { instructions, expressions });
        }
        self.scope().items.push(item);
    }

    pub(super) fn end_segment(&mut self) {
        if std::mem::take(&mut self.cursor.in_segment) {
            self.item(Item::End);
        }
    }

    pub(super) fn instruct(&mut self, instruction: Instruction) {
        let segment = self.segment();
        self.model.segments[segment].instructions.end += 1;
        self.model.instructions.push(instruction);
    }

    /// Adds a node that no segment runs.
    pub(super) fn outline_node(
        &mut self,
        label: String,
        uses: Vec<(usize, bool)>,
        work: Work<'a>,
    ) -> usize {
        let blocks = self.scopes.iter().filter_map(|scope| scope.block).collect();
        self.model.nodes.push(Node { label, blocks, uses, after: Vec::new(), work });
        self.model.nodes.len() - 1
    }

    pub(super) fn node(
        &mut self,
        label: String,
        uses: Vec<(usize, bool)>,
        work: Work<'a>,
    ) -> usize {
        let segment = self.segment();
        uses.iter().for_each(|&(buffer, writes)| self.touch(buffer, writes));
        let node = self.outline_node(label, uses, work);
        self.model.segments[segment].nodes.push(node);
        self.instruct(Instruction::Stage(node));
        node
    }

    pub(super) fn expression(&mut self, source: impl ToTokens, meaning: Meaning<'a>) -> usize {
        let shareable = match meaning {
            Meaning::Integer(expr) => Some((expr, "integer".into())),
            Meaning::Expected(expr, expectation) => Some((expr, expectation.to_string())),
            Meaning::Typed(expr, ref ty) => Some((expr, ty.to_string())),
            Meaning::Literal(expr) | Meaning::Unknown(expr) => Some((expr, "unknown".into())),
            _ => None,
        };
        let shareable = shareable.filter(|(expr, _)| is_pure(expr));
        let key = shareable.map(|(expr, kind): (_, String)| format!("{kind} {}", identity(expr)));
        if key.is_none() && !matches!(meaning, Meaning::Code(_) | Meaning::Zero(_)) {
            // It may change a variable that an earlier expression reads.
            self.cursor.known.clear();
        }
        let next = self.model.expressions.len();
        let number = key.map_or(next, |key| *self.cursor.known.entry(key).or_insert(next));
        if number == next {
            self.model.expressions.push(Expression { text: text_of(source), meaning });
        }
        number
    }

    pub(super) fn sizes(&mut self, sizes: &'a [Expr]) -> Vec<usize> {
        sizes.iter().map(|size| self.size(size)).collect()
    }

    pub(super) fn size(&mut self, size: &'a Expr) -> usize {
        self.refuse_buffer(size);
        self.expression(size, Meaning::Integer(size))
    }
}
