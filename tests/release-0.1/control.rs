//! Loops, branches and other Rust around stages.

use std::sync::{Arc, Mutex};

use gpu_graph::gpu_graph;

use crate::support::{Result, open};

#[test]
fn loops() -> Result {
    gpu_graph! {
        graph Loops(n: u32) -> (x: [u32; 1], passes: u32) {
            unsafe kernels "tests/release-0.1/kernels/basic.cl";
            fill(x, 0);
            'rows: for row in 0..n {
                for (_, column) in [1, 2, 3].into_iter().enumerate() {
                    if column == 2 { continue; }
                    if row == 2 { break 'rows; }
                    add[1](x, row * 10 + column);
                }
            }
            let mut value: u32 = host(&x) { x[0] };
            while value < 100 {
                let doubled: [u32; 1];
                times[1](x, 2, doubled);
                swap(x, doubled);
                value = host(&x) { x[0] };
            }
            let mut amounts = vec![1000, 2000];
            while let Some(amount) = amounts.pop() { add[1](x, amount); }
            let mut passes = 0;
            loop {
                add[1](x, 1);
                passes += 1;
                if passes == 300 { break; }
            }
        }
    }
    let out = Loops::new(&open())?.run(5)?;
    assert_eq!((out.x[0], out.passes), (28 * 4 + 3000 + 300, 300));
    Ok(())
}

#[test]
fn branches_and_blocks() -> Result {
    gpu_graph! {
        graph Branches(choice: Option<u32>) -> (x: [u32; 3]) {
            if choice == Some(0) { fill(x, 1); } else if let Some(n) = choice { fill(x, n); } else { fill(x, 2); }
            match choice {
                Some(0 | 1) => fill(x[1..], 10),
                Some(n) if n > 5 => { fill(x[1..], n + 10); }
                _ => (),
            }
            {
                let t: [u32; 1];
                fill(t, 20);
                copy(t, x[2..])
            }
        }
    }
    let graph = Branches::new(&open())?;
    assert_eq!(graph.run(Some(0))?.x, [1, 10, 20]);
    assert_eq!(graph.run(Some(7))?.x, [7, 17, 20]);
    assert_eq!(graph.run(None)?.x, [2, 2, 20]);
    Ok(())
}

#[test]
fn other_rust_statements() -> Result {
    gpu_graph! {
        graph Plain(text: String) -> (x: [u32; 1]) {
            use std::cmp::max;
            fn square(n: u32) -> u32 { n * n }
            let parsed: u32 = text.parse()?;
            let table: [u32; 2] = [parsed, 3];
            let larger = |[a, b]: [u32; 2]| max(a, b);
            assert_eq!(x.len(), 1);
            fill(x, square(larger(table)));
        }
    }
    let graph = Plain::new(&open())?;
    assert_eq!(graph.run("5".into())?.x, [25]);
    assert_eq!(graph.run("five".into()).unwrap_err().kind(), gpu_graph::ErrorKind::Host);
    Ok(())
}

#[test]
fn a_host_stage_runs_its_passes_in_order() -> Result {
    gpu_graph! {
        graph Count(seen: Arc<Mutex<Vec<u32>>>) {
            for pass in 0..50 { host() { seen.lock().unwrap().push(pass) }; }
        }
    }
    let seen = Arc::<Mutex<Vec<u32>>>::default();
    Count::new(&open())?.run(seen.clone())?;
    assert_eq!(*seen.lock().unwrap(), Vec::from_iter(0..50));
    Ok(())
}
