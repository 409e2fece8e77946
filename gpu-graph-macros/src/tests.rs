//! The macro never panics or hangs, whatever it is given, and always writes Rust.

use proc_macro2::{Delimiter, Group, TokenStream, TokenTree};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};

const VALID: &str = r#"
    pub graph All<R in [f32]>(n: u32, x: &[f32; n], h: HostBuffer<f32>, m: &mut Buffer<f32>, go: &Event, p: &image2d[f32; n, 2])
        -> (y: [f32; n], kept: [f32], total: f32)
    {
        unsafe kernels inline "kernel void k(global const float *a, global float *b, float s, int c, local float *l) { *b = *a; }
            kernel void im(read_only image2d_t i, sampler_t s) {}" options "-D A=1";
        unsafe kernels runtime TEXT declares "kernel void j(global R *a);" options "-w", TEXT as made;
        const TEXT: &str;
        const O: Option<u32>;
        const B: u32 = 16;
        const C: u32;
        require x.len() >= n * 2;
        let t: [f32; n.div_ceil(B)];
        stage a = k[n; B](x, t, 0.5, n + 1, local[f32; 4]) after go, b;
        stage b = fill(y[1..], 0);
        im[1, 2](p, S);
        let mut total: f32 = host(&t[..1], &mut m) { t[0] };
        'outer: for i in 0..n {
            if i > 1 { break 'outer; } else if let Some(z) = f(i) { swap(t, m); } else { copy(&h, y); }
            stage s = other::Sub::<B>(n, &t, &mut y, &mut total) after a;
            total += host() { 1.0 };
        }
        while total > 0.0 { unsafe raw(q, &x, &mut y) { g(q) } after s; }
        match n { 0 | 1 => fill(t, 0), k if k > 2 => { host(&t) { let f = |v| v + k; f(n); }; } _ => () }
        if let Some(o) = O && o > B { made::j[n](y); }
        let kept: [f32; n];
        copy(y, kept);
    }
"#;

#[derive(Clone, Copy, Debug)]
enum Edit {
    Delete,
    Replace,
    Insert,
}

/// Every token at every depth, groups too, in order.
fn all(tokens: TokenStream) -> Vec<TokenTree> {
    let each = tokens.into_iter().flat_map(|token| {
        let inside =
            if let TokenTree::Group(group) = &token { all(group.stream()) } else { Vec::new() };
        [token].into_iter().chain(inside)
    });
    each.collect()
}

fn mutate(
    tokens: TokenStream,
    countdown: &mut isize,
    edit: Edit,
    other: &TokenTree,
) -> TokenStream {
    let each = tokens.into_iter().flat_map(|token| {
        *countdown -= 1;
        match (*countdown == -1, edit, token) {
            (true, Edit::Delete, _) => vec![],
            (true, Edit::Replace, _) => vec![other.clone()],
            (true, Edit::Insert, token) => vec![other.clone(), token],
            (false, _, TokenTree::Group(group)) => {
                vec![
                    Group::new(group.delimiter(), mutate(group.stream(), countdown, edit, other))
                        .into(),
                ]
            }
            (false, _, token) => vec![token],
        }
    });
    each.collect()
}

#[test]
fn the_sample_is_valid() {
    let output = crate::compile(VALID.parse().unwrap()).to_string();
    assert!(!output.contains("compile_error"), "{output}");
}

#[test]
fn extreme_nesting_is_refused() {
    let wrap = |inner, _| TokenStream::from(TokenTree::from(Group::new(Delimiter::Brace, inner)));
    let mut input: TokenStream = "graph Deep()".parse().unwrap();
    input.extend((0..2000).fold(TokenStream::new(), wrap));
    assert!(crate::compile(input).to_string().contains("nest more than"));
}

#[test]
fn messages_quote_code_as_people_write_it() {
    for code in ["x[0][1] + f(y)[2]", "for n in [1, 2]", r#"name == "a [b]""#] {
        let text = crate::tokens::text_of(code.parse::<TokenStream>().unwrap());
        assert_eq!(text.matches(" [").count(), code.matches(" [").count(), "{text}");
    }
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn mutated_graphs_give_rust_or_errors(
        edits in prop::collection::vec(
            (any::<Index>(), any::<Index>(), prop::sample::select(&[Edit::Delete, Edit::Replace, Edit::Insert][..])),
            1..4,
        ),
    ) {
        let mut tokens: TokenStream = VALID.parse().unwrap();
        let pool = all(tokens.clone());
        for (place, other, edit) in edits {
            tokens = mutate(tokens, &mut (place.index(pool.len()) as isize), edit, other.get(&pool));
        }
        let output = crate::compile(tokens.clone());
        prop_assert!(syn::parse2::<syn::File>(output).is_ok(), "{tokens}");
    }
}
