//! Lists and structs of buffers.

use gpu_graph::ErrorKind::{InvalidArgument, Poisoned};
use gpu_graph::{Buffer, Buffers, Context, Image2d, gpu_graph};

use crate::support::{Result, fails, open};

#[derive(Buffers)]
struct Layer {
    weights: Buffer<u32>,
    bias: Option<Buffer<u32>>,
    amount: u32,
}

#[derive(Buffers)]
struct Model {
    layers: Vec<Layer>,
    ends: [Buffer<u32>; 2],
    table: Vec<u32>,
    name: String,
}

#[derive(Buffers)]
struct Pair<T: gpu_graph::Pod>(Buffer<T>, Buffer<T>);

fn model(ctx: &Context, layers: u32) -> Result<Model> {
    let layer = |l: u32| -> Result<_> {
        let bias = l.is_multiple_of(2).then(|| ctx.upload(&[100, 200])).transpose()?;
        Ok(Layer { weights: ctx.upload(&[l, 2 * l])?, bias, amount: 1000 })
    };
    let (layers, ends) =
        ((0..layers).map(layer).collect::<Result<_>>()?, [ctx.upload(&[5, 6])?, ctx.zeros(2)?]);
    Ok(Model { layers, ends, table: vec![7, 8], name: "tiny".into() })
}

gpu_graph! {
    graph Apply(layer: &Layer, x: &mut Buffer<u32>) {
        unsafe kernels "tests/applications/kernels.cl";
        accumulate[x.len()](layer.weights, x);
        add_or_one[x.len()](layer.bias, x);
        add[x.len()](x, layer.amount);
    }

    graph Forward(m: &Model, count: u32) -> (x: [u32; m.ends[0].len()]) {
        unsafe kernels "tests/applications/kernels.cl";
        require m.name == "tiny";
        copy(m.ends[0], x);
        for l in 0..count {
            accumulate[m.layers[l].weights.len()](m.layers[l].weights, x);
            add_or_one[2](m.layers[l].bias, x);
            add[2](x, m.layers[l].amount);
        }
        add[2](x, m.table[1]);
    }

    graph ByReference(m: &Model) -> (x: [u32; 2]) {
        copy(m.ends[0], x);
        for layer in &m.layers[1..] {
            Apply(&layer, &mut x);
        }
        Apply(&m.layers[0], &mut x);
    }
}

#[test]
fn a_loop_goes_through_the_layers_of_a_struct() -> Result {
    let ctx = open();
    let m = model(&ctx, 301)?;
    let sums = [5 + 45150 + 15100 + 150 + 301_000, 6 + 90300 + 30200 + 150 + 301_000];
    assert_eq!(Forward::new(&ctx)?.run(&m, 301)?.x, sums.map(|sum| sum + 8));
    assert_eq!(ByReference::new(&ctx)?.run(&m)?.x, sums);
    Ok(())
}

#[test]
fn a_run_outlives_the_struct() -> Result {
    let ctx = open();
    let run = Forward::new(&ctx)?.launch(&model(&ctx, 100)?, 100)?;
    assert_eq!(run.wait()?.x[0], 5 + 4950 + 5050 + 100_000 + 8);
    Ok(())
}

#[test]
fn an_index_out_of_bounds_names_the_stage_and_the_numbers() -> Result {
    gpu_graph! {
        graph Amount(m: &Model, l: i32, x: &mut Buffer<u32>) {
            unsafe kernels "tests/applications/kernels.cl";
            add[1](x, m.layers[l].amount);
        }
    }
    let ctx = open();
    let (m, mut x) = (model(&ctx, 2)?, ctx.zeros(1)?);
    let commands = ctx.stats().commands;
    let phrases = ["accumulate", "`m.layers[l].weights`", "index is 2", "length of 2"];
    fails(Forward::new(&ctx)?.launch(&m, 3), InvalidArgument, &phrases);
    let phrases = ["add", "`m.layers[l].amount`", "index is -1"];
    fails(Amount::new(&ctx)?.launch(&m, -1, &mut x), InvalidArgument, &phrases);
    let phrases = ["Apply", "index is 0", "length of 0"];
    assert_eq!(ctx.stats().commands, commands);
    fails(ByReference0::new(&ctx)?.launch(&model(&ctx, 0)?, &mut x), InvalidArgument, &phrases);
    gpu_graph! {
        graph ByReference0(m: &Model, x: &mut Buffer<u32>) {
            Apply(&m.layers[0], &mut x);
        }
    }
    Ok(())
}

#[test]
fn a_member_of_another_context_is_refused() -> Result {
    let (ctx, other) = (open(), open());
    let mut m = model(&ctx, 2)?;
    m.layers[1].weights = other.zeros(2)?;
    fails(Forward::new(&ctx)?.run(&m, 1), InvalidArgument, &["`weights`", "context"]);
    Ok(())
}

