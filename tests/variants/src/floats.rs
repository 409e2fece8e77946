//! What floating-point kernels do: things that a compiler may round differently once it knows that
//! buffers are distinct, or what an argument is.
//!
//! Each idiom adds at most 1 to an item, and the kernel then scales that back. So values stay
//! between -1 and 1, and a difference in rounding stays small.

use crate::kernel::Kernel;

pub type Idiom = fn(&mut Kernel);

pub const IDIOMS: &[Idiom] = &[
    stores_a_product_and_adds_to_it,
    sums_products_in_memory,
    multiplies_two_scalars,
    sums_two_products,
    divides_by_an_integer,
    calls_functions_of_a_counter,
];

pub fn write(kernel: &mut Kernel, idioms: [Idiom; 2]) {
    kernel.take("float scale", "scale");
    kernel.take("float bias", "0.37");
    // The stage before stored a product, and so does this one.
    kernel.state("out[i] += in[i];");
    idioms.iter().for_each(|idiom| idiom(kernel));
    kernel.state("out[i] *= 0.245f;");
}

/// The store and the addition can only be contracted if the load between them may move.
fn stores_a_product_and_adds_to_it(kernel: &mut Kernel) {
    let load = kernel.load();
    kernel.state(format!("out[i] = out[i] * scale; out[i] += {load};"));
}

fn sums_products_in_memory(kernel: &mut Kernel) {
    let other = if kernel.is_element_wise { "in[i]" } else { "in[(i + k) % n]" };
    kernel.state(format!("for (int k = 0; k < knob; k++) out[i] += 0.07f * in[i] * {other};"));
}

/// Such a product may be folded, or moved out of a loop, and then no longer be contracted.
fn multiplies_two_scalars(kernel: &mut Kernel) {
    kernel.state("out[i] += scale * bias;");
    kernel.state("out[i] += knob * 0.031f;");
}

/// Either product could be the one that is contracted.
fn sums_two_products(kernel: &mut Kernel) {
    let [first, second] = [(); 2].map(|()| kernel.load());
    kernel.state(format!("out[i] += {first} * bias + {second} * (knob * 0.043f);"));
}

/// Division by a constant may become a multiplication.
fn divides_by_an_integer(kernel: &mut Kernel) {
    let load = kernel.load();
    kernel.state(format!("out[i] += {load} / knob + (float)i / n / 3;"));
}

/// In an unrolled loop, the compiler would compute them with its own library.
fn calls_functions_of_a_counter(kernel: &mut Kernel) {
    kernel.state(
        "for (int k = 1; k <= knob; k++) \
         out[i] += in[i] * (sin(0.7f * k) + exp(-0.3f * k) + sqrt((float)k / knob)) / (3 * knob);",
    );
}
