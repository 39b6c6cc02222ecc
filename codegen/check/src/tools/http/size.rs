//! Warns of a schema that is too large to show whole to a model, and names what makes it so.

use std::cmp::Reverse;
use std::collections::VecDeque;

use toolwright_plan::{Field, Http, Kind, Listing, Side, Type};

use super::Draft;
use super::result::{Shaping, member};
use crate::Diagnostic;
use crate::input::tree::Text;
use crate::tools::arguments::Argument;

/// How many types are looked into for a plain field to give as an example.
const MOST_SEARCHED: usize = 100;

impl Shaping<'_> {
    /// `tool` has been read without a fault.
    pub(super) fn warn_of_size(&mut self, tool: &str, operation: &Text, draft: &Draft<'_>) {
        let warning = |what: &str, side: Side, blamed: &[&str]| {
            let cap = side.cap();
            let mut message = format!(
                "models see only a part of the schema of `{tool}`'s {what}, which is over {cap} bytes"
            );
            if !blamed.is_empty() {
                message += &format!(" because of `{}`", blamed.join("`, `"));
            }
            Diagnostic::warning(message)
        };

        let large = self.large_parameters(draft);
        if !large.is_empty() {
            let blamed: Vec<_> = large
                .iter()
                .map(|index| name_of(&draft.arguments.all[*index]))
                .collect();
            let fault = warning("parameters", Side::Request, &blamed).at(operation.span());
            self.report
                .push(fault.help(advice_on_parameters(draft, &large)));
        }

        if !is_cut(&draft.http) {
            return;
        }
        let fields = self.table.texts("fields", self.report);
        let (mended, large) = self.mend_fields(&fields, &draft.http);
        let blamed: Vec<_> = large.iter().map(|index| fields[*index].as_str()).collect();
        let fault = warning("result", Side::Reply, &blamed);
        let fault = match large.first() {
            Some(first) => fault.at(fields[*first].span()).help(format!(
                "a name stands for all that it holds, and Rust types are generated for all of that; \
                 name the parts that the tool needs, as in `fields: {}`",
                yaml_list(mended.iter().map(Text::as_str))
            )),
            None if fields.is_empty() => fault.at(operation.span()).help(
                "name what it needs under `fields`, with dots for the parts of an object; then only that is returned, too",
            ),
            None => fault.at(&self.span_of("fields")).help("name fewer `fields`"),
        };
        self.report.push(fault);
    }

    fn size(&mut self, ty: &Type) -> usize {
        self.schemas
            .as_mut()
            .map_or(0, |schemas| schemas.size(ty, usize::MAX))
    }

    /// The indexes of the largest parameters, without which the schema of the others is whole.
    fn large_parameters(&mut self, draft: &Draft<'_>) -> Vec<usize> {
        let all = &draft.arguments.all;
        let field = |index: &usize| &all[*index].param.field;
        let is_cut = |indexes: &[usize]| {
            let fields = indexes.iter().map(field).cloned().collect();
            Listing::of(&Kind::Object(fields).into(), Side::Request).is_cut
        };
        let mut rest: Vec<_> = (0..all.len())
            .filter(|index| all[*index].param.from.is_none())
            .collect();
        if !is_cut(&rest) {
            return Vec::new();
        }
        rest.sort_by_cached_key(|index| self.size(&field(index).ty));
        let counts: Vec<_> = (1..=rest.len()).collect();
        let fitting = counts.partition_point(|count| !is_cut(&rest[..*count]));
        rest.drain(fitting..).rev().collect()
    }

    /// `fields` with a plain part in place of each of the largest, until the result's schema is whole; and the indexes of those.
    fn mend_fields(&mut self, fields: &[Text], http: &Http) -> (Vec<Text>, Vec<usize>) {
        let mut candidates = Vec::new();
        for (index, entry) in fields.iter().enumerate() {
            let types = types_at(&http.output, entry);
            let size: usize = types.iter().map(|ty| self.size(ty)).sum();
            candidates.extend(plain_part(types).map(|part| (Reverse(size), index, part)));
        }
        candidates.sort();
        let (mut mended, mut large, mut http) = (fields.to_vec(), Vec::new(), http.clone());
        for (_, index, part) in candidates {
            mended[index] = Text::at(&format!("{}{part}", fields[index]), fields[index].span());
            large.push(index);
            let Some(output) = self.try_project(&mended) else {
                break;
            };
            http.output = output;
            if !is_cut(&http) {
                return (mended, large);
            }
        }
        (Vec::new(), Vec::new())
    }
}

