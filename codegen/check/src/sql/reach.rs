//! The relations and functions that a PostgreSQL statement may name, as far as its words tell.
//!
//! It misses none, and may have more: a common table looks like any other. A lock file says which are real.

use toolwright_plan::Verb;
use toolwright_plan::policies::{Name, Reach};

use super::control::{Control, locked_tables};
use super::lexer::{Class, Token};
use super::verb;

/// The words that a relation's name can follow.
const BEFORE_RELATION: &str = "FROM JOIN ONLY INTO UPDATE TABLE USING TRUNCATE VIEW CONCURRENTLY";
/// The words that start a list of relations, and the reserved ones that start a list of expressions.
const RELATION_LIST: &str = "FROM USING TRUNCATE";
const EXPRESSION_LIST: &str = "SELECT WHERE GROUP HAVING ORDER RETURNING";

/// What the statement with these tokens names.
pub fn of(tokens: &[Token]) -> Reach {
    if Control::of(tokens) == Some(Control::LockTable) {
        let tables = locked_tables(tokens).into_iter();
        return Reach {
            relations: tables.map(|table| path(table.name).0).collect(),
            ..Reach::default()
        };
    }
    let mut reach = Reach {
        writes: verb::of(tokens) != Verb::Query,
        truncates: tokens.first().is_some_and(|first| first.is("TRUNCATE")),
        ..Reach::default()
    };
    // Whether a comma here is followed by a relation, and the same for each parenthesis around this place.
    let (mut lists_relations, mut outer) = (false, Vec::new());
    let mut expects_relation = false;
    for (at, token) in tokens.iter().enumerate() {
        let before = tokens[..at].last();
        let is_after_dot = before.is_some_and(|before| before.is("."));
        if token.is_name() && is_after_dot {
            // `row.f` is another way to write `f(row)`.
            reach.functions.insert(Name::new(None, &spelling(token)));
        } else if token.is_name() {
            let (name, length) = path(&tokens[at..]);
            if tokens.get(at + length).is_some_and(|next| next.is("(")) {
                reach.functions.insert(name.clone());
            }
            if expects_relation {
                reach.relations.insert(name);
            }
        }
        // A name with Unicode escapes is not read here, and neither is a statement that was prepared elsewhere.
        let is_escaped = token.class == Class::Quoted
            && matches!(&tokens[..at], [.., u, and] if u.is("U") && and.is("&"));
        reach.is_unbounded |= is_escaped || (token.is("EXECUTE") && tokens[0].is("EXPLAIN"));

        // After a dot or `AS`, even a reserved word is a name.
        let is_keyword = !is_after_dot && !before.is_some_and(|before| before.is("AS"));
        if token.is("(") {
            outer.push(lists_relations);
            lists_relations = expects_relation;
        } else if token.is(")") {
            lists_relations = outer.pop().unwrap_or(true);
        } else if token.is_any(RELATION_LIST) {
            lists_relations = true;
        } else if is_keyword && token.is_any(EXPRESSION_LIST) {
            lists_relations = false;
        }
        expects_relation =
            token.is_any(BEFORE_RELATION) || (token.is_any("( ,") && lists_relations);
    }
    reach
}

/// Keeps only the relations that the server has found in the statement, each of which is a `schema.name`.
pub fn narrow(reach: &mut Reach, found: &[String]) {
    let means = |written: &Name, found: &String| found.ends_with(&format!(".{}", written.name));
    reach
        .relations
        .retain(|written| found.iter().any(|found| means(written, found)));
    let all_are_written = found
        .iter()
        .all(|found| reach.relations.iter().any(|written| means(written, found)));
    reach.is_unbounded |= !all_are_written;
}

/// Adds what another combination of the tool's choices names.
pub fn join(reach: &mut Reach, other: Reach) {
    reach.relations.extend(other.relations);
    reach.functions.extend(other.functions);
    reach.writes |= other.writes;
    reach.truncates |= other.truncates;
    reach.is_unbounded |= other.is_unbounded;
}

/// The name as the server reads it.
pub fn spelling(token: &Token) -> String {
    if token.class == Class::Quoted {
        token.name().replace("\"\"", "\"")
    } else {
        token.text.to_ascii_lowercase()
    }
}

/// The dotted name with which `tokens` start, and how many of them it takes.
pub fn path(tokens: &[Token]) -> (Name, usize) {
    let mut length = 1;
    while matches!(&tokens[length..], [dot, next, ..] if dot.is(".") && next.is_name()) {
        length += 2;
    }
    let schema = length.checked_sub(3).map(|at| spelling(&tokens[at]));
    (
        Name::new(schema.as_deref(), &spelling(&tokens[length - 1])),
        length,
    )
}

#[cfg(test)]
mod tests {
    use toolwright_plan::Driver;

    use super::*;
    use crate::sql::lexer::tokens;

    fn reach(sql: &str) -> Reach {
        of(&tokens(sql, Some(Driver::Postgres)).unwrap())
    }

    fn has_relation(sql: &str, name: &str) -> bool {
        reach(sql).relations.iter().any(|found| found.name == name)
    }

    #[test]
    fn a_relation_is_found_wherever_one_can_stand() {
        for sql in [
            "SELECT 1 FROM a, T",
            "SELECT 1 FROM a JOIN b ON a.order = b.select, t",
            "SELECT 1 FROM a JOIN b ON a.x IN (SELECT y FROM c WHERE z), t",
            "SELECT 1 FROM a JOIN b USING (x), ((t CROSS JOIN c))",
            "SELECT (SELECT 1 FROM ONLY (db.s.\"t\"))",
            "WITH c AS (TABLE t) SELECT 1",
            "INSERT INTO t (a) VALUES (1)",
            "UPDATE ONLY t SET a = 1",
            "UPDATE a SET x = 1 FROM b, t",
            "DELETE FROM a USING b, t",
            "MERGE INTO a USING t ON true WHEN MATCHED THEN DELETE",
            "TRUNCATE TABLE a, t",
            "REFRESH MATERIALIZED VIEW CONCURRENTLY t",
        ] {
            assert!(has_relation(sql, "t"), "{sql}");
        }
    }

    #[test]
    fn a_column_or_an_alias_is_no_relation() {
        for sql in [
            "SELECT a, t, count(t), 1 AS t FROM b t WHERE (t, 1) = (1, t) GROUP BY a, t ORDER BY a, t",
            "INSERT INTO b (t, t) VALUES (t) RETURNING a, t",
            "UPDATE b SET a = 1, t = 2",
            "SELECT 'FROM t' -- FROM t",
        ] {
            assert!(!has_relation(sql, "t"), "{sql}");
        }
    }

    #[test]
    fn a_name_that_cannot_be_read_leaves_the_reach_unbounded() {
        assert!(reach(r#"SELECT 1 FROM U&"\0074""#).is_unbounded);
        let mut narrowed = reach("WITH c AS (TABLE s.t) TABLE c");
        narrow(&mut narrowed, &["s.t".to_owned()]);
        assert_eq!(
            narrowed,
            Reach {
                relations: [Name::new(Some("s"), "t")].into(),
                ..narrowed.clone()
            }
        );
        assert!(!narrowed.is_unbounded);
        narrow(&mut narrowed, &["s.t".to_owned(), "s.other".to_owned()]);
        assert!(narrowed.is_unbounded);
    }
}
