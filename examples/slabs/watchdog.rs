//! Ends a process that has stalled. A driver need not report that it has lost a device.

use std::io::{self, Write};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::time::Duration;
use std::{process, thread};

/// It watches until it is dropped.
pub struct Watchdog(Sender<()>);

impl Watchdog {
    pub fn start(patience: Duration) -> Self {
        let (sender, meals) = mpsc::channel();
        thread::spawn(move || {
            loop {
                match meals.recv_timeout(patience) {
                    Ok(()) => {}
                    Err(RecvTimeoutError::Disconnected) => return,
                    Err(RecvTimeoutError::Timeout) => break,
                }
            }
            // `eprintln!` could panic, and the process would then stay.
            _ = writeln!(
                io::stderr(),
                "error: no progress for {patience:?}; a device is lost, or needs more --patience"
            );
            process::exit(1);
        });
        Self(sender)
    }

    pub fn feed(&self) {
        _ = self.0.send(());
    }
}
