//! Macros, conditions and pragmas give the tokens that they give in clang.

use fastrand::Rng;

use crate::clang::Workshop;
use crate::grammar::Grammar;
use crate::{read, seeds};

#[rustfmt::skip]
const GRAMMAR: Grammar = Grammar(&[
    // Directives.
    ('D', &[
        "#undef $O\n", "#define $O $T\n", "#define $O $T $T\n", "%:define $O $T\n", "??=define $O ??/\n $T\n",
        "#define F(x) $B $B\n", "#define G(x, y) $B $B y\n", "#define G(x, y) x ## y $B\n",
        "#define F(x) G(x, $N)\n", "#define V(x, ...) $B __VA_ARGS__\n", "#define V(x, ...) (x, ## __VA_ARGS__)\n",
        "#define V(x, rest...) #rest F((rest))\n", "#if $C\n$D#else\n$D#endif\n", "#if $C\n$D#elif $C\n$D$D#endif\n",
        "#ifdef $O\n$D#endif\n", "#ifndef $O\n$D#endif\n", "#pragma push_macro(\"$O\")\n", "#pragma pop_macro(\"$O\")\n",
        "#pragma push_macro(\"A\")\n$D$D_Pragma(\"pop_macro(\\\"A\\\")\")\n", "#line 50$N\n",
    ]),
    ('O', &["A", "B", "A1", "B2", "AB"]),
    ('N', &["0", "1", "2"]),
    // Text, outside and inside a macro with a parameter.
    ('T', &[
        "$O", "$N", "word", "+", "F", "($T)", "F($T)", "F()", "G($T, $T)", "G($O, $N)", "G(, $T)", "V($T)",
        "V($T, $T, $T)", "$T $T", "\"a\\n\"", "'\"'", "/* , */", "__LINE__", "__COUNTER__",
    ]),
    ('B', &["x", "#x", "x ## $N", "A %:%: x", "F(x)", "G(x, $B)", "V($B, x)", "($B)", "$T"]),
    // Conditions.
    ('C', &[
        "$L", "defined $O", "defined($O)", "NOTHING", "($C)", "!$C", "~$C", "- $C", "$C $I $C", "$C $I $C",
        "($C $I $C) $I $C", "($C ? $C : $C)", "(($C) << $N)", "(($C) >> $N)", "$C / 3", "$C % 5",
    ]),
    ('L', &["0", "1", "7", "2u", "010", "0xFFFFFFFFFFFFFFFF", "4294967296L", "'a'"]),
    ('I', &["+", "-", "*", "<", ">=", "==", "!=", "&", "|", "^", "&&", "||"]),
]);

const PROBES: usize = 12;

fn without_blanks(text: &str) -> String {
    text.split_whitespace().collect()
}

#[test]
fn macros_expand_as_in_clang() {
    let (seeds, mut compared) = (seeds(100), 0);
    for seed in seeds.clone() {
        let mut random = Rng::with_seed(seed);
        // The reader reports a parameter's tokens, whether or not they make sense.
        let probes = (0..PROBES).map(|n| format!("$D$Dkernel void k{n}(int a[$T $T]) {{}}\n"));
        let source = GRAMMAR.expand(&probes.collect::<String>(), 4, &mut random);
        let workshop = Workshop::with(&[("test.cl", &source)]);
        // Random pasting does not always make a token.
        let Ok(theirs) = workshop.clang("-E -P -w -cl-no-stdinc test.cl") else { continue };
        let (ours, theirs) = (read(&source).kernels, without_blanks(&theirs.output));
        assert_eq!(ours.len(), PROBES, "seed {seed}:\n{source}");
        for (kernel, theirs) in ours.iter().zip(theirs.split_terminator("{}")) {
            // There are several where a condition depends on the width of the arithmetic.
            let ours: Vec<_> =
                kernel.signatures.iter().map(|s| without_blanks(&s.to_string())).collect();
            assert!(
                ours.contains(&theirs.into()),
                "{ours:?} lacks {theirs} in seed {seed}:\n{source}"
            );
        }
        compared += 1;
    }
    assert!(compared > seeds.end / 3, "clang accepted only {compared} programs");
}
