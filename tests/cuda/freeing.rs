//! Freeing waits for other libraries' streams, and nothing waits for freeing.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;
use std::time::{Duration, Instant};

use cudarc::driver::sys::{self, CUpointer_attribute, CUresult, CUstream_flags};
use gpu_graph::{Buffer, gpu_graph};

use crate::support::{A_WHILE, Add, eventually, is_alone};
use crate::{Result, cuda};

static IS_STALLED: AtomicBool = AtomicBool::new(true);
static ADDRESS: AtomicU64 = AtomicU64::new(0);

extern "C" fn stall(_: *mut c_void) {
    let start = Instant::now();
    while IS_STALLED.load(SeqCst) && start.elapsed() < Duration::from_secs(10) {
        thread::sleep(Duration::from_millis(1));
    }
    IS_STALLED.store(false, SeqCst);
}

gpu_graph! {
    graph StallAnotherStream(x: &Buffer<u8>) {
        unsafe cuda(_ours, &x) {
            ADDRESS.store(x, SeqCst);
            let mut theirs = null_mut();
            sys::cuStreamCreate(&raw mut theirs, CUstream_flags::CU_STREAM_NON_BLOCKING as u32).result()?;
            sys::cuLaunchHostFunc(theirs, Some(stall), null_mut()).result()?
        };
    }
}

fn is_allocated(address: u64) -> bool {
    let (mut id, name) = (0u64, CUpointer_attribute::CU_POINTER_ATTRIBUTE_BUFFER_ID);
    // SAFETY: this attribute has 64 bits, and any address may be asked about.
    unsafe {
        sys::cuPointerGetAttribute((&raw mut id).cast(), name, address) == CUresult::CUDA_SUCCESS
    }
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn runs_go_on_while_freeing_waits_for_a_foreign_stream() -> Result {
    // Other tests load modules, which waits for the device too.
    if !is_alone(&[("GPU_GRAPH_OPTIMIZE", "0")]) {
        return Ok(());
    }
    let ctx = cuda()?;
    let (add, mut x, large) = (Add::new(&ctx)?, ctx.zeros(64)?, ctx.zeros(64 << 20)?);
    add.run(&mut x, 1)?;
    ctx.synchronize()?;
    StallAnotherStream::new(&ctx)?.run(&large)?;
    drop(large);
    ctx.trim();
    for _ in 0..4 {
        thread::sleep(A_WHILE);
        add.run(&mut x, 1)?;
    }
    assert!(is_allocated(ADDRESS.load(SeqCst)));
    assert!(IS_STALLED.swap(false, SeqCst), "something waited for the other stream");
    eventually(|| !is_allocated(ADDRESS.load(SeqCst)));
    assert_eq!(x.to_vec()?, [5; 64]);
    Ok(())
}
