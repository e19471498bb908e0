//! The GPU code, mostly on the simulated driver.

mod exiting;
mod matrices;
mod uploader;
mod without_a_device;

use std::process::Command;

const IS_CHILD: &str = "FRAMEFEED_TEST_IS_CHILD";

/// A command that runs only the current test, since a process loads its driver once. In that child it is `None`.
fn own_process() -> Option<Command> {
    let mut child = Command::new(std::env::current_exe().unwrap());
    child.args(["--exact", std::thread::current().name().unwrap()]).env(IS_CHILD, "1");
    std::env::var_os(IS_CHILD).is_none().then_some(child)
}
