//! Kinds of kernel code, and their rounding, when they come early.

use super::*;

/// `body` updates `to[i]`, and may use all that `before` defines.
fn source(before: &str, body: &str) -> String {
    format!(
        "{before} kernel void mix_in(global const uint *from, global uint *to, uint n, uint step) {{
            uint i = get_global_id(0);
            {body}
        }}"
    )
}

fn kernel_agrees(source: &str, options: &str) -> Result {
    agrees(|ctx, [x, y, ..]| {
        let graph = chain(ctx, source, options)?;
        for step in steps() {
            graph.launch(N - 64 * (step as usize % 3), 4, step, x, y)?;
        }
        Ok(())
    })
}

/// Every launch from the same numbers gives the bits that OpenCL gives.
fn rounds_alike(body: &str, options: &str) -> Result {
    let source = source("", &format!("float v = from[n - 1 - i] % 9973 * 0.37f + 0.11f; {body}"));
    for optimize in [false, true] {
        let ctx = open(optimize)?;
        let outcomes = |ctx: &Context, runs| -> Result<Vec<Vec<u32>>> {
            let (graph, start) = (chain(ctx, &source, options)?, numbers(ctx, N, 1));
            let run = |_| {
                let (mut x, mut y) = (start.try_clone()?, start.try_clone()?);
                graph.launch(N, 3, 7, &mut x, &mut y)?;
                x.read()
            };
            let reads = (0..runs).map(run).collect::<gpu_graph::Result<Vec<_>>>()?;
            reads.into_iter().map(|read| Ok(read.wait()?.to_vec())).collect()
        };
        let expected = outcomes(&reference(&ctx, optimize)?, 1)?;
        for (run, bits) in outcomes(&ctx, 50)?.iter().enumerate() {
            assert_same(bits, &expected[0], &format!("run {run}, optimize {optimize}"));
        }
    }
    Ok(())
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn restrict_pointers_see_what_the_kernel_before_wrote() -> Result {
    let source = "
        kernel void mix_in(global const uint *restrict from, global uint *restrict to, uint n, uint step) {
            uint first = from[0], i = get_global_id(0);
            if (i % 5 == step % 5 && i > 0) return;
            to[i] = 3 * to[i] + first + from[n - 1 - i] + from[from[i] % n];
        }";
    kernel_agrees(source, "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn local_variables_atomics_and_asynchronous_copies() -> Result {
    let body = "
        local uint tile[64], sum;
        if (get_local_id(0) == 0) sum = step;
        event_t copied = async_work_group_copy(tile, from + n - 64 - 64 * get_group_id(0), 64, 0);
        wait_group_events(1, &copied);
        barrier(CLK_LOCAL_MEM_FENCE);
        atomic_add(&sum, tile[get_local_id(0)]);
        barrier(CLK_LOCAL_MEM_FENCE);
        prefetch(from + i, 1);
        atomic_add(to + (i ^ 63), sum + tile[i % 64 ^ 1]);
        mem_fence(CLK_GLOBAL_MEM_FENCE);";
    kernel_agrees(&source("__attribute__((reqd_work_group_size(64, 1, 1)))", body), "")
}

const HELPERS: &str = r#"
    typedef struct { uint a; ulong b; uchar c[5]; } Bundle;
    constant char NAME[] = "a;b//c{";
    constant uint ODD[] = {1, 3, 5}, EVEN[] = {2, 4, 6};
    constant uint *constant TABLES[] = {ODD, EVEN};
    __attribute__((noinline)) uint place(void) { return get_global_id(0) + get_num_groups(0); }
    __attribute__((noinline)) Bundle bundle(uint v) {
        Bundle made = {v, place(), {1, 2, 3, 4, v}};
        return made;
    }
    __attribute__((noinline)) void add(global uint *to, Bundle it) { *to += it.a + it.b + it.c[it.a % 5]; }"#;
const WITH_HELPERS: &str = "
    uint own[24], v = from[n - 1 - i];
    for (int k = 0; k < 24; k++) own[k] = v >> k;
    switch (v % 9) {
        case 0: v += NAME[i % 7]; break;
        case 1: v *= TABLES[i % 2][step % 3]; break;
        case 2: v ^= own[i % 24]; break;
        case 3: v = rotate(v, step); break;
        case 4: v = mul_hi(v, v); break;
        case 5: v += popcount(v) + clz(v); break;
        case 6: v = ((ulong)v << 20) / (i + 1); break;
        case 7: to[i] += 1; return;
    }
    add(to + i, bundle(v));";

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn calls_tables_and_switches() -> Result {
    kernel_agrees(&source(HELPERS, WITH_HELPERS), "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn tables_beside_a_kernel_with_a_constant_parameter() -> Result {
    let other = "kernel void other(constant uint *c, global uint *to) { *to = *c; }";
    kernel_agrees(&(source(HELPERS, WITH_HELPERS) + other), "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn code_that_is_not_optimized() -> Result {
    let other = "kernel void other(constant uint *c, local uint *l, global uint *to) { *l = *c; *to = *l; }";
    kernel_agrees(&(source(HELPERS, WITH_HELPERS) + other), "-cl-opt-disable")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn code_with_line_numbers() -> Result {
    kernel_agrees(&source(HELPERS, WITH_HELPERS), "-nv-line-info")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_kernel_calls_a_kernel() -> Result {
    let inner = "
        __attribute__((noinline)) kernel void inner(global uint *to, uint v) {
            to[get_global_id(0)] += v;
        }";
    kernel_agrees(&source(inner, "inner(to, 3 * from[n - 1 - i] + step);"), "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn opencl_c_3() -> Result {
    let body = "
        to[get_global_linear_id()] +=
            3 * from[n - 1 - i] + get_local_linear_id() + get_enqueued_local_size(0);";
    kernel_agrees(&source("", body), "-cl-std=CL3.0")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn a_product_from_before_a_branch_is_added_alike() -> Result {
    let body = "
        float p = (float)i * (step * 0.013f);
        if (p > 1000.0f) return;
        to[i] += as_uint(p + as_float((to[i] & 0x7fffff) | 0x42000000)) + from[n - 1 - i];";
    rounds_alike(body, "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn products_that_must_not_contract_round_alike() -> Result {
    rounds_alike("{\n#pragma OPENCL FP_CONTRACT OFF\n to[i] += as_uint(v * v + 0.3f * v); }", "")
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn relaxed_arithmetic_rounds_alike() -> Result {
    rounds_alike(
        "to[i] += as_uint(v / (i + 1) + sqrt(v) * v + native_sin(v));",
        "-cl-fast-relaxed-math",
    )
}
