//! What the jobs of a context share.

use std::sync::Arc;

use super::admission::Admission;
use super::claims::Buffers;
use super::effects::Effects;
use super::lanes::Lanes;
use super::pool::Pool;
use super::ready::Ready;
use super::staging::Staging;
use crate::device::Device;

pub struct Resources {
    pub lanes: Lanes,
    pub buffers: Buffers,
    pub pool: Pool,
    pub admission: Admission,
    pub staging: Staging,
    pub ready: Ready,
    pub effects: Box<Effects>,
}

impl Resources {
    pub fn new(device: &Arc<dyn Device>) -> Self {
        let (lanes, pool) = (Lanes::new(device.clone()), Pool::new(device.info()));
        let (buffers, staging, ready, effects) = Default::default();
        let admission = Admission::new(device.info().total_memory);
        Self { lanes, buffers, pool, admission, staging, ready, effects }
    }
}
