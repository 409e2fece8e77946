//! Tokens per second with random weights of SmolLM2-135M's shape: by hand, as a graph, and in PyTorch.

mod by_hand;
#[allow(dead_code, reason = "the library's own benchmark uses the rest")]
#[path = "../../../../benches/compare/by_hand.rs"]
mod opencl;
mod pytorch;
#[path = "../../tests/tiny/random.rs"]
mod random;

use std::path::PathBuf;
use std::time::Instant;

use anyhow::{Result, ensure};
use by_hand::ByHand;
use clap::Parser;
use generate::{Config, Decoder, Groups, Source};
use gpu_graph::{Api, Context};
use safetensors::Dtype;
use serde_json::json;

#[derive(Parser)]
struct Options {
    /// The length of each text
    #[arg(long, default_value_t = 256, value_parser = clap::value_parser!(u16).range(1..))]
    tokens: u16,
    /// How many texts each contender writes after its first
    #[arg(long, default_value_t = 7, value_parser = clap::value_parser!(u16).range(1..))]
    rounds: u16,
    /// The work-items of a group, in place of those that suit the device
    #[arg(long)]
    group: Option<usize>,
    /// Those of them that share one dot product
    #[arg(long)]
    team: Option<usize>,
    /// Also run PyTorch, with this Python
    #[arg(long, value_name = "PYTHON")]
    pytorch: Option<PathBuf>,
    /// Say what the library has made of each stage
    #[arg(long)]
    explain: bool,
    /// Cargo passes this
    #[arg(long, hide = true)]
    bench: bool,
}

trait Contender {
    fn restart(&mut self);
    fn read(&mut self, token: u32) -> Result<u32>;
    fn logits(&self) -> Result<Vec<f32>>;

    /// Writes a text, waiting for each token as a program that streams does. Returns tokens per second.
    fn write(&mut self, tokens: usize) -> Result<f64> {
        self.restart();
        let start = Instant::now();
        (0..tokens).try_fold(0, |token, _| self.read(token))?;
        Ok(tokens as f64 / start.elapsed().as_secs_f64())
    }

    fn logits_after(&mut self, text: &[u32]) -> Result<Vec<f32>> {
        self.restart();
        text.iter().try_for_each(|&token| self.read(token).map(drop))?;
        self.logits()
    }
}

impl Contender for Decoder {
    fn restart(&mut self) {
        self.restart();
    }

    fn read(&mut self, token: u32) -> Result<u32> {
        self.read(token)
    }

    fn logits(&self) -> Result<Vec<f32>> {
        self.logits()
    }
}

/// One row of the table.
#[derive(serde::Deserialize)]
struct Outcome {
    /// Tokens per second of each text. The first includes tuning and recording.
    rates: Vec<f64>,
    /// After the text that all are given.
    logits: Vec<f32>,
}

impl Outcome {
    /// The slowest, the median and the fastest text after the first.
    fn settled(&self) -> [f64; 3] {
        let mut rates = self.rates[1..].to_vec();
        rates.sort_by(f64::total_cmp);
        [0, rates.len() / 2, rates.len() - 1].map(|place| rates[place])
    }

    /// Prints the row, and fails if the logits are further from the baseline's than rounding explains.
    fn report(&self, name: &str, baseline: &Self, tolerance: f32) -> Result<()> {
        let length = |values: &mut dyn Iterator<Item = f32>| values.fold(0.0, f32::hypot);
        let mut differences = self.logits.iter().zip(&baseline.logits).map(|(a, b)| a - b);
        let error = length(&mut differences) / length(&mut baseline.logits.iter().copied());
        let ([slowest, median, fastest], first) = (self.settled(), self.rates[0]);
        let speed = median / baseline.settled()[1];
        println!(
            "{name:<20} {median:>8.1} {slowest:>8.1} {fastest:>8.1} {first:>8.1} {speed:>8.2} {error:>8.1e}"
        );
        let agrees = error <= tolerance && self.logits.len() == baseline.logits.len();
        ensure!(agrees, "the logits of `{name}` differ from those by hand");
        Ok(())
    }
}

/// They take turns, so that a machine whose speed drifts favours none.
fn race(contenders: &mut [&mut dyn Contender], text: &[u32], rounds: u16) -> Result<Vec<Outcome>> {
    let mut rates = vec![Vec::new(); contenders.len()];
    for _ in 0..=rounds {
        for (contender, rates) in contenders.iter_mut().zip(&mut rates) {
            rates.push(contender.write(text.len())?);
        }
    }
    let outcomes = contenders.iter_mut().zip(rates);
    outcomes.map(|(it, rates)| Ok(Outcome { rates, logits: it.logits_after(text)? })).collect()
}

fn main() -> Result<()> {
    let options = Options::parse();
    let shape = json!({
        "model_type": "llama",
        "num_hidden_layers": 30,
        "hidden_size": 576,
        "num_attention_heads": 9,
        "num_key_value_heads": 3,
        "head_dim": 64,
        "intermediate_size": 1536,
        "vocab_size": 49152,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100_000,
        "tie_word_embeddings": true,
    });
    let folder = random::Model::new(shape, Dtype::BF16).save();
    let source = Source::open(&folder.path().to_string_lossy())?;
    let config = Config::load(&source)?;
    let vocabulary = config.shape().vocabulary as u32;
    let text: Vec<_> = (0..options.tokens).map(|_| fastrand::u32(..vocabulary)).collect();

    // With no cache, the first text is what a new user gets.
    let open = |api| Context::builder().api(api).cache(None).open();
    let opencl = open(Api::OpenCl)?;
    let Groups { size, team } = Groups::suiting(opencl.info());
    let groups = Groups { size: options.group.unwrap_or(size), team: options.team.unwrap_or(team) };
    let load = |ctx: &Context| Decoder::load(ctx, &source, &config, text.len(), groups);
    let mut graphs = vec![load(&opencl)?];
    if cfg!(feature = "cuda") {
        graphs.push(load(&open(Api::Cuda)?)?);
    }
    let mut by_hand = ByHand::new(&opencl, &config, graphs[0].weights(), text.len(), groups)?;
    let mut contenders: Vec<&mut dyn Contender> = vec![&mut by_hand];
    contenders.extend(graphs.iter_mut().map(|graph| graph as &mut dyn Contender));
    let outcomes = race(&mut contenders, &text, options.rounds)?;
    if options.explain {
        graphs.iter().for_each(|graph| println!("{}", graph.explain()));
    }

    println!("Tokens per second in texts of {} on {}", text.len(), opencl.info());
    println!("{:20}   median  slowest  fastest    first    speed    error", "");
    for (name, outcome) in ["OpenCL by hand", "graph, OpenCL", "graph, CUDA"].iter().zip(&outcomes)
    {
        outcome.report(name, &outcomes[0], 1e-4)?;
    }
    if let Some(python) = &options.pytorch {
        // It rounds all that passes between its kernels to bfloat16.
        let outcome = pytorch::run(python, folder.path(), &text, options.rounds)?;
        outcome.report("PyTorch, CUDA Graph", &outcomes[0], 0.1)?;
    }
    println!("Targets on a GPU: a speed of 1.1 through OpenCL; of 3, and PyTorch's, through CUDA");
    Ok(())
}
