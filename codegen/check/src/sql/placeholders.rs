//! Finds the placeholders of one statement, or of one fragment of a choice.

use std::ops::Range;

use toolwright_plan::Driver;

use super::SqlFault;
use super::lexer::{Class, Token, tokens};
use super::syntax::Syntax;
use super::usage::{Usage, usage};

/// A statement or a fragment, with the placeholders that were found in it.
#[derive(Clone, Debug)]
pub struct Scanned<'a> {
    /// The text as it was written.
    pub text: &'a str,
    /// The bytes from the first token to the last, without a closing semicolon.
    pub body: Range<usize>,
    /// The placeholders, in order.
    pub holes: Vec<Hole<'a>>,
}

/// One `:name` or `{name}` in the text.
#[derive(Clone, Debug, PartialEq)]
pub struct Hole<'a> {
    /// The parameter's name.
    pub name: &'a str,
    /// The bytes of `:name` or `{name}`.
    pub range: Range<usize>,
    /// How the statement uses it.
    pub usage: Usage,
}

impl Hole<'_> {
    /// The bytes that a piece of the plan replaces: the placeholder, or for a list the whole `IN (:name)`.
    pub fn extent(&self) -> Range<usize> {
        match &self.usage {
            Usage::List { whole, .. } => whole.clone(),
            _ => self.range.clone(),
        }
    }
}

/// Scans a tool's whole statement.
pub fn statement(text: &str, driver: Option<Driver>) -> Result<Scanned<'_>, SqlFault> {
    let tokens = tokens(text, driver)?;
    let mut statements = tokens
        .split(|token| token.is(";"))
        .filter(|tokens| !tokens.is_empty());
    let first = statements.next().ok_or_else(|| SqlFault {
        message: "`sql` holds no statement".to_owned(),
        range: None,
        help: None,
    })?;
    match statements.next() {
        Some(second) => Err(fault(
            &second[0],
            "a tool runs one statement, and a second starts here".to_owned(),
            "list the statements under `steps`, which run in one transaction and need no BEGIN or COMMIT"
                .to_owned(),
        )),
        None => scan(text, first, driver),
    }
}

/// Scans what a choice puts in place of its `{name}`.
pub fn fragment(text: &str, driver: Option<Driver>) -> Result<Scanned<'_>, SqlFault> {
    let tokens = tokens(text, driver)?;
    match tokens
        .iter()
        .find(|token| token.is(";") || token.class == Class::Choice)
    {
        Some(token) => Err(fault(
            token,
            format!("a choice's fragment cannot hold `{}`", token.text),
            "a fragment is a part of one statement, and may hold `:name` parameters".to_owned(),
        )),
        None => scan(text, &tokens, driver),
    }
}

fn scan<'a>(
    text: &'a str,
    tokens: &[Token<'a>],
    driver: Option<Driver>,
) -> Result<Scanned<'a>, SqlFault> {
    let mut holes = Vec::new();
    for (index, token) in tokens.iter().enumerate() {
        let usage = match (token.class, driver) {
            (Class::Param, _) => usage(&tokens[..index], &tokens[index + 1..]),
            (Class::Choice, _) => Usage::Choice,
            (Class::Positional, _) => {
                let name =
                    Some(&token.text[1..]).filter(|name| name.starts_with(char::is_alphabetic));
                let message = match name {
                    Some(_) => format!("`{}` is not how a tool writes a parameter", token.text),
                    None => format!("the parameter `{}` has no name", token.text),
                };
                let written = match name {
                    Some(name) => format!("`:{name}`"),
                    None => "one such as `:name`".to_owned(),
                };
                let help = format!("write {written}: callers pass arguments by name");
                return Err(fault(token, message, help));
            }
            (_, Some(driver)) if token.is("::") && !Syntax::of(Some(driver)).postgres_forms => {
                let help = "write `CAST(value AS type)`".to_owned();
                return Err(fault(
                    token,
                    format!("syntax error: {driver} has no `::` casts"),
                    help,
                ));
            }
            _ => continue,
        };
        holes.push(Hole {
            name: token.name(),
            range: token.range(),
            usage,
        });
    }
    let body = tokens
        .first()
        .zip(tokens.last())
        .map_or(0..0, |(first, last)| first.start..last.range().end);
    Ok(Scanned { text, body, holes })
}

