//! Gives a body's buffers their sizes and slots.

use super::evaluator::Evaluator;
use super::frame::Bound;
use super::recorder::Binding;
use super::{BufferRole, BufferRow, Expression, Frame};
use crate::execution::Declaration;
use crate::memory::Shape;
use crate::{Error, Result};

/// Below this, a copy costs less than telling the driver about host memory.
const SMALLEST_LENT_BYTES: usize = 256 << 10;

impl Frame<'_> {
    pub(super) fn declare(
        &mut self,
        buffer: usize,
        sizes: &[Expression],
        evaluator: &mut Evaluator,
    ) -> Result<()> {
        let row = &self.site.part.definition.buffers[buffer];
        let declared = self.declared_shape(row, sizes, evaluator);
        let declared = declared
            .map_err(|error| error.leads_to(error.kind(), format_args!("`{}`", row.name)))?;
        let mismatch = |given: &dyn std::fmt::Display, wanted: Shape| {
            let sizes: Vec<_> = sizes.iter().map(|&size| evaluator.text(size)).collect();
            let (name, sizes) = (row.name, sizes.join(", "));
            Error::invalid(format!(
                "`{name}` has {given}, but it is declared with `{sizes}`, which is {wanted}"
            ))
        };
        let (shape, transfer) = match (row.role, self.buffers[buffer].binding) {
            (BufferRole::Scratch, _) | (_, None) => (declared.unwrap_or_default(), None),
            (_, Some(Binding::Slot(slot))) => {
                let given = self.recorder.shapes[slot];
                return declared
                    .filter(|&wanted| wanted != given)
                    .map_or(Ok(()), |wanted| Err(mismatch(&given, wanted)));
            }
            (_, Some(Binding::Transfer(index))) => match self.recorder.transfers[index] {
                None => (declared.unwrap_or_default(), Some(index)),
                Some((_, len)) => {
                    let given = Shape::buffer(len, row.element.size)?;
                    match declared {
                        Some(wanted) if wanted.len() != len => {
                            return Err(mismatch(&given, wanted));
                        }
                        _ => (declared.unwrap_or(given), Some(index)),
                    }
                }
            },
        };
        self.close(buffer);
        let recorder = &mut *self.recorder;
        let mut backing = None;
        if let Some(transfer) = transfer.map(|index| &mut recorder.transfers[index]) {
            if transfer.is_none() {
                *transfer = Some((
                    recorder.context.engine().host_pool.take(shape.bytes())?.into(),
                    shape.len(),
                ));
            }
            let may_lend = recorder.lends_host_memory && !row.may_swap && shape.image.is_none();
            let lent =
                transfer.as_ref().filter(|_| may_lend && shape.bytes() >= SMALLEST_LENT_BYTES);
            backing = lent.map(|(block, _)| block.clone());
        }
        let slot = recorder.declare(Declaration {
            name: row.name,
            shape,
            shared: None,
            may_write: true,
            backing,
        });
        self.buffers[buffer] = Bound { binding: Some(Binding::Slot(slot)), is_own: true, transfer };
        Ok(())
    }

    fn declared_shape(
        &self,
        row: &BufferRow,
        sizes: &[Expression],
        evaluator: &mut Evaluator,
    ) -> Result<Option<Shape>> {
        let shape = match (sizes, row.image) {
            ([], _) => return Ok(None),
            (_, Some((format, dimensions))) => {
                Shape::image(format, row.element.size, &evaluator.extent(sizes)?[..dimensions])?
            }
            (&[len, ..], None) => Shape::buffer(evaluator.size(len)?, row.element.size)?,
        };
        self.recorder.context.check(shape).map(|()| Some(shape))
    }

    pub(super) fn close(&mut self, buffer: usize) {
        let bound = &mut self.buffers[buffer];
        if let (Some(Binding::Slot(slot)), true) = (bound.binding, bound.is_own) {
            self.recorder.batch.closed.push(slot);
            bound.is_own = false;
        }
    }
}
