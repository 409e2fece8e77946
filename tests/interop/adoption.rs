//! Contexts and buffers that other code has made.

use std::mem::ManuallyDrop;
use std::ptr;

use gpu_graph::{Buffer, Context, ErrorKind, Event, gpu_graph};
use opencl3::command_queue::CommandQueue;
use opencl3::device::Device;
use opencl3::memory::{self as cl, CL_MEM_READ_WRITE, ClMem};
use opencl3::types::CL_BLOCKING;

use crate::support::{Add, GatedSet, Result, Set, Watched, fails, open, slow};

const INVALID: ErrorKind = ErrorKind::InvalidArgument;

gpu_graph! {
    graph Rotate(x: &mut Buffer<u32>, steps: u32, go: &Event) {
        unsafe kernels "kernels/tests.cl";
        let t: [u32; x.len()];
        for _ in 0..steps {
            rotate_left[x.len()](x, t) after go;
            swap(x, t);
        }
    }

    graph Trade(a: &mut Buffer<u32>, b: &mut Buffer<u32>) {
        swap(a, b);
    }

    graph Shuffle(all: &mut [Buffer<u32>], i: usize, j: usize) {
        swap(all[i], all[j]);
        swap(all[0], all[1]);
    }

    graph Keep(x: &mut Buffer<u32>) -> (old: Buffer<u32>) {
        let old: [u32; x.len()];
        fill(old, 9);
        swap(x, old);
    }
}

/// A program that has its own context and queue, and has had the library adopt the first.
struct Foreign {
    ctx: Context,
    queue: CommandQueue,
    context: opencl3::context::Context,
    /// Of another `cl_context`.
    stranger: Watched,
}

impl Foreign {
    fn new() -> Result<Self> {
        let stranger = open();
        let context = opencl3::context::Context::from_device(&Device::new(stranger.raw_device()))?;
        let queue = CommandQueue::create_default(&context, 0)?;
        // SAFETY: both handles are valid.
        let ctx = unsafe { Context::from_raw(context.get(), stranger.raw_device()) }?;
        Ok(Self { ctx, queue, context, stranger })
    }

    fn buffer(&self, data: &[u32]) -> Result<cl::Buffer<u32>> {
        let (flags, len) = (CL_MEM_READ_WRITE, data.len());
        // SAFETY: it has no host memory.
        let mut buffer = unsafe { cl::Buffer::create(&self.context, flags, len, ptr::null_mut()) }?;
        self.write(&mut buffer, data).map(|()| buffer)
    }

    fn write(&self, buffer: &mut cl::Buffer<u32>, data: &[u32]) -> Result {
        // SAFETY: it blocks.
        unsafe { self.queue.enqueue_write_buffer(buffer, CL_BLOCKING, 0, data, &[]) }?;
        // A blocking write may return once it has a copy of the data, as Intel's does on a CPU.
        Ok(self.queue.finish()?)
    }

    fn read(&self, buffer: &cl::Buffer<u32>) -> Result<Vec<u32>> {
        let mut data = vec![0; buffer.size()? / 4];
        // SAFETY: it blocks.
        unsafe { self.queue.enqueue_read_buffer(buffer, CL_BLOCKING, 0, &mut data, &[]) }?;
        Ok(data)
    }

    fn adopt(&self, buffer: &impl ClMem) -> gpu_graph::Result<Buffer<u32>> {
        // SAFETY: it is valid, and the tests take turns with the library.
        unsafe { self.ctx.buffer_from_raw(buffer.get()) }
    }
}

fn part_of(whole: &cl::Buffer<u32>, start: usize, len: usize) -> Result<cl::Buffer<u32>> {
    // SAFETY: the driver checks the range.
    Ok(unsafe { whole.create_sub_buffer(CL_MEM_READ_WRITE, start, len) }?)
}

#[test]
fn adopted_objects_are_retained_and_released() -> Result {
    let foreign = Foreign::new()?;
    assert_eq!(foreign.ctx.as_raw(), foreign.context.get());
    assert_eq!(foreign.ctx.info(), foreign.stranger.info());
    let theirs = foreign.buffer(&[1, 2, 3])?;
    let references = theirs.reference_count()?;
    let mut ours = foreign.adopt(&theirs)?;
    assert_eq!((ours.as_raw(), theirs.reference_count()?), (theirs.get(), references + 1));
    drop(ours);
    assert_eq!(theirs.reference_count()?, references);

    ours = foreign.adopt(&theirs)?;
    drop((theirs, foreign));
    Add::new(&ours.context())?.run(&mut ours, 10)?;
    assert_eq!(ours.to_vec()?, [11, 12, 13]);
    Ok(())
}

