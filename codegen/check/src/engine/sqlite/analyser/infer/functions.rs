//! SQLite's scalar functions: what they take and give.

use sqlite3_parser::ast::{Expr, Literal};
use toolwright_plan::Kind;

use super::params::{Term, Weight};
use super::scope::NameScope;
use super::value::{INTEGERS, TextContent, Value};
use super::{Inference, json};
use crate::engine::sqlite::analyser::tokens::unquote;

/// No string or blob is longer.
const LENGTH: Value = Value::integers(0, i32::MAX as i128);

#[derive(Clone, Copy)]
enum Takes {
    Text,
    Integer,
    Number,
    /// Anything, but most often a string.
    Printable,
    Anything,
}

#[derive(Clone, Copy)]
enum Null {
    Never,
    /// When an argument is.
    Passed,
    /// When the first argument is.
    First,
    Maybe,
}

/// The arguments (the last one repeats), the result, and when that is NULL.
fn signature(name: &str) -> (&'static [Takes], Value, Null) {
    use Null::{First, Maybe, Never, Passed};
    use Takes::{Anything, Integer, Number, Printable, Text};
    match name {
        "lower" | "upper" | "trim" | "ltrim" | "rtrim" | "replace" | "unistr" => {
            (&[Text], Value::TEXT, Passed)
        }
        "substr" | "substring" => (&[Text, Integer], Value::TEXT, Passed),
        "length" | "octet_length" | "instr" => (&[Text], LENGTH, Passed),
        "like" | "glob" => (&[Text], Value::BOOLEAN, Passed),
        "unicode" => (&[Text], LENGTH, Maybe),
        "unhex" => (&[Text], Value::BLOB, Maybe),
        "char" => (&[Integer], Value::TEXT, Never),
        "concat" | "soundex" | "hex" => (&[Printable], Value::TEXT, Never),
        "concat_ws" => (&[Text, Printable], Value::TEXT, First),
        "printf" | "format" => (&[Text, Anything], Value::TEXT, First),
        "typeof" | "quote" | "unistr_quote" | "sqlite_version" | "sqlite_source_id" => {
            (&[Anything], Value::TEXT, Never)
        }
        "random" | "last_insert_rowid" | "changes" | "total_changes" => {
            (&[], Value::INTEGER, Never)
        }
        "randomblob" | "zeroblob" => (&[Integer], Value::BLOB, Never),

        "abs" | "ceil" | "ceiling" | "floor" | "trunc" => (&[Number], Value::NUMBER, Passed),
        "round" => (&[Number, Integer], Value::REAL, Passed),
        "sign" => (&[Number], Value::integers(-1, 1), Passed),
        "pi" => (&[], Value::reals(3.0, 4.0), Never),
        "exp" | "degrees" | "radians" | "sinh" | "cosh" | "tanh" | "asinh" | "atan" | "atan2"
        | "sqrt" | "ln" | "log" | "log2" | "log10" | "sin" | "cos" | "tan" => {
            (&[Number], Value::REAL, Passed)
        }
        "pow" | "power" | "mod" | "acos" | "asin" | "acosh" | "atanh" => {
            (&[Number], Value::REAL, Maybe)
        }

        "date" | "time" | "datetime" | "strftime" | "timediff" => {
            (&[Printable], Value::TEXT, Maybe)
        }
        "julianday" => (&[Printable], Value::reals(0.0, 1e7), Maybe),
        "unixepoch" => (&[Printable], Value::integers(-(1 << 40), 1 << 40), Maybe),

        "json_array" | "json_object" | "json_quote" => (&[Anything], Value::TEXT, Never),
        "jsonb_array" | "jsonb_object" => (&[Anything], Value::BLOB, Never),
        "json" | "json_patch" | "json_remove" | "json_type" | "json_pretty" => (
            &[Text],
            Value::TEXT,
            if matches!(name, "json" | "json_patch") {
                Passed
            } else {
                Maybe
            },
        ),
        "json_set" | "json_insert" | "json_replace" | "json_array_insert" => {
            (&[Text, Text, Anything], Value::TEXT, First)
        }
        "jsonb" | "jsonb_patch" | "jsonb_remove" => (&[Text], Value::BLOB, Maybe),
        "jsonb_set" | "jsonb_insert" | "jsonb_replace" | "jsonb_array_insert" => {
            (&[Text, Text, Anything], Value::BLOB, Maybe)
        }
        "json_array_length" | "json_error_position" => (&[Text], LENGTH, Passed),
        "json_valid" => (&[Text, Integer], Value::BOOLEAN, Passed),
        "json_extract" | "jsonb_extract" => (&[Text], Value::UNKNOWN, Maybe),

        "bm25" => (&[Anything, Number], Value::REAL, Maybe),
        "highlight" => (&[Anything, Integer, Text], Value::TEXT, Maybe),
        "snippet" => (
            &[Anything, Integer, Text, Text, Text, Integer],
            Value::TEXT,
            Maybe,
        ),
        "offsets" => (&[], Value::TEXT, Maybe),
        "matchinfo" => (&[Anything, Text], Value::BLOB, Maybe),
        _ => (&[], Value::UNKNOWN, Maybe),
    }
}

