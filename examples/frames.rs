//! A stream of frames with three in flight, so that one frame's transfers overlap another's kernel.

use std::collections::VecDeque;

use gpu_graph::{Buffer, Context, HostBuffer, Result, gpu_graph};
use indicatif::ProgressBar;

const IN_FLIGHT: usize = 3;

gpu_graph! {
    /// How far each pixel is from a background that slowly follows the frames.
    pub graph Motion(frame: HostBuffer<u8>, background: &mut Buffer<u8>) -> (motion: [u8; frame.len()]) {
        unsafe kernels inline r#"
            kernel void compare(global const uchar *frame, global uchar *background, global uchar *motion) {
                size_t i = get_global_id(0);
                motion[i] = abs_diff(frame[i], background[i]);
                background[i] = (3 * background[i] + frame[i]) / 4;
            }
        "#;
        require background.len() == frame.len();

        compare[frame.len()](frame, background, motion);
    }
}

fn draw(number: usize, frame: &mut [u8]) {
    fastrand::Rng::with_seed(number as u64).fill(frame);
}

fn reference(number: usize, background: &mut [u8]) -> Vec<u8> {
    let mut frame = vec![0; background.len()];
    draw(number, &mut frame);
    let motion = frame.into_iter().zip(background).map(|(pixel, old)| {
        pixel.abs_diff(std::mem::replace(old, ((3 * u16::from(*old) + u16::from(pixel)) / 4) as u8))
    });
    motion.collect()
}

/// Checks every frame against plain Rust.
pub fn verify(ctx: &Context, pixels: usize, frames: usize, progress: &ProgressBar) -> Result<()> {
    let graph = Motion::new(ctx)?;
    let (mut background, mut on_host) = (ctx.zeros(pixels)?, vec![0; pixels]);
    let (mut in_flight, mut launched) = (VecDeque::new(), 0);
    for number in 0..frames {
        while in_flight.len() < IN_FLIGHT && launched < frames {
            let mut frame = ctx.host_buffer(pixels)?;
            draw(launched, &mut frame);
            in_flight.push_back(graph.launch(frame, &mut background)?);
            launched += 1;
        }
        let oldest = in_flight.pop_front().expect("this frame was launched");
        assert_eq!(oldest.wait()?.motion, reference(number, &mut on_host));
        progress.inc(1);
    }
    progress.finish();
    Ok(())
}

fn main() -> Result<()> {
    let (ctx, frames) = (Context::open()?, 30);
    verify(&ctx, 160 * 120, frames, &ProgressBar::new(frames as u64))?;
    println!("{frames} frames on {} agree with plain Rust", ctx.info());
    Ok(())
}
