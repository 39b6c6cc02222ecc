//! Holds an argument to what its JSON Schema says and no `Kind` does: unions, tuples, formats, unique items.
//!
//! The conformer has checked the rest by then, and coerced what it could. For a Rust type, a null in an
//! optional property passes here, which is why a general validator would not do. A tool source's schema is taken to
//! the letter: see [`EnforcedSchema`].

mod assertions;
mod enforced;
mod formats;
mod patterns;
mod vocabulary;

use std::collections::HashSet;

use serde_json::{Map, Value};
use toolwright_plan::judge::{Digits, Magnitude, Measure, is_non_finite};

use self::assertions::{
    require_bounds, require_listed, require_measure, require_multiple, require_number_limits,
    require_type, require_width,
};
pub(crate) use self::enforced::EnforcedSchema;
pub(super) use self::patterns::Author;
use super::wording::clipped;

type Keywords = Map<String, Value>;

/// How many schemas may be inside each other. A reference can lead back to itself.
const MOST_DEPTH: usize = 400;
/// How many times one argument's values may be held against a schema. Unions in unions multiply that.
const MOST_STEPS: usize = 5_000_000;

/// The keywords that the conformer leaves to this module.
const FURTHER: [&str; 7] = [
    "anyOf",
    "enum",
    "type",
    "properties",
    "pattern",
    "format",
    "uniqueItems",
];

/// The first thing that is wrong with a value.
pub(super) struct Fault {
    /// The way to it, such as `.lines[2]`, from the value that was checked.
    path: String,
    /// What is wrong, such as "must be at most 100".
    what: String,
    /// Whether it is only a limit that is broken. Any other fault may mean that another variant is meant.
    is_limit: bool,
    depth: usize,
}

impl Fault {
    fn of_shape(what: String) -> Self {
        Self {
            path: String::new(),
            what,
            is_limit: false,
            depth: 0,
        }
    }

    fn of_limit(what: String) -> Self {
        Self {
            is_limit: true,
            ..Self::of_shape(what)
        }
    }

    /// The fault in words, where the value that was checked is at `start`.
    pub fn describe(&self, start: impl std::fmt::Display) -> String {
        match format!("{start}{}", self.path).trim_start_matches('.') {
            "" => format!("it {}", self.what),
            place => format!("`{place}` {}", self.what),
        }
    }

    fn under(self, step: std::fmt::Arguments<'_>) -> Self {
        Self {
            path: format!("{step}{}", self.path),
            depth: self.depth + 1,
            ..self
        }
    }
}

pub(super) fn has_further_keywords(keywords: &Keywords) -> bool {
    keywords.keys().any(|key| FURTHER.contains(&key.as_str()))
}

/// Checks `value` against a schema, within which its references are found. If `is_finite`, its decimals must be that.
pub(super) fn check(
    value: &Value,
    schema: &Keywords,
    author: Author,
    is_finite: bool,
) -> Result<(), Fault> {
    check_part(value, schema, schema, author, is_finite)
}

/// Checks `value` against `schema`, which is a part of `root` and may refer to other parts.
fn check_part(
    value: &Value,
    schema: &Keywords,
    root: &Keywords,
    author: Author,
    is_finite: bool,
) -> Result<(), Fault> {
    let mut validator = Validator {
        root,
        author,
        is_finite,
        depth: 0,
        steps: 0,
    };
    let outcome = validator.keywords(value, schema);
    if validator.steps > MOST_STEPS {
        return Err(Fault::of_limit(
            "is too large, or nested too deeply, to be checked".into(),
        ));
    }
    outcome
}

struct Validator<'a> {
    root: &'a Keywords,
    author: Author,
    is_finite: bool,
    depth: usize,
    steps: usize,
}

impl<'a> Validator<'a> {
    fn is_strict(&self) -> bool {
        self.author == Author::ToolSource
    }

    fn schema(&mut self, value: &Value, schema: &'a Value) -> Result<(), Fault> {
        match schema {
            Value::Object(keywords) => self.keywords(value, keywords),
            Value::Bool(false) => Err(Fault::of_shape("is not allowed".into())),
            _ => Ok(()),
        }
    }

