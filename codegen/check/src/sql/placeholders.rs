//! Finds the placeholders of one statement, or of one fragment of a choice.

use std::collections::BTreeMap;
use std::ops::Range;

use toolwright_plan::{self as plan, Cast, Driver, Piece, Reading};

use super::engine;
use super::lexer::{Class, Token, tokens};
use crate::analysis::SqlFault;

/// SQL and the holes in it.
#[derive(Clone, Debug)]
pub struct Scanned<'a> {
    /// All that was written.
    pub text: &'a str,
    /// From the first token to the last, without a closing semicolon.
    pub body: Range<usize>,
    /// The placeholders, in order.
    pub holes: Vec<Hole<'a>>,
}

/// A placeholder.
#[derive(Clone, Debug, PartialEq)]
pub struct Hole<'a> {
    /// The parameter.
    pub name: &'a str,
    /// The bytes of `:name` or `{name}`.
    pub range: Range<usize>,
    /// What the words around it say.
    pub role: Role,
}

/// How a statement uses a placeholder.
#[derive(Clone, Debug, PartialEq)]
pub enum Role {
    /// As any value.
    Value,
    /// After `LIMIT`, `OFFSET` or `FETCH FIRST`.
    Count,
    /// Before `IS NULL` or `IS NOT NULL`.
    NullTest,
    /// First in `COALESCE(..)`, or in a `CAST(..)` that stands there or before `IS NULL`.
    Fallback,
    /// In `IN (:name)`.
    List {
        /// The bytes from `NOT` or `IN` to the closing parenthesis.
        whole: Range<usize>,
        /// Whether it is `NOT IN`.
        negated: bool,
    },
    /// As `{name}`.
    Choice,
}

/// What the plan's pieces get at a place of the statement.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mark {
    /// An operand that is compared as an instant starts here.
    Start,
    /// It ends here.
    End,
    /// The parameter of an `IN (:list)` of instants starts here.
    List,
    /// A term of `ORDER BY` that sorts by instant ends here.
    Order,
    /// A query ends here, and can take a locking clause.
    Lock(Reading),
}

impl Scanned<'_> {
    /// The plan's pieces: the text, with what `piece` gives for each hole and its index.
    pub fn cut(&self, piece: impl FnMut(usize, &Hole) -> Vec<Piece>) -> Vec<Piece> {
        self.cut_at_marks(&[], piece)
    }

    /// The same, with a piece for each of the `marks`. Each mark has its byte, and they are in that order.
    pub(super) fn cut_at_marks(
        &self,
        marks: &[(usize, Mark)],
        mut piece: impl FnMut(usize, &Hole) -> Vec<Piece>,
    ) -> Vec<Piece> {
        let text = |Range { mut start, end }, pieces: &mut Vec<Piece>| {
            for &(at, mark) in marks {
                let edge = match mark {
                    Mark::Start => Piece::InstantStart,
                    Mark::End => Piece::InstantEnd,
                    Mark::Order => Piece::InstantOrder,
                    Mark::Lock(reading) => Piece::Lock(reading),
                    Mark::List => continue,
                };
                if (start..=end).contains(&at) {
                    pieces.extend([Piece::Text(self.text[start..at].to_owned()), edge]);
                    start = at;
                }
            }
            pieces.push(Piece::Text(self.text[start..end].to_owned()));
        };
        let (mut pieces, mut at) = (Vec::new(), self.body.start);
        for (index, hole) in self.holes.iter().enumerate() {
            text(at..hole.extent().start, &mut pieces);
            pieces.extend(piece(index, hole));
            if let Some(Piece::In { by_instant, .. }) = pieces.last_mut() {
                *by_instant = marks.contains(&(hole.range.start, Mark::List));
            }
            at = hole.extent().end;
        }
        text(at..self.body.end, &mut pieces);
        pieces.retain(|piece| !matches!(piece, Piece::Text(text) if text.is_empty()));
        pieces
    }
}

