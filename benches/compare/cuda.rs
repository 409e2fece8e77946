//! The same kernels as a CUDA Graph, where `nvcc` is at hand.

use std::fs;
use std::process::Command;

use gpu_graph::DeviceKind;
use tempfile::TempDir;

use crate::{Bench, Result};

/// Times one of the graphs of `cuda_graph.cu`, given with its arguments, and returns its median and its output.
pub fn replay(
    bench: &mut Bench,
    row: &str,
    graph: &[&str],
    input: &[f32],
) -> Result<Option<(f64, Vec<f32>)>> {
    let info = bench.ctx.info();
    let is_nvidia = info.kind == DeviceKind::Gpu && info.platform.contains("CUDA");
    if !is_nvidia || Command::new("nvcc").arg("--version").output().is_err() {
        println!("  CUDA Graph: not measured, since that takes an NVIDIA GPU and nvcc");
        return Ok(None);
    }
    let folder = bench.hand.cuda_graphs.take().map_or_else(compile, Ok)?;
    let folder = &*bench.hand.cuda_graphs.insert(folder);
    let path = |name: &str| folder.path().join(name);
    fs::write(path("data"), bytemuck::cast_slice(input))?;
    let times = run(Command::new(path("graph")).args(graph), folder)?;
    let times = times.lines().map(str::parse).collect::<std::result::Result<_, _>>()?;
    let output =
        fs::read(path("data"))?.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
    Ok(Some((bench.report.times(row, "CUDA Graph", times), output)))
}

/// A folder that has the program `graph`.
fn compile() -> Result<TempDir> {
    let folder = tempfile::tempdir()?;
    fs::write(folder.path().join("bench.cl"), include_str!("../../kernels/bench.cl"))?;
    let heat =
        include_str!("../../kernels/heat.cl").replace("float cell(", "__device__ float cell(");
    fs::write(folder.path().join("heat.cl"), heat)?;
    fs::write(folder.path().join("graph.cu"), include_str!("cuda_graph.cu"))?;
    run(Command::new("nvcc").args(["-O2", "-arch=native", "graph.cu", "-o", "graph"]), &folder)?;
    Ok(folder)
}

fn run(command: &mut Command, folder: &TempDir) -> Result<String> {
    let output = command.current_dir(folder).output()?;
    if !output.status.success() {
        return Err(format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr)).into());
    }
    Ok(String::from_utf8(output.stdout)?)
}
