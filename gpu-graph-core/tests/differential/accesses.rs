//! No load or store escapes the reader. Clang builds each kernel for the host, with a call before
//! every access, and `trace.c` runs it and notes which buffers it touches.

use std::fmt::Write;

use fastrand::Rng;
use gpu_graph_core::opencl_c::BufferEffect;

use crate::clang::Workshop;
use crate::grammar::Grammar;
use crate::{read, seeds};

const PRELUDE: &str = "
    typedef global int *Ints;
    typedef struct { int x, cells[2]; struct { int deep; }; } Item;
    typedef struct { global const int *from; } View;
    #define SET(...) __VA_ARGS__ = 1
    #define JOIN(a, b) a ## b
    void put(int value, global int *to) { *to = value; }
    int get(global const int *from, int unused) { return *from; }
    global int *same(global int *pointer) { return pointer; }
    global const int *next(global const int *pointer) { return pointer + 1; }
    int get_first(global const int **table) { return **table; }
    void put_first(global int **table) { **table = 1; }
    bool is_aligned(size_t address) { return address % 8 == 0; }
    __attribute__((overloadable)) float frexp(int x, global int *p) { return x; }
";

const LOCALS: &str = "
    global int *a = spare, *b = spare, *table[2] = { spare, spare };
    global const int *c = spare, *consts[2] = { spare, spare };
    View view = { spare };
    size_t address = (size_t)spare;
    int n = 0, end = 0;
";

/// Pointers have one rule for each level of precedence, so that brackets are rare.
#[rustfmt::skip]
const GRAMMAR: Grammar = Grammar(&[
    ('X', &[
        "n = $V;", "$L = $V;", "$L = 1;", "$L += 1;", "($L)++;", "--$L;", "SET($L);", "$E;", "$W = $E;", "$W = $E;",
        "c = $K;", "n = $K - spare;", "table[i & 1] = $E;", "consts[0] = $K;", "view.from = $K;", "a = view.from = $K;",
        "put($I, $E);", "put(i ? n, 1 : 2, $E);", "put(1, $K);", "put_first(table);", "n = get_first(consts);",
        "vstore2((int2)1, 0, $E);", "atomic_inc($E);", "frexp(1.5f, $E);", "frexp(1, $E);",
        "if ($V) $X else $X", "if (i) { $X $X }", "do $X while (0);", "switch (i) { case 1: $X default: $X }",
        "for (global int *own = $E, *a = own; a == own; a++) { $Y }", "{ for (int p@ = 0; p@ < 1; p@++) n++; $X }",
        "{ Ints b2 = $E; *b2 = 1; }", "{ global int *p@ = spare; $X }", "{ typedef global int *end; end m = (end)&$L; *m = 1; }",
        "{ global int *own[] = { [1] = $E, [0] = $E }; *own[i & 1] = 1; }", "{ global int *one = { $K }; *one = 1; }",
        "{ global const int *own[2][1] = { { $K }, { $K } }; n = own[i & 1][0][1]; }",
        "{ View own = { $K }; put(1, own.from); }", "address = (size_t)$U;", "n = (size_t)$U & 15;",
        "n = is_aligned((size_t)$U);", "if (((ulong)$U | (ulong)$U) % sizeof(int4)) n++;",
        "__attribute__((opencl_unroll_hint)) do *$U = 1; while (0);", "_Pragma(\"nounroll\") while (0) $X",
        "<% $X %>", "??< $X ??>",
    ]),
    ('Y', &["n = *a;", "*a = 1;", "b = a;"]),
    ('W', &["a", "b"]),
    ('I', &["i", "1", "0", "(i & 1)", "i * 2"]),
    // Values and lvalues of type `int`.
    ('V', &["$L", "$I", "$V + $V", "i & $L", "get($K, 0)", "($K)[1]", "vload2(0, $K).x", "sizeof($L)", "!$U", "($S == $S)", "(i ? $V : $V)"]),
    ('L', &[
        "$P[$I]", "*$U", "*($E)", "($L)", "$P<:$I:>", "$P??($I??)", "1[$E]", "((global Item *)$U)->cells[1]",
        "((global Item *)$U)[1].deep", "__extension__($L)", "_Generic(0, int: $L)", "__builtin_choose_expr(1, $L, 0)",
    ]),
    // Pointers: names, then postfix, unary, sum, conditional and any expression.
    ('N', &["p@", "q@", "p@", "q@", "spare", "a", "b"]),
    ('P', &[
        "$N", "$N", "($E)", "($E)", "$N++", "(n, $E)", "({ $E; })", "({ n++; $E; ; })", "same($E)", "same($K)", "table[i & 1]",
        "((global Item *)$U)->cells", "JOIN(p, @)", "(global int *[]){ $E }[0]",
    ]),
    ('U', &[
        "$P", "$P", "&$L", "++$N", "(Ints)$U", "(global int *)(global void *)$U", "(global int *)($K)", "*table",
        "(Ints)address", "(Ints)((ulong)$U + 4)", "__extension__ $U", "(Ints)&$L",
    ]),
    ('S', &["$U", "$U", "$S + $I", "$I + $U", "$S - 1", "(int){ 1 } + $U"]),
    ('C', &[
        "$S", "$S", "i ? $E : $C", "i > 1 ? $S : $C", "$S ?: $C", "i ? n++, $E : $C", "i & 1 ? $W = $E : $C", "$S == 0 ? $S : $C",
    ]),
    ('E', &["$C", "$C", "$C", "$W = $E", "$N += $I", "a = $K", "table[1] = $E"]),
    // Pointers to `const`.
    ('K', &["r@", "r@ + 1", "&r@[i]", "c", "$U", "consts[i & 1]", "view.from", "next($K)"]),
]);

