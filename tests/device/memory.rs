//! The pools.

use gpu_graph::{Buffer, Context, DeviceKind, ErrorKind, gpu_graph};

use crate::support::{Result, fails, is_long, open, slow};

macro_rules! chain {
    ($($from:ident $to:ident),*) => {
        gpu_graph! {
            graph Chain(x: &mut Buffer<u32>) {
                unsafe kernels "kernels/tests.cl";
                let s0: [u32; x.len()];
                copy(x, s0);
                $(let $to: [u32; x.len()]; rotate_left[x.len()]($from, $to);)*
                copy(s19, x);
            }
        }
    };
}

chain!(s0 s1, s1 s2, s2 s3, s3 s4, s4 s5, s5 s6, s6 s7, s7 s8, s8 s9, s9 s10, s10 s11, s11 s12, s12 s13,
       s13 s14, s14 s15, s15 s16, s16 s17, s17 s18, s18 s19);

#[test]
fn twenty_scratch_buffers_share_storage_and_later_launches_allocate_nothing() -> Result {
    let ctx = open();
    let mut data: Vec<u32> = (0..1024).collect();
    let (graph, mut x) = (Chain::new(&ctx)?, ctx.upload(&data)?);
    graph.run(&mut x)?;
    let first = ctx.stats();
    assert!(Chain::dag().fused().is_empty() && first.device_bytes <= (1 + 3) * 4096, "{first:?}");
    (0..9).try_for_each(|_| graph.launch(&mut x).map(drop))?;
    data.rotate_left(190);
    assert_eq!((x.to_vec()?, ctx.stats().device_allocations), (data, first.device_allocations));
    Ok(())
}

#[test]
fn parallel_branches_do_not_share_storage() -> Result {
    gpu_graph! {
        graph Two(delay: u32) -> (x: [u32; 1], y: [u32; 1]) {
            unsafe kernels "kernels/tests.cl";
            let a: [u32; 1];
            let b: [u32; 1];
            fill(a, 1);
            stage slow = pass[1](a, x, delay);
            fill(y, 0);
            stage cleared = fill(y, 0);
            fill(b, 2) after cleared;
            copy(b, y);
        }
    }
    let ctx = open();
    let out = Two::new(&ctx)?.run(slow(&open()))?;
    assert_eq!((out.x[0], out.y[0]), (1, 2));
    // `a` is back in the pool when `b` is first needed, but taking it would mean waiting for `slow`.
    assert_eq!(ctx.stats().device_allocations, 4);
    Ok(())
}

#[test]
fn scratch_is_never_uninitialised() -> Result {
    gpu_graph! {
        graph Untouched() -> (x: [u32; 4096]) {
            unsafe kernels "kernels/tests.cl";
            add[1](x, 0);
        }
    }
    assert_eq!(Untouched::new(&open())?.run()?.x, [0; 4096]);
    Ok(())
}

#[test]
fn a_device_that_shares_host_memory_copies_nothing() -> Result {
    gpu_graph! {
        graph Large(x: &[u32]) -> (y: [u32; x.len()], first: u32) {
            unsafe kernels "kernels/tests.cl";
            rotate_left[x.len()](x, y);
            let first = host(&x[1..2], &y[..1]) { x[0] + y[0] };
        }
    }
    let (ctx, mut data) = (open(), (0..1 << 16).collect::<Vec<_>>());
    let out = Large::new(&ctx)?.run(&data)?;
    data.rotate_left(1);
    assert!(out.y == data && out.first == 2);
    assert_eq!(ctx.stats().bytes_uploaded == 0, ctx.info().kind == DeviceKind::Cpu);
    Ok(())
}

#[test]
fn a_host_buffer_outlives_its_context() -> Result {
    let mut data = open().upload(&[1u16, 2])?.read()?.wait()?;
    data[0] = 7;
    assert_eq!(data, [7, 2]);
    Ok(())
}

/// A CPU device's memory is the machine's, so there PoCL is told to offer only a gibibyte, and any
/// other device is only filled in the long mode.
#[test]
fn memory_that_runs_out_comes_back() -> Result {
    if crate::support::is_alone(&[("POCL_MEMORY_LIMIT", "1")]) {
        let ctx = open();
        let info = ctx.info();
        let is_fillable =
            info.total_memory <= 1 << 30 || (is_long() && info.kind == DeviceKind::Gpu);
        let size = if is_fillable {
            info.max_allocation.min(info.total_memory / 5)
        } else {
            info.max_allocation + 1
        } as usize;
        let mut held = Vec::new();
        let error = loop {
            match ctx.zeros::<u8>(size) {
                Ok(buffer) => held.push(buffer),
                error => break fails(error, ErrorKind::OutOfMemory, &[&size.to_string()]),
            }
        };
        println!("after {} buffers: {error}", held.len());
        // These fit only if the pool gives back what it holds in another size.
        let count = held.drain(..).count();
        for _ in 0..2 * count.saturating_sub(1) {
            held.push(ctx.zeros(size / 2)?);
        }
        ctx.synchronize()?;
        assert_eq!(ctx.upload(&[5])?.to_vec()?, [5]);
    }
    Ok(())
}

/// As much as the device allows of `usual` bytes, or of just over 4 GiB in the long mode.
fn large(ctx: &Context, usual: u64) -> usize {
    let most = ctx.info().max_allocation.min(ctx.info().total_memory / 2);
    let len = most.min(4099 + if is_long() { 1 << 32 } else { usual });
    println!("{len} bytes");
    len as usize
}

#[test]
fn fills_and_kernels_reach_the_far_end_of_a_large_buffer() -> Result {
    gpu_graph! {
        graph Far(n: usize) -> (ends: [u8; 8]) {
            unsafe kernels inline "kernel void mark(global uchar *x, ulong at) { x[at] += 5; }";
            let x: [u8; n];
            fill(x[n - 5000..n - 3], 3);
            fill(x[n - 2..], 1);
            mark[1](x, n - 1);
            copy(x[n - 5001..n - 4999], ends[..2]);
            copy(x[4097..4099], ends[2..4]);
            copy(x[n - 4..], ends[4..]);
        }
    }
    let ctx = open();
    assert_eq!(Far::new(&ctx)?.run(large(&ctx, 1 << 30))?.ends, [0, 3, 0, 0, 3, 0, 1, 6]);
    Ok(())
}

#[test]
fn a_large_buffer_is_filled_copied_and_transferred_whole() -> Result {
    gpu_graph! {
        graph Whole(n: usize) -> (sevens: usize, last: u32) {
            let x: [u32; n];
            let y: [u32; n];
            fill(x, 7);
            copy(x, y);
            let sevens = host(&mut y) {
                y[n - 1] += 1;
                y.iter().filter(|&&value| value == 7).count()
            };
            let last = host(&y[n - 1..]) { y[0] };
        }
    }
    let ctx = open();
    let n = large(&ctx, 1 << 16) / 4;
    let out = Whole::new(&ctx)?.run(n)?;
    assert_eq!((out.sevens, out.last), (n - 1, 8));
    Ok(())
}
