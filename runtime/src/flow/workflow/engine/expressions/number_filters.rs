//! What the filters for numbers do with a decimal, with a numeral, with null, and with a float that is nearly whole.

use std::sync::Arc;

use bigdecimal::RoundingMode;
use minijinja::value::{Enumerator, Kwargs, Object, ObjectRepr, ValueKind, from_args};
use minijinja::{Error, State, Value};

use super::decimal::{self, Operator};
use super::template::{invalid, is_null};
use super::{numeral, operators};
use crate::types::Decimal;

/// `int`, `float` or `decimal`. The first of `arguments` is the filter's input.
pub(super) fn convert(
    state: &mut State<'_, '_>,
    name: &str,
    mut arguments: Vec<Value>,
) -> Result<Value, Error> {
    let (input, rest) = (arguments[0].clone(), &arguments[1..]);
    let default = super::filters::argument(rest, 0, "default");
    if is_null(&input) {
        return Ok(default.unwrap_or_else(|| ().into()));
    }
    if name == "decimal" {
        let number = decimal::converted(&input).or_else(|| decimal::converted(&default?));
        let number =
            number.ok_or_else(|| invalid(format!("this {} is no decimal", input.kind())))?;
        return Ok(decimal::to_value(number));
    }
    if name == "int"
        && let Some(number) = numeral::long(&input)
    {
        return whole_part(number);
    }
    let input = numeral::nearest(&input);
    arguments[0] = match (decimal::of(&input), input.as_str()) {
        (Some(number), _) if name == "float" => number.to_f64().into(),
        (Some(number), _) => return whole_part(number),
        // Through a float, a long number would lose digits.
        (None, Some(text))
            if name == "int"
                && text.contains('.')
                && let Some(number) = decimal::spelled(&input) =>
        {
            return whole_part(&number);
        }
        // A model ends its reply with a line break.
        (None, Some(text)) => text.trim().into(),
        (None, None) if name == "int" => without_noise(&input),
        (None, None) => input,
    };
    // minijinja would make NaN the integer 0.
    let float = arguments[0].as_str().map_or_else(
        || f64::try_from(arguments[0].clone()).ok(),
        |text| text.parse().ok(),
    );
    if name == "int" && float.is_some_and(|float| !float.is_finite()) {
        return Err(invalid("a number that is not finite is no integer".into()));
    }
    state.apply_filter(name, &arguments)
}

fn whole_part(number: &Decimal) -> Result<Value, Error> {
    let whole = number.as_str().split('.').next().unwrap_or_default();
    let whole: i128 = whole
        .parse()
        .map_err(|_| invalid("this decimal is too large for an integer, or not finite".into()))?;
    Ok(whole.into())
}

/// A float with only the digits that it is sure of, so that cutting 1998.9999999999998 off gives 1999.
pub(super) fn without_noise(value: &Value) -> Value {
    if !value.is_number() || value.is_integer() {
        return value.clone();
    }
    let float = f64::try_from(value.clone()).unwrap_or(f64::NAN);
    // From here on, those digits end before the point.
    let has_sure_fraction = float.abs() < 1e14;
    match decimal::of_float(float) {
        Some(sure) if has_sure_fraction => sure.to_f64().into(),
        _ => value.clone(),
    }
}

pub(super) fn round(state: &mut State<'_, '_>, mut arguments: Vec<Value>) -> Result<Value, Error> {
    let (places, method, keywords): (Option<i64>, Option<&str>, Kwargs) =
        from_args(&arguments[1..])?;
    let places = places.or(keywords.get("precision")?).unwrap_or(0);
    let mode = match method.or(keywords.get("method")?).unwrap_or("common") {
        "common" => RoundingMode::HalfUp,
        "ceil" => RoundingMode::Ceiling,
        "floor" => RoundingMode::Floor,
        _ => {
            return Err(invalid(
                "`method` must be `common`, `ceil` or `floor`".into(),
            ));
        }
    };
    keywords.assert_all_used()?;
    if let Some(number) = decimal::of(&arguments[0]) {
        return Ok(decimal::to_value(decimal::round(
            state, number, places, mode,
        )?));
    }
    arguments[0] = numeral::nearest(&arguments[0]);
    if mode != RoundingMode::HalfUp {
        arguments[0] = without_noise(&arguments[0]);
    }
    state.apply_filter("round", &arguments)
}

