//! The tokenizer: a model, with a blank before its classes and special tokens around its texts.

use std::path::{Path, PathBuf};

use framefeed_core::{AfterBlank, ClassNames, Error, ErrorKind, Result, limits};
use framefeed_io::{Io, files};

use super::listed::Listed;
use super::model::TokenModel;
use super::options::{Token, TokenizerKind, TokenizerOptions};
use super::plain::{Ids, Utf8Bytes, WholeNumbers};
use super::unit::Unit;

/// Turns text into class ids. As [`ClassNames`], it turns those back into text, without the special tokens.
///
/// ```
/// use framefeed_core::ClassNames;
/// use framefeed_text::{Tokenizer, TokenizerKind, TokenizerOptions};
///
/// let tokenizer = Tokenizer::open(&TokenizerOptions::new(TokenizerKind::Bytes).reserve_blank(true))?;
/// assert_eq!(tokenizer.encode("hi")?, [105, 106]);
/// assert_eq!(tokenizer.decode(&[105, 0, 106])?, "hi");
/// # Ok::<(), framefeed_core::Error>(())
/// ```
pub struct Tokenizer {
    model: Box<dyn TokenModel>,
    /// 1 if class 0 is CTC's blank.
    first: u32,
    classes: Option<usize>,
    prefix: Vec<u32>,
    suffix: Vec<u32>,
    is_subword: bool,
    files: Vec<PathBuf>,
}

impl Tokenizer {
    /// Reads the model or the state list, and looks up the special tokens.
    pub fn open(options: &TokenizerOptions) -> Result<Self> {
        let (model, first) = (open_model(options)?, u32::from(options.reserve_blank));
        options.separator_token().map_or(Ok(()), |token| check_separator(&*model, options, token))?;
        let own = model.classes().map(|classes| classes + first as usize);
        if let Some((dim, own)) = options.dim.zip(own).filter(|(dim, own)| dim < own) {
            return Err(Error::config(format!("dim is {dim}, but the tokenizer makes {own} classes")));
        }
        let classes = options.dim.or(own);
        let id = |key: &str, token: &Token| match token {
            Token::Name(name) => model.class(name).map(|class| class + first).ok_or_else(|| {
                Error::config(format!("{key} has {name:?}, which is none of the tokenizer's tokens"))
            }),
            &Token::Id(id) if (id as usize) < classes.unwrap_or(limits::MAX_SPARSE_DIM) => Ok(id),
            Token::Id(id) => {
                Err(Error::config(format!("{key} has the id {id}, which is none of the classes"))
                    .note("`dim` makes room for more"))
            }
        };
        let ids = |key, tokens: &[Token]| tokens.iter().map(|token| id(key, token)).collect::<Result<_>>();
        let (prefix, suffix) = (ids("prefix", &options.prefix)?, ids("suffix", &options.suffix)?);
        let file = if let TokenizerKind::File(path) = &options.kind { Some(path) } else { None };
        let list = options.states.as_ref().and_then(|states| states.file(&options.base));
        let files = file.map(|path| options.base.join(path)).into_iter().chain(list).collect();
        Ok(Self { model, first, classes, prefix, suffix, is_subword: file.is_some(), files })
    }

    /// The ids of `text`, between the prefix and the suffix.
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::with_capacity(self.prefix.len() + text.len() + self.suffix.len());
        ids.extend(&self.prefix);
        self.append(text, &mut ids)?;
        ids.extend(&self.suffix);
        Ok(ids)
    }

    /// Adds the ids of `text` alone to `ids`.
    pub fn append(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        let (before, classes) = (ids.len(), self.classes.unwrap_or(limits::MAX_SPARSE_DIM));
        self.model.encode(text, ids)?;
        for id in &mut ids[before..] {
            *id = id.saturating_add(self.first);
            if *id as usize >= classes {
                let message = format!("the id {id} is not below the number of classes, {classes}");
                return Err(Error::new(ErrorKind::Dimension, message));
            }
        }
        Ok(())
    }

    /// The id of the token with this name.
    pub fn class(&self, name: &str) -> Option<u32> {
        self.model.class(name).map(|class| class + self.first)
    }

    /// The ids before each text.
    pub fn prefix(&self) -> &[u32] {
        &self.prefix
    }

    /// The ids after each text.
    pub fn suffix(&self) -> &[u32] {
        &self.suffix
    }

    /// The number of classes. `None` for ready ids and whole numbers, unless `dim` or a state list tells.
    pub fn classes(&self) -> Option<usize> {
        self.classes
    }

    /// Whether it is a trained model. Such a one takes any text, and is slow enough to be left to the
    /// threads that fill batches.
    pub fn is_subword(&self) -> bool {
        self.is_subword
    }

    /// The model's file, or the state list.
    pub fn files(&self) -> &[PathBuf] {
        &self.files
    }
}

