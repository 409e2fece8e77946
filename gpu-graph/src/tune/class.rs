//! The search for the fastest way to run one kernel at one class of sizes.
//!
//! Two launches tell whether it is long enough to tune. About ten try group shapes, and about as
//! many then try special builds in the best shape. Launches that come while results or a build are
//! outstanding go the best way that is known.

use std::mem;
use std::sync::Arc;
use std::time::Duration;

use gpu_graph_core::wrapping::{Entry, Specialisation};

use super::form::Form;
use super::race::Race;
use super::shapes::{self, GroupShape, SizeClass};
use super::special::{Special, Specials, SteadyIntegers};
use super::subject::Subject;
use super::tenancy::Tenancy;
use crate::device::{BoundLaunch, Event, Kernel, WorkSize};

/// Without loops, so few items are not worth an event to find out that they are brief.
const FEW_ITEMS: usize = 8192;
/// Trying a shape makes some drivers for CPUs compile, so a kernel must first have run this long, or
/// 128 times.
const WORTH_TUNING_ON_A_CPU: Duration = Duration::from_millis(40);

/// One way to run a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Way {
    /// Of the class's special build; `None` for the kernel that `new` has built.
    pub entry: Option<Entry>,
    /// `None` keeps the sizes of the stage.
    pub group: Option<GroupShape>,
}

#[derive(Debug)]
enum Phase {
    Measuring(Race<Way>),
    /// For this many launches. Then it measures again if it is brief, and else tries shapes.
    Resting(u32),
    Shapes(Race<Way>),
    /// With the ways that the final race starts with, or the one that an earlier run has found.
    Building {
        ways: Vec<Way>,
        is_recalled: bool,
    },
    Final(Race<Way>),
    Settled,
}

#[derive(Debug)]
pub struct Class {
    /// As a step of tapes, and as their leader. The search never looks at these.
    pub tenancy: Tenancy,
    pub leadership: Tenancy,
    size: SizeClass,
    first: Way,
    best: Way,
    is_brief: bool,
    time: Duration,
    special: Option<Arc<Special>>,
    has_news: bool,
    integers: SteadyIntegers,
    phase: Phase,
    /// The size and the form of its last launch, if the next of that size may simply go so too.
    habit: Option<(WorkSize, Form)>,
}

/// What a class needs from its tuner.
pub struct Means<'a> {
    pub subject: &'a Arc<Subject>,
    pub specials: &'a mut Specials,
}

impl Class {
    pub fn new(size: SizeClass, subject: &Subject, launch: &BoundLaunch) -> Self {
        let has_loops = subject.kernel.outline.conduct.has_loops;
        let group = subject.is_blind().then(|| size.first_group(subject));
        let (first, integers) = (Way { entry: None, group }, SteadyIntegers::of(subject, launch));
        let is_brief = subject.is_exhaustive || (!has_loops && size.most_items() <= FEW_ITEMS);
        let is_free = subject.freedom.has_any();
        let phase = if group.or(size.own_group()).is_none() {
            // The driver might choose another group for another build, and the kernel would see that.
            Phase::Settled
        } else if is_free && subject.is_exhaustive {
            Phase::Resting(0)
        } else if !is_brief && (is_free || subject.may_come_early()) {
            Phase::Measuring(Race::new([first], 2))
        } else {
            Phase::Settled
        };
        let (best, (time, special, tenancy, leadership, has_news, habit)) =
            (first, Default::default());
        Self {
            size,
            first,
            best,
            is_brief,
            time,
            special,
            tenancy,
            leadership,
            has_news,
            integers,
            phase,
            habit,
        }
    }

    /// Takes over what an earlier run has found, as far as it still holds.
    pub fn recall(&mut self, way: Way, integers: &[(usize, u64)], means: Means) {
        let subject = means.subject;
        let group = way.group.filter(|&group| {
            subject.freedom.shape.is_ok() && shapes::fits(group, subject.largest_group(), subject)
        });
        if !matches!(self.phase, Phase::Measuring(_)) {
            return;
        }
        self.best = Way { entry: None, group: group.or(self.first.group) };
        match way.entry.filter(|_| subject.freedom.code.is_ok()) {
            None => self.phase = Phase::Settled,
            Some(_)
                if self.integers.include(integers)
                    && way.group.is_none_or(|_| way.group == self.best.group) =>
            {
                self.integers.values = integers.to_vec();
                self.build(vec![way], true, means);
            }
            Some(_) => self.phase = Phase::Resting(4),
        }
    }

