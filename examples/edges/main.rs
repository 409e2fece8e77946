//! Finds the edges of a picture, and shows where the time went.

mod graph;
mod picture;

use std::error::Error;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use gpu_graph::Context;
use graph::Edges;
use image::{Rgb, RgbImage};

/// Finds the edges of a picture.
#[derive(Parser)]
struct Options {
    /// A PNG or JPEG file; without one, a test scene is drawn
    input: Option<PathBuf>,
    /// The grey PNG to write
    #[arg(short, long, default_value = "edges.png")]
    output: PathBuf,
    /// Write the run as a Chrome trace, for Perfetto
    #[arg(long, value_name = "FILE.json")]
    trace: Option<PathBuf>,
    /// Draw the run as a timeline
    #[arg(long, value_name = "FILE.svg")]
    timeline: Option<PathBuf>,
    /// Write the graph, with its times, for Graphviz
    #[arg(long, value_name = "FILE.dot")]
    dot: Option<PathBuf>,
}

fn main() -> ExitCode {
    let outcome = run(&Options::parse());
    outcome
        .inspect_err(|error| eprintln!("error: {error}"))
        .map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn run(options: &Options) -> Result<(), Box<dyn Error>> {
    let input = options.input.as_deref().map_or_else(|| Ok(scene()), picture::read)?;
    let (width, height) = input.dimensions();

    let ctx = Context::open()?;
    writeln!(io::stdout(), "device: {}", ctx.info())?;
    let graph = Edges::new(&ctx)?.profiled();
    // The first run allocates, and some drivers only compile a kernel then.
    graph.run(width, height, &input)?;
    let out = graph.run(width, height, &input)?;

    picture::write_grey_png(&options.output, width, height, &out.edges)?;
    for (path, text) in [
        (&options.trace, out.profile().to_chrome_trace()),
        (&options.timeline, out.profile().to_svg()),
        (&options.dot, Edges::dag().to_dot_with(out.profile())),
    ] {
        let Some(path) = path else { continue };
        fs::write(path, text).map_err(|cause| picture::one_line("write", path, &cause))?;
    }
    let (profile, output) = (out.profile(), options.output.display());
    Ok(writeln!(io::stdout(), "{profile}\nwrote {output} ({width} x {height})")?)
}

/// A sun with rings, over a chequered floor.
fn scene() -> RgbImage {
    RgbImage::from_fn(1280, 720, |x, y| {
        let (right, below) = (x as f32 - 640.0, y as f32 - 440.0);
        let from_sun = right.hypot(below + 200.0);
        if below > 0.0 {
            let depth = 400.0 / (below + 30.0);
            let squares = (right * depth / 160.0).floor() + (depth * 2.0).floor();
            if squares.rem_euclid(2.0) < 1.0 { Rgb([40, 60, 50]) } else { Rgb([200, 190, 160]) }
        } else if from_sun < 80.0 || (from_sun < 180.0 && from_sun % 40.0 > 32.0) {
            Rgb([255, 220, 90])
        } else {
            Rgb([50, 90 + (y / 6) as u8, 200])
        }
    })
}
