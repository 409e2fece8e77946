//! Sends more passes through a plan, which differ from the last only in their kernels' values.
//!
//! Together they are one op, which uses every buffer of the plan. So they are ordered, held and
//! booked once, and all that happens between two kernels is what a loop written by hand does.

use std::ops::Range;
use std::sync::Arc;

use smallvec::SmallVec;

use super::commands::Route;
use super::points::Points;
use super::submission::{Outcome, Submission};
use super::{Action, Argument, Call};
use crate::driver::{Command, WorkSize};
use crate::kernel::Kernel;
use crate::{Error, Result};

/// Repeats the kernels and swaps that stand right before it.
#[derive(Clone, Debug)]
pub struct Repeat {
    pub ops: Range<usize>,
    pub passes: usize,
    /// The values of each pass follow those of the one before, and take this much room.
    pub row_bytes: usize,
    /// Where the ops' own pass has the values that are not the same in all.
    pub changes: Vec<usize>,
    pub period: Period,
}

/// The passes after which the swaps have put every buffer back, each with the calls of its ops.
/// Every call has a kernel object of its own, so its buffers need setting only once.
pub type Period = Arc<[Vec<Option<Call>>]>;

/// A kernel that has its arguments, but for those that change.
struct Bound<'a> {
    op: usize,
    kernel: &'a Kernel,
    size: WorkSize,
    /// The position of each, and where the op's own pass has it among the batch's values.
    changing: SmallVec<[(usize, Range<usize>); 2]>,
}

impl Repeat {
    fn changing_arguments(
        &self,
        call: &Call,
        first_value: usize,
    ) -> impl Iterator<Item = (usize, Range<usize>)> {
        let values = call.arguments.iter().enumerate().filter_map(move |(position, argument)| {
            let Argument::Value(at) = argument else { return None };
            Some((position, first_value + at.bytes.start..first_value + at.bytes.end))
        });
        values.filter(|(_, bytes)| self.changes.contains(&bytes.start))
    }
}

impl Submission<'_> {
    pub fn repeat(&mut self, index: usize, repeat: &Repeat, after: Points) -> Result<Outcome> {
        let uses = (0..self.stage(index).uses.len()).map(|use_index| (0, use_index));
        let Some(mut route) = self.route(index, after, uses)? else { return Ok(Outcome::Held) };
        let sent =
            self.bind(repeat).and_then(|period| self.send_passes(repeat, &period, &mut route));
        self.batch.tracking.points.merge(&route.after);
        self.batch.tracking.points.add(self.shared.lanes.tail(route.lane));
        sent?;
        for _ in 0..repeat.passes % repeat.period.len() {
            for op in repeat.ops.clone() {
                if matches!(self.batch.ops[op].action, Action::Swap) {
                    self.swap(op);
                }
            }
        }
        Ok(Outcome::Submitted(route.after))
    }

    /// Goes through a whole period, and so leaves the buffers as they were.
    fn bind<'r>(&mut self, repeat: &'r Repeat) -> Result<Vec<Vec<Bound<'r>>>> {
        let mut period = Vec::new();
        for calls in repeat.period.iter() {
            let mut pass = Vec::new();
            for (op, call) in repeat.ops.clone().zip(calls) {
                let (&Action::Kernel { size, first_value }, Some(call)) =
                    (&self.batch.ops[op].action, call)
                else {
                    self.swap(op);
                    continue;
                };
                self.set_arguments(op, call)
                    .map_err(|error| error.in_stage(&self.stage(op).label))?;
                let changing = repeat.changing_arguments(call, first_value).collect();
                pass.push(Bound { op, kernel: &call.kernel, size, changing });
            }
            period.push(pass);
        }
        Ok(period)
    }

    fn send_passes(
        &mut self,
        repeat: &Repeat,
        period: &[Vec<Bound>],
        route: &mut Route,
    ) -> Result<()> {
        let shared = &mut *self.shared;
        for (number, pass) in (1..=repeat.passes).zip(period.iter().cycle()) {
            let values = &self.batch.values[number * repeat.row_bytes..];
            for Bound { op, kernel, size, changing } in pass {
                let kernel = kernel.handle.rw(&mut shared.kernels);
                let label = || &self.stages.all[self.batch.ops[*op].stage].label;
                let blame = |failure| Error::from(failure).in_stage(label());
                for (position, bytes) in changing {
                    // SAFETY: `new` matched the parameter with the driver's account of it, and only
                    // plain data changes within a repeat.
                    unsafe { kernel.set_value(*position, &values[bytes.clone()]) }
                        .map_err(blame)?;
                }
                shared.stats.kernels += 1;
                shared.stats.commands += 1;
                let command = Command::Kernel(kernel, size);
                // SAFETY: the arguments are set, and `unsafe kernels` vouches for the kernel.
                unsafe { shared.lanes.enqueue(route.lane, &route.after, command, false) }
                    .map_err(blame)?;
                route.after = shared.lanes.tail(route.lane).into();
            }
        }
        Ok(())
    }
}
