//! Pixel formats.

use std::fmt;

use bytemuck::{Pod, Zeroable, pod_read_unaligned};
use half::f16;

/// The element of an image: one channel, or an array of two or four.
///
/// | Channel | A kernel uses |
/// |---|---|
/// | [`Unorm8`], [`Unorm16`], [`Snorm8`], [`Snorm16`], [`f16`](struct@f16), `f32` | `read_imagef` |
/// | `u8`, `u16`, `u32` | `read_imageui` |
/// | `i8`, `i16`, `i32` | `read_imagei` |
///
/// So `f32` is OpenCL's `CL_R` with `CL_FLOAT`, and `[Unorm8; 4]` is `CL_RGBA` with
/// `CL_UNORM_INT8`.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a pixel format",
    note = "a pixel is a channel such as `f32`, `u8` or `Unorm8`, or an array of two or four"
)]
pub trait Pixel: Pod + Send + Sync {
    #[doc(hidden)]
    const FORMAT: Format;
}

/// Other crates cannot name this type, and so cannot implement [`Pixel`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Format {
    pub(crate) channel: ChannelType,
    pub(crate) channels: u8,
}

macro_rules! normalized {
    ($($name:ident($integer:ty), $low:literal;)*) => {$(
        #[doc = concat!("A channel that a kernel sees as a `float` from ", $low, " to 1.")]
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[repr(transparent)]
        pub struct $name(pub $integer);

        // SAFETY: it is a transparent wrapper of an integer.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        impl From<$name> for f32 {
            fn from(channel: $name) -> f32 {
                (f32::from(channel.0) / f32::from(<$integer>::MAX)).max(-1.0)
            }
        }
    )*};
}

normalized! {
    Unorm8(u8), "0";
    Unorm16(u16), "0";
    Snorm8(i8), "-1";
    Snorm16(i16), "-1";
}

macro_rules! channels {
    ($($variant:ident: $ty:ty as $wide:ty,)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub enum ChannelType { $($variant,)* }

        impl ChannelType {
            const ALL: &[Self] = &[$(Self::$variant,)*];

            fn name(self) -> &'static str {
                match self { $(Self::$variant => stringify!($ty),)* }
            }

            fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$ty>(),)* }
            }

            /// The bits of the `float`, `int` or `uint` that a kernel sees.
            fn widen(self, bytes: &[u8]) -> u32 {
                match self {
                    $(Self::$variant => bytemuck::cast(<$wide>::from(pod_read_unaligned::<$ty>(bytes))),)*
                }
            }
        }

        $(
            impl Pixel for $ty {
                const FORMAT: Format = Format { channel: ChannelType::$variant, channels: 1 };
            }
            impl Pixel for [$ty; 2] {
                const FORMAT: Format = Format { channel: ChannelType::$variant, channels: 2 };
            }
            impl Pixel for [$ty; 4] {
                const FORMAT: Format = Format { channel: ChannelType::$variant, channels: 4 };
            }
        )*
    };
}

channels! {
    Unorm8: Unorm8 as f32,
    Unorm16: Unorm16 as f32,
    Snorm8: Snorm8 as f32,
    Snorm16: Snorm16 as f32,
    F16: f16 as f32,
    F32: f32 as f32,
    U8: u8 as u32,
    U16: u16 as u32,
    U32: u32 as u32,
    I8: i8 as i32,
    I16: i16 as i32,
    I32: i32 as i32,
}

impl Format {
    pub(crate) fn all() -> impl Iterator<Item = Self> {
        let with =
            |channels| ChannelType::ALL.iter().map(move |&channel| Self { channel, channels });
        [1, 2, 4].into_iter().flat_map(with)
    }

    /// A pixel as `clEnqueueFillImage` takes it. Missing channels are zero.
    pub(crate) fn fill_colour(self, pixel: &[u8]) -> [u32; 4] {
        let mut channels = pixel.chunks_exact(self.channel.size());
        [(); 4].map(|()| channels.next().map_or(0, |bytes| self.channel.widen(bytes)))
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.channels {
            1 => f.write_str(self.channel.name()),
            count => write!(f, "[{}; {count}]", self.channel.name()),
        }
    }
}
