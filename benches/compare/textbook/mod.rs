//! Programs as a scientist writes them, straight from the mathematics.

pub mod factorisations;
pub mod products;
pub mod statistics;
mod stencils;
mod vectors;

use gpu_graph::DeviceKind;

use crate::by_hand::{Kernel, Queue};
use crate::duel::Speedup;
use crate::report::Target::{self, AtLeast};
use crate::settling::warm_up;
use crate::{Bench, OPTIONS, Result};

type Program = fn(&mut Bench) -> Result<Speedup>;

pub const PROGRAMS: [(&str, Program); 12] = [
    ("product", products::product),
    ("two-products", products::two_products),
    ("rank-k", products::rank_k),
    ("ax", vectors::ax),
    ("aty", vectors::aty),
    ("atax", vectors::atax),
    ("covariance", statistics::covariance),
    ("lu", factorisations::lu),
    ("gram-schmidt", factorisations::gram_schmidt),
    ("rod", stencils::rod),
    ("poisson", stencils::poisson),
    ("wave", stencils::wave),
];

/// The customary groups: a line in one dimension, and columns by rows in two.
const LINE: usize = 256;
const COLUMNS: usize = 32;
const ROWS: usize = 8;

/// `n` rounded up to whole groups.
fn cover(n: usize, group: usize) -> usize {
    n.next_multiple_of(group)
}

fn launch_line(queue: &Queue, kernel: &Kernel, n: usize) {
    queue.launch(kernel, &[cover(n, LINE)], &[LINE]);
}

fn launch_grid(queue: &Queue, kernel: &Kernel, columns: usize, rows: usize) {
    queue.launch(kernel, &[cover(columns, COLUMNS), cover(rows, ROWS)], &[COLUMNS, ROWS]);
}

fn geometric_mean(values: &[f64]) -> f64 {
    (values.iter().map(|value| value.ln()).sum::<f64>() / values.len() as f64).exp()
}

pub fn textbook(bench: &mut Bench) -> Result {
    warm_up(&bench.ctx)?;
    let (mut first, mut settled) = (Vec::new(), Vec::new());
    for (name, program) in PROGRAMS {
        if OPTIONS.programs.is_empty() || OPTIONS.programs.iter().any(|wanted| wanted == name) {
            let speedup = program(bench)?;
            bench.report.figure("by hand / graph, first launch", speedup.first, Target::None);
            bench.report.figure("by hand / graph, settled", speedup.settled, Target::None);
            first.push(speedup.first);
            settled.push(speedup.settled);
        }
    }
    let Bench { ctx, report, .. } = bench;
    report.heading(&format!("{} textbook programs, by hand / graph", settled.len()));
    report.figure("geometric mean, first launch", geometric_mean(&first), AtLeast(1.5));
    let goal = if ctx.info().kind == DeviceKind::Cpu { 1.2 } else { 2.5 };
    report.figure_on_this_device(
        "geometric mean, settled",
        geometric_mean(&settled),
        AtLeast(goal),
    );
    let least = settled.into_iter().fold(f64::INFINITY, f64::min);
    report.figure("the least, settled", least, AtLeast(0.95));
    Ok(())
}
