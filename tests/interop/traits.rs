//! What Rust's own traits make of events, errors and host memory.

use std::error::Error as _;
use std::num::ParseIntError;
use std::thread;
use std::time::Duration;

use gpu_graph::{Buffer, ErrorKind, HostBuffer, Pod, Zeroable, gpu_graph};

use crate::programs::build;
use crate::support::{A_WHILE, Result, fails, open};

gpu_graph! {
    graph Parse(text: &'static str, x: &mut Buffer<u32>) {
        stage parse = host(&mut x) { x[0] = text.parse()?; };
    }
}

#[test]
fn handles_can_be_shared_between_threads_and_a_call_can_be_sent() {
    use gpu_graph::*;
    fn shared<T: Send + Sync + Unpin + std::fmt::Debug>() {}
    shared::<(Api, ContextBuilder, EventFuture, KernelLimits, DeclaredGraph<Parse<Profile>>)>();
    shared::<(Program, Kernel, BufferSlice<u8>, BufferSliceMut<u8>, Image2dArray<u8>)>();
    fn sent<T: Send>() {}
    sent::<Call>();
}

#[test]
fn an_event_is_awaited_and_leaves_the_result_to_its_run() -> Result {
    let ctx = open();
    let (trigger, event) = ctx.user_event()?;
    thread::spawn(move || {
        thread::sleep(A_WHILE);
        trigger.fail("closed");
    });
    fails(pollster::block_on(async { (&event).await }), ErrorKind::Event, &["closed"]);

    let read = ctx.upload(&[7])?.read()?;
    pollster::block_on(async { read.event().await })?;
    assert_eq!(read.wait()?, [7]);
    Ok(())
}

#[test]
fn a_wait_for_an_event_can_time_out() -> Result {
    let ctx = open();
    let (trigger, event) = ctx.user_event()?;
    assert!(!event.wait_timeout(Duration::ZERO)? && !event.wait_timeout(A_WHILE)?);
    thread::spawn(|| trigger.complete());
    assert!(event.wait_timeout(Duration::MAX)?);
    fails(
        ctx.user_event().map(|pair| pair.1)?.wait_timeout(A_WHILE),
        ErrorKind::Event,
        &["dropped"],
    );
    Ok(())
}

#[test]
fn a_report_of_the_chain_has_each_cause_once() -> Result {
    let ctx = open();
    let mut x = ctx.zeros(1)?;
    let failure = Parse::new(&ctx)?.run("x", &mut x).unwrap_err();
    assert!(failure.source().is_some_and(|source| source.is::<ParseIntError>()));
    assert_eq!(failure.to_string(), "graph `Parse`, stage `parse`: Rust code reported an error");
    assert_eq!(format!("{failure:#}"), format!("{failure}: invalid digit found in string"));
    assert_eq!(format!("{failure:?}"), format!("Host: {failure:#}"));
    assert_eq!(failure.driver_code(), None);

    // A buffer cannot keep the error itself, so its message has the text.
    let poison = x.to_vec().unwrap_err();
    assert!(poison.source().is_none() && poison.to_string().contains("invalid digit"), "{poison}");
    assert_eq!(format!("{poison:#}").matches("invalid digit").count(), 1);
    Ok(())
}

#[test]
fn an_error_has_the_code_of_its_driver() {
    const BUILD_PROGRAM_FAILURE: i32 = -11;
    let error = build(&open(), "kernel void k() { nowhere = 1; }", "").unwrap_err();
    assert_eq!(error.driver_code(), Some(BUILD_PROGRAM_FAILURE), "{error}");
    assert!(error.source().is_none());
}

#[test]
fn host_memory_is_cloned_and_becomes_a_vector() -> Result {
    fn first<T: Pod + Zeroable>(all: HostBuffer<T>) -> T {
        Vec::from(all).first().copied().unwrap_or(T::zeroed())
    }
    let mut original = open().upload(&[1u16, 2, 3])?.read()?.wait()?;
    let clone = original.clone();
    original[0] = 9;
    assert_eq!(clone, [1, 2, 3]);
    assert_eq!((first(original), first(open().host_buffer::<u8>(0)?.clone())), (9, 0));
    Ok(())
}
