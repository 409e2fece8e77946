//! Arithmetic that mixes integer types and never wraps.
//!
//! The macro rewrites sizes, integer arguments and `require`s so that each operand becomes a
//! [`Wide`]. Where an operand need not be an integer, it goes through [`Lift`](super::Lift).

mod inference;
mod wide;

use inference::Primitive;
pub use inference::{Inference, Mixed, Witness};
pub use wide::{Checked, Undefined, Wide};

/// The value of a whole expression.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Exact(pub i128);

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
