//! Programs with names, and strings that macros make.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use gpu_graph::{ErrorKind, gpu_graph};

use crate::support::{Result, fails, open};

#[test]
fn one_file_serves_under_two_sets_of_options() -> Result {
    gpu_graph! {
        graph Both(x: &[i32], far: bool) -> (y: [i32; x.len()]) {
            unsafe kernels "tests/building/step.cl" as short;
            unsafe kernels "tests/building/step.cl" options "-D STEP=100" as long;
            unsafe kernels inline "kernel void negate(global int *y) { y[get_global_id(0)] *= -1; }" as other;
            let t: [i32; x.len()];
            let u: [i32; x.len()];
            short::advance[x.len()](x, t);
            stage second = long::advance[x.len()](t, u);
            match far {
                true => long::advance[x.len()](u, y),
                false => { short::advance[x.len()](u, y) after second; }
            }
            negate[x.len()](y);
        }
    }
    let graph = Both::new(&open())?;
    assert_eq!(graph.run(&[0, 5], true)?.y, [-201, -206]);
    assert_eq!(graph.run(&[0, 5], false)?.y, [-102, -107]);
    assert!(graph.explain().contains("long::advance"), "{}", graph.explain());
    Ok(())
}

#[test]
fn a_call_through_a_table_of_functions_is_still_rust() -> Result {
    static SUM: AtomicU32 = AtomicU32::new(0);
    mod table {
        pub const ADD: [fn(&super::AtomicU32, u32); 1] =
            [|sum, n| _ = sum.fetch_add(n, super::Relaxed)];
    }
    gpu_graph! {
        graph Plain(runtime: u32, declares: u32) {
            table::ADD[0](&SUM, runtime);
            table::ADD[0](&SUM, declares)
        }
    }
    Plain::new(&open())?.run(3, 4)?;
    assert_eq!(SUM.load(Relaxed), 7);
    Ok(())
}

#[test]
fn strings_may_come_from_files_and_variables() -> Result {
    gpu_graph! {
        graph Gathered(x: &[i32; 1]) -> (y: [i32; 1], z: [i32; 1]) {
            unsafe kernels concat!(env!("CARGO_MANIFEST_DIR"), "/tests/building/step.cl")
                options concat!("-D STEP=sizeof(\\\"", env!("CARGO_CRATE_NAME"), "\\\")") as by_path;
            unsafe kernels inline include_str!("step.cl") options "-I tests/building" as included;
            by_path::advance[1](x, y);
            included::advance[1](x, z);
        }
    }
    let out = Gathered::new(&open())?.run(&[10])?;
    assert_eq!((out.y[0], out.z[0]), (10 + "building\0".len() as i32, 11));
    Ok(())
}

#[test]
fn an_error_in_an_included_string_names_its_file() {
    gpu_graph! {
        graph Broken(x: &[i32; 1]) -> (y: [i32; 1]) {
            unsafe kernels inline std::include_str!("step.cl") options "-I tests/building -D STEP=missing";
            advance[1](x, y);
        }
    }
    fails(Broken::new(&open()), ErrorKind::Build, &["tests/building/step.cl:4"]);
}
