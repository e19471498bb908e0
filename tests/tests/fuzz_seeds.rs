//! Every fuzz target gets through its seeds.

#[path = "../../fuzz/targets/mod.rs"]
mod targets;

use std::path::Path;
use std::process::Command;

const IS_CHILD: &str = "FRAMEFEED_TEST_IS_CHILD";

/// Some targets run the command, which prints and takes over the log, so the seeds get a process of their own.
#[test]
fn each_target_runs_its_seeds() {
    if std::env::var_os(IS_CHILD).is_none() {
        let mut child = Command::new(std::env::current_exe().unwrap());
        child.args(["--exact", std::thread::current().name().unwrap()]).env(IS_CHILD, "1");
        let output = child.output().unwrap();
        let report = String::from_utf8_lossy(&output.stdout);
        return assert!(report.contains("ok. 1 passed"), "{report}");
    }
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../fuzz/seeds");
    assert_eq!(folder.read_dir().unwrap().count(), targets::TARGETS.len());
    for (name, target) in targets::TARGETS {
        for seed in folder.join(name).read_dir().unwrap().map(|seed| seed.unwrap().path()) {
            println!("{}", seed.display());
            target(&std::fs::read(seed).unwrap());
        }
    }
}
