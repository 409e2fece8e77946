//! Takes the launches of one submission to their tuners, and gathers the brief ones on a tape.

use std::any::Any;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, MutexGuard};

use gpu_graph_core::wrapping::Part;

use super::class::Class;
use super::tape::Tape;
use super::tuner::{Tuner, TunerState};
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
    leader: Option<ClassOf>,
    /// Those that want to know how long it takes. A leader answers for its whole tape.
    watchers: Vec<ClassOf>,
}

/// A tuner, and the place of one of its classes.
#[derive(Clone)]
struct ClassOf(Arc<dyn Any + Send + Sync>, usize);

impl ClassOf {
    fn update(&self, change: impl FnOnce(&mut Class)) {
        let mut state = self.0.downcast_ref().map(Tuner::state);
        state.as_mut().and_then(|state| state.classes.get_mut(self.1)).map(change);
    }
}

/// Whether the launch after this one is likely to be a step in the same residence.
#[inline]
fn is_followed(tuner: &Tuner, next: Next) -> bool {
    next().and_then(Tuner::of).is_some_and(|next| {
        let residences = next.residence.as_ref().zip(tuner.residence.as_ref());
        next.was_fit_for_a_tape.load(Relaxed) && residences.is_some_and(|(a, b)| Arc::ptr_eq(a, b))
    })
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
        state: &mut TunerState,
        launch: &BoundLaunch<'_, 'm>,
        position: Position,
    ) -> bool {
        let (Some(open), Some(residence), Some(Some(member))) =
            (&mut self.open, &tuner.residence, &state.members[Part::Step as usize])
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
        let may_be_slow =
            subject.kernel.outline.conduct.has_loops || class.size().most_items() > 256;
        let is_checked = may_be_slow && !subject.is_exhaustive && open.leader.is_none();
        if is_checked && class.tenancy.note_step(subject, subject.launch_time()) {
            self.wants_times = true;
            let watcher = launch.kernel.tuner.clone().filter(|_| self.may_time);
            open.watchers.extend(watcher.map(|tuner| ClassOf(tuner, place)));
        }
        true
    }

    /// An empty tape, if the launch is one of several that could go on it and the kernel is built.
    fn new_tape(
        &mut self,
        tuner: &Tuner,
        state: &mut TunerState,
        launch: &BoundLaunch,
        part: Part,
        next: Next,
    ) -> Option<Tape<'m>> {
        let (residence, is_followed) = (tuner.residence.as_ref()?, is_followed(tuner, next));
        // A step may be the last on its tape, but a leader that nothing follows needs no code.
        if part == Part::Leader && !is_followed {
            return None;
        }
        let member = &mut state.members[part as usize];
        let member = member.get_or_insert_with(|| residence.enrol(&tuner.subject, launch, part));
        let member = member.as_ref().filter(|_| is_followed)?;
        self.is_searching = true;
        let built = residence.kernel_for(member, tuner.subject.is_exhaustive)?;
        Some(Tape::new(residence.clone(), built))
    }

    /// Opens an empty tape with the launch as its leader, if it fits.
    fn lead(
        &mut self,
        tuner: &Tuner,
        state: &mut TunerState,
        launch: &BoundLaunch<'_, 'm>,
        tape: Tape<'m>,
        to: Destination,
    ) -> Option<()> {
        let member = state.members[Part::Leader as usize].clone()??;
        let (subject, (place, class)) = (&tuner.subject, state.current());
        let range = tuner.leading_range(class, launch.size, tape.widest());
        let Some(tape) = range.and_then(|range| tape.led_by(&member, launch, range, to)) else {
            class.leadership.note_followers(false);
            return None;
        };
        let leader = ClassOf(launch.kernel.tuner.clone()?, place);
        class.leadership.has_begun = true;
        let wants_time =
            !subject.is_exhaustive && class.leadership.note_step(subject, class.time());
        self.wants_times |= wants_time;
        let watchers = Vec::from_iter((wants_time && self.may_time).then(|| leader.clone()));
        self.open = Some(Box::new(Open { tape, leader: Some(leader), watchers }));
        Some(())
    }

    /// Has the tuner note a launch, and sends it or puts it on a tape.
    #[inline(never)]
    fn consider<'t>(
        &mut self,
        tuner: &'t Tuner,
        mut state: MutexGuard<'t, TunerState>,
        launch: &BoundLaunch<'_, 'm>,
        next: Next,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let may_merge = self.may_merge && to.waits.is_empty() && !to.signals;
        let part = tuner.note(&mut state, launch).filter(|_| may_merge);
        if part == Some(Part::Step) && self.append(tuner, &mut state, launch, to.position) {
            return Ok(None);
        }
        if self.open.is_some() {
            // The tape's watchers may include this tuner.
            drop(state);
            self.release(to.queue, sender)?;
            state = tuner.state();
        }
        if let Some(part) = part
            && let Some(tape) = self.new_tape(tuner, &mut state, launch, part, next)
        {
            let is_taken = match part {
                Part::Leader => self.lead(tuner, &mut state, launch, tape, to).is_some(),
                Part::Step => {
                    self.open = Some(Box::new(Open { tape, leader: None, watchers: Vec::new() }));
                    self.append(tuner, &mut state, launch, to.position)
                }
            };
            if is_taken {
                return Ok(None);
            }
            self.open = None;
        }
        let (_, class) = state.current();
        self.wants_times |= class.wants_times();
        self.is_searching |= !class.is_at_rest() || tuner.subject.is_exhaustive;
        let way = if self.may_time { class.way() } else { (class.best(), false) };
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
            && !(state.could_lead && is_followed(tuner, next))
            && let Some(sent) = tuner.send_by_habit(&mut state, launch, to, sender)
        {
            return sent;
        }
        self.consider(tuner, state, launch, next, to, sender)
    }

    #[inline]
    fn release(&mut self, queue: &Queue, sender: &mut Sender) -> Result<(), Refusal> {
        let Some(mut open) = self.open.take() else { return Ok(()) };
        let Open { tape, leader, watchers } = &mut *open;
        let (event, steps) = (tape.send(queue, !watchers.is_empty(), sender)?, tape.steps);
        leader.iter().for_each(|it| it.update(|class| class.leadership.note_followers(steps > 1)));
        let Some(event) = event else { return Ok(()) };
        for watcher in watchers {
            watcher.update(|class| match leader {
                Some(_) => class.leadership.watch(event.clone(), steps),
                None => class.tenancy.watch(event.clone(), steps),
            });
        }
        Ok(())
    }

    fn has_settled(&self) -> bool {
        !self.is_searching
    }
}
