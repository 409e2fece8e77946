//! Makes a job of a launch.

use std::sync::Arc;

use super::job::Start;
use super::signal::EndedBy;
use super::{Engine, Launch, Signal, current_run, exit};
use crate::profile::{self, Granularity, Profiler};

impl Engine {
    pub fn start(self: &Arc<Self>, mut launch: Launch) -> Arc<Signal> {
        // Such a wait may be refused, and then nobody would take the job's tasks.
        launch.is_awaited = launch.is_awaited && !current_run::is_inside_a_run();
        let compiled = &launch.executable.compiled;
        if launch.profiler.is_none() && profile::is_tracing() {
            launch.profiler = Some(Profiler::new(compiled, Granularity::Stage));
        }
        let (run, unwaited) = self.count_run();
        tracing::debug!(graph = compiled.name, run, "run started");
        if launch.batch.claims.iter().any(|claimed| claimed.handle.has_recorded_writes()) {
            tracing::warn!(
                run,
                "a buffer that an open capture writes is used outside that capture; this happens \
                 now, before the recorded work, and a replay does not repeat it"
            );
        }
        exit::guard_this_thread();
        let Launch { executable, mut batch, progress, stream, profiler, is_awaited } = launch;
        // In the batch, they would keep buffers that the user drops from the pool.
        let claims = std::mem::take(&mut batch.claims);
        let signal = Signal::new(self, EndedBy::Job(executable, run));
        let start = Start { claims: &claims, batch, progress, stream, profiler, is_awaited };
        self.with(|scheduler| scheduler.start(signal.clone(), start, unwaited));
        signal
    }
}
