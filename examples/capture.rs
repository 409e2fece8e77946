//! A graph whose shape is only known at run time: captured once, and replayed on new data.

use gpu_graph::{Buffer, Context, Result, gpu_graph};

gpu_graph! {
    graph Add(from: &Buffer<u32>, to: &mut Buffer<u32>) {
        unsafe kernels inline r#"
            kernel void add(global const uint *from, global uint *to) {
                to[get_global_id(0)] += from[get_global_id(0)];
            }
        "#;
        require from.len() == to.len();

        add[to.len()](from, to);
    }
}

/// Leaves the sum of all the buffers in the first, through a tree of additions.
fn sum(add: &Add, buffers: &mut [Buffer<u32>]) -> Result<()> {
    if buffers.len() > 1 {
        let (left, right) = buffers.split_at_mut(buffers.len() / 2);
        sum(add, left)?;
        sum(add, right)?;
        add.launch(&right[0], &mut left[0])?;
    }
    Ok(())
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    let mut buffers = (0..7).map(|_| ctx.zeros(1000)).collect::<Result<Vec<_>>>()?;

    let stream = ctx.stream()?;
    stream.begin_capture()?;
    sum(&Add::new(&ctx)?.on(&stream), &mut buffers)?;
    let tree = stream.end_capture()?;

    for round in 1..=3 {
        buffers.iter_mut().try_for_each(|buffer| buffer.fill(round))?;
        tree.launch()?;
        assert_eq!(buffers[0].to_vec()?, [7 * round; 1000]);
    }
    println!("{}\n\n{}", tree.profiled().run()?, tree.dag().to_dot());
    Ok(())
}
