//! Deals every subject, route, detail and idiom into a few graphs.

use fastrand::Rng;

use crate::deck::{Deck, pick};
use crate::floats::{self, IDIOMS, Idiom};
use crate::graph::{Form, Graph};
use crate::integers::{self, BLIND, BOUND, DETAILS, Detail, ROUTES, Route, Subject};
use crate::kernel::Kernel;
use crate::space::{self, Range};

/// The kind of kernel at one place in a graph.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Float,
    /// Nothing keeps it out of a resident group.
    Plain,
    /// It cannot see its group.
    Blind,
    /// It needs its group, and is only one, so it may still join a resident group.
    OneGroup,
    /// It needs its groups, and has several. It may lead a resident group.
    ManyGroups,
    /// It sees groups whose size is left to the driver.
    DriversGroups,
}

pub struct Round {
    random: Rng,
    dimensions: Deck<usize>,
    ranges: Deck<Range>,
    blind: Deck<Subject>,
    bound: Deck<Subject>,
    routes_to_range: Deck<Route>,
    routes_to_group: Deck<Route>,
    details: Deck<Detail>,
    idioms: Deck<Idiom>,
}

impl Round {
    pub fn new(mut random: Rng) -> Self {
        Self {
            dimensions: Deck::new(&[1, 2, 3], &mut random),
            ranges: Deck::new(&[Range::Exact, Range::RoundedUp, Range::RoundedDown], &mut random),
            blind: Deck::new(BLIND, &mut random),
            bound: Deck::new(BOUND, &mut random),
            routes_to_range: Deck::new(ROUTES, &mut random),
            routes_to_group: Deck::new(ROUTES, &mut random),
            details: Deck::new(DETAILS, &mut random),
            idioms: Deck::new(IDIOMS, &mut random),
            random,
        }
    }

    /// Each family's name, and its graphs. There are enough roles to use up every deck.
    pub fn families(mut self) -> [(&'static str, Vec<Graph>); 8] {
        use Form::{Chain, Loop};
        use Role::{Blind, DriversGroups, Float, ManyGroups, OneGroup, Plain};
        let mut family =
            |form, graphs: &[&[Role]]| graphs.iter().map(|roles| self.graph(form, roles)).collect();
        [
            ("INTEGER_KERNELS", family(Chain, &[&[Blind], &[DriversGroups]])),
            (
                "INTEGER_CHAINS",
                family(Chain, &[&[Blind, Blind, OneGroup, OneGroup], &[ManyGroups; 3]]),
            ),
            ("INTEGER_LOOPS", family(Loop, &[&[Blind, Blind, Blind, OneGroup], &[ManyGroups; 2]])),
            ("FLOAT_KERNELS", family(Chain, &[&[Float]])),
            ("FLOAT_CHAINS", family(Chain, &[&[Float; 2]])),
            ("FLOAT_LOOPS", family(Loop, &[&[Float]])),
            ("RESIDENT_CHAINS", family(Chain, &[&[Plain, Plain, OneGroup]])),
            ("RESIDENT_LOOPS", family(Loop, &[&[Plain, Plain, OneGroup], &[ManyGroups, OneGroup]])),
        ]
    }

    fn graph(&mut self, form: Form, roles: &[Role]) -> Graph {
        let dimensions = self.dimensions.deal();
        let mut group = space::group(dimensions, &mut self.random);
        let kernels = roles.iter().enumerate().map(|(index, &role)| {
            // Neighbours mostly agree on their group, which is what lets them share one.
            if self.random.u8(..4) == 0 {
                group = space::group(dimensions, &mut self.random);
            }
            self.kernel(format!("k{index}"), role, group)
        });
        let kernels = kernels.collect();
        let element = if roles.contains(&Role::Float) { "f32" } else { "u32" };
        Graph { element, sizes: space::sizes(dimensions, &mut self.random), form, kernels }
    }

    fn kernel(&mut self, name: String, role: Role, group: &'static [usize]) -> Kernel {
        let element = if role == Role::Float { "float" } else { "uint" };
        let mut kernel = Kernel::new(name, element, group, self.random.fork());
        kernel.cover(match role {
            Role::Float | Role::Plain | Role::Blind => self.ranges.deal(),
            Role::OneGroup => Range::OneGroup,
            Role::ManyGroups => pick(&mut self.random, &[Range::RoundedUp, Range::RoundedDown]),
            Role::DriversGroups => Range::Exact,
        });
        let (subject, routes) = match role {
            Role::Float => {
                floats::write(&mut kernel, self.idioms.deal_two());
                return kernel;
            }
            Role::Plain => (Subject::Plain, &mut self.routes_to_range),
            Role::Blind => (self.blind.deal(), &mut self.routes_to_range),
            Role::OneGroup | Role::ManyGroups => (self.bound.deal(), &mut self.routes_to_group),
            Role::DriversGroups => (Subject::CountsGroups, &mut self.routes_to_group),
        };
        integers::write(&mut kernel, subject, || routes.deal(), self.details.deal_two());
        kernel
    }
}
