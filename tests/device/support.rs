//! What the tests share.

use std::fmt::Debug;
use std::ops::Deref;
use std::process::{self, Command};
use std::sync::OnceLock;
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::{Duration, Instant};
use std::{env, thread};

use gpu_graph::{Buffer, Context, Error, ErrorKind, Event, gpu_graph};

pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

/// Long enough for anything that was going to happen to have happened.
pub const A_WHILE: Duration = Duration::from_millis(60);

gpu_graph! {
    pub graph Set(x: &mut Buffer<u32>, value: u32, delay: u32) {
        unsafe kernels "kernels/tests.cl";
        set[x.len()](x, value, delay);
    }

    pub graph Add(x: &mut Buffer<u32>, amount: u32) {
        unsafe kernels "kernels/tests.cl";
        add[x.len()](x, amount);
    }

    pub graph Move(from: &Buffer<u32>, to: &mut Buffer<u32>, delay: u32) {
        unsafe kernels "kernels/tests.cl";
        require from.len() == to.len();
        pass[to.len()](from, to, delay);
    }

    pub graph GatedSet(x: &mut Buffer<u32>, value: u32, go: &Event) {
        unsafe kernels "kernels/tests.cl";
        stage held = set[x.len()](x, value, 0) after go;
    }
}

/// A context that ends the process if its test hangs.
pub struct Watched {
    context: Context,
    _alarm: Sender<()>,
}

impl Deref for Watched {
    type Target = Context;

    fn deref(&self) -> &Context {
        &self.context
    }
}

pub fn open() -> Watched {
    let (alarm, silence) = mpsc::channel();
    let test = thread::current().name().unwrap_or("a test").to_owned();
    let limit = Duration::from_secs(if is_long() { 3600 } else { 240 });
    thread::spawn(move || {
        if silence.recv_timeout(limit) == Err(RecvTimeoutError::Timeout) {
            _ = std::io::Write::write_all(
                &mut std::io::stderr(),
                format!("{test} hangs\n").as_bytes(),
            );
            process::abort();
        }
    });
    Watched { context: Context::open().expect("the tests need an OpenCL device"), _alarm: alarm }
}

/// `GPU_GRAPH_TEST_LONG=1` asks for the full counts.
pub fn is_long() -> bool {
    env::var_os("GPU_GRAPH_TEST_LONG").is_some()
}

/// The `delay` with which one work-item takes about 30 ms, whatever the device.
pub fn slow(ctx: &Context) -> u32 {
    static DELAY: OnceLock<u32> = OnceLock::new();
    *DELAY.get_or_init(|| {
        let (graph, mut x) = (Set::new(ctx).unwrap().profiled(), ctx.zeros(1).unwrap());
        graph.run(&mut x, 0, 0).unwrap();
        let mut is_slow = |delay: &u32| {
            let start = Instant::now();
            let out = graph.run(&mut x, 0, *delay).unwrap();
            out.profile().stages()[0].duration.unwrap_or(start.elapsed())
                > Duration::from_millis(20)
        };
        (8..31)
            .map(|power| 1 << power)
            .find(|delay| is_slow(delay) && is_slow(delay))
            .unwrap_or(1 << 30)
    })
}

/// Returns the error, after checking its kind and that its message has each of the phrases.
#[track_caller]
pub fn fails<T: Debug>(result: gpu_graph::Result<T>, kind: ErrorKind, phrases: &[&str]) -> Error {
    let error = result.expect_err("this should fail");
    assert_eq!(error.kind(), kind, "{error}");
    phrases.iter().for_each(|phrase| {
        assert!(format!("{error:#}").contains(phrase), "no {phrase:?} in: {error:#}")
    });
    error
}

/// Runs the current test again in a process of its own, and returns whether this is that process.
#[track_caller]
pub fn is_alone(variables: &[(&str, &str)]) -> bool {
    const MARKER: &str = "GPU_GRAPH_TEST_ALONE";
    if env::var_os(MARKER).is_some() {
        return true;
    }
    let test = thread::current().name().expect("tests run on named threads").to_owned();
    let mut command = Command::new(env::current_exe().unwrap());
    command.args(["--exact", &test, "--include-ignored", "--nocapture"]).env(MARKER, "1");
    for (name, value) in variables {
        _ = if value.is_empty() { command.env_remove(name) } else { command.env(name, value) };
    }
    let output = command.output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(
        output.status.success() && text.contains("running 1 test"),
        "{}:\n{text}",
        output.status
    );
    print!("{text}");
    false
}

/// A number from `/proc/self/status`, such as `Threads` or `VmRSS` (in KiB).
pub fn process_figure(name: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(name)).unwrap();
    line.split_whitespace().nth(1).unwrap().parse().unwrap()
}

#[track_caller]
pub fn eventually(mut condition: impl FnMut() -> bool) {
    let start = Instant::now();
    while !condition() {
        assert!(start.elapsed() < Duration::from_secs(60), "it never happened");
        thread::sleep(Duration::from_millis(2));
    }
}
