//! Arithmetic that mixes integer types and never wraps.
//!
//! The macro rewrites sizes, integer arguments and `require`s so that each operand becomes an
//! [`Exact`]. Where an operand need not be an integer, it goes through [`Lift`].

use std::ops::{Add, BitAnd, BitOr, BitXor, Deref, Div, Mul, Neg, Rem, Shl, Shr, Sub};

use super::value::{Fault, Passable, Value};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exact(pub i128);

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Undefined {
    #[error("it overflows")]
    Overflow,
    #[error("it divides by zero")]
    DivisionByZero,
}

type Checked = Result<Exact, Undefined>;

#[inline]
fn checked(value: Option<i128>) -> Checked {
    value.map(Exact).ok_or(Undefined::Overflow)
}

#[diagnostic::on_unimplemented(
    message = "this must be an integer, but it is `{Self}`",
    label = "not an integer"
)]
pub trait Integer: Copy {
    fn exact(self) -> Checked;
}

macro_rules! integers {
    ($($ty:ty)*) => {$(
        #[diagnostic::do_not_recommend]
        impl Integer for $ty {
            #[inline]
            fn exact(self) -> Checked {
                checked(i128::try_from(self).ok())
            }
        }
    )*};
}

integers!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize);

#[diagnostic::do_not_recommend]
impl Integer for Exact {
    #[inline]
    fn exact(self) -> Checked {
        Ok(self)
    }
}

#[diagnostic::do_not_recommend]
impl Integer for Checked {
    #[inline]
    fn exact(self) -> Checked {
        self
    }
}

#[diagnostic::do_not_recommend]
impl<T: Integer> Integer for &T {
    #[inline]
    fn exact(self) -> Checked {
        T::exact(*self)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl $name for Exact {
            type Output = Checked;

            #[inline]
            fn $method(self, other: Self) -> Checked {
                let (Self($a), Self($b)) = (self, other);
                checked($result)
            }
        }
    )*};
}

operators! {
    Add add |a, b| a.checked_add(b);
    Sub sub |a, b| a.checked_sub(b);
    Mul mul |a, b| a.checked_mul(b);
    Div div |a, b| a.checked_div(divisor(b)?);
    Rem rem |a, b| a.checked_rem(divisor(b)?);
    Shl shl |a, b| a.checked_mul(Exact(2).pow(Exact(b))?.0);
    Shr shr |a, b| u32::try_from(b).ok().and_then(|b| a.checked_shr(b));
    BitAnd bitand |a, b| Some(a & b);
    BitOr bitor |a, b| Some(a | b);
    BitXor bitxor |a, b| Some(a ^ b);
}

impl Neg for Exact {
    type Output = Checked;

    fn neg(self) -> Checked {
        checked(self.0.checked_neg())
    }
}

#[inline]
fn divisor(value: i128) -> Result<i128, Undefined> {
    if value == 0 { Err(Undefined::DivisionByZero) } else { Ok(value) }
}

impl Exact {
    #[inline]
    pub fn div_ceil(self, other: Self) -> Checked {
        // Dividing 128 bits is slow.
        if let (Ok(a), Ok(b @ 1..)) = (u64::try_from(self.0), u64::try_from(other.0)) {
            return a.div_ceil(b).exact();
        }
        let (quotient, remainder) = ((self / other)?, (self % other)?);
        quotient + Self(i128::from(remainder.0.signum() == other.0.signum()))
    }

    #[inline]
    pub fn next_multiple_of(self, other: Self) -> Checked {
        self.div_ceil(other)? * other
    }

    #[inline]
    pub fn pow(self, exponent: Self) -> Checked {
        checked(u32::try_from(exponent.0).ok().and_then(|exponent| self.0.checked_pow(exponent)))
    }

    pub fn next_power_of_two(self) -> Checked {
        let power = u128::try_from(self.0).ok().and_then(u128::checked_next_power_of_two);
        power.ok_or(Undefined::Overflow)?.exact()
    }

    /// For `as`. It takes precedence over [`Narrow`]'s.
    pub fn narrow<T: TryFrom<i128>>(self) -> Result<T, Undefined> {
        T::try_from(self.0).map_err(|_| Undefined::Overflow)
    }
}

/// Leaves the cast of anything but an integer to Rust.
pub trait Narrow: Sized {
    fn narrow<T>(self) -> Result<Self, Undefined> {
        Ok(self)
    }
}

impl<T> Narrow for T {}

/// `lift` gives an [`Exact`] for an integer, else a copy, else a reference: method lookup takes the
/// first of these types, along the `Deref`s, whose bound holds.
#[derive(Debug)]
pub struct Lift<'a, T: ?Sized>(Copied<'a, T>);

#[derive(Debug)]
pub struct Copied<'a, T: ?Sized>(Borrowed<'a, T>);

#[derive(Debug)]
pub struct Borrowed<'a, T: ?Sized>(&'a T);

impl<'a, T: ?Sized> Lift<'a, T> {
    pub fn of(operand: &'a T) -> Self {
        Self(Copied(Borrowed(operand)))
    }
}

impl<T: Integer> Lift<'_, T> {
    pub fn lift(&self) -> Checked {
        self.0.0.0.exact()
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

impl<'a, T: ?Sized> Borrowed<'a, T> {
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
    type Target = Borrowed<'a, T>;

    fn deref(&self) -> &Self::Target {
        &self.0
    }
}
