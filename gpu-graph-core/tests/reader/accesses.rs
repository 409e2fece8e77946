//! Which pointers count as written. A missed write is a silent race.

use gpu_graph_core::opencl_c::BufferEffect;

use crate::{assert_reads, read};

const HELPERS: &str = "
    typedef struct { float x; float cells[4]; float4 v; struct { int deep; } inner; } Item;
    typedef global float *Floats;
    void store(int unused, global float *to) { to[0] = 1; }
    void store_later(global float *to) { store(0, to + 1); }
    float load(global float *from) { return from[0]; }
    void store_anyway(global const float *to) { *(global float *)to = 1; }
    global float *identity(global float *pointer) { return pointer; }
    global float *unconst(global const float *pointer) { return pointer; }
    #define SET(where) where = 1
    #define AT(i) p[i]
";

/// What a kernel with this body does to `p`.
fn access(parameter: &str, body: &str) -> BufferEffect {
    let source = format!(
        "{HELPERS} kernel void k({parameter}, global float *q, local float *l, int i) {{ {body} }}"
    );
    read(&source).kernels[0].signature_for(4).unwrap().parameters.remove(0).access
}

#[track_caller]
fn assert_all(parameter: &str, bodies: &[&str], accepted: fn(&BufferEffect) -> bool) {
    let wrong = bodies.iter().map(|body| (body, access(parameter, body)));
    let wrong: Vec<_> = wrong.filter(|(_, access)| !accepted(access)).collect();
    assert!(wrong.is_empty(), "for `{parameter}`: {wrong:#?}");
}

fn is_store(access: &BufferEffect) -> bool {
    matches!(access, BufferEffect::Writes(_))
}

fn counts_as_written(access: &BufferEffect) -> bool {
    *access != BufferEffect::Reads
}

fn is_read(access: &BufferEffect) -> bool {
    *access == BufferEffect::Reads
}

#[test]
fn assignments_and_increments_are_stores() {
    #[rustfmt::skip]
    let bodies = [
        "p[0] = 1;", "*p = 1;", "p[i] += 1;", "p[i] -= 1;", "p[i] *= 2;", "p[i] /= 2;", "p[i] %= 2;",
        "p[i] <<= 1;", "p[i] >>= 1;", "p[i] |= 1;", "p[i] &= 1;", "p[i] ^= 1;",
        "p[0]++;", "p[0]--;", "++p[0];", "--*p;", "(*p)++;", "++(p[0]);", "*p++ = 1;", "*++p = 1;",
        "(p[0]) = 1;", "((p))[0] = 1;", "*(p + i) = 1;", "*(i + p) = 1;", "(p + i * 2 - 1)[0] = 1;",
        "*(p += 2) = 1;", "*&p[0] = 1;", "(&p[1])[1] = 1;", "*(&p[1] + 1) = 1;", "*(1 + &p[1]) = 1;",
        "q[0] = p[0] = 1;", "q[(int)(p[0] = 1)];", "i ? p[0] = 1 : 0;", "i++, p[0] = 1;",
        "if (i) *p = 1;", "if (i) (p)[0] = 1;", "if (i) {} else *p = 1;", "while (i) ++*p;",
        "for (;; p[0]++) {}", "for (*p = 0;;) {}", "do *p = 1; while (0);",
        "switch (i) { case 1: p[0] = 1; }", "done: *p = 1;", "p[(int)p[0]] = 1;",
        "(i ? p : q)[0] = 1;", "(i ? q : p)[0] = 1;", "*(i ? q : i > 1 ? p + 1 : q) = 1;",
        "SET(p[0]);", "SET(AT(2));", "AT(0)++;",
    ];
    assert_all("global float *p", &bodies, is_store);
}

