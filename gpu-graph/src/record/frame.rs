//! One call of a graph's body, as its generated code sees it.

use std::ops::Range;

use smallvec::SmallVec;

use super::binder::{Binder, declared_shape};
use super::built::{CallSite, SlotRules, SlotSource, VariableId};
use super::evaluator::{Evaluate, Evaluator};
use super::ledger::{Given, Window};
use super::recorder::OpenPass;
use super::{Expression, Fault, Member, ReadBack, Reads, Recorder, Value, Writes};
use crate::compile::{Routine, SegmentId, Slot};
use crate::device::Filling;
use crate::schedule::{Batch, Extra, JobBufferId, Passes, Until};
use crate::{Error, ErrorKind, Result};

/// It stops a list whose loop never ends.
const MOST_ENTRIES: usize = 1 << 16;

/// Proves that a body reached its end, which a `return` in the user's code would not.
#[derive(Debug)]
pub struct Left(());

#[derive(Debug)]
pub struct Frame<'a> {
    recorder: &'a mut Recorder,
    site: CallSite<'a>,
    /// That of the open pass, or of the last.
    segment: SegmentId,
}

impl<'a> Frame<'a> {
    #[inline]
    pub fn new(recorder: &'a mut Recorder, site: CallSite<'a>) -> Self {
        for &token in &site.part.tokens {
            let about = &site.built.variables[token];
            recorder.tables.ledger.open(
                token,
                about,
                Default::default(),
                None,
                &mut recorder.batch,
            );
        }
        Self { recorder, site, segment: SegmentId::new(0) }
    }

    /// Gives a parameter or a result its buffer.
    #[inline]
    pub fn bind<T: ?Sized>(&mut self, buffer: usize, Reads { given, sizes, start }: Reads<T>) {
        let (keys, ledger) = (self.site.part.buffers[buffer], &mut self.recorder.tables.ledger);
        let (variable, given) = keys.variable.zip(given).expect("what is passed on is not private");
        ledger.give(variable, given, self.site.part.path.is_empty());
        ledger.set_window(keys.shape, Window { start, ..sizes.shape.into() });
    }

    #[inline]
    pub fn reads<T: ?Sized>(&self, buffer: usize) -> Reads<T> {
        let (keys, ledger) = (self.site.part.buffers[buffer], &self.recorder.tables.ledger);
        let given = keys.variable.map(|variable| Given::Buffer(ledger.buffer(variable)));
        let &Window { shape, start, .. } = ledger.window(keys.shape);
        Reads { start, ..Reads::new(given, shape) }
    }

    #[inline]
    pub fn writes<T: ?Sized>(&self, buffer: usize) -> Writes<T> {
        Writes(self.reads(buffer))
    }

    /// Starts a list of scratch.
    pub fn list<T: ?Sized>(&mut self, buffer: usize) -> Vec<Member<T>> {
        let (list, Recorder { tables, batch, .. }) = (self.variable(buffer), &mut *self.recorder);
        tables.ledger.close(list, &self.site.built.variables[list], batch);
        Vec::new()
    }

