//! Loops long enough for their like passes to go as one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gpu_graph::{Buffer, Context, ErrorKind, Event, gpu_graph};

use crate::support::{A_WHILE, GatedSet, Result, Set, eventually, fails, is_long, open, slow};

const LEN: usize = 4;

#[derive(Clone, Copy, Debug)]
struct Pass {
    /// Both a size and an argument.
    first: usize,
    second: usize,
    tile: usize,
    salt: u32,
    weight: f32,
    pair: [u32; 2],
    is_skipped: bool,
    has_detour: bool,
}

/// A graph whose loop is the same but for its swaps, and what it computes.
macro_rules! stirring {
    ($name:ident $a:ident $b:ident $c:ident $d:ident $e:ident: $(($x:ident, $y:ident))*) => {
        gpu_graph! {
            graph $name(start: &[u32; LEN], passes: Vec<Pass>) -> ($a: [u32; LEN], $b: [u32; LEN], $c: [u32; LEN], $d: [u32; LEN], $e: [u32; LEN]) {
                unsafe kernels inline "
                    kernel void stir(global const uint *from, global uint *to, uint salt, float weight, uint2 pair, uchar n, local uint *tile) {
                        size_t i = get_global_id(0);
                        to[i] = to[i] * 31 + from[(i + 1) % 4] * 7 + salt + (uint)weight * 3 + pair.x * 5 + pair.y + n;
                    }";
                copy(start, $a);
                fill($b, 1);
                fill($c, 2);
                fill($d, 3);
                fill($e, 4);
                for pass in passes {
                    if pass.is_skipped {
                        continue;
                    }
                    let Pass { first, second, tile, salt, weight, pair, .. } = pass;
                    require first <= LEN && second <= LEN;
                    stir[first]($a, $b, salt, weight, pair, first, local[u32; tile]);
                    let salt = !salt;
                    stir[second]($b, $c, salt, 2.0, pair, 9, local[u32; 1]);
                    stir[LEN]($c, $d, 1, 0.0, [0, 0], 0, local[u32; 1]);
                    stir[LEN]($c, $d, 1, 0.0, [0, 0], 0, local[u32; 1]);
                    stir[LEN]($d, $e, salt, 0.0, [0, 0], 0, local[u32; 1]);
                    stir[LEN]($e, $a, salt, weight, [0, 1], salt % 256, local[u32; 1]);
                    $(swap($x, $y);)*
                    if pass.has_detour {
                        stir[LEN]($a, $e, 0, 0.0, [0, 0], 0, local[u32; 1]);
                    }
                }
            }
        }

        impl $name {
            fn check(&self, passes: &[Pass]) -> Result {
                let start = [(); LEN].map(|()| fastrand::u32(..));
                let [mut $a, mut $b, mut $c, mut $d, mut $e] = [start, [1; LEN], [2; LEN], [3; LEN], [4; LEN]];
                for pass in passes.iter().filter(|pass| !pass.is_skipped) {
                    let &Pass { first, second, salt, weight, pair, .. } = pass;
                    stir(&$a, &mut $b[..first], salt, weight, pair, first as u32);
                    stir(&$b, &mut $c[..second], !salt, 2.0, pair, 9);
                    (0..2).for_each(|_| stir(&$c, &mut $d, 1, 0.0, [0, 0], 0));
                    stir(&$d, &mut $e, !salt, 0.0, [0, 0], 0);
                    stir(&$e, &mut $a, !salt, weight, [0, 1], !salt % 256);
                    $(std::mem::swap(&mut $x, &mut $y);)*
                    if pass.has_detour {
                        stir(&$a, &mut $e, 0, 0.0, [0, 0], 0);
                    }
                }
                let out = self.run(&start, passes.to_vec())?;
                let got = [&out.$a, &out.$b, &out.$c, &out.$d, &out.$e].map(|x| x.to_vec());
                assert_eq!(got, [$a, $b, $c, $d, $e], "{}: {passes:?}", stringify!($name));
                Ok(())
            }
        }
    };
}

stirring!(NoSwap a b c d e:);
stirring!(OneSwap a b c d e: (a, b));
stirring!(Rotation a b c d e: (a, b)(b, c));
stirring!(RotationAndSwap a b c d e: (a, b)(b, c)(d, e));

fn stir(from: &[u32; LEN], to: &mut [u32], salt: u32, weight: f32, pair: [u32; 2], n: u32) {
    for (i, to) in to.iter_mut().enumerate() {
        let terms = [(*to, 31), (from[(i + 1) % LEN], 7), (weight as u32, 3), (pair[0], 5)];
        let products = terms.map(|(value, factor)| value.wrapping_mul(factor));
        *to = products.into_iter().chain([salt, pair[1], n]).fold(0, u32::wrapping_add);
    }
}

