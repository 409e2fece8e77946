//! Takes the launches of one submission to their tuners, and gathers the brief ones on a tape.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};

use super::tape::Tape;
use super::tuner::{State, Tuner};
use crate::device::{
    BoundLaunch, Destination, Event, Next, Optimizer, Position, Queue, Refusal, Sender,
};

pub struct Relay<'m> {
    /// Unset for a profile of stages.
    may_merge: bool,
    /// Whether the submission's queues can time a launch, and whether a tuner has asked for that.
    may_time: bool,
    wants_times: bool,
    /// Whether a launch has met a search that is under way, or could have gone on a tape.
    is_searching: bool,
    open: Option<Box<Open<'m>>>,
}

struct Open<'m> {
    tape: Tape<'m>,
    /// The tuners that want to know how long it takes, each with the place of a class.
    watchers: Vec<(Arc<dyn Any + Send + Sync>, usize)>,
}

impl<'m> Relay<'m> {
    #[inline]
    pub fn new(may_merge: bool, may_time: bool) -> Self {
        Self { may_merge, may_time, wants_times: false, is_searching: false, open: None }
    }

    #[inline]
    pub fn wants_times(&self) -> bool {
        self.wants_times
    }

    /// Adds a launch that is fit for it to the open tape, if that is its program's and has room.
    #[inline]
    fn append(
        &mut self,
        tuner: &Tuner,
        state: &mut State,
        launch: &BoundLaunch<'_, 'm>,
        position: Position,
    ) -> bool {
        let (Some(open), Some(residence), Some(Some(member))) =
            (&mut self.open, &tuner.residence, &state.member)
        else {
            return false;
        };
        if !Arc::ptr_eq(residence, &open.tape.residence)
            || !open.tape.push(member, launch, position)
        {
            return false;
        }
        let (subject, (place, class)) = (&tuner.subject, state.current());
        class.tenancy.has_begun = true;
        // With no loop and one item for each work-item, it cannot be slow.
        let may_be_slow = subject.kernel.outline.conduct.has_loops || class.size.most_items() > 256;
        if may_be_slow && !subject.is_exhaustive && class.tenancy.note_step(subject) {
            self.wants_times = true;
            let watcher = launch.kernel.tuner.clone().filter(|_| self.may_time);
            open.watchers.extend(watcher.map(|tuner| (tuner, place)));
        }
        true
    }

    /// Opens a tape, if the launch is one of several that could go on it and the kernel is built.
    fn open(&mut self, tuner: &Tuner, state: &mut State, launch: &BoundLaunch, next: Next) {
        let Some(residence) = &tuner.residence else { return };
        let member = state.member.get_or_insert_with(|| residence.enrol(&tuner.subject, launch));
        let is_followed = next().and_then(Tuner::of).is_some_and(|next| {
            next.was_fit_for_a_tape.load(Relaxed)
                && next.residence.as_ref().is_some_and(|theirs| Arc::ptr_eq(theirs, residence))
        });
        let Some(member) = member.as_ref().filter(|_| is_followed) else { return };
        self.is_searching = true;
        if let Some(built) = residence.kernel_for(member, tuner.subject.is_exhaustive) {
            let tape = Tape::new(residence.clone(), built);
            self.open = Some(Box::new(Open { tape, watchers: Vec::new() }));
        }
    }

    /// Has the tuner note a launch, and sends it or puts it on a tape.
    #[inline(never)]
    fn consider<'t>(
        &mut self,
        tuner: &'t Tuner,
        mut state: MutexGuard<'t, State>,
        launch: &BoundLaunch<'_, 'm>,
        next: Next,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let is_fit =
            tuner.note(&mut state, launch) && self.may_merge && to.waits.is_empty() && !to.signals;
        if is_fit && self.append(tuner, &mut state, launch, to.position) {
            return Ok(None);
        }
        if self.open.is_some() {
            // The tape's watchers may include this tuner.
            drop(state);
            self.release(to.queue, sender)?;
            state = tuner.state();
        }
        if is_fit {
            self.open(tuner, &mut state, launch, next);
            if self.append(tuner, &mut state, launch, to.position) {
                return Ok(None);
            }
            self.open = None;
        }
        let (_, class) = state.current();
        self.wants_times |= class.wants_times();
        self.is_searching |= !class.is_at_rest() || tuner.subject.is_exhaustive;
        let way = if self.may_time { class.way() } else { (class.best, false) };
        tuner.send(class, way, launch, to, sender)
    }
}

impl<'m> Optimizer<'m> for Relay<'m> {
    fn launch(
        &mut self,
        launch: &BoundLaunch<'_, 'm>,
        next: Next,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let tuner = Tuner::of(launch.kernel).expect("only this module gives a kernel a tuner");
        let mut state = tuner.state();
        if self.open.is_none()
            && let Some(sent) = tuner.send_by_habit(&mut state, launch, to, sender)
        {
            return sent;
        }
        self.consider(tuner, state, launch, next, to, sender)
    }

    #[inline]
    fn release(&mut self, queue: &Queue, sender: &mut Sender) -> Result<(), Refusal> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        let event = open.tape.send(queue, !open.watchers.is_empty(), sender)?;
        for (tuner, place) in open
            .watchers
            .iter()
            .filter_map(|(any, place)| Some((any.downcast_ref::<Tuner>()?, *place)))
        {
            if let (Some(class), Some(event)) = (tuner.state().classes.get_mut(place), &event) {
                class.tenancy.watch(event.clone(), open.tape.steps);
            }
        }
        Ok(())
    }

    fn has_settled(&self) -> bool {
        !self.is_searching
    }
}
