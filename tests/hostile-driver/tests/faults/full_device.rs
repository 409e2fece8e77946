//! The device holds less than it claims, and says so with `CL_OUT_OF_RESOURCES`.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Mutex};

use gpu_graph::{Context, ErrorKind, Result, gpu_graph};

use crate::controls::{Capacity, Quirks};
use crate::support::{Driver, fails, with_driver};

const CAPACITY: usize = 10 << 20;

gpu_graph! {
    graph Scratch(mebibytes: u32) -> (last: [u32; 1]) {
        unsafe kernels inline "kernel void pick(global const uint *x, uint n, global uint *last) { *last = x[n - 1]; }";
        let scratch: [u32; mebibytes * 262144];
        fill(scratch, mebibytes);
        pick[1](scratch, scratch.len(), last);
    }
}

#[test]
fn when_a_buffer_is_created() -> Result<()> {
    with_driver(Quirks { capacity: Capacity::CheckedAtCreation(CAPACITY), ..Quirks::GPU }, overfill)
}

#[test]
fn when_a_buffer_is_first_used() -> Result<()> {
    with_driver(Quirks { capacity: Capacity::CheckedAtFirstUse(CAPACITY), ..Quirks::GPU }, overfill)
}

fn overfill(driver: Driver) -> Result<()> {
    let ctx = Context::open()?;
    let graph = Scratch::new(&ctx)?;
    let run = |mebibytes| graph.run(mebibytes).map(|out| out.last[0]);
    assert_eq!((run(4)?, driver.refused_allocations.load(SeqCst)), (4, 0));
    // This only fits once the pool has given back what the first run left.
    assert_eq!((run(8)?, driver.refused_allocations.load(SeqCst)), (8, 1));
    fails(run(16), ErrorKind::OutOfMemory, &["`scratch`", "CL_OUT_OF_RESOURCES"]);
    assert_eq!(run(8)?, 8);
    Ok(())
}

#[test]
fn queued_launches_wait_for_room() -> Result<()> {
    gpu_graph! {
        graph Twice(value: u32) -> (last: [u32; 1]) {
            let scratch: [u32; CAPACITY / 10];
            fill(scratch, value);
            let read = host(&scratch[..1]) { scratch[0] };
            fill(scratch, 2 * read);
            copy(scratch[..1], last);
        }
    }
    let quirks = Quirks { capacity: Capacity::CheckedAtCreation(CAPACITY), ..Quirks::GPU };
    with_driver(quirks, |_| {
        let graph = Twice::new(&Context::open()?)?;
        // Two of them fit.
        let runs = (0..20).map(|value| graph.launch(value)).collect::<Result<Vec<_>>>()?;
        for (value, run) in (0..).zip(runs) {
            assert_eq!(run.wait()?.last, [2 * value]);
        }
        Ok(())
    })
}

#[test]
fn a_host_stage_that_had_to_wait_for_room_still_finds_zeros() -> Result<()> {
    gpu_graph! {
        graph One() -> (y: [u32; 1]) {
            let large: [u32; CAPACITY / 10];
            host(&mut y, &mut large[..1]) { (y[0], large[0]) = (y[0] + 1, 1) };
        }
    }
    with_driver(Quirks { capacity: Capacity::CheckedAtCreation(CAPACITY), ..Quirks::GPU }, |_| {
        let graph = One::new(&Context::open()?)?;
        for run in (0..100).map(|_| graph.launch()).collect::<Result<Vec<_>>>()? {
            assert_eq!(run.wait()?.y, [1]);
        }
        Ok(())
    })
}

#[test]
fn a_launch_waits_for_an_older_one_that_holds_less_than_it_needs() -> Result<()> {
    gpu_graph! {
        graph Holding(mebibytes: usize, go: Arc<Mutex<()>>) {
            let scratch: [u8; mebibytes << 20];
            fill(scratch, 1);
            host(&scratch[..1]) { drop(go.lock()) };
        }
    }
    with_driver(Quirks { capacity: Capacity::CheckedAtCreation(CAPACITY), ..Quirks::GPU }, |_| {
        let (graph, go) = (Holding::new(&Context::open()?)?, Arc::<Mutex<()>>::default());
        let held = go.lock();
        let runs = [graph.launch(4, go.clone())?, graph.launch(8, go.clone())?];
        drop(held);
        runs.into_iter().try_for_each(|run| run.wait().map(drop))
    })
}
