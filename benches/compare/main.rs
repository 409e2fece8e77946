//! Runs graphs and hand-written OpenCL side by side, and checks that their results agree.
//!
//! `cargo bench --bench compare -- [ROW]... [--json FILE]`

mod by_hand;
mod cuda;
mod fusion;
mod launches;
mod loops;
mod programs;
mod report;
mod transfers;
mod waiting;

use std::path::PathBuf;

use by_hand::ByHand;
use clap::Parser;
use gpu_graph::Context;
use report::Report;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What every row works with.
struct Bench {
    ctx: Context,
    hand: ByHand,
    report: Report,
}

type Row = fn(&mut Bench) -> Result;

const ROWS: [(&str, Row); 15] = [
    ("chain", launches::chain),
    ("relaunch", launches::relaunch),
    ("latency", launches::latency),
    ("branches", launches::branches),
    ("scaling", launches::scaling),
    ("fusion-large", fusion::large),
    ("fusion-small", fusion::small),
    ("fusion-launch", fusion::launch),
    ("varied-loop", loops::varied),
    ("pinned", transfers::pinned),
    ("slices", transfers::slices),
    ("edges", programs::edges),
    ("heat", programs::heat),
    ("solver", programs::solver),
    ("waiting", waiting::waiting),
];

#[derive(Parser)]
struct Options {
    /// The rows to run; all of them by default
    #[arg(value_parser = ROWS.map(|(name, _)| name))]
    rows: Vec<String>,
    /// Also write the figures as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result {
    let (options, ctx) = (Options::parse(), Context::open()?);
    let mut bench = Bench { hand: ByHand::new(&ctx), report: Report::new(ctx.info()), ctx };
    for (name, row) in ROWS {
        if options.rows.is_empty() || options.rows.iter().any(|wanted| wanted == name) {
            row(&mut bench)?;
        }
    }
    Ok(options.json.map_or(Ok(()), |path| std::fs::write(path, bench.report.to_json()))?)
}

fn random(len: usize) -> Vec<f32> {
    (0..len).map(|_| fastrand::f32()).collect()
}

#[track_caller]
fn assert_agree(got: &[f32], want: &[f32]) {
    assert_eq!(got.len(), want.len());
    let differs = |&(got, want): &(&f32, &f32)| {
        !(0.0..=1e-4 * want.abs().max(1.0)).contains(&(got - want).abs())
    };
    assert_eq!(got.iter().zip(want).find(differs), None, "the results differ");
}
