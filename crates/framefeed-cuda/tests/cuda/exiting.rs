//! A process that ends while one of its threads uses the simulated driver.
#![cfg(target_os = "linux")]

use std::sync::mpsc;

use framefeed_cuda::{DeviceMatrix, Gpu};
use framefeed_simulated_driver::FOLDER;

#[test]
fn no_thread_calls_the_driver_while_the_process_exits() {
    let Some(mut child) = crate::own_process() else { exit_beside_a_busy_thread() };
    let output = child.env("LD_LIBRARY_PATH", FOLDER).output().unwrap();
    assert_eq!(output.status.code(), Some(7), "{}", String::from_utf8_lossy(&output.stderr));
}

fn exit_beside_a_busy_thread() -> ! {
    let (gpu, (started, has_started)) = (Gpu::open(0).unwrap(), mpsc::channel());
    std::thread::spawn(move || {
        let mut matrix = DeviceMatrix::<f32>::new(&gpu);
        drop(gpu);
        // The first error ends the thread, which then drops the matrix and the device.
        while matrix.set_slice((1, 1), &[1.0]).is_ok() {
            _ = started.send(());
        }
    });
    has_started.recv().unwrap();
    std::process::exit(7)
}
