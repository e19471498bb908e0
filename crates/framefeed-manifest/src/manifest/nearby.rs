//! Searches the folders around a manifest for its audio, where the usual places have none.

use std::fs;
use std::path::{Path, PathBuf};

use framefeed_audio::{AUDIO_EXTENSIONS, has_audio_extension};
use framefeed_core::{Error, ErrorKind, Result};
use framefeed_io::files::remote;

use crate::audio_paths::AudioPaths;
use crate::listing::Record;
use crate::names::{is_for_tables, splits_in};

/// The search is for the corpus's own folders, and so is kept short.
const MAX_DEPTH: usize = 3;
const MAX_FOLDERS: usize = 1000;
const ENTRIES_OF_A_FOLDER: usize = 2000;
const MAX_ENTRIES: usize = 100_000;
/// The rows whose files are looked for in every folder.
const LEADS: usize = 4;
const MAX_SPELLINGS: usize = 32;
/// The commonest extensions come first in their list.
const EXTENSIONS_TRIED: usize = 8;

/// A `root`, and the extension that names lack.
pub(super) type AudioHome = (PathBuf, Option<&'static str>);

/// `top` and the folders below it, by their paths from there and with the nearest first.
fn folders_below(top: &Path) -> Vec<PathBuf> {
    let (mut folders, mut listed, mut entries) = (vec![PathBuf::new()], 0, 0);
    while let Some(folder) =
        folders.get(listed).filter(|own| own.iter().count() < MAX_DEPTH && entries < MAX_ENTRIES)
    {
        let all = fs::read_dir(top.join(folder)).into_iter().flatten().flatten().take(ENTRIES_OF_A_FOLDER);
        let is_folder = |entry: &fs::DirEntry| {
            let is_shown = !entry.file_name().as_encoded_bytes().starts_with(b".");
            is_shown
                && entry
                    .file_type()
                    .is_ok_and(|kind| kind.is_dir() || (kind.is_symlink() && entry.path().is_dir()))
        };
        let mut below: Vec<_> = all
            .inspect(|_| entries += 1)
            .filter(is_folder)
            .map(|entry| folder.join(entry.file_name()))
            .collect();
        below.sort();
        folders.extend(below);
        folders.truncate(MAX_FOLDERS);
        listed += 1;
    }
    folders
}

/// A folder's path as it stands, and with `{column}` for the names that end in one of a row's cells.
fn spellings(folder: &Path, record: &dyn Record) -> Vec<PathBuf> {
    let cell = |name: String| {
        Some((record.value(&name).ok()??.text().ok().filter(|own| !own.is_empty())?.to_owned(), name))
    };
    let cells: Vec<_> = record.fields().into_iter().filter_map(cell).collect();
    folder.iter().fold(vec![PathBuf::new()], |starts, own| {
        let braced = |(cell, name): &(String, String)| {
            Some(format!("{}{{{name}}}", own.to_str()?.strip_suffix(cell)?).into())
        };
        let names: Vec<PathBuf> = [own.into()].into_iter().chain(cells.iter().filter_map(braced)).collect();
        starts
            .iter()
            .flat_map(|start| names.iter().map(|name| start.join(name)))
            .take(MAX_SPELLINGS)
            .collect()
    })
}

/// The home under which most of `records` have their audio. `manifest` is absolute, and `paths` reads paths from a home.
pub(super) fn search(
    manifest: &Path,
    field: &str,
    records: &[Box<dyn Record + '_>],
    paths: &dyn Fn(&AudioHome) -> AudioPaths,
) -> Result<Option<AudioHome>> {
    let file_of = |record: &dyn Record, paths: &AudioPaths| Some(record.clip(field, paths).ok()??.path);
    let leads = records.iter().step_by(records.len().div_ceil(LEADS).max(1)).filter_map(|record| {
        let written = file_of(&**record, &AudioPaths::default());
        Some((&**record, written.filter(|own| own.is_relative() && remote::url(own).is_none())?))
    });
    let (leads, Some(own_folder)) = (Vec::from_iter(leads), manifest.parent()) else { return Ok(None) };
    let top = own_folder.parent().filter(|_| is_for_tables(own_folder)).unwrap_or(own_folder);
    // The files of another split may have the same names.
    let own_splits = splits_in(&manifest.file_name().unwrap_or_default().to_string_lossy());
    let splits_of = |folder: &Path| splits_in(&folder.to_string_lossy());
    let mut folders = if leads.is_empty() { Vec::new() } else { folders_below(top) };
    folders.retain(|folder| {
        own_splits.is_empty() || splits_of(folder).iter().all(|split| own_splits.contains(split))
    });

    for (lead, written) in leads {
        let extensions = if has_audio_extension(&written) {
            vec![None]
        } else {
            AUDIO_EXTENSIONS.into_iter().take(EXTENSIONS_TRIED).map(Some).collect()
        };
        let mut homes = Vec::new();
        for folder in &folders {
            let is_there = |extension: &&Option<&str>| {
                top.join(folder).join(&written).with_added_extension(extension.unwrap_or("")).is_file()
            };
            let Some(&extension) = extensions.iter().find(is_there) else { continue };
            for spelt in spellings(folder, lead) {
                let home = (top.join(&spelt).components().collect(), extension);
                let paths = paths(&home);
                let found = records
                    .iter()
                    .filter(|own| file_of(&***own, &paths).is_some_and(|file| file.is_file()))
                    .count();
                let is_own_split = !own_splits.is_empty() && !splits_of(folder).is_empty();
                homes.push(((found, is_own_split), folder, home));
            }
            if homes.len() > MAX_SPELLINGS {
                break;
            }
        }
        homes.retain(|((found, _), ..)| 2 * found > records.len());
        homes.sort_by_key(|(fit, ..)| std::cmp::Reverse(*fit));
        let Some((fit, folder, home)) = homes.first() else { continue };
        if let Some((_, other, _)) = homes.iter().find(|other| other.0 == *fit && other.1 != *folder) {
            let [one, other] = [folder, other].map(|own| top.join(own).display().to_string());
            let error = Error::new(
                ErrorKind::Ambiguous,
                format!("its audio may be that in {one}, or that in {other}"),
            );
            return Err(error
                .note("write a config with its `format`, its `path`, and one of them as `root`")
                .in_file(manifest));
        }
        return Ok(Some(home.clone()));
    }
    Ok(None)
}
