//! The tokenizer: a model, with a blank before its classes and special tokens around its texts.

use std::borrow::Cow;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

use framefeed_core::{AfterBlank, ClassNames, Error, ErrorKind, Result, lacks, limits};
use framefeed_io::{Io, files};

use super::affix::{AffixToken, named_by_fields};
use super::listed::Listed;
use super::location::locate;
use super::model::TokenModel;
use super::options::{Token, TokenizerKind, TokenizerOptions};
use super::plain::{Ids, Utf8Bytes, WholeNumbers};
use super::specials::Specials;
use super::unit::Unit;
use crate::{MarkedText, Template};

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
    prefix: Vec<AffixToken>,
    suffix: Vec<AffixToken>,
    placeholder: Option<u32>,
    /// They are looked for only once a [`MarkedText`] needs them.
    specials: OnceLock<Specials>,
    options: TokenizerOptions,
    files: Vec<PathBuf>,
}

impl Tokenizer {
    /// Reads the model or the state list, and looks up the special tokens.
    pub fn open(options: &TokenizerOptions) -> Result<Self> {
        let ((model, file), first) = (open_model(options)?, u32::from(options.reserve_blank));
        options.separator_token().map_or(Ok(()), |token| check_separator(&*model, options, token))?;
        let own = model.classes().map(|classes| classes + first as usize);
        if let Some((dim, own)) = options.dim.zip(own).filter(|(dim, own)| dim < own) {
            return Err(Error::config(format!("dim is {dim}, but the tokenizer makes {own} classes")));
        }
        let classes = options.dim.or(own);
        let class = |name: &str| model.class(name).map(|class| class + first);
        let affix = |key, tokens: &[Token]| -> Result<Vec<_>> {
            tokens.iter().map(|token| AffixToken::new(key, token, &class, classes)).collect()
        };
        let (prefix, suffix) = (affix("prefix", &options.prefix)?, affix("suffix", &options.suffix)?);
        let placeholder = affix("placeholder.token", options.placeholder.as_slice())?.pop();
        let placeholder = placeholder
            .map(|token| token.fixed().ok_or_else(|| Error::config("placeholder.token takes no fields")))
            .transpose()?;
        let list = options.states.as_ref().and_then(|states| states.file(&options.base));
        let (specials, options, files) =
            (OnceLock::new(), options.clone(), file.into_iter().chain(list).collect());
        Ok(Self { model, first, classes, prefix, suffix, placeholder, specials, options, files })
    }

    /// What it was opened with.
    pub fn options(&self) -> &TokenizerOptions {
        &self.options
    }

    /// The ids of `text`, between the prefix and the suffix. It is an error if those have [fields](Self::fields).
    pub fn encode(&self, text: &str) -> Result<Vec<u32>> {
        let mut ids = Vec::with_capacity(self.prefix.len() + text.len() + self.suffix.len());
        self.append_prefix(|field| Err(lacks(field)), &mut ids)?;
        self.append(text, &mut ids)?;
        self.append_suffix(|field| Err(lacks(field)), &mut ids)?;
        Ok(ids)
    }

    /// Adds the ids of `text` alone to `ids`. As in the model's own library, the name of a special token becomes that.
    pub fn append(&self, text: &str, ids: &mut Vec<u32>) -> Result<()> {
        let before = ids.len();
        self.model.encode(text, ids)?;
        self.make_classes(&mut ids[before..])
    }

    /// The template with all the special tokens marked that it spells, so that it can be filled for
    /// [`append_marked`](Self::append_marked).
    pub fn mark(&self, template: &Template) -> Template {
        template.with_tokens(|text| self.specials().find(text))
    }

    /// Adds the ids of a text to `ids`. It gets the special tokens that are marked in it, and no others.
    pub fn append_marked(&self, marked: &MarkedText, ids: &mut Vec<u32>) -> Result<()> {
        let (text, model, specials, before) = (&marked.text, &*self.model, self.specials(), ids.len());
        let wanted = self.marked_tokens(marked)?;
        // A field may name a token otherwise than the model does, as `<|German|>` names `<|de|>`.
        let mut respelt = Cow::from(&**text);
        for (name, id) in
            wanted.iter().rev().filter(|(name, id)| model.class(&text[name.clone()]) != Some(*id))
        {
            respelt.to_mut().replace_range(name.clone(), &model.name(*id).unwrap_or_default());
        }
        // Only the whole text is sure to get the library's ids, since the space beside a special token may depend on it.
        let is_right = model.encode(&respelt, ids).is_ok()
            && ids[before..].iter().filter(|&&id| specials.contains(id)).eq(wanted.iter().map(|(_, id)| id));
        if !is_right {
            ids.truncate(before);
            let mut done = 0;
            for (name, id) in wanted {
                specials.encode_as_text(model, &text[done..name.start], ids)?;
                ids.push(id);
                done = name.end;
            }
            specials.encode_as_text(model, &text[done..], ids)?;
        }
        self.make_classes(&mut ids[before..])
    }

