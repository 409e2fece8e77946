//! From the numbers in a file to 16 bits each.

use half::{bf16, f16};

/// Numbers as a file has them, with the low byte first.
#[derive(Clone, Copy)]
pub enum Tensor<'a> {
    Bf16(&'a [[u8; 2]]),
    F16(&'a [[u8; 2]]),
    F32(&'a [[u8; 4]]),
}

impl Tensor<'_> {
    pub fn to_f32(self) -> Vec<f32> {
        self.map(|value| value)
    }

    pub fn all(self, test: impl Fn(f32) -> bool) -> bool {
        !self.map(test).contains(&false)
    }

    fn map<T>(self, f: impl Fn(f32) -> T) -> Vec<T> {
        match self {
            Self::Bf16(all) => all.iter().map(|&it| f(bf16::from_le_bytes(it).into())).collect(),
            Self::F16(all) => all.iter().map(|&it| f(f16::from_le_bytes(it).into())).collect(),
            Self::F32(all) => all.iter().map(|&it| f(f32::from_le_bytes(it))).collect(),
        }
    }
}

/// How the device keeps a model's matrices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Format {
    /// With the range of an `f32`, and 8 bits of precision.
    Bf16,
    /// Up to 65,504, with 11 bits of precision.
    F16,
}

impl Format {
    /// The format that loses least of these matrices, and whether it loses anything.
    pub(crate) fn choose(matrices: &[Tensor]) -> (Self, bool) {
        let is_exact = |format: &Self| matrices.iter().all(|&matrix| format.holds(matrix));
        if let Some(format) = [Self::Bf16, Self::F16].into_iter().find(is_exact) {
            return (format, false);
        }
        let is_small = matrices.iter().all(|it| it.all(|value| value.abs() <= f16::MAX.into()));
        (if is_small { Self::F16 } else { Self::Bf16 }, true)
    }

    pub(crate) fn encode(self, tensor: Tensor) -> Vec<u16> {
        match (self, tensor) {
            (Self::Bf16, Tensor::Bf16(all)) | (Self::F16, Tensor::F16(all)) => {
                all.iter().map(|&bytes| u16::from_le_bytes(bytes)).collect()
            }
            (Self::Bf16, _) => tensor.map(|value| bf16::from_f32(value).to_bits()),
            (Self::F16, _) => tensor.map(|value| f16::from_f32(value).to_bits()),
        }
    }

    fn holds(self, tensor: Tensor) -> bool {
        match (self, tensor) {
            (Self::Bf16, Tensor::Bf16(_)) | (Self::F16, Tensor::F16(_)) => true,
            (Self::Bf16, _) => tensor.all(|value| bf16::from_f32(value).to_f32() == value),
            (Self::F16, _) => tensor.all(|value| f16::from_f32(value).to_f32() == value),
        }
    }
}
