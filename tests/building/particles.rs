//! The example, against plain Rust, at awkward sizes.

#[allow(dead_code, reason = "it also has a `main`")]
#[path = "../../examples/particles.rs"]
mod example;

use example::{deviation, simulate};
use gpu_graph::ErrorKind;

use crate::support::{Result, fails, open};

/// In OpenCL C, and in Rust.
type Law = (&'static str, fn(f64) -> f64);

const LAWS: [Law; 2] =
    [("9 * r * (1 - r)", |r| 9.0 * r * (1.0 - r)), ("cos(r) * (r - 1)", |r| r.cos() * (r - 1.0))];

#[test]
fn each_law_in_each_precision_agrees_with_plain_rust() -> Result {
    let ctx = open();
    for (text, law) in LAWS {
        for (count, steps) in [(0, 2), (1, 2), (2, 0), (97, 13), (300, 7)] {
            // SAFETY: the laws touch no memory.
            let ((narrow, _), (wide, _)) = unsafe {
                (
                    simulate::<f32>(&ctx, text, count, steps)?,
                    simulate::<f64>(&ctx, text, count, steps)?,
                )
            };
            assert_eq!((narrow.len(), wide.len()), (count, count));
            assert!(deviation(&narrow, law, steps) < 1e-4, "{count} under {text}");
            assert!(deviation(&wide, law, steps) < 1e-12, "{count} under {text}");
        }
    }
    Ok(())
}

#[test]
fn the_list_grows_as_the_particles_gather() -> Result {
    let (ctx, (text, law)) = (open(), LAWS[0]);
    // SAFETY: the law touches no memory.
    let [first, last] = [1, 40].map(|steps| unsafe { simulate::<f64>(&ctx, text, 61, steps) });
    let ((_, first_room), (ends, last_room)) = (first?, last?);
    assert!(2 < first_room && first_room < last_room, "{first_room}, {last_room}");
    assert!(deviation(&ends, law, 40) < 1e-9);
    Ok(())
}

#[test]
fn a_law_with_a_mistake_is_an_error_that_quotes_it() {
    // SAFETY: it does not build.
    let outcome = unsafe { simulate::<f32>(&open(), "1 / radius", 3, 1) };
    fails(outcome, ErrorKind::Build, &["Particles<f32>", "could not build SOURCE", "radius"]);
}
