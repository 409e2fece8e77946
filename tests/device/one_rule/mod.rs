//! The one rule as a property: random programs compute what an interpreter does that runs their
//! stages one at a time.

mod graphs;
mod interpreter;
mod parts;
mod program;

use std::collections::HashSet;
use std::ops::Range;
use std::thread;

use fastrand::Rng;
use gpu_graph::__private::Simulation;
use gpu_graph::Context;

use crate::support::{Result, is_alone, is_long, open, slow};
use graphs::{KERNELS, launchers};
use parts::blend_kernel;
use program::Program;

#[test]
fn random_programs_agree_with_a_sequential_interpreter() -> Result {
    const THREADS: u64 = 4;
    let watched = open();
    let ctx: &Context = &watched;
    let (launchers, blend, longest_delay) = (&launchers(ctx)?, &blend_kernel(ctx)?, slow(ctx) / 64);
    // Each capture would build a program of its own.
    ctx.set_fusion(false);
    let check = move |seed| {
        let mut program = Program::new(ctx, launchers, blend, seed, longest_delay)?;
        let triggers = program.start(&mut || ())?;
        thread::spawn(|| triggers.into_iter().for_each(|end| end()));
        program.check().map_err(|error| format!("seed {seed}: {error}").into())
    };
    let seeds =
        move |first| (first..if is_long() { 10_000 } else { 300 }).step_by(THREADS as usize);
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|first| scope.spawn(move || -> Result { seeds(first).try_for_each(check) }))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

/// Runs programs one after another on a mock device, with `order` as the seed of all that is not
/// theirs to decide. Returns the queue of each command, as they ran.
fn simulate(programs: Range<u64>, order: u64) -> Result<Vec<usize>> {
    let (mut simulation, mut random) = (Simulation::new(KERNELS), Rng::with_seed(order));
    let ctx = simulation.context().clone();
    let (launchers, blend) = (launchers(&ctx)?, blend_kernel(&ctx)?);
    // From a device that never gets ahead of the host to one that nearly always is.
    let most_steps = [1, 8, 64, 512][order as usize % 4];
    let mut choose = |count| random.usize(..count);
    for seed in programs {
        let mut advance = || (0..choose(most_steps)).for_each(|_| _ = simulation.step(&mut choose));
        let mut program = Program::new(&ctx, &launchers, &blend, seed, 0)?;
        for end in program.start(&mut advance)? {
            end();
            advance();
        }
        simulation.settle(&mut choose);
        let outcome = if program.has_ended() { program.check() } else { Err("it hangs".into()) };
        outcome.map_err(|error| format!("seed {seed} in order {order}: {error}"))?;
    }
    Ok(simulation.history().into())
}

#[test]
fn simulated_programs_agree_with_it_in_many_orders_and_need_no_driver() -> Result {
    const ORDERS: u64 = 8;
    if !is_alone(&[("OPENCL_DYLIB_PATH", "there is none")]) {
        return Ok(());
    }
    assert!(Context::open().is_err());
    for first in (0..if is_long() { 10_000 } else { 150 }).step_by(10) {
        let orders = (first..first + ORDERS).map(|order| simulate(first..first + 10, order));
        assert_eq!(orders.collect::<Result<HashSet<_>>>()?.len() as u64, ORDERS);
    }
    Ok(())
}

#[test]
fn a_seed_decides_a_whole_simulation() -> Result {
    for order in 0..4 {
        assert_eq!(simulate(0..10, order)?, simulate(0..10, order)?);
    }
    Ok(())
}
