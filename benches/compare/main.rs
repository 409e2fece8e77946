//! Runs graphs and hand-written OpenCL side by side, and checks that their results agree.
//!
//! `cargo bench --bench compare -- [ROW]... [--program NAME]... [--explain] [--small] [--json FILE]`
//!
//! With `--features cuda` and `--cuda`, each row runs through OpenCL and then through CUDA.

mod awkward;
mod building;
mod by_hand;
mod cuda;
mod duel;
#[allow(clippy::duplicate_mod, reason = "`programs` has a private copy")]
#[path = "../../examples/edges/graph.rs"]
mod edges;
mod fusion;
mod launches;
mod layers;
mod loops;
mod programs;
mod report;
mod resident;
mod settling;
mod textbook;
mod transfers;
mod waiting;
mod well_tuned;
mod wide;

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::sync::LazyLock;

use by_hand::ByHand;
use clap::Parser;
use gpu_graph::{Api, Context, DeviceKind, Stats};
use report::Report;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// What every row works with.
struct Bench {
    ctx: Context,
    hand: ByHand,
    report: Report,
}

/// How large a problem is on each kind of device, and under `--small`.
struct Sizes<T> {
    gpu: T,
    cpu: T,
    small: T,
}

impl Bench {
    /// Has the next rows use another context of the same device.
    fn exchange(&mut self, other: &mut Context) {
        std::mem::swap(&mut self.ctx, other);
        self.report.api = self.ctx.api();
    }

    fn choose<T>(&self, sizes: Sizes<T>) -> T {
        match self.ctx.info().kind {
            _ if OPTIONS.small => sizes.small,
            DeviceKind::Cpu => sizes.cpu,
            _ => sizes.gpu,
        }
    }
}

type Row = fn(&mut Bench) -> Result;

const ROWS: [(&str, Row); 24] = [
    ("textbook", textbook::textbook),
    ("well-tuned", well_tuned::well_tuned),
    ("awkward", awkward::awkward),
    ("resident", resident::resident),
    ("new", building::new),
    ("chain", launches::chain),
    ("chain-wide", wide::chain),
    ("relaunch", launches::relaunch),
    ("relaunch-wide", wide::relaunch),
    ("latency", launches::latency),
    ("branches", launches::branches),
    ("scaling", launches::scaling),
    ("fusion-large", fusion::large),
    ("fusion-small", fusion::small),
    ("fusion-launch", fusion::launch),
    ("varied-loop", loops::varied),
    ("varied-loop-wide", loops::varied_wide),
    ("layers", layers::layers),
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
    /// Of the textbook programs, run only this one; it may be repeated
    #[arg(long = "program", value_name = "NAME", value_parser = textbook::PROGRAMS.map(|(name, _)| name))]
    programs: Vec<String>,
    /// Print what each graph runs once it has settled
    #[arg(long)]
    explain: bool,
    /// Use tiny sizes and one round, to check the benchmark itself
    #[arg(long)]
    small: bool,
    /// Run each row through CUDA too, and compare
    #[arg(long)]
    cuda: bool,
    /// Time at most this many rounds of each row
    #[arg(long, value_name = "COUNT")]
    rounds: Option<NonZeroUsize>,
    /// Also write the figures as JSON
    #[arg(long, value_name = "FILE")]
    json: Option<PathBuf>,
    /// The `new` row passes this
    #[arg(long, hide = true)]
    print_costs_of_new: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

static OPTIONS: LazyLock<Options> = LazyLock::new(Options::parse);

fn main() -> Result {
    if OPTIONS.print_costs_of_new {
        return building::print_costs();
    }
    // With a cache, the figures would depend on what ran before.
    let builder = Context::builder().cache(None);
    let mut other = OPTIONS.cuda.then(|| builder.clone().api(Api::Cuda).open()).transpose()?;
    let ctx = match &other {
        Some(cuda) => builder.api(Api::OpenCl).device(cuda.info().id).open()?,
        None => builder.open()?,
    };
    let mut bench = Bench { hand: ByHand::new(&ctx)?, report: Report::new(&ctx), ctx };
    for (name, row) in ROWS {
        if OPTIONS.rows.is_empty() || OPTIONS.rows.iter().any(|wanted| wanted == name) {
            row(&mut bench)?;
            if let Some(cuda) = &mut other {
                bench.exchange(cuda);
                row(&mut bench)?;
                let Stats { cuda_graphs, cuda_graph_launches, .. } = bench.ctx.stats();
                println!("  so far, {cuda_graphs} CUDA Graphs had {cuda_graph_launches} launches");
                bench.exchange(cuda);
            }
        }
    }
    if OPTIONS.cuda {
        bench.report.compare_apis();
    }
    Ok(OPTIONS.json.as_ref().map_or(Ok(()), |path| std::fs::write(path, bench.report.to_json()))?)
}

fn random(len: usize) -> Vec<f32> {
    (0..len).map(|_| fastrand::f32()).collect()
}

fn have_same_bits(got: &[f32], want: &[f32]) -> bool {
    bytemuck::cast_slice::<_, u32>(got) == bytemuck::cast_slice::<_, u32>(want)
}

#[track_caller]
fn assert_agree(got: &[f32], want: &[f32]) {
    assert_eq!(got.len(), want.len());
    let differs = |&(got, want): &(&f32, &f32)| {
        !(0.0..=1e-4 * want.abs().max(1.0)).contains(&(got - want).abs())
    };
    assert_eq!(got.iter().zip(want).find(differs), None, "the results differ");
}
