//! What the library tells `tracing`, and that it holds no lock while it runs the user's code.

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};
use std::sync::{Arc, Mutex, mpsc};
use std::thread;
use std::time::Duration;

use gpu_graph::{Buffer, Context, HostBuffer, Priority, Run, Stream, gpu_graph};
use tracing::field::Field;
use tracing::span;

use crate::support::{A_WHILE, Add, GatedSet, Result, Set, eventually, is_alone, open, slow};

/// Hands the fields of every event to a function.
struct Listener<F>(F);

impl<F: Fn(String) + 'static> tracing::Subscriber for Listener<F> {
    fn event(&self, event: &tracing::Event) {
        let mut line = format!("{} ", event.metadata().level());
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            line += &format!("{field}={value:?} ")
        });
        self.0(line);
    }

    fn enabled(&self, _: &tracing::Metadata) -> bool {
        true
    }

    fn new_span(&self, _: &span::Attributes) -> span::Id {
        span::Id::from_u64(1)
    }

    fn record(&self, _: &span::Id, _: &span::Record) {}
    fn record_follows_from(&self, _: &span::Id, _: &span::Id) {}
    fn enter(&self, _: &span::Id) {}
    fn exit(&self, _: &span::Id) {}
}

/// Returns what takes the lines so far.
fn log() -> Result<impl Fn() -> String> {
    let lines = Arc::new(Mutex::new(String::new()));
    let theirs = lines.clone();
    tracing::subscriber::set_global_default(Listener(move |line: String| {
        *theirs.lock().unwrap() += &(line + "\n")
    }))?;
    Ok(move || std::mem::take(&mut *lines.lock().unwrap()))
}

#[test]
fn streams_and_runs_are_traced() -> Result {
    if is_alone(&[]) {
        let (take_lines, ctx) = (log()?, open());
        Add::new(&ctx)?.on(&ctx.stream_with("video", Priority::Low)?).run(&mut ctx.zeros(1)?, 1)?;
        let text = take_lines();
        for phrase in [
            "taken from the pool stream=\"video\" priority=Low",
            "run ended graph=\"Add\"",
            "returned",
        ] {
            assert!(text.contains(phrase), "no {phrase:?} in {text}");
        }
    }
    Ok(())
}

#[test]
fn using_what_an_open_capture_writes_happens_at_once_with_a_warning() -> Result {
    if is_alone(&[]) {
        let (take_lines, ctx) = (log()?, open());
        let warnings =
            || take_lines().matches("WARN message=a buffer that an open capture").count();
        let (stream, mut x, mut other) = (ctx.stream()?, ctx.zeros(1)?, ctx.zeros(1)?);
        stream.begin_capture()?;
        Add::new(&ctx)?.on(&stream).launch(&mut x, 1)?;
        other.fill(3)?;
        assert_eq!(warnings(), 0);
        x.fill(10)?;
        assert_eq!((x.to_vec()?, warnings()), (vec![10], 2));
        let graph = stream.end_capture()?;
        graph.run().and(graph.run())?;
        assert_eq!((x.to_vec()?, warnings()), (vec![12], 0));
    }
    Ok(())
}

/// Takes the locks of its context and its stream whenever it is cloned, dropped or told to.
struct Meddler(Context, Arc<Stream>);

static MEDDLINGS: AtomicUsize = AtomicUsize::new(0);

impl Meddler {
    fn meddle(&self) {
        thread_local!(static IS_BUSY: Cell<bool> = const { Cell::new(false) });
        // Meddling is traced too.
        if !IS_BUSY.replace(true) {
            _ = (
                self.0.stats(),
                self.0.host_buffer::<u8>(1),
                self.0.stream(),
                self.1.is_capturing(),
            );
            MEDDLINGS.fetch_add(1, SeqCst);
            IS_BUSY.set(false);
        }
    }
}

impl Clone for Meddler {
    fn clone(&self) -> Self {
        self.meddle();
        Self(self.0.clone(), self.1.clone())
    }
}

impl Drop for Meddler {
    fn drop(&mut self) {
        self.meddle();
    }
}

#[test]
fn subscribers_clones_and_destructors_may_call_the_library() -> Result {
    gpu_graph! {
        graph Visit(meddler: Meddler, x: &mut Buffer<u32>, fails_at: u32) {
            for pass in 0..40 {
                host(&mut x) {
                    meddler.meddle();
                    if pass == fails_at { Err("as asked")? }
                    x[0] += 1;
                };
            }
        }
    }
    if is_alone(&[]) {
        let ctx = open();
        let meddler = Meddler(ctx.clone(), Arc::new(ctx.stream()?));
        let (listener, stream, mut x) = (meddler.clone(), &meddler.1, ctx.zeros(1)?);
        tracing::subscriber::set_global_default(Listener(move |_| listener.meddle()))?;
        let graph = Visit::new(&ctx)?.on(stream);

        stream.begin_capture()?;
        graph.launch(meddler.clone(), &mut x, 99)?;
        let once = stream.end_capture()?.on(stream);
        stream.begin_capture()?;
        once.launch().and(once.launch())?;
        stream.end_capture()?.run()?;
        graph.run(meddler.clone(), &mut x, 99)?;
        assert_eq!(x.to_vec()?, [120]);

        assert!(graph.run(meddler.clone(), &mut x, 20).is_err() && stream.synchronize().is_err());
        let (_trigger, go) = ctx.user_event()?;
        let held = GatedSet::new(&ctx)?.on(stream).launch(&mut x, 0, &go)?;
        let behind = graph.launch(meddler.clone(), &mut x, 99)?;
        behind.cancel();
        held.cancel();
        assert!(behind.wait().is_err() && held.wait().is_err());
        assert!(MEDDLINGS.load(SeqCst) > 3 * 120);
    }
    Ok(())
}

