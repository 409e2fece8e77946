//! Source that `new` is given, behind prototypes.

use gpu_graph::{Buffer, Context, ErrorKind, gpu_graph};

use crate::support::{Result, fails, is_alone, open, process_figure};

gpu_graph! {
    graph Twice(x: &Buffer<f32>, amount: f32, y: &mut Buffer<f32>) {
        unsafe kernels runtime SOURCE declares "kernel void k(global const float *x, float amount, global float *y);";
        const SOURCE: &str;
        const SHIFT: i32 = -2;
        require x.len() == y.len();
        let t: [f32; x.len()];
        k[x.len()](x, amount, t);
        k[x.len()](t, amount, y);
    }
}

const HEADING: &str = "kernel void k(global const float *x, float amount, global float *y)";

fn with_body(heading: &str, body: &str) -> String {
    format!("{heading} {{\n size_t i = get_global_id(0);\n {body}\n}}")
}

fn build(ctx: &Context, source: &str) -> gpu_graph::Result<Twice> {
    // SAFETY: each work-item of these tests' kernels keeps to its own element.
    unsafe { Twice::new(ctx, source) }
}

fn run(ctx: &Context, source: &str) -> Result<Vec<f32>> {
    let (x, mut y) = (ctx.upload(&[1.0, 2.0, 3.0])?, ctx.zeros(3)?);
    build(ctx, source)?.run(&x, 2.0, &mut y)?;
    Ok(y.to_vec()?)
}

#[test]
fn each_new_has_its_own_source_and_is_fused() -> Result {
    let ctx = open();
    assert_eq!(run(&ctx, &with_body(HEADING, "y[i] = x[i] * amount;"))?, [4.0, 8.0, 12.0]);
    assert_eq!(run(&ctx, &with_body(HEADING, "y[i] = x[i] + SHIFT;"))?, [-3.0, -2.0, -1.0]);
    assert_eq!(ctx.stats().fused_stages, 4);
    Ok(())
}

#[test]
fn the_source_may_spell_its_parameters_otherwise() -> Result {
    let heading =
        "typedef float real;\n__kernel void k(__global real *in, const real a, __global real *out)";
    assert_eq!(run(&open(), &with_body(heading, "out[i] = in[i] - a;"))?, [-3.0, -2.0, -1.0]);
    Ok(())
}

#[test]
fn scratch_is_cleared_only_for_a_kernel_that_adds_into_it() -> Result {
    let ctx = open();
    ctx.set_fusion(false);
    let commands_of = |body| -> Result<_> {
        let (x, mut y) = (ctx.upload(&[1.0])?, ctx.zeros(1)?);
        let (graph, before) = (build(&ctx, &with_body(HEADING, body))?, ctx.stats().commands);
        graph.run(&x, 2.0, &mut y)?;
        Ok((ctx.stats().commands - before, y.to_vec()?[0]))
    };
    assert_eq!(commands_of("y[i] = x[i] + amount;")?, (2, 5.0));
    assert_eq!(commands_of("y[i] += x[i] + amount;")?, (3, 5.0));
    Ok(())
}

#[test]
fn its_kernels_are_tuned_captured_and_replayed() -> Result {
    let ctx = open();
    let graph = build(&ctx, &with_body(HEADING, "y[i] = x[get_global_size(0) - 1 - i] + amount;"))?;
    let (x, mut y, stream) = (ctx.upload(&[1.0, 2.0])?, ctx.zeros(2)?, ctx.stream()?);
    stream.begin_capture()?;
    drop(graph.on(&stream).launch(&x, 2.0, &mut y)?);
    let captured = stream.end_capture()?;
    assert_eq!(y.to_vec()?, [0.0, 0.0]);
    captured.run()?;
    assert_eq!(y.to_vec()?, [5.0, 6.0]);
    assert!(graph.explain().contains("restrict"), "{}", graph.explain());
    Ok(())
}

#[test]
fn source_that_breaks_its_prototypes_is_refused() {
    let ctx = open();
    let refused = |heading: &str, body, phrases: &[&str]| {
        let error = fails(build(&ctx, &with_body(heading, body)), ErrorKind::Build, phrases);
        assert_eq!((error.graph(), error.stage()), (Some("Twice"), Some("k")));
    };
    let changed = |from, to| HEADING.replace(from, to);
    let writable = changed("const ", "");
    refused(&writable, "x[i] = 0;", &["SOURCE:3: `k` writes `global float *x`", "prototype"]);
    refused(HEADING, "((global float *)x)[i] = 0;", &["SOURCE:3", "`global const float *x`"]);
    refused(&writable, "*(global float *)(ulong)x = 0;", &["SOURCE:3: `k` may write", "with `&`"]);
    refused(
        &changed("float amount", "int amount"),
        "",
        &["SOURCE:1: `int amount` of `k`", "one `float`"],
    );
    refused(
        &changed("float *y", "float4 *y"),
        "",
        &["a buffer of `float4`, but its prototype has a buffer of `float`"],
    );
    refused(&changed("global float *y", "local float *y"), "", &["`__local` memory of `float`"]);
    refused(
        &changed("float amount, ", ""),
        "",
        &["SOURCE:1", "2 parameters, but its prototype has 3"],
    );
    refused(&changed("void k", "void other"), "", &["SOURCE has no kernel `k`; it has `other`"]);
    refused(HEADING, "y[i] = typo;", &["could not build SOURCE", "SOURCE:3", "typo"]);
    refused(HEADING, "#error stop", &["SOURCE:3: #error stop"]);
    refused(HEADING, "#define SHIFT 1", &["SOURCE:3", "redefines `SHIFT`"]);
    refused(HEADING, "#include \"absent.h\"", &["SOURCE:3", "absent.h"]);
    refused(HEADING, "\0", &["SOURCE"]);
    fails(build(&ctx, ""), ErrorKind::Build, &["no kernel `k`; it has none"]);
}

