//! `GPU_GRAPH_TRACE`: every run of the process, in one Chrome trace.
//!
//! A thread of its own writes the file, so that no lock is ever held for the disk.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::OnceLock;
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};
use std::{env, mem, thread};

use super::Profile;
use super::clock::DeviceClock;
use super::tracks::{AxisStart, Tracks};
use crate::{Error, Result};

/// Follows every run in the file, which is therefore whole whenever the process ends.
const ENDING: &str = "\n]}\n";

static WRITER: OnceLock<Result<Option<Sender<Message>>>> = OnceLock::new();

enum Message {
    /// With the number of its context.
    Run(Box<Profile>, usize),
    /// Dropped once all that came before it is in the file.
    Flush(Sender<()>),
}

struct Trace {
    file: File,
    opened: Instant,
    /// By context.
    processes: HashMap<usize, Process>,
    arrows: usize,
    separator: &'static str,
}

#[derive(Default)]
struct Process {
    id: usize,
    tracks: Tracks,
    clock: DeviceClock,
}

pub fn open_trace() -> Result<()> {
    let open = || {
        let Some(path) = env::var_os("GPU_GRAPH_TRACE").filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let started = File::create(&path).and_then(Trace::start);
        started.map(Some).map_err(|cause| {
            Error::invalid(format!("cannot write GPU_GRAPH_TRACE={}: {cause}", path.display()))
        })
    };
    WRITER.get_or_init(open).as_ref().map(drop).map_err(Error::clone)
}

#[inline]
fn writer() -> Option<&'static Sender<Message>> {
    WRITER.get()?.as_ref().ok()?.as_ref()
}

#[inline]
pub fn is_tracing() -> bool {
    writer().is_some()
}

pub(super) fn append(profile: &Profile, context: usize) {
    if let Some(writer) = writer() {
        _ = writer.send(Message::Run(Box::new(profile.clone()), context));
    }
}

/// Waits until the file has every run that has ended.
#[inline]
pub fn flush_trace() {
    /// The disk may hang, and the writer's own warning may lead here.
    const PATIENCE: Duration = Duration::from_secs(5);
    if let Some(writer) = writer() {
        let (done, wait) = mpsc::channel();
        _ = writer.send(Message::Flush(done));
        _ = wait.recv_timeout(PATIENCE);
    }
}

impl Trace {
    fn start(mut file: File) -> io::Result<Sender<Message>> {
        write!(file, "{{\"traceEvents\":[{ENDING}")?;
        let (opened, processes) = (Instant::now(), HashMap::new());
        let mut trace = Self { file, opened, processes, arrows: 0, separator: "\n" };
        let (sender, messages) = mpsc::channel();
        let serve = move |message| match message {
            Message::Flush(done) => drop(done),
            Message::Run(profile, context) => {
                if let Err(cause) = trace.append(&profile, context) {
                    tracing::warn!(%cause, "could not write to GPU_GRAPH_TRACE");
                }
            }
        };
        let builder = thread::Builder::new().name("gpu-graph-trace".into());
        builder.spawn(move || messages.into_iter().for_each(serve)).map(|_| sender)
    }

    fn append(&mut self, profile: &Profile, context: usize) -> io::Result<()> {
        let id = self.processes.len() + 1;
        let process = self.processes.entry(context).or_insert(Process { id, ..Process::default() });
        let launched = profile.launched.duration_since(self.opened);
        let device = launched + process.clock.correction(profile, launched);
        let origin = AxisStart { host: launched, device };
        let slices =
            profile.slices(&mut process.tracks, origin, |lane| profile.queues[lane].index());
        let mut text = String::new();
        for event in profile.trace_events(&slices, process.id, &mut self.arrows) {
            text += mem::replace(&mut self.separator, ",\n");
            text += &event.to_string();
        }
        self.file.seek(SeekFrom::End(-(ENDING.len() as i64)))?;
        self.file.write_all((text + ENDING).as_bytes())
    }
}
