//! Generates graphs and their kernels, to compare each optimised variant with the plain kernel.
//!
//! Most kernels are near misses: one detail forbids a step that would otherwise be allowed. Builds
//! are too slow to leave coverage to chance, so details are dealt like cards. Each round has every
//! one of them, in different company.

mod deck;
mod floats;
mod graph;
mod integers;
mod kernel;
mod round;
mod space;

use graph::Graph;
use proc_macro::TokenStream;
use round::Round;

const ROUNDS: usize = 5;

/// Expands to a constant for each family of graphs, such as `INTEGER_LOOPS`, which holds a slice of
/// `Case`s for each round. It takes a seed.
#[proc_macro]
pub fn cases(seed: TokenStream) -> TokenStream {
    let seed: u64 = seed.to_string().parse().expect("the seed is a number");
    let mut random = fastrand::Rng::with_seed(seed);
    let rounds = [(); ROUNDS].map(|()| Round::new(random.fork()).families());
    let constants = rounds[0].iter().enumerate().map(|(family, (name, graphs))| {
        let slices = rounds.each_ref().map(|families| {
            let cases: Vec<_> = families[family].1.iter().map(case).collect();
            format!("&[{}]", cases.join(","))
        });
        format!("pub const {name}: &[&[Case<{}>]] = &[{}];", graphs[0].element, slices.join(","))
    });
    constants.collect::<String>().parse().expect("the generator writes Rust")
}

/// An expression of the tests' type `Case`.
fn case(graph: &Graph) -> String {
    let (text, element, sizes) = (graph.to_string(), graph.element, graph.sizes);
    format!(
        "{{
            gpu_graph::gpu_graph! {{ {text} }}
            impl Graph<{element}> for Generated {{
                fn run(&self, values: Values, buffers: &mut Buffers<{element}>) -> gpu_graph::Result<()> {{
                    let (Values {{ size: [w, h, d], passes, knob, scale }}, [a, b, c, tally]) = (values, buffers);
                    Generated::run(self, w, h, d, passes, knob, scale, a, b, c, tally).map(drop)
                }}
                fn explanation(&self) -> String {{
                    self.explain()
                }}
            }}
            Case {{ text: {text:?}, sizes: {sizes:?}, new: |ctx| Ok(Box::new(Generated::new(ctx)?)) }}
        }}"
    )
}
