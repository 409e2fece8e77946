//! Proves, from a launch's numbers, that no two work-items touch the same byte of a buffer.
//!
//! With those numbers, each access is a *region*: a base, and a stride and an extent for each id
//! and each loop. It is enough to show for each axis that the address tells the id. That is so if
//! the id has one stride in all regions, everything with a smaller stride stays within one step of
//! it, and everything with a larger stride moves by whole periods that are longer than the axis.
//! The id is then `address % period / stride`.

use super::{Atom, Footprint, Guard, MemoryAccess, Origin, Query, Sum, Term, WorkItemFunction};

/// How deep the loops that an index follows may nest.
pub(crate) const MOST_COUNTERS: usize = 4;
const AXES: usize = 3;
/// The global ids, the group ids and the counters.
const VARIABLES: usize = 2 * AXES + MOST_COUNTERS;
/// The extent of a counter whose loop has no known end. No region with it passes.
const ENDLESS: i64 = 1 << 40;
const LARGEST_SHORT_FACTOR: i64 = (1 << 23) - 1;

/// The numbers of one launch.
pub trait Numbers {
    /// None of them is zero or beyond an `int`.
    fn global_size(&self) -> [usize; AXES];
    /// `None` if the driver chooses it.
    fn local_size(&self) -> Option<[usize; AXES]>;
    /// The bits of an integer of four or eight bytes.
    fn argument(&self, origin: Origin) -> Option<u64>;
    /// The value of one of the graph's constants, if it is a whole number.
    fn constant(&self, name: &str) -> Option<u64>;
}

/// The buffers of a fused kernel in which each work-item must keep to bytes of its own.
#[derive(Clone, Debug, Default)]
pub struct Ownership {
    pub(super) buffers: Vec<Uses>,
}

/// How one buffer is used.
#[derive(Clone, Debug)]
pub(super) struct Uses {
    /// With the step of each.
    pub footprints: Vec<(usize, Footprint)>,
    /// Whether a work-item must also keep to a single element.
    pub is_register: bool,
}

impl Ownership {
    /// The steps whose arguments it may ask for, some of them several times.
    pub fn steps(&self) -> impl Iterator<Item = usize> {
        self.buffers.iter().flat_map(|uses| &uses.footprints).map(|&(step, _)| step)
    }

    /// Whether it is certain that they do in this launch.
    #[inline]
    pub fn holds(&self, numbers: &impl Numbers) -> bool {
        self.buffers.iter().all(|uses| is_owned(uses, numbers))
    }
}

fn is_owned(uses: &Uses, numbers: &dyn Numbers) -> bool {
    let regions = uses.footprints.iter().flat_map(|(step, footprint)| {
        footprint.accesses.iter().map(|access| Stage { step: *step, numbers }.region(access))
    });
    let Some(mut regions) = regions.collect::<Option<Vec<_>>>() else { return false };
    regions.retain(|region| !region.extents.contains(&0));
    let Some(origin) = regions.iter().map(|region| region.line.base).min() else { return true };
    // Within this length, offsets that have wrapped around still tell work-items apart.
    let unit = regions.iter().fold(0, |unit, region| gcd(unit, region.unit)).max(1);
    let is_short = |region: &Region| {
        let end = region.line.largest(&region.extents)?.checked_add(region.bytes)?;
        Some(end.checked_sub(origin)? <= unit.saturating_mul(1 << 31))
    };
    // The reader has seen to it that a register's regions have no base and no counter.
    let moves_with_group = |Region { line, extents, .. }: &Region| {
        (AXES..2 * AXES).any(|group| line.strides[group] != 0 && extents[group] > 1)
    };
    regions.iter().all(|region| is_short(region) == Some(true))
        && !(uses.is_register && regions.iter().any(moves_with_group))
        && (0..AXES).all(|axis| address_tells_id(&regions, origin, axis))
}

fn address_tells_id(regions: &[Region], origin: i64, axis: usize) -> bool {
    let Some(widest) = regions.iter().max_by_key(|region| region.extents[axis]) else {
        return true;
    };
    let (extent, stride) = (widest.extents[axis], widest.line.strides[axis]);
    if extent == 1 {
        return true;
    }
    let mut period = 0;
    for Region { line, extents, bytes, .. } in regions {
        if stride <= 0 || (extents[axis] > 1 && line.strides[axis] != stride) {
            return false;
        }
        let base = line.base - origin;
        let mut within_step = base % stride + bytes;
        period = gcd(period, base - base % stride);
        for other in (0..VARIABLES).filter(|&other| other != axis && extents[other] > 1) {
            match line.strides[other] {
                smaller if smaller < stride => within_step += smaller * (extents[other] - 1),
                larger => period = gcd(period, larger),
            }
        }
        if within_step > stride {
            return false;
        }
    }
    period == 0 || period / stride >= extent
}

pub(crate) fn gcd(a: i64, b: i64) -> i64 {
    if b == 0 { a } else { gcd(b, a % b) }
}

/// Each variable runs from zero to just below its extent.
type Extents = [i64; VARIABLES];

