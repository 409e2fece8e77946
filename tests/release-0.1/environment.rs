//! The environment variables. Each test runs itself again, in a process that has one set.

use std::ffi::OsStr;
use std::process::Command;
use std::{env, fs, thread};

use gpu_graph::{Context, ErrorKind};

use crate::support::{Chain, Result, kind_of, open};

const IS_CHILD: &str = "GPU_GRAPH_TEST_CHILD";

fn is_child() -> bool {
    env::var_os(IS_CHILD).is_some()
}

fn run_again_with(variable: &str, value: impl AsRef<OsStr>) -> Result {
    let output = Command::new(env::current_exe()?)
        .args(["--exact", thread::current().name().ok_or("the test has no name")?])
        .env(IS_CHILD, "1")
        .env(variable, value)
        .output()?;
    let report = String::from_utf8_lossy(&output.stdout) + String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success() && report.contains("1 passed"), "{report}");
    Ok(())
}

#[test]
fn gpu_graph_device_takes_an_id_or_a_part_of_a_name() -> Result {
    if is_child() {
        let (wanted, ctx) = (env::var("GPU_GRAPH_DEVICE")?, open());
        let info = ctx.info();
        let is_named = info.name.contains(&wanted) || info.platform.contains(&wanted);
        assert!(wanted.parse().map_or(is_named, |id: usize| id == info.id));
        return Ok(());
    }
    let last = Context::devices()?.pop().ok_or("no device")?;
    [&last.id.to_string(), last.name[1..].trim(), last.platform.trim()]
        .into_iter()
        .try_for_each(|wanted| run_again_with("GPU_GRAPH_DEVICE", wanted))
}

#[test]
fn gpu_graph_device_must_match() -> Result {
    if !is_child() {
        return run_again_with("GPU_GRAPH_DEVICE", "no such device");
    }
    assert_eq!(kind_of(Context::open()), ErrorKind::UnknownDevice);
    Ok(())
}

#[test]
fn gpu_graph_fuse_switches_fusion() -> Result {
    if !is_child() {
        return ["0", "1"].into_iter().try_for_each(|on| run_again_with("GPU_GRAPH_FUSE", on));
    }
    let ctx = open();
    assert_eq!(Chain::new(&ctx)?.run(&[1])?.y, [6]);
    assert_eq!(ctx.stats().fused_stages > 0, env::var("GPU_GRAPH_FUSE")? == "1");
    Ok(())
}

#[test]
fn gpu_graph_trace_writes_every_run() -> Result {
    if is_child() {
        let graph = Chain::new(&open())?;
        assert_eq!([graph.run(&[1])?.y[0], graph.run(&[2])?.y[0]], [6, 12]);
        return Ok(());
    }
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("trace.json");
    run_again_with("GPU_GRAPH_TRACE", &path)?;
    let trace: serde_json::Value = serde_json::from_slice(&fs::read(path)?)?;
    // A Chrome trace is a list of events, or an object that holds one.
    let events = trace.get("traceEvents").unwrap_or(&trace).as_array().ok_or("no events")?;
    let slices = events.iter().filter(|event| event["name"] == "triple" && event["ph"] == "X");
    assert_eq!(slices.count(), 2);
    Ok(())
}

#[test]
#[cfg(target_os = "linux")]
fn opencl_dylib_path_names_the_loader() -> Result {
    assert_eq!(Chain::new(&open())?.run(&[1])?.y, [6]);
    let maps = fs::read_to_string("/proc/self/maps")?;
    let mut loaded = maps.lines().filter_map(|line| Some(&line[line.find('/')?..]));
    if is_child() {
        assert!(loaded.any(|path| path.ends_with("/other-loader.so")));
        return Ok(());
    }
    let usual = loaded.find(|path| path.contains("/libOpenCL.so")).map(Into::into);
    let loader = env::var_os("OPENCL_DYLIB_PATH").or(usual).ok_or("no loader")?;
    let folder = tempfile::tempdir()?;
    let copy = folder.path().join("other-loader.so");
    fs::copy(loader, &copy)?;
    run_again_with("OPENCL_DYLIB_PATH", copy)
}
