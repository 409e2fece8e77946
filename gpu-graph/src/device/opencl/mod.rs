//! The [`Device`] that talks to an OpenCL driver.

mod adoption;
mod api;
mod arguments;
mod discovery;
mod event;
mod fill_pattern;
mod huge_launch;
mod kernel;
mod memory;
mod program;
mod queue;
mod row_arrays;
mod views;
mod vigil;

use std::any::Any;
use std::collections::HashMap;
use std::collections::hash_map::Entry;
use std::ffi::c_void;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use std::{fmt, mem, ptr};

use cl3::context::CL_CONTEXT_PLATFORM;
use gpu_graph_core::opencl_c::ImageKind;
use opencl3::error_codes::{CL_INVALID_VALUE, CL_OUT_OF_RESOURCES};
use qcell::{QCellOwner, QCellOwnerID};
use smallvec::SmallVec;

use super::objects::Object;
use super::operation::{Destination, Enqueue, Operation, Place};
use super::replay::replay;
use super::{
    BoundLaunch, Declared, Description, Device, DeviceKind, Event, Filling, Kernel, Layout, Memory,
    Pinned, Program, Queue, QueueClass, Refusal, Status, Submission,
};
use crate::sync::{lock, warn};
use crate::types::{Format, Sampler};
use crate::{Error, ErrorKind, Result};
use adoption::{ContextHandle, SubDeviceHandle};
use api::{Failure, Raw, call, create, raw};
use arguments::Instances;
pub use discovery::{Candidate, NVIDIA, discover};
use event::{EventHandle, Polled};
use memory::SamplerHandle;
use program::ProgramHandle;
use queue::{Enqueued, QueueHandle, Target};
use views::Views;
use vigil::{Sentinel, Vigil};

/// An OpenCL context on one device.
pub struct OpenCl {
    /// A `cl_kernel` is not thread-safe, so this is held from its first argument to its enqueue.
    kernels: Mutex<QCellOwner>,
    kernels_id: QCellOwnerID,
    samplers: Mutex<HashMap<Sampler, SamplerHandle>>,
    /// By kind.
    image_formats: [OnceLock<Vec<Format>>; ImageKind::ALL.len()],
    /// Maps pinned memory. A CPU gains nothing from pinning, and would map it behind its kernels.
    mapping_queue: Option<Arc<QueueHandle>>,
    views: Views,
    vigil: Option<Vigil>,
    /// NVIDIA's results are visible once an event is complete, and its wait costs a microsecond.
    is_polling_enough: bool,
    /// The size of pattern that its driver is known to fill with fastest.
    fill_pattern: Option<usize>,
    context: ContextHandle,
    device: Candidate,
    _sub_device: Option<SubDeviceHandle>,
}

/// What an [`Event`] holds.
#[derive(Debug)]
struct Observed {
    handle: Arc<EventHandle>,
    /// Missing for an event of foreign code, which says nothing about our commands.
    sentinel: Option<Sentinel>,
}

impl OpenCl {
    pub fn open(device: Candidate) -> Result<Self> {
        let (properties, none) = ([CL_CONTEXT_PLATFORM, device.platform as _, 0], ptr::null_mut());
        let context = create!(clCreateContext(properties.as_ptr(), 1, &device.raw, none, none))?;
        Self::around(ContextHandle(context), device, None)
    }

