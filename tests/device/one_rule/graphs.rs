//! The graphs that random programs are made of, and what each means.

use gpu_graph::__private::MockKernel;
use gpu_graph::{Buffer, Context, Event, Run, Stream, gpu_graph};

use super::interpreter::{Needs, SCRATCH, Stage, blend};
use crate::support::Result;

// All take the same arguments, so that a program can call any. `stages` says what each does.
macro_rules! graphs {
    ($a:ident $x:ident $y:ident $salt:ident $delay:ident $go:ident; $($name:ident { $($body:tt)* })*) => {
        gpu_graph! {$(
            #[allow(unused_variables)]
            graph $name($a: &Buffer<u32>, $x: &mut Buffer<u32>, $y: &mut Buffer<u32>, $salt: u32, $delay: u32, $go: &Event) {
                unsafe kernels "kernels/tests.cl";
                $($body)*
            }
        )*}

        pub type Launcher = Box<dyn Fn(Option<&Stream>, [&mut Buffer<u32>; 3], u32, u32, &Event) -> gpu_graph::Result<Handle> + Sync>;

        pub fn launchers(ctx: &Context) -> Result<Vec<Launcher>> {
            Ok(vec![$({
                let graph = $name::new(ctx)?;
                Box::new(move |stream, [a, x, y], salt, delay, go| {
                    let graph = stream.map_or_else(|| graph.clone(), |stream| graph.on(stream));
                    graph.launch(a, x, y, salt, delay, go).map(Handle::of)
                })
            }),*])
        }
    };
}

graphs! { a x y salt delay go;
    Chain { blend[1](a, x, salt, delay); blend[1](x, y, salt, 0); blend[1](y, x, salt, 0); }
    Fork { stage one = blend[1](a, x, salt, delay) after two; stage two = blend[1](a, y, salt, 0); }
    Gated { blend[1](a, x, salt, 0); blend[1](x, y, salt, delay) after go; }
    Hosted {
        blend[1](a, y, salt, delay);
        host(&a, &mut x) {
            if salt % 4 == 0 { Err("unlucky")? }
            x[0] = blend(a[0], x[0], salt);
        };
    }
    Scratch { let t: [u32; 1]; copy(a, t); blend[1](t, x, salt, delay); fill(t, salt); blend[1](t, y, salt, 0); }
    Swapping { for _ in 0..3 { blend[1](a, x, salt, delay); swap(x, y); } }
    Replace { copy(a, x); fill(y, salt); }
    Siblings { add[1](x, salt); add[1](y, salt); }
    Unwritten { let t: [u32; 1]; blend[1](a, t, salt, delay); blend[1](t, x, salt, 0); }
    Long {
        for pass in 0..PASSES {
            let t: [u32; 1 + pass % 3];
            fill(t, salt);
            blend[1](a, t, salt, 0);
            Inner(&t, &mut x, salt);
            swap(x, y);
        }
    }
    ReadBack { let value = host(&a) { a[0] }; add[1](x, value); }
}

gpu_graph! {
    graph Inner(a: &Buffer<u32>, x: &mut Buffer<u32>, salt: u32) {
        unsafe kernels "kernels/tests.cl";
        let t: [u32; 1];
        blend[1](a, t, salt, 0);
        blend[1](t, x, salt, 0);
    }
}

/// Enough for a loop to take several batches.
const PASSES: usize = 12;
pub const LONG: usize = 9;
/// The last graph reads a value back, so it cannot be captured.
pub const CAPTURABLE: usize = 10;

/// The kernels of `tests.cl` that the graphs call, for the mock device.
pub const KERNELS: &[MockKernel] = &[
    MockKernel {
        name: "blend",
        parameters: 4,
        run: |i, all| all.set(1, i, blend(all.get(0, i), all.get(1, i), all.get(2, 0))),
    },
    MockKernel {
        name: "add",
        parameters: 2,
        run: |i, all| all.set(0, i, all.get(0, i).wrapping_add(all.get(1, 0))),
    },
];

/// A run without its type.
pub struct Handle {
    pub cancel: Box<dyn Fn()>,
    pub event: Event,
}

impl Handle {
    fn of<O: 'static>(run: Run<O>) -> Self {
        Self { event: run.event(), cancel: Box::new(move || run.cancel()) }
    }
}

pub fn stages(graph: usize, [a, x, y]: [usize; 3]) -> Vec<(Stage, Needs)> {
    use Stage::{Add, AddValueOf, Blend, Copy, Declare, Fill, Swap};
    let [t, u] = SCRATCH;
    let free = |stages: &[Stage]| stages.iter().map(|&stage| (stage, Needs::Nothing)).collect();
    match graph {
        0 => free(&[Blend(a, x), Blend(x, y), Blend(y, x)]),
        1 => vec![(Blend(a, y), Needs::Nothing), (Blend(a, x), Needs::Previous)],
        2 => vec![(Blend(a, x), Needs::Nothing), (Blend(x, y), Needs::Gate)],
        3 => vec![(Blend(a, y), Needs::Nothing), (Blend(a, x), Needs::Luck)],
        4 => free(&[Declare(t), Copy(a, t), Blend(t, x), Fill(t), Blend(t, y)]),
        5 => free(&[Blend(a, x), Swap(x, y)].repeat(3)),
        6 => free(&[Copy(a, x), Fill(y)]),
        7 => free(&[Add(x), Add(y)]),
        8 => free(&[Declare(t), Blend(a, t), Blend(t, x)]),
        LONG => {
            let inner = [Declare(u), Blend(t, u), Blend(u, x)];
            free(
                &[&[Declare(t), Fill(t), Blend(a, t)][..], &inner, &[Swap(x, y)]]
                    .concat()
                    .repeat(PASSES),
            )
        }
        _ => free(&[AddValueOf(a, x)]),
    }
}
