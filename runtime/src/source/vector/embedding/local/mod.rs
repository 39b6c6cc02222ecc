//! Embeddings in the process, from a sentence-transformers model of the BERT family.

mod bert;
mod hub;
mod wordpiece;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::sync::OnceCell;

use self::bert::{Bert, Pooling};
use self::wordpiece::WordPiece;
use crate::source::vector::off_executor;
use crate::{Error, Result};

/// A model by its folder or its name on the hub, loaded at its first use.
pub(in crate::source::vector) struct Local {
    name: String,
    /// What a folder's path starts from.
    base: Option<PathBuf>,
    model: OnceCell<Arc<Model>>,
}

pub(super) struct Model {
    tokenizer: WordPiece,
    bert: Bert,
    pooling: Pooling,
    /// Text beyond this many tokens is not embedded.
    max_tokens: usize,
}

/// A name, and the folder that it stands for.
type Key = (String, Option<PathBuf>);

impl Local {
    /// The process holds each model once, however many stores use it.
    pub(super) fn named(name: &str, base: Option<&Path>) -> Arc<Self> {
        static MODELS: Mutex<BTreeMap<Key, Arc<Local>>> = Mutex::new(BTreeMap::new());
        let key = (name.to_owned(), folder(name, base));
        let new = || {
            Arc::new(Self {
                name: name.to_owned(),
                base: base.map(Path::to_owned),
                model: OnceCell::new(),
            })
        };
        MODELS
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .entry(key)
            .or_insert_with(new)
            .clone()
    }

    pub(super) async fn loaded(&self) -> Result<&Arc<Model>> {
        let load = || async {
            let folder = match folder(&self.name, self.base.as_deref()) {
                Some(folder) => folder,
                None => hub::cached(&self.name).await?,
            };
            off_executor(move || Model::load(&folder).map(Arc::new)).await?
        };
        self.model.get_or_try_init(load).await.map_err(|error| {
            Error::new(
                error.kind(),
                format_args!("cannot load the model `{}`: {}", self.name, error.message()),
            )
        })
    }

    pub(super) async fn embed(&self, texts: Vec<String>) -> Result<Vec<Vec<f32>>> {
        let mut vectors = Vec::with_capacity(texts.len());
        // One at a time: no padding is needed, and a dropped call stops after the text at hand.
        for text in texts {
            let model = self.loaded().await?.clone();
            let embed = move || {
                model.bert.embed(
                    &model.tokenizer.encode(&text, model.max_tokens),
                    model.pooling,
                )
            };
            let vector = off_executor(embed).await?;
            vectors.push(vector.map_err(|fault| {
                Error::failed(format_args!("the model `{}` failed: {fault}", self.name))
            })?);
        }
        Ok(vectors)
    }
}

impl Model {
    fn load(folder: &Path) -> Result<Self> {
        let read = |file: &str| {
            let path = folder.join(file);
            std::fs::read(&path)
                .map_err(|fault| Error::unavailable(format_args!("{}: {fault}", path.display())))
        };
        let optional = |file| {
            if folder.join(file).exists() {
                parse(file, &read(file)?)
            } else {
                Ok(Value::Null)
            }
        };
        let config: Value = parse(hub::CONFIG, &read(hub::CONFIG)?)?;
        bert::require_supported(&config)?;
        let config: bert::Config =
            serde_json::from_value(config).map_err(|fault| unreadable(hub::CONFIG, fault))?;

        let pooling = optional(hub::POOLING)?;
        let modes = pooling
            .as_object()
            .into_iter()
            .flatten()
            .filter(|(_, on)| **on == true);
        let modes: Vec<_> = modes
            .filter_map(|(key, _)| key.strip_prefix("pooling_mode_"))
            .chain(pooling["pooling_mode"].as_str())
            .collect();
        let pooling = match modes[..] {
            [] | ["mean_tokens" | "mean"] => Pooling::Mean,
            ["cls_token" | "cls"] => Pooling::First,
            _ => {
                return Err(Error::failed(
                    "it pools neither by the mean nor by the first token",
                ));
            }
        };
        let modules = optional(hub::MODULES)?;
        let mut modules = modules
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(|module| module["type"].as_str()?.rsplit('.').next());
        if let Some(other) =
            modules.find(|module| !["Transformer", "Pooling", "Normalize"].contains(module))
        {
            return Err(Error::failed(format_args!(
                "it has a `{other}` module, which does not run in the process"
            )));
        }

        let settings = optional(hub::TOKENIZER)?;
        let tokenizer = if folder.join(hub::VOCABULARY).exists() {
            let text = String::from_utf8(read(hub::VOCABULARY)?)
                .map_err(|fault| unreadable(hub::VOCABULARY, fault))?;
            WordPiece::of_vocabulary(&text, &settings)
                .map_err(|fault| unreadable(hub::VOCABULARY, fault))?
        } else {
            WordPiece::of_pipeline(&parse(hub::PIPELINE, &read(hub::PIPELINE)?)?)
                .map_err(|fault| unreadable(hub::PIPELINE, fault))?
        };
        // For no limit, transformers writes a number that is too large for any integer.
        let trained = optional(hub::SENTENCE)?["max_seq_length"]
            .as_u64()
            .or(settings["model_max_length"].as_u64());
        let trained = trained.map_or(usize::MAX, |tokens| tokens as usize);
        let bert = Bert::load(&config, &read(hub::WEIGHTS)?)
            .map_err(|fault| unreadable(hub::WEIGHTS, fault))?;
        Ok(Self {
            tokenizer,
            bert,
            pooling,
            max_tokens: trained.min(config.max_position_embeddings),
        })
    }
}

/// The folder `name`, if there is one.
fn folder(name: &str, base: Option<&Path>) -> Option<PathBuf> {
    base.unwrap_or(Path::new(""))
        .join(name)
        .canonicalize()
        .ok()
        .filter(|path| path.is_dir())
}

fn parse<T: DeserializeOwned>(file: &str, json: &[u8]) -> Result<T> {
    serde_json::from_slice(json).map_err(|fault| unreadable(file, fault))
}

fn unreadable(file: &str, fault: impl std::fmt::Display) -> Error {
    Error::failed(format_args!("its {file} cannot be used: {fault}"))
}
