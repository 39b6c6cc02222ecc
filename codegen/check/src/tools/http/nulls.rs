//! Settles which nulls of a body are sent. Any other means "left out", which is what models write it for.

use std::collections::HashSet;

use toolwright_plan::{BodyFormat, InnerNull, JsonTemplate, Kind, Type};

use super::Draft;
use super::body::{holds, key_of, plain};
use crate::Report;

/// Applies `send_null`, and marks the parameters inside which a null can be data.
pub(super) fn settle(draft: &mut Draft<'_>, report: &mut Report) {
    let Draft {
        http, arguments, ..
    } = draft;
    let json = http
        .body
        .as_ref()
        .filter(|body| body.format == BodyFormat::Json);
    for (index, argument) in arguments.all.iter_mut().enumerate() {
        let field = &mut argument.param.field;
        let is_in_json =
            || json.is_some_and(|body| body.rest == Some(index) || holds(&body.tree, index));
        let Some(at) = argument
            .declared
            .and_then(|declared| declared.send_null.as_ref())
        else {
            if field.ty.kind.is_nested() && is_in_json() && has_null_as_data(&field.ty) {
                field.ty.inner_null = InnerNull::Data;
            }
            continue;
        };
        // A whole body cannot be null, so the key is for the fields in it.
        if json
            .is_some_and(|body| body.tree == JsonTemplate::Param(index) || body.rest == Some(index))
        {
            field.ty.inner_null = InnerNull::Meaningful;
            continue;
        }
        if !is_in_json() {
            let Some(key) = http
                .body
                .as_ref()
                .and_then(|body| key_of(&body.tree, index))
            else {
                let message = format!(
                    "only a member of the body can be sent as null, and `{}` is none",
                    field.name
                );
                report.error(at, message);
                continue;
            };
            http.encodings.entry(index).or_insert_with(|| plain(key));
        }
        (field.optional, field.ty.sends_null, field.ty.nullable) = (true, true, false);
    }
}

/// Whether `ty` has an optional field whose null [`InnerNull::Data`] would keep.
fn has_null_as_data(ty: &Type) -> bool {
    // Named types can form a chain of any length, so they wait in a list and not on the stack.
    let (mut waiting, mut seen) = (vec![(ty.kind.clone(), InnerNull::Data)], HashSet::new());
    while let Some((kind, nulls)) = waiting.pop() {
        let inner = match &kind {
            Kind::Named(named) => {
                if seen.insert((named.path.clone(), nulls == InnerNull::Data)) {
                    waiting.push((named.definition().ty().kind.clone(), nulls));
                }
                continue;
            }
            Kind::Object(fields)
                if fields
                    .iter()
                    .any(|field| field.optional && nulls.keeps(&field.ty)) =>
            {
                return true;
            }
            Kind::Array(_) => nulls.in_list(),
            _ => nulls,
        };
        waiting.extend(
            kind.children()
                .into_iter()
                .map(|child| (child.kind.clone(), inner)),
        );
    }
    false
}
