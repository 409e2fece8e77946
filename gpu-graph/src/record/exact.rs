//! Arithmetic that mixes integer types and never wraps.
//!
//! The macro rewrites sizes, integer arguments and `require`s so that each operand becomes a
//! [`Wide`]. Where an operand need not be an integer, it goes through [`Lift`].

mod inference;
mod wide;

use std::ops::Deref;

use super::value::{Fault, Passable, Value};
use inference::Primitive;
pub use inference::{Inference, Mixed, Witness};
pub use wide::Wide;

/// The value of a whole expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exact(pub i128);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Undefined {
    #[error("it overflows")]
    Overflow,
    #[error("it divides by zero")]
    DivisionByZero,
}

type Checked = Result<Wide, Undefined>;

#[diagnostic::on_unimplemented(
    message = "this must be an integer, but it is `{Self}`",
    label = "not an integer"
)]
pub trait Integer: Copy {
    fn widen(self) -> Checked;

    #[inline]
    fn exact(self) -> Result<Exact, Undefined> {
        self.widen()?.narrow().map(Exact)
    }
}

macro_rules! integers {
    ($widen:path: $($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $ty {
            #[inline]
            fn widen(self) -> Checked {
                Ok($widen(self as _))
            }
        }

        impl Primitive for $ty {
            const IS_SIGNED: bool = <$ty>::MIN != 0;
            const BITS: u32 = <$ty>::BITS;
        }
    )*};
}

integers!(Wide::unsigned: u8 u16 u32 u64 u128 usize);
integers!(Wide::signed: i8 i16 i32 i64 i128 isize);

/// Rust divides by these.
macro_rules! non_zero {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for std::num::NonZero<$ty> {
            #[inline]
            fn widen(self) -> Checked {
                self.get().widen()
            }
        }
    )*};
}

non_zero!(u8 u16 u32 u64 u128 usize);

#[diagnostic::do_not_recommend]
impl Integer for Wide {
    #[inline]
    fn widen(self) -> Checked {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl Integer for Checked {
    #[inline]
    fn widen(self) -> Checked {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Integer for &T {
    #[inline]
    fn widen(self) -> Checked {
        T::widen(*self)
    }
}

/// Leaves the cast of anything but an integer to Rust.
pub trait Narrow: Sized {
    fn narrow<T>(self) -> Result<Self, Undefined> {
        Ok(self)
    }
}

impl<T> Narrow for T {}

/// `lift` gives a [`Wide`] for an integer, else a copy, else a reference: method lookup takes the
/// first of these types, along the `Deref`s, whose bound holds.
#[derive(Debug)]
pub struct Lift<'a, T: ?Sized>(Copied<'a, T>);

#[derive(Debug)]
pub struct Copied<'a, T: ?Sized>(ByReference<'a, T>);

#[derive(Debug)]
pub struct ByReference<'a, T: ?Sized>(&'a T);

impl<'a, T: ?Sized> Lift<'a, T> {
    pub fn of(operand: &'a T) -> Self {
        Self(Copied(ByReference(operand)))
    }
}

impl<T: Integer> Lift<'_, T> {
    pub fn lift(&self) -> Checked {
        self.0.0.0.widen()
    }

    /// For a parameter whose type only the device knows.
    pub fn argument(&self) -> Result<Value, Fault> {
        Value::integer(self.0.0.0)
    }
}

impl<T: Copy> Copied<'_, T> {
    pub fn lift(&self) -> Result<T, Undefined> {
        Ok(*self.0.0)
    }
}

impl<'a, T: ?Sized> ByReference<'a, T> {
    pub fn lift(&self) -> Result<&'a T, Undefined> {
        Ok(self.0)
    }

    pub fn argument(&self) -> Result<Value, Fault>
    where
        T: Passable,
    {
        Ok(self.0.pass())
    }
}

impl<'a, T: ?Sized> Deref for Lift<'a, T> {
    type Target = Copied<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}

impl<'a, T: ?Sized> Deref for Copied<'a, T> {
    type Target = ByReference<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