impl Hole<'_> {
    /// The bytes that its piece stands for.
    pub fn extent(&self) -> Range<usize> {
        match &self.role {
            Role::List { whole, .. } => whole.clone(),
            _ => self.range.clone(),
        }
    }

    /// The piece of a `:name`. In `IN (:name)`, a `single` value makes a list of one.
    pub fn piece(
        &self,
        param: usize,
        role: plan::Role,
        single: bool,
        casts: &BTreeMap<String, Cast>,
    ) -> Piece {
        let piece = match self.role {
            Role::List { negated, .. } => Piece::In {
                param,
                negated,
                single,
                by_instant: false,
            },
            _ => Piece::Param(param, role),
        };
        match casts.get(self.name) {
            Some(cast) => Piece::Cast(Box::new(piece), cast.clone()),
            None => piece,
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
        let role = match (token.class, driver) {
            (Class::Param, _) => role(&tokens[..index], &tokens[index + 1..]),
            (Class::Choice, _) => Role::Choice,
            (Class::Positional, _) => {
                let name =
                    Some(&token.text[1..]).filter(|name| name.starts_with(char::is_alphabetic));
                let message = match name {
                    Some(_) => format!("`{}` is not how a tool writes a parameter", token.text),
                    None => format!("the parameter `{}` has no name", token.text),
                };
                let help = format!(
                    "write `:{}`: callers pass arguments by name",
                    name.unwrap_or("name")
                );
                return Err(fault(token, message, help));
            }
            (_, Some(driver))
                if token.is("::") && !engine::of(Some(driver)).syntax().postgres_forms =>
            {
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
            role,
        });
    }
    let body = tokens
        .first()
        .zip(tokens.last())
        .map_or(0..0, |(first, last)| first.start..last.range().end);
    Ok(Scanned { text, body, holes })
}

/// The role of a parameter that stands between these tokens.
pub fn role(before: &[Token], after: &[Token]) -> Role {
    match (before, after) {
        ([earlier @ .., word, open], [close, ..])
            if word.is("IN") && open.is("(") && close.is(")") =>
        {
            let not = earlier.last().filter(|token| token.is("NOT"));
            Role::List {
                whole: not.unwrap_or(word).start..close.range().end,
                negated: not.is_some(),
            }
        }
        ([.., word, open], _)
            if word.is_any("COALESCE IFNULL")
                && open.is("(")
                && past_casts(after).first().is_some_and(|next| next.is(",")) =>
        {
            Role::Fallback
        }
        ([earlier @ .., word, open], [next, ..])
            if word.is("CAST") && open.is("(") && next.is("AS") =>
        {
            match role(earlier, past_parenthesis(after)) {
                Role::NullTest | Role::Fallback => Role::Fallback,
                _ => Role::Value,
            }
        }
        ([.., last], _) if last.is_any("LIMIT OFFSET") => Role::Count,
        ([.., fetch, _], _) if fetch.is("FETCH") => Role::Count,
        ([.., limit, _, comma], _) if limit.is("LIMIT") && comma.is(",") => Role::Count,
        // In `a + :b IS NULL` it is the sum that is tested.
        ([.., last], _) if last.class == Class::Symbol && !last.is_any("( ,") => Role::Value,
        _ if tests_null(after) => Role::NullTest,
        _ => Role::Value,
    }
}

/// Whether these tokens, which follow a value, test it for NULL.
pub fn tests_null(after: &[Token]) -> bool {
    match past_casts(after) {
        [is, null, ..] if is.is("IS") && null.is("NULL") => true,
        [is, not, null, ..] if is.is("IS") && not.is("NOT") && null.is("NULL") => true,
        [word, ..] => word.is_any("ISNULL NOTNULL"),
        [] => false,
    }
}

/// What follows the `::type` casts with which `tokens` start.
pub fn past_casts<'t, 'a>(mut tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut is_in_type = false;
    loop {
        tokens = match tokens {
            [before, _, rest @ ..] if before.is("::") || is_in_type && before.is(".") => rest,
            [word, rest @ ..]
                if is_in_type && word.is_any("PRECISION VARYING WITH WITHOUT TIME ZONE") =>
            {
                rest
            }
            [open, rest @ ..] if is_in_type && open.is("(") => past_parenthesis(rest),
            [open, close, rest @ ..] if is_in_type && open.is("[") && close.is("]") => rest,
            _ => return tokens,
        };
        is_in_type = true;
    }
}

/// What follows the end of the parenthesis that `tokens` start in.
fn past_parenthesis<'t, 'a>(tokens: &'t [Token<'a>]) -> &'t [Token<'a>] {
    let mut depth = 1;
    let end = tokens.iter().position(|token| {
        depth += i32::from(token.is("(")) - i32::from(token.is(")"));
        depth == 0
    });
    end.map_or(&[], |end| &tokens[end + 1..])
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
    fn the_words_around_a_parameter_give_its_role() {
        let text = "SELECT 1 WHERE (:a IS NULL OR x not /**/ in ( :a )) AND y IN (:b, :c) ORDER BY {d} LIMIT :e, :f";
        let roles: Vec<_> = statement(text, None)
            .unwrap()
            .holes
            .into_iter()
            .map(|hole| hole.role)
            .collect();
        let list = Role::List {
            whole: 32..50,
            negated: true,
        };
        assert_eq!(&text[32..50], "not /**/ in ( :a )");
        assert_eq!(
            roles,
            [
                Role::NullTest,
                list,
                Role::Value,
                Role::Value,
                Role::Choice,
                Role::Count,
                Role::Count
            ]
        );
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
