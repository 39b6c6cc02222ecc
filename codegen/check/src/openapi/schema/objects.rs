//! The fields of an object: its properties, which of them are required, and the map of all other members.

use std::collections::HashSet;

use toolwright_plan::{Field, Kind, Type, names};

use super::{Hint, Schemas};
use crate::input::tree::Node;
use crate::openapi::parts::{Parts, all_entries};
use crate::openapi::{Result, flag, list, one_way};

impl Schemas {
    /// The type of the members that no property names, if the schema says that it has any.
    pub(super) fn rest(&mut self, parts: &Parts, hint: &Hint) -> Result<Option<Type>> {
        let patterns: Vec<_> = all_entries(parts, "patternProperties")
            .map(|entry| entry.value.clone())
            .collect();
        let schemas = match (
            parts
                .get("additionalProperties")
                .filter(|rest| rest.as_flag() != Some(false)),
            &patterns[..],
        ) {
            (None, []) => return Ok(None),
            (Some(only), []) | (None, [only]) => vec![only.clone()],
            _ => Vec::new(),
        };
        Ok(Some(Type {
            is_read_only: false,
            ..self.read(&schemas, hint)?
        }))
    }

    pub(super) fn fields(&mut self, parts: &Parts, hint: &Hint) -> Result<Vec<Field>> {
        let required = parts.0.iter().flat_map(|part| list(&part.node, "required"));
        let required: HashSet<_> = required
            .filter_map(Node::as_text)
            .map(|name| name.as_str())
            .collect();
        let mut fields = Vec::new();
        for property in self.properties(parts)? {
            // An inherited property has one type, named after the schema that declares it.
            let owner = property
                .owner
                .filter(|owner| Some(&**owner) != parts.name());
            let owner = owner.map_or_else(
                || hint.clone(),
                |owner| Hint {
                    name: names::pascal(&owner),
                    tool: None,
                },
            );
            let hint = owner.nested(&property.name);
            let mut is_required = required.contains(&*property.name);
            let read = self.gather(&property.schemas).and_then(|own| {
                // One Rust type serves both ways, and one of the two lacks such a field.
                let is_required_to_send =
                    is_required && own.flag("writeOnly") && !own.flag("readOnly");
                is_required &= !own.flag("readOnly") && !own.flag("writeOnly");
                let corrections = own.0.iter().filter(|part| part.is_override);
                let corrected = corrections
                    .into_iter()
                    .find_map(|part| flag(&part.node, "required"));
                is_required = corrected.unwrap_or(is_required);
                let is_required_to_send = is_required_to_send && corrected.is_none();
                Ok(Type {
                    is_required_to_send,
                    ..self.read_parts(own, &hint)?
                })
            });
            let ty = read.unwrap_or_else(|fault| self.broken(fault, &hint));
            fields.push(Field {
                name: property.name,
                ty,
                optional: !is_required,
                default: None,
            });
        }
        one_way::mark_references(&mut fields, parts);
        // Without a field, a key that is only named under `required` could not be sent. Many such
        // names are left over from a property that is gone, so it is not demanded.
        let listed: HashSet<_> = fields.iter().map(|field| field.name.as_str()).collect();
        let mut unlisted: Vec<_> = required
            .into_iter()
            .filter(|name| !listed.contains(name))
            .collect();
        unlisted.sort_unstable();
        if parts.get("additionalProperties").is_none() {
            fields.extend(
                unlisted
                    .into_iter()
                    .map(|name| Field::new(name, Type::default()).optional()),
            );
        }
        let is_parent = self.stands_for_heirs(parts);
        if let Some(values) = self
            .rest(parts, &hint.nested("value"))?
            .or(is_parent.then(Type::default))
        {
            let ty = Type {
                is_rest: true,
                ..Type::open(Kind::Map(values.into()))
            };
            fields.push(Field::new(
                "additional_properties",
                ty.described("The members that no other field names."),
            ));
        }
        Ok(fields)
    }
}
