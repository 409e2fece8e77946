//! The traits of every public type, automatic ones too. That this file compiles is the test.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::DerefMut;
use std::panic::{RefUnwindSafe, UnwindSafe};

use bytemuck::Pod;
use gpu_graph::types::*;
use gpu_graph::*;

use crate::support::{Chain, ChainOutput};

macro_rules! implement {
    ($($ty:ty),+: $($bounds:tt)+) => {
        const _: () = {
            const fn check<T: $($bounds)+>() {}
            $(check::<$ty>();)+
        };
    };
}

/// What every public type is.
trait Ordinary: Debug + Send + Sync + Unpin + 'static {}
impl<T: Debug + Send + Sync + Unpin + 'static> Ordinary for T {}

/// What a type of plain data is.
trait Plain: Ordinary + Clone + UnwindSafe + RefUnwindSafe {}
impl<T: Ordinary + Clone + UnwindSafe + RefUnwindSafe> Plain for T {}

implement!(Context, Event, CapturedGraph, CapturedGraph<Profile>: Ordinary + Clone);
implement!(Chain, Chain<Profile>: Ordinary + Clone);
implement!(Buffer<u8>, Image2d<f32>, Image3d<f32>, HostBuffer<u8>, Stream, Trigger: Ordinary);
implement!(ChainOutput, ChainOutput<Profile>, Run<()>, Run<ChainOutput>: Ordinary);
implement!(Error: Ordinary + Clone + std::error::Error);
implement!(HostBuffer<u8>: DerefMut<Target = [u8]> + AsRef<[u8]> + AsMut<[u8]>);
implement!(HostBuffer<u8>: PartialEq + PartialEq<[u8]> + PartialEq<Vec<u8>>);
implement!(&HostBuffer<u8>: IntoIterator);

implement!(Context, Stream, Buffer<u8>, Image2d<f32>, Image3d<f32>: UnwindSafe + RefUnwindSafe);
implement!(HostBuffer<u8>, ChainOutput, ChainOutput<Profile>: UnwindSafe + RefUnwindSafe);

implement!(Dag, StageProfile, Sample: Plain);
implement!(Profile, ProfileSummary: Plain + Display);
implement!(ProfileSummary: for<'a> FromIterator<&'a Profile>);
implement!((), Profile: Profiling);
implement!(DeviceInfo: Plain + Eq + Display);
implement!(Spread: Plain + Copy + Eq);
implement!(Stats: Plain + Copy + Eq + Default);
implement!(DeviceKind, ErrorKind, Sampler, Filter, Addressing: Plain + Copy + Eq + Hash);
implement!(Priority: Plain + Copy + Ord + Hash + Default);
implement!(Unorm8, Unorm16, Snorm8, Snorm16: Plain + Pod + Ord + Hash + Default + Into<f32>);

macro_rules! channels {
    ($($channel:ty)*) => {$(implement!($channel, [$channel; 2], [$channel; 4]: Pixel);)*};
}

channels!(Unorm8 Unorm16 Snorm8 Snorm16 f16 f32 u8 u16 u32 i8 i16 i32);

macro_rules! vectors {
    ($($scalar:ty: $($vector:ident)*;)*) => {$(vectors!(@ $scalar, $($vector)*, 2 3 4 8 16);)*};
    (@ $scalar:ty, $($vector:ident)*, $($lanes:literal)*) => {$(
        implement!($vector: Plain + Pod + Default + PartialEq + DerefMut<Target = [$scalar; $lanes]>);
        implement!($vector: From<[$scalar; $lanes]> + Into<[$scalar; $lanes]>);
        const _: fn([$scalar; $lanes]) -> $vector = $vector::new;
        const _: () = assert!(size_of::<$vector>() == size_of::<[$scalar; $lanes]>().next_power_of_two());
        const _: () = assert!(align_of::<$vector>() == align_of::<$scalar>());
    )*};
}

vectors! {
    i8: Char2 Char3 Char4 Char8 Char16;
    u8: Uchar2 Uchar3 Uchar4 Uchar8 Uchar16;
    i16: Short2 Short3 Short4 Short8 Short16;
    u16: Ushort2 Ushort3 Ushort4 Ushort8 Ushort16;
    i32: Int2 Int3 Int4 Int8 Int16;
    u32: Uint2 Uint3 Uint4 Uint8 Uint16;
    i64: Long2 Long3 Long4 Long8 Long16;
    u64: Ulong2 Ulong3 Ulong4 Ulong8 Ulong16;
    f16: Half2 Half3 Half4 Half8 Half16;
    f32: Float2 Float3 Float4 Float8 Float16;
    f64: Double2 Double3 Double4 Double8 Double16;
}

const _: Float2 = Float2::new([0.0, 1.0]);