    #[inline]
    pub fn size(&self) -> SizeClass {
        self.size
    }

    /// How the first launch went. Any launch can go so.
    #[inline]
    pub fn first(&self) -> Way {
        self.first
    }

    #[inline]
    pub fn best(&self) -> Way {
        self.best
    }

    /// Whether the launch costs more than the kernel.
    #[inline]
    pub fn is_brief(&self) -> bool {
        self.is_brief
    }

    /// What it was last measured at; zero if never.
    pub fn time(&self) -> Duration {
        self.time
    }

    /// What its special build takes for granted, if it has one.
    pub fn specialisation(&self) -> Option<&Specialisation> {
        self.special.as_ref().map(|special| &special.known)
    }

    /// True once after it has settled, for whoever saves the result.
    #[inline]
    pub fn take_news(&mut self) -> bool {
        mem::take(&mut self.has_news)
    }

    pub fn is_tuning(&self) -> bool {
        !self.is_brief && !matches!(self.phase, Phase::Settled)
    }

    pub fn is_trying_its_special_build(&self) -> bool {
        matches!(self.phase, Phase::Final(_)) && self.special.is_some()
    }

    #[inline]
    pub fn is_at_rest(&self) -> bool {
        matches!((&self.phase, self.is_brief), (Phase::Settled, _) | (Phase::Resting(_), true))
    }

    /// Whether its launch must go by itself, to be timed.
    #[inline]
    pub fn is_measuring(&mut self, subject: &Subject) -> bool {
        if let Phase::Resting(launches) = &mut self.phase
            && self.is_brief
            && !subject.is_exhaustive
        {
            *launches = launches.saturating_sub(1);
            if *launches == 0 {
                self.phase = Phase::Measuring(Race::new([self.first], 2));
            }
        }
        matches!(&self.phase, Phase::Measuring(race) if race.has_turns_left())
    }

    /// Notes a launch, and takes in what has become known since the last.
    #[inline]
    pub fn advance(&mut self, launch: &BoundLaunch, means: Means) {
        self.habit = None;
        if self.has_constants() || !matches!(self.phase, Phase::Settled) {
            self.advance_search(launch, means);
        }
    }

    #[inline]
    fn has_constants(&self) -> bool {
        self.best.entry.is_some_and(|entry| entry != Entry::Plain)
    }

    /// For a launch that has gone by itself, the best way.
    #[inline]
    pub fn form_habit(&mut self, size: &WorkSize, form: Form) {
        self.habit = Some((*size, form));
    }

