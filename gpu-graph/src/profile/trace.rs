//! `GPU_GRAPH_TRACE`: every run of the process, in one Chrome trace.

use std::collections::HashMap;
use std::env;
use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::sync::{Mutex, OnceLock};
use std::time::Instant;

use super::Profile;
use super::chrome::Placement;
use crate::sync::lock;
use crate::{Error, Result};

/// Follows every run in the file, which is therefore whole whenever the process ends.
const ENDING: &str = "\n]}\n";

static TRACE: OnceLock<Result<Option<Mutex<Trace>>>> = OnceLock::new();

struct Trace {
    file: File,
    opened: Instant,
    /// By context.
    placements: HashMap<usize, Placement>,
    arrows: usize,
    separator: &'static str,
}

pub fn open_trace() -> Result<()> {
    let open = || {
        let Some(path) = env::var_os("GPU_GRAPH_TRACE").filter(|path| !path.is_empty()) else {
            return Ok(None);
        };
        let file = File::create(&path)
            .and_then(|mut file| write!(file, "{{\"traceEvents\":[{ENDING}").map(|()| file));
        let file = file.map_err(|cause| {
            Error::invalid(format!("cannot write GPU_GRAPH_TRACE={}: {cause}", path.display()))
        })?;
        let (opened, placements) = (Instant::now(), HashMap::new());
        Ok(Some(Mutex::new(Trace { file, opened, placements, arrows: 0, separator: "\n" })))
    };
    TRACE.get_or_init(open).as_ref().map(drop).map_err(Error::clone)
}

fn trace() -> Option<&'static Mutex<Trace>> {
    TRACE.get()?.as_ref().ok()?.as_ref()
}

pub fn is_tracing() -> bool {
    trace().is_some()
}

pub(super) fn append(profile: &Profile, context: usize) {
    if let Some(Err(cause)) = trace().map(|trace| lock(trace).append(profile, context)) {
        tracing::warn!(%cause, "could not write to GPU_GRAPH_TRACE");
    }
}

impl Trace {
    fn append(&mut self, profile: &Profile, context: usize) -> io::Result<()> {
        let process = self.placements.len() + 1;
        let placement = self.placements.entry(context).or_insert_with(|| Placement::new(process));
        placement.time = profile.launched.duration_since(self.opened);
        placement.first_arrow = self.arrows;
        let mut text = String::new();
        for event in profile.trace_events(placement, |lane| profile.queues[lane]) {
            text += std::mem::replace(&mut self.separator, ",\n");
            text += &event.to_string();
        }
        self.arrows = placement.first_arrow;
        self.file.seek(SeekFrom::End(-(ENDING.len() as i64)))?;
        self.file.write_all((text + ENDING).as_bytes())
    }
}
