//! Build errors for tools that need a feature of the runtime that is off.

use std::collections::BTreeMap;

use proc_macro2::TokenStream;
use quote::quote;
use toolwright_plan::{Action, Bundle, DatabaseRef, ModelProvider, Resources, StoreProvider, Tool};

/// One assertion for each feature, naming the first tool that needs it.
pub(crate) fn guards(bundle: &Bundle) -> TokenStream {
    let mut needed = BTreeMap::new();
    for tool in &bundle.tools {
        let json_path = has_condition(&tool.action).then_some("conditions");
        let rate_limit = tool.signature.rate_limit.map(|_| "rate-limits");
        for feature in features(tool, &bundle.resources)
            .into_iter()
            .chain(json_path)
            .chain(rate_limit)
        {
            needed.entry(feature).or_insert(&tool.signature.name);
        }
    }
    let guards = needed.into_iter().map(|(feature, tool)| {
        let constant = super::name(&feature.to_uppercase().replace('-', "_"));
        let feature = if feature == "sql" {
            "sqlite`, `postgres` or `mysql"
        } else {
            feature
        };
        let message = if feature == "durable" {
            format!(
                "the workflow `{tool}` is durable: add the crate toolwright-temporal to Cargo.toml"
            )
        } else {
            format!(
                "the tool `{tool}` needs toolwright's feature `{feature}`: turn it on in Cargo.toml"
            )
        };
        quote!(
            const _: () = assert!(__tw::features::#constant, #message);
        )
    });
    guards.collect()
}

fn has_condition(action: &Action) -> bool {
    match action {
        Action::Http(http) => http.success.is_some(),
        Action::Sql(sql) => sql
            .statements
            .iter()
            .any(|statement| statement.success.is_some()),
        Action::Vector(vector) => vector.success.is_some(),
        Action::Native(native) => native.success.is_some(),
        Action::Mcp(mcp) => mcp.success.is_some(),
        Action::Query(_) | Action::Workflow(_) => false,
    }
}

fn features(tool: &Tool, resources: &Resources) -> Vec<&'static str> {
    match &tool.action {
        Action::Http(_) => vec!["http"],
        Action::Workflow(saved) if saved.graph.is_durable => vec!["flows", "durable"],
        Action::Workflow(_) => vec!["flows"],
        Action::Sql(sql) => {
            let datasource = match &sql.database {
                DatabaseRef::Named(name) => resources.datasources.get(name),
                DatabaseRef::Inline(datasource) => Some(datasource),
            };
            vec![
                datasource
                    .and_then(|datasource| datasource.driver)
                    .map_or("sql", |driver| driver.feature()),
            ]
        }
        Action::Query(query) => {
            let datasource = resources.datasources.get(&query.datasource);
            let driver = datasource.and_then(|datasource| datasource.driver);
            vec!["query", driver.map_or("sql", |driver| driver.feature())]
        }
        Action::Vector(vector) => {
            let store = resources.vectorstores.get(&vector.store);
            let model = store.and_then(|store| resources.models.get(store.embedding.as_ref()?));
            let postgres = store.is_some_and(|store| {
                store.provider == StoreProvider::Pgvector
                    && (store.url.is_some() || store.datasource.is_some())
            });
            let local = model.is_some_and(|model| model.provider == ModelProvider::Local);
            [
                Some("vector"),
                postgres.then_some("postgres"),
                local.then_some("local-embeddings"),
            ]
            .into_iter()
            .flatten()
            .collect()
        }
        Action::Native(_) => Vec::new(),
        Action::Mcp(_) => vec!["mcp"],
    }
}
