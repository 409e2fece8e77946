//! What each type that `gpu_graph!` generates wraps, and how a launch of it starts.

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use crate::capture::MOST_CAPTURED_COMMANDS;
use crate::memory::Slices;
use crate::profile::{Granularity, Profiler};
use crate::record::{Builder, Built, Definition, Fault, Part, Reads, Recorder};
use crate::run::Unpack;
use crate::runtime::Runtime;
use crate::schedule::{Body, Launch, Progress};
use crate::stream::StreamState;
use crate::types::Pixel;
use crate::{Buffer, Context, DeviceKind, Image, KernelLimits, Result, Run, Stream};

/// The commands of a loop that `launch` itself submits. Few, so that it returns at once.
const FIRST_QUOTA: usize = 16;

#[derive(Clone, Debug)]
pub struct Graph {
    built: Arc<Built>,
    runtime: Arc<Runtime>,
    stream: Option<Arc<StreamState>>,
    profile: Option<Granularity>,
    /// Whether the device can work in host memory directly.
    borrows_host_memory: bool,
}

impl Graph {
    pub fn new(
        context: &Context,
        definition: &Definition,
        build: impl FnOnce(&mut Builder) -> Result<Part>,
    ) -> Result<Self> {
        let (runtime, name) = (context.0.clone(), definition.name);
        let built =
            Builder::build(&runtime.compiler, name, build).map_err(|error| error.in_graph(name))?;
        let device = runtime.engine.device();
        let borrows_host_memory =
            device.info().kind == DeviceKind::Cpu && device.limits().shares_host_memory;
        Ok(Self {
            built: Arc::new(built),
            runtime,
            stream: None,
            profile: None,
            borrows_host_memory,
        })
    }

    pub fn on(&self, stream: &Stream) -> Self {
        Self { stream: Some(stream.0.clone()), ..self.clone() }
    }

    pub fn profiled(&self) -> Self {
        // It shows what transfers cost, so its runs make them.
        Self { profile: Some(Granularity::Stage), borrows_host_memory: false, ..self.clone() }
    }

    pub fn profiled_launches(&self) -> Self {
        Self { profile: Some(Granularity::Launch), ..self.clone() }
    }

    pub fn owner(&self) -> ResultOwner {
        ResultOwner(self.runtime.clone())
    }

    pub fn explain(&self) -> String {
        self.built.executable.compiled.explain()
    }

    pub fn kernel(&self, name: &str) -> Result<KernelLimits> {
        self.built.executable.compiled.limits_of(name)
    }

    /// `prepare` takes what the launch borrows, and returns the body. The launch goes ahead only if
    /// the body gets as far as its first wait without an error.
    pub fn launch<'a, Future, Results, O>(
        &self,
        is_awaited: bool,
        prepare: impl FnOnce(Recorder, Arc<Built>, &mut Slices<'a>) -> Result<Future>,
        unpack: Unpack<O>,
    ) -> Result<Run<O>>
    where
        Future: std::future::Future<Output = Result<Results, Fault>> + Send + 'static,
        Results: Any + Send,
    {
        let executable = &self.built.executable;
        let profiler =
            self.profile.map(|granularity| Profiler::new(&executable.compiled, granularity));
        let is_captured = self.stream.as_ref().is_some_and(|stream| stream.is_capturing());
        let quota = if is_captured { MOST_CAPTURED_COMMANDS } else { FIRST_QUOTA };
        let (engine, mut slices) = (&self.runtime.engine, Slices::default());
        let (batch, progress) = Body::start(quota, || {
            let recorder = Recorder::new(&self.built, engine, quota, self.borrows_host_memory);
            prepare(recorder, self.built.clone(), &mut slices)
        });
        if let Progress::Failed(error) = progress {
            return Err(error.in_graph(&executable.compiled.name));
        }
        // Such a device has no upload for the copy to overlap.
        if self.borrows_host_memory {
            engine.copy(&mut slices);
        }
        let launch = Launch::new(executable.clone(), batch, progress);
        let launch = Launch { slices, profiler, is_awaited, ..launch };
        let started = self.runtime.start(launch, self.stream.as_deref());
        Ok(Run::new(started.map_err(|error| error.in_graph(&executable.compiled.name))?, unpack))
    }
}

/// The context of the results that stay on the device.
#[derive(Debug)]
pub struct ResultOwner(Arc<Runtime>);

impl ResultOwner {
    pub fn buffer<T: Pod>(&self, recorder: &mut Recorder, result: Reads<[T]>) -> Buffer<T> {
        Buffer::new(&self.0, recorder.take_handle(result))
    }

    pub fn image<P: Pixel, const N: usize, A>(
        &self,
        recorder: &mut Recorder,
        result: Reads<Image<P, N, A>>,
    ) -> Image<P, N, A> {
        Image::new(&self.0, recorder.take_handle(result))
    }
}
