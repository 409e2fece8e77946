//! Builds fused kernels, and offers them to the stages that they stand in for.
//!
//! The stages keep their own kernels. The scheduler takes the offer at each launch where it can.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use gpu_graph_core::fusion::{FusedKernel, Group, Origin, Step};

use crate::execution::{Argument, Call, Fusion, Stage, ValueAt};
use crate::kernel::{Kernel, ProgramText};
use crate::{Context, Result};

#[derive(Debug)]
struct Offer {
    /// Where the group's plan starts among the stages.
    plan: usize,
    members: Vec<usize>,
    kernel: FusedKernel,
}

#[derive(Debug, Default)]
pub struct Fuser {
    offers: Vec<Offer>,
}

impl Fuser {
    pub fn add(&mut self, context: &Context, plan: usize, steps: &[Step], groups: &[Group]) {
        let groups = groups.iter().filter(|_| context.0.fuses.load(Relaxed));
        self.offers.extend(groups.map(|group| Offer {
            plan,
            members: group.members.clone(),
            kernel: group.kernel(steps),
        }));
    }

    /// What fails to build stays unfused.
    pub fn finish(self, context: &Context, stages: &mut [Stage]) {
        let mut by_program = HashMap::<_, (Arc<ProgramText>, Vec<Offer>)>::new();
        for offer in self.offers {
            if let Some(Call { kernel, .. }) = &stages[offer.plan + offer.members[0]].call {
                let entry = by_program.entry(Arc::as_ptr(&kernel.program));
                entry.or_insert_with(|| (kernel.program.clone(), Vec::new())).1.push(offer);
            }
        }
        for (program, offers) in by_program.into_values() {
            if let Err(error) = build(context, &program, &offers, stages) {
                tracing::warn!(%error, "fused kernels did not build, so their stages run apart");
            }
        }
    }
}

fn build(
    context: &Context,
    text: &Arc<ProgramText>,
    offers: &[Offer],
    stages: &mut [Stage],
) -> Result<()> {
    // A long chain is often the same group over and over.
    let (mut names, mut appendix) = (HashMap::new(), String::new());
    let names_of_offers = offers.iter().map(|offer| {
        let next = format!("gpu_graph_fused_{}", names.len());
        let name = names.entry(offer.kernel.named("")).or_insert_with(|| {
            appendix += &offer.kernel.named(&next);
            next
        });
        name.clone()
    });
    let names_of_offers: Vec<_> = names_of_offers.collect();
    let program = text.build(context, &appendix)?;
    let kernel = |name: &str| -> Result<_> {
        let handle = program.kernel(context.driver(), name)?;
        Ok(handle.map(|handle| Arc::new(Kernel::new(context, name, handle, text.clone()))))
    };
    for (offer, name) in offers.iter().zip(names_of_offers) {
        let wide = if offer.kernel.has_wide { kernel(&format!("{name}_wide"))? } else { None };
        let fusion =
            kernel(&name)?.and_then(|kernel| offer.bind(kernel, wide, &stages[offer.plan..]));
        stages[offer.plan + offer.members[0]].fusion = fusion.map(Arc::new);
    }
    Ok(())
}

impl Offer {
    fn bind(
        &self,
        kernel: Arc<Kernel>,
        wide: Option<Arc<Kernel>>,
        stages: &[Stage],
    ) -> Option<Fusion> {
        let first = self.members[0];
        let argument = |origin: Origin| {
            let member = origin.step - first;
            Some(match stages[origin.step].call.as_ref()?.arguments.get(origin.argument)?.clone() {
                Argument::Memory { use_index, .. } => Argument::Memory { member, use_index },
                Argument::Value(at) => Argument::Value(ValueAt { member, ..at }),
                Argument::Local(_) | Argument::Items => return None,
            })
        };
        let value = |origin| match argument(origin)? {
            Argument::Value(at) => Some(at),
            _ => None,
        };
        let arguments = self.kernel.arguments.iter().map(|&origin| argument(origin));
        let arguments: Vec<_> = arguments.collect::<Option<_>>()?;
        let merged = self.kernel.merged.iter().map(|&[a, b]| Some([value(a)?, value(b)?]));
        Some(Fusion {
            members: self.members.iter().map(|step| step - first).collect(),
            wide: wide.map(|kernel| Call {
                kernel,
                arguments: [&arguments[..], &[Argument::Items]].concat(),
            }),
            call: Call { kernel, arguments },
            merged: merged.collect::<Option<_>>()?,
        })
    }
}