    fn keywords(&mut self, value: &Value, schema: &'a Keywords) -> Result<(), Fault> {
        self.steps += if self.depth >= MOST_DEPTH {
            MOST_STEPS
        } else {
            1
        };
        if self.steps > MOST_STEPS {
            // This only ends the walk: `check` words the fault.
            return Err(Fault::of_limit(String::new()));
        }
        self.depth += 1;
        let outcome = self
            .own_keywords(value, schema)
            .and_then(|()| self.subschemas(value, schema));
        self.depth -= 1;
        outcome
    }

    fn own_keywords(&mut self, value: &Value, schema: &'a Keywords) -> Result<(), Fault> {
        require_type(value, schema)?;
        require_listed(value, schema)?;
        match value {
            Value::Null | Value::Bool(_) => Ok(()),
            Value::Number(number) => {
                require_number_limits(number, schema)?;
                if self.is_strict() {
                    require_width(number, schema)?;
                }
                Ok(())
            }
            Value::String(text) => self.text(text, schema),
            Value::Array(items) => self.items(items, schema),
            Value::Object(members) => self.members(members, schema),
        }
    }

    fn subschemas(&mut self, value: &Value, schema: &'a Keywords) -> Result<(), Fault> {
        match schema.get("$ref").and_then(Value::as_str) {
            Some("#") => self.keywords(value, self.root)?,
            Some(reference) => {
                let definition = definition(self.root, reference).unwrap_or(&Value::Null);
                self.schema(value, definition)?;
            }
            None => {}
        }
        for part in list(schema, "allOf") {
            self.schema(value, part)?;
        }
        self.any_of(value, list(schema, "anyOf"))?;
        if self.is_strict() {
            return self.one_of(value, list(schema, "oneOf"));
        }
        // Models are shown a `oneOf` as an `anyOf`, so a value may fit several.
        self.any_of(value, list(schema, "oneOf"))
    }

    fn one_of(&mut self, value: &Value, variants: &'a [Value]) -> Result<(), Fault> {
        let mut fitting = 0;
        for variant in variants {
            if self.schema(value, variant).is_ok() {
                fitting += 1;
            }
        }
        match fitting {
            // `any_of` words the fault.
            0 => self.any_of(value, variants),
            1 => Ok(()),
            _ => Err(Fault::of_limit(format!(
                "fits {fitting} of its variants, and must fit exactly one"
            ))),
        }
    }

    /// Where no variant fits, the fault is that of the one which is most likely meant.
    fn any_of(&mut self, value: &Value, variants: &'a [Value]) -> Result<(), Fault> {
        let mut faults = Vec::new();
        for variant in variants {
            match self.schema(value, variant) {
                Ok(()) => return Ok(()),
                Err(fault) => faults.push(fault),
            }
        }
        // That an `Option` may be null says nothing about a value which is not.
        if let [_, last] = variants
            && last["type"] == "null"
        {
            faults.pop();
        }
        let nearness = |fault: &Fault| (fault.is_limit, fault.depth);
        let Some(nearest) = faults.iter().map(nearness).max() else {
            return Ok(());
        };
        faults.retain(|fault| nearness(fault) == nearest);
        if faults.len() == 1 || nearest.0 {
            return Err(faults.swap_remove(0));
        }
        let reasons = faults
            .iter()
            .take(8)
            .map(|fault| fault.describe(""))
            .collect::<Vec<_>>()
            .join(", or ");
        // The reasons of unions inside unions would double in length at each level.
        let reasons = &reasons[..reasons.floor_char_boundary(500)];
        Err(Fault::of_shape(format!(
            "fits none of its variants: {reasons}"
        )))
    }

