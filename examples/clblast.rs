//! Another library between two kernels of ours: CLBlast multiplies matrices on a raw queue.
//!
//! It needs CLBlast (Debian's `libclblast-dev`) and `--features clblast`.

use std::ffi::{c_int, c_void};
use std::ptr;

use gpu_graph::{Context, Result, gpu_graph};

type Handle = *mut c_void;

const ROW_MAJOR: c_int = 101;
const AS_IT_IS: c_int = 111;

#[link(name = "clblast")]
unsafe extern "C" {
    #[rustfmt::skip]
    fn CLBlastSgemm(
        layout: c_int,
        transpose_a: c_int,
        transpose_b: c_int,
        m: usize,
        n: usize,
        k: usize,
        alpha: f32,
        a: Handle,
        a_offset: usize,
        a_stride: usize,
        b: Handle,
        b_offset: usize,
        b_stride: usize,
        beta: f32,
        c: Handle,
        c_offset: usize,
        c_stride: usize,
        queue: *const Handle,
        event: *mut Handle,
    ) -> c_int;
    safe fn CLBlastClearCache() -> c_int;
}

gpu_graph! {
    /// `max(0, (a - 0.5) b)`, for square matrices.
    pub graph Layer(n: usize, a: &[f32; n * n], b: &[f32; n * n]) -> (c: [f32; n * n]) {
        unsafe kernels inline r#"
            kernel void centre(global const float *x, global float *y) {
                y[get_global_id(0)] = x[get_global_id(0)] - 0.5f;
            }
            kernel void rectify(global float *x) { x[get_global_id(0)] = fmax(x[get_global_id(0)], 0); }
        "#;

        let centred: [f32; n * n];
        centre[n * n](a, centred);
        fill(c, 0);
        if n > 0 {
            stage multiply = unsafe raw(queue, &centred, &b, &mut c) {
                let status = CLBlastSgemm(
                    ROW_MAJOR, AS_IT_IS, AS_IT_IS, n, n, n,
                    1.0, centred, 0, n, b, 0, n, 0.0, c, 0, n, &queue, ptr::null_mut(),
                );
                if status != 0 {
                    Err(format!("CLBlastSgemm failed with {status}"))?;
                }
            };
        }
        rectify[n * n](c);
    }
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    let graph = Layer::new(&ctx)?;
    for n in [0, 1, 67, 100] {
        let [a, b] = [(); 2].map(|()| (0..n * n).map(|_| fastrand::f32()).collect::<Vec<_>>());
        let out = graph.run(n, &a, &b)?;
        for (index, got) in out.c.iter().enumerate() {
            let terms = (0..n).map(|k| (a[index / n * n + k] - 0.5) * b[k * n + index % n]);
            assert!((got - terms.sum::<f32>().max(0.0)).abs() < 1e-3);
        }
        println!("{n} x {n} on {} agrees with plain Rust", ctx.info());
    }
    // Otherwise CLBlast releases its programs at exit, when the driver may be gone.
    CLBlastClearCache();
    Ok(())
}