#[test]
fn every_kind_of_stage_takes_members() -> Result {
    gpu_graph! {
        graph Stages(ws: &mut [Buffer<u32>], p: &mut Pair<f32>) -> (sum: u32) {
            unsafe kernels "tests/applications/kernels.cl";
            fill(ws[0], 3);
            fill(ws[1][1..], 0);
            copy(ws[0][..1], ws[2][1..]);
            swap(ws[0], ws[1]);
            host(&mut ws[1]) { ws[0] += 10; };
            for (l, w) in ws.iter().enumerate() {
                add[w.len()](w, 100 * l);
            }
            fill(p.0, 1.5);
            copy(p.0, p.1);
            halve[p.1.len()](p.1);
            let sum = host(&ws[ws.len() - 1]) { ws.iter().sum::<u32>() };
        }
    }
    let ctx = open();
    let mut ws = [ctx.upload(&[1, 1])?, ctx.upload(&[2, 2])?, ctx.upload(&[4, 4])?];
    let mut p = Pair(ctx.zeros(1)?, ctx.zeros(1)?);
    assert_eq!(Stages::new(&ctx)?.run(&mut ws, &mut p)?.sum, 407);
    assert_eq!(ws.map(|w| w.to_vec().unwrap()), [[2, 0], [113, 103], [204, 203]]);
    assert_eq!((p.0.to_vec()?, p.1.to_vec()?), (vec![1.5], vec![0.75]));
    Ok(())
}

#[test]
fn what_only_a_pass_can_check_is_an_error_there() -> Result {
    gpu_graph! {
        graph Mixed(ours: &mut [Buffer<u32>], theirs: &[Buffer<u32>], p: &mut Pair<f32>, case: u8) {
            unsafe kernels "tests/applications/kernels.cl";
            let either = [&ours[0], &theirs[0]][1];
            match case {
                0 => add[1](either, 1),
                1 => copy(ours[0], p.0),
                _ => fill(ours[0], 0.5),
            }
        }
    }
    let ctx = open();
    let (mut ours, theirs) = ([ctx.zeros(1)?], [ctx.zeros(1)?]);
    let (graph, mut p) = (Mixed::new(&ctx)?, Pair(ctx.zeros(1)?, ctx.zeros(1)?));
    let phrases = ["read-only parameter", "holds `u32`, but `p.0` holds `f32`", "floating-point"];
    for (case, phrase) in (0..).zip(phrases) {
        fails(graph.run(&mut ours, &theirs, &mut p, case), InvalidArgument, &[phrase]);
    }
    assert_eq!((ours[0].to_vec()?, theirs[0].to_vec()?), (vec![0], vec![0]));
    Ok(())
}

#[test]
fn a_failure_poisons_the_member_that_it_should_have_written() -> Result {
    gpu_graph! {
        graph Fail(ws: &mut [Buffer<u32>], l: usize) {
            host(&mut ws[l]) { u32::try_from(-1)?; };
        }
    }
    let ctx = open();
    let mut ws = [ctx.zeros(1)?, ctx.zeros(1)?];
    assert!(Fail::new(&ctx)?.run(&mut ws, 1).is_err());
    assert_eq!(ws[0].to_vec()?, [0]);
    fails(ws[1].to_vec(), Poisoned, &[]);
    Ok(())
}

gpu_graph! {
    graph Total(levels: &[Buffer<u32>], sum: &mut Buffer<u32>) {
        unsafe kernels "tests/applications/kernels.cl";
        for level in levels {
            accumulate[level.len()](level, sum);
        }
    }

    graph Levels(n: u32, count: u32, rounds: u32) -> (sum: [u32; n]) {
        unsafe kernels "tests/applications/kernels.cl";
        fill(sum, 0);
        for round in 0..rounds {
            let levels: [[u32; n >> l] for l in 0..count];
            add[n](levels[0], round);
            for l in 1..levels.len() {
                twice[levels[l].len()](levels[l - 1], levels[l]);
            }
            Total(&levels, &mut sum);
        }
    }
}

#[test]
fn a_list_of_scratch_has_a_depth_that_is_chosen_at_run_time() -> Result {
    let ctx = open();
    let graph = Levels::new(&ctx)?;
    assert_eq!(graph.run(5, 4, 1)?.sum, [4, 1, 0, 0, 0]);
    let rounds: u32 = (0..500).sum();
    assert_eq!(graph.run(4, 3, 500)?.sum, [7 * rounds + 2000, 3 * rounds + 500, rounds, rounds]);
    assert!(ctx.stats().device_allocations < 40, "{:?}", ctx.stats());
    fails(graph.run(4, 0, 1), InvalidArgument, &["`levels[0]`", "length of 0"]);
    Ok(())
}

#[test]
fn a_list_that_never_ends_is_an_error() -> Result {
    gpu_graph! {
        graph Endless(x: &mut Buffer<u32>) {
            let all: [[u32; 1] for _ in 0..];
            copy(x, all[0]);
        }
    }
    let ctx = open();
    let result = Endless::new(&ctx)?.run(&mut ctx.zeros(1)?);
    fails(result, InvalidArgument, &["`all[65536]`", "at most 65536 entries"]);
    Ok(())
}

