//! No damage to a valid source makes the reader panic or hang.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::{Config, RngSeed};

use crate::try_read;

const SOURCE: &str = r#"
#pragma once
#define JOIN( a , b ) a ## b
#define TEXT( x ) # x
#define CALL( f , ... ) f ( 0 , ## __VA_ARGS__ )
#if defined ( cl_khr_fp64 ) && __OPENCL_VERSION__ >= 120 ? 4 / 2 : 0
typedef double real ;
#elif 1 << 2
typedef float real ;
#else
#error no
#endif
enum mode { A , B = 2 } ;
typedef struct __attribute__ ( ( aligned ( 16 ) ) ) item { real v [ 2 * 2 ] ; union { int i ; } ; } Item ;
void put ( int at , global real * to ) { * ( to + at ) = 'x' ; return ; }
kernel __attribute__ ( ( reqd_work_group_size ( 8 , 1 , 1 ) ) )
void JOIN ( k , 1 ) ( global const Item * in , global real ( * out ) [ 4 ] , enum mode m ) {
    global const real * p = m ? & in -> v [ 0 ] : in [ 1 ] . v + 1 ; /* é */
    for ( int i = 0 ; i < 4 ; i ++ ) if ( p ) out [ 0 ] [ i ] += * p ++ ; else do { } while ( 0 ) ;
    CALL ( put , ( global real * ) out ) ; printf ( TEXT ( "a" b ) ) ;
}
"#;

#[rustfmt::skip]
const PIECES: &[&str] = &[
    "", "\n", "\\\n", "\\", "\n#", "\n#if", "\n#endif\n", "\n#define", "\n#include", "\n#undef", "#", "##", "(", ")",
    "[", "]", "{", "}", ",", ";", "*", "&", "=", "?", ":", "\"", "'", "/*", "//", "...", "0", "é", "\0",
    "99999999999999999999", "0x7fffffffffffffff", "kernel", "struct", "typedef", "defined", "in", "p",
];

proptest! {
    #![proptest_config(Config {
        cases: 3000, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default()
    })]

    #[test]
    fn a_damaged_source_is_read_or_refused_with_a_cause(
        edits in prop::collection::vec((any::<Index>(), any::<Index>(), select(PIECES), 0..5), 1..8),
    ) {
        let mut words: Vec<_> = SOURCE.split(' ').collect();
        for (here, there, piece, edit) in edits {
            let (here, there) = (here.index(words.len()), there.index(words.len()));
            match edit {
                0 => words.insert(here, piece),
                1 => words[here] = piece,
                2 => words.swap(here, there),
                3 => words[here] = words[there],
                _ => _ = words.drain(here.min(there)..here.max(there)),
            }
        }
        match try_read(&words.join(" "), "", &[]) {
            Ok(program) => prop_assert!(program.kernels.iter().all(|k| !k.signatures.is_empty())),
            Err(error) => prop_assert!(!error.message.is_empty()),
        }
    }
}

#[test]
fn the_undamaged_source_is_valid() {
    crate::assert_reads(SOURCE, "k1(reads ?, writes ?, int)");
}
