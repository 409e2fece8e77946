//! The types and values that a graph's constants have in its kernels.

use gpu_graph::gpu_graph;

use crate::support::{Result, open};

#[test]
fn a_kernel_computes_in_the_constants_width() -> Result {
    gpu_graph! {
        graph Widths(x: u32) -> (y: [u64; 6]) {
            unsafe kernels inline "kernel void k(global ulong *y, uint x) {
                y[0] = ONE << x; y[1] = SIDE * SIDE; y[2] = MINUS * 2000000000;
                y[3] = (x * HASH) >> 24; y[4] = (x * MIX) >> 60; y[5] = TWICE << 32;
            }";
            const ONE: u64 = 1;
            const SIDE: i64 = 100_000;
            const MINUS: i64 = -3;
            const HASH: u32 = 2_654_435_761;
            const MIX: u64 = 0x5851_F42D_4C95_7F2D;
            const TWICE: u64 = 2 * NEXT;
            const NEXT: u64 = GIVEN + 1;
            const GIVEN: u64;
            k[1](y, x);
        }
    }
    let y = Widths::new(&open(), 2)?.run(40)?.y;
    let (hash, mix) =
        (40u32.wrapping_mul(2_654_435_761), 40u64.wrapping_mul(0x5851_F42D_4C95_7F2D));
    assert_eq!(y[..3], [1 << 40, 10_000_000_000, -6_000_000_000i64 as u64]);
    assert_eq!(y[3..], [u64::from(hash >> 24), mix >> 60, 6 << 32]);
    Ok(())
}

#[test]
fn every_integer_has_the_documented_type_and_its_value() -> Result {
    let ctx = open();
    macro_rules! check {
        ($($ty:ty = $($value:expr => $opencl:ident),*;)*) => {$({
            gpu_graph! {
                graph Describe() -> (y: [i64; 3]) {
                    unsafe kernels inline "kernel void k(global long *y) { y[0] = C; y[1] = sizeof(C); y[2] = C * 0 - 1 < 0; }";
                    const C: $ty;
                    k[1](y);
                }
            }
            $(assert_eq!(
                Describe::new(&ctx, $value)?.run()?.y,
                [$value as i64, $opencl.0, $opencl.1],
                concat!(stringify!($value), " as ", stringify!($ty)),
            );)*
        })*};
    }
    // Each type's size, and whether it is signed.
    let (int, uint, long, ulong) = ((4, 1), (4, 0), (8, 1), (8, 0));
    check! {
        u16 = u16::MAX => int;
        i32 = i32::MIN => int;
        u32 = i32::MAX as u32 => int, 1u32 << 31 => uint;
        usize = 7usize => int, 1usize << 31 => long, usize::MAX => ulong;
        i64 = 0i64 => long, -1i64 => long, i64::MIN => long;
        u64 = 0u64 => ulong, u64::MAX => ulong;
    }
    Ok(())
}

/// If the macro took another branch than the driver, a call would not match its kernel.
#[test]
fn the_macro_reads_a_constant_as_the_driver_does() -> Result {
    type Alias = u64;
    gpu_graph! {
        graph Agreed() -> (y: [u32; 1]) {
            unsafe kernels inline "
                #define PASTE(a, b) a##b
                #define NAMED(suffix) PASTE(put_, suffix)
                #if SMALL - 2 < 0 && SIGNED - 2 < 0 && WIDE - 2 > 0 && ALIASED - 2 > 0 && -LARGE > 0
                kernel void NAMED(WIDE)(global uint *y, uint value) { *y = value; }
                #else
                kernel void NAMED(WIDE)(global uint *y) {}
                #endif";
            const SMALL: u32 = 1;
            const LARGE: u32 = 0x8000_0000;
            const SIGNED: i64 = 1;
            const WIDE: u64 = 1;
            const ALIASED: Alias = 1;
            put_1UL[1](y, 5);
        }
    }
    assert_eq!(Agreed::new(&open())?.run()?.y, [5]);
    Ok(())
}