#[test]
fn a_borrow_vouches_for_an_escape_but_not_for_a_store() -> Result {
    gpu_graph! {
        graph Vouched(x: &[u32; 1]) -> (y: [u32; 1]) {
            unsafe kernels runtime SOURCE declares "kernel void k(global uint *x, global uint *y)";
            const SOURCE: &str;
            k[1](&x, y);
        }
    }
    let ctx = open();
    let source = |body| with_body("kernel void k(global uint *x, global uint *y)", body);
    // SAFETY: the first only reads `x`, and the second is never run.
    let [escapes, stores] = ["*y = *(global uint *)(ulong)x;", "*x = 1;"]
        .map(|body| unsafe { Vouched::new(&ctx, &source(body)) });
    assert_eq!(escapes?.run(&[7])?.y, [7]);
    fails(stores, ErrorKind::Build, &["SOURCE:3: `k` writes `global uint *x`", "with `&`"]);
    Ok(())
}

#[test]
fn text_passes_to_generic_subgraphs_and_may_be_computed() -> Result {
    #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
    #[repr(C)]
    struct Pair([i32; 2]);
    gpu_graph! {
        graph Formula<REAL in [f32, f64]>(pair: Pair) -> (y: [REAL; 1]) {
            unsafe kernels runtime SOURCE declares "
                typedef struct { int a, b; } Pair;
                kernel void put(Pair p, global REAL *y);" options "-D TEN=10", FLAGS as made;
            const FORMULA: &str;
            const FLAGS: &str = "-D ONE=1";
            const SOURCE: &str = &format!(
                "typedef struct {{ int a, b; }} Pair; kernel void put(Pair p, global REAL *y) {{ *y = {FORMULA}; }}"
            );
            made::put[1](pair, y);
        }

        graph Both(pair: Pair) -> (y: [f32; 1], z: [f64; 1], length: usize) {
            const FORMULA: &str;
            const LENGTH: usize = FORMULA.len();
            unsafe Formula::<f32, FORMULA>(pair, &mut y);
            unsafe Formula::<f64, "sizeof(REAL)">(pair, &mut z);
            let length = LENGTH;
        }
    }
    // SAFETY: the formula touches no memory.
    let out = unsafe { Both::new(&open(), "p.a * TEN + p.b + ONE") }?.run(Pair([3, 4]))?;
    assert_eq!((out.y[0], out.z[0], out.length), (35.0, 8.0, 21));
    Ok(())
}

#[test]
fn thousands_of_builds_leave_nothing_behind() -> Result {
    if !is_alone(&[]) {
        return Ok(());
    }
    let ctx = open();
    // Large enough for a leak to show, and the same each time, so that the driver builds it once.
    let source = with_body(HEADING, &format!("y[i] = x[i]; // {}", "padding ".repeat(1000)));
    let size_after = |builds| -> Result<_> {
        (0..builds).try_for_each(|_| build(&ctx, &source).map(drop))?;
        Ok(process_figure("VmRSS"))
    };
    let (before, after) = (size_after(200)?, size_after(2000)?);
    assert!(after < before + 4096, "from {before} KiB to {after}");
    Ok(())
}

#[test]
fn views_lists_and_optional_buffers_reach_such_kernels_in_a_generic_graph() -> Result {
    #[derive(gpu_graph::Buffers)]
    struct Model<T> {
        layers: Vec<Buffer<T>>,
    }
    gpu_graph! {
        graph Sum<T in [u32, f32]>(ws: &[Buffer<T>], bias: Option<&Buffer<T>>) -> (y: Buffer<T>) {
            unsafe kernels runtime SOURCE declares "kernel void add(global const T *w, global T *y);";
            const SOURCE: &str;
            let y: [T; 3];
            for l in 0..ws.len() {
                add[1](ws[l], y[l..]);
            }
            add[1](bias, y[2..]);
        }
    }
    let ctx = open();
    let source = with_body("kernel void add(global const T *w, global T *y)", "*y += w ? *w : 9;");
    let model = Model { layers: vec![ctx.upload(&[1u32])?, ctx.upload(&[2])?] };
    // SAFETY: every buffer and view has the one element that the kernel uses.
    let graph = unsafe { Sum::new(&ctx, &source) }?;
    assert_eq!(graph.run(&model.layers, None)?.y.to_vec()?, [1, 2, 9]);
    assert_eq!(graph.run(&model.layers, Some(&model.layers[1]))?.y.to_vec()?, [1, 2, 2]);
    Ok(())
}
