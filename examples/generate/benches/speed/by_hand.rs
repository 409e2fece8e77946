//! The graph's kernels and sizes, launched by hand as an expert would.
//!
//! Each launch has a kernel object of its own, so only the arguments that follow the position are
//! ever set again. There is one queue, no event, and one blocking read for each token.

use anyhow::Result;
use generate::{Config, Format, Groups, Shape, Weights};
use gpu_graph::{Buffer, Context, Pod};

use crate::Contender;
use crate::opencl::{self, Argument, Kernel, Local, Memory};

/// A sub-buffer for each view would cost more than an offset, and most offsets are not aligned for one.
const CALLERS: &str = "
    kernel void embed_at(global const ushort *table, int start, global float *x) {
        embed(table + start, x);
    }
    kernel void rotate_at(global float *heads, global const float2 *turns, int position) {
        rotate_pairs(heads, turns + position * get_global_size(0));
    }
    kernel void remember_at(global const float *qkv, int q, global float *keys, global float *values,
                            int position) {
        int start = position * get_global_size(0);
        remember(qkv + q, keys + start, values + start);
    }
    kernel void activate_halves(global const float *both, global float *y) {
        activate(both, both + get_global_size(0), y);
    }";

struct Launch {
    kernel: Kernel,
    global: [usize; 2],
    /// Empty for a kernel that does not see its group.
    local: Vec<usize>,
    change: Change,
}

/// What differs from token to token, with the number of its argument.
#[derive(Clone, Copy)]
enum Change {
    Nothing,
    RowOfToken(u32),
    Position(u32),
    Seen(u32),
    SeenAndItsTeams(u32),
}

pub struct ByHand {
    launches: Vec<Launch>,
    logits: Memory,
    next: Memory,
    _memory: Vec<Memory>,
    shape: Shape,
    groups: Groups,
    position: usize,
    device: opencl::ByHand,
}

