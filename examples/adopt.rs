//! An existing opencl3 program that hands its context and buffers to a graph for one step, and
//! carries on. It measures a signal, has the graph smooth it, and then finds its slopes.

use std::error::Error;
use std::ptr;

use gpu_graph::{Buffer, gpu_graph};
use opencl3::command_queue::CommandQueue;
use opencl3::context::Context;
use opencl3::device::{CL_DEVICE_TYPE_ALL, Device, get_all_devices};
use opencl3::kernel::{ExecuteKernel, Kernel};
use opencl3::memory::{self, CL_MEM_READ_WRITE, ClMem};
use opencl3::program::Program;
use opencl3::types::CL_BLOCKING;

/// The kernels that the program still launches itself.
const OLD_KERNELS: &str = "
    kernel void measure(global int *signal) {
        int i = get_global_id(0);
        signal[i] = i * 7919 % 1000;
    }
    kernel void slopes(global const int *signal, global int *slope) {
        int i = get_global_id(0);
        slope[i] = signal[i] - signal[max(i - 1, 0)];
    }";
const PASSES: u32 = 3;

gpu_graph! {
    /// The step that has moved over.
    graph Smooth(signal: &mut Buffer<i32>, passes: u32) {
        unsafe kernels inline "
            kernel void blur(global const int *x, global int *y, int n) {
                int i = get_global_id(0);
                y[i] = (x[max(i - 1, 0)] + 2 * x[i] + x[min(i + 1, n - 1)]) / 4;
            }";

        let next: [i32; signal.len()];
        for _ in 0..passes {
            blur[signal.len()](signal, next, signal.len());
            swap(signal, next);
        }
    }
}

fn main() -> Result<(), Box<dyn Error>> {
    let device = *get_all_devices(CL_DEVICE_TYPE_ALL)?.first().ok_or("there is no device")?;
    let context = Context::from_device(&Device::new(device))?;
    let queue = CommandQueue::create_default(&context, 0)?;
    let program = Program::create_and_build_from_source(&context, OLD_KERNELS, "")?;
    let measure = Kernel::create(&program, "measure")?;
    let slopes = Kernel::create(&program, "slopes")?;

    // SAFETY: the device is the context's.
    let ctx = unsafe { gpu_graph::Context::from_raw(context.get(), device) }?;
    let smooth = Smooth::new(&ctx)?;

    for n in [1, 2, 67, 1009] {
        // SAFETY: the buffers have no host memory.
        let create = || unsafe {
            memory::Buffer::<i32>::create(&context, CL_MEM_READ_WRITE, n, ptr::null_mut())
        };
        let (signal, slope, mut found) = (create()?, create()?, vec![0; n]);

        // SAFETY: there is an element for each work-item.
        unsafe {
            ExecuteKernel::new(&measure)
                .set_arg(&signal)
                .set_global_work_size(n)
                .enqueue_nd_range(&queue)?;
        }

        queue.finish()?;
        // SAFETY: the queue is empty, and stays so until the run has ended.
        let mut adopted = unsafe { ctx.buffer_from_raw(signal.get()) }?;
        smooth.run(&mut adopted, PASSES)?;

        // SAFETY: there is an element for each work-item, and the read blocks.
        unsafe {
            ExecuteKernel::new(&slopes)
                .set_arg(&signal)
                .set_arg(&slope)
                .set_global_work_size(n)
                .enqueue_nd_range(&queue)?;
            queue.enqueue_read_buffer(&slope, CL_BLOCKING, 0, &mut found, &[])?;
        }
        assert_eq!(found, in_plain_rust(n));
        println!("{n} slopes on {} agree with plain Rust", ctx.info());
    }
    Ok(())
}

fn in_plain_rust(n: usize) -> Vec<i32> {
    let (left, right) = (|i: usize| i.saturating_sub(1), |i: usize| (i + 1).min(n - 1));
    let mut x: Vec<_> = (0..n as i32).map(|i| i * 7919 % 1000).collect();
    for _ in 0..PASSES {
        x = (0..n).map(|i| (x[left(i)] + 2 * x[i] + x[right(i)]) / 4).collect();
    }
    (0..n).map(|i| x[i] - x[left(i)]).collect()
}
