//! The one rule as a property: random programs compute what an interpreter does that runs their
//! stages one at a time.

use std::thread;

use fastrand::Rng;
use gpu_graph::{Buffer, Context, Event, Run, Stream, Trigger, gpu_graph};

use crate::support::{Result, is_long, open, slow};

const BUFFERS: usize = 5;

// All take the same arguments, so that a program can call any. `stages` says what each does.
macro_rules! graphs {
    ($a:ident $x:ident $y:ident $salt:ident $delay:ident $go:ident; $($name:ident { $($body:tt)* })*) => {
        gpu_graph! {$(
            #[allow(unused_variables)]
            graph $name($a: &Buffer<u32>, $x: &mut Buffer<u32>, $y: &mut Buffer<u32>, $salt: u32, $delay: u32, $go: &Event) {
                unsafe kernels "kernels/tests.cl";
                $($body)*
            }
        )*}

        type Launcher = Box<dyn Fn(Option<&Stream>, [&mut Buffer<u32>; 3], u32, u32, &Event) -> gpu_graph::Result<Handle> + Sync>;

        fn launchers(ctx: &Context) -> Result<Vec<Launcher>> {
            Ok(vec![$({
                let graph = $name::new(ctx)?;
                Box::new(move |stream, [a, x, y], salt, delay, go| {
                    let graph = stream.map_or_else(|| graph.clone(), |stream| graph.on(stream));
                    graph.launch(a, x, y, salt, delay, go).map(Handle::of)
                })
            }),*])
        }
    };
}

graphs! { a x y salt delay go;
    Chain { blend[1](a, x, salt, delay); blend[1](x, y, salt, 0); blend[1](y, x, salt, 0); }
    Fork { stage one = blend[1](a, x, salt, delay) after two; stage two = blend[1](a, y, salt, 0); }
    Gated { blend[1](a, x, salt, 0); blend[1](x, y, salt, delay) after go; }
    Hosted {
        blend[1](a, y, salt, delay);
        host(&a, &mut x) {
            if salt % 4 == 0 { Err("unlucky")? }
            x[0] = blend(a[0], x[0], salt);
        };
    }
    Scratch { let t: [u32; 1]; copy(a, t); blend[1](t, x, salt, delay); fill(t, salt); blend[1](t, y, salt, 0); }
    Swapping { for _ in 0..3 { blend[1](a, x, salt, delay); swap(x, y); } }
    Replace { copy(a, x); fill(y, salt); }
    Siblings { add[1](x, salt); add[1](y, salt); }
}

fn blend(a: u32, x: u32, salt: u32) -> u32 {
    x.wrapping_mul(31).wrapping_add(a.wrapping_mul(7)).wrapping_add(salt)
}

/// A run without its type.
struct Handle {
    cancel: Box<dyn Fn()>,
    event: Event,
}

impl Handle {
    fn of<O: 'static>(run: Run<O>) -> Self {
        Self { event: run.event(), cancel: Box::new(move || run.cancel()) }
    }
}

#[derive(Clone, Copy)]
enum Stage {
    Add(usize),
    Blend(usize, usize),
    Copy(usize, usize),
    Fill(usize),
    Swap(usize, usize),
}

/// What must have gone well for a stage to run, beyond its data.
#[derive(Clone, Copy)]
enum Needs {
    Nothing,
    Gate,
    Luck,
    Previous,
}

fn stages(graph: usize, [a, x, y]: [usize; 3]) -> Vec<(Stage, Needs)> {
    use Stage::{Add, Blend, Copy, Fill, Swap};
    let (t, free) =
        (BUFFERS, |stages: &[Stage]| stages.iter().map(|&stage| (stage, Needs::Nothing)).collect());
    match graph {
        0 => free(&[Blend(a, x), Blend(x, y), Blend(y, x)]),
        1 => vec![(Blend(a, y), Needs::Nothing), (Blend(a, x), Needs::Previous)],
        2 => vec![(Blend(a, x), Needs::Nothing), (Blend(x, y), Needs::Gate)],
        3 => vec![(Blend(a, y), Needs::Nothing), (Blend(a, x), Needs::Luck)],
        4 => free(&[Copy(a, t), Blend(t, x), Fill(t), Blend(t, y)]),
        5 => free(&[Blend(a, x), Swap(x, y)].repeat(3)),
        6 => free(&[Copy(a, x), Fill(y)]),
        _ => free(&[Add(x), Add(y)]),
    }
}

