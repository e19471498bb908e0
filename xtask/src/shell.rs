//! Runs programs from the root of the checkout.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

pub type Outcome = Result<(), String>;

pub fn root() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("xtask is in the workspace")
}

pub fn cargo(arguments: &str) -> Command {
    command(std::env::var_os("CARGO").unwrap_or("cargo".into()), arguments)
}

pub fn command(program: impl AsRef<OsStr>, arguments: &str) -> Command {
    let mut command = Command::new(program);
    command.args(arguments.split_whitespace()).current_dir(root());
    // `cargo run` describes this package in them. Some build scripts watch them, and would run again outside it.
    for (name, _) in std::env::vars_os() {
        if name
            .to_str()
            .is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_"))
        {
            command.env_remove(name);
        }
    }
    command
}

pub fn run(command: &mut Command) -> Outcome {
    let program = Path::new(command.get_program()).file_name();
    let words: Vec<_> = program.into_iter().chain(command.get_args()).map(OsStr::to_string_lossy).collect();
    let shown = words.join(" ");
    eprintln!("$ {shown}");
    match command.status() {
        Ok(status) if status.success() => Ok(()),
        Ok(status) => Err(format!("`{shown}` failed: {status}")),
        Err(error) => Err(format!("`{shown}` did not start: {error}")),
    }
}

/// Copies a file, and makes its folder. An older copy is removed first, since a process may have it mapped.
pub fn copy(from: &Path, to: &Path) -> Outcome {
    _ = std::fs::remove_file(to);
    let copied = to.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::copy(from, to));
    copied.map(drop).map_err(|error| format!("copying {} to {}: {error}", from.display(), to.display()))
}

/// Writes a file, and makes its folder.
pub fn write(path: &Path, text: &str) -> Outcome {
    let written =
        path.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| std::fs::write(path, text));
    written.map_err(|error| format!("{}: {error}", path.display()))
}

/// The names of the entries in a folder, sorted.
pub fn names_in(folder: &Path) -> Result<Vec<String>, String> {
    let entries = folder.read_dir().map_err(|error| format!("{}: {error}", folder.display()))?;
    let mut names: Vec<_> =
        entries.flatten().filter_map(|entry| entry.file_name().into_string().ok()).collect();
    names.sort();
    Ok(names)
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