#[test]
fn lists_hold_images_too() -> Result {
    gpu_graph! {
        graph Shrink(given: &[Image2d<[f32; 4]>], count: u32) -> (last: [[f32; 4]; 1]) {
            unsafe kernels "tests/applications/kernels.cl";
            let levels: [image2d[[f32; 4]; given[0].width() >> l, given[0].height() >> l] for l in 1..=count];
            for l in 0..count {
                shrink[levels[l].width(), levels[l].height()](if l == 0 { given[0] } else { levels[l - 1] }, levels[l]);
            }
            copy(levels[count - 1], last);
        }
    }
    let ctx = open();
    let mut image = ctx.image([9, 8])?;
    image.fill([1.0, 2.0, 3.0, 4.0])?;
    assert_eq!(Shrink::new(&ctx)?.run(&[image], 3)?.last, [[4.0, 5.0, 6.0, 7.0]]);
    Ok(())
}

#[test]
fn a_capture_replays_the_members_that_were_picked() -> Result {
    let ctx = open();
    let (stream, mut sum) = (ctx.stream()?, ctx.zeros(2)?);
    stream.begin_capture()?;
    Total::new(&ctx)?.on(&stream).launch(&[ctx.upload(&[1, 2])?, ctx.upload(&[10])?], &mut sum)?;
    Apply::new(&ctx)?.on(&stream).launch(&model(&ctx, 2)?.layers[1], &mut sum)?;
    let graph = stream.end_capture()?;
    graph.run().and(graph.run())?;
    assert_eq!(sum.to_vec()?, [2026, 2010]);
    Ok(())
}

#[test]
fn a_member_that_no_stage_writes_is_never_poisoned() -> Result {
    gpu_graph! {
        graph Overflow(m: &mut Model) {
            let at = host(&m.layers[0].weights) { weights.len() + 1 };
            fill(m.ends[0][at..], 1);
        }
    }
    let ctx = open();
    let mut m = model(&ctx, 2)?;
    fails(Overflow::new(&ctx)?.run(&mut m), InvalidArgument, &["3..2"]);
    assert_eq!(m.layers[1].weights.to_vec()?, [1, 2]);
    fails(m.ends[0].to_vec(), Poisoned, &[]);
    Ok(())
}

#[test]
fn groups_take_the_spellings_that_rust_has() -> Result {
    type Real = f32;
    #[derive(Buffers)]
    struct Many {
        colours: Vec<Buffer<[f32; 4]>>,
        pair: [Buffer<u32>; 2],
        inner: Box<Layer>,
        colour: [Real; 4],
    }
    gpu_graph! {
        graph Spellings(m: &mut Many) -> (sum: [u32; 2]) {
            for colours in &mut m.colours {
                fill(colours, [0.0, 0.0, 0.0, 1.0]);
            }
            fill(m.colours.last().unwrap(), m.colour);
            let [first, second] = &m.pair;
            fill(first, !0);
            copy(m.inner.weights, second);
            Total(&m.pair[1..], &mut sum);
            for part in m.pair[1..].chunks(1) {
                Total(part, &mut sum);
            }
        }
    }
    let ctx = open();
    let (colours, pair) = (vec![ctx.zeros(1)?, ctx.zeros(1)?], [ctx.zeros(1)?, ctx.zeros(2)?]);
    let inner = model(&ctx, 2)?.layers.remove(1).into();
    let mut m = Many { colours, pair, inner, colour: [0.5; 4] };
    assert_eq!(Spellings::new(&ctx)?.run(&mut m)?.sum, [2, 4]);
    assert_eq!(
        [m.colours[0].to_vec()?, m.colours[1].to_vec()?],
        [[[0.0, 0.0, 0.0, 1.0]], [[0.5; 4]]]
    );
    assert_eq!(m.pair[0].to_vec()?, [u32::MAX]);
    Ok(())
}

#[test]
fn what_only_looks_like_a_buffer_is_still_a_value() -> Result {
    static TABLE: [u32; 3] = [1, 2, 3];
    struct Image1d<T>(T);
    gpu_graph! {
        graph Sum(table: &'static [u32]) -> (sum: u32) {
            let sum = table.iter().sum();
        }

        graph Own(image: Image1d<u32>, maybe: Option<Buffer<u32>>) -> (sum: u32) {
            let mut sum = 0;
            Sum(&TABLE[1..], &mut sum);
            sum += image.0 + u32::from(maybe.is_some());
        }
    }
    assert_eq!(Own::new(&open())?.run(Image1d(10), None)?.sum, 15);
    Ok(())
}

#[test]
fn data_that_is_made_from_a_list_can_be_borrowed_mutably() -> Result {
    fn bump(value: &mut usize) {
        *value += 1;
    }
    gpu_graph! {
        graph Count(ws: &[Buffer<u32>]) -> (total: usize) {
            let mut table = [[0; 2]; 2];
            let row = &mut table[ws.len()];
            bump(&mut row[0]);
            let n = ws.len();
            let [next] = [n].map(|mut n| { bump(&mut n); n });
            let total = row[0] + next;
        }
    }
    let ctx = open();
    assert_eq!(Count::new(&ctx)?.run(&[ctx.zeros(1)?])?.total, 3);
    Ok(())
}
