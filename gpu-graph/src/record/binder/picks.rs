//! Gives a pick its buffer, and checks what the macro could not know about that.

use gpu_graph_core::opencl_c::Form;

use super::Binder;
use crate::compile::Parameter;
use crate::device::Shape;
use crate::record::bind::BufferNumber;
use crate::record::ledger::Window;
use crate::record::lend::read_only;
use crate::record::value::{Picked, Referent};
use crate::record::{Expression, Value};
use crate::schedule::JobBufferId;
use crate::{Error, Result};

impl Binder<'_, '_> {
    #[inline(never)]
    pub(super) fn pick(&mut self, pick: BufferNumber, expression: Expression) -> Result<()> {
        let Value::Buffer(picked) = self.evaluator.value(expression)? else {
            unreachable!("the macro gives a pick a buffer")
        };
        let (Picked { source, range }, name) = (**picked, self.about(pick).name);
        let named = |error: Error| error.leads_to(error.kind(), format_args!("`{name}`"));
        let (buffer, mut window) = self.find(pick, source).map_err(named)?;
        if let Some((start, end)) = range.filter(|_| !window.is_missing) {
            let range = window.shape.range(start, end, "the buffer").map_err(named)?;
            window.start += window.shape.bytes_of(&range).start;
            window.shape = Shape::buffer(range.len(), window.shape.element_size())?;
        }
        let keys = self.site.part.buffers[pick];
        let variable = keys.variable.expect("a pick is not private");
        self.ledger.set_window(keys.shape, window);
        self.ledger.refer(variable, &self.site.built.variables[variable], buffer, self.batch);
        Ok(())
    }

    #[inline]
    fn find(&self, pick: BufferNumber, source: Referent) -> Result<(Option<JobBufferId>, Window)> {
        Ok(match source {
            Referent::Null => (None, Window { is_missing: true, ..Window::default() }),
            Referent::Named(named) => {
                let variable = self.site.part.buffers[named].variable;
                let (window, scalar) =
                    (*self.window(named.into()), self.element(named.into()).scalar);
                (variable.map(|variable| self.ledger.buffer(variable)), Window { scalar, ..window })
            }
            Referent::Member { is_writable: false, .. }
                if self.about(pick).pick().is_some_and(|pick| pick.is_written) =>
            {
                return Err(read_only());
            }
            Referent::Member { buffer, start, len, element, .. } => {
                let mut shape = Shape::buffer(len, element.size)?;
                shape.image = self.ledger.image_shape(buffer);
                (Some(buffer), Window { start, scalar: element.scalar, ..shape.into() })
            }
        })
    }

    #[inline]
    pub(super) fn check_picked(
        &self,
        pick: BufferNumber,
        is_cast: bool,
        parameter: &Parameter,
    ) -> Result<()> {
        let (shape, element) = (self.shape(pick), self.element(pick));
        let problem = match (shape.image, parameter.form) {
            (Some(image), _) if parameter.takes_image(image.kind) => return Ok(()),
            (Some(image), _) => format!("is a {}", image.kind),
            (None, Form::Image) => "is no image".into(),
            _ if is_cast || shape.len() == 0 || element.fits(parameter.data) => return Ok(()),
            _ => format!("holds {element}, where this device has {}", parameter.data),
        };
        Err(self.unfit(pick, parameter, &problem))
    }

    /// The macro has compared the elements of all but picks.
    #[inline]
    pub(super) fn check_same_element(&self, a: BufferNumber, b: BufferNumber) -> Result<()> {
        let (first, second) = (self.element(a), self.element(b));
        if first == second || self.shape(a).len().min(self.shape(b).len()) == 0 {
            return Ok(());
        }
        let (a, b) = (self.about(a).name, self.about(b).name);
        Err(Error::invalid(format!("`{a}` holds {first}, but `{b}` holds {second}")))
    }
}