#[test]
fn adopted_memory_never_serves_another_buffer() -> Result {
    let foreign = Foreign::new()?;
    let theirs = foreign.buffer(&[7; 64])?;
    drop(foreign.adopt(&theirs)?);
    assert_eq!(foreign.ctx.stats().device_bytes, 0);
    assert_ne!(foreign.ctx.upload(&[1u32; 64])?.as_raw(), theirs.get());
    foreign.ctx.synchronize()?;
    assert_eq!(foreign.read(&theirs)?, [7; 64]);
    Ok(())
}

#[test]
fn swaps_leave_the_data_in_the_callers_memory() -> Result {
    let foreign = Foreign::new()?;
    let graph = Rotate::new(&foreign.ctx)?;
    for steps in [0, 1, 2, 101] {
        let (mut theirs, mut want) = (foreign.buffer(&[0; 67])?, Vec::from_iter(0..67));
        let (mut x, (trigger, go)) = (foreign.adopt(&theirs)?, foreign.ctx.user_event()?);
        let run = graph.profiled().launch(&mut x, steps, &go)?;
        // Nothing may touch it before the event.
        foreign.write(&mut theirs, &want)?;
        trigger.complete();
        run.wait()?;
        graph.run(&mut x, steps, &go)?;
        want.rotate_left(2 * steps as usize % 67);
        assert_eq!((foreign.read(&theirs)?, x.as_raw()), (want, theirs.get()));
    }
    assert!(foreign.ctx.stats().device_allocations < 8);
    Ok(())
}

#[test]
fn adopted_buffers_are_swapped_with_any_other_and_in_a_capture() -> Result {
    let foreign = Foreign::new()?;
    let (ctx, a, b) = (&foreign.ctx, foreign.buffer(&[1; 3])?, foreign.buffer(&[2; 3])?);
    let (mut first, mut second, mut own) = (foreign.adopt(&a)?, foreign.adopt(&b)?, ctx.zeros(3)?);
    let (trade, stream) = (Trade::new(ctx)?, ctx.stream()?);
    stream.begin_capture()?;
    trade.on(&stream).launch(&mut first, &mut second)?;
    trade.on(&stream).launch(&mut own, &mut second)?;
    let rotate = stream.end_capture()?;
    Set::new(ctx)?.launch(&mut own, 3, slow(ctx))?;
    rotate.run()?;
    assert_eq!([foreign.read(&a)?, foreign.read(&b)?, own.to_vec()?], [[2; 3], [3; 3], [1; 3]]);
    Ok(())
}

#[test]
fn lists_and_results_never_take_adopted_memory_away() -> Result {
    let foreign = Foreign::new()?;
    let (ctx, a, b) = (&foreign.ctx, foreign.buffer(&[1; 3])?, foreign.buffer(&[2; 3])?);
    let (shuffle, mut all) = (Shuffle::new(ctx)?, [foreign.adopt(&a)?, foreign.adopt(&b)?]);
    shuffle.run(&mut all, 1, 1)?;
    shuffle.run(&mut all, 1, 0)?;
    let old = Keep::new(ctx)?.run(&mut all[0])?.old;
    assert_eq!([foreign.read(&a)?, foreign.read(&b)?, old.to_vec()?], [[9; 3], [1; 3], [2; 3]]);
    Ok(())
}

#[test]
fn a_second_adoption_follows_the_work_of_the_first() -> Result {
    let foreign = Foreign::new()?;
    let (ctx, theirs) = (&foreign.ctx, foreign.buffer(&[0])?);
    let (add, (trigger, go)) = (Add::new(ctx)?, ctx.user_event()?);
    Set::new(ctx)?.launch(&mut foreign.adopt(&theirs)?, 5, slow(ctx))?;
    add.run(&mut foreign.adopt(&theirs)?, 1)?;
    assert_eq!(foreign.read(&theirs)?, [6]);

    GatedSet::new(ctx)?.launch(&mut foreign.adopt(&theirs)?, 50, &go)?;
    fails(foreign.adopt(&part_of(&theirs, 0, 1)?), INVALID, &["in flight", "`synchronize`"]);
    let run = add.launch(&mut foreign.adopt(&theirs)?, 1)?;
    trigger.complete();
    run.wait()?;
    assert_eq!(foreign.read(&theirs)?, [51]);
    Ok(())
}

#[test]
fn no_byte_belongs_to_two_buffers() -> Result {
    const HALF: usize = 1024;
    let foreign = Foreign::new()?;
    let (ctx, whole) = (&foreign.ctx, foreign.buffer(&[1; 2 * HALF])?);
    let (low, high) = (part_of(&whole, 0, HALF)?, part_of(&whole, HALF, HALF)?);
    let (mut first, mut second) = (foreign.adopt(&low)?, foreign.adopt(&high)?);
    for alias in [&low, &whole, &part_of(&whole, 0, HALF + 1)?, &part_of(&whole, HALF, 1)?] {
        fails(foreign.adopt(alias), INVALID, &["adopted already"]);
    }
    Add::new(ctx)?.launch(&mut first, 1)?;
    Trade::new(ctx)?.run(&mut first, &mut second)?;
    assert_eq!(foreign.read(&whole)?, [[1; HALF], [2; HALF]].concat());

    let own = ctx.zeros::<u32>(4)?;
    let raw = own.as_raw();
    // SAFETY: the buffer keeps it valid, and then the pool does.
    let adopt_own = || unsafe { ctx.buffer_from_raw::<u32>(raw) };
    fails(adopt_own(), INVALID, &["this context's own"]);
    ctx.synchronize()?;
    drop(own);
    fails(adopt_own(), INVALID, &["this context's own"]);
    Ok(())
}

