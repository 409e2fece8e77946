//! Launches that the driver refused after they had been recorded, and so counted as sent.

use super::driver::Failure;

/// The first of each stream, by the stream's address.
#[derive(Debug, Default)]
pub struct LateFailures(Vec<(usize, Failure)>);

impl LateFailures {
    pub fn note(&mut self, stream: usize, failure: Failure) {
        if self.0.iter().all(|&(known, _)| known != stream) {
            self.0.push((stream, failure));
        }
    }

    /// For a wait for one stream. The optimizer makes such waits and carries on if they fail, so it
    /// must not take a run's failure away.
    pub fn take_of(&mut self, stream: usize) -> Option<Failure> {
        let place = self.0.iter().position(|&(known, _)| known == stream)?;
        Some(self.0.remove(place).1)
    }

    /// For an event, which may stand for the other streams that its own has waited for.
    #[inline]
    pub fn take_any(&mut self) -> Option<Failure> {
        self.take_of(self.0.first()?.0)
    }
}

#[cfg(test)]
mod tests {
    use cudarc::driver::sys::CUresult;

    use super::*;

    #[test]
    fn a_wait_for_one_stream_leaves_the_failure_of_another() {
        let mut failures = LateFailures::default();
        for (stream, call) in [(1, "first"), (1, "second"), (2, "other")] {
            failures.note(stream, Failure { call, code: CUresult::CUDA_ERROR_OUT_OF_MEMORY });
        }
        let taken =
            [failures.take_of(3), failures.take_of(2), failures.take_any(), failures.take_any()];
        assert_eq!(taken.map(|it| Some(it?.call)), [None, Some("other"), Some("first"), None]);
    }
}
