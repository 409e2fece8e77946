//! What a built kernel says that it allows.

use gpu_graph::{Buffer, ErrorKind, gpu_graph};

use crate::programs::build;
use crate::support::{Result, fails, open};

gpu_graph! {
    graph Tiled(x: &mut Buffer<u32>, group: usize) {
        const TILE: u32;
        unsafe kernels inline "
            kernel void count(global uint *x) { x[get_global_id(0)] = get_local_size(0); }
            kernel void blind(global uint *x) { x[get_global_id(0)] += 1; }
            kernel __attribute__((reqd_work_group_size(2, 1, 1))) void tiled(global uint *x) {
                volatile local uint tile[TILE];
                tile[x[0] % TILE] = 1;
                barrier(CLK_LOCAL_MEM_FENCE);
                if (tile[x[0] % TILE] == 2) x[0] = 0;
            }";
        count[x.len(); group](x);
        blind[x.len(); group](x);
        tiled[2](x);
    }

    graph Both(x: &mut Buffer<u32>) {
        stage small = Tiled::<16>(&mut x, 1);
        stage large = Tiled::<1024>(&mut x, 1);
    }
}

#[test]
fn the_largest_group_runs() -> Result {
    let ctx = open();
    let graph = Tiled::new(&ctx, 16)?;
    let (count, blind) = (graph.kernel("count")?, graph.kernel("blind")?);
    let group = count.max_group_size().min(blind.max_group_size());
    assert!((1..=ctx.info().max_group_size).contains(&group));
    assert!((1..=group).contains(&count.preferred_group_multiple()));
    let mut x = ctx.zeros(2 * group)?;
    graph.run(&mut x, group)?;
    assert_eq!(x.to_vec()?, vec![group as u32 + 1; 2 * group]);

    let tiled = graph.kernel("tiled")?;
    assert_eq!((tiled.max_group_size(), tiled.required_group()), (2, Some([2, 1, 1])));
    assert_eq!(count.required_group(), None);
    fails(graph.kernel("k"), ErrorKind::InvalidArgument, &["`Tiled`", "`k`", "`blind`, `count`"]);
    Ok(())
}

#[test]
fn a_name_gives_what_holds_for_all_builds_and_a_stage_its_own() -> Result {
    let ctx = open();
    let graph = Both::new(&ctx)?;
    let used = |name| graph.kernel(name).map(|limits| limits.local_memory());
    let (small, large) = (used("small/tiled")?, used("large/tiled")?);
    assert!((64..4096).contains(&small) && large >= 4096, "{small} and {large}");
    assert_eq!(used("tiled")?, large);
    Ok(())
}

#[test]
fn a_kernel_chosen_at_run_time_has_the_same() -> Result {
    let ctx = open();
    let source = "kernel void count(global uint *x) { x[get_global_id(0)] = get_local_size(0); }";
    let kernel = build(&ctx, source, "")?.kernel("count")?;
    assert_eq!(kernel.limits(), Tiled::new(&ctx, 16)?.kernel("count")?);
    let group = kernel.max_group_size();
    let mut x = ctx.zeros::<u32>(group)?;
    // SAFETY: there is an element for each work-item.
    unsafe { kernel.call().arg(&mut x).global([group]).local([group]).launch() }?;
    assert_eq!(x.to_vec()?, vec![group as u32; group]);
    Ok(())
}

#[test]
fn a_kernel_of_a_named_program_goes_by_its_path() -> Result {
    gpu_graph! {
        graph Two(x: &mut Buffer<u32>) {
            unsafe kernels inline "
                kernel __attribute__((reqd_work_group_size(1, 1, 1))) void k(global uint *x) {}" as one;
            unsafe kernels inline "
                kernel __attribute__((reqd_work_group_size(2, 1, 1))) void k(global uint *x) {}" as two;
            one::k[2](&mut x);
            two::k[2](&mut x);
        }
    }
    let graph = Two::new(&open())?;
    let group = |name| graph.kernel(name).map(|limits| limits.required_group());
    assert_eq!(
        [group("one::k")?, group("two::k")?, group("k")?],
        [Some([1; 3]), Some([2, 1, 1]), None]
    );
    Ok(())
}
