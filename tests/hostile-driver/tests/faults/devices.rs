//! Devices that are broken or unavailable, among good ones.

use gpu_graph::ErrorKind::{Driver, NoDriver, UnknownDevice};
use gpu_graph::{Context, Result};

use crate::controls::Guise::{self, Absent, Broken, Cpu, Gpu, Unavailable};
use crate::controls::Quirks;
use crate::support::{fails, this_program, with_driver, with_driver_in};

fn offering(devices: [Guise; 4]) -> Quirks {
    Quirks { devices, ..Quirks::CPU }
}

#[test]
fn a_broken_device_is_left_out_and_keeps_its_id() -> Result<()> {
    with_driver(offering([Cpu, Broken, Gpu, Absent]), |_| {
        let listed: Vec<_> = Context::devices()?.into_iter().map(|d| (d.id, d.name)).collect();
        assert_eq!(listed, [(0, "Cpu 0".into()), (2, "Gpu 2".into())]);
        assert_eq!(Context::open()?.info().name, "Gpu 2");
        assert_eq!(Context::new(2)?.upload(&[7])?.to_vec()?, [7]);
        fails(Context::new(1), Driver, &["device 1 is broken", "clGetDeviceInfo"]);
        fails(Context::new(3), UnknownDevice, &["0: Cpu 0", "2: Gpu 2"]);
        Ok(())
    })
}

#[test]
fn naming_a_broken_device_does_not_open_another() -> Result<()> {
    let quirks = offering([Cpu, Broken, Absent, Absent]);
    with_driver_in(this_program().env("GPU_GRAPH_DEVICE", "1"), quirks, |_| {
        fails(Context::open(), Driver, &["device 1 is broken"]);
        Ok(())
    })
}

#[test]
fn only_broken_devices_are_no_driver() -> Result<()> {
    with_driver(offering([Broken, Broken, Absent, Absent]), |_| {
        fails(Context::devices(), NoDriver, &["clGetDeviceInfo"]);
        fails(Context::open(), NoDriver, &["clGetDeviceInfo"]);
        Ok(())
    })
}

#[test]
fn an_unavailable_gpu_is_listed_but_comes_after_a_cpu() -> Result<()> {
    with_driver(offering([Unavailable, Cpu, Absent, Absent]), |_| {
        assert_eq!(Context::devices()?.len(), 2);
        assert_eq!(Context::open()?.info().name, "Cpu 1");
        fails(Context::new(0), Driver, &["Unavailable 0", "which is not available"]);
        Ok(())
    })
}
