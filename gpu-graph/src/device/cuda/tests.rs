//! Recording, wiring, and keeping and patching graphs, with no driver.

use std::cell::Cell as Flag;
use std::ptr::null_mut;
use std::sync::Arc;

use index_vec::IndexSlice;

use super::driver::Raw;
use super::graphs::{DIRECT_RUNS, Graphs, Instance, MOST_GRAPHS, MOST_NODES, Source};
use super::ptx::{Entry, Parameter};
use super::recording::{Function, Recording};
use super::wiring::Wiring;
use crate::device::objects::Object;
use crate::device::{
    Action, Argument, Binding, BoundLaunch, Branch, Command, CommandId, CommandList, Kernel,
    Layout, Memory, RowLayout, Span, Word, WorkSize,
};

const MULTIPROCESSORS: usize = 100;

/// A graph that only remembers what each node would be given.
#[derive(Debug)]
struct Model {
    nodes: Vec<(usize, Vec<Word>)>,
    patches: usize,
    may_patch: bool,
}

fn contents(recording: &Recording, node: usize) -> (usize, Vec<Word>) {
    let groups = recording.nodes()[node].grid.group_count();
    (groups, recording.arguments(node).flatten().copied().collect())
}

impl Instance for Model {
    /// Whether its graphs can be patched.
    type Maker = Flag<bool>;

    fn new(may_patch: &Flag<bool>, recording: &Recording, _: &Wiring) -> Option<Self> {
        let nodes = (0..recording.nodes().len()).map(|node| contents(recording, node)).collect();
        Some(Self { nodes, patches: 0, may_patch: may_patch.get() })
    }

    fn patch(&mut self, recording: &Recording, _: &Wiring, node: usize) -> bool {
        (self.nodes[node], self.patches) = (contents(recording, node), self.patches + 1);
        self.may_patch
    }
}

fn function(parameters: &[Parameter], has_twin: bool, has_loops: bool) -> Arc<Function> {
    let entry = Entry { parameters: parameters.into(), twin: None, has_loops };
    let (plain, twin) = (Raw(null_mut()), has_twin.then_some(Raw(null_mut())));
    Arc::new(Function { plain, twin, entry, most_items: 1024, _module: Arc::new(()) })
}

fn of_one_word() -> Arc<Function> {
    function(&[Parameter::Bytes(8)], true, false)
}

fn groups(count: usize) -> WorkSize {
    WorkSize { global: [256 * count, 1, 1], ..WorkSize::one_group(256) }
}

/// Each launch has its groups and its argument.
fn record(function: &Arc<Function>, launches: &[(usize, Word)]) -> Recording {
    let mut recording = Recording::default();
    for (command, &(count, word)) in launches.iter().enumerate() {
        recording.push_words(function, &groups(count), &[word], CommandId::new(command)).unwrap();
    }
    recording
}

/// The patches that the graph has had, if there is one. It checks that the graph is up to date.
fn send(graphs: &mut Graphs<Model>, source: Source, mut recording: Recording) -> Option<usize> {
    let wanted: Vec<_> = (0..recording.nodes().len()).map(|it| contents(&recording, it)).collect();
    let wiring = Wiring::chain(&recording, MULTIPROCESSORS);
    let graph = graphs.find(&Flag::new(true), source, &mut recording, wiring, false)?;
    assert_eq!(graph.nodes, wanted);
    Some(graph.patches)
}

#[test]
fn arguments_are_laid_out_as_the_driver_takes_them() {
    let mut layout = RowLayout::default();
    let (value, span, empty) = (layout.bytes(12), layout.cell(), layout.cell());
    let (small, large) = (layout.cell(), layout.cell());
    let mut row = vec![0; layout.width()];
    value.get_mut(&mut row).fill(1);
    span.set(&mut row, Span::new(3..9, true));
    empty.set(&mut row, Span::new(5..5, true));
    small.set(&mut row, 5);
    large.set(&mut row, 100);
    let (memory, x) = (Memory::new(0x1000, Layout::default(), ()), Binding::new(0));
    let arguments = [
        Argument::Memory(x),
        Argument::View(x, span),
        Argument::View(x, empty),
        Argument::Value(value),
        Argument::Local(small),
        Argument::Local(large),
    ];
    let kernel = Kernel {
        max_group_size: 1024,
        stated_group_size: 1024,
        preferred_group_multiple: 32,
        own_local_memory: 0,
        private_memory: 0,
        required_group: None,
        parameter_count: 7,
        tuner: None,
        object: Object::new(()),
    };
    let table = [Some(&memory)];
    let launch = BoundLaunch {
        kernel: &kernel,
        size: &WorkSize { global: [1, 70_000, 1], dimensions: 2, ..WorkSize::one_group(1) },
        arguments: &arguments,
        memory: IndexSlice::from_slice(&table),
        row: &row,
        last_argument: &[2; 4],
        fused_stages: 0,
    };
    let local = Parameter::Local { alignment: 64 };
    let [address, twelve, four] = [8, 12, 4].map(Parameter::Bytes);
    let mut parameters = [address, address, address, twelve, local, local, four];
    let mut recording = Recording::default();
    recording.push(&function(&parameters, false, false), &launch, CommandId::new(0)).unwrap();
    let own: [&[Word]; 7] = [
        &[0x1000],
        &[0x1003],
        &[0],
        &[0x0101_0101_0101_0101, 0x0101_0101],
        &[0],
        &[64],
        &[0x0202_0202],
    ];
    for (node, first_group) in [(0, 0), (1, 65_535)] {
        let all: Vec<_> = recording.arguments(node).collect();
        assert_eq!((&all[..7], all.len()), (&own[..], 8));
        assert_eq!(bytemuck::cast_slice::<_, u32>(all[7])[1], first_group);
        assert_eq!(recording.nodes()[node].shared_bytes, 164);
    }

    parameters[3] = Parameter::Bytes(16);
    let refused = recording.push(&function(&parameters, false, false), &launch, CommandId::new(1));
    assert!(refused.unwrap_err().to_string().contains("argument 4"));
    assert_eq!(recording.nodes().len(), 2);
}

