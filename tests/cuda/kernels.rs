//! Each kind of kernel whose PTX is rewritten.

use std::env;
use std::process::Command;

use gpu_graph::{Buffer, ErrorKind, gpu_graph};

use crate::{Result, cuda, through_both};

gpu_graph! {
    graph Places(from: usize, h: usize, d: usize) -> (out: [u64; 4 * h * d]) {
        unsafe kernels inline "
            __attribute__((noinline)) ulong place(uint d) {
                ulong all = get_global_id(d);
                all = all * 1000003 + get_global_size(d), all = all * 1000003 + get_global_offset(d);
                all = all * 1000003 + get_group_id(d), all = all * 1000003 + get_num_groups(d);
                return (all * 1000003 + get_local_id(d)) * 7 + get_work_dim();
            }
            kernel void places(global ulong *out) {
                size_t at = 0;
                for (int d = 2; d >= 0; d--)
                    at = at * get_global_size(d) + get_global_id(d) - get_global_offset(d);
                out[at] = place(0) + 3 * place(1) + 5 * place(2);
            }";
        places[from..from + 4, from..from + h, from..from + d; 2, 1, 1](out);
    }

    graph Spaces(table: &[f32; 64], from_table: i32, room: usize) -> (out: [f32; 64]) {
        unsafe kernels inline "
            constant float WEIGHTS[4] = {1, 2, 3, 4};
            __attribute__((noinline)) float pick(constant float *from, local char *at) { return from[*at]; }
            kernel void spaces(global float *out, constant float *table, int from_table,
                               local char *small, local int4 *wide) {
                local float own[64];
                uint me = get_local_id(0);
                small[me] = me % 4, wide[me] = (int4)(me), own[me] = table[me];
                barrier(CLK_LOCAL_MEM_FENCE);
                constant float *from = WEIGHTS;
                if (from_table) from = table;
                out[me] = own[63 - me] + wide[me ^ 1].w + pick(from, small + (me ^ 2));
            }";
        spaces[64; 64](out, table, from_table, local[i8; 67], local[[i32; 4]; room]);
    }

    graph Print(x: &Buffer<f32>) {
        unsafe kernels inline r#"
            kernel void print(global const float *x) { printf("%s holds %.1f\n", "x", x[0]); }"#;
        print[1](x);
    }

    graph PrintVector(x: &Buffer<f32>) {
        unsafe kernels inline r#"
            kernel void print(global const float *x) { printf("%.1v2hlf\n", (float2)(x[0])); }"#;
        print[1](x);
    }
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn work_items_know_their_places_beyond_the_limits_of_a_grid() -> Result {
    for (from, h, d) in [(0, 3, 5), (11, 3, 5), (0, 140_000, 2), (7, 2, 70_000)] {
        let out = through_both(|ctx| Ok(Places::new(ctx)?.run(from, h, d)?.out.to_vec()))?;
        assert!(!out.contains(&0));
    }
    Ok(())
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn an_offset_that_the_compiler_would_wrap_is_refused() -> Result {
    let error = Places::new(&cuda()?)?.run(1 << 31, 1, 1).unwrap_err();
    assert!(error.to_string().contains("the ids from 2147483648"), "{error}");
    Ok(())
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn local_and_constant_pointers_reach_their_memory() -> Result {
    let table: Vec<_> = (0..64).map(|n| 100.0 * n as f32).collect();
    for (from_table, room, first) in [(0, 64, 6304.0), (1, 3000, 6501.0)] {
        let run = |ctx: &_| Ok(Spaces::new(ctx)?.run(&table, from_table, room)?.out.to_vec());
        assert_eq!(through_both(run)?[0], first);
    }
    Ok(())
}

#[test]
#[ignore = "it needs an NVIDIA GPU"]
fn what_a_kernel_prints_is_out_when_its_run_has_ended() -> Result {
    if env::var_os("PRINTS").is_some() {
        let ctx = cuda()?;
        Print::new(&ctx)?.run(&ctx.upload(&[2.5])?)?;
        // It flushes C's buffer, and releases nothing.
        std::process::exit(0);
    }
    let name = "kernels::what_a_kernel_prints_is_out_when_its_run_has_ended";
    let output =
        Command::new(env::current_exe()?).args([name, "--ignored"]).env("PRINTS", "").output()?;
    assert!(String::from_utf8(output.stdout)?.contains("x holds 2.5\n"));
    assert_eq!(PrintVector::new(&cuda()?).unwrap_err().kind(), ErrorKind::Build);
    Ok(())
}
