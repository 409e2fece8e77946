//! Breadth-first search: repeat until a flag that is read back says stop.

use std::collections::VecDeque;

use gpu_graph::{Context, Result, gpu_graph};

const UNREACHED: u32 = u32::MAX;

gpu_graph! {
    /// The number of edges from vertex 0 to each of `n` vertices.
    ///
    /// # Safety
    /// No start is beyond `targets`, and every target is below `n`.
    pub unsafe graph Search(n: usize, starts: &[u32; n + 1], targets: &[u32])
        -> (levels: [u32; n], depth: u32)
    {
        unsafe kernels "kernels/search.cl";

        fill(levels, UNREACHED);
        fill(levels[..n.min(1)], 0);
        let mut depth = 0;
        loop {
            let grew: [u32; 1];
            fill(grew, 0);
            expand[n](starts, targets, levels, depth, grew);
            let is_done = host(&grew) { grew[0] == 0 };
            if is_done {
                break;
            }
            depth += 1;
        }
    }
}

fn reference(neighbours: &[Vec<u32>]) -> Vec<u32> {
    let mut levels = vec![UNREACHED; neighbours.len()];
    let mut queue = VecDeque::from_iter((!levels.is_empty()).then_some((0, 0)));
    while let Some((vertex, level)) = queue.pop_front() {
        if levels[vertex] == UNREACHED {
            levels[vertex] = level;
            queue.extend(neighbours[vertex].iter().map(|&next| (next as usize, level + 1)));
        }
    }
    levels
}

/// Searches a random graph, and returns its depth.
pub fn verify(ctx: &Context, n: u32) -> Result<u32> {
    let neighbours: Vec<_> = (0..n).map(|_| vec![fastrand::u32(..n), fastrand::u32(..n)]).collect();
    let starts: Vec<_> = (0..=n).map(|vertex| 2 * vertex).collect();
    // SAFETY: each vertex has two edges, and each target was drawn from below `n`.
    let out = unsafe { Search::new(ctx)?.run(n as usize, &starts, &neighbours.concat()) }?;
    let want = reference(&neighbours);
    assert_eq!(out.levels, want);
    assert_eq!(out.depth, want.into_iter().filter(|&level| level != UNREACHED).max().unwrap_or(0));
    Ok(out.depth)
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    println!("5,003 vertices on {}: {} levels deep", ctx.info(), verify(&ctx, 5003)?);
    Ok(())
}
