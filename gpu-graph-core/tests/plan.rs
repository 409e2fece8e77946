//! Exact schedules for small graphs, and the planner's promises for random ones.

use gpu_graph_core::dag::{BufferUse, Builder, Dag, Kind, Node, Reason};
use gpu_graph_core::plan::Plan;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

/// A label and the buffers it uses, one letter each: capitals are written.
type Stage<'a> = (&'a str, &'a str);

fn builder(stages: &[Stage]) -> Builder {
    let mut builder = Builder::default();
    for (label, buffers) in stages {
        let names = buffers.to_lowercase();
        let accesses = buffers.char_indices().map(|(at, letter)| BufferUse {
            buffer: letter.to_ascii_lowercase() as usize,
            name: &names[at..=at],
            writes: letter.is_uppercase(),
        });
        builder.add(Node::new(*label, Kind::Kernel), accesses);
    }
    builder
}

fn dag(stages: &[Stage]) -> Dag {
    builder(stages).finish().unwrap()
}

/// Each step as `label@lane`, then its wait list, then `!` if it needs an event.
fn schedule(dag: &Dag) -> Vec<String> {
    let plan = Plan::new(dag);
    let labels: Vec<_> = dag.nodes().map(|node| node.label.as_str()).collect();
    let steps = plan.steps.iter().map(|step| {
        let waits: Vec<_> = step.waits.iter().map(|&at| labels[plan.steps[at].node]).collect();
        let signal = if step.signals { "!" } else { "" };
        format!("{}@{} [{}]{signal}", labels[step.node], step.lane, waits.join(" "))
    });
    steps.collect()
}

#[test]
fn a_chain_takes_one_lane_and_no_events() {
    let dag = dag(&[("a", "X"), ("b", "xY"), ("c", "yZ")]);
    assert_eq!(schedule(&dag), ["a@0 []", "b@0 []", "c@0 []"]);
}

#[test]
fn a_diamond_crosses_lanes_twice() {
    let dag = dag(&[("top", "S"), ("left", "sX"), ("right", "sY"), ("join", "xyZ")]);
    assert_eq!(schedule(&dag), ["top@0 []!", "left@0 []", "right@1 [top]!", "join@0 [right]"]);
}

#[test]
fn a_fan_out_is_submitted_breadth_first() {
    let dag =
        dag(&[("root", "S"), ("a1", "sA"), ("a2", "A"), ("b1", "sB"), ("b2", "B"), ("c1", "sC")]);
    let expected = ["root@0 []!", "a1@0 []", "b1@1 [root]", "c1@2 [root]", "a2@0 []", "b2@1 []"];
    assert_eq!(schedule(&dag), expected);
}

#[test]
fn a_redundant_edge_costs_no_wait() {
    let dag = dag(&[("top", "S"), ("left", "sX"), ("right", "sY"), ("again", "syZ")]);
    assert_eq!(dag.edges().count(), 4);
    assert_eq!(schedule(&dag), ["top@0 []!", "left@0 []", "right@1 [top]", "again@1 []"]);
}

#[test]
fn diamonds_in_a_row_reuse_their_lanes() {
    let diamond = [("l", "sX"), ("r", "sY"), ("j", "xyS")];
    assert_eq!(Plan::new(&dag(&diamond.repeat(50))).tails.len(), 2);
}

#[test]
fn a_write_follows_readers_and_readers_do_not_follow_each_other() {
    let dag = dag(&[("a", "X"), ("b", "x"), ("c", "x"), ("d", "X")]);
    assert!(dag.depends_on("d", "b") && dag.depends_on("d", "c") && dag.depends_on("d", "a"));
    assert!(!dag.depends_on("c", "b") && !dag.depends_on("a", "d") && !dag.depends_on("a", "a"));
}

#[test]
fn one_buffer_in_two_parameters_gives_no_self_edge_and_loses_none() {
    for both in ["xX", "Xx", "XX"] {
        let dag = dag(&[("a", "X"), ("both", both), ("c", "x"), ("d", "X")]);
        assert!(dag.edges().all(|(earlier, later, _)| earlier < later));
        assert!(dag.depends_on("both", "a") && dag.depends_on("c", "both"));
    }
}

#[test]
fn after_may_point_down_the_text() {
    let mut builder = builder(&[("a", "X"), ("b", "Y")]);
    builder.link(1, 0, Reason::After);
    assert_eq!(schedule(&builder.finish().unwrap()), ["b@0 []", "a@0 []"]);
}

#[test]
fn a_cycle_comes_with_its_path_and_reasons() {
    let mut builder = builder(&[("a", "X"), ("b", "xY"), ("c", "y")]);
    builder.link(2, 0, Reason::After);
    let reads = |name: &str| Reason::ReadAfterWrite(name.into());
    let cycles = builder.finish().unwrap_err();
    assert_eq!(cycles.len(), 1);
    assert_eq!(cycles[0].edges, [(2, 0, Reason::After), (0, 1, reads("x")), (1, 2, reads("y"))]);
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn a_plan_orders_every_conflict_and_nothing_else(
        uses in prop::collection::vec("[a-fA-F]{0,3}", 0..24),
    ) {
        let labels: Vec<_> = (0..uses.len()).map(|node| node.to_string()).collect();
        let stages: Vec<_> = labels.iter().zip(&uses).map(|(l, u)| (&**l, &**u)).collect();
        let plan = Plan::new(&dag(&stages));

        // What the device guarantees: order within a lane, and wait lists.
        let mut enforced = vec![0u32; uses.len()];
        for (position, step) in plan.steps.iter().enumerate() {
            let same_lane = (0..position).filter(|&at| plan.steps[at].lane == step.lane);
            for earlier in same_lane.chain(step.waits.iter().copied()) {
                let earlier = plan.steps[earlier].node;
                enforced[step.node] |= enforced[earlier] | 1 << earlier;
            }
            prop_assert!(step.waits.iter().all(|&at| at < position && plan.steps[at].signals));
        }

        let conflict = |a: &str, b: &str| a.chars().any(|x| {
            b.chars().any(|y| x.eq_ignore_ascii_case(&y) && (x.is_uppercase() || y.is_uppercase()))
        });
        let mut needed = vec![0u32; uses.len()];
        for later in 0..uses.len() {
            for earlier in (0..later).filter(|&earlier| conflict(&uses[earlier], &uses[later])) {
                needed[later] |= needed[earlier] | 1 << earlier;
            }
        }
        prop_assert_eq!(enforced, needed);
    }
}
