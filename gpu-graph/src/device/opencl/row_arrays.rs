//! Copies between a buffer and a 1D image array, for a driver that refuses to.
//!
//! NVIDIA's only reaches the first layer that way, but copies any layer to another image. So each
//! layer goes through an array of one.

use gpu_graph_core::opencl_c::ImageKind;

use super::api::Raw;
use super::memory;
use super::queue::{Enqueued, Target};
use crate::device::operation::Place;
use crate::device::{ImageShape, Layout};

/// `None` unless one is such an array and the other a buffer.
pub fn copy(context: Raw, from: Place, to: Place, target: Target) -> Option<Enqueued> {
    let (shape, is_to_buffer) = match (from.memory.layout.image, to.memory.layout.image) {
        (Some(shape), None) => (shape, true),
        (None, Some(shape)) => (shape, false),
        _ => return None,
    };
    let (array, buffer) = if is_to_buffer { (from, to) } else { (to, from) };
    let [width, layers, _] = shape.extent;
    let (one_layer, bytes) =
        (ImageShape { extent: [width, 1, 1], ..shape }, array.memory.layout.bytes / layers);
    (shape.kind == ImageKind::Image1dArray).then(|| {
        let row = memory::create(context, Layout { image: Some(one_layer), bytes })?;
        let (row, [first, middle, last]) = (Place { memory: &row, offset: 0 }, target.split());
        first.marker()?;
        for layer in 0..layers {
            let (part, at) =
                (Place { offset: buffer.offset + layer * bytes, ..buffer }, [0, layer, 0]);
            if is_to_buffer {
                middle.copy_region((array, at), (row, [0; 3]), one_layer.extent)?;
                middle.copy(row, part, bytes)?;
            } else {
                middle.copy(part, row, bytes)?;
                middle.copy_region((row, [0; 3]), (array, at), one_layer.extent)?;
            }
        }
        last.marker()
    })
}
