//! The things that a name can stand for. Completion offers them, and hover and definition pick the one that is written.

use toolwright_plan::{Field, Kind, Type};

use crate::Span;

/// The most fields that a type's description lists.
const FIELDS_SHOWN: usize = 40;

/// What sort of thing a [`Candidate`] or a [`Symbol`](super::Symbol) is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sort {
    /// A key of one of our formats.
    Key,
    /// One of a key's fixed values.
    Value,
    /// An entry of resources.yaml.
    Resource,
    /// A table, a view, or an alias of one.
    Table,
    /// A column, or a field of a value.
    Field,
    /// A parameter, a step, a node or a template's variable.
    Variable,
    /// An operation of an API.
    Operation,
    /// A tool, or a built-in type of node.
    Tool,
}

/// A name that can be written at some place.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// The name.
    pub name: String,
    /// As it is written there, with any quotes that it needs.
    pub written: String,
    /// What it is.
    pub sort: Sort,
    /// Its type or the like, in a few words.
    pub detail: String,
    /// What it means.
    pub documentation: String,
    /// Where it is defined.
    pub definition: Option<Span>,
    /// Whether completion offers it. One that is written already, or is a second name of another, is only recognised.
    pub(super) is_offered: bool,
}

impl Candidate {
    pub(super) fn new(name: &str, sort: Sort) -> Self {
        Self {
            name: name.to_owned(),
            written: name.to_owned(),
            sort,
            detail: String::new(),
            documentation: String::new(),
            definition: None,
            is_offered: true,
        }
    }

    pub(super) fn of_field(field: &Field, sort: Sort) -> Self {
        let mut candidate = Self::of_type(&field.name, &field.ty, sort);
        if field.optional {
            candidate.detail += "; optional";
        }
        candidate
    }

    pub(super) fn of_type(name: &str, ty: &Type, sort: Sort) -> Self {
        let documentation = format!("{}\n\n{}", ty.description, fields_in_words(&ty.kind));
        Self::new(name, sort)
            .detail(in_words(ty))
            .documented(documentation.trim())
    }

    pub(super) fn detail(mut self, detail: impl Into<String>) -> Self {
        self.detail = detail.into();
        self
    }

    pub(super) fn documented(mut self, documentation: impl Into<String>) -> Self {
        self.documentation = documentation.into();
        self
    }

    pub(super) fn defined(mut self, place: Option<&Span>) -> Self {
        self.definition = place.cloned();
        self
    }

    pub(super) fn offered(mut self, is_offered: bool) -> Self {
        self.is_offered = is_offered;
        self
    }
}

/// "an array (each item a string), or null".
fn in_words(ty: &Type) -> String {
    let mut words = ty.kind.to_string();
    if let Kind::Array(item) = &*ty.kind.resolved()
        && item.kind != Kind::Any
    {
        words += &format!(" (each item {})", item.kind);
    }
    if (ty.nullable || ty.sends_null) && !ty.kind.is_dynamic() {
        words += ", or null";
    }
    words
}

/// A list of the fields of an object, or of a list's objects.
fn fields_in_words(kind: &Kind) -> String {
    let object = match &*kind.resolved() {
        Kind::Array(item) => item.kind.resolved().into_owned(),
        other => other.clone(),
    };
    let Kind::Object(fields) = object else {
        return String::new();
    };
    let mut lines = String::new();
    for field in fields
        .iter()
        .filter(|field| !field.ty.is_rest)
        .take(FIELDS_SHOWN)
    {
        lines += &format!("- `{}`: {}\n", field.name, in_words(&field.ty));
    }
    if fields.len() > FIELDS_SHOWN {
        lines += "- and more";
    }
    lines
}

/// The name that the cursor is in, on either side of it.
#[derive(Default)]
pub(super) struct Word {
    pub before: String,
    pub after: String,
}

impl Word {
    /// The characters around the cursor that can be a part of a name.
    pub fn between(before: &str, after: &str, is_part: impl Fn(char) -> bool) -> Self {
        Self {
            before: before[before.trim_end_matches(&is_part).len()..].to_owned(),
            after: after[..after.len() - after.trim_start_matches(&is_part).len()].to_owned(),
        }
    }

    /// A name as SQL and templates have them.
    pub fn identifier(before: &str, after: &str) -> Self {
        Self::between(before, after, |c| c.is_alphanumeric() || c == '_')
    }

    pub fn whole(&self) -> String {
        format!("{}{}", self.before, self.after)
    }
}

/// What could stand in place of the name at the cursor.
pub(super) struct Offer {
    pub word: Word,
    pub candidates: Vec<Candidate>,
    /// What is there, if that is known and no candidate, as an expression is.
    pub otherwise: Option<Candidate>,
}

impl Offer {
    pub fn new(word: Word, candidates: Vec<Candidate>) -> Self {
        Self {
            word,
            candidates,
            otherwise: None,
        }
    }

    /// The candidate that is written there.
    pub fn into_meant(mut self) -> Option<Candidate> {
        let name = self.word.whole();
        let exact = self
            .candidates
            .iter()
            .position(|candidate| candidate.name == name);
        // SQL and our keywords ignore case.
        let in_any_case = || {
            self.candidates.iter().position(|candidate| {
                matches!(candidate.sort, Sort::Table | Sort::Field | Sort::Value)
                    && candidate.name.eq_ignore_ascii_case(&name)
            })
        };
        match exact.or_else(in_any_case) {
            Some(index) => Some(self.candidates.swap_remove(index)),
            None => self.otherwise,
        }
    }
}
