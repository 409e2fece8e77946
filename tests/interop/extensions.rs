//! What programs add to generated types, and do with a buffer's name in Rust code. The first
//! release allowed all of it.

use gpu_graph::{Buffer, gpu_graph};

use crate::support::{Result, open};

gpu_graph! {
    graph Own(x: &mut Buffer<u32>) {
        fill(x, 1);
    }

    graph Traited(x: &mut Buffer<u32>) {
        fill(x, 1);
    }

    graph Twice(x: &Buffer<u32>, y: &mut Buffer<u32>) {
        unsafe kernels inline "
            kernel void twice(global const uint *x, global uint *y) {
                y[get_global_id(0)] = 2 * x[get_global_id(0)];
            }";
        twice[x.len()](x, y);
    }

    graph Constant(value: u32, y: &mut Buffer<u32>) {
        fill(y, value);
    }
}

impl Own {
    fn explain(&self) -> u8 {
        1
    }

    fn kernel(&self) -> u8 {
        2
    }

    fn profiled_launches(&self) -> u8 {
        3
    }
}

trait Explain {
    fn explain(&self) -> u8;
}

impl Explain for Traited {
    fn explain(&self) -> u8 {
        4
    }
}

#[test]
fn a_graph_has_the_methods_that_its_program_gives_it() -> Result {
    let (own, traited) = (Own::new(&open())?, Traited::new(&open())?);
    let answers = [own.explain(), own.kernel(), own.profiled_launches(), traited.explain()];
    assert_eq!(answers, [1, 2, 3, 4]);
    Ok(())
}

fn either<T>(takes_first: bool, first: T, second: T) -> T {
    if takes_first { first } else { second }
}

#[test]
fn a_subgraph_reads_the_buffer_that_an_expression_gives() -> Result {
    gpu_graph! {
        #[allow(clippy::clone_on_copy)]
        graph Choose(a: &Buffer<u32>, b: &Buffer<u32>, form: u8, which: usize, y: &mut Buffer<u32>) {
            let stored = [a, b][which];
            match form {
                0 => { Twice(if which == 0 { a } else { b }, &mut y); }
                1 => { Twice(match which { 0 => a, _ => b.clone() }, &mut y); }
                2 => { Twice([a, b][which], &mut y); }
                3 => { Twice(either(which == 0, a, b), &mut y); }
                4 => { Twice(stored.clone(), &mut y); }
                5 => { Twice(if which == 0 { a } else { stored }, &mut y); }
                _ => { Constant((10 + 4 * which).try_into().unwrap(), &mut y); }
            }
        }

        #[allow(clippy::clone_on_copy)]
        graph Cloned(x: &Buffer<u32>, y: &mut Buffer<u32>) {
            Twice(x.clone(), &mut y);
        }
    }
    let ctx = open();
    let (graph, a, b) = (Choose::new(&ctx)?, ctx.upload(&[5; 8])?, ctx.upload(&[7; 8])?);
    for form in 0..7 {
        for (which, expected) in [(0, 10), (1, 14)] {
            let mut y = ctx.zeros(8)?;
            graph.run(&a, &b, form, which, &mut y)?;
            assert_eq!(y.to_vec()?, [expected; 8], "form {form}");
        }
    }
    let mut y = ctx.zeros(8)?;
    Cloned::new(&ctx)?.run(&a, &mut y)?;
    assert_eq!(y.to_vec()?, [10; 8]);
    Ok(())
}