    /// Adds an entry with these sizes, which are among `expressions`.
    pub fn extend<T: ?Sized>(
        &mut self,
        (buffer, entries): (usize, &mut Vec<Member<T>>),
        sizes: &[Expression],
        expressions: Range<Expression>,
        mut evaluate: impl FnMut(Expression, &mut Option<Value>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let (CallSite { built, part }, list) = (self.site, self.variable(buffer));
        let (Recorder { engine, tables, batch, .. }, index) = (&mut *self.recorder, entries.len());
        let (row, tables) = (&part.definition.buffers[buffer], &mut ***tables);
        let values = &mut tables.values[part.first_expression..];
        values[expressions].fill_with(|| None);
        let mut evaluator = Evaluator::new(part.definition, &mut evaluate, values);
        let shape = match index {
            MOST_ENTRIES => {
                Err(Error::invalid(format!("a list has at most {MOST_ENTRIES} entries")))
            }
            _ => declared_shape(row, sizes, &mut evaluator, engine.device()),
        };
        let shape = shape.map_err(|error| {
            Fault(part.place(error.leads_to(error.kind(), format_args!("`{}[{index}]`", row.name))))
        })?;
        let entry = tables.ledger.entry(list, index);
        let id = tables.ledger.open(entry, &built.variables[list], shape.layout(), None, batch);
        entries.push(Member::new(Reads::new(Some(Given::Buffer(id)), shape), true));
        Ok(())
    }

    fn variable(&self, buffer: usize) -> VariableId {
        self.site.part.buffers[buffer].variable.expect("a list is not private")
    }

    /// Evaluates an argument of the subgraph that a node calls. It is the definition's `pick`.
    #[inline]
    pub fn lend<T>(
        &self,
        node: usize,
        pick: usize,
        argument: impl FnOnce() -> Result<T, Fault>,
    ) -> Result<T, Fault> {
        argument().map_err(|Fault(error)| {
            let part = self.site.part;
            let error = error
                .leads_to(error.kind(), format_args!("`{}`", part.definition.buffers[pick].name));
            Fault(error.in_stage(&part.definition.nodes[node].label_in(&part.path)))
        })
    }

    pub(super) fn out_of_reach(&self, buffer: usize) -> Fault {
        let (part, name) = (self.site.part, self.site.part.definition.buffers[buffer].name);
        Fault(part.place(Error::invalid(format!(
            "a variable gives `{name}` to a subgraph, but that is out of scope there"
        ))))
    }

    /// Starts a pass through a segment.
    #[inline]
    pub fn begin(&mut self, segment: usize) {
        self.assert_between_passes();
        self.segment = self.site.part.segments[segment];
        let (width, Batch { passes, words, extras, .. }) =
            (self.routine().row_width, &mut **self.recorder.batch);
        let row = words.len();
        match passes.last() {
            Some(last) if last.routine == self.segment && last.end_of_rows() == row => {
                words.extend_from_within(row - width..);
            }
            _ => words.resize(row + width, 0),
        }
        self.recorder.cursor.open_pass =
            Some(OpenPass { first_word: row, first_extra: extras.len() });
    }

    /// Carries out some of the definition's instructions. They have these expressions.
    #[inline]
    pub fn run(
        &mut self,
        instructions: Range<usize>,
        expressions: Range<Expression>,
        mut evaluate: impl FnMut(Expression, &mut Option<Value>) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.carry_out(instructions, expressions, &mut evaluate).map_err(Fault)
    }

    fn carry_out(
        &mut self,
        instructions: Range<usize>,
        expressions: Range<Expression>,
        evaluate: Evaluate,
    ) -> Result<()> {
        let (site @ CallSite { built, part }, recorder) = (self.site, &mut *self.recorder);
        let row = recorder.cursor.open_pass.expect("instructions belong to a segment").first_word;
        let tables = &mut **recorder.tables;
        let values = &mut tables.values[part.first_expression..];
        values[expressions].iter_mut().for_each(Value::clear);
        let mut binder = Binder {
            site,
            engine: &recorder.engine,
            evaluator: Evaluator::new(part.definition, evaluate, values),
            ledger: &mut tables.ledger,
            batch: &mut recorder.batch,
            row,
            borrows_host_memory: recorder.borrows_host_memory,
        };
        for staged in
            &part.binds[part.first_binds[instructions.start]..part.first_binds[instructions.end]]
        {
            binder.bind(&staged.bind).map_err(|error| match staged.stage {
                Some(stage) => error.in_stage(&built.executable.compiled.labels[stage].name),
                None => part.place(error),
            })?;
        }
        Ok(())
    }

    /// Adds the open pass to the batch.
    #[inline]
    pub fn end(&mut self) {
        if !self.repeat_last_pass() {
            self.add_new_pass();
        }
    }

    /// A shortcut for what [`add_new_pass`](Self::add_new_pass) would find.
    #[inline]
    fn repeat_last_pass(&mut self) -> bool {
        let (routine, Recorder { tables, batch, cursor, .. }) =
            (self.routine(), &mut *self.recorder);
        let Batch { passes, words, .. } = &mut ***batch;
        let is_steady = cursor.steady == Some((self.segment, tables.ledger.changes()));
        let Some(last) = passes.last_mut().filter(|_| is_steady) else { return false };
        let is_repeat = routine.choose_kernels(&mut words[last.end_of_rows()..]);
        if is_repeat {
            last.count += 1;
            (cursor.open_pass, cursor.commands) = (None, cursor.commands + routine.weight);
        }
        is_repeat
    }

    fn add_new_pass(&mut self) {
        let (built, routine) = (self.site.built, self.routine());
        let changes = self.recorder.tables.ledger.changes();
        let (rules, first_buffer) =
            (&built.slot_rules[self.segment], self.recorder.batch.buffers.len());
        let OpenPass { first_word, first_extra } =
            self.recorder.cursor.open_pass.take().expect("`begin` came first");
        self.fill_slots(rules);
        self.mark_unwritten(rules, first_buffer, first_word);
        self.track_writes(rules, first_buffer);
        if !routine.source.stages.is_empty() {
            let row_width = routine.row_width;
            let pass = Passes {
                routine: self.segment,
                count: 1,
                row_width,
                first_buffer,
                first_word,
                first_extra,
            };
            self.add_pass(routine, pass);
        }
        let Recorder { tables, batch, .. } = &mut *self.recorder;
        rules.seals.iter().for_each(|&variable| tables.ledger.seal(variable, batch));
        rules
            .closes
            .iter()
            .for_each(|&variable| tables.ledger.close(variable, &built.variables[variable], batch));
        let Recorder { tables, batch, cursor, .. } = &mut *self.recorder;
        let is_last = batch.passes.last().is_some_and(|last| {
            last.routine == self.segment && last.end_of_rows() == batch.words.len()
        });
        let is_steady = is_last && cursor.may_join && tables.ledger.changes() == changes;
        cursor.steady = is_steady.then_some((self.segment, changes));
    }

    #[inline]
    fn routine(&self) -> &'a Routine {
        &self.site.built.executable.compiled.routines[self.segment]
    }

