//! One command on a queue that no scheduler knows, for the library's own questions to a device.

use index_vec::IndexSlice;

use super::{
    Action, BoundLaunch, CommandList, Destination, Device, Event, Memory, Next, Operation,
    Optimizer, Queue, Refusal, Rows, Sender, Submission, Word,
};
use crate::{Result, Stats};

struct AsWritten;

impl<'m> Optimizer<'m> for AsWritten {
    fn launch(
        &mut self,
        launch: &BoundLaunch<'_, 'm>,
        _: Next,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        sender.send(Operation::Launch(launch), to.position, to, false)
    }

    fn release(&mut self, _: &Queue, _: &mut Sender) -> Result<(), Refusal> {
        Ok(())
    }
}

impl dyn Device {
    /// `memory` is the action's only binding, if it has one.
    ///
    /// # Safety
    /// As for [`Device::submit`].
    pub unsafe fn submit_one(
        &self,
        action: Action,
        row: &[Word],
        memory: Option<&Memory>,
        queue: &Queue,
    ) -> Result<()> {
        let mut table = [memory];
        let submission = Submission {
            list: &CommandList::of_one(action),
            memory: IndexSlice::from_slice_mut(&mut table),
            rows: Rows::one(row),
            queues: &[queue],
            waits: &[],
            stats: &mut Stats::default(),
            timings: None,
            optimizer: &mut AsWritten,
        };
        // SAFETY: the caller's promise.
        unsafe { self.submit(submission) }.map_err(|refusal| refusal.error)
    }
}
