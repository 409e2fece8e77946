//! The `slabs` example: one plate on several contexts.

#![allow(dead_code, reason = "the example's `main` uses the rest")]

#[path = "../../examples/slabs/balance.rs"]
mod balance;
#[path = "../../examples/slabs/plate.rs"]
mod plate;
#[path = "../../examples/slabs/slab.rs"]
mod slab;

use gpu_graph::{Buffer, Context, ErrorKind, Event, gpu_graph};

use crate::support::{Result, eventually, fails, open};
use balance::{balance, share_out};
use plate::{Layout, Plate};

gpu_graph! {
    graph Hold(x: &mut Buffer<f32>, go: &Event) {
        fill(x[..1], 50.0) after go;
    }
}

fn contexts(count: usize) -> Result<Vec<Context>> {
    (0..count).map(|_| Ok(Context::open()?)).collect()
}

fn noise(len: usize) -> Vec<f32> {
    let mut random = fastrand::Rng::with_seed(len as u64);
    (0..len).map(|_| 20.0 + 80.0 * random.f32()).collect()
}

fn in_plain_rust(w: usize, steps: usize, cells: &[f32]) -> Vec<f32> {
    let h = cells.len() / w;
    (0..steps).fold(cells.to_vec(), |now, _| {
        let at = |x: usize, y: usize| now[y.min(h - 1) * w + x.min(w - 1)];
        let next = |(x, y): (usize, usize)| {
            (at(x, y) + at(x.max(1) - 1, y) + at(x + 1, y) + at(x, y.max(1) - 1) + at(x, y + 1))
                * 0.2
        };
        (0..now.len()).map(|i| next((i % w, i / w))).collect()
    })
}

fn simulate(devices: &[Context], layout: &Layout, start: &[f32], steps: usize) -> Result<Vec<f32>> {
    let (mut plate, mut reported) = (Plate::new(devices, layout, start)?, 0);
    plate.advance(steps, |steps| reported += steps)?;
    assert_eq!(reported, steps);
    plate.to_vec()
}

#[test]
fn any_cut_gives_the_bits_of_one_device_and_of_plain_rust() -> Result {
    let (_alarm, devices) = (open(), contexts(3)?);
    // Slabs of one, two, three and four borders' depth meet every way in which a rim is made.
    let cases: [(usize, &[usize], usize, usize); 9] = [
        (1, &[1, 1], 1, 3),
        (5, &[1, 1, 1], 1, 4),
        (7, &[3, 3, 3], 3, 7),
        (7, &[4, 5, 7], 3, 9),
        (7, &[6, 9, 3], 3, 2),
        (7, &[3, 12, 30], 3, 0),
        (33, &[29, 13, 3], 3, 11),
        (33, &[2, 43], 2, 5),
        (33, &[21, 100], 20, 41),
    ];
    for (width, rows, border, steps) in cases {
        let (layout, height) = (Layout { width, rows: rows.into(), border }, rows.iter().sum());
        let (whole, start) = (Layout { rows: vec![height], ..layout }, noise(width * height));
        let alone = simulate(&devices[..1], &whole, &start, steps)?;
        assert!(simulate(&devices[..rows.len()], &layout, &start, steps)? == alone, "{layout:?}");
        assert!(alone == in_plain_rust(width, steps, &start), "{layout:?}");
    }
    Ok(())
}

#[test]
fn only_the_borders_move() -> Result {
    let (_alarm, devices) = (open(), contexts(3)?);
    let layout = Layout { width: 7, rows: vec![20, 30, 10], border: 3 };
    let mut plate = Plate::new(&devices, &layout, &noise(7 * 60))?;
    devices.iter().try_for_each(Context::synchronize)?;
    let before: Vec<_> = devices.iter().map(Context::stats).collect();
    plate.advance(5 * 3, drop)?;
    for ((ctx, before), cuts) in devices.iter().zip(before).zip([1, 2, 1]) {
        let bytes = 5 * cuts * 3 * 7 * size_of::<f32>() as u64;
        assert_eq!(ctx.stats().bytes_uploaded - before.bytes_uploaded, bytes);
        assert_eq!(ctx.stats().bytes_downloaded - before.bytes_downloaded, bytes);
    }
    Ok(())
}

#[test]
fn the_interior_does_not_wait_for_a_border_and_a_lost_border_fails_the_round() -> Result {
    // Unoptimised, each step counts as one kernel.
    let (far, near) = (open(), Context::builder().optimize(false).open()?);
    let (layout, start) = (Layout { width: 7, rows: vec![90, 40], border: 40 }, noise(7 * 130));
    let (mut upper, mut lower) = (layout.slab(0, &near, &start)?, layout.slab(1, &far, &start)?);
    let (trigger, go) = far.user_event()?;
    Hold::new(&far)?.launch(&mut lower.top.ours, &go)?;

    upper.bottom.exchange(&mut lower.top)?;
    let run = upper.launch(40)?;
    eventually(|| near.stats().kernels == 40);
    assert!(!run.is_complete());

    trigger.fail("the cable is cut");
    fails(run.wait(), ErrorKind::Poisoned, &["take_bottom", "the cable is cut"]);
    fails(upper.cells.to_vec(), ErrorKind::Poisoned, &["the cable is cut"]);
    Ok(())
}

#[test]
fn rows_follow_speeds() {
    assert_eq!(share_out(1000, 16, &[3.0, 1.0]), [750, 250]);
    assert_eq!(share_out(100, 1, &[1.0, 1.0, 1.0]), [33, 33, 34]);
    assert_eq!(share_out(1000, 16, &[1.0, 3e6, 1e6]), [16, 738, 246]);
    let mut random = fastrand::Rng::with_seed(1);
    for _ in 0..10_000 {
        let (count, least) = (random.usize(1..6), random.usize(1..20));
        let height = count * least + random.usize(..50);
        let speeds: Vec<_> = (0..count).map(|_| 10f64.powi(random.i32(0..4))).collect();
        let rows = share_out(height, least, &speeds);
        assert!(rows.iter().sum::<usize>() == height && rows.iter().all(|&rows| rows >= least));
    }
}

#[test]
fn a_measured_layout_gives_the_same_bits() -> Result {
    let (_alarm, devices, start) = (open(), contexts(2)?, noise(7 * 45));
    let layout = balance(&devices, 7, 3, &start)?;
    assert!(simulate(&devices, &layout, &start, 8)? == in_plain_rust(7, 8, &start));
    Ok(())
}

#[test]
fn a_bad_layout_is_named() -> Result {
    let (_alarm, devices, start) = (open(), contexts(2)?, noise(7 * 10));
    let error = |rows: &[usize]| {
        let layout = Layout { width: 7, rows: rows.into(), border: 3 };
        Plate::new(&devices, &layout, &start).err().map(|error| error.to_string())
    };
    assert_eq!(error(&[3, 3, 4]).unwrap(), "there are 3 slabs for 2 devices");
    assert_eq!(error(&[5, 6]).unwrap(), "the slabs have 11 rows, but the plate has 10");
    assert_eq!(error(&[8, 2]).unwrap(), "a slab of 2 rows is thinner than its border of 3");
    let too_few = balance(&devices, 7, 6, &start).unwrap_err();
    assert_eq!(too_few.to_string(), "10 rows are too few for 2 slabs with borders of 6");
    Ok(())
}