    #[inline]
    fn fill_slots(&mut self, rules: &SlotRules) {
        let Recorder { tables, batch, .. } = &mut *self.recorder;
        for source in &rules.slots {
            let buffer = match *source {
                SlotSource::Named(variable) => tables.ledger.buffer(variable),
                SlotSource::Private(variable, ref shapes) => {
                    let layouts = shapes.iter().map(|&shape| tables.ledger.shape(shape).layout());
                    let (about, largest) = (&self.site.built.variables[variable], layouts.max());
                    tables.ledger.open(variable, about, largest.unwrap_or_default(), None, batch)
                }
            };
            batch.buffers.push(buffer);
        }
    }

    /// Tells the pass's host stages what they need not download.
    #[inline]
    fn mark_unwritten(&mut self, rules: &SlotRules, first_buffer: usize, first_word: usize) {
        let Recorder { tables, batch, .. } = &mut *self.recorder;
        for &(slot, cell) in &rules.fetched {
            let unwritten =
                tables.ledger.unwritten_bytes(batch.buffers[first_buffer + slot.index()]);
            cell.set(&mut batch.words[first_word..], unwritten.is_some().into());
        }
    }

    /// Clears what the pass would add into unwritten, and notes what it leaves written.
    #[inline]
    fn track_writes(&mut self, rules: &SlotRules, first_buffer: usize) {
        let buffer = |batch: &Batch, slot: Slot| batch.buffers[first_buffer + slot.index()];
        for &(slot, routine) in &rules.clears {
            self.clear_if_unwritten(buffer(&self.recorder.batch, slot), routine);
        }
        if let Some(routine) = self.site.built.clear {
            for &slot in &rules.written {
                let written = buffer(&self.recorder.batch, slot);
                if self.recorder.tables.ledger.starts_at_zero(written) {
                    self.clear_if_unwritten(written, routine);
                }
            }
        }
        let Recorder { tables, batch, .. } = &mut *self.recorder;
        let is_written =
            |&[_, from]: &[_; 2]| tables.ledger.unwritten_bytes(buffer(batch, from)).is_none();
        let mut moved = SmallVec::<[bool; 8]>::new();
        rules.moved.iter().for_each(|slots| moved.push(is_written(slots)));
        for (&[to, _], is_written) in rules.moved.iter().zip(moved) {
            tables.ledger.set_written(buffer(batch, to), is_written);
        }
        rules.written.iter().for_each(|&slot| tables.ledger.set_written(buffer(batch, slot), true));
    }