/// The buffers, and one for scratch.
#[derive(Default)]
struct Interpreter {
    values: [u32; BUFFERS + 1],
    poisoned: [bool; BUFFERS + 1],
}

impl Interpreter {
    /// Returns whether the run succeeds.
    fn run(
        &mut self,
        stages: &[(Stage, Needs)],
        salt: u32,
        gate_opens: bool,
        is_stopped: bool,
    ) -> bool {
        let (mut lost_reads, mut lost_writes, mut previous_ran) = (Vec::new(), Vec::new(), true);
        self.poisoned[BUFFERS] = false;
        for &(stage, needs) in stages {
            let (reads, writes, needs_contents) = match stage {
                Stage::Blend(a, x) => (vec![a], vec![x], true),
                Stage::Copy(a, x) => (vec![a], vec![x], false),
                Stage::Add(x) => (vec![], vec![x], true),
                Stage::Fill(x) => (vec![], vec![x], false),
                Stage::Swap(x, y) => (vec![], vec![x, y], true),
            };
            let is_spoilt = reads.iter().any(|&a| self.poisoned[a])
                || writes.iter().any(|x| {
                    lost_reads.contains(x)
                        || lost_writes.contains(x)
                        || (needs_contents && self.poisoned[*x])
                });
            let is_allowed = match needs {
                Needs::Nothing => true,
                Needs::Gate => gate_opens,
                Needs::Luck => !salt.is_multiple_of(4),
                Needs::Previous => previous_ran,
            };
            previous_ran = is_allowed && !is_spoilt && !is_stopped;
            writes.iter().for_each(|&x| self.poisoned[x] = !previous_ran);
            match stage {
                _ if !previous_ran => (lost_reads.extend(reads), lost_writes.extend(writes)).0,
                Stage::Blend(a, x) => self.values[x] = blend(self.values[a], self.values[x], salt),
                Stage::Copy(a, x) => self.values[x] = self.values[a],
                Stage::Add(x) => self.values[x] = self.values[x].wrapping_add(salt),
                Stage::Fill(x) => self.values[x] = salt,
                Stage::Swap(x, y) => self.values.swap(x, y),
            }
        }
        lost_writes.is_empty() && gate_opens
    }
}

struct Program<'a> {
    ctx: &'a Context,
    launchers: &'a [Launcher],
    random: Rng,
    longest_delay: u32,
    model: Interpreter,
    buffers: Vec<Buffer<u32>>,
    /// Each with whether it has failed.
    streams: Vec<(Stream, bool)>,
    unreported: [bool; 2],
    /// Each with whether to complete it.
    triggers: Vec<(Trigger, bool)>,
    /// Each with whether it should succeed.
    runs: Vec<(Event, bool)>,
    reads: Vec<(Run<gpu_graph::HostBuffer<u32>>, Option<u32>)>,
}

