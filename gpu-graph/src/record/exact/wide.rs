//! An integer with room for every value of every primitive one.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Not, Rem, Shl, Shr, Sub};

#[derive(Clone, Copy, Debug, thiserror::Error)]
pub enum Undefined {
    #[error("it overflows")]
    Overflow,
    #[error("it divides by zero")]
    DivisionByZero,
}

pub type Checked = Result<Wide, Undefined>;

/// A two's complement integer of 129 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Wide {
    /// All the bits above `low`: 0 or -1.
    high: i8,
    low: u128,
}

impl Wide {
    #[inline]
    pub const fn unsigned(value: u128) -> Self {
        Self { high: 0, low: value }
    }

    #[inline]
    pub(super) const fn signed(value: i128) -> Self {
        Self { high: (value >> 127) as i8, low: value as u128 }
    }

    #[inline]
    fn new(high: i8, low: u128) -> Checked {
        if matches!(high, 0 | -1) { Ok(Self { high, low }) } else { Err(Undefined::Overflow) }
    }

    #[inline]
    fn with_sign(is_negative: bool, magnitude: Option<u128>) -> Checked {
        let magnitude = Self::unsigned(magnitude.ok_or(Undefined::Overflow)?);
        if is_negative { -magnitude } else { Ok(magnitude) }
    }

    #[inline]
    fn is_negative(self) -> bool {
        self.high < 0
    }

    #[inline]
    fn magnitude(self) -> Result<u128, Undefined> {
        Ok(if self.is_negative() { (-self)?.low } else { self.low })
    }

    #[inline]
    fn as_divisor(self) -> Result<u128, Undefined> {
        self.magnitude().and_then(|n| if n == 0 { Err(Undefined::DivisionByZero) } else { Ok(n) })
    }

    #[inline]
    pub fn div_ceil(self, other: Self) -> Checked {
        // Dividing 128 bits is slow.
        if let (Ok(a), Ok(b @ 1..)) = (self.narrow::<u64>(), other.narrow::<u64>()) {
            return Ok(Self::unsigned(a.div_ceil(b).into()));
        }
        if self.high == other.high {
            Ok(Self::unsigned(self.magnitude()?.div_ceil(other.as_divisor()?)))
        } else {
            self / other
        }
    }

    #[inline]
    pub fn next_multiple_of(self, other: Self) -> Checked {
        self.div_ceil(other)? * other
    }

    #[inline]
    pub fn pow(self, exponent: Self) -> Checked {
        let exponent: u32 = exponent.narrow()?;
        let is_negative = self.is_negative() && exponent % 2 == 1;
        Self::with_sign(is_negative, self.magnitude()?.checked_pow(exponent))
    }

    #[inline]
    pub fn next_power_of_two(self) -> Checked {
        Self::with_sign(false, self.narrow::<u128>()?.checked_next_power_of_two())
    }

    /// For `as`. It takes precedence over [`Narrow`](super::Narrow)'s.
    #[inline]
    pub fn narrow<T: TryFrom<i128> + TryFrom<u128>>(self) -> Result<T, Undefined> {
        let narrowed = match self.low as i128 {
            _ if !self.is_negative() => T::try_from(self.low).ok(),
            negative @ ..0 => T::try_from(negative).ok(),
            _ => None,
        };
        narrowed.ok_or(Undefined::Overflow)
    }
}

macro_rules! operators {
    ($($name:ident $method:ident |$a:ident, $b:ident| $result:expr;)*) => {$(
        impl $name for Wide {
            type Output = Checked;

            #[inline]
            #[allow(clippy::suspicious_arithmetic_impl, reason = "signs and carries")]
            fn $method(self, $b: Self) -> Checked {
                let $a = self;
                $result
            }
        }
    )*};
}

operators! {
    Add add |a, b| {
        let (low, carry) = a.low.overflowing_add(b.low);
        Self::new(a.high + b.high + i8::from(carry), low)
    };
    Sub sub |a, b| {
        let (low, borrow) = a.low.overflowing_sub(b.low);
        Self::new(a.high - b.high - i8::from(borrow), low)
    };
    Mul mul |a, b| Self::with_sign(a.high != b.high, a.magnitude()?.checked_mul(b.magnitude()?));
    Div div |a, b| Self::with_sign(a.high != b.high, Some(a.magnitude()? / b.as_divisor()?));
    Rem rem |a, b| Self::with_sign(a.is_negative(), Some(a.magnitude()? % b.as_divisor()?));
    Shl shl |a, b| a * Self::with_sign(false, 1u128.checked_shl(b.narrow()?))?;
    Shr shr |a, b| {
        let sign = i128::from(a.high) as u128;
        let shifted = (a.low ^ sign).checked_shr(b.narrow()?).ok_or(Undefined::Overflow)?;
        Self::new(a.high, shifted ^ sign)
    };
    BitAnd bitand |a, b| Self::new(a.high & b.high, a.low & b.low);
    BitOr bitor |a, b| Self::new(a.high | b.high, a.low | b.low);
    BitXor bitxor |a, b| Self::new(a.high ^ b.high, a.low ^ b.low);
}

impl Neg for Wide {
    type Output = Checked;

    #[inline]
    fn neg(self) -> Checked {
        Self::unsigned(0) - self
    }
}

impl Not for Wide {
    type Output = Self;

    #[inline]
    fn not(self) -> Self {
        Self { high: !self.high, low: !self.low }
    }
}
