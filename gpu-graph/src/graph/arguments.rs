//! Evaluates and checks a kernel's sizes and arguments, before any driver sees them.

use gpu_graph_core::opencl_c::{Data, Form, Number, Scalar, Space};
use half::f16;

use super::evaluator::Evaluator;
use super::{Expression, Frame, Node, Operand, Value};
use crate::driver::WorkSize;
use crate::execution::{Action, Call};
use crate::kernel::Parameter;
use crate::{Error, Result};

impl Frame<'_> {
    #[inline]
    pub(super) fn launch(
        &mut self,
        node: &Node,
        Call { kernel, .. }: &Call,
        [global, local]: [&[Expression]; 2],
        operands: &[Operand],
        evaluator: &mut Evaluator,
    ) -> Result<Action> {
        let dimensions = global.len() as u32;
        let global = evaluator.extent(global)?;
        if global.contains(&0) {
            return Ok(Action::Nothing);
        }
        let local = if local.is_empty() { None } else { Some(evaluator.extent(local)?) };
        let size = kernel
            .fit(WorkSize { dimensions, global, local }, &self.recorder.context.driver().device)?;
        let first_value = self.recorder.batch.values.len();
        let (mut uses, mut local_bytes) = (node.uses.iter(), kernel.own_local_memory);
        for (operand, parameter) in operands.iter().zip(&kernel.parameters) {
            match *operand {
                Operand::Buffer => uses
                    .next()
                    .map_or(Ok(()), |&(buffer, _)| self.check_buffer(buffer, parameter))?,
                Operand::Value(expression) => self.pass_value(expression, parameter, evaluator)?,
                Operand::Local(element, count) => {
                    let bytes = evaluator.size(count)?.saturating_mul(element.size);
                    if bytes == 0 {
                        return Err(Error::invalid(format!(
                            "the `__local` memory for {parameter} is empty"
                        )));
                    }
                    local_bytes = local_bytes.saturating_add(bytes as u64);
                    self.recorder.batch.values.extend(bytes.to_ne_bytes());
                }
            }
        }
        let limit = self.recorder.context.info().local_memory;
        if local_bytes > limit {
            let message = format!(
                "it needs {local_bytes} bytes of `__local` memory, but the device has {limit}"
            );
            return Err(Error::invalid(message));
        }
        Ok(Action::Kernel { size, first_value })
    }

    #[inline]
    fn check_buffer(&self, buffer: usize, parameter: &Parameter) -> Result<()> {
        let bytes = || self.shape(buffer).bytes() as u64;
        let limit = || self.recorder.context.driver().device.limits.constant_buffer;
        let problem = match parameter.form {
            Form::Image if bytes() == 0 => "is an empty image".into(),
            Form::Pointer(Space::Constant) if bytes() > limit() => {
                format!("has {} bytes, but `__constant` memory holds {}", bytes(), limit())
            }
            _ => return Ok(()),
        };
        Err(Error::invalid(format!("`{}`, for {parameter}, {problem}", self.name(buffer))))
    }

    #[inline]
    fn pass_value(
        &mut self,
        expression: Expression,
        parameter: &Parameter,
        evaluator: &mut Evaluator,
    ) -> Result<()> {
        let value = evaluator.value(expression)?;
        let values = &mut self.recorder.batch.values;
        let encoded = match (value, parameter.form) {
            (&Value::Sampler(sampler), Form::Sampler) => {
                values.extend(self.recorder.context.driver().sampler(sampler)?);
                Ok(())
            }
            _ => encode(value, parameter.data, values),
        };
        encoded.map_err(|problem| {
            let (text, data) = (evaluator.text(expression), parameter.data);
            Error::invalid(format!(
                "`{text}` is {problem}, but the kernel takes {parameter} ({data})"
            ))
        })
    }
}

/// Appends a value as the device takes it, or says what it is instead.
#[inline]
pub fn encode(value: &Value, data: Data, to: &mut Vec<u8>) -> Result<(), String> {
    let scalar = match data {
        Data::Number(Number { scalar, lanes: 1 }) => Some(scalar),
        _ => None,
    };
    match (value, scalar) {
        (&Value::Integer(integer), Some(scalar)) if !scalar.is_float() => {
            let bits = 8 * scalar.size() as u32 - u32::from(!scalar.is_unsigned());
            let least = if scalar.is_unsigned() { 0 } else { -1 << bits };
            if !(least..1 << bits).contains(&integer) {
                return Err(format!("{integer}, which is out of range"));
            }
            match scalar.size() {
                1 => to.push(integer as u8),
                2 => to.extend((integer as u16).to_ne_bytes()),
                4 => to.extend((integer as u32).to_ne_bytes()),
                _ => to.extend((integer as u64).to_ne_bytes()),
            }
        }
        (&Value::Literal(literal), Some(Scalar::Half)) => {
            to.extend(f16::from_f64(literal).to_ne_bytes())
        }
        (&Value::Literal(literal), Some(Scalar::Float)) => {
            to.extend((literal as f32).to_ne_bytes())
        }
        (&Value::Literal(literal), Some(Scalar::Double)) => to.extend(literal.to_ne_bytes()),
        (Value::Data(bytes, given), _)
            if Some(bytes.len()) == data.size() && (scalar.is_none() || *given == scalar) =>
        {
            // The common size needs no call.
            match <[u8; 4]>::try_from(&bytes[..]) {
                Ok(word) => to.extend(word),
                Err(_) => to.extend_from_slice(bytes),
            }
        }
        _ => return Err(format!("{value:?}")),
    }
    Ok(())
}
