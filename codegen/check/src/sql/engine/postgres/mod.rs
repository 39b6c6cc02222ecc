//! PostgreSQL, which tells the type of each parameter and column.

mod types;

use std::collections::BTreeMap;

use toolwright_plan::Kind;

use super::Engine;
use super::server::{Asking, Prepared, Refusal, Server, ServerEngine, hinted};
use crate::lock::{LockedParam, ServerType};
use crate::sql::lexer::Syntax;

pub(super) struct Postgres;

impl Engine for Postgres {
    fn syntax(&self) -> Syntax {
        Syntax { postgres_forms: true, nested_comments: true, ..Syntax::default() }
    }

    fn is_strictly_typed(&self) -> bool {
        true
    }

    fn cast(&self, kind: &Kind) -> Option<&'static str> {
        types::cast(kind)
    }

    fn server(&self) -> Option<&dyn ServerEngine> {
        Some(self)
    }
}

impl ServerEngine for Postgres {
    fn kind(&self, name: &str) -> Option<Kind> {
        types::kind(name)
    }

    fn quoted(&self, name: &str) -> String {
        format!("\"{}\"", name.replace('"', "\"\""))
    }

    fn cast_column(&self, name: &str, _: &ServerType) -> String {
        format!("{name}::text")
    }

    /// The server gives the types. A parameter's neighbours add only its column, and whether that takes NULL.
    fn params(
        &self,
        server: &mut dyn Server,
        asking: &Asking,
        prepared: &mut Prepared,
    ) -> Result<BTreeMap<String, LockedParam>, Refusal> {
        let mut params = hinted(server, &asking.hints(), |_, _, hinted| Some(hinted))?;
        params.retain(|name, _| asking.numbered().any(|(_, marked)| marked == name));
        for (index, name) in asking.numbered() {
            params.entry(name.to_owned()).or_default().ty = prepared.params[index].clone();
        }
        Ok(params)
    }
}
