//! Large slices, which go to the device in pieces while they are being copied.

use gpu_graph::__private::{MockKernel, Simulation};
use gpu_graph::{Buffer, Context, ErrorKind, Event, Run, gpu_graph};

use crate::support::{Result, fails, open};

const MIB: usize = 1 << 20;
/// In words: around the size of a piece, and with an end that is no whole chunk.
const AWKWARD: [usize; 6] = [0, MIB / 2, MIB / 2 + 1, MIB - 1, MIB + 1, 2_345_677];
const LARGE: usize = 2 * MIB + 3;

gpu_graph! {
    graph Both(a: &[u32], b: &[u32]) -> (x: [u32; a.len()], y: [u32; b.len()]) {
        copy(a, x);
        copy(b, y);
    }

    graph Store(data: &[u32], to: &mut Buffer<u32>) {
        require data.len() == to.len();
        copy(data, to);
    }

    graph StoreAfter(data: &[u32], to: &mut Buffer<u32>, go: &Event) {
        stage held = copy(data, to) after go;
    }
}

fn words(len: usize, salt: u32) -> Vec<u32> {
    (0..len as u32).map(|place| place.wrapping_mul(2_654_435_761) ^ salt).collect()
}

/// The mock has memory of its own and no threads, so the pieces are the same every time.
struct Mocked(Simulation, Context);

impl Mocked {
    fn new() -> Self {
        const NO_KERNELS: &[MockKernel] = &[];
        let simulation = Simulation::new(NO_KERNELS);
        let ctx = simulation.context().clone();
        Self(simulation, ctx)
    }

    fn finish<O>(&mut self, run: Run<O>) -> gpu_graph::Result<O> {
        let mut random = fastrand::Rng::with_seed(1);
        self.0.settle(&mut |count| random.usize(..count));
        run.wait()
    }

    fn holds(&mut self, buffer: &Buffer<u32>, data: &[u32]) -> Result<bool> {
        Ok(self.finish(buffer.read()?)? == *data)
    }
}

#[test]
fn each_byte_of_two_slices_is_uploaded_once() -> Result {
    let mut mock = Mocked::new();
    let graph = Both::new(&mock.1)?;
    for (salt, (a, b)) in (0..).zip(AWKWARD.into_iter().zip(AWKWARD.into_iter().cycle().skip(4))) {
        let (a, b, before) = (words(a, salt), words(b, !salt), mock.1.stats());
        let out = mock.finish(graph.launch(&a, &b)?)?;
        assert!(out.x == a && out.y == b, "{} and {} words", a.len(), b.len());
        let after = mock.1.stats();
        assert_eq!(after.bytes_uploaded - before.bytes_uploaded, 4 * (a.len() + b.len()) as u64);
        assert_eq!(after.runs - before.runs, 1);
    }
    Ok(())
}

#[test]
fn a_slice_goes_in_pieces_unless_it_is_profiled() -> Result {
    let mut mock = Mocked::new();
    let (graph, data, mut to) = (Store::new(&mock.1)?, words(LARGE, 1), mock.1.zeros(LARGE)?);
    let before = mock.1.stats().commands;
    graph.launch(&data, &mut to)?;
    assert_eq!(mock.1.stats().commands - before, 5 + 1, "8 MiB and the rest, and the copy");
    assert!(mock.holds(&to, &data)?);

    let (data, before) = (words(LARGE, 2), mock.1.stats().commands);
    let out = mock.finish(graph.profiled().launch(&data, &mut to)?)?;
    assert_eq!(mock.1.stats().commands - before, 1 + 1);
    assert_eq!(out.profile().stages()[0].bytes, 4 * LARGE as u64);
    assert!(mock.holds(&to, &data)?);
    Ok(())
}

#[test]
fn a_wrong_argument_uploads_nothing() -> Result {
    let mock = Mocked::new();
    let (graph, mut to) = (Store::new(&mock.1)?, mock.1.zeros(1)?);
    let before = mock.1.stats();
    fails(graph.launch(&words(LARGE, 0), &mut to), ErrorKind::InvalidArgument, &["require"]);
    assert_eq!(mock.1.stats(), before);
    Ok(())
}

