//! Radix sort, with its prefix scan as a subgraph whose sizes change from pass to pass.

use gpu_graph::{Buffer, Context, Result, gpu_graph};

gpu_graph! {
    /// Replaces each element with the sum up to and including it.
    pub graph Scan(x: &mut Buffer<u32>) {
        unsafe kernels "kernels/scan.cl";

        let (n, mut stride) = (x.len(), 1);
        while 2 * stride <= n {
            stage up = add_left[n / (2 * stride)](x, 2 * stride - 1, stride);
            stride *= 2;
        }
        while stride > 1 {
            stride /= 2;
            stage down = add_left[(n - stride) / (2 * stride)](x, 3 * stride - 1, stride);
        }
    }

    /// Sorts keys where they are.
    pub graph Sort(keys: &mut Buffer<u32>) {
        unsafe kernels "kernels/radix.cl";
        const BITS: u32 = 4;
        const CHUNK: usize = 64;

        let (n, chunks) = (keys.len(), keys.len().div_ceil(CHUNK));
        let moved: [u32; n];
        for shift in (0..u32::BITS).step_by(BITS as usize) {
            let counts: [u32; chunks << BITS];
            count[chunks](keys, n, shift, counts);
            stage scan = Scan(&mut counts);
            scatter[chunks](keys, n, shift, counts, moved);
            swap(keys, moved);
        }
    }
}

/// Sorts random keys, and returns the profile.
pub fn verify(ctx: &Context, n: usize) -> Result<String> {
    let mut want: Vec<_> = (0..n).map(|_| fastrand::u32(..)).collect();
    let mut keys = ctx.upload(&want)?;
    let out = Sort::new(ctx)?.profiled().run(&mut keys)?;
    want.sort_unstable();
    assert_eq!(keys.to_vec()?, want);
    Ok(out.profile().to_string())
}

fn main() -> Result<()> {
    println!("{}", verify(&Context::open()?, 5003)?);
    Ok(())
}
