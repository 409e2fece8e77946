//! The [`Device`] that talks to CUDA's driver.
//!
//! NVIDIA's OpenCL compiler turns the kernels into PTX, [`ptx`] rewrites that, and CUDA runs it. So
//! OpenCL is only the compiler here: it has no memory and runs nothing.

mod assembler;
mod driver;
mod event;
mod graphs;
mod grid;
mod launch;
mod module;
mod movers;
mod owner;
mod ptx;
mod recording;
mod repeats;
mod retirement;
mod submit;
#[cfg(test)]
mod tests;
mod wiring;

use std::any::Any;
use std::ptr::NonNull;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex, Weak};

use cudarc::driver::sys::{CUresult, CUstream_flags};
use gpu_graph_core::opencl_c::ImageKind;

use super::objects::Object;
use super::opencl::{Candidate, OpenCl};
use super::{
    Api, CommandList, Declared, Description, Device, Event, Kernel, Layout, Limits, Memory, Pinned,
    Priority, Program, Queue, QueueClass, Refusal, Status, Submission,
};
use crate::sync::lock;
use crate::types::{Format, Sampler};
use crate::{Error, ErrorKind, Result};
pub use driver::start;
use driver::{Primary, Raw, call, get};
use event::{Clock, Stamp, Stamps};
use module::Module;
use owner::{Owner, Resource};
use retirement::Releaser;
pub use retirement::wind_down;
use submit::{Loaded, Submitter, stream};

/// A device's primary context.
#[derive(Debug)]
pub struct Cuda {
    submitter: Mutex<Submitter>,
    clock: Clock,
    /// Whether any program has called for `printf`.
    prints: AtomicBool,
    description: Description,
    compiler: Arc<OpenCl>,
    owner: Arc<Owner>,
}

/// What a [`Program`] holds.
#[derive(Debug)]
struct LoadedProgram {
    compiled: Program,
    module: Arc<Module>,
}

impl Cuda {
    /// For a device of NVIDIA's OpenCL driver.
    pub fn open(device: Candidate) -> Result<Self> {
        start()?;
        // An OpenCL context costs up to half a second. And freeing waits for the work of every
        // context, so one owner must know all their streams.
        static COMPILERS: PerDevice<OpenCl> = PerDevice(Mutex::new(Vec::new()));
        static OWNERS: PerDevice<Owner> = PerDevice(Mutex::new(Vec::new()));
        let Description { info, limits } = device.description.clone();
        let limits = Limits {
            image_extents: None,
            shares_host_memory: false,
            sub_buffer_alignment: 1,
            priority_hints: true,
            argument_bytes: limits.argument_bytes - size_of::<ptx::Range>(),
            ..limits
        };
        let owner = OWNERS.get(info.id, || {
            let message = "CUDA does not show it; see to CUDA_VISIBLE_DEVICES, or use OpenCL";
            let primary = Primary::of(device.uuid()?)?;
            primary.map(Owner::new).ok_or_else(|| Error::new(ErrorKind::UnknownDevice, message))
        })?;
        let compiler = COMPILERS.get(info.id, || OpenCl::open(device).map(Arc::new))?;
        let _entered = owner.enter();
        Ok(Self {
            submitter: Submitter::new(owner.clone(), info.compute_units as usize)?.into(),
            clock: Clock::default(),
            prints: false.into(),
            description: Description { info, limits },
            compiler,
            owner: owner.clone(),
        })
    }

    fn load_module(&self, compiled: Program) -> Result<Program> {
        let text = self.compiler.binary(&compiled).and_then(|bytes| String::from_utf8(bytes).ok());
        let missing = || Error::new(ErrorKind::Build, "OpenCL's compiler gave no PTX; use OpenCL");
        let _entered = self.owner.enter();
        let module = Module::load(&self.owner, &text.ok_or_else(missing)?)?;
        self.prints.fetch_or(module.prints, Relaxed);
        Ok(Program {
            is_loaded: compiled.is_loaded,
            object: Object::new(LoadedProgram { compiled, module }),
        })
    }
}

/// What all contexts of a device share while any has it, by the device's id.
struct PerDevice<T>(Mutex<Vec<Weak<T>>>);

impl<T> PerDevice<T> {
    fn get(&self, id: usize, make: impl FnOnce() -> Result<Arc<T>>) -> Result<Arc<T>> {
        let mut all = lock(&self.0);
        if all.len() <= id {
            all.resize(id + 1, Weak::new());
        }
        let shared = all[id].upgrade().map_or_else(make, Ok)?;
        all[id] = Arc::downgrade(&shared);
        Ok(shared)
    }
}

fn unavailable(what: &str) -> Error {
    Error::new(ErrorKind::Unsupported, format!("there are no {what} through CUDA; use OpenCL"))
}

impl Device for Cuda {
    fn description(&self) -> &Description {
        &self.description
    }

    fn api(&self) -> Api {
        Api::Cuda
    }

    fn build(&self, text: &str, options: &str) -> Result<Program> {
        self.load_module(self.compiler.build(text, options)?)
    }

    fn binary(&self, program: &Program) -> Option<Vec<u8>> {
        self.compiler.binary(&program.object.open::<LoadedProgram>().compiled)
    }

