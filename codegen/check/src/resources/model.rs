//! An entry of `models`.

use toolwright_plan::{Model, ModelProvider};

use crate::tree::{Entry, Key, Shape};
use crate::{Diagnostic, Report, template, web};

pub const KEYS: &[Key] = &[
    Key::optional(
        "provider",
        Shape::Keyword(&["openai", "local"]),
        "`openai` (the default) for any compatible server, `local` for embeddings in the process.",
    ),
    Key::required("model", Shape::Text, "The provider's name for the model."),
    Key::optional("base_url", Shape::Text, "The server, up to and including `/v1`."),
    Key::optional("api_key", Shape::Text, "The bearer token, best written `${NAME}`."),
];

pub fn read(Entry { value, .. }: &Entry, report: &mut Report) -> Option<Model> {
    let table = value.table("a model", &[KEYS], report)?;
    let is_local = table.keyword("provider", report).is_some_and(|word| word.value == "local");
    for at in ["base_url", "api_key"].into_iter().filter_map(|key| table.key_span(key)).filter(|_| is_local) {
        let fault =
            Diagnostic::error(format!("a `local` model runs in the process, so it has no `{}`", at.text()));
        report.push(fault.at(at).help("for a server on this machine, use `provider: openai`"));
    }
    let base_url = table.text("base_url", report).and_then(|url| web::fixed_url(&url, report));
    let api_key = table.text("api_key", report).and_then(|text| {
        let key = template::setting(&text, report)?;
        template::warn_of_secret("api_key", &key, text.span(), report);
        Some(key)
    });
    let model = template::setting(&table.text("model", report)?, report)?;
    let provider = if is_local { ModelProvider::Local } else { ModelProvider::Openai };
    let base = std::path::absolute(table.span.source().folder().join(".")).ok().filter(|_| is_local);
    Some(Model { provider, model, base_url, api_key, base })
}