impl<'a> Inference<'a> {
    pub fn scalar(
        &mut self,
        name: &str,
        arguments: &'a [Expr<'a>],
        scope: &NameScope<'_, 'a>,
    ) -> Term<'a> {
        self.met_random |= name.starts_with("random");
        if matches!(name, "iif" | "if") {
            let (pairs, otherwise) = arguments.as_chunks();
            return self.case(
                None,
                pairs.iter().map(|[when, then]| (when, then)),
                otherwise.first(),
                scope,
            );
        }
        let terms: Vec<_> = arguments
            .iter()
            .map(|argument| self.expr(argument, scope))
            .collect();
        match (name, &terms[..]) {
            ("coalesce" | "ifnull", [guarded @ .., _]) => {
                guarded
                    .iter()
                    .for_each(|term| self.params.provide_for(term));
                let null = terms.iter().all(|term| term.value.null);
                let any = self.any_of(terms);
                Term {
                    value: any.value.not_null().or_null(null),
                    ..any
                }
            }
            ("nullif", [first, second]) => {
                self.params.suggest(first, second.hint.as_ref());
                self.params.suggest(second, first.hint.as_ref());
                first.clone().or_null(true)
            }
            ("likely" | "unlikely" | "likelihood", [first, ..]) => first.clone(),
            ("min" | "max", _) => {
                let any = self.any_of(terms);
                self.params.note_comparison(&any, &any);
                any
            }
            _ => self.by_signature(name, arguments, &terms),
        }
    }

    fn by_signature(&mut self, name: &str, arguments: &[Expr], terms: &[Term<'a>]) -> Term<'a> {
        let (takes, result, null) = signature(name);
        for (term, takes) in terms
            .iter()
            .zip(takes.iter().chain(takes.last().into_iter().cycle()))
        {
            match takes {
                Takes::Text => self.params.expect(term, Kind::String, Weight::Context),
                Takes::Integer => self.params.expect(term, Kind::I64, Weight::Firm),
                Takes::Number => self.params.expect(term, Kind::Float, Weight::Guess),
                Takes::Printable if is_epoch(arguments) => {
                    self.params.expect(term, Kind::I64, Weight::Guess)
                }
                Takes::Printable => self.params.expect(term, Kind::String, Weight::Guess),
                Takes::Anything => {}
            }
        }
        let values: Vec<_> = terms.iter().map(|term| term.value).collect();
        let null = match null {
            Null::Never => false,
            Null::Passed => values.iter().any(|value| value.null),
            Null::First => values.first().is_none_or(|value| value.null),
            Null::Maybe => true,
        };
        let rounded = match name {
            "round" => matches!(arguments, [_] | [_, Expr::Literal(Literal::Numeric("0"))]),
            "ceil" | "ceiling" | "floor" | "trunc" => true,
            "abs" | "pow" | "power" | "mod" => terms.iter().all(Term::is_whole),
            _ => false,
        };
        let value = match name {
            "date" | "time" | "datetime" | "strftime" | "julianday" | "unixepoch" => {
                self.date(name, arguments, result)
            }
            _ => refine(name, &values, result).or_null(null),
        };
        let mut term = Term {
            rounded,
            json: self.json(|| json::of_call(name, arguments, terms)),
            ..value.into()
        };
        if let Some(hint) = &mut term.hint {
            hint.is_day = name == "date";
            hint.is_datetime = name == "datetime";
        }
        // With these, the author has named the form that a column's dates are stored in.
        if matches!(name, "date" | "time" | "strftime" | "unixepoch") {
            term
        } else {
            term.converted_from(terms)
        }
    }

    /// A date function gives NULL for what it cannot read, so only a call on literals is certain, and is tried.
    fn date(&self, name: &str, arguments: &[Expr], result: Value) -> Value {
        const WHOLE_NUMBERS: [&str; 13] = [
            "%Y", "%m", "%d", "%H", "%M", "%S", "%j", "%w", "%u", "%W", "%s", "%Y%m", "%Y%m%d",
        ];
        let literals: Vec<_> = arguments.iter().map(string).collect();
        let time = usize::from(name == "strftime");
        let has_fraction = literals
            .iter()
            .enumerate()
            .skip(time)
            .any(|(index, literal)| match literal {
                Some(literal) => literal.to_ascii_lowercase().contains("subsec"),
                None => index > time,
            });
        let result = match (name, literals.first()) {
            ("unixepoch", _) if has_fraction => result.union(Value {
                real: result.as_real(),
                ..Value::NONE
            }),
            ("strftime", Some(Some(format)))
                if !has_fraction && WHOLE_NUMBERS.contains(&&**format) =>
            {
                Value {
                    text: Some(TextContent::Digits),
                    ..Value::NONE
                }
            }
            _ => result,
        };
        let is_valid = literals
            .into_iter()
            .collect::<Option<Vec<_>>>()
            .is_some_and(|literals| {
                let sql = format!(
                    "SELECT {name}({}) NOT NULL",
                    vec!["?"; literals.len()].join(", ")
                );
                self.connection
                    .query_row(&sql, rusqlite::params_from_iter(literals), |row| row.get(0))
                    .unwrap_or(false)
            });
        result.or_null(!is_valid)
    }
}

pub(super) fn string<'a>(expr: &Expr<'a>) -> Option<std::borrow::Cow<'a, str>> {
    if let Expr::Literal(Literal::String(text)) = expr {
        Some(unquote(text))
    } else {
        None
    }
}

