//! Hands the files of AWS profiles to their parser, which is stricter than the AWS command.

use std::path::{Path, PathBuf};

use framefeed_io::files::decode_text;

use crate::options::Variables;

/// The config and the file of credentials.
fn paths(variables: &Variables) -> [Option<PathBuf>; 2] {
    [("AWS_CONFIG_FILE", ".aws/config"), ("AWS_SHARED_CREDENTIALS_FILE", ".aws/credentials")]
        .map(|(name, usual)| variables.path(name, usual))
}

/// The bytes of any file. Those of profiles become UTF-8, and the keys of a section lose the indentation of its first.
pub(super) fn read(path: &Path, variables: &Variables) -> std::io::Result<Vec<u8>> {
    let file = std::fs::read(path)?;
    let has_profiles = paths(variables).iter().flatten().any(|own| own == path);
    Ok(if has_profiles { without_indentation(&decode_text(file.into())).into() } else { file })
}

pub(crate) fn without_indentation(file: &[u8]) -> String {
    let (mut lines, mut first) = (String::new(), None);
    for line in String::from_utf8_lossy(file).lines() {
        let text = line.trim_start();
        let indentation = line.len() - text.len();
        if text.starts_with('[') {
            first = None;
        } else if !text.is_empty()
            && !text.starts_with(['#', ';'])
            && indentation > *first.get_or_insert(indentation)
        {
            lines.push(' ');
        }
        lines.extend([text, "\n"]);
    }
    lines
}

/// The parser does not tell a missing profile from an empty one.
pub(super) fn has_profile(name: &str, variables: &Variables) -> bool {
    let has = |(path, start): (Option<PathBuf>, &str)| {
        let file = path.and_then(|path| read(&path, variables).ok()).unwrap_or_default();
        String::from_utf8_lossy(&file).lines().any(|line| {
            let title = line.strip_prefix('[').and_then(|line| line.split(']').next());
            title.and_then(|title| title.trim().strip_prefix(start)).is_some_and(|own| own.trim() == name)
        })
    };
    paths(variables).into_iter().zip(["profile ", ""]).any(has)
}
