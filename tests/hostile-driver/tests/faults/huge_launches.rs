//! Global sizes that do not fit in 32 bits, with no local size.

use gpu_graph::{Context, ErrorKind, Result, gpu_graph};

use crate::controls::Quirks;
use crate::support::{fails, with_driver};

/// 641 x 6,700,417, and 1 if it is truncated.
const HUGE: u64 = (1 << 32) + 1;

gpu_graph! {
    graph Count(width: u64, height: u64) -> (items: [u64; 1]) {
        unsafe kernels inline "
            kernel void count(global ulong *items) {
                if (get_group_id(0) == 0 && get_group_id(1) == 0 && get_local_id(0) == 0 && get_local_id(1) == 0)
                    *items = get_global_size(0) * get_global_size(1);
            }";
        count[width, height](items);
    }
}

#[test]
fn a_driver_that_would_truncate_them_gives_an_error() -> Result<()> {
    with_driver(Quirks { has_32_bit_sizes: true, ..Quirks::GPU }, |_| {
        let graph = Count::new(&Context::open()?)?;
        for (width, height) in [(HUGE, 1), (1, HUGE), (1 << 32, 3)] {
            let items = graph.run(width, height).map(|out| out.items[0]);
            fails(items, ErrorKind::Driver, &["`count`", "CL_INVALID_GLOBAL_WORK_SIZE"]);
        }
        assert_eq!(graph.run(5, 3)?.items, [15]);
        Ok(())
    })
}

#[test]
fn any_other_runs_them() -> Result<()> {
    with_driver(Quirks::GPU, |_| {
        assert_eq!(Count::new(&Context::open()?)?.run(HUGE, 1)?.items, [HUGE]);
        Ok(())
    })
}
