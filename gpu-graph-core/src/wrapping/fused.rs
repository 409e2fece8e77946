//! Lets a fused kernel be wrapped like one of the user's.

use super::{Conduct, Outline, Role, SplitParameter};
use crate::fusion::{FusedKernel, Origin};

impl Outline {
    /// That of the fused kernel `name`. `member` gives the outline of the stage at a place in the
    /// plan, and every member must have one.
    pub fn of_fused<'a>(
        kernel: &FusedKernel,
        name: &str,
        members: &[usize],
        member: impl Fn(usize) -> Option<&'a Self>,
    ) -> Option<Self> {
        // No arithmetic crosses from one member to the next, so the whole rounds as they do.
        let (mut conduct, mut rounding) = (Conduct::default(), member(*members.first()?)?.rounding);
        for &step in members {
            (conduct, rounding) =
                (conduct.and(member(step)?.conduct), rounding.and(member(step)?.rounding));
        }
        let entry = kernel.entry(name);
        conduct.helpers_ask_place |= entry.asks_elsewhere;
        conduct.helpers_ask_beyond_group |= entry.asks_elsewhere;
        let parameters = entry.parameters.iter().enumerate().map(|(position, declaration)| {
            // The zero that keeps the members apart must not become a constant.
            let Some(&Origin { step, argument }) = kernel.arguments.get(position) else {
                return Some(SplitParameter {
                    before: "gpu_graph_uint".into(),
                    after: "".into(),
                    role: Role::Value,
                });
            };
            let role = match member(step)?.parameters.get(argument)?.role {
                // Fusion has put `restrict` wherever it may be.
                Role::RestrictedBuffer => Role::Buffer,
                role => role,
            };
            let (before, after) = declaration.rsplit_once(&format!("gpu_graph_a{position}"))?;
            Some(SplitParameter {
                before: before.to_owned().into(),
                after: after.to_owned().into(),
                role,
            })
        });
        let parameters = parameters.collect::<Option<Vec<_>>>().filter(|all| !all.is_empty())?;
        // A helper that asks for the size would get that of a padded launch.
        let is_sound = !(entry.asks_elsewhere && conduct.asks_size);
        is_sound.then(|| Self { parameters: parameters.into(), conduct, rounding })
    }
}
