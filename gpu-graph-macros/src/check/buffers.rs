//! A graph's buffers: whether anything has written each, and where its life ends.

use proc_macro2::Span;
use syn::Ident;
use typed_index_collections::TiVec;

use super::diagnostics::Diagnostics;
use super::script::Script;
use crate::model::{Buffer, BufferId, Role, Segment, SegmentId, Use};
use crate::syntax::Array;
use crate::tokens::name_of;

#[derive(Default)]
pub struct Buffers<'a> {
    all: TiVec<BufferId, Buffer<'a>>,
    lives: TiVec<BufferId, Life<'a>>,
    /// Uses inside a block that the buffer's own scope has yet to see the end of.
    inner_uses: Vec<Use>,
}

#[derive(Default)]
struct Life<'a> {
    /// A token has none.
    name: Option<&'a Ident>,
    /// Of its scope.
    depth: usize,
    is_written: bool,
    is_always_empty: bool,
    /// Whether it needs a name of its own at run time, even if one segment has all its uses.
    is_pinned: bool,
    early_read: Option<EarlyRead>,
    /// Missing until it is declared.
    segments: Option<Segments>,
}

/// The first read that comes before every write.
#[derive(Clone, Copy)]
struct EarlyRead {
    span: Span,
    /// In a branch inside a loop, it may be reading what an earlier pass wrote.
    may_follow_write: bool,
}

/// All three are in the buffer's own scope.
#[derive(Clone, Copy)]
struct Segments {
    declaration: SegmentId,
    last_write: SegmentId,
    last_use: SegmentId,
}

impl<'a> Buffers<'a> {
    pub fn add(&mut self, name: &'a Ident, array: &'a Array, role: Role, depth: usize) -> BufferId {
        let is_written = matches!(role, Role::Parameter(_));
        self.lives.push(Life { name: Some(name), depth, is_written, ..Life::default() });
        let buffer = Buffer { name: name_of(name), array: Some(array), role };
        self.all.push_and_get_key(buffer)
    }

    /// For a pick, or a parameter that is a group. Neither has a life that the graph begins or ends.
    pub fn add_lifeless(&mut self, name: String, role: Role) -> BufferId {
        self.lives.push(Life { is_written: true, ..Life::default() });
        self.all.push_and_get_key(Buffer { name, array: None, role })
    }

    pub fn pin(&mut self, buffer: BufferId) {
        self.lives[buffer].is_pinned = true;
    }

    pub fn add_token(&mut self) -> BufferId {
        self.lives.push(Life::default());
        self.all.push_and_get_key(Buffer::token())
    }

    pub fn get(&self, buffer: BufferId) -> &Buffer<'a> {
        &self.all[buffer]
    }

    pub fn find(&self, is_wanted: impl FnMut(&Buffer<'a>) -> bool) -> Option<BufferId> {
        self.all.position(is_wanted)
    }

    pub fn declare(&mut self, buffer: BufferId, segment: SegmentId) {
        debug_assert!(!self.is_declared(buffer), "a buffer is declared once");
        self.lives[buffer].segments =
            Some(Segments { declaration: segment, last_write: segment, last_use: segment });
    }

    pub fn is_declared(&self, buffer: BufferId) -> bool {
        self.lives[buffer].segments.is_some()
    }

    pub fn is_written(&self, buffer: BufferId) -> bool {
        self.lives[buffer].is_written
    }

    pub fn set_written(&mut self, buffer: BufferId, is_written: bool) {
        self.lives[buffer].is_written = is_written;
    }

    /// Such a buffer has nothing to write.
    pub fn set_always_empty(&mut self, buffer: BufferId) {
        let life = &mut self.lives[buffer];
        (life.is_always_empty, life.is_written) = (true, true);
    }

    pub fn is_always_empty(&self, buffer: BufferId) -> bool {
        self.lives[buffer].is_always_empty
    }

    /// It `is_picked` if some passes may read another buffer in its place.
    pub fn note_read(&mut self, buffer: BufferId, span: Span, is_picked: bool, script: &Script) {
        let life = &mut self.lives[buffer];
        if !life.is_written {
            let may_follow_write = is_picked || script.is_block_in_loop_below(life.depth);
            life.early_read.get_or_insert(EarlyRead { span, may_follow_write });
        }
    }

    /// Extends lives to here, or to the end of the block that is open in a buffer's own scope.
    pub fn extend_lives(&mut self, uses: &[Use], script: &mut Script) {
        for &used in uses {
            let Life { depth, segments: Some(segments), .. } = &mut self.lives[used.buffer] else {
                continue;
            };
            if *depth < script.depth() {
                self.inner_uses.push(used);
                continue;
            }
            segments.last_use = script.segment();
            if used.writes {
                segments.last_write = segments.last_use;
            }
        }
    }

    /// For the end of a loop, a block, or the last branch of a choice.
    pub fn extend_lives_past_block(&mut self, script: &mut Script) {
        let is_ours = |used: &mut Use| self.lives[used.buffer].depth == script.depth();
        let uses: Vec<_> = self.inner_uses.extract_if(.., is_ours).collect();
        self.extend_lives(&uses, script);
    }

    pub fn report_unwritten(&self, diagnostics: &mut Diagnostics) {
        for (buffer, life) in self.all.iter().zip(&self.lives) {
            let (Some(name), Some(_)) = (life.name, life.segments) else { continue };
            match life.early_read.filter(|read| !(read.may_follow_write && life.is_written)) {
                Some(read) if buffer.role == Role::Group(None) => diagnostics.error_at(read.span, format!(
                    "`{name}` is read here, but nothing writes any of its entries\n\
                     help: write one first, as with `fill({name}[0], 0);`"
                )),
                Some(read) => diagnostics.error_at(read.span, format!(
                    "`{name}` is read here, but nothing has written it yet\n\
                     help: move the stage that writes it above this one, or start with `fill({name}, 0);`"
                )),
                None if !life.is_written && matches!(buffer.role, Role::Result(_)) => {
                    diagnostics.error(name, format!("no stage writes the result `{name}`"));
                }
                None => {}
            }
        }
    }

    /// Tells each segment which lives end in it.
    pub fn finish(self, segments: &mut TiVec<SegmentId, Segment>) -> TiVec<BufferId, Buffer<'a>> {
        debug_assert!(self.inner_uses.is_empty(), "every block has ended");
        for (buffer, life) in self.lives.iter_enumerated() {
            let Some(Segments { declaration, last_write, last_use }) = life.segments else {
                continue;
            };
            debug_assert!(declaration <= last_write && last_write <= last_use);
            segments[last_use].closes.push(buffer);
            if last_write < last_use {
                segments[last_write].seals.push(buffer);
            }
            if self.all[buffer].role == Role::Scratch && declaration == last_use && !life.is_pinned
            {
                segments[declaration].private.push(buffer);
            }
        }
        self.all
    }
}
