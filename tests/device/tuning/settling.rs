//! Tuning comes to an end, and never runs a kernel an extra time.

use gpu_graph::__private::finish_builds;
use gpu_graph::{Buffer, Context, gpu_graph};

use super::{optimizing, repeat_until};
use crate::support::Result;

gpu_graph! {
    pub graph Stir(x: &mut Buffer<u32>, rounds: u32, salt: u32) {
        unsafe kernels "tests/device/tuning/kernels.cl";
        stir[x.len()](x, rounds, salt);
    }
}

/// Runs [`Stir`], and the same on one element in Rust.
pub struct Stirring {
    pub graph: Stir,
    x: Buffer<u32>,
    rounds: u32,
    want: u32,
}

impl Stirring {
    /// Each launch is long enough to tune, whatever the device.
    pub fn new(ctx: &Context) -> Result<Self> {
        let (len, rounds) = if ctx.info().platform == "Oclgrind" { (67, 4) } else { (4099, 4000) };
        Ok(Self { graph: Stir::new(ctx)?, x: ctx.zeros(len)?, rounds, want: 0 })
    }

    pub fn run(&mut self, salt: u32) -> Result {
        self.graph.run(&mut self.x, self.rounds, salt)?;
        let step = |x: u32, round| x.wrapping_mul(1664525).wrapping_add(salt ^ round);
        self.want = (0..self.rounds).fold(self.want, step);
        assert_eq!(self.x.to_vec()?, vec![self.want; self.x.len()]);
        Ok(())
    }

    /// Returns how many launches that took.
    pub fn settle(&mut self, ctx: &Context) -> Result<usize> {
        let graph = self.graph.clone();
        repeat_until(ctx, || self.run(1), || graph.explain().contains("; settled"))
    }
}

#[test]
fn it_settles_with_one_more_build_and_no_more_launches() -> Result {
    let ctx = optimizing()?;
    let mut stirring = Stirring::new(&ctx)?;
    let launches = stirring.settle(&ctx)?;
    // A kernel on a CPU must first have run for a while.
    assert!(launches <= 30 || ctx.info().kind == gpu_graph::DeviceKind::Cpu, "{launches}");
    (0..10).try_for_each(|_| stirring.run(1))?;
    assert!(!stirring.graph.explain().contains("tuning"));
    assert_eq!((ctx.stats().kernels, ctx.stats().builds), (launches as u64 + 10, 2));
    Ok(())
}

#[test]
fn transfers_leave_the_timed_lanes_until_a_kernel_is_to_be_tuned() -> Result {
    let ctx = optimizing()?;
    let x = ctx.upload(&[7u32])?;
    (0..16).try_for_each(|_| x.to_vec().map(drop))?;
    assert_eq!(ctx.stats().lanes, 1);
    (0..32).try_for_each(|_| x.to_vec().map(drop))?;
    assert_eq!(ctx.stats().lanes, if ctx.api() == gpu_graph::Api::Cuda { 1 } else { 2 });
    // With no times, it would settle without a special build.
    Stirring::new(&ctx)?.settle(&ctx)?;
    assert_eq!(ctx.stats().builds, 2);
    Ok(())
}

#[test]
fn a_value_that_keeps_changing_is_right_each_time_and_is_not_built_for_again() -> Result {
    let ctx = optimizing()?;
    let mut stirring = Stirring::new(&ctx)?;
    stirring.settle(&ctx)?;
    for launch in 0..120 {
        stirring.run(launch / 20)?;
        finish_builds(&ctx);
    }
    assert!(ctx.stats().builds <= 3, "{:?}", ctx.stats());
    let text = stirring.graph.explain();
    assert!(text.contains("; settled") && !text.contains("`salt`"), "{text}");
    Ok(())
}

#[test]
fn a_settled_launch_notices_another_constant_and_another_size() -> Result {
    gpu_graph! {
        graph Divide(x: &mut Buffer<u32>, n: usize, rounds: u32, divisor: u32) {
            unsafe kernels "tests/device/tuning/kernels.cl";
            require n <= x.len();
            divide[n](x, rounds, divisor);
        }
    }
    // On a busy machine, the build with the constant may lose its trial.
    for _ in 0..5 {
        let ctx = optimizing()?;
        let (len, rounds) = if ctx.info().platform == "Oclgrind" { (67, 50) } else { (1001, 4000) };
        let (graph, mut x) = (Divide::new(&ctx)?, ctx.zeros(len)?);
        let mut run = |n: usize, divisor: u32| -> Result {
            x.fill(9)?;
            graph.run(&mut x, n, rounds, divisor)?;
            let step = |value: u32, round| value / divisor + (divisor - 1) * round;
            let mut want = vec![9; len];
            want[..n].fill((0..rounds).fold(9, step) + 1);
            assert_eq!(x.to_vec()?, want);
            Ok(())
        };
        repeat_until(&ctx, || run(len, 1), || graph.explain().contains("; settled"))?;
        if !graph.explain().contains("`divisor`") {
            continue;
        }
        let launches = [(len, 1), (len, 1), (len - 1, 1), (len, 1), (len, 1), (len, 2), (len, 1)];
        return launches.into_iter().try_for_each(|(n, divisor)| run(n, divisor));
    }
    panic!("`divisor` never became a constant")
}

#[test]
fn graphs_share_their_programs_and_what_they_have_learnt() -> Result {
    gpu_graph! {
        graph Other(x: &mut Buffer<u32>) {
            unsafe kernels "tests/device/tuning/kernels.cl";
            number[x.len()](x);
        }
    }
    let ctx = optimizing()?;
    drop(Other::new(&ctx)?);
    let mut stirring = Stirring::new(&ctx)?;
    assert_eq!(ctx.stats().builds, 1);
    stirring.settle(&ctx)?;
    assert!(Stir::new(&ctx)?.explain().contains("; settled"));
    assert_eq!(ctx.stats().builds, 2);
    Ok(())
}