fn is_epoch(arguments: &[Expr]) -> bool {
    arguments
        .iter()
        .filter_map(string)
        .any(|modifier| modifier.eq_ignore_ascii_case("unixepoch"))
}

/// The result of a function whose class, bounds or domain depend on its arguments.
fn refine(name: &str, values: &[Value], result: Value) -> Value {
    let Some(&first) = values.first() else {
        return result;
    };
    let (least, greatest) = first.as_real().unwrap_or((0.0, 0.0));
    // The math functions give NULL for a string that is no number.
    let no_number = values.iter().any(|value| !value.is_numeric());
    let rounded = Value::reals(least.floor(), greatest.ceil());
    match name {
        // An empty blob has no part.
        "substr" | "substring" if first.blob => {
            let is_only_blob = Value {
                blob: false,
                ..first
            }
            .is_only_null();
            if is_only_blob {
                Value::BLOB
            } else {
                Value::BLOB.union(Value::TEXT)
            }
            .or_null(true)
        }
        // The least integer has no absolute value, but that fails the statement.
        "abs" => Value {
            integer: first
                .integer
                .map(|(least, greatest)| (0, least.abs().max(greatest.abs()).min(INTEGERS.1))),
            real: (first.real.is_some() || no_number).then(|| (0.0, first.magnitude())),
            real_is_overflow: first.real_is_overflow && !no_number,
            ..Value::NONE
        },
        "round" => rounded,
        "ceil" | "ceiling" | "floor" | "trunc" if no_number => result.or_null(true),
        "ceil" | "ceiling" | "floor" | "trunc" => Value {
            integer: first.integer,
            real: first.real.and(rounded.real),
            ..Value::NONE
        }
        .real_by_overflow(first.real_is_overflow),
        "sqrt" => Value::reals(0.0, greatest.max(1.0)).or_null(no_number || least < 0.0),
        "ln" | "log" | "log2" | "log10" => {
            result.or_null(no_number || least <= 0.0 || values.len() > 1)
        }
        "sin" | "cos" => {
            Value::reals(-1.0, 1.0).or_null(no_number || first.magnitude().is_infinite())
        }
        "tan" => result.or_null(no_number || first.magnitude().is_infinite()),
        "degrees" | "radians" => {
            Value::reals(-60.0 * first.magnitude(), 60.0 * first.magnitude()).or_null(no_number)
        }
        "sign" | "exp" | "sinh" | "cosh" | "tanh" | "asinh" | "atan" | "atan2" => {
            result.or_null(no_number)
        }
        "json_array_length" => result.or_null(values.len() > 1),
        "json_extract" if values.len() > 2 => Value::TEXT,
        _ => result,
    }
}
