//! What a launch does, in the order of the text. Segments open and close as needed.

use std::mem;
use std::ops::Range;

use proc_macro2::TokenStream;
use quote::ToTokens;
use typed_index_collections::TiVec;

use super::expressions::Expressions;
use crate::model::{
    BlockId, ExpressionId, Instruction, InstructionId, Item, Meaning, Model, Node, NodeId, Segment,
    SegmentId, Use, Work,
};
use crate::tokens::text_of;

#[derive(Default)]
pub struct Script<'a> {
    nodes: TiVec<NodeId, Node<'a>>,
    blocks: TiVec<BlockId, String>,
    loops: Vec<BlockId>,
    segments: TiVec<SegmentId, Segment>,
    instructions: TiVec<InstructionId, Instruction>,
    expressions: Expressions<'a>,
    /// Of the innermost open block.
    items: Vec<Item<'a>>,
    /// Innermost last.
    open_blocks: Vec<OpenBlock<'a>>,
    open_segment: Option<SegmentId>,
    /// The first instruction that no item runs yet.
    first_pending: InstructionId,
}

struct OpenBlock<'a> {
    heading: TokenStream,
    /// A bare block has none.
    id: Option<BlockId>,
    is_loop: bool,
    items_before: Vec<Item<'a>>,
}

impl<'a> Script<'a> {
    /// How many blocks are open.
    pub fn depth(&self) -> usize {
        self.open_blocks.len()
    }

    /// The innermost open block, unless that is a bare one.
    pub fn block(&self) -> Option<BlockId> {
        self.open_blocks.last()?.id
    }

    pub fn is_in_loop(&self) -> bool {
        self.open_blocks.iter().any(|block| block.is_loop)
    }

    /// Whether the innermost block is inside a loop that is itself deeper than `depth`.
    pub fn is_block_in_loop_below(&self, depth: usize) -> bool {
        let blocks = self.open_blocks[depth..].split_last();
        blocks.is_some_and(|(_, outer)| outer.iter().any(|block| block.is_loop))
    }

    pub fn open_block(&mut self, heading: TokenStream, is_loop: bool) {
        self.end_segment();
        let id = (!heading.is_empty()).then(|| self.blocks.push_and_get_key(text_of(&heading)));
        self.loops.extend(id.filter(|_| is_loop));
        let items_before = mem::take(&mut self.items);
        self.open_blocks.push(OpenBlock { heading, id, is_loop, items_before });
    }

    pub fn close_block(&mut self) {
        self.end_segment();
        let OpenBlock { heading, is_loop, items_before, .. } =
            self.open_blocks.pop().expect("only an open block is closed");
        let body = mem::replace(&mut self.items, items_before);
        self.add_item(Item::Block { heading, is_loop, body });
    }

    /// The open segment, which it opens if there is none.
    pub fn segment(&mut self) -> SegmentId {
        self.open_segment.unwrap_or_else(|| {
            let next = self.instructions.next_key();
            let segment = Segment { instructions: next..next, ..Segment::default() };
            let segment = self.segments.push_and_get_key(segment);
            self.items.push(Item::Begin(segment));
            *self.open_segment.insert(segment)
        })
    }

    pub fn end_segment(&mut self) {
        if self.open_segment.take().is_some() {
            self.add_item(Item::End);
        }
    }

    /// Adds an item after the instructions so far.
    pub fn add_item(&mut self, item: Item<'a>) {
        let end = self.instructions.next_key();
        let instructions = mem::replace(&mut self.first_pending, end)..end;
        let expressions = self.expressions.take_pending();
        if !instructions.is_empty() {
            self.items.push(Item::Run { instructions, expressions });
        }
        self.items.push(item);
    }

    /// Adds an item that evaluates the pending expressions itself, between two segments.
    pub fn add_evaluating(&mut self, item: impl FnOnce(Range<ExpressionId>) -> Item<'a>) {
        debug_assert!(self.open_segment.is_none());
        self.items.push(item(self.expressions.take_pending()));
    }

    /// Within one, an expression with no effects has one value.
    pub fn epoch(&self) -> usize {
        self.expressions.epoch()
    }

    /// For an expression that may change a variable, and that no item has among its own.
    pub fn note_effect(&mut self) {
        self.expressions.note_effect();
    }

    /// How many have begun.
    pub fn segments(&self) -> usize {
        self.segments.len()
    }

    pub fn add_instruction(&mut self, instruction: Instruction) {
        let segment = self.segment();
        self.instructions.push(instruction);
        self.segments[segment].instructions.end = self.instructions.next_key();
    }

    pub fn add_expression(&mut self, source: impl ToTokens, meaning: Meaning<'a>) -> ExpressionId {
        self.expressions.add(source, meaning)
    }

    /// Adds a node that no segment runs.
    pub fn add_node(&mut self, label: String, uses: Vec<Use>, work: Work<'a>) -> NodeId {
        let blocks = self.open_blocks.iter().filter_map(|block| block.id).collect();
        self.nodes.push_and_get_key(Node { label, blocks, uses, after: Vec::new(), work })
    }

    /// Adds a node to the open segment.
    pub fn add_stage(&mut self, label: String, uses: Vec<Use>, work: Work<'a>) -> NodeId {
        let (segment, node) = (self.segment(), self.add_node(label, uses, work));
        self.segments[segment].nodes.push(node);
        self.add_instruction(Instruction::Stage(node));
        node
    }

    /// A model that has the script's tables and no others.
    pub fn finish(mut self) -> Model<'a> {
        debug_assert_eq!(self.depth(), 0, "every block is closed");
        self.end_segment();
        debug_assert_eq!(self.first_pending, self.instructions.next_key(), "an item runs each");
        let Self { nodes, blocks, loops, segments, instructions, expressions, items: body, .. } =
            self;
        let expressions = expressions.finish();
        Model {
            nodes,
            blocks,
            loops,
            segments,
            instructions,
            expressions,
            body,
            ..Model::default()
        }
    }
}
