//! The library's own one-stage graphs: transfers, fills, copies and stream commands.

use std::sync::{Arc, LazyLock};

use bytemuck::Pod;
use gpu_graph_core::dag::Kind;
use gpu_graph_core::hazards::Access;

use crate::compile::{
    self, ExtraId, HostStage, Label, LoweredGraph, LoweredSegment, SegmentBuffer, SegmentId, Stage,
    StageKind, Use,
};
use crate::device::{Action, Cell, Copying, Filling, Transfer};
use crate::memory::{HostBlock, Slices};
use crate::region::Region;
use crate::schedule::{
    Batch, Claimed, Engine, Executable, Extra, Handle, HostCode, HostWork, JobBufferId, Launch,
    Progress, Signal,
};
use crate::{Error, HostBuffer, Result, Run};

/// The segments of [`COMMANDS`], in order.
#[derive(Clone, Copy, Debug)]
enum Verb {
    Upload,
    Download,
    Fill,
    Copy,
    ClearError,
    Wait,
    Callback,
    Mark,
    UploadOnArrival,
}

static COMMANDS: LazyLock<Arc<Executable>> = LazyLock::new(|| {
    let ([a, b], extra) = ([0, 1].map(SegmentBuffer::new), ExtraId::new(0));
    let (listed, unlisted) =
        (|name, kind| Label::new(name, kind, true), |name, kind| Label::new(name, kind, false));
    let (reads, writes) = (Use::reads(a), Use::overwrites(a));
    let upload = || StageKind::Command(Action::Upload(a, Cell::FIRST));
    let callback = HostStage { code: extra, parts: Vec::new(), is_raw: false };
    let segments = [
        vec![(listed("upload", Kind::Upload), vec![writes], upload())],
        vec![(
            listed("download", Kind::Download),
            vec![reads],
            StageKind::Command(Action::Download(a, Cell::FIRST)),
        )],
        vec![(
            listed("fill", Kind::Fill),
            vec![writes],
            StageKind::Command(Action::Fill(a, Cell::FIRST)),
        )],
        vec![(
            listed("copy", Kind::Copy),
            vec![reads, Use::overwrites(b)],
            StageKind::Command(Action::Copy(a, b, Cell::FIRST)),
        )],
        vec![(unlisted("clear_error", Kind::Fill), vec![writes], StageKind::ClearError)],
        vec![(listed("wait", Kind::Event), vec![], StageKind::Gate(extra))],
        vec![(listed("callback", Kind::Host), vec![], StageKind::Host(callback))],
        vec![(unlisted("stream", Kind::Event), vec![], StageKind::Command(Action::Nothing))],
        vec![
            (
                unlisted("copy between contexts", Kind::Event),
                vec![Use::overwrites(b)],
                StageKind::Gate(extra),
            ),
            (listed("copy between contexts", Kind::Upload), vec![writes, Use::reads(b)], upload()),
        ],
    ];
    let mut graph = LoweredGraph::default();
    for stages in segments {
        let mut segment = LoweredSegment::default();
        for (label, uses, work) in stages {
            segment.stages.push(Stage { label: graph.labels.push(label), uses: uses.into(), work });
        }
        let buffers =
            segment.stages.iter().flat_map(|stage| &stage.uses).map(|usage| usage.buffer + 1);
        (0..buffers.max().map_or(0, SegmentBuffer::index)).for_each(|_| _ = segment.add_buffer(""));
        graph.segments.push(segment);
    }
    Executable::new(compile::compile_unfused(graph))
});

/// A launch that has yet to be given a context, or a stream.
#[derive(Debug)]
pub struct LoneCommand<'a>(pub Launch<'a>);

impl<'a> LoneCommand<'a> {
    /// The segment's buffers have the job's numbers. `fill_in` adds the row and the extras.
    fn new(
        verb: Verb,
        buffers: &[(&Arc<Handle>, Access)],
        fill_in: impl FnOnce(&mut Batch),
    ) -> Self {
        let (mut batch, routine) = (Batch::new(), SegmentId::new(verb as usize));
        fill_in(&mut batch);
        let slots = COMMANDS.compiled.routines[routine].slots.iter();
        batch.buffers.extend(slots.map(|owners| JobBufferId::new(owners[0].index())));
        let claims = buffers.iter().map(|&(handle, access)| Claimed {
            name: "",
            handle: handle.clone(),
            access,
        });
        batch.claims.extend(claims);
        Self(Launch::new(COMMANDS.clone(), batch.with_only_pass(routine), Progress::finished()))
    }

    fn transfer(verb: Verb, region: Region, access: Access, block: Arc<HostBlock>) -> Self {
        Self::new(verb, &[(region.handle, access)], |batch| {
            let transfer = Transfer::new(block.start(), region.bytes().start, block.len());
            batch.words.extend(transfer.into_row());
            batch.host_memory.push(block);
        })
    }

    pub fn write<T: Pod>(to: Region, data: &'a [T]) -> Result<Self> {
        if data.len() != to.len() {
            return Err(Error::invalid(format!("cannot write {} elements over {to}", data.len())));
        }
        let mut slices = Slices::default();
        let block = slices.add(&to.handle.engine.host_pool, bytemuck::cast_slice(data))?;
        Ok(Self(Launch { slices, ..Self::transfer(Verb::Upload, to, Access::Write, block).0 }))
    }

