//! What is built for a program, for each of its kernels, and for each pattern of their calls.

use std::sync::{Arc, Mutex};

use gpu_graph_core::opencl_c::Signature;

use super::pattern::{CompiledCall, Needs, Pattern};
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
    /// For calls that pass no slice, and no written buffer twice.
    pub usual: Arc<compile::KnownKernel>,
    stages: Mutex<Vec<Arc<CompiledCall>>>,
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
        needs: &Needs,
    ) -> Result<Arc<compile::KnownKernel>> {
        let compiler = &self.runtime.compiler;
        self.reading.request(name, parameters, needs.has_distinct_buffers, |request| {
            let kernel = self.builds.clone().kernel(compiler, request)?;
            Ok(Arc::new(kernel.with_views(&needs.views, &request, compiler)))
        })
    }
}

impl BuiltKernel {
    pub fn new(program: &Arc<BuiltProgram>, name: &str) -> Result<Self> {
        let parameters = program.count_parameters(name)?;
        Ok(Self {
            program: program.clone(),
            signature: program.reading.signature(name, parameters),
            usual: program.build(name, parameters, &Needs::USUAL)?,
            stages: Mutex::default(),
        })
    }

    /// The first call that the usual build does not suit waits for another.
    pub fn stage(&self, pattern: Pattern) -> Result<Arc<CompiledCall>> {
        if let Some(known) = lock(&self.stages).iter().find(|stage| stage.pattern == pattern) {
            return Ok(known.clone());
        }
        let (needs, usual) = (pattern.needs(), &self.usual);
        let kernel = match needs == Needs::USUAL {
            true => usual.clone(),
            false => self.program.build(&usual.name, usual.parameters.len(), &needs)?,
        };
        let stage = Arc::new(CompiledCall::compile(pattern, kernel, self.signature.as_ref()));
        let mut stages = lock(&self.stages);
        if stages.iter().all(|other| other.pattern != stage.pattern) {
            stages.push(stage.clone());
        }
        Ok(stage)
    }

    pub fn explain(&self) -> String {
        let stages = lock(&self.stages).clone();
        if stages.is_empty() {
            return format!("`{}` has not been launched\n", self.usual.name);
        }
        stages.iter().map(|stage| stage.executable.compiled.explain()).collect()
    }
}
