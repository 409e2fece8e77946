//! Where a run's time went.

mod analysis;
mod chrome;
mod profiler;
mod summary;
mod svg;
mod table;
mod trace;

use std::time::{Duration, Instant};

use gpu_graph_core::dag::Kind;

pub use profiler::{Enqueued, Part, Profiler};
pub use summary::{ProfileSummary, Spread};
pub(crate) use table::time;
pub use trace::{is_tracing, open_trace};

/// The times of one run, from `graph.profiled()`. Prints as a table.
///
/// Every time counts from the call of `launch`, for the host and the device alike.
#[derive(Clone, Debug)]
pub struct Profile {
    graph: String,
    device: String,
    stages: Vec<StageProfile>,
    elapsed: Duration,
    launched: Instant,
    /// The context's number for each lane.
    queues: Vec<usize>,
    /// Every sample, after those that it waited for.
    order: Vec<SampleId>,
    /// Whether some iterations are only in the sums.
    is_partial: bool,
}

/// A stage's place among the stages, and a sample's among its samples.
type SampleId = (usize, usize);

/// One stage, summed over its iterations.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct StageProfile {
    /// Its label. A subgraph's stages are `call/stage`, and a host stage's transfers are
    /// `stage (download)` and `stage (upload)`.
    pub name: String,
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

    /// The stage of this name.
    pub fn stage(&self, name: &str) -> Option<&StageProfile> {
        self.stages.iter().find(|stage| stage.name == name)
    }

    /// From the launch until the library saw the run end.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }

    fn sample(&self, (stage, index): SampleId) -> &Sample {
        &self.stages[stage].samples[index]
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
    const IS_ON: bool;

    #[doc(hidden)]
    fn from_run(profile: Option<Profile>) -> Option<Self>;
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for () {}
    impl Sealed for super::Profile {}
}

impl Profiling for () {
    const IS_ON: bool = false;

    fn from_run(_: Option<Profile>) -> Option<Self> {
        Some(())
    }
}

impl Profiling for Profile {
    const IS_ON: bool = true;

    fn from_run(profile: Option<Profile>) -> Option<Self> {
        profile
    }
}
