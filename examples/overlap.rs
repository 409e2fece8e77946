//! Three kernels in sequence, and five at once, each with its own time.

use gpu_graph::{Context, Profile, Result, gpu_graph};

gpu_graph! {
    /// Each stage changes what the one before it wrote, so they run in order.
    pub graph Sequence(rounds: u32) -> (x: [u32; 1]) {
        unsafe kernels "kernels/churn.cl";

        fill(x, 1);
        stage first = churn[1](x, rounds);
        stage second = churn[1](x, rounds);
        stage third = churn[1](x, rounds);
    }

    /// The stages share nothing, so each gets a lane, and one wait covers them all.
    pub graph SideBySide(rounds: u32) -> (a: [u32; 1], b: [u32; 1], c: [u32; 1], d: [u32; 1], e: [u32; 1]) {
        unsafe kernels "kernels/churn.cl";

        stage a = churn_from[1](1, a, rounds);
        stage b = churn_from[1](2, b, rounds);
        stage c = churn_from[1](3, c, rounds);
        stage d = churn_from[1](4, d, rounds);
        stage e = churn_from[1](5, e, rounds);
    }
}

/// What the kernels compute.
pub fn churned(start: u32, rounds: u32) -> u32 {
    (0..rounds).fold(start, |x, round| (x ^ x >> 7).wrapping_mul(747_796_405).wrapping_add(round))
}

/// Returns the profiles of the two graphs.
pub fn verify(ctx: &Context, rounds: u32) -> Result<[Profile; 2]> {
    let (sequence, side_by_side) =
        (Sequence::new(ctx)?.profiled(), SideBySide::new(ctx)?.profiled());
    // The first runs create the lanes.
    sequence.run(0).and(side_by_side.run(0))?;

    let one = sequence.run(rounds)?;
    assert_eq!(one.x, [(0..3).fold(1, |x, _| churned(x, rounds))]);
    let five = side_by_side.launch(rounds)?.wait()?;
    assert_eq!(
        [five.a[0], five.b[0], five.c[0], five.d[0], five.e[0]],
        [1, 2, 3, 4, 5].map(|x| churned(x, rounds))
    );
    Ok([one.profile().clone(), five.profile().clone()])
}

fn main() -> Result<()> {
    let [sequence, side_by_side] = verify(&Context::open()?, 100_000)?;
    println!("{sequence}\n\n{side_by_side}");
    Ok(())
}
