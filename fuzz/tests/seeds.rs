//! Every target is built, and gets through its seeds.

use std::path::Path;
use std::process::Command;

#[test]
fn each_target_runs_its_seeds() {
    let root = Path::new(env!("CARGO_MANIFEST_DIR"));
    for source in root.join("targets").read_dir().unwrap() {
        let target = source.unwrap().path().file_stem().unwrap().to_owned();
        let seeds: Vec<_> =
            root.join("seeds").join(&target).read_dir().unwrap().map(|seed| seed.unwrap().path()).collect();
        let program = Path::new(env!("CARGO_BIN_EXE_info")).with_file_name(&target);
        let output = Command::new(program).args(&seeds).output().unwrap();
        let log = String::from_utf8_lossy(&output.stderr);
        assert!(
            output.status.success() && log.matches("Executed ").count() == seeds.len(),
            "{target:?}: {log}"
        );
    }
}
