//! Checks ranges of buffers, for views and for the built-in stages.

use std::ops::Range;

use gpu_graph_core::opencl_c::{Data, Number};

use super::Binder;
use crate::compile::Parameter;
use crate::device::{Cell, Copying, Filling, Span, Transfer};
use crate::record::bind::{BufferNumber, MOST_PICKED_FILL_BYTES};
use crate::record::{Bounds, Expression, Value};
use crate::{Error, Result};

type BufferRange = (BufferNumber, Bounds);

impl Binder<'_, '_> {
    #[inline]
    pub(super) fn view(
        &mut self,
        (buffer, bounds): BufferRange,
        writes: bool,
        parameter: &Parameter,
        to: Cell<Span>,
    ) -> Result<()> {
        let span = Span::new(self.bytes(buffer, bounds)?, writes);
        to.set(self.row(), span);
        match parameter.objects_to_start(span.bytes().start) {
            Some(problem) => Err(self.unfit(buffer, parameter, &problem)),
            None => self.fits(buffer, span.bytes().len(), parameter),
        }
    }

    #[inline]
    pub(super) fn fits(
        &self,
        buffer: BufferNumber,
        bytes: usize,
        parameter: &Parameter,
    ) -> Result<()> {
        let problem = parameter.objects_to(bytes, self.device().limits());
        problem.map_or(Ok(()), |problem| Err(self.unfit(buffer, parameter, &problem)))
    }

    #[cold]
    pub(super) fn unfit(
        &self,
        buffer: BufferNumber,
        parameter: &Parameter,
        problem: &str,
    ) -> Error {
        Error::invalid(format!("`{}`, for {parameter}, {problem}", self.about(buffer).name))
    }

    #[inline(never)]
    pub(super) fn fill(
        &mut self,
        (buffer, bounds): BufferRange,
        value: Expression,
        cell: Cell<Filling>,
    ) -> Result<()> {
        let (bytes, element) = (self.bytes(buffer, bounds)?, self.element(buffer));
        let is_picked = self.about(buffer).pick().is_some();
        let (text, given) = (self.evaluator.text(value), self.evaluator.value(value)?);
        let (row, offset, bytes) = (&mut self.batch.words[self.row..], bytes.start, bytes.len());
        let wrong =
            |problem| Error::invalid(format!("`{text}` is {problem}, for an element of {element}"));
        let data = match (given, element.scalar) {
            // A pick that is `None` has no element.
            _ if is_picked && (bytes == 0 || text == "0") => {
                let zeros = Filling::zeros(element.size);
                cell.set(row, Filling { offset, bytes, element_bytes: zeros.len() });
                cell.followed_by(zeros.len()).get_mut(row).fill(0);
                return Ok(());
            }
            _ if is_picked && element.size > MOST_PICKED_FILL_BYTES => {
                return Err(wrong(format!(
                    "not `0`, which is all that suits beyond {MOST_PICKED_FILL_BYTES} bytes here"
                )));
            }
            (_, Some(scalar))
                if scalar.size() == element.size && !matches!(given, Value::Data(_)) =>
            {
                Data::Number(Number { scalar, lanes: 1 })
            }
            _ => Data::Record(element.size),
        };
        cell.set(row, Filling { offset, bytes, element_bytes: element.size });
        given.encode(data, cell.followed_by(element.size).get_mut(row)).map_err(wrong)
    }

    #[inline(never)]
    pub(super) fn copy(
        &mut self,
        from: BufferRange,
        to: BufferRange,
        cell: Cell<Copying>,
    ) -> Result<()> {
        let (source, target) = (self.range(from.0, from.1)?, self.range(to.0, to.1)?);
        let (a, b) = (self.shape(from.0), self.shape(to.0));
        let (from_name, to_name) = (self.about(from.0).name, self.about(to.0).name);
        let (read, written) = (self.bytes_of(from.0, &source), self.bytes_of(to.0, &target));
        let problem = if a.image.is_some() && b.image.is_some() && a != b {
            format!("`{from_name}` has {a} and `{to_name}` has {b}")
        } else if source.len() != target.len() {
            let (from, to) = (source.len(), target.len());
            format!("it reads {from} elements of `{from_name}` and writes {to} of `{to_name}`")
        } else if !(self.is_one_buffer(from.0, to.0) && overlap(&read, &written)) {
            cell.set(
                self.row(),
                Copying { from: read.start, to: written.start, bytes: written.len() },
            );
            return self.check_same_element(from.0, to.0);
        } else if from.0 == to.0 {
            format!("{source:?} and {target:?} of `{to_name}` overlap")
        } else {
            format!("`{from_name}` and `{to_name}` overlap in one buffer")
        };
        Err(Error::invalid(format!("`copy` needs two separate ranges of one size, but {problem}")))
    }

