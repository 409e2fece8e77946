//! Particles under a force law from the command line: source made at run time, a generic graph, and
//! a neighbour list that grows when it overflows.

use std::process::ExitCode;

use clap::Parser;
use gpu_graph::{Buffer, Context, Result, gpu_graph};

gpu_graph! {
    /// Advances positions and velocities. Returns the room that each particle's neighbours got.
    pub graph Particles<REAL in [f32, f64]>(
        steps: u32, dt: REAL, x: &mut Buffer<[REAL; 2]>, v: &mut Buffer<[REAL; 2]>,
    ) -> (room: u32) {
        unsafe kernels "kernels/particles.cl";
        unsafe kernels runtime SOURCE declares "
            kernel void accelerate(global const REAL *x, global const uint *near,
                                   global const uint *counts, REAL dt, global REAL *v);";
        const LAW: &str;
        const FORCES: &str = include_str!("../kernels/forces.cl");
        const SOURCE: &str = &format!("{FORCES} REAL attraction(REAL r) {{ return {LAW}; }}");
        require v.len() == x.len() && x.len() <= u32::MAX;

        let (n, mut room) = (x.len(), 2);
        let near: [u32; n * room];
        let counts: [u32; n];
        let most: [u32; 1];
        for _ in 0..steps {
            loop {
                fill(most, 0);
                find_neighbours[n](x, room, near, counts, most);
                let needed = host(&most) { most[0] };
                if needed <= room { break; }
                room = needed.next_power_of_two();
                resize(near, n * room);
            }
            accelerate[n](x, near, counts, dt, v);
            drift[2 * n](v, dt, x);
        }
    }
}

/// Moves particles in a plane. Each feels those that are nearer than 1.
#[derive(Parser)]
struct Options {
    /// Their attraction at the distance `r`, as an expression of OpenCL C
    #[arg(default_value = DEFAULT_LAW, allow_hyphen_values = true)]
    law: String,
    /// Compute in double precision
    #[arg(long)]
    double: bool,
    /// How many particles there are
    #[arg(short, long, default_value_t = 101)]
    count: usize,
    /// How many steps they take
    #[arg(short, long, default_value_t = 20)]
    steps: u32,
}

const DEFAULT_LAW: &str = "4 * r * (1 - r) * (3 * r - 1)";
const DT: f32 = 1.0 / 32.0;

fn default_law(r: f64) -> f64 {
    4.0 * r * (1.0 - r) * (3.0 * r - 1.0)
}

type Points = Vec<[f64; 2]>;

/// A sunflower's spiral, which spreads any number of particles evenly.
fn start(count: usize) -> Vec<[f32; 2]> {
    let place = |i: usize| {
        let (radius, (sine, cosine)) = (0.4 * (i as f32 + 0.5).sqrt(), (2.4 * i as f32).sin_cos());
        [radius * cosine, radius * sine]
    };
    (0..count).map(place).collect()
}

/// Returns where the particles end, and the room that their neighbours got.
///
/// # Safety
/// The law must be an expression that touches no memory.
pub unsafe fn simulate<R: ParticlesReal>(
    ctx: &Context,
    law: &str,
    count: usize,
    steps: u32,
) -> Result<(Points, u32)> {
    // SAFETY: with such a law, `accelerate` only follows the list that `find_neighbours` has made.
    let graph = unsafe { Particles::<R>::new(ctx, law) }?;
    let start: Vec<_> = start(count).into_iter().map(|point| point.map(R::from)).collect();
    let (mut x, mut v) = (ctx.upload(&start)?, ctx.zeros(count)?);
    let room = graph.run(steps, R::from(DT), &mut x, &mut v)?.room;
    Ok((x.to_vec()?.into_iter().map(|point| point.map(R::into)).collect(), room))
}

fn reference(law: fn(f64) -> f64, count: usize, steps: u32) -> Points {
    let mut x: Points = start(count).into_iter().map(|point| point.map(f64::from)).collect();
    let (mut v, dt) = (vec![[0.0; 2]; count], f64::from(DT));
    for _ in 0..steps {
        for (own, v) in x.iter().zip(&mut v) {
            for [dx, dy] in x.iter().map(|other| [other[0] - own[0], other[1] - own[1]]) {
                let r = dx.hypot(dy);
                if r > 0.0 && r < 1.0 {
                    *v = [v[0] + dt * law(r) * dx / r, v[1] + dt * law(r) * dy / r];
                }
            }
        }
        x.iter_mut().zip(&v).for_each(|(x, v)| *x = [x[0] + dt * v[0], x[1] + dt * v[1]]);
    }
    x
}

/// How far the particles are, at most, from where plain Rust puts them under this law.
pub fn deviation(ends: &Points, law: fn(f64) -> f64, steps: u32) -> f64 {
    let pairs = ends.iter().zip(reference(law, ends.len(), steps));
    let distances = pairs.map(|(got, want)| (got[0] - want[0]).hypot(got[1] - want[1]));
    distances.max_by(f64::total_cmp).unwrap_or(0.0)
}

fn run(&Options { ref law, double, count, steps }: &Options) -> Result<()> {
    let ctx = Context::open()?;
    let simulate = if double { simulate::<f64> } else { simulate::<f32> };
    // SAFETY: the law is the code of whoever runs this program.
    let (ends, room) = unsafe { simulate(&ctx, law, count, steps) }?;
    let radius = ends.iter().map(|[x, y]| x.hypot(*y)).max_by(f64::total_cmp).unwrap_or(0.0);
    println!("{count} particles, {steps} steps under `{law}` on {}", ctx.info());
    println!("they end within {radius:.4} of the centre, with room for {room} neighbours each");
    if law == DEFAULT_LAW {
        println!("within {:.1e} of plain Rust", deviation(&ends, default_law, steps));
    }
    Ok(())
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse()).inspect_err(|error| eprintln!("error: {error}"));
    outcome.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}
