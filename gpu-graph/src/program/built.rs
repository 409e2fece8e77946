//! What is built for a program, for each of its kernels, and for each pattern of their calls.

use std::sync::{Arc, Mutex};

use gpu_graph_core::opencl_c::Signature;

use super::pattern::{Pattern, Stage};
use crate::build::Source;
use crate::compile::{self, Builds, Reading};
use crate::runtime::Runtime;
use crate::sync::lock;
use crate::{Error, ErrorKind, Result};

/// What messages have in place of a file's name.
const NAME: &str = "<source>";

#[derive(Debug)]
pub struct BuiltProgram {
    pub runtime: Arc<Runtime>,
    reading: Reading,
    /// Each kernel works on a clone, so that nothing is built under a lock.
    builds: Builds,
}

#[derive(Debug)]
pub struct BuiltKernel {
    pub program: Arc<BuiltProgram>,
    /// Missing if the reader could not find it.
    pub signature: Option<Signature>,
    /// For calls that pass no written buffer twice.
    pub distinct: Arc<compile::Kernel>,
    stages: Mutex<Vec<Arc<Stage>>>,
}

impl BuiltProgram {
    pub fn new(runtime: &Arc<Runtime>, source: &str, options: &str) -> Result<Self> {
        let (reading, compiler) = (Reading::new(NAME, source, options, &[])?, &runtime.compiler);
        let source = Source::new(reading.text(), String::new(), compiler.workshop.clone());
        let mut builds = Builds::new(source, compiler);
        builds.prepare()?;
        Ok(Self { runtime: runtime.clone(), reading, builds })
    }

    pub fn kernel_names(&self) -> impl Iterator<Item = &str> {
        self.reading.kernels.iter().map(|kernel| &*kernel.name)
    }

    fn count_parameters(&self, name: &str) -> Result<usize> {
        let signatures = self.reading.kernel(name).map_or(&[][..], |kernel| &kernel.signatures);
        let counts: Vec<_> = signatures.iter().map(|each| each.parameters.len()).collect();
        match counts[..] {
            [] if self.reading.is_complete => Err(self.missing(name)),
            [count, ..] if self.reading.is_complete && counts.iter().all(|&n| n == count) => {
                Ok(count)
            }
            _ => self.builds.clone().count_parameters(name),
        }
    }

    fn missing(&self, name: &str) -> Error {
        let names: Vec<_> = self.kernel_names().map(|name| format!("`{name}`")).collect();
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        Error::new(ErrorKind::Build, format!("the program has no kernel `{name}`; it has {names}"))
    }

    fn build(
        &self,
        name: &str,
        parameters: usize,
        has_distinct_buffers: bool,
    ) -> Result<Arc<compile::Kernel>> {
        let built = self.reading.request(name, parameters, has_distinct_buffers, |request| {
            self.builds.clone().kernel(&self.runtime.compiler, request)
        });
        built.map(Arc::new)
    }
}

impl BuiltKernel {
    pub fn new(program: &Arc<BuiltProgram>, name: &str) -> Result<Self> {
        let parameters = program.count_parameters(name)?;
        Ok(Self {
            program: program.clone(),
            signature: program.reading.signature(name, parameters),
            distinct: program.build(name, parameters, true)?,
            stages: Mutex::default(),
        })
    }

    /// The first call that passes a written buffer twice waits for a build without `restrict`.
    pub fn stage(&self, pattern: Pattern) -> Result<Arc<Stage>> {
        if let Some(known) = lock(&self.stages).iter().find(|stage| stage.pattern == pattern) {
            return Ok(known.clone());
        }
        let kernel = match pattern.has_distinct_buffers() {
            true => self.distinct.clone(),
            false => {
                self.program.build(&self.distinct.name, self.distinct.parameters.len(), false)?
            }
        };
        let stage = Arc::new(Stage::compile(pattern, kernel, self.signature.as_ref()));
        let mut stages = lock(&self.stages);
        if stages.iter().all(|other| other.pattern != stage.pattern) {
            stages.push(stage.clone());
        }
        Ok(stage)
    }

    pub fn explain(&self) -> String {
        let stages = lock(&self.stages).clone();
        if stages.is_empty() {
            return format!("`{}` has not been launched\n", self.distinct.name);
        }
        stages.iter().map(|stage| stage.executable.compiled.explain()).collect()
    }
}
