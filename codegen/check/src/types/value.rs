//! Checks the values that a file holds, such as a default, against a type.

use std::collections::HashSet;

use serde_json::{Map, Number, Value};
use toolwright_plan::{Field, Kind, Type};

use crate::tree::{Content, Entry, Node};
use crate::{Diagnostic, Report};

pub(super) fn is_less(a: &Number, b: &Number) -> bool {
    match (a.as_i128(), b.as_i128()) {
        (Some(a), Some(b)) => a < b,
        _ => a.as_f64() < b.as_f64(),
    }
}

/// The JSON form of `node` as a value of `ty`. `what` starts the message: "the default of `page`".
pub fn conform(node: &Node, ty: &Type, what: &str, report: &mut Report) -> Option<Value> {
    let text = node.as_text();
    let string =
        |is_valid: fn(&str) -> bool| text.filter(|text| is_valid(text)).map(|text| text.as_str().into());
    let value = match (&ty.kind, &node.content) {
        (kind, Content::Null) => (ty.nullable || kind.is_dynamic()).then_some(Value::Null),
        (Kind::Any, _) => Some(node.to_json()),
        (Kind::Scalar, _) => text.map(|_| node.to_json()),
        (Kind::Boolean, _) => node.as_flag().map(Value::Bool),
        (Kind::Integer(width), _) => node
            .as_whole()
            .filter(|whole| width.range().contains(whole))
            .and_then(Number::from_i128)
            .map(Value::Number),
        (Kind::Float | Kind::Float32, _) => node.as_number().map(Value::Number),
        (Kind::Enum(values), _) => {
            text.filter(|t| values.iter().any(|v| v == t.as_str())).map(|t| t.as_str().into())
        }
        (Kind::Digits, _) => string(|text| text.parse::<i64>().is_ok() || text.parse::<u64>().is_ok()),
        (Kind::Decimal, _) => string(is_decimal),
        (Kind::Uuid, _) => string(|text| fits(text, "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx")),
        (Kind::Date, _) => string(is_date),
        (Kind::DateTime, _) => string(|text| zone_of(text) == Some("")),
        (Kind::Timestamp, _) => string(|text| zone_of(text).is_some_and(is_offset)),
        (Kind::Array(item), Content::List(items)) => {
            let what = format!("an item of {what}");
            let items: Vec<_> = items.iter().map(|node| conform(node, item, &what, report)).collect();
            return items.into_iter().collect();
        }
        (Kind::Map(item), Content::Map(entries)) => {
            let member = |e: &Entry| Some((e.key.to_string(), conform(&e.value, item, what, report)?));
            return entries.iter().map(member).collect();
        }
        (Kind::Object(fields), Content::Map(entries)) => return object(node, entries, fields, what, report),
        (Kind::Array(_) | Kind::Map(_) | Kind::Object(_), _) => None,
        _ => string(|_| true),
    };
    let shown = text.map_or_else(|| node.sort(), |text| format!("`{text}`"));
    let refuse =
        |expected: String| Diagnostic::error(format!("{what} must be {expected}, but it is {shown}"));
    let number = node.as_number().filter(|_| !matches!(ty.kind, Kind::String | Kind::Enum(_)));
    let fault = match (&value, &number, &ty.minimum, &ty.maximum) {
        (None, ..) => {
            let values = if let Kind::Enum(values) = &ty.kind { values.as_slice() } else { &[] };
            refuse(ty.kind.to_string())
                .suggest(text.map_or("", |text| text), values.iter().map(String::as_str))
        }
        (_, Some(number), Some(least), _) if is_less(number, least) => refuse(format!("at least {least}")),
        (_, Some(number), _, Some(most)) if is_less(most, number) => refuse(format!("at most {most}")),
        (_, Some(n), ..)
            if !ty.allowed.is_empty() && ty.allowed.iter().all(|a| is_less(a, n) || is_less(n, a)) =>
        {
            refuse(format!(
                "one of {}",
                ty.allowed.iter().map(Number::to_string).collect::<Vec<_>>().join(", ")
            ))
        }
        _ => return value,
    };
    report.push(fault.at(&node.span));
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
    let names: HashSet<_> = fields.iter().map(|field| field.name.as_str()).collect();
    for Entry { key, .. } in entries.iter().filter(|entry| !names.contains(entry.key.as_str())) {
        let fault = Diagnostic::error(format!("{what} has the unknown property `{key}`")).at(key.span());
        report.push(fault.suggest(key, fields.iter().map(|field| field.name.as_str())));
    }
    let all_known = report.faults() == faults;
    let mut members = Map::new();
    for field in fields {
        let value = match node.get(&field.name).filter(|value| !(value.is_null() && field.optional)) {
            Some(value) => conform(value, &field.ty, &format!("`{}` in {what}", field.name), report),
            None if !field.optional && all_known => {
                report.error(&node.span, format!("{what} lacks the property `{}`", field.name));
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
    let (nulls, items): (Vec<_>, Vec<_>) = node.items("enum", report).iter().partition(|item| item.is_null());
    ty.nullable |= !nulls.is_empty();
    if items.is_empty() {
        if node.as_list().is_some() {
            report.error(&node.span, "`enum` is empty, so no value fits");
        }
        return kind;
    }
    let all = |is: fn(&Number) -> bool| {
        items.iter().all(|item| matches!(&item.content, Content::Number(n, _) if is(n)))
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
    Some(if strings.is_empty() { plain.kind } else { Kind::Enum(strings) })
}

/// Whether `text` looks like `pattern`, in which `9` is a digit and `x` a hexadecimal one.
fn fits(text: &str, pattern: &str) -> bool {
    let alike = |(byte, wanted): (u8, u8)| match wanted {
        b'9' => byte.is_ascii_digit(),
        b'x' => byte.is_ascii_hexdigit(),
        _ => byte == wanted,
    };
    text.len() == pattern.len() && text.bytes().zip(pattern.bytes()).all(alike)
}

fn is_decimal(text: &str) -> bool {
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text).replacen('.', "", 1);
    !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit())
}

fn is_date(text: &str) -> bool {
    if !fits(text, "9999-99-99") {
        return false;
    }
    let [year, month, day] = [0..4, 5..7, 8..10].map(|range| text[range].parse::<usize>().unwrap_or(0));
    let february = 28 + usize::from(year % 4 == 0 && (year % 100 != 0 || year % 400 == 0));
    let days = [0, 31, february, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31];
    days.get(month).is_some_and(|days| (1..=*days).contains(&day))
}

/// What follows a valid date and time.
fn zone_of(text: &str) -> Option<&str> {
    let (date, rest) = text.split_once(['T', 't', ' '])?;
    let (time, rest) = rest.split_at_checked(8)?;
    let is_time = fits(time, "99:99:99") && &time[..2] < "24" && &time[3..5] < "60" && &time[6..] < "60";
    let zone =
        rest.strip_prefix('.').map_or(rest, |rest| rest.trim_start_matches(|c: char| c.is_ascii_digit()));
    (is_date(date) && is_time).then_some(zone)
}

fn is_offset(zone: &str) -> bool {
    zone.eq_ignore_ascii_case("z")
        || zone.strip_prefix(['+', '-']).is_some_and(|offset| fits(offset, "99:99"))
}
