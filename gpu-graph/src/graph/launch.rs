//! A built graph, and how a launch of it starts.

use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

use super::{Builder, Definition, Fault, Part, Recorder, Site};
use crate::execution::{Launch, Output, Program, Progress, Stages};
use crate::profile::Profiler;
use crate::run::Unpack;
use crate::stream::{self, MOST_CAPTURED_STEPS, StreamState};
use crate::{Context, DeviceKind, Result, Run, Stream};

/// The ops of a loop that `launch` itself submits. Few, so that it returns at once.
const FIRST_QUOTA: usize = 16;

#[derive(Clone, Debug)]
pub struct Graph {
    built: Arc<Built>,
    stream: Option<Arc<StreamState>>,
}

#[derive(Debug)]
pub struct Built {
    context: Context,
    stages: Arc<Stages>,
    root: Part,
}

impl Built {
    pub fn site(&self) -> Site<'_> {
        Site { stages: &self.stages, part: &self.root, fence: None }
    }
}

impl Graph {
    pub fn new(
        context: &Context,
        definition: &Definition,
        build: impl FnOnce(&mut Builder) -> Result<Part>,
    ) -> Result<Self> {
        let mut builder = Builder::new(context);
        let root = build(&mut builder).map_err(|error| error.in_graph(definition.name))?;
        let built =
            Built { context: context.clone(), stages: builder.finish(definition.name), root };
        Ok(Self { built: Arc::new(built), stream: None })
    }

    pub fn on(&self, stream: &Stream) -> Self {
        Self { built: self.built.clone(), stream: Some(stream.0.clone()) }
    }

    /// `prepare` takes what the launch borrows, and returns the body. The launch goes ahead only if
    /// the body gets as far as its first wait without an error.
    pub fn launch<Body, Results, O>(
        &self,
        [is_profiled, is_awaited]: [bool; 2],
        prepare: impl FnOnce(Recorder, Arc<Built>) -> Result<Body>,
        unpack: Unpack<O>,
    ) -> Result<Run<O>>
    where
        Body: Future<Output = Result<Results, Fault>> + Send + 'static,
        Results: Any + Send,
    {
        let Built { context, stages, .. } = &*self.built;
        let profiler = is_profiled.then(|| Profiler::new(stages, context.driver(), Instant::now()));
        let is_captured = self.stream.as_ref().is_some_and(|stream| stream.is_capturing());
        let device = &context.driver().device;
        // A profile shows what transfers cost, so a profiled run makes them.
        let lends =
            device.info.kind == DeviceKind::Cpu && device.limits.shares_host_memory && !is_profiled;
        let recorder = Recorder::new(
            context,
            if is_captured { MOST_CAPTURED_STEPS } else { FIRST_QUOTA },
            lends,
        );
        let mailbox = recorder.mailbox.clone();
        let started = prepare(recorder, self.built.clone()).and_then(|body| {
            let body = async {
                body.await.map(|results| Box::new(results) as Output).map_err(|fault| fault.0)
            };
            match Program::new(mailbox, body).resume() {
                (_, Progress::Failed(error)) => Err(error),
                (batch, progress) => {
                    let launch = Launch {
                        profiler,
                        is_awaited,
                        ..Launch::new(stages.clone(), batch, progress)
                    };
                    stream::start(context.engine(), self.stream.as_deref(), launch)
                }
            }
        });
        Ok(Run::new(started.map_err(|error| error.in_graph(&stages.graph))?, unpack))
    }
}
