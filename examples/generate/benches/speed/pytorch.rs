//! Runs `replay.py` in a process of its own.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};

use crate::Outcome;

pub fn run(python: &Path, model: &Path, text: &[u32], rounds: u16) -> Result<Outcome> {
    let mut command = Command::new(python);
    command.args(["-c", include_str!("replay.py")]).arg(model).arg(rounds.to_string());
    command.args(text.iter().map(u32::to_string)).stderr(Stdio::inherit());
    let output = command.output().with_context(|| format!("cannot run {}", python.display()))?;
    ensure!(output.status.success(), "PyTorch has failed");
    Ok(serde_json::from_slice(&output.stdout)?)
}
