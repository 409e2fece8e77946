//! A job's turn on its stream.

use gpu_graph_core::hazards::Access;

use super::{Flight, Verdict};
use crate::compile::Compiled;
use crate::points::Points;
use crate::schedule::StreamTurn;
use crate::schedule::claims::{Buffers, Claim};
use crate::schedule::ready::JobId;
use crate::schedule::resources::Resources;
use crate::sync::lock;
use crate::{Error, ErrorKind};

#[derive(Debug)]
pub struct Turn {
    /// Until the turn has ended. A job on no stream has none.
    stream: Option<(Claim, StreamTurn)>,
    has_begun: bool,
    starts_after: Points,
}

impl Turn {
    pub fn new(stream: Option<StreamTurn>, job: JobId, buffers: &mut Buffers) -> Self {
        let stream = stream.map(|turn| (buffers.claim(turn.token, Access::Write, job), turn));
        Self { has_begun: stream.is_none(), stream, starts_after: Points::default() }
    }

    #[inline]
    pub fn has_begun(&self) -> bool {
        self.has_begun
    }

    /// The end of the stream's earlier work.
    #[inline]
    pub fn starts_after(&self) -> &Points {
        &self.starts_after
    }

    pub fn claim(&self) -> Option<&Claim> {
        self.stream.as_ref().map(|(claim, _)| claim)
    }

    #[inline]
    pub fn begin(
        &mut self,
        job: JobId,
        compiled: &Compiled,
        verdict: &mut Verdict,
        shared: &mut Resources,
    ) {
        let Some((claim, turn)) = self.stream.as_ref().filter(|_| !self.has_begun) else { return };
        let token = &mut shared.buffers[claim.buffer()];
        if !token.allows(claim, Access::Write) {
            return;
        }
        self.has_begun = true;
        token.add_waits(Access::Write, &mut self.starts_after);
        shared.lanes.watch(&self.starts_after, job);
        if let Some(unreported) = &turn.synchronizes {
            let mut unreported = lock(unreported);
            *unreported = unreported.take().or(token.poison.take());
            unreported.iter().for_each(|error| verdict.fail(error.clone(), compiled, None));
        } else if let Some(cause) = &token.poison {
            let effect = "the stream skips all work until it is synchronised, because of a failure";
            verdict.fail(cause.spreads_to(ErrorKind::Poisoned, effect), compiled, None);
            verdict.stop();
        }
    }

    /// Lets the next job of the stream go, once all of this one has been sent.
    #[inline]
    pub fn end(&mut self, flights: &[Flight], error: Option<&Error>, shared: &mut Resources) {
        let Some((mut claim, turn)) = self.stream.take_if(|_| self.has_begun) else { return };
        let (token, mut end) = (&mut shared.buffers[claim.buffer()], self.starts_after.clone());
        flights.iter().for_each(|flight| end.merge(&flight.points));
        token.commands.record(Access::Write, &end);
        if turn.synchronizes.is_none() && token.poison.is_none() {
            token.poison = error.map(Error::without_source);
        }
        shared.buffers.end_writes(&mut claim, |job| shared.ready.push(job));
        shared.buffers.release(claim, |job| shared.ready.push(job));
    }
}
