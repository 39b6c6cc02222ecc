//! `overrides`: what a user knows better than the document.

use std::sync::Arc;

use super::parts::id;
use super::{Result, Schemas};
use crate::input::tree::{Content, Entry, Node, Text};
use crate::{Diagnostic, Report, resources};

impl Schemas {
    /// Makes `entry`'s schema hold in place of, or beside, the one that its key names.
    pub(super) fn add_override(&mut self, Entry { key, value }: &Entry, report: &mut Report) {
        let mut correction = value.clone();
        if value.as_text().is_some() {
            let entry = Entry {
                key: Text::at("type", &value.span),
                value: value.clone(),
            };
            correction.content = Content::Map(Arc::new([entry]));
        }
        let Some(table) = correction.table("an override", &[resources::OVERRIDE], report) else {
            return;
        };
        table.keyword("type", report);
        table.flag("nullable", report);
        match self.overridden(key) {
            Ok(schemas) => self.overrides.extend(
                schemas
                    .iter()
                    .map(|schema| (id(schema), correction.clone())),
            ),
            Err(fault) => report.push(fault),
        }
    }

    /// The schemas that `Issue`, `Issue.user.login` or a JSON pointer names.
    fn overridden(&self, key: &Text) -> Result<Vec<Node>> {
        if key.contains('#') {
            return Ok(vec![self.document.target(key)?.node()?]);
        }
        let named = self
            .document
            .at(self.document.schemas_path())?
            .map(|all| all.entries())
            .transpose()?;
        let named = named.unwrap_or_default();
        // A schema's name may hold dots itself.
        let rest_after = |name: &str| {
            key.strip_prefix(name)
                .filter(|rest| rest.is_empty() || rest.starts_with('.'))
        };
        let found = named
            .iter()
            .filter_map(|(name, schema)| Some((rest_after(name)?, schema)));
        let Some((rest, schema)) = found.min_by_key(|(rest, _)| rest.len()) else {
            let name = key.split('.').next().unwrap_or_default();
            return Err(Diagnostic::error(format!("the document has no schema `{name}`"))
                .at(key.span())
                .help(
                    "write `Schema.property`, or a pointer such as `#/paths/~1pets/get/parameters/0/schema`",
                )
                .suggest(name, named.iter().map(|(name, _)| name.as_str())));
        };
        let mut schemas = vec![self.document.follow(schema.clone())?.node()?];
        for name in rest.split('.').skip(1) {
            let mut parts = self.gather(&schemas)?;
            if let Some(items) = parts.get("items").cloned() {
                parts = self.gather(&[items])?;
            }
            let properties = self.properties(&parts)?;
            let Some(property) = properties.iter().find(|property| property.name == name) else {
                return Err(Diagnostic::error(format!(
                    "`{key}` leads nowhere: there is no property `{name}`"
                ))
                .at(key.span())
                .help(format!(
                    "to add one, give its schema `properties: {{{name}: {{type: ..}}}}`"
                ))
                .suggest(
                    name,
                    properties.iter().map(|property| property.name.as_str()),
                ));
            };
            schemas = property.schemas.clone();
        }
        Ok(schemas)
    }
}
