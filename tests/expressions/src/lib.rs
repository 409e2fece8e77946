//! Generates integer expressions, to compare a graph's arithmetic with Rust's.
//!
//! Type inference is under test, so rustc itself must see each expression twice: in a plain
//! function and in a graph.

mod generator;

use generator::{Case, Generator, Type};
use proc_macro::TokenStream;

const GRAPHS_PER_TYPE: u64 = 10;
/// The time to compile a body grows faster than its length.
const CASES_PER_GRAPH: usize = 25;

/// Expands to a `#[test]` for each integer type of up to 64 bits. It takes a seed.
#[proc_macro]
pub fn comparisons(seed: TokenStream) -> TokenStream {
    let seed: u64 = seed.to_string().parse().expect("the seed is a number");
    let mut seeds = fastrand::Rng::with_seed(seed);
    let tests = Type::ALL.map(|ty| {
        let graphs: String = (0..GRAPHS_PER_TYPE).map(|_| compare(ty, seeds.u64(..))).collect();
        format!(
            "#[test] fn expressions_of_{ty}() -> gpu_graph::Result<()> {{
                let ctx = gpu_graph::Context::open()?;
                {graphs}
                Ok(())
            }}"
        )
    });
    tests.concat().parse().expect("the generator writes Rust")
}

/// A block that evaluates some expressions both ways.
fn compare(ty: Type, seed: u64) -> String {
    let mut generator = Generator::new(ty, seed);
    let cases: Vec<_> = (0..CASES_PER_GRAPH).map(|_| generator.case()).collect();
    let (parameters, arguments) = (generator.parameters(), generator.arguments());
    let lets: String = cases.iter().map(|case| case.lets.as_str()).collect();
    let in_rust: String = cases.iter().map(|case| format!("{},", case.text)).collect();
    let texts: Vec<_> = cases.iter().map(|Case { lets, text }| format!("{lets} {text}")).collect();
    // Conditions and integer arguments are rewritten in different ways.
    let stages = cases.iter().enumerate().map(|(at, Case { text, .. })| match at % 5 {
        0 => format!("require {text} == want[{at}]; fill(got[{at}..{}], want[{at}]);", at + 1),
        _ => format!("fill(got[{at}..{}], {text});", at + 1),
    });
    let (stages, element): (String, _) =
        (stages.collect(), if ty.is_signed { "i64" } else { "u64" });
    format!(
        "{{
            fn in_rust({parameters}) -> [{ty}; {CASES_PER_GRAPH}] {{ {lets} [{in_rust}] }}
            gpu_graph::gpu_graph! {{
                graph InGraph({parameters} want: [{ty}; {CASES_PER_GRAPH}]) -> (got: [{element}; {CASES_PER_GRAPH}]) {{
                    {lets} {stages}
                }}
            }}
            let want = in_rust({arguments});
            let got = InGraph::new(&ctx)?.run({arguments} want)?.got;
            for (at, text) in {texts:?}.into_iter().enumerate() {{
                assert_eq!(got[at], want[at] as {element}, \"{{text}} with {arguments}\");
            }}
        }}"
    )
}