/// The types that an entry of `fields` leads to in `result`. Through a union it may lead to several.
fn types_at(result: &Type, entry: &str) -> Vec<Type> {
    let mut types = vec![result.clone()];
    for name in entry.split('.') {
        let holders: Vec<_> = types.iter().flat_map(holders).collect();
        types.clear();
        for holder in holders {
            match holder {
                Kind::Object(fields) => types.extend(member(&fields, name).map(|field| field.ty)),
                Kind::Map(value) => types.push(*value),
                _ => {}
            }
        }
    }
    types
}

/// The way from `types` to the nearest field that holds no other, such as `.id`.
fn plain_part(types: Vec<Type>) -> Option<String> {
    let mut waiting: VecDeque<_> = types.into_iter().map(|ty| (String::new(), ty)).collect();
    for _ in 0..MOST_SEARCHED {
        let (path, ty) = waiting.pop_front()?;
        for holder in holders(&ty) {
            let mut fields = match holder {
                Kind::Object(fields) => fields,
                Kind::Map(value) => {
                    waiting.push_back((format!("{path}.*"), *value));
                    continue;
                }
                _ => continue,
            };
            fields.retain(|field| !field.ty.is_rest && !field.name.contains('.'));
            let is_plain = |field: &&Field| !field.ty.kind.is_nested();
            let plain = fields
                .iter()
                .filter(is_plain)
                .min_by_key(|field| (field.name != "id", field.optional));
            if let Some(field) = plain {
                return Some(format!("{path}.{}", field.name));
            }
            waiting.extend(
                fields
                    .into_iter()
                    .map(|field| (format!("{path}.{}", field.name), field.ty)),
            );
        }
    }
    None
}

/// The objects and maps that a name after `ty` is looked up in: those among its variants and its items.
fn holders(ty: &Type) -> Vec<Kind> {
    let (mut found, mut waiting) = (Vec::new(), VecDeque::from([ty.kind.clone()]));
    // A union can hold itself in a list.
    for _ in 0..MOST_SEARCHED {
        let Some(kind) = waiting.pop_front() else {
            break;
        };
        for alternative in kind.alternatives() {
            match alternative.resolved().into_owned() {
                Kind::Array(item) => waiting.push_back(item.kind),
                holder @ (Kind::Object(_) | Kind::Map(_)) => found.push(holder),
                _ => {}
            }
        }
    }
    found
}

/// Whether models see only a part of the result's schema.
fn is_cut(http: &Http) -> bool {
    let output = http.wrapper().unwrap_or_else(|| http.output.clone());
    Listing::of(&output, Side::Reply).is_cut
}

fn name_of<'a>(argument: &'a Argument<'_>) -> &'a str {
    &argument.param.field.name
}

/// What to do about the parameters at the indexes `large`.
fn advice_on_parameters(draft: &Draft<'_>, large: &[usize]) -> String {
    let all = &draft.arguments.all;
    let is_needed = |index: &usize| {
        let argument = &all[*index];
        let is_in_any_body = draft
            .http
            .body
            .as_ref()
            .is_some_and(|body| body.needs.contains(index));
        !argument.param.field.optional
            || is_in_any_body
            || argument.declared.is_some()
            || argument.used
    };
    let (needed, spare): (Vec<usize>, Vec<usize>) = large.iter().copied().partition(is_needed);
    let mut advice = Vec::new();
    if !spare.is_empty() {
        let kept = (0..all.len())
            .filter(|index| all[*index].param.from.is_none() && !spare.contains(index));
        let list = yaml_list(kept.map(|index| name_of(&all[index])));
        advice.push(format!(
            "name those that the tool needs, as in `only: {list}`"
        ));
    }
    if !needed.is_empty() {
        let names: Vec<_> = needed.iter().map(|index| name_of(&all[*index])).collect();
        advice.push(format!(
            "`only` cannot leave out `{}`, so narrow that under `params`, with just the `properties` that the tool needs",
            names.join("`, `")
        ));
    }
    advice.join("; ")
}

/// `[a, "b[]"]`, with quotes wherever YAML could read something else.
fn yaml_list<'a>(names: impl Iterator<Item = &'a str>) -> String {
    let spelt = |name: &str| {
        let is_word = name.starts_with(|c: char| c.is_alphabetic() || c == '_')
            && name
                .chars()
                .all(|c| c.is_alphanumeric() || "_.-".contains(c));
        if is_word && !["null", "true", "false"].contains(&&*name.to_ascii_lowercase()) {
            name.to_owned()
        } else {
            serde_json::Value::from(name).to_string()
        }
    };
    format!("[{}]", names.map(spelt).collect::<Vec<_>>().join(", "))
}
