//! The threads that run host stages, callbacks and the Rust code of loops, and help to copy slices.
//!
//! Their number is limited, so that a flood of tasks does not become one of threads. But a task may
//! wait for another that has yet to start, in a way that the library cannot see. So whenever the
//! oldest task has not changed for a while, one more thread is let in.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, thread};

use crate::sync::lock;

/// Host stages may block, so this is well above the number of cores.
const MOST_THREADS: usize = 64;
const STALL: Duration = Duration::from_millis(100);
const IDLE_LIFETIME: Duration = Duration::from_secs(5);
/// That of a main thread, since a waiting thread may run the same code.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static EMPLOYER: OnceCell<Arc<Workers>> = const { OnceCell::new() };
}

pub type HostTask = Box<dyn FnOnce(Runner) + Send>;

/// The thread that runs a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Worker,
    /// One that is waiting for the task's job, and comes back for more.
    Attendee,
}

/// Which task a thread takes next.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    Oldest,
    /// The likeliest to be what blocked tasks wait for. The thread ends once there is none.
    Newest,
}

#[derive(Default)]
pub struct Workers {
    /// Unset, tasks wait in the queue until a simulation takes them.
    has_threads: bool,
    state: Mutex<Staff>,
    has_news: Condvar,
}

#[derive(Default)]
struct Staff {
    queue: VecDeque<HostTask>,
    threads: usize,
    idle: usize,
    /// Tasks that wait for other runs, whose tasks may need a thread in turn.
    blocked: usize,
    /// How often the oldest task has been taken.
    advances: u64,
    is_supervised: bool,
    is_closed: bool,
}

impl Workers {
    pub fn new(has_threads: bool) -> Arc<Self> {
        Arc::new(Self { has_threads, ..Self::default() })
    }

    /// Takes the task that `choose` picks by its place among the given number.
    #[cfg(feature = "__mock")]
    pub fn take(&self, choose: impl FnOnce(usize) -> usize) -> Option<HostTask> {
        let queue = &mut lock(&self.state).queue;
        (!queue.is_empty()).then(|| choose(queue.len())).and_then(|place| queue.remove(place))
    }

    pub fn dispatch(self: &Arc<Self>, task: HostTask) {
        let mut state = lock(&self.state);
        state.queue.push_back(task);
        self.staff(state);
    }

    /// Runs a wait. If this thread is a worker, another may take its place meanwhile.
    pub fn stand_aside(wait: impl FnOnce()) {
        let employer = EMPLOYER.try_with(|employer| employer.get().cloned()).ok().flatten();
        employer.iter().for_each(|workers| workers.note_blocked(true));
        wait();
        employer.iter().for_each(|workers| workers.note_blocked(false));
    }

    fn note_blocked(self: &Arc<Self>, is_blocked: bool) {
        let mut state = lock(&self.state);
        state.blocked = if is_blocked { state.blocked + 1 } else { state.blocked - 1 };
        self.staff(state);
    }

    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_news.notify_all();
    }

    fn staff(self: &Arc<Self>, mut state: MutexGuard<Staff>) {
        if state.queue.len() <= state.idle || !self.has_threads {
            drop(state);
            return self.has_news.notify_one();
        }
        if state.threads < MOST_THREADS + state.blocked {
            return self.hire(state, Duty::Oldest);
        }
        let is_supervised = std::mem::replace(&mut state.is_supervised, true);
        drop(state);
        self.has_news.notify_one();
        let (workers, builder) =
            (self.clone(), thread::Builder::new().name("gpu-graph-stall".into()));
        if !is_supervised && builder.spawn(move || workers.supervise()).is_err() {
            lock(&self.state).is_supervised = false;
        }
    }

    fn hire(self: &Arc<Self>, mut state: MutexGuard<Staff>, duty: Duty) {
        state.threads += 1;
        drop(state);
        let workers = self.clone();
        let builder = thread::Builder::new().name("gpu-graph-host".into()).stack_size(STACK_BYTES);
        let serve = move || EMPLOYER.with(|employer| employer.get_or_init(|| workers).serve(duty));
        if builder.spawn(serve).is_err() {
            // Late is better than never.
            self.serve(Duty::Newest);
        }
    }

    fn supervise(self: &Arc<Self>) {
        let (mut expected, mut duty) = (None, Duty::Newest);
        loop {
            let mut state = lock(&self.state);
            if state.queue.is_empty() {
                state.is_supervised = false;
                return;
            }
            if expected.replace(state.advances) == Some(state.advances) {
                // The task that a new thread takes is no sign that the others move.
                expected = Some(state.advances + u64::from(duty == Duty::Oldest));
                self.hire(state, duty);
                // An endless loop may always have the newest task, so the duties take turns.
                duty = if duty == Duty::Newest { Duty::Oldest } else { Duty::Newest };
            } else {
                drop(state);
                duty = Duty::Newest;
            }
            thread::sleep(STALL);
        }
    }

    fn serve(&self, duty: Duty) {
        let mut state = lock(&self.state);
        loop {
            let task = match duty {
                Duty::Newest => state.queue.pop_back(),
                Duty::Oldest => {
                    state.idle += 1;
                    let has_none = |state: &mut Staff| state.queue.is_empty() && !state.is_closed;
                    let waited = self.has_news.wait_timeout_while(state, IDLE_LIFETIME, has_none);
                    state = waited.unwrap_or_else(PoisonError::into_inner).0;
                    state.idle -= 1;
                    state.queue.pop_front()
                }
            };
            let Some(task) = task else { break };
            state.advances += u64::from(duty == Duty::Oldest);
            drop(state);
            // The panic hook has reported it, and a completion callback has nobody else to tell.
            _ = catch_unwind(AssertUnwindSafe(|| task(Runner::Worker)));
            state = lock(&self.state);
        }
        state.threads -= 1;
    }
}

impl fmt::Debug for Workers {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Workers").finish_non_exhaustive()
    }
}
