//! The threads that run host stages, callbacks and the Rust code of loops.

use std::cell::OnceCell;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;
use std::{fmt, thread};

use crate::sync::lock;

/// Host stages may block, so this is well above the number of cores.
const MOST_THREADS: usize = 64;
const IDLE_LIFETIME: Duration = Duration::from_secs(5);
/// That of a main thread, since a waiting thread may run the same code.
const STACK_BYTES: usize = 8 << 20;

thread_local! {
    static EMPLOYER: OnceCell<Arc<Workers>> = const { OnceCell::new() };
}

pub type Task = Box<dyn FnOnce(Runner) + Send>;

/// The thread that runs a task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Runner {
    Worker,
    /// One that is waiting for the task's job, and comes back for more.
    Attendee,
}

#[derive(Default)]
pub struct Workers {
    state: Mutex<State>,
    has_news: Condvar,
}

#[derive(Default)]
struct State {
    queue: VecDeque<Task>,
    threads: usize,
    idle: usize,
    /// Tasks that wait for other runs, whose tasks may need a thread in turn.
    blocked: usize,
    is_closed: bool,
}

impl Workers {
    pub fn dispatch(self: &Arc<Self>, task: Task) {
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

    fn staff(self: &Arc<Self>, mut state: MutexGuard<State>) {
        if state.queue.len() <= state.idle || state.threads >= MOST_THREADS + state.blocked {
            drop(state);
            return self.has_news.notify_one();
        }
        state.threads += 1;
        drop(state);
        let workers = self.clone();
        let builder = thread::Builder::new().name("gpu-graph-host".into()).stack_size(STACK_BYTES);
        if builder
            .spawn(move || {
                EMPLOYER.with(|employer| employer.get_or_init(|| workers).serve(IDLE_LIFETIME))
            })
            .is_err()
        {
            // Late is better than never.
            self.serve(Duration::ZERO);
        }
    }

    fn serve(&self, lifetime: Duration) {
        let mut state = lock(&self.state);
        loop {
            state.idle += 1;
            let has_none = |state: &mut State| state.queue.is_empty() && !state.is_closed;
            let waited = self.has_news.wait_timeout_while(state, lifetime, has_none);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            state.idle -= 1;
            let Some(task) = state.queue.pop_front() else { break };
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