impl Program<'_> {
    fn pick(&mut self) -> (usize, [usize; 3], u32, u32) {
        let mut places: Vec<_> = (0..BUFFERS).collect();
        self.random.shuffle(&mut places);
        let delay = if self.random.bool() { 0 } else { self.random.u32(..=self.longest_delay) };
        (
            self.random.usize(..self.launchers.len()),
            [places[0], places[1], places[2]],
            self.random.u32(..),
            delay,
        )
    }

    fn launch(&mut self) -> Result {
        let (graph, places, salt, delay) = self.pick();
        let (stream, (trigger, go)) =
            (self.random.usize(..2 * self.streams.len()), self.ctx.user_event()?);
        // Only a run that an open event holds back entirely is sure to be cancelled in time.
        let is_cancelled = stream < self.streams.len() && self.random.u8(..12) == 0;
        let (opens, mut stream) = (self.random.u8(..10) > 0, self.streams.get_mut(stream));
        if let (true, Some((stream, _))) = (is_cancelled, &stream) {
            stream.wait(&go)?;
        }
        let buffers = self.buffers.get_disjoint_mut(places)?;
        let run = self.launchers[graph](stream.as_ref().map(|s| &s.0), buffers, salt, delay, &go)?;
        if is_cancelled {
            (run.cancel)();
        }
        let is_stopped = is_cancelled || stream.as_ref().is_some_and(|stream| stream.1);
        let succeeds = self.model.run(&stages(graph, places), salt, opens, is_stopped);
        stream.iter_mut().for_each(|stream| stream.1 |= !succeeds);
        self.runs.push((run.event, succeeds));
        self.triggers.push((trigger, opens));
        Ok(())
    }

    /// Several launches planned as one graph, and replayed twice.
    fn replay(&mut self) -> Result {
        let (stream, (trigger, go), mut all) =
            (self.ctx.stream()?, self.ctx.user_event()?, Vec::new());
        let salt = self.random.u32(..) | 1;
        stream.begin_capture()?;
        for _ in 0..self.random.usize(1..8) {
            let (graph, places, _, delay) = self.pick();
            // The interpreter has one scratch buffer, and a capture one for each launch.
            let graph = if graph == 4
                && all.iter().any(|(stage, _)| matches!(stage, Stage::Fill(BUFFERS)))
            {
                0
            } else {
                graph
            };
            self.launchers[graph](
                Some(&stream),
                self.buffers.get_disjoint_mut(places)?,
                salt,
                delay,
                &go,
            )?;
            all.extend(stages(graph, places));
        }
        let graph = stream.end_capture()?;
        for _ in 0..2 {
            self.runs.push((graph.launch()?.event(), self.model.run(&all, salt, true, false)));
        }
        self.triggers.push((trigger, true));
        Ok(())
    }

    fn read(&mut self, place: usize) -> Result {
        let want = (!self.model.poisoned[place]).then_some(self.model.values[place]);
        self.reads.push((self.buffers[place].read()?, want));
        Ok(())
    }

    fn step(&mut self) -> Result {
        let (place, value) = (self.random.usize(..BUFFERS), self.random.u32(..));
        match self.random.u8(..16) {
            0..6 => self.launch()?,
            6 => self.replay()?,
            7..9 => self.read(place)?,
            9 => {
                self.buffers[place].write(&[value])?;
                (self.model.values[place], self.model.poisoned[place]) = (value, false);
            }
            10..12 => {
                self.buffers[place].clear_error();
                self.model.poisoned[place] = false;
            }
            12 => {
                // Only the event is looked at, so the stream goes on reporting the failure.
                let (stream, has_failed) = &mut self.streams[place % 2];
                self.unreported[place % 2] |= std::mem::take(has_failed);
                self.runs.push((stream.synchronize_async().event(), !self.unreported[place % 2]));
            }
            _ if !self.triggers.is_empty() => {
                end(self.triggers.swap_remove(place % self.triggers.len()))
            }
            _ => {}
        }
        Ok(())
    }

    fn check(mut self) -> Result {
        (0..self.random.usize(5..40)).try_for_each(|_| self.step())?;
        (0..BUFFERS).try_for_each(|place| self.read(place))?;
        self.random.shuffle(&mut self.triggers);
        thread::spawn(|| self.triggers.into_iter().for_each(end));
        for (number, (read, want)) in self.reads.into_iter().enumerate() {
            let got = read.wait();
            if got.as_ref().ok().map(|x| x[0]) != want {
                Err(format!("read {number} gives {got:?}, not {want:?}"))?;
            }
        }
        let wrong = self
            .runs
            .iter()
            .map(|(run, succeeds)| (run.wait(), succeeds))
            .find(|(got, want)| got.is_ok() != **want);
        wrong.map_or(Ok(()), |(got, _)| Err(format!("a run should not end with {got:?}").into()))
    }
}

fn end((trigger, completes): (Trigger, bool)) {
    if completes { trigger.complete() } else { trigger.fail("closed") }
}

#[test]
fn random_programs_agree_with_a_sequential_interpreter() -> Result {
    const THREADS: u64 = 4;
    let watched = open();
    let ctx: &Context = &watched;
    let (launchers, longest_delay) = (&launchers(ctx)?, slow(ctx) / 64);
    // Each capture would build a program of its own.
    ctx.set_fusion(false);
    let check = move |seed| {
        let program = Program {
            ctx,
            launchers,
            random: Rng::with_seed(seed),
            longest_delay,
            model: Interpreter::default(),
            buffers: (0..BUFFERS).map(|_| ctx.zeros(1)).collect::<gpu_graph::Result<_>>()?,
            streams: vec![(ctx.stream()?, false), (ctx.stream()?, false)],
            unreported: [false; 2],
            triggers: Vec::new(),
            runs: Vec::new(),
            reads: Vec::new(),
        };
        program.check().map_err(|error| format!("seed {seed}: {error}").into())
    };
    let seeds =
        move |first| (first..if is_long() { 10_000 } else { 300 }).step_by(THREADS as usize);
    thread::scope(|scope| {
        let threads: Vec<_> = (0..THREADS)
            .map(|first| scope.spawn(move || -> Result { seeds(first).try_for_each(check) }))
            .collect();
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}
