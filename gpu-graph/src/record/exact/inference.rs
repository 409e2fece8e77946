//! Gives an untyped operand the type that plain Rust would, without refusing mixed types.
//!
//! Rust infers that `!0` is a `u64` in `x ^ !0` because both sides must have one type. Checked
//! arithmetic has no such rule, so the macro gives each operand a [`Witness`] of its type, and ends
//! the body with an [`Inference`] on those. By then rustc has seen all other uses of a variable, but
//! has not yet fallen back to `i32`. None of this does anything at run time.

use std::marker::PhantomData;

use super::wide::{Checked, Wide};

/// Carries a type from one place of a body to another.
#[derive(Debug)]
pub struct Witness<T: ?Sized>(PhantomData<fn() -> *const T>);

impl<T: ?Sized> Clone for Witness<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T: ?Sized> Copy for Witness<T> {}

impl<T: ?Sized> Witness<T> {
    pub const NEW: Self = Self(PhantomData);

    #[inline]
    pub fn of_place(self, operand: &T) -> &T {
        operand
    }
}

impl<T> Witness<T> {
    #[inline]
    pub fn like(_: T) -> Self {
        Self::NEW
    }

    #[inline]
    pub fn of_value(self, operand: T) -> T {
        operand
    }
}

pub trait Primitive {
    const IS_SIGNED: bool;
    const BITS: u32;
}

impl<T: Primitive> Witness<T> {
    const ONES: Wide = Wide::unsigned(u128::MAX >> (128 - T::BITS));
    const SIGN_BIT: Wide = Wide::unsigned(1 << (T::BITS - 1));

    /// `!value`, as a `T`.
    #[inline]
    pub fn complement(self, value: Wide) -> Checked {
        // `!(1 << 31)` is `i32::MAX`, although the shift gives no `i32` here.
        let least = if T::IS_SIGNED { Self::SIGN_BIT } else { Wide::unsigned(0) };
        if (least..=Self::ONES).contains(&value) { Self::ONES - value } else { Ok(!value) }
    }

    /// `!value` on one side of an `&`, where it must not cut off a result that has outgrown `T`.
    #[inline]
    pub fn mask(self, value: Wide) -> Checked {
        if T::IS_SIGNED { self.complement(value) } else { Ok(!value) }
    }
}

/// A list `(first, (second, ()))` of witnesses of `T` or `&T`.
pub trait AllOf<T> {}

impl<T> AllOf<T> for () {}
impl<T, Rest: AllOf<T>> AllOf<T> for (Witness<T>, Rest) {}
impl<T, Rest: AllOf<T>> AllOf<T> for (Witness<&T>, Rest) {}

/// `unify` makes all the operands `T` if they can be: method lookup takes the inherent method if
/// its bound may hold, and [`Mixed`]'s otherwise. `T` must start as the type of a literal.
#[derive(Debug)]
pub struct Inference<T, Operands>(pub Witness<T>, pub Operands);

impl<T, Operands: AllOf<T>> Inference<T, Operands> {
    #[inline]
    pub fn unify(self) {}
}

/// Leaves the operands as they are.
pub trait Mixed: Sized {
    #[inline]
    fn unify(self) {}
}

/// Among mixed types, a literal has no width that could cut a value off.
impl<Operands> Mixed for Inference<i128, Operands> {}
