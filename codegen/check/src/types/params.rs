//! A tool's declared parameters: a type, and the keys that only a parameter has.

use std::ops::Deref;

use toolwright_plan::{ContextField, Field, Kind, Param, Type};

use super::{Written, distinct_members};
use crate::input::tree::{Entry, Key, Shape, Table, Text};
use crate::report::suggest;
use crate::{Diagnostic, Report, Span, Spanned};

const FROM: Key = Key::optional(
    "from",
    Shape::Text,
    "Fills it from the context and hides it from callers: `baggage.KEY`, `claims.NAME`, `auth`, `trace_id` or `request_id`.",
);

const SENSITIVE: Key = Key::optional(
    "sensitive",
    Shape::Flag,
    "Keeps its value out of the audit file, of traces and of errors.",
);

/// The keys of any parameter, beside those of its type.
pub const PARAM: &[Key] = &[FROM, SENSITIVE];
/// The keys of an http tool's parameter, beside those of its type.
pub const HTTP_PARAM: &[Key] = &[
    FROM,
    SENSITIVE,
    Key::optional(
        "in",
        Shape::Keyword(&["query", "header", "body", "path"]),
        "Where in the request it goes.",
    ),
    Key::optional(
        "hidden",
        Shape::Flag,
        "Hides it from callers: it has its `default`, or is left out.",
    ),
    Key::optional(
        "send_null",
        Shape::Flag,
        "Sends `null` when that is given, and nothing when it is left out.",
    ),
    Key::optional(
        "multi_segment",
        Shape::Flag,
        "In the path, keeps the `/` of its value.",
    ),
];
/// The keys of a sql tool's parameter, beside those of its type.
pub const SQL_PARAM: &[Key] = &[
    FROM,
    SENSITIVE,
    Key::optional(
        "choices",
        Shape::Map(&Shape::Text),
        "The SQL fragments that `{name}` may stand for, by name.",
    ),
    Key::optional(
        "send_null",
        Shape::Flag,
        "Tells `null` from left out: `:name.given` says whether the caller gave it.",
    ),
];
/// The keys of a workflow's input, beside those of its type.
pub const INPUT: &[Key] = &[
    SENSITIVE,
    Key::optional(
        "send_null",
        Shape::Flag,
        "Tells `null` from left out, and passes each on as it is.",
    ),
];

pub(super) fn elsewhere(key: &str) -> Option<String> {
    let help = match key {
        "from" => "only a tool's parameter can have `from`",
        "sensitive" => "only a whole parameter, or a workflow's input, can have `sensitive`",
        "in" => "only a parameter of an http tool can have `in`",
        "choices" => {
            "only a parameter of a sql tool can have `choices`; for fixed values use `enum`"
        }
        "send_null" => {
            "only a parameter of an http or a sql tool, or a workflow's input, can have `send_null`"
        }
        "hidden" | "multi_segment" => "only a parameter of an http tool can have this key",
        "min_length" => "did you mean `minLength`?",
        "max_length" => "did you mean `maxLength`?",
        "multiple_of" => "did you mean `multipleOf`?",
        "optional" => "write `required: false`",
        "min" => "did you mean `minimum`?",
        "max" => "did you mean `maximum`?",
        _ => return None,
    };
    Some(help.to_owned())
}

/// An entry of `params`. It derefs to its [`Written`] type.
#[derive(Clone, Debug)]
pub struct Declared {
    written: Written,
    /// The part of the context that fills it.
    pub from: Option<ContextField>,
    /// `in`.
    pub place: Option<Spanned<Place>>,
    /// Where `send_null: true` is.
    pub send_null: Option<Span>,
    /// Where `multi_segment: true` is.
    pub multi_segment: Option<Span>,
    /// `choices`, in order. If there are any, the type is the enum of their names.
    pub choices: Vec<Choice>,
}

/// Where in a request a parameter goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Place {
    Query,
    Header,
    Body,
    Path,
}

/// One of a parameter's `choices`.
#[derive(Clone, Debug)]
pub struct Choice {
    /// What a caller passes.
    pub name: Text,
    /// The fragment.
    pub sql: Text,
}

/// Reads `params`. `extra` is [`PARAM`], [`HTTP_PARAM`] or [`SQL_PARAM`].
pub fn params(entries: &[Entry], extra: &'static [Key], report: &mut Report) -> Vec<Declared> {
    distinct_members(entries.iter().map(|entry| &entry.key), report);
    entries
        .iter()
        .map(|entry| Declared::read(entry, extra, report))
        .collect()
}

/// Reads a workflow's `inputs`.
pub fn inputs(entries: &[Entry], report: &mut Report) -> Vec<Field> {
    distinct_members(entries.iter().map(|entry| &entry.key), report);
    entries.iter().map(|entry| input(entry, report)).collect()
}

fn input(entry: &Entry, report: &mut Report) -> Field {
    let (written, table) = Written::read(&entry.key, &entry.value, INPUT, report);
    let mut field = written.settle(None, report);
    if written.broken {
        field.ty = Type::default();
    }
    let Some(table) = table else { return field };
    field.ty.is_sensitive = switched_on(&table, "sensitive", report).is_some();
    let Some(key) = switched_on(&table, "send_null", report) else {
        return field;
    };
    if written.required == Some(true) {
        let name = &written.name;
        let message = format!("`{name}` has `required: true`, so it cannot be left out");
        let fault = Diagnostic::error(message).at(&key);
        report.push(
            fault.help("remove `required`, or write `nullable: true` in place of `send_null`"),
        );
    }
    (field.optional, field.ty.sends_null, field.ty.nullable) = (true, true, false);
    field
}

