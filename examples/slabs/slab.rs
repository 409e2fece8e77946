//! One device's rows of the plate.
//!
//! Heat moves one row in a step. So a slab can take `k` steps as if it were a plate of its own, and
//! only the `k` rows at each cut come out wrong. Those are computed again on the *rim*: a small plate
//! made of the slab's outer rows and `k` rows of each neighbour. Only the rim waits for them.
//!
//! ```text
//!  the slab      its rim       each line is `k` rows, after `k` steps
//!                wrong         from the slab above
//!  wrong    <-   right
//!  right         wrong
//!  right                       the rim leaves the middle out
//!  right         wrong
//!  wrong    <-   right
//!                wrong         from the slab below
//! ```

use gpu_graph::{Buffer, Buffers, Context, Profile, Result, Run, gpu_graph};

gpu_graph! {
    /// Advances a plate. Neither it nor its kernel knows of slabs.
    graph Diffuse(width: usize, steps: usize, cells: &mut Buffer<f32>) {
        unsafe kernels "kernels/slabs.cl";
        require cells.len() % width == 0 && cells.len() <= i32::MAX;

        let height = cells.len() / width;
        let next: [f32; cells.len()];
        for _ in 0..steps {
            diffuse[width, height](cells, next, width, height);
            swap(cells, next);
        }
    }

    /// Advances a slab by as many steps as its borders have rows, or fewer.
    pub graph Round(
        width: usize, steps: usize, cells: &mut Buffer<f32>, top: &mut Border, bottom: &mut Border,
    ) {
        // The rim is the border from above, the slab's head and tail, and the border from below.
        // In a thin slab the head and the tail meet.
        let (len, above, below) = (cells.len(), top.theirs.len(), bottom.theirs.len());
        let head = len.min(2 * above);
        let tail = (len - head).min(2 * below);
        let end = above + head + tail;

        let rim: [f32; end + below];
        stage cut_head = copy(cells[..head], rim[above..above + head]);
        stage cut_tail = copy(cells[len - tail..], rim[above + head..end]);

        stage interior = Diffuse(width, steps, &mut cells);

        stage take_top = copy(top.theirs, rim[..above]);
        stage take_bottom = copy(bottom.theirs, rim[end..]);
        stage edges = Diffuse(width, steps, &mut rim);
        stage give_top = copy(rim[above..2 * above], top.ours);
        stage give_bottom = copy(rim[end - below..end], bottom.ours);

        stage mend_top = copy(top.ours, cells[..above]);
        stage mend_bottom = copy(bottom.ours, cells[len - below..]);
    }
}

/// The rows on both sides of a cut. Both are empty where the plate ends.
///
/// They are buffers of their own, so that they can move while the slab's cells are in use.
#[derive(Buffers)]
pub struct Border {
    pub ours: Buffer<f32>,
    theirs: Buffer<f32>,
}

impl Border {
    fn new(ctx: &Context, ours: &[f32]) -> Result<Self> {
        Ok(Self { ours: ctx.upload(ours)?, theirs: ctx.zeros(ours.len())? })
    }

    /// Starts the copies between two devices, and does not wait for them.
    pub fn exchange(&mut self, other: &mut Self) -> Result<()> {
        self.theirs.copy_from(&other.ours)?;
        other.theirs.copy_from(&self.ours)
    }
}

pub struct Slab {
    pub cells: Buffer<f32>,
    pub top: Border,
    pub bottom: Border,
    width: usize,
    round: Round,
}

impl Slab {
    /// Its borders are `top` and `bottom` rows deep.
    pub fn new(
        ctx: &Context,
        width: usize,
        cells: &[f32],
        top: usize,
        bottom: usize,
    ) -> Result<Self> {
        Ok(Self {
            cells: ctx.upload(cells)?,
            top: Border::new(ctx, &cells[..top * width])?,
            bottom: Border::new(ctx, &cells[cells.len() - bottom * width..])?,
            width,
            round: Round::new(ctx)?,
        })
    }

    /// Starts a round, and does not wait for it.
    pub fn launch(&mut self, steps: usize) -> Result<Run<RoundOutput>> {
        self.round.launch(self.width, steps, &mut self.cells, &mut self.top, &mut self.bottom)
    }

    pub fn launch_profiled(&mut self, steps: usize) -> Result<Run<RoundOutput<Profile>>> {
        let round = self.round.profiled();
        round.launch(self.width, steps, &mut self.cells, &mut self.top, &mut self.bottom)
    }
}
