//! A struct has the size that clang gives it, unless the reader leaves it to the device.

use std::fmt::Write;

use fastrand::Rng;

use crate::clang::Workshop;
use crate::grammar::Grammar;
use crate::{read, seeds};

/// `@` stands for a fresh name, and `%` for the number of the type that is being defined.
#[rustfmt::skip]
const GRAMMAR: Grammar = Grammar(&[
    ('D', &[
        "typedef struct { $M $M } T%;", "typedef $K $A { $M $M $M } T%;", "typedef $K { $M $M } $A T%;",
        "typedef $K { $M $M } T% $A;", "struct S% { $M $M } $A; typedef struct S% T%;",
        "typedef struct S% T%; $P struct S% { $M $M };", "$P $D", "$P $D $P",
        "void before%@(void) { typedef char Word; struct Pair { short s[$N]; }; } $D",
        "typedef struct S% T%; struct S% { $M $M }; void after%(void) { struct S% { $M }; typedef char T%; }",
        "KEEP(_Pragma(\"pack(push, $N)\") typedef struct { $M $M } T%; _Pragma(\"pack(pop)\"))",
    ]),
    ('K', &["struct", "struct", "union"]),
    ('M', &[
        "$T @;", "$T @[$N];", "$T @[2][1 + $N];", "$T @ $A;", "$A $T @;", "$A $T @[3];", "$T @, @ $A, @;",
        "$K { $M $M };", "$K $A { $M $M } @;", "$T @; $T @;",
    ]),
    ('T', &[
        "char", "uchar", "short", "unsigned int", "long", "float", "double", "char3", "short2", "float3",
        "float4", "int8", "Word", "struct Pair", "Loose", "Strict", "NotPacked", "enum Mode",
    ]),
    ('A', &["", "__attribute__((packed))", "__attribute__((aligned($N)))", "__attribute__((packed, aligned($N)))"]),
    ('N', &["1", "2", "4", "8", "16"]),
    ('P', &[
        "\n#pragma pack()\n", "\n#pragma pack($N)\n", "\n#pragma pack(push, $N)\n", "\n#pragma pack(push)\n",
        "\n#pragma pack(pop)\n", "\n#pragma pack(TWO)\n", "_Pragma(\"pack($N)\")",
    ]),
]);

const PRELUDE: &str = "
    #define KEEP(...) __VA_ARGS__
    #define TWO 2
    typedef int Word;
    struct Pair { char tag; long value; };
    typedef long Loose __attribute__((aligned(2)));
    typedef struct { char bytes[32]; } Bytes;
    typedef Bytes Strict __attribute__((aligned(32)));
    typedef struct Pair NotPacked __attribute__((packed));
    enum Mode { OFF, ON = 5 };
";

const TYPES: usize = 100;

fn program(seed: u64) -> String {
    let (mut random, mut source) = (Rng::with_seed(seed), PRELUDE.to_owned());
    for n in 0..TYPES {
        let definition = GRAMMAR.expand("$D", 4, &mut random).replace('%', &n.to_string());
        for (member, piece) in definition.split_inclusive('@').enumerate() {
            source += &piece.replace('@', &format!("m{member}"));
        }
        _ = writeln!(
            source,
            "\nkernel void k{n}(global T{n} *p) {{}} constant int size{n} = sizeof(T{n});"
        );
    }
    source
}

#[test]
fn structs_have_the_sizes_that_clang_gives_them() {
    for seed in seeds(20) {
        let source = program(seed);
        let workshop = Workshop::with(&[("test.cl", &source)]);
        let module =
            workshop.clang("-target spir64 -S -emit-llvm -O0 -w -o - test.cl").unwrap().output;
        let sizes = module.lines().filter(|line| line.starts_with("@size")).map(|line| {
            line.split_once("i32 ").unwrap().1.split(',').next().unwrap().parse::<usize>().unwrap()
        });
        let mut known = 0;
        for (kernel, theirs) in read(&source).kernels.iter().zip(sizes) {
            if let Some(ours) = kernel.signatures[0].parameters[0].data.size() {
                assert_eq!(ours, theirs, "`{}` of seed {seed}:\n{source}", kernel.name);
                known += 1;
            }
        }
        assert!(known > TYPES * 9 / 10, "the reader knows only {known} sizes in:\n{source}");
    }
}
