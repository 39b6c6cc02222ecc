//! Checks the values that a file holds, such as a default, against a type.

use std::collections::HashSet;

use serde_json::{Map, Number, Value};
use toolwright_plan::judge::{self, Digits, Magnitude, Measure};
use toolwright_plan::{Field, Kind, Side, Type};

use crate::input::tree::{Content, Entry, Node};
use crate::{Diagnostic, Report};

/// The JSON form of `node` as a value of `ty`. `what` starts the message: "the default of `page`".
pub fn conform(node: &Node, ty: &Type, what: &str, report: &mut Report) -> Option<Value> {
    let text = node.as_text();
    // YAML leaves open what `1` or `yes` is, so the type decides which JSON stands for it.
    let candidate = match (&ty.kind, &node.content) {
        (kind, Content::Null) if ty.nullable || kind.is_dynamic() => return Some(Value::Null),
        (_, Content::Null) => None,
        (Kind::Any, _) => return Some(node.to_json()),
        (Kind::Named(named), _) => return conform(node, named.definition().ty(), what, report),
        (Kind::Union(union), _) => match union.choose(&node.to_json(), Side::Request) {
            Some(index) => return conform(node, &union.variants[index].ty, what, report),
            None => None,
        },
        (Kind::Array(item), Content::List(items)) => {
            within_limits(Measure::Items(items.len()), node, ty, what, report)?;
            let what = format!("an item of {what}");
            let items: Vec<_> = items
                .iter()
                .map(|node| conform(node, item, &what, report))
                .collect();
            return items.into_iter().collect();
        }
        (Kind::Map(item), Content::Map(entries)) => {
            let member =
                |e: &Entry| Some((e.key.to_string(), conform(&e.value, item, what, report)?));
            return entries.iter().map(member).collect();
        }
        (Kind::Object(fields), Content::Map(entries)) => {
            return object(node, entries, fields, what, report);
        }
        (Kind::Scalar, _) => Some(node.to_json()),
        (Kind::Boolean, _) => node.as_flag().map(Value::Bool),
        (Kind::Integer(_), _) => node
            .as_whole()
            .and_then(Number::from_i128)
            .map(Value::Number),
        (Kind::Float | Kind::Float32, _) => node.as_number().map(Value::Number),
        _ => text.map(|text| text.as_str().into()),
    };
    let shown = text.map_or_else(|| node.sort(), |text| format!("`{text}`"));
    let refuse = |expected: String| {
        Diagnostic::error(format!("{what} must be {expected}, but it is {shown}")).at(&node.span)
    };
    let Some(value) = candidate.filter(|value| judge::scalar(value.clone(), &ty.kind).is_ok())
    else {
        let values = if let Kind::Enum(values) = &ty.kind {
            values.as_slice()
        } else {
            &[]
        };
        let fault = refuse(ty.kind.to_string());
        report.push(fault.suggest(
            text.map_or("", |text| text),
            values.iter().map(String::as_str),
        ));
        return None;
    };
    if ty.kind == Kind::Decimal
        && !ty.admits_non_finite
        && value.as_str().is_some_and(judge::is_non_finite)
    {
        report.push(
            refuse("a finite number".to_owned()).help("to allow it, declare `finite: false`"),
        );
        return None;
    }
    if let Some(limit) = Digits::of_json(&value).and_then(|digits| digits.broken_limit(ty)) {
        report.error(&node.span, format!("{what} must {limit}"));
        return None;
    }
    let magnitude = match &value {
        Value::Number(number) => Some(Magnitude::of_number(number)),
        Value::String(text) => Magnitude::of_text(text, &ty.kind),
        Value::Bool(_) if ty.kind == Kind::Scalar => Some(Magnitude::NONE),
        _ => None,
    };
    if let Some(bound) = magnitude.and_then(|magnitude| magnitude.broken_bound(ty)) {
        report.push(refuse(bound));
        return None;
    }
    let measure = match &value {
        Value::String(text) if magnitude.is_none() || ty.kind == Kind::Scalar => {
            Some(Measure::Text(text))
        }
        _ => magnitude.map(Measure::Number),
    };
    if let Some(measure) = measure {
        within_limits(measure, node, ty, what, report)?;
    }
    Some(value)
}