    /// Works in a context that other code has made.
    ///
    /// # Safety
    /// Each handle is null or valid.
    pub unsafe fn adopt(context: *mut c_void, device: *mut c_void) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (context, device, sub_device) = unsafe { adoption::context(context, device) }?;
        Self::around(context, device, sub_device)
    }

    fn around(
        context: ContextHandle,
        device: Candidate,
        sub_device: Option<SubDeviceHandle>,
    ) -> Result<Self> {
        let info = &device.description.info;
        let mapping_queue = (info.kind == DeviceKind::Gpu)
            .then(|| queue::create(context.0, device.raw, QueueClass::default()).map(Arc::new));
        let kernels = QCellOwner::new();
        Ok(Self {
            kernels_id: kernels.id(),
            kernels: Mutex::new(kernels),
            samplers: Mutex::default(),
            image_formats: Default::default(),
            mapping_queue: mapping_queue.transpose()?,
            views: Views::new(&device.description.limits),
            vigil: Vigil::of(info),
            is_polling_enough: info.platform == NVIDIA,
            fill_pattern: (info.platform == NVIDIA).then_some(fill_pattern::FASTEST_ON_NVIDIA),
            context,
            device,
            _sub_device: sub_device,
        })
    }

    /// For the calls that exchange handles with foreign code.
    pub fn of(device: &dyn Device) -> Result<&Self> {
        let message = || {
            let name = &device.info().name;
            format!("{name} is not opened through OpenCL, so it has no such handles; use OpenCL")
        };
        (device as &dyn Any)
            .downcast_ref()
            .ok_or_else(|| Error::new(ErrorKind::Unsupported, message()))
    }

    pub fn raw_context(&self) -> *mut c_void {
        self.context.0
    }

    pub fn raw_device(&self) -> *mut c_void {
        self.device.raw
    }

    /// # Safety
    /// `buffer` is null or a valid `cl_mem`.
    pub unsafe fn adopt_buffer(&self, buffer: *mut c_void) -> Result<Memory> {
        // SAFETY: the caller's promise.
        unsafe { adoption::buffer(self.context.0, buffer) }
    }

    /// # Safety
    /// `event` is a valid `cl_event`.
    pub unsafe fn import_event(&self, event: *mut c_void) -> Result<Event> {
        // SAFETY: the caller's promise.
        let handle = unsafe { EventHandle::retain(event) }?;
        handle.flush_queue()?;
        Ok(Event(Object::new(Observed { handle: handle.into(), sentinel: None })))
    }

    /// A reference to a new user event, and what ends that with success or failure.
    pub fn export_event(&self) -> Result<(*mut c_void, impl FnOnce(bool) + Send + use<>)> {
        let ours = EventHandle::user(self.context.0)?;
        let theirs = mem::ManuallyDrop::new(ours.share()?).0;
        Ok((theirs, move |succeeded| {
            if let Err(failure) = ours.end(succeeded) {
                warn(format!("could not end an exported event: {failure}"));
            }
        }))
    }

    fn target<'a>(&'a self, queue: &Queue, waits: &'a [Raw], signals: bool) -> Target<'a> {
        Target { queue: raw(queue.handle), waits, signals, vigil: self.vigil.as_ref() }
    }

    fn check_commands(&self) -> Result<(), Failure> {
        self.vigil.as_ref().map_or(Ok(()), Vigil::check)
    }

    /// For all that builds, adds to a queue or runs one. Oclgrind has one table of queued commands and
    /// one counter of work-groups for all contexts, so two at once would crash it or skip groups. And it
    /// may refuse an argument while it builds.
    fn take_turn(&self) -> Option<MutexGuard<'static, ()>> {
        static SIMULATOR: Mutex<()> = Mutex::new(());
        self.device.description.limits.is_simulator.then(|| lock(&SIMULATOR))
    }
}

fn own_event(handle: Arc<EventHandle>) -> Event {
    Event(Object::new(Observed { handle, sentinel: Some(Sentinel::default()) }))
}

/// It only exists inside `submit`.
struct Enqueuer<'a> {
    device: &'a OpenCl,
    kernels: &'a mut QCellOwner,
}

impl Enqueuer<'_> {
    /// # Safety
    /// As for [`Device::submit`]. The launch has no views.
    #[inline(always)]
    unsafe fn launch(&mut self, launch: &BoundLaunch, target: Target) -> Enqueued {
        let BoundLaunch { kernel, size, .. } = *launch;
        let local = huge_launch::local_size(size, kernel, &self.device.description().limits);
        // SAFETY: the caller's promise.
        unsafe {
            let bound = kernel.object.open::<Instances>().bind(self.kernels, launch)?;
            target.launch(bound, size, local)
        }
    }
}

