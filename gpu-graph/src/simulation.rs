//! A context on the mock device, for tests. It starts no thread, so all that the device, the monitor
//! and the workers would do happens in [`Simulation::step`], in the order that the test chooses.

use std::sync::Arc;

use crate::Context;
use crate::build::Workshop;
use crate::compile::Compiler;
use crate::device::mock::{Mock, MockKernel};
use crate::schedule::Engine;

#[derive(Debug)]
pub struct Simulation {
    context: Context,
    device: Arc<Mock>,
    history: Vec<usize>,
}

impl Simulation {
    pub fn new(kernels: &'static [MockKernel]) -> Self {
        let device = Arc::new(Mock::new(kernels));
        let (engine, compiler) = (
            Engine::simulated(device.clone()),
            Compiler::new(Workshop::new(device.clone(), None), false, false),
        );
        Self { context: Context::around(engine, compiler), device, history: Vec::new() }
    }

    /// A blocking call on it only returns once the simulation has [settled](Self::settle).
    pub fn context(&self) -> &Context {
        &self.context
    }

    /// The queue of each command that has run, in order.
    pub fn history(&self) -> &[usize] {
        &self.history
    }

    /// Tries one thing: a command, a task or a poll. `choose` gives a number below the one that it
    /// gets. Returns whether a command or a task ran.
    pub fn step(&mut self, choose: &mut impl FnMut(usize) -> usize) -> bool {
        match choose(8) {
            0 => {
                self.poll();
                false
            }
            1 => self.engine().run_task(choose),
            _ => self.run_command(choose),
        }
    }

    /// Goes on until nothing more can happen.
    pub fn settle(&mut self, choose: &mut impl FnMut(usize) -> usize) {
        // One poll may submit commands, and only the next flush them.
        let mut idle_polls = 0;
        loop {
            if self.step(choose) || self.run_command(choose) || self.engine().run_task(&mut *choose)
            {
                idle_polls = 0;
            } else if idle_polls == 2 {
                return;
            } else {
                self.poll();
                idle_polls += 1;
            }
        }
    }

    fn run_command(&mut self, choose: &mut impl FnMut(usize) -> usize) -> bool {
        self.device.step(choose).map(|queue| self.history.push(queue)).is_some()
    }

    fn poll(&self) {
        self.engine().with(|scheduler| scheduler.poll());
    }

    fn engine(&self) -> &Engine {
        &self.context.0.engine
    }
}