    fn clear_if_unwritten(&mut self, buffer: JobBufferId, routine: SegmentId) {
        let Recorder { tables, batch, cursor, .. } = &mut *self.recorder;
        let Some(bytes) = tables.ledger.unwritten_bytes(buffer).filter(|&bytes| bytes > 0) else {
            return;
        };
        let (first_buffer, first_word) = (batch.buffers.len(), batch.words.len());
        batch.buffers.push(buffer);
        Filling::append_row(&mut batch.words, 0..bytes, Filling::zeros(bytes));
        let row_width = batch.words.len() - first_word;
        batch.passes.push(Passes {
            routine,
            count: 1,
            row_width,
            first_buffer,
            first_word,
            first_extra: 0,
        });
        cursor.commands += 1;
        tables.ledger.set_written(buffer, true);
    }

    /// It joins the passes before it if it differs from them only in its row.
    #[inline]
    fn add_pass(&mut self, routine: &Routine, pass: Passes) {
        let Recorder { batch, cursor, .. } = &mut *self.recorder;
        let Batch { passes, buffers, words, .. } = &mut ***batch;
        let may_join =
            routine.choose_kernels(&mut words[pass.first_word..]) && routine.is_one_list();
        let slots = |passes: &Passes| &buffers[passes.first_buffer..][..routine.slots.len()];
        match passes.last_mut().filter(|_| may_join && cursor.may_join) {
            Some(last)
                if last.routine == pass.routine
                    && last.end_of_rows() == pass.first_word
                    && slots(last).iter().eq(slots(&pass)) =>
            {
                last.count += 1;
                buffers.truncate(pass.first_buffer);
            }
            _ => _ = passes.push(pass),
        }
        cursor.may_join = may_join;
        cursor.commands += routine.weight;
    }

    /// Closes what a `break` has left open.
    #[inline]
    pub fn leave(self) -> Left {
        self.assert_between_passes();
        // The end of a launch closes everything anyway.
        if !self.site.part.path.is_empty() {
            let Recorder { tables, batch, .. } = self.recorder;
            for variable in self.site.part.variables.clone().map(Into::into) {
                tables.ledger.close(variable, &self.site.built.variables[variable], batch);
            }
        }
        Left(())
    }

    /// The panic becomes the run's error.
    #[inline]
    fn assert_between_passes(&self) {
        let is_between = self.recorder.cursor.open_pass.is_none();
        assert!(is_between, "a macro hid a `break` or `continue` from `gpu_graph!`; write it out");
    }

    /// Comes before each pass of a loop, and keeps the loop from running far ahead of the device.
    #[inline]
    pub async fn pass(&mut self) -> Result<(), Fault> {
        self.assert_between_passes();
        if self.recorder.is_full() {
            self.recorder.suspend(Until::Room).await;
        }
        self.recorder.cursor.loop_passes += 1;
        // The run has its error already, so nobody sees this one.
        if self.recorder.has_failed() { Err(stopped()) } else { Ok(()) }
    }

    /// Waits for the host stage that ended the last pass.
    pub async fn read_back<T: Send + 'static>(&mut self, place: ReadBack<T>) -> Result<T, Fault> {
        match self.recorder.batch.extras.last_mut() {
            Some(Extra::Code(work)) => work.is_read_back = true,
            _ => unreachable!("a read-back ends its segment"),
        }
        self.recorder.suspend(Until::ReadBack).await;
        place.take().ok_or_else(stopped)
    }

    /// What the subgraph that a node calls needs.
    #[inline]
    pub fn callee(&mut self, node: usize) -> (&mut Recorder, CallSite<'a>) {
        (self.recorder, CallSite { part: &self.site.part.callees[&node], ..self.site })
    }
}

fn stopped() -> Fault {
    Fault(Error::new(ErrorKind::Cancelled, "an earlier stage failed"))
}