#[test]
fn what_repeats_becomes_a_graph_and_only_changes_are_patched() {
    let (mut graphs, kernel) = (Graphs::default(), of_one_word());
    let mut send = |launches| send(&mut graphs, Source::default(), record(&kernel, launches));
    (0..DIRECT_RUNS).for_each(|_| assert_eq!(send(&[(1, 10), (1, 20), (1, 30)]), None));
    assert_eq!(send(&[(1, 10), (1, 20), (1, 31)]), Some(0));
    assert_eq!(send(&[(1, 10), (1, 20), (1, 31)]), Some(0));
    assert_eq!(send(&[(1, 11), (1, 20), (1, 31)]), Some(1));
    assert_eq!(send(&[(1, 10), (7, 20), (1, 31)]), Some(3));
    assert_eq!(send(&[(1, 10), (7, 20)]), None);
    assert_eq!(graphs.made, 1);
}

#[test]
fn other_kernels_and_other_streams_get_other_graphs() {
    let (mut graphs, kernel, other) = (Graphs::default(), of_one_word(), of_one_word());
    let (here, launches) = (Source::default(), [(1, 1); 3]);
    (0..=DIRECT_RUNS).for_each(|_| _ = send(&mut graphs, here, record(&kernel, &launches)));
    assert_eq!(send(&mut graphs, here, record(&other, &launches)), None);
    assert_eq!(send(&mut graphs, Source { stream: 1, ..here }, record(&kernel, &launches)), None);
    assert_eq!(send(&mut graphs, here, record(&kernel, &launches)), Some(0));
}

#[test]
fn a_graph_that_cannot_be_patched_is_dropped_and_the_recording_kept() {
    let (mut graphs, kernel) = (Graphs::<Model>::default(), of_one_word());
    for (word, has_graph) in [(1, true), (2, false), (3, true)] {
        let mut recording = record(&kernel, &[(1, word)]);
        let (wiring, maker) = (Wiring::chain(&recording, MULTIPROCESSORS), Flag::new(false));
        let found = graphs.find(&maker, Source::default(), &mut recording, wiring, true);
        assert_eq!((found.is_some(), contents(&recording, 0).1[0]), (has_graph, word));
    }
}

#[test]
fn graphs_and_their_nodes_are_bounded_and_the_one_in_use_stays() {
    for (len, lists) in [(1, 2 * MOST_GRAPHS), (1000, 2 * MOST_NODES / 1000)] {
        let (mut graphs, kernel) = (Graphs::default(), of_one_word());
        let mut repeat = |list, times| {
            let each = (0..times).map(|_| record(&kernel, &vec![(1, 0); len]));
            each.fold(None, |_, it| send(&mut graphs, Source { list, stream: 0 }, it)).is_some()
        };
        (0..lists).for_each(|list| assert!(repeat(list, DIRECT_RUNS + 1) && repeat(0, 1)));
        assert!(!repeat(1, 1));
        // Each node that is kept holds its kernel.
        assert_eq!(Arc::strong_count(&kernel) - 1, len * MOST_GRAPHS.min(MOST_NODES / len));
    }
}

#[test]
fn only_a_small_twin_after_another_comes_early() {
    let words = [Parameter::Bytes(8)];
    let (brief, looping, single) =
        (of_one_word(), function(&words, true, true), function(&words, false, false));
    let launches = [
        (&brief, 400, false),
        (&brief, 1, true),
        (&brief, 401, false),
        (&brief, 1, false),
        (&looping, 50, true),
        (&looping, 51, false),
        (&brief, 1, false),
        (&single, 1, false),
        (&brief, 1, false),
    ];
    let mut recording = Recording::default();
    for (function, count, _) in launches {
        recording.push_words(function, &groups(count), &[0], CommandId::new(0)).unwrap();
    }
    let wiring = Wiring::chain(&recording, MULTIPROCESSORS);
    for (node, (.., is_early)) in launches.into_iter().enumerate() {
        assert_eq!(wiring.is_early(node), is_early, "{node}");
    }
}

#[test]
fn branches_get_the_edges_of_their_list_through_commands_with_no_node() {
    // Each has its branch, what it waits for, and how many nodes it has.
    let commands: [(usize, &[usize], usize); 7] = [
        (0, &[], 0),
        (0, &[], 1),
        (1, &[0], 2),
        (2, &[1], 0),
        (2, &[2], 0),
        (0, &[], 1),
        (3, &[4], 1),
    ];
    let (kernel, mut recording, mut list) =
        (of_one_word(), Recording::default(), CommandList::in_order([]));
    for (branch, waits, nodes) in commands {
        let (branch, waits) =
            (Branch::new(branch), waits.iter().map(|&it| CommandId::new(it)).collect());
        let id = list.commands.push(Command {
            action: Action::Nothing,
            branch,
            waits,
            is_awaited: true,
        });
        (0..nodes).for_each(|_| recording.push_words(&kernel, &groups(1), &[0], id).unwrap());
    }
    let wiring = Wiring::branches(&recording, &list);
    let edges: Vec<_> = (0..5).map(|node| wiring.before(node).to_vec()).collect();
    assert_eq!(edges, [vec![], vec![], vec![1], vec![0], vec![0, 2]]);
    assert!(!(0..5).any(|node| wiring.is_twin(node)));
}
