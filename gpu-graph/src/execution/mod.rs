//! The one executor.
//!
//! Every launch, transfer and stream command is a [`Job`](job::Job). A job's work arrives in
//! [`Batch`]es of [`Op`]s, each op an instance of a planned [`Stage`]. A straight graph is one
//! batch; a graph with loops is a [`Program`] that yields one batch after another, in which like
//! passes are one [`Repeat`].
//!
//! Three things order an op. Inside one pass through a plan, the plan's edges do. Between the
//! passes of a job, its [`slots`] do. Between jobs, the claims on [`buffers`] do. An op is *held*
//! on the host until all that it depends on has been submitted, so a driver never sees a command
//! that it must skip. Then it goes to one of the [`lanes`], with a wait list for the others.
//!
//! One lock guards the [`Scheduler`](scheduler::Scheduler). Whoever changes something under it
//! also submits what became ready: a launch, a trigger, a [`wait`]ing thread or the [`monitor`].
//! User code, wakers and destructors run after the lock is released.

mod batch;
mod buffers;
mod commands;
mod deadlock;
mod device_pool;
mod engine;
mod exit;
mod host;
mod job;
mod lanes;
mod monitor;
mod pace;
mod points;
mod program;
mod repeat;
mod scheduler;
mod signal;
mod slots;
mod stage;
mod streak;
mod submission;
mod wait;
mod workers;

pub use batch::{Action, Batch, Declaration, Op, OpId};
pub use buffers::BufferId;
pub use engine::Engine;
pub use host::{HostCode, HostWork, Lent};
pub use job::{Launch, StreamTurn, Unreported};
pub use points::Point;
pub use program::{Mailbox, Output, Program, Progress, Until};
pub use repeat::{Period, Repeat};
pub use signal::{Signal, Subscription};
pub use stage::{Argument, Call, Fusion, Stage, Stages, Use, ValueAt};
