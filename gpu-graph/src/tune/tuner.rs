//! What is known about one kernel's launches, and how each goes to the device.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use gpu_graph_core::wrapping::{Part, Sight};

use super::class::{Class, Means, Way};
use super::crew::MOST_ITEMS;
use super::resident::{self, Residence, Tenant};
use super::saved::Saved;
use super::shapes::{self, SizeClass};
use super::special::Specials;
use super::subject::Subject;
use crate::device::{BoundLaunch, Destination, Event, Kernel, Refusal, Sender, WorkSize};
use crate::sync::lock;

/// Launches of yet other sizes share one class that is never tuned.
const MOST_CLASSES: usize = 96;
/// A leader's groups must be one grid, which has this many along each axis.
const MOST_LEADING_GROUPS: usize = 65_535;

#[derive(Debug)]
pub struct Tuner {
    pub(super) subject: Arc<Subject>,
    /// Missing if no launch can go on a tape.
    pub(super) residence: Option<Arc<Residence>>,
    may_lead: bool,
    /// Whether the last launch could have been a step. The launch before this kernel's goes by that.
    pub(super) was_fit_for_a_tape: AtomicBool,
    state: Mutex<TunerState>,
}

#[derive(Debug)]
pub(super) struct TunerState {
    pub classes: Vec<Class>,
    /// The place of the last launch's class.
    current: usize,
    specials: Specials,
    saved: Saved,
    /// Whether the last launch could have led a tape.
    pub could_lead: bool,
    /// For each [`Part`]: unset until a launch could take it; then missing if the residence has no room.
    pub members: [Option<Option<Arc<Tenant>>>; 2],
}

impl Tuner {
    /// It reads the disk.
    pub(super) fn new(subject: Subject, residence: impl FnOnce() -> Arc<Residence>) -> Self {
        let (classes, current, specials, could_lead, members) = Default::default();
        let state = TunerState {
            classes,
            current,
            specials,
            saved: Saved::load(&subject),
            could_lead,
            members,
        };
        let residence = resident::obstacle(&subject).is_none().then(residence);
        Self {
            may_lead: subject.may_lead(),
            subject: Arc::new(subject),
            residence,
            was_fit_for_a_tape: false.into(),
            state: state.into(),
        }
    }

    #[inline]
    pub fn of(kernel: &Kernel) -> Option<&Self> {
        kernel.tuner.as_ref()?.downcast_ref()
    }