#[test]
fn built_ins_that_store_are_seen() {
    #[rustfmt::skip]
    let bodies = [
        "atomic_inc(p);", "atom_add(&p[i], 1);", "atomic_cmpxchg((volatile global int *)p + 1, 0, 1);",
        "atomic_fetch_add_explicit(p, 1, memory_order_relaxed);", "atomic_xchg(&(p[i]), 1);",
        "vstore4((float4)0, i, p);", "vstore_half_rte(1.0f, 0, (global half *)p);",
        "vstorea_half4((float4)0, 0, (global half *)(p + 4));",
        "fract(1.5f, p);", "sincos(1.0f, &p[1]);", "modf(1.5f, p + 1);", "frexp(1.5f, p);",
        "remquo(1.0f, 2.0f, p);", "lgamma_r(1.0f, p);",
        "async_work_group_copy(p, l, 4, 0);", "async_work_group_strided_copy(p + i, l, 4, 2, 0);",
    ];
    assert_all("global float *p", &bodies, is_store);
}

#[test]
fn stores_through_aliases_casts_and_helpers_are_seen() {
    #[rustfmt::skip]
    let bodies = [
        "global float *a = p; *a = 1;", "global float *a = q, *b = p + 1; b[0] = 1;",
        "global float *a; a = &p[2]; a[0]++;", "Floats a = p, b = a; *b = 1;",
        "q = p; q[0] = 1;", "global float *a, *b; a = b = p; *a = 1;", "global float *a; *(a = p) = 1;",
        "global float *a = q; for (;;) { *a = 1; a = p; }", "global float *a = i ? p : q; *a = 1;",
        "for (global float *a = p; a < p + 4; a++) *a = 0;", "global float *a = (global float *)&p[1]; *a = 1;",
        "((global int *)p)[0] = 1;", "*(global float4 *)(p + 4) = 0;", "*(Floats)p = 1;",
        "((global Item *)p)->inner.deep = 1;", "*(global int *)&p[0] = 1;",
        "store(0, p);", "store(load(q), &p[i]);", "store_later(p);", "store_anyway(p);",
    ];
    assert_all("global float *p", &bodies, is_store);
    assert_all("global const float *p", &bodies, is_store);
}

#[test]
fn stores_to_members_are_seen() {
    #[rustfmt::skip]
    let bodies = [
        "p->x = 1;", "p[i].x++;", "(*p).cells[2] = 1;", "p->v.xy = 0;", "p->v.lo.x = 0;", "p->v[1] = 0;",
        "(p + 1)->inner.deep--;", "*p->cells = 1;", "*(p->cells + 1) = 1;", "store(0, p[0].cells);",
        "store(0, &p->x);", "global float *a = p->cells; a[0] = 1;", "p[0] = p[1];",
    ];
    assert_all("global Item *p", &bodies, is_store);
    assert_all("global float (*p)[4]", &["p[0][1] = 1;", "**p = 1;", "store(0, p[1]);"], is_store);
}

#[test]
fn a_pointer_that_goes_out_of_sight_counts_as_written() {
    #[rustfmt::skip]
    let bodies = [
        "*identity(p) = 1;", "*unconst(p) = 1;", "ulong address = (ulong)p; *(global float *)address = 1;",
        "global float *both[] = { p, q }; *both[0] = 1;", "global float *both[2]; both[0] = p; *both[0] = 1;",
        "global float **indirect = &p; **indirect = 1;", "global float *a, **b = &a; *b = p; *a = 1;",
        "struct { global float *to; } s = { p }; *s.to = 1;", "struct { global float *to; } s; s.to = p; *s.to = 1;",
        "*(global float *)(i, p) = 1;", "*(global float *)({ p; }) = 1;", "*(unknown_t)p = 1;",
        "*(unknown_t)&p[0] = 1;", "*(global float *)to_global(p) = 1;", r#"asm("" : "=f"(p[0]));"#,
        "global float *a = to_global(p); *a = 1;", "global float *a = (i, p); *a = 1;", "store(0, to_global(p));",
    ];
    assert_all("global float *p", &bodies, counts_as_written);
    assert_all("global const float *p", &bodies, counts_as_written);
    assert_all(
        "global float *p",
        &["elsewhere(p);", "elsewhere(&p[1]);", "i[p] = 1;"],
        counts_as_written,
    );
    assert_all("global unknown_t *p", &["elsewhere(p->member);"], counts_as_written);
}

