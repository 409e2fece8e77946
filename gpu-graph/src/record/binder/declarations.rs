//! Gives buffers their sizes, and parameters and results their host memory.

use super::Binder;
use crate::device::{Cell, Device, Shape, Transfer};
use crate::record::bind::BufferNumber;
use crate::record::evaluator::Evaluator;
use crate::record::ledger::Given;
use crate::record::{BufferRole, BufferRow, Expression};
use crate::schedule::Handle;
use crate::{Error, Result};

/// Below this, a copy costs less than telling the driver about host memory.
const SMALLEST_BORROWED_BYTES: usize = 256 << 10;

impl Binder<'_, '_> {
    #[inline(never)]
    pub(super) fn declare(&mut self, buffer: BufferNumber, sizes: &[Expression]) -> Result<()> {
        let (row, keys) = (self.about(buffer), self.site.part.buffers[buffer]);
        let (evaluator, device) = (&mut self.evaluator, self.engine.device());
        let declared = (!sizes.is_empty())
            .then(|| declared_shape(row, sizes, evaluator, device))
            .transpose()
            .map_err(|error| error.leads_to(error.kind(), format_args!("`{}`", row.name)))?;
        let Some(variable) = keys.variable else {
            self.ledger.set_window(keys.shape, declared.unwrap_or_default());
            return Ok(());
        };
        let mismatch = |given: &Shape, wanted: Shape| {
            let sizes: Vec<_> = sizes.iter().map(|&size| self.evaluator.text(size)).collect();
            wrong_size(row, given, &sizes.join(", "), wanted)
        };
        let (given, about) = (self.shape(buffer), &self.site.built.variables[variable]);
        let (shape, transfer) = match (
            self.ledger.given(variable).filter(|_| row.role != BufferRole::Scratch),
            declared,
        ) {
            (None | Some(Given::Handover(_)), _) => (declared.unwrap_or_default(), None),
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
        // The job keeps borrowed memory to its end, so a result that is resized borrows no more.
        let may_borrow = !self.ledger.has_had_a_buffer(variable)
            && self.borrows_host_memory
            && !about.is_swapped
            && shape.image.is_none();
        let in_place = transfer.filter(|_| may_borrow && shape.bytes() >= SMALLEST_BORROWED_BYTES);
        let borrowed = in_place.map(|transfer| self.ledger.host_memory(transfer).clone());
        self.ledger.set_window(keys.shape, shape);
        let opened = self.ledger.open(variable, about, shape.layout(), borrowed, self.batch);
        match self.ledger.given(variable) {
            Some(Given::Handover(result)) => {
                self.ledger.hand_over(result, Handle::new(self.engine, shape), self.batch);
            }
            // Its upload comes before any use.
            Some(Given::Upload(_)) => self.ledger.set_written(opened, true),
            _ => {}
        }
        Ok(())
    }

    #[inline(never)]
    pub(super) fn transfer(&mut self, buffer: BufferNumber, to: Cell<Transfer>) -> Result<()> {
        let Some(Given::Upload(transfer) | Given::Download(transfer)) = self.given(buffer) else {
            unreachable!("only what a launch brings or takes is transferred")
        };
        let block = self.ledger.host_memory(transfer).clone();
        to.set(self.row(), Transfer::new(block.start(), 0, block.len()));
        self.batch.host_memory.push(block);
        Ok(())
    }
}

#[inline]
pub fn declared_shape(
    row: &BufferRow,
    sizes: &[Expression],
    evaluator: &mut Evaluator,
    device: &dyn Device,
) -> Result<Shape> {
    let extent = evaluator.extent(sizes)?;
    let shape = match row.image {
        Some((format, kind)) => Shape::image(kind, format, row.element.size, extent)?,
        None => Shape::buffer(extent[0], row.element.size)?,
    };
    device.check(&shape).map(|()| shape)
}

/// `sizes` is the text that gave `wanted`.
#[cold]
fn wrong_size(row: &BufferRow, given: &Shape, sizes: &str, wanted: Shape) -> Error {
    let is_literal = sizes.chars().all(|c| c.is_ascii_digit() || ", _".contains(c));
    let wanted =
        if is_literal { wanted.to_string() } else { format!("`{sizes}`, which is {wanted}") };
    let name = row.name;
    Error::invalid(match row.role {
        // A result is only given to a subgraph.
        BufferRole::Result(_) => format!(
            "`{name}` has {given}, but it is declared with or resized to {wanted}; a subgraph \
             cannot change the size of its caller's buffer"
        ),
        _ => format!("`{name}` has {given}, but it is declared with {wanted}"),
    })
}