fn within_limits(
    measure: Measure<'_>,
    node: &Node,
    ty: &Type,
    what: &str,
    report: &mut Report,
) -> Option<()> {
    let Some(limit) = measure.broken_limit(ty) else {
        return Some(());
    };
    report.error(&node.span, format!("{what} must {limit}"));
    None
}

fn object(
    node: &Node,
    entries: &[Entry],
    fields: &[Field],
    what: &str,
    report: &mut Report,
) -> Option<Value> {
    let faults = report.faults();
    let (rest, fields) = match fields.split_last() {
        Some((
            Field {
                ty:
                    Type {
                        is_rest: true,
                        kind: Kind::Map(rest),
                        ..
                    },
                ..
            },
            named,
        )) => (Some(rest), named),
        _ => (None, fields),
    };
    let mut members = Map::new();
    let names: HashSet<_> = fields.iter().map(|field| field.name.as_str()).collect();
    for Entry { key, value } in entries
        .iter()
        .filter(|entry| !names.contains(entry.key.as_str()))
    {
        if let Some(rest) = rest {
            members
                .extend(conform(value, rest, what, report).map(|value| (key.to_string(), value)));
            continue;
        }
        let fault =
            Diagnostic::error(format!("{what} has the unknown property `{key}`")).at(key.span());
        report.push(fault.suggest(key, fields.iter().map(|field| field.name.as_str())));
    }
    let all_known = report.faults() == faults;
    for field in fields {
        // A null that the field takes stays, and a call decides whether it is sent.
        let means_absent = field.optional && !field.ty.nullable && field.ty.kind != Kind::Any;
        let value = match node
            .get(&field.name)
            .filter(|value| !(value.is_null() && means_absent))
        {
            Some(value) => conform(
                value,
                &field.ty,
                &format!("`{}` in {what}", field.name),
                report,
            ),
            None if !field.optional && all_known => {
                report.error(
                    &node.span,
                    format!("{what} lacks the property `{}`", field.name),
                );
                None
            }
            None => field.default.clone(),
        };
        members.extend(value.map(|value| (field.name.clone(), value)));
    }
    (report.faults() == faults).then_some(Value::Object(members))
}

/// Reads `enum`: strings make the kind, and numbers go to `ty.allowed`.
pub(super) fn enumeration(
    node: &Node,
    kind: Option<Kind>,
    ty: &mut Type,
    report: &mut Report,
) -> Option<Kind> {
    let (nulls, items): (Vec<_>, Vec<_>) = node
        .items("enum", report)
        .iter()
        .partition(|item| item.is_null());
    ty.nullable |= !nulls.is_empty();
    if items.is_empty() {
        if node.as_list().is_some() {
            report.error(&node.span, "`enum` is empty, so no value fits");
        }
        return kind;
    }
    let all = |is: fn(&Number) -> bool| {
        items
            .iter()
            .all(|item| matches!(&item.content, Content::Number(n, _) if is(n)))
    };
    let implied = || match () {
        () if all(Number::is_i64) => Kind::I64,
        () if all(|_| true) => Kind::Float,
        () => Kind::String,
    };
    let plain = Type::from(kind.unwrap_or_else(implied));
    let (mut seen, mut strings) = (HashSet::new(), Vec::new());
    for item in items {
        match conform(item, &plain, "a value of `enum`", report) {
            Some(value) if !seen.insert(value.to_string()) => {
                report.error(&item.span, format!("`enum` has the value {value} twice"));
            }
            Some(Value::Number(number)) => ty.allowed.push(number),
            Some(Value::String(string)) => strings.push(string),
            _ => {}
        }
    }
    Some(if strings.is_empty() {
        plain.kind
    } else {
        Kind::Enum(strings)
    })
}