    #[inline]
    pub(super) fn state(&self) -> MutexGuard<'_, TunerState> {
        lock(&self.state)
    }

    /// Notes a launch, makes its class the current one, and says how it could go on a tape.
    #[inline]
    pub(super) fn note(&self, state: &mut TunerState, launch: &BoundLaunch) -> Option<Part> {
        let (subject, size) = (&self.subject, SizeClass::of(launch.size));
        if state.classes.get(state.current).is_none_or(|class| class.size() != size) {
            state.turn_to(size, subject, launch);
        }
        let TunerState { classes, current, specials, saved, could_lead, .. } = state;
        let class = &mut classes[*current];
        class.advance(launch, Means { subject, specials });
        if class.take_news() {
            saved.note(class, subject);
        }
        let is_measuring = class.is_measuring(subject);
        let may_reside =
            self.residence.is_some() && class.is_brief() && launch.size.starts_at_zero();
        let is_step = may_reside && !class.tenancy.has_ended() && self.suits_one_group(launch.size);
        self.was_fit_for_a_tape.store(is_step, Relaxed);
        *could_lead = may_reside && self.may_lead && !is_step && !class.leadership.has_ended();
        let part = is_step.then_some(Part::Step).or(could_lead.then_some(Part::Leader));
        part.filter(|_| !is_measuring)
    }

    /// The whole groups with which a launch of this class leads a tape, where one has at most `widest`.
    pub(super) fn leading_range(
        &self,
        class: &Class,
        size: &WorkSize,
        widest: usize,
    ) -> Option<WorkSize> {
        let group = match class.first().group {
            Some(group) if group.iter().product::<usize>() <= widest => group,
            Some(_) => [widest, 1, 1],
            None => *size.group()?,
        };
        let range = shapes::cover(size, group, 1, u32::MAX.into())?;
        let groups = range.global.iter().product::<usize>() / group.iter().product::<usize>();
        // Only a guard can skip padding.
        let is_sound = self.subject.is_blind() || range.has_global_of(size);
        (is_sound && groups <= MOST_LEADING_GROUPS).then_some(range)
    }

    #[inline]
    pub(super) fn suits_one_group(&self, size: &WorkSize) -> bool {
        let conduct = &self.subject.kernel.outline.conduct;
        let is_small = size.global.iter().fold(1, |all: usize, &items| all.saturating_mul(items))
            <= MOST_ITEMS;
        is_small
            && match conduct.sight {
                Sight::Blind => true,
                Sight::Shape => size.group().is_some(),
                // A helper is told its place in the resident group, which has one dimension.
                Sight::Cooperation => {
                    size.global == size.local
                        && (size.dimensions == 1 || !conduct.helpers_ask_place)
                }
            }
    }

    /// Sends a launch just as the last one went, if it may.
    #[inline(always)]
    pub(super) fn send_by_habit(
        &self,
        state: &mut TunerState,
        launch: &BoundLaunch,
        to: Destination,
        sender: &mut Sender,
    ) -> Option<Result<Option<Event>, Refusal>> {
        let class = state.classes.get_mut(state.current)?;
        let (kernel, form) = class.by_habit(launch, &self.subject)?;
        let sent = form.send(kernel, launch, (to, false), sender);
        Some(sent.or_else(|refusal| {
            self.draw_back(class, (class.best(), false), refusal)?;
            self.send_plainly(class, launch, to, sender)
        }))
    }

    /// Sends a launch by itself. Unless it is timed, the way is its class's best.
    #[inline]
    pub(super) fn send(
        &self,
        class: &mut Class,
        (way, is_timed): (Way, bool),
        launch: &BoundLaunch,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let Some((kernel, form)) = class.form(way, launch.size, &self.subject) else {
            return self.send_plainly(class, launch, to, sender);
        };
        match form.send(kernel, launch, (to, is_timed), sender) {
            Ok(event) => {
                if is_timed {
                    event.iter().for_each(|event| class.watch(event.clone(), launch.size));
                } else if !self.was_fit_for_a_tape.load(Relaxed) {
                    class.form_habit(launch.size, form);
                }
                Ok(event)
            }
            Err(refusal) => {
                self.draw_back(class, (way, is_timed), refusal)?;
                self.send_plainly(class, launch, to, sender)
            }
        }
    }

    /// The device has refused that way. This passes the refusal on if there is no other to try.
    #[cold]
    fn draw_back(
        &self,
        class: &mut Class,
        (way, is_timed): (Way, bool),
        refusal: Refusal,
    ) -> Result<(), Refusal> {
        if way == class.first() {
            return class.narrow_first_way(&self.subject).then_some(()).ok_or(refusal);
        }
        // A trial that gets no time cannot win.
        if !is_timed {
            class.give_up();
        }
        Ok(())
    }

    /// For a launch that cannot go the way that its class says.
    #[cold]
    fn send_plainly(
        &self,
        class: &Class,
        launch: &BoundLaunch,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let mut ways = [class.first(), Way { entry: None, group: None }].into_iter();
        let found = ways.find_map(|way| class.form(way, launch.size, &self.subject));
        let (kernel, form) = found.expect("any launch can go with its own sizes");
        form.send(kernel, launch, (to, false), sender)
    }
}

impl TunerState {
    #[inline]
    pub fn current(&mut self) -> (usize, &mut Class) {
        (self.current, &mut self.classes[self.current])
    }

    #[inline(never)]
    fn turn_to(&mut self, size: SizeClass, subject: &Arc<Subject>, launch: &BoundLaunch) {
        self.current =
            self.classes.iter().position(|class| class.size() == size).unwrap_or_else(|| {
                let mut class = Class::new(size, subject, launch);
                if self.classes.len() >= MOST_CLASSES {
                    self.classes.truncate(MOST_CLASSES);
                    class.give_up();
                } else if let Some((way, integers)) = self.saved.find(size) {
                    class.recall(way, integers, Means { subject, specials: &mut self.specials });
                }
                self.classes.push(class);
                self.classes.len() - 1
            });
    }
}
