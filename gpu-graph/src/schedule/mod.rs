//! Decides when compiled work goes to the device, and on which lanes.
//!
//! Every launch, transfer and stream command is a [`Job`](job::Job). Its work arrives in
//! [`Batch`]es of passes through compiled routines. A straight graph is one batch; a graph with
//! loops or read-backs has a [`Body`] that yields one batch after another.
//!
//! Only accesses to buffers order anything. Within a job, they are taken in the order of its
//! batches. Between jobs, [`claims`] give the turns. A step is *held* on the host until all that it
//! depends on has been submitted, so a driver never sees a command that it must skip. Then
//! [`dispatch`] sends it to some of the [`lanes`], with waits for the others.
//!
//! One lock guards the [`Scheduler`](scheduler::Scheduler). Whoever changes something under it
//! also submits what became ready: a launch, a trigger, a [`wait`]ing thread or the [`monitor`].
//! The user's code, wakers and destructors run after the lock is released.
//!
//! Files import downwards: from what starts and waits, through the engine, the scheduler,
//! `dispatch` and `job`, to batches and what jobs share. One knot is inherent. The engine owns jobs,
//! which hold [`Signal`]s and [`Handle`]s; and each of those holds its engine, because the user may
//! wait for it or drop it after all else is gone.

mod admission;
mod adoption;
mod batch;
mod body;
mod claims;
mod current_run;
mod deadlock;
mod dispatch;
mod effects;
mod engine;
mod executable;
mod exit;
mod export;
mod handle;
mod host_code;
mod job;
mod lanes;
mod launch;
mod lookout;
mod monitor;
mod monitor_link;
mod open;
mod pace;
mod pause;
mod pool;
mod ready;
mod resources;
mod scheduler;
mod signal;
mod staging;
mod start;
mod timers;
mod wait;
mod workers;

pub use crate::index::JobBufferId;
pub use batch::{Batch, Claimed, Declaration, End, Extra, Passes};
pub use body::{Body, IntoOutput, Mailbox, Progress, Until};
pub use claims::BufferId;
pub use engine::Engine;
pub use executable::Executable;
pub use handle::Handle;
pub use host_code::{HostArguments, HostCode, HostWork};
pub use launch::{Launch, StreamTurn, Unreported};
pub use signal::{Output, Signal, Subscription};
