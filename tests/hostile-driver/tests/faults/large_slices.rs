//! A slice that goes up in pieces, to a device with memory of its own.

use gpu_graph::{Context, Result, gpu_graph};

use crate::controls::Quirks;
use crate::support::with_driver;

gpu_graph! {
    graph Echo(data: &[u8]) -> (same: [u8; data.len()]) {
        stage echo = copy(data, same);
    }
}

#[test]
fn a_failing_call_is_made_good_or_names_its_stage() -> Result<()> {
    with_driver(Quirks::GPU, |driver| {
        let (graph, mut blamed) = (Echo::new(&Context::open()?)?, 0);
        let mut data: Vec<_> = (0..(7 << 20) + 1).map(|place: u32| (place % 251) as u8).collect();
        for call in 1.. {
            assert!(graph.run(&data)?.same == data, "before call {call}");
            data.rotate_left(1);
            let (outcome, has_failed) = driver.with_failing_call(call, || graph.run(&data));
            match outcome {
                Ok(out) => assert!(out.same == data, "call {call}"),
                Err(error) => {
                    assert!(has_failed && error.stage().is_some(), "call {call}: {error}");
                    blamed += usize::from(error.stage() == Some("upload data"));
                }
            }
            if !has_failed {
                break;
            }
        }
        assert!(blamed > 0);
        Ok(())
    })
}
