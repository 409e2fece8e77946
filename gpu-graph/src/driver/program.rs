//! Programs and their kernels.

use std::ffi::{CString, c_void};
use std::ptr;

use gpu_graph_core::opencl_c::{Space, relocate};
use opencl3::error_codes::CL_INVALID_KERNEL_NAME;
use opencl3::kernel as cl;
use opencl3::program::CL_PROGRAM_BUILD_LOG;

use super::{Context, Failure, Memory, Raw, query, query_text};
use crate::{Error, ErrorKind, Result};

handle!(Program, clReleaseProgram);
handle!(Handle, clReleaseKernel);

impl Program {
    pub fn build(context: &Context, text: &str, options: &str) -> Result<Self> {
        let options = c_string(&format!("{options} -cl-kernel-arg-info"))?;
        // Some drivers crash on empty text, and some ignore a length, so none is given.
        let terminated = c_string(&format!("{}\n", text.replace('\0', " ")))?;
        let texts = [terminated.as_ptr()];
        let program = Self(create!(clCreateProgramWithSource(
            context.raw(),
            1,
            texts.as_ptr(),
            ptr::null()
        ))?);
        let device = context.device.raw();
        let options = options.as_ptr();
        let built = call!(clBuildProgram(program.0, 1, &device, options, None, ptr::null_mut()));
        let Err(failure) = built else { return Ok(program) };
        let raw = program.0;
        let log = query_text(info!(clGetProgramBuildInfo(raw, device, CL_PROGRAM_BUILD_LOG)));
        let log = relocate(&log.unwrap_or_default(), text);
        Err(Error::new(ErrorKind::Build, format!("{failure}:\n{log}")))
    }

    /// `None` if the program has no kernel of that name.
    pub fn kernel(&self, context: &Context, name: &str) -> Result<Option<Kernel>> {
        let name = c_string(name)?;
        let handle = match create!(clCreateKernel(self.0, name.as_ptr())) {
            Err(failure) if failure.code == CL_INVALID_KERNEL_NAME => return Ok(None),
            created => Handle(created?),
        };
        let (raw, device) = (handle.0, context.device.raw());
        let group = |name| info!(clGetKernelWorkGroupInfo(raw, device, name));
        let count: u32 = query(info!(clGetKernelInfo(raw, cl::CL_KERNEL_NUM_ARGS)))?;
        let required: [usize; 3] = query(group(cl::CL_KERNEL_COMPILE_WORK_GROUP_SIZE))?;
        Ok(Some(Kernel {
            max_group_size: query(group(cl::CL_KERNEL_WORK_GROUP_SIZE))?,
            own_local_memory: query(group(cl::CL_KERNEL_LOCAL_MEM_SIZE))?,
            required_group: Some(required).filter(|group| group[0] != 0),
            current: vec![None; count as usize],
            handle,
        }))
    }
}

fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| Error::invalid(format!("{text:?} holds a NUL character")))
}

/// A kernel with the arguments that it was last given.
#[derive(Debug)]
pub struct Kernel {
    handle: Handle,
    pub max_group_size: usize,
    /// The bytes of `__local` memory that it declares itself.
    pub own_local_memory: u64,
    pub required_group: Option<[usize; 3]>,
    /// For each argument, a number that identifies it, so that a repeated one costs no call.
    current: Vec<Option<u64>>,
}

/// A parameter as the driver describes it.
#[derive(Debug)]
pub struct Declared {
    pub name: String,
    /// With typedefs unresolved.
    pub type_name: String,
    pub space: Option<Space>,
    pub is_image: bool,
}

impl Kernel {
    pub(super) fn raw(&self) -> Raw {
        self.handle.0
    }

    pub fn parameters(&self) -> Result<Vec<Declared>, Failure> {
        let describe = |index| {
            let about = |name| info!(clGetKernelArgInfo(self.raw(), index, name));
            let access: u32 = query(about(cl::CL_KERNEL_ARG_ACCESS_QUALIFIER))?;
            let type_name = query_text(about(cl::CL_KERNEL_ARG_TYPE_NAME))?;
            let is_pointer = type_name.ends_with('*');
            Ok(Declared {
                name: query_text(about(cl::CL_KERNEL_ARG_NAME))?,
                space: match query(about(cl::CL_KERNEL_ARG_ADDRESS_QUALIFIER))? {
                    cl::CL_KERNEL_ARG_ADDRESS_GLOBAL => Some(Space::Global),
                    cl::CL_KERNEL_ARG_ADDRESS_CONSTANT => Some(Space::Constant),
                    cl::CL_KERNEL_ARG_ADDRESS_LOCAL => Some(Space::Local),
                    _ => None,
                },
                is_image: access != cl::CL_KERNEL_ARG_ACCESS_NONE && !is_pointer,
                type_name,
            })
        };
        (0..self.current.len() as u32).map(describe).collect()
    }

    /// An empty buffer has no memory, and is passed as a null pointer.
    #[inline]
    pub fn set_memory(&mut self, index: usize, memory: Option<&Memory>) -> Result<(), Failure> {
        let (raw, id) = memory.map_or((ptr::null_mut(), 0), |memory| (memory.raw(), memory.id));
        self.set(index, Some(id), size_of::<Raw>(), (&raw const raw).cast())
    }

    #[inline]
    pub fn set_local(&mut self, index: usize, bytes: usize) -> Result<(), Failure> {
        self.set(index, Some(bytes as u64), bytes, ptr::null())
    }

    /// # Safety
    /// The parameter takes plain data, or it takes a sampler and `bytes` hold a live one.
    #[inline]
    pub unsafe fn set_value(&mut self, index: usize, bytes: &[u8]) -> Result<(), Failure> {
        let identity = match <[u8; 4]>::try_from(bytes) {
            Ok(word) => Some(u32::from_ne_bytes(word).into()),
            Err(_) if bytes.len() > size_of::<u64>() => None,
            Err(_) => Some(bytes.iter().fold(0, |packed, &byte| packed << 8 | u64::from(byte))),
        };
        self.set(index, identity, bytes.len(), bytes.as_ptr().cast())
    }

    #[inline]
    fn set(
        &mut self,
        index: usize,
        identity: Option<u64>,
        size: usize,
        value: *const c_void,
    ) -> Result<(), Failure> {
        if identity.is_none() || self.current[index] != identity {
            self.current[index] = None;
            call!(clSetKernelArg(self.raw(), index as u32, size, value))?;
            self.current[index] = identity;
        }
        Ok(())
    }
}