impl Enqueue for Enqueuer<'_> {
    fn enqueue(&mut self, operation: Operation, to: Destination) -> Result<Option<Event>> {
        let Destination { queue, waits, signals, .. } = to;
        let mut handles = SmallVec::<[Raw; 4]>::new();
        waits.iter().for_each(|event| handles.push(event.0.open::<Observed>().handle.0));
        let target = self.device.target(queue, &handles, signals);
        // SAFETY: the caller of `submit` vouches for arguments, ranges and host memory.
        let event = unsafe {
            match operation {
                Operation::Launch(launch) if launch.has_views() => {
                    let OpenCl { views, context, .. } = self.device;
                    views.launch(context.0, launch, target, |it, target| self.launch(it, target))?
                }
                Operation::Launch(launch) => self.launch(launch, target),
                Operation::Write { from, to, bytes } => target.write(from, to, bytes),
                Operation::Read { from, to, bytes } => target.read(from, to, bytes),
                Operation::Publish { memory, bytes } => target.publish(memory, bytes),
                Operation::Copy { from, to, bytes } => match target.copy(from, to, bytes) {
                    Err(failure) if failure.code == CL_INVALID_VALUE => {
                        row_arrays::copy(self.device.context.0, from, to, target)
                            .unwrap_or(Err(failure))
                    }
                    sent => sent,
                },
                Operation::Fill { to, bytes, element } => {
                    target.fill(to, bytes, element, self.device.fill_pattern)
                }
                Operation::Marker => target.marker(),
            }
        };
        Ok(event?.map(own_event))
    }
}

impl Device for OpenCl {
    fn description(&self) -> &Description {
        &self.device.description
    }

    fn build(&self, text: &str, options: &str) -> Result<Program> {
        let _turn = self.take_turn();
        let program = program::build(self.context.0, self.device.raw, text, options)?;
        Ok(Program { is_loaded: false, object: Object::new(Arc::new(program)) })
    }

    fn binary(&self, program: &Program) -> Option<Vec<u8>> {
        let _turn = self.take_turn();
        program::binary(program.object.open::<Arc<ProgramHandle>>())
            .ok()
            .filter(|all| !all.is_empty())
    }

    fn load(&self, binary: &[u8], options: &str) -> Result<Program> {
        let _turn = self.take_turn();
        let program = program::load(self.context.0, self.device.raw, binary, options)?;
        Ok(Program { is_loaded: true, object: Object::new(Arc::new(program)) })
    }

    fn kernel(&self, program: &Program, name: &str) -> Result<Option<Kernel>> {
        let _turn = self.take_turn();
        let program = program.object.open::<Arc<ProgramHandle>>();
        let (kernel, info) = (
            kernel::find(program, self.device.raw, name, self.kernels_id)?,
            &self.description().info,
        );
        // NVIDIA's driver says 256 of every kernel. It runs larger groups, and refuses one that has
        // too few registers when it is launched.
        let is_understated =
            |kernel: &Kernel| info.platform == NVIDIA && kernel.max_group_size == 256;
        Ok(kernel.map(|kernel| match is_understated(&kernel) {
            true => Kernel { max_group_size: info.max_group_size, ..kernel },
            false => kernel,
        }))
    }

    fn parameters(&self, kernel: &Kernel) -> Result<Option<Vec<Declared>>> {
        let _turn = self.take_turn();
        Ok(kernel::parameters(kernel)?)
    }

