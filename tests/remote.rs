//! A caller gets control back when a PoCL-Remote server dies. `scripts/check-cluster` runs this with
//! a server of its own, whose process id is the argument.

use std::process::{self, Command};
use std::time::{Duration, Instant};

use gpu_graph::{Context, gpu_graph};

gpu_graph! {
    graph Endless() -> (x: [u32; 1]) {
        unsafe kernels "kernels/tests.cl";
        fill(x, 0);
        for _ in 0..u64::MAX {
            add[1](x, 1);
        }
    }
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let server = std::env::args().nth(1).ok_or("name the server's process")?;
    let ctx = Context::open()?;
    let mut run = Endless::new(&ctx)?.launch()?;
    assert!(run.wait_timeout(Duration::from_secs(1))?.is_none());
    assert!(Command::new("sh").args(["-c", "kill -9 \"$0\"", &server]).status()?.success());
    std::thread::sleep(Duration::from_millis(200));

    let start = Instant::now();
    run.cancel();
    let outcome = run.wait_timeout(Duration::from_secs(2));
    assert!(!matches!(outcome, Ok(Some(_))));
    drop((run, ctx));
    println!("control came back after {:.1?}, with {outcome:?}", start.elapsed());
    process::exit(0)
}