/// Where the flag `key` is, if it is true.
fn switched_on(table: &Table<'_>, key: &'static str, report: &mut Report) -> Option<Span> {
    let flag = table.flag(key, report).filter(|flag| flag.value);
    flag.and(table.key_span(key)).cloned()
}

impl Declared {
    /// A part of this parameter, such as a field of its items, as if it had been declared under `name`.
    pub(crate) fn part(&self, name: &str, ty: Type, is_required: bool) -> Self {
        let written = Written {
            name: Text::at(name, self.name.span()),
            ty: Some(ty),
            required: Some(is_required),
            nullable: None,
            default: None,
            bounds_at: None,
            limits_at: Vec::new(),
            ..self.written.clone()
        };
        Self {
            written,
            from: None,
            place: None,
            send_null: None,
            multi_segment: None,
            choices: Vec::new(),
        }
    }

    fn read(entry: &Entry, extra: &'static [Key], report: &mut Report) -> Self {
        let faults = report.faults();
        let (written, table) = Written::read(&entry.key, &entry.value, extra, report);
        let mut declared = Self {
            written,
            from: None,
            place: None,
            send_null: None,
            multi_segment: None,
            choices: Vec::new(),
        };
        let Some(table) = table else { return declared };
        declared.from = table
            .text("from", report)
            .and_then(|from| context_field(&from, report));
        declared.place = table.keyword("in", report).map(|word| {
            let place = match word.value {
                "query" => Place::Query,
                "header" => Place::Header,
                "body" => Place::Body,
                _ => Place::Path,
            };
            Spanned::new(place, &word.span)
        });
        let [hidden, send_null, multi_segment] =
            ["hidden", "send_null", "multi_segment"].map(|key| switched_on(&table, key, report));
        declared.from = declared.from.or(hidden.map(|_| ContextField::Nothing));
        (declared.send_null, declared.multi_segment) = (send_null, multi_segment);
        declared.read_choices(&table, report);
        declared.written.broken = report.faults() > faults;
        if declared.nullable == Some(true) && declared.has_default() && !declared.broken {
            let name = &declared.name;
            let fault = Diagnostic::warning(format!(
                "`{name}` can never be null, since null gives it its default"
            ));
            report.push(fault.at(name.span()).help("remove `nullable` or `default`"));
        }
        declared
    }

    fn read_choices(&mut self, table: &Table<'_>, report: &mut Report) {
        let Some(choices) = table.entry("choices") else {
            return;
        };
        let faults = report.faults();
        for Entry { key, value } in choices.value.entries("choices", report) {
            self.choices
                .extend(value.text(key, report).map(|sql| Choice {
                    name: key.clone(),
                    sql,
                }));
        }
        if report.faults() > faults {
            return;
        }
        if self.choices.is_empty() {
            let fault = Diagnostic::error("`choices` is empty").at(choices.key.span());
            return report
                .push(fault.help("name each fragment, as in `choices: {newest: id DESC}`"));
        }
        if let Some(ty) = self.ty.as_ref().filter(|ty| ty.kind != Kind::String) {
            let message = format!(
                "`{}` has `choices`, so it cannot also be {}",
                self.name, ty.kind
            );
            return report.push(
                Diagnostic::error(message)
                    .at(&self.span)
                    .help("its type is the choices' names"),
            );
        }
        let names = self
            .choices
            .iter()
            .map(|choice| choice.name.to_string())
            .collect();
        self.written.ty = Some(Type {
            kind: Kind::Enum(names),
            ..self.partial.clone()
        });
        self.written.settle(None, report);
    }

    /// The finished parameter; see [`Written::settle`].
    pub fn param(&self, inferred: Option<Type>, report: &mut Report) -> Param {
        Param {
            field: self.settle(inferred, report),
            from: self.from.clone(),
        }
    }
}

impl Deref for Declared {
    type Target = Written;

    fn deref(&self) -> &Written {
        &self.written
    }
}

/// Reads a `from`.
pub(crate) fn context_field(from: &Text, report: &mut Report) -> Option<ContextField> {
    let (head, key) = from.trim().split_once('.').unwrap_or((from.trim(), ""));
    match (head.to_ascii_lowercase().as_str(), key) {
        ("auth", "") => return Some(ContextField::Auth),
        ("trace_id", "") => return Some(ContextField::TraceId),
        ("request_id", "") => return Some(ContextField::RequestId),
        ("claims", name) if !name.is_empty() => return Some(ContextField::Claim(name.to_owned())),
        ("baggage", key) if !key.is_empty() => return Some(ContextField::Baggage(key.to_owned())),
        _ => {}
    }
    let help = match (
        suggest::nearest(
            head,
            ["auth", "trace_id", "request_id", "baggage", "claims"],
        ),
        key,
    ) {
        (Some(map @ ("baggage" | "claims")), "") => format!("name the entry, as in `{map}.tenant`"),
        (Some(map @ ("baggage" | "claims")), key) => format!("did you mean `{map}.{key}`?"),
        (Some(field), _) => format!("did you mean `{field}`?"),
        (None, _) => {
            "use `baggage.KEY`, `claims.NAME`, `auth`, `trace_id` or `request_id`".to_owned()
        }
    };
    report.push(
        Diagnostic::error(format!("the context has no `{from}`"))
            .at(from.span())
            .help(help),
    );
    None
}
