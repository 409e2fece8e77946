//! Carries out binds: evaluates and checks all that a stage needs, before any driver sees it.

use std::fmt::Display;
use std::ops::Range;

use gpu_graph_core::opencl_c::{Data, Form, Number, Space};

use super::bind::{ArgumentBind, Bind, BufferNumber};
use super::evaluator::Evaluator;
use super::ledger::{Given, Ledger};
use super::{Bounds, BufferRole, BufferRow, CallSite, Expression, Value};
use crate::compile::{Kernel, Parameter};
use crate::device::{Bytes, Cell, Copying, Device, Filling, Shape, Transfer, Word, WorkSize};
use crate::schedule::{Batch, Engine, Extra, HostWork};
use crate::{Error, Result};

/// Below this, a copy costs less than telling the driver about host memory.
const SMALLEST_BORROWED_BYTES: usize = 256 << 10;

pub struct Binder<'a, 'e> {
    pub site: CallSite<'a>,
    pub engine: &'a Engine,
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
            Bind::Size { global, local, ref kernel, to } => self.size(global, local, kernel, to),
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
                    ArgumentBind::Fits(buffer) => self.fits(buffer, parameter()),
                }
            }
            Bind::LocalTotal { own, ref arguments, .. } => self.local_total(own, arguments),
            Bind::Require(condition) => self.require(condition),
            Bind::Declare(buffer, []) if self.is_on_device(buffer) => Ok(()),
            Bind::Declare(buffer, sizes) => self.declare(buffer, sizes),
            Bind::Transfer(buffer, to) => self.transfer(buffer, to),
            Bind::Range(buffer, bounds, to) => {
                let bytes = self.bytes(buffer, bounds)?;
                to.set(self.row(), Transfer { host: 0, offset: bytes.start, bytes: bytes.len() });
                Ok(())
            }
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
        self.ledger.shape(self.site.part.buffers[buffer].shape)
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
        global: &[Expression],
        local: &[Expression],
        kernel: &Kernel,
        to: Cell<WorkSize>,
    ) -> Result<()> {
        let (dimensions, global) = (global.len(), self.evaluator.extent(global)?);
        let mut size = WorkSize { global, dimensions, ..WorkSize::default() };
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
        let (limit, row) = (self.device().info().local_memory, self.row());
        let bytes =
            arguments.iter().fold(own, |all, cell| all.saturating_add(*cell.get(row) as u64));
        if bytes <= limit {
            return Ok(());
        }
        Err(Error::invalid(format!(
            "it needs {bytes} bytes of `__local` memory, but the device has {limit}"
        )))
    }

    #[inline(never)]
    fn fits(&self, buffer: BufferNumber, parameter: &Parameter) -> Result<()> {
        let (bytes, limit) =
            (self.shape(buffer).bytes() as u64, self.device().limits().constant_buffer);
        let problem = match parameter.form {
            Form::Image if bytes == 0 => "is an empty image".into(),
            Form::Pointer(Space::Constant) if bytes > limit => {
                format!("has {bytes} bytes, but `__constant` memory holds {limit}")
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("`{}`, for {parameter}, {problem}", self.about(buffer).name)))
    }

    #[inline(never)]
    fn declare(&mut self, buffer: BufferNumber, sizes: &[Expression]) -> Result<()> {
        let (row, keys) = (self.about(buffer), self.site.part.buffers[buffer]);
        let declared = self.declared_shape(row, sizes);
        let declared = declared
            .map_err(|error| error.leads_to(error.kind(), format_args!("`{}`", row.name)))?;
        let Some(variable) = keys.variable else {
            self.ledger.set_shape(keys.shape, declared.unwrap_or_default());
            return Ok(());
        };
        let mismatch = |given: &dyn Display, wanted: Shape| {
            let sizes: Vec<_> = sizes.iter().map(|&size| self.evaluator.text(size)).collect();
            let (name, sizes) = (row.name, sizes.join(", "));
            Error::invalid(format!(
                "`{name}` has {given}, but it is declared with `{sizes}`, which is {wanted}"
            ))
        };
        let (given, about) = (self.shape(buffer), &self.site.built.variables[variable]);
        let (shape, transfer) = match (
            self.ledger.given(variable).filter(|_| row.role != BufferRole::Scratch),
            declared,
        ) {
            (None, _) => (declared.unwrap_or_default(), None),
            (Some(Given::Buffer(_)), Some(wanted)) if wanted != *given => {
                return Err(mismatch(given, wanted));
            }
            (Some(Given::Buffer(_)), _) => return Ok(()),
            (Some(Given::Upload(_)), Some(wanted)) if wanted.len() != given.len() => {
                return Err(mismatch(given, wanted));
            }
            (Some(Given::Upload(transfer)), _) => (declared.unwrap_or(*given), Some(transfer)),
            (Some(Given::Download(transfer)), _) => {
                let shape = declared.unwrap_or_default();
                let block = self.engine.host_pool.take(shape.bytes())?;
                self.ledger.set_host_memory(transfer, block.into(), shape.len());
                (shape, Some(transfer))
            }
        };
        let may_borrow = self.borrows_host_memory && !about.is_swapped && shape.image.is_none();
        let in_place = transfer.filter(|_| may_borrow && shape.bytes() >= SMALLEST_BORROWED_BYTES);
        let borrowed = in_place.map(|transfer| self.ledger.host_memory(transfer).clone());
        self.ledger.set_shape(keys.shape, shape);
        self.ledger.open(variable, about, shape.layout(), borrowed, self.batch);
        Ok(())
    }

    #[inline]
    fn declared_shape(&mut self, row: &BufferRow, sizes: &[Expression]) -> Result<Option<Shape>> {
        let shape = match (sizes, row.image) {
            ([], _) => return Ok(None),
            (_, Some((format, kind))) => {
                Shape::image(kind, format, row.element.size, self.evaluator.extent(sizes)?)?
            }
            (&[len, ..], None) => Shape::buffer(self.evaluator.size(len)?, row.element.size)?,
        };
        self.device().check(&shape).map(|()| Some(shape))
    }

    #[inline(never)]
    fn transfer(&mut self, buffer: BufferNumber, to: Cell<Transfer>) -> Result<()> {
        let Some(Given::Upload(transfer) | Given::Download(transfer)) = self.given(buffer) else {
            unreachable!("only what a launch brings or takes is transferred")
        };
        let block = self.ledger.host_memory(transfer).clone();
        to.set(self.row(), Transfer::new(block.start(), 0, block.len()));
        self.batch.host_memory.push(block);
        Ok(())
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

    #[inline(never)]
    fn fill(
        &mut self,
        (buffer, bounds): (BufferNumber, Bounds),
        value: Expression,
        cell: Cell<Filling>,
    ) -> Result<()> {
        let (bytes, element) = (self.bytes(buffer, bounds)?, self.about(buffer).element);
        let (text, given) = (self.evaluator.text(value), self.evaluator.value(value)?);
        let (data, element_bytes) = match (given, element.scalar) {
            (Value::Integer(_) | Value::Literal(_), Some(scalar)) => {
                (Data::Number(Number { scalar, lanes: 1 }), scalar.size())
            }
            _ => (Data::Record(element.size), element.size),
        };
        let row = &mut self.batch.words[self.row..];
        cell.set(row, Filling { offset: bytes.start, bytes: bytes.len(), element_bytes });
        let encoded = given.encode(data, cell.followed_by(element_bytes).get_mut(row));
        encoded.map_err(|problem| {
            Error::invalid(format!("`{text}` is {problem}, for an element of {element}"))
        })
    }

    #[inline(never)]
    fn copy(
        &mut self,
        from: (BufferNumber, Bounds),
        to: (BufferNumber, Bounds),
        cell: Cell<Copying>,
    ) -> Result<()> {
        let (source, target) = (self.range(from.0, from.1)?, self.range(to.0, to.1)?);
        let (a, b) = (self.shape(from.0), self.shape(to.0));
        let (from_name, to_name) = (self.about(from.0).name, self.about(to.0).name);
        let problem = if a.image.is_some() && b.image.is_some() && a != b {
            format!("`{from_name}` has {a} and `{to_name}` has {b}")
        } else if source.len() != target.len() {
            let (from, to) = (source.len(), target.len());
            format!("it reads {from} elements of `{from_name}` and writes {to} of `{to_name}`")
        } else if from.0 == to.0 && source.start.max(target.start) < source.end.min(target.end) {
            format!("{source:?} and {target:?} of `{to_name}` overlap")
        } else {
            let (from, to) = (a.bytes_of(&source), b.bytes_of(&target));
            cell.set(self.row(), Copying { from: from.start, to: to.start, bytes: to.len() });
            return Ok(());
        };
        Err(Error::invalid(format!("`copy` needs two separate ranges of one size, but {problem}")))
    }

    #[inline]
    fn swap(&self, a: BufferNumber, b: BufferNumber) -> Result<()> {
        let (first, second) = (self.shape(a), self.shape(b));
        if first == second {
            return Ok(());
        }
        let (a, b) = (self.about(a).name, self.about(b).name);
        Err(Error::invalid(format!(
            "`swap` needs equal sizes, but `{a}` has {first} and `{b}` has {second}"
        )))
    }

    fn bytes(&mut self, buffer: BufferNumber, bounds: Bounds) -> Result<Range<usize>> {
        self.range(buffer, bounds).map(|range| self.shape(buffer).bytes_of(&range))
    }

    fn range(&mut self, buffer: BufferNumber, [start, end]: Bounds) -> Result<Range<usize>> {
        let len = self.shape(buffer).len();
        let start = start.map_or(Ok(0), |start| self.evaluator.size(start))?;
        let end = end.map_or(Ok(len), |end| self.evaluator.size(end))?;
        if start <= end && end <= len {
            return Ok(start..end);
        }
        let (name, shape) = (self.about(buffer).name, self.shape(buffer));
        Err(Error::invalid(format!("{start}..{end} is no range of `{name}`, which has {shape}")))
    }
}
