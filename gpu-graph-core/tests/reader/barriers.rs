//! Whether all work-items of a group come to each barrier.

use crate::outlines::{in_kernel, outline_of};

/// `i` is the global id and `n` an argument. `B` is a barrier.
fn may_skip(body: &str) -> bool {
    let helpers = "#define B barrier(CLK_LOCAL_MEM_FENCE)
        typedef struct { int all[2], count; } box;
        int me() { return get_local_id(0); }
        int twice(int x) { return 2 * x; }
        void put(int *to, int x) { *to = x; }
        int meet(int x, int times) { while (times--) B; return x; }
        void atom_sum(int x) { if (x) B; }
        void untyped(const x) { if (x) B; }
        void unless(int x) { if (x) return; B; }";
    in_kernel(helpers, body).expect(body).conduct.may_skip_a_barrier
}

#[test]
fn usual_reductions_and_tiles_are_proved() {
    for body in [
        "if (i >= n) return; a[i] = 1;",
        "if (i < n) a[i] = 1; else a[i] = 2; B;",
        "B; if (i >= n) return; a[i] = 1;",
        "if (get_group_id(0) >= n) return; B;",
        "for (int t = get_local_size(0) / 2; t > 0; t >>= 1) { if (i < t) a[i] += a[i + t]; B; }",
        "for (int t = 1, j = i; t < n; t *= 2, j++) { if (i & t) { a[j] = 0; } B; }",
        "for (int t = c[get_group_id(0)]; t < n; t++) { for (int j = i; j < n; j++) if (a[j]) break; B; }",
        "int t = n; do { if (i < t) a[t]++; B; } while (--t);",
        "if (i) { a[i] = 0; } int t = n > 4 ? meet(1, 2) : 0; B;",
        "for (int t = 0; t < twice(n); t++) { switch (i) { case 0: break; } B; }",
        "for (int t = 1; t < n; t *= 2) { if ((get_local_id(0) & t) && ((2 * i) & (t - 1))) a[i]++; B; }",
        "int k = i; box t; t.count = n; put(&c[n], k); while (t.count--) B;",
        "global float *p = a + i; *p++ = 1; *p++ += 1; B;",
        "c[i] = meet(i < n ? i : 0, n) && i; unless(n);",
        "void unless(int); unless(n); atom_sum(n);",
    ] {
        assert!(!may_skip(body), "{body}");
    }
}

#[test]
fn each_way_around_a_barrier_is_seen() {
    for body in [
        "if (i >= n) return; B;",
        "if (i < n) { B; }",
        "if (i < n) a[i] = 0; else if (n) B;",
        "switch (i) { case 0: B; }",
        "for (int j = i; j < n; j += 64) B;",
        "for (int j = 0; j < n; j += i) B;",
        "int j = 0; do { B; } while (++j < i);",
        "while (n--) { B; if (i == n) break; }",
        "while (n--) { B; if (i == n) return; }",
        "while (n--) { switch (i) { case 0: continue; } B; }",
        "switch (n) { case 0: if (i) break; B; }",
        "again: B; if (--n > i) goto again;",
        "c[i] = i < n && meet(0, 1);",
        "c[i] = (i < n) ? 0 : (1 + meet(0, 1));",
        "c[i] = (box){{i, 0}}.all[0] || meet(0, 1);",
        "if (i) meet(0, 1);",
        "meet(0, i);",
        "(meet)(0, i);",
        "unless(i);",
        "if (*c) return; B; if (i == n) atomic_xchg(c, 1);",
        "if (*c) return; B; global int *found = c; found[0] = 1;",
        "__typeof__(n) j; put(&j, i); if (j) B;",
        "const j = i; if (j) B;",
        "again: uint32_t j = i; if (j) B;",
        "uint32_t t[1]; put(t, i); if (*t) B;",
        "switch (n) { case 0: int t[1]; put(t, i); if (*t) B; }",
        "if (i) atom_sum(1);",
        "atom_sum(i);",
        "untyped(i);",
        "void unless(int); if (i) unless(0);",
        "void unless(int); unless(i);",
        "for (int j = ({ if (n) n++; 0; }); j < 4; j++) { B; if (i) return; }",
    ] {
        assert!(may_skip(body), "{body}");
    }
}

#[test]
fn each_way_for_a_condition_to_vary_is_seen() {
    for start in [
        "n = c[i];",
        "n = me();",
        "n = twice(i);",
        "n = atomic_inc(c);",
        "c += i; n = *c;",
        "int j = 0; n = j = i;",
        "if (i) n = 0;",
        "if (i) {} else ++(n);",
        "if (i) (n)--;",
        "i && (n = 0);",
        "n = 1 ? 0, i : 0;",
        "int j = 0; while (j < i) j++; n = j;",
        "int j = 0; for (;; j++) if (j == i) break; n = j;",
        "int2 v = 0; v.x = i; n = v.x;",
        "put(&n, i);",
        "int *p = (int[]){0}; put(p, i); n = *p;",
        "box t; t.count = i; n = t.count;",
        "box t; put(&t.count, i); n = t.count;",
        "put((int *)&(n), i);",
        "int t[1]; put(t, i); n = *t;",
        "box t; put(t.all, i); n = t.all[0];",
    ] {
        assert!(may_skip(&format!("{start} if (n) B;")), "{start}");
        assert!(!may_skip(&format!("{start} B;")), "{start}");
    }
    assert!(may_skip("int j = 1; for (int t = 0; t < 2; t++) { if (j) B; j = n; n = i; }"));
}

#[test]
fn a_flag_in_local_memory_may_change_between_two_reads() {
    for set in ["atomic_xchg(found, 1)", "mark(found)"] {
        let source = format!(
            "void mark(local int *flag) {{ *flag = 1; }}
            kernel void k(local int *found, int n) {{
                if (*found) return;
                if (get_local_id(0) == n) {set};
                barrier(CLK_LOCAL_MEM_FENCE);
            }}"
        );
        assert!(outline_of(&source, "").unwrap().conduct.may_skip_a_barrier, "{set}");
    }
}

#[test]
fn a_kernel_that_is_too_much_work_is_not_proved_and_not_refused() {
    assert!(may_skip(&format!("B; int j[] = {{ {} }};", "n ? 1 : 2, ".repeat(1000))));
    assert!(may_skip(&format!("B; ({} n) {};", "n, ".repeat(1000), "++ ".repeat(100))));
    assert!(may_skip(&format!("B; {}", "if (i) return; ".repeat(10_000))));
    assert!(!may_skip(&format!("B; {}", "n = n * 3 + (n >> 5) + i; if (n) return; ".repeat(2000))));
}
