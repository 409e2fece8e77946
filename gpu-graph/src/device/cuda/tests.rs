//! Recording, wiring, and keeping and patching graphs, with no driver.

use std::cell::Cell as Flag;
use std::ptr::null_mut;
use std::sync::Arc;

use index_vec::IndexSlice;

use super::driver::Raw;
use super::graphs::{
    DIRECT_RUNS, GraphVersion, Graphs, Instantiated, MOST_GRAPHS, MOST_NODES, RecordingKey,
};
use super::ptx::{EntryPoint, PtxParameter};
use super::recording::{LoadedKernel, Recording};
use super::repeats::{Counts, Inputs, MOST_SHORTCUTS, Repeats};
use super::wiring::{self, Wiring};
use crate::device::objects::Object;
use crate::device::{
    Action, Binding, BoundLaunch, Branch, Command, CommandId, CommandList, Kernel, KernelArgument,
    Layout, Memory, Position, RowLayout, Rows, Span, Word, WorkSize,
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

impl Instantiated for Model {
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

fn function(parameters: &[PtxParameter], has_twin: bool, has_loops: bool) -> Arc<LoadedKernel> {
    let entry = EntryPoint { parameters: parameters.into(), twin: None, has_loops };
    let (plain, twin) = (Raw(null_mut()), has_twin.then_some(Raw(null_mut())));
    Arc::new(LoadedKernel { plain, twin, entry, most_items: 1024, _module: Arc::new(()) })
}

fn of_one_word() -> Arc<LoadedKernel> {
    function(&[PtxParameter::Bytes(8)], true, false)
}

fn kernel() -> Kernel {
    Kernel {
        max_group_size: 1024,
        stated_group_size: 1024,
        preferred_group_multiple: 32,
        own_local_memory: 0,
        private_memory: 0,
        required_group: None,
        parameter_count: 7,
        tuner: None,
        object: Object::new(()),
    }
}

fn groups(count: usize) -> WorkSize {
    WorkSize { global: [256 * count, 1, 1], ..WorkSize::one_group(256) }
}

fn at(command: usize) -> Position {
    Position { row: 0, command: CommandId::new(command) }
}

/// That of a new list.
fn source() -> RecordingKey {
    RecordingKey { list: CommandList::in_order([]).id, stream: 0, has_branches: false }
}

/// Each launch has its groups and its argument.
fn record(function: &Arc<LoadedKernel>, launches: &[(usize, Word)]) -> Recording {
    let mut recording = Recording::default();
    for (command, &(count, word)) in launches.iter().enumerate() {
        recording.push_words(function, &groups(count), &[word], at(command)).unwrap();
    }
    recording
}

/// The graph's ticket and the patches that it has had, if there is one. It checks that the graph is up
/// to date.
fn find(
    graphs: &mut Graphs<Model>,
    source: RecordingKey,
    mut recording: Recording,
) -> Option<(GraphVersion, usize)> {
    let wanted: Vec<_> = (0..recording.nodes().len()).map(|it| contents(&recording, it)).collect();
    let twins = wiring::twins(&recording, MULTIPROCESSORS, 1);
    let (ticket, graph) =
        graphs.find(&Flag::new(true), source, &mut recording, twins, wiring::chain, false)?;
    assert_eq!(graph.nodes, wanted);
    Some((ticket, graph.patches))
}

fn send(graphs: &mut Graphs<Model>, source: RecordingKey, recording: Recording) -> Option<usize> {
    find(graphs, source, recording).map(|(_, patches)| patches)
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
        KernelArgument::Memory(x),
        KernelArgument::View(x, span),
        KernelArgument::View(x, empty),
        KernelArgument::Value(value),
        KernelArgument::Local(small),
        KernelArgument::Local(large),
    ];
    let table = [Some(&memory)];
    let launch = BoundLaunch {
        kernel: &kernel(),
        size: &WorkSize { global: [1, 70_000, 1], dimensions: 2, ..WorkSize::one_group(1) },
        arguments: &arguments,
        memory: IndexSlice::from_slice(&table),
        row: &row,
        last_argument: &[2; 4],
        fused_stages: 0,
        is_brief: false,
    };
    let local = PtxParameter::Local { alignment: 64 };
    let [address, twelve, four] = [8, 12, 4].map(PtxParameter::Bytes);
    let mut parameters = [address, address, address, twelve, local, local, four];
    let mut recording = Recording::default();
    recording.push(&function(&parameters, false, false), &launch, at(0)).unwrap();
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

    parameters[3] = PtxParameter::Bytes(16);
    let refused = recording.push(&function(&parameters, false, false), &launch, at(1));
    assert!(refused.unwrap_err().to_string().contains("argument 4"));
    assert_eq!(recording.nodes().len(), 2);
}

#[test]
fn what_repeats_becomes_a_graph_and_only_changes_are_patched() {
    let (mut graphs, kernel) = (Graphs::default(), of_one_word());
    let source = source();
    let mut send = |launches| send(&mut graphs, source, record(&kernel, launches));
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
    let (here, launches) = (source(), [(1, 1); 3]);
    (0..=DIRECT_RUNS).for_each(|_| _ = send(&mut graphs, here, record(&kernel, &launches)));
    assert_eq!(send(&mut graphs, here, record(&other, &launches)), None);
    assert_eq!(
        send(&mut graphs, RecordingKey { stream: 1, ..here }, record(&kernel, &launches)),
        None
    );
    assert_eq!(send(&mut graphs, here, record(&kernel, &launches)), Some(0));
}

#[test]
fn a_graph_that_cannot_be_patched_is_dropped_and_the_recording_kept() {
    let (mut graphs, kernel) = (Graphs::<Model>::default(), of_one_word());
    let source = source();
    for (word, has_graph) in [(1, true), (2, false), (3, true)] {
        let mut recording = record(&kernel, &[(1, word)]);
        let maker = Flag::new(false);
        let found = graphs.find(&maker, source, &mut recording, vec![true], wiring::chain, true);
        assert_eq!((found.is_some(), contents(&recording, 0).1[0]), (has_graph, word));
    }
}

#[test]
fn graphs_and_their_nodes_are_bounded_and_the_one_in_use_stays() {
    for (len, lists) in [(1, 2 * MOST_GRAPHS), (1000, 2 * MOST_NODES / 1000)] {
        let (mut graphs, kernel) = (Graphs::default(), of_one_word());
        let sources: Vec<_> = (0..lists).map(|_| source()).collect();
        let mut repeat = |list: usize, times| {
            let each = (0..times).map(|_| record(&kernel, &vec![(1, 0); len]));
            each.fold(None, |_, it| send(&mut graphs, sources[list], it)).is_some()
        };
        (0..lists).for_each(|list| assert!(repeat(list, DIRECT_RUNS + 1) && repeat(0, 1)));
        assert!(!repeat(1, 1));
        // Each node that is kept holds its kernel.
        assert_eq!(Arc::strong_count(&kernel) - 1, len * MOST_GRAPHS.min(MOST_NODES / len));
    }
}

#[test]
fn only_a_small_twin_after_another_comes_early() {
    let words = [PtxParameter::Bytes(8)];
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
        recording.push_words(function, &groups(count), &[0], at(0)).unwrap();
    }
    let (twins, edges) = (wiring::twins(&recording, MULTIPROCESSORS, 1), wiring::chain(&recording));
    assert_eq!(Wiring { twins, edges }.early_nodes(), launches.map(|(.., is_early)| is_early));
}

