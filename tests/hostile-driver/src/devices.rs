//! Shows one real device in the guises that the test asks for, on one platform.

use std::sync::LazyLock;

use crate::{Guise, OUT_OF_RESOURCES, P, SUCCESS, quirks, real, should_fail};

const DEVICE_TYPE: u32 = 0x1000;
const DEVICE_AVAILABLE: u32 = 0x1027;
const DEVICE_NAME: u32 = 0x102B;
const DEVICE_EXTENSIONS: u32 = 0x1030;
const DEVICE_HOST_UNIFIED_MEMORY: u32 = 0x1035;
const TYPE_CPU: u64 = 1 << 1;
const TYPE_GPU: u64 = 1 << 2;

/// The first real device, after its platform.
static REAL: LazyLock<(P, P)> = LazyLock::new(|| {
    const TYPE_ALL: u64 = u32::MAX as u64;
    let mut platforms = [0; 16];
    real!(clGetPlatformIDs(platforms.len() as u32 => u32, platforms.as_mut_ptr() => *mut P, 0 => P) -> i32);
    let found = platforms.into_iter().take_while(|&platform| platform != 0).find_map(|platform| {
        let mut device = 0;
        real!(clGetDeviceIDs(platform => P, TYPE_ALL => u64, 1 => u32, &mut device => *mut P, 0 => P) -> i32);
        (device != 0).then_some((platform, device))
    });
    found.expect("the tests need an OpenCL device")
});

pub fn real_device() -> P {
    REAL.1
}

/// A device's handle is one more than its id.
pub fn guise(device: P) -> Guise {
    quirks().devices[device - 1]
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetPlatformIDs(room: u32, list: *mut P, count: *mut u32) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    // SAFETY: the caller's promise.
    unsafe { enumerate(&[REAL.0], room, list, count) }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetDeviceIDs(
    _platform: P,
    _class: u64,
    room: u32,
    list: *mut P,
    count: *mut u32,
) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    let handles = 1..=quirks().devices.len();
    let present: Vec<_> = handles.filter(|&device| guise(device) != Guise::Absent).collect();
    // SAFETY: the caller's promise.
    unsafe { enumerate(&present, room, list, count) }
}

/// gpu-graph only asks for the name.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetPlatformInfo(
    _platform: P,
    _name: u32,
    room: P,
    value: *mut u8,
    size: *mut P,
) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    // SAFETY: the caller's promise.
    unsafe { answer(b"Hostile\0", room, value, size) }
}

/// gpu-graph only asks for the devices. All guises are the one real device.
#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetContextInfo(
    _context: P,
    _name: u32,
    room: P,
    value: *mut u8,
    size: *mut P,
) -> i32 {
    if should_fail() {
        return OUT_OF_RESOURCES;
    }
    let handles: Vec<_> = (1..=quirks().devices.len()).flat_map(P::to_ne_bytes).collect();
    // SAFETY: the caller's promise.
    unsafe { answer(&handles, room, value, size) }
}

#[unsafe(no_mangle)]
pub unsafe extern "system" fn clGetDeviceInfo(
    device: P,
    name: u32,
    room: P,
    value: *mut u8,
    size: *mut P,
) -> i32 {
    let guise = guise(device);
    if should_fail() || guise == Guise::Broken {
        return OUT_OF_RESOURCES;
    }
    let flag = |is_set| u32::from(is_set).to_ne_bytes().to_vec();
    let claim = match name {
        DEVICE_TYPE => if guise == Guise::Cpu { TYPE_CPU } else { TYPE_GPU }.to_ne_bytes().into(),
        DEVICE_AVAILABLE => flag(guise != Guise::Unavailable),
        DEVICE_NAME => format!("{guise:?} {}\0", device - 1).into(),
        DEVICE_EXTENSIONS => b"cl_khr_priority_hints\0".into(),
        DEVICE_HOST_UNIFIED_MEMORY => flag(guise == Guise::Cpu),
        _ => {
            return real!(clGetDeviceInfo(
                real_device() => P, name => u32, room => P, value => *mut u8, size => *mut P
            ) -> i32);
        }
    };
    // SAFETY: the caller's promise.
    unsafe { answer(&claim, room, value, size) }
}

/// # Safety
/// `list` is null or has that much room, and `count` is null or writable.
unsafe fn enumerate(all: &[P], room: u32, list: *mut P, count: *mut u32) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        count.as_mut().into_iter().for_each(|count| *count = all.len() as u32);
        answer(all, room as usize, list, std::ptr::null_mut())
    }
}

/// # Safety
/// `value` is null or has that much room, and `size` is null or writable.
unsafe fn answer<T: Copy>(all: &[T], room: usize, value: *mut T, size: *mut P) -> i32 {
    // SAFETY: the caller's promise.
    unsafe {
        size.as_mut().into_iter().for_each(|size| *size = all.len());
        if !value.is_null() {
            value.copy_from(all.as_ptr(), room.min(all.len()));
        }
    }
    SUCCESS
}