    #[inline]
    pub(super) fn swap(&self, a: BufferNumber, b: BufferNumber) -> Result<()> {
        let (first, second) = (self.shape(a), self.shape(b));
        self.check_same_element(a, b)?;
        if first == second || first.len().max(second.len()) == 0 {
            return Ok(());
        }
        let (a, b) = (self.about(a).name, self.about(b).name);
        Err(Error::invalid(format!(
            "`swap` needs equal sizes, but `{a}` has {first} and `{b}` has {second}"
        )))
    }

    #[inline(never)]
    pub(super) fn swap_by_copies(
        &mut self,
        [a, b]: [BufferNumber; 2],
        cells: [Cell<Copying>; 3],
    ) -> Result<()> {
        self.swap(a, b)?;
        let (first, second) = (self.bytes(a, [None; 2])?, self.bytes(b, [None; 2])?);
        let bytes = match self.is_one_buffer(a, b) && overlap(&first, &second) {
            false => first.len(),
            true if first == second => 0,
            true => {
                let (a, b) = (self.about(a).name, self.about(b).name);
                return Err(Error::invalid(format!(
                    "`swap` needs separate ranges, but `{a}` and `{b}` overlap"
                )));
            }
        };
        let moves = [(first.start, 0), (second.start, first.start), (0, second.start)];
        for (cell, (from, to)) in cells.into_iter().zip(moves) {
            cell.set(self.row(), Copying { from, to, bytes });
        }
        Ok(())
    }

    /// The code works on copies, and the second to go back would undo the first.
    pub(super) fn separate(&mut self, ranges: [(BufferNumber, Cell<Transfer>); 2]) -> Result<()> {
        let [(a, ours), (b, theirs)] = ranges.map(|(buffer, cell)| {
            let &Transfer { offset, bytes, .. } = cell.get(self.row());
            (buffer, offset..offset + bytes)
        });
        if !(self.is_one_buffer(a, b) && overlap(&ours, &theirs)) {
            return Ok(());
        }
        let (a, b) = (self.about(a).name, self.about(b).name);
        Err(Error::invalid(format!("`{a}` and `{b}` are both `&mut`, but overlap in one buffer")))
    }

    /// From the start of the whole buffer.
    #[inline]
    pub(super) fn bytes(&mut self, buffer: BufferNumber, bounds: Bounds) -> Result<Range<usize>> {
        self.range(buffer, bounds).map(|range| self.bytes_of(buffer, &range))
    }

    #[inline]
    fn bytes_of(&self, buffer: BufferNumber, elements: &Range<usize>) -> Range<usize> {
        let window = self.window(buffer);
        let Range { start, end } = window.shape.bytes_of(elements);
        window.start + start..window.start + end
    }

    #[inline]
    fn range(&mut self, buffer: BufferNumber, [start, end]: Bounds) -> Result<Range<usize>> {
        if self.window(buffer).is_missing {
            return Ok(0..0);
        }
        let start = start.map_or(Ok(0), |start| self.evaluator.size(start))?;
        let end = end.map(|end| self.evaluator.size(end)).transpose()?;
        let name = self.about(buffer).name;
        self.shape(buffer).range(
            start as i128,
            end.map(|end| end as i128),
            format_args!("`{name}`"),
        )
    }

    fn is_one_buffer(&self, a: BufferNumber, b: BufferNumber) -> bool {
        let id = |buffer: BufferNumber| {
            self.site.part.buffers[buffer].variable.map(|it| self.ledger.buffer(it))
        };
        a == b || id(a).is_some_and(|ours| Some(ours) == id(b))
    }
}

fn overlap(a: &Range<usize>, b: &Range<usize>) -> bool {
    a.start.max(b.start) < a.end.min(b.end)
}
