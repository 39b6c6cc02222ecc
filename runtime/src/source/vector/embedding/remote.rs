//! Embeddings from an OpenAI-compatible server.

use reqwest::header::AUTHORIZATION;
use serde::Deserialize;
use serde_json::json;
use toolwright_plan::{Model, Template};

use crate::source::vector::endpoint::Endpoint;
use crate::{ErrorKind, Result};

pub(in crate::source::vector) struct Remote {
    endpoint: Endpoint,
    model: String,
    options: serde_json::Map<String, serde_json::Value>,
}

#[derive(Deserialize)]
struct Reply {
    data: Vec<Item>,
}

#[derive(Deserialize)]
struct Item {
    /// Some servers leave it out, and answer in order.
    index: Option<usize>,
    embedding: Vec<f32>,
}

impl Remote {
    pub(super) fn new(name: &str, model: &Model) -> Result<Self> {
        let url = model
            .base_url
            .clone()
            .unwrap_or_else(|| Template::text("https://api.openai.com/v1"));
        let mut endpoint = Endpoint::new(&format!("the model `{name}`"), &url)?;
        let key = model.api_key.as_ref().map(Template::resolve).transpose()?;
        if let Some(key) = key.filter(|key| !key.trim().is_empty()) {
            endpoint.authorize(AUTHORIZATION, &format!("Bearer {}", key.trim()))?;
        }
        Ok(Self {
            endpoint,
            model: model.model.resolve()?,
            options: model.options.clone(),
        })
    }

    pub(super) async fn embed(
        &self,
        texts: Vec<String>,
        time: std::time::Duration,
    ) -> Result<Vec<Vec<f32>>> {
        let mut request = json!(self.options);
        (request["model"], request["input"]) = (json!(self.model), json!(texts));
        let retries = crate::client::Retries::of_models(2, time);
        let Reply { mut data } = self
            .endpoint
            .exchange_with(retries, &["embeddings"], Some(&request))
            .await?;
        data.sort_by_key(|item| item.index);
        if data.len() != texts.len()
            || data
                .iter()
                .enumerate()
                .any(|(at, item)| item.index.is_some_and(|index| index != at))
        {
            let what = format_args!("did not give one vector for each of {} texts", texts.len());
            return Err(self.endpoint.peer.error(ErrorKind::Failed, what));
        }
        Ok(data.into_iter().map(|item| item.embedding).collect())
    }
}
