//! Scratch that changes its size, and results that stay on the device.

use gpu_graph::ErrorKind::{Capture, InvalidArgument};
use gpu_graph::{Buffer, Image2d, gpu_graph};

use crate::support::{Result, fails, is_alone, open, process_figure};

gpu_graph! {
    graph Grow(least: usize) -> (y: [u32], tries: u32) {
        unsafe kernels "tests/applications/kernels.cl";
        let y: [u32; 0];
        let mut tries = 0;
        loop {
            tries += 1;
            add[y.len()](y, tries);
            let seen = host(&y) { y.len() };
            if seen >= least {
                break;
            }
            resize(y, 3 * y.len() + 1);
        }
    }

    graph Doubled(x: &Buffer<u32>, n: usize) -> (y: Buffer<u32>) {
        unsafe kernels "tests/applications/kernels.cl";
        let y: [u32; 1];
        for len in 1..=n {
            resize(y, len);
            twice[y.len()](x, y);
        }
    }
}

#[test]
fn a_result_is_resized_until_it_is_large_enough() -> Result {
    let graph = Grow::new(&open())?;
    for (least, len, tries) in [(0, 0, 1), (5, 13, 4), (100_000, 265_720, 13)] {
        let out = graph.run(least)?;
        assert_eq!((out.y.to_vec(), out.tries), (vec![tries; len], tries));
    }
    Ok(())
}

#[test]
fn stages_before_a_resize_keep_the_old_buffer() -> Result {
    gpu_graph! {
        graph Both(n: i32) -> (a: [u32; 2], b: [u32; n]) {
            unsafe kernels "tests/applications/kernels.cl";
            let t: [u32; 2];
            set[2](t, 4);
            copy(t, a);
            resize(t, n);
            add[t.len()](t, 5);
            copy(t, b);
        }
    }
    let out = Both::new(&open())?.run(3)?;
    assert_eq!((&out.a[..], &out.b[..]), (&[4; 2][..], &[5; 3][..]));
    Ok(())
}

#[test]
fn a_function_called_resize_is_still_the_users() -> Result {
    fn resize(values: &mut Vec<u8>, len: usize) {
        values.resize(len, 7);
    }
    gpu_graph! {
        graph Own() -> (values: Vec<u8>) {
            let mut values = Vec::new();
            resize(&mut values, 2);
        }
    }
    assert_eq!(Own::new(&open())?.run()?.values, [7, 7]);
    Ok(())
}

#[test]
fn a_result_stays_on_the_device_and_outlives_its_graph() -> Result {
    let ctx = open();
    let (graph, x) = (Doubled::new(&ctx)?, ctx.upload(&vec![1; 200])?);
    let first = graph.run(&x, 200)?.y;
    let second = graph.run(&first, 3)?.y;
    assert_eq!(ctx.stats().bytes_downloaded, 0);
    drop(graph);
    assert_eq!((first.to_vec()?, second.to_vec()?), (vec![3; 200], vec![7; 3]));
    drop((x, first, second));
    ctx.synchronize()?;
    ctx.trim();
    assert_eq!(ctx.stats().device_bytes, 0);
    Ok(())
}

#[test]
fn such_a_result_is_an_argument_of_a_subgraph_and_may_be_an_image() -> Result {
    gpu_graph! {
        graph Sevens(n: usize) -> (y: Buffer<u32>) {
            let y: [u32; n];
            fill(y, 7);
        }

        graph Picture(n: usize) -> (picture: Image2d<[u32; 4]>, y: [u32; 3]) {
            let picture: image2d[[u32; 4]; 1, 1];
            resize(picture, 2, 1);
            fill(picture, [1, 2, 3, 4]);
            Sevens(n, &mut y);
        }
    }
    let ctx = open();
    let (graph, stream) = (Picture::new(&ctx)?, ctx.stream()?);
    let out = graph.run(3)?;
    assert_eq!((out.picture.to_vec()?, &out.y[..]), (vec![[1, 2, 3, 4]; 2], &[7; 3][..]));
    fails(graph.run(2), InvalidArgument, &["Sevens", "`y` has 3 elements"]);
    stream.begin_capture()?;
    fails(Sevens::new(&ctx)?.on(&stream).launch(1), Capture, &["nobody could receive"]);
    Ok(())
}

#[test]
fn a_subgraph_cannot_resize_its_callers_buffer() -> Result {
    gpu_graph! {
        graph Pair() -> (y: [u32]) {
            let y: [u32; 1];
            resize(y, 2);
            fill(y, 7);
        }

        graph Caller() -> (y: [u32; 1]) {
            Pair(&mut y);
        }
    }
    let phrases = ["Pair", "`y` has 1 element", "resized to 2 elements", "its caller's buffer"];
    fails(Caller::new(&open())?.run(), InvalidArgument, &phrases);
    Ok(())
}

#[test]
fn a_result_that_is_resized_often_keeps_no_old_memory() -> Result {
    gpu_graph! {
        graph Often(rounds: usize) -> (y: [u32]) {
            let y: [u32; 1];
            for round in 0..rounds {
                resize(y, (1 << 18) + round);
                fill(y, round);
            }
        }
    }
    if is_alone(&[]) {
        let graph = Often::new(&open())?;
        graph.run(40)?;
        let before = process_figure("VmHWM");
        assert_eq!(graph.run(400)?.y[0], 399);
        let grown = process_figure("VmHWM").saturating_sub(before);
        assert!(grown < 150 << 10, "{grown} KiB");
    }
    Ok(())
}
