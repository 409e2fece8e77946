//! Finds the edges of a folder of pictures on several devices, here or on other machines.
//!
//! A device gets its next picture when it is done with the last, so faster ones take more. A bad
//! file is reported and skipped. A device that fails or falls silent is dropped, and its picture
//! goes to another.

#[path = "edges/graph.rs"]
mod graph;
#[path = "edges/picture.rs"]
mod picture;

use std::collections::VecDeque;
use std::error::Error;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::sync::mpsc::{self, Receiver, Sender};
use std::time::{Duration, Instant};
use std::{fs, thread};

use clap::Parser;
use gpu_graph::{Context, ErrorKind};
use graph::Edges;
use indicatif::ProgressBar;

/// Finds the edges of a folder of pictures on several devices.
#[derive(Parser)]
struct Options {
    /// The folder to read
    input: PathBuf,
    /// The folder to write, which gets NAME.png for each file NAME
    output: PathBuf,
    /// Device ids; all of them by default
    #[arg(long, value_delimiter = ',')]
    devices: Vec<usize>,
    /// Give a device up when it is silent for this long
    #[arg(long, default_value_t = 60, value_name = "SECONDS")]
    patience: u64,
}

/// What a device's thread says when it is free, or never will be again.
enum Report {
    Ready,
    Done,
    BadFile(String),
    Broken(gpu_graph::Error),
}

/// Each device has a thread that nobody joins, since a driver may hang in any call.
struct Device {
    id: usize,
    /// Missing once the device is given up.
    orders: Option<Sender<PathBuf>>,
    busy_since: Option<Instant>,
    picture: Option<PathBuf>,
    done: usize,
}

fn serve(
    id: usize,
    output: &Path,
    orders: &Receiver<PathBuf>,
    report: impl Fn(Report),
) -> gpu_graph::Result<()> {
    let graph = Edges::new(&Context::new(id)?)?;
    report(Report::Ready);
    for path in orders {
        let mut name = path.file_name().unwrap_or_default().to_owned();
        name.push(".png");
        let written = match picture::read(&path) {
            Err(message) => Err(message),
            Ok(input) => match graph.run(input.width(), input.height(), &input) {
                Ok(out) => picture::write_grey_png(
                    &output.join(name),
                    input.width(),
                    input.height(),
                    &out.edges,
                ),
                Err(error) if error.kind() == ErrorKind::OutOfMemory => {
                    Err(picture::one_line("process", &path, &error))
                }
                Err(error) => return Err(error),
            },
        };
        report(written.map_or_else(Report::BadFile, |()| Report::Done));
    }
    Ok(())
}

fn start(id: usize, output: &Path, reports: Sender<(usize, Report)>) -> Device {
    let ((orders, inbox), output) = (mpsc::channel(), output.to_owned());
    thread::spawn(move || {
        let report = |report| _ = reports.send((id, report));
        serve(id, &output, &inbox, report).unwrap_or_else(|error| report(Report::Broken(error)));
    });
    Device { id, orders: Some(orders), busy_since: Some(Instant::now()), picture: None, done: 0 }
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
fn run(mut options: Options) -> Result<bool, Box<dyn Error>> {
    let mut waiting = pictures_in(&options.input)?;
    fs::create_dir_all(&options.output)
        .map_err(|cause| picture::one_line("create", &options.output, &cause))?;
    let known = Context::devices()?;
    if options.devices.is_empty() {
        options.devices = known.iter().map(|info| info.id).collect();
    }
    options.devices.sort_unstable();
    options.devices.dedup();
    if let Some(&unknown) = options.devices.iter().find(|&&id| id >= known.len()) {
        Context::new(unknown)?;
    }
    let (sender, reports) = mpsc::channel();
    let mut devices: Vec<_> =
        options.devices.iter().map(|&id| start(id, &options.output, sender.clone())).collect();
    let (progress, mut bad_files) = (ProgressBar::new(waiting.len() as u64), 0);
    let say = |message: String| progress.suspend(|| eprintln!("{message}"));

    while !waiting.is_empty() || devices.iter().any(|device| device.picture.is_some()) {
        if devices.iter().all(|device| device.orders.is_none()) {
            return Err(format!("no device is left, and {} pictures are", waiting.len()).into());
        }
        let mut news = reports.recv_timeout(Duration::from_millis(100)).ok();
        for device in devices.iter_mut().filter(|device| device.orders.is_some()) {
            let is_silent = device
                .busy_since
                .is_some_and(|since| since.elapsed().as_secs() >= options.patience);
            let trouble = match news.take_if(|(id, _)| *id == device.id).map(|(_, report)| report) {
                None => is_silent.then(|| format!("it was silent for {} s", options.patience)),
                Some(Report::Broken(error)) => Some(error.to_string()),
                Some(report) => {
                    if let Report::BadFile(message) = &report {
                        say(format!("error: {message}"));
                        bad_files += 1;
                    }
                    device.done += usize::from(matches!(report, Report::Done));
                    progress.inc(device.picture.take().map_or(0, |_| 1));
                    device.busy_since = None;
                    None
                }
            };
            if let Some(trouble) = trouble {
                say(format!("warning: giving up device {}: {trouble}", device.id));
                waiting.extend(device.picture.take());
                device.orders = None;
            } else if let (None, Some(orders)) = (device.busy_since, &device.orders)
                && let Some(path) = waiting.pop_front()
            {
                _ = orders.send(path.clone());
                (device.picture, device.busy_since) = (Some(path), Some(Instant::now()));
            }
        }
    }
    progress.finish();
    devices
        .iter()
        .for_each(|d| println!("{} pictures on device {}, {}", d.done, d.id, known[d.id]));
    Ok(bad_files == 0)
}

fn main() -> ExitCode {
    let outcome = run(Options::parse()).inspect_err(|error| eprintln!("error: {error}"));
    if outcome.is_ok_and(|all| all) { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}