#[test]
fn a_twin_with_a_loop_may_have_many_groups_if_it_is_brief() {
    let is_twin = |count, is_brief| {
        let (kernel, size, memory) = (&kernel(), &groups(count), IndexSlice::from_slice(&[]));
        let (arguments, row, last_argument, fused_stages) = Default::default();
        let launch = BoundLaunch {
            kernel,
            size,
            arguments,
            memory,
            row,
            last_argument,
            fused_stages,
            is_brief,
        };
        let mut recording = Recording::default();
        recording.push(&function(&[], true, true), &launch, at(0)).unwrap();
        wiring::twins(&recording, MULTIPROCESSORS, 1)[0]
    };
    assert_eq!([is_twin(600, true), is_twin(601, true), is_twin(51, false)], [true, false, false]);
}

#[test]
fn branches_share_the_device_and_have_no_twins_with_loops() {
    let (brief, looping) = (of_one_word(), function(&[PtxParameter::Bytes(8)], true, true));
    let twins =
        |function, groups| wiring::twins(&record(function, &[(groups, 0)]), MULTIPROCESSORS, 4)[0];
    assert_eq!([twins(&brief, 100), twins(&brief, 101), twins(&looping, 1)], [true, false, false]);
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
        (0..nodes)
            .for_each(|_| recording.push_words(&kernel, &groups(1), &[0], at(id.index())).unwrap());
    }
    let wiring = Wiring { twins: vec![true; 5], edges: wiring::branches(&recording, &list) };
    let edges: Vec<_> = wiring.edges.iter().map(|edges| edges.to_vec()).collect();
    assert_eq!(edges, [vec![], vec![], vec![1], vec![0], vec![0, 2]]);
    assert_eq!(wiring.early_nodes(), [false, false, true, false, false]);
}

