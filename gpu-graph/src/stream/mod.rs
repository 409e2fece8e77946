//! Work in order. A stream is no queue: it is one more buffer that each of its runs claims, so a
//! graph on a stream still spreads over lanes.

mod captured_graph;

use std::fmt;
use std::sync::{Arc, Mutex};

use bytemuck::Pod;

#[cfg(doc)]
use crate::ErrorKind::*;
use crate::capture::Capture;
use crate::command::{self, LoneCommand};
use crate::device::Shape;
use crate::runtime::Runtime;
use crate::schedule::{Handle, HostArguments, Launch, Signal, StreamTurn, Unreported};
use crate::sync::lock;
use crate::types::Pixel;
use crate::{Buffer, Error, ErrorKind, Event, HostBuffer, Image, Priority, Result, Run};
pub use captured_graph::CapturedGraph;

/// Runs its work in the order of the calls: each item starts when the one before has ended.
///
/// No call blocks but [`synchronize`](Self::synchronize), which is also what reports a failure of the
/// work. Buffers are ordered across streams as they are anywhere, so events are only needed for what
/// data does not show.
///
/// When an item fails or is cancelled, the stream skips later ones until `synchronize` has reported
/// that. Dropping a stream returns it to the pool; its work runs on, and does not hold up the next
/// user.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// let (stream, mut x) = (ctx.stream()?, ctx.zeros(3)?);
/// stream.upload(&mut x, &[1, 2, 3])?;
/// stream.callback(|| println!("uploaded"))?;
/// stream.synchronize()?;
/// assert_eq!(x.to_vec()?, [1, 2, 3]);
/// # Ok::<(), gpu_graph::Error>(())
/// ```
pub struct Stream(pub(crate) Arc<StreamState>);

pub(crate) struct StreamState {
    name: String,
    number: usize,
    priority: Priority,
    token: Arc<Handle>,
    unreported: Unreported,
    last: Mutex<Option<Arc<Signal>>>,
    capture: Mutex<Option<Capture>>,
    runtime: Arc<Runtime>,
}

impl Runtime {
    /// Starts a launch, on a stream or on none, or records it if the stream is capturing.
    #[inline]
    pub(crate) fn start(
        &self,
        launch: Launch,
        stream: Option<&StreamState>,
    ) -> Result<Arc<Signal>> {
        let Some(stream) = stream else { return Ok(self.engine.start(launch)) };
        self.engine.check_owns(&stream.runtime.engine, "the stream")?;
        stream.put(launch)
    }
}

impl StreamState {
    fn put(&self, mut launch: Launch) -> Result<Arc<Signal>> {
        if self.is_capturing() {
            self.runtime.engine.copy(&mut launch.slices);
            // What is left of the launch may hold the user's values, so it outlives the lock.
            let recorded = lock(&self.capture).as_mut().map(|capture| capture.append(&mut launch));
            if let Some(recorded) = recorded {
                let refusal = self.refusal("wait for a launch that was recorded and not run");
                return recorded.map(|()| Signal::ended(&self.runtime.engine, Err(refusal)));
            }
        }
        Ok(self.start(launch, false))
    }

    fn start(&self, launch: Launch, synchronizes: bool) -> Arc<Signal> {
        let synchronizes = synchronizes.then(|| self.unreported.clone());
        let turn = StreamTurn { token: self.token.id(), priority: self.priority, synchronizes };
        let signal = self.runtime.engine.start(Launch { stream: Some(turn), ..launch });
        tracing::trace!(stream = self.name, run = signal.run(), "work put on a stream");
        let mut last = lock(&self.last);
        let is_latest = last.as_ref().is_none_or(|last| last.job_number() < signal.job_number());
        let replaced = is_latest.then(|| last.replace(signal.clone()));
        drop((last, replaced));
        signal
    }

    /// An empty run, which ends when the work before it has.
    fn mark(&self, synchronizes: bool) -> Arc<Signal> {
        self.start(LoneCommand::mark().0, synchronizes)
    }

    pub fn is_capturing(&self) -> bool {
        lock(&self.capture).is_some()
    }

    fn refuse_if_capturing(&self, action: &str) -> Result<()> {
        if self.is_capturing() { Err(self.refusal(action)) } else { Ok(()) }
    }

    fn refusal(&self, action: &str) -> Error {
        let message = format!(
            "cannot {action}: `{}` is capturing; call `end_capture` and launch what it returns",
            self.name
        );
        Error::new(ErrorKind::Capture, message)
    }
}

