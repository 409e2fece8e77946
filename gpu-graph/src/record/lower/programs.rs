//! Builds the kernels of one graph, or of one call of a subgraph.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::late_program::LateProgram;
use crate::Result;
use crate::compile::{Kernel, Programs, Request};
use crate::device::DeviceInfo;
use crate::record::{Definition, KernelRow, Settings};

pub struct PartPrograms<'a> {
    definition: &'static Definition,
    settings: &'a Settings<'a>,
    device: &'a DeviceInfo,
    prelude: String,
    /// By the definition's program. Each is read when its first kernel is needed.
    late: HashMap<usize, LateProgram>,
}

impl<'a> PartPrograms<'a> {
    pub fn new(
        definition: &'static Definition,
        settings: &'a Settings,
        device: &'a DeviceInfo,
    ) -> Self {
        Self { definition, settings, device, prelude: settings.prelude(), late: HashMap::new() }
    }

    pub fn kernel(
        &mut self,
        all: &mut Programs,
        row: usize,
        has_distinct_buffers: bool,
    ) -> Result<Kernel> {
        let row = &self.definition.kernels[row];
        self.settings.with_types_on(self.device, || self.build(all, row, has_distinct_buffers))
    }

    fn build(
        &mut self,
        all: &mut Programs,
        row: &KernelRow,
        has_distinct_buffers: bool,
    ) -> Result<Kernel> {
        let (program, prelude) = (&self.definition.programs[row.program], &*self.prelude);
        let Some(text) = self.settings.texts.iter().find(|text| text.program == row.program) else {
            let KernelRow { name, parameters, body, outline, .. } = *row;
            let request =
                Request { program, prelude, name, parameters, body, outline, has_distinct_buffers };
            return all.kernel(request);
        };
        let late = match self.late.entry(row.program) {
            Entry::Occupied(read) => read.into_mut(),
            Entry::Vacant(place) => place.insert(LateProgram::read(program, text, self.settings)?),
        };
        late.kernel(all, row, has_distinct_buffers)
    }
}
