//! Where a run's time went.

mod analysis;
mod chrome;
mod clock;
mod profiler;
mod summary;
mod svg;
mod table;
mod trace;
mod tracks;

use std::time::{Duration, Instant};

use gpu_graph_core::dag::Kind;

use crate::points::LaneId;

pub use profiler::{Activity, Granularity, Iteration, Profiler};
pub use summary::{ProfileSummary, Spread};
pub(crate) use table::time;
pub use trace::{flush_trace, is_tracing, open_trace};

/// The times of one run, from `graph.profiled()` or `graph.profiled_launches()`. Prints as a table.
///
/// Every time counts from the call of `launch`, for the host and the device alike.
///
/// ```
/// # let ctx = gpu_graph::Context::open()?;
/// gpu_graph::gpu_graph! {
///     graph Ones(n: usize) -> (y: [u32; n]) {
///         stage set = fill(y, 1);
///     }
/// }
///
/// let out = Ones::new(&ctx)?.profiled().run(1000)?;
/// println!("{}", out.profile());
/// assert_eq!(out.profile().stage("set").map(|stage| stage.bytes), Some(4000));
/// # Ok::<(), gpu_graph::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Profile {
    graph: String,
    device: String,
    stages: Vec<StageProfile>,
    elapsed: Duration,
    launched: Instant,
    /// The context's number for each lane.
    queues: Vec<LaneId>,
    /// What was added to the device's nanoseconds to count them from the launch.
    clock_offset: Option<i128>,
    /// Every sample, after those that it waited for.
    order: Vec<SampleId>,
    /// Whether some iterations are only in the sums.
    is_partial: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
struct SampleId {
    /// Its stage's place among the profile's.
    row: usize,
    /// Its own among that stage's samples.
    place: usize,
}

/// One stage or one fused launch, summed over its iterations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageProfile {
    /// Its label. A subgraph's stages are `call/stage`, and a host stage's transfers are
    /// `stage (download)` and `stage (upload)`. A fused launch is `first + second`, or beyond four
    /// stages `first + 3 more + last`.
    pub name: String,
    /// The labels of the stages that it does the work of: several for a fused launch, else one.
    pub stages: Vec<String>,
    /// How often it ran.
    pub count: u64,
    /// `None` if it did not run, or the driver gave no usable times.
    pub duration: Option<Duration>,
    /// What it moved, if it is a transfer, fill or copy.
    pub bytes: u64,
    /// Its first 256 iterations.
    pub samples: Vec<Sample>,
    kind: Kind,
}

/// One iteration of a stage. A time is `None` where the driver gave none.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Sample {
    /// Counted from 0.
    pub iteration: u64,
    /// `None` on the host.
    pub lane: Option<usize>,
    /// When the host handed it over.
    pub queued: Option<Duration>,
    /// When the driver passed it to the device.
    pub submitted: Option<Duration>,
    /// When it began.
    pub start: Option<Duration>,
    /// When it ended.
    pub end: Option<Duration>,
    after: Vec<SampleId>,
}

impl Sample {
    /// From start to end, if both are known and in that order.
    pub fn duration(&self) -> Option<Duration> {
        self.end?.checked_sub(self.start?)
    }

    fn span(&self) -> Option<(Duration, Duration)> {
        self.start.zip(self.end).filter(|(start, end)| start <= end)
    }
}

impl Profile {
    /// The stages, transfers included, in the order of the graph's text.
    pub fn stages(&self) -> &[StageProfile] {
        &self.stages
    }

    /// The stage of this name, or else the fused launch that did its work.
    pub fn stage(&self, name: &str) -> Option<&StageProfile> {
        let fused = || self.stages.iter().find(|launch| launch.stages.iter().any(|s| s == name));
        self.stages.iter().find(|stage| stage.name == name).or_else(fused)
    }

    /// From the launch until the library saw the run end.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn sample(&self, id: SampleId) -> &Sample {
        &self.stages[id.row].samples[id.place]
    }

    fn title(&self) -> String {
        match self.graph.as_str() {
            "" => self.device.clone(),
            graph => format!("{graph} on {}", self.device),
        }
    }
}

/// Whether a graph's runs are profiled: `()` if not, [`Profile`] if so.
pub trait Profiling: Sized + Send + 'static + sealed::Sealed {
    #[doc(hidden)]
    fn from_run(profile: Option<Profile>) -> Option<Self>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl Sealed for super::Profile {}
}

impl Profiling for () {
    fn from_run(_: Option<Profile>) -> Option<Self> {
        Some(())
    }
}

impl Profiling for Profile {
    fn from_run(profile: Option<Profile>) -> Option<Self> {
        profile
    }
}
