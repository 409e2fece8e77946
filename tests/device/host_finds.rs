//! What a host stage finds in a buffer: all that was written, or else zeros.

use std::sync::{Arc, Mutex};

use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Result, open};
use crate::unwritten::Soil;

/// Each way adds 1 to every element of something new, and copies it to the next part of `out`.
#[test]
fn zeros_whichever_way_it_reaches_new_scratch() -> Result {
    gpu_graph! {
        graph BumpOnHost(x: &mut Buffer<u32>) {
            host(&mut x) { x.iter_mut().for_each(|x| *x += 1) };
        }

        graph Ways(out: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            let piecewise: [u32; 2];
            for i in 0..2 {
                host(&mut piecewise[i..i + 1]) { piecewise[0] += 1 };
            }
            copy(piecewise, out[0..2]);

            let shared_with_a_kernel: [u32; 2];
            host(&mut shared_with_a_kernel[..1]) { shared_with_a_kernel[0] += 0 };
            add[2](shared_with_a_kernel, 1);
            copy(shared_with_a_kernel, out[2..4]);

            let first: [u32; 2];
            let swapped: [u32; 2];
            fill(first, 1);
            swap(first, swapped);
            copy(swapped, out[4..6]);
            host(&mut first) { first.iter_mut().for_each(|x| *x += 1) };
            copy(first, out[6..8]);

            let viewed: [u32; 2];
            BumpOnHost(&mut viewed[..1]);
            BumpOnHost(&mut viewed[1..]);
            copy(viewed, out[8..10]);

            for _ in 0..300 {
                let lent: [u32; 2];
                BumpOnHost(&mut lent);
                copy(lent, out[10..12]);
            }
        }
    }
    let ctx = open();
    let (soil, graph, mut out) = (Soil::new(&ctx)?, Ways::new(&ctx)?, ctx.zeros(12)?);
    for _ in 0..3 {
        soil.run(2)?;
        graph.run(&mut out)?;
        assert_eq!(out.to_vec()?, [1; 12]);
    }
    Ok(())
}

#[test]
fn zeros_in_a_result_of_any_size_in_every_run_and_replay() -> Result {
    gpu_graph! {
        graph Ones(n: usize) -> (y: [u32; n]) {
            host(&mut y) { y.iter_mut().for_each(|y| *y += 1) };
        }

        graph Kept(out: &mut Buffer<u32>) {
            Ones(2, &mut out);
            let t: [u32; 2];
            Ones(2, &mut t);
            copy(t[..1], out[..1]);
        }
    }
    let ctx = open();
    let (soil, graph) = (Soil::new(&ctx)?, Ones::new(&ctx)?);
    // A CPU device works in the larger one directly.
    for n in [4, 4, 1 << 17, 1 << 17] {
        soil.run(n)?;
        assert!(graph.run(n)?.y.iter().all(|&y| y == 1), "with {n} elements");
    }
    let (stream, mut out) = (ctx.stream()?, ctx.zeros(2)?);
    stream.begin_capture()?;
    Kept::new(&ctx)?.on(&stream).launch(&mut out)?;
    let captured = stream.end_capture()?;
    for replays in 1..4 {
        soil.run(2)?;
        captured.run()?;
        assert_eq!(out.to_vec()?, [1, replays]);
    }
    Ok(())
}

#[test]
fn what_was_written_under_another_name() -> Result {
    gpu_graph! {
        graph Picked(is_same: bool) -> (y: [u32; 1], z: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            set[1](if is_same { y } else { z }, 5, 0);
            host(&mut y) { y[0] += 1 };
        }
    }
    let ctx = open();
    let (soil, picked) = (Soil::new(&ctx)?, Picked::new(&ctx)?);
    for (is_same, want) in [(true, 6), (false, 1)] {
        soil.run(1)?;
        assert_eq!(picked.run(is_same)?.y, [want]);
    }
    Ok(())
}

