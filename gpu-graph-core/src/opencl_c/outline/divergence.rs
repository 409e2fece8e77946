//! Proves that all work-items of a group come to each barrier.
//!
//! OpenCL demands that, but GPUs do not wait for work-items that have ended, and many kernels rely on
//! it. In a resident group those would live on, and release a barrier that is not theirs.
//!
//! A name *varies* if work-items of one group may see different values in it. Code is *divergent* if
//! only some of them may run it. Each causes the other, by [rules](super::causes) that are applied
//! until none is left.

use super::causes::{Cause, Consequence, Rules};
use super::conduct::is_barrier;
use crate::opencl_c::unit::Unit;

const MOST_ROUNDS: usize = 64;
/// Words that the rules may read and mark, in all rounds together.
const MOST_WORDS: usize = 1 << 27;

/// `functions` are a kernel and all that it may call. `changing` are those of its parameters whose
/// memory may change while it runs.
pub(super) fn may_skip_a_barrier(unit: &Unit, functions: &[usize], changing: &[usize]) -> bool {
    let positions = functions.iter().flat_map(|&index| unit.functions[index].body.clone());
    let barriers: Vec<_> = positions.filter(|&at| is_barrier(unit.tokens.all[at].text)).collect();
    if barriers.is_empty() {
        return false;
    }
    let Some(mut rules) = unit.tokens.aside(|| Rules::of(unit, functions, changing)) else {
        return true;
    };
    let [mut varies, mut is_divergent] = [(); 2].map(|()| vec![false; unit.tokens.all.len()]);
    let has_any = |all: &[bool], range| all.get(range).is_none_or(|it: &[bool]| it.contains(&true));
    let mut words = 0_usize;
    for _ in 0..MOST_ROUNDS {
        let before = rules.len();
        rules.retain(|(cause, effect)| {
            let applies = match cause {
                _ if words > MOST_WORDS => false,
                Cause::Always => true,
                Cause::Reads(names) => {
                    words += names.len();
                    has_any(&varies, names.clone())
                }
                Cause::Diverges(at) => is_divergent[*at],
            };
            match effect {
                _ if !applies => {}
                Consequence::VariableVaries([first, ..]) if varies[*first] => {}
                Consequence::VariableVaries(uses) => uses.iter().for_each(|&at| varies[at] = true),
                Consequence::WordVaries(at) => varies[*at] = true,
                Consequence::Diverges(code) => {
                    words += code.len();
                    let end = code.end.min(is_divergent.len());
                    is_divergent[code.start.min(end)..end].fill(true);
                }
            }
            !applies
        });
        if rules.len() == before {
            return words > MOST_WORDS || barriers.iter().any(|&at| is_divergent[at]);
        }
    }
    true
}
