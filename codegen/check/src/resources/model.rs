//! An entry of `models`.

use toolwright_plan::{Model, ModelProvider};

use crate::input::tree::{Entry, Key, Shape};
use crate::input::{template, web};
use crate::{Diagnostic, Report};

pub const KEYS: &[Key] = &[
    Key::optional(
        "provider",
        Shape::Keyword(&["openai", "openai-responses", "anthropic", "gemini", "local"]),
        "`openai` (the default) for any compatible server, another API for chat, or `local` for embeddings in the process.",
    ),
    Key::required("model", Shape::Text, "The provider's name for the model."),
    Key::optional(
        "base_url",
        Shape::Text,
        "The server, up to and including `/v1`.",
    ),
    Key::optional("api_key", Shape::Text, "The key, best written `${NAME}`."),
    Key::optional(
        "options",
        Shape::Map(&Shape::Any),
        "Further members of each request, such as `temperature`.",
    ),
];

const OWN_MEMBERS: [&str; 8] = [
    "model",
    "messages",
    "input",
    "contents",
    "stream",
    "system",
    "instructions",
    "systemInstruction",
];

pub fn read(Entry { value, .. }: &Entry, report: &mut Report) -> Option<Model> {
    let table = value.table("a model", &[KEYS], report)?;
    let provider = match table.keyword("provider", report).map(|word| word.value) {
        Some("openai-responses") => ModelProvider::OpenaiResponses,
        Some("anthropic") => ModelProvider::Anthropic,
        Some("gemini") => ModelProvider::Gemini,
        Some("local") => ModelProvider::Local,
        _ => ModelProvider::Openai,
    };
    let is_local = provider == ModelProvider::Local;
    for at in ["base_url", "api_key", "options"]
        .into_iter()
        .filter_map(|key| table.key_span(key))
        .filter(|_| is_local)
    {
        let fault = Diagnostic::error(format!(
            "a `local` model runs in the process, so it has no `{}`",
            at.text()
        ));
        report.push(
            fault
                .at(at)
                .help("for a server on this machine, use `provider: openai`"),
        );
    }
    let base_url = table
        .text("base_url", report)
        .and_then(|url| web::fixed_url(&url, report));
    let api_key = table.text("api_key", report).and_then(|text| {
        let key = template::setting(&text, report)?;
        template::warn_of_secret("api_key", &key, text.span(), report);
        Some(key)
    });
    let model = template::setting(&table.text("model", report)?, report)?;
    let mut options = serde_json::Map::new();
    for Entry { key, value, .. } in table.entries("options", report) {
        if OWN_MEMBERS.contains(&key.as_str()) {
            report.error(
                key.span(),
                format!("`{key}` is set for each request, so it cannot be an option"),
            );
        }
        options.insert(key.to_string(), value.to_json());
    }
    let base = std::path::absolute(table.span.source().folder().join("."))
        .ok()
        .filter(|_| is_local);
    Some(Model {
        provider,
        model,
        base_url,
        api_key,
        options,
        base,
    })
}