#[test]
fn a_run_that_must_wait_has_what_the_slice_held_at_its_launch() -> Result {
    let mut mock = Mocked::new();
    let (ctx, mut data) = (mock.1.clone(), words(LARGE, 3));
    let (stream, (trigger, go)) = (ctx.stream()?, ctx.user_event()?);
    let [mut gated, mut queued, mut cancelled] = [(); 3].map(|()| ctx.zeros(LARGE).unwrap());
    StoreAfter::new(&ctx)?.launch(&data, &mut gated, &go)?;
    stream.wait(&go)?;
    Store::new(&ctx)?.on(&stream).launch(&data, &mut queued)?;
    let run = StoreAfter::new(&ctx)?.launch(&data, &mut cancelled, &go)?;
    data.fill(0);
    run.cancel();
    trigger.complete();
    fails(mock.finish(run), ErrorKind::Cancelled, &["`StoreAfter`"]);
    assert!(mock.holds(&gated, &words(LARGE, 3))? && mock.holds(&queued, &words(LARGE, 3))?);
    Ok(())
}

#[test]
fn a_replay_has_the_whole_slice_of_its_capture() -> Result {
    let mut mock = Mocked::new();
    let (ctx, mut data) = (mock.1.clone(), words(LARGE, 4));
    let (stream, mut a, mut b) = (ctx.stream()?, ctx.zeros(LARGE)?, ctx.zeros(LARGE)?);
    stream.begin_capture()?;
    Store::new(&ctx)?.on(&stream).launch(&data, &mut a)?;
    stream.upload(&mut b, &data)?;
    let captured = stream.end_capture()?;
    data.fill(0);
    assert_eq!(ctx.stats().bytes_uploaded, 0);
    mock.finish(captured.launch()?)?;
    assert!(mock.holds(&a, &words(LARGE, 4))? && mock.holds(&b, &words(LARGE, 4))?);
    Ok(())
}

#[test]
fn a_write_in_pieces_cures_a_poisoned_buffer() -> Result {
    let mut mock = Mocked::new();
    let (data, mut to, (trigger, go)) =
        (words(LARGE, 5), mock.1.zeros(LARGE)?, mock.1.user_event()?);
    StoreAfter::new(&mock.1)?.launch(&data, &mut to, &go)?;
    trigger.fail("no");
    fails(mock.finish(to.read()?), ErrorKind::Poisoned, &[]);
    to.write(&data)?;
    assert!(mock.holds(&to, &data)?);
    Ok(())
}

#[test]
fn threads_upload_awkward_sizes_to_a_real_device_at_once() -> Result {
    let watched = open();
    let (ctx, graph): (&Context, _) = (&watched, &Store::new(&watched)?);
    let check = move |salt: u32| -> Result {
        for len in AWKWARD {
            let (first, second) = (words(len, salt), words(len, !salt));
            let mut buffer = ctx.upload(&first)?;
            let before = buffer.read()?;
            buffer.write(&second)?;
            assert!(before.wait()? == first && buffer.to_vec()? == second, "{len} words");
            graph.launch(&first, &mut buffer)?;
            assert!(buffer.to_vec()? == first, "{len} words");
        }
        Ok(())
    };
    std::thread::scope(|scope| {
        let threads = [1, 2, 3].map(|salt| scope.spawn(move || check(salt)));
        threads.into_iter().try_for_each(|thread| thread.join().unwrap())
    })
}

#[test]
fn a_large_image_goes_whole() -> Result {
    let (ctx, size) = (open(), [1201, 1003]);
    let pixels: Vec<_> = (0..size[0] * size[1]).map(|place| place as f32).collect();
    let (mut image, before) = (ctx.image(size)?, ctx.stats().commands);
    image.write(&pixels)?;
    assert_eq!(ctx.stats().commands - before, 1);
    assert!(image.to_vec()? == pixels);
    Ok(())
}