    pub fn fill<T: Pod>(to: Region, value: T) -> Self {
        Self::new(Verb::Fill, &[(to.handle, Access::Write)], |batch| {
            Filling::append_row(&mut batch.words, to.bytes(), bytemuck::bytes_of(&value));
        })
    }

    /// The regions are of two buffers, or two images, with one type of element.
    pub fn copy(from: Region, to: Region) -> Result<Self> {
        check_alike(from, to)?;
        let (source, target) = (from.bytes(), to.bytes());
        let buffers = [(from.handle, Access::Read), (to.handle, Access::Write)];
        Ok(Self::new(Verb::Copy, &buffers, |batch| {
            let copying = Copying { from: source.start, to: target.start, bytes: target.len() };
            batch.words.extend(copying.into_row());
        }))
    }

    pub fn clear_error(of: &Arc<Handle>) -> Self {
        Self::new(Verb::ClearError, &[(of, Access::Write)], |_| {})
    }

    pub fn wait(event: Arc<Signal>) -> Self {
        Self::new(Verb::Wait, &[], |batch| batch.extras.push(Extra::event(event)))
    }

    pub fn callback(code: Box<dyn HostCode>) -> Self {
        Self::new(Verb::Callback, &[], |batch| batch.extras.push(Extra::Code(HostWork::new(code))))
    }

    /// Does nothing, and so ends when the work before it on a stream has.
    pub fn mark() -> Self {
        Self::new(Verb::Mark, &[], |_| {})
    }

    /// Its buffers must be this engine's.
    pub fn start(self, engine: &Arc<Engine>) -> Arc<Signal> {
        engine.start(self.0)
    }

    /// Starts it for nobody to wait for, and reports a failure that is known at once.
    pub fn apply(self, engine: &Arc<Engine>) -> Result<()> {
        self.start(engine).outcome().cloned().unwrap_or(Ok(()))
    }
}

fn check_alike(from: Region, to: Region) -> Result<()> {
    if from.len() == to.len() && from.handle.shape.image == to.handle.shape.image {
        return Ok(());
    }
    Err(Error::invalid(format!("cannot copy {from} over {to}")))
}

/// Starts a download through `start`, which puts it on a stream or on none.
pub fn read<T: Pod>(
    from: Region,
    start: impl FnOnce(LoneCommand) -> Result<Arc<Signal>>,
) -> Result<Run<HostBuffer<T>>> {
    let block = Arc::new(from.handle.engine.host_pool.take(from.bytes().len())?);
    let mut download = LoneCommand::transfer(Verb::Download, from, Access::Read, block.clone());
    download.0.progress = Progress::Finished(Box::new((block, from.len())));
    Ok(Run::new(start(download)?, |output, _| {
        let (block, len) = *output.downcast().ok()?;
        // SAFETY: the block has the region's size, and the download has ended.
        Some(unsafe { HostBuffer::new(block, len) })
    }))
}

/// What the public types do with a region, on no stream. `T` is its type of element.
impl Region<'_> {
    pub fn read<T: Pod>(self) -> Result<Run<HostBuffer<T>>> {
        read(self, |download| Ok(download.start(&self.handle.engine)))
    }

    pub fn to_vec<T: Pod>(self) -> Result<Vec<T>> {
        Ok(self.fetch()?.to_vec())
    }

    pub fn read_into<T: Pod>(self, out: &mut [T]) -> Result<()> {
        if out.len() != self.len() {
            return Err(Error::invalid(format!(
                "cannot read {self} into a slice of {}",
                out.len()
            )));
        }
        self.fetch().map(|fetched| out.copy_from_slice(&fetched))
    }

    pub fn write<T: Pod>(self, data: &[T]) -> Result<()> {
        LoneCommand::write(self, data)?.apply(&self.handle.engine)
    }

    pub fn fill<T: Pod>(self, value: T) -> Result<()> {
        LoneCommand::fill(self, value).apply(&self.handle.engine)
    }

    pub fn copy_from(self, from: Region) -> Result<()> {
        match Arc::ptr_eq(&self.handle.engine, &from.handle.engine) {
            true => LoneCommand::copy(from, self)?.apply(&self.handle.engine),
            false => self.copy_across(from),
        }
    }

    fn fetch<T: Pod>(self) -> Result<HostBuffer<T>> {
        let engine = &self.handle.engine;
        read(self, |LoneCommand(launch)| Ok(engine.start(Launch { is_awaited: true, ..launch })))?
            .wait()
    }

    /// Downloads from one context, and uploads to the other when that has ended.
    fn copy_across(self, from: Region) -> Result<()> {
        check_alike(from, self)?;
        let engine = &self.handle.engine;
        let block = Arc::new(engine.host_pool.take(from.bytes().len())?);
        let download = LoneCommand::transfer(Verb::Download, from, Access::Read, block.clone());
        let (download, arrival) = (download.start(&from.handle.engine), Signal::open(engine));
        let mut upload = LoneCommand::transfer(Verb::UploadOnArrival, self, Access::Write, block);
        upload.0.batch.extras.push(Extra::event(arrival.clone()));
        upload.0.batch.declared.push((JobBufferId::new(1), Default::default()));
        download.call_at_end(move |outcome| arrival.engine.with(|s| s.end(&arrival, outcome)));
        upload.apply(engine)
    }
}
