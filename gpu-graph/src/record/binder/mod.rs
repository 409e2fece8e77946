//! Carries out binds: evaluates and checks all that a stage needs, before any driver sees it.

mod declarations;
mod picks;
mod ranges;

use std::sync::Arc;

use gpu_graph_core::opencl_c::{Element, Form};

use super::bind::{ArgumentBind, Bind, BufferNumber};
use super::evaluator::Evaluator;
use super::ledger::{Given, Ledger, Window};
use super::{BufferRow, CallSite, Expression, Value};
use crate::compile::{KnownKernel, Parameter};
use crate::device::{Bytes, Cell, Copying, Device, Filling, Shape, Transfer, Word, WorkSize};
use crate::schedule::{Batch, Engine, Extra, HostWork};
use crate::{Error, Result};
pub use declarations::declared_shape;

pub struct Binder<'a, 'e> {
    pub site: CallSite<'a>,
    pub engine: &'a Arc<Engine>,
    pub evaluator: Evaluator<'e>,
    pub ledger: &'a mut Ledger,
    pub batch: &'a mut Batch,
    /// Where the open pass's row starts among the batch's words.
    pub row: usize,
    /// Whether the device may work in host memory directly.
    pub borrows_host_memory: bool,
}

impl Binder<'_, '_> {
    #[inline(always)]
    pub fn bind(&mut self, bind: &Bind) -> Result<()> {
        match *bind {
            Bind::Size { global, origin, local, ref kernel, to } => {
                self.size((origin, global), local, kernel, to)
            }
            Bind::Pick(buffer, expression) => self.pick(buffer, expression),
            Bind::Argument { size, .. } | Bind::LocalTotal { size, .. }
                if size.get(self.row()).is_empty() =>
            {
                Ok(())
            }
            Bind::Argument { ref kernel, position, bind, .. } => {
                let parameter = || &kernel.parameters[position];
                match bind {
                    ArgumentBind::Integer(expression, to, fits) => {
                        match self.evaluator.value(expression)? {
                            &Value::Integer(value) if let Some(word) = fits.encode(value) => {
                                to.set_word(self.row(), word);
                                Ok(())
                            }
                            _ => self.value(expression, parameter(), to),
                        }
                    }
                    ArgumentBind::Value(expression, to) => {
                        match self.evaluator.value(expression)?.as_float(parameter().data) {
                            Some(word) => {
                                to.set_word(self.row(), word);
                                Ok(())
                            }
                            None => self.value(expression, parameter(), to),
                        }
                    }
                    ArgumentBind::Local(element, count, to) => {
                        self.local(element, count, parameter(), to)
                    }
                    ArgumentBind::Fits(buffer) => {
                        self.fits(buffer, self.shape(buffer).bytes(), parameter())
                    }
                    ArgumentBind::Picked { buffer, is_cast } => {
                        self.check_picked(buffer, is_cast, parameter())
                    }
                    ArgumentBind::View { buffer, bounds, writes, to } => {
                        self.view((buffer, bounds), writes, parameter(), to)
                    }
                }
            }
            Bind::LocalTotal { own, ref arguments, .. } => self.local_total(own, arguments),
            Bind::Require(condition) => self.require(condition),
            Bind::RuledOut => Err(Error::invalid(
                "the launch took a branch that the constants ruled out in `new`; its test must \
                 not depend on anything else, such as a variable with a constant's name",
            )),
            Bind::Declare(buffer, []) if self.is_on_device(buffer) => Ok(()),
            Bind::Declare(buffer, sizes) => self.declare(buffer, sizes),
            Bind::Transfer(buffer, to) => self.transfer(buffer, to),
            Bind::Range(buffer, bounds, to) => {
                let bytes = self.bytes(buffer, bounds)?;
                to.set(self.row(), Transfer { host: 0, offset: bytes.start, bytes: bytes.len() });
                Ok(())
            }
            Bind::Separate(ranges) => self.separate(ranges),
            Bind::Fill { to, value, cell } => self.fill(to, value, cell),
            Bind::Copy { from, to, cell } => self.copy(from, to, cell),
            Bind::Duplicate(buffer, cell) => {
                let bytes = self.shape(buffer).bytes();
                cell.set(self.row(), Copying { from: 0, to: 0, bytes });
                Ok(())
            }
            Bind::Clear(buffer, cell) => {
                let bytes = self.shape(buffer).bytes();
                cell.set(
                    self.row(),
                    Filling { offset: 0, bytes, element_bytes: Filling::zeros(bytes).len() },
                );
                Ok(())
            }
            Bind::Measure(buffer, cell) => {
                let bytes = self.shape(buffer).bytes();
                cell.set(self.row(), bytes);
                Ok(())
            }
            Bind::Swap(a, b) => self.swap(a, b),
            Bind::SwapByCopies(buffers, cells) => self.swap_by_copies(buffers, cells),
            Bind::Event(expression) | Bind::Code(expression) => self.extra(expression),
        }
    }

