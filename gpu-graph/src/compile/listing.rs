//! Prints what the passes have made of a graph.

use std::fmt;

use gpu_graph_core::hazards::Access;

use super::{Compiled, Routine, Slot, StepId, StepKind};

/// A line for each slot that is shared, for each outermost step, and for each command of a list.
impl fmt::Display for Compiled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (id, routine) in self.routines.iter_enumerated() {
            writeln!(f, "segment {}", id.index())?;
            for (slot, owners) in routine.slots.iter_enumerated() {
                if owners.len() > 1 {
                    writeln!(f, "  shared {}", name(routine, slot))?;
                }
            }
            routine.outermost().try_for_each(|step| self.write_step(f, routine, step))?;
        }
        Ok(())
    }
}

impl Compiled {
    fn write_step(&self, f: &mut fmt::Formatter<'_>, routine: &Routine, id: StepId) -> fmt::Result {
        let label = |step: StepId| &self.labels[routine.steps[step].label].name;
        let StepKind::List(list) = &routine.steps[id].task else {
            return writeln!(f, "  on the host: {}", label(id));
        };
        writeln!(f, "  list")?;
        let launches: Vec<_> = routine.launches(id).collect();
        for ((command_id, command), &step) in
            list.commands.commands.iter_enumerated().zip(&launches)
        {
            write!(f, "    {}: {}", command.branch.index(), label(step))?;
            for other in &command.waits {
                write!(f, ", after {}", label(launches[other.index()]))?;
            }
            for entry in list.entries.iter().filter(|entry| entry.command == command_id) {
                let verb = if entry.access == Access::Write { "write" } else { "read" };
                write!(f, ", waits to {verb} {}", name(routine, entry.slot))?;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}

fn name(routine: &Routine, slot: Slot) -> String {
    let owners =
        routine.slots[slot].iter().map(|&owner| routine.source.buffers[owner].name.as_str());
    owners.collect::<Vec<_>>().join("/")
}