impl ByHand {
    pub fn new(
        ctx: &Context,
        config: &Config,
        model: &Weights,
        capacity: usize,
        groups: Groups,
    ) -> Result<Self> {
        let (device, shape) = (opencl::ByHand::new(ctx)?, model.shape);
        let Shape { hidden, heads, kv_heads, head_size, mlp, vocabulary, epsilon, .. } = shape;
        let (q, kv) = (heads * head_size, kv_heads * head_size);
        let (Groups { size, team }, bf16) = (groups, u8::from(model.format == Format::Bf16));
        let options = format!("-D BF16={bf16} -D GROUP={size} -D TEAM={team}");
        let program =
            device.program(&[include_str!("../../src/llama.cl"), CALLERS].concat(), &options);

        let floats = |len| device.memory(4 * len);
        let [x, normed, change, qkv, scores, blended, gate_up, active, logits, next] =
            [hidden, hidden, hidden, q + 2 * kv, heads * capacity, q, 2 * mlp, mlp, vocabulary, 1]
                .map(floats);
        let (turns, embedding) =
            (device.upload(&config.turns(capacity)), copy(&device, &model.embedding)?);

        let int = |value: usize| i32::try_from(value).unwrap();
        let shared = Local(4 * size);
        let plain = |name, global, arguments: &[&dyn Argument], change| Launch {
            kernel: program.kernel(name, arguments),
            global,
            local: Vec::new(),
            change,
        };
        let grouped = |name, global, arguments: &[&dyn Argument], change| Launch {
            local: vec![size, 1],
            ..plain(name, global, &[arguments, &[&shared]].concat(), change)
        };
        let normalise = |gain: &Memory| {
            grouped(
                "normalise",
                [size, 1],
                &[&x, gain, &int(hidden), &epsilon, &normed],
                Change::Nothing,
            )
        };
        let project = |matrix: &Memory, rows, columns, x: &Memory, y: &Memory| {
            let arguments: [&dyn Argument; _] = [matrix, &int(rows), &int(columns), x, y];
            grouped("project", [teams(groups, rows), 1], &arguments, Change::Nothing)
        };
        let add = || plain("add", [hidden, 1], &[&change, &x], Change::Nothing);

        let mut memory = Vec::new();
        let mut launches =
            vec![plain("embed_at", [hidden, 1], &[&embedding, &0, &x], Change::RowOfToken(1))];
        for layer in &model.layers {
            let [keys, values] = [capacity * kv; 2].map(floats);
            let [first_gain, second_gain] =
                [&layer.attention_gain, &layer.mlp_gain].map(|it| copy(&device, it));
            let [to_qkv, output, widen, narrow] =
                [&layer.qkv, &layer.output, &layer.gate_up, &layer.down]
                    .map(|it| copy(&device, it));
            let [first_gain, second_gain, to_qkv, output, widen, narrow] =
                [first_gain?, second_gain?, to_qkv?, output?, widen?, narrow?];
            let (head, row) = (int(head_size), int(kv));
            launches.extend([
                normalise(&first_gain),
                project(&to_qkv, q + 2 * kv, hidden, &normed, &qkv),
                plain(
                    "rotate_at",
                    [head_size / 2, heads + kv_heads],
                    &[&qkv, &turns],
                    Change::Position(2),
                ),
                plain(
                    "remember_at",
                    [kv, 1],
                    &[&qkv, &int(q), &keys, &values],
                    Change::Position(4),
                ),
                grouped(
                    "score",
                    [0, heads],
                    &[&qkv, &keys, &0, &head, &row, &scores],
                    Change::SeenAndItsTeams(2),
                ),
                grouped("softmax", [size, heads], &[&scores, &0], Change::Seen(1)),
                grouped(
                    "blend",
                    [teams(groups, head_size), heads],
                    &[&scores, &values, &0, &head, &row, &blended],
                    Change::Seen(2),
                ),
                project(&output, hidden, q, &blended, &change),
                add(),
                normalise(&second_gain),
                project(&widen, 2 * mlp, hidden, &normed, &gate_up),
                plain("activate_halves", [mlp, 1], &[&gate_up, &active], Change::Nothing),
                project(&narrow, hidden, mlp, &active, &change),
                add(),
            ]);
            memory.extend([keys, values, first_gain, second_gain, to_qkv, output, widen, narrow]);
        }
        assert!(model.unembedding.is_none(), "the benchmark's model has tied embeddings");
        let last_gain = copy(&device, &model.final_gain)?;
        launches.extend([
            normalise(&last_gain),
            project(&embedding, vocabulary, hidden, &normed, &logits),
            grouped("choose", [size, 1], &[&logits, &int(vocabulary), &next], Change::Nothing),
        ]);
        memory.extend([
            x, normed, change, qkv, scores, blended, gate_up, active, turns, embedding, last_gain,
        ]);
        Ok(Self { launches, logits, next, _memory: memory, shape, groups, position: 0, device })
    }
}

impl Contender for ByHand {
    fn restart(&mut self) {
        self.position = 0;
    }

    fn read(&mut self, token: u32) -> Result<u32> {
        let (queue, seen) = (&self.device.queue, self.position + 1);
        for Launch { kernel, global, local, change } in &mut self.launches {
            let set = |argument, value: usize| _ = kernel.set(argument, &(value as i32));
            match *change {
                Change::Nothing => {}
                Change::RowOfToken(argument) => set(argument, token as usize * self.shape.hidden),
                Change::Position(argument) => set(argument, self.position),
                Change::Seen(argument) => set(argument, seen),
                Change::SeenAndItsTeams(argument) => {
                    set(argument, seen);
                    global[0] = teams(self.groups, seen);
                }
            }
            queue.launch(kernel, global, local);
        }
        let mut next = [0];
        queue.read(&self.next, &mut next, true);
        self.position = seen;
        Ok(next[0])
    }

    fn logits(&self) -> Result<Vec<f32>> {
        Ok(self.device.download(&self.logits, self.shape.vocabulary))
    }
}

fn teams(groups: Groups, count: usize) -> usize {
    (count * groups.team).next_multiple_of(groups.size)
}

fn copy<T: Pod>(device: &opencl::ByHand, buffer: &Buffer<T>) -> Result<Memory> {
    Ok(device.upload(&buffer.to_vec()?))
}
