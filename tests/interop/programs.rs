//! Source that is read and built at run time.

use gpu_graph::{Context, ErrorKind, Program};

use crate::support::{Result, fails, open};

pub fn build(ctx: &Context, source: &str, options: &str) -> gpu_graph::Result<Program> {
    // SAFETY: the tests' sources are their own.
    unsafe { ctx.program(source, options) }
}

/// What a kernel of one work-item leaves in its only argument.
fn result_of(ctx: &Context, program: &Program, kernel: &str) -> Result<i32> {
    let mut out = ctx.zeros(1)?;
    // SAFETY: each of these kernels writes one element.
    unsafe { program.kernel(kernel)?.call().arg(&mut out).global([1]).launch() }?;
    Ok(out.to_vec()?[0])
}

#[test]
fn options_define_macros_and_find_headers() -> Result {
    let (ctx, folder) = (open(), tempfile::tempdir()?);
    std::fs::write(folder.path().join("base.h"), "#define BASE 40\n")?;
    let source = "#include <base.h>\nkernel void k(global int *out) { *out = BASE + MORE; }";
    for more in [2, 3] {
        let options = format!("-I \"{}\" -D MORE={more} -w", folder.path().display());
        assert_eq!(result_of(&ctx, &build(&ctx, source, &options)?, "k")?, 40 + more);
    }
    fails(build(&ctx, source, ""), ErrorKind::Build, &["<source>:1", "`base.h`", "-I"]);
    Ok(())
}

#[test]
fn faults_in_the_source_show_when_it_is_built() {
    let ctx = open();
    let undeclared = "kernel void k(global int *out) {\n *out = nowhere; }";
    fails(build(&ctx, undeclared, ""), ErrorKind::Build, &["<source>:2", "nowhere"]);
    fails(build(&ctx, "#error not today", ""), ErrorKind::Build, &["not today"]);
    fails(build(&ctx, "", "-D"), ErrorKind::Build, &["`-D` needs a value"]);
    fails(build(&ctx, "", "-D \"A"), ErrorKind::Build, &["unclosed quote"]);
}

#[test]
fn a_missing_kernel_lists_the_others() -> Result {
    let ctx = open();
    let program = build(&ctx, "kernel void a(int x) {} kernel void b(int x) {}", "")?;
    fails(program.kernel("c"), ErrorKind::Build, &["no kernel `c`", "`a`, `b`"]);
    fails(program.kernel("a\0"), ErrorKind::Build, &["no kernel"]);
    fails(build(&ctx, "", "")?.kernel("c"), ErrorKind::Build, &["no kernel `c`", "none"]);
    Ok(())
}

#[test]
fn the_device_settles_what_the_reader_cannot() -> Result {
    let source = "
        #ifdef cl_no_such_extension
        kernel void only_there(global int *out) {}
        kernel void k(global int *out, int more) { *out = more; }
        #else
        kernel void k(global int *out) { *out = 7; }
        #endif";
    let ctx = open();
    let program = build(&ctx, source, "")?;
    assert_eq!(result_of(&ctx, &program, "k")?, 7);
    fails(program.kernel("only_there"), ErrorKind::Build, &["on this device", "`only_there`"]);
    Ok(())
}

#[test]
fn one_build_serves_all_kernels_and_the_next_such_program() -> Result {
    let source = "kernel void one(global int *out) { *out = 1; }
                  kernel void two(global int *out) { *out = 2 + get_local_id(0); }";
    let ctx = Context::builder().cache(None).open()?;
    for _ in 0..2 {
        let program = build(&ctx, source, "")?;
        assert_eq!([result_of(&ctx, &program, "one")?, result_of(&ctx, &program, "two")?], [1, 2]);
    }
    assert_eq!(ctx.stats().builds, 1);
    Ok(())
}

/// PoCL 3.1 gives each kernel variables of its own, so this looks at builds and not at values.
#[test]
fn a_program_with_variables_is_one_build_that_no_other_shares() -> Result {
    let source = "global int count = 0;
        kernel void tick(global int *out) { *out = ++count; }
        kernel void leap(global int *out) { *out = count += 10; }";
    // PoCL 3.1 builds this only as 2.0 and PoCL 7.1 only as 3.0, and both say they are OpenCL 3.0.
    let (probe, plain) = (open(), "kernel void k(global int *out) { *out = 1; }");
    let has_2_0 = build(&probe, plain, "-cl-std=CL2.0").is_ok();
    let (ctx, options) = (open(), if has_2_0 { "-cl-std=CL2.0" } else { "-cl-std=CL3.0" });
    for programs in 1..=2 {
        let (program, mut out) = (build(&ctx, source, options)?, ctx.zeros::<i32>(2)?);
        assert!(result_of(&ctx, &program, "tick")? >= 1);
        // SAFETY: it writes one element.
        unsafe { program.kernel("leap")?.call().arg(out.slice_mut(1..)?).global([1]).launch() }?;
        assert!(out.to_vec()?[1] >= 10);
        assert_eq!(ctx.stats().builds, programs);
    }
    Ok(())
}
