//! Takes an operand into [exact](super::exact) arithmetic if it is an integer, and leaves any other.

use std::ops::Deref;

use super::exact::{Checked, Integer, Undefined};
use super::value::{Fault, Passable, Value};

/// `lift` gives a [`Wide`](super::Wide) for an integer, else a copy, else a reference: method lookup takes the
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