    fn text(&self, text: &str, schema: &Keywords) -> Result<(), Fault> {
        require_measure(Measure::Text(text), schema)?;
        if has_format(schema, "decimal") {
            if self.is_finite && is_non_finite(text) {
                return Err(Fault::of_limit("must be a finite number".into()));
            }
            if self.is_strict() && Digits::of(text).is_none() {
                return Err(Fault::of_limit(
                    "must be a decimal number, such as \"19.99\"".into(),
                ));
            }
            require_bounds(Magnitude::Decimal(text), schema)?;
            require_multiple(text, schema)?;
        }
        if let Some(pattern) = schema.get("pattern").and_then(Value::as_str) {
            patterns::require_match(pattern, text, self.author).map_err(Fault::of_limit)?;
        }
        match schema
            .get("format")
            .and_then(Value::as_str)
            .and_then(|format| formats::broken(format, text))
        {
            Some(expected) => Err(Fault::of_limit(format!("must be {expected}"))),
            None => Ok(()),
        }
    }

    fn items(&mut self, items: &[Value], schema: &'a Keywords) -> Result<(), Fault> {
        require_measure(Measure::Items(items.len()), schema)?;
        for (index, item) in items.iter().enumerate() {
            if let Some(own) = list(schema, "prefixItems")
                .get(index)
                .or(schema.get("items"))
            {
                self.schema(item, own)
                    .map_err(|fault| fault.under(format_args!("[{index}]")))?;
            }
        }
        if schema.get("uniqueItems") == Some(&Value::Bool(true)) {
            let mut seen = HashSet::new();
            if let Some(index) = items.iter().position(|item| !seen.insert(item)) {
                return Err(Fault::of_limit("repeats an earlier item".into())
                    .under(format_args!("[{index}]")));
            }
        }
        Ok(())
    }

    fn members(&mut self, members: &Keywords, schema: &'a Keywords) -> Result<(), Fault> {
        let under = |key: &str, fault: Fault| fault.under(format_args!(".{}", clipped(key)));
        let (properties, required) = (
            schema.get("properties").unwrap_or(&Value::Null),
            list(schema, "required"),
        );
        // A variant's tag goes first, so that a value of another variant is not looked into.
        for (key, member) in members {
            if let Some(property) = properties[key].as_object().filter(|_| !member.is_null()) {
                require_listed(member, property).map_err(|fault| under(key, fault))?;
            }
        }
        if let Some(key) = required
            .iter()
            .filter_map(Value::as_str)
            .find(|key| !members.contains_key(*key))
        {
            // One level deeper than a wrong tag, since this may well be the variant that is meant.
            return Err(Fault {
                depth: 2,
                ..under(key, Fault::of_shape("is missing".into()))
            });
        }
        for (key, member) in members {
            let own = match properties.get(key) {
                Some(property) if self.is_strict() => Some(property),
                Some(_) if member.is_null() && !required.iter().any(|name| name == key) => continue,
                // The tool's author chose it, and the conformer may have filled it in.
                Some(property) if property.get("default") == Some(member) => continue,
                Some(property) => Some(property),
                None => self.other_property(key, schema),
            };
            if let Some(own) = own {
                self.schema(member, own)
                    .map_err(|fault| under(key, fault))?;
            }
        }
        Ok(())
    }

    /// The schema of a member that `properties` does not name.
    fn other_property(&self, key: &str, schema: &'a Keywords) -> Option<&'a Value> {
        let mut by_pattern = schema
            .get("patternProperties")
            .and_then(Value::as_object)
            .into_iter()
            .flatten();
        let matching = by_pattern
            .find(|(pattern, _)| patterns::require_match(pattern, key, self.author).is_ok());
        matching
            .map(|(_, own)| own)
            .or(schema.get("additionalProperties"))
    }
}

/// The part of `root` that a reference such as `#/$defs/Line` points to.
fn definition<'a>(root: &'a Keywords, reference: &str) -> Option<&'a Value> {
    let (section, pointer) = reference.strip_prefix("#/")?.split_once('/')?;
    root.get(section)?.pointer(&format!("/{pointer}"))
}

fn list<'a>(schema: &'a Keywords, keyword: &str) -> &'a [Value] {
    schema
        .get(keyword)
        .and_then(Value::as_array)
        .map_or(&[], Vec::as_slice)
}

fn has_format(schema: &Keywords, format: &str) -> bool {
    schema.get("format").is_some_and(|own| own == format)
}
