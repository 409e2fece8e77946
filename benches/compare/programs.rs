//! The examples, against the same kernels driven by hand.

#[path = "../../examples/edges/graph.rs"]
mod edges;
#[allow(dead_code, reason = "only the graph is needed")]
#[path = "../../examples/heat.rs"]
mod heat;
#[allow(dead_code, reason = "only the graph is needed")]
#[path = "../../examples/solver.rs"]
mod solver;

use gpu_graph::{Api, DeviceKind, HostBuffer, gpu_graph};

use crate::by_hand::{Kernel, Local, Queue};
use crate::report::Target::{AtLeast, AtMost};
use crate::report::timed;
use crate::settling::settle;
use crate::{Bench, Result, assert_agree, random};

gpu_graph! {
    graph PinnedEdges(w: u32, h: u32, rgb: HostBuffer<u8>) -> (out: [u8; w * h]) {
        edges::Edges(w, h, &rgb, &mut out);
    }
}

pub fn edges(Bench { ctx, hand, report }: &mut Bench) -> Result {
    const SIZE: [usize; 2] = [3840, 2160];
    const N: usize = SIZE[0] * SIZE[1];
    let (graph, [w, h]) = (edges::Edges::new(ctx)?, SIZE.map(|size| size as u32));
    let picture: Vec<_> = (0..3 * N).map(|_| fastrand::u8(..)).collect();
    let program = hand.program(include_str!("../../kernels/edges.cl"), "");
    let [rgb, a, b, c, peaks, peak, out] =
        [3 * N, 4 * N, 4 * N, 4 * N, 2048, 4, N].map(|bytes| hand.memory(bytes));
    let stencil = |name, from, to, across: i32| {
        (program.kernel(name, &[from, to, &w, &h, &across, &(1 - across)]), &SIZE[..], &[32, 8][..])
    };
    let steps = [
        (program.kernel("luma", &[&rgb, &a]), &[N][..], &[][..]),
        stencil("blur", &a, &b, 1),
        stencil("blur", &b, &a, 0),
        stencil("sobel", &a, &b, 1),
        stencil("sobel", &a, &c, 0),
        (program.kernel("magnitude", &[&b, &c, &a]), &[N], &[]),
        (program.kernel("maximum", &[&a, &(N as u64), &peaks, &Local(1024)]), &[512 * 256], &[256]),
        (program.kernel("maximum", &[&peaks, &512u64, &peak, &Local(1024)]), &[256], &[256]),
        (program.kernel("scale", &[&a, &peak, &out]), &[N], &[]),
    ];
    let mut result = vec![0u8; N];
    let mut by_hand = |queue: &Queue| {
        queue.write(&rgb, &picture, false);
        steps.iter().for_each(|(kernel, global, local)| queue.launch(kernel, global, local));
        queue.read(&out, &mut result, true);
    };
    let rounds = if ctx.info().kind == DeviceKind::Gpu { 41 } else { 3 };
    let from_pinned = PinnedEdges::new(ctx)?;
    let pinned_picture = || -> gpu_graph::Result<_> {
        let mut pinned = ctx.host_buffer(picture.len())?;
        pinned.copy_from_slice(&picture);
        Ok(pinned)
    };
    settle(ctx, || graph.explain(), || graph.run(w, h, &picture))?;
    settle(ctx, || from_pinned.explain(), || from_pinned.run(w, h, pinned_picture()?))?;
    let [ours, pinned, by_hand] = report.race(
        "edges at 3840 x 2160, slice in, result out",
        rounds,
        [
            ("graph", &mut || timed(|| graph.run(w, h, &picture))),
            ("graph, from a HostBuffer", &mut || {
                let rgb = pinned_picture()?;
                timed(|| from_pinned.run(w, h, rgb))
            }),
            ("by hand, one queue, plain reads and writes", &mut || hand.queue.time(&mut by_hand)),
        ],
    )?;
    assert!(graph.run(w, h, &picture)?.edges == result, "the results differ");
    assert!(from_pinned.run(w, h, pinned_picture()?)?.out == result, "the results differ");
    report.figure("from a slice / from a HostBuffer", ours / pinned, AtMost(1.3));
    report.figure("by hand / graph", by_hand / ours, AtLeast(2.0));
    Ok(())
}

