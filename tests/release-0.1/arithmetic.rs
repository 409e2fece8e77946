//! Arithmetic that mixes integer types and never wraps, and `require`.

use gpu_graph::ErrorKind::InvalidArgument;
use gpu_graph::gpu_graph;

use crate::support::{Result, kind_of, open};

#[test]
fn every_operator_and_method_mixes_types() -> Result {
    gpu_graph! {
        graph Mixed(a: u8, b: i64, c: usize) -> (y: [i64; 24]) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            put[1](y, 0, a + b);
            put[1](y, 1, c - a);
            put[1](y, 2, a * a * a);
            put[1](y, 3, a / b);
            put[1](y, 4, a % c);
            put[1](y, 5, a << c);
            put[1](y, 6, b >> 1u8);
            put[1](y, 7, a & b);
            put[1](y, 8, a | c);
            put[1](y, 9, a ^ c);
            put[1](y, 10, -a);
            put[1](y, 11, a.next_multiple_of(c));
            put[1](y, 12, a.div_ceil(c));
            put[1](y, 13, a.pow(c));
            put[1](y, 14, a.min(b));
            put[1](y, 15, c.max(a));
            put[1](y, 16, (a + 100).next_power_of_two());
            put[1](y, 17, (a + c) as u16);
            put[1](y, 18, 1 << 40);
            put[1](y, 19, b as u8);
            put[1](y, 20, b & !0xF);
            put[1](y, 21, c & !3);
            put[1](y, 22, !a + c);
            put[1](y, 23, y.len() + b.abs() + [1, 2][1]);
        }
    }
    let y = Mixed::new(&open())?.run(200, -3, 7)?.y;
    assert_eq!(y[..11], [197, -193, 8_000_000, -66, 4, 25_600, -2, 200, 207, 207, -200]);
    assert_eq!(y[11..18], [203, 29, 200i64.pow(7), -3, 200, 512, 207]);
    assert_eq!(y[18..], [1 << 40, 253, -16, 4, 62, 29]);
    Ok(())
}

#[test]
fn what_has_no_value_is_an_error() -> Result {
    gpu_graph! {
        graph Checked(a: u32, b: u32) -> (x: [u8; a / b - 1], y: [i64; 1]) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            fill(x, 0);
            put[1](y, 0, (a * b) as u8);
        }
    }
    let graph = Checked::new(&open())?;
    let out = graph.run(6, 2)?;
    assert_eq!((out.x.len(), out.y[0]), (2, 12));
    for (a, b) in [(6, 0), (1, 2), (16, 16)] {
        assert_eq!(kind_of(graph.run(a, b)), InvalidArgument);
    }
    Ok(())
}

#[test]
fn a_let_is_ordinary_rust() -> Result {
    gpu_graph! {
        graph Hash(seed: u32) -> (y: [u32; 1]) {
            let hash = seed << 28 ^ seed.wrapping_mul(0x9E37_79B9);
            fill(y, hash);
        }
    }
    let want = 0xFFu32 << 28 ^ 0xFFu32.wrapping_mul(0x9E37_79B9);
    assert_eq!(Hash::new(&open())?.run(0xFF)?.y, [want]);
    Ok(())
}

#[test]
fn require_takes_any_condition() -> Result {
    gpu_graph! {
        graph Guarded(x: &[u8], w: u32, h: i16, ratio: f32, name: String) {
            require x.len() >= w * h && !(w == 0 || h < 0);
            require ratio * 2.0 <= 1.0 && name != "none" && !x.is_empty();
        }
    }
    let graph = Guarded::new(&open())?;
    let run = |w, h, ratio, name: &str| graph.run(&[0; 6], w, h, ratio, name.into());
    run(2, 3, 0.5, "some")?;
    let refused =
        [run(1 << 31, 2, 0.5, ""), run(2, -1, 0.5, ""), run(2, 3, 0.6, ""), run(2, 3, 0.5, "none")];
    assert_eq!(refused.map(kind_of), [InvalidArgument; 4]);
    Ok(())
}