#[test]
fn a_slice_that_was_uploaded_in_an_earlier_segment() -> Result {
    gpu_graph! {
        graph Last(x: &[u32]) -> (last: [u32; 1]) { host(&x, &mut last) { last[0] = x[x.len() - 1] }; }

        graph Late(x: &[u32]) -> (first: u32, second: u32, last: [u32; 1]) {
            let first = host(&x) { x[0] };
            let second = host(&x[1..]) { x[0] };
            Last(&x, &mut last);
        }
    }
    let graph = Late::new(&open())?;
    for len in [3, 1 << 17] {
        let out = graph.run(&(1..=len).collect::<Vec<_>>())?;
        assert_eq!([out.first, out.second, out.last[0]], [1, 2, len]);
    }
    Ok(())
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Step {
    HostAdds,
    HostAddsToLast,
    KernelAdds,
    FillsFirst,
    CopiesSlice,
    Swaps,
    SwapsAndHostAdds,
    Resizes,
}

/// `None` if nothing has written it. An element that is `None` is arbitrary.
type Model = Option<[Option<u32>; 2]>;

fn add_one(model: &mut Model, first: usize) {
    let elements = model.get_or_insert([Some(0); 2]);
    elements[first..].iter_mut().flatten().for_each(|element| *element += 1);
}

fn interpret(steps: &[Step]) -> [Option<u32>; 4] {
    let (mut a, mut b): (Model, Model) = (None, None);
    for step in steps {
        if matches!(step, Step::Swaps | Step::SwapsAndHostAdds) {
            std::mem::swap(&mut a, &mut b);
        }
        match step {
            Step::HostAdds | Step::KernelAdds | Step::SwapsAndHostAdds => add_one(&mut a, 0),
            Step::HostAddsToLast => add_one(&mut a, 1),
            Step::FillsFirst => a.get_or_insert([None; 2])[0] = Some(10),
            Step::CopiesSlice => a = Some([Some(20), Some(30)]),
            Step::Resizes => a = None,
            Step::Swaps => {}
        }
    }
    let [[a0, a1], [b0, b1]] = [a, b].map(|model| model.unwrap_or([Some(0); 2]));
    [a0, a1, b0, b1]
}

#[test]
fn what_a_model_says_after_any_three_steps() -> Result {
    use Step::*;
    gpu_graph! {
        graph Steps(steps: [Step; 3], x: &[u32; 2], found: Arc<Mutex<Vec<u32>>>) {
            unsafe kernels "kernels/tests.cl";
            let a: [u32; 2];
            let b: [u32; 2];
            for step in steps {
                if step == HostAdds {
                    host(&mut a) { a.iter_mut().for_each(|a| *a += 1) };
                } else if step == HostAddsToLast {
                    host(&mut a[1..]) { a[0] += 1 };
                } else if step == KernelAdds {
                    add[2](a, 1);
                } else if step == FillsFirst {
                    fill(a[..1], 10);
                } else if step == CopiesSlice {
                    host(&x, &mut a) { a.copy_from_slice(x) };
                } else if step == Swaps {
                    swap(a, b);
                } else if step == SwapsAndHostAdds {
                    swap(a, b);
                    host(&mut a) { a.iter_mut().for_each(|a| *a += 1) };
                } else {
                    resize(a, 2);
                }
            }
            host(&mut a, &mut b) { *found.lock().unwrap() = [&*a, &*b].concat() };
        }
    }
    let all = [
        HostAdds,
        HostAddsToLast,
        KernelAdds,
        FillsFirst,
        CopiesSlice,
        Swaps,
        SwapsAndHostAdds,
        Resizes,
    ];
    let ctx = open();
    let (soil, graph, found) = (Soil::new(&ctx)?, Steps::new(&ctx)?, Arc::<Mutex<_>>::default());
    for number in 0..all.len().pow(3) {
        let steps = [0, 1, 2].map(|place| all[number / all.len().pow(place) % all.len()]);
        soil.run(2)?;
        graph.run(steps, &[20, 30], found.clone())?;
        let (found, want) = (found.lock().unwrap().clone(), interpret(&steps));
        let known: Vec<_> =
            want.iter().zip(found).map(|(want, found)| want.and(Some(found))).collect();
        assert_eq!(known, want, "after {steps:?}");
    }
    Ok(())
}
