//! What a stream has recorded.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::StreamState;
use crate::execution::{Batch, Launch, Progress, Stages};
use crate::profile::{Profiler, Profiling};
use crate::sync::lock;
use crate::{Context, Dag, Profile, Result, Run, Stream};

/// A graph that was built at run time, by [`Stream::end_capture`].
///
/// Only data and `after` order its stages, not the stream that recorded them, so independent work
/// overlaps. It keeps its buffers alive. A replay sees their current contents, and the values and
/// slices that were passed during the capture.
///
/// A run returns `P`: nothing, or a [`Profile`] after [`profiled`](Self::profiled).
#[derive(Clone)]
pub struct CapturedGraph<P = ()> {
    recording: Arc<Recording>,
    stream: Option<Arc<StreamState>>,
    output: PhantomData<fn() -> P>,
}

struct Recording {
    context: Context,
    stages: Arc<Stages>,
    /// Host stages need not be `Sync`.
    batch: Mutex<Batch>,
    dag: Dag,
}

impl CapturedGraph {
    pub(super) fn new(context: &Context, stages: Arc<Stages>, batch: Batch, dag: Dag) -> Self {
        let recording = Recording { context: context.clone(), stages, batch: batch.into(), dag };
        Self { recording: Arc::new(recording), stream: None, output: PhantomData }
    }

    /// The same graph, with runs that return their profile.
    #[must_use]
    pub fn profiled(&self) -> CapturedGraph<Profile> {
        let (recording, stream) = (self.recording.clone(), self.stream.clone());
        CapturedGraph { recording, stream, output: PhantomData }
    }
}

impl<P: Profiling> CapturedGraph<P> {
    /// The same graph, launching on `stream`.
    #[must_use]
    pub fn on(&self, stream: &Stream) -> Self {
        let (recording, stream) = (self.recording.clone(), Some(stream.0.clone()));
        Self { recording, stream, output: PhantomData }
    }

    /// The stages and their dependencies. A recorded graph's stages are named `Graph/stage`.
    pub fn dag(&self) -> Dag {
        self.recording.dag.clone()
    }

    /// Replays the graph and waits for it.
    pub fn run(&self) -> Result<P> {
        self.start(true)?.wait()
    }

    /// Starts a replay.
    pub fn launch(&self) -> Result<Run<P>> {
        self.start(false)
    }

    fn start(&self, is_awaited: bool) -> Result<Run<P>> {
        let Recording { context, stages, batch, .. } = &*self.recording;
        let profiler = P::IS_ON.then(|| Profiler::new(stages, context.driver(), Instant::now()));
        let batch = lock(batch).clone();
        let launch = Launch::new(stages.clone(), batch, Progress::Finished(Box::new(())));
        let launch = Launch { profiler, is_awaited, ..launch };
        let signal = super::start(context.engine(), self.stream.as_deref(), launch)?;
        lock(&context.0.streams).replays += 1;
        Ok(Run::new(signal, |_, profile| P::from_run(profile)))
    }
}

impl<P> fmt::Debug for CapturedGraph<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Stages { graph, all, .. } = &*self.recording.stages;
        f.debug_struct("CapturedGraph").field("name", graph).field("stages", &all.len()).finish()
    }
}
