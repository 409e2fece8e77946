//! Measures the way from one device to another.

use std::fmt;
use std::time::{Duration, Instant};

use gpu_graph::{Context, Result};

const SMALL: usize = 4;
const LARGE: usize = 4 << 20;
const COPIES: usize = 21;

pub struct Link {
    latency: Duration,
    bytes_per_second: f64,
}

impl Link {
    pub fn measure(from: &Context, to: &Context) -> Result<Self> {
        let (latency, large) = (time_a_copy(from, to, SMALL)?, time_a_copy(from, to, LARGE)?);
        Ok(Self { latency, bytes_per_second: LARGE as f64 / large.as_secs_f64() })
    }
}

/// The median, from the call until the data is there.
fn time_a_copy(from: &Context, to: &Context, bytes: usize) -> Result<Duration> {
    let (source, mut target) = (from.zeros::<u8>(bytes)?, to.zeros(bytes)?);
    let mut times = [Duration::ZERO; COPIES];
    for time in &mut times {
        let start = Instant::now();
        target.copy_from(&source)?;
        to.synchronize()?;
        *time = start.elapsed();
    }
    times.sort();
    Ok(times[COPIES / 2])
}

impl fmt::Display for Link {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "latency {:.1?}, {:.2} GB/s", self.latency, self.bytes_per_second / 1e9)
    }
}
