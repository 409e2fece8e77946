//! Which pointers are never loaded through, and which are not used at all.

use gpu_graph_core::opencl_c::Parameter;

use crate::{read, try_read};

fn parameter(body: &str) -> Parameter {
    let source = format!(
        "typedef struct {{ int p, cells[2]; }} Item;
         void put(global int *to) {{ *to = 1; }}
         void bump(global int *to) {{ ++*to; }}
         kernel void k(global int *p, global int *q, local int *l, int i) {{\n{body}\n}}"
    );
    read(&source).kernels[0].signature_for(4).unwrap().parameters.remove(0)
}

#[test]
fn plain_stores_load_nothing() {
    #[rustfmt::skip]
    let bodies = [
        "", "p[i] = q[i];", "*p++ = 1;", "put(p + 1);", "vstore4((int4)0, i, p);", "frexp(1.5f, p);",
        "if (p) p[0] = sizeof *p;", "global int *a = p + 1; *a = 1;", "q[0] = p[0] = 1;",
        "((global Item *)p)->cells[1] = 1;", "async_work_group_copy(p, l, 4, 0);",
    ];
    for body in bodies {
        assert!(!parameter(body).may_load, "{body}");
    }
}

#[test]
fn updates_and_doubts_may_load() {
    #[rustfmt::skip]
    let bodies = [
        "q[0] = p[0];", "p[0] = 1; q[0] = p[1];", "p[i] += 1;", "p[0]++;", "--*p;", "p[p[0]] = 1;",
        "atomic_inc(p);", "atomic_xchg(p, 1);", "put(p); bump(p);", "elsewhere(p);", "vload4(0, p);",
        "p[0] = 1;\n#ifdef cl_khr_fp64\nq[0] = p[0];\n#endif", "async_work_group_copy(l, p, 4, 0);",
    ];
    for body in bodies {
        assert!(parameter(body).may_load, "{body}");
    }
}

#[test]
fn a_pointer_is_unused_only_if_no_device_sees_it_mentioned() {
    for body in ["", "q[0] = 1;", "(void)p;", "Item item; item.p = 1;", "#if 0\n*p = 1;\n#endif"] {
        assert!(parameter(body).is_unused, "{body}");
    }
    for body in ["*p = 1;", "i = p == q;", "(void)p[0]++;", "#ifdef cl_khr_fp64\ni = *p;\n#endif"] {
        assert!(!parameter(body).is_unused, "{body}");
    }
}

#[test]
fn a_program_that_was_not_read_in_full_proves_neither() {
    let program = try_read("kernel void k(global int *p) {}", "-cl-std=CLC++", &[]).unwrap();
    let parameter = &program.kernels[0].signatures[0].parameters[0];
    assert!(parameter.may_load && !parameter.is_unused);
}