    fn load(&self, binary: &[u8], options: &str) -> Result<Program> {
        self.load_module(self.compiler.load(binary, options)?)
    }

    fn kernel(&self, program: &Program, name: &str) -> Result<Option<Kernel>> {
        let LoadedProgram { compiled, module } = program.object.open();
        let Some(compiled) = self.compiler.kernel(compiled, name)? else { return Ok(None) };
        let _entered = self.owner.enter();
        let function = module.function(name)?;
        let (max_group_size, stated_group_size) = (function.most_items, function.most_items);
        let object = Object::new(Loaded { function, compiled: compiled.clone() });
        Ok(Some(Kernel { max_group_size, stated_group_size, object, ..compiled }))
    }

    fn parameters(&self, kernel: &Kernel) -> Result<Option<Vec<Declared>>> {
        self.compiler.parameters(&kernel.object.open::<Loaded>().compiled)
    }

    fn sampler(&self, _: Sampler) -> Result<usize> {
        Err(unavailable("samplers"))
    }

    fn image_formats(&self, _: ImageKind) -> Result<&[Format]> {
        Ok(&[])
    }

    fn allocate(&self, layout: Layout, queue: &Queue) -> Result<Memory> {
        if layout.image.is_some() {
            return Err(unavailable("images"));
        }
        let _entered = self.owner.enter();
        let allocate = || get!(cuMemAlloc_v2(layout.bytes));
        let address = allocate().or_else(|failure| {
            if failure.code != CUresult::CUDA_ERROR_OUT_OF_MEMORY {
                return Err(failure);
            }
            self.owner.release_now();
            allocate()
        })?;
        let owned = self.owner.own(Resource::Memory(address), layout.bytes);
        let memory = Memory::new(address as usize, layout, owned);
        call!(cuMemsetD8Async(address, 0, layout.bytes, stream(queue)))?;
        Ok(memory)
    }

    unsafe fn borrow_host_memory(&self, _: *mut u8, _: usize) -> Result<Memory> {
        Err(unavailable("buffers in host memory"))
    }

    fn pin(&self, bytes: usize) -> Option<Pinned> {
        let _entered = self.owner.enter();
        let start = get!(cuMemHostAlloc(bytes, 0)).ok()?;
        let _object = Object::new(self.owner.own(Resource::Pinned(Raw(start)), bytes));
        Some(Pinned { start: NonNull::new(start.cast())?, _object })
    }

    fn trim(&self) {
        lock(&self.submitter).forget_graphs();
    }

    fn create_queue(&self, class: QueueClass) -> Result<Queue> {
        let _entered = self.owner.enter();
        let (mut least, mut greatest) = (0, 0);
        call!(cuCtxGetStreamPriorityRange(&raw mut least, &raw mut greatest))?;
        // CUDA's default is its least, which would leave nothing below the normal one.
        let priority = match class.priority {
            Priority::High => greatest,
            Priority::Normal => (least + greatest) / 2,
            Priority::Low => least,
        };
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING as u32;
        let stream = get!(cuStreamCreateWithPriority(flags, priority))?;
        let _object = Object::new(self.owner.own(Resource::Stream(Raw(stream)), 0));
        Ok(Queue { handle: stream.expose_provenance(), _object })
    }

    fn overlaps_branches(&self, list: &CommandList) -> bool {
        lock(&self.submitter).overlaps_branches(list)
    }

    fn warm_ups(&self) -> u64 {
        lock(&self.submitter).warm_ups
    }

    unsafe fn submit(&self, submission: Submission) -> Result<(), Refusal> {
        // SAFETY: the caller's promise.
        unsafe { lock(&self.submitter).submit(submission) }
    }

    fn admit_foreign_code(&self) -> Option<Box<dyn Any>> {
        Some(Box::new(self.owner.enter()))
    }

    fn mark(&self, queue: &Queue) -> Result<Event> {
        let _entered = self.owner.enter();
        let end = Stamp::record(&self.owner, stream(queue), false)?;
        Ok(Event(Object::new(Stamps { start: None, end })))
    }

    // Where the driver batches commands, as on Windows, polling an event sends them.
    fn flush(&self, _: &Queue) -> Result<()> {
        Ok(())
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        let _entered = self.owner.enter();
        Ok(call!(cuStreamSynchronize(stream(queue)))?)
    }

    fn status(&self, event: &Event) -> Result<Status> {
        let (_entered, end) = (self.owner.enter(), &event.0.open::<Stamps>().end);
        let outcome = match end.has_passed() {
            Ok(false) => return Ok(Status::Pending),
            // What kernels have printed only comes out in a wait. It returns at once.
            Ok(true) if self.prints.load(Relaxed) => end.wait(),
            polled => polled.map(drop),
        };
        Ok(outcome.map_or_else(|failure| Status::Failed(failure.into()), |()| Status::Complete))
    }

    fn has_ended(&self, event: &Event) -> bool {
        let _entered = self.owner.enter();
        !matches!(event.0.open::<Stamps>().end.has_passed(), Ok(false))
    }

    fn times(&self, event: &Event) -> [Option<u64>; 4] {
        let _entered = self.owner.enter();
        let [start, end] = self.clock.times(event.0.open()).map_or([None; 2], |it| it.map(Some));
        [None, None, start, end]
    }
}
