//! OpenCL as an expert would call it: straight to the driver, and with no event unless asked.
//! A failed call ends the benchmark.

use std::ffi::{CString, c_void};
use std::ptr::{null, null_mut};

use bytemuck::Pod;
use cl3::memory::{CL_MAP_READ, CL_MAP_WRITE, CL_MEM_ALLOC_HOST_PTR, CL_MEM_READ_WRITE};
use gpu_graph::{Api, Context};

pub type Raw = *mut c_void;

macro_rules! cl {
    ($name:ident($($argument:expr),*)) => {
        assert_eq!(cl3::load_library().as_ref().unwrap().$name($($argument),*), Some(0), stringify!($name))
    };
    (new $name:ident($($argument:expr),*)) => {{
        let mut status = 0;
        let object = cl3::load_library().as_ref().unwrap().$name($($argument,)* &mut status);
        assert_eq!(status, 0, stringify!($name));
        object.unwrap()
    }};
}

macro_rules! handle {
    ($($name:ident $release:ident)*) => {$(
        pub struct $name(pub Raw);

        impl Drop for $name {
            fn drop(&mut self) {
                cl!($release(self.0));
            }
        }
    )*};
}

handle!(Queue clReleaseCommandQueue Memory clReleaseMemObject Program clReleaseProgram);
handle!(Kernel clReleaseKernel Event clReleaseEvent);

pub struct ByHand {
    context: Raw,
    device: Raw,
    pub queue: Queue,
    /// `kernels/bench.cl`.
    pub kernels: Program,
    /// The folder of `cuda_graph.cu`, once that has been compiled.
    pub cuda_graphs: Option<tempfile::TempDir>,
    _owner: Context,
}

impl ByHand {
    /// In the same `cl_context`, or on the same device if `ctx` has none.
    pub fn new(ctx: &Context) -> crate::Result<Self> {
        let owner = match ctx.api() {
            Api::OpenCl => ctx.clone(),
            _ => Context::builder().api(Api::OpenCl).device(ctx.info().id).open()?,
        };
        let (context, device) = (owner.as_raw(), owner.raw_device());
        let kernels = build(context, device, include_str!("../../kernels/bench.cl"), "");
        Ok(Self {
            context,
            device,
            queue: Queue(cl!(new clCreateCommandQueue(context, device, 0))),
            kernels,
            cuda_graphs: None,
            _owner: owner,
        })
    }

    pub fn program(&self, source: &str, options: &str) -> Program {
        build(self.context, self.device, source, options)
    }

    pub fn new_queue(&self, properties: u64) -> Queue {
        Queue(cl!(new clCreateCommandQueue(self.context, self.device, properties)))
    }

    pub fn memory(&self, bytes: usize) -> Memory {
        Memory(cl!(new clCreateBuffer(self.context, CL_MEM_READ_WRITE, bytes, null_mut())))
    }

    pub fn upload<T: Pod>(&self, data: &[T]) -> Memory {
        let memory = self.memory(size_of_val(data));
        self.queue.write(&memory, data, true);
        memory
    }

    pub fn download(&self, memory: &Memory, len: usize) -> Vec<f32> {
        let mut data = vec![0.0; len];
        self.queue.read(memory, &mut data, true);
        data
    }

    /// It stays mapped until the process ends.
    pub fn pinned(&self, len: usize) -> &'static mut [f32] {
        let (bytes, flags) = (4 * len, CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR);
        let memory = cl!(new clCreateBuffer(self.context, flags, bytes, null_mut()));
        let start = cl!(new clEnqueueMapBuffer(self.queue.0, memory, 1, CL_MAP_READ | CL_MAP_WRITE, 0, bytes, 0, null(), null_mut()));
        // SAFETY: the mapping has this size and is never undone, and this initialises it.
        unsafe {
            start.write_bytes(0, bytes);
            std::slice::from_raw_parts_mut(start.cast(), len)
        }
    }
}

fn build(context: Raw, device: Raw, source: &str, options: &str) -> Program {
    let (source, options) = (CString::new(source).unwrap(), CString::new(options).unwrap());
    let program = Program(cl!(new clCreateProgramWithSource(context, 1, &source.as_ptr(), null())));
    cl!(clBuildProgram(program.0, 1, &device, options.as_ptr(), None, null_mut()));
    program
}

