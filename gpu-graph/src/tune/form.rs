//! A launch as it goes to the device: in which build, and over which work-items.

use gpu_graph_core::wrapping::Entry;

use super::subject::Subject;
use crate::device::{
    BoundLaunch, Destination, Event, Kernel, Operation, Refusal, Sender, WorkSize,
};

#[derive(Clone, Copy, Debug)]
pub struct Form {
    /// Of the class's special build; `None` for the kernel that `new` has built.
    pub entry: Option<Entry>,
    covering: WorkSize,
    /// The stage's global size, for a wrapper.
    declared: Option<[u64; 4]>,
    is_brief: bool,
}

impl Form {
    #[inline]
    pub fn new(
        entry: Option<Entry>,
        size: &WorkSize,
        covering: WorkSize,
        subject: &Subject,
        is_brief: bool,
    ) -> Self {
        let [x, y, z] = size.global.map(|items| items as u64);
        Self {
            entry,
            covering,
            declared: (entry.is_some() || subject.is_blind()).then_some([x, y, z, 0]),
            is_brief,
        }
    }

    /// `kernel` is that of its entry.
    #[inline(always)]
    pub fn send(
        &self,
        kernel: &Kernel,
        launch: &BoundLaunch,
        (to, is_timed): (Destination, bool),
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let last_argument = self.declared.as_ref().map_or(&[][..], bytemuck::bytes_of);
        let launch = BoundLaunch {
            kernel,
            size: &self.covering,
            last_argument,
            is_brief: self.is_brief,
            ..*launch
        };
        sender.send(Operation::Launch(&launch), to.position, to, is_timed)
    }
}