pub(super) fn abs(state: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
    match decimal::of(&arguments[0])
        .and_then(|number| Decimal::read(number.as_str().trim_start_matches('-')))
    {
        Some(magnitude) => Ok(decimal::to_value(magnitude)),
        None => state.apply_filter(
            "abs",
            &[&[numeral::nearest(&arguments[0])], &arguments[1..]].concat(),
        ),
    }
}

pub(super) fn sum(state: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
    let attribute = super::filters::argument(&arguments[1..], 0, "attribute");
    let start = super::filters::argument(&arguments[1..], 1, "start").unwrap_or_else(|| 0.into());
    let terms = keys(state, &arguments[0], attribute)?;
    if terms
        .iter()
        .chain([&start])
        .all(|term| decimal::of(term).is_none())
    {
        if terms
            .iter()
            .chain([&start])
            .all(|term| numeral::of(term).is_none())
        {
            return state.apply_filter("sum", arguments);
        }
        let floats = terms.iter().map(numeral::nearest).collect();
        return state.apply_filter("sum", &[floats, ().into(), numeral::nearest(&start)]);
    }
    let mut total = decimal::to_value(Decimal::default());
    // minijinja, too, passes over an item that lacks the attribute.
    for term in [&start]
        .into_iter()
        .chain(&terms)
        .filter(|term| !term.is_undefined())
    {
        let sum = operators::binary(state, Operator::Add, &total, term)?;
        let sum = sum.filter(|sum| decimal::of(sum).is_some());
        total = sum.ok_or_else(|| invalid("`sum` cannot add a decimal and a string".into()))?;
    }
    Ok(total)
}

/// `sort`, `min`, `max` or `unique`, with numbers compared by value.
///
/// minijinja would put every decimal after every other number, and `"10.00"` before `"9.50"`.
pub(super) fn by_value(
    state: &mut State<'_, '_>,
    name: &str,
    mut arguments: Vec<Value>,
) -> Result<Value, Error> {
    let mut items = keys(state, &arguments[0], None)?;
    // Null is neither least nor greatest, as in SQL. minijinja has it before all else.
    if matches!(name, "min" | "max") {
        let compared = keys(
            state,
            &arguments[0],
            super::filters::keyword(&arguments[1..], "attribute"),
        )?;
        if compared.iter().any(is_null) {
            items = items
                .into_iter()
                .zip(compared)
                .filter(|(_, key)| !is_null(key))
                .map(|(item, _)| item)
                .collect();
            arguments[0] = items.clone().into();
        }
    }
    if items.iter().any(|item| decimal::of(item).is_some()) {
        operators::align(&mut items);
        arguments[0] = items.into();
        return state.apply_filter(name, &arguments);
    }
    if name == "unique" && !numeral::occurs_in(&arguments[0]) {
        return state.apply_filter(name, &arguments);
    }
    let (keywords,): (Kwargs,) = from_args(&arguments[1..])?;
    let mut columns = Vec::new();
    match keywords.peek::<Option<&str>>("attribute")? {
        None => columns.push(items.clone()),
        Some(paths) => {
            for path in paths.split(',') {
                columns.push(keys(state, &arguments[0], Some(path.trim().into()))?);
            }
        }
    }
    let mut is_changed = false;
    for column in &mut columns {
        is_changed |= if name == "unique" {
            operators::align_numerals(column)
        } else {
            operators::align_for_order(column)
        };
    }
    if !is_changed {
        return state.apply_filter(name, &arguments);
    }

    // The filter gets a row for each item: the item at 0, and then its keys.
    let row = |(at, item): (usize, Value)| {
        Value::from_iter(
            [item]
                .into_iter()
                .chain(columns.iter().map(|column| column[at].clone())),
        )
    };
    let rows = items.into_iter().enumerate().map(row).collect();
    let places: Vec<_> = (1..=columns.len()).map(|place| place.to_string()).collect();
    let ordered = state.apply_filter(
        name,
        &[
            rows,
            with_attribute(&keywords, &places.join(","), "attribute")?,
        ],
    )?;
    if matches!(name, "sort" | "unique") {
        return ordered
            .try_iter()?
            .map(|row| row.get_item_by_index(0))
            .collect();
    }
    ordered.get_item_by_index(0)
}

/// `dictsort(by='value')`, which is a `sort` of the pairs.
pub(super) fn pairs_by_value(
    state: &mut State<'_, '_>,
    arguments: &[Value],
) -> Result<Value, Error> {
    let pairs = state.apply_filter("items", &arguments[..1])?;
    let (keywords,): (Kwargs,) = from_args(&arguments[1..])?;
    by_value(
        state,
        "sort",
        vec![pairs, with_attribute(&keywords, "1", "by")?],
    )
}

