//! The one rule as a property of picks and views: random steps, whose indices often meet, compute what
//! plain Rust does one stage at a time.

use fastrand::Rng;
use gpu_graph::__private::{MockKernel, Simulation, finish_builds};
use gpu_graph::{Buffer, Context, Event, HostBuffer, Run, gpu_graph};

use crate::both_contexts;
use crate::support::{Result, is_long};

const BUFFERS: usize = 3;
const LEN: usize = 12;
/// Views start at multiples of this, so that two are the same or apart.
const PART: usize = 3;

#[derive(Clone, Copy, Debug)]
struct Step {
    shape: u8,
    buffers: [usize; 4],
    starts: [usize; 4],
    salt: u32,
}

gpu_graph! {
    graph Inner(p: &Buffer<u32>, q: &mut Buffer<u32>, r: &mut Buffer<u32>, salt: u32) {
        unsafe kernels "tests/applications/kernels.cl";
        add[q.len()](q, salt);
        blend[q.len()](q, q, salt);
        blend[q.len()](p, r, salt);
        swap(q, r);
        add[q.len()](r, 1);
    }

    graph Steps(ws: &mut [Buffer<u32>], steps: Vec<Step>, go: &Event) {
        unsafe kernels "tests/applications/kernels.cl";
        for Step { shape, buffers: [a, b, c, d], starts: [i, j, k, l], salt } in steps {
            match shape {
                0 => {
                    blend[LEN](ws[a], ws[b], salt);
                    add[LEN](ws[b], salt);
                    blend[LEN](ws[c], ws[d], salt);
                }
                1 => {
                    blend[PART](ws[a][i..], ws[b][j..], salt) after go;
                    blend[PART](ws[c][k..], ws[d][l..l + PART], salt);
                }
                2 => {
                    add[LEN](ws[c], salt);
                    swap(ws[a], ws[b]);
                    fill(ws[d][l..], salt);
                }
                3 => Inner(&ws[a][i..i + PART], &mut ws[b][j..j + PART], &mut ws[c][k..k + PART], salt),
                4 => Inner(&ws[a], &mut ws[b], &mut ws[c], salt),
                5 => {
                    let ts: [[u32; LEN] for _ in 0..BUFFERS];
                    let t: [u32; LEN];
                    blend[LEN](ws[a], ts[b], salt);
                    blend[LEN](ws[b], ts[c], salt);
                    copy(ws[c], t);
                    blend[LEN](ts[b], if i < j { t } else { ws[d] }, salt);
                    blend[LEN](t, ws[a], salt);
                }
                _ => {
                    add[LEN](ws[a], salt);
                    host(&mut ws[b][j..]) { ws[0] ^= salt; };
                    blend[LEN](ws[c], ws[d], salt);
                }
            }
        }
    }
}

fn blend(x: u32, y: u32, salt: u32) -> u32 {
    y.wrapping_mul(31).wrapping_add(x.wrapping_mul(7)).wrapping_add(salt)
}

const KERNELS: &[MockKernel] = &[
    MockKernel {
        name: "blend",
        parameters: 3,
        run: |i, all| all.set(1, i, blend(all.get(0, i), all.get(1, i), all.get(2, 0))),
    },
    MockKernel {
        name: "add",
        parameters: 2,
        run: |i, all| all.set(0, i, all.get(0, i).wrapping_add(all.get(1, 0))),
    },
];

/// The list, then the list of scratch, then `t`, each at a multiple of `LEN`.
struct Memory(Vec<u32>);

impl Memory {
    fn blend(&mut self, from: usize, to: usize, len: usize, salt: u32) {
        (0..len).for_each(|n| self.0[to + n] = blend(self.0[from + n], self.0[to + n], salt));
    }

    fn add(&mut self, to: usize, len: usize, amount: u32) {
        self.0[to..to + len].iter_mut().for_each(|value| *value = value.wrapping_add(amount));
    }

    fn swap(&mut self, a: usize, b: usize, len: usize) {
        (0..len).for_each(|n| self.0.swap(a + n, b + n));
    }

    fn inner(&mut self, [p, q, r]: [usize; 3], len: usize, salt: u32) {
        self.add(q, len, salt);
        self.blend(q, q, len, salt);
        self.blend(p, r, len, salt);
        self.swap(q, r, len);
        self.add(r, len, 1);
    }

