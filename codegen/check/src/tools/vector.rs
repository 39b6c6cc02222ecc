//! Checks a `vector` tool.

use toolwright_plan::{
    Action, Field, JsonTemplate, Kind, Param, SearchType, Signature, StoredDocument, Type, Vector,
    names,
};

use super::arguments::Arguments;
use crate::input::tree::{Key, Shape, Table};
use crate::report::suggest;
use crate::resources::ResourceEntries;
use crate::types::{self, Declared};
use crate::{Diagnostic, Report};

const MOST_RESULTS: u64 = 10_000;

pub const KEYS: &[Key] = &[
    Key::required(
        "store",
        Shape::Text,
        "The name of an entry of `vectorstores`.",
    ),
    Key::optional(
        "k",
        Shape::Count(1, MOST_RESULTS),
        "How many results a call gives by default; 4.",
    ),
    Key::optional(
        "search_type",
        Shape::Keyword(&["similarity", "mmr"]),
        "How results are chosen.",
    ),
    Key::optional(
        "filter",
        Shape::Map(&Shape::Any),
        "Metadata that a result must have; a value may be `\"{param}\"`.",
    ),
    Key::optional(
        "params",
        Shape::Map(&Shape::Type(types::PARAM)),
        "The parameters that `filter` uses.",
    ),
    super::sql::BYPASS_POLICIES,
];

pub fn read(
    table: &Table<'_>,
    signature: &mut Signature,
    resources: &ResourceEntries,
    report: &mut Report,
) -> Option<Action> {
    let declared = types::params(table.entries("params", report), types::PARAM, report);
    let own = |name: &str| declared.iter().find(|declared| *declared.name == *name);
    let mut arguments = Arguments::default();
    let query = Field::new(
        "query",
        Type::from(Kind::String).described("What to search for."),
    );
    arguments.push(
        built_in(query, own("query"), report),
        own("query"),
        table.span,
    );
    let k = read_k(table, own("k"), report);
    arguments.push(k, own("k"), table.span);
    for declared in declared
        .iter()
        .filter(|declared| !matches!(&*declared.name, "query" | "k"))
    {
        if let taken @ ("query" | "k") = names::member(&declared.name).as_str() {
            report.error(
                declared.name.span(),
                format!("a vector tool already has the parameter `{taken}`"),
            );
        } else {
            arguments.declare(declared, report);
        }
    }

    let faults = report.faults();
    let mut filter = Vec::new();
    for entry in table.entries("filter", report) {
        let (key, value) = arguments.member(entry, report);
        let items = if let JsonTemplate::Array(items) = &value {
            items
        } else {
            std::slice::from_ref(&value)
        };
        if items.is_empty() || !items.iter().all(|item| is_comparable(item, &arguments)) {
            report.push(
                Diagnostic::error(format!(
                    "the filter `{key}` must be a string, number or boolean, or a list of them"
                ))
                .at(entry.key.span())
                .help("a filter tests for equality, and has no operators"),
            );
        }
        filter.push((key, value));
    }
    if report.faults() == faults {
        arguments.check_texts(report);
        for (index, argument) in arguments
            .all
            .iter()
            .enumerate()
            .skip(2)
            .filter(|(_, argument)| !argument.used)
        {
            let name = &argument.param.field.name;
            let help = match arguments.misspelling_of(index) {
                Some(other) => format!("did you mean `{}`?", other.param.field.name),
                None => format!("add `{name}: \"{{{name}}}\"` to `filter`, or remove it"),
            };
            report.push(
                Diagnostic::error(format!("the parameter `{name}` is not used"))
                    .at(&argument.span)
                    .help(help),
            );
        }
    }

    let is_mmr = table
        .keyword("search_type", report)
        .is_some_and(|word| word.value == "mmr");
    let search_type = if is_mmr {
        SearchType::Mmr
    } else {
        SearchType::Similarity
    };
    let success = super::reply::success(table, report);
    let bypass_policies = table
        .flag("bypass_policies", report)
        .is_some_and(|flag| flag.value);
    let store = table.text("store", report)?;
    resources.find(&resources.vectorstores, "vectorstores", &store, report);
    if let Some(Some(known)) = resources
        .vectorstores
        .get(store.as_str())
        .filter(|_| report.faults() == faults)
    {
        for (entry, (_, value)) in table.entries("filter", report).iter().zip(&filter) {
            if let Some(fault) = never_matches(&entry.key, value, &arguments, &known.documents) {
                report.push(fault.at(entry.key.span()));
            }
        }
    }
    signature.read_only = true;
    signature.params = arguments.into_params();
    Some(Action::Vector(Vector {
        store: store.to_string(),
        search_type,
        filter,
        success,
        bypass_policies,
    }))
}

