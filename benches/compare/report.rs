//! Times contestants in turns, and keeps the figures.

use std::time::{Duration, Instant};

use gpu_graph::{Api, Context};
use serde_json::{Value, json};

use crate::{OPTIONS, Result};

/// These rounds build kernels, fill pools and let a graph choose its lanes.
const WARM_UP_ROUNDS: usize = 6;

/// A name, and something that does the work once and says how long that took.
pub type Contestant<'a> = (&'a str, &'a mut dyn FnMut() -> Result<Duration>);

/// What a ratio should be.
#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

pub struct Report {
    device: String,
    /// That of the graphs that are being timed.
    pub api: Api,
    /// The last heading.
    row: String,
    figures: Vec<Value>,
}

pub fn timed<T, E: Into<Box<dyn std::error::Error>>>(
    work: impl FnOnce() -> std::result::Result<T, E>,
) -> Result<Duration> {
    let start = Instant::now();
    let outcome = work();
    let elapsed = start.elapsed();
    outcome.map(|_| elapsed).map_err(Into::into)
}

impl Report {
    pub fn new(ctx: &Context) -> Self {
        let device = format!("{}, driver {}", ctx.info(), ctx.info().driver_version);
        println!("device: {device}");
        Self { device, api: ctx.api(), row: String::new(), figures: Vec::new() }
    }

    /// Returns each contestant's median, in microseconds. All run equally often.
    pub fn race<const N: usize>(
        &mut self,
        row: &str,
        rounds: usize,
        all: [Contestant; N],
    ) -> Result<[f64; N]> {
        let rounds = if OPTIONS.small { 1 } else { rounds };
        let rounds = OPTIONS.rounds.map_or(rounds, |most| rounds.min(most.get()));
        let mut times = [(); N].map(|()| Vec::new());
        let runs = WARM_UP_ROUNDS.min(rounds) + rounds;
        for run in 0..N * runs {
            // A GPU takes 300 us to change between CUDA's context and the baselines', so there each
            // has its runs in one go.
            let turn = if self.api == Api::Cuda { run / runs } else { (run + run / N) % N };
            times[turn].push(all[turn].1()?.as_secs_f64() * 1e6);
        }
        self.heading(row);
        Ok(std::array::from_fn(|index| {
            self.times(row, all[index].0, times[index].split_off(times[index].len() - rounds))
        }))
    }

    pub fn heading(&mut self, row: &str) {
        println!("\n{row}{}", if self.api == Api::Cuda { " (through CUDA)" } else { "" });
        self.row = row.into();
    }

    /// A time that can be measured only once.
    pub fn time(&mut self, name: &str, elapsed: Duration) {
        let microseconds = elapsed.as_secs_f64() * 1e6;
        println!("  {name:<46} {microseconds:>11.1} us");
        self.keep(json!({ "row": self.row, "name": name, "us": microseconds }));
    }

    /// Says how closely results agree that have passed their check.
    pub fn agreement(&mut self, is_exact: bool) {
        println!("  the results agree {}", if is_exact { "bit for bit" } else { "up to rounding" });
        self.keep(json!({ "row": self.row, "name": "bit for bit", "value": is_exact }));
    }

    /// Returns the median.
    pub fn times(&mut self, row: &str, name: &str, mut microseconds: Vec<f64>) -> f64 {
        microseconds.sort_by(f64::total_cmp);
        let [low, median, high] =
            [1, 2, 3].map(|quarter| microseconds[(microseconds.len() - 1) * quarter / 4]);
        println!("  {name:<46} {median:>11.1} us  (quartiles {low:.1} to {high:.1})");
        self.keep(
            json!({ "row": row, "name": name, "median_us": median, "quartiles_us": [low, high] }),
        );
        median
    }

    /// A figure that follows from the times before it, with its target on a GPU.
    pub fn figure(&mut self, name: &str, value: f64, target: Target) {
        self.judge(name, value, "GPU target", target);
    }

    /// The same with a target that holds on this device, whatever its kind.
    pub fn figure_on_this_device(&mut self, name: &str, value: f64, target: Target) {
        self.judge(name, value, "target", target);
    }

    fn judge(&mut self, name: &str, value: f64, label: &str, target: Target) {
        let (goal, is_met) = match target {
            Target::AtMost(limit) => (Some(format!("at most {limit}")), Some(value <= limit)),
            Target::AtLeast(limit) => (Some(format!("at least {limit}")), Some(value >= limit)),
            Target::None => (None, None),
        };
        let verdict = if is_met == Some(true) { "met" } else { "MISSED" };
        let remark = goal.as_ref().map(|goal| format!("     ({label} {goal}: {verdict})"));
        println!("  {name:<46} {value:>11.3}{}", remark.unwrap_or_default());
        self.keep(
            json!({ "row": self.row, "name": name, "value": value, "target": goal, "met": is_met }),
        );
    }

    fn keep(&mut self, mut figure: Value) {
        figure["api"] = self.api.to_string().into();
        self.figures.push(figure);
    }

    /// Prints the times of each graph that has run through both APIs.
    pub fn compare_apis(&self) {
        let of = |api: Api| self.figures.iter().filter(move |it| it["api"] == api.to_string());
        println!(
            "\n{:>12} {:>12} {:>7}  (us; the target is at most 1.05)",
            "OpenCL", "CUDA", "ratio"
        );
        for theirs in of(Api::OpenCl) {
            let [row, name] = ["row", "name"].map(|key| theirs[key].as_str().unwrap_or_default());
            let ours = of(Api::Cuda).find(|it| it["row"] == row && it["name"] == name);
            let medians = [Some(theirs), ours].map(|it| it?["median_us"].as_f64());
            if let ([Some(opencl), Some(cuda)], true) = (medians, name.starts_with("graph")) {
                println!("{opencl:>12.1} {cuda:>12.1} {:>7.3}  {row}: {name}", cuda / opencl);
            }
        }
    }

    pub fn to_json(&self) -> String {
        format!("{:#}\n", json!({ "device": self.device, "figures": self.figures }))
    }
}
