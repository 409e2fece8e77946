//! Finding devices, and working with several.

use std::thread;

use gpu_graph::ErrorKind::{InvalidArgument, UnknownDevice};
use gpu_graph::{Context, Error};

use crate::support::{Add, GatedSet, Result, Set, fails, is_alone, open, slow};

#[test]
fn devices_are_listed_and_opened_by_id() -> Result {
    let (devices, ctx) = (Context::devices()?, Context::new(0)?);
    assert!(
        devices[0].name == ctx.info().name
            && !ctx.info().name.is_empty()
            && ctx.info().total_memory > 0
    );
    ctx.synchronize().and(ctx.synchronize())?;
    fails(Context::new(devices.len()), UnknownDevice, &[&format!("0: {}", devices[0].name)]);
    // Scripts assert from this line which driver they got.
    println!("device: {}, driver {}", open().info(), open().info().driver_version);
    Ok(())
}

#[test]
fn the_environment_names_a_device() -> Result {
    let last = Context::devices()?.pop().unwrap();
    for wanted in [last.id.to_string(), last.name[1..].to_uppercase()] {
        if is_alone(&[("GPU_GRAPH_DEVICE", &wanted), ("GPU_GRAPH_API", "opencl")]) {
            assert_eq!(Context::open()?.info().name, last.name);
        }
    }
    Ok(())
}

#[test]
fn an_unknown_name_lists_the_devices() {
    if is_alone(&[("GPU_GRAPH_DEVICE", "abacus")]) {
        fails(Context::open(), UnknownDevice, &["GPU_GRAPH_DEVICE=abacus", "0: "]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_driver_says_what_to_install() {
    let none = [
        ("OCL_ICD_VENDORS", "/nonexistent"),
        ("OCL_ICD_FILENAMES", "/nonexistent"),
        ("OPENCL_DYLIB_PATH", ""),
    ];
    if is_alone(&none) {
        fails(Context::open(), gpu_graph::ErrorKind::NoDriver, &["install", "pocl"]);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn a_missing_loader_says_what_to_install() -> Result {
    // The linker gives up at the first file of that name.
    let folder = tempfile::tempdir()?;
    std::fs::write(folder.path().join("libOpenCL.so.1"), "")?;
    if is_alone(&[("LD_LIBRARY_PATH", folder.path().to_str().unwrap()), ("OPENCL_DYLIB_PATH", "")])
    {
        fails(Context::open(), gpu_graph::ErrorKind::NoLoader, &["install", "ocl-icd"]);
    }
    Ok(())
}

#[test]
fn eight_threads_find_the_device_at_once() {
    if is_alone(&[]) {
        let threads = [(); 8].map(|()| thread::spawn(|| Context::open()?.upload(&[1])?.to_vec()));
        threads.into_iter().for_each(|thread| assert_eq!(thread.join().unwrap().unwrap(), [1]));
    }
}

#[test]
fn what_belongs_to_another_context_is_refused() -> Result {
    let (ours, theirs) = (open(), open());
    let (graph, (_trigger, go), mut x) =
        (GatedSet::new(&ours)?, ours.user_event()?, ours.zeros(1)?);
    let ((_other, foreign), stream, mut y) =
        (theirs.user_event()?, theirs.stream()?, theirs.zeros(1)?);
    let refused = |error: Option<Error>, what| {
        fails(error.map_or(Ok(()), Err), InvalidArgument, &[what, "another context"])
    };
    refused(graph.launch(&mut y, 1, &go).err(), "`x`");
    refused(graph.launch(&mut x, 1, &foreign).err(), "event");
    refused(graph.on(&stream).launch(&mut x, 1, &go).err(), "stream");
    refused(stream.fill(&mut x, 1).err(), "buffer");
    refused(stream.copy(&x, &mut y).err(), "buffer");
    refused(stream.wait(&go).err(), "event");
    Ok(())
}

#[test]
fn a_buffer_is_copied_between_contexts_in_launch_order() -> Result {
    let (first, second) = (open(), open());
    let (mut x, mut y, add) = (first.zeros(1)?, second.zeros(1)?, Add::new(&second)?);
    Set::new(&first)?.launch(&mut x, 4, slow(&first))?;
    y.copy_from(&x)?;
    Add::new(&first)?.launch(&mut x, 100)?;
    add.launch(&mut y, 1)?;
    assert_eq!([x.to_vec()?, y.to_vec()?], [[104], [5]]);
    let (trigger, go) = first.user_event()?;
    GatedSet::new(&first)?.launch(&mut x, 0, &go)?;
    y.copy_from(&x)?;
    trigger.fail("lost");
    fails(y.to_vec(), gpu_graph::ErrorKind::Poisoned, &["lost"]);
    Ok(())
}
