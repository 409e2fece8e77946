//! The dimensions of a buffer or an image.

use std::fmt;
use std::ops::Range;

use crate::types::{Format, Pixel};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct ImageShape {
    pub format: Format,
    /// A 2D image has a depth of 1.
    pub extent: [usize; 3],
    pub is_3d: bool,
}

/// The size in bytes of a shape always fits a `usize`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    len: usize,
    element: usize,
    pub image: Option<ImageShape>,
}

impl Shape {
    pub fn buffer(len: usize, element: usize) -> Result<Self> {
        match len.checked_mul(element) {
            Some(_) => Ok(Self { len, element, image: None }),
            None => Err(beyond_addresses(format_args!("{len} elements of {element} bytes"))),
        }
    }

    /// `sizes` holds two or three.
    pub fn image(format: Format, element: usize, sizes: &[usize]) -> Result<Self> {
        let extent = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        let image = ImageShape { format, extent, is_3d: sizes.len() == 3 };
        let len = extent.into_iter().try_fold(1, usize::checked_mul);
        let len = len.ok_or_else(|| beyond_addresses(format_args!("{image} pixels")))?;
        Ok(Self { image: Some(image), ..Self::buffer(len, element)? })
    }

    pub fn of_pixels<P: Pixel>(sizes: &[usize]) -> Result<Self> {
        Self::image(P::FORMAT, size_of::<P>(), sizes)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.len * self.element
    }

    /// An image's width, height and depth; a buffer is one row.
    pub fn extent(&self) -> [usize; 3] {
        self.image.map_or([self.len, 1, 1], |image| image.extent)
    }

    /// The bytes of a range of elements that lies inside the shape.
    pub fn bytes_of(&self, elements: &Range<usize>) -> Range<usize> {
        elements.start * self.element..elements.end * self.element
    }
}

fn beyond_addresses(what: fmt::Arguments) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("{what} are more than an address space holds"))
}

impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [width, height, depth] = self.extent;
        write!(f, "{width} x {height}")?;
        if self.is_3d { write!(f, " x {depth}") } else { Ok(()) }
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.image {
            Some(image) => write!(f, "{image} pixels"),
            None if self.len == 1 => f.write_str("1 element"),
            None => write!(f, "{} elements", self.len),
        }
    }
}

/// The size to allocate for `bytes`: at most an eighth more, so that near sizes share storage.
pub fn size_class(bytes: usize) -> usize {
    const SMALLEST: usize = 256;
    let step = (1 << bytes.max(1).ilog2() >> 3).max(SMALLEST);
    bytes.max(1).checked_next_multiple_of(step).unwrap_or(bytes)
}