#[test]
fn plain_loads_are_reads() {
    #[rustfmt::skip]
    let bodies = [
        "", "q[0] = p[0];", "*q = *p;", "q[0] = *(p + i);", "q[(int)p[0]] = 1;", "q[0] = i * p[0];",
        "q[0] = (i) * p[0];", "i = i & p[0];", "i = (i + 1) & p[0];", "i = abs(i) & p[0];", "i = -p[0];",
        "q[0] = p[0] == 1;", "q[0] = p[0] <= 1 ? p[1] : p[2];", "q[0] += sqrt(p[i]);", "i = (int)p[0];",
        "p += i; q[0] = *p++;", "p = p + 1; q[0] = p[0];", "if (p) q[0] = 1;", "if (p != 0 && !p) {}",
        "i = sizeof(p[0]) + sizeof *p;", "(void)p;", "q[0] = i++ + p[0];", "vstore4(vload4(i, p), i, q);",
        "q[0] = ((global float4 *)p)[i].x;", "q[0] = load(p + 1);", "async_work_group_copy(l, p, 4, 0);",
        "global const float *row = p + i * 4; q[0] = row[1];", "for (; p < q; p++) i += *p;",
        "Item item; item.x = p[0];", "i = p - q;", "float pair[2] = { p[0], p[1] };", "prefetch(p, 4);",
    ];
    assert_all("global float *p", &bodies, is_read);
    assert_all("global const float *p", &bodies, is_read);
    let members = ["q[0] = p->x + p[i].cells[1] + p->v.y;", "Item copy = *p; copy.x = 1;"];
    assert_all("global Item *p", &members, is_read);
}

#[test]
fn a_const_pointer_that_stays_const_is_read_wherever_it_goes() {
    let bodies = [
        "elsewhere(p);",
        "global const float *both[] = { p, q }; q[0] = *both[0];",
        "struct { global const float *from; } s = { p }; q[0] = *s.from;",
        "struct { global const float *from; } s; s.from = p; q[0] = *s.from;",
    ];
    assert_all("global const float *p", &bodies, is_read);
}

#[test]
fn a_name_that_is_shadowed_means_the_inner_variable() {
    let shadowed = [
        "{ float p[2]; p[0] = 1; }",
        "{ global float *p = q; p[0] = 1; }",
        "for (local float *p = l; i; p++) if (i) { *p = 1; } else *p = 2;",
        "struct { float p[2]; } s; s.p[0] = 1;",
    ];
    assert_all("global float *p", &shadowed, is_read);
    let visible_again = [
        "{ float p; } p[0] = 1;",
        "for (int p = 0; p < 4; p++) {} p[0] = 1;",
        "for (int p = 0; p < 4; p++) if (i) { i++; } p[0] = 1;",
        "for (int p = 0; p < 4; p++) do i++; while (0); p[0] = 1;",
        "{ p[0] = 1; float p; }",
        "{ float a = (p[0] = 1), p; }",
        "{ global float *a = p; global float *p = a; p[0] = 1; }",
    ];
    assert_all("global float *p", &visible_again, is_store);
}

#[test]
fn rare_spellings_of_a_store_are_seen() {
    #[rustfmt::skip]
    let bodies = [
        "(p ?: q)[0] = 1;", "(q ?: p)[0] = 1;", "p<:0:> = 1;", "p??(0??) = 1;", "p[0] ??!= 1;", "<% *p = 1; %>",
        "q = i ? l = l : p; *q = 1;", "q = i ? i++, q : p; *q = 1;", "store(i ? 1, 2 : 3, p);",
        "__extension__(p[0]) = 1;", "_Pragma(\"nounroll\") while (i) *p = 1;", "^{ *p = 1; }();",
        "__attribute__((opencl_unroll_hint)) do *p = 1; while (0);", "global float *a = { p }; *a = 1;",
        "global const float *t[] = { q = (global float *[]){ p }[0] }; *q = 1;",
        "{ typedef global float *i; *(i)&p[0] = 1; }", "\n#ifdef as_int\n*p = 1;\n#endif\n",
        "\n#ifndef sqrt\n#else\n*p = 1;\n#endif\n", "\n#if true\n*p = 1;\n#endif\n",
    ];
    assert_all("global float *p", &bodies, counts_as_written);
}

