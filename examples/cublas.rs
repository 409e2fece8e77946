//! Another library between two kernels of ours: cuBLAS multiplies matrices on a CUDA stream.
//!
//! It needs an NVIDIA GPU, cuBLAS and `--features cuda`.

use std::ffi::c_void;
use std::ptr::without_provenance_mut;
use std::sync::{Arc, Mutex};

use cudarc::cublas::result::{self as cublas, CublasError};
use cudarc::cublas::sys::cublasOperation_t::CUBLAS_OP_N;
use cudarc::cublas::sys::{cublasHandle_t, is_culib_present};
use gpu_graph::{Api, Context, gpu_graph};

/// A cuBLAS handle. It is made inside a stage, where the device's context is current.
#[derive(Default)]
pub struct Blas(Option<cublasHandle_t>);

// SAFETY: a handle may be used from any thread, one at a time.
unsafe impl Send for Blas {}

impl Blas {
    /// Enqueues `c = a b`, for square matrices that are stored by rows.
    ///
    /// # Safety
    /// The stream is valid, and each address is that of `n * n` floats on the device.
    unsafe fn multiply(
        &mut self,
        stream: *mut c_void,
        n: i32,
        addresses: [u64; 3],
    ) -> Result<(), CublasError> {
        let handle = *self.0.insert(self.0.map_or_else(cublas::create_handle, Ok)?);
        let [a, b, c] = addresses.map(|address| without_provenance_mut(address as usize));
        // SAFETY: the caller's promise. cuBLAS stores by columns, so it gets the transposed product.
        unsafe {
            cublas::set_stream(handle, stream.cast())?;
            cublas::sgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &1.0, b, n, a, n, &0.0, c, n)
        }
    }
}

impl Drop for Blas {
    fn drop(&mut self) {
        // SAFETY: nothing else has the handle.
        _ = self.0.map(|handle| unsafe { cublas::destroy_handle(handle) });
    }
}

gpu_graph! {
    /// `max(0, (a - 0.5) b)`, for square matrices.
    pub graph Layer(blas: Arc<Mutex<Blas>>, n: usize, a: &[f32; n * n], b: &[f32; n * n])
        -> (c: [f32; n * n])
    {
        unsafe kernels inline r#"
            kernel void centre(global const float *x, global float *y) {
                y[get_global_id(0)] = x[get_global_id(0)] - 0.5f;
            }
            kernel void rectify(global float *x) { x[get_global_id(0)] = fmax(x[get_global_id(0)], 0); }
        "#;

        require n > 0;
        let centred: [f32; n * n];
        centre[n * n](a, centred);
        stage multiply = unsafe cuda(stream, &centred, &b, &mut c) {
            blas.lock().unwrap().multiply(stream, n.try_into()?, [centred, b, c])?;
        };
        rectify[n * n](c);
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let ctx = Context::builder().api(Api::Cuda).open()?;
    // SAFETY: it is NVIDIA's library, whose initialisers ask nothing of the caller.
    if !unsafe { is_culib_present() } {
        return Err("cuBLAS is not installed, or not on the library path".into());
    }
    let (graph, blas) = (Layer::new(&ctx)?, Arc::<Mutex<Blas>>::default());
    for n in [1, 67, 100] {
        let [a, b] = [(); 2].map(|()| (0..n * n).map(|_| fastrand::f32()).collect::<Vec<_>>());
        let out = graph.run(blas.clone(), n, &a, &b)?;
        for (index, got) in out.c.iter().enumerate() {
            let terms = (0..n).map(|k| (a[index / n * n + k] - 0.5) * b[k * n + index % n]);
            assert!((got - terms.sum::<f32>().max(0.0)).abs() < 1e-3);
        }
        println!("{n} x {n} on {} agrees with plain Rust", ctx.info());
    }
    Ok(())
}