impl Drop for StreamState {
    fn drop(&mut self) {
        tracing::debug!(stream = self.name, "stream returned to the pool");
        lock(&self.runtime.streams).put_back(self.number);
    }
}

impl Stream {
    pub(crate) fn new(
        runtime: &Arc<Runtime>,
        name: Option<String>,
        priority: Priority,
    ) -> Result<Self> {
        let (number, name) = lock(&runtime.streams).take(name)?;
        tracing::debug!(stream = name, ?priority, "stream taken from the pool");
        let token = Handle::new(&runtime.engine, Shape::default());
        let ((unreported, last, capture), runtime) = (Default::default(), runtime.clone());
        Ok(Self(Arc::new(StreamState {
            name,
            number,
            priority,
            token,
            unreported,
            last,
            capture,
            runtime,
        })))
    }

    /// The name that it was given, or `stream` and its number in the pool.
    pub fn name(&self) -> &str {
        &self.0.name
    }

    /// The priority that it was given.
    pub fn priority(&self) -> Priority {
        self.0.priority
    }

    /// Replaces a buffer's contents with `data`, which it copies before it returns.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or the buffer is of another context.
    pub fn upload<T: Pod>(&self, to: &mut Buffer<T>, data: &[T]) -> Result<()> {
        self.put(LoneCommand::write(to.whole(), data)?).map(drop)
    }

    /// Copies a buffer over another of the same length.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the lengths differ, or a buffer is of another context.
    pub fn copy<T: Pod>(&self, from: &Buffer<T>, to: &mut Buffer<T>) -> Result<()> {
        self.put(LoneCommand::copy(from.whole(), to.whole())?).map(drop)
    }

    /// Sets every element of a buffer.
    ///
    /// # Errors
    ///
    /// [`InvalidArgument`] if the buffer is of another context.
    pub fn fill<T: Pod>(&self, buffer: &mut Buffer<T>, value: T) -> Result<()> {
        self.put(LoneCommand::fill(buffer.whole(), value)).map(drop)
    }

    /// Downloads a buffer.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Capture`] while the stream captures, or [`InvalidArgument`] if the buffer is of
    /// another context. The run reports a failure of the download.
    pub fn read<T: Pod>(&self, buffer: &Buffer<T>) -> Result<Run<HostBuffer<T>>> {
        self.0.refuse_if_capturing("read a buffer")?;
        command::read(buffer.whole(), |download| self.put(download))
    }

    /// [`upload`](Self::upload) for an image.
    ///
    /// # Errors
    ///
    /// As for [`upload`](Self::upload).
    pub fn upload_image<P: Pixel, const N: usize, A>(
        &self,
        to: &mut Image<P, N, A>,
        pixels: &[P],
    ) -> Result<()> {
        self.put(LoneCommand::write(to.whole(), pixels)?).map(drop)
    }

    /// Copies an image over another of the same size.
    ///
    /// # Errors
    ///
    /// As for [`copy`](Self::copy).
    pub fn copy_image<P: Pixel, const N: usize, A>(
        &self,
        from: &Image<P, N, A>,
        to: &mut Image<P, N, A>,
    ) -> Result<()> {
        self.put(LoneCommand::copy(from.whole(), to.whole())?).map(drop)
    }

    /// Sets every pixel of an image.
    ///
    /// # Errors
    ///
    /// As for [`fill`](Self::fill).
    pub fn fill_image<P: Pixel, const N: usize, A>(
        &self,
        image: &mut Image<P, N, A>,
        pixel: P,
    ) -> Result<()> {
        self.put(LoneCommand::fill(image.whole(), pixel)).map(drop)
    }

    /// Downloads an image.
    ///
    /// # Errors
    ///
    /// As for [`read`](Self::read).
    pub fn read_image<P: Pixel, const N: usize, A>(
        &self,
        image: &Image<P, N, A>,
    ) -> Result<Run<HostBuffer<P>>> {
        self.0.refuse_if_capturing("read an image")?;
        command::read(image.whole(), |download| self.put(download))
    }

    /// An event that ends with the work so far, and fails if that does.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Capture`] while the stream captures.
    pub fn record(&self) -> Result<Event> {
        self.0.refuse_if_capturing("record an event")?;
        Ok(Event(self.0.mark(false)))
    }

