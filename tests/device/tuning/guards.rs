//! What holds from the first launch on.

use gpu_graph::__private::{finish_builds, try_everything};
use gpu_graph::{Buffer, Context, ErrorKind, gpu_graph};

use super::optimizing;
use crate::support::{Result, fails, is_alone};

gpu_graph! {
    graph Number(w: usize, h: usize, x: &mut Buffer<u32>) {
        unsafe kernels "tests/device/tuning/kernels.cl";
        require w * h <= x.len();
        number[w, h](x);
    }

    graph InPlace(x: &mut Buffer<u32>) {
        unsafe kernels "tests/device/tuning/kernels.cl";
        stage doubled = store_then_load[x.len()](x, x);
        stage lanes = add_group_size[x.len(); 4](x);
    }

    graph Unwrappable(x: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void reverse(global uint *x) {
                local uint all[4];
                all[get_local_id(0)] = x[get_local_id(0)];
                barrier(CLK_LOCAL_MEM_FENCE);
                x[get_local_id(0)] = all[3 - get_local_id(0)];
            }
            kernel void increment(global uint *x) { x[3 - get_global_id(0)]++; }";
        reverse[4; 4](x);
        increment[4](x);
    }

    graph Clashing(x: &mut Buffer<u32>) {
        unsafe kernels inline "
            constant uint gpu_graph_place = 5;
            kernel void set(global uint *x) { x[get_global_id(0)] = gpu_graph_place; }";
        set[x.len()](x);
    }
}

#[test]
fn a_padded_launch_runs_each_item_once_and_tells_it_the_declared_size() -> Result {
    let ctx = optimizing()?;
    let graph = Number::new(&ctx)?;
    for (w, h) in [(1, 1), (4093, 1), (1, 257), (131, 67), (64, 8)] {
        let mut x = ctx.zeros::<u32>(w * h + 4096)?;
        graph.run(w, h, &mut x)?;
        let want = (0..x.len()).map(|i| if i < w * h { (i + h) as u32 } else { 0 });
        assert_eq!(x.to_vec()?, want.collect::<Vec<_>>(), "{w} x {h}");
    }
    let text = graph.explain();
    assert!(text.starts_with("number: `number` runs behind a guard, with `restrict`"), "{text}");
    assert_eq!(ctx.stats().builds, 1);
    Ok(())
}

#[test]
fn a_buffer_that_is_passed_twice_is_not_restricted_and_a_group_that_is_seen_stays() -> Result {
    let ctx = optimizing()?;
    ctx.set_fusion(false);
    let (graph, mut x) = (InPlace::new(&ctx)?, ctx.upload(&[1u32; 12])?);
    graph.run(&mut x)?;
    assert_eq!(x.to_vec()?, [(7 + 7) + 4; 12]);
    let text = graph.explain();
    assert!(text.contains("no `restrict`: it gets a written buffer twice"), "{text}");
    assert!(text.contains("no other group shape: it can see its work-group"), "{text}");
    assert!(!text.contains("not fused"), "fusion was off, so it refused nothing: {text}");
    Ok(())
}

#[test]
fn a_kernel_that_cannot_be_wrapped_runs_as_written_beside_those_that_can() -> Result {
    let ctx = optimizing()?;
    let (graph, mut x) = (Unwrappable::new(&ctx)?, ctx.upload(&[1u32, 2, 3, 4])?);
    graph.run(&mut x)?;
    assert_eq!(x.to_vec()?, [5, 4, 3, 2]);
    let text = graph.explain();
    assert!(
        text.contains("`reverse` runs as it is written, because it declares `__local`"),
        "{text}"
    );
    assert!(text.contains("`increment` runs behind a guard"), "{text}");
    Ok(())
}

#[test]
fn a_kernel_that_sees_a_group_of_the_drivers_choice_keeps_its_build() -> Result {
    gpu_graph! {
        graph Lanes(x: &mut Buffer<u32>) {
            unsafe kernels "tests/device/tuning/kernels.cl";
            add_group_size[x.len()](x);
        }
    }
    let ctx = optimizing()?;
    try_everything(&ctx);
    let (graph, mut x) = (Lanes::new(&ctx)?, ctx.zeros::<u32>(96)?);
    for _ in 0..8 {
        graph.run(&mut x)?;
        finish_builds(&ctx);
    }
    assert_eq!((ctx.stats().builds, x.to_vec()?[0] % 8), (1, 0));
    Ok(())
}

#[test]
fn the_largest_group_of_the_device_can_be_had() -> Result {
    gpu_graph! {
        graph Widest(x: &mut Buffer<u32>) {
            unsafe kernels "tests/device/tuning/kernels.cl";
            add_group_size[x.len(); x.len()](x);
        }
    }
    let ctx = optimizing()?;
    let items = ctx.info().max_group_size;
    let mut x = ctx.zeros::<u32>(items)?;
    Widest::new(&ctx)?.run(&mut x)?;
    assert_eq!(x.to_vec()?, vec![items as u32; items]);
    Ok(())
}

#[test]
fn wrappers_that_do_not_build_leave_the_program_as_it_is() -> Result {
    let ctx = optimizing()?;
    let (graph, mut x) = (Clashing::new(&ctx)?, ctx.zeros::<u32>(3)?);
    graph.run(&mut x)?;
    assert_eq!(x.to_vec()?, [5; 3]);
    assert!(graph.explain().contains("wrappers this driver did not build"), "{}", graph.explain());
    Ok(())
}

fn runs_as_written(ctx: &Context) -> Result<bool> {
    let (graph, mut x) = (Number::new(ctx)?, ctx.zeros::<u32>(6)?);
    graph.run(3, 2, &mut x)?;
    assert_eq!(x.to_vec()?, [2, 3, 4, 5, 6, 7]);
    Ok(graph.explain().contains("runs as it is written, because it is in a context that does not"))
}

#[test]
fn the_environment_gives_the_default_and_the_builder_overrides_it() -> Result {
    if is_alone(&[("GPU_GRAPH_OPTIMIZE", "0")]) {
        assert!(runs_as_written(&Context::open()?)?);
        assert!(runs_as_written(&Context::new(Context::open()?.info().id)?)?);
        assert!(!runs_as_written(&optimizing()?)?);
    }
    Ok(())
}

#[test]
fn a_setting_that_makes_no_sense_is_an_error() {
    if is_alone(&[("GPU_GRAPH_OPTIMIZE", "no")]) {
        fails(Context::open(), ErrorKind::InvalidArgument, &["GPU_GRAPH_OPTIMIZE must be 0 or 1"]);
        fails(Context::builder().device(999).open(), ErrorKind::UnknownDevice, &["the id 999"]);
    }
}
