//! Which of a definition's buffers are views, and which may turn out to be one and the same.
//!
//! Everything after lowering takes two buffers of a segment to be distinct. So where two may not be,
//! their stages get edges of their own, no `restrict`, no fusion, and no exchange of memory.

use std::collections::HashMap;
use std::rc::Rc;

use super::{BufferRole, Definition, Node, Operand, Pick, Segment, Work};
use crate::Result;
use crate::compile::{KnownKernel, Programs, Request, TAKES_A_VIEW};

/// What a caller knows about its arguments, by their places. A launch passes whole buffers, and
/// Rust lets it pass none twice that is written.
#[derive(Clone, Debug, Default)]
pub struct Passed {
    views: Vec<usize>,
    may_be_same: Vec<[usize; 2]>,
}

#[derive(Clone, Debug)]
pub struct Overlaps {
    definition: &'static Definition,
    passed: Passed,
    /// By node, for those whose segments have any.
    hazards: HashMap<usize, Rc<[[usize; 2]]>>,
}

/// How the stages that share one build of a kernel call it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Manner {
    /// Whether no buffer that it writes may also be another of its arguments.
    pub has_distinct_buffers: bool,
    /// The positions of the arguments that are views.
    pub views: Vec<usize>,
    /// Why it cannot be fused, as a phrase about the kernel.
    pub stands_apart: Option<&'static str>,
}

impl Manner {
    pub fn build(&self, programs: &mut Programs, request: Request) -> Result<KnownKernel> {
        let request = Request { body: self.stands_apart.map_or(request.body, Err), ..request };
        Ok(programs.kernel(request)?.with_views(&self.views, &request, programs.compiler()))
    }
}

impl Overlaps {
    pub fn new(definition: &'static Definition, passed: Passed) -> Self {
        let mut this = Self { definition, passed, hazards: HashMap::new() };
        for segment in definition.segments {
            let hazards: Rc<[_]> = this.find_hazards(segment).into();
            let nodes = segment.steps.iter().filter(|_| !hazards.is_empty());
            this.hazards.extend(nodes.map(|&(node, _)| (node, hazards.clone())));
        }
        this
    }

    /// Whether it may be less than a whole buffer.
    pub fn is_view(&self, buffer: usize) -> bool {
        let is_passed = |place| self.passed.views.contains(&place);
        self.pick(buffer).is_some_and(|pick| pick.is_view) || self.places(buffer).any(is_passed)
    }

    pub fn may_be_same(&self, a: usize, b: usize) -> bool {
        let names = |ours, theirs| {
            self.pick(ours)
                .is_some_and(|pick| pick.among.contains(&theirs) || pick.may_be.contains(&theirs))
        };
        let is_passed_so = |&[x, y]: &[usize; 2]| {
            self.places(a).any(|place| place == x) && self.places(b).any(|place| place == y)
        };
        a == b || names(a, b) || names(b, a) || self.passed.may_be_same.iter().any(is_passed_so)
    }

    /// The pairs of different names in a node's segment that may be one buffer, which it writes.
    pub fn hazards_around(&self, node: usize) -> &[[usize; 2]] {
        self.hazards.get(&node).map_or(&[], |pairs| pairs)
    }

    fn find_hazards(&self, segment: &Segment) -> Vec<[usize; 2]> {
        let uses = segment.steps.iter().flat_map(|&(node, _)| self.definition.nodes[node].uses);
        let is_doubtful = |&&(buffer, _): &&(usize, bool)| {
            self.pick(buffer).is_some() || !self.passed.may_be_same.is_empty()
        };
        let (mut pairs, mut uses) = (Vec::new(), Vec::from_iter(uses));
        uses.sort_unstable();
        uses.dedup();
        let uses = uses.into_iter();
        for &(a, writes_a) in uses.clone().filter(is_doubtful) {
            let others = uses.clone().filter(|&&(b, writes_b)| {
                a != b && (writes_a || writes_b) && self.may_be_same(a, b)
            });
            pairs.extend(others.map(|&(b, _)| [a.min(b), a.max(b)]));
        }
        pairs.sort_unstable();
        pairs.dedup();
        pairs
    }

    /// For a node that calls a kernel.
    pub fn manner(&self, node: usize) -> Manner {
        let (hazards, node) = (self.hazards_around(node), &self.definition.nodes[node]);
        let Work::Kernel { arguments, origin, .. } = node.work else {
            unreachable!("only a kernel is built")
        };
        let buffers =
            arguments.iter().enumerate().filter_map(|(position, operand)| match operand {
                Operand::Buffer { bounds, .. } => Some((position, *bounds != [None; 2])),
                _ => None,
            });
        let uses = &node.uses[..buffers.clone().count()];
        let views = buffers
            .zip(uses)
            .filter(|&((_, has_range), &(buffer, _))| has_range || self.is_view(buffer));
        let views: Vec<_> = views.map(|((position, _), _)| position).collect();
        let mut written = uses.iter().filter(|&&(_, writes)| writes).map(|&(buffer, _)| buffer);
        let count =
            |buffer| uses.iter().filter(|&&(other, _)| self.may_be_same(buffer, other)).count();
        let has_distinct_buffers = written.clone().all(|buffer| count(buffer) == 1);
        let stands_apart = match () {
            () if !views.is_empty() => Some(TAKES_A_VIEW),
            () if !origin.is_empty() => Some("has ids that need not start at zero"),
            () => written
                .any(|buffer| hazards.as_flattened().contains(&buffer))
                .then_some("writes a buffer that may also go by another name"),
        };
        Manner { has_distinct_buffers, views, stands_apart }
    }

    /// For a subgraph's call with these buffers.
    pub fn passing(&self, node: &Node, arguments: &[Option<usize>]) -> Passed {
        let all = arguments.iter().enumerate().filter_map(|(place, &it)| Some((place, it?)));
        let is_written = |buffer| node.uses.contains(&(buffer, true));
        let mut passed = Passed::default();
        for (place, ours) in all.clone() {
            passed.views.extend(self.is_view(ours).then_some(place));
            let others = all.clone().filter(|&(other, theirs)| {
                other != place
                    && (is_written(ours) || is_written(theirs))
                    && self.may_be_same(ours, theirs)
            });
            passed.may_be_same.extend(others.map(|(other, _)| [place, other]));
        }
        passed
    }

    fn pick(&self, buffer: usize) -> Option<&'static Pick> {
        self.definition.buffers[buffer].pick()
    }

    /// Those of the graph's arguments that it may be, or be in.
    fn places(&self, buffer: usize) -> impl Iterator<Item = usize> {
        let among = self.pick(buffer).map_or(&[][..], |pick| pick.among);
        among.iter().copied().chain([buffer]).filter_map(|it| self.definition.buffers[it].place())
    }
}

impl super::BufferRow {
    pub(super) fn pick(&self) -> Option<&'static Pick> {
        if let BufferRole::Pick(pick) = self.role { Some(pick) } else { None }
    }

    /// Its place among the arguments of a call.
    pub(super) fn place(&self) -> Option<usize> {
        match self.role {
            BufferRole::Parameter(place) | BufferRole::Result(place) => Some(place),
            BufferRole::Group(place) => place,
            BufferRole::Scratch | BufferRole::Token | BufferRole::Pick(_) => None,
        }
    }
}
