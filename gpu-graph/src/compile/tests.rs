//! The passes, on graphs that need no device.

use gpu_graph_core::dag::Kind;

use super::*;
use crate::device::{Action, Cell};

/// Each stage is `label: reads > writes`. One whose label starts with `host` runs there, and a
/// buffer whose name starts with `t` is private, with the size that its length stands for.
fn listing(stages: &[&str]) -> String {
    let (mut graph, mut segment) = (LoweredGraph::default(), LoweredSegment::default());
    for stage in stages {
        let (label, uses) = stage.split_once(':').unwrap();
        let (reads, writes) = uses.split_once('>').unwrap();
        let mut buffer = |name: &str| {
            let private = name.starts_with('t').then_some(StaticSize::Buffer(name.len()));
            let known = segment.buffers.position(|buffer| buffer.name == name);
            known.unwrap_or_else(|| segment.buffers.push(BufferInfo { name: name.into(), private }))
        };
        let reads: Vec<_> = reads.split_whitespace().map(&mut buffer).map(Use::reads).collect();
        let writes = writes.split_whitespace().map(&mut buffer).map(Use::overwrites);
        let uses = reads.into_iter().chain(writes).collect();
        let work = match label.starts_with("host") {
            true => StageKind::Host(HostStage {
                code: ExtraId::new(0),
                parts: Vec::new(),
                is_raw: false,
            }),
            false => StageKind::Command(Action::Fill(SegmentBuffer::new(0), Cell::FIRST)),
        };
        let label = graph.labels.push(Label::new(label, Kind::Kernel, true));
        segment.stages.push(Stage { label, uses, work });
    }
    graph.segments.push(segment);
    compile_unfused(graph).to_string()
}

#[test]
fn a_chain_is_one_list_that_waits_once_for_each_buffer() {
    let want = "segment 0
  list
    0: a, waits to read x, waits to write y
    0: b
    0: c, waits to write x
";
    assert_eq!(listing(&["a: x > y", "b: x > y", "c: y > x"]), want);
}

#[test]
fn branches_start_breadth_first_and_join() {
    let want = "segment 0
  list
    0: a1, waits to write a
    1: b1, waits to write b
    0: a2
    1: b2
    0: join, after b2, waits to write c
";
    assert_eq!(listing(&["a1: > a", "a2: > a", "b1: > b", "b2: > b", "join: a b > c"]), want);
}

#[test]
fn a_list_ends_where_a_host_stage_can_start() {
    let want = "segment 0
  list
    0: a, waits to write x
    0: b
  list
    0: long, waits to read x, waits to write y
  on the host: host
  list
    0: c, waits to write x
";
    assert_eq!(listing(&["a: > x", "b: > x", "long: x > y", "host: x >", "c: > x"]), want);
}

#[test]
fn a_chain_of_scratch_shares_two_slots_and_branches_share_none() {
    let chain = listing(&["a: x > t0", "b: t0 > t1", "c: t1 > t2", "d: t2 > t3", "e: t3 > x"]);
    assert!(chain.contains("shared t0/t2\n") && chain.contains("shared t1/t3\n"), "{chain}");
    let branches = listing(&["a: > t0", "b: t0 > x", "c: > y", "d: > y", "e: y > t1", "f: t1 > y"]);
    assert!(!branches.contains("shared"), "{branches}");
}

#[test]
fn sizes_are_only_mixed_once_several_slots_stand_idle() {
    let names: Vec<_> = (1..=20).map(|len| "t".repeat(len)).collect();
    let stages: Vec<_> =
        names.windows(2).map(|pair| format!("k: {} > {}", pair[0], pair[1])).collect();
    let stages: Vec<_> = ["k: > t"].into_iter().chain(stages.iter().map(String::as_str)).collect();
    assert!(!listing(&stages[..4]).contains("shared"));
    assert_eq!(listing(&stages).matches("shared").count(), 4);
}

#[test]
fn a_buffer_that_is_first_loaded_gets_a_slot_of_its_own() {
    let text = listing(&["a: > t0", "b: t0 > x", "adds: x t1 > t1", "c: t1 > x"]);
    assert!(!text.contains("shared"), "{text}");
}