    /// Holds later work until `event` completes.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Capture`] while the stream captures, or [`InvalidArgument`] if the event is of
    /// another context.
    pub fn wait(&self, event: &Event) -> Result<()> {
        self.0.refuse_if_capturing("wait for an event")?;
        self.0.runtime.engine.check_owns(&event.0.engine, "the event")?;
        self.put(LoneCommand::wait(event.0.clone())).map(drop)
    }

    /// Calls `callback` after the work so far and before any later work, off the driver's threads.
    /// A panic in it fails the stream.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Capture`] while the stream captures.
    pub fn callback(&self, callback: impl FnOnce() + Send + 'static) -> Result<()> {
        self.0.refuse_if_capturing("add a callback, which could only run once")?;
        let callback = Arc::new(Mutex::new(Some(callback)));
        let code = move |_: &mut HostArguments| {
            let callback = lock(&callback).take();
            callback.into_iter().for_each(|callback| callback());
            Ok(())
        };
        self.put(LoneCommand::callback(Box::new(code)))?;
        lock(&self.0.runtime.streams).callbacks += 1;
        Ok(())
    }

    /// Whether all work so far has ended, well or badly.
    pub fn is_complete(&self) -> bool {
        let Some(last) = lock(&self.0.last).clone() else { return true };
        // A cancelled run may end before those in front of it.
        let is_cancelled =
            || matches!(last.outcome(), Some(Err(e)) if e.kind() == ErrorKind::Cancelled);
        last.has_ended() && (!is_cancelled() || self.0.mark(false).has_ended())
    }

    /// Blocks until all work so far has ended.
    ///
    /// # Errors
    ///
    /// The first failure of its work that no earlier call has returned, of a kind that
    /// [`Run::wait`] lists. [`ErrorKind::Capture`] while the stream captures.
    pub fn synchronize(&self) -> Result<()> {
        self.synchronize_async().wait()
    }

    /// [`synchronize`](Self::synchronize), to `.await`.
    #[must_use = "nothing waits unless the run is awaited"]
    pub fn synchronize_async(&self) -> Run<()> {
        match self.0.refuse_if_capturing("synchronise") {
            Ok(()) => Run::of(self.0.mark(true)).reporting(self.0.unreported.clone()),
            refusal => Run::of(Signal::ended(&self.0.runtime.engine, refusal)),
        }
    }

    /// Records uploads, copies, fills and launches from now on, and does not run them.
    ///
    /// What would wait for recorded work is an error: reads, events, callbacks, synchronising, and
    /// graphs that have results or read a value back. Such an error leaves the capture as it was.
    ///
    /// A buffer's own methods, such as `fill` and `to_vec`, are not on the stream. They take effect
    /// at once and are not replayed; on a buffer that recorded work writes, that is worth a
    /// `tracing` warning.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Capture`] if it is capturing already.
    pub fn begin_capture(&self) -> Result<()> {
        let mut capture = lock(&self.0.capture);
        if capture.is_some() {
            return Err(self.0.refusal("begin a capture"));
        }
        *capture = Some(Capture::default());
        Ok(())
    }

    /// Whether it is between `begin_capture` and `end_capture`.
    pub fn is_capturing(&self) -> bool {
        self.0.is_capturing()
    }

    /// Plans the recorded work as one graph, and goes back to running work.
    ///
    /// # Errors
    ///
    /// [`ErrorKind::Capture`] if it is not capturing.
    pub fn end_capture(&self) -> Result<CapturedGraph> {
        let message = || format!("`{}` is not capturing; call `begin_capture` first", self.name());
        let capture = lock(&self.0.capture).take();
        let capture = capture.ok_or_else(|| Error::new(ErrorKind::Capture, message()))?;
        lock(&self.0.runtime.streams).captures += 1;
        tracing::debug!(stream = self.name(), "capture ended");
        let runtime = &self.0.runtime;
        Ok(CapturedGraph::new(runtime, capture.compile(&runtime.compiler, self.name())))
    }

    fn put(&self, LoneCommand(launch): LoneCommand) -> Result<Arc<Signal>> {
        for claimed in &launch.batch.claims {
            self.0.runtime.engine.check_owns(&claimed.handle.engine, "the buffer")?;
        }
        self.0.put(launch)
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl fmt::Debug for StreamState {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Stream").field(&self.name).field(&self.priority).finish()
    }
}
