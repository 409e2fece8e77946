//! Builds the kernels of one graph, or of one call of a subgraph.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::late_program::LateProgram;
use crate::Result;
use crate::compile::{KnownKernel, Programs, Request};
use crate::device::DeviceInfo;
use crate::record::overlaps::Manner;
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
        manner: &Manner,
    ) -> Result<KnownKernel> {
        let row = &self.definition.kernels[row];
        self.settings.with_types_on(self.device, || self.build(all, row, manner))
    }

    fn build(
        &mut self,
        all: &mut Programs,
        row: &KernelRow,
        manner: &Manner,
    ) -> Result<KnownKernel> {
        let (program, prelude) = (&self.definition.programs[row.program], &*self.prelude);
        let Some(text) = self.settings.texts.iter().find(|text| text.program == row.program) else {
            let KernelRow { name, parameters, body, outline, .. } = *row;
            let has_distinct_buffers = manner.has_distinct_buffers;
            let request =
                Request { program, prelude, name, parameters, body, outline, has_distinct_buffers };
            return manner.build(all, request);
        };
        let late = match self.late.entry(row.program) {
            Entry::Occupied(read) => read.into_mut(),
            Entry::Vacant(place) => place.insert(LateProgram::read(program, text, self.settings)?),
        };
        late.kernel(all, row, manner)
    }
}
