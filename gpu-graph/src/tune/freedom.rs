//! Decides what timing may choose.
//!
//! Timing differs from run to run, and results must not. So it may only choose among builds that
//! are proved to round alike. Any other kernel keeps to the one build that `new` has made.

use gpu_graph_core::wrapping::{Outline, Sight};

use crate::device::{Contraction, Device, DeviceKind, Kernel};

/// What is allowed, or a phrase about the kernel that says why not.
type Leave = Result<(), &'static str>;

#[derive(Clone, Copy, Debug)]
pub struct Freedom {
    pub shape: Leave,
    /// To run another build of it.
    pub code: Leave,
    pub constants: Leave,
    /// To have one work-item do the work of several.
    pub turns: Leave,
}

fn unless(is_so: bool, reason: &'static str) -> Leave {
    if is_so { Err(reason) } else { Ok(()) }
}

impl Freedom {
    /// Whether a launch has any other way to go.
    pub fn has_any(&self) -> bool {
        self.shape.or(self.code).is_ok()
    }

    pub fn of(
        Outline { conduct, rounding, .. }: &Outline,
        first: &Kernel,
        device: &dyn Device,
    ) -> Self {
        let is_cpu = device.info().kind == DeviceKind::Cpu;
        let contraction = device.limits().contraction;
        let contracts = rounding.contracts && contraction != Contraction::WithinExpressions;
        let is_rewritten = rounding.multiplies && contraction == Contraction::Rewriting;
        // A CPU's driver compiles a kernel for its group. A wrapper does not repeat a required size.
        let knows_its_group = match is_cpu {
            true => conduct.sight != Sight::Blind,
            false => first.required_group.is_some() && conduct.asks_group_size,
        };
        let code = unless(
            rounding.is_relaxed,
            "has relaxed floating-point rules, so two builds may round differently",
        )
        .and(unless(
            contracts,
            "adds a product from another expression, which two builds may round differently",
        ))
        .and(unless(
            rounding.forwards,
            "computes with a constant that it has stored, which two builds may round differently",
        ))
        .and(unless(
            rounding.folds && knows_its_group,
            "may make floats of its group's size, which two builds may round differently",
        ))
        .and(unless(
            is_rewritten,
            "multiplies floats, which this driver may round differently in each build",
        ))
        .and(unless(
            is_cpu && rounding.approximates,
            "calls a function such as `sin`, which two builds for a CPU may round differently",
        ));
        // A CPU's driver compiles a kernel anew for each shape, or runs a part of a group unvectorised.
        let shape = unless(conduct.sight != Sight::Blind, "can see its work-group")
            .and(if is_cpu { code } else { Ok(()) });
        let constants = code.and(unless(
            rounding.folds,
            "makes floats of them, which a compiler could then round differently",
        ));
        let turns = code
            .and(unless(conduct.helpers_ask_place, "asks for its position in another function"))
            .and(unless(
                !conduct.may_take_turns(),
                "has atomics or `volatile` and a loop, so one work-item may wait for another",
            ));
        Self { shape, code, constants, turns }
    }
}