pub fn heat(bench: &mut Bench) -> Result {
    const ROW: &str = "heat diffusion, 10,000 steps on 64 x 64 cells";
    const SIDE: u32 = 64;
    const STEPS: u32 = 10_000;
    let Bench { ctx, hand, report } = bench;
    let (graph, data) = (heat::Heat::new(ctx)?, random((SIDE * SIDE) as usize));
    let (mut field, a, b) = (ctx.upload(&data)?, hand.upload(&data), hand.upload(&data));
    let program = hand.program(include_str!("../../kernels/heat.cl"), "-D TILE=16");
    let kernels = [(&a, &b), (&b, &a)].map(|(now, next)| {
        program.kernel("diffuse", &[now, next, &SIDE, &SIDE, &0u32, &Local(18 * 18 * 4)])
    });
    let by_hand = |queue: &Queue| {
        (0..STEPS).for_each(|step| {
            queue.launch(kernels[step as usize % 2].set(4, &step), &[SIDE as usize; 2], &[16; 2])
        });
    };
    // Single rounds vary by a tenth, which is twice the margin.
    let rounds = if ctx.info().kind == DeviceKind::Gpu { 201 } else { 41 };
    let [ours, by_hand] = report.race(
        ROW,
        rounds,
        [
            ("graph", &mut || timed(|| graph.run(SIDE, SIDE, STEPS, &mut field))),
            ("by hand, no events", &mut || hand.queue.time(by_hand)),
        ],
    )?;
    assert_agree(&field.to_vec()?, &hand.download(&a, data.len()));
    report.figure("graph / by hand", ours / by_hand, AtMost(1.05));
    if ctx.api() == Api::Cuda
        && let Some((cuda, output)) = crate::cuda::replay(bench, ROW, &["heat"], &data)?
    {
        field.write(&data)?;
        graph.run(SIDE, SIDE, STEPS, &mut field)?;
        assert_agree(&field.to_vec()?, &output);
        bench.report.figure("graph / unrolled CUDA Graph", ours / cuda, AtMost(1.0));
    }
    Ok(())
}

pub fn solver(Bench { ctx, hand, report }: &mut Bench) -> Result {
    const N: usize = 1 << 16;
    const TOLERANCE: f32 = 1e-6;
    let diagonal: Vec<_> = random(N).iter().map(|x| 2.0 + 0.01 * x).collect();
    let (graph, b) = (solver::Solve::new(ctx)?, random(N));
    let program = hand.program(include_str!("../../kernels/solver.cl"), "-D GROUP=128");
    let ([d, x, r, p, q], shares) = ([(); 5].map(|()| hand.memory(4 * N)), hand.memory(4 * 32));
    let apply = program.kernel("apply", &[&d, &p, &q]);
    let [r_r, p_q] = [(&r, &r), (&p, &q)]
        .map(|(a, b)| program.kernel("products", &[a, b, &(N as u32), &shares]));
    let [to_x, to_r, to_p] = [(&p, &x), (&q, &r), (&r, &p)]
        .map(|(from, to)| program.kernel("combine", &[&1.0f32, from, &1.0f32, to]));
    let (sums, mut solution, mut iterations) = (hand.pinned(32), vec![0.0; N], 0);
    let mut by_hand = |queue: &Queue| {
        let mut dot = |kernel: &Kernel| {
            queue.launch(kernel, &[32 * 128], &[128]);
            queue.read(&shares, sums, true);
            sums.iter().sum::<f32>()
        };
        queue.write(&d, &diagonal, false);
        queue.write(&r, &b, false);
        queue.clear(&x, 4 * N);
        queue.copy(&r, &p, 4 * N);
        let mut rr = dot(&r_r);
        let goal = rr * TOLERANCE * TOLERANCE;
        iterations = 0;
        while rr > goal && iterations < 1000 {
            queue.launch(&apply, &[N], &[]);
            let alpha = rr / dot(&p_q);
            queue.launch(to_x.set(0, &alpha), &[N], &[]);
            queue.launch(to_r.set(0, &-alpha), &[N], &[]);
            let next = dot(&r_r);
            queue.launch(to_p.set(2, &(next / rr)), &[N], &[]);
            (rr, iterations) = (next, iterations + 1);
        }
        queue.read(&x, &mut solution, true);
    };
    let [ours, by_hand] = report.race(
        "conjugate gradients, 65,536 unknowns",
        21,
        [
            ("graph", &mut || timed(|| graph.run(&diagonal, &b, TOLERANCE, 1000))),
            ("by hand", &mut || hand.queue.time(&mut by_hand)),
        ],
    )?;
    let out = graph.run(&diagonal, &b, TOLERANCE, 1000)?;
    assert_agree(&out.x, &solution);
    assert_eq!(out.iterations, iterations);
    report.figure("graph / by hand", ours / by_hand, AtMost(1.15));
    Ok(())
}
