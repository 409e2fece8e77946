//! What is known about one kernel's launches, and how each goes to the device.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard};

use gpu_graph_core::wrapping::Sight;

use super::class::{Class, Means, Way};
use super::resident::{self, Residence, Tenant};
use super::saved::Saved;
use super::shapes::SizeClass;
use super::special::Specials;
use super::subject::Subject;
use super::tape::MOST_ITEMS;
use crate::device::{
    BoundLaunch, Destination, Event, Kernel, Operation, Refusal, Sender, WorkSize,
};
use crate::sync::lock;

/// Launches of yet other sizes share one class that is never tuned.
const MOST_CLASSES: usize = 96;

#[derive(Debug)]
pub struct Tuner {
    pub(super) subject: Arc<Subject>,
    /// Missing if no launch can go on a tape.
    pub(super) residence: Option<Arc<Residence>>,
    /// Whether the last launch could have. The launch before this kernel's goes by that.
    pub(super) was_fit_for_a_tape: AtomicBool,
    state: Mutex<State>,
}

#[derive(Debug)]
pub(super) struct State {
    pub classes: Vec<Class>,
    /// The place of the last launch's class.
    current: usize,
    specials: Specials,
    saved: Saved,
    /// Unset until a launch could go on a tape; then missing if the residence has no room.
    pub member: Option<Option<Arc<Tenant>>>,
}

impl Tuner {
    /// It reads the disk.
    pub(super) fn new(subject: Subject, residence: impl FnOnce() -> Arc<Residence>) -> Self {
        let (classes, current, specials, member) = Default::default();
        let state = State { classes, current, specials, saved: Saved::load(&subject), member };
        let residence = resident::obstacle(&subject).is_none().then(residence);
        Self {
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
    pub(super) fn state(&self) -> MutexGuard<'_, State> {
        lock(&self.state)
    }

    /// Notes a launch, makes its class the current one, and says whether it could go on a tape.
    #[inline]
    pub(super) fn note(&self, state: &mut State, launch: &BoundLaunch) -> bool {
        let (subject, size) = (&self.subject, SizeClass::of(launch.size));
        if state.classes.get(state.current).is_none_or(|class| class.size != size) {
            state.turn_to(size, subject, launch);
        }
        let State { classes, current, specials, saved, .. } = state;
        let class = &mut classes[*current];
        class.advance(launch, Means { subject, specials });
        if std::mem::take(&mut class.has_news) {
            saved.note(class, subject);
        }
        let is_measuring = class.is_measuring(subject);
        let is_fit = self.residence.is_some()
            && class.is_brief
            && !class.tenancy.has_ended()
            && self.suits_one_group(launch.size);
        self.was_fit_for_a_tape.store(is_fit, Relaxed);
        is_fit && !is_measuring
    }

    #[inline]
    pub(super) fn suits_one_group(&self, size: &WorkSize) -> bool {
        let is_small = size.global.iter().fold(1, |all: usize, &items| all.saturating_mul(items))
            <= MOST_ITEMS;
        is_small
            && size.starts_at_zero()
            && match self.subject.kernel.outline.conduct.sight {
                Sight::Blind => true,
                Sight::Shape => size.group().is_some(),
                Sight::Cooperation => size.global == size.local,
            }
    }

    /// Sends a launch by itself, the way that its class says.
    #[inline]
    pub(super) fn send(
        &self,
        class: &mut Class,
        launch: &BoundLaunch,
        to: Destination,
        sender: &mut Sender,
    ) -> Result<Option<Event>, Refusal> {
        let (way, is_timed) = class.way();
        match self.send_so(class, way, launch, (to, is_timed), sender) {
            Some(Ok(event)) => {
                event
                    .iter()
                    .filter(|_| is_timed)
                    .for_each(|event| class.watch(event.clone(), launch.size));
                return Ok(event);
            }
            Some(Err(refusal)) if way == class.first => {
                if !class.narrow_first_way(&self.subject) {
                    return Err(refusal);
                }
            }
            // A trial that gets no time cannot win.
            Some(Err(_)) if !is_timed => class.give_up(),
            Some(Err(_)) | None => {}
        }
        let mut ways = [class.first, Way { entry: None, group: None }].into_iter();
        let sent = ways.find_map(|way| self.send_so(class, way, launch, (to, false), sender));
        sent.expect("any launch can go with its own sizes")
    }

    /// `None` if the launch cannot go that way.
    #[inline(always)]
    fn send_so(
        &self,
        class: &Class,
        way: Way,
        launch: &BoundLaunch,
        (to, is_timed): (Destination, bool),
        sender: &mut Sender,
    ) -> Option<Result<Option<Event>, Refusal>> {
        let (kernel, size) = class.launch(way, launch.size, &self.subject)?;
        let [x, y, z] = launch.size.global.map(|items| items as u64);
        let (declared, is_wrapper) = ([x, y, z, 0], way.entry.is_some() || self.subject.is_blind());
        let last_argument = if is_wrapper { bytemuck::bytes_of(&declared) } else { &[] };
        let launch = BoundLaunch { kernel, size: &size, last_argument, ..*launch };
        Some(sender.send(Operation::Launch(&launch), to.position, to, is_timed))
    }
}

impl State {
    #[inline]
    pub fn current(&mut self) -> (usize, &mut Class) {
        (self.current, &mut self.classes[self.current])
    }

    #[inline(never)]
    fn turn_to(&mut self, size: SizeClass, subject: &Arc<Subject>, launch: &BoundLaunch) {
        self.current =
            self.classes.iter().position(|class| class.size == size).unwrap_or_else(|| {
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
