//! A kernel that a user event releases, from another thread.

use std::thread;
use std::time::Duration;

use gpu_graph::{Context, Event, Result, gpu_graph};

gpu_graph! {
    graph Gated(go: &Event) -> (early: [u32; 1], late: [u32; 1]) {
        unsafe kernels "kernels/churn.cl";

        stage free = churn_from[1](1, early, 0);
        stage held = churn_from[1](2, late, 0) after go;
    }
}

fn main() -> Result<()> {
    let ctx = Context::open()?;
    let (trigger, go) = ctx.user_event()?;
    let run = Gated::new(&ctx)?.profiled().launch(&go)?;
    thread::spawn(move || {
        thread::sleep(Duration::from_millis(200));
        trigger.complete();
    });
    let out = run.wait()?;
    assert_eq!((out.early[0], out.late[0]), (1, 2));
    println!("{}", out.profile());
    Ok(())
}