/// Each field changes at a rate of its own: never, seldom or always.
fn random_passes() -> Vec<Pass> {
    let values = [(); 3].map(|()| [0.0, 0.05, 1.0][fastrand::usize(..3)]);
    let others = [(); 5].map(|()| [0.0, 0.0, 0.02, 0.3][fastrand::usize(..4)]);
    let (mut first, mut second, mut tile, mut salt, mut weight, mut pair) =
        (LEN, LEN, 1, 0, 0.0, [0; 2]);
    let passes = (0..fastrand::usize(..200)).map(|_| {
        let [values, others] = [&values[..], &others]
            .map(|rates| rates.iter().map(|&rate| fastrand::f32() < rate).collect::<Vec<_>>());
        salt = if values[0] { fastrand::u32(..) } else { salt };
        weight = if values[1] { fastrand::u8(..).into() } else { weight };
        pair[1] = if values[2] { fastrand::u32(..) } else { pair[1] };
        first = if others[0] { fastrand::usize(..=LEN) } else { first };
        second = if others[1] { fastrand::usize(..=LEN) } else { second };
        tile = if others[2] { fastrand::usize(1..4) } else { tile };
        let (is_skipped, has_detour) = (others[3], others[4]);
        Pass { first, second, tile, salt, weight, pair, is_skipped, has_detour }
    });
    passes.collect()
}

#[test]
fn random_programs_change_values_sizes_and_branches_from_pass_to_pass() -> Result {
    let ctx = open();
    let (none, one) = (NoSwap::new(&ctx)?, OneSwap::new(&ctx)?);
    let (rotation, both) = (Rotation::new(&ctx)?, RotationAndSwap::new(&ctx)?);
    for _ in 0..if is_long() { 2000 } else { 60 } {
        let passes = random_passes();
        none.check(&passes)?;
        one.check(&passes)?;
        rotation.check(&passes)?;
        both.check(&passes)?;
    }
    Ok(())
}

gpu_graph! {
    graph Blend(a: &Buffer<u32>, x: &mut Buffer<u32>, passes: u64, go: &Event) {
        unsafe kernels "kernels/tests.cl";
        require a.len() == x.len();
        let next: [u32; x.len()];
        for pass in 0..passes {
            stage step = blend[x.len()](a, x, pass % 1000, 0) after go;
            rotate_left[x.len()](x, next);
            swap(x, next);
        }
    }
}

fn blended(a: [u32; 2], x: [u32; 2], passes: u32) -> [u32; 2] {
    (0..passes).fold(x, |x, pass| {
        [1, 0].map(|i| x[i].wrapping_mul(31).wrapping_add(a[i] * 7 + pass % 1000))
    })
}

fn completed(ctx: &Context) -> gpu_graph::Result<Event> {
    let (trigger, event) = ctx.user_event()?;
    trigger.complete();
    Ok(event)
}

#[test]
fn passes_wait_for_what_came_before_and_hold_up_what_follows() -> Result {
    let ctx = open();
    let (graph, set) = (Blend::new(&ctx)?, Set::new(&ctx)?);
    let (mut a, mut x, (trigger, go)) = (ctx.zeros(2)?, ctx.upload(&[1, 2])?, ctx.user_event()?);
    set.launch(&mut a, 5, slow(&ctx))?;
    let mut run = graph.launch(&a, &mut x, 301, &go)?;
    set.launch(&mut a, 6, 0)?;
    graph.launch(&a, &mut x, 100, &go)?;
    assert!(run.wait_timeout(A_WHILE)?.is_none());
    trigger.complete();
    assert_eq!(x.to_vec()?, blended([6; 2], blended([5; 2], [1, 2], 301), 100));
    Ok(())
}

#[test]
fn a_stage_that_is_independent_of_the_others_does_not_wait_or_fail_with_them() -> Result {
    gpu_graph! {
        graph Apart(a: &mut Buffer<u32>, b: &mut Buffer<u32>, c: &mut Buffer<u32>) {
            unsafe kernels "kernels/tests.cl";
            for _ in 0..12 {
                add[1](a, 1);
                swap(b, c);
            }
        }
    }
    let ctx = open();
    let ((trigger, go), mut a, mut b) = (ctx.user_event()?, ctx.zeros(1)?, ctx.zeros(1)?);
    GatedSet::new(&ctx)?.launch(&mut b, 7, &go)?;
    let run = Apart::new(&ctx)?.launch(&mut a, &mut b, &mut ctx.zeros(1)?)?;
    assert_eq!(a.to_vec()?, [12]);
    trigger.fail("never mind");
    fails(run.wait(), ErrorKind::Poisoned, &["never mind"]);
    assert_eq!(a.to_vec()?, [12]);
    Ok(())
}

