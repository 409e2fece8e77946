//! What `new` costs, with and without the optimiser and its cache.
//!
//! Drivers have caches of their own, which only the environment of a new process switches off. So
//! the benchmark starts itself again for each measurement.

use std::env;
use std::ffi::OsStr;
use std::process::{Command, Stdio};

use gpu_graph::__private::finish_builds;
use gpu_graph::{Api, Context};

use crate::by_hand::ByHand;
use crate::edges::Edges;
use crate::report::Target::{self, AtLeast, AtMost};
use crate::report::timed;
use crate::textbook::factorisations::GramSchmidt;
use crate::textbook::products::Product;
use crate::textbook::statistics::Covariance;
use crate::{Bench, Result, Sizes};

type New = fn(&Context) -> gpu_graph::Result<()>;

const GRAPHS: [(&str, New); 4] = [
    ("product", |ctx| Product::new(ctx).map(drop)),
    ("covariance", |ctx| Covariance::new(ctx).map(drop)),
    ("gram-schmidt", |ctx| GramSchmidt::new(ctx).map(drop)),
    ("edges", |ctx| Edges::new(ctx).map(drop)),
];

const NO_DRIVER_CACHE: [(&str, &str); 5] = [
    ("AMD_COMGR_CACHE", "0"),
    ("CUDA_CACHE_DISABLE", "1"),
    ("MESA_SHADER_CACHE_DISABLE", "true"),
    ("NEO_CACHE_PERSISTENT", "0"),
    ("POCL_KERNEL_CACHE", "0"),
];

/// For each graph, the microseconds that `new` took and the programs that it compiled.
type Costs = [(f64, u64); GRAPHS.len()];

/// What the new process does.
pub fn print_costs() -> Result {
    let ctx = Context::open()?;
    // This builds a program, so that loading the driver's compiler counts against no graph.
    drop(ByHand::new(&ctx)?);
    let mut costs = Costs::default();
    for (cost, (_, new)) in costs.iter_mut().zip(GRAPHS) {
        let before = ctx.stats().builds;
        let elapsed = timed(|| new(&ctx))?;
        finish_builds(&ctx);
        *cost = (elapsed.as_secs_f64() * 1e6, ctx.stats().builds - before);
    }
    println!("{}", serde_json::to_string(&costs)?);
    Ok(())
}

fn measure(api: Api, optimize: &str, cache: &OsStr) -> Result<Costs> {
    let output = Command::new(env::current_exe()?)
        .arg("--print-costs-of-new")
        .envs(NO_DRIVER_CACHE)
        .env("GPU_GRAPH_API", api.to_string())
        .env("GPU_GRAPH_OPTIMIZE", optimize)
        .env("GPU_GRAPH_CACHE", cache)
        .stderr(Stdio::inherit())
        .output()?;
    if !output.status.success() {
        return Err(format!("the process that times `new` failed: {}", output.status).into());
    }
    Ok(serde_json::from_slice(&output.stdout)?)
}

pub fn new(bench: &mut Bench) -> Result {
    let parent = tempfile::tempdir()?;
    let cache = parent.path().join("cache");
    let ways = [
        ("cold, as written", "0", OsStr::new("off")),
        ("cold, with the optimiser", "1", OsStr::new("off")),
        ("from the cache", "1", cache.as_os_str()),
    ];
    measure(bench.ctx.api(), "1", cache.as_os_str())?;
    let mut samples = ways.map(|_| Vec::new());
    for _ in 0..bench.choose(Sizes { gpu: 3, cpu: 3, small: 1 }) {
        for (samples, (_, optimize, cache)) in samples.iter_mut().zip(ways) {
            samples.push(measure(bench.ctx.api(), optimize, cache)?);
        }
    }
    let report = &mut bench.report;
    for (graph, (name, _)) in GRAPHS.into_iter().enumerate() {
        let row = format!("`new` of {name}, where the driver has no cache");
        report.heading(&row);
        let [plain, cold, cached] = std::array::from_fn(|way| {
            report.times(
                &row,
                ways[way].0,
                samples[way].iter().map(|costs| costs[graph].0).collect(),
            )
        });
        report.figure("cold: with the optimiser / as written", cold / plain, AtMost(1.5));
        report.figure("cold / from the cache", cold / cached, AtLeast(5.0));
        let compiled = samples[2][0][graph].1;
        report.figure("programs compiled despite the cache", compiled as f64, Target::None);
    }
    Ok(())
}
