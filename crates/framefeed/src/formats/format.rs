//! The name of each format. The registry tells what it stands for.

/// The format of a stream's files, or of a corpus's listings.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// HTK features, by way of a script or a glob.
    Htk,
    /// Labels in MLFs or in single label files.
    Mlf,
    /// Labels in CNTK's binary MLFs.
    MlfBinary,
    /// Kaldi matrices, in archives or by way of a script.
    Kaldi,
    /// Kaldi's integer alignments.
    KaldiAlignment,
    /// CNTK's text format.
    Ctf,
    /// CNTK's binary format.
    Cbf,
    /// NumPy's arrays, in files of their own or in archives.
    Npy,
    /// Audio files, folders of them, or a `wav.scp`.
    Audio,
    /// No files: the stream is that of a `Source` which is given in code. In a config
    /// it is a table without `format` and `path`.
    #[default]
    Supplied,
    /// Timed labels in Praat's TextGrids.
    TextGrid,
    /// Timed labels in CTM files.
    Ctm,
    /// Lines of a key and a value, as in Kaldi's `text` and `utt2spk`.
    Text,
    /// A corpus: folders of audio with a `.trans.txt` in each.
    Librispeech,
    /// A corpus: a Kaldi data directory.
    KaldiDir,
    /// A corpus: Lhotse's cuts, its recordings and supervisions, or its Shar.
    Lhotse,
    /// A corpus: NeMo's manifests, also those of tarred sets.
    Nemo,
    /// A corpus: CSV, TSV, JSON or JSON Lines, with a row for each utterance.
    Table,
    /// A corpus: audio files with a transcript beside each, or with a folder for each class.
    Folder,
    /// A corpus: tar files in which the members with one name, less its extensions, are an utterance.
    Webdataset,
    /// A corpus: Parquet files with a row for each utterance, as Hugging Face's datasets have them.
    Parquet,
    /// A corpus: Arrow files with a row for each utterance, or the folders that Hugging Face's `save_to_disk` writes.
    Arrow,
}
