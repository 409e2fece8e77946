//! Calls of kernels outside a graph.

use bytemuck::{Pod, Zeroable};
use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::types::{Addressing, Filter, Float4, Sampler};
use gpu_graph::{Buffer, Call, Context, ErrorKind, Kernel, Run};

use crate::programs::build;
use crate::support::{Add, GatedSet, Result, fails, open, slow};

const TESTS: &str = include_str!("../../kernels/tests.cl");

pub fn kernel(ctx: &Context, source: &str, name: &str) -> Result<Kernel> {
    Ok(build(ctx, source, "")?.kernel(name)?)
}

pub fn launch(call: Call) -> gpu_graph::Result<Run<()>> {
    // SAFETY: each call of these tests is either refused or in bounds.
    unsafe { call.launch() }
}

#[track_caller]
fn refused(call: Call, phrases: &[&str]) {
    fails(launch(call), ErrorKind::InvalidArgument, phrases);
}

fn optimizing() -> Result<Context> {
    let ctx = Context::builder().optimize(true).cache(None).open()?;
    ctx.set_fusion(true);
    Ok(ctx)
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Pair {
    a: f32,
    b: f32,
}

#[test]
fn every_kind_of_parameter_gets_its_argument() -> Result {
    let source = "
        typedef struct { float a, b; } Pair;
        kernel void echo(uchar small, long large, float real, float4 vector, Pair pair,
                         constant float *table, global const Pair *pairs, global const char *bytes,
                         global float *none, global const float *empty, local float *shared,
                         read_only image2d_t image, sampler_t lens, global float4 *out) {
            shared[1] = 10;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[0] = (float4)(small, large, real, vector.w);
            out[1] = (float4)(pair.b, *table, pairs->b, *(global const float *)bytes);
            out[2] = (float4)(none || empty ? 0 : 9, shared[1], read_imagef(image, lens, (int2)(9)).xy);
        }";
    let ctx = open();
    let (mut out, mut image) = (ctx.zeros::<f32>(12)?, ctx.image([1, 1])?);
    image.fill([11.0f32, 12.0, 0.0, 0.0])?;
    let call = (kernel(&ctx, source, "echo")?.call())
        .arg(1usize)
        .arg(-2)
        .arg(3.0f32)
        .arg(Float4::new([0.0, 0.0, 0.0, 4.0]))
        .arg(Pair { a: 0.0, b: 5.0 })
        .arg(&ctx.upload(&[6.0f32])?)
        .arg(&ctx.upload(&[Pair { a: 0.0, b: 7.0 }])?)
        .arg_untyped(&ctx.upload(&[8.0f32])?)
        .arg_null()
        .arg(&ctx.zeros::<f32>(0)?)
        .arg_local::<f32>(2)
        .arg(&image)
        .arg(Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge))
        .arg(&mut out);
    launch(call.global([1]))?.wait()?;
    assert_eq!(out.to_vec()?, [1., -2., 3., 4., 5., 6., 7., 8., 9., 10., 11., 12.]);
    Ok(())
}

#[test]
fn wrong_arguments_name_the_kernel_the_parameter_and_the_cause() -> Result {
    let source = "kernel void k(global const float *x, global float *y, uchar n, float a) {
        y[0] = a * x[n]; }";
    let ctx = open();
    let (k, x, mut y) = (kernel(&ctx, source, "k")?, ctx.zeros::<f32>(1)?, ctx.zeros::<f32>(1)?);
    let start = || k.call().global([1]);
    let rest = |call: Call| call.arg(0).arg(1.0f32);
    let mut with_x = |call: Call| rest(call.arg(&mut y));

    refused(start().arg(&x), &["k: ", "takes 4 arguments", "`uchar n`", "has 1"]);
    let integers = ctx.zeros::<i32>(1)?;
    refused(with_x(start().arg(&integers)), &["argument 1", "`i32`", "`float* x`", "arg_untyped"]);
    refused(with_x(start().arg(&ctx.zeros::<[f64; 2]>(1)?)), &["`f64`", "`float* x`"]);
    refused(with_x(start().arg(1.0f32)), &["argument 1 is an `f32`", "`float* x`"]);
    refused(with_x(start().arg_local::<f32>(1)), &["`__local` memory", "`float* x`"]);
    refused(with_x(start().arg(&ctx.image::<f32, 2>([1, 1])?)), &["a 2D image", "`float* x`"]);
    refused(with_x(start().arg(&Context::open()?.zeros::<f32>(1)?)), &["x`", "another context"]);
    refused(rest(start().arg(&x).arg(&x)), &["argument 2", "`float* y`", "<source>:2 writes it"]);

    let mut buffers = || start().arg(&x).arg(&mut y);
    refused(buffers().arg(256).arg(1.0f32), &["256, which is out of range", "`uchar n`"]);
    refused(buffers().arg(-1).arg(1.0f32), &["-1, which is out of range"]);
    refused(buffers().arg(0).arg(1.0), &["argument 4 is an `f64`", "`float a`"]);
    refused(buffers().arg(0).arg(1), &["an integer", "`float a`"]);
    refused(buffers().arg_null().arg(1.0f32), &["is null", "`uchar n`"]);
    refused(buffers().arg(&x).arg(1.0f32), &["a buffer of `f32`", "`uchar n`"]);
    assert_eq!(ctx.stats().kernels, 0);
    Ok(())
}

