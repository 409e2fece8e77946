//! The type of every public function and field, and the name of every variant. That this file
//! compiles is the test.

#![allow(clippy::type_complexity, reason = "the types are the point")]

use std::ffi::c_void;
use std::time::Duration;

use bytemuck::Pod;
use gpu_graph::types::{Addressing, Filter, Pixel, Sampler};
use gpu_graph::{
    Buffer, CapturedGraph, Context, Dag, DeviceInfo, DeviceKind, Error, ErrorKind, Event,
    HostBuffer, Image, Image2d, Image3d, Priority, Profile, ProfileSummary, Profiling, Result, Run,
    Sample, Spread, StageProfile, Stats, Stream, Trigger,
};

use crate::support::{Chain, ChainOutput};

fn _context<T: Pod, P: Pixel>(ctx: &Context) {
    let _: fn() -> Result<Vec<DeviceInfo>> = Context::devices;
    let _: fn() -> std::result::Result<Context, Error> = Context::open;
    let _: fn(usize) -> Result<Context, Error> = Context::new;
    let _: fn(&Context) -> &DeviceInfo = Context::info;
    let _: fn(&Context) -> Stats = Context::stats;
    let _: fn(&Context, bool) = Context::set_fusion;
    let _: fn(&Context) -> Result<()> = Context::synchronize;
    let _: fn(&Context) -> Run<()> = Context::synchronize_async;
    let _: fn(&Context, &[T]) -> Result<Buffer<T>> = Context::upload::<T>;
    let _: fn(&Context, usize) -> Result<Buffer<T>> = Context::zeros::<T>;
    let _: fn(&Context, [usize; 2]) -> Result<Image2d<P>> = Context::image::<P, 2>;
    let _: fn(&Context, [usize; 3]) -> Result<Image3d<P>> = Context::image::<P, 3>;
    let _: fn(&Context, usize) -> Result<HostBuffer<T>> = Context::host_buffer::<T>;
    let _: fn(&Context) -> Result<(Trigger, Event)> = Context::user_event;
    let _: unsafe fn(&Context, *mut c_void) -> Result<Event> = Context::import_event;
    let _: fn(&Context) -> Result<Stream> = Context::stream;
    let _: fn(&Context, String, Priority) -> Result<Stream> = Context::stream_with;
    let _: Result<Stream> = ctx.stream_with('c', Priority::Low);
    let _: fn(&Context, usize) = Context::set_stream_limit;
    let _: fn(&Context) -> bool = Context::priorities_supported;
    let _: [fn(&Context) -> *mut c_void; 2] = [Context::as_raw, Context::raw_device];
}

fn _device(info: DeviceInfo, stats: Stats) {
    let _: [usize; 2] = [info.id, info.max_group_size];
    let _: [String; 3] = [info.name, info.platform, info.driver_version];
    let _: [u64; 3] = [info.total_memory, info.max_allocation, info.local_memory];
    let _: (DeviceKind, u32, Vec<String>) = (info.kind, info.compute_units, info.extensions);
    let _ = [DeviceKind::Gpu, DeviceKind::Cpu, DeviceKind::Other];
    let _: [u64; 5] = [stats.runs, stats.commands, stats.kernels, stats.fused_stages, stats.events];
    let _: [u64; 3] = [stats.lanes, stats.bytes_uploaded, stats.bytes_downloaded];
    let _: [u64; 2] = [stats.device_allocations, stats.device_bytes];
    let _: [u64; 3] = [stats.streams_created, stats.streams_reused, stats.streams_active];
    let _: [u64; 3] = [stats.callbacks, stats.captures, stats.replays];
}

fn _memory<T: Pod, P: Pixel, const N: usize>() {
    let _: fn(&Buffer<T>) -> usize = Buffer::len;
    let _: fn(&Buffer<T>) -> bool = Buffer::is_empty;
    let _: fn(&Buffer<T>) -> Result<Vec<T>> = Buffer::to_vec;
    let _: fn(&Buffer<T>) -> Result<Run<HostBuffer<T>>> = Buffer::read;
    let _: fn(&mut Buffer<T>, &[T]) -> Result<()> = Buffer::write;
    let _: fn(&mut Buffer<T>, T) -> Result<()> = Buffer::fill;
    let _: fn(&mut Buffer<T>, &Buffer<T>) -> Result<()> = Buffer::copy_from;
    let _: fn(&mut Buffer<T>) = Buffer::clear_error;
    let _: fn(&Buffer<T>) -> *mut c_void = Buffer::as_raw;

    let _: fn(&Image<P, N>) -> [usize; N] = Image::size;
    let _: fn(&Image<P, N>) -> Result<Vec<P>> = Image::to_vec;
    let _: fn(&Image<P, N>) -> Result<Run<HostBuffer<P>>> = Image::read;
    let _: fn(&mut Image<P, N>, &[P]) -> Result<()> = Image::write;
    let _: fn(&mut Image<P, N>, P) -> Result<()> = Image::fill;
    let _: fn(&mut Image<P, N>) = Image::clear_error;
    let _: fn(&Image<P, N>) -> *mut c_void = Image::as_raw;

    let _: Sampler = const { Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge) };
    let _: Sampler = const { Sampler::normalized(Filter::Linear, Addressing::Mirror) };
}