/// `groupby`, with numerals compared by value.
pub(super) fn group_by(state: &mut State<'_, '_>, arguments: &[Value]) -> Result<Value, Error> {
    let (attribute, keywords): (Option<Value>, Kwargs) = from_args(&arguments[1..])?;
    let items = keys(state, &arguments[0], None)?;
    let written = keys(
        state,
        &arguments[0],
        attribute.or(keywords.peek("attribute")?),
    )?;
    let mut aligned = written.clone();
    if !operators::align_numerals(&mut aligned) {
        return state.apply_filter("groupby", arguments);
    }
    let row =
        |at: usize| Value::from_iter([&items[at], &aligned[at], &written[at]].map(Value::clone));
    let rows = (0..items.len()).map(row).collect();
    let mut groups = Vec::new();
    for group in state
        .apply_filter(
            "groupby",
            &[rows, with_attribute(&keywords, "1", "attribute")?],
        )?
        .try_iter()?
    {
        let rows = group.get_attr("list")?;
        let key = rows.get_item_by_index(0)?.get_item_by_index(2)?;
        let grouper = if key.is_undefined() {
            group.get_attr("grouper")?
        } else {
            key
        };
        let list = rows
            .try_iter()?
            .map(|row| row.get_item_by_index(0))
            .collect::<Result<_, _>>()?;
        groups.push(Value::from_object(Group { grouper, list }));
    }
    Ok(groups.into())
}

/// What `groupby` gives: a pair whose parts have names too.
#[derive(Debug)]
struct Group {
    grouper: Value,
    list: Value,
}

impl Object for Group {
    fn repr(self: &Arc<Self>) -> ObjectRepr {
        ObjectRepr::Seq
    }

    fn get_value(self: &Arc<Self>, key: &Value) -> Option<Value> {
        match (key.as_usize(), key.as_str()) {
            (Some(0), _) | (_, Some("grouper")) => Some(self.grouper.clone()),
            (Some(1), _) | (_, Some("list")) => Some(self.list.clone()),
            _ => None,
        }
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Seq(2)
    }
}

/// `keywords`, with this `attribute` in the place of the one that is named `replaced`.
fn with_attribute(keywords: &Kwargs, attribute: &str, replaced: &str) -> Result<Value, Error> {
    let mut passed = vec![("attribute", attribute.into())];
    for key in keywords.args().filter(|key| *key != replaced) {
        passed.push((key, keywords.peek::<Value>(key)?));
    }
    Ok(Kwargs::from_iter(passed).into())
}

/// The items of `list`, or that `attribute` of each. What is no list has none.
fn keys(
    state: &mut State<'_, '_>,
    list: &Value,
    attribute: Option<Value>,
) -> Result<Vec<Value>, Error> {
    if !matches!(list.kind(), ValueKind::Seq | ValueKind::Iterable) {
        return Ok(Vec::new());
    }
    let keys = match attribute {
        Some(attribute) => {
            let keywords = Kwargs::from_iter([("attribute", attribute)]);
            state.apply_filter("map", &[list.clone(), keywords.into()])?
        }
        None => list.clone(),
    };
    Ok(keys.try_iter()?.collect())
}

/// A decimal or a numeral as the number that printf's `spec`, such as `.2f`, takes. For `s` it stays as it is.
pub(super) fn for_printf(state: &State<'_, '_>, spec: &str, value: &Value) -> Result<Value, Error> {
    let Some(number) = decimal::of(value) else {
        return Ok(if spec.ends_with('s') {
            value.clone()
        } else {
            numeral::nearest(value)
        });
    };
    match spec.chars().next_back() {
        Some('f' | 'F') => {
            let precision = spec[..spec.len() - 1]
                .split_once('.')
                .map(|(_, digits)| digits.parse().unwrap_or(0));
            let rounded =
                decimal::round(state, number, precision.unwrap_or(6), RoundingMode::HalfUp)?;
            let float = rounded.to_f64();
            if format!("{float:.places$}", places = rounded.scale() as usize) != rounded.as_str() {
                return Err(invalid(
                    "`%f` would change the digits of this decimal; write `| round(2)` in its place"
                        .into(),
                ));
            }
            Ok(float.into())
        }
        Some('e' | 'E' | 'g' | 'G') => Ok(number.to_f64().into()),
        Some('d' | 'i') => whole_part(number),
        _ => Ok(value.clone()),
    }
}
