//! Whichever variant of a kernel runs, a graph gives the answer that the kernel gives as written.
//!
//! `GPU_GRAPH_TEST_LONG=1` runs five times as many graphs.

mod case;
mod oracle;
mod trial;

use gpu_graph::Result;
use trial::{Evidence, compare};

#[allow(unused, clippy::all, reason = "the graphs are random")]
mod generated {
    use gpu_graph::Buffer;

    use crate::case::{Buffers, Case, Graph, Values};

    variants::cases!(1);
}

#[test]
fn integer_kernels_give_the_plain_answer() -> Result<()> {
    compare(generated::INTEGER_KERNELS)?.assert_variants_ran();
    Ok(())
}

#[test]
fn integer_chains_give_the_plain_answer() -> Result<()> {
    compare(generated::INTEGER_CHAINS)?.assert_variants_ran();
    Ok(())
}

#[test]
fn integer_loops_give_the_plain_answer() -> Result<()> {
    compare(generated::INTEGER_LOOPS)?.assert_variants_ran();
    Ok(())
}

#[test]
fn resident_chains_give_the_plain_answer() -> Result<()> {
    compare(generated::RESIDENT_CHAINS)?.assert_resident_groups_ran();
    Ok(())
}

#[test]
fn resident_loops_give_the_plain_answer() -> Result<()> {
    compare(generated::RESIDENT_LOOPS)?.assert_resident_groups_ran();
    Ok(())
}

#[test]
fn float_kernels_keep_their_bits() -> Result<()> {
    compare(generated::FLOAT_KERNELS)?.assert_variants_ran_where_allowed();
    Ok(())
}

/// These may fuse, and then need no resident group.
#[test]
fn float_chains_keep_their_bits() -> Result<()> {
    compare(generated::FLOAT_CHAINS)?.assert_variants_ran_where_allowed();
    Ok(())
}

#[test]
fn float_loops_keep_their_bits() -> Result<()> {
    compare(generated::FLOAT_LOOPS)?
        .assert_variants_ran_where_allowed()
        .map(Evidence::assert_resident_groups_ran);
    Ok(())
}
