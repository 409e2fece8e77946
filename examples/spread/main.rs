//! Finds the edges of a folder of pictures on several devices, here or on other machines.
//!
//! A device gets its next picture when it is done with the last, so faster ones take more. A bad
//! file is reported and skipped. A device that fails or falls silent is dropped, and its picture
//! goes to another.

#[path = "../edges/graph.rs"]
mod graph;
#[path = "../edges/picture.rs"]
mod picture;
mod worker;

use std::collections::VecDeque;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, fs};

use clap::Parser;
use gpu_graph::Context;
use indicatif::ProgressBar;
use worker::{Report, Worker};

/// Finds the edges of a folder of pictures on several devices.
#[derive(Parser)]
struct Options {
    /// The folder to read
    input: PathBuf,
    /// The folder to write, which gets NAME.png for each file NAME
    output: PathBuf,
    /// Ids of local devices; all of them by default, unless there are servers
    #[arg(long, value_delimiter = ',')]
    devices: Vec<usize>,
    /// PoCL-Remote devices; by default those of POCL_REMOTE0_PARAMETERS and so on
    #[arg(long, value_delimiter = ',', value_name = "HOST:PORT/INDEX")]
    servers: Vec<String>,
    /// Give a device up when it is silent for this long
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    patience: u64,
}

struct Device {
    name: String,
    /// Missing once the device is given up.
    worker: Option<Worker>,
    busy_since: Option<Instant>,
    picture: Option<PathBuf>,
    done: usize,
}

fn start_devices(
    options: &Options,
    reports: &Sender<(usize, Report)>,
) -> Result<Vec<Device>, Box<dyn Error>> {
    let (mut ids, mut servers) = (options.devices.clone(), options.servers.clone());
    if ids.is_empty() && servers.is_empty() {
        servers.extend((0..).map_while(|n| env::var(format!("POCL_REMOTE{n}_PARAMETERS")).ok()));
    }
    if ids.is_empty() && servers.is_empty() {
        ids.extend(Context::devices()?.iter().map(|info| info.id));
    }
    let local = ids.iter().map(|&id| (format!("device {id}"), id, None));
    let remote =
        servers.iter().map(|server| (format!("server {server}"), 0, Some(server.as_str())));
    let devices = local.chain(remote).enumerate().map(|(number, (name, id, server))| {
        let worker = Some(Worker::start(number, id, server, reports.clone())?);
        Ok(Device { name, worker, busy_since: Some(Instant::now()), picture: None, done: 0 })
    });
    devices.collect()
}

fn pictures_in(folder: &Path) -> Result<VecDeque<PathBuf>, String> {
    let entries =
        fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<_> = entries.map_err(|cause| picture::one_line("read", folder, &cause))?;
    paths.retain(|path| !path.is_dir());
    paths.sort();
    Ok(paths.into())
}

/// Returns whether every file was processed.
fn run(options: &Options) -> Result<bool, Box<dyn Error>> {
    let mut waiting = pictures_in(&options.input)?;
    fs::create_dir_all(&options.output)
        .map_err(|cause| picture::one_line("create", &options.output, &cause))?;
    let (sender, reports) = mpsc::channel();
    let mut devices = start_devices(options, &sender)?;
    let (progress, mut bad_files) = (ProgressBar::new(waiting.len() as u64), 0);
    let say = |message: String| progress.suspend(|| eprintln!("{message}"));

    while !waiting.is_empty() || devices.iter().any(|device| device.picture.is_some()) {
        if devices.iter().all(|device| device.worker.is_none()) {
            return Err(format!("no device is left for the last {} pictures", waiting.len()).into());
        }
        let mut news = reports.recv_timeout(Duration::from_millis(100)).ok();
        for (number, device) in devices.iter_mut().enumerate().filter(|(_, d)| d.worker.is_some()) {
            let is_silent =
                device.busy_since.is_some_and(|at| at.elapsed().as_secs() >= options.patience);
            let silence = is_silent
                .then(|| Report::Broken(format!("it was silent for {} s", options.patience)));
            if let Some(report) =
                news.take_if(|(from, _)| *from == number).map(|news| news.1).or(silence)
            {
                match report {
                    Report::Ready(name) => device.name += &format!(", {name}"),
                    Report::Done => device.done += 1,
                    Report::BadFile(message) => {
                        say(format!("error: {message}"));
                        bad_files += 1;
                    }
                    Report::Broken(trouble) => {
                        say(format!("warning: giving up {}: {trouble}", device.name));
                        waiting.extend(device.picture.take());
                        device.worker = None;
                    }
                }
                progress.inc(device.picture.take().map_or(0, |_| 1));
                device.busy_since = None;
            }
            if let (None, Some(worker)) = (device.busy_since, &mut device.worker)
                && let Some(path) = waiting.pop_front()
            {
                worker.give(&path);
                (device.picture, device.busy_since) = (Some(path), Some(Instant::now()));
            }
        }
    }
    progress.finish();
    devices.iter().for_each(|device| println!("{} pictures on {}", device.done, device.name));
    Ok(bad_files == 0)
}

fn main() -> ExitCode {
    let options = Options::parse();
    if let Ok(device) = env::var(worker::DEVICE_VARIABLE) {
        worker::serve(&device, &options.output);
        return ExitCode::SUCCESS;
    }
    let outcome = run(&options).inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok_and(|all| all) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