    fn sampler(&self, sampler: Sampler) -> Result<usize> {
        let mut samplers = lock(&self.samplers);
        let handle = match samplers.entry(sampler) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => place.insert(memory::sampler(self.context.0, sampler)?),
        };
        Ok(handle.0.expose_provenance())
    }

    fn image_formats(&self, kind: ImageKind) -> Result<&[Format]> {
        let known = &self.image_formats[kind as usize];
        if let Some(formats) = known.get() {
            return Ok(formats);
        }
        let formats = memory::image_formats(self.context.0, kind)?;
        Ok(known.get_or_init(|| formats))
    }

    fn allocate(&self, layout: Layout, queue: &Queue) -> Result<Memory> {
        let _turn = self.take_turn();
        // Clearing it also makes a lazy driver allocate now.
        let cleared = memory::create(self.context.0, layout).and_then(|memory| {
            let (to, zeros) = (Place { memory: &memory, offset: 0 }, Filling::zeros(layout.bytes));
            // SAFETY: the zeros are static.
            unsafe { self.target(queue, &[], false).fill(to, layout.bytes, zeros, None) }?;
            Ok(memory)
        });
        cleared.map_err(|failure| match failure.code {
            // Intel's GPU driver says this of a full device.
            CL_OUT_OF_RESOURCES => {
                Error::from_driver(ErrorKind::OutOfMemory, failure.code, failure.to_string())
            }
            _ => failure.into(),
        })
    }

    unsafe fn borrow_host_memory(&self, start: *mut u8, bytes: usize) -> Result<Memory> {
        // SAFETY: the caller's promise.
        Ok(unsafe { memory::borrow(self.context.0, start, bytes) }?)
    }

    fn pin(&self, bytes: usize) -> Option<Pinned> {
        memory::pin(self.context.0, self.mapping_queue.as_ref()?, bytes)
    }

    fn trim(&self) {
        self.views.trim();
    }

    fn create_queue(&self, class: QueueClass) -> Result<Queue> {
        let handle = queue::create(self.context.0, self.device.raw, class)?;
        Ok(Queue { handle: handle.0.expose_provenance(), _object: Object::new(handle) })
    }

    unsafe fn submit(&self, submission: Submission) -> Result<(), Refusal> {
        let _turn = self.take_turn();
        replay(submission, &mut Enqueuer { device: self, kernels: &mut lock(&self.kernels) })
    }

    fn mark(&self, queue: &Queue) -> Result<Event> {
        let _turn = self.take_turn();
        let marker = Target { vigil: None, ..self.target(queue, &[], true) }.marker()?;
        Ok(own_event(marker.expect("the target asks for an event")))
    }

    fn flush(&self, queue: &Queue) -> Result<()> {
        let _turn = self.take_turn();
        Ok(call!(clFlush(raw(queue.handle)))?)
    }

    fn finish(&self, queue: &Queue) -> Result<()> {
        let _turn = self.take_turn();
        let finished = call!(clFinish(raw(queue.handle)));
        if let (Err(_), Some(vigil)) = (finished, &self.vigil) {
            vigil.give_up_on(raw(queue.handle));
        }
        Ok(finished.and(self.check_commands())?)
    }

    fn status(&self, event: &Event) -> Result<Status> {
        let Observed { handle, sentinel } = event.0.open();
        let is_thorough = self.vigil.as_ref().is_some_and(|vigil| vigil.is_thorough);
        let outcome = match handle.poll()? {
            Polled::Pending => {
                match sentinel.as_ref().filter(|_| is_thorough).map(|it| it.check(handle)) {
                    Some(Err(hang)) => Err(hang),
                    _ => return Ok(Status::Pending),
                }
            }
            Polled::Failed(failure) => Err(failure),
            // Only a wait makes the commands' writes visible: Intel's GPU driver flushes its caches
            // there. It returns at once.
            Polled::Complete if self.is_polling_enough => Ok(()),
            Polled::Complete => {
                handle.wait().and(sentinel.as_ref().map_or(Ok(()), |_| self.check_commands()))
            }
        };
        Ok(outcome.map_or_else(|failure| Status::Failed(failure.into()), |()| Status::Complete))
    }

    fn has_ended(&self, event: &Event) -> bool {
        !matches!(event.0.open::<Observed>().handle.poll(), Ok(Polled::Pending))
    }

    fn times(&self, event: &Event) -> [Option<u64>; 4] {
        event.0.open::<Observed>().handle.times()
    }
}

impl fmt::Debug for OpenCl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("OpenCl").field(&self.device.description.info.name).finish()
    }
}
