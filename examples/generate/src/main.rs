//! The command line.

use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use std::time::Instant;

use anyhow::{Context as _, Result};
use clap::Parser;
use generate::{Config, Decoder, Groups, Source, Tokenizer};
use gpu_graph::Context;
use indicatif::{ProgressBar, ProgressFinish, ProgressIterator, ProgressStyle};

/// Continues a prompt with a Llama model, always taking the likeliest token.
#[derive(Parser)]
struct Options {
    /// The text to continue, as it is: no chat template is applied
    prompt: String,
    /// A model on Hugging Face, or a folder with its files
    #[arg(long, value_name = "NAME_OR_FOLDER")]
    #[arg(default_value = "HuggingFaceTB/SmolLM2-135M-Instruct")]
    model: String,
    /// The most tokens to add
    #[arg(long, value_name = "N", default_value_t = 128)]
    tokens: usize,
}

fn run(options: &Options) -> Result<()> {
    // All that can be refused without the weights is refused before they are downloaded.
    let source = Source::open(&options.model)?;
    let config = Config::load(&source)?;
    let tokenizer = Tokenizer::load(&source)?;
    let prompt = tokenizer.encode_prompt(&options.prompt, &config)?;
    let most = options.tokens.min(config.context - prompt.len());
    let ctx = Context::open()?;
    let groups = Groups::suiting(ctx.info());
    let mut decoder = Decoder::load(&ctx, &source, &config, prompt.len() + most, groups)?;
    if decoder.weights().is_rounded {
        tell("note: the weights are rounded to 16 bits");
    }

    let mut next = read_prompt(&mut decoder, &prompt)?;
    show(&options.prompt)?;
    let (mut text, mut count, start) = (tokenizer.stream_after(&prompt), 0, Instant::now());
    while count < most && !config.ends.contains(&next) {
        show(&text.push(next)?)?;
        next = decoder.read(next)?;
        count += 1;
    }
    let rate = count as f64 / start.elapsed().as_secs_f64().max(f64::MIN_POSITIVE);
    show(&(text.held_back()? + "\n"))?;

    if count == most && most < options.tokens {
        tell(&format!(
            "note: the text has filled the model's context of {} tokens",
            config.context
        ));
    }
    tell(&format!("{count} tokens, {rate:.1} tokens per second, on {}", ctx.info()));
    Ok(())
}

/// Returns the token that is likeliest to follow.
fn read_prompt(decoder: &mut Decoder, prompt: &[u32]) -> Result<u32> {
    let style = ProgressStyle::with_template("prompt [{wide_bar}] token {pos} of {len}")?;
    let bar = ProgressBar::new(prompt.len() as u64).with_finish(ProgressFinish::AndClear);
    prompt.iter().progress_with(bar.with_style(style)).try_fold(0, |_, &token| decoder.read(token))
}

fn show(text: &str) -> Result<()> {
    let mut out = io::stdout().lock();
    out.write_all(text.as_bytes()).and_then(|()| out.flush()).context("cannot write the text")
}

/// Unlike `eprintln!`, it does not panic if the line cannot be written.
fn tell(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}

/// A reader such as `head` has had all that it wants.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == ErrorKind::BrokenPipe)
}

fn main() -> ExitCode {
    match run(&Options::parse()) {
        Err(error) if !is_closed_pipe(&error) => {
            tell(&format!("error: {error:#}"));
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}
