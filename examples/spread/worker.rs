//! A process that serves one device.
//!
//! It takes a path on each line of its input, and answers with a [`Report`]. A process, unlike a
//! thread, can be killed when its driver hangs. And a PoCL-Remote client that knows several servers
//! loses them all when one dies.

use std::error::Error;
use std::ffi::OsString;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::Sender;
use std::{env, thread};

use gpu_graph::{Context, ErrorKind};

use crate::graph::Edges;
use crate::picture;

/// Holds the id of the device that a worker serves.
pub const DEVICE_VARIABLE: &str = "SPREAD_WORKER_DEVICE";

pub enum Report {
    /// With the device's name.
    Ready(String),
    Done,
    BadFile(String),
    Broken(String),
}

impl Report {
    fn print(&self) {
        match self {
            Self::Ready(device) => println!("ready {device}"),
            Self::Done => println!("done "),
            Self::BadFile(message) => println!("bad {message}"),
            Self::Broken(message) => println!("broken {}", message.replace('\n', " ")),
        }
    }

    /// A driver may print lines of its own.
    fn parse(line: &str) -> Option<Self> {
        Some(match line.split_once(' ')? {
            ("ready", device) => Self::Ready(device.into()),
            ("done", _) => Self::Done,
            ("bad", message) => Self::BadFile(message.into()),
            ("broken", message) => Self::Broken(message.into()),
            _ => return None,
        })
    }
}

/// The worker's own `main`.
pub fn serve(device: &str, output: &Path) {
    let work = || -> Result<(), Box<dyn Error>> {
        let ctx = Context::new(device.parse()?)?;
        let graph = Edges::new(&ctx)?;
        Report::Ready(ctx.info().to_string()).print();
        for line in io::stdin().lines() {
            let path = PathBuf::from(serde_json::from_str::<OsString>(&line?)?);
            process(&graph, &path, output)?.map_or_else(Report::BadFile, |()| Report::Done).print();
        }
        Ok(())
    };
    work().unwrap_or_else(|error| Report::Broken(error.to_string()).print());
}

/// The outer error is the device's, and the inner one the file's.
fn process(graph: &Edges, path: &Path, output: &Path) -> gpu_graph::Result<Result<(), String>> {
    let mut name = path.file_name().unwrap_or_default().to_owned();
    name.push(".png");
    let input = match picture::read(path) {
        Ok(input) => input,
        Err(message) => return Ok(Err(message)),
    };
    let (width, height) = input.dimensions();
    match graph.run(width, height, &input) {
        Ok(out) => Ok(picture::write_grey_png(&output.join(name), width, height, &out.edges)),
        Err(error) if error.kind() == ErrorKind::OutOfMemory => {
            Ok(Err(picture::one_line("process", path, &error)))
        }
        Err(error) => Err(error),
    }
}

/// A worker as its parent sees it. Dropping it kills the process.
pub struct Worker(Child);

impl Worker {
    /// Its reports arrive with `number`. With a `server`, that is the only one that it knows.
    pub fn start(
        number: usize,
        device: usize,
        server: Option<&str>,
        reports: Sender<(usize, Report)>,
    ) -> io::Result<Self> {
        let mut command = Command::new(env::current_exe()?);
        command.args(env::args_os().skip(1)).env(DEVICE_VARIABLE, device.to_string());
        if let Some(server) = server {
            command.env("POCL_DEVICES", "remote").env("POCL_REMOTE0_PARAMETERS", server);
        }
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        let output = BufReader::new(child.stdout.take().ok_or(io::ErrorKind::BrokenPipe)?);
        thread::spawn(move || {
            let said = output.lines().map_while(Result::ok).filter_map(|line| Report::parse(&line));
            let end = Report::Broken("its process ended".into());
            said.chain([end]).try_for_each(|report| reports.send((number, report)))
        });
        Ok(Self(child))
    }

    /// If this fails, the worker is gone and its last report says so.
    pub fn give(&mut self, path: &Path) {
        if let (Some(input), Ok(line)) =
            (&mut self.0.stdin, serde_json::to_string(path.as_os_str()))
        {
            _ = writeln!(input, "{line}");
        }
    }
}

impl Drop for Worker {
    fn drop(&mut self) {
        _ = self.0.kill().and_then(|()| self.0.wait());
    }
}
