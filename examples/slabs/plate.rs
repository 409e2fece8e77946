//! A plate whose slabs lie on several devices.

use std::collections::VecDeque;
use std::error::Error;

use gpu_graph::{Context, Profile};

use super::slab::Slab;

pub type Result<T = ()> = std::result::Result<T, Box<dyn Error + Send + Sync>>;

/// Enough that no device waits for the host. The library itself would queue without limit.
const ROUNDS_QUEUED: usize = 3;

/// How a plate is cut.
#[derive(Clone, Debug)]
pub struct Layout {
    pub width: usize,
    /// Of each slab, from the top down.
    pub rows: Vec<usize>,
    /// The rows that cross a cut each way, and so the steps between two exchanges.
    pub border: usize,
}

impl Layout {
    /// Refuses what cannot be the cut of a plate this high among so many devices.
    pub fn check(&self, devices: usize, height: usize) -> Result {
        let (slabs, rows, border) = (self.rows.len(), self.rows.iter().sum::<usize>(), self.border);
        let problem = if slabs != devices {
            format!("there are {slabs} slabs for {devices} devices")
        } else if rows != height {
            format!("the slabs have {rows} rows, but the plate has {height}")
        } else if let Some(rows) = self.rows.iter().find(|&&rows| slabs > 1 && rows < border) {
            format!("a slab of {rows} rows is thinner than its border of {border}")
        } else {
            return Ok(());
        };
        Err(problem.into())
    }

    /// Makes one of the slabs. It has no border where the plate ends.
    pub fn slab(&self, number: usize, ctx: &Context, plate: &[f32]) -> Result<Slab> {
        let (rows, border) = (self.rows[number], self.border);
        let top = if number > 0 { border } else { 0 };
        let bottom = if number + 1 < self.rows.len() { border } else { 0 };
        let first_row: usize = self.rows[..number].iter().sum();
        let cells = &plate[first_row * self.width..][..rows * self.width];
        Ok(Slab::new(ctx, self.width, cells, top, bottom)?)
    }
}

pub struct Plate {
    slabs: Vec<Slab>,
    border: usize,
}

impl Plate {
    pub fn new(devices: &[Context], layout: &Layout, cells: &[f32]) -> Result<Self> {
        layout.check(devices.len(), cells.len() / layout.width)?;
        let slabs = devices.iter().enumerate().map(|(number, ctx)| layout.slab(number, ctx, cells));
        Ok(Self { slabs: slabs.collect::<Result<_>>()?, border: layout.border })
    }

    /// Tells `progress` the steps of each round that has ended.
    pub fn advance(&mut self, steps: usize, mut progress: impl FnMut(usize)) -> Result {
        let border = self.border;
        let mut rounds = (0..steps).step_by(border).map(|done| border.min(steps - done));
        let mut queued = VecDeque::new();
        loop {
            for steps in rounds.by_ref().take(ROUNDS_QUEUED - queued.len()) {
                self.exchange_borders()?;
                let runs = self.slabs.iter_mut().map(|slab| slab.launch(steps));
                queued.push_back((steps, runs.collect::<gpu_graph::Result<Vec<_>>>()?));
            }
            let Some((steps, runs)) = queued.pop_front() else { return Ok(()) };
            for run in runs {
                run.wait()?;
            }
            progress(steps);
        }
    }

    /// Advances by one more round, and returns each slab's profile of it.
    pub fn profile(&mut self) -> Result<Vec<Profile>> {
        self.exchange_borders()?;
        let runs: Vec<_> =
            self.slabs.iter_mut().map(|slab| slab.launch_profiled(self.border)).collect();
        runs.into_iter().map(|run| Ok(run?.wait()?.profile().clone())).collect()
    }

    pub fn to_vec(&self) -> Result<Vec<f32>> {
        let mut cells = Vec::new();
        for slab in &self.slabs {
            cells.extend_from_slice(&slab.cells.read()?.wait()?);
        }
        Ok(cells)
    }

    fn exchange_borders(&mut self) -> Result {
        for lower in 1..self.slabs.len() {
            let [upper, lower] = self.slabs.get_disjoint_mut([lower - 1, lower])?;
            upper.bottom.exchange(&mut lower.top)?;
        }
        Ok(())
    }
}
