//! Whatever the driver does: an error that names the stage, no panic, no hang, no leaked or
//! twice-released handle, and a next run that is right.

#[path = "../src/controls.rs"]
mod controls;

use std::sync::atomic::Ordering::SeqCst;
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::{Duration, Instant};
use std::{env, process, thread};

use controls::Controls;
use gpu_graph::types::{Addressing, Filter, Sampler};
use gpu_graph::{Buffer, Context, Event, Priority, Result, gpu_graph};

gpu_graph! {
    /// A bit of everything: transfers, two lanes, fusion, a host stage, a loop and an image.
    graph Mixed(input: &[u32; 3], kept: &mut Buffer<u32>) -> (out: [u32; 3], odd: [[u8; 3]; 3], red: [f32; 1]) {
        unsafe kernels inline "
            #define I get_global_id(0)
            kernel void twice(global const uint *x, global uint *y) { y[I] = 2 * x[I]; }
            kernel void flip(global const uint *x, global uint *y) { for (int k = 0; k < 1; k++) y[I] = x[2 - I]; }
            kernel void add(global const uint *x, global uint *y, uint k) { y[I] += k * x[I]; }
            kernel void look(read_only image2d_t image, sampler_t s, global float *red) { *red = read_imagef(image, s, (int2)(0)).x; }";
        let a: [u32; 3];
        let b: [u32; 3];
        let picture: image2d[[f32; 4]; 1, 1];
        twice[3](input, a);
        twice[3](a, out);
        flip[3](input, b);
        copy(b, kept);
        fill(odd, [1, 2, 3]);
        fill(picture, [0.5; 4]);
        look[1](picture, Sampler::pixels(Filter::Nearest, Addressing::ClampToEdge), red);
        host(&b, &mut out) { out[0] += b[0] };
        let passes = host(&b[1..2]) { b[0] };
        for k in 0..passes {
            add[3](b, out, k + 1);
        }
    }

    graph Walk(x: &mut Buffer<u32>, steps: u32) {
        unsafe kernels inline "kernel void walk(global const uint *x, global uint *y, uint step) { *y = 3 * *x + step; }";
        let y: [u32; 1];
        fill(x, 0);
        for step in 0..steps {
            walk[1](x, y, step);
            swap(x, y);
        }
    }

    graph Mark(x: &mut Buffer<u32>, go: &Event) {
        unsafe kernels inline "kernel void mark(global uint *x) { *x = 1; }";
        mark[1](x) after go;
    }
}

/// Panics if the run succeeds with a wrong answer.
fn run(graph: &Mixed, kept: &mut Buffer<u32>) -> Result<()> {
    let out = graph.run(&[1, 2, 3], kept)?;
    assert_eq!(
        (&out.out[..], &out.odd[..], out.red[0]),
        (&[16, 14, 15][..], &[[1, 2, 3]; 3][..], 0.5)
    );
    assert_eq!(kept.to_vec()?, [3, 2, 1]);
    Ok(())
}

fn walk(graph: &Walk, x: &mut Buffer<u32>, steps: u32) -> Result<()> {
    graph.run(x, steps)?;
    assert_eq!(
        x.to_vec()?,
        [(0..steps).fold(0u32, |x, step| x.wrapping_mul(3).wrapping_add(step))]
    );
    Ok(())
}

