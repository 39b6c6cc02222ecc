//! The names that an API's document gives: its operations, their parameters, and the fields of their replies.

use toolwright_plan::{Field, Kind};

use super::Analysis;
use super::candidate::{Candidate, Offer, Sort, Word};
use super::cursor::Cursor;
use crate::Report;
use crate::openapi::{Api, Location, Operation, Schemas};
use crate::tools::json_path::{self, PathSegment};

/// A union can hold itself in a list, and then there is no end to the items of items.
const DEEPEST: usize = 6;
/// The name after which the types are called that are read for a request. Nothing shows those names.
const TOOL: &str = "editor";

fn api<'a>(analysis: &'a mut Analysis, cursor: &Cursor) -> Option<&'a mut Api> {
    analysis
        .scope
        .apis
        .get_mut(cursor.trail.entry_text("api")?.as_str())
}

/// The operation of the cursor's tool, and the types of its API.
fn operation<'a>(
    analysis: &'a mut Analysis,
    cursor: &Cursor,
) -> Option<(Operation, &'a mut Schemas)> {
    let Api {
        operations,
        schemas,
    } = api(analysis, cursor)?;
    let listed = operations
        .find(cursor.trail.entry_text("operation")?, &schemas.document)
        .ok()?;
    schemas.start_tool();
    Some((listed.read(&schemas.document).ok()?, schemas))
}

/// Each by its id, or by its method and path if it has no id or those are being typed.
pub(super) fn operations(analysis: &mut Analysis, cursor: &Cursor) -> Option<Vec<Candidate>> {
    let api = api(analysis, cursor)?;
    let wants_route = cursor.whole_word().whole().trim_start().contains(' ');
    let mut candidates = Vec::new();
    for listed in &api.operations.index(&api.schemas.document).listed {
        let route = listed.route();
        let candidate = match &listed.id {
            Some(id) if !wants_route => Candidate::new(id, Sort::Operation).detail(route),
            id => Candidate::new(&route, Sort::Operation).detail(id.as_deref().unwrap_or_default()),
        };
        candidates.push(
            candidate
                .documented(listed.summary())
                .defined(Some(&listed.span())),
        );
    }
    Some(candidates)
}

pub(super) fn parameters(analysis: &mut Analysis, cursor: &Cursor) -> Option<Vec<Candidate>> {
    let (operation, schemas) = operation(analysis, cursor)?;
    let request = schemas
        .request(&operation, TOOL, cursor.trail.entry_text("content_type"))
        .ok()?;
    let mut candidates = Vec::new();
    for input in &request.inputs {
        let mut candidate = described(&input.field, Sort::Variable, schemas);
        candidate.detail += match input.location {
            Location::Path => "; in the path",
            Location::Query => "; in the query",
            Location::Header => "; in a header",
            Location::Cookie => "; in a cookie",
            Location::Member | Location::Rest | Location::Body => "; in the body",
        };
        candidates.push(candidate.defined(Some(&operation.span)));
    }
    Some(candidates)
}

/// For an entry of `fields`, which starts where `response_path` leads, or for that path itself.
pub(super) fn reply_fields(analysis: &mut Analysis, cursor: &Cursor) -> Option<Offer> {
    let (operation, schemas) = operation(analysis, cursor)?;
    let mut kinds = vec![schemas.reply(&operation, TOOL).ok()?.ty.kind];
    let (before, after) = cursor.sides();
    let word = Word::between(before, after, |c| !".[$".contains(c));

    let mut names = Vec::new();
    if cursor.trail.keys().last() == Some(&"fields")
        && let Some(written) = cursor.trail.entry_text("response_path")
    {
        let path = json_path::parse(written, "response_path", &mut Report::default())?;
        for step in json_path::steps(&path)? {
            if let PathSegment::Key(name) = step {
                names.push(name.to_owned());
            }
        }
    }
    // A list's fields are those of its items, so an index or a `*` leads no further.
    let typed = before[..before.len() - word.before.len()].split('.');
    let typed = typed.map(|segment| segment.split('[').next().unwrap_or_default());
    names.extend(
        typed
            .filter(|name| name.contains(char::is_alphabetic))
            .map(str::to_owned),
    );

    for name in names {
        let mut fields = fields_of(kinds, schemas);
        fields.retain(|field| field.name == name);
        kinds = fields.into_iter().map(|field| field.ty.kind).collect();
    }
    let mut candidates: Vec<Candidate> = Vec::new();
    for field in fields_of(kinds, schemas) {
        if !candidates.iter().any(|known| known.name == field.name) {
            candidates.push(described(&field, Sort::Field, schemas));
        }
    }
    Some(Offer::new(word, candidates))
}

/// The fields of the objects among `kinds`, among their variants, and among their items.
fn fields_of(mut kinds: Vec<Kind>, schemas: &mut Schemas) -> Vec<Field> {
    let mut fields = Vec::new();
    for _ in 0..DEEPEST {
        let mut items = Vec::new();
        for kind in kinds.iter().flat_map(Kind::alternatives) {
            match schemas.resolve(&kind) {
                Ok(Kind::Object(own)) => fields.extend(own),
                Ok(Kind::Array(item)) if !items.contains(&item.kind) => items.push(item.kind),
                _ => {}
            }
        }
        kinds = items;
    }
    fields.retain(|field| !field.ty.is_rest);
    fields
}

/// A named object has no kind until it is read.
fn described(field: &Field, sort: Sort, schemas: &mut Schemas) -> Candidate {
    let kind = schemas.resolve(&field.ty.kind).unwrap_or_default();
    let _ = schemas.resolve(kind.of_item());
    let mut candidate = Candidate::of_field(field, sort);
    candidate.documentation.clone_from(&field.ty.description);
    candidate
}
