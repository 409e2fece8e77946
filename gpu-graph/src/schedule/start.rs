//! Makes a job of a launch.

use std::sync::Arc;

use super::job::Start;
use super::scheduler::Scheduler;
use super::signal::EndedBy;
use super::{Engine, Launch, Signal, current_run, exit};
use crate::memory::Slices;
use crate::profile::{self, Granularity, Profiler};

impl Engine {
    pub fn start(self: &Arc<Self>, mut launch: Launch) -> Arc<Signal> {
        let is_inside_a_run = current_run::is_inside_a_run();
        // A thread or a stream has one launch under way, and a run may be waiting for its own.
        let skips_the_line = launch.is_awaited || launch.stream.is_some() || is_inside_a_run;
        // Such a wait may be refused, and then nobody would take the job's tasks.
        launch.is_awaited &= !is_inside_a_run;
        let compiled = &launch.executable.compiled;
        if launch.profiler.is_none() && profile::is_tracing() {
            launch.profiler = Some(Profiler::new(compiled, Granularity::Stage));
        }
        // A profile shows a slice's upload as one command, after its copy.
        if launch.profiler.is_some() {
            self.copy(&mut launch.slices);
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
        let Launch { executable, mut batch, progress, mut slices, stream, profiler, is_awaited } =
            launch;
        // In the batch, they would keep buffers that the user drops from the pool.
        let claims = std::mem::take(&mut batch.claims);
        let start = Start {
            claims: &claims,
            batch,
            progress,
            stream,
            profiler,
            is_awaited,
            skips_the_line,
        };
        let begin = |scheduler: &mut Scheduler| {
            let signal = |id| Signal::new(self, EndedBy::Job { id, executable, run });
            scheduler.start(signal, start, unwaited)
        };
        if slices.is_empty() {
            return self.with(begin);
        }
        // The job waits for this thread, which therefore must not run code that might wait for it.
        let signal = self.with_effects_left(begin);
        self.copy_with(&mut slices, || self.with_effects_left(|scheduler| scheduler.wake(&signal)));
        self.with(|scheduler| scheduler.wake(&signal));
        signal
    }

    /// Copies a launch's slices before it starts, for when their upload is not to overlap that.
    #[inline]
    pub fn copy(&self, slices: &mut Slices) {
        if !slices.is_empty() {
            self.copy_with(slices, || {});
        }
    }

    fn copy_with(&self, slices: &mut Slices, on_piece: impl FnMut()) {
        slices.copy(|help| self.workers.dispatch(Box::new(|_| help())), on_piece);
    }
}
