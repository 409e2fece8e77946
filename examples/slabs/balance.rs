//! Sizes the slabs so that all devices take the same time for a round.

use std::thread;
use std::time::{Duration, Instant};

use gpu_graph::Context;

use super::plate::{Layout, Result};
use super::slab::Slab;

/// A device's speed depends on the size of its slab, so each trial starts from the last one's sizes.
const TRIALS: usize = 3;
const TRIAL_TIME: Duration = Duration::from_millis(200);
/// The first trial's slabs are no larger, since a device may be small or very slow.
const FIRST_TRIAL_CELLS: usize = 1 << 22;

pub fn balance(devices: &[Context], width: usize, border: usize, cells: &[f32]) -> Result<Layout> {
    let (count, height) = (devices.len(), cells.len() / width);
    if count == 1 {
        return Ok(Layout { width, rows: vec![height], border });
    }
    check_room(height, count, border)?;
    let first_rows = (FIRST_TRIAL_CELLS / width).clamp(border, height / count);
    let mut layout = Layout { width, rows: vec![first_rows; count], border };
    for _ in 0..TRIALS {
        layout.rows = share_out(height, border, &speeds(devices, &layout, cells)?);
    }
    Ok(layout)
}

/// Refuses a plate that no cut suits.
pub fn check_room(height: usize, slabs: usize, border: usize) -> Result {
    if slabs == 1 || height / slabs >= border {
        return Ok(());
    }
    Err(format!("{height} rows are too few for {slabs} slabs with borders of {border}").into())
}

/// In rows a second. All devices run at once, since they may compete for cores or memory.
fn speeds(devices: &[Context], layout: &Layout, cells: &[f32]) -> Result<Vec<f64>> {
    let slabs = devices.iter().enumerate().map(|(number, ctx)| layout.slab(number, ctx, cells));
    let slabs = slabs.collect::<Result<Vec<_>>>()?;
    thread::scope(|scope| {
        let start = |slab| scope.spawn(|| time_a_round(slab, layout.border));
        let timers: Vec<_> = slabs.into_iter().map(start).collect();
        let times = timers.into_iter().map(|timer| timer.join().expect("timing does not panic"));
        times.zip(&layout.rows).map(|(time, &rows)| Ok(rows as f64 / time?.as_secs_f64())).collect()
    })
}

/// The median of at least three, since the first may include compiling the kernel.
fn time_a_round(mut slab: Slab, steps: usize) -> Result<Duration> {
    let (began, mut times) = (Instant::now(), Vec::new());
    while times.len() < 3 || began.elapsed() < TRIAL_TIME {
        let start = Instant::now();
        slab.launch(steps)?.wait()?;
        times.push(start.elapsed());
    }
    times.sort();
    Ok(times[times.len() / 2])
}

/// Divides rows in proportion to speeds, but gives nobody fewer than `least`.
pub fn share_out(height: usize, least: usize, speeds: &[f64]) -> Vec<usize> {
    let mut slowest_first: Vec<_> = (0..speeds.len()).collect();
    slowest_first.sort_by(|&a, &b| speeds[a].total_cmp(&speeds[b]));
    let (mut rows, mut left) = (vec![0; speeds.len()], height);
    for (place, &device) in slowest_first.iter().enumerate() {
        let together: f64 = slowest_first[place..].iter().map(|&other| speeds[other]).sum();
        rows[device] = least.max((left as f64 * (speeds[device] / together)) as usize);
        left -= rows[device];
    }
    rows
}