#[test]
fn wrong_sizes_are_refused_and_a_zero_does_nothing() -> Result {
    let ctx = open();
    let (reverse, mut x) = (kernel(&ctx, TESTS, "reverse_groups")?, ctx.upload(&[1u32, 2, 3, 4])?);
    let mut call = |tile| reverse.call().arg(&mut x).arg_local::<u32>(tile);
    refused(call(2), &["reverse_groups: ", "no global size"]);
    refused(call(3).global([4]).local([3]), &["local size 3 does not divide", "size 4"]);
    refused(call(2).global([4]).local([0]), &["is zero"]);
    refused(call(2).global([4]).local([2, 1]), &["has 2 dimensions", "has 1"]);
    refused(call(2).global([1 << 20]).local([1 << 20]), &["1048576 work-items"]);
    refused(call(2).global([usize::MAX; 2]), &["beyond the device"]);
    refused(call(0).global([4]).local([2]), &["tile`", "empty"]);
    refused(call(usize::MAX).global([4]).local([2]), &["bytes of `__local` memory"]);
    launch(call(2).global([0]).local([2]))?.wait()?;
    launch(call(2).global([4]).local([2]))?;
    refused(reverse.call().arg(&mut x).arg(1).global([4]), &["tile`", "arg_local"]);
    assert_eq!((x.to_vec()?, ctx.stats().kernels), (vec![2, 1, 4, 3], 1));
    Ok(())
}

#[test]
fn images_must_suit_their_parameters() -> Result {
    let source = "kernel void k(read_only image2d_t from, write_only image2d_t to) {
        write_imagef(to, (int2)(0), 2 * read_imagef(from, (int2)(0))); }";
    let ctx = open();
    let k = kernel(&ctx, source, "k")?;
    let (mut a, mut b) = (ctx.image([1, 1])?, ctx.image::<f32, 2>([1, 1])?);
    let call = || k.call().global([1]);
    a.fill(4.0f32)?;
    refused(call().arg(&a).arg(&b), &["to`", "writes it"]);
    refused(call().arg(&a).arg(&mut a), &["both reads and writes"]);
    refused(call().arg(&ctx.image::<f32, 3>([1, 1, 2])?).arg(&mut b), &["a 3D image", "from`"]);
    refused(call().arg(&ctx.image::<f32, 2>([0, 1])?).arg(&mut b), &["empty image"]);
    refused(call().arg(&ctx.zeros::<f32>(1)?).arg(&mut b), &["a buffer", "from`"]);
    launch(call().arg(&a).arg(&mut b))?;
    assert_eq!(b.to_vec()?, [8.0]);
    Ok(())
}

#[test]
fn calls_are_ordered_with_graphs_and_inherit_their_failures() -> Result {
    let ctx = open();
    let (pass, delay) = (kernel(&ctx, TESTS, "pass")?, slow(&ctx));
    let (mut x, mut y) = (ctx.zeros::<u32>(1)?, ctx.zeros::<u32>(1)?);
    for opens in [true, false] {
        let (trigger, go) = ctx.user_event()?;
        GatedSet::new(&ctx)?.launch(&mut x, 5, &go)?;
        let run = launch(pass.call().arg(&x).arg(&mut y).arg(delay).global([1]))?;
        x.fill(9)?;
        assert!(!run.is_complete());
        if opens {
            trigger.complete();
            Add::new(&ctx)?.launch(&mut y, 1)?;
            assert_eq!((x.to_vec()?, y.to_vec()?), (vec![9], vec![6]));
        } else {
            trigger.fail("closed");
            fails(run.wait(), ErrorKind::Poisoned, &["pass", "closed"]);
            fails(y.to_vec(), ErrorKind::Poisoned, &["closed"]);
        }
    }
    Ok(())
}

