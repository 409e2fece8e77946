//! What a stream has recorded.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, Condvar, Mutex, PoisonError};

use super::StreamState;
#[cfg(doc)]
use crate::ErrorKind::*;
use crate::profile::{Granularity, Profiler, Profiling};
use crate::runtime::Runtime;
use crate::schedule::{Batch, Executable, Launch, Progress};
use crate::sync::lock;
use crate::{Dag, Profile, Result, Run, Stream, capture};

/// A graph that was built at run time, by [`Stream::end_capture`].
///
/// Only data and `after` order its stages, not the stream that recorded them, so independent work
/// overlaps. It keeps its buffers alive. A replay sees their current contents, and the values and
/// slices that were passed during the capture.
///
/// A run returns `P`: nothing, or a [`Profile`] after [`profiled`](Self::profiled).
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let (stream, mut x, mut y) = (ctx.stream()?, ctx.zeros(2)?, ctx.zeros(2)?);
/// stream.begin_capture()?;
/// stream.copy(&x, &mut y)?;
/// let graph = stream.end_capture()?;
///
/// x.write(&[1, 2])?;
/// graph.run()?;
/// assert_eq!(y.to_vec()?, [1, 2]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone)]
pub struct CapturedGraph<P = ()> {
    recording: Arc<Replayable>,
    stream: Option<Arc<StreamState>>,
    profile: Option<Granularity>,
    output: PhantomData<fn() -> P>,
}

struct Replayable {
    runtime: Arc<Runtime>,
    executable: Arc<Executable>,
    /// What each replay is a copy of. Closures need not be `Sync`, and cloning them runs the user's
    /// code, so one replay at a time takes it out.
    original: Mutex<Option<Box<Batch>>>,
    is_back: Condvar,
}

/// Puts the original back, even if a `Clone` of the user's panics.
struct Loan<'a>(&'a Replayable, Option<Box<Batch>>);

impl Replayable {
    fn copy(&self) -> Box<Batch> {
        let original = self.is_back.wait_while(lock(&self.original), |original| original.is_none());
        let borrowed = Loan(self, { original.unwrap_or_else(PoisonError::into_inner) }.take());
        borrowed.1.clone().expect("the wait ends when it is there")
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        *lock(&self.0.original) = self.1.take();
        self.0.is_back.notify_one();
    }
}

impl CapturedGraph {
    pub(super) fn new(
        runtime: &Arc<Runtime>,
        (executable, batch): (Arc<Executable>, Box<Batch>),
    ) -> Self {
        let (runtime, original) = (runtime.clone(), Mutex::new(Some(batch)));
        let recording =
            Arc::new(Replayable { runtime, executable, original, is_back: Condvar::new() });
        Self { recording, stream: None, profile: None, output: PhantomData }
    }

    /// The same graph, with runs that return a profile of its stages. They are not fused.
    #[must_use]
    pub fn profiled(&self) -> CapturedGraph<Profile> {
        self.with_profile(Granularity::Stage)
    }

    /// The same graph, with runs that return a profile of the launches that it really makes.
    #[must_use]
    pub fn profiled_launches(&self) -> CapturedGraph<Profile> {
        self.with_profile(Granularity::Launch)
    }

    fn with_profile(&self, granularity: Granularity) -> CapturedGraph<Profile> {
        let (recording, stream) = (self.recording.clone(), self.stream.clone());
        CapturedGraph { recording, stream, profile: Some(granularity), output: PhantomData }
    }
}

impl<P: Profiling> CapturedGraph<P> {
    /// The same graph, launching on `stream`.
    #[must_use]
    pub fn on(&self, stream: &Stream) -> Self {
        let (recording, stream) = (self.recording.clone(), Some(stream.0.clone()));
        Self { recording, stream, profile: self.profile, output: PhantomData }
    }

    /// The stages and their dependencies. A recorded graph's stages are named `Graph/stage`.
    pub fn dag(&self) -> Dag {
        capture::dag(&self.recording.executable.compiled)
    }

    /// For each stage, what runs now, and why not something faster. The wording may change.
    #[must_use]
    pub fn explain(&self) -> String {
        self.recording.executable.compiled.explain()
    }

    /// Replays the graph and waits for it.
    ///
    /// # Errors
    ///
    /// As for [`launch`](Self::launch), and then as for [`Run::wait`].
    pub fn run(&self) -> Result<P> {
        self.start(true)?.wait()
    }

    /// Starts a replay.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if its [stream](Self::on) is of another context.
    pub fn launch(&self) -> Result<Run<P>> {
        self.start(false)
    }

    fn start(&self, is_awaited: bool) -> Result<Run<P>> {
        let Replayable { runtime, executable, .. } = &*self.recording;
        let profiler =
            self.profile.map(|granularity| Profiler::new(&executable.compiled, granularity));
        let launch = Launch::new(executable.clone(), self.recording.copy(), Progress::finished());
        let signal =
            runtime.start(Launch { profiler, is_awaited, ..launch }, self.stream.as_deref())?;
        lock(&runtime.streams).replays += 1;
        Ok(Run::new(signal, |_, profile| P::from_run(profile)))
    }
}

impl<P> fmt::Debug for CapturedGraph<P> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let compiled = &self.recording.executable.compiled;
        let stages: usize =
            compiled.routines.iter().map(|routine| routine.source.stages.len()).sum();
        f.debug_struct("CapturedGraph")
            .field("name", &compiled.name)
            .field("stages", &stages)
            .finish()
    }
}
