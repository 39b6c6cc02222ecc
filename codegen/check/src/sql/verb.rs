//! What a statement does, as far as its words tell.

use toolwright_plan::Verb;

use super::SqlFault;
use super::control::Control;
use super::lexer::Token;
use super::outline::outermost;
use crate::report::suggest::did_you_mean;

const ALLOWED: &str = "SELECT WITH VALUES TABLE INSERT UPDATE DELETE REPLACE MERGE CALL SHOW EXPLAIN TRUNCATE REFRESH";

/// Refuses what would change the schema, or leave a pooled connection in another state than it had.
pub fn allow(tokens: &[Token]) -> Result<(), SqlFault> {
    match tokens.iter().find(|token| !token.is("(")) {
        Some(first) if !first.is_any(ALLOWED) => Err(SqlFault {
            message: format!("a tool's statement cannot start with `{}`", first.text),
            range: Some(first.range()),
            help: did_you_mean(first.text, ALLOWED.split(' ')).or_else(|| {
                Some(format!(
                    "it starts with one of {}",
                    ALLOWED.replace(' ', ", ")
                ))
            }),
        }),
        _ => Ok(()),
    }
}

/// What sort of statement it is.
pub fn of(tokens: &[Token]) -> Verb {
    let Some(first) = tokens.iter().find(|token| !token.is("(")) else {
        return Verb::Other;
    };
    if first.is("CALL") {
        Verb::Call
    } else if !first.is_any("SELECT WITH VALUES TABLE INSERT UPDATE DELETE REPLACE MERGE") {
        Verb::Other
    } else if first.is_any("SELECT WITH VALUES TABLE") && write(tokens).is_none() {
        Verb::Query
    } else {
        Verb::Write
    }
}

/// The word that makes the statement write or lock rows, if there is one.
pub fn write<'t, 'a>(tokens: &'t [Token<'a>]) -> Option<&'t Token<'a>> {
    let writes = |&(at, token): &(usize, &Token)| {
        let (before, after) = (at.checked_sub(1).map(|at| &tokens[at]), tokens.get(at + 1));
        let starts = before.is_none_or(|before| before.is_any("( ) ANALYZE VERBOSE"));
        // `replace(..)` is a function, and `delete` can be a column's name.
        let has_target = after.is_some_and(|after| after.is_name() && !after.is("AS"));
        (token.is_any("INSERT UPDATE DELETE REPLACE MERGE") && starts && has_target)
            || (token.is_any("TRUNCATE REFRESH LOCK") && at == 0)
            || (token.is("INTO") && !before.is_some_and(|before| before.is_any(". AS")))
            || (token.is_any("UPDATE SHARE")
                && before.is_some_and(|before| before.is_any("FOR KEY")))
    };
    tokens
        .iter()
        .enumerate()
        .find(writes)
        .map(|(_, token)| token)
}

/// Whether the statement gives rows. A procedure may or may not.
pub fn gives_rows(tokens: &[Token]) -> bool {
    if Control::of(tokens).is_some() {
        return false;
    }
    let verbs =
        "SELECT VALUES TABLE SHOW EXPLAIN CALL INSERT UPDATE DELETE REPLACE MERGE TRUNCATE REFRESH";
    let verb = outermost(tokens).find(|(_, token)| token.is_any(verbs));
    verb.is_none_or(|(_, verb)| verb.is_any("SELECT VALUES TABLE SHOW EXPLAIN CALL"))
        || outermost(tokens).any(|(_, token)| token.is("RETURNING"))
}

/// The names, in lower case, that stand before a parenthesis: all the functions that are called, and some keywords.
pub fn calls<'t>(tokens: &'t [Token]) -> impl Iterator<Item = String> + 't {
    tokens
        .windows(2)
        .filter(|pair| pair[0].is_name() && pair[1].is("("))
        .map(|pair| pair[0].name().to_lowercase())
}

/// Whether the statement surely changes nothing, when no database can be asked what its functions do.
pub fn surely_reads(tokens: &[Token]) -> bool {
    write(tokens).is_none()
        && !tokens.first().is_some_and(|first| first.is("CALL"))
        && calls(tokens).all(|name| is_harmless(&name))
}

/// Whether `name`, before a parenthesis, is a keyword or a common function that uses no table.
pub fn is_harmless(name: &str) -> bool {
    const HARMLESS: &str = "select from join where on using and or not in exists any all as by having over filter \
        when then else union values limit count sum avg min max coalesce nullif cast lower upper length round abs \
        concat substr substring trim replace extract date now row_number rank";
    HARMLESS.split(' ').any(|harmless| harmless == name)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sql::lexer::tokens;

    #[test]
    fn the_words_tell_writes_and_rows() {
        let cases = [
            (
                "SELECT replace(a, 'x', 'y'), t.delete, 'INSERT x' FROM t",
                None,
                true,
            ),
            ("(SELECT 1) UNION (SELECT 2)", None, true),
            ("SELECT a FROM t FOR NO KEY UPDATE", Some("UPDATE"), true),
            (
                "WITH gone AS (DELETE FROM t RETURNING a) SELECT a FROM gone",
                Some("DELETE"),
                true,
            ),
            (
                "WITH old AS (SELECT 1) update t SET a = 1",
                Some("update"),
                false,
            ),
            ("INSERT INTO t SELECT 1", Some("INSERT"), false),
            ("INSERT INTO t VALUES (1) RETURNING a", Some("INSERT"), true),
        ];
        for (text, word, rows) in cases {
            let tokens = tokens(text, None).unwrap();
            assert_eq!(
                (write(&tokens).map(|token| token.text), gives_rows(&tokens)),
                (word, rows),
                "{text}"
            );
        }
    }
}