#[test]
fn a_buffer_that_is_passed_twice_is_not_restricted() -> Result {
    let source = "kernel void k(global int *a, global const int *b, global int *out) {
        size_t i = get_global_id(0);
        int before = b[i];
        a[i] = before + 1;
        out[i] = b[i] - before; }";
    let ctx = optimizing()?;
    try_everything(&ctx);
    let k = kernel(&ctx, source, "k")?;
    let [mut x, y, mut out]: [Buffer<i32>; 3] = [(); 3].map(|()| ctx.zeros(1009).unwrap());
    for _ in 0..20 {
        launch(k.call().arg(&mut x).arg(&x).arg(&mut out).global([1009]))?;
        assert_eq!(out.to_vec()?, [1; 1009]);
        finish_builds(&ctx);
    }
    assert!(k.explain().contains("no `restrict`: it gets a written buffer twice"));
    assert!(!k.explain().contains("with `restrict`"), "{}", k.explain());
    launch(k.call().arg(&mut x).arg(&y).arg(&mut out).global([1009]))?;
    assert_eq!(out.to_vec()?, [0; 1009]);
    assert!(k.explain().contains("behind a guard, with `restrict` pointers"), "{}", k.explain());
    Ok(())
}

#[test]
fn captured_calls_are_fused_and_outlive_their_program() -> Result {
    let source = "kernel void add(global uint *x, uint n) { x[get_global_id(0)] += n; }
                  kernel void times(global uint *x, uint n) { x[get_global_id(0)] *= n; }";
    let ctx = optimizing()?;
    let (stream, mut x) = (ctx.stream()?, ctx.zeros::<u32>(1009)?);
    stream.begin_capture()?;
    let program = build(&ctx, source, "")?;
    for (name, n) in [("add", 1), ("times", 3), ("add", 2)] {
        launch(program.kernel(name)?.call().arg(&mut x).arg(n).global([1009]).on(&stream))?;
    }
    drop(program);
    let graph = stream.end_capture()?;
    assert_eq!(ctx.stats().kernels, 0);
    (0..2).try_for_each(|_| graph.run())?;
    assert_eq!((x.to_vec()?, ctx.stats().fused_stages), (vec![20; 1009], 6));
    assert!(graph.explain().contains("add#2: fused with `add`"), "{}", graph.explain());

    let foreign = Context::open()?.stream()?;
    let call = kernel(&ctx, source, "add")?.call().arg(&mut x).arg(1).global([1]);
    refused(call.on(&foreign), &["the stream", "another context"]);
    Ok(())
}

#[test]
fn threads_share_a_kernel_and_a_call_can_go_again() -> Result {
    let ctx = open();
    let (add, mut x) = (kernel(&ctx, TESTS, "add")?, ctx.zeros::<u32>(7)?);
    std::thread::scope(|scope| {
        for amount in 1..=4 {
            let call = add.call().arg(&mut x).arg(amount).global([7]);
            // SAFETY: there is an element for each work-item.
            scope.spawn(move || (0..50).for_each(|_| _ = unsafe { call.launch() }.unwrap()));
        }
    });
    assert_eq!(x.to_vec()?, [500; 7]);
    Ok(())
}

/// A wrapper moves the pointers of the first. The second has `__local` variables, and so gets
/// sub-buffers or copies.
const SHIFTS: [&str; 2] = [
    "kernel void k(global const uint *from, global uint *to) {
        to[get_global_id(0)] = from[get_global_id(0)] + 1000; }",
    "kernel void k(global const uint *from, global uint *to) {
        volatile local uint more;
        if (get_local_id(0) == 0) more = 1000;
        barrier(CLK_LOCAL_MEM_FENCE);
        to[get_global_id(0)] = from[get_global_id(0)] + more; }",
];