#[test]
fn const_that_is_dropped_without_a_cast_proves_nothing() {
    #[rustfmt::skip]
    let bodies = [
        "global const float *t[] = { p }; store(0, t[0]);",
        "struct { global const float *from; } s = { p }; global float *a = s.from; *a = 1;",
        "(global float *[]){ p }[0][0] = 1;", "void (^set)(global float *) = ^(global float *a) { *a = 1; }; set(p);",
        r#"asm volatile("st.global.f32 [%0], 0;" :: "l"(p));"#, "intel_sub_group_block_write(p, 1);",
        "size_t a = p - 1; *(global float *)a = 1;",
    ];
    assert_all("global const float *p", &bodies, counts_as_written);
    assert_all(
        "global const float *p",
        &[r#"asm("ld.global.f32 %0, [%1];" : "=f"(*q) : "l"(p));"#],
        is_read,
    );
}

#[test]
fn const_that_a_later_return_drops_proves_nothing() {
    assert_reads(
        "global const int *next(global const int *p) { return p + 1; }
         global int *same(global int *p) { return p; }
         kernel void k(global const int *p) { *same(next(p)) = 1; }",
        "k(doubt int)",
    );
}

#[test]
fn code_that_was_not_understood_proves_nothing() {
    let bodies = ["\\u00e9 = 1;", "q[0] = (1;", "global float *a __attribute__((cleanup(f))) = p;"];
    assert_all("global float *p", &bodies, counts_as_written);
    let old_style = "void set(to) global float *to; { *to = 1; }";
    assert_reads(
        &format!("{old_style} kernel void k(global const float *p) {{ set(p); }}"),
        "k(doubt float)",
    );
}

#[test]
fn an_overload_does_not_hide_the_built_in() {
    assert_reads(
        "__attribute__((overloadable)) float modf(int x, global float *from) { return *from; }
         float atomic_peek(global float *from) { return *from; }
         kernel void k(global float *p, global float *q) { modf(1.5f, p); atomic_peek(q); }",
        "k(doubt float, reads float)",
    );
}

#[test]
fn a_private_table_of_pointers_is_followed() {
    #[rustfmt::skip]
    let reads = [
        "global const float *t[] = { p, p + 1 }; ((global float4 *)q)[0] = t[i][0];",
        "global const float *t[2]; t[0] = p; t[i] = p + 4; q[0] = load(t[1]);",
        "global const float *t[2][1] = { { p }, { [0] = p } }; global const float *row = t[i][0]; *q = *row;",
        "global const float *t[] = { p }; global const float **each = t + i; *q = **each;",
    ];
    assert_all("global float *p", &reads, is_read);
    assert_all("global const float *p", &reads, is_read);
    // It may be another pointer of the table that is written, so `&p` must stay allowed.
    let is_doubt = |access: &BufferEffect| matches!(access, BufferEffect::MayWrite(_));
    assert_all("global float *p", &["global float *t[] = { p, q }; *t[1] = 1;"], is_doubt);
}

#[test]
fn a_test_of_alignment_is_no_write() {
    #[rustfmt::skip]
    let reads = [
        "if (((size_t)p & 15) == 0) *q = *p;", "if ((uintptr_t)p % 16) return;", "i = !((ulong)p & i);",
        "if (((ulong)p | (ulong)q) & 15) return;", "size_t a = (size_t)(p + i); if (a % i) return;",
        "q[(size_t)p & (sizeof(float4) - 1)] = 1;", "i = 15 & -(intptr_t)&p[1]; q[i] = 1;",
    ];
    assert_all("global float *p", &reads, is_read);
    #[rustfmt::skip]
    let escapes = [
        "*(global float *)((size_t)p & ~15) = 1;", "*(global ulong *)q = (ulong)p;", "ulong a = 0; a += (ulong)p;",
        "ulong a = (ulong)p; elsewhere(&a);", "*(global float *)(16 % 5 + (size_t)p) = 1;",
    ];
    assert_all("global float *p", &escapes, counts_as_written);
}

#[test]
fn a_store_is_reported_on_its_own_line() {
    let program =
        read("void set(global int *to) {\n *to = 1;\n}\nkernel void k(global int *p) { set(p); }");
    let access = &program.kernels[0].signatures[0].parameters[0].access;
    assert!(matches!(access, BufferEffect::Writes(at) if at.line == 2), "{access:?}");
}
