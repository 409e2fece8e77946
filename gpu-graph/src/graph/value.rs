//! What the user's expressions evaluate to.

use std::any::TypeId;
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use bytemuck::Pod;
use gpu_graph_core::opencl_c::Scalar;
use half::f16;
use smallvec::SmallVec;

use super::exact::{Integer, Undefined};
use crate::error::Foreign;
use crate::execution::{HostCode, Lent};
use crate::sync::lock;
use crate::types::Sampler;
use crate::{Error, ErrorKind, Event};

pub enum Value {
    Integer(i128),
    /// A floating-point literal, which takes its parameter's type.
    Literal(f64),
    /// With its type, if it is a scalar.
    Data(SmallVec<[u8; 16]>, Option<Scalar>),
    Sampler(Sampler),
    Truth(bool),
    Event(Event),
    Code(Box<dyn HostCode>),
}

impl Value {
    /// Returns whether the place held anything else.
    #[inline(always)]
    pub fn put(value: Result<Self, Fault>, place: &mut Option<Self>) -> Result<bool, Fault> {
        Ok(match value? {
            Self::Integer(integer) => Self::put_integer(integer, place),
            other => other.put_any(place),
        })
    }

    /// The commonest kind stays in registers.
    #[inline]
    fn put_integer(integer: i128, place: &mut Option<Self>) -> bool {
        match place {
            Some(Self::Integer(old)) => mem::replace(old, integer) != integer,
            _ => {
                *place = Some(Self::Integer(integer));
                true
            }
        }
    }

    #[inline]
    fn put_any(self, place: &mut Option<Self>) -> bool {
        let is_new = place.as_ref() != Some(&self);
        if is_new {
            *place = Some(self);
        }
        is_new
    }

    #[inline]
    pub fn integer(value: impl Integer) -> Result<Self, Fault> {
        Ok(Self::Integer(value.exact()?.0))
    }

    #[inline]
    pub fn data<T: Pod>(value: T) -> Self {
        let floats = [
            (TypeId::of::<f16>(), Scalar::Half),
            (TypeId::of::<f32>(), Scalar::Float),
            (TypeId::of::<f64>(), Scalar::Double),
        ];
        let scalar = floats.iter().find(|(id, _)| *id == TypeId::of::<T>()).map(|row| row.1);
        Self::Data(SmallVec::from_slice(bytemuck::bytes_of(&value)), scalar)
    }

    pub fn code(
        code: impl FnOnce(&mut Lent) -> Result<(), Foreign> + Clone + Send + 'static,
    ) -> Self {
        Self::Code(Box::new(code))
    }
}

/// Equal values are the same to a kernel, to the bit.
impl PartialEq for Value {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Integer(a), Self::Integer(b)) => a == b,
            (Self::Literal(a), Self::Literal(b)) => a.to_bits() == b.to_bits(),
            (Self::Data(a, a_type), Self::Data(b, b_type)) => a == b && a_type == b_type,
            (Self::Sampler(a), Self::Sampler(b)) => a == b,
            (Self::Truth(a), Self::Truth(b)) => a == b,
            _ => false,
        }
    }
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(_) => f.write_str("an integer"),
            Self::Literal(_) => f.write_str("a floating-point number"),
            Self::Data(_, Some(scalar)) => write!(f, "an `{}`", scalar.rust_name()),
            Self::Data(bytes, None) => write!(f, "a value of {} bytes", bytes.len()),
            Self::Sampler(_) => f.write_str("a sampler"),
            Self::Truth(_) | Self::Event(_) | Self::Code(_) => f.write_str("no argument"),
        }
    }
}

/// What a kernel can take by value, besides an integer.
#[diagnostic::on_unimplemented(
    message = "a kernel cannot take `{Self}`",
    note = "a value must be `bytemuck::Pod`, or a `Sampler`"
)]
pub trait Passable {
    fn pass(&self) -> Value;
}

#[diagnostic::do_not_recommend]
impl<T: Pod> Passable for T {
    fn pass(&self) -> Value {
        Value::data(*self)
    }
}

#[diagnostic::do_not_recommend]
impl Passable for Sampler {
    fn pass(&self) -> Value {
        Value::Sampler(*self)
    }
}

/// Where a host stage leaves a value for the body.
#[derive(Debug)]
pub struct ReadBack<T>(Arc<Mutex<Option<T>>>);

impl<T> Default for ReadBack<T> {
    fn default() -> Self {
        Self(Arc::default())
    }
}

impl<T: Send + 'static> ReadBack<T> {
    pub fn code(
        &self,
        code: impl FnOnce(&mut Lent) -> Result<T, Foreign> + Clone + Send + 'static,
    ) -> Value {
        let place = self.0.clone();
        Value::code(move |lent| code(lent).map(|value| *lock(&place) = Some(value)))
    }

    pub(super) fn take(self) -> Option<T> {
        lock(&self.0).take()
    }
}

/// Where a body leaves a value result.
#[derive(Debug)]
pub enum Outlet<'a, T> {
    /// A variable of the graph that called it.
    Variable(&'a mut T),
    Launch(&'a mut Option<T>),
}

impl<T> Outlet<'_, T> {
    pub fn set(self, value: T) {
        match self {
            Self::Variable(variable) => *variable = value,
            Self::Launch(place) => *place = Some(value),
        }
    }
}

/// What `?` gives in a graph's body, from an error of the user's or of ours.
#[derive(Debug)]
pub struct Fault(pub(super) Error);

impl<E: Into<Foreign>> From<E> for Fault {
    #[cold]
    fn from(cause: E) -> Self {
        Self(match cause.into().downcast::<Error>() {
            Ok(ours) => *ours,
            Err(other) if other.is::<Undefined>() => Error::invalid(other.to_string()),
            Err(other) => Error::from_user(ErrorKind::Host, other),
        })
    }
}
