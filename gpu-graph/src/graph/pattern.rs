//! Finds the segments whose passes can go as a [`Repeat`](crate::execution::Repeat).

use std::collections::BTreeMap;

use gpu_graph_core::dag::Kind;
use gpu_graph_core::opencl_c::{Data, Form};

use super::{Definition, Expression, Instruction, Operand, Segment, Work};
use crate::Result;
use crate::execution::{Argument, Call, Period, Stage, Use};
use crate::kernel::Kernel;

/// Enough for a rotation of three buffers beside a swap of two.
const LONGEST_PERIOD: usize = 6;

/// Kernels and swaps that run one after another, from pass to pass too.
#[derive(Debug)]
pub struct Pattern {
    /// The stage that stands for its repeats.
    pub stage: usize,
    pub kernels: usize,
    pub period: Period,
    /// Where each expression goes that may change. Sizes, conditions and samplers may not.
    pub arguments: BTreeMap<Expression, Vec<Place>>,
}

/// An argument that a kernel takes by value.
#[derive(Debug)]
pub struct Place {
    /// The kernel's place in the plan.
    pub step: usize,
    /// Counted from the kernel's first value.
    pub offset: usize,
    pub data: Data,
}

impl Pattern {
    /// `stages` ends with those of the segment, and gains one if there is a pattern.
    pub fn find(
        definition: &Definition,
        segment: &Segment,
        stages: &mut Vec<Stage>,
        duplicate: impl Fn(&Kernel) -> Result<Kernel>,
    ) -> Result<Option<Self>> {
        let own = &stages[stages.len() - segment.steps.len()..];
        let kernels = || own.iter().filter(|stage| stage.call.is_some());
        if !has_only_kernels_and_swaps(definition, segment) || !is_serial(own) {
            return Ok(None);
        }
        let (Some(passes), Some(last)) = (period(own), kernels().next_back()) else {
            return Ok(None);
        };
        let own_call = |stage: &Stage| {
            let Some(Call { kernel, arguments }) = &stage.call else { return Ok(None) };
            let kernel = duplicate(kernel).map_err(|error| error.in_stage(&stage.label))?;
            Ok(Some(Call { kernel: kernel.into(), arguments: arguments.clone() }))
        };
        let pattern = Self {
            stage: stages.len(),
            kernels: kernels().count(),
            period: (0..passes)
                .map(|_| own.iter().map(own_call).collect())
                .collect::<Result<_>>()?,
            arguments: arguments(definition, segment, own),
        };
        // A cancellation or a late fault must name a stage that the user knows.
        stages.push(Stage::new(&last.label, Kind::Kernel, all_uses(own)));
        Ok(Some(pattern))
    }
}

fn has_only_kernels_and_swaps(definition: &Definition, segment: &Segment) -> bool {
    let mut instructions = definition.instructions[segment.instructions.clone()].iter();
    instructions.all(|instruction| match *instruction {
        Instruction::Require(_) => true,
        Instruction::Declare(..) => false,
        Instruction::Stage(node) => {
            matches!(definition.nodes[node].work, Work::Kernel { .. } | Work::Swap)
        }
    })
}

/// After how many passes the swaps have put every buffer back.
fn period(stages: &[Stage]) -> Option<usize> {
    let mut holders: Vec<_> = all_uses(stages).into_keys().collect();
    (1..=LONGEST_PERIOD).find(|_| {
        for swap in stages.iter().filter(|stage| stage.call.is_none()) {
            let (a, b) = (swap.uses[0].buffer, swap.uses[1].buffer);
            for holder in holders.iter_mut().filter(|holder| [a, b].contains(holder)) {
                *holder = if *holder == a { b } else { a };
            }
        }
        holders.is_sorted()
    })
}

/// Whether one op on one lane can stand for many passes. If some stage were independent of the
/// others, it would lose its overlap with them, and be held or fail with them.
fn is_serial(stages: &[Stage]) -> bool {
    let is_kernel = |stage: &&Stage| stage.call.is_some();
    // A buffer that only swaps use need not hold the kernels up.
    if all_uses(stages.iter().filter(is_kernel)).len() < all_uses(stages).len() {
        return false;
    }
    // The last kernel, and the swaps that depend on it.
    let mut behind: Vec<&Stage> = Vec::new();
    // The second round links the first kernel to the last.
    for stage in stages.iter().chain(stages) {
        let follows = behind.iter().any(|earlier| conflict(earlier, stage));
        match (is_kernel(&stage), follows) {
            (true, false) if !behind.is_empty() => return false,
            (true, _) => behind = vec![stage],
            (false, true) => behind.push(stage),
            (false, false) => {}
        }
    }
    true
}

fn conflict(a: &Stage, b: &Stage) -> bool {
    let clash = |a: &Use, b: &Use| a.buffer == b.buffer && (a.writes || b.writes);
    a.uses.iter().any(|a| b.uses.iter().any(|b| clash(a, b)))
}

/// Each buffer, and whether any stage writes it.
fn all_uses<'a>(stages: impl IntoIterator<Item = &'a Stage>) -> BTreeMap<usize, bool> {
    let mut all = BTreeMap::new();
    for usage in stages.into_iter().flat_map(|stage| &stage.uses) {
        *all.entry(usage.buffer).or_default() |= usage.writes;
    }
    all
}

fn arguments(
    definition: &Definition,
    segment: &Segment,
    stages: &[Stage],
) -> BTreeMap<Expression, Vec<Place>> {
    let (mut places, mut fixed_ones) = (BTreeMap::<_, Vec<_>>::new(), Vec::new());
    for (step, (&(node, ..), stage)) in segment.steps.iter().zip(stages).enumerate() {
        let (&Work::Kernel { global, local, arguments: operands, .. }, Some(call)) =
            (&definition.nodes[node].work, &stage.call)
        else {
            continue;
        };
        fixed_ones.extend(global.iter().chain(local));
        let targets = call.arguments.iter().zip(&call.kernel.parameters);
        for (operand, (argument, parameter)) in operands.iter().zip(targets) {
            match (operand, argument) {
                (&Operand::Value(value), Argument::Value(at)) if parameter.form == Form::Value => {
                    let place = Place { step, offset: at.bytes.start, data: parameter.data };
                    places.entry(value).or_default().push(place);
                }
                (Operand::Value(fixed) | Operand::Local(_, fixed), _) => fixed_ones.push(fixed),
                _ => {}
            }
        }
    }
    fixed_ones.into_iter().for_each(|fixed| _ = places.remove(fixed));
    places
}
