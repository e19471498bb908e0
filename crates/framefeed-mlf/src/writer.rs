use std::io::Write;
use std::path::PathBuf;

use framefeed_core::{Error, Result, quoted};
use framefeed_io::files::AtomicFile;

use crate::structure::is_pattern;
use crate::{Body, Entry, Label, line};

/// Writes an MLF. The file appears only on [`finish`](Self::finish).
///
/// Names are quoted and escaped as needed, so that whatever they hold they read back the same.
#[derive(Debug)]
pub struct MlfWriter {
    file: AtomicFile,
}

impl MlfWriter {
    /// Starts an MLF.
    pub fn create(path: impl Into<PathBuf>) -> Result<Self> {
        let mut file = AtomicFile::create(path)?;
        file.append(b"#!MLF!#\n")?;
        Ok(Self { file })
    }

    /// Adds an entry. One that the format cannot express is an error, and nothing of it is written.
    pub fn write(&mut self, entry: &Entry<'_>) -> Result<()> {
        let text =
            entry_text(entry).map_err(|error| error.in_file(self.file.path()).for_key(&entry.pattern))?;
        self.file.append(&text)
    }

    /// Completes the file and gives it its name.
    pub fn finish(self) -> Result<()> {
        self.file.commit()
    }
}

fn entry_text(entry: &Entry<'_>) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    push_path(&mut text, &entry.pattern)?;
    match &entry.body {
        Body::Redirection { folder, subfolders } => {
            text.extend(if *subfolders { b" => " } else { b" -> " });
            push_path(&mut text, folder)?;
        }
        Body::Alternatives(alternatives) => {
            for (number, labels) in alternatives.iter().enumerate() {
                text.extend(if number == 0 { &b""[..] } else { b"\n///" });
                labels.iter().try_for_each(|label| push_label(&mut text, label))?;
            }
            text.extend(b"\n.");
        }
    }
    text.push(b'\n');
    Ok(text)
}

fn push_path(text: &mut Vec<u8>, path: &[u8]) -> Result<()> {
    if path.iter().any(u8::is_ascii_control) {
        return Err(Error::malformed(format!(
            "cannot write {} as a path: it has a control character",
            quoted(path)
        )));
    }
    text.push(b'"');
    for &byte in path {
        text.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
        text.push(byte);
    }
    text.push(b'"');
    Ok(())
}

fn push_label(text: &mut Vec<u8>, label: &Label<'_>) -> Result<()> {
    if label.start.is_none() && label.end.is_some() {
        return Err(Error::malformed(format!(
            "cannot write the label {}: it has an end but no start",
            quoted(&label.name)
        )));
    }
    let mut line = Vec::new();
    label.start.into_iter().chain(label.end).try_for_each(|time| push_number(&mut line, time))?;
    let levels = label.auxiliary.iter().map(|level| (&level.name, level.score));
    for (name, score) in [(&label.name, label.score)].into_iter().chain(levels) {
        push_name(&mut line, name)?;
        score.into_iter().try_for_each(|score| push_number(&mut line, score))?;
    }
    line.pop();
    if is_pattern(&line) {
        // In double quotes it would read as the start of the next entry.
        line.splice(..1, [b'\'']);
        let close = line.iter().skip(1).position(|&byte| byte == b'"').expect("the name's closing quote");
        line[close + 1] = b'\'';
    }
    text.push(b'\n');
    text.extend(line);
    Ok(())
}

fn push_number(line: &mut Vec<u8>, number: f64) -> Result<()> {
    if !number.is_finite() {
        return Err(Error::malformed(format!("cannot write {number} as a time or a score")));
    }
    Ok(write!(line, "{number} ")?)
}

fn push_name(line: &mut Vec<u8>, name: &[u8]) -> Result<()> {
    let quote = line::needs_quotes(name).then_some(b'"');
    line.extend(quote);
    for (at, &byte) in name.iter().enumerate() {
        // A name must not read as a header or start with a byte order mark, which are passed over.
        let marker = name[at..].starts_with(b"#!MLF!#") || name[at..].starts_with(framefeed_io::files::BOM);
        match byte {
            b'\\' => line.extend(br"\\"),
            _ if marker || byte.is_ascii_control() || (quote.is_some() && matches!(byte, b'"' | b'\'')) => {
                write!(line, "\\{byte:03o}")?;
            }
            _ => line.push(byte),
        }
    }
    line.extend(quote);
    line.push(b' ');
    Ok(())
}
