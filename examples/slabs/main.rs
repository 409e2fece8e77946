//! One heat diffusion on several devices, here or on other machines.
//!
//! Each device has a slab of the plate's rows, sized by its speed. Only the rows at the cuts move,
//! and they do so while the devices compute the rest. Start reading at `slab.rs`.

mod balance;
mod link;
mod plate;
mod slab;
mod watchdog;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;
use std::time::{Duration, Instant};

use clap::Parser;
use clap::builder::RangedU64ValueParser;
use gpu_graph::Context;
use indicatif::ProgressBar;
use link::Link;
use plate::{Layout, Plate, Result};
use watchdog::Watchdog;

/// The kernel counts cells in an `int`.
const LARGEST_SIZE: i32 = i32::MAX.isqrt();

/// Diffuses heat on a square plate that several devices share.
#[derive(Parser)]
struct Options {
    /// Ids of devices, from the top slab down; all of them by default. An id may come twice
    #[arg(long, value_delimiter = ',')]
    devices: Vec<usize>,
    /// The cells along each side
    #[arg(long, default_value_t = 4096, value_parser = up_to(LARGEST_SIZE))]
    size: usize,
    /// The time steps to take
    #[arg(long, default_value_t = 512, value_parser = up_to(i32::MAX))]
    steps: usize,
    /// The rows that cross each cut, and so the steps between two exchanges
    #[arg(long, default_value_t = 16, value_parser = up_to(LARGEST_SIZE))]
    border: usize,
    /// The rows of each slab; by default they follow from the devices' speeds
    #[arg(long, value_delimiter = ',', value_parser = up_to(LARGEST_SIZE))]
    rows: Vec<usize>,
    /// Give up when a round of steps, or measuring the devices, takes longer than this
    #[arg(long, default_value_t = 60, value_name = "SECONDS", value_parser = up_to(i32::MAX))]
    patience: usize,
    /// Run again on the first device alone, and compare the bits
    #[arg(long)]
    check: bool,
    /// Measure the links between the devices, and profile one more round
    #[arg(long)]
    profile: bool,
}

fn up_to(most: i32) -> RangedU64ValueParser<usize> {
    (1..=most as u64).into()
}

/// Unlike `println!`, it does not panic when a reader such as `head` has gone.
fn say(line: impl Display) -> Result {
    writeln!(io::stdout(), "{line}").map_err(|error| format!("cannot print: {error}").into())
}

fn open_devices(ids: &[usize]) -> gpu_graph::Result<Vec<Context>> {
    match ids {
        [] => Context::devices()?.iter().map(|info| Context::new(info.id)).collect(),
        ids => ids.iter().map(|&id| Context::new(id)).collect(),
    }
}

fn random_plate(size: usize, watchdog: &Watchdog) -> Result<Vec<f32>> {
    let (mut random, mut cells) = (fastrand::Rng::with_seed(1), Vec::new());
    let too_large = |_| format!("the host has no memory for a plate of {size} x {size} cells");
    cells.try_reserve_exact(size * size).map_err(too_large)?;
    for _ in 0..size {
        cells.extend((0..size).map(|_| 20.0 + 80.0 * random.f32()));
        watchdog.feed();
    }
    Ok(cells)
}

/// Returns the plate after all steps.
fn simulate(
    devices: &[Context],
    layout: &Layout,
    start: &[f32],
    steps: usize,
    watchdog: &Watchdog,
) -> Result<Plate> {
    let mut plate = Plate::new(devices, layout, start)?;
    for (rows, ctx) in layout.rows.iter().zip(devices) {
        say(format!("{rows:>6} rows on {}", ctx.info()))?;
    }
    let bar = ProgressBar::new(steps as u64);
    let progress = |steps| {
        bar.inc(steps as u64);
        watchdog.feed();
    };
    // Kernels are compiled and tuned as they run, so only the second half is timed.
    let timed_steps = steps.div_ceil(2);
    plate.advance(steps - timed_steps, progress)?;
    let halfway = Instant::now();
    plate.advance(timed_steps, progress)?;
    let step = halfway.elapsed().as_secs_f64() / timed_steps as f64;
    bar.finish_and_clear();
    let speed = start.len() as f64 / step;
    say(format!("{:.1} us a step, {:.2} billion cells a second", step * 1e6, speed / 1e9))?;
    Ok(plate)
}

fn run(options: &Options) -> Result {
    let Options { size, steps, border, patience, .. } = *options;
    let watchdog = Watchdog::start(Duration::from_secs(patience as u64));
    let devices = open_devices(&options.devices)?;
    let rows = options.rows.clone();
    let given = (!rows.is_empty()).then_some(Layout { width: size, rows, border });
    match &given {
        Some(layout) => layout.check(devices.len(), size)?,
        None => balance::check_room(size, devices.len(), border)?,
    }

    let start = random_plate(size, &watchdog)?;
    let layout = given.map_or_else(|| balance::balance(&devices, size, border, &start), Ok)?;
    let mut plate = simulate(&devices, &layout, &start, steps, &watchdog)?;
    let end = plate.to_vec()?;
    let coldest = end.iter().copied().fold(f32::INFINITY, f32::min);
    let hottest = end.iter().copied().fold(f32::NEG_INFINITY, f32::max);
    say(format!("temperatures from 20 to 100 are now from {coldest} to {hottest}"))?;

    if options.profile {
        for (cut, pair) in devices.windows(2).enumerate() {
            say(format!("down across cut {cut}: {}", Link::measure(&pair[0], &pair[1])?))?;
            say(format!("up across cut {cut}: {}", Link::measure(&pair[1], &pair[0])?))?;
        }
        for profile in plate.profile()? {
            say(format!("\n{profile}"))?;
        }
    }
    drop(plate);

    if options.check {
        let whole = Layout { rows: vec![size], ..layout };
        let alone = simulate(&devices[..1], &whole, &start, steps, &watchdog)?.to_vec()?;
        match end.iter().zip(alone).filter(|(a, b)| a.to_bits() != b.to_bits()).count() {
            0 => say("every cell has the same bits")?,
            cells => return Err(format!("{cells} cells differ from one device's").into()),
        }
    }
    Ok(())
}

fn main() -> ExitCode {
    let Err(error) = run(&Options::parse()) else { return ExitCode::SUCCESS };
    _ = writeln!(io::stderr(), "error: {error}");
    ExitCode::FAILURE
}
