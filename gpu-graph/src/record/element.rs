//! Checks of element and argument types, which run in the user's compilation.

use std::any::Any;
use std::marker::PhantomData;

use bytemuck::Pod;
use gpu_graph_core::opencl_c::{Element, Scalar};

use crate::types::Numeric;

/// `Probe::<T>::SCALAR` is the inherent constant where that exists, and [`Opaque`]'s otherwise.
#[derive(Debug)]
pub struct Probe<T>(PhantomData<T>);

impl<T: Numeric> Probe<T> {
    pub const SCALAR: Option<Scalar> = Some(T::SCALAR);
}

pub trait Opaque {
    const SCALAR: Option<Scalar> = None;
}

impl<T> Opaque for Probe<T> {}

pub const fn element<T: Pod>(scalar: Option<Scalar>) -> Element {
    Element { size: size_of::<T>(), scalar }
}

#[diagnostic::on_unimplemented(
    message = "these buffers hold different types, `{First}` and `{Second}`",
    label = "this holds `{Second}`"
)]
pub trait Same<First, Second> {
    const CHECKED: () = ();
}

#[diagnostic::do_not_recommend]
impl<T> Same<T, T> for Probe<T> {}

/// A value as the type that it has already, which generic code cannot show the compiler.
#[inline]
pub fn same<Known: Any, Generic: Any + Copy>(value: Known) -> Generic {
    *<dyn Any>::downcast_ref(&value).expect("the macro picked the instance for these types")
}

/// Turns a constant's answer into a trait error, which can carry the macro's own message.
#[derive(Debug)]
pub struct Answer<const FITS: bool>;

pub trait Favourable {}

impl Favourable for Answer<true> {}

/// Fails a constant with `message` and then the size in Rust. A constant cannot format numbers.
pub const fn assert_size(in_rust: usize, on_device: usize, message: &str) {
    let mut text = [0; 1024];
    let (start, digits) = text.split_at_mut(if message.len() < 1000 { message.len() } else { 0 });
    start.copy_from_slice(message.as_bytes().split_at(start.len()).0);
    let (count, mut place) = (if in_rust == 0 { 1 } else { in_rust.ilog10() + 1 }, 0);
    while place < count {
        digits[place as usize] = b'0' + (in_rust / 10usize.pow(count - 1 - place) % 10) as u8;
        place += 1;
    }
    let end = start.len() + count as usize;
    if let (true, Ok(text)) = (in_rust != on_device, str::from_utf8(text.split_at(end).0)) {
        panic!("{}", text);
    }
}
