//! Opens a corpus from a config, keyword arguments and Python's sources.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use framefeed::{Builder, Config, Deserializer, Error, Result, Source, Statistics};
use numpy::PyArray1;
use pyo3::prelude::*;
use pyo3::types::{PyMapping, PyString};

use crate::array::Array;
use crate::arrow::CorpusTable;
use crate::batch::widened;
use crate::callback::Callback;
use crate::examples::Examples;
use crate::given_audio::{GivenAudio, array_of};
use crate::keys::key_text;
use crate::memory_files::{GivenFile, memory_files};
use crate::process::Local;
use crate::raise::{Raise, exception};
use crate::settings::Settings;
use crate::source::PythonSource;
use crate::steps::PythonStep;
use crate::waiting::{in_background, in_parallel, in_parallel_with};
use crate::{logging, prepare, stream};

/// The argument that gave a function, its stream, and the function.
pub type GivenHook<'py> = (String, String, Bound<'py, PyAny>);
type Exceptions<'py> = Vec<Bound<'py, PyAny>>;

#[derive(FromPyObject)]
struct GivenSource<'py> {
    deserializer: Bound<'py, PyAny>,
    load: Bound<'py, PyAny>,
    by_sequence: bool,
    corpus: Option<String>,
}

#[pyclass(frozen, module = "framefeed._native")]
pub struct Corpus {
    pub corpus: Local<Arc<framefeed::Corpus>>,
    /// The config, from which readers take their options.
    pub config: Config,
    /// What the config file said, for opening the corpus again.
    #[pyo3(get)]
    file_text: String,
    /// The device as it was written, since the config no longer tells a bare `"cuda"` from `"cuda:0"`.
    #[pyo3(get)]
    device: String,
    /// Whether the config sets a seed. If it does not, a training framework's seed applies.
    #[pyo3(get)]
    sets_seed: bool,
}

#[pymethods]
impl Corpus {
    #[new]
    fn new(
        py: Python<'_>,
        file: (Option<PathBuf>, Option<String>, Vec<GivenFile<'_>>, PathBuf),
        base: Option<PathBuf>,
        settings: &Bound<'_, PyMapping>,
        overrides: Vec<String>,
        sources: Vec<GivenSource<'_>>,
        functions: (Vec<GivenHook<'_>>, Option<Bound<'_, PyAny>>),
    ) -> PyResult<Self> {
        logging::install();
        let for_stores = Settings::for_stores(settings, &overrides).raise(py)?;
        let (file, known_text, given_files, folder) = file;
        let in_memory = memory_files(py, given_files, folder)?;
        let (mut merged, own_base) = in_background(py, {
            let in_memory = in_memory.clone();
            move || Settings::read(file, known_text, &for_stores, in_memory)
        })?;
        let base = std::path::absolute(base.unwrap_or_else(|| Path::new(".").join(own_base)))?;
        let file_text = merged.text();
        merged.change(settings).raise(py)?;
        let mut own = Vec::new();
        for GivenSource { deserializer, load, by_sequence, corpus } in &sources {
            let source = PythonSource::new(deserializer, load, *by_sequence)?;
            source.streams().iter().try_for_each(|stream| merged.add_source_stream(stream)).raise(py)?;
            own.push((corpus.clone(), source));
        }
        let mut config = merged.parse(&base, &overrides).raise(py)?;
        config.memory_files = in_memory;
        let (device, sets_seed) = (merged.device_as_written(&overrides), merged.sets_seed(&overrides));
        for ((_, source), GivenSource { deserializer, .. }) in own.iter_mut().zip(&sources) {
            source.read_index(deserializer, |name| config.streams[name].broadcast).raise(py)?;
        }
        let (hooks, prepare) = functions;
        let hooks = hooks
            .into_iter()
            .map(|(kind, stream, function)| Ok((kind, stream, Callback::new(&function)?)))
            .collect::<PyResult<_>>()?;

        let (client, server) = prepare::connect();
        config.prepare = prepare.as_ref().map(|_| client.function());
        let open = move || {
            let _until_opened = client;
            let builder = builder(config, own, hooks)?;
            Ok(Self {
                config: builder.config().clone(),
                corpus: Local::new(Arc::new(builder.open_corpus()?)),
                file_text,
                device,
                sets_seed,
            })
        };
        in_parallel_with(py, open, || prepare.map_or(Ok(()), |function| server.serve(&function)))
    }

    #[getter]
    fn base(&self) -> &Path {
        &self.config.base
    }

    #[getter]
    fn is_inherited(&self) -> bool {
        self.corpus.is_inherited()
    }

    #[getter]
    fn num_chunks(&self) -> usize {
        self.corpus.num_chunks()
    }

    #[getter]
    fn has_lengths(&self) -> bool {
        self.corpus.lengths().is_some()
    }

    #[getter]
    fn evaluates(&self) -> bool {
        self.corpus.evaluates()
    }

    fn streams<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyAny>>> {
        self.corpus.streams().map(|info| stream::to_python(py, info)).collect()
    }

    fn report<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Exceptions<'py>, Exceptions<'py>, BTreeMap<&str, usize>)> {
        let report = self.corpus.report();
        let list =
            |errors: &[Error]| errors.iter().map(|error| exception(py, error)).collect::<PyResult<_>>();
        Ok((
            list(&[&report.skipped[..], &self.corpus.skipped_while_reading()].concat())?,
            list(&report.warnings)?,
            report.filtered_by.iter().collect(),
        ))
    }

