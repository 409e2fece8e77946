//! OpenCL events. They are polled, since drivers disagree on when callbacks fire, and their
//! blocking waits spin.

use opencl3::error_codes::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
use opencl3::event as cl;

use super::api::{Failure, Raw, call, create, handle, info, query, raw};

handle!(EventHandle, clReleaseEvent);

#[derive(Clone, Copy, Debug)]
pub enum Polled {
    Pending,
    Complete,
    Failed(Failure),
}

impl EventHandle {
    /// # Safety
    /// `raw` is a valid `cl_event`.
    pub unsafe fn retain(raw: Raw) -> Result<Self, Failure> {
        call!(clRetainEvent(raw)).map(|()| Self(raw))
    }

    pub fn user(context: Raw) -> Result<Self, Failure> {
        create!(clCreateUserEvent(context)).map(Self)
    }

    pub fn share(&self) -> Result<Self, Failure> {
        // SAFETY: this handle keeps the event alive.
        unsafe { Self::retain(self.0) }
    }

    /// Ends a user event.
    pub fn end(&self, succeeded: bool) -> Result<(), Failure> {
        let failed = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        call!(clSetUserEventStatus(self.0, if succeeded { cl::CL_COMPLETE } else { failed }))
    }

    /// The answer says nothing about what the host can see; only [`wait`](Self::wait) does.
    pub fn poll(&self) -> Result<Polled, Failure> {
        Ok(match query(info!(clGetEventInfo(self.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS)))? {
            cl::CL_COMPLETE => Polled::Complete,
            code @ ..0 => Polled::Failed(Failure { call: "a command", code }),
            _ => Polled::Pending,
        })
    }

    pub fn wait(&self) -> Result<(), Failure> {
        call!(clWaitForEvents(1, &self.0))
    }

    /// Makes sure that the command will run, if the event has one.
    pub fn flush_queue(&self) -> Result<(), Failure> {
        match query(info!(clGetEventInfo(self.0, cl::CL_EVENT_COMMAND_QUEUE)))? {
            0 => Ok(()),
            queue => call!(clFlush(raw(queue))),
        }
    }

    pub fn times(&self) -> [Option<u64>; 4] {
        [
            cl::CL_PROFILING_COMMAND_QUEUED,
            cl::CL_PROFILING_COMMAND_SUBMIT,
            cl::CL_PROFILING_COMMAND_START,
            cl::CL_PROFILING_COMMAND_END,
        ]
        .map(|name| query(info!(clGetEventProfilingInfo(self.0, name))).ok().filter(|&t| t != 0))
    }
}
