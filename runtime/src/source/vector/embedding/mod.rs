//! Turns texts into vectors, on a server or in the process.

#[cfg(feature = "local-embeddings")]
mod local;
mod remote;

use toolwright_plan::{Model, ModelProvider};

use crate::{Error, Result};

pub(super) enum Embedder {
    Remote(Box<remote::Remote>),
    #[cfg(feature = "local-embeddings")]
    Local(std::sync::Arc<local::Local>),
}

impl Embedder {
    /// The entry `name` of `models`.
    pub(super) fn new(name: &str, model: &Model) -> Result<Self> {
        match model.provider {
            ModelProvider::Openai => Ok(Self::Remote(Box::new(remote::Remote::new(name, model)?))),
            ModelProvider::OpenaiResponses | ModelProvider::Anthropic | ModelProvider::Gemini => {
                Err(Error::failed(format_args!(
                    "the provider of `{name}` is only for chat"
                )))
            }
            #[cfg(feature = "local-embeddings")]
            ModelProvider::Local => Ok(Self::Local(local::Local::named(
                model.model.resolve()?.trim(),
                model.base.as_deref(),
            ))),
            #[cfg(not(feature = "local-embeddings"))]
            ModelProvider::Local => Err(crate::core::call::feature_is_off("local-embeddings")),
        }
    }

    /// Fetches and loads a local model. No call's time limit covers this, or on a slow line none could ever work.
    pub(super) async fn ready(&self) -> Result<()> {
        match self {
            Self::Remote(_) => Ok(()),
            #[cfg(feature = "local-embeddings")]
            Self::Local(local) => local.loaded().await.map(drop),
        }
    }

    /// One vector for each text, in their order. A server that is busy is waited for within `time`.
    pub(super) async fn embed(
        &self,
        texts: Vec<String>,
        time: std::time::Duration,
    ) -> Result<Vec<Vec<f32>>> {
        let vectors = match self {
            Self::Remote(remote) => remote.embed(texts, time).await?,
            #[cfg(feature = "local-embeddings")]
            Self::Local(local) => local.embed(texts).await?,
        };
        let is_usable = |vector: &Vec<f32>| {
            vector.iter().all(|n| n.is_finite()) && vector.iter().any(|n| *n != 0.0)
        };
        if !vectors.iter().all(is_usable) {
            return Err(Error::failed(
                "the embedding model gave a vector that is empty, all zeros or not finite",
            ));
        }
        if vectors
            .iter()
            .any(|vector| vector.len() != vectors[0].len())
        {
            return Err(Error::failed(
                "the embedding model gave vectors of different dimensions",
            ));
        }
        Ok(vectors)
    }
}
