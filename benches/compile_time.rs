//! What the macro costs at compile time: `cargo check` of large graphs, and reading large sources.

use std::error::Error;
use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::{Duration, Instant};

use gpu_graph_core::opencl_c::{self, Location, Request, Source};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn kernels(count: usize) -> String {
    let kernel = |n| {
        format!(
            "typedef struct {{ float3 a; int b; }} S{n};\n#define AT{n}(p) p[get_global_id(0)]\n\
             kernel void k{n}(global const float *x, global float *y, float s, int n) {{\n\
             if (get_global_id(0) < n) AT{n}(y) = s * AT{n}(x) + {n};\n}}\n"
        )
    };
    (0..count).map(kernel).collect()
}

/// Every stage has scratch and expressions of its own, and there are 100 kernels.
fn graph(stages: usize) -> String {
    let stage = |n: usize| {
        format!("let t{0}: [f32; n]; k{1}[n](t{n}, t{0}, s * {n}.0, n - {n});\n", n + 1, n % 100)
    };
    let stages: String = (0..stages).map(stage).collect();
    format!(
        "gpu_graph::gpu_graph! {{ pub graph G(n: u32, s: f32, t0: &[f32; n]) {{ unsafe kernels \"k.cl\"; {stages} }} }}"
    )
}

fn best_of_three(mut work: impl FnMut() -> Result<()>) -> Result<Duration> {
    let times = (0..3).map(|_| {
        let start = Instant::now();
        work().map(|()| start.elapsed())
    });
    Ok(times.collect::<Result<Vec<_>>>()?.into_iter().min().unwrap_or_default())
}

fn main() -> Result<()> {
    let (root, project) = (
        Path::new(env!("CARGO_MANIFEST_DIR")),
        Path::new(env!("CARGO_TARGET_TMPDIR")).join("large"),
    );
    for count in [1000, 10_000] {
        let (text, start) = (kernels(count), Location { file: "k.cl".into(), line: 1 });
        let request =
            Request { source: Source::Inline(&text, &start), root, options: "", constants: &[] };
        let time = best_of_three(|| Ok(opencl_c::read(&request).map(drop)?))?;
        println!("reading {count} kernels, {} KiB: {time:.0?}", text.len() >> 10);
    }

    fs::create_dir_all(project.join("src"))?;
    let dependency = format!("gpu-graph = {{ path = {:?} }}", root.join("gpu-graph"));
    let manifest = format!(
        "[package]\nname = \"large\"\nedition = \"2024\"\n[workspace]\n[dependencies]\n{dependency}\n"
    );
    fs::write(project.join("Cargo.toml"), manifest)?;
    fs::write(project.join("k.cl"), kernels(100))?;
    fs::copy(root.join("Cargo.lock"), project.join("Cargo.lock"))?;
    for stages in [1, 1000] {
        let time = best_of_three(|| {
            fs::write(project.join("src/lib.rs"), graph(stages))?;
            let mut check = Command::new(env!("CARGO"));
            check.args(["check", "--quiet"]).current_dir(&project).env("CARGO_INCREMENTAL", "0");
            if check.status()?.success() { Ok(()) } else { Err("cargo check failed".into()) }
        })?;
        println!("cargo check of a graph of {stages} stages: {time:.2?}");
    }
    Ok(())
}