const KERNELS: usize = 400;
const BUFFERS: [&str; 3] = ["p", "q", "r"];

fn kernel(number: usize, random: &mut Rng) -> String {
    let statements = "$X\n".repeat(random.usize(1..5));
    let body = GRAMMAR.expand(&statements, random.usize(2..9), random);
    let parameters =
        "global int *p@, global int *q@, global const int *r@, global int *spare, int i";
    format!("kernel void k@({parameters}) {{{LOCALS}{body}}}\n").replace('@', &number.to_string())
}

/// A line for each kernel with a word for each buffer, and clang's warnings.
fn trace(kernels: &[String]) -> (String, String) {
    let mut list = String::new();
    (0..kernels.len()).for_each(|number| _ = writeln!(list, "KERNEL(k{number})"));
    let workshop = Workshop::with(&[
        ("kernels.cl", &(PRELUDE.to_owned() + &kernels.concat())),
        ("kernels.h", &list),
        ("built_ins.cl", include_str!("built_ins.cl")),
        ("trace.c", include_str!("trace.c")),
    ]);
    let built = workshop.clang(
        "-c -O0 -fPIC -Dkernel= -fsanitize-coverage=func,trace-loads,trace-stores \
         -Wno-everything -Wunused-parameter kernels.cl built_ins.cl",
    );
    let warnings = built.unwrap_or_else(|messages| panic!("{messages}")).messages;
    workshop.clang("trace.c kernels.o built_ins.o -o trace").unwrap();
    (workshop.run("trace"), warnings)
}

#[test]
fn every_access_that_a_kernel_makes_is_reported() {
    let (mut stores, mut reads, mut proved_reads, mut proved_stores_only) = (0, 0, 0, 0);
    for seed in seeds(6) {
        let mut random = Rng::with_seed(seed);
        let kernels: Vec<_> = (0..KERNELS).map(|number| kernel(number, &mut random)).collect();
        let (traces, warnings) = trace(&kernels);
        assert_eq!(traces.lines().count(), KERNELS);
        for (kernel, trace) in kernels.iter().zip(traces.lines()) {
            let program = read(&format!("{PRELUDE}{kernel}"));
            let parameters = &program.kernels[0].signatures[0].parameters[..BUFFERS.len()];
            for (parameter, seen) in parameters.iter().zip(trace.split_whitespace()) {
                let (is_loaded, is_stored) = (seen.contains('L'), seen.contains('S'));
                let (is_read, name) = (parameter.access == BufferEffect::Reads, &parameter.name);
                let is_unused = warnings.contains(&format!("unused parameter '{name}'"));
                assert!(!(is_stored && is_read), "a store to `{name}` is missed in:\n{kernel}");
                assert!(
                    parameter.may_load || !is_loaded,
                    "a load from `{name}` is missed in:\n{kernel}"
                );
                assert!(is_unused || !parameter.is_unused, "`{name}` is used in:\n{kernel}");
                stores += usize::from(is_stored);
                reads += usize::from(is_loaded && !is_stored);
                proved_reads += usize::from(is_loaded && is_read);
                proved_stores_only += usize::from(is_stored && !parameter.may_load);
            }
        }
    }
    // A reader that doubted everything would pass all of the above.
    let counts =
        format!("{proved_reads} of {reads} reads, {proved_stores_only} of {stores} stores");
    println!("proved: {counts}");
    assert!(proved_reads > reads / 2 && proved_stores_only > stores / 5, "{counts}");
}