gpu_graph! {
    /// Its host stage is a task for the thread that waits.
    graph Bump(x: &mut Buffer<u32>) {
        unsafe kernels "kernels/tests.cl";
        add[1](x, 1);
        host(&mut x) { x[0] += 10 };
    }
}

/// Runs its code when it is dropped.
struct AtDrop(Box<dyn Fn() + Send>);

impl Drop for AtDrop {
    fn drop(&mut self) {
        self.0();
    }
}

#[test]
fn a_destructor_may_wait_on_a_thread_that_is_waiting_already() -> Result {
    gpu_graph! {
        graph Keep(guard: AtDrop, x: &mut Buffer<u32>) -> (kept: AtDrop) {
            unsafe kernels "kernels/tests.cl";
            add[1](x, 100);
            let kept = guard;
        }
    }
    let ctx = open();
    let (keep, bump, mut x) = (Keep::new(&ctx)?, Bump::new(&ctx)?, ctx.zeros(1)?);
    for _ in 0..10 {
        let theirs = Context::clone(&ctx);
        drop(keep.launch(AtDrop(Box::new(move || theirs.synchronize().unwrap())), &mut x)?);
        bump.run(&mut x)?;
    }
    assert_eq!(x.to_vec()?, [1110]);
    Ok(())
}

#[test]
fn a_destructor_may_block_the_librarys_own_thread_until_a_run_ends() -> Result {
    gpu_graph! {
        graph Keep(guard: AtDrop, x: &mut Buffer<u32>, delay: u32) -> (kept: AtDrop) {
            unsafe kernels "kernels/tests.cl";
            set[1](x, 1, delay);
            let kept = guard;
        }
    }
    type WayToWait = fn(Run<HostBuffer<u32>>) -> HostBuffer<u32>;
    let ways: [WayToWait; 4] = [
        |read| read.wait().unwrap(),
        |read| pollster::block_on(read).unwrap(),
        |mut read| read.wait_timeout(Duration::MAX).unwrap().unwrap(),
        |read| thread::spawn(|| pollster::block_on(read).unwrap()).join().unwrap(),
    ];
    let ctx = open();
    let (keep, set, delay) = (Keep::new(&ctx)?, Set::new(&ctx)?, slow(&ctx));
    let (done, news) = mpsc::channel();
    for way in ways {
        let (theirs, set, done) = (Context::clone(&ctx), set.clone(), done.clone());
        let at_drop = move || {
            let mut y = theirs.zeros(1).unwrap();
            // They outlast the time for which a thread that waits polls the device itself.
            (0..4).for_each(|value| drop(set.launch(&mut y, value, delay).unwrap()));
            done.send(way(y.read().unwrap())).unwrap();
        };
        // Nobody waits for it, so the library's thread finds its end and drops its result.
        drop(keep.launch(AtDrop(Box::new(at_drop)), &mut ctx.zeros(1)?, delay)?);
        assert_eq!(news.recv()?, [3]);
    }
    Ok(())
}

#[test]
fn a_destructor_that_parks_the_librarys_thread_takes_no_wake_up_from_it() -> Result {
    gpu_graph! {
        graph Keep(guard: AtDrop, x: &mut Buffer<u32>) -> (kept: AtDrop) {
            fill(x, 1);
            let kept = guard;
        }
    }
    let ctx = open();
    let (keep, set, delay) = (Keep::new(&ctx)?, Set::new(&ctx)?, slow(&ctx));
    let (done, news) = mpsc::channel();
    for value in 0..10 {
        // The thread has been idle for long enough to park after this run.
        thread::sleep(A_WHILE);
        let (theirs, set, done) = (Context::clone(&ctx), set.clone(), done.clone());
        let at_drop = move || {
            let mut y = theirs.zeros(1).unwrap();
            let event = set.launch(&mut y, value, delay).unwrap().event();
            // As a channel or an executor would.
            thread::park_timeout(Duration::from_millis(1));
            done.send(event).unwrap();
        };
        drop(keep.launch(AtDrop(Box::new(at_drop)), &mut ctx.zeros(1)?)?);
        let event = news.recv()?;
        // Printing it asks no driver and wakes no thread.
        eventually(|| !format!("{event:?}").contains("pending"));
    }
    Ok(())
}

#[test]
fn a_subscriber_that_panics_before_the_wait_leaves_no_run_behind() -> Result {
    if is_alone(&[]) {
        let ctx = open();
        let (bump, mut x) = (Bump::new(&ctx)?.on(&ctx.stream()?), ctx.zeros(1)?);
        let listener = Listener(|line: String| assert!(!line.contains("work put on a stream")));
        tracing::subscriber::set_global_default(listener)?;
        assert!(catch_unwind(AssertUnwindSafe(|| bump.run(&mut x))).is_err());
        assert_eq!(x.to_vec()?, [11]);
    }
    Ok(())
}

#[test]
fn a_thread_may_run_a_graph_while_it_ends() -> Result {
    thread_local!(static AT_EXIT: Cell<Option<AtDrop>> = const { Cell::new(None) });
    let ctx = open();
    let (bump, x) = (Bump::new(&ctx)?, Arc::new(Mutex::new(ctx.zeros(1)?)));
    let theirs = x.clone();
    let work = move || _ = bump.run(&mut theirs.lock().unwrap()).unwrap();
    let thread = thread::spawn(move || {
        AT_EXIT.set(Some(AtDrop(Box::new(work.clone()))));
        work();
    });
    thread.join().unwrap();
    assert_eq!(x.lock().unwrap().to_vec()?, [22]);
    Ok(())
}
