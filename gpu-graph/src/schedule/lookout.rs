//! Notices that the [monitor](super::monitor) is stuck, so that another can take its place.
//!
//! After a poll the monitor runs the user's wakers, destructors and subscribers. Any of them may
//! block until a run ends, which only a monitor would see. The lookout's thread runs none of them.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use crate::sync::lock;

/// A round that lasts this long, or at most twice this, is stuck.
const PATIENCE: Duration = Duration::from_millis(20);

/// One poll of the monitor's, with all that follows from it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Round(u64);

#[derive(Debug, Default)]
pub struct Lookout {
    state: Mutex<Sighting>,
    has_news: Condvar,
}

#[derive(Debug, Default)]
struct Sighting {
    rounds: u64,
    open_round: Option<Round>,
    /// Whether the lookout waits to be told of the next round.
    is_resting: bool,
    is_closed: bool,
}

impl Lookout {
    pub fn begin_round(&self) -> Round {
        let mut state = lock(&self.state);
        state.rounds += 1;
        if std::mem::take(&mut state.is_resting) {
            self.has_news.notify_one();
        }
        let round = Round(state.rounds);
        *state.open_round.insert(round)
    }

    /// Of a stuck monitor and its successor, the first to call this gets `true`, and goes on.
    pub fn end_round(&self, round: Round) -> bool {
        lock(&self.state).open_round.take_if(|open| *open == round).is_some()
    }

    pub fn close(&self) {
        lock(&self.state).is_closed = true;
        self.has_news.notify_one();
    }

    /// Blocks until a round is stuck. `None` means that the context has gone.
    pub fn next_stuck_round(&self) -> Option<Round> {
        let mut state = lock(&self.state);
        while !state.is_closed {
            let rounds = state.rounds;
            let waited = self.has_news.wait_timeout_while(state, PATIENCE, |it| !it.is_closed);
            state = waited.unwrap_or_else(PoisonError::into_inner).0;
            match state.open_round {
                _ if state.rounds != rounds => {}
                Some(round) => return Some(round),
                None => state = self.rest(state),
            }
        }
        None
    }

    /// An idle context wakes no thread.
    fn rest<'a>(&self, mut state: MutexGuard<'a, Sighting>) -> MutexGuard<'a, Sighting> {
        state.is_resting = true;
        let waited = self.has_news.wait_while(state, |it| it.is_resting && !it.is_closed);
        waited.unwrap_or_else(PoisonError::into_inner)
    }
}
