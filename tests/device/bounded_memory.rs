//! Memory follows what can run at once, and not what is queued.

use gpu_graph::{Buffer, Context, Event, gpu_graph};

use crate::support::{Result, is_alone, open, process_figure, slow};

const MIB: usize = 1 << 20;

fn held_mebibytes(ctx: &Context) -> usize {
    ctx.stats().device_bytes as usize / MIB
}

gpu_graph! {
    graph Detour(x: &mut Buffer<u32>, scratch: usize, delay: u32, go: &Event) {
        unsafe kernels "kernels/tests.cl";
        let t: [u32; scratch];
        fill(t[..1], 1) after go;
        blend[1](t, x, 0, delay);
    }
}

#[test]
fn launches_that_nobody_waits_for_share_their_scratch() -> Result {
    let (ctx, delay) = (open(), slow(&open()) / 16);
    let graph = Detour::new(&ctx)?;
    // Whether they depend on one another or not.
    for buffers in [1, 300] {
        let mut all = (0..buffers).map(|_| ctx.zeros(1)).collect::<gpu_graph::Result<Vec<_>>>()?;
        let (trigger, go) = ctx.user_event()?;
        trigger.complete();
        let mut most = 0;
        for launch in 0..300 {
            let elements = (4 * MIB + launch * 77 % 300 * 5 * MIB / 300) / 4;
            graph.launch(&mut all[launch % buffers], elements, delay, &go)?;
            most = most.max(held_mebibytes(&ctx));
        }
        let want = (0..300 / buffers).fold(0u32, |x, _| x.wrapping_mul(31).wrapping_add(7));
        all.iter().try_for_each(|x| x.to_vec().map(|x| assert_eq!(x, [want])))?;
        let most = most.max(held_mebibytes(&ctx));
        println!("on {buffers} buffers, at most {most} MiB");
        assert!((4..=160).contains(&most), "{most} MiB");
    }
    Ok(())
}

