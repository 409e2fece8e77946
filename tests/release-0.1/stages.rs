//! The built-in stages, labels, `after` and subgraphs.

use std::error::Error as _;
use std::num::ParseIntError;
use std::ptr;
use std::sync::{Arc, Mutex};

use gpu_graph::{Buffer, ErrorKind, gpu_graph};

use crate::support::{Result, kind_of, open};

#[test]
fn fill_copy_and_swap() -> Result {
    gpu_graph! {
        graph Shuffle(x: &[u32; 4], kept: &mut Buffer<u32>, to: usize) -> (y: [u32; 4], triples: [[u8; 3]; 2], real: [f32; 1]) {
            fill(y, 9);
            copy(x[1..=2], y[..to]);
            copy(y[..1], y[3..]);
            fill(y[0..0], 1);
            swap(y, kept);
            fill(triples, 0);
            fill(triples[1..], [1, 2, 3]);
            fill(real, -0.5);
        }
    }
    let ctx = open();
    let (graph, mut kept) = (Shuffle::new(&ctx)?, ctx.upload(&[5, 6, 7, 8])?);
    let out = graph.run(&[1, 2, 3, 4], &mut kept, 2)?;
    assert_eq!((out.y.to_vec(), kept.to_vec()?), (vec![5, 6, 7, 8], vec![2, 3, 9, 2]));
    assert_eq!((&*out.triples, out.real[0]), (&[[0; 3], [1, 2, 3]][..], -0.5));
    assert_eq!(kind_of(graph.run(&[0; 4], &mut kept, 3)), ErrorKind::InvalidArgument);
    Ok(())
}

#[test]
fn host_stages_and_values_that_are_read_back() -> Result {
    gpu_graph! {
        graph Sums(x: &[u32; 4], offset: u32) -> (y: [u32; 4], total: u32, last: u32) {
            fill(y, 1);
            host(&x[2..], &mut y[..2]) { y[0] += x[0] + offset; y[1] += x[1]; };
            let mut total: u32 = host(&y) { y.iter().sum() };
            total += host(&x) { if x[0] == 1 { return Ok(100); } 0 };
            fill(y[3..], total);
            let last;
            last = host(&y) { y[3] };
        }
    }
    let out = Sums::new(&open())?.run(&[1, 2, 3, 4], 10)?;
    assert_eq!((&*out.y, out.total, out.last), (&[14, 5, 1, 121][..], 121, 121));
    Ok(())
}

#[test]
fn a_host_stage_fails_by_error_or_panic() -> Result {
    gpu_graph! {
        graph Parse(text: &'static str) -> (y: [u32; 1]) {
            stage parse = host(&mut y) { y[0] = 12 / text.parse::<u32>()? };
        }
    }
    let graph = Parse::new(&open())?;
    let error = graph.run("x").unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Host);
    assert_eq!((error.graph(), error.stage()), (Some("Parse"), Some("parse")));
    assert!(error.source().is_some_and(|source| source.is::<ParseIntError>()));
    assert_eq!(kind_of(graph.run("0")), ErrorKind::Host);
    assert_eq!(graph.run("4")?.y, [3]);
    Ok(())
}

#[test]
fn a_raw_stage_enqueues_between_its_neighbours() -> Result {
    gpu_graph! {
        graph Foreign(x: &[u32; 2]) -> (y: [u32; 2]) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            let t: [u32; 2];
            times[2](x, 10, t);
            unsafe raw(queue, &t, &mut y) {
                let copied = cl3::command_queue::enqueue_copy_buffer(queue, t, y, 0, 0, 8, 0, ptr::null());
                copied.and_then(|event| cl3::event::release_event(event)).map_err(|code| code.to_string())?;
            };
            add[2](y, 1);
        }
    }
    assert_eq!(Foreign::new(&open())?.run(&[1, 2])?.y, [11, 21]);
    Ok(())
}

#[test]
fn labels_and_after() -> Result {
    gpu_graph! {
        graph Ordered(log: Arc<Mutex<String>>) -> (x: [u32; 1]) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            iota[1](x);
            iota[1](x);
            stage c = host() { log.lock().unwrap().push('c') } after a, b;
            stage b = host() { log.lock().unwrap().push('b') } after a;
            stage a = host() { log.lock().unwrap().push('a') } after iota;
        }
    }
    let (dag, log) = (Ordered::dag(), Arc::<Mutex<String>>::default());
    assert_eq!(dag.stages().collect::<Vec<_>>(), ["iota", "iota#2", "c", "b", "a", "download x"]);
    assert!(dag.depends_on("c", "iota") && dag.depends_on("download x", "iota#2"));
    assert!(!dag.depends_on("a", "iota#2") && !dag.depends_on("c", "unknown"));
    Ordered::new(&open())?.run(log.clone())?;
    assert_eq!(*log.lock().unwrap(), "abc");
    Ok(())
}

mod library {
    gpu_graph::gpu_graph! {
        pub graph Affine(x: &[u32], offset: u32) -> (y: [u32; x.len()], first: u32) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            const FACTOR: u32;
            const REPEATS: u32;
            times[x.len()](x, FACTOR, y);
            add[x.len()](y, offset * REPEATS);
            let first = host(&y) { y[0] };
        }
    }
}

#[test]
fn subgraphs() -> Result {
    gpu_graph! {
        graph Outer(x: &[u32; 2]) -> (y: [u32; 2], first: u32) {
            const ONCE: u32 = 1;
            let t: [u32; 2];
            let mut first = 0;
            stage inner = library::Affine::<2, ONCE>(&x, 1, &mut t, &mut first);
            library::Affine::<10, { ONCE + 1 }>(&t, first, &mut y, &mut first) after inner;
            crate::support::Add(&mut y, 100);
        }
    }
    let out = Outer::new(&open())?.run(&[1, 2])?;
    assert_eq!((&*out.y, out.first), (&[136, 156][..], 36));
    let dag = Outer::dag();
    assert!(dag.depends_on("Affine/times", "inner/add") && dag.depends_on("Add", "inner"));
    Ok(())
}
