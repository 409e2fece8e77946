//! The dimensions of a buffer or an image, and whether a device can hold it.

use std::fmt;
use std::ops::Range;

use gpu_graph_core::opencl_c::ImageKind;

use super::{Api, Device};
use crate::types::{Format, Pixel};
use crate::{Error, ErrorKind, Result};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ImageShape {
    pub format: Format,
    /// Its sizes, and then ones.
    pub extent: [usize; 3],
    pub kind: ImageKind,
}

/// The size in bytes of a shape always fits a `usize`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Shape {
    len: usize,
    element: usize,
    pub image: Option<ImageShape>,
}

/// What memory is allocated by: a shape without its elements.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Layout {
    pub image: Option<ImageShape>,
    pub bytes: usize,
}

impl ImageShape {
    fn sizes(&self) -> &[usize] {
        &self.extent[..self.kind.sizes().len()]
    }
}

impl Layout {
    /// A buffer grows by at most an eighth, so that near sizes share memory.
    #[inline]
    pub fn rounded_up(self) -> Self {
        const SMALLEST: usize = 256;
        if self.image.is_some() || self.bytes == 0 {
            return self;
        }
        let step = (1 << self.bytes.ilog2() >> 3).max(SMALLEST);
        Self { bytes: self.bytes.checked_next_multiple_of(step).unwrap_or(self.bytes), ..self }
    }

    /// Whether its memory can serve for `other`.
    #[inline]
    pub fn holds(&self, other: &Self) -> bool {
        self.image == other.image && self.bytes >= other.bytes
    }
}

impl Shape {
    pub fn buffer(len: usize, element: usize) -> Result<Self> {
        match len.checked_mul(element) {
            Some(_) => Ok(Self { len, element, image: None }),
            None => Err(beyond_addresses(format_args!("{len} elements of {element} bytes"))),
        }
    }

    /// A buffer of `T` that has exactly this many bytes.
    pub fn of_bytes<T>(bytes: usize) -> Result<Self> {
        let (element, name) = (size_of::<T>(), std::any::type_name::<T>());
        match bytes.checked_rem(element) {
            Some(0) => Self::buffer(bytes / element, element),
            _ => Err(Error::invalid(format!(
                "the buffer's {bytes} bytes are no whole number of `{name}`, which has {element}"
            ))),
        }
    }

    pub fn image(
        kind: ImageKind,
        format: Format,
        element: usize,
        extent: [usize; 3],
    ) -> Result<Self> {
        let image = ImageShape { format, extent, kind };
        let len = extent.into_iter().try_fold(1, usize::checked_mul);
        let len = len.ok_or_else(|| beyond_addresses(format_args!("{image} pixels")))?;
        Ok(Self { image: Some(image), ..Self::buffer(len, element)? })
    }

    pub fn of_pixels<P: Pixel>(kind: ImageKind, sizes: &[usize]) -> Result<Self> {
        let extent = [0, 1, 2].map(|axis| sizes.get(axis).copied().unwrap_or(1));
        Self::image(kind, P::FORMAT, size_of::<P>(), extent)
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn bytes(&self) -> usize {
        self.len * self.element
    }

    #[inline]
    pub fn layout(&self) -> Layout {
        Layout { image: self.image, bytes: self.bytes() }
    }

    /// An image's sizes, and then ones; a buffer is one row.
    pub fn extent(&self) -> [usize; 3] {
        self.image.map_or([self.len, 1, 1], |image| image.extent)
    }

    /// The width, the height and the depth: of one layer, if it is an array.
    pub fn layer(&self) -> [usize; 3] {
        let mut extent = self.extent();
        if let Some(image) = self.image.filter(|image| image.kind.is_array()) {
            extent[image.sizes().len() - 1] = 1;
        }
        extent
    }

    /// Checks a range of its elements. `name` is what an error calls it.
    #[inline]
    pub fn range(
        &self,
        start: i128,
        end: Option<i128>,
        name: impl fmt::Display,
    ) -> Result<Range<usize>> {
        match (start, end.unwrap_or(self.len as i128)) {
            (start @ 0.., end) if start <= end && end <= self.len as i128 => {
                Ok(start as usize..end as usize)
            }
            (start, end) => Err(Error::invalid(format!(
                "{start}..{end} is no range of {name}, which has {self}"
            ))),
        }
    }

    pub fn element_size(&self) -> usize {
        self.element
    }

    /// The bytes of a range of elements that lies inside the shape.
    pub fn bytes_of(&self, elements: &Range<usize>) -> Range<usize> {
        elements.start * self.element..elements.end * self.element
    }
}

impl dyn Device {
    /// Whether the device could hold this at all.
    #[inline]
    pub fn check(&self, shape: &Shape) -> Result<()> {
        let (bytes, limit) = (shape.bytes(), self.info().max_allocation);
        if bytes as u64 > limit {
            let message = format!(
                "{shape} take {bytes} bytes, but the device allocates at most {limit} at once; \
                 split the data"
            );
            return Err(Error::new(ErrorKind::OutOfMemory, message));
        }
        shape.image.map_or(Ok(()), |image| self.check_image(image))
    }

    fn check_image(&self, image: ImageShape) -> Result<()> {
        let unsupported = |message| Err(Error::new(ErrorKind::Unsupported, message));
        let name = &self.info().name;
        let Some(extents) = self.limits().image_extents else {
            return unsupported(match self.api() {
                Api::OpenCl => format!("{name} has no images"),
                api => format!("there are no images through {api}; use OpenCL"),
            });
        };
        let largest = ImageShape { extent: extents[image.kind as usize], ..image };
        if image.extent.iter().zip(largest.extent).any(|(&size, limit)| size > limit) {
            return unsupported(format!("an image of {image} exceeds the device's {largest}"));
        }
        let formats = self.image_formats(image.kind)?;
        if formats.contains(&image.format) {
            return Ok(());
        }
        let formats: Vec<_> = formats.iter().map(Format::to_string).collect();
        let (format, formats) = (image.format, formats.join(", "));
        unsupported(format!("{name} has no images of `{format}`; it has {formats}"))
    }
}

fn beyond_addresses(what: fmt::Arguments) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("{what} are more than an address space holds"))
}

impl fmt::Display for ImageShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let sizes: Vec<_> = self.sizes().iter().map(usize::to_string).collect();
        f.write_str(&sizes.join(" x "))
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