#[test]
fn slices_of_one_buffer_are_arguments_at_any_offset() -> Result {
    for (ctx, source) in [optimizing()?, Context::builder().optimize(false).open()?]
        .iter()
        .flat_map(|ctx| SHIFTS.map(|source| (ctx, source)))
    {
        let (k, mut want) = (kernel(ctx, source, "k")?, Vec::from_iter(0..700u32));
        let mut x = ctx.upload(&want)?;
        for (from, to, len) in [(0, 256, 67), (257, 3, 67), (5, 699, 1), (700, 700, 0)] {
            let call = k.call().arg(x.slice(from..from + len)?).arg(x.slice_mut(to..to + len)?);
            launch(call.global([len]))?;
            (0..len).for_each(|i| want[to + i] = want[from + i] + 1000);
        }
        let mut y = ctx.zeros::<u32>(2)?;
        launch(k.call().arg(x.slice(3..)?).arg(&mut y).global([2]))?;
        assert_eq!(
            (x.to_vec()?, y.to_vec()?),
            (want.clone(), vec![want[3] + 1000, want[4] + 1000])
        );
        refused(k.call().arg(&y).arg(x.slice(1..)?).global([1]), &["to`", "writes it"]);
    }
    Ok(())
}

#[test]
fn a_view_that_must_be_copied_is_refused_if_it_overlaps_a_written_one() -> Result {
    let ctx = open();
    let (k, mut x) = (kernel(&ctx, SHIFTS[1], "k")?, ctx.upload(&[0u32, 1, 2, 3])?);
    let commands = ctx.stats().commands;
    let call = k.call().arg(x.slice(1..)?).arg(x.slice_mut(..2)?).global([1]);
    refused(call, &["argument 1, for", "byte 4", "overlaps argument 2"]);
    let call = k.call().arg(&x).arg(x.slice_mut(2..)?).global([1]);
    refused(call, &["argument 2, for", "byte 8", "overlaps argument 1"]);
    assert_eq!(ctx.stats().commands, commands);

    // Neither a launch of nothing nor the same slice twice has anything to miss.
    launch(k.call().arg(&x).arg(x.slice_mut(2..)?).global([0]))?.wait()?;
    launch(k.call().arg(x.slice(3..)?).arg(x.slice_mut(3..)?).global([1]))?;
    assert_eq!(x.to_vec()?, [0, 1, 2, 1003]);
    Ok(())
}

#[test]
fn captured_slices_of_one_buffer_keep_their_order() -> Result {
    let ctx = optimizing()?;
    let (k, stream) = (kernel(&ctx, SHIFTS[0], "k")?, ctx.stream()?);
    let mut x = ctx.upload(&[0u32, 1, 2, 0, 0, 0, 0])?;
    stream.begin_capture()?;
    for (from, to) in [(0, 3), (4, 0), (1, 5)] {
        let call = k.call().arg(x.slice(from..from + 2)?).arg(x.slice_mut(to..to + 2)?);
        launch(call.global([2]).on(&stream))?;
    }
    stream.end_capture()?.run()?;
    assert_eq!(
        (x.to_vec()?, ctx.stats().fused_stages),
        (vec![2001, 1000, 2, 1000, 1001, 2000, 1002], 0)
    );
    Ok(())
}

#[test]
fn a_slice_must_be_aligned_and_only_its_own_size_counts() -> Result {
    let source = "kernel void k(constant float4 *table, global float *out) { *out = table->x; }";
    let ctx = open();
    let device = opencl3::device::Device::new(ctx.raw_device());
    let limit = device.max_constant_buffer_size()? as usize / 4;
    let (k, mut out, mut large) =
        (kernel(&ctx, source, "k")?, ctx.zeros::<f32>(1)?, ctx.zeros(limit + 8)?);
    large.slice_mut(4..5)?.fill(7.0f32)?;
    let mut run = |call: Call| call.arg(&mut out).global([1]);
    refused(run(k.call().arg(&large)), &["table`", "`__constant` memory holds"]);
    refused(run(k.call().arg(large.slice(1..5)?)), &["table`", "byte 4", "multiple of 16"]);
    launch(run(k.call().arg(large.slice(4..8)?)))?;
    assert_eq!(out.to_vec()?, [7.0]);
    Ok(())
}

#[test]
fn ids_start_at_the_offset() -> Result {
    let source = "kernel void k(global uint *x) {
        x[get_global_id(1) * 4 + get_global_id(0)] = get_global_size(0); }";
    let ctx = open();
    let (k, mut x) = (kernel(&ctx, source, "k")?, ctx.zeros::<u32>(12)?);
    let mut call = || k.call().arg(&mut x).global([3, 1]);
    refused(call().offset([1]), &["the offset has 1 dimensions", "has 2"]);
    refused(call().offset([usize::MAX, 0]), &["beyond the device"]);
    launch(call().offset([1, 1]))?;
    assert_eq!(x.to_vec()?, [0, 0, 0, 0, 0, 3, 3, 3, 0, 0, 0, 0]);
    Ok(())
}
