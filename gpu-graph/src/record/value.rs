//! What the user's expressions evaluate to.

use std::any::{Any, TypeId};
use std::sync::{Arc, Mutex};
use std::{fmt, mem};

use bytemuck::Pod;
use gpu_graph_core::opencl_c::{Data, Element, Number, Scalar};
use half::f16;
use smallvec::SmallVec;

use super::exact::{Integer, Undefined};
use crate::device::Word;
use crate::error::Foreign;
use crate::schedule::{HostArguments, HostCode, IntoOutput, JobBufferId, Output};
use crate::sync::lock;
use crate::types::Sampler;
use crate::{Error, ErrorKind, Event};

pub enum Value {
    Integer(i128),
    /// A floating-point literal, which takes its parameter's type.
    Literal(f64),
    /// A word that starts with its bytes, and is zero after them.
    Float(Scalar, Word),
    Data(SmallVec<[u8; 16]>),
    Sampler(Sampler),
    Truth(bool),
    Event(Event),
    Buffer(Box<Picked>),
    Code(Box<dyn HostCode>),
}

/// A buffer that an expression has picked.
#[derive(Clone, Copy, Debug)]
pub struct Picked {
    pub(super) source: Referent,
    /// In elements.
    pub(super) range: Option<(i128, Option<i128>)>,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Referent {
    Null,
    /// By its place in the definition.
    Named(usize),
    Member {
        buffer: JobBufferId,
        start: usize,
        len: usize,
        element: Element,
        is_writable: bool,
    },
}

#[derive(Clone, Copy, Debug)]
pub struct IntegerType {
    least: i64,
    /// All its bits set.
    mask: u64,
}

impl IntegerType {
    pub fn of(data: Data) -> Option<Self> {
        let Data::Number(Number { scalar, lanes: 1 }) = data else { return None };
        let bits = 8 * scalar.size() as u32;
        let least = if scalar.is_unsigned() { 0 } else { -1 << (bits - 1) };
        (!scalar.is_float()).then(|| Self { least, mask: u64::MAX >> (64 - bits) })
    }

    /// A word that starts with the value's bytes, and is zero after them.
    #[inline(always)]
    pub fn encode(self, value: i128) -> Option<Word> {
        let above_least = u64::try_from(value.checked_sub(self.least.into())?).ok()?;
        let shift = if cfg!(target_endian = "big") { self.mask.leading_zeros() } else { 0 };
        (above_least <= self.mask).then_some((value as u64 & self.mask) << shift)
    }
}

impl Value {
    #[inline(always)]
    pub fn put(value: Result<Self, Fault>, place: &mut Option<Self>) -> Result<(), Fault> {
        debug_assert!(place.is_none(), "an expression is evaluated once");
        mem::forget(place.replace(value?));
        Ok(())
    }

    /// Most values own nothing, and a call to drop them would be a tenth of a loop's cost.
    #[inline(always)]
    pub(super) fn clear(place: &mut Option<Self>) {
        match place {
            None => {}
            Some(Self::Integer(_) | Self::Literal(_) | Self::Float(..)) => {
                mem::forget(place.take())
            }
            Some(_) => *place = None,
        }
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
        match floats.iter().find(|(id, _)| *id == TypeId::of::<T>()) {
            Some(&(_, scalar)) => Self::Float(scalar, word_of(value)),
            None => Self::Data(SmallVec::from_slice(bytemuck::bytes_of(&value))),
        }
    }

    pub fn code(
        code: impl FnOnce(&mut HostArguments) -> Result<(), Foreign> + Clone + Send + 'static,
    ) -> Self {
        Self::Code(Box::new(code))
    }

    /// Its word, if it is a number of that floating-point type.
    #[inline(always)]
    pub(super) fn as_float(&self, data: Data) -> Option<Word> {
        let Data::Number(Number { scalar, lanes: 1 }) = data else { return None };
        match (self, scalar) {
            (&Self::Float(given, word), _) if given == scalar => Some(word),
            (&Self::Literal(literal), Scalar::Half) => Some(word_of(f16::from_f64(literal))),
            (&Self::Literal(literal), Scalar::Float) => Some(word_of(literal as f32)),
            (&Self::Literal(literal), Scalar::Double) => Some(word_of(literal)),
            _ => None,
        }
    }

    /// Writes it as the device takes it, or says what it is instead. `to` has the size of `data`.
    pub(crate) fn encode(&self, data: Data, to: &mut [u8]) -> Result<(), String> {
        let is_scalar = matches!(data, Data::Number(Number { lanes: 1, .. }));
        let takes_any = |bytes: usize| !is_scalar && Some(bytes) == data.size();
        let word = match *self {
            Self::Integer(integer) if let Some(ty) = IntegerType::of(data) => {
                ty.encode(integer).ok_or_else(|| format!("{integer}, which is out of range"))?
            }
            _ if let Some(word) = self.as_float(data) => word,
            Self::Float(given, word) if takes_any(given.size()) => word,
            Self::Data(ref bytes) if takes_any(bytes.len()) => {
                to.copy_from_slice(bytes);
                return Ok(());
            }
            _ => return Err(format!("{self:?}")),
        };
        to.copy_from_slice(&word.to_ne_bytes()[..to.len()]);
        Ok(())
    }
}

#[inline(always)]
fn word_of<T: Pod>(value: T) -> Word {
    let mut word = 0;
    bytemuck::bytes_of_mut(&mut word)[..size_of::<T>()].copy_from_slice(bytemuck::bytes_of(&value));
    word
}

impl fmt::Debug for Value {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(_) => f.write_str("an integer"),
            Self::Literal(_) => f.write_str("a floating-point number"),
            Self::Float(scalar, _) => write!(f, "an `{}`", scalar.rust_name()),
            Self::Data(bytes) => write!(f, "a value of {} bytes", bytes.len()),
            Self::Sampler(_) => f.write_str("a sampler"),
            Self::Truth(_) | Self::Event(_) | Self::Buffer(_) | Self::Code(_) => {
                f.write_str("no argument")
            }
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
    #[inline]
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
        code: impl FnOnce(&mut HostArguments) -> Result<T, Foreign> + Clone + Send + 'static,
    ) -> Value {
        let place = self.0.clone();
        Value::code(move |arguments| code(arguments).map(|value| *lock(&place) = Some(value)))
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
pub struct Fault(pub(crate) Error);

impl<Results: Any + Send> IntoOutput for Result<Results, Fault> {
    fn into_output(self) -> Result<Output, Error> {
        self.map(|results| Box::new(results) as Output).map_err(|fault| fault.0)
    }
}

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