    /// Notes a launch and gives it the form of the last, if the search has nothing to learn from it.
    /// That is nearly every launch of a loop, where the host sets the pace.
    #[inline(always)]
    pub fn by_habit<'a>(
        &'a mut self,
        launch: &BoundLaunch,
        subject: &'a Subject,
    ) -> Option<(&'a Kernel, &'a Form)> {
        let (size, form) = self.habit.as_ref()?;
        if size.dimensions != launch.size.dimensions || !size.has_items_of(launch.size) {
            return None;
        }
        match &mut self.phase {
            Phase::Settled => {}
            Phase::Resting(launches @ 2..) if self.is_brief => *launches -= 1,
            _ => return None,
        }
        let is_right = !self.has_constants() || self.integers.hold_in(launch);
        Some((self.kernel(form.entry, subject).filter(|_| is_right)?, form))
    }

    #[inline]
    pub fn wants_times(&self) -> bool {
        match &self.phase {
            Phase::Measuring(race) | Phase::Shapes(race) | Phase::Final(race) => {
                race.has_turns_left()
            }
            _ => false,
        }
    }

    /// The way for this launch, and whether it is to be timed.
    #[inline]
    pub fn way(&mut self) -> (Way, bool) {
        match &mut self.phase {
            Phase::Measuring(race) | Phase::Shapes(race) | Phase::Final(race) => {
                race.next().map_or((self.best, false), |way| (way, true))
            }
            _ => (self.best, false),
        }
    }

    pub fn watch(&mut self, event: Event, size: &WorkSize) {
        if let Phase::Measuring(race) | Phase::Shapes(race) | Phase::Final(race) = &mut self.phase {
            race.watch(event, size.global.iter().map(|&items| items as f64).product());
        }
    }

    /// The device has refused its best way.
    pub fn give_up(&mut self) {
        (self.best, self.special, self.phase) = (self.first, None, Phase::Settled);
        self.habit = None;
    }

    /// The device has refused the first way. A wrapper may need more registers than its kernel, so
    /// if the stage has asked for a large group, this takes a usual one, and says so.
    pub fn narrow_first_way(&mut self, subject: &Subject) -> bool {
        let is_large = self.first.group.is_some_and(|group| group.iter().product::<usize>() > 256);
        let may_narrow = is_large && self.first.group == self.size.own_group();
        if may_narrow {
            let size = SizeClass { local: [0; 3], ..self.size };
            self.first.group = Some(size.first_group(subject));
            self.give_up();
        }
        may_narrow
    }

    /// What runs a launch of `size` that way, if it can go so.
    #[inline(always)]
    pub fn form<'a>(
        &'a self,
        way: Way,
        size: &WorkSize,
        subject: &'a Subject,
    ) -> Option<(&'a Kernel, Form)> {
        let covering = match way.group {
            Some(group) => {
                let items = way.entry.map_or(1, Entry::items);
                shapes::cover(size, group, items, subject.most_items)?
            }
            None => *size,
        };
        let entry = match way.entry {
            Some(Entry::Exact) if !covering.has_global_of(size) => Some(Entry::Guarded(1)),
            Some(Entry::Plain) if way.group.is_some() => return None,
            // With no guard, an awkward size leaves the driver no good group.
            Some(Entry::Plain) if size.group().is_none() && !size.global[0].is_multiple_of(64) => {
                return None;
            }
            entry => entry,
        };
        let kernel = self.kernel(entry, subject)?;
        (entry.is_none() || covering.local.iter().product::<usize>() <= kernel.max_group_size)
            .then(|| (kernel, Form::new(entry, size, covering, subject, self.is_brief)))
    }

    #[inline(always)]
    fn kernel<'a>(&'a self, entry: Option<Entry>, subject: &'a Subject) -> Option<&'a Kernel> {
        let Some(entry) = entry else { return Some(&subject.first) };
        let mut kernels = self.special.as_ref()?.kernels()?.iter();
        kernels.find(|(other, _)| *other == entry).map(|(_, kernel)| &**kernel)
    }

    #[inline(never)]
    fn advance_search(&mut self, launch: &BoundLaunch, means: Means) {
        let subject = means.subject;
        if self.integers.note_changes(launch)
            && self
                .special
                .as_ref()
                .is_some_and(|special| !self.integers.include(&special.known.integers))
        {
            self.best = Way { entry: None, group: self.best.group.or(self.first.group) };
            return self.build(vec![self.best], false, means);
        }
        let laps = if subject.is_exhaustive { 1 } else { 2 };
        match &mut self.phase {
            Phase::Measuring(race) => {
                if race.is_over(subject.device()) {
                    let time = race.ranking().first().map(|&(_, time)| time);
                    self.judge(time, subject);
                }
            }
            Phase::Resting(_) if self.is_brief && !subject.is_exhaustive => {}
            Phase::Resting(launches @ 1..) => *launches -= 1,
            Phase::Resting(0) => self.race_shapes(means),
            Phase::Shapes(race) => {
                if race.is_over(subject.device()) {
                    let ranking = race.ranking().into_iter().map(|(way, _)| way);
                    let finalists: Vec<_> = ranking.take(2).collect();
                    self.best = finalists.first().copied().unwrap_or(self.best);
                    self.build(finalists, false, means);
                }
            }
            Phase::Building { ways, is_recalled } => {
                if self.special.as_ref().is_none_or(|special| special.kernels().is_some()) {
                    let (ways, is_recalled) = (mem::take(ways), *is_recalled);
                    match ways[..] {
                        [way] if is_recalled => (self.best, self.phase) = (way, Phase::Settled),
                        _ => {
                            self.phase =
                                Phase::Final(Race::new(self.with_specials(ways, subject), laps))
                        }
                    }
                }
            }
            Phase::Final(race) => {
                if race.is_over(subject.device()) {
                    self.best = race.ranking().first().map_or(self.best, |&(way, _)| way);
                    self.special.take_if(|_| self.best.entry.is_none());
                    self.has_news = !subject.is_exhaustive;
                    self.phase =
                        if subject.is_exhaustive { Phase::Resting(1) } else { Phase::Settled };
                }
            }
            Phase::Settled => {}
        }
    }

    /// With no time, the device does not tell, and there is nothing to go by.
    fn judge(&mut self, time: Option<Duration>, subject: &Subject) {
        // It is timed again and again, and noise must not end that it is brief.
        let limit = subject.brief_time().mul_f32(if self.is_brief { 1.5 } else { 1.0 });
        (self.is_brief, self.time) =
            (time.is_some_and(|time| time < limit), time.unwrap_or_default());
        self.phase = match time {
            Some(_) if self.is_brief && subject.kernel.outline.conduct.has_loops => {
                Phase::Resting(subject.launches_between_checks())
            }
            _ if !subject.freedom.has_any() => Phase::Settled,
            Some(time) if !self.is_brief && subject.is_on_cpu() => {
                Phase::Resting((WORTH_TUNING_ON_A_CPU.div_duration_f64(time) as u32).min(128))
            }
            Some(_) if !self.is_brief => Phase::Resting(0),
            _ => Phase::Settled,
        };
    }

    fn race_shapes(&mut self, means: Means) {
        let subject = means.subject;
        match self.first.group.filter(|_| subject.freedom.shape.is_ok()) {
            None => self.build(vec![self.first], false, means),
            Some(first) => {
                let groups = self.size.groups(first, subject);
                let ways = groups.into_iter().map(|group| Way { entry: None, group: Some(group) });
                // A CPU's times are noisier, and launches with other integers may be other stages'.
                let is_uneven = subject.is_on_cpu() || self.integers.have_changed;
                let laps = if is_uneven && !subject.is_exhaustive { 2 } else { 1 };
                self.phase = Phase::Shapes(Race::new(ways, laps));
            }
        }
    }

    fn build(&mut self, ways: Vec<Way>, is_recalled: bool, Means { subject, specials }: Means) {
        let known = Specialisation {
            dimensions: self.size.dimensions.into(),
            integers: subject
                .freedom
                .constants
                .map_or(Vec::new(), |()| self.integers.values.clone()),
        };
        self.special = subject.freedom.code.is_ok().then(|| specials.request(subject, known));
        if !is_recalled && self.best.entry.is_some() {
            self.best = Way { entry: None, group: self.best.group.or(self.first.group) };
        }
        self.phase = Phase::Building { ways, is_recalled };
    }

    /// Adds the special build's kernels, in the best shape.
    fn with_specials(&self, mut ways: Vec<Way>, subject: &Subject) -> Vec<Way> {
        let kernels =
            self.special.as_ref().and_then(|special| special.kernels()).unwrap_or_default();
        let units = subject.device().info().compute_units as usize;
        let is_worth_a_try = |entry: &Entry| match *entry {
            // Each copy of the body may have arrays of its own.
            Entry::Guarded(2..) if subject.is_on_cpu() && subject.largest_group() < 1024 => false,
            _ if subject.is_exhaustive => true,
            // The exact one gives way to it where it must.
            Entry::Guarded(1) => false,
            Entry::Guarded(items) => self.size.most_items() / usize::from(items) >= 1024 * units,
            Entry::Plain | Entry::Exact => true,
        };
        let entries = kernels.iter().map(|&(entry, _)| entry).filter(is_worth_a_try);
        ways.extend(entries.map(|entry| Way {
            entry: Some(entry),
            group: self.best.group.filter(|_| entry != Entry::Plain),
        }));
        ways
    }
}