impl Memory {
    /// A sub-buffer, which must start at a multiple of the device's alignment.
    pub fn floats(&self, range: std::ops::Range<usize>) -> Self {
        const CL_BUFFER_CREATE_TYPE_REGION: u32 = 0x1220;
        let region = [4 * range.start, 4 * range.len()];
        Self(
            cl!(new clCreateSubBuffer(self.0, 0, CL_BUFFER_CREATE_TYPE_REGION, region.as_ptr().cast())),
        )
    }
}

pub trait Argument {
    fn set(&self, kernel: Raw, index: u32);
}

impl<T: Pod> Argument for T {
    fn set(&self, kernel: Raw, index: u32) {
        cl!(clSetKernelArg(kernel, index, size_of::<T>(), std::ptr::from_ref(self).cast()));
    }
}

impl Argument for Memory {
    fn set(&self, kernel: Raw, index: u32) {
        self.0.addr().set(kernel, index);
    }
}

/// `__local` memory of this many bytes.
pub struct Local(pub usize);

impl Argument for Local {
    fn set(&self, kernel: Raw, index: u32) {
        cl!(clSetKernelArg(kernel, index, self.0, null()));
    }
}

impl Program {
    /// A kernel object of its own for each use, so that arguments are set once.
    pub fn kernel(&self, name: &str, arguments: &[&dyn Argument]) -> Kernel {
        let name = CString::new(name).unwrap();
        let kernel = Kernel(cl!(new clCreateKernel(self.0, name.as_ptr())));
        (0..).zip(arguments).for_each(|(index, argument)| argument.set(kernel.0, index));
        kernel
    }
}

impl Kernel {
    pub fn set(&self, index: u32, argument: &impl Argument) -> &Self {
        argument.set(self.0, index);
        self
    }
}

impl Queue {
    /// An empty `local` leaves the choice to the driver.
    pub fn launch(&self, kernel: &Kernel, global: &[usize], local: &[usize]) {
        let local = if local.is_empty() { null() } else { local.as_ptr() };
        cl!(clEnqueueNDRangeKernel(
            self.0,
            kernel.0,
            global.len() as u32,
            null(),
            global.as_ptr(),
            local,
            0,
            null(),
            null_mut()
        ));
    }

    pub fn launch_group_after(&self, kernel: &Kernel, size: usize, after: Option<&Event>) -> Event {
        let (count, list) = after.map_or((0, null()), |event| (1, &raw const event.0));
        let mut event = null_mut();
        cl!(clEnqueueNDRangeKernel(
            self.0,
            kernel.0,
            1,
            null(),
            &size,
            &size,
            count,
            list,
            &mut event
        ));
        Event(event)
    }

    /// Unless it blocks, `data` must outlast the next `finish`; so for `read`.
    pub fn write<T: Pod>(&self, to: &Memory, data: &[T], blocks: bool) {
        cl!(clEnqueueWriteBuffer(
            self.0,
            to.0,
            blocks.into(),
            0,
            size_of_val(data),
            data.as_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
    }

    pub fn read<T: Pod>(&self, from: &Memory, data: &mut [T], blocks: bool) {
        cl!(clEnqueueReadBuffer(
            self.0,
            from.0,
            blocks.into(),
            0,
            size_of_val(data),
            data.as_mut_ptr().cast(),
            0,
            null(),
            null_mut()
        ));
    }

    pub fn copy(&self, from: &Memory, to: &Memory, bytes: usize) {
        cl!(clEnqueueCopyBuffer(self.0, from.0, to.0, 0, 0, bytes, 0, null(), null_mut()));
    }

    pub fn clear(&self, memory: &Memory, bytes: usize) {
        cl!(clEnqueueFillBuffer(
            self.0,
            memory.0,
            [0u32].as_ptr().cast(),
            4,
            0,
            bytes,
            0,
            null(),
            null_mut()
        ));
    }

    pub fn flush(&self) {
        cl!(clFlush(self.0));
    }

    /// Does some work, waits for the queue, and returns the time of both.
    pub fn time(&self, work: impl FnOnce(&Self)) -> crate::Result<std::time::Duration> {
        let start = std::time::Instant::now();
        work(self);
        self.finish();
        Ok(start.elapsed())
    }

    pub fn finish(&self) {
        cl!(clFinish(self.0));
    }
}
