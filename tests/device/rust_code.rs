//! Rust inside a graph means what it means outside. `tests/expressions` has random arithmetic.

use gpu_graph::ErrorKind::InvalidArgument;
use gpu_graph::gpu_graph;

use crate::support::{Result, fails, open};

#[test]
fn a_fragment_keeps_its_grouping_in_every_position() -> Result {
    gpu_graph! {
        graph Echo(value: u32) -> (y: [u32; 1]) {
            const SCALE: u32;
            fill(y, value * SCALE);
        }
    }
    macro_rules! doubled {
        ($four:expr, $real:expr) => {
            gpu_graph! {
                graph Doubled(x: &[u8; $four * 2]) -> (on_host: Vec<u32>, y: [u32; $four * 2], z: [f32; 2], echoes: [u32; 2]) {
                    unsafe kernels inline "kernel void put(global uint *y, uint at, uint value, global float *z, float real) {
                        y[at] = value; y[2] = EARLY; y[3] = LATE; *z = real;
                    }";
                    const ONE: u32;
                    const EARLY: u32 = $four * 2;
                    const LATE: u32 = ONE * $four * 2;
                    require $four * 2 == 8 && [$four * 2][0] == 8;

                    fill(y, u32::max($four * 2, 0));
                    put[1](y, 0, $four * 2, z, $real * 2.0);
                    put[1](y, 1, [0, $four * 2][1], z, $real * 2.0);
                    fill(z[1..], $real * 2.0);
                    let one: [u32; 1];
                    Echo::<1>($four * 2, &mut one);
                    copy(one, echoes[..1]);
                    Echo::<$four>(2, &mut one);
                    copy(one, echoes[1..]);

                    let mut on_host = vec![$four * 2, 12 - $four, [0u8; $four * 2].len() as u32, 0];
                    for _ in 0..$four * 2 { on_host[3] += 1; }
                    if $four * 2 == 8 { on_host.push(8); }
                    match $four * 2 { 8 => { fill(one, 0); on_host.push(8); } _ => {} }
                    let read = host(&y[..$four * 2]) { (y.len() as u32).min($four * 2) };
                    on_host.push(read);
                }
            }
        };
    }
    doubled!(3 + 1, 3.0 + 1.0);
    let out = Doubled::new(&open(), 1)?.run(&[0; 8])?;
    assert_eq!((&*out.on_host, &*out.y), (&[8; 7][..], &[8; 8][..]));
    assert_eq!((&*out.z, &*out.echoes), (&[8.0; 2][..], &[8; 2][..]));
    Ok(())
}

#[test]
fn every_kind_of_fragment_stays_whole() -> Result {
    #[derive(PartialEq)]
    struct Holder {
        get: Option<u8>,
    }
    macro_rules! whole {
        ($negative:literal, $range:expr, $closure:expr, $either:expr, $choice:expr, $holder:expr,
         $field:expr, $cases:pat, $object:ty, $statement:stmt, $note:meta) => {
            gpu_graph! {
                #[$note]
                graph Whole() -> (seen: String) {
                    $statement;
                    let mut seen = format!("{} {} {} ", $negative.pow(2), $range.len(), $closure(1));
                    seen += &format!("{} {} ", !$either, { $choice - 1 });
                    if $holder == (Holder { get: None }) { seen += "equal "; }
                    seen += &format!("{} {} ", $field(), stringify!($either));
                    let matched = match 2 { $negative..=0 => 0, n @ $cases => n, _ => 9 };
                    let shown = (&matched as &$object).to_string();
                    seen += &shown;
                }
            }
        };
    }
    whole!(
        -3i32,
        1..4,
        |n: u32| n + 1,
        cfg!(test) || cfg!(unix),
        if i32::MAX > 0 { 5 } else { 6 },
        Holder { get: None },
        (u8::default,).0,
        1 | 2,
        dyn ToString + Sync,
        let _unused = 1 + 1,
        doc = "An attribute."
    );
    let seen = Whole::new(&open())?.run()?.seen;
    assert_eq!(seen, "9 3 2 false 4 equal 0 cfg!(test) || cfg!(unix) 2");
    Ok(())
}

#[test]
fn a_fragment_inside_a_fragment_keeps_its_grouping() -> Result {
    macro_rules! inner {
        ($e:expr) => {
            gpu_graph! { graph Nested() -> (value: u32) { let value = $e * 10; } }
        };
    }
    macro_rules! outer {
        ($e:expr) => {
            inner!(1 + $e * 2);
        };
    }
    outer!(3 + 1);
    assert_eq!(Nested::new(&open())?.run()?.value, 90);
    Ok(())
}