    #[inline(always)]
    fn row(&mut self) -> &mut [Word] {
        &mut self.batch.words[self.row..]
    }

    #[inline]
    fn device(&self) -> &dyn Device {
        self.engine.device()
    }

    fn about(&self, buffer: BufferNumber) -> &'static BufferRow {
        &self.site.part.definition.buffers[buffer.index()]
    }

    #[inline]
    fn shape(&self, buffer: BufferNumber) -> &Shape {
        &self.window(buffer).shape
    }

    #[inline]
    fn window(&self, buffer: BufferNumber) -> &Window {
        self.ledger.window(self.site.part.buffers[buffer].shape)
    }

    #[inline]
    fn element(&self, buffer: BufferNumber) -> Element {
        let (row, window) = (self.about(buffer), self.window(buffer));
        let picked = || Element { size: window.shape.element_size(), scalar: window.scalar };
        row.pick().map_or(row.element, |_| picked())
    }

    /// Whether the graph was given a buffer for it.
    #[inline]
    fn is_on_device(&self, buffer: BufferNumber) -> bool {
        matches!(self.given(buffer), Some(Given::Buffer(_)))
    }

    #[inline]
    fn given(&self, buffer: BufferNumber) -> Option<Given> {
        self.ledger.given(self.site.part.buffers[buffer].variable?)
    }

    #[inline]
    fn require(&mut self, condition: Expression) -> Result<()> {
        match self.evaluator.value(condition)? {
            Value::Truth(true) => Ok(()),
            _ => Err(Error::invalid(format!(
                "`require {}` is false",
                self.evaluator.text(condition)
            ))),
        }
    }

    #[inline(always)]
    fn size(
        &mut self,
        (origin, global): (&[Option<Expression>], &[Expression]),
        local: &[Expression],
        kernel: &KnownKernel,
        to: Cell<WorkSize>,
    ) -> Result<()> {
        let mut size = WorkSize { dimensions: global.len(), ..WorkSize::default() };
        match origin {
            [] => size.global = self.evaluator.extent(global)?,
            _ => [size.origin, size.global] = self.evaluator.ids(origin, global)?,
        }
        if !size.is_empty() {
            let group = match local {
                [] => kernel.built.required_group,
                _ => Some(self.evaluator.extent(local)?),
            };
            size.local = group.unwrap_or_default();
            // A loop's row starts as a copy of the last, whose size has passed the check.
            if to.get(self.row()).has_items_of(&size) && group.is_none_or(|group| group[0] != 0) {
                return Ok(());
            }
            kernel.check(&size, group, self.device().limits())?;
        }
        to.set(self.row(), size);
        Ok(())
    }

    #[inline(never)]
    fn value(&mut self, expression: Expression, parameter: &Parameter, to: Bytes) -> Result<()> {
        let to = to.get_mut(&mut self.batch.words[self.row..]);
        let encoded = match (self.evaluator.value(expression)?, parameter.form) {
            (&Value::Sampler(sampler), Form::Sampler) => {
                to.copy_from_slice(&self.engine.device().sampler(sampler)?.to_ne_bytes());
                Ok(())
            }
            (value, _) => value.encode(parameter.data, to),
        };
        encoded.map_err(|problem| {
            let (text, data) = (self.evaluator.text(expression), parameter.data);
            Error::invalid(format!(
                "`{text}` is {problem}, but the kernel takes {parameter} ({data})"
            ))
        })
    }

    #[inline]
    fn local(
        &mut self,
        element: usize,
        count: Expression,
        parameter: &Parameter,
        to: Cell<usize>,
    ) -> Result<()> {
        let bytes = self.evaluator.size(count)?.saturating_mul(element);
        if bytes == 0 {
            return Err(Error::invalid(format!("the `__local` memory for {parameter} is empty")));
        }
        to.set(self.row(), bytes);
        Ok(())
    }

    #[inline]
    fn local_total(&mut self, own: u64, arguments: &[Cell<usize>]) -> Result<()> {
        let row = self.row();
        let bytes =
            arguments.iter().fold(own, |all, cell| all.saturating_add(*cell.get(row) as u64));
        self.device().check_local_memory(bytes)
    }

    #[inline(never)]
    fn extra(&mut self, expression: Expression) -> Result<()> {
        let extra = match self.evaluator.take(expression)? {
            Value::Code(code) => Extra::Code(HostWork::new(code)),
            Value::Event(event) => {
                self.engine.check_owns(&event.0.engine, "the event")?;
                Extra::event(event.0)
            }
            _ => unreachable!("the macro gives a gate an event, and a host stage code"),
        };
        self.batch.extras.push(extra);
        Ok(())
    }
}