    fn fingerprint(&self, py: Python<'_>) -> String {
        py.detach(|| self.corpus.fingerprint().to_string())
    }

    fn lengths<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<i64>> {
        widened(py, self.corpus.lengths().map_or(&[], |lengths| lengths.all()))
    }

    fn keys<'py>(&self, py: Python<'py>) -> PyResult<Vec<Bound<'py, PyString>>> {
        let count = |chunk| self.corpus.lengths().map_or(0, |lengths| lengths.chunk(chunk).len());
        let places = (0..self.num_chunks()).flat_map(|chunk| (0..count(chunk)).map(move |at| (chunk, at)));
        places.map(|(chunk, sequence)| key_text(py, &self.corpus.key(chunk, sequence))).collect()
    }

    fn num_sequences(&self, py: Python<'_>) -> PyResult<usize> {
        self.corpus.num_sequences().raise(py)
    }

    fn contains(&self, py: Python<'_>, key: &[u8]) -> bool {
        py.detach(|| self.corpus.contains(key))
    }

    fn number(&self, py: Python<'_>, key: &[u8]) -> PyResult<usize> {
        py.detach(|| self.corpus.number(key)).raise(py)
    }

    fn examples(&self, py: Python<'_>) -> PyResult<Examples> {
        self.corpus.examples().map(Examples::from).raise(py)
    }

    fn compute(&self, py: Python<'_>, key: &[u8], stream: &str, audio: GivenAudio<'_>) -> PyResult<Array> {
        let audio = audio.waveform()?;
        py.detach(|| self.corpus.compute_for(key, stream, &audio)).map(array_of).raise(py)
    }

    fn table(&self, py: Python<'_>) -> PyResult<CorpusTable> {
        let corpus = Arc::clone(&self.corpus);
        in_parallel(py, move || Ok(CorpusTable(corpus.table()?.into())))
    }

    fn statistics(&self, py: Python<'_>) -> PyResult<String> {
        let corpus = Arc::clone(&self.corpus);
        in_parallel(py, move || Ok(Statistics::compute(&corpus, || {})?.to_json()))
    }
}

/// A source may come with the name of its corpus.
fn builder(
    config: Config,
    sources: Vec<(Option<String>, PythonSource)>,
    hooks: Vec<(String, String, Callback)>,
) -> Result<Builder> {
    if sources.iter().any(|(_, source)| source.streams().is_empty()) {
        return Err(Error::config("stream_infos() must give at least one stream"));
    }
    let builder = sources.into_iter().fold(Builder::from(config), |builder, (corpus, source)| match corpus {
        Some(name) => builder.corpus_source(name, Arc::new(source)),
        None => builder.source(Source::new(source)),
    });
    Ok(with_hooks(builder, hooks))
}

/// Each hook has the argument that gave it, and its stream.
pub fn with_hooks(builder: Builder, hooks: Vec<(String, String, Callback)>) -> Builder {
    hooks.into_iter().fold(builder, |builder, (kind, stream, function)| match &*kind {
        "waveform_steps" => builder.waveform_step(stream, PythonStep(function)),
        "steps" => builder.step(stream, PythonStep(function)),
        _ => builder.transform(stream, PythonStep(function)),
    })
}