#[test]
fn launches_behind_an_event_take_no_memory_until_it_ends() -> Result {
    let ctx = open();
    let (graph, (trigger, go), mut x) = (Detour::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    (0..100).try_for_each(|_| graph.launch(&mut x, 2 * MIB, 0, &go).map(drop))?;
    assert_eq!(held_mebibytes(&ctx), 0);
    trigger.complete();
    ctx.synchronize()?;
    assert!((8..=160).contains(&held_mebibytes(&ctx)), "{:?}", ctx.stats());
    Ok(())
}

#[test]
fn passes_of_a_host_stage_do_not_each_keep_a_copy() -> Result {
    gpu_graph! {
        graph Visit(passes: u8, x: &mut Buffer<u8>) {
            for pass in 0..passes {
                host(&x) { assert_eq!(x[0], pass) };
                host(&mut x) { x[0] += 1 };
            }
        }
    }
    if is_alone(&[]) {
        let ctx = open();
        let (graph, stream, mut x) = (Visit::new(&ctx)?, ctx.stream()?, ctx.zeros(32 * MIB)?);
        graph.run(1, &mut x)?;
        let before = process_figure("VmHWM");
        x.fill(0)?;
        graph.run(40, &mut x)?;
        stream.begin_capture()?;
        stream.fill(&mut x, 0)?;
        graph.on(&stream).launch(40, &mut x)?;
        stream.end_capture()?.run()?;
        // Linux only estimates the peak, so it can fall a little.
        let grown = process_figure("VmHWM").saturating_sub(before) >> 10;
        println!("{grown} MiB more");
        assert!(grown <= 128, "{grown} MiB");
    }
    Ok(())
}

#[test]
fn images_of_many_sizes_do_not_pile_up() -> Result {
    gpu_graph! {
        graph Corner(width: usize) -> (y: [f32; 1]) {
            let image: image2d[f32; width, 1000];
            let flat: [f32; width * 1000];
            fill(image, width as f32);
            copy(image, flat);
            copy(flat[..1], y);
        }
    }
    let ctx = open();
    let graph = Corner::new(&ctx)?;
    for width in 1000..1080 {
        assert_eq!(graph.run(width)?.y, [width as f32]);
    }
    println!("{} MiB held", held_mebibytes(&ctx));
    assert!(held_mebibytes(&ctx) <= 96, "{:?}", ctx.stats());
    Ok(())
}

#[test]
fn a_steady_program_of_several_large_sizes_stops_allocating() -> Result {
    let ctx = open();
    let (graph, (trigger, go), mut x) = (Detour::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    trigger.complete();
    // The pool never keeps more than half of the device's memory.
    let unit = MIB.min(ctx.info().total_memory as usize / 512);
    let mut round = || -> Result<u64> {
        for units in [6, 10, 16, 26, 42, 68] {
            graph.run(&mut x, units * unit / 4, 0, &go)?;
        }
        Ok(ctx.stats().device_allocations)
    };
    let allocations = (0..6).map(|_| round()).collect::<Result<Vec<_>>>()?;
    assert_eq!(allocations[4], allocations[5], "{allocations:?}");
    Ok(())
}

#[test]
fn trimming_gives_back_all_that_no_buffer_has_and_harms_no_run() -> Result {
    let (ctx, delay) = (open(), slow(&open()));
    let (graph, (trigger, go), mut x) = (Detour::new(&ctx)?, ctx.user_event()?, ctx.zeros(MIB)?);
    let own = ctx.stats().device_bytes;
    trigger.complete();
    graph.run(&mut x, MIB, 0, &go)?;
    assert!(ctx.stats().device_bytes > own);
    ctx.trim();
    assert_eq!(ctx.stats().device_bytes, own);

    let run = graph.launch(&mut x, MIB, delay, &go)?;
    ctx.trim();
    run.wait()?;
    assert_eq!(x.to_vec()?[..2], [7 * 31 + 7, 0]);
    drop(x);
    ctx.synchronize()?;
    ctx.trim();
    assert_eq!(ctx.stats().device_bytes, 0);
    Ok(())
}

#[test]
fn a_captured_loop_does_not_keep_the_scratch_of_every_pass() -> Result {
    gpu_graph! {
        graph Steps(x: &mut Buffer<u32>, total: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..100 {
                let next: [u32; x.len()];
                rotate_left[1](x, next);
                add[1](next, 1);
                swap(x, next);
                let sum: [u32; x.len()];
                blend[1](x, sum, 0, 0);
                copy(sum[..1], total);
            }
        }
    }
    let ctx = open();
    let (stream, mut x, mut total) = (ctx.stream()?, ctx.zeros(MIB)?, ctx.zeros(1)?);
    stream.begin_capture()?;
    Steps::new(&ctx)?.on(&stream).launch(&mut x, &mut total)?;
    let graph = stream.end_capture()?;
    graph.run().and(graph.run())?;
    assert_eq!(total.to_vec()?, [7 * 200]);
    assert!(graph.dag().depends_on("Steps/copy#100", "Steps/rotate_left"));
    assert!(held_mebibytes(&ctx) <= 160, "{:?}", ctx.stats());
    Ok(())
}

#[test]
fn scratch_that_must_start_at_zero_shares_storage_too() -> Result {
    macro_rules! chain {
        ($($from:ident $added:ident $hosted:ident),*) => {
            gpu_graph! {
                graph Chain() -> (last: [u32; 2]) {
                    unsafe kernels "kernels/tests.cl";
                    let h0: [u32; 1024];
                    fill(h0, 1);
                    $(
                        let $added: [u32; 1024];
                        let $hosted: [u32; 1024];
                        blend[2]($from, $added, 0, 0);
                        host(&$added, &mut $hosted) { $hosted[0] += $added[0] };
                    )*
                    copy(h6[..2], last);
                }
            }
        };
    }
    chain!(h0 a1 h1, h1 a2 h2, h2 a3 h3, h3 a4 h4, h4 a5 h5, h5 a6 h6);
    let ctx = open();
    let graph = Chain::new(&ctx)?;
    assert!(graph.run()?.last == [7u32.pow(6), 0] && graph.run()?.last == [7u32.pow(6), 0]);
    assert!(ctx.stats().device_bytes < 4 * 4096, "{:?}", ctx.stats());
    Ok(())
}

#[test]
fn a_launch_that_is_refused_keeps_nothing() -> Result {
    let (ctx, other) = (open(), open());
    let (graph, from) = (crate::support::Move::new(&ctx)?, ctx.zeros(MIB)?);
    assert!(graph.launch(&from, &mut other.zeros(MIB)?, 0).is_err());
    drop(from);
    ctx.synchronize()?;
    ctx.trim();
    assert_eq!(ctx.stats().device_bytes, 0);
    Ok(())
}