    /// Fails if a text marks a token that the tokenizer lacks.
    pub fn check_marked(&self, marked: &MarkedText) -> Result<()> {
        self.marked_tokens(marked).map(drop)
    }

    /// Where each marked token stands, with the model's id for it. Bytes spell everything out, and so have none.
    fn marked_tokens(&self, marked: &MarkedText) -> Result<Vec<(Range<usize>, u32)>> {
        let with_id = |name: &Range<usize>| {
            Ok((name.clone(), named_by_fields(&marked.text[name.clone()], &|own| self.model.class(own))?))
        };
        marked.tokens.iter().filter(|_| self.options.kind != TokenizerKind::Bytes).map(with_id).collect()
    }

    fn specials(&self) -> &Specials {
        let placeholder = self.placeholder.and_then(|id| id.checked_sub(self.first));
        self.specials.get_or_init(|| Specials::of(&*self.model, self.options.separator_token(), placeholder))
    }

    /// Turns the model's ids into the stream's.
    fn make_classes(&self, ids: &mut [u32]) -> Result<()> {
        let classes = self.classes.unwrap_or(limits::MAX_SPARSE_DIM);
        for id in ids {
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

    /// The fields that name tokens of the prefix and the suffix.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.prefix.iter().chain(&self.suffix).filter_map(AffixToken::template).flat_map(Template::fields)
    }

    /// The ids before each text, with `None` for those that fields name.
    pub fn prefix(&self) -> impl Iterator<Item = Option<u32>> {
        self.prefix.iter().map(AffixToken::fixed)
    }

    /// The same of the ids after each text.
    pub fn suffix(&self) -> impl Iterator<Item = Option<u32>> {
        self.suffix.iter().map(AffixToken::fixed)
    }

    /// Adds the prefix of an utterance whose fields have these `values`.
    pub fn append_prefix<'a>(
        &self,
        values: impl Fn(&str) -> Result<Cow<'a, str>>,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        self.prefix
            .iter()
            .try_for_each(|token| token.id(&|name| self.class(name), &values).map(|id| ids.push(id)))
    }

    /// Adds its suffix.
    pub fn append_suffix<'a>(
        &self,
        values: impl Fn(&str) -> Result<Cow<'a, str>>,
        ids: &mut Vec<u32>,
    ) -> Result<()> {
        self.suffix
            .iter()
            .try_for_each(|token| token.id(&|name| self.class(name), &values).map(|id| ids.push(id)))
    }

    /// The id of the token that stands for audio.
    pub fn placeholder(&self) -> Option<u32> {
        self.placeholder
    }

    /// Whether these ids can be a prefix or a suffix.
    fn may_be(&self, affix: &[AffixToken], ids: &[u32]) -> bool {
        affix.iter().zip(ids).all(|(token, &id)| match token {
            &AffixToken::Fixed(own) => own == id,
            AffixToken::OfFields(template) => self.name(id).is_some_and(|name| template.may_give(&name)),
        })
    }

    /// The number of classes. `None` for ready ids and whole numbers, unless `dim` or a state list tells.
    pub fn classes(&self) -> Option<usize> {
        self.classes
    }

    /// Whether it is a trained model. Such a one takes any text, and is slow enough to be left to the
    /// threads that fill batches.
    pub fn is_subword(&self) -> bool {
        matches!(self.options.kind, TokenizerKind::File(_))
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
        let parts = classes.split_at_checked(self.prefix.len());
        let classes = parts.filter(|own| self.may_be(&self.prefix, own.0)).map_or(classes, |own| own.1);
        let parts = classes.len().checked_sub(self.suffix.len()).map(|end| classes.split_at(end));
        let classes = parts.filter(|own| self.may_be(&self.suffix, own.1)).map_or(classes, |own| own.0);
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

/// The model, and its file if it is a trained one.
fn open_model(options: &TokenizerOptions) -> Result<(Box<dyn TokenModel>, Option<PathBuf>)> {
    let needless = |key: &str| Error::config(format!("tokenizer = \"{}\" takes no `{key}`", options.kind));
    let states = options.states.as_ref().map(|states| states.open(&options.io, &options.base)).transpose()?;
    let model: Box<dyn TokenModel> = match (&options.kind, states) {
        (TokenizerKind::Listed(Unit::Label), None) if options.unknown.is_none() => Box::new(WholeNumbers),
        (&TokenizerKind::Listed(unit), states) => Box::new(Listed::open(unit, states, options)?),
        _ if options.unknown.is_some() => return Err(needless("unknown")),
        (TokenizerKind::Ids, states) => Box::new(Ids(states)),
        (_, Some(_)) => return Err(needless("states")),
        (TokenizerKind::Bytes, None) => Box::new(Utf8Bytes),
        (TokenizerKind::File(named), None) => {
            let path = locate(&options.io, &options.base, named)?;
            return Ok((open_trained(&options.io, &path).map_err(|error| error.in_file(&path))?, Some(path)));
        }
    };
    Ok((model, None))
}

fn open_trained(io: &Io, path: &Path) -> Result<Box<dyn TokenModel>> {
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
