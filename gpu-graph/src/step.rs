//! The library's own one-step runs: transfers, fills, copies and stream commands.

use std::sync::{Arc, LazyLock};

use gpu_graph_core::dag::Kind;

use crate::execution::{
    Action, Batch, Declaration, Engine, Launch, Op, Output, Progress, Signal, Stage, Stages,
};
use crate::memory::Handle;
use crate::stream::StreamState;
use crate::{Error, Result};

/// In the order of [`STAGES`].
#[derive(Clone, Copy, Debug)]
pub enum StepKind {
    Upload,
    Download,
    Fill,
    Copy,
    ClearError,
    Wait,
    Callback,
    Mark,
    /// The two steps of [`copy_across`].
    Arrival,
    UploadOnArrival,
}

static STAGES: LazyLock<Arc<Stages>> = LazyLock::new(|| {
    let shown = |label, kind, writes: &[bool]| {
        let mut stage = Stage::new(label, kind, writes.iter().copied().enumerate());
        stage.row = Some(0);
        stage
    };
    let mut upload_on_arrival = shown("copy between contexts", Kind::Upload, &[true]);
    upload_on_arrival.predecessors.push(1);
    let stages = vec![
        shown("upload", Kind::Upload, &[true]),
        shown("download", Kind::Download, &[false]),
        shown("fill", Kind::Fill, &[true]),
        shown("copy", Kind::Copy, &[false, true]),
        Stage::new("clear_error", Kind::Fill, [(0, true)]),
        shown("wait", Kind::Event, &[]),
        shown("callback", Kind::Host, &[]),
        Stage::new("stream", Kind::Event, []),
        Stage::new("copy between contexts", Kind::Event, []),
        upload_on_arrival,
    ];
    Stages::new("", stages)
});

#[derive(Debug)]
pub struct Step {
    batch: Batch,
    output: Output,
    is_awaited: bool,
}

impl Step {
    pub fn new<const N: usize>(kind: StepKind, action: Action, buffers: [&Arc<Handle>; N]) -> Self {
        let stage = kind as usize;
        let declared = buffers
            .iter()
            .zip(&STAGES.all[stage].uses)
            .map(|(&handle, usage)| (usage.buffer, Declaration::shared("", handle, usage.writes)));
        let batch = Batch {
            ops: vec![Op { stage, action, ..Op::default() }],
            slots: (0..N).collect(),
            declared: declared.collect(),
            ..Batch::default()
        };
        Self { batch, output: Box::new(()), is_awaited: false }
    }

    pub fn with_value(mut self, bytes: &[u8]) -> Self {
        self.batch.values = bytes.to_vec();
        self
    }

    pub fn with_output(self, output: impl Send + 'static) -> Self {
        Self { output: Box::new(output), ..self }
    }

    /// Promises that the caller waits for it at once.
    pub fn awaited(self) -> Self {
        Self { is_awaited: true, ..self }
    }

    pub fn into_launch(self) -> Launch {
        let launch = Launch::new(STAGES.clone(), self.batch, Progress::Finished(self.output));
        Launch { is_awaited: self.is_awaited, ..launch }
    }

    pub fn start(self, engine: &Arc<Engine>, stream: Option<&StreamState>) -> Result<Arc<Signal>> {
        let mut handles = self.batch.declared.iter().filter_map(|(_, d)| d.shared.as_ref());
        handles.try_for_each(|handle| same_context(engine, &handle.engine, "the buffer"))?;
        crate::stream::start(engine, stream, self.into_launch())
    }
}

pub fn same_context(
    ours: &Arc<Engine>,
    theirs: &Arc<Engine>,
    what: impl std::fmt::Display,
) -> Result<()> {
    if Arc::ptr_eq(ours, theirs) {
        return Ok(());
    }
    let device = &theirs.driver.device.info.name;
    Err(Error::invalid(format!(
        "{what} belongs to another context (on {device}); make it with this one, or move a \
         buffer's data over with `copy_from`"
    )))
}

/// Downloads from one context, and uploads to the other when that has ended.
pub fn copy_across(from: &Arc<Handle>, to: &Arc<Handle>) -> Result<()> {
    let block = Arc::new(to.engine.host_pool.take(from.shape.bytes())?);
    let download = Step::new(StepKind::Download, Action::Download(block.clone()), [from]);
    let download = download.start(&from.engine, None)?;
    let arrival = Signal::open(&to.engine);
    let mut upload = Step::new(StepKind::UploadOnArrival, Action::Upload(block), [to]);
    let (stage, action) = (StepKind::Arrival as usize, Action::Gate(arrival.clone()));
    upload.batch.ops.insert(0, Op { stage, action, ..Op::default() });
    download.call_at_end(move |outcome| arrival.engine.with(|s| s.end(&arrival, outcome)));
    to.apply(upload)
}
