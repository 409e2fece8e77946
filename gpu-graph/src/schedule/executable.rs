//! A compiled graph, with what its launches have learnt.

use std::sync::{Arc, Mutex};

use super::pace::Pace;
use crate::compile::{Compiled, Task};

#[derive(Debug)]
pub struct Executable {
    pub compiled: Compiled,
    /// Missing where no two commands could overlap.
    pub(super) pace: Option<Mutex<Pace>>,
}

impl Executable {
    pub fn new(compiled: Compiled) -> Arc<Self> {
        let steps = compiled.routines.iter().flat_map(|r| r.outermost().map(|step| &r.steps[step]));
        let branches = steps.map(|step| match &step.task {
            Task::List(list) if list.last_on_device.is_some() => list.branches.len(),
            _ => 0,
        });
        let may_overlap = branches.sum::<usize>() > 1 && !compiled.name.is_empty();
        Arc::new(Self { compiled, pace: may_overlap.then(Mutex::default) })
    }
}