impl ClassNames for Tokenizer {
    fn name(&self, class: u32) -> Option<String> {
        if self.first == 0 { self.model.name(class) } else { AfterBlank(&*self.model).name(class) }
    }

    fn decode(&self, classes: &[u32]) -> Result<String> {
        let classes = classes.strip_prefix(&self.prefix[..]).unwrap_or(classes);
        let classes = classes.strip_suffix(&self.suffix[..]).unwrap_or(classes);
        if self.first == 0 { self.model.decode(classes) } else { AfterBlank(&*self.model).decode(classes) }
    }
}

/// Refuses a model that would cut the separator's `token` into pieces, or take it for unknown.
fn check_separator(model: &dyn TokenModel, options: &TokenizerOptions, token: &str) -> Result<()> {
    let remedy = match options.kind {
        TokenizerKind::Listed(Unit::Label) => return Err(Error::config("a label takes no `separator`")),
        // Bytes spell everything out, and lose nothing.
        TokenizerKind::Bytes => return Ok(()),
        TokenizerKind::File(_) => {
            "add it to a tokenizer.json with `add_tokens`, or to SentencePiece's `user_defined_symbols`"
        }
        TokenizerKind::Listed(_) => {
            "add it to `states`; `framefeed vocab` does so when it is given the config"
        }
        TokenizerKind::Ids => "among ids, it must be one too",
    };
    let (mut ids, separator) = (Vec::new(), options.separator.as_deref().unwrap_or(token));
    let spells_it = |&id: &u32| {
        model.class(token) == Some(id) || model.decode(&[id]).is_ok_and(|text| text.trim() == token)
    };
    if model.encode(separator.trim_end(), &mut ids).is_ok() && ids.iter().any(spells_it) {
        return Ok(());
    }
    Err(Error::config(format!("the tokenizer cannot keep the separator {token:?} as one token")).note(remedy))
}

fn open_model(options: &TokenizerOptions) -> Result<Box<dyn TokenModel>> {
    let needless = |key: &str| Error::config(format!("tokenizer = \"{}\" takes no `{key}`", options.kind));
    let states = options.states.as_ref().map(|states| states.open(&options.io, &options.base)).transpose()?;
    match (&options.kind, states) {
        (TokenizerKind::Listed(Unit::Label), None) if options.unknown.is_none() => Ok(Box::new(WholeNumbers)),
        (&TokenizerKind::Listed(unit), states) => Ok(Box::new(Listed::open(unit, states, options)?)),
        _ if options.unknown.is_some() => Err(needless("unknown")),
        (TokenizerKind::Ids, states) => Ok(Box::new(Ids(states))),
        (_, Some(_)) => Err(needless("states")),
        (TokenizerKind::Bytes, None) => Ok(Box::new(Utf8Bytes)),
        (TokenizerKind::File(path), None) => {
            let path = options.base.join(path);
            open_trained(&options.io, &path).map_err(|error| error.in_file(path))
        }
    }
}

fn open_trained(io: &Io, path: &Path) -> Result<Box<dyn TokenModel>> {
    if !path.exists() && !io.is_file(path) {
        return Err(Error::config("there is no such tokenizer")
            .note("expected a SentencePiece model, a tokenizer.json, \"bytes\", \"chars\", \"words\", \"label\" or \"ids\""));
    }
    let bytes = io.read_text(path)?;
    // A model starts with a line feed too, but then with a length.
    let is_json = bytes.trim_ascii().starts_with(b"{") && bytes.trim_ascii().ends_with(b"}");
    match is_json || files::has_extension(path, &["json"]) {
        #[cfg(feature = "tokenizers")]
        true => Ok(Box::new(super::hugging_face::HuggingFace::parse(&bytes)?)),
        #[cfg(feature = "sentencepiece")]
        false => Ok(Box::new(super::sentencepiece::SentencePiece::parse(&bytes)?)),
        #[allow(unreachable_patterns, reason = "a build may have both features")]
        is_json => {
            let feature = if is_json { "tokenizers" } else { "sentencepiece" };
            Err(Error::config(format!("this build leaves out the cargo feature `{feature}`"))
                .note(format_args!("build with `--features {feature}`, or use the Python package's command")))
        }
    }
}
