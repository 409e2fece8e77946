//! The kinds of image, and what each is called.

use std::fmt;

/// Which of OpenCL C's image types something is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[expect(missing_docs, reason = "each is named after its type")]
pub enum ImageKind {
    Image1d,
    Image1dBuffer,
    Image1dArray,
    Image2d,
    Image2dArray,
    Image3d,
}

impl ImageKind {
    /// In the order of their discriminants.
    pub const ALL: [Self; 6] = [
        Self::Image1d,
        Self::Image1dBuffer,
        Self::Image1dArray,
        Self::Image2d,
        Self::Image2dArray,
        Self::Image3d,
    ];

    /// Its name in a graph. With `_t` it is that in OpenCL C, and `{:?}` gives that in Rust.
    pub fn keyword(self) -> &'static str {
        match self {
            Self::Image1d => "image1d",
            Self::Image1dBuffer => "image1d_buffer",
            Self::Image1dArray => "image1d_array",
            Self::Image2d => "image2d",
            Self::Image2dArray => "image2d_array",
            Self::Image3d => "image3d",
        }
    }

    /// A short name for each of its sizes.
    pub fn sizes(self) -> &'static [&'static str] {
        match self {
            Self::Image1d | Self::Image1dBuffer => &["w"],
            Self::Image1dArray => &["w", "layers"],
            Self::Image2d => &["w", "h"],
            Self::Image2dArray => &["w", "h", "layers"],
            Self::Image3d => &["w", "h", "d"],
        }
    }

    /// Whether its last size counts layers.
    pub fn is_array(self) -> bool {
        matches!(self, Self::Image1dArray | Self::Image2dArray)
    }

    /// Whether an image parameter of this type may take it. Behind a typedef, only the driver can tell.
    pub fn suits(self, type_name: &str) -> bool {
        let is_built_in = |word: &&str| {
            word.starts_with("image") && word.ends_with("_t") && word.get(6..7) == Some("d")
        };
        let built_in = type_name.split(' ').find(is_built_in);
        built_in.is_none_or(|word| word.strip_suffix("_t") == Some(self.keyword()))
    }
}

impl fmt::Display for ImageKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Image1d => "1D image",
            Self::Image1dBuffer => "1D image buffer",
            Self::Image1dArray => "1D image array",
            Self::Image2d => "2D image",
            Self::Image2dArray => "2D image array",
            Self::Image3d => "3D image",
        })
    }
}
