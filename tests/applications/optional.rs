//! Null pointers, optional buffers, and choices between buffers.

use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Result, open};
use crate::{both_contexts, counting};

gpu_graph! {
    graph Optional(x: Option<&Buffer<u32>>, flag: Option<&mut Buffer<u32>>, sum: &mut Buffer<u32>) {
        unsafe kernels "tests/applications/kernels.cl";
        add_or_one[sum.len()](x, sum);
        set_if_there[1](flag, x.map_or(0, |x| x.len()));
        if let Some(there) = x {
            accumulate[1](there, sum);
        }
    }
}

#[test]
fn a_missing_buffer_is_a_null_pointer() -> Result {
    for ctx in both_contexts()? {
        let (graph, mut sum, mut flag) = (Optional::new(&ctx)?, ctx.zeros(2)?, ctx.upload(&[9])?);
        graph.run(None, None, &mut sum)?;
        graph.run(Some(&ctx.upload(&[10, 20])?), Some(&mut flag), &mut sum)?;
        assert_eq!((sum.to_vec()?, flag.to_vec()?), (vec![21, 21], vec![2]));
    }
    Ok(())
}

#[test]
fn none_and_all_that_is_empty_are_null() -> Result {
    gpu_graph! {
        graph Nulls(x: &Buffer<u32>, n: usize) -> (sum: [u32; 1]) {
            unsafe kernels "tests/applications/kernels.cl";
            let empty: [u32; n];
            fill(empty, 50);
            add_or_one[1](None, sum);
            add_or_one[1](empty, sum);
            add_or_one[1](x[1..1 + n], sum);
            for pass in 0..100 {
                add_or_one[1](if pass % 3 == 0 { x[2..] } else { None }, sum);
            }
        }
    }
    for ctx in both_contexts()? {
        let (graph, x) = (Nulls::new(&ctx)?, ctx.upload(&[0, 300, 1000])?);
        assert_eq!([graph.run(&x, 0)?.sum[0], graph.run(&x, 1)?.sum[0]], [34_069, 34_417]);
    }
    Ok(())
}

#[test]
fn a_subgraph_is_given_optional_buffers_as_rust_would_be() -> Result {
    gpu_graph! {
        graph Caller(maybe: Option<&Buffer<u32>>, x: &mut Buffer<u32>) {
            Optional(&maybe, None, &mut x[..1]);
            Optional(Some(&x[1..]), Some(&mut x[4..]), &mut x[2..3]);
        }
    }
    let ctx = open();
    let (graph, mut x) = (Caller::new(&ctx)?, ctx.upload(&counting(5))?);
    graph.run(None, &mut x)?;
    graph.run(Some(&ctx.upload(&[10])?), &mut x)?;
    assert_eq!(x.to_vec()?, [21, 1, 6, 3, 4]);
    Ok(())
}

#[test]
fn two_buffers_take_turns_and_keep_their_restrict() -> Result {
    gpu_graph! {
        graph PingPong(steps: u32) -> (last: [u32; 2]) {
            unsafe kernels "tests/applications/kernels.cl";
            let a: [u32; 2];
            let b: [u32; 2];
            fill(a, 0);
            for step in 0..steps {
                let odd = step % 2 == 1;
                twice[2](if odd { b } else { a }, if odd { a } else { b });
            }
            copy(if steps % 2 == 1 { b } else { a }, last);
        }
    }
    let [_, ctx] = both_contexts()?;
    let graph = PingPong::new(&ctx)?;
    for steps in [0, 1, 2, 31] {
        assert_eq!(graph.run(steps)?.last, [(1 << steps) - 1; 2]);
    }
    assert!(graph.explain().contains("with `restrict` pointers"), "{}", graph.explain());
    Ok(())
}

#[test]
fn a_view_of_a_missing_buffer_is_missing() -> Result {
    gpu_graph! {
        graph Tail(x: Option<&Buffer<u32>>) -> (sum: [u32; 1]) {
            unsafe kernels "tests/applications/kernels.cl";
            add_or_one[1](x[2..], sum);
            Optional(&x[2..3], None, &mut sum);
        }
    }
    let ctx = open();
    let (graph, x) = (Tail::new(&ctx)?, ctx.upload(&[0, 0, 10])?);
    assert_eq!([graph.run(None)?.sum[0], graph.run(Some(&x))?.sum[0]], [2, 30]);
    Ok(())
}
