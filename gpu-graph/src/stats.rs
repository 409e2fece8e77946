//! Counters.

/// What a context has done since it was opened, from [`Context::stats`](crate::Context::stats).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// Launches, transfers and stream commands that were started.
    pub runs: u64,
    /// Kernels, transfers, fills and copies that went to the driver.
    pub commands: u64,
    /// Kernels that went to the driver. A fused group is one, and so is a resident one.
    pub kernels: u64,
    /// Stages that ran as part of a fused kernel.
    pub fused_stages: u64,
    /// Launches that ran as part of a resident group.
    pub resident_stages: u64,
    /// CUDA Graphs that were instantiated.
    pub cuda_graphs: u64,
    /// Launches of those. Their kernels count in `kernels` too.
    pub cuda_graph_launches: u64,
    /// Programs that were compiled, and came neither from the context nor from the cache.
    pub builds: u64,
    /// OpenCL events that were created to order or observe commands, but for those of tuning.
    pub events: u64,
    /// In-order queues that exist.
    pub lanes: u64,
    /// Bytes that were written to the device.
    pub bytes_uploaded: u64,
    /// Bytes that were read from the device.
    pub bytes_downloaded: u64,
    /// Buffers and images that the driver was asked for.
    pub device_allocations: u64,
    /// Device memory that is held now, in use or pooled.
    pub device_bytes: u64,
    /// Streams that were added to the pool.
    pub streams_created: u64,
    /// Times that a stream was handed out again.
    pub streams_reused: u64,
    /// Streams that are handed out now.
    pub streams_active: u64,
    /// Callbacks that were put on streams.
    pub callbacks: u64,
    /// Captures that were ended.
    pub captures: u64,
    /// Launches of captured graphs.
    pub replays: u64,
}