#[test]
fn launches_of_one_graph_that_overlap_keep_their_own_buffers_and_values() -> Result {
    let ctx = open();
    let (graph, go, a) = (Blend::new(&ctx)?, completed(&ctx)?, ctx.upload(&[3, 4])?);
    let mut all = (0..4).map(|x| ctx.upload(&[x, 0])).collect::<gpu_graph::Result<Vec<_>>>()?;
    let kernels = ctx.stats().kernels;
    (700..).zip(&mut all).try_for_each(|(passes, x)| graph.launch(&a, x, passes, &go).map(drop))?;
    for (start, x) in (0..).zip(&all) {
        assert_eq!(x.to_vec()?, blended([3, 4], [start, 0], 700 + start));
    }
    assert_eq!(ctx.stats().kernels - kernels, 2 * (700 + 701 + 702 + 703));
    Ok(())
}

#[test]
fn a_subgraph_loops_over_the_buffers_of_each_call() -> Result {
    gpu_graph! {
        graph Twice(a: &Buffer<u32>, go: &Event) -> (x: [u32; 2], y: [u32; 2]) {
            fill(x, 1);
            fill(y, 2);
            for passes in [60, 61] {
                stage first = Blend(&a, &mut x, passes, go);
                Blend(&x, &mut y, 0, go);
                Blend(&a, &mut y, passes + 1, go) after first;
            }
        }
    }
    let ctx = open();
    let out = Twice::new(&ctx)?.run(&ctx.upload(&[3, 4])?, &completed(&ctx)?)?;
    assert_eq!(out.x, blended([3, 4], blended([3, 4], [1; 2], 60), 61));
    assert_eq!(out.y, blended([3, 4], blended([3, 4], [2; 2], 61), 62));
    Ok(())
}

#[test]
fn a_profile_and_a_capture_have_every_pass() -> Result {
    let ctx = open();
    let (graph, go, stream) = (Blend::new(&ctx)?, completed(&ctx)?, ctx.stream()?);
    let (a, mut x) = (ctx.upload(&[3, 4])?, ctx.upload(&[1, 2])?);
    let out = graph.profiled().run(&a, &mut x, 300, &go)?;
    assert_eq!(out.profile().stage("step").unwrap().count, 300);
    stream.begin_capture()?;
    graph.on(&stream).launch(&a, &mut x, 101, &go)?;
    stream.end_capture()?.run()?;
    assert_eq!(x.to_vec()?, blended([3, 4], blended([3, 4], [1, 2], 300), 101));
    Ok(())
}

#[test]
fn an_endless_one_can_be_cancelled() -> Result {
    let ctx = open();
    let (a, mut x) = (ctx.zeros(2)?, ctx.zeros(2)?);
    let mut run = Blend::new(&ctx)?.launch(&a, &mut x, u64::MAX, &completed(&ctx)?)?;
    eventually(|| ctx.stats().kernels > 1000);
    assert!(run.wait_timeout(A_WHILE)?.is_none());
    run.cancel();
    fails(run.wait(), ErrorKind::Cancelled, &[]);
    fails(x.to_vec(), ErrorKind::Poisoned, &[]);
    Ok(())
}

#[test]
fn a_mistake_in_a_late_pass_names_its_stage_and_ends_the_loop_there() -> Result {
    gpu_graph! {
        graph Late(x: &mut Buffer<u32>, calls: Arc<AtomicU32>, ends: [u32; 5]) {
            unsafe kernels "kernels/tests.cl";
            let next: [u32; 1];
            for pass in 0..200 {
                stage count = add[1](x, calls.fetch_add(1, Relaxed));
                require pass < ends[0];
                stage turn = rotate_left[1; 1 + u32::from(pass == ends[1])](x, next);
                (pass != ends[2]).then_some(()).ok_or("the code gave up")?;
                stage back = set[1; 1](next, ends[3] - pass - 1, 1 / (ends[4] - pass));
                rotate_left[1](x, next);
            }
        }
    }
    let ctx = open();
    let graph = Late::new(&ctx)?;
    assert!(Late::dag().fused().is_empty(), "fused passes go one by one");
    let mistakes = [
        (None, "`require pass < ends[0]` is false"),
        (Some("turn"), "does not divide"),
        (None, "gave up"),
        (Some("back"), "out of range"),
        (Some("back"), "divides by zero"),
    ];
    for (which, (stage, phrase)) in mistakes.into_iter().enumerate() {
        for end in [100, 101, 102] {
            let (mut x, calls) = (ctx.zeros(1)?, Arc::new(AtomicU32::new(0)));
            let mut ends = [1000; 5];
            ends[which] = end;
            let error = graph.run(&mut x, calls.clone(), ends).expect_err("it has a mistake");
            assert!(error.stage() == stage && format!("{error:#}").contains(phrase), "{error:#}");
            fails(x.to_vec(), ErrorKind::Poisoned, &[phrase]);
            x.clear_error();
            assert_eq!((x.to_vec()?[0], calls.load(Relaxed)), ((0..end).sum(), end + 1));
        }
    }
    Ok(())
}
