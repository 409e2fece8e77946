//! OpenCL's vectors.

use std::any::TypeId;
use std::fmt;
use std::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};
use gpu_graph_core::opencl_c::Scalar;
use half::f16;

use super::Numeric;

macro_rules! vector {
    ($name:ident, $ty:ty, $scalar:ident, $lanes:literal in $room:literal) => {
        #[doc = concat!("OpenCL's vector of ", $lanes, " `", stringify!($ty), "`, in the room of ", $room, ".")]
        ///
        /// It derefs to an array of its components. It has the size of the OpenCL type but the
        /// alignment of one component, so a struct must spell out the padding before it.
        #[derive(Clone, Copy, Default)]
        #[repr(transparent)]
        pub struct $name([$ty; $room]);

        // SAFETY: it is a transparent wrapper of an array of numbers.
        unsafe impl Zeroable for $name {}
        // SAFETY: as above.
        unsafe impl Pod for $name {}

        impl Numeric for $name {
            type Lane = $ty;
            const SCALAR: Scalar = Scalar::$scalar;
        }

        impl $name {
            /// The vector with these components.
            pub const fn new(components: [$ty; $lanes]) -> Self {
                let mut room = [components[0]; $room];
                room.split_at_mut($lanes).0.copy_from_slice(&components);
                Self(room)
            }
        }

        impl From<[$ty; $lanes]> for $name {
            fn from(components: [$ty; $lanes]) -> Self {
                Self::new(components)
            }
        }

        impl From<$name> for [$ty; $lanes] {
            fn from(vector: $name) -> Self {
                *vector
            }
        }

        impl Deref for $name {
            type Target = [$ty; $lanes];

            fn deref(&self) -> &Self::Target {
                self.0.first_chunk().expect("there is room for the components")
            }
        }

        impl DerefMut for $name {
            fn deref_mut(&mut self) -> &mut Self::Target {
                self.0.first_chunk_mut().expect("there is room for the components")
            }
        }

        impl PartialEq for $name {
            fn eq(&self, other: &Self) -> bool {
                **self == **other
            }
        }

        impl fmt::Debug for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_tuple(stringify!($name)).field(&**self).finish()
            }
        }
    };
}

macro_rules! is_among {
    ($id:ident: $($ty:ty),*) => { $($id == TypeId::of::<$ty>())||* };
}

macro_rules! vectors {
    ($($ty:ty, $scalar:ident: $two:ident $three:ident $four:ident $eight:ident $sixteen:ident;)*) => {$(
        impl Numeric for $ty {
            type Lane = $ty;
            const SCALAR: Scalar = Scalar::$scalar;
        }
        vector!($two, $ty, $scalar, 2 in 2);
        vector!($three, $ty, $scalar, 3 in 4);
        vector!($four, $ty, $scalar, 4 in 4);
        vector!($eight, $ty, $scalar, 8 in 8);
        vector!($sixteen, $ty, $scalar, 16 in 16);
    )*

        /// [`Numeric::SCALAR`] for generic code, which cannot ask whether a type has that. It knows
        /// arrays of as many scalars as a vector has.
        #[inline]
        pub(crate) fn scalar_of<T: 'static>() -> Option<Scalar> {
            let id = TypeId::of::<T>();
            $(if is_among!(id: $ty, $two, $three, $four, $eight, $sixteen)
                || is_among!(id: [$ty; 2], [$ty; 3], [$ty; 4], [$ty; 8], [$ty; 16])
            {
                return Some(Scalar::$scalar);
            })*
            None
        }
    };
}

vectors! {
    i8, Char: Char2 Char3 Char4 Char8 Char16;
    u8, Uchar: Uchar2 Uchar3 Uchar4 Uchar8 Uchar16;
    i16, Short: Short2 Short3 Short4 Short8 Short16;
    u16, Ushort: Ushort2 Ushort3 Ushort4 Ushort8 Ushort16;
    i32, Int: Int2 Int3 Int4 Int8 Int16;
    u32, Uint: Uint2 Uint3 Uint4 Uint8 Uint16;
    i64, Long: Long2 Long3 Long4 Long8 Long16;
    u64, Ulong: Ulong2 Ulong3 Ulong4 Ulong8 Ulong16;
    f16, Half: Half2 Half3 Half4 Half8 Half16;
    f32, Float: Float2 Float3 Float4 Float8 Float16;
    f64, Double: Double2 Double3 Double4 Double8 Double16;
}