    fn step(&mut self, Step { shape, buffers, starts: [i, j, k, l], salt }: Step) {
        let ([a, b, c, d], ts, t) = (buffers.map(|n| n * LEN), BUFFERS * LEN, 2 * BUFFERS * LEN);
        match shape {
            0 => {
                self.blend(a, b, LEN, salt);
                self.add(b, LEN, salt);
                self.blend(c, d, LEN, salt);
            }
            1 => {
                self.blend(a + i, b + j, PART, salt);
                self.blend(c + k, d + l, PART, salt);
            }
            2 => {
                self.add(c, LEN, salt);
                self.swap(a, b, LEN);
                self.0[d + l..d + LEN].fill(salt);
            }
            3 => self.inner([a + i, b + j, c + k], PART, salt),
            4 => self.inner([a, b, c], LEN, salt),
            5 => {
                self.0[ts..].fill(0);
                self.blend(a, ts + b, LEN, salt);
                self.blend(b, ts + c, LEN, salt);
                self.0.copy_within(c..c + LEN, t);
                self.blend(ts + b, if i < j { t } else { d }, LEN, salt);
                self.blend(t, a, LEN, salt);
            }
            _ => {
                self.add(a, LEN, salt);
                self.0[b + j] ^= salt;
                self.blend(c, d, LEN, salt);
            }
        }
    }
}

/// Reads of the buffers, each with what it must give.
type Reads = Vec<(Run<HostBuffer<u32>>, Vec<u32>)>;

/// Starts a few launches without waiting for any, and calls `meanwhile` between them.
fn start(ctx: &Context, graph: &Steps, seed: u64, meanwhile: &mut dyn FnMut()) -> Result<Reads> {
    let (mut random, mut triggers, mut reads) = (Rng::with_seed(seed), Vec::new(), Vec::new());
    let mut memory = Memory((0..(2 * BUFFERS + 1) * LEN).map(|_| random.u32(..)).collect());
    let uploads = memory.0.chunks(LEN).take(BUFFERS).map(|values| ctx.upload(values));
    let mut ws = uploads.collect::<gpu_graph::Result<Vec<_>>>()?;
    for _ in 0..random.usize(1..5) {
        let steps = (0..random.usize(1..30)).map(|_| Step {
            shape: random.u8(..7),
            buffers: [(); 4].map(|()| random.usize(..BUFFERS)),
            starts: [(); 4].map(|()| PART * random.usize(..LEN / PART)),
            salt: random.u32(..),
        });
        let (steps, (trigger, go)): (Vec<_>, _) = (steps.collect(), ctx.user_event()?);
        steps.iter().for_each(|&step| memory.step(step));
        graph.launch(&mut ws, steps, &go)?;
        match random.bool() {
            true => trigger.complete(),
            false => triggers.push(trigger),
        }
        for (buffer, expected) in ws.iter().zip(memory.0.chunks(LEN)) {
            reads.push((buffer.read()?, expected.to_vec()));
        }
        meanwhile();
    }
    triggers.into_iter().rev().for_each(|trigger| trigger.complete());
    Ok(reads)
}

fn check(reads: Reads, seed: u64) -> Result {
    for (number, (read, expected)) in reads.into_iter().enumerate() {
        assert_eq!(read.wait()?[..], expected, "read {number} of seed {seed}");
    }
    Ok(())
}

#[test]
fn random_steps_agree_with_plain_rust() -> Result {
    for ctx in both_contexts()? {
        let graph = Steps::new(&ctx)?;
        for seed in 0..if is_long() { 1000 } else { 30 } {
            check(start(&ctx, &graph, seed, &mut || finish_builds(&ctx))?, seed)?;
        }
    }
    Ok(())
}

#[test]
fn simulated_steps_agree_with_it_in_many_orders() -> Result {
    for seed in 0..if is_long() { 5000 } else { 300 } {
        let (mut simulation, mut random) = (Simulation::new(KERNELS), Rng::with_seed(!seed));
        let (ctx, mut choose) = (simulation.context().clone(), |count| random.usize(..count));
        let most_steps = [1, 8, 64, 512][seed as usize % 4];
        let mut advance = || (0..choose(most_steps)).for_each(|_| _ = simulation.step(&mut choose));
        let reads = start(&ctx, &Steps::new(&ctx)?, seed, &mut advance)?;
        simulation.settle(&mut choose);
        assert!(reads.iter().all(|(read, _)| read.is_complete()), "seed {seed} hangs");
        check(reads, seed)?;
    }
    Ok(())
}