#[test]
fn untyped_operands_take_the_type_of_their_neighbours() -> Result {
    gpu_graph! {
        graph Masks(x: u64, byte: u8, k: u32, signed: i32) -> (y: [u64; 9]) {
            let (bit, top) = (1 << k, !0 >> 4);
            let mut huge = 1;
            for _ in 0..4 { huge *= 1000; }
            fill(y[0..], x & !(1 << k));
            fill(y[1..], x & (!0 >> 32));
            fill(y[2..], x & bit);
            fill(y[3..], byte ^ !0);
            fill(y[4..], x.min(huge));
            fill(y[5..], &x - !1);
            fill(y[6..], signed & !(1 << 31));
            fill(y[7..], k.pow(!0 >> 31));
            fill(y[8..], x & top);
            require x == !0 && byte != !0;
        }
    }
    let y = Masks::new(&open())?.run(u64::MAX, 0xF0, 40, -1)?.y;
    assert_eq!(y[..5], [!(1 << 40), 0xFFFF_FFFF, 1 << 40, 0x0F, 1_000_000_000_000]);
    assert_eq!(y[5..], [1, 0x7FFF_FFFF, 40, u64::MAX >> 4]);
    Ok(())
}

#[test]
fn an_untyped_value_is_followed_through_ordinary_rust() -> Result {
    gpu_graph! {
        graph Followed(x: u64, k: u32) -> (y: [u64; 4], indexed: u8) {
            let read_back = host() { 1 << k };
            let make = || 1 << k;
            let (pair, list) = ((1 << k, "unrelated"), vec![1, 1 << k]);
            fill(y[0..], x & read_back);
            fill(y[1..], x & make());
            fill(y[2..], x & pair.0);
            for bit in &list { fill(y[3..], x & bit); }

            // A later use still decides the type.
            let (index, bytes) = (3 - 2, Vec::from([7, 8]));
            require x > index * k;
            let indexed = bytes[index];
        }
    }
    let out = Followed::new(&open())?.run(u64::MAX, 40)?;
    assert_eq!((&*out.y, out.indexed), (&[1 << 40; 4][..], 8));
    Ok(())
}

#[test]
#[allow(clippy::never_loop, clippy::vec_init_then_push, unused_unsafe)]
fn an_untyped_value_is_followed_through_methods_and_past_branches_that_diverge() -> Result {
    gpu_graph! {
        graph Masks(x: u64, k: u32) -> (y: [u64; 11]) {
            let mapped = [k].map(|k| 1 << k);
            fill(y[0..1], x & mapped[0]);
            let collected: Vec<_> = (k..k + 1).map(|k| 1 << k).collect();
            fill(y[1..2], x & collected[0]);
            let folded = (k..k + 1).fold(0, |mask, k| mask | 1 << k);
            fill(y[2..3], x & folded);
            let mut pushed = Vec::new();
            pushed.push(1 << k);
            fill(y[3..4], x & pushed[0]);
            let mut found = None;
            if x > 0 {
                found = Some(1 << k);
            }
            fill(y[4..5], x & found.unwrap_or(0));
            fill(y[5..6], x & if x > 0 { 1 << k } else { panic!("no bits"); });
            let matched = match x { 0 => unreachable!(), _ => 1 << k };
            fill(y[6..7], x & matched);
            let looped = loop { break 1 << k; };
            fill(y[7..8], x & looped);
            // SAFETY: nothing in it is unsafe.
            let inferred = unsafe { 1 << k };
            fill(y[8..9], x & inferred);
            let optional = (x > 0).then_some(1 << k);
            fill(y[9..10], x & optional.unwrap_or(0));
            let flipped = [k].map(|k| !(1 << k));
            fill(y[10..11], x ^ (x & flipped[0]));
        }
    }
    let ctx = open();
    let graph = Masks::new(&ctx)?;
    for k in [3, 31, 40] {
        assert_eq!(graph.run(u64::MAX, k)?.y, [1 << k; 11]);
    }
    Ok(())
}

#[test]
fn the_items_of_a_collection_stay_i32_if_they_are_converted() -> Result {
    gpu_graph! {
        graph Steps(x: u64) -> (y: [u64; 1], total: f64) {
            let evens: Vec<_> = (0..3).map(|k| k * 2).collect();
            let odds: Vec<_> = (0..3).map(|j| j * 2 + 1).collect();
            let mut total: f64 = evens.iter().copied().map(f64::from).sum();
            for &odd in &odds {
                total += f64::from(odd);
            }
            fill(y, x + evens[1] + odds[1]);
        }
    }
    let out = Steps::new(&open())?.run(1)?;
    assert_eq!((out.y[0], out.total), (6, 15.0));
    Ok(())
}

