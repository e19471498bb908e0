use std::ffi::c_void;
use std::mem::MaybeUninit;

use framefeed_eval::Evaluator;

use super::types::*;
use crate::checked::{self, Malloced, Out, guard, status_of};
use crate::safe::{self, models};

/// Lists the devices that can run a model: the processor, and each GPU that ONNX Runtime can use.
/// Free the list with `CNTK_ReleaseArray`.
///
/// # Safety
/// Each pointer is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_AllDevices(
    devices: *mut *mut CNTK_DeviceDescriptor,
    size: *mut u32,
) -> CNTK_StatusCode {
    status_of(|| {
        // SAFETY: this function's contract.
        let (devices, size) = unsafe { (Out::new(devices, "devices")?, Out::new(size, "size")?) };
        checked::prefer_own_onnx_runtime();
        let all = framefeed_eval::devices();
        devices.write(Malloced::new(all.iter().copied().map(checked::descriptor))?.into_raw());
        size.write(all.len() as u32);
        Ok(())
    })
}

/// Gives the device that a null descriptor stands for: the processor.
///
/// # Safety
/// `device` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_DefaultDevice(device: *mut CNTK_DeviceDescriptor) -> CNTK_StatusCode {
    // SAFETY: this function's contract.
    status_of(|| unsafe { Out::new(device, "device") }.map(|device| device.write(checked::CPU)))
}

/// Loads a CNTK or ONNX model. A null `device` is the processor. Free it with `CNTK_ReleaseModel`.
///
/// # Safety
/// `path` is null or ends with a zero, `device` is null or readable, and `model` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_LoadModel(
    path: *const CNTK_Char,
    device: *const CNTK_DeviceDescriptor,
    model: *mut CNTK_ModelHandle,
) -> CNTK_StatusCode {
    status_of(|| {
        // SAFETY: this function's contract.
        let (path, model, device) =
            unsafe { (checked::path(path)?, Out::new(model, "model")?, checked::device(device)?) };
        checked::prefer_own_onnx_runtime();
        model.write(models::insert(framefeed_eval::load(path, device)?));
        Ok(())
    })
}

/// Gives another handle on the model, with no sequence begun. `flatten` changes no result.
/// Free it with `CNTK_ReleaseModel`, before or after the original.
///
/// # Safety
/// `method` is initialised, and `cloned` is null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_CloneModel(
    model: CNTK_ModelHandle,
    method: MaybeUninit<CNTK_ParameterCloningMethod>,
    flatten: bool,
    cloned: *mut CNTK_ModelHandle,
) -> CNTK_StatusCode {
    status_of(|| {
        models::with(model, |model| {
            // SAFETY: this function's contract.
            let (cloned, parameters) = unsafe { (Out::new(cloned, "cloned")?, checked::parameters(method)?) };
            cloned.write(models::insert(model.clone_with(parameters, flatten)?));
            Ok(())
        })
    })
}

/// Lists the model's arguments. Free each with `CNTK_CleanVariable`, then the list with
/// `CNTK_ReleaseArray`.
///
/// # Safety
/// `arguments` and `count` are null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_GetModelArgumentsInfo(
    model: CNTK_ModelHandle,
    arguments: *mut *mut CNTK_Variable,
    count: *mut u32,
) -> CNTK_StatusCode {
    // SAFETY: this function's contract.
    let list = |model: &mut Evaluator| unsafe { checked::list(model.arguments(), arguments, count) };
    status_of(|| models::with(model, list))
}

/// Lists the model's outputs. Free each with `CNTK_CleanVariable`, then the list with
/// `CNTK_ReleaseArray`.
///
/// # Safety
/// `outputs` and `count` are null or writable.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_GetModelOutputsInfo(
    model: CNTK_ModelHandle,
    outputs: *mut *mut CNTK_Variable,
    count: *mut u32,
) -> CNTK_StatusCode {
    // SAFETY: this function's contract.
    let list = |model: &mut Evaluator| unsafe { checked::list(model.outputs(), outputs, count) };
    status_of(|| models::with(model, list))
}

/// Evaluates a sequence, or with false reset flags its next piece, for any of the model's outputs.
/// Only the names of `inputs` and `outputs` are read. An output has the shape `[sample..., frames, 1]`,
/// where a model that subsamples has its own number of frames.
///
/// If `output_values[0]` is null, it receives one array of `num_outputs` values: free each with
/// `CNTK_CleanValue`, then the array with `CNTK_ReleaseArray`. Otherwise `output_values` has one
/// pointer for each output, to a value of exactly its shape, whose data is overwritten.
///
/// # Safety
/// Each pointer, also in a variable or a value, is null or leads to as many items as its count or
/// its shape says, and names end with a zero. Nothing else writes to them during the call.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_EvaluateSequence(
    model: CNTK_ModelHandle,
    inputs: *const CNTK_Variable,
    input_values: *const CNTK_Value,
    reset_flags: *const bool,
    num_inputs: u32,
    outputs: *const CNTK_Variable,
    num_outputs: u32,
    output_values: *mut *mut CNTK_Value,
) -> CNTK_StatusCode {
    status_of(|| {
        models::with(model, |model| {
            // SAFETY: this function's contract.
            let (request, destination) = unsafe {
                let names = checked::names(outputs, num_outputs, "outputs")?;
                let inputs = checked::inputs(model, inputs, input_values, reset_flags, num_inputs)?;
                let request = safe::Request::new(model, inputs, names)?;
                let destination = checked::Destination::new(output_values, request.outputs())?;
                (request, destination)
            };
            // A buffer of the caller's may be an input too, so it is written only after this.
            let mut results = checked::Results::allocate(request.outputs())?;
            request.evaluate(model, results.buffers())?;
            destination.receive(results)
        })
    })
}

/// Frees a model once no call is using it. A null, released or unknown handle is ignored.
#[unsafe(no_mangle)]
pub extern "C" fn CNTK_ReleaseModel(model: CNTK_ModelHandle) {
    _ = guard(|| {
        models::remove(model);
        Ok(())
    });
}

/// Frees an array, but nothing that its items point to.
///
/// # Safety
/// `array` is null, or came from this library and has not been freed.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_ReleaseArray(array: *mut c_void) {
    // SAFETY: every array that this library hands out is from `malloc`.
    unsafe { libc::free(array) }
}

/// Frees a variable's name and shape, and sets their pointers to null.
///
/// # Safety
/// `variable` is null, or its pointers are null or came from this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_CleanVariable(variable: *mut CNTK_Variable) {
    // SAFETY: this function's contract.
    unsafe {
        if let Some(variable) = variable.as_mut() {
            checked::free(&mut variable.name);
            CNTK_CleanShape(&mut variable.shape);
        }
    }
}

/// Frees a value's data and shape, and sets their pointers to null.
///
/// # Safety
/// `value` is null, or its pointers are null or came from this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_CleanValue(value: *mut CNTK_Value) {
    // SAFETY: this function's contract.
    unsafe {
        if let Some(value) = value.as_mut() {
            checked::free(&mut value.data);
            CNTK_CleanShape(&mut value.shape);
        }
    }
}

/// Frees a shape's dimensions, and leaves it empty.
///
/// # Safety
/// `shape` is null, or its pointer is null or came from this library.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn CNTK_CleanShape(shape: *mut CNTK_Shape) {
    // SAFETY: this function's contract.
    unsafe {
        if let Some(shape) = shape.as_mut() {
            checked::free(&mut shape.value);
            shape.size = 0;
        }
    }
}
