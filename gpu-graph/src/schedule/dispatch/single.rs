//! Sends a command that is in no compiled list: a transfer of a host stage, or a piece of an upload.
//!
//! Afterwards, the lane's tail covers it.

use std::sync::LazyLock;

use index_vec::IndexSlice;

use super::list::Crossings;
use super::{Dispatcher, Resolved};
use crate::Result;
use crate::compile::Slot;
use crate::device::{Action, Binding, Cell, CommandId, CommandList, Rows, Transfer};
use crate::points::{LaneId, Points};
use crate::profile::{Activity, Iteration};
use crate::schedule::lanes::LaneSubmission;

const ONLY: Binding = Binding::from_raw_unchecked(0);
static DOWNLOAD: LazyLock<CommandList> =
    LazyLock::new(|| CommandList::of_one(Action::Download(ONLY, Cell::FIRST)));
static UPLOAD: LazyLock<CommandList> =
    LazyLock::new(|| CommandList::of_one(Action::Upload(ONLY, Cell::FIRST)));
static WAIT: LazyLock<CommandList> = LazyLock::new(|| CommandList::of_one(Action::Nothing));

impl Dispatcher<'_> {
    pub(super) fn send_download(
        &mut self,
        at: &Resolved,
        moved: (Slot, Transfer),
        lane: LaneId,
        after: &Points,
        node: Option<Iteration>,
    ) -> Result<()> {
        let timed = node.map(|node| (node, Activity::Fetch));
        self.send_one(at, &DOWNLOAD, Some(moved), lane, after, timed)
    }

    pub(super) fn send_upload(
        &mut self,
        at: &Resolved,
        moved: (Slot, Transfer),
        lane: LaneId,
        after: &Points,
        node: Option<Iteration>,
    ) -> Result<()> {
        let timed = node.map(|node| (node, Activity::Store));
        self.send_one(at, &UPLOAD, Some(moved), lane, after, timed)
    }

    pub(super) fn send_wait(&mut self, at: &Resolved, lane: LaneId, after: &Points) -> Result<()> {
        self.send_one(at, &WAIT, None, lane, after, None)
    }

    fn send_one(
        &mut self,
        at: &Resolved,
        list: &CommandList,
        moved: Option<(Slot, Transfer)>,
        lane: LaneId,
        after: &Points,
        timed: Option<(Iteration, Activity)>,
    ) -> Result<()> {
        let (mut crossings, mut timings) = (Crossings::default(), Vec::new());
        crossings.add(&self.shared.lanes, CommandId::new(0), lane, after);
        let buffer = moved.map(|(slot, _)| self.buffer(at, slot).0.id());
        let mut memory = [buffer.and_then(|id| self.shared.buffers[id].memory.as_deref())];
        let row = moved.map(|(_, transfer)| transfer).unwrap_or_default().into_row();
        let submission = LaneSubmission {
            list,
            memory: IndexSlice::from_slice_mut(&mut memory),
            rows: Rows::one(&row),
            lanes: &[lane],
            crossings: &crossings.0,
            timings: timed.is_some().then_some(&mut timings),
            may_merge: false,
        };
        // SAFETY: the recorder checked the range, and the stage, staging or the flight keeps that part
        // of the block untouched until the lane has passed.
        let sent = unsafe { self.shared.lanes.submit(submission) };
        let end = self.shared.lanes.tail(lane);
        self.flight.points.add(end);
        self.flight.last_sent = Some(at.step.label);
        if let (Some((node, part)), Some(timing), Some(profiler)) =
            (timed, timings.pop(), &mut self.job.profiler)
        {
            profiler.note_command(node, part, timing, end);
        }
        sent.map_err(|refusal| refusal.error)
    }
}
