//! Audio and features of one utterance. Each call works on its own thread, without the GIL.

use std::path::{Path, PathBuf};
use std::sync::Mutex;

use framefeed::{AudioFile, Builder, Channel, Config, Error, Filter, Io, LoadOptions, StreamConfig};
use framefeed_core::sync::lock;
use numpy::{IntoPyArray, PyArray1, PyArray2, PyReadonlyArray1};
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyMapping};

use crate::array::Array;
use crate::callback::Callback;
use crate::corpus::with_hooks;
use crate::given_audio::{GivenAudio, array_of};
use crate::logging;
use crate::process::Local;
use crate::raise::Raise;
use crate::settings::{Settings, table_of};
use crate::waiting::in_background;

/// It keeps resamplers and seek tables from call to call.
#[pyclass(frozen, module = "framefeed._native")]
pub struct Loader(Local<Io>);

#[pymethods]
impl Loader {
    #[new]
    fn new(py: Python<'_>, settings: &Bound<'_, PyMapping>) -> PyResult<Self> {
        logging::install();
        let for_stores = Settings::for_stores(settings, &[]).raise(py)?;
        Ok(Self(Local::new(Config::parse("", "", &for_stores).raise(py)?.io())))
    }

    /// Gives the samples, their rate and the number of channels.
    fn load<'py>(
        &self,
        file: &Bound<'py, PyAny>,
        keys: &Bound<'_, PyMapping>,
        may_wait: bool,
    ) -> PyResult<(Bound<'py, PyArray1<f32>>, u32, usize)> {
        let py = file.py();
        let file: AudioFile = match file.cast::<PyBytes>() {
            Ok(bytes) => bytes.as_bytes().to_vec().into(),
            Err(_) => file.extract::<PathBuf>()?.into(),
        };
        let options =
            table_of(keys).and_then(Config::parse_table::<LoadOptions>).raise(py)?.io(self.0.clone());
        let load = move || framefeed::load(file, &options);
        let audio = if may_wait { in_background(py, load)? } else { py.detach(load).raise(py)? };
        Ok((PyArray1::from_vec(py, audio.samples.into_owned()), audio.rate, audio.channels))
    }

    fn resample<'py>(
        &self,
        py: Python<'py>,
        audio: GivenAudio<'_>,
        rate: u32,
        resampler: String,
    ) -> PyResult<Bound<'py, PyArray1<f32>>> {
        let filter: Filter = toml::Value::from(resampler)
            .try_into()
            .map_err(|error| Error::config(format!("`resampler`: {}", error.message())))
            .raise(py)?;
        let audio = audio.waveform()?;
        let resampled =
            py.detach(|| Ok(framefeed::resample(&audio, rate, filter, &self.0)?.samples.into_owned()));
        Ok(PyArray1::from_vec(py, resampled.raise(py)?))
    }
}

#[pyclass(frozen, module = "framefeed._native")]
pub struct Features(Local<framefeed::Features>);

#[pymethods]
impl Features {
    /// `tables` has a stream's `features` and `audio`.
    #[new]
    fn new(py: Python<'_>, tables: &Bound<'_, PyMapping>) -> PyResult<Self> {
        let stream: StreamConfig = table_of(tables).and_then(Config::parse_table).raise(py)?;
        let features =
            py.detach(|| framefeed::Features::with_audio(stream.features.unwrap_or_default(), stream.audio));
        Ok(Self(Local::new(features.raise(py)?)))
    }

    #[getter]
    fn is_inherited(&self) -> bool {
        self.0.is_inherited()
    }

    /// The keys of the features as JSON, with those of any `kaldi_conf` in its place, and the channel if it is one.
    fn settled(&self) -> (String, Option<usize>) {
        let channel = if let Channel::One(index) = self.0.channel() { Some(index) } else { None };
        (serde_json::json!(self.0.options()).to_string(), channel)
    }

    fn compute<'py>(&self, py: Python<'py>, audio: GivenAudio<'_>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let audio = audio.waveform()?;
        Ok(py.detach(|| self.0.compute(&audio)).raise(py)?.into_pyarray(py))
    }

    fn online(&self, py: Python<'_>, rate: u32) -> PyResult<OnlineFeatures> {
        Ok(OnlineFeatures(Mutex::new(Some(py.detach(|| self.0.online(rate)).raise(py)?))))
    }
}

/// It is `None` once the utterance has ended.
#[pyclass(frozen, module = "framefeed._native")]
pub struct OnlineFeatures(Mutex<Option<framefeed::OnlineFeatures>>);

#[pymethods]
impl OnlineFeatures {
    fn push<'py>(
        &self,
        py: Python<'py>,
        samples: PyReadonlyArray1<'_, f32>,
        channels: usize,
    ) -> PyResult<Bound<'py, PyArray2<f32>>> {
        let samples = samples.as_slice()?;
        let frames = py.detach(|| lock(&self.0).as_mut().ok_or_else(ended)?.push(samples, channels));
        Ok(frames.raise(py)?.into_pyarray(py))
    }

    fn finish<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyArray2<f32>>> {
        Ok(py.detach(|| lock(&self.0).take().ok_or_else(ended)?.finish()).raise(py)?.into_pyarray(py))
    }
}

fn ended() -> Error {
    Error::config("the utterance has ended").note("Features.online() starts another")
}

#[pyclass(frozen, module = "framefeed._native")]
pub struct Preprocessor {
    streams: Local<framefeed::Preprocessor>,
    /// What the config file said and where its paths start, for opening it again.
    #[pyo3(get)]
    file_text: String,
    #[pyo3(get)]
    base: PathBuf,
}

#[pymethods]
impl Preprocessor {
    #[new]
    fn new(
        py: Python<'_>,
        file: (Option<PathBuf>, Option<String>),
        base: Option<PathBuf>,
        settings: &Bound<'_, PyMapping>,
        overrides: Vec<String>,
        hooks: Vec<(String, String, Bound<'_, PyAny>)>,
    ) -> PyResult<Self> {
        logging::install();
        let for_stores = Settings::for_stores(settings, &overrides).raise(py)?;
        let (mut merged, own_base) =
            in_background(py, move || Settings::read(file.0, file.1, &for_stores, Default::default()))?;
        let base = std::path::absolute(base.unwrap_or_else(|| Path::new(".").join(own_base)))?;
        let file_text = merged.text();
        let config = merged.change(settings).and_then(|()| merged.parse(&base, &overrides)).raise(py)?;
        let hooks =
            hooks.into_iter().map(|(kind, stream, function)| Ok((kind, stream, Callback::new(&function)?)));
        let builder = with_hooks(Builder::from(config), hooks.collect::<PyResult<_>>()?);
        let streams = in_background(py, move || builder.open_preprocessor())?;
        Ok(Self { streams: Local::new(streams), file_text, base })
    }

    #[getter]
    fn is_inherited(&self) -> bool {
        self.streams.is_inherited()
    }

    fn streams(&self) -> Vec<&str> {
        self.streams.streams().collect()
    }

    fn compute(&self, py: Python<'_>, key: &[u8], stream: &str, audio: GivenAudio<'_>) -> PyResult<Array> {
        let audio = audio.waveform()?;
        py.detach(|| self.streams.compute_for(key, stream, &audio)).map(array_of).raise(py)
    }
}
