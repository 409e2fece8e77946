//! OpenCL events. They are only ever polled: drivers disagree on when callbacks fire, and their
//! blocking waits spin.

use std::ptr;

use opencl3::event as cl;

use super::{Context, Failure, Raw, query};

handle!(Event, clReleaseEvent);

#[derive(Clone, Copy, Debug)]
pub enum Status {
    Pending,
    Complete,
    Failed(Failure),
}

impl Event {
    pub(super) fn own(raw: Raw) -> Self {
        Self(raw)
    }

    /// # Safety
    /// `raw` is a valid `cl_event`.
    pub unsafe fn retain(raw: Raw) -> Result<Self, Failure> {
        call!(clRetainEvent(raw)).map(|()| Self(raw))
    }

    pub fn user(context: &Context) -> Result<Self, Failure> {
        create!(clCreateUserEvent(context.raw())).map(Self)
    }

    pub fn raw(&self) -> Raw {
        self.0
    }

    /// A new reference, which the caller must release.
    pub fn share(&self) -> Result<Raw, Failure> {
        call!(clRetainEvent(self.0)).map(|()| self.0)
    }

    /// Ends a user event.
    pub fn end(&self, succeeded: bool) -> Result<(), Failure> {
        let failed = opencl3::error_codes::CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
        call!(clSetUserEventStatus(self.0, if succeeded { cl::CL_COMPLETE } else { failed }))
    }

    pub fn status(&self) -> Result<Status, Failure> {
        Ok(match query(info!(clGetEventInfo(self.0, cl::CL_EVENT_COMMAND_EXECUTION_STATUS)))? {
            cl::CL_COMPLETE => Status::Complete,
            code @ ..0 => Status::Failed(Failure { call: "a command", code }),
            _ => Status::Pending,
        })
    }

    /// Makes sure that the command will run, if the event has one.
    pub fn flush_queue(&self) -> Result<(), Failure> {
        match query(info!(clGetEventInfo(self.0, cl::CL_EVENT_COMMAND_QUEUE)))? {
            0 => Ok(()),
            queue => call!(clFlush(ptr::with_exposed_provenance_mut(queue))),
        }
    }

    /// When the command was queued, submitted, started and ended, in the device's nanoseconds.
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