fn fault(token: &Token, message: String, help: String) -> SqlFault {
    SqlFault {
        message,
        range: Some(token.range()),
        help: Some(help),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use toolwright_plan::Driver::{Mysql, Postgres, Sqlite};

    use super::*;

    fn names(text: &str, driver: Driver) -> Vec<&str> {
        statement(text, Some(driver))
            .unwrap()
            .holes
            .iter()
            .map(|hole| hole.name)
            .collect()
    }

    #[test]
    fn only_code_holds_parameters() {
        let cases = [
            (
                Sqlite,
                "SELECT ':x', 'it''s :x', \":x\", [:x], `:x`, :a -- :x\n, /* :x */ :b /* :x",
                "a b",
            ),
            (Sqlite, r"SELECT '\', :a, :城市, :a", "a 城市 a"),
            (
                Postgres,
                r"SELECT E'\' :x', '\', :a::text, $$ :x $$, $q$ $$ :x $q$, a$b$c, :b",
                "a b",
            ),
            (
                Postgres,
                "SELECT /* /* :x */ :x */ l[lo:hi], l[1:n], l[:a], l[:b : :c], f(n := :d)",
                "a b c d",
            ),
            (
                Postgres,
                "SELECT doc ? 'k', doc ?| :a, doc @? '$.a', '{x}', JSON_OBJECT('k':v) LIMIT:b",
                "a b",
            ),
            (
                Mysql,
                "SELECT '\\' :x', \"\\\" :x\", `:x`, 1--:a # :x\n, @v := :b, {d '2024-01-01'} -- :x",
                "a b",
            ),
        ];
        for (driver, text, expected) in cases {
            assert_eq!(names(text, driver).join(" "), expected, "{text}");
        }
    }

    #[test]
    fn each_fault_points_at_its_text() {
        let cases = [
            (Sqlite, "SELECT ?2", "?2"),
            (Sqlite, "SELECT @id", "@id"),
            (Sqlite, "SELECT :id::text", "::"),
            (Sqlite, "SELECT 1; -- one\nDELETE FROM t", "DELETE"),
            (Sqlite, "SELECT [a", "["),
            (Postgres, "SELECT $1", "$1"),
            (Postgres, "SELECT 1 WHERE a = ? AND b", "?"),
            (Postgres, "SELECT $q$ a $$", "$q$"),
            (Postgres, "SELECT 1 /* /* */", "/*"),
            (Mysql, "SELECT :1", ":1"),
            (Mysql, r"SELECT 'a\'", "'"),
        ];
        for (driver, text, expected) in cases {
            assert_eq!(
                &text[statement(text, Some(driver)).unwrap_err().range.unwrap()],
                expected,
                "{text}"
            );
        }
    }

    fn drivers() -> impl Strategy<Value = Driver> {
        prop::sample::select(vec![Sqlite, Postgres, Mysql])
    }

    /// Each way in which `driver` lets `text` stand in a statement without being code.
    fn hidden(text: &str, driver: Driver) -> Vec<String> {
        let doubled =
            |quote: &str| format!("{quote}{}{quote}", text.replace(quote, &quote.repeat(2)));
        let escaped = text.replace('\\', r"\\").replace('\'', r"\'");
        let comments = [
            format!("-- {}\n", text.replace('\n', " ")),
            format!("/* {} */", text.replace('*', "")),
        ];
        let quoted = match driver {
            Sqlite => vec![
                doubled("'"),
                doubled("\""),
                doubled("`"),
                format!("[{}]", text.replace(']', "")),
            ],
            Postgres => {
                vec![
                    doubled("'"),
                    doubled("\""),
                    format!("E'{escaped}'"),
                    format!("$tag${text}$tag$"),
                ]
            }
            Mysql => vec![
                format!("'{escaped}'"),
                doubled("`"),
                format!("#{}\n", text.replace('\n', " ")),
            ],
        };
        quoted.into_iter().chain(comments).collect()
    }

    const NOISE: &str = r#"[-:;?$@#'"`\\/*\[\]{}() \nab1E城]{0,24}"#;

    proptest! {
        #![proptest_config(ProptestConfig {
            cases: 2000,
            rng_seed: RngSeed::Fixed(7),
            failure_persistence: None,
            ..ProptestConfig::default()
        })]

        #[test]
        fn nothing_hidden_is_taken_for_code(text in NOISE, driver in drivers()) {
            for hidden in hidden(&text, driver) {
                let sql = format!("SELECT :first, {hidden}, :last;");
                prop_assert_eq!(names(&sql, driver), ["first", "last"], "{}", &sql);
            }
        }

        #[test]
        fn any_text_gives_ranges_within_it(text in NOISE, driver in prop::option::of(drivers())) {
            match statement(&text, driver) {
                Ok(scanned) => {
                    let mut at = scanned.body.start;
                    for hole in scanned.holes {
                        prop_assert!(at <= hole.range.start && text[hole.range.clone()].contains(hole.name));
                        at = hole.range.end;
                    }
                    prop_assert!(text.get(at..scanned.body.end).is_some());
                }
                Err(fault) => prop_assert!(fault.range.is_none_or(|range| text.get(range).is_some())),
            }
        }
    }
}
