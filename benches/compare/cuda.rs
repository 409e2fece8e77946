//! The same kernels as a CUDA Graph, where `nvcc` is at hand.

use std::fs;
use std::process::Command;

use gpu_graph::DeviceKind;

use crate::{Bench, Result};

/// Times one of the graphs of `cuda_graph.cu`, and returns its median and its output.
pub fn replay(
    bench: &mut Bench,
    row: &str,
    graph: &str,
    input: &[f32],
) -> Result<Option<(f64, Vec<f32>)>> {
    let info = bench.ctx.info();
    let is_nvidia = info.kind == DeviceKind::Gpu && info.platform.contains("CUDA");
    if !is_nvidia || Command::new("nvcc").arg("--version").output().is_err() {
        println!("  CUDA Graph: not measured, since that takes an NVIDIA GPU and nvcc");
        return Ok(None);
    }
    let folder = tempfile::tempdir()?;
    let path = |name: &str| folder.path().join(name);
    fs::write(path("bench.cl"), include_str!("../../kernels/bench.cl"))?;
    fs::write(path("graph.cu"), include_str!("cuda_graph.cu"))?;
    fs::write(path("data"), bytemuck::cast_slice(input))?;
    let run = |command: &mut Command| -> Result<String> {
        let output = command.current_dir(&folder).output()?;
        let complaint = || format!("{command:?}: {}", String::from_utf8_lossy(&output.stderr));
        if output.status.success() {
            Ok(String::from_utf8(output.stdout)?)
        } else {
            Err(complaint().into())
        }
    };
    run(Command::new("nvcc").args(["-O2", "-arch=native", "graph.cu", "-o", "graph"]))?;
    let times = run(Command::new(path("graph")).arg(graph))?;
    let times = times.lines().map(str::parse).collect::<std::result::Result<_, _>>()?;
    let output =
        fs::read(path("data"))?.chunks_exact(4).map(bytemuck::pod_read_unaligned).collect();
    Ok(Some((bench.report.times(row, "CUDA Graph", times), output)))
}