fn read_k(table: &Table<'_>, declared: Option<&Declared>, report: &mut Report) -> Param {
    let k = table.count("k", report);
    let default = k.as_ref().map_or(4, |k| k.value);
    let ty = Type {
        minimum: Some(1.into()),
        maximum: Some(default.max(100).into()),
        ..Kind::I64.into()
    };
    let field = Field::new("k", ty.described("How many results to give.")).optional();
    let param = built_in(
        Field {
            default: Some(default.into()),
            ..field
        },
        declared,
        report,
    );
    let bound =
        |bound: &Option<serde_json::Number>| bound.as_ref().and_then(|n| n.as_f64()).unwrap_or(0.0);
    let (least, most) = (
        bound(&param.field.ty.minimum),
        bound(&param.field.ty.maximum),
    );
    if let Some(declared) =
        declared.filter(|_| least < 1.0 || !(least..=most).contains(&(default as f64)))
    {
        report.error(
            declared.name.span(),
            format!("the range of `k` must start above 0 and hold its default, {default}"),
        );
    }
    param
}

/// `params` may describe `query` and `k`, and bound `k`, but not change what they are.
fn built_in(mut field: Field, declared: Option<&Declared>, report: &mut Report) -> Param {
    let Some(declared) = declared.filter(|declared| !declared.broken) else {
        return field.into();
    };
    let own = declared.settle(Some(field.ty.clone()), report);
    let is_changed = own.ty.kind != field.ty.kind
        || own.ty.nullable
        || declared.has_default()
        || declared.from.is_some()
        || declared.required == Some(field.optional);
    if is_changed {
        report.push(
            Diagnostic::error(format!("a vector tool's `{}` cannot be redefined", field.name))
                .at(declared.name.span())
                .help("it can take a `description`, and `k` a `minimum` and `maximum`; the tool's own `k` is the default"),
        );
    }
    if !own.ty.description.is_empty() {
        field.ty.description = own.ty.description;
    }
    field.ty.minimum = own.ty.minimum.or(field.ty.minimum);
    field.ty.maximum = own.ty.maximum.or(field.ty.maximum);
    field.into()
}

/// A warning, since the application may add other documents than those that the store starts with.
fn never_matches(
    key: &str,
    value: &JsonTemplate,
    arguments: &Arguments<'_>,
    documents: &[StoredDocument],
) -> Option<Diagnostic> {
    let mut stored = documents
        .iter()
        .filter_map(|document| document.metadata.get(key))
        .peekable();
    let Some(first) = stored.peek() else {
        let keys = documents
            .iter()
            .take(100)
            .flat_map(|document| document.metadata.keys());
        let near = suggest::did_you_mean(key, keys.map(String::as_str))?;
        return Some(
            Diagnostic::warning(format!("no document of the store has the metadata `{key}`"))
                .help(near),
        );
    };
    let held = if first.is_boolean() {
        "boolean"
    } else {
        "number"
    };
    let is_text = match value {
        JsonTemplate::Param(index) => {
            matches!(
                arguments.all[*index].param.field.ty.kind,
                Kind::String | Kind::Enum(_)
            )
        }
        other => matches!(other, JsonTemplate::Text(_)),
    };
    (is_text && stored.all(|value| value.is_number() || value.is_boolean())).then(|| {
        Diagnostic::warning(format!(
            "the documents' `{key}` is a {held}, which no string equals"
        ))
        .help(format!(
            "write a {held}, or declare the parameter as one under `params`"
        ))
    })
}

fn is_comparable(value: &JsonTemplate, arguments: &Arguments<'_>) -> bool {
    match value {
        JsonTemplate::Constant(constant) => !constant.is_null(),
        JsonTemplate::Text(_) => true,
        JsonTemplate::Param(index) => !matches!(
            arguments.all[*index].param.field.ty.kind,
            Kind::Object(_) | Kind::Map(_)
        ),
        JsonTemplate::Array(_) | JsonTemplate::Object(_) => false,
    }
}