fn _runs<O: 'static>(run: Run<O>, callback: impl FnOnce(Result<O>) + Send + 'static) {
    let _: fn(Run<O>) -> Result<O> = Run::wait;
    let _: fn(&mut Run<O>, Duration) -> Result<Option<O>> = Run::wait_timeout;
    let _: fn(&Run<O>) -> bool = Run::is_complete;
    let _: fn(&Run<O>) = Run::cancel;
    let _: fn(&Run<O>) -> Event = Run::event;
    let _: &dyn Future<Output = Result<O>> = &run;
    run.on_complete(callback);

    let _: fn(&Event) -> bool = Event::is_complete;
    let _: fn(&Event) -> Result<()> = Event::wait;
    let _: fn(&Event) -> Result<*mut c_void> = Event::export;
    let _: fn(Trigger) = Trigger::complete;
    let _: fn(Trigger, &'static str) = Trigger::fail;
    let _: fn(Trigger, std::io::Error) = Trigger::fail;
}

fn _errors() {
    use ErrorKind::*;
    let _: fn(&Error) -> ErrorKind = Error::kind;
    let _: [fn(&Error) -> Option<&str>; 2] = [Error::graph, Error::stage];
    let _ = [NoLoader, NoDriver, UnknownDevice, Build, InvalidArgument, OutOfMemory, Unsupported];
    let _ = [Driver, Host, Event, Cancelled, Poisoned, Deadlock, Capture, StreamLimit];
}

fn _streams<T: Pod, P: Profiling>(stream: &Stream, callback: impl FnOnce() + Send + 'static) {
    let _: fn(&Stream) -> &str = Stream::name;
    let _: fn(&Stream) -> Priority = Stream::priority;
    let _: fn(&Stream, &mut Buffer<T>, &[T]) -> Result<()> = Stream::upload::<T>;
    let _: fn(&Stream, &Buffer<T>, &mut Buffer<T>) -> Result<()> = Stream::copy::<T>;
    let _: fn(&Stream, &mut Buffer<T>, T) -> Result<()> = Stream::fill::<T>;
    let _: fn(&Stream, &Buffer<T>) -> Result<Run<HostBuffer<T>>> = Stream::read::<T>;
    let _: fn(&Stream) -> Result<Event> = Stream::record;
    let _: fn(&Stream, &Event) -> Result<()> = Stream::wait;
    let _: Result<()> = stream.callback(callback);
    let _: [fn(&Stream) -> bool; 2] = [Stream::is_complete, Stream::is_capturing];
    let _: [fn(&Stream) -> Result<()>; 2] = [Stream::synchronize, Stream::begin_capture];
    let _: fn(&Stream) -> Run<()> = Stream::synchronize_async;
    let _: fn(&Stream) -> Result<CapturedGraph<()>> = Stream::end_capture;

    let _: fn(&CapturedGraph) -> CapturedGraph<Profile> = CapturedGraph::profiled;
    let _: fn(&CapturedGraph<P>, &Stream) -> CapturedGraph<P> = CapturedGraph::on;
    let _: fn(&CapturedGraph<P>) -> Dag = CapturedGraph::dag;
    let _: fn(&CapturedGraph<P>) -> Result<P> = CapturedGraph::run;
    let _: fn(&CapturedGraph<P>) -> Result<Run<P>> = CapturedGraph::launch;
}

fn _graphs<P: Profiling>(dag: &Dag) {
    let _: fn(&Context) -> Result<Chain> = Chain::new;
    let _: fn() -> Dag = Chain::dag;
    let _: fn(&Chain) -> Chain<Profile> = Chain::profiled;
    let _: fn(&Chain<P>, &Stream) -> Chain<P> = Chain::on;
    let _: fn(&Chain<P>, &[u32]) -> Result<ChainOutput<P>> = Chain::run;
    let _: fn(&Chain<P>, &[u32]) -> Result<Run<ChainOutput<P>>> = Chain::launch;
    let _: fn(&ChainOutput<Profile>) -> &Profile = ChainOutput::profile;
    let _: fn(ChainOutput) -> HostBuffer<u32> = |out| out.y;

    let _: Option<&str> = dag.stages().next();
    let _: fn(&Dag, &str, &str) -> bool = Dag::depends_on;
    let _: fn(&Dag) -> &[Vec<String>] = Dag::fused;
    let _: [fn(&Dag) -> String; 2] = [Dag::explain_fusion, Dag::to_dot];
    let _: fn(&Dag, &Profile) -> String = Dag::to_dot_with;
}

fn _profiles(stage: StageProfile, sample: Sample, spread: Spread) {
    let _: fn(&Profile) -> &[StageProfile] = Profile::stages;
    let _: for<'a> fn(&'a Profile, &str) -> Option<&'a StageProfile> = Profile::stage;
    let _: fn(&Profile) -> Duration = Profile::elapsed;
    let _: fn(&Profile) -> Option<Vec<&str>> = Profile::critical_path;
    let _: [fn(&Profile) -> Option<Duration>; 2] = [Profile::overlap, Profile::idle];
    let _: [fn(&Profile) -> String; 2] = [Profile::to_chrome_trace, Profile::to_svg];
    let _: fn(&ProfileSummary, &str) -> Option<Spread> = ProfileSummary::stage;
    let _: fn(&ProfileSummary) -> Option<Spread> = ProfileSummary::elapsed;
    let _: fn(&Sample) -> Option<Duration> = Sample::duration;

    let _: (String, u64, u64) = (stage.name, stage.count, stage.bytes);
    let _: (Option<Duration>, Vec<Sample>) = (stage.duration, stage.samples);
    let _: (u64, Option<usize>) = (sample.iteration, sample.lane);
    let _: [Option<Duration>; 4] = [sample.queued, sample.submitted, sample.start, sample.end];
    let _: (usize, [Duration; 3]) = (spread.runs, [spread.min, spread.median, spread.p95]);
}
