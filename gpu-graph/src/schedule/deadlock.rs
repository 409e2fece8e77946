//! Refuses a wait, inside a run's own Rust code, for something that is waiting for that run.
//!
//! It goes by whole jobs: one that waits for the run is taken to keep every claim that it still has.
//! So it may refuse a wait that would have ended.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::claims::Claim;
use super::job::Job;
use super::ready::JobId;
use super::scheduler::Scheduler;
use super::{BufferId, Signal, current_run};
use crate::{Error, ErrorKind, Result};

/// While this lives, a run's code is known to wait for a signal.
pub struct Blocked {
    run: Arc<Signal>,
    on: Arc<Signal>,
}

pub fn block_on(signal: &Arc<Signal>) -> Result<Option<Blocked>> {
    let Some(run) = current_run::get().filter(|run| Arc::ptr_eq(&run.engine, &signal.engine))
    else {
        return Ok(None);
    };
    let is_stuck = run.engine.with(|scheduler| {
        let is_stuck = run.job().is_some_and(|id| waits_for(scheduler, signal, id));
        if let Some(job) = run.job().and_then(|id| scheduler.job(id)).filter(|_| !is_stuck) {
            job.attendance().block_on(signal.clone());
        }
        is_stuck
    });
    if is_stuck {
        let message = "this wait is inside a host stage or callback, and what it waits for stands \
                       behind a run that cannot end before that does; name the buffer in \
                       `host(..)`, or wait outside the run";
        return Err(Error::new(ErrorKind::Deadlock, message));
    }
    Ok(Some(Blocked { run, on: signal.clone() }))
}

impl Drop for Blocked {
    fn drop(&mut self) {
        self.run
            .engine
            .with(|scheduler| scheduler.job(self.run.job()?)?.attendance().unblock(&self.on));
    }
}

fn waits_for(scheduler: &Scheduler, signal: &Signal, root: JobId) -> bool {
    let mut jobs: Vec<&Job> = scheduler.jobs().collect();
    jobs.sort_unstable_by_key(|job| job.id().number);
    let mut stuck = HashSet::new();
    let mut claims = HashMap::<BufferId, Vec<Claim>>::new();
    let is_stuck = |signal: &Signal, stuck: &HashSet<u64>| {
        let job = signal.job().is_some_and(|job| stuck.contains(&job.number));
        signal.outcome().is_none() && (job || signal.is_barrier())
    };
    // Claims only ever wait for earlier jobs, but blocked code may wait for a later one.
    loop {
        let before = jobs.len();
        jobs.retain(|job| {
            let is_behind = |claim: &Claim| {
                claims.get(&claim.buffer()).is_some_and(|held| held.iter().any(|h| h.blocks(claim)))
            };
            let joins = job.id() == root
                || job.claims().any(is_behind)
                || job.awaited().any(|signal| is_stuck(signal, &stuck));
            if joins {
                stuck.insert(job.id().number);
                job.claims()
                    .for_each(|&claim| claims.entry(claim.buffer()).or_default().push(claim));
            }
            !joins
        });
        if jobs.len() == before {
            return is_stuck(signal, &stuck);
        }
    }
}