/// A sum with only its variables left.
#[derive(Default)]
struct LinearSum {
    base: i64,
    strides: [i64; VARIABLES],
}

struct Region {
    line: LinearSum,
    extents: Extents,
    bytes: i64,
    unit: i64,
}

impl LinearSum {
    /// `None` if it can fall below its base, or overflows.
    fn largest(&self, extents: &Extents) -> Option<i64> {
        self.strides.iter().zip(extents).try_fold(self.base, |total, (&stride, &extent)| {
            let reach = stride.checked_mul((extent - 1).max(0)).filter(|&reach| reach >= 0)?;
            total.checked_add(reach)
        })
    }

    fn stays_within(&self, largest: i64, extents: &Extents) -> bool {
        self.base >= 0 && self.largest(extents).is_some_and(|value| value <= largest)
    }
}

/// One member of a launch.
struct Stage<'a> {
    step: usize,
    numbers: &'a dyn Numbers,
}

impl Stage<'_> {
    fn region(&self, access: &MemoryAccess) -> Option<Region> {
        let (global, local) = (self.numbers.global_size(), self.numbers.local_size());
        let mut extents = [ENDLESS; VARIABLES];
        for axis in 0..AXES {
            extents[axis] = global[axis] as i64;
            extents[AXES + axis] = global[axis].div_ceil(local.map_or(1, |all| all[axis])) as i64;
        }
        for guard in access.guards.iter() {
            extents = self.narrowed(extents, guard).unwrap_or(extents);
        }
        for factor in access.short_factors.iter() {
            self.line(factor).filter(|line| line.stays_within(LARGEST_SHORT_FACTOR, &extents))?;
        }
        let line = self.line(&access.offset)?;
        Some(Region { line, extents, bytes: access.bytes, unit: access.unit })
    }

    /// `None` if a side of the comparison may have wrapped around, so that it proves nothing.
    fn narrowed(&self, mut extents: Extents, guard: &Guard) -> Option<Extents> {
        let (lesser, greater) = (self.line(&guard.lesser)?, self.line(&guard.greater)?);
        let is_fixed = greater.strides == [0; VARIABLES];
        if !is_fixed || !greater.stays_within(Guard::LARGEST, &extents) {
            return None;
        }
        let end = greater.base + i64::from(guard.or_equal);
        // A loop's variable must be right in the first pass, and not overflow after the last.
        let mut known = extents;
        if let Some(depth) = guard.ends_loop {
            let step = lesser.strides[2 * AXES + depth];
            (1..=i64::from(i32::MAX) - end).contains(&step).then_some(())?;
            known[2 * AXES + depth] = 1;
        }
        lesser.stays_within(Guard::LARGEST, &known).then_some(())?;
        let room = (end - lesser.base).max(0).cast_unsigned();
        for (extent, &stride) in extents.iter_mut().zip(&lesser.strides).filter(|(_, s)| **s > 0) {
            *extent = room.div_ceil(stride.cast_unsigned()).cast_signed().min(*extent);
        }
        Some(extents)
    }

    fn line(&self, sum: &Sum) -> Option<LinearSum> {
        let mut line = LinearSum::default();
        for Term(factor, atoms) in sum.0.iter() {
            let (mut value, mut variable) = (*factor, None);
            for atom in atoms.iter() {
                match place_of_variable(atom) {
                    Some(_) if variable.is_some() => return None,
                    Some(place) => variable = Some(place),
                    None => value = value.checked_mul(self.value(atom)?)?,
                }
            }
            let total = variable.map_or(&mut line.base, |place| &mut line.strides[place]);
            *total = total.checked_add(value)?;
        }
        Some(line)
    }

    /// `None` if it is unknown, or if some integer type would change it.
    fn value(&self, atom: &Atom) -> Option<i64> {
        let global = |axis: usize| self.numbers.global_size()[axis] as u64;
        let local = |axis: usize| Some(self.numbers.local_size()?[axis] as u64);
        let value = match *atom {
            Atom::Argument(argument) => self.numbers.argument(Origin { step: self.step, argument }),
            Atom::Constant(ref name) => self.numbers.constant(name),
            Atom::Query(Query(WorkItemFunction::GlobalSize, axis)) => Some(global(axis)),
            Atom::Query(Query(WorkItemFunction::LocalSize, axis)) => local(axis),
            Atom::Query(Query(WorkItemFunction::NumGroups, axis)) => {
                global(axis).checked_div(local(axis)?)
            }
            Atom::Query(_) | Atom::Counter(_) => None,
        };
        i32::try_from(value?).ok().map(i64::from)
    }
}

fn place_of_variable(atom: &Atom) -> Option<usize> {
    match *atom {
        Atom::Query(Query(WorkItemFunction::GlobalId, axis)) => Some(axis),
        Atom::Query(Query(WorkItemFunction::GroupId, axis)) => Some(AXES + axis),
        Atom::Counter(depth) => Some(2 * AXES + depth),
        _ => None,
    }
}
