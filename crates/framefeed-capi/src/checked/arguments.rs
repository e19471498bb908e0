//! Reads what the caller passes in.

use std::ffi::c_int;
use std::mem::{MaybeUninit, transmute};

use framefeed_core::Error;
use framefeed_eval::{Device, Evaluator, Parameters};

use super::pointers::{slice, usable};
use super::text;
use crate::safe::{Input, Outcome, shapes};
use crate::*;

pub(crate) const CPU: CNTK_DeviceDescriptor =
    CNTK_DeviceDescriptor { kind: MaybeUninit::new(CNTK_DeviceKind::CNTK_DeviceKind_CPU), id: 0 };

pub(crate) fn descriptor(device: Device) -> CNTK_DeviceDescriptor {
    match device {
        Device::Cuda(id) => CNTK_DeviceDescriptor {
            kind: MaybeUninit::new(CNTK_DeviceKind::CNTK_DeviceKind_GPU),
            id: id as u32,
        },
        _ => CPU,
    }
}

/// # Safety
/// `device` is null or readable.
pub(crate) unsafe fn device(device: *const CNTK_DeviceDescriptor) -> Outcome<Device> {
    // SAFETY: this function's contract.
    let device = if device.is_null() { CPU } else { unsafe { usable(device, "device")?.read() } };
    // SAFETY: the caller has stored some number in it.
    match unsafe { transmute::<MaybeUninit<CNTK_DeviceKind>, c_int>(device.kind) } {
        0 => Ok(Device::Cpu),
        1 => Ok(Device::Cuda(device.id as usize)),
        other => Err(Error::config(format!("there is no device kind {other}")).into()),
    }
}

/// # Safety
/// `method` holds some number.
pub(crate) unsafe fn parameters(method: MaybeUninit<CNTK_ParameterCloningMethod>) -> Outcome<Parameters> {
    // SAFETY: this function's contract.
    match unsafe { transmute::<MaybeUninit<CNTK_ParameterCloningMethod>, c_int>(method) } {
        0 => Ok(Parameters::Shared),
        1 => Ok(Parameters::Copied),
        2 => Ok(Parameters::Frozen),
        other => Err(Error::config(format!("there is no cloning method {other}")).into()),
    }
}

/// Reads nothing but the names, since callers leave the shapes uninitialised.
///
/// # Safety
/// `variables` is null or leads to `count` of them, whose names are null or end with a zero.
pub(crate) unsafe fn names(
    variables: *const CNTK_Variable,
    count: u32,
    what: &'static str,
) -> Outcome<Vec<String>> {
    let variables = usable(variables, what)?.as_ptr();
    // SAFETY: this function's contract.
    (0..count as usize).map(|number| unsafe { text::name((*variables.add(number)).name) }).collect()
}

/// # Safety
/// The shape's pointer is null or leads to its dimensions, which nothing writes to during `'a`.
pub(super) unsafe fn dimensions<'a>(shape: &CNTK_Shape) -> Outcome<&'a [u32]> {
    match shape.size {
        0 => Ok(&[]),
        // SAFETY: this function's contract.
        rank => unsafe { slice(shape.value, rank as usize, "a value's shape") },
    }
}

/// A value's data is touched only once its shape is known to fit the model's argument.
///
/// # Safety
/// As for `CNTK_EvaluateSequence`, during `'a`.
pub(crate) unsafe fn inputs<'a>(
    model: &Evaluator,
    variables: *const CNTK_Variable,
    values: *const CNTK_Value,
    reset_flags: *const bool,
    count: u32,
) -> Outcome<Vec<Input<'a>>> {
    // SAFETY: this function's contract. Flags are read as bytes: other languages have other trues.
    let (names, values, flags) = unsafe {
        (
            names(variables, count, "inputs")?,
            slice(values, count as usize, "input_values")?,
            slice(reset_flags.cast::<u8>(), count as usize, "reset_flags")?,
        )
    };
    let input = |((name, value), &flag): ((String, &CNTK_Value), &u8)| {
        let argument = model.argument(&name)?;
        // SAFETY: this function's contract.
        let frames = shapes::count_frames(argument, unsafe { dimensions(&value.shape) }?)?;
        // SAFETY: this function's contract; the length is the product of the dimensions.
        let values = unsafe { slice(value.data, frames * argument.dim(), "an input's data") }?;
        Ok(Input { name, values, frames: argument.is_sequence.then_some(frames), reset: flag != 0 })
    };
    names.into_iter().zip(values).zip(flags).map(input).collect()
}
