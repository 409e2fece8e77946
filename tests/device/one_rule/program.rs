//! A random program: launches, calls, captures, transfers, events and cancellations on a few buffers.

use fastrand::Rng;
use gpu_graph::{Context, Event, Kernel, Run, Stream, Trigger};

use super::graphs::{CAPTURABLE, LONG, Launcher, stages};
use super::interpreter::{BUFFERS, Needs, Stage};
use super::parts::{Memory, Place};
use crate::support::Result;

pub struct Program<'a> {
    ctx: &'a Context,
    launchers: &'a [Launcher],
    blend: &'a Kernel,
    random: Rng,
    longest_delay: u32,
    memory: Memory,
    /// Each with whether it has failed.
    streams: Vec<(Stream, bool)>,
    unreported: [bool; 2],
    /// Each with whether to complete it.
    triggers: Vec<(Trigger, bool)>,
    /// Each with whether it should succeed.
    runs: Vec<(Event, bool)>,
    reads: Vec<(Run<gpu_graph::HostBuffer<u32>>, Option<u32>)>,
}

impl<'a> Program<'a> {
    pub fn new(
        ctx: &'a Context,
        launchers: &'a [Launcher],
        blend: &'a Kernel,
        seed: u64,
        longest_delay: u32,
    ) -> Result<Self> {
        Ok(Self {
            ctx,
            launchers,
            blend,
            random: Rng::with_seed(seed),
            longest_delay,
            memory: Memory::new(ctx)?,
            streams: vec![(ctx.stream()?, false), (ctx.stream()?, false)],
            unreported: [false; 2],
            triggers: Vec::new(),
            runs: Vec::new(),
            reads: Vec::new(),
        })
    }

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
        // A failure ends a long loop, and how far that has come by then is a matter of timing.
        let opens = self.random.u8(..10) > 0 || graph == LONG;
        let mut stream = self.streams.get_mut(stream);
        if let (true, Some((stream, _))) = (is_cancelled, &stream) {
            stream.wait(&go)?;
        }
        let buffers = self.memory.buffers.get_disjoint_mut(places)?;
        let run = self.launchers[graph](stream.as_ref().map(|s| &s.0), buffers, salt, delay, &go)?;
        if is_cancelled {
            (run.cancel)();
        }
        let is_stopped = is_cancelled || stream.as_ref().is_some_and(|stream| stream.1);
        let succeeds = self.memory.model.run(&stages(graph, places), salt, opens, is_stopped);
        stream.iter_mut().for_each(|stream| stream.1 |= !succeeds);
        self.runs.push((run.event, succeeds));
        self.triggers.push((trigger, opens));
        Ok(())
    }

    /// A kernel outside a graph.
    fn call(&mut self) -> Result {
        let ((_, _, salt, delay), places) =
            (self.pick(), [(); 2].map(|()| Place::pick(&mut self.random)));
        let mut call = self.memory.call(self.blend, places, salt, delay)?;
        let stream = self.random.usize(..2 * self.streams.len());
        let mut stream = self.streams.get_mut(stream);
        if let Some((stream, _)) = &stream {
            call = call.on(stream);
        }
        let is_stopped = stream.as_ref().is_some_and(|stream| stream.1);
        let succeeds = self.memory.expect_call(places, salt, is_stopped);
        stream.iter_mut().for_each(|stream| stream.1 |= !succeeds);
        // SAFETY: each argument has an element for the one work-item.
        self.runs.push((unsafe { call.launch() }?.event(), succeeds));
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
            let graph = graph % CAPTURABLE;
            self.launchers[graph](
                Some(&stream),
                self.memory.buffers.get_disjoint_mut(places)?,
                salt,
                delay,
                &go,
            )?;
            all.extend(stages(graph, places));
            if self.random.u8(..4) == 0 {
                let [a, x] = [(); 2].map(|()| self.random.usize(..BUFFERS));
                let call = self.memory.call(self.blend, [a, x].map(Place::Buffer), salt, delay)?;
                // SAFETY: each argument has an element for the one work-item.
                unsafe { call.on(&stream).launch() }?;
                all.push((Stage::Blend(a, x), Needs::Nothing));
            }
        }
        let graph = stream.end_capture()?;
        for _ in 0..2 {
            self.runs
                .push((graph.launch()?.event(), self.memory.model.run(&all, salt, true, false)));
        }
        self.triggers.push((trigger, true));
        Ok(())
    }

    fn read(&mut self, place: Place) -> Result {
        self.reads.push((self.memory.slice(place)?.read()?, self.memory.expected(place)));
        Ok(())
    }

    fn step(&mut self) -> Result {
        let (place, value) = (self.random.usize(..BUFFERS), self.random.u32(..));
        let element = Place::pick(&mut self.random);
        match self.random.u8(..24) {
            0..6 => self.launch()?,
            6 => self.replay()?,
            7..9 => self.read(Place::Buffer(place))?,
            9 => {
                self.memory.buffers[place].write(&[value])?;
                (self.memory.model.values[place], self.memory.model.poisoned[place]) =
                    (value, false);
            }
            10..12 => {
                self.memory.buffers[place].clear_error();
                self.memory.model.poisoned[place] = false;
            }
            12 => {
                // Only the event is looked at, so the stream goes on reporting the failure.
                let (stream, has_failed) = &mut self.streams[place % 2];
                self.unreported[place % 2] |= std::mem::take(has_failed);
                self.runs.push((stream.synchronize_async().event(), !self.unreported[place % 2]));
            }
            13..16 => self.call()?,
            16 => self.memory.set(element, value)?,
            17..19 => self.memory.copy(&mut self.random)?,
            19 => self.read(element)?,
            20 => self.memory.clear_arenas_error(),
            _ if !self.triggers.is_empty() => {
                end(self.triggers.swap_remove(place % self.triggers.len()))
            }
            _ => {}
        }
        Ok(())
    }

    /// Starts all its work, and calls `meanwhile` after each step. Returns what ends each event
    /// that is still open.
    pub fn start(
        &mut self,
        meanwhile: &mut dyn FnMut(),
    ) -> Result<Vec<impl FnOnce() + Send + use<>>> {
        for _ in 0..self.random.usize(5..60) {
            self.step()?;
            meanwhile();
        }
        (0..BUFFERS)
            .map(Place::Buffer)
            .chain(Place::in_the_arena())
            .try_for_each(|place| self.read(place))?;
        self.random.shuffle(&mut self.triggers);
        Ok(self.triggers.drain(..).map(|trigger| || end(trigger)).collect())
    }

    pub fn has_ended(&self) -> bool {
        self.runs.iter().all(|(run, _)| run.is_complete())
            && self.reads.iter().all(|(read, _)| read.is_complete())
    }

    /// Waits for all its work, and compares that with the interpreter.
    pub fn check(self) -> Result {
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
