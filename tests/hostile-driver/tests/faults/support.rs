//! Gives each test a process, and a driver, of its own.

use std::fmt::Debug;
use std::ops::Deref;
use std::path::Path;
use std::process::{self, Command};
use std::sync::atomic::Ordering::SeqCst;
use std::time::{Duration, Instant};
use std::{env, thread};

use gpu_graph::{ErrorKind, Result};

use crate::controls::{Controls, Quirks};

/// How long nothing may happen before that counts as never.
const PATIENCE: Duration = Duration::from_secs(60);

/// This program, with none of the user's settings for the library.
pub fn this_program() -> Command {
    without_settings(Command::new(env::current_exe().unwrap()))
}

pub fn without_settings(mut command: Command) -> Command {
    for name in [
        "OPENCL_DYLIB_PATH",
        "GPU_GRAPH_DEVICE",
        "GPU_GRAPH_FUSE",
        "GPU_GRAPH_OPTIMIZE",
        "GPU_GRAPH_TRACE",
    ] {
        command.env_remove(name);
    }
    // What an earlier run has left would change the calls of this one.
    command.env("GPU_GRAPH_CACHE", "off");
    command
}

/// Runs the current test again through `command`, and returns whether this is that second run.
#[track_caller]
pub fn is_rerun_by(command: &mut Command) -> bool {
    const MARKER: &str = "GPU_GRAPH_TEST_ALONE";
    if env::var_os(MARKER).is_some() {
        return true;
    }
    let test = thread::current().name().expect("tests run on named threads").to_owned();
    let output = command.args(["--exact", &test, "--nocapture"]).env(MARKER, "1").output();
    let output =
        output.unwrap_or_else(|e| panic!("could not run {:?}: {e}", command.get_program()));
    let text = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && text.contains("1 passed"), "{}:\n{text}", output.status);
    print!("{text}");
    false
}

/// Runs a test on a driver with these quirks, and then checks that it has left nothing behind.
#[track_caller]
pub fn with_driver(quirks: Quirks, test: impl FnOnce(Driver) -> Result<()>) -> Result<()> {
    with_driver_in(&mut this_program(), quirks, test)
}

/// The same, for a test that sets variables.
#[track_caller]
pub fn with_driver_in(
    program: &mut Command,
    quirks: Quirks,
    test: impl FnOnce(Driver) -> Result<()>,
) -> Result<()> {
    let name = libloading::library_filename("hostile_driver");
    let path = env::current_exe().unwrap().with_file_name(name);
    if is_rerun_by(program.env("OPENCL_DYLIB_PATH", &path)) {
        let driver = Driver::load(&path, quirks);
        thread::spawn(move || driver.abort_at_a_hang());
        test(driver)?;
        driver.assert_nothing_is_left("the test");
    }
    Ok(())
}

#[derive(Clone, Copy)]
pub struct Driver(&'static Controls);

impl Deref for Driver {
    type Target = Controls;

    fn deref(&self) -> &Controls {
        self.0
    }
}

impl Driver {
    fn load(path: &Path, quirks: Quirks) -> Self {
        type Start = extern "C" fn(Quirks) -> &'static Controls;
        // SAFETY: the library has no initialiser, the function has this signature, and it is never
        // unloaded.
        unsafe {
            let library = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
            Self(library.get::<Start>(b"hostile_start").unwrap()(quirks))
        }
    }

    /// A hang stops the count of calls, since polls of an unfinished event are not counted.
    fn abort_at_a_hang(self) {
        loop {
            let calls = self.calls.load(SeqCst);
            thread::sleep(PATIENCE);
            if self.calls.load(SeqCst) == calls {
                eprintln!("it hangs: {:?}", self.0);
                process::abort();
            }
        }
    }

    /// Returns what the work gives, and whether it got as far as the call.
    pub fn with_failing_call<T>(self, call: u64, work: impl FnOnce() -> T) -> (T, bool) {
        let failing = self.calls.load(SeqCst) + call;
        self.failing_call.store(failing, SeqCst);
        let outcome = work();
        self.failing_call.store(0, SeqCst);
        (outcome, self.calls.load(SeqCst) >= failing)
    }

    /// The next kernel is the first.
    pub fn lose_kernel(self, kernel: u64) {
        self.lost_kernel.store(self.kernels.load(SeqCst) + kernel, SeqCst);
    }

    /// The last handles go on a background thread.
    pub fn assert_nothing_is_left(self, after: &str) {
        let start = Instant::now();
        while self.live_handles.load(SeqCst) > 0 {
            assert!(start.elapsed() < PATIENCE / 2, "{after} leaks: {:?}", self.0);
            thread::sleep(Duration::from_micros(200));
        }
        assert_eq!(self.bad_releases.load(SeqCst), 0, "after {after}");
    }
}

/// Checks the error's kind, and that its message has each of the phrases.
#[track_caller]
pub fn fails<T: Debug>(result: Result<T>, kind: ErrorKind, phrases: &[&str]) {
    let error = result.expect_err("this should fail");
    assert_eq!(error.kind(), kind, "{error}");
    for phrase in phrases {
        assert!(format!("{error:#}").contains(phrase), "no {phrase:?} in: {error:#}");
    }
}
