//! Loads PTX, and finds its kernels.

use std::collections::HashMap;
use std::ffi::CString;
use std::sync::Arc;

use cudarc::driver::sys::CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN;
use cudarc::driver::sys::CUfunction_attribute::*;
use cudarc::driver::sys::{self, CUfunction};

use super::assembler::assemble;
use super::driver::{Raw, call, get};
use super::owner::{Owned, Owner, Resource};
use super::ptx::{self, EntryPoint, PtxParameter, Translation};
use super::recording::LoadedKernel;
use crate::{Error, ErrorKind, Result};

#[derive(Debug)]
pub struct Module {
    raw: Raw<sys::CUmod_st>,
    kernels: HashMap<String, Option<EntryPoint>>,
    pub prints: bool,
    /// The most that a group can have.
    shared_memory: usize,
    _owned: Owned,
}

impl Module {
    /// `text` is as OpenCL's compiler writes it. The context must have been entered.
    pub fn load(owner: &Arc<Owner>, text: &str) -> Result<Arc<Self>> {
        let refuse = |unknown| {
            let message =
                format!("it cannot run through CUDA, as its PTX has {unknown}; use OpenCL");
            Error::new(ErrorKind::Build, message)
        };
        let Translation { text, kernels, prints, has_calls } =
            ptx::translate(text).map_err(refuse)?;
        let text = CString::new(text).map_err(|_| refuse("a NUL character".into()))?;
        let shared_memory =
            owner.primary.attribute(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let raw = assemble(&text, has_calls)?;
        let _owned = owner.own(Resource::Module(Raw(raw)), text.count_bytes());
        Ok(Arc::new(Self { raw: Raw(raw), kernels, prints, shared_memory, _owned }))
    }

    /// The context must have been entered.
    pub fn function(self: &Arc<Self>, name: &str) -> Result<Arc<LoadedKernel>> {
        let Some(Some(entry)) = self.kernels.get(name) else {
            let message = format!(
                "the kernel `{name}` takes an image or a sampler, and there are none through CUDA; \
                 use OpenCL"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        };
        let (plain, most_items) = self.find(name, entry)?;
        let twin = entry.twin.as_ref().map(|twin| self.find(twin, entry)).transpose()?;
        let twin = twin.filter(|&(_, items)| items >= most_items).map(|(twin, _)| Raw(twin));
        let (plain, entry, _module) = (Raw(plain), entry.clone(), self.clone());
        Ok(Arc::new(LoadedKernel { plain, twin, entry, most_items, _module }))
    }

    /// A function, and the most work-items that a group of it can have.
    fn find(&self, name: &str, entry: &EntryPoint) -> Result<(CUfunction, usize)> {
        let name = CString::new(name).expect("the text that it is from has no NUL");
        let function = get!(cuModuleGetFunction(self.raw.0, name.as_ptr()))?;
        let attribute = |name| get!(cuFuncGetAttribute(name, function)).map(|it: i32| it);
        // Padding may take a launch beyond what a kernel gets without asking.
        if entry.parameters.iter().any(|it| matches!(it, PtxParameter::Local { .. })) {
            let room = self.shared_memory as i32 - attribute(CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES)?;
            let name = CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
            call!(cuFuncSetAttribute(function, name, room))?;
        }
        Ok((function, attribute(CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)? as usize))
    }
}