#[test]
fn inference_takes_nothing_from_arithmetic_that_mixes_types() -> Result {
    gpu_graph! {
        graph Mixed(byte: u8, w: u32, long: u64) -> (y: [i64; 8], real: [f64; 1]) {
            let (back, big, align) = (3 - 5, 1 << 10, 16);
            let (mask, down) = (!((1 << 4) - 1), -1);
            fill(y[0..], (byte + long) & !0xF);
            fill(y[1..], (w * w) & !0xF);
            fill(y[2..], (w * w) & !(align - 1) & mask);
            fill(y[3..], w + back + down);
            fill(y[4..], byte * big);
            fill(y[5..], (byte + long) ^ !0);
            let (mut index, mut count) = (0, 0);
            index += 1;
            count += 2;
            fill(y[6..], w * index + [7, 8][index]);
            fill(y[7..], long * count);
            fill(real, f64::from(count));
        }
    }
    let (w, long) = (1 << 20, 1 << 40);
    let out = Mixed::new(&open())?.run(255, w as u32, long as u64)?;
    assert_eq!(out.y[..5], [long + 240, w * w, w * w, w - 3, 255 << 10]);
    assert_eq!((&out.y[5..], out.real[0]), (&[!(long + 255), w + 8, 2 * long][..], 2.0));
    Ok(())
}

#[test]
fn arithmetic_has_room_for_every_u128_and_i128() -> Result {
    gpu_graph! {
        graph Unsigned(a: u128, b: u128) -> (y: [u64; 5]) {
            fill(y[0..], ((a as u64 as u128 * b as u64 as u128) >> 64) as u64);
            fill(y[1..], (a / b) >> 64);
            fill(y[2..], (a % b) & 0xFFFF_FFFF);
            fill(y[3..], ((a ^ !0) | (1 << 127)) >> 64);
            fill(y[4..], (a.max(b) - a.min(b)).div_ceil(0x8000_0000_0000_0000_0000_0000_0000_0000));
        }

        graph Signed(a: i128, b: i128) -> (y: [i64; 3]) {
            fill(y[0..], (a / b) >> 64);
            fill(y[1..], (a % b) >> 64);
            fill(y[2..], ((a >> 1) - (b >> 2)) >> 64);
        }

        graph Beyond(a: u128, b: u128) { require a + b > 0; }
    }
    let (ctx, mut random) = (open(), fastrand::Rng::with_seed(1));
    let (unsigned, signed) = (Unsigned::new(&ctx)?, Signed::new(&ctx)?);
    let drawn = std::iter::repeat_with(|| (random.u128(..), random.u128(2..) >> random.u32(..100)));
    for (a, b) in drawn.take(100).chain([(u128::MAX, u128::MAX), (1 << 127, 1)]) {
        let high_product = (a as u64 as u128 * b as u64 as u128) >> 64;
        let distance = a.abs_diff(b).div_ceil(1 << 127);
        let want =
            [high_product, (a / b) >> 64, (a % b) & 0xFFFF_FFFF, (!a | (1 << 127)) >> 64, distance];
        assert_eq!(unsigned.run(a, b)?.y, want.map(|value| value as u64), "{a} and {b}");
        let (a, b) = (a as i128, b as i128);
        let want = [a / b, a % b, (a >> 1) - (b >> 2)].map(|value| (value >> 64) as i64);
        assert_eq!(signed.run(a, b)?.y, want, "{a} and {b}");
    }
    fails(Beyond::new(&ctx)?.run(u128::MAX, 1), InvalidArgument, &["overflows"]);
    Ok(())
}

#[test]
fn a_stage_of_size_zero_does_not_evaluate_its_arguments() -> Result {
    gpu_graph! {
        graph Share(x: &mut gpu_graph::Buffer<u32>, total: u32) {
            unsafe kernels "kernels/tests.cl";
            add[x.len()](x, total / x.len());
        }
    }
    let ctx = open();
    let (graph, mut x) = (Share::new(&ctx)?, ctx.zeros(2)?);
    graph.run(&mut ctx.zeros(0)?, 6)?;
    graph.run(&mut x, 6)?;
    assert_eq!(x.to_vec()?, [3, 3]);
    Ok(())
}

#[test]
fn a_divisor_may_be_non_zero() -> Result {
    gpu_graph! {
        graph Share(n: u32, among: std::num::NonZeroU32) -> (x: [u32; n / among]) { fill(x, n % among); }
    }
    assert_eq!(Share::new(&open())?.run(7, 3.try_into()?)?.x, [1, 1]);
    Ok(())
}