struct Driver(&'static Controls);

impl Driver {
    fn load() -> Self {
        let name = libloading::library_filename("hostile_driver");
        let path = env::current_exe().unwrap().with_file_name(name);
        // SAFETY: this program has no other thread yet. The library has no initialiser, its one
        // function has this signature, and it is never unloaded.
        unsafe {
            env::set_var("OPENCL_DYLIB_PATH", &path);
            let library = Box::leak(Box::new(libloading::Library::new(path).unwrap()));
            Self(library.get::<extern "C" fn() -> &'static Controls>(b"hostile_controls").unwrap()())
        }
    }

    /// Returns what the work gives, and whether it got as far as the call.
    fn with_failing_call<T>(&self, call: u64, work: impl FnOnce() -> T) -> (T, bool) {
        let failing = self.0.calls.load(SeqCst) + call;
        self.0.failing_call.store(failing, SeqCst);
        let outcome = work();
        self.0.failing_call.store(0, SeqCst);
        (outcome, self.0.calls.load(SeqCst) >= failing)
    }

    /// The last handles go on a background thread.
    fn assert_nothing_is_left(&self, case: u64) {
        let start = Instant::now();
        while self.0.live_handles.load(SeqCst) > 0 {
            assert!(start.elapsed() < Duration::from_secs(20), "case {case} leaks: {:?}", self.0);
            thread::sleep(Duration::from_micros(200));
        }
        assert_eq!(self.0.bad_releases.load(SeqCst), 0, "case {case}");
    }
}

fn every_call_of_a_whole_program_fails_in_turn(driver: &Driver) -> Result<String> {
    let mut errors = 0;
    for call in 1.. {
        let mut built = None;
        let (outcome, has_failed) = driver.with_failing_call(call, || {
            let ctx = Context::open()?;
            let (graph, kept) = built.insert((Mixed::new(&ctx)?, ctx.zeros(3)?));
            run(graph, kept)
        });
        if let Err(error) = &outcome {
            assert!(
                has_failed && error.to_string().contains("CL_OUT_OF_RESOURCES"),
                "call {call}: {error}"
            );
            assert!(
                built.is_none()
                    || error.stage().is_some()
                    || error.to_string().contains("`picture`"),
                "call {call}: {error}"
            );
            errors += 1;
        }
        built.into_iter().try_for_each(|(graph, mut kept)| run(&graph, &mut kept))?;
        driver.assert_nothing_is_left(call);
        if !has_failed {
            assert!(errors > call / 2);
            return Ok(format!("{call} calls, {errors} of them reported and the rest made good"));
        }
    }
    unreachable!()
}

fn every_kernel_fails_late_in_turn(driver: &Driver) -> Result<String> {
    let ctx = Context::open()?;
    let (graph, mut kept) = (Mixed::new(&ctx)?, ctx.zeros(3)?);
    let before = driver.0.kernels.load(SeqCst);
    run(&graph, &mut kept)?;
    let kernels = driver.0.kernels.load(SeqCst) - before;
    for kernel in 1..=kernels {
        kept.fill(0)?;
        driver.0.lost_kernel.store(driver.0.kernels.load(SeqCst) + kernel, SeqCst);
        let error = run(&graph, &mut kept).expect_err("a kernel was lost");
        assert!(error.stage().is_some() && error.to_string().contains("in flight"), "{error}");
        assert!(kept.to_vec().map_or(true, |kept| kept == [3, 2, 1]), "stale data");
        run(&graph, &mut kept)?;
    }
    Ok(format!("{kernels} kernels"))
}

fn every_call_of_a_long_loop_fails_in_turn(driver: &Driver) -> Result<String> {
    const STEPS: u32 = 41;
    let ctx = Context::open()?;
    let (graph, mut x) = (Walk::new(&ctx)?, ctx.zeros(1)?);
    let mut blamed = 0;
    for call in 1.. {
        walk(&graph, &mut x, STEPS)?;
        let (outcome, has_failed) = driver.with_failing_call(call, || walk(&graph, &mut x, STEPS));
        if let Err(error) = outcome {
            assert!(has_failed && error.stage().is_some(), "call {call}: {error}");
            if error.stage() == Some("walk") {
                assert!(x.to_vec().is_err(), "call {call} leaves stale data");
                blamed += 1;
            }
        }
        if !has_failed {
            assert!(blamed >= 2 * STEPS, "{blamed}");
            return Ok(format!("{call} calls"));
        }
    }
    unreachable!()
}

fn a_long_loop_sets_only_the_argument_that_changes(driver: &Driver) -> Result<String> {
    const STEPS: u32 = 5000;
    let ctx = Context::open()?;
    let (graph, mut x) = (Walk::new(&ctx)?, ctx.zeros(1)?);
    let before = driver.0.arguments.load(SeqCst);
    walk(&graph, &mut x, STEPS)?;
    let set = driver.0.arguments.load(SeqCst) - before;
    // Pass by pass, it would be three for each step.
    assert!(set < 2 * u64::from(STEPS), "{set}");
    Ok(format!("{set} arguments in {STEPS} steps"))
}

fn priorities_order_submission_and_reach_the_driver(driver: &Driver) -> Result<String> {
    let ctx = Context::open()?;
    let (graph, (trigger, go)) = (Mark::new(&ctx)?, ctx.user_event()?);
    assert!(ctx.priorities_supported());
    for priority in [Priority::Low, Priority::Normal, Priority::High] {
        graph.on(&ctx.stream_with("", priority)?).launch(&mut ctx.zeros(1)?, &go)?;
    }
    driver.0.priorities.store(0, SeqCst);
    trigger.complete();
    ctx.synchronize()?;
    assert_eq!(driver.0.priorities.load(SeqCst), 0x124);
    Ok("high, normal, low".into())
}

fn a_burst_of_launches_progresses_and_leaves_no_handles(driver: &Driver) -> Result<String> {
    let ctx = Context::open()?;
    let (graph, (trigger, go), mut x) = (Mark::new(&ctx)?, ctx.user_event()?, ctx.zeros(1)?);
    trigger.complete();
    let mut handles = Vec::new();
    for _ in 0..5 {
        (0..2000).try_for_each(|_| graph.launch(&mut x, &go).map(drop))?;
        ctx.synchronize()?;
        handles.push(driver.0.live_handles.load(SeqCst));
    }
    assert!(handles[4] <= handles[0] + 2, "{handles:?}");
    Ok(format!("{handles:?} handles"))
}

/// The cases share one driver, so they take turns in one test.
fn main() -> Result<()> {
    type Case = fn(&Driver) -> Result<String>;
    let driver = Driver::load();
    let cases: [(&str, Case); 6] = [
        ("priorities", priorities_order_submission_and_reach_the_driver),
        ("burst", a_burst_of_launches_progresses_and_leaves_no_handles),
        ("a loop's arguments", a_long_loop_sets_only_the_argument_that_changes),
        ("a loop's failing calls", every_call_of_a_long_loop_fails_in_turn),
        ("late errors", every_kernel_fails_late_in_turn),
        ("failing calls", every_call_of_a_whole_program_fails_in_turn),
    ];
    let (_alive, silence) = mpsc::channel::<()>();
    thread::spawn(move || {
        // A hang stops the count of calls, since polls of an unfinished event are not counted.
        let mut calls = None;
        while silence.recv_timeout(Duration::from_secs(20)) == Err(RecvTimeoutError::Timeout) {
            if calls.replace(driver.0.calls.load(SeqCst)) == Some(driver.0.calls.load(SeqCst)) {
                eprintln!("it hangs: {:?}", driver.0);
                process::abort();
            }
        }
    });
    for (name, case) in cases {
        println!("{name}: ok ({})", case(&driver)?);
        driver.assert_nothing_is_left(0);
    }
    Ok(())
}