#[test]
fn wrong_handles_are_refused() -> Result {
    let foreign = Foreign::new()?;
    let (ctx, none, theirs) = (&foreign.ctx, ptr::null_mut(), foreign.buffer(&[0; 3])?);
    let (image, far) = (ctx.image::<f32, 2>([2, 2])?, foreign.stranger.zeros::<u32>(1)?);
    let references = theirs.reference_count()?;
    // SAFETY: each handle is valid or null.
    unsafe {
        fails(Context::from_raw(none, ctx.raw_device()), INVALID, &["`cl_context` is null"]);
        fails(Context::from_raw(ctx.as_raw(), none), INVALID, &["`cl_device_id` is null"]);
        fails(ctx.buffer_from_raw::<u32>(none), INVALID, &["`cl_mem` is null"]);
        fails(ctx.buffer_from_raw::<f32>(image.as_raw()), INVALID, &["an image"]);
        fails(ctx.buffer_from_raw::<u32>(far.as_raw()), INVALID, &["another `cl_context`"]);
        fails(ctx.buffer_from_raw::<u64>(theirs.get()), INVALID, &["12 bytes", "`u64`"]);
    }
    assert_eq!(theirs.reference_count()?, references);
    Ok(())
}

#[test]
fn a_context_has_only_its_own_devices_and_those_may_be_parts() -> Result {
    if !crate::support::is_alone(&[("POCL_DEVICES", "pthread pthread")]) {
        return Ok(());
    }
    let devices = Context::devices()?;
    let mut pocl = devices.iter().filter(|it| it.platform == "Portable Computing Language");
    let mut next = || Context::new(pocl.next().expect("this test needs PoCL").id);
    let (first, second) = (next()?, next()?);
    // SAFETY: both handles are valid.
    let mixed = unsafe { Context::from_raw(first.as_raw(), second.raw_device()) };
    fails(mixed, INVALID, &["not a device of that `cl_context`"]);

    let both = [first.raw_device(), second.raw_device()];
    let one_unit = [opencl3::device::CL_DEVICE_PARTITION_EQUALLY, 1, 0];
    let part = Device::new(first.raw_device()).create_sub_devices(&one_unit)?.remove(0);
    for (members, units) in [(&both[..], second.info().compute_units), (&[part.id()], 1)] {
        let context = opencl3::context::Context::from_devices(members, &[], None, ptr::null_mut())?;
        // SAFETY: both handles are valid.
        let ctx = unsafe { Context::from_raw(context.get(), members[members.len() - 1]) }?;
        let mut x = ctx.upload(&[1])?;
        Add::new(&ctx)?.run(&mut x, 2)?;
        assert_eq!((x.to_vec()?, ctx.info().compute_units), (vec![3], units));
    }
    Ok(())
}

#[test]
fn foreign_code_can_have_a_buffer_that_nothing_has_used_yet() -> Result {
    gpu_graph! {
        graph Idle(x: &mut Buffer<u32>, passes: u32) -> (y: Buffer<u32>) {
            let y: [u32; 64];
            let t: [u32; 64];
            for _ in 0..passes { fill(y, 1); fill(t, 1); }
            swap(x, t);
        }
    }
    let foreign = Foreign::new()?;
    let theirs = |x: &Buffer<u32>| ManuallyDrop::new(cl::Buffer::<u32>::new(x.as_raw()));
    let (ctx, mut swapped) = (&foreign.ctx, foreign.ctx.zeros(64)?);
    let unwritten = Idle::new(ctx)?.run(&mut swapped, 0)?.y;
    for x in [&unwritten, &swapped] {
        foreign.write(&mut theirs(x), &[7; 64])?;
        assert_eq!(x.to_vec()?, [7; 64]);
    }

    let (trigger, go) = ctx.user_event()?;
    GatedSet::new(ctx)?.launch(&mut swapped, 5, &go)?;
    let clone = swapped.try_clone()?;
    let early = theirs(&clone);
    trigger.complete();
    ctx.synchronize()?;
    assert_eq!(foreign.read(&early)?[..64], [5; 64]);
    assert!(ctx.zeros::<u32>(0)?.as_raw().is_null());
    Ok(())
}
