//! Evaluates and checks what each kind of stage needs.

use std::ops::Range;

use gpu_graph_core::opencl_c::{Data, Number};

use super::arguments::encode;
use super::evaluator::Evaluator;
use super::{Bounds, Expression, Frame, Node, Value, Work};
use crate::execution::{Action, HostWork, Stage};
use crate::step::same_context;
use crate::{Error, Result};

impl Frame<'_> {
    #[inline]
    pub(super) fn action(
        &mut self,
        node: &Node,
        stage: &Stage,
        evaluator: &mut Evaluator,
    ) -> Result<Action> {
        let buffer = |use_index: usize| node.uses[use_index].0;
        match (&node.work, &stage.call) {
            (&Work::Kernel { global, local, arguments, .. }, Some(call)) => {
                self.launch(node, call, [global, local], arguments, evaluator)
            }
            (Work::Upload, _) => {
                Ok(self.host_memory(buffer(0)).map_or(Action::Nothing, Action::Upload))
            }
            (Work::Download, _) => {
                Ok(self.host_memory(buffer(0)).map_or(Action::Nothing, Action::Download))
            }
            (&Work::Gate(event), _) => self.gate(event, evaluator),
            (&Work::Fill(bounds, value), _) => self.fill(buffer(0), bounds, value, evaluator),
            (&Work::Copy(from, to), _) => self.copy((buffer(0), from), (buffer(1), to), evaluator),
            (Work::Swap, _) => self.swap(buffer(0), buffer(1)),
            (&Work::Host(bounds, code), _) => {
                let ranges = bounds
                    .iter()
                    .enumerate()
                    .map(|(n, &bounds)| self.bytes(buffer(n), bounds, evaluator));
                let ranges = ranges.collect::<Result<_>>()?;
                self.code(code, ranges, false, evaluator)
            }
            (&Work::Raw(buffers, code), _) => self.code(code, vec![0..0; buffers], true, evaluator),
            (Work::Fence | Work::Subgraph { .. } | Work::Kernel { .. }, _) => Ok(Action::Nothing),
        }
    }

    /// A subgraph's parameters and results have none.
    fn host_memory(&self, buffer: usize) -> Option<std::sync::Arc<crate::memory::HostBlock>> {
        Some(self.recorder.transfers[self.buffers[buffer].transfer?].as_ref()?.0.clone())
    }

    pub(super) fn name(&self, buffer: usize) -> &'static str {
        self.site.part.definition.buffers[buffer].name
    }

    fn gate(&self, event: Expression, evaluator: &mut Evaluator) -> Result<Action> {
        let Value::Event(event) = evaluator.take(event)? else { return Ok(Action::Nothing) };
        same_context(self.recorder.context.engine(), &event.0.engine, "the event")?;
        Ok(Action::Gate(event.0))
    }

    fn code(
        &self,
        code: Expression,
        ranges: Vec<Range<usize>>,
        is_raw: bool,
        evaluator: &mut Evaluator,
    ) -> Result<Action> {
        let Value::Code(code) = evaluator.take(code)? else { return Ok(Action::Nothing) };
        Ok(Action::Host(Box::new(HostWork::new(Some(code), ranges, is_raw))))
    }

    fn fill(
        &mut self,
        buffer: usize,
        bounds: Bounds,
        value: Expression,
        evaluator: &mut Evaluator,
    ) -> Result<Action> {
        let to = self.bytes(buffer, bounds, evaluator)?;
        let (given, text) = (evaluator.take(value)?, evaluator.text(value));
        let element = self.site.part.definition.buffers[buffer].element;
        let data = match (&given, element.scalar) {
            (Value::Integer(_) | Value::Literal(_), Some(scalar)) => {
                Data::Number(Number { scalar, lanes: 1 })
            }
            _ => Data::Record(element.size),
        };
        let values = &mut self.recorder.batch.values;
        let start = values.len();
        encode(&given, data, values).map_err(|problem| {
            Error::invalid(format!("`{text}` is {problem}, for an element of {element}"))
        })?;
        Ok(Action::Fill { to, element: start..values.len() })
    }

    fn copy(
        &self,
        from: (usize, Bounds),
        to: (usize, Bounds),
        evaluator: &mut Evaluator,
    ) -> Result<Action> {
        let (source, target) =
            (self.range(from.0, from.1, evaluator)?, self.range(to.0, to.1, evaluator)?);
        let (a, b) = (self.shape(from.0), self.shape(to.0));
        let (from_name, to_name) = (self.name(from.0), self.name(to.0));
        let problem = if a.image.is_some() && b.image.is_some() && a != b {
            format!("`{from_name}` has {a} and `{to_name}` has {b}")
        } else if source.len() != target.len() {
            let (from, to) = (source.len(), target.len());
            format!("it reads {from} elements of `{from_name}` and writes {to} of `{to_name}`")
        } else if from.0 == to.0 && source.start.max(target.start) < source.end.min(target.end) {
            format!("{source:?} and {target:?} of `{to_name}` overlap")
        } else {
            return Ok(Action::Copy { from: a.bytes_of(&source).start, to: b.bytes_of(&target) });
        };
        Err(Error::invalid(format!("`copy` needs two separate ranges of one size, but {problem}")))
    }

    #[inline]
    fn swap(&self, a: usize, b: usize) -> Result<Action> {
        let (first, second) = (self.shape(a), self.shape(b));
        if first == second {
            return Ok(Action::Swap);
        }
        let (a, b) = (self.name(a), self.name(b));
        Err(Error::invalid(format!(
            "`swap` needs equal sizes, but `{a}` has {first} and `{b}` has {second}"
        )))
    }

    fn bytes(
        &self,
        buffer: usize,
        bounds: Bounds,
        evaluator: &mut Evaluator,
    ) -> Result<Range<usize>> {
        Ok(self.shape(buffer).bytes_of(&self.range(buffer, bounds, evaluator)?))
    }

    fn range(
        &self,
        buffer: usize,
        [start, end]: Bounds,
        evaluator: &mut Evaluator,
    ) -> Result<Range<usize>> {
        let shape = self.shape(buffer);
        let start = start.map_or(Ok(0), |start| evaluator.size(start))?;
        let end = end.map_or(Ok(shape.len()), |end| evaluator.size(end))?;
        if start <= end && end <= shape.len() {
            return Ok(start..end);
        }
        Err(Error::invalid(format!(
            "{start}..{end} is no range of `{}`, which has {shape}",
            self.name(buffer)
        )))
    }
}
