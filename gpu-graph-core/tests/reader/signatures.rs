//! Declarations, types and layouts.

use gpu_graph_core::opencl_c::is_built_in_function;

use crate::{assert_reads, read};

#[test]
fn qualifiers_come_in_any_order() {
    assert_reads(
        "void __kernel k(const global int *a, int const __global *restrict b, __constant int *c,
                         volatile int global *const d, local int *e, const private int f) { *d = 1; }",
        "k(reads int, reads int, reads int, writes int, local int, int)",
    );
}

#[test]
fn integers_have_many_spellings() {
    assert_reads(
        "kernel void k(unsigned a, long unsigned int b, signed char c, short int d, char unsigned e,
                       signed f, ushort g, long h) {}",
        "k(uint, ulong, char, short, uchar, int, ushort, long)",
    );
}

#[test]
fn vectors_half_void_arrays_images_and_samplers() {
    assert_reads(
        "kernel void k(float3 a, uchar16 b, global half *c, global void *d, global int e[],
                       global double2 (*f)[3][4], global float g[][2]) {}
         kernel void i(image2d_t a, __read_only image3d_t b, write_only image2d_t c,
                       read_write image1d_t d, sampler_t s) {}",
        "k(float3, uchar16, reads half, reads any, reads int, reads double2, reads float) \
         i(reads image, reads image, writes image, writes image, sampler)",
    );
}

#[test]
fn typedefs_are_resolved_and_never_guessed_from_their_names() {
    assert_reads(
        "typedef float point, *unused; typedef point uint_like; typedef global const uint_like *in_t;
         typedef struct { char tag; } Pointfloat4; typedef int row[8];
         kernel void k(in_t a, uint_like b, Pointfloat4 c, global row *d) {}",
        "k(reads float, float, 1 bytes, reads int)",
    );
}

#[test]
fn structs_have_the_layout_of_c() {
    let cases = [
        ("struct T { float3 at; float mass; };", 32),
        ("struct T { char a; double b; short c; };", 24),
        ("struct T { char a, b[3]; int c[2][2 + 1]; };", 28),
        ("struct __attribute__((packed)) T { char a; int b; };", 5),
        ("struct T { char a; int b; } __attribute__((packed, aligned(4)));", 8),
        ("struct T { char a; int b __attribute__((aligned(16))); };", 32),
        ("struct T { char a; int b __attribute__((packed)); };", 5),
        ("struct T { union { int i; double d; }; char c; };", 16),
        ("union U { char c[5]; int i; }; struct T { union U u; };", 8),
        ("enum E { A, B = 4, C = -1 }; struct T { enum E e; char c; };", 8),
    ];
    for (definition, size) in cases {
        let source = format!("{definition} kernel void k(struct T t) {{}}");
        assert_reads(&source, &format!("k({size} bytes)"));
    }
}

#[test]
fn a_struct_may_be_named_before_it_is_defined() {
    assert_reads(
        "typedef struct node Node; struct node { int a; long b; };
         kernel void k(global Node *nodes, Node one) { nodes->a = 1; }",
        "k(writes 16 bytes, 16 bytes)",
    );
}

#[test]
fn a_layout_that_the_device_chooses_is_unknown() {
    for members in ["size_t n;", "global int *p;", "int bits : 3;", "int a[sizeof(long)];"] {
        assert_reads(&format!("struct T {{ {members} }}; kernel void k(struct T t) {{}}"), "k(?)");
    }
}

#[test]
fn attributes_stand_anywhere() {
    let program = read(
        "#define N 8
         __attribute__((reqd_work_group_size(N * 2, N, 1))) kernel void a(void) {}
         kernel __attribute__((vec_type_hint(float4), reqd_work_group_size(4, 1, 1))) void b() {}
         kernel void __attribute__((work_group_size_hint(1, 1, 1))) c(int x __attribute__((unused))) {}
         kernel void d(void) __attribute__((reqd_work_group_size(2, 2, 2))) {}",
    );
    let groups: Vec<_> = program.kernels.iter().map(|k| k.signatures[0].required_group).collect();
    assert_eq!(groups, [Some([16, 8, 1]), Some([4, 1, 1]), None, Some([2, 2, 2])]);
    assert_eq!(crate::summary(&program), "a() b() c(int) d()");
}

#[test]
fn only_defined_kernels_count() {
    assert_reads(
        r#"kernel void announced(int x);
           // kernel void in_comment(int x) {}
           constant char text[] = "kernel void in_string(int x) {}";
           constant int2 table[] = { (int2){1, 2}, {3, 4} };
           int helper(int x) { return x; }
           kernel void real(int x) {}"#,
        "real(int)",
    );
}

#[test]
fn strange_syntax_in_one_function_spoils_no_other() {
    assert_reads(
        "void odd(int @ x) { ) ] ^{ ( } }
         kernel void half_known(pipe int p, global int *q) { q[0] = 1; }
         kernel void fine(global int *p) { p[0]; }",
        "half_known(unknown, writes int) fine(reads int)",
    );
}

#[test]
fn a_signature_prints_with_its_place() {
    let program = read("#define T float\n\nkernel void k(global const T *x,\n uint n) {}");
    let signature = &program.kernels[0].signatures[0];
    assert_eq!(signature.to_string(), "kernel void k(global const float *x, uint n)");
    assert_eq!(signature.location.to_string(), "test.cl:3");
}

#[test]
fn built_in_functions_are_known_by_their_exact_names() {
    let built_in = "mix step native_sin half_exp2 vload16 vstorea_half4_rtz convert_uchar4_sat_rte \
                    as_float atomic_fetch_add_explicit atom_inc read_imagef work_group_reduce_add sub_sat";
    for name in built_in.split(' ') {
        assert!(is_built_in_function(name), "{name}");
    }
    for name in ["", "blend", "mixer", "vload5", "convert_image", "atomic_add_float", "half_step"] {
        assert!(!is_built_in_function(name), "{name}");
    }
}

#[test]
fn pragma_pack_holds_until_it_is_popped() {
    let structs = |pragma| {
        format!(
            "#pragma pack(push)\n{pragma}\nstruct A {{ char c; int i; }};\n#pragma pack(pop)
             struct B {{ char c; int i; }}; kernel void k(struct A a, struct B b) {{}}"
        )
    };
    assert_reads(&structs("#pragma pack(1)"), "k(5 bytes, 8 bytes)");
    assert_reads(&structs("_Pragma(\"pack(2)\")"), "k(6 bytes, 8 bytes)");
    assert_reads(&structs("#ifdef cl_khr_fp64\n#pragma pack(1)\n#endif"), "k(?, 8 bytes)");
    assert_reads(&structs("#pragma pack(push, label, 1)"), "k(?, ?)");
}

#[test]
fn a_type_that_is_named_in_a_function_stays_there() {
    assert_reads(
        "typedef float T; struct S { char c; };
         void f(void) { typedef int T; struct S { long l; }; sizeof(struct U { int i; }); }
         kernel void k(T t, struct S s, global struct U *u) {}",
        "k(float, 1 bytes, reads ?)",
    );
    assert_reads(
        "typedef struct { float cells; } T;
         kernel void k(global float *p) {
             { typedef struct { float cells[1]; } T; *((global T *)p)->cells = 1; }
         }",
        "k(writes float)",
    );
}
