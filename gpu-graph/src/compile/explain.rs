//! Says, for each stage of a compiled graph, what runs now and why not something faster.

use std::collections::HashMap;
use std::fmt::Write;

use gpu_graph_core::fusion::ITEMS_PER_WIDE_ITEM;

use super::fuse::LEAST_WIDE_SIZE;
use super::{Compiled, KnownKernel, LabelId, Routine, StageKind, StepKind, explain_fusion};
use crate::device::Action;
use crate::tune::Tuner;

impl Compiled {
    pub fn explain(&self) -> String {
        let (mut stages, mut described) = (Vec::new(), HashMap::new());
        self.routines.iter().for_each(|routine| stages.extend(self.notes_on(routine)));
        stages.sort_by_key(|&(label, ..)| label);
        let mut text = String::new();
        for (label, kernel, mut notes) in stages {
            let name = &self.labels[label].name;
            let heading = match kernel {
                None => notes.remove(0),
                Some(kernel) => {
                    let mut lines = kernel.explain();
                    let first = *described.entry(std::ptr::from_ref(kernel)).or_insert(name);
                    let heading = if first == name {
                        lines.remove(0)
                    } else {
                        format!("runs as in `{first}`")
                    };
                    notes.splice(..0, lines.into_iter().filter(|_| first == name));
                    format!("`{}` {heading}", kernel.name)
                }
            };
            _ = writeln!(text, "{name}: {heading}");
            notes.iter().for_each(|note| _ = writeln!(text, "    {note}"));
        }
        text
    }

    /// Each listed stage, with its kernel if that runs by itself. Otherwise its first note says what runs.
    fn notes_on<'a>(
        &'a self,
        routine: &'a Routine,
    ) -> Vec<(LabelId, Option<&'a KnownKernel>, Vec<String>)> {
        let mut notes = self.fused_stages(routine);
        let is_fused: Vec<_> = notes.keys().copied().collect();
        let (grouping, labels) = explain_fusion(&routine.source, &self.labels);
        for refusal in grouping.refusals.iter().filter(|_| self.may_fuse) {
            let [earlier, later] = refusal.steps.map(|step| labels[step]);
            let note = format!(
                "not fused with `{}`, because {}",
                self.labels[earlier].name, refusal.reason
            );
            notes.entry(later).or_default().push(note);
        }
        let listed =
            routine.source.stages.iter().filter(|stage| self.labels[stage.label].is_listed);
        let described = listed.map(|stage| {
            let mut notes = notes.remove(&stage.label).unwrap_or_default();
            let what = match &stage.work {
                StageKind::Kernel(_) if is_fused.contains(&stage.label) => {
                    return (stage.label, None, notes);
                }
                StageKind::Kernel(call) => return (stage.label, Some(&*call.kernel), notes),
                StageKind::Host(host) if host.is_raw => "your own calls, on a queue of the graph's",
                StageKind::Host(_) => "Rust code, which waits for its inputs",
                StageKind::Gate(_) => "a wait for an event",
                StageKind::Command(Action::Upload(..)) => "an upload",
                StageKind::Command(Action::Download(..)) => "a download",
                StageKind::Command(Action::Copy(..)) => "a copy on the device",
                StageKind::Command(Action::Fill(..)) => "a fill on the device",
                StageKind::Command(_) | StageKind::ClearError => "nothing",
            };
            notes.insert(0, what.into());
            (stage.label, None, notes)
        });
        described.collect()
    }

    /// What runs for each stage that is fused.
    fn fused_stages(&self, routine: &Routine) -> HashMap<LabelId, Vec<String>> {
        let mut notes = HashMap::new();
        for step in &routine.steps {
            let (StepKind::List(list), [first, others @ ..]) =
                (&step.task, &self.labels[step.label].members[..])
            else {
                continue;
            };
            let Action::Launch(launch) = &list.commands.commands[0].action else { continue };
            let mut lines =
                Tuner::of(&launch.variants[0].kernel).map(Tuner::explain).unwrap_or_default();
            let how =
                if lines.is_empty() { String::new() } else { format!(" that {}", lines.remove(0)) };
            let partners = match others {
                [only] => format!("`{}`", self.labels[*only].name),
                _ => format!("{} later stages", others.len()),
            };
            lines.insert(0, format!("fused with {partners}, into one kernel{how}"));
            if launch.variants.len() > 1 {
                lines.push(format!(
                    "from {LEAST_WIDE_SIZE} items on, a second kernel runs in its place, with \
                     {ITEMS_PER_WIDE_ITEM} items for each work-item"
                ));
            }
            notes.insert(*first, lines);
            let note = vec![format!("fused with `{}`", self.labels[*first].name)];
            notes.extend(others.iter().map(|&other| (other, note.clone())));
        }
        notes
    }
}

impl KnownKernel {
    /// The first line continues its name.
    fn explain(&self) -> Vec<String> {
        let mut lines = match (Tuner::of(&self.built), &self.outline) {
            (Some(tuner), _) => tuner.explain(),
            (None, Err(reason)) => vec![format!("runs as it is written, because it {reason}")],
            (None, Ok(_)) => unreachable!("a kernel that can be wrapped has a tuner"),
        };
        let alignment = self.source.workshop.device().limits().sub_buffer_alignment;
        if self.may_copy_views() && alignment > 1 {
            lines.push(format!(
                "a view is copied unless it starts at a multiple of {alignment} bytes"
            ));
        }
        lines
    }
}