#[test]
fn a_ticket_is_void_once_its_graph_is_patched() {
    let (mut graphs, kernel, source) = (Graphs::default(), of_one_word(), source());
    let ticket =
        |graphs: &mut _, word| Some(find(graphs, source, record(&kernel, &[(1, word)]))?.0);
    let first = (0..=DIRECT_RUNS).find_map(|_| ticket(&mut graphs, 1)).unwrap();
    let same = ticket(&mut graphs, 1).unwrap();
    assert!(graphs.redeem(first).is_some() && graphs.redeem(same).is_some());
    let other = ticket(&mut graphs, 2).unwrap();
    assert!(graphs.redeem(first).is_none() && graphs.redeem(other).is_some());
}

#[test]
fn a_graph_that_is_withdrawn_gives_its_last_recording_back() {
    let (mut graphs, kernel, source) = (Graphs::default(), of_one_word(), source());
    let launches = (0..=9).map(|word| find(&mut graphs, source, record(&kernel, &[(1, word)])));
    let (ticket, _) = launches.fold(None, |_, last| last).unwrap();
    assert_eq!(contents(&graphs.withdraw(ticket), 0).1[0], 9);
    assert!(graphs.redeem(ticket).is_none());
}

#[test]
fn only_the_same_list_rows_and_memory_are_a_repeat_and_not_for_ever() {
    let inputs = |words: &[Word], rows, handle| {
        let (mut inputs, memory) = (Inputs::default(), Memory::new(handle, Layout::default(), ()));
        let rows = Rows::new(words, words.len() / rows, rows);
        inputs.set(rows, IndexSlice::from_slice(&[Some(&memory)]));
        inputs
    };
    let (mut repeats, here, usual) = (Repeats::default(), source(), inputs(&[1, 2], 2, 64));
    repeats.note(here, &mut inputs(&[1, 2], 2, 64), &[], Counts::default());
    assert!(repeats.find(here, &inputs(&[1, 3], 2, 64)).is_none());
    assert!(repeats.find(here, &inputs(&[1, 2], 2, 128)).is_none());
    assert!(repeats.find(source(), &usual).is_none());
    assert_ne!(inputs(&[], 3, 64), inputs(&[], 4, 64));
    let found = (0..100).filter(|_| repeats.find(here, &usual).is_some()).count();
    assert_eq!(found, MOST_SHORTCUTS as usize);
}
